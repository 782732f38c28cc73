/* Sorokin and Gurevych's Wikidata JSON: tokens, vertices, and edges between token positions. */
#include "shards/corpus/formats/format.h"

static bool fits(const rx_value *record)
{
    return rx_member(record, "edgeSet");
}

/* The end of an edge, with the id of the vertex that stands on the same tokens. */
static uint32_t add_end(rx_raw_record *d, const rx_value *positions, const rx_value *vertices)
{
    rx_raw_mention m = rx_field_positions(d, positions, "a token's position");
    for (size_t i = 0; i < rx_min(rx_length(vertices), RX_MOST_MENTIONS) && !m.entity.text; i++) {
        const rx_value *vertex = rx_item(vertices, i), *own = rx_member(vertex, "tokenpositions");
        if (rx_length(own) == rx_length(positions) &&
            rx_field_integer(d, rx_item(own, 0), "a vertex's position") == m.begin)
            m.entity = rx_field_word(d, rx_member(vertex, "kbID"), "a vertex's 'kbID'");
    }
    return rx_raw_record_add_mention(d, m);
}

static void read_record(rx_raw_record *d, const rx_value *record)
{
    rx_field_sentence(d, record);
    if (!d->tokens.at) rx_reject(d, "the record has no tokens");
    const rx_value *edges = rx_member(record, "edgeSet"),
                   *vertices = rx_member(record, "vertexSet");
    size_t n = rx_field_length(d, edges, "'edgeSet'");
    d->labelled = edges && !n;
    if (!rx_raw_record_reserve(d, 2 * n, n)) return;
    for (size_t i = 0; i < n; i++) {
        const rx_value *edge = rx_item(edges, i);
        rx_link link = {.label = rx_field_word(d, rx_member(edge, "kbID"), "an edge's 'kbID'")};
        link.head = add_end(d, rx_member(edge, "left"), vertices);
        link.tail = add_end(d, rx_member(edge, "right"), vertices);
        rx_raw_record_add_link(d, link);
    }
}

const rx_format rx_format_wikidata = {"wikidata", .fits = fits, .read = read_record};
