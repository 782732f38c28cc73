#include "base/plugin.h"

#include <dlfcn.h>
#include <stddef.h>

rx_status rx_plugin_find(const void **out, const char *file, const char *symbol, rx_error *err)
{
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    *out = library ? dlsym(library, symbol) : NULL;
    return *out ? RX_OK : RX_FAIL(err, RX_EDEVICE, "%s", dlerror());
}
