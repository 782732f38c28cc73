/* model/predict/pair_assignment.h: score a sentence's pairs two at a time, and give each a relation
 * by TransE.
 *
 * A couple is a sentence's first and second pair, its third and fourth, and so on. The network
 * names the relations of a couple without saying whose is which. Of its top two above 0.7, each
 * pair takes the one that is nearer in the graph, and the other's score becomes 0. A pair is scored
 * on its own if it is left over, or if the graph lacks an entity of its couple. */
#pragma once

#include "model/kg/graph.h"
#include "model/predict/ensemble.h"

#define RX_ASSIGNER_OPTIONS(X) \
    X(text, kg, "", "KG", "capsule-pairs: take pairs two at a time, with this graph's help") \
    X(choice, assign, "transe", "transe|random", "How a pair chooses; the latter is a baseline")

enum { RX_BY_TRANSE, RX_AT_RANDOM };

/* Starts zeroed but for the options. The owner frees the graph. */
typedef struct rx_assigner {
    RX_ASSIGNER_OPTIONS(RX_OPTION_FIELD)
    rx_graph graph;
} rx_assigner;

extern const rx_option rx_assigner_option_table[];

/* Loads the graph, if the options name one. */
rx_status rx_assigner_load(rx_assigner *assigner, rx_error *err);

/* Has the ensemble borrow a loaded assigner, if that has a graph. Fails if it cannot use it. */
rx_status rx_assigner_serve(const rx_assigner *assigner, rx_ensemble *ensemble, rx_error *err);

/* Whether the graph has a training fact about the pair's two entities. */
bool rx_assigner_knows(const rx_assigner *assigner, const rx_sentence *sentence, size_t pair);

/* rx_ensemble_score, but by couples if the ensemble has an assigner. */
rx_status rx_assigner_score(rx_ensemble_executors *e, float *scores, float *const *attention,
                            const rx_work *work, rx_error *err);
