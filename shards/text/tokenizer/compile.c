#include "shards/text/text.h"
#include "shards/text/tokenizer/source.h"

#include <stdlib.h>

/* SentencePiece scores an unknown character this far below the worst piece. */
#define UNKNOWN_PENALTY 10.0

static int32_t find_piece(const rx_trie *trie, rx_word text)
{
    int32_t id = RX_NO_PIECE;
    size_t size = rx_trie_longest(trie, &id, 0, (const uint8_t *)text.text, text.size);
    return size == text.size ? id : RX_NO_PIECE;
}

/* `usual` are the piece's names in BERT and in RoBERTa. */
static rx_status find_special(int32_t *id, const rx_trie *all, rx_word name, const char *usual[2],
                              rx_error *err)
{
    *id = find_piece(all, name.text ? name : rx_word_of(usual[0]));
    if (*id == RX_NO_PIECE && !name.text) *id = find_piece(all, rx_word_of(usual[1]));
    if (*id != RX_NO_PIECE) return RX_OK;
    if (name.text)
        return RX_FAIL(err, RX_EINPUT, "the vocabulary lacks %.*s", rx_shown(name), name.text);
    return RX_FAIL(err, RX_EINPUT, "the vocabulary has neither %s nor %s", usual[0], usual[1]);
}

/* Counts the ids and finds the special ones. `all` gets every piece and added token. */
static rx_status compile_settings(rx_piece_settings *s, rx_trie *all,
                                  const rx_tokenizer_source *source, rx_arena *arena, rx_error *err)
{
    *s = (rx_piece_settings){.model = source->model,
                             .most_characters = source->most_characters,
                             .space_after_added = source->space_after_added};
    size_t count = source->n_pieces + source->n_added;
    rx_word *keys = RX_TAKE(arena, rx_word, count);
    for (size_t i = 0; i < count; i++) {
        keys[i] =
            i < source->n_pieces ? source->pieces[i] : source->added[i - source->n_pieces].text;
        if (keys[i].id >= s->count) s->count = keys[i].id + 1;
    }
    *all = rx_trie_build(keys, count, arena);
    RX_TRY(find_special(&s->first, all, source->first, (const char *[]){"[CLS]", "<s>"}, err));
    RX_TRY(find_special(&s->last, all, source->last, (const char *[]){"[SEP]", "</s>"}, err));
    rx_status status =
        find_special(&s->unknown, all, source->unknown, (const char *[]){"[UNK]", "<unk>"}, err);
    if (status == RX_OK || source->model != RX_BYTE_BPE) return status;
    s->unknown = s->last; /* bytes spell any text, so only an empty word needs it */
    return RX_OK;
}

/* Text must never become a special piece, so those are left out of every table that cuts it. */
static const bool *mark_specials(const rx_piece_settings *s, const rx_tokenizer_source *source,
                                 rx_arena *arena)
{
    bool *special = memset(RX_TAKE(arena, bool, s->count), 0, s->count);
    for (size_t i = 0; i < source->n_added; i++)
        special[source->added[i].text.id] |= source->added[i].special;
    special[s->first] = special[s->last] = special[s->unknown] = true;
    return special;
}

static rx_trie compile_pieces(const rx_tokenizer_source *source, const bool *special,
                              rx_arena *arena)
{
    rx_word *keys = RX_TAKE(arena, rx_word, source->n_pieces);
    size_t count = 0;
    for (size_t i = 0; source->model != RX_BYTE_BPE && i < source->n_pieces; i++)
        if (!special[source->pieces[i].id]) keys[count++] = source->pieces[i];
    return rx_trie_build(keys, count, arena);
}

static void compile_added(rx_piece_tables *t, const rx_tokenizer_source *source,
                          const bool *special, rx_arena *arena)
{
    rx_added_token *added = RX_TAKE(arena, rx_added_token, source->n_added);
    rx_word *raw = RX_TAKE(arena, rx_word, source->n_added);
    rx_word *normalized = RX_TAKE(arena, rx_word, source->n_added);
    size_t n_raw = 0, n_normalized = 0;
    for (size_t i = 0; i < source->n_added; i++) {
        const rx_source_token *token = &source->added[i];
        rx_word key = token->text;
        if (special[key.id] || key.size > RX_MOST_WORD_BYTES) continue;
        if (token->normalized) {
            rx_text_buffer buffers[2];
            const uint8_t *bytes = (const uint8_t *)key.text;
            rx_text text =
                rx_normalize(&t->normalizer, buffers, (rx_text){bytes, bytes + key.size});
            key = rx_copy(rx_slice((const char *)text.at, rx_text_size(text)), arena);
        }
        key.id = (uint32_t)t->n_added;
        *(token->normalized ? &normalized[n_normalized++] : &raw[n_raw++]) = key;
        added[t->n_added++] = (rx_added_token){(int32_t)token->text.id, token->whole_word,
                                               token->strip_left, token->strip_right, 0};
    }
    t->added = added;
    t->added_raw = rx_trie_build(raw, n_raw, arena);
    t->added_normalized = rx_trie_build(normalized, n_normalized, arena);
}

static rx_status compile_continuation(rx_piece_tables *t, rx_word prefix, rx_error *err)
{
    uint32_t *node = &t->settings.continuation;
    for (size_t i = 0; i < prefix.size; i++)
        if (!(*node = rx_trie_step(&t->pieces, *node, (uint8_t)prefix.text[i]))) {
            /* No piece continues a word, so walks must start where they find nothing: at a leaf. */
            *node = (uint32_t)t->pieces.count - 1;
            break;
        }
    return t->pieces.count > 1 ? RX_OK : RX_FAIL(err, RX_EINPUT, "the vocabulary has no pieces");
}

static void compile_scores(rx_piece_tables *t, const rx_tokenizer_source *source, rx_arena *arena)
{
    double *scores = RX_TAKE(arena, double, t->settings.count), worst = source->scores[0];
    memset(scores, 0, t->settings.count * sizeof *scores);
    for (size_t i = 0; i < source->n_pieces; i++) {
        scores[source->pieces[i].id] = source->scores[i];
        if (source->scores[i] < worst) worst = source->scores[i];
    }
    scores[t->settings.unknown] = worst - UNKNOWN_PENALTY;
    t->scores = scores;
}

/* GPT-2's files spell a byte as the Latin-1 character of that number if that is visible. The others
 * take the characters from U+0100 on, in order. */
static void compile_bytes(rx_piece_tables *t, const rx_trie *all, rx_arena *arena)
{
    int32_t *ids = RX_TAKE(arena, int32_t, 256);
    ucs4_t spare = 0x100;
    for (ucs4_t byte = 0; byte < 256; byte++) {
        bool visible = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
        uint8_t spelling[4];
        int size = u8_uctomb(spelling, visible ? byte : spare++, sizeof spelling);
        ids[byte] = find_piece(all, rx_slice((const char *)spelling, (size_t)size));
    }
    t->byte_ids = ids;
}

typedef struct {
    int32_t left;
    rx_merge merge;
} listed_merge;

/* Of a pair that is listed twice, the later rank counts, so it comes first. */
static int by_pair(const void *x, const void *y)
{
    const listed_merge *a = x, *b = y;
    if (a->left != b->left) return a->left - b->left;
    if (a->merge.right != b->merge.right) return a->merge.right - b->merge.right;
    return a->merge.rank < b->merge.rank ? 1 : -1;
}

static rx_status compile_merges(rx_piece_tables *t, const rx_tokenizer_source *source,
                                const rx_trie *all, const bool *special, rx_arena *arena,
                                rx_error *err)
{
    listed_merge *listed = RX_TAKE(arena, listed_merge, source->n_merges);
    size_t count = 0;
    for (uint32_t rank = 0; rank < source->n_merges; rank++) {
        rx_word left = source->merges[rank].left, right = source->merges[rank].right;
        const char *joined = rx_arena_printf(arena, "%.*s%.*s", (int)left.size, left.text,
                                             (int)right.size, right.text);
        listed_merge m = {find_piece(all, left),
                          {find_piece(all, right), find_piece(all, rx_word_of(joined)), rank}};
        if (m.left == RX_NO_PIECE || m.merge.right == RX_NO_PIECE || m.merge.id == RX_NO_PIECE)
            return RX_FAIL(err, RX_EINPUT,
                           "merge %u, '%.*s %.*s', needs a piece that the vocabulary lacks",
                           rank + 1, rx_shown(left), left.text, rx_shown(right), right.text);
        if (!special[m.merge.id]) listed[count++] = m;
    }
    qsort(listed, count, sizeof *listed, by_pair);

    uint32_t *starts = RX_TAKE(arena, uint32_t, t->settings.count + 1);
    rx_merge *merges = RX_TAKE(arena, rx_merge, count);
    size_t i = 0;
    for (int32_t left = 0; left <= (int32_t)t->settings.count; left++) {
        starts[left] = (uint32_t)t->n_merges;
        for (size_t first = i; i < count && listed[i].left == left; i++)
            if (i == first || listed[i].merge.right != listed[i - 1].merge.right)
                merges[t->n_merges++] = listed[i].merge;
    }
    t->merge_starts = starts;
    t->merges = merges;
    return RX_OK;
}

rx_status rx_tokenizer_compile(rx_piece_tables *out, const rx_tokenizer_source *source,
                               rx_arena *arena, rx_error *err)
{
    *out = (rx_piece_tables){.normalizer = source->normalizer};
    if (!source->n_pieces) return RX_FAIL(err, RX_EINPUT, "the vocabulary is missing or empty");
    rx_trie all;
    RX_TRY(compile_settings(&out->settings, &all, source, arena, err));
    const bool *special = mark_specials(&out->settings, source, arena);
    out->pieces = compile_pieces(source, special, arena);
    compile_added(out, source, special, arena);

    if (source->model == RX_WORDPIECE) return compile_continuation(out, source->continuation, err);
    if (source->model == RX_UNIGRAM) {
        compile_scores(out, source, arena);
        return RX_OK;
    }
    compile_bytes(out, &all, arena);
    return compile_merges(out, source, &all, special, arena, err);
}
