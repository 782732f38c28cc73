/* trainer/step/overlap.h: compute a long step in stages, so that a slow link works meanwhile.
 *
 * Each stage's word rows travel during the next. The short last one's travel with most of the dense
 * gradient, while the executor computes the first layer's, which it has held back for that purpose.
 */
#pragma once

#include "trainer/step/exchange.h"
#include "trainer/step/instances.h"

/* The owner sets the first three, and leaves the rest zero. */
typedef struct {
    rx_executor *executor;
    rx_exchange *exchange;
    size_t threads;
    size_t all_threads; /* of the group */
    RX_ARRAY(uint32_t) order;
} rx_overlap;

/* Collective. Whether the step is long enough for stages. They change the rounding, so the answer
 * does not depend on the network. `instances` is NULL on a rank that has failed. */
bool rx_overlap_pays(rx_overlap *s, const rx_instances *instances);

/* As rx_executor_differentiate, sending the rows of all stages but the last on the way. */
rx_status rx_overlap_run(rx_overlap *s, rx_gradient *gradient, const rx_work *work, float scale,
                         rx_error *err);

void rx_overlap_free(rx_overlap *s);
