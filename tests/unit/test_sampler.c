/* The batch sampler, on an imported corpus that is larger than one window. */
#include "base/file.h"
#include "base/random.h"
#include "base/system.h"
#include "shards/import/import.h"
#include "tests/unit/testing.h"
#include "trainer/step/sampler.h"

#include <ftw.h>
#include <stdlib.h>

enum { EXAMPLES = 40003, BAG = 3, BAGS = (EXAMPLES + BAG - 1) / BAG };
enum { SENTENCES = 5000, PAIRS = SENTENCES / 5 * (1 + 3 + 6 + 10 + 15) }; /* two windows */

static char folder[] = "/tmp/relix-test-XXXXXX";
static rx_dataset *data;
static rx_arena memory;

/* Three bags in four are negative. An example's first token is its number. */
static bool negative(size_t example)
{
    return example / BAG % 4 != 0;
}

/* Sentence i has 2 to 6 mentions, and all their pairs. Its first token is its number. */
static size_t mentions_of(size_t sentence)
{
    return 2 + sentence % 5;
}

static void write_sentences(const char *path)
{
    FILE *file = fopen(path, "w");
    for (size_t i = 0; i < SENTENCES; i++) {
        fprintf(file, "{\"tokens\": [\"%zu\",\"a\",\"b\",\"c\",\"d\",\"e\"], \"entities\": [", i);
        for (size_t m = 0; m < mentions_of(i); m++)
            fprintf(file, "%s{\"start\": %zu, \"end\": %zu}", m ? ", " : "", m, m + 1);
        fputs("], \"relations\": [{\"type\": \"near\", \"head\": 0, \"tail\": 1}]}\n", file);
    }
    fclose(file);
}

static void import(rx_dataset **to, const char *corpus)
{
    rx_path out = rx_path_of("%s.data", corpus);
    rx_import_options options = {.train = {&corpus, 1}, .out = out.text};
    ASSERT_OK(rx_import(&options, &test_error));
    ASSERT_OK(rx_dataset_open(to, out.text, &test_error));
}

static int set_up(void **state)
{
    (void)state;
    REQUIRE(mkdtemp(folder), "no temporary folder");
    rx_path corpus = rx_path_of("%s/train.jsonl", folder);
    FILE *file = fopen(corpus.text, "w");
    for (size_t i = 0; i < EXAMPLES; i++)
        fprintf(file,
                "{\"token\": [\"%zu\"%.*s], \"h\": {\"pos\": [0, 1], \"id\": \"h%zu\"}, "
                "\"t\": {\"pos\": [1, 2], \"id\": \"t\"}, \"relation\": \"%s\"}\n",
                i, 4 * (int)(1 + i % 7), ",\"a\",\"b\",\"c\",\"d\",\"e\",\"f\",\"g\"", i / BAG,
                negative(i) ? "NA" : "near");
    fclose(file);
    rx_mute_notes(true);
    import(&data, corpus.text);
    return 0;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *where)
{
    (void)info, (void)kind, (void)where;
    return remove(path);
}

static int tear_down(void **state)
{
    (void)state;
    rx_dataset_close(data);
    rx_arena_free(&memory);
    return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static size_t number_of(rx_unit unit, size_t i)
{
    rx_sentence sentence;
    rx_arena_reset(&memory);
    ASSERT_OK(rx_frame_sentence(&sentence, unit.frame, unit.first + i, &memory, &test_error));
    return strtoul(sentence.tokens[0].text, NULL, 10);
}

typedef struct {
    uint32_t order[EXAMPLES];
    uint8_t seen[EXAMPLES];
    size_t count, mixed_batches; /* those with sentences of several lengths */
} epoch;

static void walk(epoch *e, rx_sampler *sampler, size_t size, uint64_t seed, size_t number)
{
    memset(e, 0, sizeof *e);
    size_t steps = rx_sampler_steps(sampler);
    for (size_t step = 1; step <= steps; step++) {
        rx_global_batch batch;
        ASSERT_OK(rx_sampler_batch(sampler, &batch, seed, number * steps + step, &test_error));
        assert_int_equal(batch.count,
                         step < steps ? size : rx_sampler_units(sampler) - (steps - 1) * size);
        bool mixed = false;
        for (size_t u = 0, first = e->count; u < batch.count; u++)
            for (size_t i = 0; i < batch.units[u].count; i++) {
                size_t example = e->order[e->count++] = (uint32_t)number_of(batch.units[u], i);
                assert_int_equal(e->seen[example]++, 0);
                mixed |= example % 7 != e->order[first] % 7;
            }
        e->mixed_batches += mixed;
    }
}

static epoch one, other;

static void every_example_comes_once_in_each_epoch(void **state)
{
    (void)state;
    rx_rng draws = {1, 0};
    for (size_t round = 0; round < 6; round++) {
        rx_sampler_options options = {1 + rx_rng_below(&draws, round < 4 ? 300 : 50000),
                                      1 + rx_rng_below(&draws, 60), 1};
        rx_sampling level = round % 2 ? RX_BY_BAG : RX_BY_EXAMPLE;
        rx_sampler *sampler;
        ASSERT_OK(rx_sampler_create(&sampler, data, level, &options, &test_error));
        assert_int_equal(rx_sampler_units(sampler), level == RX_BY_BAG ? BAGS : EXAMPLES);
        walk(&one, sampler, options.batch_size, round, round);
        assert_int_equal(one.count, EXAMPLES);
        rx_sampler_destroy(sampler);
    }
}

static void the_order_depends_on_seed_and_step_alone(void **state)
{
    (void)state;
    rx_sampler *sampler;
    ASSERT_OK(rx_sampler_create(&sampler, data, RX_BY_EXAMPLE, &(rx_sampler_options){50, 1, 1},
                                &test_error));
    walk(&one, sampler, 50, 1, 0);
    for (size_t change = 0; change < 2; change++) {
        walk(&other, sampler, 50, 1 + change, 1 - change);
        size_t same = 0;
        for (size_t i = 0; i < EXAMPLES; i++) same += one.order[i] == other.order[i];
        assert_in_range(same, 0, 10);
    }
    rx_rng draws = {2, 0};
    for (size_t i = 0; i < 20; i++) {
        size_t step = rx_rng_below(&draws, rx_sampler_steps(sampler));
        rx_global_batch batch;
        ASSERT_OK(rx_sampler_batch(sampler, &batch, 1, step + 1, &test_error));
        for (size_t u = 0; u < batch.count; u++)
            assert_int_equal(number_of(batch.units[u], 0), one.order[50 * step + u]);
    }
    rx_sampler_destroy(sampler);
}

static void pools_put_like_lengths_together(void **state)
{
    (void)state;
    rx_sampler *sampler;
    ASSERT_OK(rx_sampler_create(&sampler, data, RX_BY_EXAMPLE, &(rx_sampler_options){50, 50, 1},
                                &test_error));
    walk(&one, sampler, 50, 1, 0);
    /* 16 pools, each with 6 places where the length changes, and the short last batch. */
    assert_in_range(one.mixed_batches, 1, 16 * 6 + 1);
    rx_sampler_destroy(sampler);
}

static void each_epoch_has_all_positives_and_other_negatives(void **state)
{
    (void)state;
    rx_sampler *sampler;
    ASSERT_OK(rx_sampler_create(&sampler, data, RX_BY_EXAMPLE, &(rx_sampler_options){64, 1, 0.8},
                                &test_error));
    walk(&one, sampler, 64, 1, 0);
    walk(&other, sampler, 64, 1, 1);
    size_t negatives = 0, kept = 0, twice = 0;
    for (size_t i = 0; i < EXAMPLES; i++) {
        assert_true(negative(i) || (one.seen[i] && other.seen[i]));
        negatives += negative(i);
        kept += negative(i) && one.seen[i];
        twice += negative(i) && one.seen[i] && other.seen[i];
    }
    assert_int_equal(kept, (8 * negatives + 5) / 10);
    assert_in_range(twice, 63 * negatives / 100, 65 * negatives / 100); /* independent draws */
    rx_sampler_destroy(sampler);
}

static void by_sentence_a_sentences_pairs_follow_one_another(void **state)
{
    (void)state;
    rx_path corpus = rx_path_of("%s/sentences.jsonl", folder);
    rx_dataset *sentences;
    rx_sampler *sampler;
    write_sentences(corpus.text);
    import(&sentences, corpus.text);
    ASSERT_OK(rx_sampler_create(&sampler, sentences, RX_BY_SENTENCE,
                                &(rx_sampler_options){100, 1, 1}, &test_error));
    assert_int_equal(rx_sampler_units(sampler), PAIRS);
    size_t steps = rx_sampler_steps(sampler), starts[2];
    for (size_t number = 0; number < 2; number++) {
        uint16_t seen[SENTENCES] = {0}; /* a bit for each pair */
        size_t runs = 0, neighbours = 0, last = SENTENCES;
        for (size_t step = 1; step <= steps; step++) {
            rx_global_batch batch;
            ASSERT_OK(rx_sampler_batch(sampler, &batch, 1, number * steps + step, &test_error));
            for (const rx_unit *u = batch.units; u < batch.units + batch.count; u++) {
                size_t sentence = number_of(*u, 0), bit = 1U << rx_frame_pair(u->frame, u->first);
                assert_false(seen[sentence] & bit);
                seen[sentence] |= (uint16_t)bit;
                if (!runs) starts[number] = sentence;
                runs += sentence != last;
                neighbours += sentence == last + 1;
                last = sentence;
            }
        }
        for (size_t i = 0; i < SENTENCES; i++)
            assert_int_equal(seen[i], (1 << mentions_of(i) * (mentions_of(i) - 1) / 2) - 1);
        assert_in_range(runs, SENTENCES, SENTENCES + steps); /* only a batch's end cuts one */
        assert_in_range(neighbours, 0, 20);
    }
    assert_int_not_equal(starts[0], starts[1]);
    rx_sampler_destroy(sampler);
    rx_dataset_close(sentences);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_example_comes_once_in_each_epoch),
        cmocka_unit_test(the_order_depends_on_seed_and_step_alone),
        cmocka_unit_test(pools_put_like_lengths_together),
        cmocka_unit_test(each_epoch_has_all_positives_and_other_negatives),
        cmocka_unit_test(by_sentence_a_sentences_pairs_follow_one_another),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
