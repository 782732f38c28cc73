#include "base/file.h"
#include "base/options.h"
#include "base/random.h"
#include "base/table.h"
#include "tests/unit/testing.h"

#include <stdlib.h>
#include <unistd.h>

#define SAMPLE_OPTIONS(X) \
    X(real, dropout, "0.5", "0..1", "") \
    X(count, batch_size, "50", "1..100", "") \
    X(seconds, max_time, "0", "0..1e9", "") \
    X(choice, level, "bag", "sentence|bag", "") \
    X(flag, shuffle, "true", "", "") \
    X(text, out, "", "DIR", "") \
    X(list, train, "", "FILE", "")

typedef struct {
    SAMPLE_OPTIONS(RX_OPTION_FIELD)
} sample;

#define RX_OPTION_OWNER sample
static const rx_option sample_table[] = {SAMPLE_OPTIONS(RX_OPTION_ROW){0}};

static void options_survive_a_trip_through_json(void **state)
{
    (void)state;
    char *argv[] = {"data",         "--train",    "a",     "b",       "c",       "--batch-size=7",
                    "--no-shuffle", "--max-time", "3h50m", "--level", "sentence"};
    sample first, second;
    rx_options one = {0}, two = {0};
    rx_options_add(&one, "", sample_table, &first);
    rx_options_add(&two, "", sample_table, &second);
    ASSERT_OK(rx_options_parse(&one, RX_COUNT(argv), argv, &test_error));
    ASSERT_OK(rx_options_set(&one, "batch_size", "9", RX_FROM_PRESET, &test_error));
    ASSERT_OK(rx_options_set(&one, "dropout", "0.1", RX_FROM_PRESET, &test_error));
    assert_string_equal(one.arguments.at[0], "data");

    json_object *saved = json_object_new_object();
    rx_options_json(saved, sample_table, &first);
    ASSERT_OK(rx_options_load(&two, saved, RX_FROM_FILE, &test_error));
    assert_true(second.batch_size == 7 && second.dropout == 0.1 && second.max_time == 13800);
    assert_true(second.level == 0 && !second.shuffle && !second.out && second.train.count == 3);
    assert_string_equal(second.train.at[2], "c");
    json_object_put(saved);
    rx_options_free(&one);
    rx_options_free(&two);
}

static void option_mistakes_are_named(void **state)
{
    (void)state;
    char *cases[][3] = {{"--droput", "0.5", "did you mean --dropout?"},
                        {"--batch", "5", "did you mean --batch-size?"},
                        {"--batch-size", "1.5", "a whole number from 1 to 100"},
                        {"--dropout", "nan", "a number from 0 to 1"},
                        {"--max-time", "3h50", "a time such as"},
                        {"--level", "bags", "sentence|bag"},
                        {"--out", "--level", "--out needs a value"}};
    for (size_t i = 0; i < RX_COUNT(cases); i++) {
        sample values;
        rx_options set = {0};
        rx_options_add(&set, "", sample_table, &values);
        ASSERT_REFUSED(rx_options_parse(&set, 2, cases[i], &test_error), cases[i][2]);
        rx_options_free(&set);
    }
}

static void arena_microbatches_never_overlap(void **state)
{
    (void)state;
    enum { MICROBATCHES = 200 };
    rx_arena arena = {0};
    rx_rng random = rx_rng_of(1, RX_RANDOM_CORPUS, 0);
    for (int round = 0; round < 5; round++) {
        unsigned char *microbatch[MICROBATCHES];
        size_t size[MICROBATCHES];
        for (int i = 0; i < MICROBATCHES; i++) {
            size[i] = 1 + rx_rng_below(&random, (size_t)1 << rx_rng_below(&random, 18));
            microbatch[i] = rx_arena_take(&arena, size[i], 1, 64);
            assert_int_equal((uintptr_t)microbatch[i] % 64, 0);
            memset(microbatch[i], i, size[i]);
        }
        for (int i = 0; i < MICROBATCHES; i++)
            assert_true(microbatch[i][0] == i && microbatch[i][size[i] - 1] == i);
        rx_arena_reset(&arena);
    }
    assert_null(rx_arena_take(&arena, SIZE_MAX / 2, 4, 4));
    rx_arena_free(&arena);
}

static void table_numbers_strings_in_order(void **state)
{
    (void)state;
    rx_table table = {0};
    for (uint32_t i = 0, id; i < 6000; i++) {
        char text[16];
        size_t size = (size_t)snprintf(text, sizeof text, "w%u", i % 3000);
        ASSERT_OK(rx_table_add(&table, &id, text, size, &test_error));
        assert_int_equal(id, i % 3000);
        assert_string_equal(table.words.at[id].text, text);
    }
    assert_int_equal(rx_table_find(&table, "w3000", 5), RX_NO_ID);
    rx_table_free(&table);
}

static void discarded_file_leaves_the_old_one(void **state)
{
    (void)state;
    char folder[] = "atomic-XXXXXX";
    assert_non_null(mkdtemp(folder));
    rx_path path = rx_path_of("%s/file", folder);
    ASSERT_OK(rx_file_write(path.text, "old", 3, &test_error));
    rx_atomic_file file;
    ASSERT_OK(rx_atomic_open(&file, path.text, &test_error));
    fputs("newer", file.stream);
    rx_atomic_discard(&file);
    rx_bytes bytes;
    ASSERT_OK(rx_file_map(&bytes, path.text, &test_error));
    assert_int_equal(bytes.size, 3);
    rx_file_unmap(&bytes);
    assert_true(unlink(path.text) == 0 && rmdir(folder) == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_survive_a_trip_through_json),
        cmocka_unit_test(option_mistakes_are_named),
        cmocka_unit_test(arena_microbatches_never_overlap),
        cmocka_unit_test(table_numbers_strings_in_order),
        cmocka_unit_test(discarded_file_leaves_the_old_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
