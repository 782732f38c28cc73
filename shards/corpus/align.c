/* Finds a raw record's mentions in its sentence, and cuts the tokens to fit them. */
#include "shards/corpus/raw_record.h"

#include "shards/text/text.h"

#include <inttypes.h>
#include <stdlib.h>

enum { LONGEST_NAME = 4096 };

/* The sentence as one string, whether the file gave text or tokens. Spans here count bytes. */
typedef struct {
    rx_raw_record *raw;
    rx_word text, folded;
    rx_span *pieces; /* the tokens, before any is cut at the edge of a mention */
    size_t n_pieces;
} layout;

static bool check_length(rx_raw_record *d, size_t tokens)
{
    if (!tokens) rx_reject(d, "the sentence is empty");
    if (tokens > RX_MOST_TOKENS)
        rx_reject(d, "the sentence is longer than the limit of %d tokens", RX_MOST_TOKENS);
    return !d->error;
}

static bool check_span(rx_raw_record *d, const rx_raw_mention *m, size_t size, const char *unit)
{
    if (m->begin < 0 || m->begin >= m->end || m->end > (int64_t)size)
        rx_reject(d,
                  "an entity's span is empty or outside the sentence: [%" PRId64 ", %" PRId64
                  ") in %zu %s",
                  m->begin, m->end, size, unit);
    return !d->error;
}

/* Tokens with spaces between them. `pieces` may be NULL. */
static rx_word join(const rx_word *tokens, size_t n, rx_span *pieces, rx_arena *arena)
{
    size_t size = 0;
    for (size_t i = 0; i < n; i++) size += tokens[i].size + 1;
    char *text = RX_TAKE(arena, char, size);
    for (uint32_t i = 0, at = 0; i < n; at += tokens[i++].size + 1) {
        memcpy(text + at, tokens[i].text, tokens[i].size);
        text[at + tokens[i].size] = i + 1 < n ? ' ' : '\0';
        if (pieces) pieces[i] = (rx_span){at, at + tokens[i].size};
    }
    return rx_slice(text, size - 1);
}

/* The first piece that ends after the offset. */
static uint32_t piece_after(const rx_span *pieces, size_t n, uint32_t offset)
{
    size_t low = 0;
    while (low < n) {
        size_t middle = (low + n) / 2;
        if (pieces[middle].end > offset)
            n = middle;
        else
            low = middle + 1;
    }
    return (uint32_t)low;
}

/* The pieces that a span touches. */
static rx_span covering(const rx_span *pieces, size_t n, rx_span bytes)
{
    uint32_t last = piece_after(pieces, n, bytes.end - 1);
    return (rx_span){piece_after(pieces, n, bytes.begin),
                     last + (last < n && pieces[last].begin < bytes.end)};
}

/* What a match must keep clear of: the other entity, or failing that only its exact span. */
typedef struct {
    rx_span other;
    bool may_overlap;
} avoidance;

static bool is_clear(rx_span span, avoidance avoid)
{
    if (avoid.may_overlap) return span.begin != avoid.other.begin || span.end != avoid.other.end;
    return span.end <= avoid.other.begin || span.begin >= avoid.other.end;
}

static bool find_whole(rx_span *out, const layout *l, rx_word text, rx_word name, avoidance avoid)
{
    for (size_t i = 0; i < l->n_pieces; i++) {
        *out = (rx_span){l->pieces[i].begin, l->pieces[i].begin + name.size};
        if (out->end > text.size) break;
        if (text.text[out->begin] != *name.text || !is_clear(*out, avoid) ||
            memcmp(text.text + out->begin, name.text, name.size) != 0)
            continue;
        size_t last = piece_after(l->pieces, l->n_pieces, out->end - 1);
        if (last < l->n_pieces && l->pieces[last].end == out->end) return true;
    }
    return false;
}

static bool find_inside(rx_span *out, rx_word text, rx_word name, avoidance avoid)
{
    for (uint32_t from = 0;; from = avoid.may_overlap ? out->begin + 1 : avoid.other.end) {
        const char *hit = memmem(text.text + from, text.size - from, name.text, name.size);
        if (!hit) return false;
        *out = (rx_span){(uint32_t)(hit - text.text), (uint32_t)(hit - text.text) + name.size};
        if (is_clear(*out, avoid)) return true;
    }
}

/* At token boundaries, then ignoring case, then inside a token. The text is as it was given, so
 * the name is tried in both normal forms. */
static bool find(rx_span *out, layout *l, rx_word name, avoidance avoid)
{
    rx_arena *arena = l->raw->arena;
    if (name.size > LONGEST_NAME) return false;
    rx_word forms[] = {name, rx_decompose(name, arena)};
    size_t n_forms = rx_word_equal(forms[0], forms[1]) ? 1 : 2;
    for (int pass = 0; pass < 4; pass++) {
        bool fold = pass % 2, inside = pass / 2;
        if (fold && !l->folded.text) l->folded = rx_fold(l->text, arena);
        for (size_t i = 0; i < n_forms; i++) {
            rx_word text = fold ? l->folded : l->text;
            rx_word form = fold ? rx_fold(forms[i], arena) : forms[i];
            if (inside ? find_inside(out, text, form, avoid)
                       : find_whole(out, l, text, form, avoid))
                return true;
        }
    }
    return false;
}

static void place_by_name(rx_span *out, layout *l, rx_word name, rx_span other)
{
    rx_raw_record *d = l->raw;
    if (!name.text) {
        rx_reject(d, "an entity has neither offsets nor a name");
    } else if (!find(out, l, name, (avoidance){other, false}) &&
               !find(out, l, name, (avoidance){other, true})) {
        bool taken = find(out, l, name, (avoidance){0});
        rx_reject(d, "%s: '%.*s'",
                  taken ? "both entities have a name that is in the sentence only once"
                        : "an entity's name is not in the sentence",
                  rx_shown(name), name.text);
    }
}

static void place_by_offsets(rx_span *out, const layout *l, const rx_raw_mention *m)
{
    rx_raw_record *d = l->raw;
    if (d->tokens.at) {
        if (check_span(d, m, l->n_pieces, "tokens"))
            *out = (rx_span){l->pieces[m->begin].begin, l->pieces[m->end - 1].end};
    } else if (check_span(d, m, rx_code_points(l->text.text, l->text.size), "characters")) {
        size_t begin = rx_byte_offset(l->text, (size_t)m->begin);
        size_t end = rx_byte_offset(l->text, (size_t)m->end);
        rx_word inner = rx_trim(rx_slice(l->text.text + begin, end - begin));
        out->begin = (uint32_t)(inner.text - l->text.text);
        out->end = out->begin + inner.size;
    }
    if (out->begin == out->end) rx_reject(d, "an entity's span holds nothing but white space");
}

/* In each pair the longer name chooses first, since the shorter may be a part of it. */
static void place(rx_span *spans, layout *l)
{
    rx_raw_record *d = l->raw;
    memset(spans, 0, d->n_mentions * sizeof *spans);
    for (size_t i = 0; i < d->n_mentions && !d->error; i++)
        if (d->mentions[i].placed) place_by_offsets(&spans[i], l, &d->mentions[i]);
    for (const rx_link *link = d->links; link < d->links + d->n_links; link++) {
        bool swap = d->mentions[link->tail].name.size > d->mentions[link->head].name.size;
        uint32_t order[] = {swap ? link->tail : link->head, swap ? link->head : link->tail};
        for (int i = 0; i < 2 && !d->error; i++)
            if (!spans[order[i]].end)
                place_by_name(&spans[order[i]], l, d->mentions[order[i]].name, spans[order[!i]]);
    }
    for (size_t i = 0; i < d->n_mentions && !d->error; i++)
        if (!spans[i].end) place_by_name(&spans[i], l, d->mentions[i].name, (rx_span){0, 0});
}

static int ascending(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

/* The pieces, cut at every edge of a mention. */
static size_t cut_at_edges(rx_span **out, const layout *l, const rx_span *spans)
{
    rx_raw_record *d = l->raw;
    size_t n_edges = 0, count = 0, e = 0;
    uint32_t *edges = RX_TAKE(d->arena, uint32_t, 2 * d->n_mentions);
    for (size_t i = 0; i < d->n_mentions; i++) {
        edges[n_edges++] = spans[i].begin;
        edges[n_edges++] = spans[i].end;
    }
    qsort(edges, n_edges, sizeof *edges, ascending);
    rx_span *cut = *out = RX_TAKE(d->arena, rx_span, l->n_pieces + n_edges);
    for (size_t i = 0; i < l->n_pieces; i++) {
        rx_span rest = l->pieces[i];
        for (; e < n_edges && edges[e] < rest.end; e++) {
            if (edges[e] <= rest.begin) continue;
            cut[count++] = (rx_span){rest.begin, edges[e]};
            rest.begin = edges[e];
        }
        cut[count++] = rest;
    }
    return count;
}

static rx_word word_at(const layout *l, rx_span span)
{
    rx_arena *arena = l->raw->arena;
    rx_word given = rx_slice(l->text.text + span.begin, span.end - span.begin);
    return rx_compose(rx_copy(given, arena), arena);
}

/* Tokens that white space parts share one copy of the text, with NULs written between them. */
static void copy_tokens(rx_sentence *s, const layout *l, const rx_span *cut)
{
    char *copy = rx_arena_text(l->raw->arena, l->text.text, l->text.size);
    bool composed = rx_is_plainly_composed(l->text);
    for (size_t i = 0; i < s->n_tokens; i++) {
        if (composed && (i + 1 == s->n_tokens || cut[i].end < cut[i + 1].begin)) {
            copy[cut[i].end] = '\0';
            s->tokens[i] = rx_slice(copy + cut[i].begin, cut[i].end - cut[i].begin);
        } else {
            s->tokens[i] = word_at(l, cut[i]);
        }
    }
}

static rx_span given_span(const layout *l, const rx_raw_mention *m, rx_span bytes)
{
    if (m->placed) return (rx_span){(uint32_t)m->begin, (uint32_t)m->end};
    if (l->raw->tokens.at) return covering(l->pieces, l->n_pieces, bytes);
    return (rx_span){(uint32_t)rx_code_points(l->text.text, bytes.begin),
                     (uint32_t)rx_code_points(l->text.text, bytes.end)};
}

static void locate_in_text(rx_sentence *s, rx_raw_record *d)
{
    layout l = {.raw = d, .text = d->text, .n_pieces = d->tokens.count};
    if (d->tokens.at) {
        l.pieces = RX_TAKE(d->arena, rx_span, l.n_pieces);
        l.text = join(d->tokens.at, l.n_pieces, l.pieces, d->arena);
    } else {
        s->text = d->text;
        l.n_pieces = rx_tokenise(&l.pieces, l.text, d->arena);
        if (!check_length(d, l.n_pieces)) return;
    }
    rx_span *spans = RX_TAKE(d->arena, rx_span, d->n_mentions), *cut;
    place(spans, &l);
    if (d->error) return;
    s->n_tokens = cut_at_edges(&cut, &l, spans);
    if (!check_length(d, s->n_tokens)) return;

    if (s->text.text) s->places = cut;
    s->tokens = RX_TAKE(d->arena, rx_word, s->n_tokens);
    copy_tokens(s, &l, cut);
    for (size_t i = 0; i < d->n_mentions; i++) {
        rx_mention *m = &s->mentions[i];
        m->tokens = covering(cut, s->n_tokens, spans[i]);
        m->given = given_span(&l, &d->mentions[i], spans[i]);
        if (m->tokens.begin >= m->tokens.end) rx_reject(d, "an entity's span holds no token");
        if (!m->name.text) m->name = word_at(&l, spans[i]);
    }
}

/* Given tokens with given offsets need no search, and are never cut. */
static void locate_in_tokens(rx_sentence *s, rx_raw_record *d)
{
    s->n_tokens = d->tokens.count;
    s->tokens = d->tokens.at;
    for (size_t i = 0; i < s->n_tokens; i++) s->tokens[i] = rx_compose(s->tokens[i], d->arena);
    for (size_t i = 0; i < d->n_mentions; i++) {
        if (!check_span(d, &d->mentions[i], s->n_tokens, "tokens")) return;
        rx_mention *m = &s->mentions[i];
        m->tokens = m->given =
            (rx_span){(uint32_t)d->mentions[i].begin, (uint32_t)d->mentions[i].end};
        if (!m->name.text)
            m->name =
                join(s->tokens + m->tokens.begin, m->tokens.end - m->tokens.begin, NULL, d->arena);
    }
}

void rx_raw_record_align(rx_sentence *s, rx_raw_record *d)
{
    bool placed = true;
    for (size_t i = 0; i < d->n_mentions; i++) placed &= d->mentions[i].placed;
    if (!d->tokens.at && !d->text.text) rx_reject(d, "the record has neither text nor tokens");
    if (d->error || (d->tokens.at && !check_length(d, d->tokens.count))) return;
    (d->tokens.at && placed ? locate_in_tokens : locate_in_text)(s, d);
}
