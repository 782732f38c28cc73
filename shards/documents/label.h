/* shards/documents/label.h: label documents with a knowledge base's facts (distant supervision).
 *
 * A bag is the sentences that name two entities, as a head and a tail. A bag with facts gets all of
 * them. The others are negative, and a seeded sample of them is kept. Up to half of that sample are
 * the bags with facts turned round, from which a model learns a relation's direction. Bags with an
 * entity that has no facts at all are taken last, for the graph's silence says little about them.
 *
 * The corpus is written bag by bag, and is the same for any number of threads and processes. */
#pragma once

#include "shards/documents/job.h"

#define RX_LABEL_OPTIONS(X) \
    X(text, triples, "", "FILE", "The facts: a table, N-Triples or an OpenKE folder; required") \
    X(real, negatives, "3", "0..1000000000", "Negative pairs to keep for each pair with facts") \
    X(count, max_bag, "50", "1..1000000000", "The most sentences to keep for one pair") \
    X(count, seed, "1", "0..4294967295", "Decides which pairs and sentences are kept") \
    X(count, threads, "0", "0..1024", "Threads in each rank; 0 is its share of the cores")

typedef struct {
    RX_LABEL_OPTIONS(RX_OPTION_FIELD)
} rx_label_options;

extern const rx_option rx_label_option_table[];

/* Every process calls it, with an open job and its knowledge base, and all get the same status. The
 * first writes OpenNRE's lines or a table, and then a summary in notes. Fails if no sentence names
 * a pair with facts. Until the end, what has reached the stream stops inside a line, so that no
 * reader takes it for a whole corpus. */
rx_status rx_label_documents(rx_document_job *job, const rx_label_options *options, rx_error *err);
