/* Byte-level BPE (Radford et al. 2019): split into runs of one kind of character, start from each
 * run's bytes, and join the neighbours whose merge ranks lowest until none is left. */
#include "shards/text/tokenizer/models.h"

typedef enum { LETTER, NUMBER, SPACE, OTHER } character_kind;

static character_kind next_kind(rx_text *text)
{
    ucs4_t c = rx_text_next(text);
    return uc_is_general_category_withtable(c, UC_CATEGORY_MASK_L)   ? LETTER
           : uc_is_general_category_withtable(c, UC_CATEGORY_MASK_N) ? NUMBER
           : rx_is_white_space(c)                                    ? SPACE
                                                                     : OTHER;
}

/* Where the first match of GPT-2's pattern ends:
 * 's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+ */
static const uint8_t *end_of_run(rx_text text)
{
    static const char *const endings[] = {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"};
    for (size_t i = 0; *text.at == '\'' && i < RX_COUNT(endings); i++) {
        size_t size = strlen(endings[i]);
        if (size <= rx_text_size(text) && memcmp(text.at, endings[i], size) == 0)
            return text.at + size;
    }
    const uint8_t *first = text.at, *last = first; /* the run's first and last characters */
    character_kind kind = next_kind(&text);
    if (*first == ' ' && text.at < text.end) {
        last = text.at;
        kind = next_kind(&text);
    }
    while (text.at < text.end) {
        const uint8_t *start = text.at;
        /* The last of several spaces goes with what follows. */
        if (next_kind(&text) != kind) return kind == SPACE && last != first ? last : start;
        last = start;
    }
    return text.end;
}

static const rx_merge no_merge = {.rank = UINT32_MAX};

static const rx_merge *find_merge(const rx_piece_tables *t, int32_t left, int32_t right)
{
    uint32_t begin = t->merge_starts[left], end = t->merge_starts[left + 1];
    while (begin < end) {
        uint32_t middle = begin + (end - begin) / 2;
        if (t->merges[middle].right == right) return &t->merges[middle];
        if (t->merges[middle].right < right)
            begin = middle + 1;
        else
            end = middle;
    }
    return &no_merge;
}

static void cut_run(const rx_piece_tables *t, rx_piece_list *out, rx_text run)
{
    int32_t ids[RX_MOST_NORMALIZED_BYTES];
    const rx_merge *merges[RX_MOST_NORMALIZED_BYTES]; /* of each piece with the next */
    size_t count = 0;
    for (; run.at < run.end; run.at++)
        if (t->byte_ids[*run.at] != RX_NO_PIECE) ids[count++] = t->byte_ids[*run.at];
    for (size_t i = 1; i < count; i++) merges[i - 1] = find_merge(t, ids[i - 1], ids[i]);

    while (count > 1) {
        size_t best = 0;
        for (size_t i = 1; i + 1 < count; i++)
            if (merges[i]->rank < merges[best]->rank) best = i;
        if (merges[best] == &no_merge) break;
        ids[best] = merges[best]->id;
        count--;
        for (size_t i = best + 1; i < count; i++) ids[i] = ids[i + 1];
        for (size_t i = best + 1; i + 1 < count; i++) merges[i] = merges[i + 1];
        if (best) merges[best - 1] = find_merge(t, ids[best - 1], ids[best]);
        if (best + 1 < count) merges[best] = find_merge(t, ids[best], ids[best + 1]);
    }
    for (size_t i = 0; i < count; i++) rx_put_piece(out, ids[i]);
}

void rx_cut_bpe(const rx_piece_tables *tables, rx_piece_list *out, rx_text text)
{
    while (text.at < text.end && out->count < out->room) {
        const uint8_t *end = end_of_run(text);
        cut_run(tables, out, (rx_text){text.at, end});
        text.at = end;
    }
}
