#include "model/predict/tagging.h"

#include "base/guard.h"
#include "model/network.h"
#include "shards/corpus/raw_record.h"
#include "shards/text/text.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    const rx_ensemble *ensemble;
    rx_sentence *found;
    const rx_sentence *given;
    size_t count;
    rx_arena *arena;

    rx_work work; /* of the sentences that can be tagged */
    rx_example *examples;
    rx_found *finds; /* [members,work.count] */

    rx_work pairs; /* for a joint model: of the mentions found */
    float *scores;
} job;

static rx_status prepare(void *context, rx_error *err)
{
    job *j = context;
    uint32_t *tokens = RX_TAKE(j->arena, uint32_t, j->count);
    j->work.context = j->examples = RX_TAKE(j->arena, rx_example, j->count);
    j->work.tokens = tokens;
    for (size_t i = 0; i < j->count; i++) {
        rx_sentence *s = &j->found[i];
        *s = j->given[i];
        if (!s->error) RX_TRY(rx_ensemble_check(j->ensemble, s, j->arena, err));
        if (!s->error) RX_TRY(rx_affixes_cut(&j->ensemble->vocabulary->affixes, s, j->arena, err));
        s->n_mentions = s->n_pairs = 0;
        if (s->error) continue;
        tokens[j->work.count] = (uint32_t)s->n_tokens;
        j->examples[j->work.count++] = (rx_example){.sentence = s};
    }
    j->finds = RX_TAKE(j->arena, rx_found, j->ensemble->members * j->work.count);
    return RX_OK;
}

static const rx_found *finds_of(const job *j, size_t member, size_t example)
{
    return &j->finds[member * j->work.count + example];
}

/* The mentions that more than half of the members found with one type, and their mean scores. Types
 * are numbered as in the first member. */
static rx_found vote(const job *j, size_t example)
{
    size_t members = j->ensemble->members, most = 0;
    if (members == 1) return *finds_of(j, 0, example);
    for (size_t m = 0; m < members; m++) most += finds_of(j, m, example)->count;
    rx_found_mention *all = RX_TAKE(j->arena, rx_found_mention, most), *end = all;
    for (size_t m = 0; m < members; m++)
        for (size_t i = 0; i < finds_of(j, m, example)->count; i++) {
            *end = finds_of(j, m, example)->mentions[i];
            rx_word type = j->ensemble->models[m]->vocabulary.types.words.at[end->type];
            end->type = rx_table_find(&j->ensemble->vocabulary->types, type.text, type.size);
            end += end->type != RX_NO_ID;
        }
    qsort(all, (size_t)(end - all), sizeof *all, rx_found_by_place);
    rx_found kept = {.mentions = RX_TAKE(j->arena, rx_found_mention, most)};
    for (const rx_found_mention *one = all; one < end; one++) {
        size_t votes = 0;
        double sum = 0;
        for (const rx_found_mention *other = one; other < end && !rx_found_by_place(one, other);
             other++) {
            votes += other->type == one->type;
            sum += other->type == one->type ? other->score : 0;
        }
        if (2 * votes <= members ||
            (kept.count && !rx_found_by_place(one, &kept.mentions[kept.count - 1])))
            continue;
        kept.mentions[kept.count++] =
            (rx_found_mention){one->tokens, one->type, (float)(sum / (double)members)};
    }
    return kept;
}

/* NER tags that came from the record's own mentions would give the answer away. */
static bool has_own_tags(const rx_sentence *s, rx_arena *arena)
{
    rx_sentence derived = *s;
    derived.ner = NULL;
    rx_tag_from_mentions(&derived, arena);
    for (size_t t = 0; s->ner && t < s->n_tokens; t++)
        if (!derived.ner || !rx_word_equal(s->ner[t], derived.ner[t])) return true;
    return false;
}

/* As a record would give it: by code points if there is text, and otherwise by tokens. */
static rx_raw_mention stated(const rx_found_mention *m, const rx_sentence *s,
                             const rx_vocabulary *vocabulary)
{
    const char *type = vocabulary->typed ? vocabulary->types.words.at[m->type].text : NULL;
    size_t begin = m->tokens.begin, end = m->tokens.end;
    if (s->places) {
        begin = rx_code_points(s->text.text, s->places[begin].begin);
        end = rx_code_points(s->text.text, s->places[end - 1].end);
    }
    return (rx_raw_mention){
        .type = rx_word_of(type), .placed = true, .begin = (int64_t)begin, .end = (int64_t)end};
}

/* Makes the sentence what a reader would make of a record with the mentions found. */
static void add_mentions(const job *j, size_t example, rx_sentence *s, const rx_sentence *given)
{
    rx_found found = vote(j, example);
    if (found.count > RX_MOST_MENTIONS) {
        rx_sentence_reject(
            s, rx_arena_printf(j->arena, "%zu mentions were found in one sentence; the limit is %d",
                               found.count, RX_MOST_MENTIONS));
        return;
    }
    rx_raw_record raw = {.arena = j->arena, .all_pairs = true};
    if (s->places)
        raw.text = s->text;
    else
        raw.tokens = (rx_words){s->tokens, s->n_tokens};
    rx_raw_record_reserve(&raw, found.count, 0);
    for (size_t m = 0; m < found.count; m++)
        rx_raw_record_add_mention(&raw, stated(&found.mentions[m], s, j->ensemble->vocabulary));
    rx_sentence made;
    rx_raw_record_finish(&made, &raw);
    if (made.error) {
        rx_sentence_reject(s, made.error);
        return;
    }
    assert(made.n_mentions == found.count);
    bool joint = j->ensemble->traits.scores_pairs;
    if (s->places && !joint) { /* a relation model knows words that only mentions have cut */
        s->n_tokens = made.n_tokens;
        s->tokens = made.tokens;
        s->places = made.places;
        rx_carry_context(s, given, j->arena);
    }
    s->n_mentions = made.n_mentions;
    s->mentions = made.mentions;
    s->n_pairs = made.n_pairs;
    s->pairs = made.pairs;
    s->all_pairs = true;
    s->labelled = false;
    if (!joint && !has_own_tags(given, j->arena)) s->ner = made.ner;
    for (size_t m = 0; m < s->n_mentions; m++) {
        s->mentions[m].score = found.mentions[m].score;
        if (joint) s->mentions[m].tokens = found.mentions[m].tokens;
    }
    if (joint) rx_pair_in_both_orders(s, j->arena);
}

/* One model has scored its pairs already. An ensemble's members must score those that were voted.
 */
static void list_pairs(job *j)
{
    size_t count = 0, width = j->ensemble->width;
    for (size_t e = 0; e < j->work.count; e++) count += j->examples[e].sentence->n_pairs;
    rx_example *examples = RX_TAKE(j->arena, rx_example, count);
    uint32_t *tokens = RX_TAKE(j->arena, uint32_t, count);
    bool *same_text = RX_TAKE(j->arena, bool, count);
    j->pairs = (rx_work){count, tokens, same_text, rx_fetch_listed, examples, j->work.tick};
    j->scores = RX_TAKE(j->arena, float, count *width + 1);
    for (size_t e = 0, i = 0; e < j->work.count; e++) {
        const rx_sentence *s = j->examples[e].sentence;
        if (j->ensemble->members == 1 && s->n_pairs)
            memcpy(j->scores + i * width, finds_of(j, 0, e)->scores,
                   s->n_pairs * width * sizeof(float));
        for (size_t p = 0; p < s->n_pairs; p++, i++) {
            examples[i] = (rx_example){.sentence = s, .pair = p};
            tokens[i] = (uint32_t)s->n_tokens;
            same_text[i] = p > 0;
        }
    }
}

static rx_status conclude(void *context, rx_error *err)
{
    (void)err;
    job *j = context;
    for (size_t e = 0; e < j->work.count; e++) {
        ptrdiff_t i = j->examples[e].sentence - j->found;
        add_mentions(j, e, &j->found[i], &j->given[i]);
    }
    if (j->ensemble->models[0]->network.pair_head) list_pairs(j);
    return RX_OK;
}

/* A relation holds only if both its mentions do. The negative label gets what the best one leaves.
 */
static void include_doubt(const job *j)
{
    size_t classes = j->ensemble->classes, first = j->ensemble->vocabulary->has_negative;
    for (size_t i = 0; i < j->pairs.count * j->ensemble->members; i++) {
        const rx_example *e = (const rx_example *)j->pairs.context + i / j->ensemble->members;
        const rx_mention *mentions = e->sentence->mentions;
        const rx_pair *pair = &e->sentence->pairs[e->pair];
        float *row = j->scores + i * classes, best = 0;
        for (size_t c = first; c < classes; c++)
            best = fmaxf(best, row[c] *= mentions[pair->head].score * mentions[pair->tail].score);
        if (first) row[0] = 1 - best;
    }
}

rx_status rx_tag(rx_ensemble_executors *taggers, rx_sentence *found, float **scores,
                 const rx_sentence *given, size_t count, void (*tick)(void), rx_arena *arena,
                 rx_error *err)
{
    job j = {taggers->ensemble,
             found,
             given,
             count,
             arena,
             .work = {.fetch = rx_fetch_listed, .tick = tick}};
    *scores = NULL;
    RX_TRY(rx_guard(arena, prepare, &j, err));
    for (size_t m = 0; m < j.ensemble->members; m++)
        RX_TRY(rx_executor_find(taggers->executors[m], j.finds + m * j.work.count, &j.work, err));
    RX_TRY(rx_guard(arena, conclude, &j, err));
    if (j.ensemble->members > 1 && j.pairs.count)
        RX_TRY(rx_ensemble_score(taggers, j.scores, NULL, &j.pairs, err));
    include_doubt(&j);
    *scores = j.scores;
    return RX_OK;
}
