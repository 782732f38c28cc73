/* A table as a spreadsheet saves it, with commas, tabs, semicolons or bars. A header names the
 * columns; lines above it are titles. This also reads DeepKE's files. */
#include "shards/corpus/formats/format.h"
#include "shards/io/cells.h"
#include "shards/text/text.h"

enum { NAME, START, END, ENTITY, TYPE, TRAITS };
enum { HEAD = 0, TAIL = TRAITS, TEXT = 2 * TRAITS, RELATION, ID, COLUMNS };
enum { ABSENT = RX_MOST_CELLS };

/* Names are compared by their letters and digits. Of two that a table has, the earlier stands. */
static const char *const roles[2][6] = {{"head", "subject", "subj", "entity1", "e1", "h"},
                                        {"tail", "object", "obj", "entity2", "e2", "t"}};
static const char *const traits[TRAITS][4] = {
    {"", "name", "entity", "text"}, {"start", "offset", "begin"}, {"end"}, {"id"}, {"type"}};
static const char *const others[COLUMNS - TEXT][3] = {
    {"sentence", "text"}, {"relation", "label", "relationtype"}, {"id", "sentenceid"}};

typedef struct {
    rx_dialect dialect;
    size_t at[COLUMNS];
    const char *repeated; /* a column that is there twice */
} table;

/* The column that a header's cell names, with how late that name is in the lists; or COLUMNS. */
static size_t column_of(rx_word cell, size_t *rank)
{
    rx_heading heading = rx_heading_of(cell);
    const char *name = heading.text;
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

static void read_header(table *t, rx_word line, rx_arena *arena)
{
    size_t ranks[COLUMNS], rank;
    rx_cells r = rx_cells_split(&t->dialect, line, arena);
    t->dialect.width = r.count;
    for (size_t column = 0; column < COLUMNS; column++)
        t->at[column] = ABSENT, ranks[column] = SIZE_MAX;
    for (size_t i = 0; i < rx_min(r.count, RX_MOST_CELLS); i++) {
        size_t column = column_of(r.at[i], &rank);
        if (column == COLUMNS || rank > ranks[column]) continue;
        if (rank == ranks[column]) t->repeated = r.at[i].text;
        t->at[column] = i;
        ranks[column] = rank;
    }
}

static rx_line_role find_header(rx_word line, const void **header, const char *delimiters,
                                bool (*suits)(const table *), rx_arena *arena)
{
    table *t = RX_TAKE(arena, table, 1);
    for (; *delimiters; delimiters++) {
        *t = (table){.dialect = rx_dialect_of(*delimiters, line)};
        read_header(t, line, arena);
        if (t->at[TEXT] == ABSENT || !suits(t)) continue;
        *header = t;
        return RX_HEADER_LINE;
    }
    return RX_FOREIGN_LINE;
}

static bool has_pair(const table *t)
{
    return has_entity(t->at + HEAD) && has_entity(t->at + TAIL);
}

static rx_line_role starts(rx_word line, const void **header, rx_arena *arena)
{
    return find_header(line, header, ",\t;|", has_pair, arena);
}

/* Prose too may have the word "text" between two commas, but it has spaces after them. */
static bool is_no_prose(const table *t)
{
    return !t->dialect.padded || t->at[ID] != ABSENT;
}

/* The tab comes first, so that a lone column keeps its commas. */
static rx_line_role starts_texts(rx_word line, const void **header, rx_arena *arena)
{
    return find_header(line, header, "\t,;|", is_no_prose, arena);
}

static size_t cut(rx_input *in, const void *header)
{
    const table *t = header;
    if (t && t->repeated) rx_input_fail(in, "the header has two columns named '%s'", t->repeated);
    if (!t || t->repeated) return 0;
    size_t size = rx_cells_next_row(in, &t->dialect);
    if (!size || size != in->size) return size;
    size_t count = rx_cells_count(&t->dialect, rx_slice(in->at, size));
    for (size_t column = 0; column < COLUMNS; column++)
        if ((column == TEXT || column == RELATION || column == HEAD || column == TAIL) &&
            t->at[column] != ABSENT && t->at[column] >= count)
            rx_input_cut_short(in);
    return size;
}

static rx_word cell(const table *t, const rx_cells *r, size_t column)
{
    return t->at[column] < rx_min(r->count, RX_MOST_CELLS) ? r->at[t->at[column]]
                                                           : rx_word_of(NULL);
}

static rx_raw_mention entity(rx_raw_record *d, const table *t, const rx_cells *r, size_t role)
{
    rx_raw_mention m = rx_field_offsets(d, cell(t, r, role + NAME), cell(t, r, role + START),
                                        cell(t, r, role + END));
    m.entity = cell(t, r, role + ENTITY);
    m.type = cell(t, r, role + TYPE);
    return m;
}

static bool stands_at_offset(rx_word text, rx_raw_mention m)
{
    size_t at =
        m.placed && m.name.size && m.begin >= 0 ? rx_byte_offset(text, (size_t)m.begin) : SIZE_MAX;
    return at != SIZE_MAX && text.size - at >= m.name.size &&
           memcmp(text.text + at, m.name.text, m.name.size) == 0;
}

static void read_row(rx_raw_record *d, rx_word text, const void *header)
{
    const table *t = header;
    rx_cells r = rx_cells_split(&t->dialect, text, d->arena);
    if (r.filled > t->dialect.width)
        rx_reject(d,
                  "the row has more cells than the header, so one may lack its quotes: %zu for %zu",
                  r.filled, t->dialect.width);
    d->id = cell(t, &r, ID);
    d->text = cell(t, &r, TEXT);
    if (!has_pair(t)) return;
    rx_raw_mention head = entity(d, t, &r, HEAD), tail = entity(d, t, &r, TAIL);
    /* Offsets may or may not count the spaces that pad a cell, and the names show which. */
    rx_raw_mention witness = head.placed ? head : tail;
    if (!stands_at_offset(d->text, witness) && stands_at_offset(rx_trim(d->text), witness))
        d->text = rx_copy(rx_trim(d->text), d->arena);
    rx_raw_record_pair(d, head, tail, cell(t, &r, RELATION));
}

const rx_format rx_format_csv = {"csv", .starts = starts, .cut = cut, .read_text = read_row};

const rx_format rx_format_texts = {"csv", .starts = starts_texts, .cut = cut,
                                   .read_text = read_row};
