/* The names form a trie over words, which is kept as one hash table without any text. The key of a
 * run of words is a 64-bit hash of them, made from the key of the run that is one word shorter. The
 * table has the key of each name, and of each run that starts one. A sentence is walked from each
 * word until a key is missing: once as it is written, and once in lower case. */
#include "shards/kg/name_matcher.h"

#include "shards/kg/common_words.h"
#include "shards/text/text.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

/* Of two kinds that one name is given, the later in this list stands. */
typedef enum { NO_NAME, COMMON, NOT_AS_OPENER, USABLE, SHARED } name_kind;

typedef struct __attribute__((packed, aligned(4))) rx_name_slot {
    uint64_t key; /* 0 if the slot is empty */
    uint32_t entity : 28, kind : 3, continues : 1;
} slot;

_Static_assert(sizeof(slot) == RX_NAME_SLOT_BYTES, "a slot has no padding");

typedef struct rx_name_claim {
    uint64_t key;
    uint32_t entity;
} claim;

enum { MOST_WORDS_A_NAME = 32, PAGE = 4096 };

/* Words */

typedef struct {
    rx_span bytes;
    uint64_t hashes[2]; /* as written, and in lower case */
    uint32_t capitals;
    enum { GAP, SIGN, IDEOGRAPH, RUN } type;
} word;

static int type_of(UChar32 c)
{
    if (c < 0x80) {
        if ((unsigned)((c | 0x20) - 'a') < 26 || (unsigned)(c - '0') < 10) return RUN;
        return rx_is_blank((char)c) || c == '_' ? GAP : SIGN;
    }
    if (u_isUWhiteSpace(c)) return GAP;
    if (!(U_GET_GC_MASK(c) & (U_GC_L_MASK | U_GC_M_MASK | U_GC_ND_MASK))) return SIGN;
    int breaks = u_getIntPropertyValue(c, UCHAR_LINE_BREAK);
    bool unspaced = breaks == U_LB_IDEOGRAPHIC || breaks == U_LB_COMPLEX_CONTEXT ||
                    breaks == U_LB_CONDITIONAL_JAPANESE_STARTER;
    return unspaced ? IDEOGRAPH : RUN;
}

static void hash_word(word *w, rx_word text, bool is_ascii, rx_arena *arena)
{
    if (!is_ascii)
        text = rx_word_equal(text, rx_word_of("’")) ? rx_word_of("'") : rx_compose(text, arena);
    w->hashes[0] = w->hashes[1] = XXH3_64bits(text.text, text.size);
    if (!w->capitals) return;
    char room[64];
    if (is_ascii && text.size <= sizeof room) {
        for (size_t i = 0; i < text.size; i++) room[i] = (char)(text.text[i] | 0x20);
        text.text = room;
    } else {
        text = rx_fold(text, arena);
    }
    w->hashes[1] = XXH3_64bits(text.text, text.size);
}

/* Stops at `most` + 1 words. */
static size_t cut_words(word **out, rx_word text, size_t most, rx_arena *arena)
{
    word *words = *out = RX_TAKE(arena, word, rx_min(text.size, most + 1));
    size_t count = 0;
    for (uint32_t at = 0; at < text.size && count <= most;) {
        word w = {.bytes.begin = at};
        UChar32 all = 0, c;
        for (uint32_t next = at; at < text.size && (at == w.bytes.begin || w.type == RUN);
             at = next) {
            U8_NEXT_UNSAFE(text.text, next, c);
            int type = type_of(c);
            if (w.type == RUN && type != RUN) break;
            w.type = type;
            w.capitals += c < 0x80 ? (unsigned)(c - 'A') < 26 : u_isupper(c) != 0;
            all |= c;
        }
        if (w.type == GAP) continue;
        w.bytes.end = at;
        hash_word(&w, rx_slice(text.text + w.bytes.begin, at - w.bytes.begin), all < 0x80, arena);
        words[count++] = w;
    }
    return count;
}

/* The table */

static uint64_t extend(uint64_t key, uint64_t hash)
{
    return XXH3_64bits((uint64_t[]){key, hash}, 2 * sizeof key) | 1;
}

static size_t home_of(uint64_t key, size_t n_slots)
{
    return (size_t)((__uint128_t)key * n_slots >> 64);
}

/* The key's slot, or the empty one where it would be. */
static size_t probe(const slot *slots, size_t n_slots, uint64_t key)
{
    size_t at = home_of(key, n_slots);
    while (slots[at].key && slots[at].key != key) at = at + 1 < n_slots ? at + 1 : 0;
    return at;
}

/* Keeps a quarter of the slots empty, even after one more name. */
static rx_status make_room(rx_name_builder *b, rx_error *err)
{
    if (4 * (b->used + MOST_WORDS_A_NAME) <= 3 * b->n_slots) return RX_OK;
    size_t n_slots = b->n_slots + b->n_slots / 2 + 4096;
    /* The table is read at random, so it asks for huge pages. */
    size_t bytes = rx_round_up(n_slots * sizeof(slot), PAGE);
    slot *slots = aligned_alloc(PAGE, bytes);
    if (!slots) return RX_NO_MEMORY(err, "names");
    madvise(slots, bytes, MADV_HUGEPAGE);
    memset(slots, 0, bytes);
    for (const slot *old = b->slots; old && old < b->slots + b->n_slots; old++)
        if (old->key) slots[probe(slots, n_slots, old->key)] = *old;
    free(b->slots);
    b->slots = slots;
    b->n_slots = n_slots;
    return RX_OK;
}

/* Adding names */

static rx_word_class class_of(const word *w, rx_word name)
{
    rx_word text = rx_slice(name.text + w->bytes.begin, w->bytes.end - w->bytes.begin);
    if (w->type == IDEOGRAPH) return RX_OTHER_WORD;
    bool small_number = text.size == 2 && strspn(text.text, "0123456789") == 2;
    if (w->type == SIGN || small_number || rx_code_points(text.text, text.size) == 1)
        return RX_FUNCTION_WORD;
    return rx_class_of_word(text);
}

static bool is_common(name_kind *kind, const word *words, size_t count, rx_word name)
{
    size_t capitals = 0;
    bool has_everyday_word = false;
    for (size_t i = 0; i < count; i++) {
        rx_word_class class = class_of(&words[i], name);
        if (class == RX_OTHER_WORD && (count > 1 || words->type != IDEOGRAPH)) return false;
        has_everyday_word |= class == RX_EVERYDAY_WORD;
        capitals += words[i].capitals;
    }
    *kind = capitals > 1 ? USABLE : capitals && has_everyday_word ? NOT_AS_OPENER : COMMON;
    return true;
}

rx_status rx_name_builder_add(rx_name_builder *b, rx_word name, uint32_t entity, rx_arena *arena,
                              rx_error *err)
{
    if (entity >= RX_MOST_ENTITIES)
        return RX_FAIL(err, RX_EINPUT, "there are more than the limit of %d entities",
                       RX_MOST_ENTITIES);
    word *words;
    size_t count = cut_words(&words, name, MOST_WORDS_A_NAME, arena);
    if (!count || count > MOST_WORDS_A_NAME) return RX_OK;
    RX_TRY(make_room(b, err));
    name_kind kind = USABLE;
    bool common = !b->keep_common && is_common(&kind, words, count, name);
    uint64_t keys[MOST_WORDS_A_NAME];
    for (size_t i = 0; i < count; i++) {
        keys[i] = extend(i ? keys[i - 1] : 0, words[i].hashes[b->ignore_case && !common]);
        __builtin_prefetch(&b->slots[home_of(keys[i], b->n_slots)]);
    }
    slot *s = NULL;
    for (size_t i = 0; i < count; i++) {
        s = &b->slots[probe(b->slots, b->n_slots, keys[i])];
        b->used += !s->key;
        s->key = keys[i];
        s->continues |= i + 1 < count;
    }
    if (s->kind == NO_NAME) s->entity = entity;
    if (kind > s->kind) s->kind = kind;
    return s->entity == entity ? RX_OK : RX_PUSH(b->claims, err, (claim){s->key, entity});
}

static int by_key_and_entity(const void *a, const void *b)
{
    const claim *x = a, *y = b;
    if (x->key != y->key) return x->key < y->key ? -1 : 1;
    return (x->entity > y->entity) - (x->entity < y->entity);
}

/* Decides whose name a slot holds, given the sorted claims to it. */
static void award(slot *s, const claim *first, const claim *end, const uint32_t *weights)
{
    uint64_t total = weights[s->entity];
    for (const claim *c = first; c < end; c++) {
        if (c > first && c->entity == c[-1].entity) continue;
        total += weights[c->entity];
        if (weights[c->entity] > weights[s->entity]) s->entity = c->entity;
    }
    if (s->kind != COMMON && 10 * (uint64_t)weights[s->entity] < 9 * total) s->kind = SHARED;
}

rx_name_matcher rx_name_builder_settle(rx_name_builder *b, const uint32_t *weights)
{
    const claim *claims = b->claims.at;
    if (claims) qsort(b->claims.at, b->claims.count, sizeof *claims, by_key_and_entity);
    for (size_t first = 0, end = 0; claims && first < b->claims.count; first = end) {
        while (end < b->claims.count && claims[end].key == claims[first].key) end++;
        slot *s = &b->slots[probe(b->slots, b->n_slots, claims[first].key)];
        award(s, claims + first, claims + end, weights);
    }
    rx_name_matcher m = {b->slots, b->n_slots, 0, 0, 0};
    for (slot *s = b->slots; s && s < b->slots + b->n_slots; s++) {
        if (s->kind != NO_NAME && !weights[s->entity]) s->kind = NO_NAME;
        m.names += s->kind != NO_NAME;
        m.common += s->kind == COMMON;
        m.shared += s->kind == SHARED;
    }
    return m;
}

void rx_name_builder_free(rx_name_builder *b)
{
    free(b->slots);
    free(b->claims.at);
    *b = (rx_name_builder){0};
}

/* Matching */

/* The names that start at one word. */
typedef struct {
    uint32_t lengths;                     /* bit n - 1 is set if one has n words */
    const slot *names[MOST_WORDS_A_NAME]; /* by that bit; the others are not set */
} candidates;

static const slot *find_key(const rx_name_matcher *m, uint64_t key)
{
    return &m->slots[probe(m->slots, m->n_slots, key)];
}

/* Of two names with the same words, the one in the text's own case stands. */
static void walk(candidates *found, const rx_name_matcher *m, const word *words, size_t count)
{
    found->lengths = 0;
    bool has_capital = false;
    for (int lower = 0; lower <= has_capital; lower++) {
        uint64_t key = 0;
        for (size_t i = 0; i < count; i++) {
            has_capital |= words[i].capitals > 0;
            const slot *s = find_key(m, key = extend(key, words[i].hashes[lower]));
            if (s->kind != NO_NAME && !(found->lengths >> i & 1)) {
                found->lengths |= 1U << i;
                found->names[i] = s;
            }
            if (!s->continues) break;
        }
    }
}

/* A name that stands in the sentence, if no longer one overlaps it. */
typedef struct {
    const slot *name; /* NULL if none starts at this word */
    uint32_t length;
} choice;

/* Chooses among all candidates, longest first. `lengths` has the bits of all of theirs. */
static void choose(choice *chosen, const candidates *found, const word *words, size_t count,
                   uint32_t lengths, rx_match_counts *counts, rx_arena *arena)
{
    bool *taken = memset(RX_TAKE(arena, bool, count), 0, count);
    size_t opener = 0;
    while (opener < count && words[opener].type == SIGN) opener++;
    for (uint32_t length = MOST_WORDS_A_NAME; length; length--) {
        for (size_t i = 0; lengths >> (length - 1) & 1 && i < count; i++) {
            if (!(found[i].lengths >> (length - 1) & 1) || memchr(taken + i, true, length))
                continue;
            const slot *name = found[i].names[length - 1];
            if (name->kind == COMMON || (name->kind == NOT_AS_OPENER && i <= opener)) {
                counts->common++;
                continue;
            }
            /* A shared name still covers its words, or a part of it would be matched instead. */
            memset(taken + i, true, length);
            counts->shared += name->kind == SHARED;
            if (name->kind != SHARED) chosen[i] = (choice){name, length};
        }
    }
}

/* False if there are too many entities. */
static bool pair_up(rx_matches *m, rx_arena *arena)
{
    /* Entities are numbered as they first appear, and the pair of a > b is at a(a - 1)/2 + b. */
    uint32_t latest[RX_MOST_ENTITIES_A_SENTENCE];
    size_t entities = 0, most = rx_min(m->n_mentions, RX_MOST_ENTITIES_A_SENTENCE);
    const rx_match *mentions = m->mentions;
    m->pairs = RX_TAKE(arena, rx_pair, most * most / 2);
    for (uint32_t i = 0; i < m->n_mentions; i++) {
        size_t own = 0;
        while (own < entities && mentions[latest[own]].entity != mentions[i].entity) own++;
        if (own == RX_MOST_ENTITIES_A_SENTENCE) return false;
        for (size_t other = 0; other < entities; other++) {
            if (other == own) continue;
            size_t a = rx_max(own, other);
            rx_pair *pair = &m->pairs[a * (a - 1) / 2 + rx_min(own, other)];
            if (own == entities ||
                mentions[i].words.begin - mentions[latest[other]].words.end <
                    mentions[pair->tail].words.begin - mentions[pair->head].words.end)
                *pair = (rx_pair){.head = latest[other], .tail = i};
        }
        latest[own] = i;
        entities += own == entities;
    }
    m->n_pairs = entities * (entities - 1) / 2;
    return true;
}

rx_matches rx_name_matcher_find(const rx_name_matcher *m, rx_word sentence, rx_match_counts *counts,
                                rx_arena *arena)
{
    rx_matches matches = {0};
    word *words;
    size_t count = cut_words(&words, sentence, RX_MOST_TOKENS, arena);
    counts->crowded += count > RX_MOST_TOKENS;
    if (count > RX_MOST_TOKENS || !m->n_slots) return matches;

    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&m->slots[home_of(extend(0, words[i].hashes[0]), m->n_slots)]);
    candidates *found = RX_TAKE(arena, candidates, count);
    uint32_t lengths = 0;
    for (size_t i = 0; i < count; lengths |= found[i++].lengths)
        walk(&found[i], m, words + i, rx_min(count - i, MOST_WORDS_A_NAME));
    if (!lengths) return matches;

    choice *chosen = memset(RX_TAKE(arena, choice, count), 0, count * sizeof *chosen);
    choose(chosen, found, words, count, lengths, counts, arena);
    matches.mentions = RX_TAKE(arena, rx_match, count);
    for (uint32_t i = 0; i < count; i++) {
        if (!chosen[i].name) continue;
        uint32_t end = i + chosen[i].length;
        matches.mentions[matches.n_mentions++] = (rx_match){
            {words[i].bytes.begin, words[end - 1].bytes.end}, {i, end}, chosen[i].name->entity};
    }
    if (matches.n_mentions > RX_MOST_MENTIONS || !pair_up(&matches, arena)) {
        counts->crowded++;
        return (rx_matches){0};
    }
    counts->mentions += matches.n_mentions;
    return matches;
}

uint32_t rx_name_matcher_entity(const rx_name_matcher *m, rx_word text, rx_arena *arena)
{
    word *words;
    size_t count = cut_words(&words, text, MOST_WORDS_A_NAME, arena);
    if (!count || count > MOST_WORDS_A_NAME || !m->n_slots) return RX_NO_ID;
    candidates found;
    walk(&found, m, words, count);
    if (!(found.lengths >> (count - 1) & 1)) return RX_NO_ID;
    const slot *name = found.names[count - 1];
    return name->kind == SHARED ? RX_NO_ID : name->entity;
}
