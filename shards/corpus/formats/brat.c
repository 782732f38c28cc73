/* brat's standoff format (brat_files.h). These lines of an .ann file are read:
 *
 *     T1 TAB PERSON 0 9 TAB Mira Holt      a mention; one in fragments covers them all
 *     E1 TAB Hiring:T3 Agent:T1            an event, which stands for its trigger in a relation
 *     R1 TAB works_for Arg1:T1 Arg2:T2     a relation */
#include "shards/corpus/formats/format.h"
#include "shards/corpus/index.h"
#include "shards/text/text.h"

static rx_raw_mention read_mention(rx_raw_record *raw, rx_word id, rx_word line)
{
    rx_word place = rx_take_until(&line, '\t');
    rx_raw_mention m = {.name = line, .type = rx_take_word(&place), .placed = true};
    bool sound = rx_parse_integer(&m.begin, rx_take_word(&place));
    if (memchr(place.text, ';', place.size)) m.name = rx_word_of(NULL);
    rx_word last = place;
    for (rx_word word; (word = rx_take_word(&place)).size;) last = word;
    if (!sound || !rx_parse_integer(&m.end, last))
        rx_reject(raw, "a mention is not its type, start and end: see %.*s in %s.ann", rx_shown(id),
                  id.text, raw->id.text ? raw->id.text : "");
    return m;
}

/* The mention that the line's next "Role:ID" names. */
static uint32_t take_argument(rx_word *line, const rx_index *ids)
{
    rx_word argument = rx_take_word(line);
    const char *colon = memrchr(argument.text, ':', argument.size);
    if (!colon) return RX_NO_ID;
    return rx_index_find(ids,
                         rx_slice(colon + 1, (size_t)(argument.text + argument.size - colon - 1)));
}

static void read_line(rx_raw_record *raw, rx_index *ids, rx_word line, char kind)
{
    rx_word id = rx_take_word(&line);
    if (!id.size || *id.text != kind) return;
    line = rx_trim(line);
    if (kind == 'T')
        rx_index_add(ids, id, rx_raw_record_add_mention(raw, read_mention(raw, id, line)));
    if (kind == 'E') rx_index_add(ids, id, take_argument(&line, ids));
    if (kind != 'R') return;
    rx_word label = rx_take_word(&line);
    uint32_t head = take_argument(&line, ids);
    rx_raw_record_relate(raw, head, take_argument(&line, ids), label);
}

void rx_read_brat(rx_raw_record *raw, const rx_brat_document *document)
{
    raw->id = rx_checked_copy(&(rx_raw_record){.arena = raw->arena}, document->name);
    rx_raw_record_reserve(raw, 2, 1);
    raw->is_document = raw->all_pairs = raw->lines_are_paragraphs = raw->labelled = true;
    raw->text = rx_checked_copy(raw, document->text);
    rx_word annotations = rx_checked_copy(raw, document->annotations);
    size_t lines = 1;
    for (size_t i = 0; i < annotations.size; i++) lines += annotations.text[i] == '\n';
    rx_index ids = rx_index_make(lines, raw->arena);
    for (const char *kind = "TER"; *kind; kind++)
        for (rx_word rest = annotations; rest.size;)
            read_line(raw, &ids, rx_take_line(&rest), *kind);
}

const rx_format rx_format_brat = {"brat: documents, with relations between their mentions",
                                  .has_documents = true};
