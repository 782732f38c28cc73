#include "trainer/eval/distributed_predict.h"

#include <stdlib.h>

/* Precedes a batch's product on its way to the first rank. */
typedef struct {
    size_t size, rejected;
} label;

typedef struct {
    rx_distributed_predict *relay;
    rx_group *group; /* NULL if this rank works alone */
    size_t rank, ranks;
    RX_ARRAY(char) parcels;
    RX_ARRAY(size_t) sizes;
} runner;

static bool is_standard_input(const char *path)
{
    return !path || strcmp(path, "-") == 0;
}

const char *rx_distributed_predict_name(const rx_distributed_predict *relay)
{
    return is_standard_input(relay->path) ? "standard input" : relay->path;
}

static size_t parcel_size(size_t product)
{
    return sizeof(label) + rx_round_up(product, sizeof(label));
}

/* Gives the first rank the products of all batches. */
static rx_status collect(runner *r, rx_batch *batches, size_t count, rx_error *err)
{
    size_t mine = 0, total = 0, at = 0;
    for (size_t i = r->rank; i < count; i += r->ranks) mine += parcel_size(batches[i].product.size);
    rx_group_counts(r->group, r->sizes.at, r->rank ? mine : 0);
    for (size_t i = 0; i < r->ranks; total += r->sizes.at[i++])
        if (i == r->rank) at = total;
    RX_TRY(rx_group_agree(r->group, RX_RESERVE(r->parcels, total, err), err));
    for (size_t i = r->rank; r->rank && i < count; i += r->ranks) {
        rx_bytes product = batches[i].product;
        memcpy(r->parcels.at + at, &(label){product.size, batches[i].rejected}, sizeof(label));
        memcpy(r->parcels.at + at + sizeof(label), product.data, product.size);
        at += parcel_size(product.size);
    }
    rx_group_collect(r->group, r->parcels.at, r->sizes.at, 1);
    for (size_t from = 1; !r->rank && from < r->ranks; from++)
        for (size_t i = from; i < count; i += r->ranks) {
            const label *l = (const label *)(r->parcels.at + at);
            batches[i].product = (rx_bytes){l + 1, l->size};
            batches[i].rejected = l->rejected;
            at += parcel_size(l->size);
        }
    return RX_OK;
}

static rx_status deliver(rx_distributed_predict *relay, const rx_batch *batches, size_t count,
                         rx_error *err)
{
    for (size_t i = 0; i < count; i++) {
        relay->rejected += batches[i].rejected;
        RX_TRY(relay->take(relay->context, &batches[i], err));
    }
    return relay->take(relay->context, NULL, err);
}

static rx_status agree(const runner *r, rx_status s, rx_error *err)
{
    return r->group ? rx_group_agree(r->group, s, err) : s;
}

/* The batches of a round that every rank has, and whether all have the same. */
static size_t common_count(runner *r, size_t count, bool *same)
{
    rx_group_counts(r->group, r->sizes.at, count);
    for (size_t i = 0; i < r->ranks; i++) {
        *same &= r->sizes.at[i] == r->sizes.at[0];
        count = rx_min(count, r->sizes.at[i]);
    }
    return count;
}

static rx_status run_rounds(runner *r, rx_stream *stream, rx_reader *reader, rx_error *err)
{
    for (size_t count = 1; count;) {
        rx_batch *batches;
        bool same = true;
        rx_status s = rx_stream_round(stream, &batches, &count, reader, err);
        if (r->group) {
            count = common_count(r, count, &same);
            RX_TRY(collect(r, batches, count, err));
        }
        rx_status taken = r->rank ? RX_OK : deliver(r->relay, batches, count, err);
        RX_TRY(agree(r, taken != RX_OK ? taken : s, err));
        if (!same)
            return RX_FAIL(err, RX_EINPUT, "%s is not the same file on every rank", r->relay->path);
    }
    return RX_OK;
}

static rx_status run(runner *r, const rx_ensemble *ensemble, rx_error *err)
{
    rx_stream_options options = r->relay->stream;
    options.process = r->rank;
    options.processes = r->ranks;
    options.parse_all &= r->rank == 0;
    rx_stream *stream = NULL;
    rx_reader *reader = NULL;
    rx_status s = RX_RESERVE(r->sizes, r->ranks, err);
    if (s == RX_OK) s = rx_reader_open(&reader, r->relay->path, &r->relay->reading, err);
    if (s == RX_OK) s = rx_stream_create(&stream, ensemble, &options, err);
    s = agree(r, s, err);
    if (s == RX_OK) s = run_rounds(r, stream, reader, err);
    rx_stream_destroy(stream);
    rx_reader_close(reader);
    free(r->parcels.at);
    free(r->sizes.at);
    return s;
}

rx_status rx_distributed_predict_run(rx_distributed_predict *relay, const rx_ensemble *ensemble,
                                     rx_group *group, rx_error *err)
{
    runner r = {.relay = relay, .rank = rx_group_rank(group), .ranks = rx_group_size(group)};
    bool regular = !is_standard_input(relay->path) && rx_is_file(relay->path);
    if (r.ranks > 1 &&
        rx_group_agree(group, regular ? RX_OK : RX_FAIL(err, RX_EINPUT, "a pipe"), err) == RX_OK) {
        r.group = group;
        return run(&r, ensemble, err);
    }
    r.ranks = 1;
    rx_status s = r.rank ? RX_OK : run(&r, ensemble, err);
    rx_group_rest(group);
    return rx_group_agree(group, s, err);
}
