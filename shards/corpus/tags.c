#include "shards/corpus/tags.h"

bool rx_is_tag(rx_word tag)
{
    return tag.size == 1 ? *tag.text == 'O'
                         : tag.size > 2 && tag.text[1] == '-' && strchr("BIESLU", *tag.text);
}

void rx_read_tags(rx_raw_record *raw, const rx_word *tags)
{
    raw->all_pairs = true;
    bool inside = false;
    for (int64_t at = 0; at < (int64_t)raw->tokens.count; at++) {
        rx_word tag = tags[at];
        if (!rx_is_tag(tag)) {
            rx_reject(raw, "a token has no tag such as B-PER, I-PER or O, but '%.*s'",
                      rx_shown(tag), tag.text);
            return;
        }
        char place = *tag.text;
        rx_word type = place == 'O' ? tag : rx_slice(tag.text + 2, tag.size - 2);
        if (inside && strchr("IEL", place) &&
            rx_word_equal(raw->mentions[raw->n_mentions - 1].type, type))
            raw->mentions[raw->n_mentions - 1].end++;
        else if (place != 'O')
            rx_raw_record_add_mention(
                raw, (rx_raw_mention){.type = type, .placed = true, .begin = at, .end = at + 1});
        inside = place == 'B' || place == 'I';
    }
}
