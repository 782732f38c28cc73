/* PubTator's text: "ID|t|title", "ID|a|abstract", a line for each mention with its offsets, name,
 * type and concept ids, and a line for each relation between two concepts. */
#include "shards/corpus/formats/format.h"
#include "shards/text/text.h"

enum { MOST_CONCEPTS = 16 }; /* of one mention */

/* The passage of a line such as "ID|t|title", or "none". */
static rx_word passage_of(rx_word line, char kind)
{
    rx_word id = rx_take_until(&line, '|');
    bool fits = id.size && !memchr(id.text, '\t', id.size) && !memchr(id.text, ' ', id.size) &&
                line.size >= 2 && line.text[0] == kind && line.text[1] == '|';
    return fits ? rx_slice(line.text + 2, line.size - 2) : rx_word_of(NULL);
}

static bool is_title(rx_word line)
{
    return passage_of(line, 't').text;
}

static rx_line_role starts(const rx_opening *o, rx_layout *l)
{
    (void)l;
    rx_word rest = o->text;
    return is_title(rx_take_line(&rest)) ? RX_RECORD_LINE : RX_FOREIGN_LINE;
}

static size_t cut(rx_input *in, const void *header)
{
    (void)header;
    return rx_cut_up_to(in, is_title);
}

/* A composite mention, such as "renal and hepatic failure", is one for each of its concepts. */
static void add_mentions(rx_raw_record *raw, rx_raw_mention m, rx_word concepts)
{
    size_t at = 0, count = 0;
    do {
        size_t end = at;
        while (end < concepts.size && !strchr("|,;", concepts.text[end])) end++;
        m.entity = rx_trim(rx_slice(concepts.text + at, end - at));
        if (m.entity.size && *m.entity.text == '-') m.entity = rx_word_of(NULL); /* not linked */
        rx_raw_record_add_mention(raw, m);
        at = end + 1;
    } while (at < concepts.size && ++count < MOST_CONCEPTS);
}

static void read_annotation(rx_raw_record *raw, rx_word line)
{
    rx_word f[6];
    for (size_t i = 0; i < RX_COUNT(f); i++) f[i] = rx_trim(rx_take_until(&line, '\t'));
    rx_raw_mention m = {.name = f[3], .type = f[4], .placed = true};
    if (rx_parse_integer(&m.begin, f[1]) && rx_parse_integer(&m.end, f[2]) && f[4].size)
        add_mentions(raw, m, f[5]);
    else if (f[3].size && !rx_parse_integer(&m.begin, f[1]))
        rx_raw_record_add_fact(raw, &raw->facts,
                               (rx_raw_fact){{.entity = f[2]}, {.entity = f[3]}, .label = f[1]});
    else if (f[0].size)
        rx_reject(raw, "a line of the document is neither a mention nor a relation");
}

static void read_document(rx_raw_record *raw, rx_word record, const rx_layout *l)
{
    (void)l;
    rx_word line = rx_take_line(&record), title = passage_of(line, 't'), abstract = rx_slice("", 0);
    raw->id = raw->scope = rx_take_until(&line, '|');
    raw->is_document = raw->by_entity = raw->lines_are_paragraphs = raw->labelled = true;
    if (!title.text) rx_reject(raw, "the document does not start with ID|t|title");
    while (record.size) {
        line = rx_take_line(&record);
        if (passage_of(line, 'a').text)
            abstract = passage_of(line, 'a');
        else
            read_annotation(raw, line);
    }
    raw->text = rx_word_of(rx_arena_printf(raw->arena, "%.*s\n%.*s", (int)title.size,
                                           title.text ? title.text : "", (int)abstract.size,
                                           abstract.text));
}

const rx_format rx_format_pubtator = {"PubTator: documents, with facts between their concepts",
                                      true, starts, cut, read_document};
