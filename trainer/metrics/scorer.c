/* The scorer, and its sentence-level scores. */
#include "trainer/metrics/scorer_parts.h"

#include "shards/text/text.h"

#include <math.h>
#include <stdlib.h>

rx_status rx_scorer_create(rx_scorer **out, const char *negative, rx_error *err)
{
    rx_scorer *scorer = *out = calloc(1, sizeof *scorer);
    if (!scorer) return RX_NO_MEMORY(err, "a scorer");
    uint32_t id;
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

static bool contains(const rx_label *labels, size_t n, rx_label label)
{
    for (size_t i = 0; i < n; i++)
        if (labels[i].reversed == label.reversed && rx_word_equal(labels[i].name, label.name))
            return true;
    return false;
}

rx_status rx_scorer_add_example(rx_scorer *scorer, const rx_label *gold, size_t n_gold,
                                const rx_label *guess, size_t n_guess, rx_error *err)
{
    bool exact = n_guess > 0;
    uint32_t id;
    for (size_t i = 0; i < n_gold; i++) {
        RX_TRY(rx_scorer_label(scorer, &id, gold[i].name, err));
        if (id == RX_NO_ID || contains(gold, i, gold[i])) continue;
        scorer->label_counts.at[id].gold++;
        exact &= contains(guess, n_guess, gold[i]);
    }
    for (size_t i = 0; i < n_guess; i++) {
        RX_TRY(rx_scorer_label(scorer, &id, guess[i].name, err));
        if (id == RX_NO_ID || contains(guess, i, guess[i])) continue;
        bool correct = contains(gold, n_gold, guess[i]);
        scorer->label_counts.at[id].predicted++;
        scorer->label_counts.at[id].correct += correct;
        exact &= correct;
    }
    scorer->examples++;
    scorer->exact += exact;
    scorer->unanswered += !n_guess;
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
        RX_TRY(rx_table_add(relations, &id, label.text, undirected_size(label), err));
        add_counts(&label_counts[id], scorer->label_counts.at[i]);
    }
    return RX_OK;
}

static json_object *describe(const rx_scorer *scorer, const rx_table *relations,
                             const rx_counts *label_counts, const uint32_t *order)
{
    json_object *scores = json_object_new_object(), *by_relation = json_object_new_object();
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
    rx_json_set_count(scores, "examples", scorer->examples);
    rx_json_set_count(scores, "unanswered", scorer->unanswered);
    set_scores(scores, all);
    rx_json_set_real(scores, "macro_f1", in_gold ? f1_sum / in_gold : NAN);
    rx_json_set_real(scores, "accuracy", ratio(scorer->exact, scorer->examples));
    json_object_object_add(scores, "by_relation", by_relation);
    return scores;
}

rx_status rx_scorer_sentence_scores(rx_scorer *scorer, json_object **out, rx_error *err)
{
    rx_table relations = {0};
    rx_counts *label_counts = calloc(scorer->label_counts.count + 1, sizeof *label_counts);
    uint32_t *order = NULL;
    if (label_counts && pool(scorer, &relations, label_counts, err) == RX_OK)
        order = rx_ids_by_name(&relations);
    *out = order ? describe(scorer, &relations, label_counts, order) : NULL;
    free(order);
    free(label_counts);
    rx_table_free(&relations);
    return *out ? RX_OK : RX_NO_MEMORY(err, "the scores");
}

void rx_scorer_destroy(rx_scorer *scorer)
{
    if (!scorer) return;
    rx_table_free(&scorer->labels);
    rx_table_free(&scorer->keys);
    rx_table_free(&scorer->facts);
    free(scorer->label_counts.at);
    free(scorer->claims.at);
    free(scorer);
}
