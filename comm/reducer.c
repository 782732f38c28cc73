/* A reduce-scatter here is MPI's all-to-all and a sum at the owner. Unlike MPI's own reductions,
 * that rounds a value to bfloat16 only once however many ranks there are, and adds in an order
 * which no tuning of the library can change. */
#include "comm/reducer.h"

#include "comm/internal.h"

#include <stdlib.h>
#include <string.h>

enum { LARGE_PIECE = 4 << 20, CACHED_PIECE = 16 << 10 }; /* floats */

typedef RX_ARRAY(char) buffer;

struct rx_reducer {
    rx_group *group, *owners;
    /* One level of all ranks, or two: this host's ranks, then this rank's peers on other hosts. A
     * place is the rank in the first level times the second's size, plus the rank in the second. */
    rx_group *levels[2];
    size_t n_levels;
    bool bf16;
    buffer sent, received, partial, mirror, ids, rows;
    rx_extent unread; /* the records in `received` that rx_reducer_next_rows has not given */
    size_t row_width;
    size_t *sizes;               /* for each place */
    rx_extent *sends, *receives; /* for each rank of a level */
};

static void *room(buffer *b, size_t bytes)
{
    rx_error err;
    if (RX_RESERVE(*b, bytes, &err) != RX_OK) rx_abandon_job("%s, for the exchange", err.cause);
    return b->at;
}

static void form_levels(rx_reducer *r)
{
    rx_group *g = r->owners = r->levels[0] = r->group;
    r->n_levels = 1;
    if (!g->spans_hosts || g->nccl_comm) return;
    rx_group_counts(g, r->sizes, g->neighbours);
    for (size_t i = 0; i < g->size; i++)
        if (r->sizes[i] != g->neighbours || g->neighbours == 1) return;
    rx_group *host = r->levels[0] = rx_group_subgroup(g, g->first_neighbour, g->rank);
    rx_group *peers = r->levels[1] = rx_group_subgroup(g, g->neighbour, g->first_neighbour);
    r->owners = rx_group_subgroup(g, 0, host->rank * peers->size + peers->rank);
    r->n_levels = 2;
}

rx_reducer *rx_reducer_create(rx_group *group, bool bf16)
{
    rx_reducer *r = calloc(1, sizeof *r + group->size * (sizeof(size_t) + 2 * sizeof(rx_extent)));
    if (!r) rx_abandon_job("out of memory for the exchange");
    rx_group_broadcast(group, &bf16, sizeof bf16);
    *r = (rx_reducer){.group = group, .bf16 = bf16 && group->spans_hosts && !group->nccl_comm};
    r->sizes = (size_t *)(r + 1);
    r->sends = (rx_extent *)(r->sizes + group->size);
    r->receives = r->sends + group->size;
    form_levels(r);
    return r;
}

rx_group *rx_reducer_owners(const rx_reducer *r)
{
    return r->owners;
}

rx_partition rx_reducer_partition(const rx_reducer *r, size_t count, size_t slice)
{
    return (rx_partition){count, rx_max(slice, 1), r->owners->size, r->owners->rank};
}

/* ---- Values on the wire, of `width` bytes each ---- */

static size_t width_of(bool bf16)
{
    return bf16 ? sizeof(uint16_t) : sizeof(float);
}

static void encode(void *restrict wire, const float *restrict values, size_t count, size_t width)
{
    if (width == sizeof(float)) {
        memcpy(wire, values, count * width);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        int32_t bits;
        memcpy(&bits, values + i, sizeof bits);
        /* To the nearest, ties to even. A NaN stays one, where rounding could carry out of it. */
        int32_t nearest = (int32_t)((uint32_t)bits + 0x7FFF + (bits >> 16 & 1));
        ((int16_t *)wire)[i] = (int16_t)((values[i] != values[i] ? 0x7FC00000 : nearest) >> 16);
    }
}

static inline float widen(uint16_t half)
{
    uint32_t bits = (uint32_t)half << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static void decode(float *restrict values, const void *restrict wire, size_t count, size_t width,
                   bool add)
{
    const uint16_t *halves = wire;
    const float *floats = wire;
    if (width == sizeof(float) && add)
        for (size_t i = 0; i < count; i++) values[i] += floats[i];
    else if (width == sizeof(float))
        memcpy(values, floats, count * width);
    else if (add)
        for (size_t i = 0; i < count; i++) values[i] += widen(halves[i]);
    else
        for (size_t i = 0; i < count; i++) values[i] = widen(halves[i]);
}

/* ---- A device's values on the host. Without a device they are there already. ---- */

static const float *on_host(rx_reducer *r, const float *values, size_t count)
{
    if (!r->group->device || !count) return values;
    r->group->device->download(room(&r->mirror, count * sizeof *values), values,
                               count * sizeof *values);
    return (const float *)r->mirror.at;
}

/* Where to write values for `deliver`. */
static float *landing(rx_reducer *r, float *values, size_t count)
{
    return r->group->device ? room(&r->mirror, count * sizeof *values) : values;
}

static void deliver(const rx_reducer *r, float *values, const float *host, size_t count)
{
    if (!count || values == host) return;
    if (r->group->device)
        r->group->device->upload(values, host, count * sizeof *values);
    else
        memcpy(values, host, count * sizeof *values);
}

/* ---- Buckets ---- */

/* The level's rank i gets the sum of the i-th `part` of everyone's `count` values. Returns the
 * length of this rank's. */
static size_t reduce_level(rx_reducer *r, rx_group *level, float *sum, const float *values,
                           size_t count, size_t part)
{
    size_t width = width_of(r->bf16 && level->spans_hosts), me = level->rank;
    size_t mine = rx_clipped(count, me * part, part);
    char *rounded = width < sizeof(float) ? room(&r->sent, count * width) : NULL;
    char *received = room(&r->received, level->size * mine * width);
    for (size_t i = 0; i < level->size; i++) {
        size_t start = rx_min(i * part, count), n = i == me ? 0 : rx_clipped(count, start, part);
        if (rounded) encode(rounded + start * width, values + start, n, width);
        r->sends[i] = (rx_extent){start * width, n * width};
        r->receives[i] = (rx_extent){i * mine * width, i == me ? 0 : mine * width};
    }
    rx_group_all_to_all(level, received, r->receives, rounded ? rounded : (const char *)values,
                        r->sends, part * width);
    for (size_t i = 0; mine && i < level->size; i++)
        if (i == me)
            decode(sum, values + me * part, mine, sizeof(float), i > 0);
        else
            decode(sum, received + r->receives[i].start, mine, width, i > 0);
    return mine;
}

/* Sets r->sizes to the length of each place's slice, times `width`. */
static void size_slices(rx_reducer *r, rx_partition p, size_t bucket, size_t width)
{
    for (p.place = 0; p.place < p.ranks; p.place++)
        r->sizes[p.place] = rx_slice_count(p, bucket) * width;
}

void rx_reducer_reduce(rx_reducer *r, float *shard, const float *row, rx_partition p, size_t bucket)
{
    size_t count = rx_bucket_count(p, bucket), part = p.slice * p.ranks;
    const float *values = row + rx_bucket_start(p, bucket);
    float *slice = shard + bucket * p.slice;
    if (r->group->nccl_comm) {
        size_slices(r, p, bucket, 1);
        rx_devices_exchange(r->group, r->group->nccl->reduce_scatter, slice, values, r->sizes);
        return;
    }
    values = on_host(r, values, count);
    for (size_t i = 0; i < r->n_levels; i++) {
        part /= r->levels[i]->size;
        /* The second level's sum follows the first's in one buffer. */
        float *sum = i ? (float *)r->partial.at + part * r->levels[i]->size
                       : room(&r->partial, 2 * part * sizeof *sum);
        if (i + 1 == r->n_levels && !r->group->device) sum = slice;
        count = reduce_level(r, r->levels[i], sum, values, count, part);
        values = sum;
    }
    deliver(r, slice, values, count);
}

static size_t bytes_before(const rx_reducer *r, size_t place)
{
    size_t bytes = 0;
    for (size_t i = 0; i < place; i++) bytes += r->sizes[i];
    return bytes;
}

/* `wire` has room for each place's r->sizes bytes in turn, and this rank's are there. Fills in the
 * others, and uses up r->sizes. */
static void share(rx_reducer *r, char *wire)
{
    if (r->n_levels == 2) {
        size_t hosts = r->levels[1]->size, first = r->levels[0]->rank * hosts;
        rx_group_share(r->levels[1], wire + bytes_before(r, first), r->sizes + first, 1);
        for (size_t i = 0; i < r->levels[0]->size; i++) {
            size_t bytes = 0;
            for (size_t host = 0; host < hosts; host++) bytes += r->sizes[i * hosts + host];
            r->sizes[i] = bytes;
        }
    }
    rx_group_share(r->levels[0], wire, r->sizes, 1);
}

void rx_reducer_gather(rx_reducer *r, float *values, const float *shard, rx_partition p,
                       size_t bucket)
{
    size_t count = rx_bucket_count(p, bucket), mine = rx_slice_count(p, bucket);
    const float *slice = shard + bucket * p.slice;
    size_t width = width_of(r->bf16);
    size_slices(r, p, bucket, r->group->nccl_comm ? 1 : width);
    if (r->group->nccl_comm) {
        rx_devices_exchange(r->group, r->group->nccl->gather, values, slice, r->sizes);
        return;
    }
    char *wire = r->bf16 || r->group->device ? room(&r->received, count * width) : (char *)values;
    encode(wire + bytes_before(r, p.place), on_host(r, slice, mine), mine, width);
    share(r, wire);
    float *host = r->bf16 ? landing(r, values, count) : (float *)wire;
    if (r->bf16) decode(host, wire, count, width, false);
    deliver(r, values, host, count);
}

/* ---- Rows, which travel as records of an id and its values ---- */

static size_t record_size(const rx_reducer *r, size_t width)
{
    return sizeof(int32_t) + rx_round_up(width * width_of(r->bf16), sizeof(int32_t));
}

static void put_record(const rx_reducer *r, char *record, rx_table_rows rows, size_t i)
{
    memcpy(record, rows.ids + i, sizeof *rows.ids);
    memset(record + record_size(r, rows.width) - 2, 0,
           2); /* an odd number of halves leaves a gap */
    encode(record + sizeof *rows.ids, rows.values + i * rows.width, rows.width, width_of(r->bf16));
}

rx_table_rows rx_reducer_next_rows(rx_reducer *r)
{
    size_t width = r->row_width, size = record_size(r, width);
    size_t most = rx_ceil_div(r->group->device ? LARGE_PIECE : CACHED_PIECE, width);
    size_t count = rx_min(r->unread.size / size, most);
    const char *records = r->received.at + r->unread.start;
    r->unread = (rx_extent){r->unread.start + count * size, r->unread.size - count * size};
    int32_t *ids = room(&r->ids, count * sizeof *ids);
    float *values = room(&r->rows, count * width * sizeof *values);
    for (size_t i = 0; i < count; i++, records += size) {
        memcpy(ids + i, records, sizeof *ids);
        decode(values + i * width, records + sizeof *ids, width, width_of(r->bf16), false);
    }
    return (rx_table_rows){ids, values, count, width};
}

/* Tells each rank how many bytes r->sends holds for it, and lays out r->receives by the answers.
 * Returns the most that any rank sends to any. */
static size_t announce(rx_reducer *r)
{
    size_t ranks = r->owners->size, most = 0;
    struct {
        uint64_t bytes, most;
    } *told = room(&r->received, 2 * ranks * sizeof *told), *heard = told + ranks;
    for (size_t i = 0; i < ranks; i++) most = rx_max(most, r->sends[i].size);
    for (size_t i = 0; i < ranks; i++) told[i].bytes = r->sends[i].size, told[i].most = most;
    rx_group_transpose(r->owners, heard, told, sizeof *told);
    for (size_t i = 0, start = 0; i < ranks; start += heard[i++].bytes) {
        r->receives[i] = (rx_extent){start, heard[i].bytes};
        most = rx_max(most, heard[i].most);
    }
    return most;
}

void rx_reducer_send_rows(rx_reducer *r, rx_table_rows rows)
{
    size_t ranks = r->owners->size, size = record_size(r, rows.width);
    memset(r->sizes, 0, ranks * sizeof *r->sizes);
    for (size_t i = 0; i < rows.count; i++) r->sizes[(size_t)rows.ids[i] % ranks] += size;
    for (size_t i = 0, start = 0; i < ranks; start += r->sizes[i++])
        r->sends[i] = (rx_extent){start, 0};
    char *sent = room(&r->sent, rows.count * size);
    rows.values = on_host(r, rows.values, rows.count * rows.width);
    for (size_t i = 0; i < rows.count; i++) {
        rx_extent *owners = &r->sends[(size_t)rows.ids[i] % ranks];
        put_record(r, sent + owners->start + owners->size, rows, i);
        owners->size += size;
    }
    size_t most = announce(r), bytes = r->receives[ranks - 1].start + r->receives[ranks - 1].size;
    char *received = room(&r->received, bytes);
    rx_group_all_to_all(r->owners, received, r->receives, sent, r->sends, most);
    r->unread = (rx_extent){0, bytes};
    r->row_width = rows.width;
}

void rx_reducer_gather_rows(rx_reducer *r, rx_table_rows rows, const size_t *counts)
{
    size_t ranks = r->owners->size, size = record_size(r, rows.width);
    for (size_t i = 0; i < ranks; i++) r->sizes[i] = counts[i] * size;
    size_t bytes = bytes_before(r, ranks);
    char *wire = room(&r->received, bytes), *mine = wire + bytes_before(r, r->owners->rank);
    rows.values = on_host(r, rows.values, rows.count * rows.width);
    for (size_t i = 0; i < rows.count; i++) put_record(r, mine + i * size, rows, i);
    share(r, wire);
    r->unread = (rx_extent){0, bytes};
    r->row_width = rows.width;
}

/* ---- Checkpoints ---- */

/* MPI's types for one slice, and for a rank's slices as they lie in the row. */
typedef struct {
    MPI_Datatype slice, strided;
    int buckets;
} shard_types;

static shard_types types_of(rx_partition p)
{
    shard_types t = {.buckets = (int)rx_partition_buckets(p)};
    MPI_Datatype vector;
    MPI_Type_contiguous((int)p.slice, MPI_FLOAT, &t.slice);
    MPI_Type_vector(t.buckets, 1, (int)p.ranks, t.slice, &vector);
    MPI_Type_create_resized(vector, 0, (MPI_Aint)(p.slice * sizeof(float)), &t.strided);
    MPI_Type_commit(&t.slice);
    MPI_Type_commit(&t.strided);
    MPI_Type_free(&vector);
    return t;
}

static void free_types(shard_types t)
{
    MPI_Type_free(&t.slice);
    MPI_Type_free(&t.strided);
}

/* Buckets go a few at a time, so that a device's mirror and MPI's own buffers stay small. Returns
 * those from `bucket` on as a partition of their own, which is empty past the end. */
static rx_partition some_buckets(rx_partition p, size_t bucket)
{
    size_t whole = p.slice * p.ranks;
    p.count = rx_clipped(p.count, bucket * whole, rx_round_up(LARGE_PIECE, whole));
    return p;
}

void rx_reducer_collect(rx_reducer *r, float *row, const float *shard, rx_partition p)
{
    rx_partition some;
    for (size_t b = 0; (some = some_buckets(p, b)).count; b += rx_partition_buckets(some)) {
        const float *mine = on_host(r, shard + b * p.slice, rx_shard_room(some));
        float *to = row ? row + rx_bucket_start(p, b) : NULL;
        if (p.ranks == 1) {
            if (to) memcpy(to, mine, some.count * sizeof *to);
            continue;
        }
        shard_types t = types_of(some);
        RX_WAIT(MPI_Gather(mine, t.buckets, t.slice, to, 1, t.strided, 0, r->owners->comm));
        free_types(t);
    }
}

void rx_reducer_scatter(rx_reducer *r, float *shard, const float *row, rx_partition p)
{
    if (p.ranks == 1) deliver(r, shard, row, p.count);
    rx_partition some;
    for (size_t b = 0; p.ranks > 1 && (some = some_buckets(p, b)).count;
         b += rx_partition_buckets(some)) {
        float *mine = landing(r, shard + b * p.slice, rx_shard_room(some));
        const float *from = row ? row + rx_bucket_start(p, b) : NULL;
        shard_types t = types_of(some);
        RX_WAIT(MPI_Scatter(from, 1, t.strided, mine, t.buckets, t.slice, 0, r->owners->comm));
        free_types(t);
        deliver(r, shard + b * p.slice, mine, rx_shard_room(some));
    }
}

void rx_reducer_broadcast(rx_reducer *r, float *values, const float *row, size_t count)
{
    for (size_t at = 0; at < count; at += LARGE_PIECE) {
        size_t n = rx_min(LARGE_PIECE, count - at);
        float *host = row ? (float *)row + at : landing(r, values + at, n);
        rx_group_broadcast(r->group, host, n * sizeof *host);
        deliver(r, values + at, host, n);
    }
}

void rx_reducer_destroy(rx_reducer *r)
{
    if (!r) return;
    if (r->n_levels == 2) {
        rx_group_release(r->owners);
        rx_group_release(r->levels[0]);
        rx_group_release(r->levels[1]);
    }
    char *buffers[] = {r->sent.at,   r->received.at, r->partial.at,
                       r->mirror.at, r->ids.at,      r->rows.at};
    for (size_t i = 0; i < RX_COUNT(buffers); i++) free(buffers[i]);
    free(r);
}
