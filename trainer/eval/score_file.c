/* Whether a system was given the entities shows only once all its answers are read. So each answer
 * is both matched with a gold pair and noted as a finding, and the end decides which is scored. */
#include "trainer/eval/score_file.h"

#include "base/guard.h"
#include "base/system.h"
#include "model/options.h"
#include "shards/corpus/answer_file.h"
#include "trainer/eval/answer_key.h"
#include "trainer/metrics/facts.h"
#include "trainer/metrics/scorer_parts.h"

#include <stdlib.h>

#define RX_OPTION_OWNER rx_score_file_options
const rx_option rx_score_file_option_table[] = {RX_SCORE_FILE_OPTIONS(RX_OPTION_ROW){0}};

enum { MOST_FOUND = 16 * RX_MOST_MENTIONS };

/* What the answers say about one gold record. */
typedef struct {
    RX_ARRAY(rx_mention) mentions;
    rx_facts claims;
    bool met;         /* some answer was about it */
    bool lists_pairs; /* so its pairs without an answer are negative */
} findings;

typedef struct {
    const rx_score_file_options *options;
    rx_answer_key key;
    rx_answer_file file;
    rx_fact_scorer scorers; /* with given entities, only the strict one is used */
    rx_word negative;
    size_t gold_labels; /* key.labels has the others that were predicted after these */
    size_t read, without_id, missing;
    struct {
        size_t count;
        char first[64];
    } unmatched[2]; /* answers without a gold pair, and those without a gold record */
    const char *first_missing;

    RX_ARRAY(rx_label) labels;
    RX_ARRAY(float) scores;
    RX_ARRAY(rx_claim) claims; /* at bag level */
    bool *predicted;           /* by bag */
    rx_pair *asserted;         /* by gold example; only the labels are used */
    findings *findings;        /* by gold record */
    uint32_t latest_record;
    bool found, typed, any_pairs, any_records;
    rx_arena memory; /* guarded while answers are read */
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
static rx_status own_label(score_file *j, rx_label *label, bool turned, rx_error *err)
{
    uint32_t id = rx_table_find(&j->key.labels, label->name.text, label->name.size);
    if (id >= j->gold_labels && j->negative.text && rx_sounds_negative(label->name))
        label->name = j->negative;
    RX_TRY(rx_table_add(&j->key.labels, &id, label->name.text, label->name.size, err));
    *label = (rx_label){j->key.labels.words.at[id], label->reversed != turned};
    return RX_OK;
}

static const rx_sentence *sentence_of(const score_file *j, const rx_gold *gold)
{
    return &j->key.records.at[gold->record].outline;
}

static bool has_spans(const rx_given_answer *p)
{
    return p->n_mentions == 2 && p->mentions[0].given.end && p->mentions[1].given.end;
}

/* *turned says that the prediction's head is the gold pair's tail. */
static rx_status match(score_file *j, rx_gold **gold, bool *turned, const rx_given_answer *p,
                       rx_error *err)
{
    *gold = NULL;
    *turned = false;
    if (!p->id.text) {
        if (j->read <= j->key.examples.count) *gold = &j->key.examples.at[j->read - 1];
        return RX_OK;
    }
    for (unsigned turn = 0; has_spans(p) && turn < 2; turn++) {
        rx_span spans[] = {p->mentions[turn].given, p->mentions[!turn].given};
        RX_TRY(rx_answer_key_find(gold, &j->key, p->id, spans, 1U << turn, err));
        *turned = *gold && turn;
        if (*gold) return RX_OK;
    }
    RX_TRY(rx_answer_key_find(gold, &j->key, p->id, NULL, 3, err));
    const rx_sentence *s = *gold ? sentence_of(j, *gold) : NULL;
    if (s && has_spans(p) && (s->all_pairs || s->n_pairs > 1)) *gold = NULL;
    return RX_OK;
}

static void note_unmatched(score_file *j, const rx_given_answer *p, bool of_record)
{
    if (!j->unmatched[of_record].count++)
        snprintf(j->unmatched[of_record].first, sizeof j->unmatched->first, "%s",
                 p->id.text ? p->id.text : "");
}

static void note_missing(score_file *j, const rx_gold *gold)
{
    if (!j->missing++) j->first_missing = sentence_of(j, gold)->id.text;
}

/* Adds the labels that an answer asserts to a list in the arena. */
static rx_status add_asserted(score_file *j, rx_pair *list, const rx_given_answer *p, bool turned,
                              rx_error *err)
{
    rx_label *labels = RX_TAKE(&j->memory, rx_label, list->n_labels + p->n_set);
    for (size_t i = 0; i < list->n_labels; i++) labels[i] = list->labels[i];
    list->labels = labels;
    for (size_t i = 0; i < p->n_set; i++) {
        labels[list->n_labels] = p->set[i];
        RX_TRY(own_label(j, &labels[list->n_labels++], turned, err));
    }
    return RX_OK;
}

static rx_status take_example(score_file *j, const rx_given_answer *p, rx_error *err)
{
    rx_gold *gold;
    bool turned;
    RX_TRY(match(j, &gold, &turned, p, err));
    if (!gold && p->best.name.text) note_unmatched(j, p, false);
    if (!gold || !p->best.name.text) return RX_OK;
    gold->answered |= has_spans(p) ? 1U << turned : 3;
    return add_asserted(j, &j->asserted[gold - j->key.examples.at], p, turned, err);
}

static rx_status finish_examples(score_file *j, json_object **out, rx_error *err)
{
    for (size_t i = 0; i < j->key.examples.count; i++) {
        const rx_gold *gold = &j->key.examples.at[i];
        rx_pair asserted = j->asserted[i];
        rx_label none = {0};
        if (!asserted.labels && j->findings[gold->record].lists_pairs) asserted.labels = &none;
        if (!asserted.labels && !sentence_of(j, gold)->unplaced) note_missing(j, gold);
        RX_TRY(rx_scorer_add_example(j->scorers.strict, gold->labels, gold->n_labels,
                                     asserted.labels, asserted.n_labels, err));
    }
    return rx_scorer_sentence_scores(j->scorers.strict, out, err);
}

/* A pair's own spans are the surest guide, as a line may be turned. Other answers go by the ids of
 * their entities. */
static rx_status find_bag(score_file *j, uint32_t *bag, bool *turned, const rx_given_answer *p,
                          rx_error *err)
{
    rx_gold *gold;
    RX_TRY(match(j, &gold, turned, p, err));
    *bag = gold ? gold->bag : RX_NO_ID;
    uint32_t record = rx_answer_key_record(&j->key, p->id);
    rx_sentence pair = {.n_pairs = 1, .pairs = &(rx_pair){.tail = 1}, .mentions = p->mentions};
    if (record != RX_NO_ID) pair.scope = j->key.records.at[record].outline.scope;
    if (*turned || p->n_mentions < 2 || !rx_has_bag(&pair, 0)) return RX_OK;
    rx_word key = rx_bag_key(&pair, 0, &j->file.memory);
    if (!key.text) return RX_NO_MEMORY(err, "a prediction");
    uint32_t named = rx_table_find(&j->key.bags, key.text, key.size);
    if (named == RX_NO_ID) return RX_OK;
    *bag = named;
    j->without_id -= !p->id.text;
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
        note_unmatched(j, p, false);
        return RX_OK;
    }
    j->predicted[bag] = true;
    for (size_t i = 0; i < p->n_scored; i++) {
        rx_label label = p->scored[i];
        RX_TRY(own_label(j, &label, turned, err));
        RX_TRY(RX_PUSH(j->claims, err,
                       (rx_claim){p->scores[i], bag, rx_directed(label.name.id, label.reversed)}));
    }
    rx_pair asserted = {0};
    RX_TRY(add_asserted(j, &asserted, p, turned, err));
    return rx_scorer_add_asserted(j->scorers.strict, j->key.bags.words.at[bag], asserted.labels,
                                  asserted.n_labels, err);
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
            RX_TRY(RX_PUSH(j->labels, err,
                           (rx_label){j->key.labels.words.at[rx_directed_id(claims[i].label)],
                                      rx_directed_reversed(claims[i].label)}));
            RX_TRY(RX_PUSH(j->scores, err, claims[i].score));
        }
        RX_TRY(rx_scorer_add_bag(j->scorers.strict, keys[claims[first].bag], j->labels.at,
                                 j->scores.at, j->labels.count, err));
    }
    for (rx_gold *gold = j->key.examples.at; gold < j->key.examples.at + j->key.examples.count;
         gold++) {
        RX_TRY(rx_scorer_add_facts(j->scorers.strict, keys[gold->bag], gold->labels, gold->n_labels,
                                   err));
        if (j->predicted[gold->bag] || sentence_of(j, gold)->error) continue;
        j->predicted[gold->bag] = true;
        note_missing(j, gold);
        RX_TRY(rx_scorer_add_bag(j->scorers.strict, keys[gold->bag], NULL, NULL, 0, err));
    }
    return rx_scorer_bag_scores(j->scorers.strict, out, err);
}

/* The record that an answer is about. Where several have its id, each run of answers takes the
 * next. */
static uint32_t find_record(score_file *j, const rx_given_answer *p)
{
    const rx_gold_record *records = j->key.records.at;
    uint32_t record = j->latest_record;
    if (record == RX_NO_ID || p->is_record || !rx_word_equal(records[record].outline.id, p->id)) {
        record = rx_answer_key_record(&j->key, p->id);
        while (record != RX_NO_ID && j->findings[record].met && records[record].next != RX_NO_ID)
            record = records[record].next;
    }
    return j->latest_record = record;
}

static bool same_span(rx_span a, rx_span b)
{
    return a.begin == b.begin && a.end == b.end;
}

/* A sentence that lists all its mentions shows that one which it lacks was found, and wrongly. */
static bool is_stray(const rx_sentence *gold, const rx_mention *found)
{
    for (size_t m = 0; m < gold->n_mentions; m++)
        if (same_span(gold->mentions[m].given, found->given) ||
            same_span(gold->mentions[m].tokens, found->given))
            return false;
    return gold->all_pairs && found->given.end;
}

static rx_word kept_word(score_file *j, rx_word word)
{
    if (word.text) word.text = rx_arena_text(&j->memory, word.text, word.size);
    return word;
}

static rx_status add_mention(score_file *j, uint32_t *place, uint32_t record, rx_mention m,
                             rx_error *err)
{
    findings *f = &j->findings[record];
    for (*place = 0; *place < f->mentions.count; ++*place) {
        const rx_mention *known = &f->mentions.at[*place];
        if (same_span(known->given, m.given) && rx_word_equal(known->type, m.type) &&
            (m.given.end || rx_word_equal(known->name, m.name)))
            return RX_OK;
    }
    if (*place == MOST_FOUND)
        return RX_FAIL(err, RX_EINPUT, "%s:%zu: a record's answers have more than %d entities",
                       j->file.in.name.text, j->file.in.line, MOST_FOUND);
    j->found |= is_stray(&j->key.records.at[record].outline, &m);
    j->typed |= m.type.text != NULL;
    return RX_PUSH(
        f->mentions, err,
        (rx_mention){.given = m.given, kept_word(j, m.name), .type = kept_word(j, m.type)});
}

static rx_status note_findings(score_file *j, const rx_given_answer *p, rx_error *err)
{
    j->found |= p->entities_found || (p->is_record && !p->lists_pairs);
    j->any_records |= p->is_record;
    j->any_pairs |= p->lists_pairs || p->n_set || p->n_scored;
    uint32_t record = find_record(j, p), places[2] = {0};
    if (record == RX_NO_ID) note_unmatched(j, p, true);
    if (record == RX_NO_ID) return RX_OK;
    findings *f = &j->findings[record];
    f->met = true;
    f->lists_pairs |= p->lists_pairs;
    if (!p->is_record && (!p->n_set || !p->n_mentions)) return RX_OK;
    for (size_t i = 0; i < p->n_mentions; i++)
        RX_TRY(add_mention(j, &places[i % 2], record, p->mentions[i], err));
    for (size_t i = 0; i < p->n_set; i++) {
        rx_label label = p->set[i];
        RX_TRY(own_label(j, &label, false, err));
        if (rx_word_equal(label.name, j->negative)) continue;
        RX_TRY(RX_PUSH(f->claims, err,
                       (rx_fact){places[label.reversed], places[!label.reversed], label.name,
                                 .asserted = true}));
    }
    return RX_OK;
}

static rx_status match_findings(void *context, rx_error *err)
{
    score_file *j = context;
    for (size_t i = 0; i < j->key.records.count; i++) {
        const findings *f = &j->findings[i];
        const rx_sentence *gold = &j->key.records.at[i].outline;
        rx_findings found = {f->mentions.at, f->claims.at, f->mentions.count, f->claims.count,
                             j->typed};
        rx_arena_reset(&j->key.scratch);
        rx_matched matched = rx_match_facts(j->scorers.strict, gold, found, &j->key.scratch);
        RX_TRY(rx_fact_scorer_add(&j->scorers, gold, &matched, err));
    }
    return RX_OK;
}

/* Only a record's line shows the mentions that are in no pair. */
static rx_status finish_findings(score_file *j, json_object **out, rx_error *err)
{
    rx_fact_scorer_free(&j->scorers);
    j->scorers = (rx_fact_scorer){0};
    RX_TRY(rx_fact_scorer_init(&j->scorers, j->negative.text, &j->key.symmetric, err));
    RX_TRY(rx_guard(&j->key.scratch, match_findings, j, err));
    return rx_fact_scorer_scores(&j->scorers, out, j->any_pairs, j->any_records, err);
}

static rx_status check_match(const score_file *j, const char *gold, rx_error *err)
{
    const char *name = j->file.in.name.text;
    if (!j->read) return RX_FAIL(err, RX_EINPUT, "%s holds no predictions", name);
    if (*j->key.unlabelled.cause && (j->any_pairs || !j->found))
        return RX_FAIL(err, RX_EINPUT, "%s", j->key.unlabelled.cause);
    if (j->found && j->without_id)
        return RX_FAIL(err, RX_EINPUT, "%s: answers about found entities need their records' ids",
                       name);
    if (j->without_id && j->without_id < j->read)
        return RX_FAIL(err, RX_EINPUT,
                       "%s: %zu of its %zu predictions have no id; give all of them one, or none",
                       name, j->without_id, j->read);
    if (j->without_id && j->read != j->key.examples.count)
        return RX_FAIL(err, RX_EINPUT,
                       "%s has %zu predictions and %s has %zu examples; without ids they must "
                       "match line by line",
                       name, j->read, gold, j->key.examples.count);
    if (!j->without_id && j->unmatched[j->found || j->any_records].count == j->read)
        return RX_FAIL(err, RX_EINPUT,
                       "no id in %s is in %s: the first is '%s', where the gold has '%s'", name,
                       gold, j->unmatched[j->found || j->any_records].first,
                       j->key.records.at->outline.id.text);
    return RX_OK;
}

static void report(const score_file *j, json_object *scores)
{
    rx_json_set_count(scores, "missing", j->missing);
    rx_json_set_count(scores, "unmatched", j->unmatched[j->found].count);
    if (j->missing)
        rx_note("gold ids with no prediction, which count as misses: %zu; the first is '%s'",
                j->missing, j->first_missing);
    if (j->unmatched[j->found].count)
        rx_note("predictions left out for an id that is repeated or not in the gold: %zu; the "
                "first is '%s'",
                j->unmatched[j->found].count, j->unmatched[j->found].first);
    size_t strange = 0;
    const char *first = NULL;
    for (size_t i = j->gold_labels; i < j->key.labels.words.count; i++)
        if (!rx_word_equal(j->key.labels.words.at[i], j->negative) && !strange++)
            first = j->key.labels.words.at[i].text;
    if (strange)
        rx_note("predicted labels that the gold never has: %zu; the first is '%s'", strange, first);
    if (rx_scores_all_negative(scores)) rx_note("every prediction is the negative label");
}

static rx_status read_answers(void *context, rx_error *err)
{
    score_file *j = context;
    for (;;) {
        const rx_given_answer *p;
        RX_TRY(rx_answer_file_next(&j->file, &p, err));
        if (!p) return RX_OK;
        j->read++;
        j->without_id += !p->id.text;
        RX_TRY(note_findings(j, p, err));
        if (j->found || p->is_record) continue;
        RX_TRY((j->options->level == RX_BAG_LEVEL ? take_claims : take_example)(j, p, err));
    }
}

static rx_status read_gold(score_file *j, const char *path, rx_error *err)
{
    const rx_score_file_options *o = j->options;
    rx_answer_key *key = &j->key;
    RX_TRY(rx_answer_key_read(key, path, (rx_split)o->split, o->reader, err));
    RX_TRY(choose_negative(j, err));
    for (size_t i = 0; i < o->symmetric.count; i++) {
        const char *name = o->symmetric.at[i];
        if (rx_table_find(&key->labels, name, strlen(name)) == RX_NO_ID)
            rx_note("--symmetric names '%s', which the gold never has", name);
        RX_TRY(rx_table_add(&key->symmetric, NULL, name, strlen(name), err));
    }
    j->predicted = calloc(key->bags.words.count + 1, sizeof *j->predicted);
    j->asserted = calloc(key->examples.count + 1, sizeof *j->asserted);
    j->findings = calloc(key->records.count, sizeof *j->findings);
    if (!j->predicted || !j->asserted || !j->findings) return RX_NO_MEMORY(err, "the answers");
    return rx_fact_scorer_init(&j->scorers, j->negative.text, &key->symmetric, err);
}

static rx_status run(score_file *j, json_object **out, const char *gold, const char *predictions,
                     rx_error *err)
{
    RX_TRY(read_gold(j, gold, err));
    RX_TRY(rx_answer_file_open(&j->file, predictions, err));
    RX_TRY(rx_guard(&j->memory, read_answers, j, err));
    RX_TRY(check_match(j, gold, err));
    bool bags = j->options->level == RX_BAG_LEVEL;
    RX_TRY((j->found ? finish_findings : bags ? finish_bags : finish_examples)(j, out, err));
    report(j, *out);
    return RX_OK;
}

rx_status rx_score_file(json_object **out, const char *gold, const char *predictions,
                        const rx_score_file_options *options, rx_error *err)
{
    *out = NULL;
    score_file j = {.options = options, .latest_record = RX_NO_ID};
    rx_status s = run(&j, out, gold, predictions, err);
    if (s != RX_OK) {
        json_object_put(*out);
        *out = NULL;
    }
    for (size_t i = 0; j.findings && i < j.key.records.count; i++) {
        free(j.findings[i].mentions.at);
        free(j.findings[i].claims.at);
    }
    rx_answer_key_free(&j.key);
    rx_answer_file_close(&j.file);
    rx_fact_scorer_free(&j.scorers);
    rx_arena_free(&j.memory);
    void *arrays[] = {j.labels.at, j.scores.at, j.claims.at, j.predicted, j.asserted, j.findings};
    for (size_t i = 0; i < RX_COUNT(arrays); i++) free(arrays[i]);
    return s;
}
