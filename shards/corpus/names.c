#include "shards/corpus/names.h"

#include "shards/corpus/index.h"
#include "shards/text/text.h"

enum { LONGEST_NAME = 4096, MOST_HITS = RX_MOST_TOKENS };

rx_passage rx_passage_of_tokens(const rx_word *tokens, size_t n, rx_arena *arena)
{
    size_t size = 0;
    for (size_t i = 0; i < n; i++) size += tokens[i].size + 1;
    char *text = RX_TAKE(arena, char, size + 1);
    rx_span *spans = RX_TAKE(arena, rx_span, n);
    for (uint32_t i = 0, at = 0; i < n; at += tokens[i++].size + 1) {
        memcpy(text + at, tokens[i].text, tokens[i].size);
        text[at + tokens[i].size] = ' ';
        spans[i] = (rx_span){at, at + tokens[i].size};
    }
    size -= n > 0;
    text[size] = '\0';
    return (rx_passage){arena, rx_slice(text, size), spans, .n_tokens = n};
}

rx_word rx_passage_folded(rx_passage *p)
{
    if (!p->folded.text) p->folded = rx_fold(p->text, p->arena);
    return p->folded;
}

uint32_t rx_span_after(const rx_span *spans, size_t n, size_t offset)
{
    size_t low = 0;
    while (low < n) {
        size_t middle = (low + n) / 2;
        if (spans[middle].end > offset)
            n = middle;
        else
            low = middle + 1;
    }
    return (uint32_t)low;
}

/* Where the name ends if it starts at `at`, white space apart; else 0. */
static size_t end_of(rx_word text, size_t at, rx_word name)
{
    for (size_t i = 0; i < name.size; i++, at++) {
        if (i && at < text.size && (text.text[at] != name.text[i] || text.text[at] & 0x80)) {
            i = rx_past_space(name, i);
            at = rx_past_space(text, at);
        }
        if (at >= text.size || i >= name.size || text.text[at] != name.text[i]) return 0;
    }
    return at;
}

size_t rx_name_at(rx_passage *p, size_t offset, rx_word name)
{
    if (name.size > LONGEST_NAME) return 0;
    size_t end = end_of(p->text, offset, name);
    if (end) return end;
    rx_word text = rx_passage_folded(p);
    rx_arena mark = *p->arena;
    end = end_of(text, offset, rx_fold(name, p->arena));
    if (!end) end = end_of(text, offset, rx_fold(rx_decompose(name, p->arena), p->arena));
    rx_arena_rewind(p->arena, &mark);
    return end;
}

/* What a match keeps clear of. Each is tried in turn. */
typedef enum { LONGER_NAMES, PARTNER, PARTNERS_OWN_SPAN, NOTHING } clearance;

typedef struct {
    rx_passage *passage;
    const uint16_t *cover; /* by byte, the size of the longest name that stands on it; or NULL */
    rx_span partner;       /* the pair's other entity */
    clearance clear_of;
    bool open_ended;
} search;

static bool is_clear(const search *s, rx_span span)
{
    size_t size = span.end - span.begin;
    if (s->clear_of == LONGER_NAMES && s->cover[span.begin] > size && s->cover[span.end - 1] > size)
        return false;
    if (s->clear_of <= PARTNER) return span.end <= s->partner.begin || span.begin >= s->partner.end;
    return s->clear_of == NOTHING || span.begin != s->partner.begin || span.end != s->partner.end;
}

static bool find_whole(rx_span *out, const search *s, rx_word text, rx_word name)
{
    const rx_passage *p = s->passage;
    for (const rx_span *token = p->tokens; token < p->tokens + p->n_tokens; token++) {
        if (text.text[token->begin] != *name.text) continue;
        *out = (rx_span){token->begin, (uint32_t)end_of(text, token->begin, name)};
        if (!out->end || !is_clear(s, *out)) continue;
        size_t last = rx_span_after(p->tokens, p->n_tokens, out->end - 1);
        if (last < p->n_tokens && p->tokens[last].end == out->end) return true;
    }
    return false;
}

/* Moves *hit on to the next place that spells the name and splits no word. It starts zeroed. */
static bool next_hit(rx_span *hit, size_t *tries, rx_word text, rx_word name, bool open_ended)
{
    while ((*tries)++ < MOST_HITS) {
        size_t from = hit->end ? hit->begin + 1 : 0;
        const char *at = memmem(text.text + from, text.size - from, name.text, name.size);
        if (!at) break;
        *hit = (rx_span){(uint32_t)(at - text.text), (uint32_t)(at - text.text) + name.size};
        if (!rx_splits_word(text, hit->begin) && (open_ended || !rx_splits_word(text, hit->end)))
            return true;
    }
    return false;
}

static bool find_inside(rx_span *out, const search *s, rx_word text, rx_word name)
{
    for (int open_ended = 0; open_ended <= s->open_ended; open_ended++) {
        *out = (rx_span){0, 0};
        for (size_t tries = 0; next_hit(out, &tries, text, name, open_ended);)
            if (is_clear(s, *out)) return true;
    }
    return false;
}

/* At token boundaries, then ignoring case, then inside a token. The text is as it was given, so
 * the name is tried in both normal forms. */
static bool find(rx_span *out, const search *s, rx_word name)
{
    rx_arena *arena = s->passage->arena;
    rx_word forms[] = {name, rx_decompose(name, arena)};
    size_t n_forms = rx_word_equal(forms[0], forms[1]) ? 1 : 2;
    for (int pass = 0; pass < 4; pass++) {
        bool fold = pass % 2, inside = pass / 2;
        for (size_t i = 0; i < n_forms; i++) {
            rx_word text = fold ? rx_passage_folded(s->passage) : s->passage->text;
            rx_word form = fold ? rx_fold(forms[i], arena) : forms[i];
            if ((inside ? find_inside : find_whole)(out, s, text, form)) return true;
        }
    }
    return false;
}

static void place(rx_span *span, rx_raw_mention *m, search s)
{
    if (span->end || m->fault) return;
    if (!m->name.text) {
        m->fault = "an entity has neither offsets nor a name";
        return;
    }
    rx_span found;
    s.clear_of = s.cover ? LONGER_NAMES : PARTNER;
    while (s.clear_of <= NOTHING && (m->name.size > LONGEST_NAME || !find(&found, &s, m->name)))
        s.clear_of++;
    if (s.clear_of < NOTHING)
        *span = found;
    else
        m->fault = rx_arena_printf(
            s.passage->arena, "%s: '%.*s'",
            s.clear_of == NOTHING ? "both entities have a name that is in the sentence only once"
                                  : RX_NAME_NOT_FOUND,
            rx_shown(m->name), m->name.text);
}

static const uint16_t *cover_of(const rx_passage *p, const rx_raw_record *raw)
{
    size_t size = p->text.size;
    uint16_t *cover = memset(RX_TAKE(p->arena, uint16_t, size), 0, size * sizeof *cover);
    rx_index seen = rx_index_make(raw->n_mentions, p->arena);
    for (size_t i = 0; i < raw->n_mentions; i++) {
        rx_word name = raw->mentions[i].name;
        if (name.size > LONGEST_NAME || rx_index_add(&seen, name, i) != i) continue;
        rx_span hit = {0, 0};
        for (size_t tries = 0; next_hit(&hit, &tries, p->text, name, false);)
            for (size_t at = hit.begin; at < hit.end; at++)
                cover[at] = (uint16_t)rx_max(cover[at], name.size);
    }
    return cover;
}

/* In each pair the longer name chooses first, since the shorter may be a part of it. */
void rx_place_names(rx_span *spans, rx_passage *p, rx_raw_record *raw)
{
    rx_raw_mention *mentions = raw->mentions;
    search s = {.passage = p,
                .open_ended = raw->open_ended,
                .cover = raw->n_mentions > 2 ? cover_of(p, raw) : NULL};
    for (const rx_link *link = raw->links; link < raw->links + raw->n_links; link++) {
        bool swap = mentions[link->tail].name.size > mentions[link->head].name.size;
        uint32_t order[] = {swap ? link->tail : link->head, swap ? link->head : link->tail};
        for (int i = 0; i < 2; i++) {
            s.partner = spans[order[!i]];
            place(&spans[order[i]], &mentions[order[i]], s);
        }
    }
    s.partner = (rx_span){0, 0};
    for (size_t i = 0; i < raw->n_mentions; i++) place(&spans[i], &mentions[i], s);
}
