/* model/layers/capsules.h: primary capsules over each two neighbouring tokens, routed to one
 * parent for each class. */
#pragma once

#include "model/layers/linear.h"

typedef struct {
    rx_linear primary;
    rx_mat w, b;
    size_t iterations;
} rx_capsules;

typedef struct {
    const rx_sequences *tokens;
    rx_mat windows; /* [T+S,2I] each token beside the one before, with zeros past the ends */
    rx_routing routing;
} rx_capsules_state;

void rx_capsules_declare(rx_capsules *c, rx_params *p, size_t inputs, size_t channels, size_t size,
                         size_t classes, size_t iterations);

/* From x[T,I], returns the parents' lengths, [S,classes]. */
rx_mat rx_capsules_forward(rx_pass *pass, const rx_capsules *c, rx_capsules_state *s, rx_mat x,
                           const rx_sequences *tokens);

/* Overwrites dx[T,I]. */
void rx_capsules_backward(rx_pass *pass, const rx_capsules *c, const rx_capsules_state *s,
                          rx_mat dx, rx_mat dlengths);
