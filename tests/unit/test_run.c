/* The parts of a run that need no data: schedule, checkpoints, seeds and the summary of members. */
#include "tests/unit/testing.h"
#include "trainer/run/checkpoint.h"
#include "trainer/run/seeds.h"
#include "trainer/run/summary.h"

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

static void ties_keep_the_earlier_epoch_unless_nothing_is_learnt(void **state)
{
    (void)state;
    rx_schedule schedule = {{.epochs = 6, .decay = 0.5}, {RX_SGD, 1, 5}, 10};
    static const double scores[] = {0, 0, 0.4, 0.4, 0.3, 0.35};
    static const double rates[] = {1, 1, 1, 0.5, 0.25, 0.25};
    static const size_t best[] = {10, 20, 30, 30, 30, 30};
    rx_position at = rx_position_at_start();
    for (size_t epoch = 0; epoch < 6; epoch++) {
        at.step += 10;
        rx_schedule_score(&schedule, &at, scores[epoch]);
        assert_true(rx_schedule_rate(&schedule, &at) == rates[epoch]);
        assert_int_equal(at.best_step, best[epoch]);
    }
}

typedef struct {
    float weights[3], optimiser[2];
    rx_training_state state;
    char folder[32];
} fixture;

static int set_up(void **state)
{
    static fixture f;
    f = (fixture){.folder = "/tmp/relix-test-XXXXXX"};
    f.state = (rx_training_state){rx_mat_of(f.weights, 1, 3), rx_mat_of(f.optimiser, 1, 2), NULL};
    *state = &f;
    return !mkdtemp(f.folder) ||
           rx_kernels_choose(&f.state.kernels, &(rx_place_options){0}, &test_error) != RX_OK;
}

static rx_path file_at(const fixture *f, size_t step)
{
    return rx_path_of("%s/step-%09zu.safetensors", f->folder, step);
}

static int tear_down(void **state)
{
    fixture *f = *state;
    for (size_t step = 0; step < 10; step++) unlink(file_at(f, step).text);
    return rmdir(f->folder);
}

static void the_last_two_checkpoints_stay_with_their_best(void **state)
{
    fixture *f = *state;
    rx_checkpoints all = {.folder = rx_path_of("%s", f->folder)};
    static const size_t best[] = {0, 0, 2, 2, 2, 2, 6, 6};
    static const char *const kept[] = {"", "1", "12", "23", "234", "245", "256", "67"};
    rx_position at = rx_position_at_start();
    for (at.step = 1; at.step < 8; at.step++) {
        at.best_step = best[at.step];
        f->weights[2] = f->optimiser[1] = (float)at.step;
        at.rate_factor *= 0.9;
        ASSERT_OK(rx_checkpoints_save(&all, &at, f->state, &test_error));
        for (size_t step = 1; step < 8; step++)
            assert_int_equal(rx_is_file(file_at(f, step).text),
                             strchr(kept[at.step], (int)('0' + step)) != NULL);
    }
    rx_position restored;
    f->weights[2] = f->optimiser[1] = 0;
    ASSERT_OK(rx_checkpoints_resume(&all, &restored, f->state, &test_error));
    assert_true(restored.step == 7 && restored.rate_factor == at.rate_factor);
    ASSERT_OK(rx_checkpoints_weights(&all, restored.best_step, f->state, &test_error));
    assert_true(f->weights[2] == 6 && f->optimiser[1] == 7);
}

static void write_by_hand(const fixture *f, size_t step, unsigned version, const char *position)
{
    json_object *metadata = json_object_new_object();
    rx_json_set_text(metadata, "position", position);
    rx_tensor tensors[] = {{"weights", f->weights, 1, 3, RX_DTYPE_F32, NULL},
                           {"optimiser", f->optimiser, 1, 2, RX_DTYPE_F32, NULL}};
    ASSERT_OK(rx_safetensors_write(file_at(f, step).text,
                                   (rx_file_format){"relix-checkpoint", version}, metadata, tensors,
                                   2, NULL, &test_error));
    json_object_put(metadata);
}

static void older_checkpoints_open_and_later_ones_are_not_taken_for_damaged(void **state)
{
    fixture *f = *state;
    rx_checkpoints all = {.folder = rx_path_of("%s", f->folder)};
    rx_position at;
    write_by_hand(f, 3, 1, "{\"fields\": {\"step\": 3}, \"phases\": {}}");
    ASSERT_OK(rx_checkpoints_resume(&all, &at, f->state, &test_error));
    assert_true(at.step == 3 && at.rate_factor == 1 && at.phases[RX_PHASE_COMPUTE] == 0);
    write_by_hand(f, 4, 1000, "{}");
    assert_int_equal(rx_checkpoints_resume(&all, &at, f->state, &test_error), RX_EFAILED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(five_scores_have_their_mean_deviation_and_median),
        cmocka_unit_test(seeds_are_lists_of_ranges),
        cmocka_unit_test(ties_keep_the_earlier_epoch_unless_nothing_is_learnt),
        cmocka_unit_test_setup_teardown(the_last_two_checkpoints_stay_with_their_best, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(
            older_checkpoints_open_and_later_ones_are_not_taken_for_damaged, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
