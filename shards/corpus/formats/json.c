/* JSON: an array of records, or one record a line. Each is read by its own shape. */
#include "shards/corpus/formats/format.h"
#include "shards/corpus/shapes.h"
#include "shards/text/text.h"

/* Prose may open with a bracket too, but a word then follows it. */
static bool starts_json(const rx_opening *o, bool may_be_prose)
{
    rx_word rest = o->text, line = rx_take_line(&rest);
    if (!may_be_prose) return rx_json_stream_starts(line);
    if (!o->is_first) return line.size > 1 && memcmp(line.text, "{\"", 2) == 0;
    size_t brackets = 0, i = 0;
    for (; i < line.size && (strchr("[{", line.text[i]) || rx_is_blank(line.text[i])); i++)
        brackets += !rx_is_blank(line.text[i]);
    return brackets && (i == line.size || strchr("\"']}", line.text[i]));
}

static rx_line_role starts(const rx_opening *o, rx_layout *l)
{
    rx_word rest = o->text, line = rx_trim(rx_take_line(&rest));
    bool is_marked = line.size > 2 && memcmp(line.text, "[[ ", 3) == 0;
    return !is_marked && starts_json(o, l->takes_raw_text) ? RX_RECORD_LINE : RX_FOREIGN_LINE;
}

const char *rx_describe_record(const char *syntax, rx_shape shape, const rx_parts *parts,
                               rx_arena *arena)
{
    static const char *const shapes[] = {"of text", "of pairs", "of marked sentences", "of triples",
                                         "of listed mentions"};
    bool is_pair = shape == RX_ONE_PAIR || shape == RX_MARKED;
    return rx_arena_printf(
        arena, "%s %s, with %s%s", syntax, shapes[shape], rx_describe_parts(parts, arena),
        is_pair && !parts->at[RX_PART_LABEL] ? ", and no label (--field label=NAME)" : "");
}

static const rx_value *parse(rx_raw_record *raw, rx_word record)
{
    const char *problem = "the record is not a JSON object";
    char *text = memchr(record.text, *record.text, 1); /* the same bytes, to overwrite */
    const rx_value *value = rx_value_parse(text, record.size, &problem, raw->arena);
    if (rx_is(value, RX_OBJECT)) return value;
    rx_reject(raw, "%s", problem);
    return NULL;
}

/* Prodigy keeps the texts that its annotator rejected or ignored. */
static void read_answer(rx_raw_record *raw, const rx_value *record)
{
    const rx_value *answer = rx_member(record, "answer");
    if (!rx_is(answer, RX_STRING)) return;
    raw->left_out = strcmp(answer->text, "reject") == 0 || strcmp(answer->text, "ignore") == 0;
    raw->may_be_left_out = raw->left_out || strcmp(answer->text, "accept") == 0;
}

static void read_record(rx_raw_record *raw, rx_word record, const rx_layout *l)
{
    const rx_value *value = parse(raw, record);
    if (!value) return;
    rx_parts parts = rx_find_parts(value, &l->fields, false);
    if (!rx_has_pair(&parts) && (rx_read_docred(raw, value) || rx_read_label_studio(raw, value, l)))
        return;
    rx_shape shape = rx_read_shape(raw, &parts, l);
    if (l->all_documents) read_answer(raw, value);
    if (raw->wants_description)
        raw->description = rx_describe_record("JSON", shape, &parts, raw->arena);
}

bool rx_json_is_grouped(rx_input *in, const rx_layout *l, rx_arena *arena)
{
    size_t offset, size = rx_json_stream_first_inner(in, &offset);
    if (!size) return false;
    rx_raw_record inner = {.arena = arena};
    const rx_value *value = parse(&inner, rx_checked_copy(&inner, rx_slice(in->at + offset, size)));
    if (rx_read_label_studio(&inner, value, l)) return true;
    rx_parts p = rx_find_parts(value, &l->fields, false);
    return rx_shape_of(&p) &&
           (p.at[RX_PART_TEXT] || p.at[RX_PART_TOKENS] || p.at[RX_PART_SENTENCES]);
}

const rx_format rx_format_json = {"JSON", .starts = starts, .read = read_record};
