#include "base/system.h"

#include <omp.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

static bool muted;

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double rx_now(void)
{
    return seconds_on(CLOCK_MONOTONIC);
}

double rx_thread_seconds(void)
{
    return seconds_on(CLOCK_THREAD_CPUTIME_ID);
}

size_t rx_cores(void)
{
    return (size_t)omp_get_max_threads();
}

void rx_on_threads(size_t threads, void (*body)(void *context, size_t part), void *context)
{
    if (threads == 1) {
        body(context, 0);
        return;
    }
#pragma omp parallel for num_threads(threads) schedule(static, 1)
    for (size_t part = 0; part < threads; part++) body(context, part);
}

void rx_note(const char *format, ...)
{
    if (muted) return;
    char line[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    fprintf(stderr, "%s\n", line);
}

void rx_mute_notes(bool mute)
{
    muted = mute;
}
