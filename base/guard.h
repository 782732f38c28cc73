/* base/guard.h: run code that takes from an arena without checking each result. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Calls work(context), and returns RX_ENOMEM instead if the arena runs out meanwhile. The work
 * must own nothing but arena memory. */
rx_status rx_guard(rx_arena *arena, rx_status (*work)(void *context, rx_error *), void *context,
                   rx_error *err);
