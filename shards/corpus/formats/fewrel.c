/* FewRel's JSON: records under their relation's name, each entity as [name, id, occurrences]. */
#include "shards/corpus/formats/format.h"

static bool fits(const rx_value *record)
{
    return rx_is(rx_member(record, "h"), RX_LIST);
}

static rx_raw_mention entity(rx_raw_record *d, const rx_value *value)
{
    rx_raw_mention m = rx_field_positions(d, rx_item(rx_item(value, 2), 0), "a token's position");
    m.name = rx_field_word(d, rx_item(value, 0), "an entity's name");
    m.entity = rx_field_word(d, rx_item(value, 1), "an entity's id");
    return m;
}

static void read_record(rx_raw_record *d, const rx_value *record)
{
    rx_field_sentence(d, record);
    if (!d->tokens.at) rx_reject(d, "the record has no tokens");
    rx_raw_mention head = entity(d, rx_member(record, "h"));
    rx_raw_mention tail = entity(d, rx_member(record, "t"));
    rx_raw_record_pair(d, head, tail,
                       rx_field_word(d, rx_either(record, "relation", "group"), "'relation'"));
}

const rx_format rx_format_fewrel = {"fewrel", .fits = fits, .read = read_record};
