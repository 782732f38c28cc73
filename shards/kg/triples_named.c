/* A table of named triples. A header, if there is one, names the columns; lines above it are
 * titles. Without one, every line is a head, a relation and a tail. */
#include "base/guard.h"
#include "shards/io/cells.h"
#include "shards/kg/ntriples.h"
#include "shards/text/text.h"

#include <stdlib.h>

enum { HEAD, RELATION, TAIL, PARTS };
enum { GLIMPSED_LINES = 32, ENOUGH_TO_SCORE_FILE = 8 };

#define HEADER "a header such as 'head relation tail'"

static const char delimiters[] = "\t,;| ";

/* Of two names that a table has, the earlier stands. */
static const char *const headings[PARTS][10] = {
    {"head", "subject", "subj", "source", "from", "entity1", "e1", "node1", "h", "s"},
    {"relation", "predicate", "relationship", "property", "rel", "edge", "label", "type", "r", "p"},
    {"tail", "object", "obj", "target", "to", "entity2", "e2", "node2", "t", "o"}};

typedef struct {
    rx_triples *triples;
    rx_split split;
    rx_dialect dialect;
    size_t at[PARTS];
    rx_word header; /* "none" without one */
    size_t first_line;
    rx_input *in;
    rx_arena scratch, kept;
} reading;

/* With `close_up`, and between spaces, blank cells are left out. */
static rx_cells cells_of(const rx_dialect *dialect, rx_word line, bool close_up, rx_arena *arena)
{
    rx_cells cells = rx_cells_split(dialect, line, arena);
    if (!close_up && dialect->delimiter != ' ') return cells;
    size_t kept = 0;
    for (size_t i = 0; i < rx_min(cells.count, RX_MOST_CELLS); i++)
        if (rx_trim(cells.at[i]).size) cells.at[kept++] = cells.at[i];
    return (rx_cells){cells.at, kept, kept};
}

/* A heading may go on with "entity" or "name", as in head_entity. */
static bool is_called(rx_word cell, const char *name)
{
    rx_heading heading = rx_heading_of(cell);
    if (strncmp(heading.text, name, strlen(name)) != 0) return false;
    const char *rest = heading.text + strlen(name);
    return !*rest || strcmp(rest, "entity") == 0 || strcmp(rest, "name") == 0;
}

static size_t column_of(rx_cells cells, int part)
{
    for (size_t name = 0; name < RX_COUNT(*headings); name++)
        for (size_t i = 0; i < rx_min(cells.count, RX_MOST_CELLS); i++)
            if (is_called(cells.at[i], headings[part][name])) return i;
    return SIZE_MAX;
}

static bool take_header(reading *r, rx_word line, bool is_first)
{
    for (const char *delimiter = delimiters; *delimiter; delimiter++) {
        rx_dialect dialect = rx_dialect_of(*delimiter, line);
        rx_cells cells = cells_of(&dialect, line, false, &r->scratch);
        size_t at[] = {column_of(cells, HEAD), column_of(cells, RELATION), column_of(cells, TAIL)};
        bool named = at[HEAD] != SIZE_MAX && at[RELATION] != SIZE_MAX && at[TAIL] != SIZE_MAX;
        bool plain = is_first && cells.filled == PARTS &&
                     (is_called(cells.at[1], "relation") || is_called(cells.at[1], "predicate"));
        if (!(named || plain) || (*delimiter == ' ' && cells.count != PARTS)) continue;
        if (named) memcpy(r->at, at, sizeof at);
        r->dialect = dialect;
        r->dialect.width = cells.count;
        return true;
    }
    return false;
}

static bool is_comment(rx_word line)
{
    return line.size && line.text[0] == '#' && (line.size == 1 || line.text[1] == ' ');
}

/* Without a header, the delimiter is the tab if there is one, or the one that gives most triples.
 */
static rx_status recognise(reading *r, rx_error *err)
{
    rx_input *in = r->in;
    size_t votes[sizeof delimiters - 1] = {0}, best = 0;
    bool has_tab = false;
    for (size_t lines = 0, end = 0; lines < GLIMPSED_LINES; lines++) {
        size_t start = rx_input_past_blanks(in, end);
        while (start > end && in->at[start - 1] != '\n') start--;
        end = rx_input_line_end(in, start);
        rx_word line = rx_slice(in->at + start, end - start);
        if (rx_find_bad_byte(line.text, line.size) || is_comment(line)) continue;
        if (take_header(r, line, !lines)) {
            r->header = rx_copy(line, &r->kept);
            rx_input_skip(in, end);
            return r->header.text ? RX_OK : RX_NO_MEMORY(err, "a header");
        }
        rx_word trimmed = rx_trim(line);
        has_tab |= trimmed.size && memchr(trimmed.text, '\t', trimmed.size);
        for (size_t d = 0; d < RX_COUNT(votes); d++) {
            rx_dialect dialect = {delimiters[d], true, PARTS};
            votes[d] += cells_of(&dialect, line, true, &r->scratch).count == PARTS;
        }
    }
    for (size_t d = 1; !has_tab && d < RX_COUNT(votes); d++)
        if (votes[d] > votes[best]) best = d;
    r->dialect = (rx_dialect){delimiters[best], true, PARTS};
    return RX_OK;
}

/* Names that were copied from a web page have no-break spaces. */
static rx_word name_of(rx_word cell, rx_arena *arena)
{
    rx_word name = rx_tidy(cell, arena);
    for (char *c = (char *)name.text; c && (c = strstr(c, "\xC2\xA0")); name.size--) {
        *c = ' ';
        memmove(c + 1, c + 2, name.size - (size_t)(c + 1 - name.text));
    }
    return name;
}

static rx_status take_row(reading *r, rx_word line, rx_error *err)
{
    bool headed = r->header.text;
    if (is_comment(line) || (headed && rx_word_equal(line, r->header))) return RX_OK;
    rx_cells cells = cells_of(&r->dialect, line, !headed, &r->scratch);
    if (!cells.filled) return RX_OK;
    if (!headed && cells.count == 1 && rx_parse_integer(&(int64_t){0}, rx_trim(cells.at[0])))
        rx_input_fail(r->in, "the line is a count, as in OpenKE's files; name their folder");
    if (!headed && cells.count != PARTS)
        rx_input_fail(r->in,
                      "expected a head, a relation and a tail, and found %zu field%s; a file with "
                      "a title or with more columns needs " HEADER,
                      cells.count, cells.count == 1 ? "" : "s");
    if (cells.filled > r->dialect.width)
        rx_input_fail(r->in, "the row has %zu cells, and the header %zu; one may lack its quotes",
                      cells.filled, r->dialect.width);
    rx_word names[PARTS] = {0};
    for (int part = HEAD; part < PARTS; part++) {
        if (r->at[part] < cells.count) names[part] = name_of(cells.at[r->at[part]], &r->scratch);
        if (!names[part].text) rx_input_fail(r->in, "the row has no %s", *headings[part]);
    }
    RX_TRY(rx_input_status(r->in, err));
    if (!r->first_line) r->first_line = r->in->line;
    return rx_triples_add(r->triples, r->split, names, err);
}

/* A title or a header in other words shares no name with the facts, whose relations recur. */
static bool starts_with_stranger(const rx_triples *t)
{
    const rx_triple *facts = t->splits[RX_TRAIN].at;
    size_t count = t->splits[RX_TRAIN].count;
    if (count <= ENOUGH_TO_SCORE_FILE || 2 * t->relations.words.count > count) return false;
    for (const rx_triple *f = facts + 1; f < facts + count; f++)
        if (!f->relation || f->head <= facts->tail || f->tail <= facts->tail) return false;
    return true;
}

/* Some tools write head, tail, relation. Most of the middle column's names are then heads too, and
 * none of the last one's, which are fewer. */
static bool has_relations_last(const rx_triples *t, rx_arena *arena)
{
    const rx_triple *facts = t->splits[RX_TRAIN].at;
    size_t count = t->splits[RX_TRAIN].count, entities = t->entities.words.count, shared = 0;
    if (count <= ENOUGH_TO_SCORE_FILE) return false;
    bool *is_head = memset(RX_TAKE(arena, bool, entities), 0, entities);
    size_t tails = entities;
    for (size_t i = 0; i < count; is_head[facts[i++].head] = true) tails -= !is_head[facts[i].head];
    for (size_t i = 0; i < count; i++) {
        if (is_head[facts[i].tail]) return false;
        rx_word middle = t->relations.words.at[facts[i].relation];
        shared += rx_table_find(&t->entities, middle.text, middle.size) != RX_NO_ID;
    }
    return 2 * shared > count && tails < t->relations.words.count;
}

static rx_status read_rows(void *context, rx_error *err)
{
    reading *r = context;
    RX_TRY(recognise(r, err));
    for (rx_word line; (line = rx_input_text_line(r->in)).size; rx_input_skip(r->in, line.size)) {
        rx_arena_reset(&r->scratch);
        RX_TRY(take_row(r, line, err));
    }
    RX_TRY(rx_input_status(r->in, err));
    if (r->header.text || r->split != RX_TRAIN) return RX_OK;
    const char *doubt =
        starts_with_stranger(r->triples)
            ? "the row shares no name with any other, so it may be a title or a header; remove it, "
              "or put " HEADER " above the first fact"
        : has_relations_last(r->triples, &r->scratch)
            ? "the relations seem to be in the third column; name the columns with a header such "
              "as 'head tail relation'"
            : NULL;
    if (!doubt) return RX_OK;
    return RX_FAIL(err, RX_EINPUT, "%s:%zu: %s", r->in->name.text, r->first_line, doubt);
}

rx_status rx_triples_read_table(rx_triples *t, rx_split split, rx_input *in, rx_error *err)
{
    reading r = {t, split, .at = {HEAD, RELATION, TAIL}, .in = in};
    rx_status s = rx_guard(&r.scratch, read_rows, &r, err);
    rx_arena_free(&r.scratch);
    rx_arena_free(&r.kept);
    return s;
}

rx_status rx_triples_read_named(rx_triples *t, rx_split split, const char *path, rx_error *err)
{
    rx_input in;
    rx_status s = rx_input_open(&in, path, RX_AS_TEXT, err);
    if (s == RX_OK)
        s = rx_is_ntriples(&in)
                ? rx_ntriples_read(&in, &(rx_ntriples_reading){t, .split = split}, err)
                : rx_triples_read_table(t, split, &in, err);
    rx_input_close(&in);
    rx_triples_settle(t, split);
    return s;
}
