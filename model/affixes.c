#include "model/affixes.h"

#include "base/guard.h"
#include "base/safetensors.h"
#include "shards/corpus/names.h"
#include "shards/text/text.h"

#include <stdlib.h>

enum {
    LONGEST_AFFIX = 48, /* bytes */
    /* An affix is kept if a mention cuts it off in one of so many of the words that have it. A
     * needless cut costs little, since a mention may have several tokens; a missing one is a miss.
     * A single cut may be an annotator's slip, so it counts for less. */
    ONE_IN = 100,
    SINGLE_ONE_IN = 10,
};

static const char *const keys[] = {"prefixes", "suffixes"};
static const char curly[] = "’";

static bool starts_character(char byte)
{
    return ((uint8_t)byte & 0xC0) != 0x80;
}

static rx_word part(rx_word text, size_t begin, size_t end)
{
    return rx_slice(text.text + begin, end - begin);
}

/* Composed, and with straight apostrophes. */
static rx_word usual_form(rx_word word, rx_arena *arena)
{
    word = rx_compose(word, arena);
    if (!memmem(word.text, word.size, curly, strlen(curly))) return word;
    char *copy = RX_TAKE(arena, char, word.size), *end = copy;
    for (size_t i = 0; i < word.size;) {
        bool is_curly =
            word.size - i >= strlen(curly) && !memcmp(word.text + i, curly, strlen(curly));
        *end++ = (char)(is_curly ? '\'' : word.text[i]);
        i += is_curly ? strlen(curly) : 1;
    }
    return rx_slice(copy, (size_t)(end - copy));
}

/* The affix that a cut before byte `at` leaves. */
static rx_word affix_at(rx_word word, size_t at, rx_affix_kind kind)
{
    return kind == RX_PREFIX ? part(word, 0, at) : part(word, at, word.size);
}

/* Sets cuts[i] if the word is to be cut before its byte i, and says whether it is anywhere. */
static bool mark_affixes(bool *cuts, rx_word word, const rx_affixes *affixes, rx_arena *arena)
{
    bool usual = rx_word_equal(word, usual_form(word, arena)), any = false;
    size_t reach = rx_min(word.size - 1, affixes->longest * (usual ? 1 : 3));
    for (rx_affix_kind kind = 0; kind < RX_AFFIX_KINDS; kind++)
        for (size_t size = 1; affixes->kinds[kind].words.count && size <= reach; size++) {
            size_t at = kind == RX_PREFIX ? size : word.size - size;
            if (!starts_character(word.text[at])) continue;
            rx_word affix = affix_at(word, at, kind);
            if (!usual) affix = usual_form(affix, arena);
            if (rx_table_find(&affixes->kinds[kind], affix.text, affix.size) != RX_NO_ID)
                any = cuts[at] = true;
        }
    return any;
}

/* Appends a word's tokens to those of a sentence, which has room for `most`. */
static void cut_word(rx_sentence *s, rx_span *places, size_t most, rx_span place,
                     const rx_affixes *affixes, rx_arena *arena)
{
    rx_word word = part(s->text, place.begin, place.end);
    bool *cuts = memset(RX_TAKE(arena, bool, word.size), 0, word.size);
    bool is_cut = mark_affixes(cuts, word, affixes, arena);
    for (uint32_t begin = 0, end = 1; end <= word.size; end++) {
        if (end < word.size && (!cuts[end] || s->n_tokens + 1 == most)) continue;
        rx_word token = (is_cut ? usual_form : rx_compose)(part(word, begin, end), arena);
        places[s->n_tokens] = (rx_span){place.begin + begin, place.begin + end};
        s->tokens[s->n_tokens++] = rx_copy(token, arena);
        begin = end;
    }
}

/* A mention's bytes in the text, without white space at either end. */
static rx_span bytes_of(const rx_mention *m, rx_word text)
{
    size_t end = rx_min(rx_byte_offset(text, m->given.end), text.size);
    rx_word inner = rx_trim(part(text, rx_min(rx_byte_offset(text, m->given.begin), end), end));
    uint32_t begin = (uint32_t)(inner.text - text.text);
    return (rx_span){begin, begin + inner.size};
}

/* The words of a sentence's text: none if it has no text, or more than a sentence may have. */
static size_t words_of(rx_span **words, const rx_sentence *s, rx_arena *arena)
{
    size_t count = s->text.text ? rx_tokenise(words, s->text, arena) : 0;
    return count <= RX_MOST_TOKENS ? count : 0;
}

/* The word that holds the byte or follows it, or else the last. */
static uint32_t word_at(const rx_span *words, size_t count, size_t byte)
{
    return (uint32_t)rx_min(rx_span_after(words, count, byte), count - 1);
}

static void cut_sentence(const rx_affixes *affixes, rx_sentence *s, rx_arena *arena)
{
    const rx_sentence given = *s;
    rx_span *words;
    size_t count = words_of(&words, s, arena), most = rx_min(s->text.size, RX_MOST_TOKENS);
    if (!count) return;
    rx_span *places = RX_TAKE(arena, rx_span, most);
    s->places = places;
    s->tokens = RX_TAKE(arena, rx_word, most);
    s->n_tokens = 0;
    for (size_t w = 0; w < count; w++)
        cut_word(s, places, most - (count - 1 - w), words[w], affixes, arena);
    s->pos = s->ner = NULL;
    s->heads = NULL;
    s->mentions = RX_TAKE(arena, rx_mention, s->n_mentions);
    for (size_t m = 0; m < s->n_mentions; m++) {
        rx_span bytes = bytes_of(&given.mentions[m], s->text);
        s->mentions[m] = given.mentions[m];
        s->mentions[m].tokens =
            (rx_span){word_at(places, s->n_tokens, bytes.begin),
                      word_at(places, s->n_tokens, rx_max(bytes.end, bytes.begin + 1) - 1) + 1};
    }
    rx_carry_context(s, &given, arena);
}

typedef struct {
    const rx_affixes *affixes;
    rx_sentence *sentence;
    rx_arena *arena;
} cutting;

static rx_status cut(void *context, rx_error *err)
{
    (void)err;
    const cutting *c = context;
    cut_sentence(c->affixes, c->sentence, c->arena);
    return RX_OK;
}

rx_status rx_affixes_cut(const rx_affixes *affixes, rx_sentence *sentence, rx_arena *arena,
                         rx_error *err)
{
    return rx_guard(arena, cut, &(cutting){affixes, sentence, arena}, err);
}

/* By byte of the text, and one more: 1 << RX_PREFIX where a mention starts, and 1 << RX_SUFFIX
 * where one ends. */
static const uint8_t *edges_of(const rx_sentence *s, rx_arena *arena)
{
    uint8_t *edges = memset(RX_TAKE(arena, uint8_t, s->text.size + 1), 0, s->text.size + 1);
    for (const rx_mention *m = s->mentions; m < s->mentions + s->n_mentions; m++) {
        rx_span bytes = bytes_of(m, s->text);
        edges[bytes.begin] |= 1 << RX_PREFIX;
        edges[bytes.end] |= 1 << RX_SUFFIX;
    }
    return edges;
}

void rx_carry_context(rx_sentence *to, const rx_sentence *from, rx_arena *arena)
{
    size_t size = to->context_size = from->context_size;
    if (!size) return;
    rx_span *words;
    size_t count = words_of(&words, from, arena);
    const uint8_t *edges = edges_of(from, arena);
    uint16_t *rows = RX_TAKE(arena, uint16_t, to->n_tokens * size);
    for (size_t w = 0, t = 0, row = 0; w < count; w++, row++) {
        for (; t < to->n_tokens && to->places[t].begin < words[w].end; t++)
            memcpy(rows + t * size, from->context + rx_min(row, from->n_tokens - 1) * size,
                   size * sizeof *rows);
        for (size_t at = words[w].begin + 1; at < words[w].end; at++) row += edges[at] != 0;
    }
    to->context = rows;
}

/* Strings, and how often each was met. */
typedef struct {
    rx_table strings;
    RX_ARRAY(uint64_t) counts;
} counter;

static rx_status add_count(counter *c, rx_word string, uint64_t count, rx_error *err)
{
    uint32_t id;
    RX_TRY(rx_table_add(&c->strings, &id, string.text, string.size, err));
    if (id == c->counts.count) RX_TRY(RX_PUSH(c->counts, err, 0));
    c->counts.at[id] += count;
    return RX_OK;
}

typedef struct {
    counter words;                /* of train, before any cut */
    counter cuts[RX_AFFIX_KINDS]; /* the affixes that its mentions cut off */
    bool any_text;
    rx_affixes *affixes;
    rx_table *vocabulary; /* or NULL */
    const rx_sentence *sentence;
    rx_arena scratch;
} learner;

/* Tokens show where their makers cut at an apostrophe, as in "Lene 's" and "l' Italie". Raw text
 * must be cut in the same places. */
static rx_status count_token(learner *l, rx_word token, rx_error *err)
{
    token = usual_form(token, &l->scratch);
    if (token.size < 2 || !memchr(token.text, '\'', token.size)) return RX_OK;
    bool suffix = token.text[0] == '\'', prefix = token.text[token.size - 1] == '\'';
    return add_count(suffix == prefix ? &l->words : &l->cuts[suffix ? RX_SUFFIX : RX_PREFIX], token,
                     1, err);
}

static rx_status count_sentence(void *context, rx_error *err)
{
    learner *l = context;
    const rx_sentence *s = l->sentence;
    rx_span *words;
    size_t count = words_of(&words, s, &l->scratch);
    for (size_t t = 0; !count && t < s->n_tokens; t++) RX_TRY(count_token(l, s->tokens[t], err));
    if (!count) return RX_OK;
    l->any_text = true;
    const uint8_t *edges = edges_of(s, &l->scratch);
    for (const rx_span *w = words; w < words + count; w++) {
        rx_word word = part(s->text, w->begin, w->end);
        RX_TRY(add_count(&l->words, usual_form(word, &l->scratch), 1, err));
        for (size_t at = 1; at < word.size; at++)
            for (rx_affix_kind kind = 0; edges[w->begin + at] && kind < RX_AFFIX_KINDS; kind++)
                if (edges[w->begin + at] >> kind & 1)
                    RX_TRY(add_count(&l->cuts[kind],
                                     usual_form(affix_at(word, at, kind), &l->scratch), 1, err));
    }
    return RX_OK;
}

static rx_status visit(void *context, const rx_sentence *sentence, rx_error *err)
{
    learner *l = context;
    l->sentence = sentence;
    rx_arena_reset(&l->scratch);
    return rx_guard(&l->scratch, count_sentence, l, err);
}

static rx_status add_affix(rx_affixes *affixes, rx_affix_kind kind, rx_word affix, rx_error *err)
{
    affixes->longest = rx_max(affixes->longest, affix.size);
    return rx_table_add(&affixes->kinds[kind], NULL, affix.text, affix.size, err);
}

static rx_status keep_affixes(learner *l, rx_affix_kind kind, rx_error *err)
{
    const counter *cuts = &l->cuts[kind];
    size_t count = cuts->counts.count;
    uint64_t *holders = RX_TAKE(&l->scratch, uint64_t, count); /* the words that have each */
    memset(holders, 0, count * sizeof *holders);
    for (size_t w = 0; w < l->words.counts.count; w++) {
        rx_word word = l->words.strings.words.at[w];
        for (size_t size = 1; size < word.size && size <= LONGEST_AFFIX; size++) {
            rx_word affix = affix_at(word, kind == RX_PREFIX ? size : word.size - size, kind);
            uint32_t id = rx_table_find(&cuts->strings, affix.text, affix.size);
            if (id != RX_NO_ID) holders[id] += l->words.counts.at[w];
        }
    }
    for (size_t i = 0; i < count; i++) {
        uint64_t made = cuts->counts.at[i];
        if (cuts->strings.words.at[i].size <= LONGEST_AFFIX &&
            holders[i] <= made * (made > 1 ? ONE_IN : SINGLE_ONE_IN))
            RX_TRY(add_affix(l->affixes, kind, cuts->strings.words.at[i], err));
    }
    return RX_OK;
}

static rx_status conclude(void *context, rx_error *err)
{
    learner *l = context;
    /* Little data may have no possessive at all, and then the usual convention holds. */
    RX_TRY(add_count(&l->cuts[RX_SUFFIX], rx_word_of("'s"), 1, err));
    for (rx_affix_kind kind = 0; kind < RX_AFFIX_KINDS; kind++) RX_TRY(keep_affixes(l, kind, err));
    for (size_t w = 0; l->vocabulary && l->any_text && w < l->words.counts.count; w++) {
        rx_sentence word = {.text = l->words.strings.words.at[w]};
        rx_arena_reset(&l->scratch);
        cut_sentence(l->affixes, &word, &l->scratch);
        for (const rx_word *t = word.tokens; t < word.tokens + word.n_tokens; t++)
            if (rx_lookup_word(l->vocabulary, *t) == RX_NO_ID)
                RX_TRY(rx_table_add(l->vocabulary, NULL, t->text, t->size, err));
    }
    return RX_OK;
}

static void free_counter(counter *c)
{
    rx_table_free(&c->strings);
    free(c->counts.at);
}

rx_status rx_affixes_learn(rx_affixes *affixes, rx_table *words, const rx_affixes *from,
                           const rx_dataset *data, rx_error *err)
{
    for (rx_affix_kind kind = 0; from && kind < RX_AFFIX_KINDS; kind++)
        for (size_t i = 0; i < from->kinds[kind].words.count; i++)
            RX_TRY(add_affix(affixes, kind, from->kinds[kind].words.at[i], err));
    learner l = {.affixes = affixes, .vocabulary = words};
    rx_status s = rx_dataset_each(data, RX_TRAIN, false, visit, &l, err);
    if (s == RX_OK) s = rx_guard(&l.scratch, conclude, &l, err);
    free_counter(&l.words);
    for (rx_affix_kind kind = 0; kind < RX_AFFIX_KINDS; kind++) free_counter(&l.cuts[kind]);
    rx_arena_free(&l.scratch);
    return s;
}

void rx_affixes_store(json_object *metadata, const rx_affixes *affixes)
{
    for (rx_affix_kind kind = 0; kind < RX_AFFIX_KINDS; kind++)
        if (affixes->kinds[kind].words.count)
            rx_metadata_set_table(metadata, keys[kind], &affixes->kinds[kind]);
}

rx_status rx_affixes_restore(rx_affixes *affixes, json_object *metadata, rx_error *err)
{
    for (rx_affix_kind kind = 0; kind < RX_AFFIX_KINDS; kind++) {
        rx_table *table = &affixes->kinds[kind];
        if (rx_json_get_text(metadata, keys[kind]))
            RX_TRY(rx_metadata_get_table(table, metadata, keys[kind], err));
        for (size_t i = 0; i < table->words.count; i++)
            affixes->longest = rx_max(affixes->longest, table->words.at[i].size);
    }
    return RX_OK;
}

void rx_affixes_free(rx_affixes *affixes)
{
    for (rx_affix_kind kind = 0; kind < RX_AFFIX_KINDS; kind++)
        rx_table_free(&affixes->kinds[kind]);
}
