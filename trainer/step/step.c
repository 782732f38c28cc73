#include "trainer/step/step.h"

#include "base/random.h"
#include "base/system.h"
#include "model/network.h"
#include "trainer/step/exchange.h"
#include "trainer/step/instances.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { SELECTION_CACHE = 32 << 20 }; /* bytes for each thread; it lasts for one step */

struct rx_stepper {
    rx_model *model;
    rx_group *group;
    uint64_t seed;
    rx_executor *executor;
    rx_instances instances;
    rx_exchange exchange;
    rx_optimiser optimiser;

    /* The step in hand. */
    const rx_step *step;
    rx_step_result *result;
    rx_gradient gradient;
    double clock;
};

rx_status rx_stepper_create(rx_stepper **out, rx_model *model, const rx_dataset *data,
                            rx_group *group, const rx_optimiser_options *options, uint64_t seed,
                            size_t threads, rx_error *err)
{
    rx_stepper *st = *out = calloc(1, sizeof *st);
    if (!st) return RX_NO_MEMORY(err, "the trainer");
    *st = (rx_stepper){.model = model, .group = group, .seed = seed};
    rx_status s = rx_executor_create(&st->executor, model, rx_dataset_about(data), threads,
                                     threads * SELECTION_CACHE, err);
    if (s == RX_OK) s = rx_exchange_init(&st->exchange, group, model->k, model->words, err);
    if (s == RX_OK) s = rx_optimiser_init(&st->optimiser, model, options, threads, err);
    if (s != RX_OK) {
        rx_stepper_destroy(st);
        *out = NULL;
    }
    return s;
}

/* Counts the time since the last lap towards a phase. */
static void lap(rx_stepper *st, rx_phase phase)
{
    double now = rx_now(), reading = rx_executor_reading(st->executor);
    st->result->seconds[RX_PHASE_READING] += reading;
    st->result->seconds[phase] += now - st->clock - reading;
    st->clock = now;
}

/* Collective, also on a rank that has failed already. */
static rx_status select_sentences(rx_stepper *st, rx_status s, rx_error *err)
{
    rx_instances *l = &st->instances;
    if (s == RX_OK) s = rx_instances_score(l, st->executor, st->model, st->group, err);
    lap(st, RX_PHASE_COMPUTE);
    RX_TRY(rx_group_agree(st->group, s, err));
    lap(st, RX_PHASE_WAITING);
    rx_group_sum(st->group, l->merits.at, l->merits.count);
    rx_instances_choose(l);
    lap(st, RX_PHASE_EXCHANGE);
    return RX_OK;
}

static rx_status differentiate(rx_stepper *st, rx_error *err)
{
    rx_work work;
    float scale = 1 / (float)st->step->batch->size;
    RX_TRY(rx_instances_share(&st->instances, &work, st->group, err));
    return rx_executor_differentiate(st->executor, &st->gradient, &work, scale, err);
}

static rx_status update(rx_pass *pass, void *context, rx_error *err)
{
    rx_stepper *st = context;
    rx_step_result *result = st->result;
    const rx_sparse *words = st->gradient.words;
    const rx_global_batch *batch = st->step->batch;
    result->loss = st->gradient.loss * (double)batch->size / (double)batch->count;
    result->norm = rx_optimiser_norm(&st->optimiser, &st->gradient);
    if (!isfinite(result->loss) || !isfinite(result->norm))
        return RX_FAIL(err, RX_EFAILED,
                       "the %s is not finite at step %" PRIu64 "; try a lower --learning-rate",
                       isfinite(result->loss) ? "loss's gradient" : "loss", st->step->number);
    rx_optimiser_apply(&st->optimiser, &st->gradient,
                       rx_pass_ids(pass, words->ids.at, words->ids.count), result->norm,
                       st->step->rate, st->step->number);
    return RX_OK;
}

rx_status rx_stepper_run(rx_stepper *stepper, rx_step_result *result, const rx_step *step,
                         rx_error *err)
{
    rx_stepper *st = stepper;
    *result = (rx_step_result){.votes = step->votes};
    st->step = step;
    st->result = result;
    st->clock = rx_now();

    uint64_t key = rx_random(st->seed, RX_RANDOM_DROPOUT, step->number);
    rx_status s = step->batch ? rx_instances_build(&st->instances, step->batch, st->model, key, err)
                              : RX_EINPUT;
    result->sentences = st->instances.sentences;
    lap(st, RX_PHASE_READING);
    if (st->model->options.level == RX_BAG_LEVEL) RX_TRY(select_sentences(st, s, err));
    rx_exchange_begin(&st->exchange);
    if (s == RX_OK) s = differentiate(st, err);
    lap(st, RX_PHASE_COMPUTE);
    RX_TRY(rx_exchange_meet(&st->exchange, &st->gradient, s, err));
    lap(st, RX_PHASE_WAITING);
    rx_exchange_start_sum(&st->exchange, &st->gradient, step->votes);
    lap(st, RX_PHASE_EXCHANGE);
    RX_TRY(rx_exchange_end_sum(&st->exchange, &result->votes, s, err));
    lap(st, RX_PHASE_EXCHANGE);
    s = rx_pass_run(&st->exchange.pass, update, st, err);
    lap(st, RX_PHASE_UPDATE);
    /* One rank's device stays failed, and the ranks hear of it when they next agree. */
    return s == RX_EDEVICE && rx_group_size(st->group) > 1 ? RX_OK : s;
}

rx_mat rx_stepper_state(const rx_stepper *stepper)
{
    return stepper->optimiser.state;
}

void rx_stepper_destroy(rx_stepper *stepper)
{
    if (!stepper) return;
    rx_optimiser_free(&stepper->optimiser);
    rx_exchange_free(&stepper->exchange);
    rx_instances_free(&stepper->instances);
    rx_executor_destroy(stepper->executor);
    free(stepper);
}
