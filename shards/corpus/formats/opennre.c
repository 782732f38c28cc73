/* OpenNRE's line, which is also what `dump` writes: text or tokens, and half-open spans. */
#include "shards/corpus/formats/format.h"

static bool fits(const rx_value *record)
{
    return rx_either(record, "h", "t");
}

static rx_raw_mention entity(rx_raw_record *d, const rx_value *record, const char *key)
{
    const rx_value *value = rx_member(record, key), *span = rx_member(value, "pos");
    if (!value) rx_reject(d, "an entity is missing: the record has no '%s'", key);
    if (rx_is(value, RX_STRING)) return (rx_raw_mention){.name = rx_value_word(value, d->arena)};
    rx_raw_mention m = {.placed = span != NULL};
    m.name = rx_field_word(d, rx_member(value, "name"), "an entity's 'name'");
    m.entity = rx_field_word(d, rx_member(value, "id"), "an entity's 'id'");
    m.type = rx_field_word(d, rx_member(value, "type"), "an entity's 'type'");
    if (span && rx_length(span) != 2) rx_reject(d, "an entity's 'pos' is not [start, end]");
    if (span) {
        m.begin = rx_field_integer(d, rx_item(span, 0), "an offset");
        m.end = rx_field_integer(d, rx_item(span, 1), "an offset");
    }
    return m;
}

static void add_labels(rx_raw_record *d, const rx_value *list, bool reversed)
{
    for (size_t i = 0; i < rx_length(list); i++)
        rx_raw_record_add_link(
            d, (rx_link){0, 1, rx_field_word(d, rx_item(list, i), "a relation"), reversed});
}

static void read_record(rx_raw_record *d, const rx_value *record)
{
    rx_field_sentence(d, record);
    const rx_value *more = rx_member(record, "other_relations");
    const rx_value *inverse = rx_member(record, "inverse_relations");
    size_t n_links = 1 + rx_field_length(d, more, "'other_relations'");
    if (!rx_raw_record_reserve(d, 2, n_links + rx_field_length(d, inverse, "'inverse_relations'")))
        return;
    rx_raw_record_add_mention(d, entity(d, record, "h"));
    rx_raw_record_add_mention(d, entity(d, record, "t"));
    rx_word label = rx_field_word(d, rx_member(record, "relation"), "'relation'");
    rx_raw_record_add_link(d, (rx_link){0, 1, label, false});
    add_labels(d, more, false);
    add_labels(d, inverse, true);
}

const rx_format rx_format_opennre = {"opennre", .fits = fits, .read = read_record};
