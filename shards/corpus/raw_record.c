#include "shards/corpus/raw_record.h"

#include "shards/text/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_LINKS = RX_MOST_MENTIONS * RX_MOST_MENTIONS };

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

void rx_reject_bare(rx_raw_record *raw)
{
    rx_reject(raw, "the record marks no entities, so mentions or a tagger are needed");
}

static void reject_crowd(rx_raw_record *raw)
{
    rx_reject(raw, "the sentence has more than the limit of %d mentions", RX_MOST_MENTIONS);
}

bool rx_raw_record_reserve(rx_raw_record *raw, size_t mentions, size_t links)
{
    /* Formats that list pairs repeat their mentions, which are counted exactly once merged. */
    if (mentions > (size_t)16 * RX_MOST_MENTIONS) {
        reject_crowd(raw);
        return false;
    }
    if (links > MOST_LINKS) {
        rx_reject(raw, "the sentence has more than the limit of %d relations", MOST_LINKS);
        return false;
    }
    raw->mentions = RX_TAKE(raw->arena, rx_raw_mention, mentions);
    raw->links = RX_TAKE(raw->arena, rx_link, links);
    return true;
}

uint32_t rx_raw_record_add_mention(rx_raw_record *raw, rx_raw_mention mention)
{
    mention.name = rx_tidy(mention.name, raw->arena);
    mention.entity = rx_tidy(mention.entity, raw->arena);
    mention.type = rx_tidy(mention.type, raw->arena);
    raw->mentions[raw->n_mentions] = mention;
    return (uint32_t)raw->n_mentions++;
}

void rx_raw_record_add_link(rx_raw_record *raw, rx_link link)
{
    link.label = rx_tidy(link.label, raw->arena);
    raw->labelled |= link.label.text != NULL;
    raw->links[raw->n_links++] = link;
}

void rx_raw_record_pair(rx_raw_record *raw, rx_raw_mention head, rx_raw_mention tail, rx_word label)
{
    rx_raw_record_reserve(raw, 2, 1);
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

static bool fits_tokens(rx_raw_record *d, const rx_sentence *s, size_t count, const char *what)
{
    if (count != s->n_tokens)
        rx_reject(d, "an annotation does not match the tokens: %zu %s for %zu tokens", count, what,
                  s->n_tokens);
    return count == s->n_tokens;
}

static void annotate(rx_sentence *s, rx_raw_record *d)
{
    if (d->pos.at && fits_tokens(d, s, d->pos.count, "POS tags")) s->pos = d->pos.at;
    if (d->ner.at && fits_tokens(d, s, d->ner.count, "NER tags")) s->ner = d->ner.at;
    if (d->heads && fits_tokens(d, s, d->n_heads, "heads")) {
        const char *problem = rx_check_heads(d->heads, d->n_heads);
        if (problem) rx_reject(d, "%s", problem);
        s->heads = d->heads;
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

static bool same_mention(const rx_mention *a, const rx_mention *b)
{
    return a->tokens.begin == b->tokens.begin && a->tokens.end == b->tokens.end &&
           rx_word_equal(a->name, b->name) && rx_word_equal(a->entity, b->entity) &&
           rx_word_equal(a->type, b->type);
}

static bool comes_before(const rx_mention *a, const rx_mention *b)
{
    return a->tokens.begin != b->tokens.begin ? a->tokens.begin < b->tokens.begin
                                              : a->tokens.end < b->tokens.end;
}

/* Puts listed mentions in text order, or merges those that pairs repeat. The links follow. */
static void arrange_mentions(rx_sentence *s, rx_raw_record *d)
{
    rx_mention *old = s->mentions;
    uint32_t *moved = RX_TAKE(d->arena, uint32_t, d->n_mentions);
    s->mentions = RX_TAKE(d->arena, rx_mention, d->n_mentions);
    s->n_mentions = 0;
    for (size_t i = 0; i < d->n_mentions; i++) {
        uint32_t to = 0;
        if (d->all_pairs)
            for (size_t j = 0; j < d->n_mentions; j++)
                to += j < i ? !comes_before(&old[i], &old[j]) : comes_before(&old[j], &old[i]);
        else
            while (to < s->n_mentions && !same_mention(&s->mentions[to], &old[i])) to++;
        s->n_mentions = rx_max(s->n_mentions, to + 1);
        s->mentions[moved[i] = to] = old[i];
    }
    if (s->n_mentions > RX_MOST_MENTIONS) reject_crowd(d);
    for (rx_link *link = d->links; link < d->links + d->n_links; link++) {
        link->head = moved[link->head];
        link->tail = moved[link->tail];
        if (!d->all_pairs) continue;
        if (link->head == link->tail) rx_reject(d, "a relation joins a mention to itself");
        if (link->head > link->tail) *link = (rx_link){link->tail, link->head, link->label, true};
    }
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
static void make_pairs(rx_sentence *s, rx_raw_record *d, bool all)
{
    size_t n = s->n_mentions;
    s->pairs = RX_TAKE(d->arena, rx_pair, all ? n * (n - 1) / 2 : d->n_links);
    for (uint32_t head = 0; all && head < n; head++)
        for (uint32_t tail = head + 1; tail < n; tail++)
            s->pairs[s->n_pairs++] = (rx_pair){.head = head, .tail = tail};

    if (d->n_links > 1) qsort(d->links, d->n_links, sizeof *d->links, by_pair_and_label);
    rx_label *label = RX_TAKE(d->arena, rx_label, d->n_links);
    size_t p = 0;
    for (const rx_link *link = d->links; link < d->links + d->n_links; link++) {
        while (p < s->n_pairs && (s->pairs[p].head != link->head || s->pairs[p].tail != link->tail))
            p++;
        rx_pair *pair = &s->pairs[p];
        if (p == s->n_pairs) {
            *pair = (rx_pair){.head = link->head, .tail = link->tail};
            s->n_pairs++;
        }
        if (!link->label.text || (link > d->links && !by_pair_and_label(link - 1, link))) continue;
        if (!pair->n_labels++) pair->labels = label;
        *label++ = (rx_label){link->label, link->reversed};
    }
}

void rx_raw_record_finish(rx_sentence *s, rx_raw_record *d)
{
    if (!d->links) rx_raw_record_reserve(d, 0, 0);
    *s = (rx_sentence){.n_mentions = d->n_mentions};
    s->mentions = RX_TAKE(d->arena, rx_mention, d->n_mentions);
    for (size_t i = 0; i < d->n_mentions; i++) {
        const rx_raw_mention *m = &d->mentions[i];
        s->mentions[i] =
            (rx_mention){.name = m->name, .entity = m->entity, .type = m->type, .score = 1};
    }
    s->by_name = d->n_mentions > 0;
    for (size_t i = 0; i < d->n_mentions; i++) s->by_name &= !d->mentions[i].placed;
    if (d->all_pairs && d->n_mentions > RX_MOST_MENTIONS) reject_crowd(d);
    if (!d->error) rx_raw_record_align(s, d);
    if (!d->error) annotate(s, d);
    if (!d->error && (d->all_pairs || d->n_mentions > 2)) arrange_mentions(s, d);
    if (d->error) {
        rx_sentence_reject(s, d->error);
    } else if (!s->ner) {
        rx_tag_from_mentions(s, d->arena);
    }
    s->id = rx_tidy(d->id, d->arena);
    s->all_pairs = d->all_pairs && !d->error;
    s->labelled = d->labelled;
    make_pairs(s, d, s->all_pairs);
}
