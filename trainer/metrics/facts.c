#include "trainer/metrics/facts.h"

#include "shards/text/text.h"
#include "trainer/metrics/scorer_parts.h"

#include <stdlib.h>

typedef struct {
    const rx_scorer *scorer;
    const rx_sentence *gold;
    rx_findings found;
    size_t count; /* of mentions: the gold's, and then the found ones */
    bool typed;
    rx_arena *arena;
} comparison;

static const rx_mention *mention_at(const comparison *c, size_t i)
{
    size_t golds = c->gold->n_mentions;
    return i < golds ? &c->gold->mentions[i] : &c->found.mentions[i - golds];
}

/* A rejected sentence's spans are empty, and match nothing. */
static bool same_mention(const comparison *c, const rx_mention *a, const rx_mention *b, bool typed)
{
    if (typed && !rx_word_equal(a->type, b->type)) return false;
    if (c->gold->by_name) return a->name.size && rx_word_equal(a->name, b->name);
    return a->given.end && a->given.begin == b->given.begin && a->given.end == b->given.end;
}

/* For each mention, the first that matches it. */
static const uint32_t *representatives(const comparison *c, bool typed)
{
    uint32_t *first = RX_TAKE(c->arena, uint32_t, c->count);
    for (uint32_t i = 0; i < c->count; i++)
        for (first[i] = 0; first[i] < i; first[i]++)
            if (same_mention(c, mention_at(c, first[i]), mention_at(c, i), typed)) break;
    return first;
}

static int by_mentions_and_label(const void *left, const void *right)
{
    const rx_fact *a = left, *b = right;
    if (a->head != b->head) return a->head < b->head ? -1 : 1;
    if (a->tail != b->tail) return a->tail < b->tail ? -1 : 1;
    return rx_word_compare(a->label, b->label);
}

static rx_facts merged(rx_facts facts)
{
    qsort(facts.at, facts.count, sizeof *facts.at, by_mentions_and_label);
    rx_facts distinct = {.at = facts.at};
    for (const rx_fact *f = facts.at; f < facts.at + facts.count; f++) {
        if (!distinct.count || by_mentions_and_label(&distinct.at[distinct.count - 1], f))
            distinct.at[distinct.count++] = *f;
        rx_fact *kept = &distinct.at[distinct.count - 1];
        if (f->score > kept->score) kept->score = f->score;
        kept->asserted |= f->asserted;
        kept->gold |= f->gold;
    }
    return distinct;
}

static void add_relation(rx_facts *facts, const comparison *c, const uint32_t *first, rx_fact f)
{
    if (rx_scorer_is_negative(c->scorer, f.label)) return;
    uint32_t head = first[f.head], tail = first[f.tail];
    bool turn = head > tail && rx_scorer_is_symmetric(c->scorer, f.label);
    f.head = turn ? tail : head;
    f.tail = turn ? head : tail;
    facts->at[facts->count++] = f;
}

static rx_facts match_relations(const comparison *c, const uint32_t *first)
{
    const rx_sentence *gold = c->gold;
    size_t room = c->found.n_claims;
    for (size_t p = 0; p < gold->n_pairs; p++) room += gold->pairs[p].n_labels;
    rx_facts facts = {.at = RX_TAKE(c->arena, rx_fact, room)};
    for (const rx_pair *p = gold->pairs; p < gold->pairs + gold->n_pairs; p++)
        for (const rx_label *l = p->labels; l < p->labels + p->n_labels; l++)
            add_relation(&facts, c, first,
                         (rx_fact){l->reversed ? p->tail : p->head, l->reversed ? p->head : p->tail,
                                   l->name, .gold = true});
    for (size_t i = 0; i < c->found.n_claims; i++) {
        rx_fact claim = c->found.claims[i];
        claim.head += (uint32_t)gold->n_mentions;
        claim.tail += (uint32_t)gold->n_mentions;
        add_relation(&facts, c, first, claim);
    }
    return merged(facts);
}

/* A relation that no sentence holds is a miss, and its mentions are counted where they stand. */
static rx_facts match_mentions(const comparison *c, const uint32_t *first)
{
    rx_facts facts = {.at = RX_TAKE(c->arena, rx_fact, c->count)};
    for (size_t i = 0; !c->gold->unplaced && i < c->count; i++) {
        const rx_mention *m = mention_at(c, i);
        bool gold = i < c->gold->n_mentions;
        rx_word type = c->typed && m->type.text ? m->type : rx_word_of(RX_UNTYPED_LABEL);
        facts.at[facts.count++] =
            (rx_fact){first[i], first[i], type, gold ? 0 : m->score, !gold, gold};
    }
    return merged(facts);
}

rx_matched rx_match_facts(const rx_scorer *scorer, const rx_sentence *gold, rx_findings found,
                          rx_arena *arena)
{
    comparison c = {scorer, gold, found, gold->n_mentions + found.n_mentions, found.typed, arena};
    for (size_t m = 0; m < gold->n_mentions; m++) c.typed &= gold->mentions[m].type.text != NULL;
    const uint32_t *first = representatives(&c, c.typed);
    rx_facts strict = match_relations(&c, first);
    return (rx_matched){match_mentions(&c, first), strict,
                        c.typed ? match_relations(&c, representatives(&c, false)) : strict};
}

rx_status rx_fact_scorer_init(rx_fact_scorer *s, const char *negative, const rx_table *symmetric,
                              rx_error *err)
{
    RX_TRY(rx_scorer_create(&s->mentions, NULL, NULL, err));
    RX_TRY(rx_scorer_create(&s->strict, negative, symmetric, err));
    return rx_scorer_create(&s->untyped, negative, symmetric, err);
}

static rx_status count(rx_scorer *scorer, rx_facts facts, rx_error *err)
{
    for (const rx_fact *f = facts.at; f < facts.at + facts.count; f++)
        if (f->gold || f->asserted)
            RX_TRY(rx_scorer_count(scorer, f->label, f->gold, f->asserted, err));
    return RX_OK;
}

rx_status rx_fact_scorer_add(rx_fact_scorer *s, const rx_sentence *gold, const rx_matched *matched,
                             rx_error *err)
{
    s->sentences += !gold->unplaced;
    RX_TRY(count(s->mentions, matched->mentions, err));
    RX_TRY(count(s->strict, matched->strict, err));
    return count(s->untyped, matched->untyped, err);
}

/* With spans in question there is no fixed set of examples, and so no accuracy. */
static rx_status scores_of(json_object **out, rx_scorer *scorer, uint64_t sentences, rx_error *err)
{
    RX_TRY(rx_scorer_sentence_scores(scorer, out, err));
    json_object_object_del(*out, "unanswered");
    rx_json_set_count(*out, "examples", sentences);
    json_object_object_add(*out, "entities_given", json_object_new_boolean(false));
    return RX_OK;
}

rx_status rx_fact_scorer_scores(rx_fact_scorer *s, json_object **out, bool with_relations,
                                bool with_mentions, rx_error *err)
{
    RX_TRY(scores_of(out, with_relations ? s->strict : s->mentions, s->sentences, err));
    for (int i = 0; with_relations && i <= with_mentions; i++) {
        json_object *part;
        RX_TRY(scores_of(&part, i ? s->mentions : s->untyped, s->sentences, err));
        json_object_object_add(*out, i ? "entities" : "untyped", part);
    }
    return RX_OK;
}

void rx_fact_scorer_free(rx_fact_scorer *s)
{
    rx_scorer_destroy(s->mentions);
    rx_scorer_destroy(s->strict);
    rx_scorer_destroy(s->untyped);
}
