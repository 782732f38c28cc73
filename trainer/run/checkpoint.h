/* trainer/run/checkpoint.h: save and restore a run's weights, optimiser state and position.
 *
 * A checkpoint is the safetensors file FOLDER/step-N.safetensors. The last two are kept, and with
 * them the best epoch's, so the best weights are neither copied in memory nor written again.
 * Nothing here is collective: a group's first rank makes these calls. */
#pragma once

#include "trainer/run/schedule.h"

/* The tensors, borrowed, in the back end's memory. An empty `optimiser` is left out. */
typedef struct {
    rx_mat weights, optimiser;
    const rx_kernels *kernels;
} rx_training_state;

/* Fills the tensors and *at from a checkpoint's bytes, or changes nothing if these are damaged.
 * RX_EFAILED is a sound file that this run cannot use. `name` is for messages. */
rx_status rx_checkpoint_parse(rx_position *at, rx_training_state state, rx_bytes bytes,
                              const char *name, rx_error *err);

typedef struct {
    rx_path folder;
    size_t step, best_step; /* of the newest sound checkpoint; 0 for none */
} rx_checkpoints;

/* Whether the folder holds any, sound or not. A folder that cannot be listed is taken to. */
bool rx_checkpoints_exist(const char *folder);

/* Restores the newest sound checkpoint, with a note for each damaged one. Changes nothing if the
 * run has to start at its beginning. */
rx_status rx_checkpoints_resume(rx_checkpoints *all, rx_position *at, rx_training_state state,
                                rx_error *err);

/* Atomic. Only once the new one is on disk are older ones deleted. */
rx_status rx_checkpoints_save(rx_checkpoints *all, const rx_position *at, rx_training_state state,
                              rx_error *err);

/* Restores the weights alone, as they were at a step that has been kept. */
rx_status rx_checkpoints_weights(const rx_checkpoints *all, size_t step, rx_training_state state,
                                 rx_error *err);
