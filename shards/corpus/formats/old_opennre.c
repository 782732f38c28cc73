/* OpenNRE's first format: a sentence, and entities known by their `word`. It has no offsets, and
 * a `pos` that some files add is not a part of it. DeepKE's JSON, whose entities are plain
 * strings with optional offsets beside them, is read here too. */
#include "shards/corpus/formats/format.h"

static bool fits(const rx_value *record)
{
    return rx_member(record, "head") && rx_member(record, "tail");
}

static rx_raw_mention entity(rx_raw_record *d, const rx_value *record, const char *key,
                             const char *offset, const char *type)
{
    const rx_value *value = rx_member(record, key);
    rx_raw_mention m = {0};
    if (rx_is(value, RX_OBJECT)) {
        m.name = rx_field_word(d, rx_either(value, "word", "name"), "an entity's 'word'");
        m.entity = rx_field_word(d, rx_member(value, "id"), "an entity's 'id'");
        m.type = rx_field_word(d, rx_member(value, "type"), "an entity's 'type'");
    } else {
        rx_word name = rx_field_word(d, value, key);
        m = rx_field_offsets(d, name, rx_field_word(d, rx_member(record, offset), offset),
                             rx_word_of(NULL));
        m.type = rx_field_word(d, rx_member(record, type), type);
    }
    return m;
}

static void read_record(rx_raw_record *d, const rx_value *record)
{
    rx_field_sentence(d, record);
    rx_raw_mention head = entity(d, record, "head", "head_offset", "head_type");
    rx_raw_mention tail = entity(d, record, "tail", "tail_offset", "tail_type");
    rx_raw_record_pair(d, head, tail,
                       rx_field_word(d, rx_member(record, "relation"), "'relation'"));
}

const rx_format rx_format_old_opennre = {"old_opennre", .fits = fits, .read = read_record};
