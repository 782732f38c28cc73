/* Link prediction with filtered ranks (Bordes et al. 2013). */
#include "model/kernels/kernels.h"
#include "trainer/kg/transe.h"

#include <math.h>
#include <stdlib.h>

enum { QUERIES = 32 }; /* so many stay in the cache while all entities pass by */

typedef struct {
    const rx_graph *graph;
    const rx_kernels *k;
    const rx_triple *facts;
    size_t count;
    bool heads;                /* these are asked for, and each triple here is turned round */
    RX_ARRAY(rx_triple) known; /* of all splits, in order */
    double *ranks;
} ranking;

static rx_triple turned(const ranking *r, rx_triple t)
{
    return r->heads ? (rx_triple){t.tail, t.relation, t.head} : t;
}

static rx_status list_known(ranking *r, rx_error *err)
{
    const rx_triples *facts = &r->graph->facts;
    r->known.count = 0;
    RX_TRY(RX_RESERVE(r->known, r->count, err));
    for (int split = 0; split < RX_SPLITS; split++)
        for (size_t i = 0; i < facts->splits[split].count; i++)
            RX_TRY(RX_PUSH(r->known, err, turned(r, facts->splits[split].at[i])));
    qsort(r->known.at, r->known.count, sizeof *r->known.at, rx_triple_order);
    return RX_OK;
}

static bool same_query(const rx_triple *a, rx_triple b)
{
    return a->head == b.head && a->relation == b.relation;
}

static double rank_of(const ranking *r, rx_triple fact, float *distances, size_t entities)
{
    float own = distances[fact.tail];
    const rx_triple *first = r->known.at, *end = first + r->known.count;
    const rx_triple *at = bsearch(&fact, first, r->known.count, sizeof *at, rx_triple_order);
    while (at > first && same_query(at - 1, fact)) at--;
    for (; at < end && same_query(at, fact); at++) distances[at->tail] = INFINITY;
    uint32_t halves = 0;
    for (size_t e = 0; e < entities; e++) halves += (distances[e] < own) + (distances[e] <= own);
    return 1 + halves / 2.0;
}

static bool rank_block(const ranking *r, size_t first)
{
    rx_mat vectors = r->graph->vectors;
    size_t count = rx_min(QUERIES, r->count - first);
    size_t entities = r->graph->facts.entities.words.count;
    float *room = malloc(count * (vectors.cols + entities) * sizeof *room);
    if (!room) return false;
    rx_mat queries = rx_mat_of(room, count, vectors.cols);
    rx_mat distances = rx_mat_of(room + count * vectors.cols, count, entities);
    for (size_t i = 0; i < count; i++) {
        rx_triple fact = turned(r, r->facts[first + i]);
        const float *from = rx_row(vectors, fact.head);
        const float *step = rx_row(vectors, entities + fact.relation);
        for (size_t j = 0; j < vectors.cols; j++)
            rx_row(queries, i)[j] = r->heads ? from[j] - step[j] : from[j] + step[j];
    }
    r->k->distances(distances, queries, rx_rows(vectors, 0, entities));
    for (size_t i = 0; i < count; i++)
        r->ranks[2 * (first + i) + r->heads] =
            rank_of(r, turned(r, r->facts[first + i]), rx_row(distances, i), entities);
    free(room);
    return true;
}

static rx_status rank_side(ranking *r, bool heads, size_t threads, rx_error *err)
{
    r->heads = heads;
    RX_TRY(list_known(r, err));
    bool whole = true;
#pragma omp parallel for num_threads(threads) schedule(dynamic) reduction(&& : whole)
    for (size_t first = 0; first < r->count; first += QUERIES)
        whole = rank_block(r, first) && whole;
    return whole ? RX_OK : RX_NO_MEMORY(err, "ranking");
}

static json_object *summarise(const double *ranks, size_t count)
{
    static const char *const keys[] = {"hits_at_1", "hits_at_3", "hits_at_10", "mrr", "mean_rank"};
    double sums[RX_COUNT(keys)] = {0};
    for (const double *rank = ranks; rank < ranks + count; rank++) {
        const double terms[] = {*rank <= 1, *rank <= 3, *rank <= 10, 1 / *rank, *rank};
        for (size_t i = 0; i < RX_COUNT(keys); i++) sums[i] += terms[i];
    }
    json_object *scores = json_object_new_object();
    for (size_t i = 0; i < RX_COUNT(keys); i++)
        rx_json_set_real(scores, keys[i], sums[i] / (double)count);
    return scores;
}

rx_status rx_transe_score(json_object **out, const rx_graph *graph, rx_split split,
                          const rx_kernels *kernels, size_t threads, rx_error *err)
{
    *out = NULL;
    ranking r = {graph, kernels, graph->facts.splits[split].at,
                 .count = graph->facts.splits[split].count};
    if (!r.count) return RX_OK;
    r.ranks = calloc(2 * r.count, sizeof *r.ranks);
    rx_status s = r.ranks ? rank_side(&r, false, threads, err) : RX_NO_MEMORY(err, "ranking");
    if (s == RX_OK) s = rank_side(&r, true, threads, err);
    if (s == RX_OK) {
        *out = summarise(r.ranks, 2 * r.count);
        rx_json_set_count(*out, "triples", r.count);
        rx_json_set_count(*out, "skipped", graph->facts.skipped[split]);
    }
    free(r.ranks);
    free(r.known.at);
    return s;
}
