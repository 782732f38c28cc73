/* CasRel's JSON: a text, and its triples of [head, relation, tail] by name. */
#include "shards/corpus/formats/format.h"

static bool fits(const rx_value *record)
{
    return rx_member(record, "triple_list");
}

static uint32_t add_name(rx_raw_record *d, const rx_value *name)
{
    return rx_raw_record_add_mention(d, (rx_raw_mention){.name = rx_field_word(d, name, "a name")});
}

static void read_record(rx_raw_record *d, const rx_value *record)
{
    rx_field_sentence(d, record);
    const rx_value *triples = rx_member(record, "triple_list");
    size_t n = rx_field_length(d, triples, "'triple_list'");
    d->labelled = triples && !n;
    if (!rx_raw_record_reserve(d, 2 * n, n)) return;
    for (size_t i = 0; i < n; i++) {
        const rx_value *triple = rx_item(triples, i);
        if (rx_length(triple) != 3) rx_reject(d, "a triple is not [head, relation, tail]");
        rx_link link = {.label = rx_field_word(d, rx_item(triple, 1), "a relation")};
        link.head = add_name(d, rx_item(triple, 0));
        link.tail = add_name(d, rx_item(triple, 2));
        rx_raw_record_add_link(d, link);
    }
}

const rx_format rx_format_casrel = {"casrel", .fits = fits, .read = read_record};
