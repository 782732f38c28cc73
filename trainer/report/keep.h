/* trainer/report/keep.h: what a run keeps for its reports: where its DATA is, and its model's
 * scores on a split, so that a report need not predict again.
 *
 * RUN/SPLIT.scores has a header that names the model and the data by their hashes, and then a row
 * of floats for each example, in stored order. It only saves time, so one that cannot be written,
 * or does not match, is passed over. */
#pragma once

#include "model/model.h"

/* Writes RUN/data.json, if it can: without it a report asks for --data. */
void rx_keep_data_path(const char *run, const char *data);

/* Opens the DATA that the run was trained on, which it knows by its fingerprint: one of `given`,
 * else the one in data.json, else a folder beside the run or above it. */
rx_status rx_find_data(rx_dataset **out, rx_path *path, const char *run, rx_opt_list given,
                       rx_error *err);

typedef struct {
    const char *run;
    const rx_model *model;
    const rx_dataset *data;
    rx_split split;
} rx_kept;

/* The caller writes the rows to file->stream, unless that is NULL, and then ends the file. */
void rx_kept_begin(rx_atomic_file *file, rx_kept which);
void rx_kept_end(rx_atomic_file *file, bool complete);

/* Whether the run had these scores, which are then in `scores`. Its rows are contiguous. */
bool rx_kept_read(rx_mat scores, rx_kept which);
