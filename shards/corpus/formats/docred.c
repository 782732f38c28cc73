/* DocRED's JSON: a document's sentences, its entities as lists of their mentions, and facts between
 * the entities' positions in that list. */
#include "shards/corpus/formats/format.h"
#include "shards/corpus/shapes.h"
#include "shards/corpus/values.h"
#include "shards/text/text.h"

/* An entity is known only within its document, so its id starts with the title. */
static rx_word entity_id(rx_raw_record *raw, int64_t position)
{
    return rx_word_of(rx_arena_printf(raw->arena, "%.*s#%lld", rx_shown(raw->id),
                                      raw->id.text ? raw->id.text : "", (long long)position));
}

static void add_mention(rx_raw_record *raw, const rx_value *value, rx_word entity)
{
    rx_raw_mention m = rx_read_entity(raw, value).mention;
    int64_t sentence = rx_read_integer(raw, rx_member(value, "sent_id"), "a mention's 'sent_id'");
    m.entity = entity;
    m.placed &= sentence >= 0 && sentence < (int64_t)raw->n_sentences && m.begin >= 0;
    if (m.placed) {
        m.begin += raw->sentences[sentence].begin;
        m.end += raw->sentences[sentence].begin;
    }
    rx_raw_record_add_mention(raw, m);
}

bool rx_read_docred(rx_raw_record *raw, const rx_value *record)
{
    const rx_value *sentences = rx_member(record, "sents"),
                   *entities = rx_member(record, "vertexSet");
    if (!sentences || !entities) return false;
    raw->description = "DocRED's JSON: documents, with facts between their entities";
    raw->id = raw->scope = rx_read_word(raw, rx_member(record, "title"), "'title'");
    raw->by_entity = true;
    rx_read_token_document(raw, sentences);
    for (size_t e = 0; e < rx_read_length(raw, entities, "'vertexSet'"); e++) {
        const rx_value *mentions = rx_item(entities, e);
        rx_word id = entity_id(raw, (int64_t)e);
        for (size_t i = 0; i < rx_read_length(raw, mentions, "an entity"); i++)
            add_mention(raw, rx_item(mentions, i), id);
    }
    const rx_value *facts = rx_value_rows(rx_member(record, "labels"), raw->arena);
    raw->labelled = facts != NULL;
    for (size_t i = 0; i < rx_read_length(raw, facts, "'labels'"); i++) {
        const rx_value *label = rx_item(facts, i);
        rx_raw_fact fact = {
            .label = rx_read_word(raw, rx_either(label, "r", "relation_id"), "a fact's 'r'")};
        fact.head.entity =
            entity_id(raw, rx_read_integer(raw, rx_either(label, "h", "head"), "a fact's 'h'"));
        fact.tail.entity =
            entity_id(raw, rx_read_integer(raw, rx_either(label, "t", "tail"), "a fact's 't'"));
        rx_raw_record_add_fact(raw, &raw->facts, fact);
    }
    return true;
}
