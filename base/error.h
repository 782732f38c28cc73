/* base/error.h: statuses, and the cause that travels up with them.
 *
 * A fallible function returns rx_status and takes rx_error * last. The cause names the input, what
 * was found and what was expected. */
#pragma once

typedef enum {
    RX_OK,
    RX_EINPUT, /* bad usage or bad input */
    RX_ENOMEM,
    RX_EIO,
    RX_ECOMM,
    RX_EDEVICE,
    RX_EFAILED, /* the work itself went wrong, as when training diverges */
    RX_STOPPED, /* ended early with a checkpoint */
} rx_status;

typedef struct {
    const char *file; /* where in our source, for --verbose */
    int line;
    char cause[1024];
} rx_error;

void rx_error_set(rx_error *err, const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Puts "context: " before the cause. */
void rx_error_prefix(rx_error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Fills err and yields code. */
#define RX_FAIL(err, code, ...) (rx_error_set(err, __FILE__, __LINE__, __VA_ARGS__), (code))
#define RX_NO_MEMORY(err, what) RX_FAIL(err, RX_ENOMEM, "out of memory for %s", what)

#define RX_TRY(call) \
    do { \
        rx_status rx_s_ = (call); \
        if (rx_s_ != RX_OK) return rx_s_; \
    } while (0)
