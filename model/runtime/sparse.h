/* model/runtime/sparse.h: the few rows of a large table that are in use, packed together.
 *
 * Apart from its creation, no operation costs more for a larger table. */
#pragma once

#include "base/array.h"
#include "model/kernels/kernels.h"

typedef struct {
    const rx_kernels *k;
    int32_t *slot_of;      /* by id: its slot plus 1, or 0 */
    RX_ARRAY(int32_t) ids; /* by slot, in the order first seen */
    rx_mat room;           /* in the back end's memory */
} rx_sparse;

/* It grows if more than `expected` rows are used. Free it after a failure too. */
rx_status rx_sparse_init(rx_sparse *s, const rx_kernels *k, size_t table_rows, size_t width,
                         size_t expected, rx_error *err);

/* Finds the slot of each id, appending slots with unset values for new ones. */
rx_status rx_sparse_place(rx_sparse *s, int32_t *slots, const int32_t *ids, size_t count,
                          rx_error *err);

/* Adds values[i] to the row of ids[i]. The arena holds temporaries, and must have an escape. */
rx_status rx_sparse_add(rx_sparse *s, const int32_t *ids, rx_mat values, rx_arena *host,
                        rx_error *err);

static inline rx_mat rx_sparse_values(const rx_sparse *s)
{
    return rx_rows(s->room, 0, s->ids.count);
}

/* Forgets all but the first `count` slots. */
void rx_sparse_keep(rx_sparse *s, size_t count);

/* Accepts a zeroed rx_sparse. */
void rx_sparse_free(rx_sparse *s);
