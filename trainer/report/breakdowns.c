/* Where a run goes wrong: which labels it confuses, and on what kind of sentence. */
#include "trainer/report/sections.h"

#include <math.h>

enum { BINS = 11 }; /* the last takes all that lies beyond */

static const struct {
    const char *key;
    uint32_t width;
} binning[RX_TRAITS] = {
    [RX_LENGTH] = {"length", 10},     [RX_DISTANCE] = {"distance", 3},
    [RX_ENTITIES] = {"entities", 1},  [RX_BETWEEN] = {"between", 1},
    [RX_BAG_SIZE] = {"sentences", 1},
};

void rx_add_bins(json_object *robustness, const rx_predictions *predictions, rx_trait trait)
{
    json_object *rows = rx_add_list(robustness, binning[trait].key);
    struct {
        uint64_t questions, gold, predicted, correct;
    } bins[BINS] = {0};
    uint64_t width = binning[trait].width;
    for (size_t i = 0; i < predictions->eval_set->questions.count; i++) {
        const rx_question *q = &predictions->eval_set->questions.at[i];
        if (!q->examples) continue;
        size_t b = rx_min(q->traits[trait] / width, BINS - 1);
        bins[b].questions++;
        bins[b].gold += predictions->marks[i].outcome.gold;
        bins[b].predicted += predictions->marks[i].outcome.predicted;
        bins[b].correct += predictions->marks[i].outcome.correct;
    }
    for (size_t b = 0; b < BINS; b++) {
        if (!bins[b].questions) continue;
        json_object *row = rx_add_row(rows);
        rx_json_set_count(row, "from", b * width);
        if (b + 1 < BINS) rx_json_set_count(row, "to", (b + 1) * width - 1);
        rx_json_set_count(row, "count", bins[b].questions);
        rx_json_set_count(row, "gold", bins[b].gold);
        rx_json_set_count(row, "predicted", bins[b].predicted);
        rx_json_set_count(row, "correct", bins[b].correct);
        uint64_t both = bins[b].gold + bins[b].predicted;
        rx_json_set_real(row, "f1", both ? 2 * (double)bins[b].correct / (double)both : NAN);
    }
}

void rx_count_confusion(json_object *confusions, const char *gold, const char *given)
{
    json_object *row = rx_json_get(confusions, gold, json_type_object);
    if (!row) row = rx_add_object(confusions, gold);
    json_object *cell = rx_json_get(row, given, json_type_int);
    if (cell)
        json_object_int_inc(cell, 1);
    else
        rx_json_set_count(row, given, 1);
}

/* What the run said in place of a gold relation: that relation if it asserted it, else its best. */
static const char *said_for(const rx_predictions *predictions, size_t question, rx_label gold)
{
    const rx_ensemble *p = predictions->ensemble;
    const rx_answer *a = &predictions->marks[question].answer;
    if (!a->scores) return "(no answer)";
    for (size_t c = 0; c < p->classes; c++)
        if (p->labels[c].reversed == gold.reversed && rx_word_equal(p->labels[c].name, gold.name) &&
            (c == a->best || rx_asserts(p, a, c)))
            return gold.name.text;
    rx_word best = rx_answer_label(p, a).name;
    return rx_word_equal(best, gold.name) ? "(wrong direction)" : best.text;
}

rx_status rx_report_breakdowns(json_object *run, const rx_predictions *predictions, rx_error *err)
{
    const rx_eval_set *eval_set = predictions->eval_set;
    json_object *robustness = rx_add_object(run, "robustness");
    json_object *confusions = rx_add_object(run, "confusions");
    if (!robustness || !confusions) return RX_NO_MEMORY(err, "the report");
    for (rx_trait t = 0; t < (eval_set->level == RX_BAG_LEVEL ? RX_TRAITS : RX_BAG_SIZE); t++)
        rx_add_bins(robustness, predictions, t);

    const rx_ensemble *p = predictions->ensemble;
    rx_label none =
        p->vocabulary->has_negative ? p->labels[0] : (rx_label){rx_word_of("(none)"), false};
    for (size_t i = 0; i < eval_set->questions.count; i++) {
        const rx_question *q = &eval_set->questions.at[i];
        for (size_t g = 0; g < rx_max(q->n_gold, 1); g++) {
            rx_label gold = q->n_gold ? q->gold[g] : none;
            rx_count_confusion(confusions, gold.name.text, said_for(predictions, i, gold));
        }
    }
    return RX_OK;
}
