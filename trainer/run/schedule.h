/* trainer/run/schedule.h: where a run stands, its learning rate there, and its best epoch so far.
 *
 * SGD's rate decays after each epoch that is no better than the one before, once a third of the
 * epochs have passed. Adam's rises linearly, then falls linearly to zero. */
#pragma once

#include "trainer/step/step.h"

#define RX_SCHEDULE_OPTIONS(X) \
    X(count, epochs, "30", "1..1000000", "Passes over the training data") \
    X(real, decay, "0.9", "0..1", "sgd: the rate's factor after an epoch that is no better") \
    X(real, warmup, "0.05", "0..0.99", "adam: share of the steps over which the rate rises")

typedef struct {
    RX_SCHEDULE_OPTIONS(RX_OPTION_FIELD)
} rx_schedule_options;

extern const rx_option rx_schedule_option_table[];

/* What a checkpoint holds beside its tensors. As with options, a field that an older checkpoint
 * lacks takes its initial value. */
#define RX_POSITION_FIELDS(X) \
    X(count, step, "0", "0..1e15", "Steps done") \
    X(count, sentences, "0", "0..9e15", "Sentences read") \
    X(real, seconds, "0", "0..1e15", "Time spent in steps") \
    X(real, epoch_loss, "0", "-1e300..1e300", "Summed over this epoch's examples so far") \
    X(real, rate_factor, "1", "0..1", "What decay has left of SGD's rate") \
    X(real, last_score, "-1", "-1..2", "On dev, after the last epoch") \
    X(real, best_score, "-1", "-1..2", "On dev") \
    X(count, best_step, "0", "0..1e15", "Whose checkpoint has the best weights; 0 for none") \
    X(count, log_size, "0", "0..1e15", "Bytes of the log that lead up to here")

typedef struct {
    RX_POSITION_FIELDS(RX_OPTION_FIELD)
    double phases[RX_PHASES]; /* seconds, on the first rank */
} rx_position;

rx_position rx_position_at_start(void);

/* The caller owns the results. */
json_object *rx_position_json(const rx_position *at);
json_object *rx_phases_json(const rx_position *at);

rx_status rx_position_parse(rx_position *at, json_object *json, rx_error *err);

typedef struct {
    rx_schedule_options options;
    rx_optimiser_options optimiser;
    size_t epoch_steps;
} rx_schedule;

size_t rx_schedule_steps(const rx_schedule *schedule);

/* The rate for the step after `at`. */
double rx_schedule_rate(const rx_schedule *schedule, const rx_position *at);

/* Takes in the dev score of the epoch that ends at `at`. */
void rx_schedule_score(const rx_schedule *schedule, rx_position *at, double score);

/* Before that: whether this is the last of several epochs, and clearly better than all the others.
 */
bool rx_schedule_still_rising(const rx_schedule *schedule, const rx_position *at, double score);
