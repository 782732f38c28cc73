/* trainer/run/checkpoint_file.h: a checkpoint as a safetensors file.
 *
 * It holds each of the model's tensors by name, and for Adam each trained one's moments, as
 * "first_moment/NAME" and "second_moment/NAME". The metadata holds the run's position. So a
 * checkpoint does not depend on the ranks or kernels that wrote it. */
#pragma once

#include "trainer/run/schedule.h"

/* A run's tensors on the host, each row laid out like the model's weights. */
typedef struct {
    const rx_params *params; /* borrowed, for names, shapes and offsets alone */
    float *weights;
    float *moments[RX_MOMENTS]; /* NULL if they are not wanted */
    size_t bytes;               /* of the one block that holds them all, from `weights` on */
} rx_snapshot;

/* Atomic. Any thread may call it. */
rx_status rx_checkpoint_write(const char *path, const rx_position *at, const rx_snapshot *snapshot,
                              rx_error *err);

/* Fills the snapshot and *at from a checkpoint's bytes. RX_EINPUT is a damaged file, which changes
 * nothing, and RX_EFAILED a sound one that this run cannot use. `name` is for messages. */
rx_status rx_checkpoint_parse(rx_position *at, const rx_snapshot *snapshot, rx_bytes bytes,
                              const char *name, rx_error *err);

/* A hash of a model's weights for a run's recipe, which no change of their layout alters. */
uint64_t rx_weights_fingerprint(const rx_model *model);
