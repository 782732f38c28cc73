/* base/device.h: a GPU, as much of it as the exchange between ranks needs to know. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    char id[16]; /* the same in all processes that use this card */
    char name[256];
    rx_allocator memory;
    /* Both are complete on return. */
    void (*upload)(void *to, const void *host, size_t bytes);
    void (*download)(void *host, const void *from, size_t bytes);
    /* Lets `queue` put work on a stream, after this thread's kernels so far, and waits for it. */
    rx_status (*lend_stream)(void (*queue)(void *stream, void *context), void *context,
                             rx_error *err);
    /* For `queue`: whether the stream is still at work. */
    bool (*is_busy)(void *stream);
} rx_device;
