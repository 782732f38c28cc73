/* A table as a spreadsheet saves it, with commas, tabs, semicolons or bars. A header names the
 * columns, and lines above it are titles. A table without one has its columns named by number, or
 * has marks in one of them. A row is then read by its shape, as a JSON record is. */
#include "shards/corpus/formats/format.h"
#include "shards/corpus/index.h"
#include "shards/corpus/marks.h"
#include "shards/corpus/shapes.h"
#include "shards/io/cells.h"
#include "shards/io/csv_writer.h"
#include "shards/text/text.h"

enum { SEEN_ROWS = 64, ABSENT = RX_MOST_CELLS };

typedef struct {
    rx_dialect dialect;
    rx_value header; /* an object with a key for each column */
    rx_parts parts;  /* among its values */
} table;

/* Rows at the start of a file, split in one way. */
typedef struct {
    rx_dialect dialect;
    rx_cells at[SEEN_ROWS];
    size_t count;
} rows;

static rows split_rows(rx_word text, char delimiter, size_t most, rx_arena *arena)
{
    rx_input view = rx_input_view(text);
    rx_word line = rx_take_line(&text);
    rows r = {rx_dialect_of(delimiter, line), .count = 1};
    r.at[0] = rx_cells_split(&r.dialect, line, arena);
    r.dialect.width = r.at[0].count;
    rx_input_skip(&view, line.size);
    for (size_t size; r.count < most && (size = rx_cells_next_row(&view, &r.dialect));) {
        r.at[r.count++] = rx_cells_split(&r.dialect, rx_slice(view.at, size), arena);
        rx_input_skip(&view, size);
    }
    return r;
}

static size_t width_of(const rx_cells *row)
{
    return rx_min(row->count, RX_MOST_CELLS);
}

static size_t column_of(const table *t, size_t part)
{
    return t->parts.at[part] ? (size_t)(t->parts.at[part] - t->header.items) / 2 : ABSENT;
}

static void set_column(table *t, rx_part part, size_t column)
{
    t->parts.at[part] = &t->header.items[2 * column + 1];
}

/* A table whose columns are named by this row, or else by their numbers. */
static table *name_columns(const rows *r, bool by_row, const rx_fields *fields, rx_arena *arena)
{
    size_t n = width_of(r->at);
    rx_value *items = RX_TAKE(arena, rx_value, 2 * n);
    for (size_t i = 0; i < n; i++) {
        rx_word number = rx_word_of(rx_arena_printf(arena, "%zu", i + 1));
        bool numbered = !by_row || rx_fields_name(fields, number);
        rx_word key = numbered ? number : rx_tidy(r->at->at[i], arena);
        items[2 * i] = (rx_value){RX_STRING, key.size, .text = key.text ? key.text : ""};
        items[2 * i + 1] = (rx_value){.kind = RX_NULL};
    }
    table *t = RX_TAKE(arena, table, 1);
    *t = (table){r->dialect, .header = {RX_OBJECT, (uint32_t)(2 * n), .items = items}};
    t->parts = rx_find_parts(&t->header, fields, true);
    /* Tags and tokens beside a text are another tokeniser's, as in DeepKE. */
    if (t->parts.at[RX_PART_TEXT]) t->parts.at[RX_PART_TOKENS] = NULL;
    for (size_t part = RX_PART_POS; !t->parts.at[RX_PART_TOKENS] && part <= RX_PART_HEADS; part++)
        t->parts.at[part] = NULL;
    return t;
}

static bool has_text(const table *t)
{
    return t->parts.at[RX_PART_TEXT] || t->parts.at[RX_PART_TOKENS];
}

static bool names_entities(const table *t)
{
    return rx_has_pair(&t->parts) || t->parts.at[RX_PART_MENTIONS] || t->parts.at[RX_PART_TRIPLES];
}

static size_t count_known(const table *t)
{
    size_t count = 0;
    for (size_t part = 0; part < RX_PARTS; part++) count += t->parts.at[part] != NULL;
    return count;
}

/* The column that has marks in most rows from `first` on, if most rows are as wide as the first. */
static size_t marked_column(const rows *r, size_t first)
{
    for (size_t column = 0; column < width_of(r->at); column++) {
        size_t marked = 0;
        for (size_t i = first; i < r->count; i++)
            marked += r->at[i].count == r->at->count && rx_has_marks(r->at[i].at[column]);
        if (marked && 3 * marked > 2 * (r->count - first)) return column;
    }
    return ABSENT;
}

/* Ids all differ, and end in digits. */
static bool holds_ids(const rows *r, size_t first, size_t column, rx_arena *arena)
{
    rx_index seen = rx_index_make(r->count, arena);
    for (size_t i = first; i < r->count; i++) {
        rx_word cell =
            column < width_of(&r->at[i]) ? rx_trim(r->at[i].at[column]) : rx_word_of(NULL);
        if (!cell.size || (uint8_t)(cell.text[cell.size - 1] - '0') > 9 ||
            rx_index_add(&seen, cell, i) != i)
            return false;
    }
    return true;
}

/* Names the columns around marked text: an id before it, and the only other as the label. */
static bool infer_columns(table *t, const rows *r, size_t first, size_t text, rx_arena *arena)
{
    size_t others = 0, label = ABSENT;
    set_column(t, RX_PART_TEXT, text);
    for (size_t column = 0; column < width_of(r->at); column++) {
        bool is_known = false, is_empty = true;
        for (size_t part = 0; part < RX_PARTS; part++) is_known |= column_of(t, part) == column;
        for (size_t i = first; i < r->count; i++) is_empty &= r->at[i].filled <= column;
        if (is_known || is_empty) continue;
        if (column < text && !t->parts.at[RX_PART_ID] && holds_ids(r, first, column, arena)) {
            set_column(t, RX_PART_ID, column);
        } else {
            label = column;
            others++;
        }
    }
    if (others == 1 && !t->parts.at[RX_PART_LABEL]) set_column(t, RX_PART_LABEL, label);
    return others <= 1 || t->parts.at[RX_PART_LABEL];
}

/* SemEval's own files have a number and a sentence in quotes, which are not a table's. */
static bool is_semeval(rx_word text)
{
    rx_word line = rx_trim(rx_take_line(&text));
    return rx_parse_integer(&(int64_t){0}, rx_take_until(&line, '\t')) && line.size > 1 &&
           line.text[0] == '"' && !memchr(line.text, '\t', line.size);
}

static table *try_headless(const rx_opening *o, const rx_layout *l, char delimiter)
{
    rows r = split_rows(o->text, delimiter, SEEN_ROWS, o->arena);
    table *t = name_columns(&r, false, &l->fields, o->arena);
    if (l->fields.count && !rx_fields_unmet(&l->fields, &t->parts) && has_text(t) &&
        (names_entities(t) || l->takes_raw_text))
        return t;
    /* Prose has commas too, but spaces follow them. */
    if (r.at->count < 2 || is_semeval(o->text) ||
        (delimiter != '\t' && (r.dialect.padded || r.count < 2)))
        return NULL;
    size_t text = marked_column(&r, 0);
    if (text == ABSENT || !rx_has_marks(r.at->at[text])) return NULL;
    if (!infer_columns(t, &r, 0, text, o->arena)) t->parts.repeated = "";
    return t;
}

static table *try_header(const rx_opening *o, const rx_layout *l, char delimiter)
{
    rows r = split_rows(o->text, delimiter, 1, o->arena);
    table *t = name_columns(&r, true, &l->fields, o->arena);
    /* Where the text is named by its number, only a known name above it shows a header. */
    const table *usual =
        l->fields.count ? name_columns(&r, true, &(rx_fields){.count = 0}, o->arena) : t;
    if (column_of(usual, RX_PART_TEXT) != column_of(t, RX_PART_TEXT) &&
        !rx_fields_name_any(&l->fields, &t->header))
        return NULL;
    if (rx_fields_unmet(&l->fields, &t->parts)) return NULL;
    if (has_text(t) && names_entities(t)) return t;
    if (r.at->count < 2 && delimiter != '\t') return NULL;

    /* Prose too may have the word "text" between two commas, but it has spaces after them. */
    bool may_be_prose =
        (r.dialect.padded && !t->parts.at[RX_PART_ID]) || (!o->is_first && r.at->count < 2);
    if (has_text(t) && l->takes_raw_text) return may_be_prose ? NULL : t;
    r = split_rows(o->text, delimiter, SEEN_ROWS, o->arena);
    if (has_text(t) && r.count == 1 && o->may_go_on) return t;
    size_t text = marked_column(&r, 1);
    if (text == ABSENT || rx_has_marks(r.at->at[text])) return NULL;
    if (has_text(t)) return text == column_of(t, RX_PART_TEXT) ? t : NULL;
    rx_word heading = rx_trim(r.at->at[text]);
    if (r.at->count < 2 || r.at->filled < r.at->count || memchr(heading.text, ' ', heading.size))
        return NULL;
    if (!infer_columns(t, &r, 1, text, o->arena)) t->parts.repeated = "";
    return t;
}

/* The tab comes first, so that a lone column keeps its commas. */
static rx_line_role starts(const rx_opening *o, rx_layout *l)
{
    for (int with_header = 1; with_header >= 0; with_header--)
        for (const char *delimiter = "\t,;|"; *delimiter; delimiter++) {
            rx_arena mark = *o->arena;
            l->header = (with_header ? try_header : try_headless)(o, l, *delimiter);
            if (l->header) return with_header ? RX_HEADER_LINE : RX_RECORD_LINE;
            rx_arena_rewind(o->arena, &mark);
        }
    return RX_FOREIGN_LINE;
}

const char *rx_table_lack(rx_word lines, const rx_fields *fields, rx_arena *arena)
{
    const table *best = NULL;
    size_t best_score = 0;
    for (rx_word rest = lines; rest.size; rx_take_line(&rest))
        for (const char *delimiter = "\t,;|"; *delimiter; delimiter++) {
            rows r = split_rows(rest, *delimiter, 2, arena);
            const table *t = name_columns(&r, true, fields, arena);
            bool is_regular = r.count == 2 && r.at[1].count == r.at->count && !r.dialect.padded;
            size_t score =
                r.at->count < 2 ? 0 : 2 * count_known(t) + (is_regular || *delimiter == '\t');
            if (score <= best_score || (score < 3 && r.dialect.padded && *delimiter != '\t'))
                continue;
            best = t;
            best_score = score;
        }
    if (!best) return NULL;
    const char *lack = rx_describe_lack(&best->parts, RX_COLUMNS, arena);
    const char *unmet = rx_fields_unmet(fields, &best->parts);
    return unmet ? rx_arena_printf(arena, "--field %s names no column; %s", unmet, lack) : lack;
}

static size_t cut(rx_input *in, const void *header)
{
    const table *t = header;
    const char *repeated = t->parts.repeated;
    if (repeated && *repeated) rx_input_fail(in, "the header has two columns named '%s'", repeated);
    if (repeated)
        rx_input_fail(in, "several columns beside the marked sentences could be the label; name it "
                          "with --field label=NAME, where NAME may be a column's number from 1");
    size_t size = repeated ? 0 : rx_cells_next_row(in, &t->dialect);
    if (!size || size != in->size) return size;
    size_t count = rx_cells_count(&t->dialect, rx_slice(in->at, size));
    static const rx_part needed[] = {RX_PART_TEXT, RX_PART_LABEL, RX_PART_HEAD, RX_PART_TAIL};
    for (size_t i = 0; i < RX_COUNT(needed); i++)
        if (t->parts.at[needed[i]] && column_of(t, needed[i]) >= count) rx_input_cut_short(in);
    return size;
}

static rx_word cell_of(const table *t, const rx_cells *row, size_t part)
{
    return column_of(t, part) < width_of(row) ? row->at[column_of(t, part)] : rx_word_of(NULL);
}

/* Whether the name of the first entity that has an offset stands there in this text. */
static bool stands_at_offset(const table *t, const rx_cells *row, rx_word text)
{
    size_t entity = rx_trim(cell_of(t, row, RX_TRAIT_START)).size ? RX_PART_HEAD : RX_PART_TAIL;
    rx_word name = rx_trim(cell_of(t, row, entity + RX_TRAIT_NAME));
    int64_t offset;
    if (!name.size ||
        !rx_parse_integer(&offset, rx_trim(cell_of(t, row, entity + RX_TRAIT_START))) || offset < 0)
        return false;
    size_t at = rx_byte_offset(text, (size_t)offset);
    return at != SIZE_MAX && text.text && text.size - at >= name.size &&
           memcmp(text.text + at, name.text, name.size) == 0;
}

/* Offsets may or may not count the spaces that pad a cell, or its quotes. The names show which. */
static void choose_text(const table *t, rx_cells *row, rx_word line, rx_arena *arena)
{
    rx_word text = cell_of(t, row, RX_PART_TEXT);
    bool has_offsets =
        t->parts.at[RX_PART_HEAD + RX_TRAIT_START] || t->parts.at[RX_PART_TAIL + RX_TRAIT_START];
    if (!text.text || !has_offsets || stands_at_offset(t, row, text)) return;
    rx_cells plain = rx_cells_split_unquoted(&t->dialect, line, arena);
    rx_word others[] = {rx_trim(text),
                        plain.count == row->count ? cell_of(t, &plain, RX_PART_TEXT) : text};
    for (size_t i = RX_COUNT(others); i--;)
        if (stands_at_offset(t, row, others[i]))
            row->at[column_of(t, RX_PART_TEXT)] = rx_copy(others[i], arena);
}

/* A cell is a string, unless it holds a list or an object where its part can be one. */
static rx_value value_of(rx_word cell, size_t part, rx_arena *arena)
{
    bool is_name = part == RX_PART_HEAD || part == RX_PART_TAIL;
    if (part != RX_PART_TEXT && rx_trim(cell).size != cell.size)
        cell = rx_copy(rx_trim(cell), arena);
    if (!cell.size)
        return (rx_value){is_name || part == RX_PART_TEXT ? RX_STRING : RX_NULL, 0, .text = ""};
    if (*cell.text == '\'' && rx_looks_like_formula(rx_slice(cell.text + 1, cell.size - 1)))
        cell = rx_slice(cell.text + 1, cell.size - 1); /* as relix itself writes such text */
    bool is_plain = part == RX_PART_TEXT || part == RX_PART_LABEL || part == RX_PART_ID;
    const rx_value *nested = !is_plain && strchr(is_name ? "{" : "{[(", *cell.text)
                                 ? rx_value_of_cell(cell, arena)
                                 : NULL;
    return nested ? *nested : (rx_value){RX_STRING, cell.size, .text = cell.text};
}

static void read_row(rx_raw_record *raw, rx_word line, const rx_layout *l)
{
    const table *t = l->header;
    rx_cells row = rx_cells_split(&t->dialect, line, raw->arena);
    if (row.filled > t->dialect.width)
        rx_reject(raw,
                  "the row has more cells than the header, so one may lack its quotes: %zu for %zu",
                  row.filled, t->dialect.width);
    choose_text(t, &row, line, raw->arena);
    rx_value members[RX_PARTS][2]; /* each a key and its value */
    rx_parts parts = {.object = &t->header};
    for (size_t part = 0; part < RX_PARTS; part++) {
        if (!t->parts.at[part]) continue;
        members[part][0] = t->parts.at[part][-1];
        members[part][1] = value_of(cell_of(t, &row, part), part, raw->arena);
        if (members[part][1].kind != RX_NULL) parts.at[part] = &members[part][1];
    }
    if (parts.at[RX_PART_RELATIONS] && !rx_is(parts.at[RX_PART_RELATIONS], RX_LIST)) {
        if (!parts.at[RX_PART_LABEL]) parts.at[RX_PART_LABEL] = parts.at[RX_PART_RELATIONS];
        parts.at[RX_PART_RELATIONS] = NULL;
    }
    rx_shape shape = rx_read_shape(raw, &parts, l);
    if (raw->wants_description)
        raw->description = rx_describe_record("a table", shape, &t->parts, raw->arena);
}

const rx_format rx_format_table = {"a table", false, starts, cut, read_row};
