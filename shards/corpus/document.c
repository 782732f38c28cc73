#include "shards/corpus/document.h"

#include "shards/corpus/align.h"
#include "shards/corpus/index.h"
#include "shards/corpus/names.h"
#include "shards/text/sentences.h"
#include "shards/text/text.h"

#include <inttypes.h>
#include <stdio.h>

#define ACROSS "no sentence holds both entities of a relation"

static void find_sentences(rx_raw_record *doc)
{
    rx_word text = doc->text;
    if (!doc->lines_are_paragraphs) {
        doc->n_sentences = rx_cut_sentences(&doc->sentences, text, doc->arena);
        return;
    }
    doc->sentences = RX_TAKE(doc->arena, rx_span, text.size);
    for (uint32_t at = 0, end; at < text.size; at = end + 1) {
        const char *newline = memchr(text.text + at, '\n', text.size - at);
        end = newline ? (uint32_t)(newline - text.text) : text.size;
        rx_span *found;
        size_t n = rx_cut_sentences(&found, rx_slice(text.text + at, end - at), doc->arena);
        for (size_t i = 0; i < n; i++)
            doc->sentences[doc->n_sentences++] = (rx_span){at + found[i].begin, at + found[i].end};
    }
}

static bool has_sentences(rx_raw_record *doc)
{
    if (!doc->tokens.at && !doc->text.text)
        rx_reject(doc, "the record has neither text nor tokens");
    if (!doc->error && !doc->sentences) find_sentences(doc);
    if (doc->n_sentences > RX_MOST_SENTENCES)
        rx_reject(doc, "the document has more than the limit of %d sentences", RX_MOST_SENTENCES);
    if (!doc->n_sentences) rx_reject(doc, "the sentence is empty");
    return !doc->error;
}

/* The sentences' spans in the unit of the mentions' offsets. */
static rx_span *measure_sentences(const rx_raw_record *doc)
{
    if (doc->tokens.at) return doc->sentences;
    rx_span *places = RX_TAKE(doc->arena, rx_span, doc->n_sentences);
    for (uint32_t i = 0, at = 0, points = 0; i < doc->n_sentences; at = doc->sentences[i++].end) {
        rx_span bytes = doc->sentences[i];
        places[i].begin = points += rx_code_points(doc->text.text + at, bytes.begin - at);
        places[i].end = points +=
            rx_code_points(doc->text.text + bytes.begin, bytes.end - bytes.begin);
    }
    return places;
}

static bool has_place(const rx_raw_mention *m)
{
    return m->placed && m->begin >= 0;
}

/* Joins the sentences that a mention runs across. */
static void join_sentences(rx_raw_record *doc, rx_span *places)
{
    size_t n = doc->n_sentences, kept = 0;
    uint32_t *reach = memset(RX_TAKE(doc->arena, uint32_t, n), 0, n * sizeof *reach);
    for (const rx_raw_mention *m = doc->mentions; m < doc->mentions + doc->n_mentions; m++) {
        size_t first = has_place(m) && !m->fault ? rx_span_after(places, n, (size_t)m->begin) : n;
        size_t last = first < n ? rx_span_after(places, n, (size_t)m->end - 1) : n;
        if (last < n) reach[first] = (uint32_t)rx_max(reach[first], last);
    }
    for (size_t first = 0, last = 0; first < n; first = ++last) {
        for (size_t i = first; i <= last; i++) last = rx_max(last, reach[i]);
        places[kept] = (rx_span){places[first].begin, places[last].end};
        doc->sentences[kept++] = (rx_span){doc->sentences[first].begin, doc->sentences[last].end};
    }
    doc->n_sentences = kept;
}

static rx_raw_record *make_parts(const rx_raw_record *doc)
{
    rx_raw_record *parts = RX_TAKE(doc->arena, rx_raw_record, doc->n_sentences);
    for (size_t i = 0; i < doc->n_sentences; i++) {
        rx_span span = doc->sentences[i];
        parts[i] = (rx_raw_record){.arena = doc->arena,
                                   .id = doc->id,
                                   .scope = doc->scope,
                                   .all_pairs = doc->all_pairs && !doc->by_entity,
                                   .labelled = doc->labelled};
        if (doc->tokens.at)
            parts[i].tokens = (rx_words){doc->tokens.at + span.begin, span.end - span.begin};
        else
            parts[i].text =
                rx_copy(rx_slice(doc->text.text + span.begin, span.end - span.begin), doc->arena);
    }
    return parts;
}

/* Where a mention of the document went. */
typedef struct {
    uint32_t sentence, index; /* the former is RX_NO_ID if it is in none */
} destination;

static destination *deal_mentions(rx_raw_record *parts, rx_raw_record *doc, const rx_span *places)
{
    destination *to = RX_TAKE(doc->arena, destination, doc->n_mentions);
    for (size_t i = 0; i < doc->n_mentions; i++) {
        rx_raw_mention m = doc->mentions[i];
        size_t n = doc->n_sentences,
               s = has_place(&m) ? rx_span_after(places, n, (size_t)m.begin) : n;
        to[i] = (destination){RX_NO_ID, 0};
        if (s == n || m.begin < places[s].begin) continue;
        m.begin -= places[s].begin;
        m.end -= places[s].begin;
        to[i] = (destination){(uint32_t)s, rx_raw_record_add_mention(&parts[s], m)};
    }
    return to;
}

/* Within a sentence, too, a relation that is listed twice counts once. */
static bool is_repeat(rx_index *seen, const rx_raw_record *doc, const rx_link *link)
{
    const rx_raw_mention *head = &doc->mentions[link->reversed ? link->tail : link->head],
                         *tail = &doc->mentions[link->reversed ? link->head : link->tail];
    const char *key = rx_arena_printf(
        doc->arena, "%" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %.*s", head->begin, head->end,
        tail->begin, tail->end, (int)link->label.size, link->label.size ? link->label.text : "");
    size_t number = (size_t)(link - doc->links);
    return rx_index_add(seen, rx_word_of(key), number) != number;
}

static void deal_links(rx_raw_record *parts, rx_raw_record *doc, const destination *to)
{
    rx_index across = rx_index_make(doc->n_links, doc->arena);
    for (const rx_link *link = doc->links; link < doc->links + doc->n_links; link++) {
        destination head = to[link->head], tail = to[link->tail];
        if (head.sentence == RX_NO_ID || tail.sentence == RX_NO_ID)
            rx_raw_record_set_aside(doc, *link, "an entity of a relation is not in the text");
        else if (head.sentence == tail.sentence)
            rx_raw_record_add_link(&parts[head.sentence],
                                   (rx_link){head.index, tail.index, link->label, link->reversed});
        else if (!is_repeat(&across, doc, link))
            rx_raw_record_set_aside(doc, *link, ACROSS);
    }
}

/* A document's facts, by their two entities. */
typedef struct {
    rx_raw_record *doc;
    rx_index entities; /* gives an entity's first mention, which serves as its number */
    rx_index pairs;    /* gives the first fact of two such numbers */
    uint32_t *next;    /* by fact: another of the same pair, or RX_NO_ID */
    bool *held;
} fact_list;

static fact_list list_facts(rx_raw_record *doc)
{
    rx_arena *arena = doc->arena;
    size_t n = doc->facts.count;
    fact_list f = {doc, rx_index_make(doc->n_mentions, arena), rx_index_make(n, arena),
                   RX_TAKE(arena, uint32_t, n), memset(RX_TAKE(arena, bool, n), 0, n)};
    for (size_t i = 0; i < doc->n_mentions; i++)
        rx_index_add(&f.entities, doc->mentions[i].entity, i);
    for (uint32_t i = 0; i < n; i++) {
        rx_raw_fact *fact = &doc->facts.at[i];
        uint32_t head = rx_index_find(&f.entities, fact->head.entity);
        uint32_t tail = rx_index_find(&f.entities, fact->tail.entity);
        if (head != RX_NO_ID) fact->head = doc->mentions[head];
        if (tail != RX_NO_ID) fact->tail = doc->mentions[tail];
        fact->reason = head == RX_NO_ID || tail == RX_NO_ID ? RX_NOT_LISTED : ACROSS;
        uint32_t first = rx_index_add(&f.pairs, rx_index_key(head, tail, arena), i);
        f.next[i] = first == i ? RX_NO_ID : f.next[first];
        if (first != i) f.next[first] = i;
    }
    return f;
}

static int64_t distance(const rx_raw_mention *a, const rx_raw_mention *b)
{
    return a->begin < b->begin ? b->begin - a->end : a->begin - b->end;
}

static void add_pair(rx_raw_record *s, fact_list *f, uint32_t head, uint32_t tail,
                     const uint32_t *entities)
{
    uint32_t fact =
        rx_index_find(&f->pairs, rx_index_key(entities[head], entities[tail], s->arena));
    if (fact == RX_NO_ID) rx_raw_record_add_link(s, (rx_link){.head = head, .tail = tail});
    for (; fact != RX_NO_ID; fact = f->next[fact]) {
        rx_raw_record_add_link(s, (rx_link){head, tail, f->doc->facts.at[fact].label, false});
        f->held[fact] = true;
    }
}

static void pair_entities(rx_raw_record *s, fact_list *f)
{
    size_t n = s->n_mentions;
    if (n > RX_MOST_MENTIONS) return; /* the sentence will be rejected */
    uint32_t entities[RX_MOST_MENTIONS],
        first[RX_MOST_MENTIONS]; /* the entity's first mention here */
    for (uint32_t i = 0; i < n; i++) {
        entities[i] = rx_index_find(&f->entities, s->mentions[i].entity);
        for (first[i] = 0; entities[first[i]] != entities[i];) first[i]++;
    }
    rx_span *nearest = memset(RX_TAKE(s->arena, rx_span, n * n), 0, n * n * sizeof *nearest);
    for (uint32_t a = 0; a < n; a++)
        for (uint32_t b = 0; b < n; b++) {
            const rx_raw_mention *m = s->mentions;
            if (first[a] >= first[b] || entities[a] == RX_NO_ID || entities[b] == RX_NO_ID ||
                (m[a].begin == m[b].begin && m[a].end == m[b].end))
                continue;
            rx_span *best = &nearest[first[a] * n + first[b]];
            if (!best->end || distance(&m[a], &m[b]) < distance(&m[best->begin], &m[best->end]))
                *best = (rx_span){a, b};
        }
    for (const rx_span *pair = nearest; pair < nearest + n * n; pair++)
        if (pair->end) {
            add_pair(s, f, pair->begin, pair->end, entities);
            add_pair(s, f, pair->end, pair->begin, entities);
        }
}

static void deal_facts(rx_raw_record *parts, size_t n_parts, rx_raw_record *doc)
{
    fact_list f = list_facts(doc);
    for (size_t i = 0; i < n_parts; i++) pair_entities(&parts[i], &f);
    for (size_t i = 0; i < doc->facts.count; i++)
        if (!f.held[i]) rx_raw_record_add_fact(doc, &doc->set_aside, doc->facts.at[i]);
}

/* The only sentence of a text that is not cut. What it set aside stays with the text. */
static size_t leave_whole(rx_raw_record **out, const rx_raw_record *doc)
{
    *out = memcpy(RX_TAKE(doc->arena, rx_raw_record, 1), doc, sizeof *doc);
    (*out)->set_aside = (rx_raw_facts){0};
    return 1;
}

size_t rx_cut_document(rx_raw_record **out, rx_raw_record *doc)
{
    if (doc->id.size > FILENAME_MAX) {
        rx_reject(doc, "the document's id is longer than the limit of %d bytes", FILENAME_MAX);
        doc->id = doc->scope = rx_word_of(NULL);
    }
    if (!has_sentences(doc)) {
        deal_facts(NULL, 0, doc);
        return leave_whole(out, doc);
    }
    rx_span *places = measure_sentences(doc);
    if (!doc->tokens.at) join_sentences(doc, places);
    rx_raw_record *parts = *out = make_parts(doc);
    deal_links(parts, doc, deal_mentions(parts, doc, places));
    if (doc->by_entity) deal_facts(parts, doc->n_sentences, doc);
    rx_word id = rx_trim(doc->id);
    for (size_t i = 0; id.size && (doc->tokens.at || doc->n_sentences > 1) && i < doc->n_sentences;
         i++)
        parts[i].id =
            rx_word_of(rx_arena_printf(doc->arena, "%.*s#%zu", (int)id.size, id.text, i + 1));
    return doc->n_sentences;
}

size_t rx_cut_raw_text(rx_raw_record **out, uint32_t **offsets, rx_raw_record *text)
{
    size_t n = has_sentences(text) ? text->n_sentences : 1;
    *offsets = RX_TAKE(text->arena, uint32_t, n);
    **offsets = 0;
    if (n == 1) return leave_whole(out, text);
    const rx_span *places = measure_sentences(text);
    for (size_t i = 0; i < n; i++) (*offsets)[i] = places[i].begin;
    *out = make_parts(text);
    return n;
}
