#include "base/array.h"

#include <stdlib.h>
#include <string.h>

rx_status rx_array_reserve(void *at, size_t *capacity, size_t needed, size_t item, rx_error *err)
{
    if (*capacity && needed <= *capacity) return RX_OK;
    size_t grown = rx_max(rx_max(needed, *capacity + *capacity / 2), 16);
    void *items;
    memcpy(&items, at, sizeof items);
    items = reallocarray(items, grown, item);
    if (!items)
        return RX_FAIL(err, RX_ENOMEM, "out of memory for %zu items of %zu bytes", grown, item);
    memcpy(at, &items, sizeof items);
    *capacity = grown;
    return RX_OK;
}
