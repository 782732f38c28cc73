/* Bag-level scores, from one ranking of every (pair, relation) that a system claims. */
#include "trainer/metrics/scorer_parts.h"

#include <math.h>
#include <stdlib.h>

static const size_t ranks[] = {100, 200, 300};
enum { RECALL_TENTHS = 4 };

static rx_status add_distinct(rx_scorer *scorer, rx_table *facts, rx_word key,
                              const rx_label *labels, size_t n, rx_error *err)
{
    for (size_t i = 0; i < n; i++) {
        uint32_t fact[2];
        RX_TRY(rx_scorer_directed(scorer, &fact[1], labels[i], err));
        if (fact[1] == RX_NO_ID) continue;
        RX_TRY(rx_table_add(&scorer->keys, &fact[0], key.text, key.size, err));
        RX_TRY(rx_table_add(facts, NULL, (const char *)fact, sizeof fact, err));
    }
    return RX_OK;
}

rx_status rx_scorer_add_facts(rx_scorer *scorer, rx_word key, const rx_label *gold, size_t n_gold,
                              rx_error *err)
{
    return add_distinct(scorer, &scorer->facts, key, gold, n_gold, err);
}

rx_status rx_scorer_add_asserted(rx_scorer *scorer, rx_word key, const rx_label *labels, size_t n,
                                 rx_error *err)
{
    return add_distinct(scorer, &scorer->asserted, key, labels, n, err);
}

static rx_counts *counts_of(rx_scorer *scorer, rx_word fact)
{
    uint32_t label;
    memcpy(&label, fact.text + sizeof label, sizeof label);
    return &scorer->label_counts.at[rx_directed_id(label)];
}

static void count_facts(rx_scorer *scorer)
{
    for (size_t i = 0; i < scorer->facts.words.count; i++)
        counts_of(scorer, scorer->facts.words.at[i])->gold++;
    for (size_t i = 0; i < scorer->asserted.words.count; i++) {
        rx_word fact = scorer->asserted.words.at[i];
        counts_of(scorer, fact)->predicted++;
        counts_of(scorer, fact)->correct +=
            rx_table_find(&scorer->facts, fact.text, fact.size) != RX_NO_ID;
    }
}

rx_status rx_scorer_add_bag(rx_scorer *scorer, rx_word key, const rx_label *labels,
                            const float *scores, size_t n, rx_error *err)
{
    uint32_t bag, label;
    size_t first = scorer->claims.count;
    RX_TRY(rx_table_add(&scorer->keys, &bag, key.text, key.size, err));
    for (size_t i = 0; i < n; i++) {
        RX_TRY(rx_scorer_directed(scorer, &label, labels[i], err));
        if (isnan(scores[i]))
            return RX_FAIL(err, RX_EFAILED, "a score for '%s' is not a number",
                           labels[i].name.text);
        if (label == RX_NO_ID) continue;
        /* A symmetric relation is ranked once, by the higher of its two directions. */
        size_t at = rx_scorer_is_symmetric(scorer, labels[i].name) ? first : scorer->claims.count;
        while (at < scorer->claims.count && scorer->claims.at[at].label != label) at++;
        if (at == scorer->claims.count)
            RX_TRY(RX_PUSH(scorer->claims, err, (rx_claim){scores[i], bag, label}));
        scorer->claims.at[at].score = fmaxf(scorer->claims.at[at].score, scores[i]);
    }
    scorer->bags++;
    return RX_OK;
}

/* By id, each string's place in the order of names. */
static uint32_t *places_by_name(const rx_table *table)
{
    uint32_t *ids = rx_ids_by_name(table), *places = calloc(table->words.count + 1, sizeof *places);
    for (uint32_t i = 0; ids && places && i < table->words.count; i++) places[ids[i]] = i;
    if (!ids) free(places);
    free(ids);
    return ids ? places : NULL;
}

typedef struct {
    uint32_t *bags, *labels;
} tie_order;

static int best_first(const void *left, const void *right, void *context)
{
    const rx_claim *a = left, *b = right;
    const tie_order *ties = context;
    if (a->score != b->score) return a->score > b->score ? -1 : 1;
    if (a->bag != b->bag) return ties->bags[a->bag] < ties->bags[b->bag] ? -1 : 1;
    uint32_t x =
        rx_directed(ties->labels[rx_directed_id(a->label)], rx_directed_reversed(a->label));
    uint32_t y =
        rx_directed(ties->labels[rx_directed_id(b->label)], rx_directed_reversed(b->label));
    return (x > y) - (x < y);
}

static rx_status rank_claims(rx_scorer *scorer, rx_error *err)
{
    tie_order ties = {places_by_name(&scorer->keys), places_by_name(&scorer->labels)};
    bool ready = ties.bags && ties.labels;
    if (ready && scorer->claims.count)
        qsort_r(scorer->claims.at, scorer->claims.count, sizeof(rx_claim), best_first, &ties);
    free(ties.bags);
    free(ties.labels);
    return ready ? RX_OK : RX_NO_MEMORY(err, "the scores");
}

typedef struct {
    double auc, average_precision, max_f1;
    double at_rank[RX_COUNT(ranks)], at_recall[RECALL_TENTHS];
} curve;

static curve trace_curve(const rx_scorer *scorer)
{
    curve c = {.at_rank = {NAN, NAN, NAN}, .at_recall = {NAN, NAN, NAN, NAN}};
    size_t facts = scorer->facts.words.count, hits = 0, next_rank = 0, tenths = 0;
    double before = 0;
    for (size_t rank = 1; rank <= scorer->claims.count; rank++) {
        uint32_t fact[2] = {scorer->claims.at[rank - 1].bag, scorer->claims.at[rank - 1].label};
        bool hit = hits < facts &&
                   rx_table_find(&scorer->facts, (const char *)fact, sizeof fact) != RX_NO_ID;
        hits += hit;
        double precision = (double)hits / (double)rank;
        if (hit) {
            /* OpenNRE's area starts at the first item, with no point at recall 0. */
            c.auc += rank > 1 ? (before + precision) / 2 : 0;
            c.average_precision += precision;
            c.max_f1 = fmax(c.max_f1, 2 * (double)hits / (double)(rank + facts));
            while (tenths < RECALL_TENTHS && 10 * hits >= (tenths + 1) * facts)
                c.at_recall[tenths++] = precision;
        }
        if (next_rank < RX_COUNT(ranks) && rank == ranks[next_rank])
            c.at_rank[next_rank++] = precision;
        before = precision;
    }
    c.auc = facts ? c.auc / (double)facts : NAN;
    c.average_precision = facts ? c.average_precision / (double)facts : NAN;
    c.max_f1 = facts ? c.max_f1 : NAN;
    return c;
}

rx_status rx_scorer_bag_scores(rx_scorer *scorer, json_object **out, rx_error *err)
{
    *out = NULL;
    RX_TRY(rank_claims(scorer, err));
    curve c = trace_curve(scorer);
    json_object *scores = *out = json_object_new_object();
    json_object *at_rank = json_object_new_object(), *at_recall = json_object_new_object();
    char key[24];
    for (size_t i = 0; i < RX_COUNT(ranks); i++) {
        snprintf(key, sizeof key, "%zu", ranks[i]);
        rx_json_set_real(at_rank, key, c.at_rank[i]);
    }
    for (size_t i = 0; i < RECALL_TENTHS; i++) {
        snprintf(key, sizeof key, "0.%zu", i + 1);
        rx_json_set_real(at_recall, key, c.at_recall[i]);
    }
    rx_json_set_count(scores, "bags", scorer->bags);
    rx_json_set_count(scores, "facts", scorer->facts.words.count);
    rx_json_set_real(scores, "auc", c.auc);
    rx_json_set_real(scores, "average_precision", c.average_precision);
    rx_json_set_real(scores, "max_f1", c.max_f1);
    json_object_object_add(scores, "precision_at", at_rank);
    json_object_object_add(scores, "precision_at_recall", at_recall);
    count_facts(scorer);
    return rx_scorer_describe(scorer, scores, err);
}
