/* base/plugin.h: the optional parts of relix, whose large libraries are loaded only on demand. */
#pragma once

#include "base/error.h"

#define RX_PLUGIN_EXPORT __attribute__((visibility("default")))

/* Finds `symbol` in the shared library `file`, which is looked for as a program's libraries are,
 * and stays loaded. *out is NULL on failure. */
rx_status rx_plugin_find(const void **out, const char *file, const char *symbol, rx_error *err);
