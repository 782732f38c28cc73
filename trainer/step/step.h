/* trainer/step/step.h: one training step across a group: share, select, compute, exchange, update.
 *
 * Use from the main thread. rx_stepper_run is collective, and all ranks get the same status. */
#pragma once

#include "comm/group.h"
#include "model/model.h"
#include "trainer/step/cost.h"
#include "trainer/step/global_batch.h"
#include "trainer/step/optimiser.h"

typedef enum {
    RX_PHASE_READING,
    RX_PHASE_COMPUTE,
    RX_PHASE_EXCHANGE,
    RX_PHASE_WAITING,
    RX_PHASE_UPDATE,
    RX_PHASE_EVALUATION,
    RX_PHASE_CHECKPOINT,
    RX_PHASES
} rx_phase;

/* Things that any one rank can ask of all, at no cost beyond the step's own exchange. */
enum { RX_VOTE_STOP = 1, RX_VOTE_CHECKPOINT = 2 };

typedef struct {
    const rx_global_batch
        *batch;      /* NULL if this rank could not read it; the step then fails with *err */
    uint64_t number; /* from 1 */
    double rate;
    unsigned votes;
    double sampling; /* CPU seconds that choosing the batch took */
    /* The next step's batch, or NULL. It is read while a GPU works, and must last until that step.
     */
    const rx_global_batch *next;
} rx_step;

typedef struct {
    double loss, norm;         /* the batch's mean loss, and its gradient's norm before clipping */
    size_t sentences;          /* in the batch, before bag selection */
    unsigned votes;            /* of all ranks */
    bool read_ahead;           /* the batch was ready when the step began */
    double seconds[RX_PHASES]; /* on this rank */
} rx_step_result;

typedef struct rx_stepper rx_stepper;

/* Not collective. Borrows model, data, group and its reducer. *out is NULL on failure. */
rx_status rx_stepper_create(rx_stepper **out, rx_model *model, const rx_dataset *data,
                            rx_group *group, rx_reducer *reducer,
                            const rx_optimiser_options *options, uint64_t seed, size_t threads,
                            rx_error *err);

/* A loss or norm that is not finite is RX_EFAILED. A step that fails changes nothing. */
rx_status rx_stepper_run(rx_stepper *stepper, rx_step_result *result, const rx_step *step,
                         rx_error *err);

/* With the model's weights, its moments are all that a checkpoint needs from here. */
rx_optimiser *rx_stepper_optimiser(rx_stepper *stepper);

/* The mean rx_step_cost of the steps so far, which the caller owns; NULL before the first. */
json_object *rx_stepper_cost(const rx_stepper *stepper);

/* Accepts NULL. */
void rx_stepper_destroy(rx_stepper *stepper);
