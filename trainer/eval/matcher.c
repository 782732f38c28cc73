#include "trainer/eval/matcher.h"

#include "base/guard.h"
#include "model/predict/bags.h"
#include "model/predict/pair_assignment.h"

#include <stdlib.h>

static const float LEAST_CLAIMED = 0.001F;

struct rx_matcher {
    const rx_ensemble *ensemble;
    rx_level level;
    const rx_dataset *data;
    const char *negative; /* the gold's own name for it, or NULL */
    rx_dev_scores *dev;
    rx_fact_scorer found; /* if the mentions are found */
    rx_scorer *scorer;    /* if they are given */
    rx_bags bags;
    rx_matcher *parts[2]; /* with a graph: the pairs that it lacks, and those that it has */
    rx_match_observer *observe;
    void *observer;
    rx_arena scratch;
};

static rx_status init(rx_matcher *m, const rx_dataset *data, rx_error *err)
{
    const rx_ensemble *e = m->bags.ensemble = m->ensemble;
    const rx_table *symmetric = &e->vocabulary->symmetric;
    if (data && rx_dataset_about(data)->symmetric.words.count)
        symmetric = &rx_dataset_about(data)->symmetric;
    m->data = data;
    m->negative = data ? rx_dataset_negative(data) : NULL;
    bool found = rx_ensemble_taggers(e);
    if (m->dev) {
        m->dev->classes = found ? 1 : e->classes;
        m->dev->has_negative = !found && e->vocabulary->has_negative;
        m->dev->always_asserts = rx_ensemble_always_asserts(e);
    }
    /* Negative labels are dropped before they reach a scorer. */
    return found ? rx_fact_scorer_init(&m->found, NULL, symmetric, err)
                 : rx_scorer_create(&m->scorer, NULL, symmetric, err);
}

static rx_status create(rx_matcher **out, rx_matcher value, const rx_dataset *data, rx_error *err)
{
    if (!(*out = malloc(sizeof value))) return RX_NO_MEMORY(err, "scores");
    **out = value;
    return init(*out, data, err);
}

rx_status rx_matcher_create(rx_matcher **out, const rx_ensemble *ensemble, rx_level level,
                            const rx_dataset *data, rx_dev_scores *dev, rx_error *err)
{
    rx_status s = create(out, (rx_matcher){ensemble, level, .dev = dev}, data, err);
    for (int i = 0; s == RX_OK && ensemble->assigner && (*out)->scorer && i < 2; i++)
        s = create(&(*out)->parts[i], (rx_matcher){ensemble, .level = level}, data, err);
    if (s != RX_OK) {
        rx_matcher_destroy(*out);
        *out = NULL;
    }
    return s;
}

/* The gold's own name for the negative label may not be the model's. */
static bool means_negative(const rx_matcher *m, rx_word name)
{
    const rx_vocabulary *vocabulary = m->ensemble->vocabulary;
    uint32_t id = rx_table_find(&vocabulary->labels, name.text, name.size);
    if (id != RX_NO_ID) return id == 0 && vocabulary->has_negative;
    return m->negative ? rx_word_equal(name, rx_word_of(m->negative)) : rx_sounds_negative(name);
}

static rx_pair without_negatives(rx_matcher *m, rx_pair pair)
{
    const rx_label *all = pair.labels, *end = all + pair.n_labels;
    pair.labels = RX_TAKE(&m->scratch, rx_label, pair.n_labels);
    for (pair.n_labels = 0; all < end; all++)
        if (!means_negative(m, all->name)) pair.labels[pair.n_labels++] = *all;
    return pair;
}

/* Flags a pair's relations in a row of dev's gold, which is added if it is new. */
static rx_status note_gold(rx_matcher *m, size_t row, rx_pair gold, rx_error *err)
{
    rx_dev_scores *dev = m->dev;
    const rx_vocabulary *vocabulary = m->ensemble->vocabulary;
    for (size_t i = dev->gold.count; i < (row + 1) * dev->classes; i++)
        RX_TRY(RX_PUSH(dev->gold, err, dev->has_negative && i % dev->classes == 0));
    bool *flags = dev->gold.at + row * dev->classes;
    if (gold.n_labels && dev->has_negative) flags[0] = false;
    for (const rx_label *l = gold.labels; l < gold.labels + gold.n_labels; l++) {
        uint32_t id = rx_table_find(&vocabulary->labels, l->name.text, l->name.size);
        uint32_t class = rx_vocabulary_class(vocabulary, id, l->reversed);
        if (class != RX_NO_ID) flags[class] = true;
    }
    return RX_OK;
}

/* Decides, adds dev's next row of scores, and lists the labels asserted. Without scores, which is
 * for a pair or a bag that had nothing to read, the list is NULL and the row is zeros. */
static rx_status decide(rx_matcher *m, rx_answer *answer, rx_pair *asserted, const float *raw,
                        rx_error *err)
{
    const rx_ensemble *e = m->ensemble;
    *answer = rx_answer_for(e, &m->scratch);
    *asserted = (rx_pair){.labels = raw ? RX_TAKE(&m->scratch, rx_label, e->classes) : NULL};
    if (raw) rx_decide(answer, e, raw, m->level);
    for (size_t c = 0; c < e->classes; c++) {
        if (raw && rx_asserts(e, answer, c)) asserted->labels[asserted->n_labels++] = e->labels[c];
        if (m->dev) RX_TRY(RX_PUSH(m->dev->scores, err, raw ? raw[c] : 0));
    }
    return RX_OK;
}

static rx_status match_pair(rx_matcher *m, const rx_sentence *s, size_t pair, const float *raw,
                            rx_error *err)
{
    if (m->parts[0]) {
        rx_matcher *part = m->parts[rx_assigner_knows(m->ensemble->assigner, s, pair)];
        part->scratch.escape = m->scratch.escape;
        RX_TRY(match_pair(part, s, pair, raw, err));
    }
    rx_arena_reset(&m->scratch);
    rx_pair gold = without_negatives(m, s->pairs[pair]), asserted;
    if (m->level == RX_BAG_LEVEL) {
        size_t bag;
        RX_TRY(rx_bags_add(&m->bags, &bag, s, pair, raw, err));
        if (m->dev) RX_TRY(note_gold(m, bag, gold, err));
        return rx_scorer_add_facts(m->scorer, m->bags.keys.words.at[bag], gold.labels,
                                   gold.n_labels, err);
    }
    rx_answer answer;
    if (m->dev) RX_TRY(note_gold(m, m->dev->gold.count / m->dev->classes, gold, err));
    RX_TRY(decide(m, &answer, &asserted, raw, err));
    return rx_scorer_add_example(m->scorer, gold.labels, gold.n_labels, asserted.labels,
                                 asserted.n_labels, err);
}

static rx_status match_bags(void *matcher, rx_error *err)
{
    rx_matcher *m = matcher;
    const rx_ensemble *e = m->ensemble;
    size_t first = e->vocabulary->has_negative;
    for (size_t bag = 0; bag < rx_bags_count(&m->bags); bag++) {
        const float *raw = rx_bags_scores(&m->bags, bag);
        rx_word key = m->bags.keys.words.at[bag];
        rx_answer answer;
        rx_pair asserted;
        rx_arena_reset(&m->scratch);
        RX_TRY(decide(m, &answer, &asserted, raw[0] < 0 ? NULL : raw, err));
        if (!asserted.labels) continue;
        RX_TRY(rx_scorer_add_bag(m->scorer, key, e->labels + first, answer.scores + first,
                                 e->classes - first, err));
        RX_TRY(rx_scorer_add_asserted(m->scorer, key, asserted.labels, asserted.n_labels, err));
    }
    rx_bags_free(&m->bags);
    return RX_OK;
}

/* The relations that the ensemble asserts in a sentence, and those that have any chance. */
static rx_findings findings_of(const rx_ensemble *e, const rx_sentence *found, const float *raw,
                               rx_arena *arena)
{
    rx_findings f = {found->mentions, .n_mentions = found->error ? 0 : found->n_mentions,
                     .typed = rx_ensemble_taggers(e)->vocabulary->typed};
    if (found->error || !raw) return f;
    rx_answer answer = rx_answer_for(e, arena);
    rx_fact *claims = RX_TAKE(arena, rx_fact, found->n_pairs * e->classes);
    f.claims = claims;
    for (const rx_pair *p = found->pairs; p < found->pairs + found->n_pairs; p++, raw += e->width) {
        rx_decide(&answer, e, raw, RX_SENTENCE_LEVEL);
        for (size_t c = e->vocabulary->has_negative; c < e->classes; c++) {
            bool asserted = rx_asserts(e, &answer, c), turn = e->labels[c].reversed;
            if (asserted || answer.scores[c] > LEAST_CLAIMED)
                claims[f.n_claims++] =
                    (rx_fact){turn ? p->tail : p->head, turn ? p->head : p->tail, e->labels[c].name,
                              answer.scores[c], .asserted = asserted};
        }
    }
    return f;
}

static rx_status match_sentence(rx_matcher *m, rx_sentence gold, const rx_sentence *found,
                                const float *raw, rx_error *err)
{
    rx_arena_reset(&m->scratch);
    rx_pair *pairs = RX_TAKE(&m->scratch, rx_pair, gold.n_pairs);
    for (size_t p = 0; p < gold.n_pairs; p++) pairs[p] = without_negatives(m, gold.pairs[p]);
    gold.pairs = pairs;
    rx_findings findings = findings_of(m->ensemble, found, raw, &m->scratch);
    rx_matched matched = rx_match_facts(m->found.strict, &gold, findings, &m->scratch);
    for (size_t i = 0; m->dev && i < matched.strict.count; i++) {
        RX_TRY(RX_PUSH(m->dev->scores, err, matched.strict.at[i].score));
        RX_TRY(RX_PUSH(m->dev->gold, err, matched.strict.at[i].gold));
    }
    if (m->observe) RX_TRY(m->observe(m->observer, &gold, found, &matched, err));
    return rx_fact_scorer_add(&m->found, &gold, &matched, err);
}

typedef struct {
    rx_matcher *matcher;
    const rx_batch *batch;
} delivery;

static rx_status match_batch(void *context, rx_error *err)
{
    rx_matcher *m = ((delivery *)context)->matcher;
    const rx_batch *batch = ((delivery *)context)->batch;
    size_t width = m->ensemble->width;
    const float *raw = batch->scores;
    for (size_t i = 0; i < batch->n_sentences; i++) {
        const rx_sentence *s = &batch->sentences[i];
        if (!m->scorer) RX_TRY(match_sentence(m, batch->given[i], s, raw, err));
        for (size_t pair = 0; m->scorer && pair < s->n_pairs; pair++)
            RX_TRY(match_pair(m, s, pair, s->error ? NULL : raw + pair * width, err));
        if (raw && !s->error) raw += s->n_pairs * width;
    }
    return RX_OK;
}

rx_status rx_matcher_take(void *matcher, const rx_batch *batch, rx_error *err)
{
    rx_matcher *m = matcher;
    return rx_guard(&m->scratch, match_batch, &(delivery){m, batch}, err);
}

rx_status rx_matcher_miss(void *matcher, const rx_sentence *sentence, rx_error *err)
{
    rx_sentence s = *sentence;
    return rx_matcher_take(matcher, &(rx_batch){&s, &s, .n_sentences = 1}, err);
}

void rx_matcher_observe(rx_matcher *m, rx_match_observer *observe, void *context)
{
    m->observe = observe;
    m->observer = context;
}

rx_status rx_matcher_switch(rx_matcher *m, const rx_ensemble *ensemble, rx_error *err)
{
    RX_TRY(rx_guard(&m->scratch, match_bags, m, err));
    m->bags.ensemble = m->ensemble = ensemble;
    return RX_OK;
}

static rx_status finish(rx_matcher *m, json_object **out, rx_error *err)
{
    RX_TRY(rx_guard(&m->scratch, match_bags, m, err));
    if (!m->scorer)
        RX_TRY(rx_fact_scorer_scores(&m->found, out, m->ensemble->traits.scores_pairs, true, err));
    else if (m->level == RX_BAG_LEVEL)
        RX_TRY(rx_scorer_bag_scores(m->scorer, out, err));
    else
        RX_TRY(rx_scorer_sentence_scores(m->scorer, out, err));
    if (m->dev) m->dev->facts = (uint64_t)rx_json_get_real(*out, "gold");
    for (int i = 0; m->parts[0] && i < 2; i++) {
        json_object *part;
        RX_TRY(rx_matcher_finish(m->parts[i], &part, err));
        json_object_object_add(*out, i ? "in_graph" : "not_in_graph", part);
    }
    return RX_OK;
}

rx_status rx_matcher_finish(rx_matcher *m, json_object **out, rx_error *err)
{
    *out = NULL;
    rx_status s = finish(m, out, err);
    if (s != RX_OK) {
        json_object_put(*out);
        *out = NULL;
    }
    return s;
}

rx_status rx_matcher_finish_split(rx_matcher *m, json_object **out, rx_split split, rx_error *err)
{
    *out = NULL;
    RX_TRY(rx_dataset_rejected(m->data, split, rx_matcher_miss, m, err));
    RX_TRY(rx_matcher_finish(m, out, err));
    if (m->scorer && m->level == RX_BAG_LEVEL && split != RX_TRAIN)
        rx_json_set_count(*out, "shared_pairs",
                          rx_dataset_about(m->data)->splits[split].shared_pairs);
    return RX_OK;
}

void rx_matcher_destroy(rx_matcher *m)
{
    if (!m) return;
    for (int i = 0; i < 2; i++) rx_matcher_destroy(m->parts[i]);
    rx_fact_scorer_free(&m->found);
    rx_scorer_destroy(m->scorer);
    rx_bags_free(&m->bags);
    rx_arena_free(&m->scratch);
    free(m);
}
