/* trainer/report/keep.h: what a run keeps for its reports: where its DATA is, and its model's
 * scores on a split, so that a report need not predict again.
 *
 * RUN/SPLIT.scores has a header that names the model and the data by their hashes, a row of raw
 * scores for each example in stored order, and a checksum of the rows. It only saves time, so one
 * that cannot be written, does not match or is damaged is passed over. */
#pragma once

#include "model/predict/batch.h"

/* Writes RUN/data.json, if it can: without it a report asks for --data. */
void rx_keep_data_path(const char *run, const char *data);

/* Opens the DATA that the run was trained on, which it knows by its fingerprint: one of `given`,
 * else the one in data.json, else a folder beside the run or above it. */
rx_status rx_find_data(rx_dataset **out, rx_path *path, const char *run, rx_opt_list given,
                       rx_error *err);

typedef struct {
    const char *run;
    rx_model *model;
    const rx_dataset *data;
    rx_split split;
} rx_kept;

typedef struct {
    rx_atomic_file file;
    size_t classes;
    uint64_t checksum;
    float *copy; /* if the caller sets it after the beginning, the rows go here too */
} rx_kept_writer;

/* Begin, add each batch of the model's stream over the split, and end. A model that finds mentions
 * keeps nothing, and nor does a writer that is zeroed. */
void rx_kept_begin(rx_kept_writer *writer, rx_kept which);
rx_status rx_kept_add(void *writer, const rx_batch *batch, rx_error *err);
void rx_kept_end(rx_kept_writer *writer, bool complete);

/* Whether the run had these scores, which are then in `scores`. Its rows are contiguous, and are
 * negative for examples that the model could not read. */
bool rx_kept_read(rx_mat scores, rx_kept which);
