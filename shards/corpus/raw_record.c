#include "shards/corpus/raw_record.h"

#include "shards/corpus/align.h"
#include "shards/text/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Formats that list pairs repeat their mentions, which are counted exactly once merged. */
enum { MOST_LISTED = 16 * RX_MOST_MENTIONS, MOST_LINKS = RX_MOST_MENTIONS * RX_MOST_MENTIONS };

void rx_reject(rx_raw_record *raw, const char *format, ...)
{
    if (raw->error) return;
    char reason[512];
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    va_end(args);
    raw->error = rx_arena_text(raw->arena, reason, strlen(reason));
}

static void reject_crowd(rx_raw_record *raw)
{
    rx_reject(raw, "the sentence has more than the limit of %d mentions", RX_MOST_MENTIONS);
}

static bool within_limits(rx_raw_record *raw, size_t mentions, size_t links)
{
    if (mentions > MOST_LISTED) reject_crowd(raw);
    if (links > MOST_LINKS)
        rx_reject(raw, "the sentence has more than the limit of %d relations", MOST_LINKS);
    return mentions <= MOST_LISTED && links <= MOST_LINKS;
}

/* The `count` items, in an array with room for `needed`. */
static void *grown(void *items, size_t count, size_t *room, size_t needed, size_t item,
                   rx_arena *arena)
{
    if (items && needed <= *room) return items;
    *room = rx_max(needed, 2 * *room + 2);
    void *larger = rx_arena_take(arena, *room, item, _Alignof(rx_word));
    return items ? memcpy(larger, items, count * item) : larger;
}

static void make_room(rx_raw_record *raw, size_t mentions, size_t links)
{
    raw->mentions = grown(raw->mentions, raw->n_mentions, &raw->mention_room, mentions,
                          sizeof *raw->mentions, raw->arena);
    raw->links =
        grown(raw->links, raw->n_links, &raw->link_room, links, sizeof *raw->links, raw->arena);
}

bool rx_raw_record_reserve(rx_raw_record *raw, size_t mentions, size_t links)
{
    if (!within_limits(raw, mentions, links)) return false;
    make_room(raw, mentions, links);
    return true;
}

static rx_raw_mention tidied(rx_raw_mention mention, rx_arena *arena)
{
    mention.name = rx_tidy(mention.name, arena);
    mention.entity = rx_tidy(mention.entity, arena);
    mention.type = rx_tidy(mention.type, arena);
    mention.placed &= !mention.start_only || mention.name.text;
    return mention;
}

uint32_t rx_raw_record_add_mention(rx_raw_record *raw, rx_raw_mention mention)
{
    make_room(raw, raw->n_mentions + 1, 0);
    raw->mentions[raw->n_mentions] = tidied(mention, raw->arena);
    return (uint32_t)raw->n_mentions++;
}

void rx_raw_record_add_link(rx_raw_record *raw, rx_link link)
{
    link.label = rx_tidy(link.label, raw->arena);
    raw->labelled |= link.label.text != NULL;
    make_room(raw, 0, raw->n_links + 1);
    raw->links[raw->n_links++] = link;
}

void rx_raw_record_add_fact(rx_raw_record *raw, rx_raw_facts *facts, rx_raw_fact fact)
{
    rx_arena *arena = raw->arena;
    facts->at = grown(facts->at, facts->count, &facts->room, facts->count + 1, sizeof fact, arena);
    facts->at[facts->count++] = (rx_raw_fact){tidied(fact.head, arena), tidied(fact.tail, arena),
                                              rx_tidy(fact.label, arena), fact.reason};
}

void rx_raw_record_set_aside(rx_raw_record *raw, rx_link link, const char *reason)
{
    rx_raw_fact fact = {.label = link.label, .reason = reason};
    if (link.head != RX_NO_ID)
        *(link.reversed ? &fact.tail : &fact.head) = raw->mentions[link.head];
    if (link.tail != RX_NO_ID)
        *(link.reversed ? &fact.head : &fact.tail) = raw->mentions[link.tail];
    rx_raw_record_add_fact(raw, &raw->set_aside, fact);
}

void rx_raw_record_relate(rx_raw_record *raw, uint32_t head, uint32_t tail, rx_word label)
{
    rx_link link = {head, tail, label, false};
    if (head == RX_NO_ID || tail == RX_NO_ID)
        rx_raw_record_set_aside(raw, link, RX_NOT_LISTED);
    else if (!rx_trim(label).size)
        rx_raw_record_set_aside(raw, link, "a relation has no label");
    else
        rx_raw_record_add_link(raw, link);
}

void rx_raw_record_pair(rx_raw_record *raw, rx_raw_mention head, rx_raw_mention tail, rx_word label)
{
    rx_raw_record_add_mention(raw, head);
    rx_raw_record_add_mention(raw, tail);
    rx_raw_record_add_link(raw, (rx_link){0, 1, label, false});
}

const char *rx_check_heads(const uint32_t *heads, size_t n)
{
    uint16_t walk[RX_MOST_TOKENS + 1]; /* by token from 1: the walk that first reached it */
    memset(walk, 0, (n + 1) * sizeof *walk);
    for (size_t start = 1; start <= n; start++) {
        size_t at = start;
        while (at && !walk[at]) {
            walk[at] = (uint16_t)start;
            at = heads[at - 1];
            if (at > n) return "a dependency head is outside the sentence";
        }
        if (at && walk[at] == start) return "the dependency heads form a cycle";
    }
    return NULL;
}

static bool fits_tokens(rx_raw_record *raw, const rx_sentence *s, size_t count, const char *what)
{
    if (count != s->n_tokens)
        rx_reject(raw, "an annotation does not match the tokens: %zu %s for %zu tokens", count,
                  what, s->n_tokens);
    return count == s->n_tokens;
}

static void annotate(rx_sentence *s, rx_raw_record *raw)
{
    if (raw->pos.at && fits_tokens(raw, s, raw->pos.count, "POS tags")) s->pos = raw->pos.at;
    if (raw->ner.at && fits_tokens(raw, s, raw->ner.count, "NER tags")) s->ner = raw->ner.at;
    if (raw->heads && fits_tokens(raw, s, raw->n_heads, "heads")) {
        const char *problem = rx_check_heads(raw->heads, raw->n_heads);
        if (problem) rx_reject(raw, "%s", problem);
        s->heads = raw->heads;
    }
}

/* Where mentions overlap, the later one's type shows. */
void rx_tag_from_mentions(rx_sentence *s, rx_arena *arena)
{
    for (size_t m = 0; m < s->n_mentions; m++)
        if (!s->mentions[m].type.text) return;
    s->ner = RX_TAKE(arena, rx_word, s->n_tokens);
    for (size_t i = 0; i < s->n_tokens; i++) s->ner[i] = rx_slice("O", 1);
    for (const rx_mention *m = s->mentions; m < s->mentions + s->n_mentions; m++)
        for (size_t i = m->tokens.begin; i < m->tokens.end; i++) s->ner[i] = m->type;
}

static bool same_span(const rx_mention *a, const rx_mention *b)
{
    return a->tokens.begin == b->tokens.begin && a->tokens.end == b->tokens.end;
}

static bool same_mention(const rx_mention *a, const rx_mention *b)
{
    return same_span(a, b) && rx_word_equal(a->name, b->name) &&
           rx_word_equal(a->entity, b->entity) && rx_word_equal(a->type, b->type);
}

static bool comes_before(const rx_mention *a, const rx_mention *b)
{
    return a->tokens.begin != b->tokens.begin ? a->tokens.begin < b->tokens.begin
                                              : a->tokens.end < b->tokens.end;
}

/* Merges repeated mentions, and sets moved[i] to where mention i went. Listed mentions repeat if
 * their spans do, and the first one's type stands. */
static void merge_mentions(rx_sentence *s, uint32_t *moved, bool listed)
{
    size_t n = s->n_mentions;
    s->n_mentions = 0;
    for (size_t i = 0; i < n; i++) {
        uint32_t to = 0;
        while (to < s->n_mentions &&
               !(listed ? same_span : same_mention)(&s->mentions[to], &s->mentions[i]))
            to++;
        if (to == s->n_mentions) s->mentions[s->n_mentions++] = s->mentions[i];
        moved[i] = to;
    }
}

static void sort_mentions(rx_sentence *s, uint32_t *moved, size_t n_moved, rx_arena *arena)
{
    const rx_mention *old = s->mentions;
    uint32_t ranks[RX_MOST_MENTIONS] = {0};
    s->mentions = RX_TAKE(arena, rx_mention, s->n_mentions);
    for (size_t i = 0; i < s->n_mentions; i++) {
        for (size_t j = 0; j < s->n_mentions; j++) ranks[i] += comes_before(&old[j], &old[i]);
        s->mentions[ranks[i]] = old[i];
    }
    for (size_t i = 0; i < n_moved; i++) moved[i] = ranks[moved[i]];
}

/* Merges repeated mentions, and puts listed ones in text order. The links follow. */
static void arrange_mentions(rx_sentence *s, rx_raw_record *raw)
{
    uint32_t *moved = RX_TAKE(raw->arena, uint32_t, raw->n_mentions), kept = 0;
    merge_mentions(s, moved, raw->all_pairs);
    if (s->n_mentions > RX_MOST_MENTIONS) {
        reject_crowd(raw);
        return;
    }
    if (raw->all_pairs) sort_mentions(s, moved, raw->n_mentions, raw->arena);
    for (const rx_link *link = raw->links; link < raw->links + raw->n_links; link++) {
        uint32_t head = moved[link->head], tail = moved[link->tail];
        if (head == tail)
            rx_raw_record_set_aside(raw, *link, "a relation joins a mention to itself");
        else if (raw->all_pairs && head > tail)
            raw->links[kept++] = (rx_link){tail, head, link->label, !link->reversed};
        else
            raw->links[kept++] = (rx_link){head, tail, link->label, link->reversed};
    }
    raw->n_links = kept;
}

static int by_pair_and_label(const void *left, const void *right)
{
    const rx_link *a = left, *b = right;
    if (a->head != b->head) return a->head < b->head ? -1 : 1;
    if (a->tail != b->tail) return a->tail < b->tail ? -1 : 1;
    if (a->reversed != b->reversed) return a->reversed ? 1 : -1;
    return rx_word_compare(a->label, b->label);
}

/* Gathers the links into pairs; with `all`, into every pair of mentions. */
static void make_pairs(rx_sentence *s, rx_raw_record *raw, bool all)
{
    size_t n = s->n_mentions;
    s->pairs = RX_TAKE(raw->arena, rx_pair, all ? n * (n - 1) / 2 : raw->n_links);
    for (uint32_t head = 0; all && head < n; head++)
        for (uint32_t tail = head + 1; tail < n; tail++)
            s->pairs[s->n_pairs++] = (rx_pair){.head = head, .tail = tail};

    if (raw->n_links > 1) qsort(raw->links, raw->n_links, sizeof *raw->links, by_pair_and_label);
    rx_label *label = RX_TAKE(raw->arena, rx_label, raw->n_links);
    size_t p = 0;
    for (const rx_link *link = raw->links; link < raw->links + raw->n_links; link++) {
        while (p < s->n_pairs && (s->pairs[p].head != link->head || s->pairs[p].tail != link->tail))
            p++;
        rx_pair *pair = &s->pairs[p];
        if (p == s->n_pairs) {
            *pair = (rx_pair){.head = link->head, .tail = link->tail};
            s->n_pairs++;
        }
        if (!link->label.text || (link > raw->links && !by_pair_and_label(link - 1, link)))
            continue;
        if (!pair->n_labels++) pair->labels = label;
        *label++ = (rx_label){link->label, link->reversed};
    }
}

void rx_raw_record_finish(rx_sentence *s, rx_raw_record *raw)
{
    if (!within_limits(raw, raw->n_mentions, raw->n_links)) raw->n_mentions = raw->n_links = 0;
    make_room(raw, 0, 0);
    *s = (rx_sentence){.by_name = raw->n_mentions > 0};
    for (size_t i = 0; i < raw->n_mentions; i++) s->by_name &= !raw->mentions[i].placed;
    if (!raw->error) rx_align(s, raw);
    if (!raw->error) annotate(s, raw);
    if (!raw->error && (raw->all_pairs || raw->n_mentions > 2)) arrange_mentions(s, raw);
    if (raw->error) {
        rx_copy_mentions(s, raw);
        rx_sentence_reject(s, raw->error);
    } else if (!s->ner && (s->n_mentions || raw->all_pairs || !raw->set_aside.count)) {
        rx_tag_from_mentions(s, raw->arena);
    }
    s->id = rx_tidy(raw->id, raw->arena);
    s->scope = rx_tidy(raw->scope, raw->arena);
    s->all_pairs = raw->all_pairs && !raw->error;
    s->labelled = raw->labelled;
    make_pairs(s, raw, s->all_pairs);
}

rx_sentence rx_raw_fact_finish(const rx_raw_fact *fact, rx_arena *arena)
{
    rx_raw_record raw = {.arena = arena, .error = fact->reason, .labelled = true};
    rx_raw_record_pair(&raw, fact->head, fact->tail, fact->label);
    rx_sentence s;
    rx_raw_record_finish(&s, &raw);
    return s;
}
