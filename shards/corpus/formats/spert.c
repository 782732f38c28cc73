/* SpERT's JSON: a sentence's typed mentions, and relations between their positions in the list. */
#include "shards/corpus/formats/format.h"

static bool fits(const rx_value *record)
{
    return rx_member(record, "entities");
}

static void add_mention(rx_raw_record *d, const rx_value *entity)
{
    rx_raw_mention m = {.placed = true};
    m.begin = rx_field_integer(d, rx_member(entity, "start"), "an entity's 'start'");
    m.end = rx_field_integer(d, rx_member(entity, "end"), "an entity's 'end'");
    m.type = rx_field_word(d, rx_member(entity, "type"), "an entity's 'type'");
    rx_raw_record_add_mention(d, m);
}

/* A relation to a mention that is not there is still gold, so it gets a blank one. */
static uint32_t argument(rx_raw_record *d, const rx_value *relation, const char *key, size_t listed)
{
    int64_t index = rx_field_integer(d, rx_member(relation, key), "a relation's 'head' or 'tail'");
    if (index >= 0 && index < (int64_t)listed) return (uint32_t)index;
    rx_reject(d, "a relation names an entity that is not listed: its '%s' is %lld, of %zu", key,
              (long long)index, listed);
    return d->n_mentions > listed ? (uint32_t)listed
                                  : rx_raw_record_add_mention(d, (rx_raw_mention){0});
}

static void read_record(rx_raw_record *d, const rx_value *record)
{
    rx_field_sentence(d, record);
    const rx_value *entities = rx_member(record, "entities"),
                   *relations = rx_member(record, "relations");
    size_t n_entities = rx_field_length(d, entities, "'entities'");
    size_t n_relations = rx_field_length(d, relations, "'relations'");
    d->all_pairs = true;
    d->labelled = relations != NULL;
    if (!rx_raw_record_reserve(d, n_entities + 1, n_relations)) return;
    for (size_t i = 0; i < n_entities; i++) add_mention(d, rx_item(entities, i));
    for (size_t i = 0; i < n_relations; i++) {
        const rx_value *relation = rx_item(relations, i);
        rx_link link = {.label =
                            rx_field_word(d, rx_member(relation, "type"), "a relation's 'type'")};
        if (!link.label.text) rx_reject(d, "a relation has no 'type'");
        link.head = argument(d, relation, "head", n_entities);
        link.tail = argument(d, relation, "tail", n_entities);
        rx_raw_record_add_link(d, link);
    }
}

const rx_format rx_format_spert = {"spert", .fits = fits, .read = read_record};
