/* base/system.h: the clock, the cores, and messages for the user. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Seconds on a clock that never steps back. */
double rx_now(void);

/* Seconds that the calling thread has spent on a processor. */
double rx_thread_seconds(void);

/* The cores that this process may run on, or OMP_NUM_THREADS if that is set. */
size_t rx_cores(void);

/* Calls body for each part from 0 to threads - 1, each on a thread, and waits for all. Unlike an
 * OpenMP region, it allocates nothing when there is only one. */
void rx_on_threads(size_t threads, void (*body)(void *context, size_t part), void *context);

/* One line on standard error, unless notes are muted. */
void rx_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Ranks other than the first mute their notes, so that each is seen once. */
void rx_mute_notes(bool mute);
