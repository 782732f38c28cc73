/* model/kg/graph.h: TransE embeddings of a knowledge graph, in which head + relation is near tail.
 *
 * A graph is on the host. Any number of threads may read one while none changes it. */
#pragma once

#include "model/kernels/view.h"
#include "shards/kg/triples.h"

/* Starts zeroed. Free it after a failure too. */
typedef struct {
    rx_triples facts;
    rx_mat vectors; /* the entities' rows, and then the relations' */
} rx_graph;

/* Makes room for the vectors of the names in graph->facts, and leaves them unset. */
rx_status rx_graph_allocate(rx_graph *graph, size_t size, rx_error *err);

/* Fails if a file could not hold the names in graph->facts. */
rx_status rx_graph_check_size(const rx_graph *graph, rx_error *err);

/* Atomic. The file holds the names, the vectors and the training facts. */
rx_status rx_graph_save(const rx_graph *graph, const char *path, rx_error *err);

/* Reads such a file, or a whole folder as rx_graph_read_openke does. */
rx_status rx_graph_load(rx_graph *graph, const char *path, rx_error *err);

/* Reads an OpenKE folder with embeddings, or one of OpenKE's downloads. Unless `only` is NULL it
 * keeps just the entities named there, and holds no others' vectors meanwhile. */
rx_status rx_graph_read_openke(rx_graph *graph, const char *folder, const rx_table *only,
                               rx_error *err);

/* Adds to `names`, a rx_table, all by which a graph could know the sentence's mentions. */
rx_status rx_graph_list_names(void *names, const rx_sentence *sentence, rx_error *err);

void rx_graph_free(rx_graph *graph);

/* The entity with the mention's id or else its name, and the relation with this name; or RX_NO_ID.
 * Freebase's two spellings, /m/027rn and m.027rn, are the same. */
uint32_t rx_graph_entity(const rx_graph *graph, const rx_mention *mention);
uint32_t rx_graph_relation(const rx_graph *graph, rx_word name);

/* |tail - head - relation| in the L1 norm; infinite if the relation is RX_NO_ID. */
float rx_graph_distance(const rx_graph *graph, rx_triple triple);

/* Whether a training fact joins the two entities, either way round. */
bool rx_graph_joins(const rx_graph *graph, uint32_t a, uint32_t b);
