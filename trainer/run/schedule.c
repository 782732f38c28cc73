#include "trainer/run/schedule.h"

#include <math.h>

#define RX_OPTION_OWNER rx_schedule_options
const rx_option rx_schedule_option_table[] = {RX_SCHEDULE_OPTIONS(RX_OPTION_ROW){0}};
#undef RX_OPTION_OWNER

#define RX_OPTION_OWNER rx_position
static const rx_option position_table[] = {RX_POSITION_FIELDS(RX_OPTION_ROW){0}};

static const char *const phase_names[RX_PHASES] = {
    [RX_PHASE_READING] = "reading",      [RX_PHASE_COMPUTE] = "compute",
    [RX_PHASE_EXCHANGE] = "exchange",    [RX_PHASE_WAITING] = "waiting",
    [RX_PHASE_UPDATE] = "update",        [RX_PHASE_EVALUATION] = "evaluation",
    [RX_PHASE_CHECKPOINT] = "checkpoint"};

rx_position rx_position_at_start(void)
{
    rx_position at = {0};
    rx_options fields = {0};
    rx_options_add(&fields, "", position_table, &at);
    return at;
}

json_object *rx_phases_json(const rx_position *at)
{
    json_object *json = json_object_new_object();
    for (size_t i = 0; i < RX_PHASES; i++)
        rx_json_set_real(json, phase_names[i], round(at->phases[i] * 1e6) / 1e6);
    return json;
}

json_object *rx_position_json(const rx_position *at)
{
    json_object *json = json_object_new_object(), *fields = json_object_new_object();
    rx_options_json(fields, position_table, at);
    json_object_object_add(json, "fields", fields);
    json_object_object_add(json, "phases", rx_phases_json(at));
    return json;
}

rx_status rx_position_parse(rx_position *at, json_object *json, rx_error *err)
{
    json_object *saved = rx_json_get(json, "fields", json_type_object);
    json_object *phases = rx_json_get(json, "phases", json_type_object);
    if (!saved || !phases) return RX_FAIL(err, RX_EINPUT, "it does not say where the run stands");
    for (size_t i = 0; i < RX_PHASES; i++)
        at->phases[i] = fmax(rx_json_get_real(phases, phase_names[i]), 0); /* absent is NaN */
    json_object_object_del(saved, "best_threshold");                       /* which version 1 has */
    rx_options fields = {0};
    rx_options_add(&fields, "", position_table, at);
    rx_status s = rx_options_load(&fields, saved, RX_FROM_FILE, err);
    rx_options_free(&fields);
    return s;
}

size_t rx_schedule_steps(const rx_schedule *schedule)
{
    return schedule->options.epochs * schedule->epoch_steps;
}

double rx_schedule_rate(const rx_schedule *schedule, const rx_position *at)
{
    double rate = schedule->optimiser.learning_rate, warmup = schedule->options.warmup;
    if (schedule->optimiser.optimiser == RX_SGD) return rate * at->rate_factor;
    double steps = (double)rx_schedule_steps(schedule), done = (double)at->step;
    double rising = warmup > 0 ? (done + 1) / (warmup * steps) : 1;
    double falling = (steps - done) / ((1 - warmup) * steps);
    return rate * fmin(fmin(rising, falling), 1);
}

void rx_schedule_score(const rx_schedule *schedule, rx_position *at, double score)
{
    size_t epoch = at->step / schedule->epoch_steps;
    if (score <= at->last_score && epoch > schedule->options.epochs / 3)
        at->rate_factor *= schedule->options.decay;
    at->last_score = score;
    /* A fitted threshold can give a small dev set its best score before much is learnt, so of equal
     * epochs the latest is kept. */
    if (score >= at->best_score) {
        at->best_score = score;
        at->best_step = at->step;
    }
}

bool rx_schedule_still_rising(const rx_schedule *schedule, const rx_position *at, double score)
{
    const double clearly = 0.005;
    return at->step == rx_schedule_steps(schedule) && at->best_step &&
           score > at->best_score + clearly;
}
