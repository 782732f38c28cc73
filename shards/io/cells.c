#include "shards/io/cells.h"

#include "shards/text/text.h"

#include <csv.h>

typedef struct {
    char *room; /* for the cells' bytes; NULL only counts them */
    rx_cells cells;
    bool ended;
} row;

static void on_cell(void *bytes, size_t size, void *context)
{
    row *r = context;
    if (r->room && r->cells.count < RX_MOST_CELLS) {
        r->cells.at[r->cells.count] = rx_slice(r->room, size);
        if (size) memcpy(r->room, bytes, size);
        r->room[size] = '\0';
        r->room += size + 1;
    }
    r->cells.count++;
    for (size_t i = 0; i < size && r->cells.filled < r->cells.count; i++)
        if (!rx_is_blank(((char *)bytes)[i])) r->cells.filled = r->cells.count;
}

static void on_row_end(int terminator, void *context)
{
    (void)terminator;
    ((row *)context)->ended = true;
}

static int never(unsigned char c)
{
    (void)c;
    return 0;
}

/* Spreadsheets quote strictly. Files written by hand or by a script have stray quotes, or give
 * quotes no meaning at all. */
typedef enum { STRICT, LENIENT, UNQUOTED } quoting;

static void start_parser(struct csv_parser *p, const rx_dialect *t, quoting how, size_t size)
{
    csv_init(p, how == STRICT ? CSV_STRICT | CSV_STRICT_FINI : 0);
    csv_set_delim(p, (unsigned char)t->delimiter);
    csv_set_blk_size(p, size + 1);
    if (!t->padded) csv_set_space_func(p, never);
    if (how == UNQUOTED) csv_set_quote(p, 0xFF); /* which UTF-8 never has */
}

static bool parse_as(row *r, const rx_dialect *t, rx_word text, quoting how)
{
    struct csv_parser p;
    start_parser(&p, t, how, text.size);
    bool whole = csv_parse(&p, text.text, text.size, on_cell, NULL, r) == text.size &&
                 csv_fini(&p, on_cell, NULL, r) == 0;
    csv_free(&p);
    return whole;
}

rx_dialect rx_dialect_of(char delimiter, rx_word line)
{
    return (rx_dialect){delimiter, memmem(line.text, line.size, (char[]){delimiter, ' '}, 2), 0};
}

static row blank_row(rx_word text, rx_arena *arena)
{
    return (row){.room = RX_TAKE(arena, char, text.size + 2),
                 .cells.at = RX_TAKE(arena, rx_word, rx_min(text.size + 1, RX_MOST_CELLS))};
}

rx_cells rx_cells_split_unquoted(const rx_dialect *t, rx_word text, rx_arena *arena)
{
    row r = blank_row(text, arena);
    if (!parse_as(&r, t, text, UNQUOTED)) longjmp(*arena->escape, 1); /* only memory can fail it */
    return r.cells;
}

rx_cells rx_cells_split(const rx_dialect *t, rx_word text, rx_arena *arena)
{
    row blank = blank_row(text, arena), r = blank;
    if (parse_as(&r, t, text, STRICT)) return r.cells;
    r = blank;
    if (parse_as(&r, t, text, LENIENT) && r.cells.count == t->width) return r.cells;
    return rx_cells_split_unquoted(t, text, arena);
}

size_t rx_cells_count(const rx_dialect *t, rx_word text)
{
    row r = {0};
    return parse_as(&r, t, text, STRICT) ? r.cells.count : SIZE_MAX;
}

/* Whether each of these lines is a whole row of a table with tabs, if quotes mean nothing. */
static bool are_plain_rows(const rx_dialect *t, rx_word lines)
{
    bool whole = t->delimiter == '\t';
    while (whole && lines.size) {
        row r = {0};
        rx_word line = rx_take_line(&lines);
        whole = !line.size || (parse_as(&r, t, line, UNQUOTED) && r.cells.count == t->width);
    }
    return whole;
}

/* A row goes on over newlines while a cell is strictly quoted, unless the quotes are stray. */
static size_t row_end(rx_input *in, const rx_dialect *t, size_t line)
{
    struct csv_parser p;
    start_parser(&p, t, STRICT, 1 << 16);
    row r = {0};
    size_t end = 0;
    bool strict = true;
    for (size_t from = 0; strict && !r.ended && rx_input_has(in, from); from = end + 1) {
        end = rx_input_line_end(in, from);
        strict = csv_parse(&p, in->at + from, end - from, NULL, on_row_end, &r) == end - from &&
                 csv_parse(&p, "\n", 1, NULL, on_row_end, &r) == 1;
    }
    csv_free(&p);
    if (r.ended)
        return end > line && t->width > 1 && are_plain_rows(t, rx_slice(in->at, end)) ? line : end;
    if (strict && !are_plain_rows(t, rx_slice(in->at, line)))
        rx_input_fail(in, "the file ends inside a quoted cell; it may have been cut short");
    return line;
}

static bool is_empty_row(const rx_dialect *t, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (text[i] != t->delimiter && text[i] != '"' && !rx_is_blank(text[i])) return false;
    return !memchr(text, '"', size) || parse_as(&(row){0}, t, rx_slice(text, size), STRICT);
}

size_t rx_cells_next_row(rx_input *in, const rx_dialect *t)
{
    size_t size, skipped = 0;
    while ((size = rx_input_next_line(in)) && is_empty_row(t, in->at, size)) {
        if (!rx_input_allows(in, skipped += size + 1)) return 0;
        rx_input_skip(in, size);
    }
    return memchr(in->at, '"', size) ? row_end(in, t, size) : size;
}

rx_heading rx_heading_of(rx_word cell)
{
    rx_heading name = {""};
    for (size_t i = 0, size = 0; i < cell.size; i++) {
        char c = cell.text[i];
        if (c >= 'A' && c <= 'Z') c |= 0x20;
        if (size + 1 == sizeof name.text) return (rx_heading){""};
        if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9')) name.text[size++] = c;
    }
    return name;
}
