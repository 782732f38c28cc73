#include "shards/documents/document_file.h"

#include "shards/io/json_value.h"
#include "shards/text/sentences.h"
#include "shards/text/text.h"

#include <inttypes.h>
#include <strings.h>

#define RX_OPTION_OWNER rx_document_options
const rx_option rx_document_option_table[] = {RX_DOCUMENT_OPTIONS(RX_OPTION_ROW){0}};

enum { GLIMPSED_LINES = 32, GLIMPSED_BYTES = 1 << 20, LONGEST_ID = 200, SHORTEST_TAIL = 1024 };

/* Keys and headings, as rx_heading_of gives them. Of two that a record has, the earlier stands. */
static const char *const text_names[] = {"text",    "sentence", "abstract", "abstracttext",
                                         "content", "contents", "body",     "article",
                                         "passage", NULL};
static const char *const id_names[] = {"id",     "docid", "documentid", "dockey",
                                       "pageid", "pmid",  "title",      NULL};

static const char *field_of(const rx_document_options *options, const char *role_and_sign)
{
    for (size_t i = options->field.count; i--;)
        if (strncmp(options->field.at[i], role_and_sign, strlen(role_and_sign)) == 0)
            return options->field.at[i] + strlen(role_and_sign);
    return NULL;
}

rx_status rx_document_options_check(const rx_document_options *options, rx_error *err)
{
    for (size_t i = 0; i < options->field.count; i++) {
        const char *field = options->field.at[i];
        if (strncmp(field, "text=", 5) != 0 && strncmp(field, "id=", 3) != 0)
            return RX_FAIL(err, RX_EINPUT, "--field is '%s'; expected text=NAME or id=NAME", field);
    }
    return RX_OK;
}

/* Which of the keys or headings is the user's `field`, or else the first of `names`; or SIZE_MAX.
 */
static size_t find_field(const rx_word *keys, size_t count, const char *field,
                         const char *const *names)
{
    for (size_t i = 0; field && i < count; i++) {
        rx_word key = rx_trim(keys[i]);
        if (key.size == strlen(field) && strncasecmp(key.text, field, key.size) == 0) return i;
    }
    for (; !field && *names; names++)
        for (size_t i = 0; i < count; i++)
            if (strcmp(rx_heading_of(keys[i]).text, *names) == 0) return i;
    return SIZE_MAX;
}

/* Recognising a file */

static bool accept(rx_input *in, size_t *at, char c)
{
    *at = rx_input_past_blanks(in, *at);
    bool found = *at < in->size && in->at[*at] == c;
    *at += found;
    return found;
}

static bool opens_json(rx_input *in)
{
    size_t at = 0;
    accept(in, &at, '[');
    return accept(in, &at, '{') && (accept(in, &at, '"') || accept(in, &at, '\''));
}

static bool has_table_suffix(const char *path)
{
    const char *name = basename(path);
    return strcasestr(name, ".csv") || strcasestr(name, ".tsv") || strcasestr(name, ".xlsx") ||
           strcasestr(name, ".parquet");
}

typedef struct {
    rx_word at[GLIMPSED_LINES]; /* without their line ends */
    size_t count;
} first_lines;

/* The lines that are not blank, as far as they are text. They last until the window moves. */
static first_lines glimpse(rx_input *in)
{
    first_lines lines = {0};
    bool whole = !rx_input_has(in, GLIMPSED_BYTES);
    size_t size = rx_min(in->size, GLIMPSED_BYTES);
    for (size_t begin = 0, end = 0; begin < size && lines.count < GLIMPSED_LINES; begin = ++end) {
        while (end < size && in->at[end] != '\n' && in->at[end] != '\r') end++;
        rx_word line = rx_slice(in->at + begin, end - begin);
        if ((end == size && !whole) || rx_find_bad_byte(line.text, line.size)) break;
        if (rx_trim(line).size) lines.at[lines.count++] = line;
    }
    return lines;
}

/* The column that --field gives by its number, or SIZE_MAX. */
static size_t numbered_column(const char *field)
{
    int64_t n;
    return field && rx_parse_integer(&n, rx_word_of(field)) && n > 0 ? (size_t)n - 1 : SIZE_MAX;
}

/* Takes the line as a table's header, or as its first row if the columns are given by number. */
static bool fits_table(rx_document_layout *layout, rx_word line, rx_arena *arena)
{
    for (const char *delimiter = "\t,;|"; *delimiter; delimiter++) {
        rx_dialect dialect = rx_dialect_of(*delimiter, line);
        rx_cells cells = rx_cells_split(&dialect, line, arena);
        size_t count = dialect.width = rx_min(cells.count, RX_MOST_CELLS);
        size_t text = find_field(cells.at, count, layout->text_field, text_names);
        size_t id = find_field(cells.at, count, layout->id_field, id_names);
        if (text == SIZE_MAX) text = numbered_column(layout->text_field);
        if (id == SIZE_MAX) id = numbered_column(layout->id_field);
        if (text >= count || (count == 1 && strcspn(cells.at->text, ",;|") < cells.at->size))
            continue;
        layout->dialect = dialect;
        layout->text_column = text;
        layout->id_column = id;
        return true;
    }
    return false;
}

/* Prose may open with "Abstract" or "Text, images and sound". So where no suffix says that a file
 * is a table, its first line must be a header of several cells, which the second line matches. */
static bool recognise_table(rx_document_file *f, const first_lines *lines, rx_arena *arena)
{
    rx_document_layout *layout = &f->next.layout;
    bool declared = has_table_suffix(f->next.file) || layout->text_field;
    size_t i = 0, most = declared ? lines->count : lines->count > 1;
    while (i < most && !fits_table(layout, lines->at[i], arena)) i++;
    if (i == most) return false;
    if (!declared) {
        size_t cells = rx_cells_count(&layout->dialect, lines->at[1]),
               width = layout->dialect.width;
        if (width == 1 || layout->dialect.padded || (cells != width && cells != SIZE_MAX))
            return false;
    }
    size_t header = numbered_column(layout->text_field) == SIZE_MAX ? lines->at[i].size : 0;
    rx_input_skip(&f->in, (size_t)(lines->at[i].text - f->in.at) + header);
    return true;
}

/* Whether each line is a word, a tab and a text, as Wikidata5M's descriptions are. */
static bool has_ids_and_texts(const first_lines *lines)
{
    for (const rx_word *line = lines->at; line < lines->at + lines->count; line++) {
        const char *tab = memchr(line->text, '\t', line->size);
        size_t id = tab ? (size_t)(tab - line->text) : 0;
        if (!id || id > LONGEST_ID || memchr(line->text, ' ', id) ||
            memchr(tab + 1, '\t', line->size - id - 1))
            return false;
    }
    return lines->count;
}

static void recognise(rx_document_file *f, rx_arena *arena)
{
    rx_document_layout *layout = &f->next.layout;
    if (opens_json(&f->in) || strcasestr(basename(f->next.file), ".json")) {
        layout->kind = RX_JSON_RECORDS;
        return;
    }
    first_lines lines = glimpse(&f->in);
    if (recognise_table(f, &lines, arena))
        layout->kind = RX_TABLE_ROWS;
    else if (has_ids_and_texts(&lines))
        layout->kind = RX_ID_AND_TEXT;
    else if (lines.count && has_table_suffix(f->next.file))
        rx_input_fail(&f->in,
                      "the table has no column '%s'; it starts with '%.*s'. Name the column with "
                      "--field text=NAME, or give its number",
                      layout->text_field ? layout->text_field : "text", rx_shown(*lines.at),
                      lines.at->text);
}

void rx_document_file_open(rx_document_file *f, const char *path, uint64_t place,
                           const rx_document_options *options, rx_arena *arena)
{
    rx_document_layout layout = {.kind = options->format == RX_ONLY_LINES ? RX_SENTENCE_LINES
                                                                          : RX_RUNNING_TEXT,
                                 .text_field = field_of(options, "text="),
                                 .id_field = field_of(options, "id=")};
    f->json = (rx_json_stream){0};
    f->next = (rx_document_part){path, layout, .number = 1, .place = place};
    rx_error err;
    rx_status s = rx_input_open(&f->in, path, RX_AS_BYTES, &err);
    if (s != RX_OK) {
        f->in.status = s;
        f->in.error = err;
        return;
    }
    if (options->format == RX_ANY_DOCUMENTS) recognise(f, arena);
    /* Texts and cells keep their line ends, which offsets count, unless rows end in a lone CR. */
    bool has_newline = f->in.size && memchr(f->in.at, '\n', f->in.size);
    int kind = f->next.layout.kind;
    if (kind >= RX_JSON_RECORDS && (kind != RX_TABLE_ROWS || !has_newline))
        rx_input_as_text(&f->in);
}

/* Cutting parts */

static size_t start_of_character(const char *text, size_t at)
{
    for (size_t back = 0; back < 3 && at && (text[at] & 0xC0) == 0x80; back++) at--;
    return at;
}

/* Where a sentence starts in the text's tail, or 0. The tail's last cut is passed over, because the
 * text that follows might undo it, and its first because the text before it might. */
static size_t late_sentence_start(rx_word text, rx_arena *arena)
{
    for (size_t tail = SHORTEST_TAIL, from = 1; from; tail *= 4) {
        from = start_of_character(text.text, text.size - rx_min(tail, text.size));
        rx_span *spans;
        size_t n = rx_cut_sentences(&spans, rx_slice(text.text + from, text.size - from), arena);
        if (n > 3) return from + spans[n - 2].begin;
    }
    return 0;
}

static size_t last_line_start(rx_word text)
{
    size_t at = text.size;
    while (at && text.text[at - 1] != '\n' && text.text[at - 1] != '\r') at--;
    return at;
}

/* The size of a plain text's next part. A text with no cut in a mebibyte is cut anywhere. */
static size_t cut_text(rx_document_file *f, size_t bytes, rx_arena *arena)
{
    rx_input *in = &f->in;
    for (;; bytes *= 2) {
        bool more = rx_input_has(in, bytes);
        rx_word text = rx_slice(in->at, more ? start_of_character(in->at, bytes) : in->size);
        const char *bad = rx_find_bad_byte(text.text, text.size);
        if (bad) {
            rx_input_skip(in, (size_t)(bad - in->at));
            rx_input_fail(in, RX_NOT_UTF8, (uint8_t)*bad);
        }
        if (bad || !more) return text.size;
        size_t size = f->next.layout.kind == RX_SENTENCE_LINES ? last_line_start(text)
                                                               : late_sentence_start(text, arena);
        if (size || bytes >= GLIMPSED_BYTES) return size ? size : text.size;
    }
}

static size_t cut(rx_document_file *f, size_t bytes, rx_arena *arena)
{
    switch (f->next.layout.kind) {
    case RX_JSON_RECORDS: return rx_json_stream_cut(&f->json, &f->in);
    case RX_TABLE_ROWS: return rx_cells_next_row(&f->in, &f->next.layout.dialect);
    case RX_ID_AND_TEXT: return rx_input_next_line(&f->in);
    default: return cut_text(f, bytes, arena);
    }
}

bool rx_document_file_next(rx_document_file *f, rx_document_part *part, size_t bytes,
                           rx_arena *arena)
{
    size_t size = f->in.status == RX_OK ? cut(f, bytes, arena) : 0;
    if (!size || f->in.status != RX_OK || !rx_input_allows(&f->in, size)) return false;
    *part = f->next;
    part->bytes = rx_copy(rx_slice(f->in.at, size), arena);
    part->line = f->in.line;
    rx_input_skip(&f->in, size);
    f->next.number++;
    f->next.place += size;
    if (part->layout.kind < RX_JSON_RECORDS)
        f->next.start += rx_code_points(part->bytes.text, size);
    return true;
}

/* Parsing parts */

typedef struct {
    rx_word id, text; /* a record that is no document has no text */
    const char *problem;
} record;

static const char *no_text_in(const rx_word *keys, size_t count, rx_arena *arena)
{
    const char *list = "";
    for (size_t i = 0; i < rx_min(count, 20); i++)
        list = rx_arena_printf(arena, "%s '%.*s'", list, rx_shown(keys[i]), keys[i].text);
    return rx_arena_printf(arena,
                           "the record has no text; its keys are%s. Name the right one with "
                           "--field text=NAME",
                           list);
}

static record parse_json(const rx_document_part *part, rx_arena *arena)
{
    const char *problem;
    const rx_value *object =
        rx_value_parse((char *)part->bytes.text, part->bytes.size, &problem, arena);
    if (!rx_is(object, RX_OBJECT))
        return (record){.problem = object ? "the record is not a JSON object" : problem};
    size_t count = object->size / 2;
    /* Wikipedia's search dumps put a line for Elasticsearch before each page. */
    if (count == 1 && rx_member(object, "index")) return (record){0};
    rx_word *keys = RX_TAKE(arena, rx_word, count);
    for (size_t i = 0; i < count; i++) keys[i] = rx_value_word(&object->items[2 * i], arena);
    size_t text = find_field(keys, count, part->layout.text_field, text_names);
    size_t id = find_field(keys, count, part->layout.id_field, id_names);
    if (text == SIZE_MAX) return (record){.problem = no_text_in(keys, count, arena)};
    const rx_value *value = &object->items[2 * text + 1];
    if (!rx_is(value, RX_STRING) && !rx_is(value, RX_NULL))
        return (record){.problem = "the record's text is not a string"};
    return (record){rx_value_word(id < count ? &object->items[2 * id + 1] : NULL, arena),
                    rx_value_word(value, arena), NULL};
}

static record parse_row(const rx_document_part *part, rx_arena *arena)
{
    const rx_document_layout *layout = &part->layout;
    rx_word row = part->bytes;
    row.size -= row.text[row.size - 1] == '\r';
    rx_cells cells = rx_cells_split(&layout->dialect, row, arena);
    if (layout->dialect.width == 1 && cells.count > 1) return (record){.text = row};
    if (cells.filled > layout->dialect.width)
        return (record){.problem =
                            "the row has more cells than the header; one may lack its quotes"};
    if (layout->text_column >= cells.count) return (record){.problem = "the row has no text"};
    bool has_id = layout->id_column < rx_min(cells.count, RX_MOST_CELLS);
    return (record){has_id ? cells.at[layout->id_column] : rx_word_of(NULL),
                    cells.at[layout->text_column], NULL};
}

static record parse_record(const rx_document_part *part, rx_arena *arena)
{
    rx_word bytes = part->bytes;
    const char *bad = rx_find_bad_byte(bytes.text, bytes.size);
    if (bad) return (record){.problem = rx_arena_printf(arena, RX_NOT_UTF8, (uint8_t)*bad)};
    if (part->layout.kind == RX_JSON_RECORDS) return parse_json(part, arena);
    if (part->layout.kind == RX_TABLE_ROWS) return parse_row(part, arena);
    size_t id = strcspn(bytes.text, "\t");
    if (id == bytes.size) return (record){.problem = "expected an id, a tab and a text"};
    return (record){rx_slice(bytes.text, id), rx_slice(bytes.text + id + 1, bytes.size - id - 1),
                    NULL};
}

/* A database's tab-separated dump spells out its line ends and tabs. This copy has white space in
 * their place, and keeps every offset. */
static rx_word blank_escapes(rx_word text, rx_arena *arena)
{
    char *copy = rx_arena_text(arena, text.text, text.size);
    for (char *c = copy; (c = strchr(c, '\\')) && c[1]; c += 2)
        if (strchr("nrt", c[1])) c[0] = ' ', c[1] = c[1] == 'n' ? '\n' : ' ';
    return rx_slice(copy, text.size);
}

/* The text ends in a NUL. */
static size_t cut_lines(rx_span **out, rx_word text, rx_arena *arena)
{
    size_t count = 0;
    *out = RX_TAKE(arena, rx_span, text.size / 2 + 1);
    for (size_t at = 0, size; at < text.size; at += size + 1) {
        size = strcspn(text.text + at, "\r\n");
        rx_word line = rx_trim(rx_slice(text.text + at, size));
        uint32_t begin = (uint32_t)(line.text - text.text);
        if (line.size) (*out)[count++] = (rx_span){begin, begin + line.size};
    }
    return count;
}

rx_passages rx_document_parse(const rx_document_part *part, rx_arena *arena)
{
    bool plain = part->layout.kind < RX_JSON_RECORDS;
    record r =
        plain ? (record){rx_word_of(part->file), part->bytes, NULL} : parse_record(part, arena);
    if (r.problem)
        return (rx_passages){
            .problem = rx_arena_printf(arena, "%s:%zu: %s", part->file, part->line, r.problem)};
    if (!r.text.size) return (rx_passages){0};
    r.id = rx_trim(r.id);
    if (!r.id.size)
        r.id = rx_word_of(rx_arena_printf(arena, "%s#%" PRIu64, part->file, part->number));

    rx_word text = part->layout.kind == RX_ID_AND_TEXT ? blank_escapes(r.text, arena) : r.text;
    rx_span *spans;
    size_t count = part->layout.kind == RX_SENTENCE_LINES ? cut_lines(&spans, text, arena)
                                                          : rx_cut_sentences(&spans, text, arena);
    rx_passage *passages = RX_TAKE(arena, rx_passage, count);
    for (size_t i = 0, at = 0, start = part->start; i < count; at = spans[i++].begin) {
        size_t begin = spans[i].begin, size = spans[i].end - begin;
        start += rx_code_points(text.text + at, begin - at);
        passages[i] = (rx_passage){rx_slice(text.text + begin, size),
                                   rx_slice(r.text.text + begin, size),
                                   r.id,
                                   start,
                                   part->place + begin,
                                   NULL};
    }
    return (rx_passages){passages, count, !plain || part->number == 1, NULL};
}
