#include "shards/corpus/label_lines.h"

#include "shards/text/text.h"

#include <strings.h>

static bool is(rx_word word, const char *text)
{
    return word.size == strlen(text) && strncasecmp(word.text, text, word.size) == 0;
}

static rx_word take_field(rx_word *rest)
{
    const char *tab = memchr(rest->text, '\t', rest->size);
    size_t size = tab ? (size_t)(tab - rest->text) : rest->size, taken = size + (tab != NULL);
    rx_word field = rx_unquote(rx_trim(rx_slice(rest->text, size)));
    *rest = rx_slice(rest->text + taken, rest->size - taken);
    return field.size ? field : rx_word_of(NULL);
}

static rx_label_line split_plain(rx_word line)
{
    rx_word rest = rx_trim(line);
    rx_label_line out = {.id = take_field(&rest)};
    out.label = take_field(&rest);
    out.score = take_field(&rest);
    if (!out.label.text) {
        /* Where an editor has lost the tab, a leading number is still an id. */
        size_t digits = 0;
        while (digits < out.id.size && out.id.text[digits] >= '0' && out.id.text[digits] <= '9')
            digits++;
        bool numbered = digits && digits + 1 < out.id.size && strchr(" ,;", out.id.text[digits]);
        out.label = numbered ? rx_trim(rx_slice(out.id.text + digits + 1, out.id.size - digits - 1))
                             : out.id;
        out.id = numbered ? rx_slice(out.id.text, digits) : rx_word_of(NULL);
    }
    bool heading =
        is(out.label, "label") || is(out.label, "relation") || is(out.label, "prediction");
    if (is(out.id, "id") || (!out.id.text && heading)) out.label = rx_word_of(NULL);
    return out;
}

/* The first of these headings that the row has, or SIZE_MAX. */
static size_t column_of(rx_cells row, const char *const *headings)
{
    for (; *headings; headings++)
        for (size_t i = 0; i < rx_min(row.count, RX_MOST_CELLS); i++)
            if (strcmp(rx_heading_of(row.at[i]).text, *headings) == 0) return i;
    return SIZE_MAX;
}

bool rx_read_label_header(rx_label_table *t, rx_word line, rx_arena *arena)
{
    static const char *const labels[] = {"prediction", "predicted",      "pred",
                                         "predlabel",  "predictedlabel", "predictedrelation",
                                         "relation",   "label",          NULL};
    static const char *const ids[] = {"id", "guid", "sentenceid", NULL};
    static const char *const scores[] = {"score", "probability", "confidence", NULL};
    for (const char *delimiter = "\t,;|"; *delimiter; delimiter++) {
        rx_dialect dialect = rx_dialect_of(*delimiter, line);
        rx_cells row = rx_cells_split(&dialect, line, arena);
        dialect.width = row.count;
        if (row.count < 2 || column_of(row, labels) == SIZE_MAX) continue;
        *t = (rx_label_table){dialect, column_of(row, ids), column_of(row, labels),
                              column_of(row, scores)};
        return true;
    }
    return false;
}

static rx_word cell_of(rx_cells row, size_t column)
{
    rx_word cell =
        column < rx_min(row.count, RX_MOST_CELLS) ? rx_trim(row.at[column]) : rx_word_of(NULL);
    return cell.size ? cell : rx_word_of(NULL);
}

rx_label_line rx_split_label_line(rx_word line, const rx_label_table *t, rx_arena *arena)
{
    if (!t || !t->dialect.delimiter) return split_plain(line);
    rx_cells row = rx_cells_split(&t->dialect, line, arena);
    rx_label_line out = {cell_of(row, t->id), cell_of(row, t->label), cell_of(row, t->score)};
    /* A script may leave the comma of Cause-Effect(e1,e2) in a last column without quotes. */
    if (out.label.text && row.filled == t->dialect.width + 1 && t->label + 1 == t->dialect.width &&
        row.filled <= RX_MOST_CELLS)
        out.label = rx_word_of(rx_arena_printf(arena, "%s%c%s", out.label.text,
                                               t->dialect.delimiter, row.at[t->label + 1].text));
    return out;
}
