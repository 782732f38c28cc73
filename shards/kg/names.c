#include "shards/kg/names.h"

#include "base/guard.h"
#include "shards/io/cells.h"
#include "shards/text/text.h"

enum { GLIMPSED_LINES = 32 };

/* Headings, as rx_heading_of gives them. One of a name may go on, as "alias2" does. */
static const char *const id_headings[] = {"id",  "entityid",   "qid",    "mid",
                                          "key", "identifier", "entity", "item"};
static const char *const name_headings[] = {"name",  "label",    "alias",      "synonym",
                                            "title", "altlabel", "entityname", "itemlabel"};

typedef struct {
    rx_input *in;
    rx_name_sink sink;
    rx_dialect dialect; /* a list's delimiter is a newline */
    size_t id_column;
    bool is_ignored[RX_MOST_CELLS]; /* a column that a header calls something else */
    rx_arena scratch;
} reading;

/* The place of the cell's heading among these, or SIZE_MAX. */
static size_t find_heading(rx_word cell, const char *const *headings, size_t count, bool may_go_on)
{
    rx_heading heading = rx_heading_of(cell);
    for (size_t i = 0; i < count; i++)
        if (strncmp(heading.text, headings[i], strlen(headings[i]) + !may_go_on) == 0) return i;
    return SIZE_MAX;
}

static bool take_header(reading *r, rx_word line, char delimiter)
{
    rx_dialect dialect = rx_dialect_of(delimiter, line);
    rx_cells cells = rx_cells_split(&dialect, line, &r->scratch);
    size_t count = rx_min(cells.count, RX_MOST_CELLS), best = SIZE_MAX, id = 0, names = 0;
    bool is_ignored[RX_MOST_CELLS] = {0};
    for (size_t i = 0; i < count; i++) {
        size_t rank = find_heading(cells.at[i], id_headings, RX_COUNT(id_headings), false);
        if (rank < best) best = rank, id = i;
        bool is_name =
            find_heading(cells.at[i], name_headings, RX_COUNT(name_headings), true) != SIZE_MAX;
        names += is_name;
        is_ignored[i] = !is_name && (!names || rx_trim(cells.at[i]).size);
    }
    if (best == SIZE_MAX || !names) return false;
    r->dialect = dialect;
    r->id_column = id;
    memcpy(r->is_ignored, is_ignored, sizeof is_ignored);
    return true;
}

/* Without a header, the delimiter is one that most of the first lines have, or else any tab. */
static void recognise(reading *r)
{
    static const char delimiters[] = "\t;|,";
    rx_input *in = r->in;
    size_t votes[sizeof delimiters - 1] = {0}, lines = 0;
    for (size_t start, end = 0; lines < GLIMPSED_LINES; lines++) {
        if ((start = rx_input_past_blanks(in, end)) == in->size) break;
        while (start > end && in->at[start - 1] != '\n') start--;
        end = rx_input_line_end(in, start);
        rx_word line = rx_slice(in->at + start, end - start);
        if (rx_find_bad_byte(line.text, line.size)) break;
        for (size_t d = 0; d < RX_COUNT(votes); d++) {
            if (!memchr(line.text, delimiters[d], line.size)) continue;
            votes[d]++;
            if (!take_header(r, line, delimiters[d])) continue;
            rx_input_skip(in, end);
            return;
        }
    }
    size_t best = 0;
    for (size_t d = 1; !*votes && d < RX_COUNT(votes); d++)
        if (votes[d] > votes[best]) best = d;
    bool is_table = *votes || 4 * votes[best] > 3 * lines;
    r->dialect = (rx_dialect){(char)(is_table ? delimiters[best] : '\n'), true, 0};
}

static rx_status take_names(reading *r, rx_word id, rx_cells cells, size_t id_column, rx_error *err)
{
    for (size_t i = 0; i < rx_min(cells.count, RX_MOST_CELLS); i++)
        if (i != id_column && !r->is_ignored[i] && cells.at[i].size)
            RX_TRY(r->sink.take(r->sink.context, id, cells.at[i], &r->scratch, err));
    return RX_OK;
}

/* The line after its first RX_MOST_CELLS delimiters. */
static rx_word past_most_cells(rx_word line, char delimiter)
{
    size_t at = 0;
    for (size_t seen = 0; seen < RX_MOST_CELLS; at++) seen += line.text[at] == delimiter;
    return rx_slice(line.text + at, line.size - at);
}

static rx_status take_row(reading *r, rx_word line, rx_error *err)
{
    if (r->dialect.delimiter == '\n') {
        rx_word name = rx_tidy(rx_unquote(rx_trim(line)), &r->scratch);
        return name.text ? r->sink.take(r->sink.context, name, name, &r->scratch, err) : RX_OK;
    }
    rx_cells cells = rx_cells_split(&r->dialect, line, &r->scratch);
    if (!cells.filled) return RX_OK;
    rx_word id = rx_word_of(NULL);
    if (r->id_column < cells.count) id = rx_tidy(cells.at[r->id_column], &r->scratch);
    if (!id.text) {
        rx_input_fail(r->in, "expected an id and then its names, and found '%.*s'", rx_shown(line),
                      line.text);
        return rx_input_status(r->in, err);
    }
    RX_TRY(take_names(r, id, cells, r->id_column, err));
    while (cells.count > RX_MOST_CELLS) {
        line = past_most_cells(line, r->dialect.delimiter);
        cells = rx_cells_split(&r->dialect, line, &r->scratch);
        RX_TRY(take_names(r, id, cells, SIZE_MAX, err));
    }
    return RX_OK;
}

static rx_status read_rows(void *context, rx_error *err)
{
    reading *r = context;
    recognise(r);
    for (rx_word line; (line = rx_input_text_line(r->in)).size; rx_input_skip(r->in, line.size)) {
        /* A spreadsheet's cell may span lines. Between tabs, a quote may be a name's own. */
        if (!strchr("\t\n", r->dialect.delimiter)) {
            size_t size = rx_cells_next_row(r->in, &r->dialect);
            line = rx_slice(r->in->at, size);
            const char *bad = rx_find_bad_byte(line.text, size);
            if (bad) rx_input_fail(r->in, RX_NOT_UTF8, (uint8_t)*bad);
            if (!size || r->in->status != RX_OK) break;
        }
        rx_arena_reset(&r->scratch);
        RX_TRY(take_row(r, line, err));
    }
    return rx_input_status(r->in, err);
}

rx_status rx_names_read_table(rx_input *in, rx_name_sink sink, rx_error *err)
{
    reading r = {in, .sink = sink};
    rx_status s = rx_guard(&r.scratch, read_rows, &r, err);
    rx_arena_free(&r.scratch);
    return s;
}
