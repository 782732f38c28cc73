/* SemEval-2010 Task 8's text: an id and a quoted sentence with <e1> and <e2> tags, then a line for
 * the label and one for a comment. All but the sentence may be absent. */
#include "shards/corpus/formats/format.h"
#include "shards/corpus/marks.h"
#include "shards/text/text.h"

#include <strings.h>

static bool is_comment(rx_word line)
{
    return line.size >= 8 && strncasecmp(line.text, "Comment:", 8) == 0;
}

/* The size of a leading number that white space and a quote follow, or 0. */
static size_t numbering(rx_word line)
{
    size_t digits = 0, at;
    while (digits < line.size && line.text[digits] >= '0' && line.text[digits] <= '9') digits++;
    for (at = digits; at < line.size && rx_is_blank(line.text[at]);) at++;
    return at > digits && at < line.size && line.text[at] == '"' ? digits : 0;
}

/* Raw text for a tagger may have signs that are no marks. */
static rx_line_role starts(const rx_opening *o, rx_layout *l)
{
    rx_word rest = o->text, line = rx_take_line(&rest);
    bool marked = rx_first_tag(line) || (!l->takes_raw_text && o->is_first && rx_has_marks(line));
    return marked ? RX_RECORD_LINE : RX_FOREIGN_LINE;
}

/* A record runs to its comment, or up to the next sentence. */
static size_t cut(rx_input *in, const void *header)
{
    (void)header;
    size_t size = rx_input_next_line(in);
    rx_word line = rx_slice(in->at, size);
    if (size && size == in->size && numbering(line) && !memchr(in->at + size - 2, '"', 2) &&
        !memchr(in->at + size - 2, ')', 2))
        rx_input_cut_short(in);
    for (size_t start; size && (start = rx_input_past_blanks(in, size)) < in->size;) {
        size_t end = rx_input_line_end(in, start);
        line = rx_slice(in->at + start, end - start);
        if (is_comment(line)) return end;
        if (numbering(line) || rx_has_marks(line)) break;
        size = end;
    }
    return size;
}

static rx_word take_line(rx_word *rest)
{
    *rest = rx_trim(*rest);
    return rx_take_line(rest);
}

/* Takes the id off the front of the line, and a label off its end if a tab puts one there. */
static rx_word split_line(rx_raw_record *raw, rx_word line, rx_word *label)
{
    const char *tag = rx_first_tag(line), *start = line.text + numbering(line),
               *end = line.text + line.size;
    const char *tab = memchr(line.text, '\t', (size_t)((tag ? tag : end) - line.text));
    if (start == line.text && tab) start = tab;
    raw->id = rx_slice(line.text, (size_t)(start - line.text));
    tab = tag ? memrchr(tag, '\t', (size_t)(end - tag)) : NULL;
    if (tab && !label->size && !rx_first_tag(rx_slice(tab, (size_t)(end - tab)))) {
        *label = rx_slice(tab, (size_t)(end - tab));
        end = tab;
    }
    rx_word text = rx_trim(rx_slice(start, (size_t)(end - start)));
    bool quoted = text.size >= 2 && text.text[0] == '"' && text.text[text.size - 1] == '"';
    return quoted ? rx_slice(text.text + 1, text.size - 2) : text;
}

static void read_record(rx_raw_record *raw, rx_word record, const rx_layout *l)
{
    (void)l;
    rx_word line = take_line(&record), label = take_line(&record);
    if (is_comment(label)) label.size = 0;
    rx_word tagged = split_line(raw, line, &label), extra = take_line(&record);
    if (extra.size && !is_comment(extra))
        rx_reject(raw, "a line after the label is neither a comment nor a tagged sentence");

    rx_raw_mention pair[2] = {0};
    raw->text = rx_copy(tagged, raw->arena);
    rx_read_marks(raw, pair);
    rx_raw_record_pair(raw, pair[0], pair[1], label);
}

const rx_format rx_format_semeval = {
    "SemEval's text: marked sentences, each with its label below it", false, starts, cut,
    read_record};
