#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void rx_error_set(rx_error *err, const char *file, int line, const char *format, ...)
{
    char cause[sizeof err->cause]; /* an argument may be the old cause */
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    err->file = file;
    err->line = line;
    memcpy(err->cause, cause, strlen(cause) + 1);
}

void rx_error_prefix(rx_error *err, const char *format, ...)
{
    char context[sizeof err->cause];
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
    rx_error_set(err, err->file, err->line, "%s: %s", context, err->cause);
}
