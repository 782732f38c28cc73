/* shards/triples.h: the facts of a knowledge graph, from OpenKE's files, named triples, or DATA. */
#pragma once

#include "base/file.h"
#include "shards/dataset.h"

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

/* Lines of head, relation and tail, parted by tabs or else by spaces. Read train first. */
rx_status rx_triples_read_named(rx_triples *t, rx_split split, const char *path, rx_error *err);

/* entity2id.txt and relation2id.txt, and those of train2id.txt, valid2id.txt and test2id.txt that
 * the folder has. Each may be compressed. */
rx_status rx_triples_read_openke(rx_triples *t, const char *folder, rx_error *err);

/* Every relation of DATA but the negative one. An entity goes by its id, or else by its name. */
rx_status rx_triples_read_dataset(rx_triples *t, const rx_dataset *data, rx_error *err);

void rx_triples_free(rx_triples *t);

/* Finds FOLDER/NAME, as it is or compressed. */
bool rx_find_packed(rx_path *out, const char *folder, const char *name);
