/* THUNLP's text, a record a line: two ids, two names, the relation, the tokens, and ###END###. */
#include "shards/corpus/formats/format.h"
#include "shards/text/text.h"

enum { HEAD_ID, TAIL_ID, HEAD, TAIL, RELATION, TEXT, FIELDS };
enum { SEEN_LINES = 32 };

static const char end_mark[] = "###END###";

static bool strip_end_mark(rx_word *line)
{
    const char *mark = memmem(line->text, line->size, end_mark, sizeof end_mark - 1);
    if (mark) line->size = (uint32_t)(mark - line->text);
    return mark;
}

/* Splits at tabs, or at runs of white space. The last field takes the rest of the line. */
static bool split(rx_word fields[FIELDS], rx_word line, bool at_tabs)
{
    const char *at = line.text, *end = at + line.size;
    for (int i = 0; i < TEXT; i++) {
        while (!at_tabs && at < end && rx_is_blank(*at)) at++;
        const char *start = at;
        while (at < end && (at_tabs ? *at != '\t' : !rx_is_blank(*at))) at++;
        if (at == end) return false;
        fields[i] = rx_slice(start, (size_t)(at++ - start));
    }
    fields[TEXT] = rx_slice(at, (size_t)(end - at));
    return true;
}

/* Without the end mark, only both names in the sixth column tell a row from any other table's.
 * Prose with spaces for tabs often passes that test, but it does not start with two ids. */
static bool is_row(rx_word line)
{
    rx_word f[FIELDS];
    bool at_tabs = split(f, line, true);
    if (!at_tabs && !split(f, line, false)) return false;
    for (int i = HEAD_ID; i <= TAIL_ID && !at_tabs; i++) {
        size_t letters = 0;
        while (letters < f[i].size && (uint8_t)(f[i].text[letters] - '0') > 9) letters++;
        if (letters == f[i].size) return false;
    }
    rx_word text = rx_take_until(&f[TEXT], '\t');
    for (int i = HEAD; i <= TAIL; i++)
        if (!f[i].size || !memmem(text.text, text.size, f[i].text, f[i].size)) return false;
    return true;
}

static rx_line_role starts(const rx_opening *o, rx_layout *l)
{
    rx_word rest = o->text, line = rx_take_line(&rest);
    if (strip_end_mark(&line)) {
        l->header = end_mark;
        return RX_RECORD_LINE;
    }
    if (!is_row(line) || (!o->is_first && !memchr(line.text, '\t', line.size)))
        return RX_FOREIGN_LINE;
    size_t lines = 1, fitting = 1;
    while (rest.size && lines < SEEN_LINES) {
        line = rx_take_line(&rest);
        lines += rx_trim(line).size > 0;
        fitting += is_row(line);
    }
    return 2 * fitting >= lines ? RX_RECORD_LINE : RX_FOREIGN_LINE;
}

/* In a file that has end marks, a last line without one or a newline was cut short. */
static size_t cut(rx_input *in, const void *has_marks)
{
    size_t size = rx_input_next_line(in);
    rx_word line = rx_slice(in->at, size);
    if (has_marks && size && size == in->size && !strip_end_mark(&line)) rx_input_cut_short(in);
    return size;
}

static void read_line(rx_raw_record *raw, rx_word line, const rx_layout *l)
{
    (void)l;
    rx_word f[FIELDS];
    strip_end_mark(&line);
    if (!split(f, line, true) && !split(f, line, false)) {
        rx_reject(raw, "the line has too few fields: expected two ids, two names, a relation and "
                       "the sentence");
        return;
    }
    raw->open_ended = true; /* GIDS has lost some spaces, and its scores count every line */
    rx_span *spans;
    raw->tokens.count = rx_split_at_blanks(&spans, f[TEXT], raw->arena);
    raw->tokens.at = RX_TAKE(raw->arena, rx_word, raw->tokens.count);
    for (size_t i = 0; i < raw->tokens.count; i++)
        raw->tokens.at[i] = rx_slice(f[TEXT].text + spans[i].begin, spans[i].end - spans[i].begin);
    rx_raw_record_pair(raw, (rx_raw_mention){.name = f[HEAD], .entity = f[HEAD_ID]},
                       (rx_raw_mention){.name = f[TAIL], .entity = f[TAIL_ID]}, f[RELATION]);
}

const rx_format rx_format_thunlp = {
    "thunlp: two ids, two names, a label and the tokens on each line", false, starts, cut,
    read_line};
