/* A tokenizer's stored form: a header, then each table, padded to 8 bytes. Little-endian. */
#include "shards/text/tokenizer/tables.h"

#include <stdlib.h>

#define MAGIC "rxpieces"
enum { VERSION = 1 };

typedef struct {
    char magic[8];
    uint32_t version;
    rx_piece_settings settings;
    uint8_t steps[RX_MOST_NORMALIZER_STEPS];
    uint32_t piece_nodes, raw_nodes, normalized_nodes, merges, added, map_units, map_text;
} stored_header;

_Static_assert(sizeof(stored_header) % 8 == 0, "the tables that follow must be aligned");

/* Goes through the tables in their stored order. With `bytes` NULL it only adds up their sizes. */
typedef struct {
    uint8_t *bytes;
    size_t size;
    bool copy; /* each table to its place */
} layout;

static const void *place(layout *l, const void *table, size_t count, size_t item)
{
    uint8_t *at = l->bytes ? l->bytes + l->size : NULL;
    l->size += rx_round_up(count * item, 8);
    if (at && l->copy && count) memcpy(at, table, count * item);
    return at ? at : table;
}

#define PLACE(l, table, count) ((table) = place(l, table, count, sizeof *(table)))

static void place_trie(layout *l, rx_trie *trie, size_t count)
{
    trie->count = count;
    PLACE(l, trie->nodes, count + 1);
    PLACE(l, trie->labels, count);
}

/* Points the tables at their places, and returns the size of the whole. */
static size_t lay_out(rx_piece_tables *t, const stored_header *h, layout l)
{
    size_t ids = h->settings.count;
    bool bpe = h->settings.model == RX_BYTE_BPE;
    l.size = sizeof *h;
    t->settings = h->settings;
    memcpy(t->normalizer.steps, h->steps, sizeof h->steps);
    place_trie(&l, &t->pieces, h->piece_nodes);
    place_trie(&l, &t->added_raw, h->raw_nodes);
    place_trie(&l, &t->added_normalized, h->normalized_nodes);
    PLACE(&l, t->added, t->n_added = h->added);
    PLACE(&l, t->scores, h->settings.model == RX_UNIGRAM ? ids : 0);
    PLACE(&l, t->byte_ids, bpe ? 256 : 0);
    PLACE(&l, t->merge_starts, bpe ? ids + 1 : 0);
    PLACE(&l, t->merges, t->n_merges = h->merges);
    PLACE(&l, t->normalizer.map.units, t->normalizer.map.n_units = h->map_units);
    PLACE(&l, t->normalizer.map.text, t->normalizer.map.text_size = h->map_text);
    return l.size;
}

static bool merges_are_sound(const rx_piece_tables *t)
{
    uint32_t ids = t->settings.count;
    bool sound = t->merge_starts[ids] == t->n_merges;
    for (size_t b = 0; b < 256; b++) sound &= (uint32_t)t->byte_ids[b] + 1 <= ids;
    for (size_t id = 0; id < ids; id++) sound &= t->merge_starts[id] <= t->merge_starts[id + 1];
    for (size_t m = 0; m < t->n_merges; m++) sound &= (uint32_t)t->merges[m].id < ids;
    return sound;
}

/* Whether cutting any word stays inside the tables, and gives only ids below the count. */
static bool is_sound(const rx_piece_tables *t)
{
    const rx_piece_settings *s = &t->settings;
    bool sound = s->model < RX_PIECE_MODELS && s->count <= RX_MOST_PIECE_IDS &&
                 (uint32_t)s->first < s->count && (uint32_t)s->last < s->count &&
                 (uint32_t)s->unknown < s->count && s->continuation < t->pieces.count;
    for (size_t i = 0; i < RX_MOST_NORMALIZER_STEPS; i++)
        sound &= t->normalizer.steps[i] < RX_NORMALIZER_STEPS;
    for (size_t i = 0; i < t->n_added; i++) sound &= (uint32_t)t->added[i].id < s->count;
    return sound && rx_trie_is_sound(&t->pieces, s->count) &&
           rx_trie_is_sound(&t->added_raw, t->n_added) &&
           rx_trie_is_sound(&t->added_normalized, t->n_added) &&
           (s->model != RX_BYTE_BPE || merges_are_sound(t));
}

static rx_status damaged(const char *name, rx_error *err)
{
    return RX_FAIL(err, RX_EINPUT, "%s: the tokenizer is damaged", name);
}

/* Takes over a tokenizer whose bytes are filled in. */
static rx_status check(rx_tokenizer **out, rx_tokenizer *tokenizer, const char *name, rx_error *err)
{
    if (!is_sound(&tokenizer->tables)) {
        free(tokenizer);
        return damaged(name, err);
    }
    *out = tokenizer;
    return RX_OK;
}

rx_status rx_tokenizer_pack(rx_tokenizer **out, const rx_piece_tables *tables, const char *name,
                            rx_error *err)
{
    *out = NULL;
    rx_piece_tables t = *tables;
    stored_header h = {.version = VERSION,
                       .settings = t.settings,
                       .piece_nodes = (uint32_t)t.pieces.count,
                       .raw_nodes = (uint32_t)t.added_raw.count,
                       .normalized_nodes = (uint32_t)t.added_normalized.count,
                       .merges = (uint32_t)t.n_merges,
                       .added = (uint32_t)t.n_added,
                       .map_units = (uint32_t)t.normalizer.map.n_units,
                       .map_text = (uint32_t)t.normalizer.map.text_size};
    memcpy(h.magic, MAGIC, sizeof h.magic);
    memcpy(h.steps, t.normalizer.steps, sizeof h.steps);

    size_t size = lay_out(&t, &h, (layout){0});
    rx_tokenizer *tokenizer = calloc(1, sizeof *tokenizer + size);
    if (!tokenizer) return RX_NO_MEMORY(err, name);
    memcpy(tokenizer->bytes, &h, sizeof h);
    tokenizer->size = lay_out(&t, &h, (layout){.bytes = tokenizer->bytes, .copy = true});
    tokenizer->tables = t;
    return check(out, tokenizer, name, err);
}

rx_status rx_tokenizer_parse(rx_tokenizer **out, rx_bytes bytes, const char *name, rx_error *err)
{
    *out = NULL;
    stored_header h;
    if (bytes.size < sizeof h) return damaged(name, err);
    memcpy(&h, bytes.data, sizeof h);
    if (memcmp(h.magic, MAGIC, sizeof h.magic) != 0) return damaged(name, err);
    if (h.version != VERSION)
        return RX_FAIL(err, RX_EINPUT, "%s: the tokenizer has version %u; this relix reads %d",
                       name, h.version, VERSION);
    rx_piece_tables t = {0};
    if (lay_out(&t, &h, (layout){0}) != bytes.size) return damaged(name, err);

    rx_tokenizer *tokenizer = malloc(sizeof *tokenizer + bytes.size);
    if (!tokenizer) return RX_NO_MEMORY(err, name);
    memcpy(tokenizer->bytes, bytes.data, bytes.size);
    tokenizer->size = lay_out(&t, &h, (layout){.bytes = tokenizer->bytes});
    tokenizer->tables = t;
    return check(out, tokenizer, name, err);
}

rx_bytes rx_tokenizer_bytes(const rx_tokenizer *tokenizer)
{
    return (rx_bytes){tokenizer->bytes, tokenizer->size};
}

rx_special_pieces rx_tokenizer_specials(const rx_tokenizer *tokenizer)
{
    const rx_piece_settings *s = &tokenizer->tables.settings;
    return (rx_special_pieces){s->first, s->last, s->unknown, s->count};
}

void rx_tokenizer_destroy(rx_tokenizer *tokenizer)
{
    free(tokenizer);
}
