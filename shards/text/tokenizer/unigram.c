/* Unigram (Kudo 2018): split at white space, write ▁ for it, and find the pieces whose scores have
 * the highest sum, by Viterbi's algorithm. A run of unknown characters is one unknown piece. */
#include "shards/text/tokenizer/models.h"

#define SPACE_MARK "\u2581"
enum {
    SPACE_MARK_CODE = 0x2581,
    MARK_BYTES = sizeof SPACE_MARK - 1,
    MOST_BYTES = MARK_BYTES + RX_MOST_NORMALIZED_BYTES
};

/* The best way to cut the bytes before some place. */
typedef struct {
    double score;
    int32_t id;     /* its last piece, or RX_NO_PIECE while there is no way */
    uint32_t start; /* of that piece */
} best_path;

static void offer(const rx_piece_tables *t, best_path *paths, size_t start, size_t end, int32_t id)
{
    double score = paths[start].score + t->scores[id];
    if (paths[end].id == RX_NO_PIECE || score > paths[end].score)
        paths[end] = (best_path){score, id, (uint32_t)start};
}

static void cut_word(const rx_piece_tables *t, rx_piece_list *out, rx_text word, bool marked)
{
    uint8_t bytes[MOST_BYTES];
    size_t mark = marked ? MARK_BYTES : 0, size = mark + rx_text_size(word);
    memcpy(bytes, SPACE_MARK, mark);
    memcpy(bytes + mark, word.at, rx_text_size(word));

    best_path paths[MOST_BYTES + 1];
    for (size_t i = 0; i <= size; i++) paths[i] = (best_path){.id = RX_NO_PIECE};
    for (rx_text rest = {bytes, bytes + size}; rest.at < rest.end;) {
        size_t start = (size_t)(rest.at - bytes);
        rx_text_next(&rest);
        size_t next = (size_t)(rest.at - bytes);
        bool known = false; /* whether this character is a piece by itself */
        uint32_t node = 0;
        for (size_t i = start; i < size && (node = rx_trie_step(&t->pieces, node, bytes[i])); i++) {
            if (t->pieces.nodes[node].id == RX_NO_PIECE) continue;
            offer(t, paths, start, i + 1, t->pieces.nodes[node].id);
            known |= i + 1 == next;
        }
        if (!known) offer(t, paths, start, next, t->settings.unknown);
    }

    int32_t backwards[MOST_BYTES], unknown = t->settings.unknown;
    size_t count = 0;
    for (size_t end = size; end; end = paths[end].start)
        if (!count || paths[end].id != unknown || backwards[count - 1] != unknown)
            backwards[count++] = paths[end].id;
    while (count) rx_put_piece(out, backwards[--count]);
}

void rx_cut_unigram(const rx_piece_tables *tables, rx_piece_list *out, rx_text text)
{
    const uint8_t *word = text.at;
    bool marked = false;
    while (text.at < text.end) {
        const uint8_t *start = text.at;
        ucs4_t c = rx_text_next(&text);
        if (c != SPACE_MARK_CODE && !rx_is_white_space(c)) continue;
        if (word < start) cut_word(tables, out, (rx_text){word, start}, marked);
        marked = c != SPACE_MARK_CODE; /* a ▁ in the text starts a word too, and is its mark */
        word = marked ? text.at : start;
    }
    if (word < text.end) cut_word(tables, out, (rx_text){word, text.end}, marked);
}
