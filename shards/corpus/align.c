#include "shards/corpus/align.h"

#include "shards/corpus/names.h"
#include "shards/text/text.h"

#include <inttypes.h>
#include <stdlib.h>

static bool check_length(rx_raw_record *raw, size_t tokens)
{
    if (!tokens) rx_reject(raw, "the sentence is empty");
    if (tokens > RX_MOST_TOKENS)
        rx_reject(raw, "the sentence is longer than the limit of %d tokens", RX_MOST_TOKENS);
    return !raw->error;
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

static rx_span place_by_offsets(const rx_passage *p, const rx_raw_record *raw, rx_raw_mention *m)
{
    rx_span span = {0, 0};
    if (raw->tokens.at) {
        if (rx_check_span(m, p->n_tokens, "tokens", raw->arena))
            span = (rx_span){p->tokens[m->begin].begin, p->tokens[m->end - 1].end};
    } else if (rx_check_span(m, rx_code_points(p->text.text, p->text.size), "characters",
                             raw->arena)) {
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

static const char *fault_of(const rx_raw_record *raw, const rx_link *link)
{
    const char *fault = raw->mentions[link->head].fault;
    return fault ? fault : raw->mentions[link->tail].fault;
}

/* Whether the record is of use without its faulty mentions. If it lists its mentions, the offsets
 * of all must be sound, since any two are an example. If it lists pairs, one of them must be,
 * or be a triple from a name to itself. */
static bool can_spare_faults(const rx_raw_record *raw)
{
    bool any_sound = false;
    for (const rx_raw_mention *m = raw->mentions; m < raw->mentions + raw->n_mentions; m++) {
        if (raw->all_pairs && m->fault && m->placed && !m->implied) return false;
        any_sound |= raw->all_pairs && !m->fault;
    }
    for (const rx_link *link = raw->links; link < raw->links + raw->n_links; link++) {
        const rx_raw_mention *head = &raw->mentions[link->head], *tail = &raw->mentions[link->tail];
        bool to_itself =
            head->implied && !head->fault && !tail->placed && rx_word_equal(head->name, tail->name);
        any_sound |= to_itself || !fault_of(raw, link);
    }
    return any_sound;
}

/* Drops the faulty mentions, with their spans if there are any, or else rejects the record. */
static void drop_faults(rx_raw_record *raw, rx_span *spans)
{
    const char *first = NULL;
    for (size_t i = 0; !first && i < raw->n_mentions; i++) first = raw->mentions[i].fault;
    if (first && !can_spare_faults(raw)) rx_reject(raw, "%s", first);
    if (!first || raw->error) return;

    /* moved[i] first says whether mention i stays, and then where. */
    uint32_t *moved = RX_TAKE(raw->arena, uint32_t, raw->n_mentions), mentions = 0, links = 0;
    for (size_t i = 0; i < raw->n_mentions; i++)
        moved[i] = !raw->mentions[i].fault && !raw->mentions[i].implied;
    for (const rx_link *link = raw->links; link < raw->links + raw->n_links; link++) {
        if (fault_of(raw, link)) {
            rx_raw_record_set_aside(raw, *link, fault_of(raw, link));
        } else {
            moved[link->head] = moved[link->tail] = true;
            raw->links[links++] = *link;
        }
    }
    for (size_t i = 0; i < raw->n_mentions; i++) {
        if (!moved[i]) continue;
        if (spans) spans[mentions] = spans[i];
        raw->mentions[moved[i] = mentions++] = raw->mentions[i];
    }
    raw->n_mentions = mentions;
    raw->n_links = links;
    for (rx_link *link = raw->links; link < raw->links + links; link++)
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
static rx_span given_span(const rx_passage *p, const rx_raw_record *raw, const rx_raw_mention *m,
                          rx_span bytes)
{
    if (m->placed && (raw->tokens.at || !raw->all_pairs))
        return (rx_span){(uint32_t)m->begin, (uint32_t)m->end};
    if (raw->tokens.at) return covering(p->tokens, p->n_tokens, bytes);
    return (rx_span){(uint32_t)rx_code_points(p->text.text, bytes.begin),
                     (uint32_t)rx_code_points(p->text.text, bytes.end)};
}

static void locate_in_text(rx_sentence *s, rx_raw_record *raw, bool all_placed)
{
    rx_passage p = {raw->arena, .text = raw->text};
    if (raw->tokens.at) {
        p = rx_passage_of_tokens(raw->tokens.at, raw->tokens.count, raw->arena);
    } else {
        s->text = raw->text;
        p.n_tokens = rx_tokenise(&p.tokens, p.text, raw->arena);
        if (!check_length(raw, p.n_tokens)) return;
    }
    rx_span *spans = RX_TAKE(raw->arena, rx_span, raw->n_mentions), *cut;
    for (size_t i = 0; i < raw->n_mentions; i++)
        spans[i] =
            raw->mentions[i].placed ? place_by_offsets(&p, raw, &raw->mentions[i]) : (rx_span){0};
    if (!all_placed) rx_place_names(spans, &p, raw);
    drop_faults(raw, spans);
    if (raw->error) return;
    s->n_tokens = cut_at_edges(&cut, &p, spans, raw->n_mentions);
    if (!check_length(raw, s->n_tokens)) return;

    if (s->text.text) s->places = cut;
    s->tokens = RX_TAKE(raw->arena, rx_word, s->n_tokens);
    copy_tokens(s, &p, cut);
    rx_copy_mentions(s, raw);
    for (size_t i = 0; i < raw->n_mentions; i++) {
        rx_mention *m = &s->mentions[i];
        m->tokens = covering(cut, s->n_tokens, spans[i]);
        m->given = given_span(&p, raw, &raw->mentions[i], spans[i]);
        if (m->tokens.begin >= m->tokens.end) rx_reject(raw, "an entity's span holds no token");
        if (!m->name.text) m->name = word_at(&p, spans[i]);
    }
}

/* Given tokens with given offsets need no search, and are never cut. */
static void locate_in_tokens(rx_sentence *s, rx_raw_record *raw)
{
    s->n_tokens = raw->tokens.count;
    s->tokens = raw->tokens.at;
    for (size_t i = 0; i < s->n_tokens; i++) s->tokens[i] = rx_compose(s->tokens[i], raw->arena);
    for (size_t i = 0; i < raw->n_mentions; i++)
        rx_check_span(&raw->mentions[i], s->n_tokens, "tokens", raw->arena);
    drop_faults(raw, NULL);
    if (raw->error) return;
    rx_copy_mentions(s, raw);
    for (size_t i = 0; i < raw->n_mentions; i++) {
        rx_mention *m = &s->mentions[i];
        m->tokens = m->given =
            (rx_span){(uint32_t)raw->mentions[i].begin, (uint32_t)raw->mentions[i].end};
        size_t length = m->tokens.end - m->tokens.begin;
        if (!m->name.text)
            m->name = rx_passage_of_tokens(s->tokens + m->tokens.begin, length, raw->arena).text;
    }
}

void rx_copy_mentions(rx_sentence *s, const rx_raw_record *raw)
{
    s->n_mentions = raw->n_mentions;
    s->mentions = RX_TAKE(raw->arena, rx_mention, raw->n_mentions);
    for (size_t i = 0; i < raw->n_mentions; i++) {
        const rx_raw_mention *m = &raw->mentions[i];
        s->mentions[i] =
            (rx_mention){.name = m->name, .entity = m->entity, .type = m->type, .score = 1};
    }
}

void rx_align(rx_sentence *s, rx_raw_record *raw)
{
    bool placed = true;
    for (size_t i = 0; i < raw->n_mentions; i++) placed &= raw->mentions[i].placed;
    if (!raw->tokens.at && !raw->text.text)
        rx_reject(raw, "the record has neither text nor tokens");
    if (raw->error || (raw->tokens.at && !check_length(raw, raw->tokens.count))) return;
    if (raw->tokens.at && placed)
        locate_in_tokens(s, raw);
    else
        locate_in_text(s, raw, placed);
}
