/* Precision against recall. The order is the scorer's, so the curve is the one behind its AUC. */
#include "trainer/metrics/scorer_parts.h"
#include "trainer/report/sections.h"

#include <stdlib.h>

enum { MOST_POINTS = 400 };

/* Every question goes in first as a bag, so the scorer's number for it is the eval set's. */
static rx_status submit(rx_scorer *scorer, const rx_predictions *predictions, rx_error *err)
{
    const rx_ensemble *p = predictions->ensemble;
    for (size_t i = 0; i < predictions->eval_set->questions.count; i++) {
        const rx_question *q = &predictions->eval_set->questions.at[i];
        const float *scores = predictions->marks[i].answer.scores;
        RX_TRY(rx_scorer_add_bag(scorer, q->key, p->labels, scores, scores ? p->classes : 0, err));
        RX_TRY(rx_scorer_add_facts(scorer, q->key, q->gold, q->n_gold, err));
    }
    return RX_OK;
}

static rx_status find_hits(rx_ranking *ranking, const rx_scorer *scorer,
                           const rx_eval_set *eval_set, rx_error *err)
{
    RX_TRY(RX_RESERVE(*ranking, scorer->claims.count, err));
    for (size_t i = 0; i < scorer->claims.count; i++) {
        rx_claim claim = scorer->claims.at[i];
        rx_label label = {scorer->labels.words.at[rx_directed_id(claim.label)],
                          rx_directed_reversed(claim.label)};
        ranking->at[i] = (rx_ranked){
            claim.bag, rx_question_has(&eval_set->questions.at[claim.bag], label), claim.score};
        if (ranking->at[i].hit) ranking->count = i + 1;
    }
    return RX_OK;
}

void rx_add_curve(json_object *curve, const rx_ranking *ranking, size_t facts)
{
    size_t hits = 0, last = ranking->count;
    while (last && !ranking->at[last - 1].hit) last--;
    for (size_t rank = 1; rank <= last; rank++) {
        if (!ranking->at[rank - 1].hit) continue;
        if (hits++ % rx_ceil_div(facts, MOST_POINTS) && rank < last) continue;
        json_object *point = rx_add_row(curve);
        rx_json_set_real(point, "precision", (double)hits / (double)rank);
        rx_json_set_real(point, "recall", (double)hits / (double)facts);
        rx_json_set_real(point, "score", ranking->at[rank - 1].score);
        rx_json_set_count(point, "rank", rank);
    }
}

typedef struct {
    size_t facts, ranked, hits;
    double precisions;
} progress;

static rx_status add_relations(json_object *rows, const rx_ranking *ranking,
                               const rx_scorer *scorer, const rx_eval_set *eval_set, rx_error *err)
{
    const rx_table *labels = &scorer->labels;
    progress *by_label = calloc(labels->words.count + 1, sizeof *by_label);
    if (!by_label) return RX_NO_MEMORY(err, "the scores");
    for (const rx_question *q = eval_set->questions.at;
         q < eval_set->questions.at + eval_set->questions.count; q++)
        for (const rx_label *l = q->gold; l < q->gold + q->n_gold; l++)
            by_label[rx_table_find(labels, l->name.text, l->name.size)].facts++;
    for (size_t i = 0; i < ranking->count; i++) {
        progress *p = &by_label[rx_directed_id(scorer->claims.at[i].label)];
        p->ranked++;
        if (ranking->at[i].hit) p->precisions += (double)++p->hits / (double)p->ranked;
    }
    for (size_t id = 0; id < labels->words.count; id++) {
        if (!by_label[id].facts) continue;
        json_object *row = rx_add_object(rows, labels->words.at[id].text);
        rx_json_set_count(row, "gold", by_label[id].facts);
        rx_json_set_real(row, "average_precision",
                         by_label[id].precisions / (double)by_label[id].facts);
    }
    free(by_label);
    return RX_OK;
}

rx_status rx_report_ranking(json_object *run, rx_ranking *ranking,
                            const rx_predictions *predictions, rx_error *err)
{
    const rx_ensemble *p = predictions->ensemble;
    rx_scorer *scorer;
    RX_TRY(rx_scorer_create(&scorer, p->vocabulary->has_negative ? p->labels[0].name.text : NULL,
                            &p->vocabulary->symmetric, err));
    json_object *scores = NULL;
    rx_status s = submit(scorer, predictions, err);
    if (s == RX_OK) s = rx_scorer_bag_scores(scorer, &scores, err);
    if (s == RX_OK) s = find_hits(ranking, scorer, predictions->eval_set, err);
    if (s == RX_OK) {
        rx_json_set_real(run, "average_precision", rx_json_get_real(scores, "average_precision"));
        rx_add_curve(rx_add_list(run, "curve"), ranking, scorer->facts.words.count);
        s = add_relations(rx_add_object(run, "precision_by_relation"), ranking, scorer,
                          predictions->eval_set, err);
    }
    json_object_put(scores);
    rx_scorer_destroy(scorer);
    return s;
}
