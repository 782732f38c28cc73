#include "trainer/eval/matcher.h"

#include "model/predict/pair_assignment.h"

#include <math.h>
#include <stdlib.h>

static rx_status init(rx_matcher *t, const rx_ensemble *ensemble, rx_level level,
                      const char *negative, rx_error *err)
{
    *t = (rx_matcher){
        .ensemble = ensemble, .level = level, .negative = negative, .bags.ensemble = ensemble};
    RX_TRY(RX_RESERVE(t->means, ensemble->classes, err));
    return rx_scorer_create(
        &t->scorer, ensemble->vocabulary->has_negative ? ensemble->labels[0].name.text : negative,
        err);
}

rx_status rx_matcher_init(rx_matcher *t, const rx_ensemble *ensemble, rx_level level,
                          const char *negative, rx_error *err)
{
    RX_TRY(init(t, ensemble, level, negative, err));
    if (!rx_ensemble_assigner(ensemble)) return RX_OK;
    if (!(t->parts = calloc(2, sizeof *t->parts))) return RX_NO_MEMORY(err, "scores");
    for (int i = 0; i < 2; i++) RX_TRY(init(&t->parts[i], ensemble, level, negative, err));
    return RX_OK;
}

bool rx_means_negative(const rx_ensemble *ensemble, const char *negative, rx_word name)
{
    const rx_vocabulary *vocabulary = ensemble->vocabulary;
    uint32_t id = rx_table_find(&vocabulary->labels, name.text, name.size);
    if (id != RX_NO_ID) return id == 0 && vocabulary->has_negative;
    return negative ? rx_word_equal(name, rx_word_of(negative)) : rx_sounds_negative(name);
}

/* Lists the pair's relations in t->named, and flags those that the model knows in a row of gold. */
static rx_status note_gold(rx_matcher *t, const rx_pair *pair, size_t row, rx_error *err)
{
    const rx_vocabulary *vocabulary = t->ensemble->vocabulary;
    size_t classes = t->ensemble->classes;
    RX_TRY(RX_RESERVE(t->gold, (row + 1) * classes, err));
    RX_TRY(RX_RESERVE(t->named, pair->n_labels + classes, err));
    for (; t->gold.count < (row + 1) * classes; t->gold.count++) t->gold.at[t->gold.count] = false;
    t->named.count = 0;
    for (const rx_label *l = pair->labels; l < pair->labels + pair->n_labels; l++) {
        if (rx_means_negative(t->ensemble, t->negative, l->name)) continue;
        t->named.at[t->named.count++] = *l;
        uint32_t id = rx_table_find(&vocabulary->labels, l->name.text, l->name.size);
        uint32_t class = rx_vocabulary_class(vocabulary, id, l->reversed);
        bool *known = class == RX_NO_ID ? NULL : &t->gold.at[row * classes + class];
        t->facts += !known || !*known;
        if (known) *known = true;
    }
    return RX_OK;
}

/* Counts an example's or a bag's scores towards the threshold, and leaves them in t->means. */
static void note_scores(rx_matcher *t, const float *scores, size_t row)
{
    const rx_ensemble *p = t->ensemble;
    for (size_t c = 0; c < p->classes; c++) {
        float mean = t->means.at[c] = rx_ensemble_mean(p, scores, c);
        if (c < p->vocabulary->has_negative || !(mean > 0)) continue;
        size_t step = rx_min((size_t)ceilf(mean * RX_THRESHOLDS), RX_THRESHOLDS) - 1;
        t->answers[step]++;
        t->hits[step] += t->gold.at[row * p->classes + c];
    }
}

rx_status rx_matcher_add_pair(rx_matcher *t, const rx_pair *pair, const float *scores,
                              rx_error *err)
{
    const rx_ensemble *p = t->ensemble;
    t->gold.count = 0;
    RX_TRY(note_gold(t, pair, 0, err));
    rx_label *guess = t->named.at + t->named.count;
    size_t guesses = 0;
    if (scores) note_scores(t, scores, 0);
    if (scores && t->named.count <= 1)
        guess[guesses++] = p->labels[rx_ensemble_best(p, scores, RX_SENTENCE_LEVEL)];
    for (size_t c = 0; scores && t->named.count > 1 && c < p->classes; c++)
        if (rx_ensemble_reports(p, scores, c)) guess[guesses++] = p->labels[c];
    return rx_scorer_add_example(t->scorer, t->named.at, t->named.count, guess, guesses, err);
}

rx_status rx_matcher_add(rx_matcher *t, const rx_sentence *sentence, size_t pair,
                         const float *scores, rx_error *err)
{
    if (t->parts)
        RX_TRY(rx_matcher_add(
            &t->parts[rx_assigner_knows(rx_ensemble_assigner(t->ensemble), sentence, pair)],
            sentence, pair, scores, err));
    if (t->level == RX_SENTENCE_LEVEL)
        return rx_matcher_add_pair(t, &sentence->pairs[pair], scores, err);
    size_t bag;
    RX_TRY(rx_bags_add(&t->bags, &bag, sentence, pair, scores, err));
    RX_TRY(note_gold(t, &sentence->pairs[pair], bag, err));
    return rx_scorer_add_facts(t->scorer, t->bags.keys.words.at[bag], t->named.at, t->named.count,
                               err);
}

rx_status rx_matcher_miss(void *matcher, const rx_sentence *sentence, rx_error *err)
{
    for (size_t pair = 0; pair < sentence->n_pairs; pair++)
        RX_TRY(rx_matcher_add(matcher, sentence, pair, NULL, err));
    return RX_OK;
}

/* The step with the best F1, and of equals the one nearest to a half. */
static float best_threshold(const rx_matcher *t)
{
    int best = RX_THRESHOLDS / 2;
    double most = 0, answers = 0, hits = 0;
    for (int step = RX_THRESHOLDS - 1; step >= 0; step--) {
        answers += (double)t->answers[step];
        hits += (double)t->hits[step];
        double f1 = hits > 0 ? hits / (answers + (double)t->facts) : 0;
        if (f1 > most ||
            (f1 == most && abs(2 * step - RX_THRESHOLDS) < abs(2 * best - RX_THRESHOLDS)))
            best = step, most = f1;
    }
    return (float)best / RX_THRESHOLDS;
}

rx_status rx_matcher_finish(rx_matcher *t, rx_verdict *verdict, rx_error *err)
{
    for (size_t bag = 0; bag < rx_bags_count(&t->bags); bag++) {
        const float *scores = rx_bags_scores(&t->bags, bag);
        if (scores[0] < 0) continue;
        note_scores(t, scores, bag);
        RX_TRY(rx_scorer_add_bag(t->scorer, t->bags.keys.words.at[bag], t->ensemble->labels,
                                 t->means.at, t->ensemble->classes, err));
    }
    verdict->threshold = best_threshold(t);
    RX_TRY((t->level == RX_BAG_LEVEL ? rx_scorer_bag_scores : rx_scorer_sentence_scores)(
        t->scorer, &verdict->scores, err));
    for (int i = 0; t->parts && i < 2; i++) {
        rx_verdict part = {0};
        RX_TRY(rx_matcher_finish(&t->parts[i], &part, err));
        json_object_object_add(verdict->scores, i ? "in_graph" : "not_in_graph", part.scores);
    }
    return RX_OK;
}

void rx_matcher_free(rx_matcher *t)
{
    for (int i = 0; t->parts && i < 2; i++) rx_matcher_free(&t->parts[i]);
    free(t->parts);
    rx_scorer_destroy(t->scorer);
    rx_bags_free(&t->bags);
    free(t->gold.at);
    free(t->named.at);
    free(t->means.at);
}
