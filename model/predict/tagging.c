#include "model/predict/tagging.h"

#include "base/guard.h"
#include "model/kernels/bilou.h"
#include "model/network.h"
#include "shards/corpus/raw_record.h"
#include "shards/text/text.h"

typedef struct {
    const rx_ensemble *ensemble;
    rx_sentence *found;
    const rx_sentence *given;
    size_t count;
    rx_arena *arena;

    rx_work work; /* of the sentences that can be tagged */
    rx_example *examples;
    float **tags; /* [members,work.count] each token's */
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
        s->n_mentions = s->n_pairs = 0;
        if (!s->error) RX_TRY(rx_ensemble_check(j->ensemble, s, j->arena, err));
        if (s->error) continue;
        tokens[j->work.count] = (uint32_t)s->n_tokens;
        j->examples[j->work.count++] = (rx_example){.sentence = s};
    }
    j->tags = RX_TAKE(j->arena, float *, j->ensemble->members * j->work.count);
    for (size_t i = 0; i < j->ensemble->members * j->work.count; i++)
        j->tags[i] = RX_TAKE(j->arena, float, tokens[i % j->work.count]);
    return RX_OK;
}

/* The mention that a member starts at this token, or one that ends at 0. */
static rx_raw_mention mention_at(const job *j, size_t member, size_t example, size_t begin)
{
    const float *tags = j->tags[member * j->work.count + example];
    const rx_vocabulary *vocabulary = &j->ensemble->models[member]->vocabulary;
    size_t tag = (size_t)tags[begin], last = begin, n = j->work.tokens[example];
    if (!rx_bilou_is(tag, RX_BEGIN, RX_UNIT)) return (rx_raw_mention){0};
    while (last + 1 < n && rx_bilou_is((size_t)tags[last], RX_BEGIN, RX_INSIDE)) last++;
    const char *type =
        vocabulary->typed ? vocabulary->labels.words.at[rx_bilou_type(tag)].text : NULL;
    return (rx_raw_mention){.type = rx_word_of(type),
                            .placed = true,
                            .begin = (int64_t)begin,
                            .end = (int64_t)last + 1};
}

/* Mentions with more than half of the votes cannot overlap. */
static rx_raw_mention vote(const job *j, size_t example, size_t begin)
{
    size_t members = j->ensemble->members;
    for (size_t m = 0; m < members; m++) {
        rx_raw_mention one = mention_at(j, m, example, begin);
        size_t votes = 1;
        for (size_t n = m + 1; one.end && n < members; n++) {
            rx_raw_mention other = mention_at(j, n, example, begin);
            votes += other.end == one.end && rx_word_equal(other.type, one.type);
        }
        if (one.end && 2 * votes > members) return one;
    }
    return (rx_raw_mention){0};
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

/* Where the input gave text, offsets count its code points. */
static void place_in_text(rx_mention *m, const rx_sentence *s, rx_arena *arena)
{
    size_t begin = s->places[m->tokens.begin].begin, end = s->places[m->tokens.end - 1].end;
    m->given = (rx_span){(uint32_t)rx_code_points(s->text.text, begin),
                         (uint32_t)rx_code_points(s->text.text, end)};
    m->name = rx_tidy(rx_slice(s->text.text + begin, end - begin), arena);
}

static void add_mentions(const job *j, size_t example, rx_sentence *s, const rx_sentence *given)
{
    rx_raw_record raw = {.arena = j->arena, .tokens = {s->tokens, s->n_tokens}, .all_pairs = true};
    size_t count = 0;
    for (size_t t = 0; t < s->n_tokens; t++) count += vote(j, example, t).end > 0;
    bool within_limit = rx_raw_record_reserve(&raw, count, 0);
    for (size_t t = 0; within_limit && t < s->n_tokens; t++) {
        rx_raw_mention m = vote(j, example, t);
        if (m.end) rx_raw_record_add_mention(&raw, m);
    }
    rx_sentence made;
    rx_raw_record_finish(&made, &raw);
    s->error = made.error;
    s->n_mentions = made.n_mentions;
    s->mentions = made.mentions;
    s->n_pairs = made.n_pairs;
    s->pairs = made.pairs;
    s->all_pairs = true;
    s->labelled = false;
    if (!has_own_tags(given, j->arena)) s->ner = made.ner;
    for (size_t m = 0; s->places && m < s->n_mentions; m++)
        place_in_text(&s->mentions[m], s, j->arena);
}

static rx_status conclude(void *context, rx_error *err)
{
    (void)err;
    const job *j = context;
    for (size_t e = 0; e < j->work.count; e++) {
        ptrdiff_t i = j->examples[e].sentence - j->found;
        add_mentions(j, e, &j->found[i], &j->given[i]);
    }
    return RX_OK;
}

rx_status rx_tag(rx_ensemble_executors *taggers, rx_sentence *found, const rx_sentence *given,
                 size_t count, void (*tick)(void), rx_arena *arena, rx_error *err)
{
    job j = {taggers->ensemble,
             found,
             given,
             count,
             arena,
             .work = {.fetch = rx_fetch_listed, .tick = tick}};
    RX_TRY(rx_guard(arena, prepare, &j, err));
    for (size_t m = 0; m < j.ensemble->members; m++)
        RX_TRY(rx_executor_score(taggers->executors[m], (rx_mat){0}, j.tags + m * j.work.count,
                                 &j.work, err));
    return rx_guard(arena, conclude, &j, err);
}

const char *rx_taggers_type(const rx_ensemble *taggers, const rx_mention *m)
{
    return taggers->vocabulary->typed && m->type.text ? m->type.text : RX_UNTYPED_LABEL;
}

uint32_t rx_taggers_match(const rx_ensemble *taggers, const rx_mention *m, const rx_sentence *s)
{
    for (uint32_t i = 0; i < s->n_mentions; i++)
        if (memcmp(&m->tokens, &s->mentions[i].tokens, sizeof m->tokens) == 0 &&
            strcmp(rx_taggers_type(taggers, m), rx_taggers_type(taggers, &s->mentions[i])) == 0)
            return i;
    return RX_NO_ID;
}

rx_status rx_taggers_serve(const rx_ensemble *taggers, rx_model *model, rx_error *err)
{
    if (rx_ensemble_taggers(taggers) != taggers)
        return RX_FAIL(err, RX_EINPUT, "--tagger needs a model trained with --preset tagger");
    if (model->options.architecture == RX_TAGGER)
        return RX_FAIL(err, RX_EINPUT, "the model is itself a tagger; leave out --tagger");
    model->taggers = taggers;
    return RX_OK;
}
