/* The scorer, and its sentence-level scores. */
#include "trainer/metrics/scorer_parts.h"

#include "shards/text/text.h"

#include <math.h>
#include <stdlib.h>

rx_status rx_scorer_create(rx_scorer **out, const char *negative, const rx_table *symmetric,
                           rx_error *err)
{
    rx_scorer *scorer = *out = calloc(1, sizeof *scorer);
    if (!scorer) return RX_NO_MEMORY(err, "a scorer");
    uint32_t id;
    scorer->symmetric = symmetric;
    scorer->has_negative = negative != NULL;
    rx_status s = negative ? rx_scorer_label(scorer, &id, rx_word_of(negative), err) : RX_OK;
    if (s != RX_OK) {
        rx_scorer_destroy(scorer);
        *out = NULL;
    }
    return s;
}

rx_status rx_scorer_label(rx_scorer *scorer, uint32_t *id, rx_word name, rx_error *err)
{
    RX_TRY(rx_table_add(&scorer->labels, id, name.text, name.size, err));
    if (*id == scorer->label_counts.count)
        RX_TRY(RX_PUSH(scorer->label_counts, err, (rx_counts){0}));
    if (scorer->has_negative && !*id) *id = RX_NO_ID;
    return RX_OK;
}

static int by_name(const void *a, const void *b, void *table)
{
    const rx_word *words = ((const rx_table *)table)->words.at;
    return rx_word_compare(words[*(const uint32_t *)a], words[*(const uint32_t *)b]);
}

uint32_t *rx_ids_by_name(const rx_table *table)
{
    uint32_t *ids = calloc(table->words.count + 1, sizeof *ids);
    if (!ids) return NULL;
    for (uint32_t i = 0; i < table->words.count; i++) ids[i] = i;
    qsort_r(ids, table->words.count, sizeof *ids, by_name, (void *)table);
    return ids;
}

bool rx_scorer_is_negative(const rx_scorer *scorer, rx_word name)
{
    return scorer->has_negative && rx_word_equal(name, scorer->labels.words.at[0]);
}

bool rx_scorer_is_symmetric(const rx_scorer *scorer, rx_word name)
{
    return scorer->symmetric && rx_table_find(scorer->symmetric, name.text, name.size) != RX_NO_ID;
}

rx_status rx_scorer_directed(rx_scorer *scorer, uint32_t *directed, rx_label label, rx_error *err)
{
    RX_TRY(rx_scorer_label(scorer, directed, label.name, err));
    if (*directed != RX_NO_ID)
        *directed =
            rx_directed(*directed, label.reversed && !rx_scorer_is_symmetric(scorer, label.name));
    return RX_OK;
}

rx_status rx_scorer_count(rx_scorer *scorer, rx_word name, bool gold, bool asserted, rx_error *err)
{
    uint32_t id;
    RX_TRY(rx_scorer_label(scorer, &id, name, err));
    if (id == RX_NO_ID) return RX_OK;
    scorer->label_counts.at[id].gold += gold;
    scorer->label_counts.at[id].predicted += asserted;
    scorer->label_counts.at[id].correct += gold && asserted;
    return RX_OK;
}

static bool contains(const rx_scorer *scorer, const rx_label *labels, size_t n, rx_label label)
{
    for (size_t i = 0; i < n; i++)
        if (rx_word_equal(labels[i].name, label.name) &&
            (labels[i].reversed == label.reversed || rx_scorer_is_symmetric(scorer, label.name)))
            return true;
    return false;
}

rx_status rx_scorer_add_example(rx_scorer *scorer, const rx_label *gold, size_t n_gold,
                                const rx_label *guess, size_t n_guess, rx_error *err)
{
    bool exact = guess != NULL;
    for (size_t i = 0; i < n_gold; i++) {
        if (contains(scorer, gold, i, gold[i])) continue;
        bool asserted = guess && contains(scorer, guess, n_guess, gold[i]);
        RX_TRY(rx_scorer_count(scorer, gold[i].name, true, asserted, err));
        exact &= asserted || rx_scorer_is_negative(scorer, gold[i].name);
    }
    for (size_t i = 0; guess && i < n_guess; i++) {
        if (contains(scorer, guess, i, guess[i]) || contains(scorer, gold, n_gold, guess[i]))
            continue;
        RX_TRY(rx_scorer_count(scorer, guess[i].name, false, true, err));
        exact &= rx_scorer_is_negative(scorer, guess[i].name);
    }
    scorer->examples++;
    scorer->exact += exact;
    scorer->unanswered += !guess;
    return RX_OK;
}

static double ratio(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : NAN;
}

static double f1_of(rx_counts t)
{
    return ratio(2 * t.correct, t.gold + t.predicted);
}

static void add_counts(rx_counts *sum, rx_counts t)
{
    *sum = (rx_counts){sum->gold + t.gold, sum->predicted + t.predicted, sum->correct + t.correct};
}

static void set_scores(json_object *object, rx_counts t)
{
    rx_json_set_real(object, "precision", ratio(t.correct, t.predicted));
    rx_json_set_real(object, "recall", ratio(t.correct, t.gold));
    rx_json_set_real(object, "f1", f1_of(t));
    rx_json_set_count(object, "gold", t.gold);
    rx_json_set_count(object, "predicted", t.predicted);
    rx_json_set_count(object, "correct", t.correct);
}

/* SemEval's labels end in their direction, and its score pools the two. */
static size_t undirected_size(rx_word label)
{
    const char *end = label.size > 7 ? label.text + label.size - 7 : "";
    return strcmp(end, "(e1,e2)") == 0 || strcmp(end, "(e2,e1)") == 0 ? label.size - 7 : label.size;
}

static rx_status pool(const rx_scorer *scorer, rx_table *relations, rx_counts *label_counts,
                      rx_error *err)
{
    for (size_t i = scorer->has_negative; i < scorer->label_counts.count; i++) {
        uint32_t id;
        rx_word label = scorer->labels.words.at[i];
        if (!scorer->label_counts.at[i].gold && !scorer->label_counts.at[i].predicted) continue;
        RX_TRY(rx_table_add(relations, &id, label.text, undirected_size(label), err));
        add_counts(&label_counts[id], scorer->label_counts.at[i]);
    }
    return RX_OK;
}

static void describe(json_object *scores, const rx_table *relations, const rx_counts *label_counts,
                     const uint32_t *order)
{
    json_object *by_relation = json_object_new_object();
    rx_counts all = {0};
    double f1_sum = 0, in_gold = 0;
    for (size_t i = 0; i < relations->words.count; i++) {
        rx_counts t = label_counts[order[i]];
        json_object *row = json_object_new_object();
        set_scores(row, t);
        json_object_object_add(by_relation, relations->words.at[order[i]].text, row);
        add_counts(&all, t);
        f1_sum += t.gold ? f1_of(t) : 0;
        in_gold += t.gold > 0;
    }
    json_object_object_add(scores, "entities_given", json_object_new_boolean(true));
    set_scores(scores, all);
    rx_json_set_real(scores, "macro_f1", in_gold ? f1_sum / in_gold : NAN);
    json_object_object_add(scores, "by_relation", by_relation);
}

rx_status rx_scorer_describe(const rx_scorer *scorer, json_object *scores, rx_error *err)
{
    rx_table relations = {0};
    rx_counts *label_counts = calloc(scorer->label_counts.count + 1, sizeof *label_counts);
    uint32_t *order = NULL;
    if (label_counts && pool(scorer, &relations, label_counts, err) == RX_OK)
        order = rx_ids_by_name(&relations);
    bool ready = order && scores;
    if (ready) describe(scores, &relations, label_counts, order);
    free(order);
    free(label_counts);
    rx_table_free(&relations);
    return ready ? RX_OK : RX_NO_MEMORY(err, "the scores");
}

rx_status rx_scorer_sentence_scores(rx_scorer *scorer, json_object **out, rx_error *err)
{
    json_object *scores = *out = json_object_new_object();
    rx_json_set_count(scores, "examples", scorer->examples);
    rx_json_set_count(scores, "unanswered", scorer->unanswered);
    rx_json_set_real(scores, "accuracy", ratio(scorer->exact, scorer->examples));
    return rx_scorer_describe(scorer, scores, err);
}

void rx_scorer_destroy(rx_scorer *scorer)
{
    if (!scorer) return;
    rx_table_free(&scorer->labels);
    rx_table_free(&scorer->keys);
    rx_table_free(&scorer->facts);
    rx_table_free(&scorer->asserted);
    free(scorer->label_counts.at);
    free(scorer->claims.at);
    free(scorer);
}
