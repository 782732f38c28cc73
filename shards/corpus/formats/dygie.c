/* DyGIE's lines: a document each. Offsets count tokens from its start, and include their ends. */
#include "shards/corpus/formats/format.h"

enum { MOST_SENTENCES = 65536 };

static bool fits(const rx_value *record)
{
    return rx_member(record, "sentences");
}

static size_t count(const rx_value *record)
{
    size_t n = rx_length(rx_member(record, "sentences"));
    return n > MOST_SENTENCES ? 1 : n;
}

static rx_raw_mention span_at(rx_raw_record *d, const rx_value *list, size_t first)
{
    rx_raw_mention m = {.placed = true};
    m.begin = rx_field_integer(d, rx_item(list, first), "an offset") - d->tokens_before;
    m.end = rx_field_integer(d, rx_item(list, first + 1), "an offset") - d->tokens_before + 1;
    return m;
}

/* An argument that `ner` does not list becomes a mention without a type. */
static uint32_t argument(rx_raw_record *d, rx_raw_mention m)
{
    for (uint32_t i = 0; i < d->n_mentions; i++)
        if (d->mentions[i].begin == m.begin && d->mentions[i].end == m.end) return i;
    return rx_raw_record_add_mention(d, m);
}

static void read_mentions(rx_raw_record *d, const rx_value *entities, const rx_value *relations)
{
    size_t n_entities = rx_field_length(d, entities, "a sentence's 'ner'");
    size_t n_relations = rx_field_length(d, relations, "a sentence's 'relations'");
    if (!rx_raw_record_reserve(d, n_entities + 2 * n_relations, n_relations)) return;
    for (size_t i = 0; i < n_entities; i++) {
        rx_raw_mention m = span_at(d, rx_item(entities, i), 0);
        m.type = rx_field_word(d, rx_item(rx_item(entities, i), 2), "an entity's type");
        rx_raw_record_add_mention(d, m);
    }
    for (size_t i = 0; i < n_relations; i++) {
        const rx_value *relation = rx_item(relations, i);
        rx_link link = {.label = rx_field_word(d, rx_item(relation, 4), "a relation's label")};
        if (!link.label.text) rx_reject(d, "a relation has no label");
        link.head = argument(d, span_at(d, relation, 0));
        link.tail = argument(d, span_at(d, relation, 2));
        rx_raw_record_add_link(d, link);
    }
}

static void read_sentence(rx_raw_record *d, const rx_value *record)
{
    const rx_value *sentences = rx_member(record, "sentences"), *ner = rx_member(record, "ner");
    const rx_value *relations = rx_member(record, "relations"),
                   *tokens = rx_item(sentences, d->part);
    size_t n = rx_field_length(d, sentences, "'sentences'");
    if (n > MOST_SENTENCES)
        rx_reject(d, "the document has more than the limit of %d sentences", MOST_SENTENCES);
    if (!ner && !relations) rx_reject_bare(d);
    if ((ner && rx_length(ner) != n) || (relations && rx_length(relations) != n))
        rx_reject(d, "'ner' and 'relations' must each have one list for every sentence");
    rx_word key = rx_field_word(d, rx_either(record, "doc_key", "id"), "'doc_key'");
    if (key.size > FILENAME_MAX)
        rx_reject(d, "'doc_key' is longer than the limit of %d bytes", FILENAME_MAX);
    else if (key.text)
        d->id = rx_word_of(rx_arena_printf(d->arena, "%s#%zu", key.text, d->part + 1));
    d->tokens = rx_field_words(d, tokens, "a sentence");
    d->all_pairs = true;
    d->labelled = relations != NULL;
    read_mentions(d, rx_item(ner, d->part), rx_item(relations, d->part));
    d->tokens_before += (int64_t)rx_length(tokens);
}

const rx_format rx_format_dygie = {"dygie", .fits = fits, .count = count, .read = read_sentence};
