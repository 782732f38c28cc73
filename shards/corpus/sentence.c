#include "shards/corpus/sentence.h"

#include <inttypes.h>
#include <strings.h>

void rx_sentence_reject(rx_sentence *s, const char *reason)
{
    *s = (rx_sentence){reason,
                       s->id,
                       s->number,
                       s->line,
                       .n_mentions = s->n_mentions,
                       .n_pairs = s->n_pairs,
                       .mentions = s->mentions,
                       .pairs = s->pairs,
                       .labelled = s->labelled,
                       .by_name = s->by_name,
                       .unplaced = s->unplaced,
                       .scope = s->scope};
    for (size_t i = 0; i < s->n_mentions; i++)
        s->mentions[i].tokens = s->mentions[i].given = (rx_span){0, 0};
}

bool rx_has_bag(const rx_sentence *s, size_t pair)
{
    return pair < s->n_pairs && (!s->all_pairs || s->n_pairs == 1) &&
           s->mentions[s->pairs[pair].head].entity.text &&
           s->mentions[s->pairs[pair].tail].entity.text;
}

rx_word rx_bag_key(const rx_sentence *s, size_t pair, rx_arena *arena)
{
    /* No entity id is empty, so the leading tab keeps the two kinds of key apart. */
    if (!rx_has_bag(s, pair))
        return rx_word_of(rx_arena_printf(
            arena, s->unplaced ? "\t%012" PRIu64 "\tunplaced %05zu" : "\t%012" PRIu64 "\t%05zu",
            s->number, s->unplaced ? s->unplaced : pair));
    rx_word head = s->mentions[s->pairs[pair].head].entity;
    rx_word tail = s->mentions[s->pairs[pair].tail].entity;
    char *key = RX_TAKE(arena, char, (size_t)head.size + tail.size + s->scope.size + 3);
    if (!key) return rx_word_of(NULL);
    char *end = mempcpy(stpcpy(mempcpy(key, head.text, head.size), "\t"), tail.text, tail.size);
    if (s->scope.size) end = mempcpy(stpcpy(end, "\t"), s->scope.text, s->scope.size);
    *end = '\0';
    return rx_slice(key, (size_t)(end - key));
}

uint32_t rx_lookup_word(const rx_table *table, rx_word word)
{
    uint32_t id = rx_table_find(table, word.text, word.size);
    if (id != RX_NO_ID) return id;
    char room[RX_LOWER_ROOM];
    rx_word lower = rx_lower(word, room);
    return lower.text ? rx_table_find(table, lower.text, lower.size) : RX_NO_ID;
}

bool rx_sounds_negative(rx_word label)
{
    static const char *const names[] = {"NA", "no_relation", "Other", "None", "P0"};
    for (size_t i = 0; i < RX_COUNT(names); i++)
        if (strcasecmp(label.text, names[i]) == 0) return true;
    return false;
}

rx_status rx_find_negative(rx_word *out, const rx_table *labels, rx_error *err)
{
    *out = rx_word_of(NULL);
    for (size_t i = 0; i < labels->words.count; i++) {
        rx_word label = labels->words.at[i];
        if (!rx_sounds_negative(label)) continue;
        if (out->text)
            return RX_FAIL(
                err, RX_EINPUT,
                "both '%s' and '%s' could be the negative label; choose one with --negative",
                out->text, label.text);
        *out = label;
    }
    return RX_OK;
}
