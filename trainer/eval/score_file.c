#include "trainer/eval/score_file.h"

#include "base/system.h"
#include "model/options.h"
#include "shards/corpus/answer_file.h"
#include "trainer/eval/answer_key.h"
#include "trainer/metrics/scorer_parts.h"

#include <stdlib.h>

#define RX_OPTION_OWNER rx_score_file_options
const rx_option rx_score_file_option_table[] = {RX_SCORE_FILE_OPTIONS(RX_OPTION_ROW){0}};

typedef struct {
    const rx_score_file_options *options;
    rx_answer_key key;
    rx_answer_file file;
    rx_scorer *scorer;
    rx_word negative;
    size_t gold_labels; /* key.labels has the others that were predicted after these */
    size_t read, without_id, unmatched, missing;
    char first_unmatched[64];
    const char *first_missing;
    RX_ARRAY(rx_label) labels;
    RX_ARRAY(float) scores;
    RX_ARRAY(rx_claim) claims;
    RX_ARRAY(bool) predicted; /* by bag */
} score_file;

static rx_status choose_negative(score_file *j, rx_error *err)
{
    const char *given = j->options->negative;
    j->gold_labels = j->key.labels.words.count;
    bool unlisted = false;
    for (size_t i = 0; i < j->key.examples.count; i++) unlisted |= !j->key.examples.at[i].n_labels;
    if (given && !unlisted && rx_table_find(&j->key.labels, given, strlen(given)) == RX_NO_ID)
        return RX_FAIL(err, RX_EINPUT, "--negative names '%s', but the gold has no such label",
                       given);
    j->negative = rx_word_of(given ? given : j->options->all_positive ? NULL : j->key.negative);
    if (j->negative.text || j->options->all_positive || j->key.from_data) return RX_OK;
    RX_TRY(rx_find_negative(&j->negative, &j->key.labels, err));
    if (!j->negative.text) j->negative = rx_word_of(RX_UNLISTED_LABEL);
    return RX_OK;
}

/* A system may have another usual name for the negative label than the gold has. */
static rx_status add_label(score_file *j, rx_label label, bool turned, rx_error *err)
{
    uint32_t id = rx_table_find(&j->key.labels, label.name.text, label.name.size);
    if (id >= j->gold_labels && j->negative.text && rx_sounds_negative(label.name))
        label.name = j->negative;
    RX_TRY(rx_table_add(&j->key.labels, &id, label.name.text, label.name.size, err));
    return RX_PUSH(j->labels, err,
                   (rx_label){j->key.labels.words.at[id], label.reversed != turned});
}

/* *turned says that the prediction's head is the gold pair's tail. */
static rx_status match(score_file *j, rx_gold **gold, bool *turned, const rx_given_answer *p,
                       rx_error *err)
{
    *gold = NULL;
    *turned = false;
    if (!p->id.text) {
        j->without_id++;
        if (j->read <= j->key.examples.count) *gold = &j->key.examples.at[j->read - 1];
        return RX_OK;
    }
    if (p->has_spans) {
        RX_TRY(rx_answer_key_find(gold, &j->key, p->id, p->spans, err));
        if (*gold) return RX_OK;
        RX_TRY(
            rx_answer_key_find(gold, &j->key, p->id, (rx_span[]){p->spans[1], p->spans[0]}, err));
        if ((*turned = *gold != NULL)) return RX_OK;
    }
    RX_TRY(rx_answer_key_find(gold, &j->key, p->id, NULL, err));
    if (*gold && p->has_spans && !(*gold)->alone) *gold = NULL;
    return RX_OK;
}

static void note_unmatched(score_file *j, const rx_given_answer *p)
{
    if (!j->unmatched++)
        snprintf(j->first_unmatched, sizeof j->first_unmatched, "%s", p->id.text ? p->id.text : "");
}

static void note_missing(score_file *j, const rx_gold *gold)
{
    if (!j->missing++) j->first_missing = gold->id.text;
}

/* A pair with several gold relations is scored by the set that the system reports. */
static rx_status take_example(score_file *j, const rx_given_answer *p, rx_error *err)
{
    rx_gold *gold;
    bool turned;
    RX_TRY(match(j, &gold, &turned, p, err));
    if (!gold && p->best.name.text) note_unmatched(j, p);
    if (!gold || !p->best.name.text) return RX_OK;
    size_t relations = 0;
    for (size_t i = 0; i < gold->n_labels; i++)
        relations += !rx_word_equal(gold->labels[i].name, j->negative);
    j->labels.count = 0;
    if (relations <= 1 || !p->has_set) RX_TRY(add_label(j, p->best, turned, err));
    for (size_t i = 0; relations > 1 && i < p->n_set; i++)
        RX_TRY(add_label(j, p->set[i], turned, err));
    gold->answered = true;
    return rx_scorer_add_example(j->scorer, gold->labels, gold->n_labels, j->labels.at,
                                 j->labels.count, err);
}

static rx_status finish_examples(score_file *j, json_object **out, rx_error *err)
{
    for (rx_gold *gold = j->key.examples.at; gold < j->key.examples.at + j->key.examples.count;
         gold++) {
        if (gold->answered) continue;
        note_missing(j, gold);
        RX_TRY(rx_scorer_add_example(j->scorer, gold->labels, gold->n_labels, NULL, 0, err));
    }
    return rx_scorer_sentence_scores(j->scorer, out, err);
}

static rx_status find_bag(score_file *j, uint32_t *bag, bool *turned, const rx_given_answer *p,
                          rx_error *err)
{
    *bag = RX_NO_ID;
    *turned = false;
    rx_sentence pair = {.n_pairs = 1,
                        .pairs = &(rx_pair){.tail = 1},
                        .mentions =
                            (rx_mention[]){{.entity = p->entities[0]}, {.entity = p->entities[1]}}};
    if (rx_has_bag(&pair, 0)) {
        rx_word key = rx_bag_key(&pair, 0, &j->file.memory);
        if (!key.text) return RX_NO_MEMORY(err, "a prediction");
        *bag = rx_table_find(&j->key.bags, key.text, key.size);
        if (*bag != RX_NO_ID) return RX_OK;
    }
    rx_gold *gold;
    RX_TRY(match(j, &gold, turned, p, err));
    if (gold) *bag = gold->bag;
    return RX_OK;
}

static rx_status take_claims(score_file *j, const rx_given_answer *p, rx_error *err)
{
    if (!p->best.name.text && !p->n_scored) return RX_OK;
    if (!p->n_scored)
        return RX_FAIL(err, RX_EINPUT,
                       "%s:%zu: bags are ranked by score, and this prediction has none",
                       j->file.in.name.text, j->file.in.line);
    uint32_t bag;
    bool turned;
    RX_TRY(find_bag(j, &bag, &turned, p, err));
    if (bag == RX_NO_ID) {
        note_unmatched(j, p);
        return RX_OK;
    }
    j->predicted.at[bag] = true;
    for (size_t i = 0; i < p->n_scored; i++) {
        j->labels.count = 0;
        RX_TRY(add_label(j, p->scored[i], turned, err));
        RX_TRY(RX_PUSH(
            j->claims, err,
            (rx_claim){p->scores[i], bag, 2 * j->labels.at->name.id + j->labels.at->reversed}));
    }
    return RX_OK;
}

static int by_bag_label_and_score(const void *left, const void *right)
{
    const rx_claim *a = left, *b = right;
    if (a->bag != b->bag) return a->bag < b->bag ? -1 : 1;
    if (a->label != b->label) return a->label < b->label ? -1 : 1;
    return (a->score < b->score) - (a->score > b->score);
}

/* A relation's score in a bag is the highest that any prediction gives it. */
static rx_status finish_bags(score_file *j, json_object **out, rx_error *err)
{
    const rx_word *keys = j->key.bags.words.at;
    const rx_claim *claims = j->claims.at;
    if (j->claims.count)
        qsort(j->claims.at, j->claims.count, sizeof *claims, by_bag_label_and_score);
    for (size_t first = 0, i = 0; first < j->claims.count; first = i) {
        j->labels.count = j->scores.count = 0;
        for (; i < j->claims.count && claims[i].bag == claims[first].bag; i++) {
            if (i > first && claims[i].label == claims[i - 1].label) continue;
            RX_TRY(RX_PUSH(
                j->labels, err,
                (rx_label){j->key.labels.words.at[claims[i].label / 2], claims[i].label % 2}));
            RX_TRY(RX_PUSH(j->scores, err, claims[i].score));
        }
        RX_TRY(rx_scorer_add_bag(j->scorer, keys[claims[first].bag], j->labels.at, j->scores.at,
                                 j->labels.count, err));
    }
    for (rx_gold *gold = j->key.examples.at; gold < j->key.examples.at + j->key.examples.count;
         gold++) {
        RX_TRY(rx_scorer_add_facts(j->scorer, keys[gold->bag], gold->labels, gold->n_labels, err));
        if (j->predicted.at[gold->bag] || gold->rejected) continue;
        j->predicted.at[gold->bag] = true;
        note_missing(j, gold);
        RX_TRY(rx_scorer_add_bag(j->scorer, keys[gold->bag], NULL, NULL, 0, err));
    }
    return rx_scorer_bag_scores(j->scorer, out, err);
}

static rx_status check_match(const score_file *j, const char *gold, rx_error *err)
{
    const char *name = j->file.in.name.text;
    if (!j->read) return RX_FAIL(err, RX_EINPUT, "%s holds no predictions", name);
    if (j->without_id && j->without_id < j->read)
        return RX_FAIL(err, RX_EINPUT,
                       "%s: %zu of its %zu predictions have no id; give all of them one, or none",
                       name, j->without_id, j->read);
    if (j->without_id && j->read != j->key.examples.count)
        return RX_FAIL(err, RX_EINPUT,
                       "%s has %zu predictions and %s has %zu examples; without ids they must "
                       "match line by line",
                       name, j->read, gold, j->key.examples.count);
    if (j->unmatched == j->read)
        return RX_FAIL(err, RX_EINPUT,
                       "no id in %s is in %s: the first is '%s', where the gold has '%s'", name,
                       gold, j->first_unmatched, j->key.examples.at->id.text);
    return RX_OK;
}

static void report(const score_file *j, json_object *scores)
{
    rx_json_set_count(scores, "missing", j->missing);
    rx_json_set_count(scores, "unmatched", j->unmatched);
    if (j->missing)
        rx_note("gold ids with no prediction, which count as misses: %zu; the first is '%s'",
                j->missing, j->first_missing);
    if (j->unmatched)
        rx_note("predictions left out for an id that is repeated or not in the gold: %zu; the "
                "first is '%s'",
                j->unmatched, j->first_unmatched);
    size_t strange = 0;
    const char *first = NULL;
    for (size_t i = j->gold_labels; i < j->key.labels.words.count; i++)
        if (!rx_word_equal(j->key.labels.words.at[i], j->negative) && !strange++)
            first = j->key.labels.words.at[i].text;
    if (strange)
        rx_note("predicted labels that the gold never has: %zu; the first is '%s'", strange, first);
    if (rx_scores_all_negative(scores)) rx_note("every prediction is the negative label");
}

static rx_status run(score_file *j, json_object **out, const char *gold, const char *predictions,
                     rx_error *err)
{
    bool bags = j->options->level == RX_BAG_LEVEL;
    RX_TRY(rx_answer_key_read(&j->key, gold, (rx_split)j->options->split, j->options->reader, err));
    RX_TRY(choose_negative(j, err));
    RX_TRY(rx_scorer_create(&j->scorer, j->negative.text, err));
    while (j->predicted.count < j->key.bags.words.count) RX_TRY(RX_PUSH(j->predicted, err, false));
    RX_TRY(rx_answer_file_open(&j->file, predictions, err));
    for (;;) {
        const rx_given_answer *p;
        RX_TRY(rx_answer_file_next(&j->file, &p, err));
        if (!p) break;
        j->read++;
        RX_TRY(bags ? take_claims(j, p, err) : take_example(j, p, err));
    }
    RX_TRY(check_match(j, gold, err));
    RX_TRY(bags ? finish_bags(j, out, err) : finish_examples(j, out, err));
    report(j, *out);
    return RX_OK;
}

rx_status rx_score_file(json_object **out, const char *gold, const char *predictions,
                        const rx_score_file_options *options, rx_error *err)
{
    *out = NULL;
    score_file j = {.options = options};
    rx_status s = run(&j, out, gold, predictions, err);
    rx_answer_key_free(&j.key);
    rx_answer_file_close(&j.file);
    rx_scorer_destroy(j.scorer);
    free(j.labels.at);
    free(j.scores.at);
    free(j.claims.at);
    free(j.predicted.at);
    return s;
}
