#include "model/runtime/sparse.h"

#include <stdlib.h>

static rx_status make_room(rx_sparse *s, size_t rows, size_t used, rx_error *err)
{
    if (s->room.data && rows <= s->room.rows) return RX_OK;
    rx_mat room = rx_mat_of(NULL, rx_max(rows, 2 * s->room.rows), s->room.cols);
    room.data = s->k->memory.alloc(room.rows * room.cols * sizeof(float));
    if (!room.data) return RX_KERNELS_NO_MEMORY(s->k, err, "embedding rows");
    if (used) s->k->copy(rx_rows(room, 0, used), rx_rows(s->room, 0, used), RX_SET);
    s->k->memory.release(s->room.data);
    s->room = room;
    return RX_OK;
}

rx_status rx_sparse_init(rx_sparse *s, const rx_kernels *k, size_t table_rows, size_t width,
                         size_t expected, rx_error *err)
{
    *s = (rx_sparse){.k = k, .slot_of = calloc(table_rows, sizeof(int32_t)), .room.cols = width};
    if (!s->slot_of) return RX_NO_MEMORY(err, "embedding rows");
    RX_TRY(RX_RESERVE(s->ids, 1, err));
    return make_room(s, expected, 0, err);
}

rx_status rx_sparse_place(rx_sparse *s, int32_t *slots, const int32_t *ids, size_t count,
                          rx_error *err)
{
    size_t before = s->ids.count;
    RX_TRY(RX_RESERVE(s->ids, before + count, err));
    for (size_t i = 0; i < count; i++) {
        int32_t *slot = &s->slot_of[ids[i]];
        if (!*slot) {
            s->ids.at[s->ids.count++] = ids[i];
            *slot = (int32_t)s->ids.count;
        }
        slots[i] = *slot - 1;
    }
    rx_status status = make_room(s, s->ids.count, before, err);
    if (status != RX_OK) rx_sparse_keep(s, before);
    return status;
}

rx_status rx_sparse_add(rx_sparse *s, const int32_t *ids, rx_mat values, rx_arena *host,
                        rx_error *err)
{
    size_t before = s->ids.count;
    int32_t *slots = RX_TAKE(host, int32_t, values.rows);
    RX_TRY(rx_sparse_place(s, slots, ids, values.rows, err));
    s->k->zero(rx_rows(s->room, before, s->ids.count - before));
    s->k->scatter_add(s->room, values, slots);
    return RX_OK;
}

void rx_sparse_keep(rx_sparse *s, size_t count)
{
    while (s->ids.count > count) s->slot_of[s->ids.at[--s->ids.count]] = 0;
}

void rx_sparse_free(rx_sparse *s)
{
    free(s->slot_of);
    free(s->ids.at);
    if (s->k) s->k->memory.release(s->room.data);
    *s = (rx_sparse){0};
}
