/* The parts of a run that need no data: schedule, checkpoints, seeds and the summary of members. */
#include "tests/unit/testing.h"
#include "trainer/metrics/summary.h"
#include "trainer/run/checkpoint_file.h"
#include "trainer/run/members.h"

#include "base/safetensors.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

static json_object *summary_of(const double *scores, size_t count)
{
    json_object *members = json_object_new_array();
    for (size_t i = 0; i < count; i++) {
        json_object *member = json_object_new_object(), *dev = json_object_new_object();
        rx_json_set_real(dev, "f1", scores[i]);
        rx_json_set_count(member, "seed", i + 1);
        json_object_object_add(member, "dev", dev);
        json_object_array_add(members, member);
    }
    json_object *summary = rx_summarise_members(members);
    json_object_put(members);
    return summary;
}

static double number_at(json_object *json, const char *pointer)
{
    json_object *found;
    REQUIRE(json_pointer_get(json, pointer, &found) == 0, "no %s", pointer);
    return json_object_get_double(found);
}

static void five_scores_have_their_mean_deviation_and_median(void **state)
{
    (void)state;
    static const double scores[] = {0.660, 0.675, 0.650, 0.680, 0.665};
    json_object *five = summary_of(scores, 5), *four = summary_of(scores, 4);
    assert_true(fabs(number_at(five, "/mean/dev/f1") - 0.666) < 1e-12);
    assert_true(fabs(number_at(five, "/deviation/dev/f1") - 0.0119) < 5e-5);
    assert_true(number_at(five, "/median/seed") == 5);
    assert_true(number_at(four, "/median/seed") == 1); /* the lower of the middle two */
    json_object_put(five);
    json_object_put(four);
}

static void seeds_are_lists_of_ranges(void **state)
{
    (void)state;
    rx_seeds seeds;
    ASSERT_OK(rx_seeds_parse(&seeds, "7-9,0, 4", &test_error));
    assert_int_equal(seeds.count, 5);
    assert_memory_equal(seeds.at, ((size_t[]){7, 8, 9, 0, 4}), 5 * sizeof(size_t));
    ASSERT_REFUSED(rx_seeds_parse(&seeds, "1-3,2", &test_error), "twice");
    ASSERT_REFUSED(rx_seeds_parse(&seeds, "4294967296", &test_error), "expected");
    ASSERT_REFUSED(rx_seeds_parse(&seeds, "1,", &test_error), "expected");
}

static void ties_keep_the_later_epoch(void **state)
{
    (void)state;
    rx_schedule schedule = {{.epochs = 6, .decay = 0.5}, {RX_SGD, .learning_rate = 1}, 10};
    static const double scores[] = {0, 0, 0.4, 0.4, 0.3, 0.35};
    static const double rates[] = {1, 1, 1, 0.5, 0.25, 0.25};
    static const size_t best[] = {10, 20, 30, 40, 40, 40};
    rx_position at = rx_position_at_start();
    for (size_t epoch = 0; epoch < 6; epoch++) {
        at.step += 10;
        rx_schedule_score(&schedule, &at, scores[epoch]);
        assert_true(rx_schedule_rate(&schedule, &at) == rates[epoch]);
        assert_int_equal(at.best_step, best[epoch]);
    }
}

/* Writes a checkpoint of a model without tensors, and parses it. */
static rx_status parse_handwritten(rx_position *at, unsigned version, const char *position)
{
    char path[] = "/tmp/relix-test-XXXXXX";
    close(mkstemp(path));
    json_object *metadata = json_object_new_object();
    rx_json_set_text(metadata, "position", position);
    rx_file_format format = {"relix-checkpoint", version};
    ASSERT_OK(rx_safetensors_write(path, format, metadata, NULL, 0, NULL, &test_error));
    json_object_put(metadata);
    rx_bytes bytes;
    ASSERT_OK(rx_file_map(&bytes, path, &test_error));
    rx_status s = rx_checkpoint_parse(at, &(rx_snapshot){.params = &(rx_params){0}}, bytes, path,
                                      &test_error);
    rx_file_unmap(&bytes);
    unlink(path);
    return s;
}

static void older_checkpoints_open_and_later_ones_are_not_taken_for_damaged(void **state)
{
    (void)state;
    rx_position at;
    ASSERT_OK(parse_handwritten(&at, 2, "{\"fields\": {\"step\": 3}, \"phases\": {}}"));
    assert_true(at.step == 3 && at.rate_factor == 1 && at.phases[RX_PHASE_COMPUTE] == 0);
    assert_int_equal(parse_handwritten(&at, 1000, "{}"), RX_EFAILED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(five_scores_have_their_mean_deviation_and_median),
        cmocka_unit_test(seeds_are_lists_of_ranges),
        cmocka_unit_test(ties_keep_the_later_epoch),
        cmocka_unit_test(older_checkpoints_open_and_later_ones_are_not_taken_for_damaged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
