/* trainer/stages.h: compute a long step in stages, so that a slow link works meanwhile.
 *
 * Each stage's word rows travel during the next. The short last one's travel with most of the dense
 * gradient, while the engine computes the first layer's, which it has held back for that purpose.
 */
#pragma once

#include "trainer/exchange.h"
#include "trainer/lessons.h"

/* The owner sets the first three, and leaves the rest zero. */
typedef struct {
    rx_engine *engine;
    rx_exchange *exchange;
    size_t threads;
    size_t all_threads; /* of the group */
    RX_ARRAY(uint32_t) order;
} rx_stages;

/* Collective. Whether the step is long enough for stages. They change the rounding, so the answer
 * does not depend on the network. `lessons` is NULL on a rank that has failed. */
bool rx_stages_pay(rx_stages *s, const rx_lessons *lessons);

/* As rx_engine_differentiate, sending the rows of all stages but the last on the way. */
rx_status rx_stages_run(rx_stages *s, rx_gradient *gradient, const rx_work *work, float scale,
                        rx_error *err);

void rx_stages_free(rx_stages *s);
