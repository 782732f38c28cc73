/* Each rank computes ahead as far as its memory allows. The batches that all have passed are then
 * gathered and delivered, and any that a rank has beyond those wait for the next turn. */
#include "trainer/eval/distributed_predict.h"

#include <stdlib.h>

/* Precedes a product on its way to the first rank. */
typedef struct {
    size_t size, rejected;
} header;

typedef struct {
    rx_stream *stream;
    rx_sink *sink;
    rx_group *group;
    size_t rank, ranks;
    size_t delivered; /* batches so far */
    RX_ARRAY(char) parcels;
    RX_ARRAY(size_t) sizes; /* by rank */
} gatherer;

/* Gives the first rank the others' products, rank by rank, and leaves in g->sizes where each
 * rank's begin. */
static rx_status gather(gatherer *g, const rx_product *products, size_t count, rx_error *err)
{
    size_t mine = 0, total = 0, at = 0;
    for (size_t i = 0; g->rank && i < count; i++)
        if (products[i].bytes) mine += sizeof(header) + products[i].size;
    rx_group_counts(g->group, g->sizes.at, mine);
    for (size_t r = 0; r < g->ranks; total += g->sizes.at[r++])
        if (r == g->rank) at = total;
    RX_TRY(rx_group_agree(g->group, RX_RESERVE(g->parcels, total, err), err));
    char *to = g->parcels.at + at;
    for (const rx_product *p = products; g->rank && p < products + count; p++)
        if (p->bytes)
            to = mempcpy(mempcpy(to, &(header){p->size, p->rejected}, sizeof(header)), p->bytes,
                         p->size);
    rx_group_collect(g->group, g->parcels.at, g->sizes.at, 1);
    for (size_t r = g->ranks; r--;) g->sizes.at[r] = total -= g->sizes.at[r];
    return RX_OK;
}

static rx_status deliver(gatherer *g, const rx_product *products, size_t count, rx_error *err)
{
    for (size_t i = 0; i < count; i++) {
        rx_product product = products[i];
        size_t from = (g->delivered + i) % g->ranks;
        if (from) {
            header h;
            char *parcel = g->parcels.at + g->sizes.at[from];
            memcpy(&h, parcel, sizeof h);
            product = (rx_product){parcel + sizeof h, h.size, h.rejected};
            g->sizes.at[from] += sizeof h + h.size;
        }
        RX_TRY(rx_stream_deliver(g->stream, g->sink, product, err));
    }
    return g->sink->flush ? g->sink->flush(g->sink->context, err) : RX_OK;
}

static rx_status run_shared(gatherer *g, rx_source *source, rx_error *err)
{
    for (;;) {
        const rx_product *products;
        size_t own, least = SIZE_MAX, most = 0;
        rx_error fault;
        rx_status s = rx_stream_fill(g->stream, &products, &own, source, g->rank, g->ranks, &fault);
        rx_group_counts(g->group, g->sizes.at, own);
        for (size_t r = 0; r < g->ranks; r++) {
            least = rx_min(least, g->sizes.at[r]);
            most = rx_max(most, g->sizes.at[r]);
        }
        RX_TRY(gather(g, products, least, err));
        rx_status taken = g->rank ? RX_OK : deliver(g, products, least, err);
        /* A rank's fault counts once all that came before it has been delivered. */
        if (taken == RX_OK && s != RX_OK && own == least) taken = s, *err = fault;
        RX_TRY(rx_group_agree(g->group, taken, err));
        if (!least)
            return most ? RX_FAIL(err, RX_EINPUT, "the input is not the same file on every rank")
                        : RX_OK;
        rx_stream_release(g->stream, least);
        g->delivered += least;
    }
}

rx_status rx_distributed_predict(rx_source *source, bool shared, const rx_ensemble *ensemble,
                                 rx_stream_options options, rx_sink *sink, rx_group *group,
                                 rx_error *err)
{
    gatherer g = {NULL, sink, group, rx_group_rank(group), .ranks = rx_group_size(group)};
    options.tick = rx_group_beat;
    rx_status s = RX_RESERVE(g.sizes, g.ranks, err);
    if (s == RX_OK && (shared || !g.rank))
        s = rx_stream_create(&g.stream, ensemble, &options, source->data, err);
    if (shared && g.ranks > 1) {
        s = rx_group_agree(group, s, err);
        if (s == RX_OK) s = run_shared(&g, source, err);
    } else {
        if (s == RX_OK && !g.rank) s = rx_stream_run(g.stream, source, sink, err);
        rx_group_rest(group);
        s = rx_group_agree(group, s, err);
    }
    rx_stream_destroy(g.stream);
    free(g.parcels.at);
    free(g.sizes.at);
    return s;
}

static bool is_standard_input(const char *path)
{
    return !path || strcmp(path, "-") == 0;
}

const char *rx_input_name(const char *path)
{
    return is_standard_input(path) ? "standard input" : path;
}

rx_status rx_distributed_predict_file(const char *path, const rx_reader_options *reading,
                                      const rx_ensemble *ensemble, rx_stream_options options,
                                      rx_sink *sink, rx_group *group, rx_error *err)
{
    bool regular = !is_standard_input(path) && rx_is_file(path);
    bool shared =
        rx_group_agree(group, regular ? RX_OK : RX_FAIL(err, RX_EINPUT, "a pipe"), err) == RX_OK;
    rx_reader *reader = NULL;
    rx_status s =
        shared || !rx_group_rank(group) ? rx_reader_open(&reader, path, reading, err) : RX_OK;
    if (!shared) rx_group_rest(group); /* opening a pipe waits for its writer */
    s = rx_group_agree(group, s, err);
    rx_file_source file = rx_file_source_of(reader, ensemble);
    if (s == RX_OK)
        s = rx_distributed_predict(&file.source, shared, ensemble, options, sink, group, err);
    if (s == RX_OK && reader) rx_reader_remark(reader);
    rx_reader_close(reader);
    return s;
}
