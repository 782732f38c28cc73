#include "shards/corpus/formats/format.h"
#include "shards/text/text.h"

static void reject_field(rx_raw_record *d, const char *what, const char *wanted)
{
    rx_reject(d, "a field is missing or of the wrong kind: %s must be %s", what, wanted);
}

rx_word rx_field_word(rx_raw_record *d, const rx_value *value, const char *what)
{
    rx_word word = rx_value_word(value, d->arena);
    if (value && !word.text) reject_field(d, what, "a string");
    return word;
}

size_t rx_field_length(rx_raw_record *d, const rx_value *list, const char *what)
{
    if (list && list->kind != RX_LIST) reject_field(d, what, "a list");
    return rx_length(list);
}

rx_words rx_field_words(rx_raw_record *d, const rx_value *list, const char *what)
{
    /* One past the limit is enough to have the sentence refused. */
    rx_words words = {NULL, rx_min(rx_field_length(d, list, what), RX_MOST_TOKENS + 1)};
    if (rx_is(list, RX_LIST)) words.at = RX_TAKE(d->arena, rx_word, words.count);
    for (size_t i = 0; words.at && i < words.count; i++) {
        words.at[i] = rx_value_word(&list->items[i], d->arena);
        if (!words.at[i].text) reject_field(d, what, "a list of strings");
    }
    return words;
}

int64_t rx_field_integer(rx_raw_record *d, const rx_value *value, const char *what)
{
    int64_t number;
    if (rx_value_integer(&number, value)) return number;
    reject_field(d, what, "a whole number");
    return 0;
}

rx_raw_mention rx_field_positions(rx_raw_record *d, const rx_value *list, const char *what)
{
    rx_raw_mention m = {.placed = true};
    m.begin = m.end = rx_field_integer(d, rx_item(list, 0), what);
    for (size_t i = 0; i < rx_length(list); i++)
        if (rx_field_integer(d, rx_item(list, i), what) != m.end++)
            rx_reject(d, "an entity's tokens are not consecutive");
    return m;
}

rx_raw_mention rx_field_offsets(rx_raw_record *d, rx_word name, rx_word start, rx_word end)
{
    rx_raw_mention m = {.name = rx_trim(name), .placed = rx_trim(start).size > 0};
    if (!m.placed) return m;
    bool has_end = rx_trim(end).size > 0;
    if (!rx_parse_integer(&m.begin, rx_trim(start)) ||
        (has_end && !rx_parse_integer(&m.end, rx_trim(end))))
        reject_field(d, "an offset", "a whole number");
    if (!has_end) m.end = m.begin + (int64_t)rx_code_points(m.name.text, m.name.size);
    return m;
}

static void read_heads(rx_raw_record *d, const rx_value *list)
{
    d->n_heads = rx_field_length(d, list, "the dependency heads");
    if (!list) return;
    d->heads = RX_TAKE(d->arena, uint32_t, d->n_heads);
    for (size_t i = 0; i < d->n_heads; i++) {
        int64_t head = rx_field_integer(d, rx_item(list, i), "a dependency head");
        d->heads[i] = head < 0 || head > RX_MOST_TOKENS ? UINT32_MAX : (uint32_t)head;
    }
}

void rx_field_sentence(rx_raw_record *d, const rx_value *record)
{
    d->id = rx_field_word(d, rx_either(record, "id", "orig_id"), "'id'");
    d->tokens = rx_field_words(d, rx_either(record, "token", "tokens"), "the tokens");
    if (!d->tokens.at)
        d->text = rx_field_word(d, rx_either(record, "text", "sentence"), "the text");
    d->pos = rx_field_words(d, rx_either(record, "pos", "stanford_pos"), "the POS tags");
    d->ner = rx_field_words(d, rx_either(record, "ner", "stanford_ner"), "the NER tags");
    read_heads(d, rx_either(record, "heads", "stanford_head"));
}
