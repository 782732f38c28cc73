/* A table as a spreadsheet saves it, with commas, tabs, semicolons or bars. A header names the
 * columns; lines above it are titles. This also reads DeepKE's files. */
#include "shards/formats/format.h"
#include "shards/text.h"

#include <csv.h>

enum { NAME, START, END, ENTITY, TYPE, TRAITS };
enum { HEAD = 0, TAIL = TRAITS, TEXT = 2 * TRAITS, RELATION, ID, COLUMNS };
enum { MOST_CELLS = 1024, ABSENT = MOST_CELLS };

/* Names are compared by their letters and digits. Of two that a table has, the earlier stands. */
static const char *const roles[2][6] = {{"head", "subject", "subj", "entity1", "e1", "h"},
                                        {"tail", "object", "obj", "entity2", "e2", "t"}};
static const char *const traits[TRAITS][4] = {
    {"", "name", "entity", "text"}, {"start", "offset", "begin"}, {"end"}, {"id"}, {"type"}};
static const char *const others[COLUMNS - TEXT][3] = {
    {"sentence", "text"}, {"relation", "label", "relationtype"}, {"id", "sentenceid"}};

typedef struct {
    char delimiter;
    bool padded; /* the header has spaces around its delimiters, so they belong to no cell */
    size_t width, at[COLUMNS];
    const char *repeated; /* a column that is there twice */
} table;

typedef struct {
    char *room; /* for the cells' bytes; NULL only counts them */
    rx_word *cells;
    size_t count, filled; /* all cells, and those up to the last that is not blank */
    bool ended;
} row;

static void on_cell(void *bytes, size_t size, void *context)
{
    row *r = context;
    if (r->room && r->count < MOST_CELLS) {
        r->cells[r->count] = rx_slice(r->room, size);
        if (size) memcpy(r->room, bytes, size);
        r->room[size] = '\0';
        r->room += size + 1;
    }
    r->count++;
    for (size_t i = 0; i < size && r->filled < r->count; i++)
        if (!rx_is_blank(((char *)bytes)[i])) r->filled = r->count;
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

static void start_parser(struct csv_parser *p, const table *t, quoting how, size_t size)
{
    csv_init(p, how == STRICT ? CSV_STRICT | CSV_STRICT_FINI : 0);
    csv_set_delim(p, (unsigned char)t->delimiter);
    csv_set_blk_size(p, size + 1);
    if (!t->padded) csv_set_space_func(p, never);
    if (how == UNQUOTED) csv_set_quote(p, 0xFF); /* which UTF-8 never has */
}

static bool parse_as(row *r, const table *t, rx_word text, quoting how)
{
    struct csv_parser p;
    start_parser(&p, t, how, text.size);
    bool whole = csv_parse(&p, text.text, text.size, on_cell, NULL, r) == text.size &&
                 csv_fini(&p, on_cell, NULL, r) == 0;
    csv_free(&p);
    return whole;
}

static row parse_row(const table *t, rx_word text, rx_arena *arena)
{
    row blank = {.room = RX_TAKE(arena, char, text.size + 2),
                 .cells = RX_TAKE(arena, rx_word, rx_min(text.size + 1, MOST_CELLS))};
    row r = blank;
    if (parse_as(&r, t, text, STRICT)) return r;
    r = blank;
    if (parse_as(&r, t, text, LENIENT) && r.count == t->width) return r;
    r = blank;
    if (!parse_as(&r, t, text, UNQUOTED)) longjmp(*arena->escape, 1); /* only memory can fail it */
    return r;
}

/* The column that a header's cell names, with how late that name is in the lists; or COLUMNS. */
static size_t column_of(rx_word cell, size_t *rank)
{
    char name[32];
    size_t size = 0;
    for (size_t i = 0; i < cell.size; i++) {
        char c =
            (char)(cell.text[i] >= 'A' && cell.text[i] <= 'Z' ? cell.text[i] | 0x20 : cell.text[i]);
        if (size + 1 == sizeof name) return COLUMNS;
        if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9')) name[size++] = c;
    }
    name[size] = '\0';
    for (size_t column = 0; column < COLUMNS; column++) {
        *rank = 0;
        for (size_t i = 0; column >= TEXT && i < RX_COUNT(*others); i++, ++*rank)
            if (others[column - TEXT][i] && strcmp(name, others[column - TEXT][i]) == 0)
                return column;
        for (size_t i = 0; column < TEXT && i < RX_COUNT(*roles) * RX_COUNT(*traits);
             i++, ++*rank) {
            const char *role = roles[column / TRAITS][i / RX_COUNT(*traits)];
            const char *trait = traits[column % TRAITS][i % RX_COUNT(*traits)];
            if (trait && strncmp(name, role, strlen(role)) == 0 &&
                strcmp(name + strlen(role), trait) == 0)
                return column;
        }
    }
    return COLUMNS;
}

static bool has_entity(const size_t *at)
{
    return at[NAME] != ABSENT || (at[START] != ABSENT && at[END] != ABSENT);
}

static bool read_header(table *t, rx_word line, rx_arena *arena)
{
    size_t ranks[COLUMNS], rank;
    row r = parse_row(t, line, arena);
    t->width = r.count;
    for (size_t column = 0; column < COLUMNS; column++)
        t->at[column] = ABSENT, ranks[column] = SIZE_MAX;
    for (size_t i = 0; i < rx_min(r.count, MOST_CELLS); i++) {
        size_t column = column_of(r.cells[i], &rank);
        if (column == COLUMNS || rank > ranks[column]) continue;
        if (rank == ranks[column]) t->repeated = r.cells[i].text;
        t->at[column] = i;
        ranks[column] = rank;
    }
    return t->at[TEXT] != ABSENT && has_entity(t->at + HEAD) && has_entity(t->at + TAIL);
}

static rx_line_role starts(rx_word line, const void **header, rx_arena *arena)
{
    table *t = RX_TAKE(arena, table, 1);
    for (const char *delimiter = ",\t;|"; *delimiter; delimiter++) {
        *t = (table){*delimiter,
                     .padded = strstr(line.text, (char[]){*delimiter, ' ', '\0'}) != NULL};
        if (!read_header(t, line, arena)) continue;
        *header = t;
        return RX_HEADER_LINE;
    }
    return RX_FOREIGN_LINE;
}

/* A row goes on over newlines while a cell is strictly quoted. */
static size_t row_end(rx_input *in, const table *t, size_t line)
{
    struct csv_parser p;
    start_parser(&p, t, STRICT, 1 << 16);
    row r = {0};
    size_t end = 0;
    bool strict = true;
    for (size_t from = 0; strict && !r.ended && rx_input_has(in, from); from = end + 1) {
        end = rx_input_line_end(in, from);
        strict = csv_parse(&p, in->at + from, end - from, NULL, NULL, NULL) == end - from &&
                 csv_parse(&p, "\n", 1, NULL, on_row_end, &r) == 1;
    }
    csv_free(&p);
    if (r.ended) return end;
    bool lone_quote = t->delimiter == '\t' && parse_as(&r, t, rx_slice(in->at, line), UNQUOTED) &&
                      r.count == t->width;
    if (strict && !lone_quote)
        rx_input_fail(in, "the file ends inside a quoted cell; it may have been cut short");
    return line;
}

static bool is_empty_row(const table *t, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (text[i] != t->delimiter && text[i] != '"' && !rx_is_blank(text[i])) return false;
    return !memchr(text, '"', size) || parse_as(&(row){0}, t, rx_slice(text, size), STRICT);
}

static size_t cut(rx_input *in, const void *header)
{
    const table *t = header;
    if (t && t->repeated) rx_input_fail(in, "the header has two columns named '%s'", t->repeated);
    if (!t || t->repeated) return 0;
    size_t size, skipped = 0;
    while ((size = rx_input_next_line(in)) && is_empty_row(t, in->at, size)) {
        if (!rx_input_allows(in, skipped += size + 1)) return 0;
        rx_input_skip(in, size);
    }
    if (memchr(in->at, '"', size)) size = row_end(in, t, size);
    row last = {0};
    if (size && size == in->size && parse_as(&last, t, rx_slice(in->at, size), STRICT))
        for (size_t column = 0; column < COLUMNS; column++)
            if ((column == TEXT || column == RELATION || column == HEAD || column == TAIL) &&
                t->at[column] != ABSENT && t->at[column] >= last.count)
                rx_input_cut_short(in);
    return size;
}

static rx_word cell(const table *t, const row *r, size_t column)
{
    return t->at[column] < rx_min(r->count, MOST_CELLS) ? r->cells[t->at[column]]
                                                        : rx_word_of(NULL);
}

static rx_draft_mention entity(rx_draft *d, const table *t, const row *r, size_t role)
{
    rx_draft_mention m = rx_field_offsets(d, cell(t, r, role + NAME), cell(t, r, role + START),
                                          cell(t, r, role + END));
    m.entity = cell(t, r, role + ENTITY);
    m.type = cell(t, r, role + TYPE);
    return m;
}

static bool stands_at_offset(rx_word text, rx_draft_mention m)
{
    size_t at =
        m.placed && m.name.size && m.begin >= 0 ? rx_byte_offset(text, (size_t)m.begin) : SIZE_MAX;
    return at != SIZE_MAX && text.size - at >= m.name.size &&
           memcmp(text.text + at, m.name.text, m.name.size) == 0;
}

static void read_row(rx_draft *d, rx_word text, const void *header)
{
    const table *t = header;
    row r = parse_row(t, text, d->arena);
    if (r.filled > t->width)
        rx_reject(d,
                  "the row has more cells than the header, so one may lack its quotes: %zu for %zu",
                  r.filled, t->width);
    d->id = cell(t, &r, ID);
    d->text = cell(t, &r, TEXT);
    rx_draft_mention head = entity(d, t, &r, HEAD), tail = entity(d, t, &r, TAIL);
    /* Offsets may or may not count the spaces that pad a cell, and the names show which. */
    rx_draft_mention witness = head.placed ? head : tail;
    if (!stands_at_offset(d->text, witness) && stands_at_offset(rx_trim(d->text), witness))
        d->text = rx_copy(rx_trim(d->text), d->arena);
    rx_draft_pair(d, head, tail, cell(t, &r, RELATION));
}

const rx_format rx_format_csv = {"csv", .starts = starts, .cut = cut, .read_text = read_row};
