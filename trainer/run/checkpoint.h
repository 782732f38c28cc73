/* trainer/run/checkpoint.h: save and restore a run's weights, optimiser state and position.
 *
 * A checkpoint is the file FOLDER/step-N.safetensors, and only the group's first rank touches it.
 * Saving holds training up only while that rank takes a snapshot in memory; a thread then writes
 * it. The last two are kept, and with them the best epoch's, so the best weights need no other
 * copy.
 *
 * Unless it says otherwise, a call is collective, and all ranks get the same status. */
#pragma once

#include "trainer/run/checkpoint_file.h"

#include <pthread.h>
#include <stdatomic.h>

/* What checkpoints are of. Everything is borrowed. */
typedef struct {
    rx_model *model;
    rx_optimiser *optimiser;
    rx_reducer *reducer;
} rx_training_state;

/* Starts zeroed, apart from the first rank's folder. */
typedef struct {
    rx_path folder;
    size_t step, best_step; /* of the newest sound checkpoint; 0 for none */

    /* The thread in hand, which writes the snapshot or prepares its memory. */
    bool started;
    atomic_bool ended;
    pthread_t thread;
    rx_position position;
    rx_snapshot snapshot;
    _Atomic rx_status status;
    rx_error error;
} rx_checkpoints;

/* Not collective. Whether the folder holds any, sound or not, or cannot be listed. */
bool rx_checkpoints_exist(const char *folder);

/* Restores the newest sound checkpoint, with a note for each damaged one. Changes nothing if the
 * run has to start at its beginning. Refresh the model afterwards. */
rx_status rx_checkpoints_resume(rx_checkpoints *all, rx_position *at, rx_training_state state,
                                rx_error *err);

/* Not collective; call it between steps. The system can take seconds to supply a snapshot's memory,
 * so a thread asks for it ahead while a save is due `soon`. At other times it is given back. */
void rx_checkpoints_expect(rx_checkpoints *all, bool soon, rx_training_state state);

/* Waits for the write before, and starts another. Only once that is on disk are older ones deleted.
 */
rx_status rx_checkpoints_save(rx_checkpoints *all, const rx_position *at, rx_training_state state,
                              rx_error *err);

/* Not collective. Whether a write has failed, which the next save or wait will report. */
bool rx_checkpoints_failed(const rx_checkpoints *all);

/* Not collective. Waits until the last save is on disk, and frees its memory. Call it before the
 * model ends. */
rx_status rx_checkpoints_wait(rx_checkpoints *all, rx_error *err);

/* Restores the weights alone, as they were at a step that has been kept. Refresh the model then. */
rx_status rx_checkpoints_weights(const rx_checkpoints *all, size_t step, rx_training_state state,
                                 rx_error *err);

/* Not collective. For a complete run, whose model has the weights of `model_step`: keeps only the
 * one checkpoint from which the same command would arrive at that model again. */
void rx_checkpoints_finish(const rx_checkpoints *all, size_t model_step);
