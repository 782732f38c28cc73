/* The safetensors reader on files laid out by hand, and the writer through the reader. */
#include "base/safetensors.h"
#include "tests/unit/testing.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

static rx_status open_foreign(rx_safetensors *file, const char *header, const void *data,
                              size_t size)
{
    static char bytes[1 << 18];
    uint64_t length = strlen(header);
    memcpy(bytes, &length, sizeof length);
    memcpy(stpcpy(bytes + sizeof length, header), data, size);
    return rx_safetensors_open(file, (rx_bytes){bytes, sizeof length + length + size}, "theirs",
                               RX_FOREIGN_FILE, &test_error);
}

static void copy(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

/* The value of a 16-bit float with this many bits of fraction, by IEEE 754's definition. */
static double value_of(unsigned bits, int fraction_bits)
{
    int top = (1 << (15 - fraction_bits)) - 1, exponent = (int)(bits >> fraction_bits) & top;
    double fraction = ldexp(bits % (1U << fraction_bits), -fraction_bits);
    double size = exponent == top ? (fraction ? NAN : INFINITY)
                  : exponent      ? ldexp(1 + fraction, exponent - top / 2)
                                  : ldexp(fraction, 1 - top / 2);
    return bits >> 15 ? -size : size;
}

static void every_half_and_bfloat16_is_read_exactly(void **state)
{
    (void)state;
    static uint16_t all[1 << 16];
    static float got[1 << 16];
    for (unsigned i = 0; i < RX_COUNT(all); i++) all[i] = (uint16_t)i;
    for (int half = 0; half < 2; half++) {
        rx_safetensors file;
        rx_path header = rx_path_of(
            "{\"w\":{\"dtype\":\"%s\",\"shape\":[4,64,256],\"data_offsets\":[0,131072]}}",
            half ? "F16" : "BF16");
        ASSERT_OK(open_foreign(&file, header.text, all, sizeof all));
        ASSERT_OK(rx_safetensors_read(&file, "w", got, 256, 256, half ? copy : NULL, &test_error));
        for (unsigned i = 0; i < RX_COUNT(all); i++) {
            double want = value_of(i, half ? 10 : 7);
            REQUIRE(isnan(want) ? isnan(got[i]) : got[i] == want, "%04x is %g", i, got[i]);
        }
        ASSERT_REFUSED(rx_safetensors_read(&file, "w", got, 1024, 64, NULL, &test_error),
                       "[4,64,256]; expected");
        ASSERT_REFUSED(rx_safetensors_read(&file, "v", got, 256, 256, NULL, &test_error),
                       "theirs has no tensor 'v'");
        rx_safetensors_close(&file);
    }
}

static void damaged_foreign_files_are_refused_by_name(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\"shape\":[3],\"data_offsets\":[0,12]", "theirs is cut short, inside 'w'"},
        {"\"shape\":[3],\"data_offsets\":[0,8]", "shape and size disagree for 'w'"},
        {"\"shape\":[4611686018427387906],\"data_offsets\":[0,8]", "disagree"},
        {"\"shape\":[-2],\"data_offsets\":[0,0]", "disagree"},
        {"\"shape\":[1],\"data_offsets\":[8,4]", "does not describe 'w'"},
        {"\"shape\":[2],\"data_offsets\":[0]", "does not describe 'w'"},
        {"\"data_offsets\":[0,8]", "does not describe 'w'"},
        {"\"shape\":[2", "theirs:1:"},
    };
    rx_safetensors file;
    for (size_t i = 0; i < RX_COUNT(cases); i++) {
        rx_path header = rx_path_of("{\"w\":{\"dtype\":\"F32\",%s}}", cases[i][0]);
        ASSERT_REFUSED(open_foreign(&file, header.text, "12345678", 8), cases[i][1]);
        rx_safetensors_close(&file);
    }
    static const char *const others[][2] = {
        {"", "not a safetensors"}, {"version https://git-lfs.github.com/spec/v1\n", "Git LFS"}};
    for (size_t i = 0; i < RX_COUNT(others); i++) {
        rx_bytes bytes = {others[i][0], strlen(others[i][0])};
        ASSERT_REFUSED(rx_safetensors_open(&file, bytes, "theirs", RX_FOREIGN_FILE, &test_error),
                       others[i][1]);
    }
}

static void our_files_hold_blobs_and_open_as_foreign_ones_too(void **state)
{
    (void)state;
    char path[] = "/tmp/relix-test-XXXXXX";
    close(mkstemp(path));
    rx_file_format format = {"relix-test", 3};
    float values[] = {1, -2, 3.5F, 0}, got[4];
    rx_tensor tensors[] = {{"blob", "abc", 1, 3, RX_DTYPE_U8, NULL},
                           {"w", values, 2, 2, RX_DTYPE_F32, copy}};
    json_object *metadata = json_object_new_object();
    ASSERT_OK(rx_safetensors_write(path, format, metadata, tensors, 2, NULL, &test_error));
    json_object_put(metadata);
    for (int foreign = 0; foreign < 2; foreign++) {
        rx_safetensors file;
        ASSERT_OK(rx_safetensors_map(&file, path, foreign ? RX_FOREIGN_FILE : format, &test_error));
        rx_tensor blob = rx_safetensors_find(&file, "blob");
        assert_true(blob.dtype == RX_DTYPE_U8 && blob.cols == 3 && file.floats == 4);
        assert_memory_equal(blob.data, "abc", 3);
        ASSERT_OK(rx_safetensors_read(&file, "w", got, 2, 2, NULL, &test_error));
        assert_memory_equal(got, values, sizeof got);
        rx_safetensors_close(&file);
    }
    assert_int_equal(unlink(path), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_half_and_bfloat16_is_read_exactly),
        cmocka_unit_test(damaged_foreign_files_are_refused_by_name),
        cmocka_unit_test(our_files_hold_blobs_and_open_as_foreign_ones_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
