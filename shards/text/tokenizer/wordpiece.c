/* WordPiece (Devlin et al. 2019): split at white space and punctuation, then take the longest known
 * piece from the left, again and again. A word with any part left over is unknown as a whole. */
#include "shards/text/tokenizer/models.h"

static bool is_punctuation(ucs4_t c)
{
    return c < 0x80 ? uc_is_punct(c) : uc_is_general_category_withtable(c, UC_CATEGORY_MASK_P);
}

static void cut_word(const rx_piece_tables *t, rx_piece_list *out, rx_text word, size_t characters)
{
    size_t before = out->count, size = characters <= t->settings.most_characters;
    for (uint32_t node = 0; size && word.at < word.end; node = t->settings.continuation) {
        int32_t id = RX_NO_PIECE;
        size = rx_trie_longest(&t->pieces, &id, node, word.at, rx_text_size(word));
        word.at += size;
        rx_put_piece(out, id);
    }
    if (size) return;
    out->count = before;
    rx_put_piece(out, t->settings.unknown);
}

void rx_cut_wordpiece(const rx_piece_tables *tables, rx_piece_list *out, rx_text text)
{
    const uint8_t *word = text.at;
    size_t characters = 0;
    while (text.at < text.end) {
        const uint8_t *start = text.at;
        ucs4_t c = rx_text_next(&text);
        bool space = rx_is_white_space(c);
        if (!space && !is_punctuation(c)) {
            characters++;
            continue;
        }
        if (characters) cut_word(tables, out, (rx_text){word, start}, characters);
        if (!space) cut_word(tables, out, (rx_text){start, text.at}, 1);
        word = text.at;
        characters = 0;
    }
    if (characters) cut_word(tables, out, (rx_text){word, text.end}, characters);
}
