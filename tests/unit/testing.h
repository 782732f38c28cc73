/* tests/unit/testing.h: cmocka, and assertions about statuses. */
#pragma once

#include "base/error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Receives the cause in the assertions below. */
extern rx_error test_error;

/* Fails the test. Unlike cmocka's own, it tells the analyser that it does not return. */
_Noreturn void test_fail(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#define REQUIRE(condition, ...) ((condition) ? (void)0 : test_fail(__FILE__, __LINE__, __VA_ARGS__))
#define ASSERT_OK(call) REQUIRE((call) == RX_OK, "%s", test_error.cause)
#define ASSERT_REFUSED(call, words) \
    REQUIRE((call) == RX_EINPUT && strstr(test_error.cause, words), "wanted '%s', got '%s'", \
            words, test_error.cause)
