#include "trainer/step/step.h"

#include "base/random.h"
#include "base/system.h"
#include "model/network.h"
#include "trainer/step/exchange.h"
#include "trainer/step/instances.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>

enum { SELECTION_CACHE = 32 << 20 }; /* bytes for each thread; it lasts for one step */

struct rx_stepper {
    rx_model *model;
    rx_group *group;
    uint64_t seed;
    rx_executor *executor;
    rx_instances instances, ahead;
    uint64_t ahead_step; /* whose instances are in `ahead`; or 0 */
    rx_exchange exchange;
    rx_optimiser optimiser;
    rx_step_cost mean_cost;
    size_t steps;

    /* The step in hand. */
    const rx_step *step;
    rx_step_result *result;
    rx_gradient gradient;
    rx_step_cost cost;
    double clock, busy; /* at the last lap */
};

rx_status rx_stepper_create(rx_stepper **out, rx_model *model, const rx_dataset *data,
                            rx_group *group, rx_reducer *reducer,
                            const rx_optimiser_options *options, uint64_t seed, size_t threads,
                            rx_error *err)
{
    rx_stepper *st = *out = calloc(1, sizeof *st);
    if (!st) return RX_NO_MEMORY(err, "the trainer");
    *st = (rx_stepper){.model = model, .group = group, .seed = seed};
    rx_status s = rx_executor_create(&st->executor, model, rx_dataset_about(data), threads,
                                     threads * SELECTION_CACHE, err);
    if (s == RX_OK) s = rx_exchange_init(&st->exchange, reducer, &model->params, err);
    if (s == RX_OK)
        s = rx_optimiser_init(&st->optimiser, &model->params, &st->exchange.shard, options, threads,
                              err);
    if (s == RX_OK) rx_executor_on_final(st->executor, rx_exchange_final, &st->exchange);
    if (s != RX_OK) {
        rx_stepper_destroy(st);
        *out = NULL;
    }
    return s;
}

/* A clock that stands still while this thread is inside MPI or off its processor. */
static double busy_seconds(const rx_stepper *st)
{
    return st->model->k->device ? rx_now() : rx_thread_seconds() - rx_traffic_so_far().waiting;
}

/* Counts the time since the last lap towards a phase, and the busy part of it towards a cost. */
static void lap(rx_stepper *st, rx_phase phase, double *cost)
{
    double now = rx_now(), busy = busy_seconds(st), reading = rx_executor_reading(st->executor);
    st->result->seconds[RX_PHASE_READING] += reading;
    st->result->seconds[phase] += now - st->clock - reading;
    *cost += busy - st->busy;
    st->clock = now;
    st->busy = busy;
}

/* Collective, also on a rank that has failed already. */
static rx_status select_sentences(rx_stepper *st, rx_status s, rx_error *err)
{
    rx_instances *l = &st->instances;
    if (s == RX_OK) s = rx_instances_score(l, st->executor, st->model, st->group, err);
    lap(st, RX_PHASE_COMPUTE, &st->cost.compute);
    RX_TRY(rx_group_agree(st->group, s, err));
    lap(st, RX_PHASE_WAITING, &(double){0});
    rx_group_sum(st->group, l->merits.at, l->merits.count);
    rx_instances_choose(l);
    lap(st, RX_PHASE_EXCHANGE, &st->cost.exchange);
    return RX_OK;
}

static rx_status differentiate(rx_stepper *st, rx_error *err)
{
    rx_work work;
    float scale = 1 / (float)st->step->batch->size;
    RX_TRY(rx_instances_share(&st->instances, &work, st->group, err));
    return rx_executor_differentiate(st->executor, &st->gradient, &work, scale, err);
}

/* Collective, also on a rank that has failed already. Leaves the batch's gradient in the shards. */
static rx_status sum_gradient(rx_stepper *st, rx_status s, rx_error *err)
{
    rx_step_result *result = st->result;
    rx_exchange_begin(&st->exchange, &st->gradient);
    if (s == RX_OK) s = differentiate(st, err);
    lap(st, RX_PHASE_COMPUTE, &st->cost.compute);
    s = rx_exchange_reduce(&st->exchange, s, err);
    lap(st, RX_PHASE_EXCHANGE, &st->cost.exchange);
    rx_step_summary all = {
        .loss = st->gradient.loss, .compute = st->cost.compute, .votes = st->step->votes};
    if (s == RX_OK) all.squares = rx_optimiser_squares(&st->optimiser);
    if (s == RX_OK) s = st->model->k->sync(err);
    lap(st, RX_PHASE_UPDATE, &st->cost.update);
    RX_TRY(rx_exchange_summarise(&st->exchange, &all, s, err));
    lap(st, RX_PHASE_EXCHANGE, &st->cost.exchange);

    /* As much of the exchange as the slowest rank went on computing was a wait for it. */
    double waited = fmin(all.compute - st->cost.compute, result->seconds[RX_PHASE_EXCHANGE]);
    result->seconds[RX_PHASE_EXCHANGE] -= waited;
    result->seconds[RX_PHASE_WAITING] += waited;
    result->loss = all.loss * (double)st->step->batch->size / (double)st->step->batch->count;
    result->norm = sqrt(all.squares);
    result->votes = all.votes;
    st->cost.slowest = all.compute;
    st->cost.row_floats = (double)(all.rows * st->exchange.shard.table_weights.cols);
    if (isfinite(result->loss) && isfinite(result->norm)) return RX_OK;
    return RX_FAIL(err, RX_EFAILED,
                   "the %s is not finite at step %" PRIu64 "; try a lower --learning-rate",
                   isfinite(result->loss) ? "loss's gradient" : "loss", st->step->number);
}

static void update(rx_stepper *st)
{
    rx_optimiser_apply(&st->optimiser, st->result->norm, st->step->rate, st->step->number);
    lap(st, RX_PHASE_UPDATE, &st->cost.update);
    rx_exchange_apply(&st->exchange);
    lap(st, RX_PHASE_EXCHANGE, &st->cost.exchange);
    rx_model_refresh_trained(st->model, st->optimiser.threads);
    lap(st, RX_PHASE_UPDATE, &st->cost.packing);
}

/* `before` is the traffic at the step's start. */
static void count_cost(rx_stepper *st, rx_traffic before)
{
    rx_traffic now = rx_traffic_so_far();
    rx_step_cost *cost = &st->cost;
    const size_t *end = st->model->params.end;
    cost->ranks = (double)rx_group_size(st->group);
    cost->exchange += now.background - before.background;
    cost->bytes_sent = (double)(now.bytes - before.bytes);
    cost->calls = (double)(now.calls - before.calls);
    cost->units = (double)st->step->batch->count;
    cost->dense_floats = (double)end[RX_DEFERRED];
    cost->deferred_share = 1 - (double)end[RX_BY_THREAD] / cost->dense_floats;
    cost->optimiser_bytes = (double)(RX_MOMENTS * st->optimiser.moments.cols * sizeof(float));
    /* The first step also takes memory and opens connections, so the second replaces it. */
    rx_step_cost_average(&st->mean_cost, cost, rx_max(st->steps++, 1));
}

static rx_status build(const rx_stepper *st, rx_instances *instances, const rx_global_batch *batch,
                       uint64_t step, rx_error *err)
{
    uint64_t key = rx_random(st->seed, RX_RANDOM_DROPOUT, step);
    return batch ? rx_instances_build(instances, batch, st->model, key, err) : RX_EINPUT;
}

/* Runs on a thread of its own. If it fails, the next step reads for itself and reports why. */
static void *read_ahead(void *stepper)
{
    rx_stepper *st = stepper;
    rx_error ignored;
    if (build(st, &st->ahead, st->step->next, st->step->number + 1, &ignored) == RX_OK &&
        rx_instances_read_ahead(&st->ahead, st->group, &ignored) == RX_OK)
        st->ahead_step = st->step->number + 1;
    return NULL;
}

static rx_status run_step(rx_stepper *st, rx_error *err)
{
    const rx_step *step = st->step;
    rx_step_result *result = st->result;
    st->cost = (rx_step_cost){.sampling = step->sampling};
    st->clock = rx_now();
    st->busy = busy_seconds(st);
    rx_traffic before = rx_traffic_so_far();

    rx_status s =
        result->read_ahead ? RX_OK : build(st, &st->instances, step->batch, step->number, err);
    result->sentences = st->instances.sentences;
    lap(st, RX_PHASE_READING, &st->cost.sampling);
    if (st->model->options.level == RX_BAG_LEVEL) RX_TRY(select_sentences(st, s, err));
    RX_TRY(sum_gradient(st, s, err));
    update(st);
    count_cost(st, before);
    /* One rank's device stays failed, and the ranks hear of it when they next agree. */
    return rx_group_size(st->group) > 1 ? RX_OK : st->model->k->sync(err);
}

rx_status rx_stepper_run(rx_stepper *stepper, rx_step_result *result, const rx_step *step,
                         rx_error *err)
{
    rx_stepper *st = stepper;
    *result = (rx_step_result){.read_ahead = step->batch && st->ahead_step == step->number};
    st->step = step;
    st->result = result;
    st->ahead_step = 0;
    if (result->read_ahead) {
        rx_instances spare = st->instances;
        st->instances = st->ahead;
        st->ahead = spare;
    }
    /* On a CPU the reader would only take a core from the step. */
    pthread_t reader;
    bool reading =
        step->next && st->model->k->device && pthread_create(&reader, NULL, read_ahead, st) == 0;
    rx_status s = run_step(st, err);
    if (reading) pthread_join(reader, NULL);
    return s;
}

rx_optimiser *rx_stepper_optimiser(rx_stepper *stepper)
{
    return &stepper->optimiser;
}

json_object *rx_stepper_cost(const rx_stepper *stepper)
{
    return stepper->steps ? rx_step_cost_json(&stepper->mean_cost) : NULL;
}

void rx_stepper_destroy(rx_stepper *stepper)
{
    if (!stepper) return;
    rx_optimiser_free(&stepper->optimiser);
    rx_exchange_free(&stepper->exchange);
    rx_instances_free(&stepper->instances);
    rx_instances_free(&stepper->ahead);
    rx_executor_destroy(stepper->executor);
    free(stepper);
}
