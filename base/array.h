/* base/array.h: sizes, and heap arrays that grow. */
#pragma once

#include "base/error.h"
#include "base/shared.h"

#include <stddef.h>

#define RX_COUNT(array) (sizeof(array) / sizeof *(array))

RX_SHARED size_t rx_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

RX_SHARED size_t rx_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

RX_SHARED size_t rx_ceil_div(size_t a, size_t b)
{
    return (a + b - 1) / b;
}

RX_SHARED size_t rx_round_up(size_t a, size_t multiple)
{
    return rx_ceil_div(a, multiple) * multiple;
}

/* Starts zeroed; the owner frees `at`. */
#define RX_ARRAY(type) \
    struct { \
        type *at; \
        size_t count, capacity; \
    }

/* Makes room for `needed` items, keeping those already there. `at` is then not NULL. */
#define RX_RESERVE(array, needed, err) \
    rx_array_reserve(&(array).at, &(array).capacity, needed, sizeof(__typeof__(*(array).at)), err)

/* Appends one item. Yields a status. */
#define RX_PUSH(array, err, ...) \
    (RX_RESERVE(array, (array).count + 1, err) == RX_OK \
         ? ((array).at[(array).count++] = (__VA_ARGS__), RX_OK) \
         : RX_ENOMEM)

rx_status rx_array_reserve(void *at, size_t *capacity, size_t needed, size_t item, rx_error *err);
