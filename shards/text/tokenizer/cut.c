/* A word's way to its pieces: the added tokens are taken out, what lies between them is normalised,
 * the added tokens that are written in normal form are taken out, and the model cuts the rest. */
#include "shards/text/tokenizer/models.h"

#include <assert.h>

typedef struct {
    const rx_piece_tables *tables;
    rx_piece_list out;
    bool after_added; /* an added token has been met in this word */
} word_cutter;

typedef void cut_function(word_cutter *cutter, rx_text text);

static void cut_with_model(word_cutter *cutter, rx_text text)
{
    static void (*const models[RX_PIECE_MODELS])(const rx_piece_tables *, rx_piece_list *,
                                                 rx_text) = {[RX_WORDPIECE] = rx_cut_wordpiece,
                                                             [RX_BYTE_BPE] = rx_cut_bpe,
                                                             [RX_UNIGRAM] = rx_cut_unigram};
    const rx_piece_settings *settings = &cutter->tables->settings;
    uint8_t spaced[RX_MOST_NORMALIZED_BYTES];
    if (cutter->after_added && settings->space_after_added && *text.at != ' ') {
        size_t size = rx_min(rx_text_size(text), sizeof spaced - 1);
        spaced[0] = ' ';
        memcpy(spaced + 1, text.at, size);
        text = (rx_text){spaced, spaced + 1 + size};
    }
    models[settings->model](cutter->tables, &cutter->out, text);
}

/* What \w matches in a regular expression. */
static bool is_word_character(ucs4_t c)
{
    return uc_is_property_alphabetic(c) || uc_is_property_join_control(c) ||
           uc_is_general_category_withtable(c, UC_CATEGORY_MASK_M | UC_CATEGORY_MASK_Nd |
                                                   UC_CATEGORY_MASK_Pc);
}

static bool is_whole_word(rx_text text, rx_text token)
{
    ucs4_t before;
    rx_text after = {token.end, text.end};
    return !(u8_prev(&before, token.at, text.at) && is_word_character(before)) &&
           !(after.at < after.end && is_word_character(rx_text_next(&after)));
}

/* The token with the white space that it takes in. */
static rx_text widen(rx_text token, const rx_added_token *added, rx_text limits)
{
    ucs4_t c;
    const uint8_t *previous;
    while (added->strip_left && (previous = u8_prev(&c, token.at, limits.at)) &&
           rx_is_white_space(c))
        token.at = previous;
    rx_text after = {token.end, limits.end};
    while (added->strip_right && after.at < after.end && rx_is_white_space(rx_text_next(&after)))
        token.end = after.at;
    return token;
}

/* Finds the added tokens, the leftmost and longest first, and hands on the text between them. */
static void split_at_added(word_cutter *cutter, const rx_trie *trie, rx_text text,
                           cut_function *between)
{
    rx_text rest = text;
    for (const uint8_t *at = text.at; trie->count > 1 && at < text.end;) {
        int32_t index;
        size_t size = rx_trie_longest(trie, &index, 0, at, (size_t)(text.end - at));
        rx_text token = {at, at + size};
        at += rx_max(size, 1);
        if (!size) continue;
        const rx_added_token *added = &cutter->tables->added[index];
        if (added->whole_word && !is_whole_word(text, token)) continue;
        token = widen(token, added, rest);
        if (rest.at < token.at) between(cutter, (rx_text){rest.at, token.at});
        rx_put_piece(&cutter->out, added->id);
        cutter->after_added = true;
        at = rest.at = token.end;
    }
    if (rest.at < rest.end) between(cutter, rest);
}

static void normalize_and_cut(word_cutter *cutter, rx_text text)
{
    rx_text_buffer buffers[2];
    text = rx_normalize(&cutter->tables->normalizer, buffers, text);
    split_at_added(cutter, &cutter->tables->added_normalized, text, cut_with_model);
}

size_t rx_tokenizer_cut(const rx_tokenizer *tokenizer, int32_t *ids, size_t room, rx_word word,
                        bool after_space)
{
    assert(room);
    size_t size = rx_min(word.size, RX_MOST_WORD_BYTES);
    while (size && size < word.size && (word.text[size] & 0xC0) == 0x80) size--;
    uint8_t bytes[1 + RX_MOST_WORD_BYTES];
    bytes[0] = ' ';
    if (size) memcpy(bytes + 1, word.text, size);

    word_cutter cutter = {.tables = &tokenizer->tables, .out = {.ids = ids, .room = room}};
    rx_text text = {after_space ? bytes : bytes + 1, bytes + 1 + size};
    split_at_added(&cutter, &cutter.tables->added_raw, text, normalize_and_cut);
    if (!cutter.out.count) rx_put_piece(&cutter.out, cutter.tables->settings.unknown);
    return cutter.out.count;
}
