/* trainer/eval/distributed_predict.h: share a source among the ranks, and bring the batches back in
 * order.
 *
 * Both calls are collective, and all ranks get the same status. Only the first rank's sink is used.
 * What was read before a fault is still taken. */
#pragma once

#include "comm/group.h"
#include "model/predict/stream.h"

/* With `shared`, every rank has a source of its own over the same input. Otherwise the first rank
 * works alone, and the others' sources may be NULL. */
rx_status rx_distributed_predict(rx_source *source, bool shared, const rx_ensemble *ensemble,
                                 rx_stream_options options, rx_sink *sink, rx_group *group,
                                 rx_error *err);

/* The same for a user's file, or standard input if `path` is NULL. Every rank reads a regular file
 * for itself; a pipe is the first rank's alone. */
rx_status rx_distributed_predict_file(const char *path, const rx_reader_options *reading,
                                      const rx_ensemble *ensemble, rx_stream_options options,
                                      rx_sink *sink, rx_group *group, rx_error *err);

/* That input's name in messages. */
const char *rx_input_name(const char *path);
