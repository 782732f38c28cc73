#include "shards/corpus/offsets.h"

#include "shards/corpus/align.h"
#include "shards/corpus/names.h"
#include "shards/text/text.h"

#include <strings.h>
#include <uninorm.h>
#include <unistr.h>

enum {
    FEW_MENTIONS = 16, /* are each found by counting from the text's start */
    MOST_DRIFT = 16,   /* bytes */
    NEIGHBOURHOOD = 1024,
};

/* A unit is something to count, and a way to write the two ends. */
typedef enum {
    TOKENS = 1,
    POINTS,
    UTF16,
    BYTES,
    NO_RETURNS,
    COMPOSED,
    BLANKS,
    WORDS,
    MEASURES
} measure;
static const char *const measure_names[MEASURES] = {
    "another tokeniser's words",
    "tokens",
    "characters",
    "UTF-16 units",
    "bytes",
    "characters with CRLF as one",
    "composed characters",
    "words between spaces",
    "words and punctuation",
};

static const struct {
    int begin, end;
    const char *name;
} endings[] = {{0, 0, ", without their ends"},
               {0, 1, ", with their ends included"},
               {-1, -1, " from 1, without their ends"},
               {-1, 0, " from 1, with their ends included"}};
enum { ENDINGS = RX_COUNT(endings), FOREIGN_WORDS = 1 };
_Static_assert(MEASURES *ENDINGS == RX_OFFSET_UNITS, "every unit has a number");

const char *rx_unit_name(size_t unit)
{
    return measure_names[unit / ENDINGS];
}

const char *rx_unit_ends(size_t unit)
{
    return unit == FOREIGN_WORDS ? "" : endings[unit % ENDINGS].name;
}

/* A passage with the bytes of each thing that a measure counts in it. */
typedef struct {
    rx_passage *passage;
    measure measure;
    size_t ending;
    const rx_span *marks;
    size_t count;
} ruler;

static ruler make_ruler(rx_passage *p, measure counted)
{
    if (counted == TOKENS) return (ruler){p, counted, 0, p->tokens, p->n_tokens};
    rx_span *marks;
    size_t n = 0;
    if (counted >= BLANKS) {
        n = (counted == BLANKS ? rx_split_at_blanks : rx_tokenise)(&marks, p->text, p->arena);
        return (ruler){p, counted, 0, marks, n};
    }
    marks = RX_TAKE(p->arena, rx_span, p->text.size);
    ucs4_t composed = 0, c;
    for (uint32_t at = 0, end; at < p->text.size; at = end) {
        end = at + (uint32_t)u8_mbtouc(&c, (const uint8_t *)p->text.text + at, p->text.size - at);
        if (counted == COMPOSED && (composed = uc_composition(composed, c))) {
            marks[n - 1].end = end;
            continue;
        }
        composed = c;
        size_t units = counted == BYTES   ? end - at
                       : counted == UTF16 ? 1 + (end - at == 4)
                                          : counted != NO_RETURNS || c != '\r';
        while (units--) marks[n++] = (rx_span){at, end};
    }
    return (ruler){p, counted, 0, marks, n};
}

/* The bytes that the mention's offsets cover. They end at 0 if those lie outside the text. */
static rx_span covered(const ruler *r, const rx_raw_mention *m)
{
    int64_t begin = m->begin + endings[r->ending].begin;
    int64_t end = m->start_only ? begin + 1 : m->end + endings[r->ending].end;
    if (begin < 0 || begin >= end || end > (int64_t)r->count) return (rx_span){0, 0};
    rx_span span = {r->marks[begin].begin, r->marks[end - 1].end};
    size_t named = m->start_only ? rx_name_at(r->passage, span.begin, m->name) : 0;
    return named ? (rx_span){span.begin, (uint32_t)named} : span;
}

static rx_span trimmed(const rx_passage *p, rx_span span)
{
    rx_word inner = rx_trim(rx_slice(p->text.text + span.begin, span.end - span.begin));
    uint32_t begin = (uint32_t)(inner.text - p->text.text);
    return inner.size ? (rx_span){begin, begin + inner.size} : span;
}

static bool is_whole(const rx_passage *p, rx_span span)
{
    return span.end && !rx_splits_word(p->text, span.begin) && !rx_splits_word(p->text, span.end);
}

static bool is_named(const rx_raw_mention *m)
{
    return m->placed && m->name.text && !m->fault;
}

static bool spells_name(rx_passage *p, rx_span span, const rx_raw_mention *m)
{
    span = trimmed(p, span);
    return span.end && rx_name_at(p, span.begin, m->name) == span.end;
}

/* How many mentions a ruler explains: by their names, or if none has one, by clean edges. */
static size_t explained(const ruler *r, const rx_raw_record *raw, bool by_names)
{
    size_t count = 0;
    for (const rx_raw_mention *m = raw->mentions; m < raw->mentions + raw->n_mentions; m++) {
        if (by_names ? !is_named(m) : !m->placed) continue;
        rx_span span = covered(r, m), inner = trimmed(r->passage, span);
        count += by_names ? spells_name(r->passage, span, m) : is_whole(r->passage, inner);
    }
    return count;
}

/* Replaces *best with a ruler over this text that explains all names, or nine in ten. */
static void try_rulers(ruler *best, size_t *score, rx_passage *p, const rx_raw_record *raw,
                       size_t named)
{
    measure first = p->tokens ? TOKENS : POINTS, last = p->tokens ? TOKENS : WORDS;
    for (measure counted = first; counted <= last && *score < named; counted++)
        for (ruler r = make_ruler(p, counted); r.ending < ENDINGS; r.ending++) {
            size_t count = explained(&r, raw, true);
            if (count <= *score || (count < named && 10 * count < 9 * named)) continue;
            *best = r;
            *score = count;
        }
}

static const char *search_near(rx_passage *p, rx_span span, size_t reach, rx_word name,
                               const char **end)
{
    rx_word text = rx_passage_folded(p);
    size_t from = span.begin - rx_min(span.begin, reach), to = rx_min(span.end + reach, text.size);
    *end = text.text + to;
    return memmem(text.text + from, to - from, name.text, name.size);
}

/* Offsets that count the words of an unknown tokeniser, as for Chinese, say little. But where each
 * name occurs only once, no sooner than its offset, nothing more is needed. */
static bool count_foreign_words(rx_passage *p, rx_raw_record *raw)
{
    if (raw->tokens.at || raw->n_mentions != 2) return false;
    int64_t places[2];
    for (size_t i = 0; i < 2; i++) {
        const rx_raw_mention *m = &raw->mentions[i];
        if (!is_named(m) || !m->start_only || m->begin < 0) return false;
        const char *end, *hit = search_near(p, (rx_span){0, p->text.size}, 0, m->name, &end);
        if (!hit || (uint8_t)*hit < 0xE0 ||
            memmem(hit + 1, (size_t)(end - hit - 1), m->name.text, m->name.size))
            return false;
        places[i] = (int64_t)rx_code_points(p->text.text, (size_t)(hit - p->folded.text));
        if (places[i] < m->begin) return false;
    }
    if ((places[0] < places[1]) != (raw->mentions[0].begin < raw->mentions[1].begin)) return false;
    for (size_t i = 0; i < 2; i++) {
        rx_raw_mention *m = &raw->mentions[i];
        m->begin = places[i];
        m->end = m->begin + (int64_t)rx_code_points(m->name.text, m->name.size);
    }
    return true;
}

/* Where a text was tidied after its mentions were listed, as REBEL's were, the later offsets are a
 * few characters out. Moves the span to the nearest place of the name. */
static bool undo_drift(rx_span *span, const rx_passage *p, const rx_raw_mention *m)
{
    if (m->end - m->begin != (int64_t)rx_code_points(m->name.text, m->name.size)) return false;
    for (int whole = 1; whole >= 0; whole--)
        for (size_t step = 2; step <= 2 * MOST_DRIFT + 1; step++) {
            size_t at = step % 2 ? span->begin + step / 2 : span->begin - step / 2;
            rx_span there = {(uint32_t)at, (uint32_t)at + m->name.size};
            if (at > p->text.size || there.end > p->text.size ||
                memcmp(p->text.text + at, m->name.text, m->name.size) != 0 ||
                rx_splits_word(p->text, there.begin) || (whole && !is_whole(p, there)))
                continue;
            *span = there;
            return true;
        }
    return false;
}

static bool is_alias(rx_passage *p, rx_span span, const rx_raw_mention *m)
{
    if (m->start_only || !is_whole(p, span)) return false;
    rx_word text = rx_passage_folded(p), name = rx_fold(m->name, p->arena);
    span.end = (uint32_t)rx_min(span.end, span.begin + NEIGHBOURHOOD);
    size_t size = span.end - span.begin;
    if (memmem(name.text, name.size, text.text + span.begin, size) ||
        memmem(text.text + span.begin, size, name.text, name.size))
        return true;
    const char *end, *hit = search_near(p, span, NEIGHBOURHOOD, name, &end);
    uint32_t at = hit ? (uint32_t)(hit - text.text) : 0;
    return !hit || !is_whole(p, (rx_span){at, at + name.size});
}

/* Rewrites the mention's offsets, which `from` explains, in the unit of `to`. */
static void convert(rx_raw_mention *m, const ruler *from, const ruler *to, const rx_raw_record *raw,
                    rx_offset_findings *findings)
{
    rx_passage *p = from->passage;
    rx_span span = covered(from, m);
    if (m->name.text && !spells_name(p, span, m)) {
        if (raw->no_aliases && !memmem(p->text.text, rx_min(p->text.size, NEIGHBOURHOOD),
                                       m->name.text, m->name.size)) {
            m->fault = rx_arena_printf(p->arena, RX_NAME_NOT_FOUND ": '%.*s'", rx_shown(m->name),
                                       m->name.text);
            return;
        }
        uint32_t edge =
            m->begin < 0 ? 0 : p->text.size - (uint32_t)rx_min(p->text.size, m->name.size);
        rx_span near = span.end ? trimmed(p, span) : (rx_span){edge, edge};
        if (raw->all_pairs && to->measure == POINTS && undo_drift(&near, p, m)) {
            span = near;
            findings->moved++;
        } else if (span.end && !raw->no_aliases && is_alias(p, near, m)) {
            findings->aliases++;
        } else if (span.end) {
            rx_word text =
                rx_slice(p->text.text + span.begin,
                         m->start_only ? p->text.size - span.begin : span.end - span.begin);
            m->fault = rx_arena_printf(
                p->arena, "an entity's offsets contradict its name: they give '%.*s' for '%.*s'",
                rx_shown(text), text.text, rx_shown(m->name), m->name.text);
        }
    }
    if (!span.end || (from->measure == TOKENS && !m->start_only)) {
        m->begin += endings[from->ending].begin;
        m->end = m->start_only ? m->begin + 1 : m->end + endings[from->ending].end;
        rx_check_span(m, from->count, measure_names[from->measure], p->arena);
        return;
    }
    if ((raw->is_document || findings->unit) && to->measure == POINTS) span = trimmed(p, span);
    m->begin = rx_span_after(to->marks, to->count, span.begin);
    m->end = rx_span_after(to->marks, to->count, span.end - 1) + 1;
}

static rx_offset_findings measure_offsets(rx_raw_record *raw, size_t named)
{
    rx_passage text = {raw->arena, .text = raw->text}, tokens = {0};
    if (raw->tokens.at)
        tokens = rx_passage_of_tokens(raw->tokens.at, raw->tokens.count, raw->arena);
    if (!text.text.text) text.text = tokens.text;
    ruler stated = raw->tokens.at ? make_ruler(&tokens, TOKENS) : make_ruler(&text, POINTS);
    stated.ending = raw->inclusive;
    ruler best = stated;
    size_t score = explained(&stated, raw, named);
    if (named && raw->tokens.at) try_rulers(&best, &score, &tokens, raw, named);
    if (named && (!raw->is_document || !raw->tokens.at))
        try_rulers(&best, &score, &text, raw, named);
    if (!named && raw->from_browser && !raw->tokens.at) {
        ruler browser = make_ruler(&text, UTF16);
        if (browser.count != stated.count && explained(&browser, raw, false) >= score)
            best = browser;
    }
    if (score < named && count_foreign_words(&text, raw))
        return (rx_offset_findings){.unit = FOREIGN_WORDS};

    rx_offset_findings findings = {0};
    if (best.measure != stated.measure || best.ending != stated.ending)
        findings.unit = (size_t)best.measure * ENDINGS + best.ending;
    if (best.passage != stated.passage) { /* the tokens and their tags are of no use */
        raw->text = text.text;
        raw->tokens = raw->pos = raw->ner = (rx_words){0};
        raw->heads = NULL;
        stated = make_ruler(&text, POINTS);
    }
    for (rx_raw_mention *m = raw->mentions; m < raw->mentions + raw->n_mentions; m++)
        if (m->placed && !m->fault) convert(m, &best, &stated, raw, &findings);
    return findings;
}

/* The usual case, which needs no ruler: but for ASCII case, the name is exactly at its offsets. */
static bool is_plainly_right(const rx_raw_record *raw, const rx_raw_mention *m)
{
    int64_t end = m->end + raw->inclusive;
    rx_word name = m->name;
    if (m->begin < 0) return false;
    if (!raw->tokens.at) {
        size_t at = rx_byte_offset(raw->text, (size_t)m->begin);
        return at != SIZE_MAX && raw->text.size - at >= name.size &&
               strncasecmp(raw->text.text + at, name.text, name.size) == 0 &&
               (m->start_only || end - m->begin == (int64_t)rx_code_points(name.text, name.size));
    }
    if (m->start_only || end > (int64_t)raw->tokens.count) return false;
    size_t at = 0;
    for (int64_t t = m->begin; t < end; at += raw->tokens.at[t++].size + 1) {
        rx_word token = raw->tokens.at[t];
        if (at + token.size > name.size || (at && name.text[at - 1] != ' ') ||
            strncasecmp(name.text + at, token.text, token.size) != 0)
            return false;
    }
    return at == name.size + 1;
}

rx_offset_findings rx_check_offsets(rx_raw_record *raw)
{
    if (raw->error || (!raw->tokens.at && !raw->text.text)) return (rx_offset_findings){0};
    bool plain = raw->tokens.at || (!raw->is_document && !raw->from_browser);
    size_t named = 0;
    for (const rx_raw_mention *m = raw->mentions; m < raw->mentions + raw->n_mentions; m++)
        if (is_named(m)) {
            named++;
            plain = plain && (raw->tokens.at || named <= FEW_MENTIONS) && is_plainly_right(raw, m);
        }
    rx_offset_findings findings = {0};
    if (!plain) findings = measure_offsets(raw, named);
    for (rx_raw_mention *m = raw->mentions; plain && m < raw->mentions + raw->n_mentions; m++)
        m->end = m->start_only ? m->begin + (int64_t)rx_code_points(m->name.text, m->name.size)
                               : m->end + raw->inclusive;
    raw->inclusive = false;
    return findings;
}
