/* shards/kg/triples.h: the facts of a knowledge graph, from named triples or DATA; also see
 * openke.h.
 */
#pragma once

#include "shards/io/input.h"
#include "shards/store/dataset.h"

typedef struct {
    uint32_t head, relation, tail;
} rx_triple;

/* Starts zeroed. Free it after a failure too. */
typedef struct {
    rx_table entities, relations;
    RX_ARRAY(rx_triple) splits[RX_SPLITS]; /* each distinct, and in rx_triple_order */
    size_t skipped[RX_SPLITS]; /* dev and test facts that name something which train lacks */
} rx_triples;

/* By head, relation and tail, for qsort and bsearch. */
int rx_triple_order(const void *a, const void *b);

/* Adds a head, a relation and a tail by name. Train comes first, since only it adds names. */
rx_status rx_triples_add(rx_triples *t, rx_split split, const rx_word names[3], rx_error *err);

/* Sorts a split's facts, and drops repeats. */
void rx_triples_settle(rx_triples *t, rx_split split);

/* A table of names, with or without a header. Read train first. The caller settles the split. */
rx_status rx_triples_read_table(rx_triples *t, rx_split split, rx_input *in, rx_error *err);

/* Such a table or N-Triples, by its path. */
rx_status rx_triples_read_named(rx_triples *t, rx_split split, const char *path, rx_error *err);

/* Every relation of DATA but the negative one. An entity goes by its id, or else by its name. */
rx_status rx_triples_read_dataset(rx_triples *t, const rx_dataset *data, rx_error *err);

void rx_triples_free(rx_triples *t);
