/* TACRED's JSON: tokens, and spans that include their ends. */
#include "shards/corpus/formats/format.h"

static bool fits(const rx_value *record)
{
    return rx_either(record, "subj_start", "obj_start");
}

static rx_raw_mention entity(rx_raw_record *d, const rx_value *record, const char *start,
                             const char *end, const char *type)
{
    rx_raw_mention m = {.placed = true};
    m.begin = rx_field_integer(d, rx_member(record, start), start);
    m.end = rx_field_integer(d, rx_member(record, end), end) + 1;
    m.type = rx_field_word(d, rx_member(record, type), type);
    return m;
}

static void read_record(rx_raw_record *d, const rx_value *record)
{
    rx_field_sentence(d, record);
    if (!d->tokens.at) rx_reject(d, "the record has no tokens");
    rx_raw_mention head = entity(d, record, "subj_start", "subj_end", "subj_type");
    rx_raw_mention tail = entity(d, record, "obj_start", "obj_end", "obj_type");
    rx_raw_record_pair(d, head, tail,
                       rx_field_word(d, rx_member(record, "relation"), "'relation'"));
}

const rx_format rx_format_tacred = {"tacred", .fits = fits, .read = read_record};
