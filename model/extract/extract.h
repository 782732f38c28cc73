/* model/extract/extract.h: documents in, distinct facts out, best first.
 *
 * Each thread takes a batch of sentences through the models, as `predict` does, and notes what they
 * say of each pair. Those notes are sorted on disk by pair, and pooled into facts
 * (model/extract/facts.h). The result is the same for any number of threads and processes. */
#pragma once

#include "model/predict/ensemble.h"
#include "shards/documents/job.h"

#define RX_EXTRACT_OPTIONS(X) \
    X(text, known, "", "TRIPLES", "Leave out these facts: a table, N-Triples or an OpenKE folder")

typedef struct {
    RX_EXTRACT_OPTIONS(RX_OPTION_FIELD)
} rx_extract_options;

extern const rx_option rx_extract_option_table[];

/* Checks that the models can answer from bare text, with the names that the options give. Sets
 * *needs_knowledge if the caller is to load job->kb, from options->known and job->naming. Where the
 * models find the mentions, names only give them ids, and are compared in any case. */
rx_status rx_extract_prepare(bool *needs_knowledge, rx_document_job *job,
                             const rx_ensemble *ensemble, const rx_extract_options *options,
                             rx_error *err);

/* Every process calls it, with an open job, and all get the same status. The first writes the
 * facts. */
rx_status rx_extract(rx_document_job *job, const rx_ensemble *ensemble, rx_error *err);
