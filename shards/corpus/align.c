#include "shards/corpus/align.h"

#include "shards/corpus/names.h"
#include "shards/text/text.h"

#include <inttypes.h>
#include <stdlib.h>

static bool check_length(rx_raw_record *d, size_t tokens)
{
    if (!tokens) rx_reject(d, "the sentence is empty");
    if (tokens > RX_MOST_TOKENS)
        rx_reject(d, "the sentence is longer than the limit of %d tokens", RX_MOST_TOKENS);
    return !d->error;
}

bool rx_check_span(rx_raw_mention *m, size_t size, const char *units, rx_arena *arena)
{
    if (!m->fault && (m->begin < 0 || m->begin >= m->end || m->end > (int64_t)size))
        m->fault = rx_arena_printf(arena,
                                   "an entity's span is empty or outside the sentence: [%" PRId64
                                   ", %" PRId64 ") in %zu %s",
                                   m->begin, m->end, size, units);
    return !m->fault;
}

/* The tokens that a span of bytes touches. */
static rx_span covering(const rx_span *tokens, size_t n, rx_span bytes)
{
    uint32_t last = rx_span_after(tokens, n, bytes.end - 1);
    return (rx_span){rx_span_after(tokens, n, bytes.begin),
                     last + (last < n && tokens[last].begin < bytes.end)};
}

static rx_span place_by_offsets(const rx_passage *p, const rx_raw_record *d, rx_raw_mention *m)
{
    rx_span span = {0, 0};
    if (d->tokens.at) {
        if (rx_check_span(m, p->n_tokens, "tokens", d->arena))
            span = (rx_span){p->tokens[m->begin].begin, p->tokens[m->end - 1].end};
    } else if (rx_check_span(m, rx_code_points(p->text.text, p->text.size), "characters",
                             d->arena)) {
        size_t begin = rx_byte_offset(p->text, (size_t)m->begin);
        size_t end = rx_byte_offset(p->text, (size_t)m->end);
        rx_word inner = rx_trim(rx_slice(p->text.text + begin, end - begin));
        span.begin = (uint32_t)(inner.text - p->text.text);
        span.end = span.begin + inner.size;
    }
    if (!m->fault && span.begin == span.end) {
        m->fault = "an entity's span holds nothing but white space";
        m->implied = true; /* a slip of the mouse, which a list of mentions can spare */
    }
    return span;
}

static const char *fault_of(const rx_raw_record *d, const rx_link *link)
{
    const char *fault = d->mentions[link->head].fault;
    return fault ? fault : d->mentions[link->tail].fault;
}

/* Whether the record is of use without its faulty mentions. If it lists its mentions, the offsets
 * of all must be sound, since any two are an example. If it lists pairs, one of them must be,
 * or be a triple from a name to itself. */
static bool can_spare_faults(const rx_raw_record *d)
{
    bool any_sound = false;
    for (const rx_raw_mention *m = d->mentions; m < d->mentions + d->n_mentions; m++) {
        if (d->all_pairs && m->fault && m->placed && !m->implied) return false;
        any_sound |= d->all_pairs && !m->fault;
    }
    for (const rx_link *link = d->links; link < d->links + d->n_links; link++) {
        const rx_raw_mention *head = &d->mentions[link->head], *tail = &d->mentions[link->tail];
        bool to_itself =
            head->implied && !head->fault && !tail->placed && rx_word_equal(head->name, tail->name);
        any_sound |= to_itself || !fault_of(d, link);
    }
    return any_sound;
}

/* Drops the faulty mentions, with their spans if there are any, or else rejects the record. */
static void drop_faults(rx_raw_record *d, rx_span *spans)
{
    const char *first = NULL;
    for (size_t i = 0; !first && i < d->n_mentions; i++) first = d->mentions[i].fault;
    if (first && !can_spare_faults(d)) rx_reject(d, "%s", first);
    if (!first || d->error) return;

    /* moved[i] first says whether mention i stays, and then where. */
    uint32_t *moved = RX_TAKE(d->arena, uint32_t, d->n_mentions), mentions = 0, links = 0;
    for (size_t i = 0; i < d->n_mentions; i++)
        moved[i] = !d->mentions[i].fault && !d->mentions[i].implied;
    for (const rx_link *link = d->links; link < d->links + d->n_links; link++) {
        if (fault_of(d, link)) {
            rx_raw_record_set_aside(d, *link, fault_of(d, link));
        } else {
            moved[link->head] = moved[link->tail] = true;
            d->links[links++] = *link;
        }
    }
    for (size_t i = 0; i < d->n_mentions; i++) {
        if (!moved[i]) continue;
        if (spans) spans[mentions] = spans[i];
        d->mentions[moved[i] = mentions++] = d->mentions[i];
    }
    d->n_mentions = mentions;
    d->n_links = links;
    for (rx_link *link = d->links; link < d->links + links; link++)
        *link = (rx_link){moved[link->head], moved[link->tail], link->label, link->reversed};
}

static int ascending(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

/* The tokens, cut at every edge of a mention. */
static size_t cut_at_edges(rx_span **out, const rx_passage *p, const rx_span *spans, size_t n)
{
    size_t n_edges = 0, count = 0, e = 0;
    uint32_t *edges = RX_TAKE(p->arena, uint32_t, 2 * n);
    for (size_t i = 0; i < n; i++) {
        edges[n_edges++] = spans[i].begin;
        edges[n_edges++] = spans[i].end;
    }
    qsort(edges, n_edges, sizeof *edges, ascending);
    rx_span *cut = *out = RX_TAKE(p->arena, rx_span, p->n_tokens + n_edges);
    for (size_t i = 0; i < p->n_tokens; i++) {
        rx_span rest = p->tokens[i];
        for (; e < n_edges && edges[e] < rest.end; e++) {
            if (edges[e] <= rest.begin) continue;
            cut[count++] = (rx_span){rest.begin, edges[e]};
            rest.begin = edges[e];
        }
        cut[count++] = rest;
    }
    return count;
}

static rx_word word_at(const rx_passage *p, rx_span span)
{
    rx_arena *arena = p->arena;
    rx_word given = rx_slice(p->text.text + span.begin, span.end - span.begin);
    return rx_compose(rx_copy(given, arena), arena);
}

/* Tokens that white space parts share one copy of the text, with NULs written between them. */
static void copy_tokens(rx_sentence *s, const rx_passage *p, const rx_span *cut)
{
    char *copy = rx_arena_text(p->arena, p->text.text, p->text.size);
    bool composed = rx_is_plainly_composed(p->text);
    for (size_t i = 0; i < s->n_tokens; i++) {
        if (composed && (i + 1 == s->n_tokens || cut[i].end < cut[i + 1].begin)) {
            copy[cut[i].end] = '\0';
            s->tokens[i] = rx_slice(copy + cut[i].begin, cut[i].end - cut[i].begin);
        } else {
            s->tokens[i] = word_at(p, cut[i]);
        }
    }
}

/* Listed mentions lose any white space that was marked with them, as found ones never have it. */
static rx_span given_span(const rx_passage *p, const rx_raw_record *d, const rx_raw_mention *m,
                          rx_span bytes)
{
    if (m->placed && (d->tokens.at || !d->all_pairs))
        return (rx_span){(uint32_t)m->begin, (uint32_t)m->end};
    if (d->tokens.at) return covering(p->tokens, p->n_tokens, bytes);
    return (rx_span){(uint32_t)rx_code_points(p->text.text, bytes.begin),
                     (uint32_t)rx_code_points(p->text.text, bytes.end)};
}

static void locate_in_text(rx_sentence *s, rx_raw_record *d, bool all_placed)
{
    rx_passage p = {d->arena, .text = d->text};
    if (d->tokens.at) {
        p = rx_passage_of_tokens(d->tokens.at, d->tokens.count, d->arena);
    } else {
        s->text = d->text;
        p.n_tokens = rx_tokenise(&p.tokens, p.text, d->arena);
        if (!check_length(d, p.n_tokens)) return;
    }
    rx_span *spans = RX_TAKE(d->arena, rx_span, d->n_mentions), *cut;
    for (size_t i = 0; i < d->n_mentions; i++)
        spans[i] = d->mentions[i].placed ? place_by_offsets(&p, d, &d->mentions[i]) : (rx_span){0};
    if (!all_placed) rx_place_names(spans, &p, d);
    drop_faults(d, spans);
    if (d->error) return;
    s->n_tokens = cut_at_edges(&cut, &p, spans, d->n_mentions);
    if (!check_length(d, s->n_tokens)) return;

    if (s->text.text) s->places = cut;
    s->tokens = RX_TAKE(d->arena, rx_word, s->n_tokens);
    copy_tokens(s, &p, cut);
    rx_copy_mentions(s, d);
    for (size_t i = 0; i < d->n_mentions; i++) {
        rx_mention *m = &s->mentions[i];
        m->tokens = covering(cut, s->n_tokens, spans[i]);
        m->given = given_span(&p, d, &d->mentions[i], spans[i]);
        if (m->tokens.begin >= m->tokens.end) rx_reject(d, "an entity's span holds no token");
        if (!m->name.text) m->name = word_at(&p, spans[i]);
    }
}

/* Given tokens with given offsets need no search, and are never cut. */
static void locate_in_tokens(rx_sentence *s, rx_raw_record *d)
{
    s->n_tokens = d->tokens.count;
    s->tokens = d->tokens.at;
    for (size_t i = 0; i < s->n_tokens; i++) s->tokens[i] = rx_compose(s->tokens[i], d->arena);
    for (size_t i = 0; i < d->n_mentions; i++)
        rx_check_span(&d->mentions[i], s->n_tokens, "tokens", d->arena);
    drop_faults(d, NULL);
    if (d->error) return;
    rx_copy_mentions(s, d);
    for (size_t i = 0; i < d->n_mentions; i++) {
        rx_mention *m = &s->mentions[i];
        m->tokens = m->given =
            (rx_span){(uint32_t)d->mentions[i].begin, (uint32_t)d->mentions[i].end};
        size_t length = m->tokens.end - m->tokens.begin;
        if (!m->name.text)
            m->name = rx_passage_of_tokens(s->tokens + m->tokens.begin, length, d->arena).text;
    }
}

void rx_copy_mentions(rx_sentence *s, const rx_raw_record *d)
{
    s->n_mentions = d->n_mentions;
    s->mentions = RX_TAKE(d->arena, rx_mention, d->n_mentions);
    for (size_t i = 0; i < d->n_mentions; i++) {
        const rx_raw_mention *m = &d->mentions[i];
        s->mentions[i] =
            (rx_mention){.name = m->name, .entity = m->entity, .type = m->type, .score = 1};
    }
}

void rx_align(rx_sentence *s, rx_raw_record *d)
{
    bool placed = true;
    for (size_t i = 0; i < d->n_mentions; i++) placed &= d->mentions[i].placed;
    if (!d->tokens.at && !d->text.text) rx_reject(d, "the record has neither text nor tokens");
    if (d->error || (d->tokens.at && !check_length(d, d->tokens.count))) return;
    if (d->tokens.at && placed)
        locate_in_tokens(s, d);
    else
        locate_in_text(s, d, placed);
}
