/* SemEval-2010 Task 8's text: an id and a quoted sentence with <e1> and <e2> tags, then a line for
 * the label and one for a comment. All but the sentence may be absent. */
#include "shards/corpus/formats/format.h"
#include "shards/text/text.h"

#include <strings.h>

/* Which tag stands at the start of the text: 2 * entity, plus 1 if it closes; or -1. */
static int tag_at(const char *text, const char *end, size_t *size)
{
    static const char *const tags[] = {"<e1>", "</e1>", "<e2>", "</e2>"};
    for (int i = 0; *text == '<' && i < 4; i++) {
        *size = strlen(tags[i]);
        if ((size_t)(end - text) >= *size && strncasecmp(text, tags[i], *size) == 0) return i;
    }
    return -1;
}

static const char *first_tag(rx_word line)
{
    size_t size;
    for (const char *at = line.text; at < line.text + line.size; at++)
        if (tag_at(at, line.text + line.size, &size) >= 0) return at;
    return NULL;
}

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

static rx_line_role starts(rx_word line, const void **header, rx_arena *arena)
{
    (void)header, (void)arena;
    return first_tag(line) ? RX_RECORD_LINE : RX_FOREIGN_LINE;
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
        if (numbering(line) || first_tag(line)) break;
        size = end;
    }
    return size;
}

static rx_word take_line(rx_word *rest)
{
    *rest = rx_trim(*rest);
    const char *newline = memchr(rest->text, '\n', rest->size);
    rx_word line = rx_slice(rest->text, newline ? (size_t)(newline - rest->text) : rest->size);
    *rest = rx_slice(rest->text + line.size, rest->size - line.size);
    return line;
}

/* Takes the id off the front of the line, and a label off its end if a tab puts one there. */
static rx_word split_line(rx_raw_record *d, rx_word line, rx_word *label)
{
    const char *tag = first_tag(line), *start = line.text + numbering(line),
               *end = line.text + line.size;
    const char *tab = memchr(line.text, '\t', (size_t)((tag ? tag : end) - line.text));
    if (start == line.text && tab) start = tab;
    d->id = rx_slice(line.text, (size_t)(start - line.text));
    tab = tag ? memrchr(tag, '\t', (size_t)(end - tag)) : NULL;
    if (tab && !label->size && !first_tag(rx_slice(tab, (size_t)(end - tab)))) {
        *label = rx_slice(tab, (size_t)(end - tab));
        end = tab;
    }
    rx_word text = rx_trim(rx_slice(start, (size_t)(end - start)));
    bool quoted = text.size >= 2 && text.text[0] == '"' && text.text[text.size - 1] == '"';
    return quoted ? rx_slice(text.text + 1, text.size - 2) : text;
}

static void read_record(rx_raw_record *d, rx_word record, const void *header)
{
    (void)header;
    rx_word line = take_line(&record), label = take_line(&record);
    if (is_comment(label)) label.size = 0;
    rx_word tagged = split_line(d, line, &label), extra = take_line(&record);
    if (extra.size && !is_comment(extra))
        rx_reject(d, "a line after the label is neither a comment nor a tagged sentence");

    char *text = RX_TAKE(d->arena, char, tagged.size + 1), *out = text;
    int64_t offsets[4] = {0}, code_points = 0;
    size_t seen[4] = {0};
    for (const char *at = tagged.text, *end = at + tagged.size; at < end;) {
        size_t size;
        int tag = tag_at(at, end, &size);
        if (tag >= 0) {
            offsets[tag] = code_points;
            seen[tag]++;
            at += size;
        } else {
            code_points += (*at & 0xC0) != 0x80;
            *out++ = *at++;
        }
    }
    *out = '\0';
    d->text = rx_slice(text, (size_t)(out - text));
    for (int tag = 0; tag < 4; tag++)
        if (seen[tag] != 1)
            rx_reject(d, "the sentence needs each of <e1>, </e1>, <e2> and </e2> once");
    rx_raw_record_pair(d, (rx_raw_mention){.placed = true, .begin = offsets[0], .end = offsets[1]},
                       (rx_raw_mention){.placed = true, .begin = offsets[2], .end = offsets[3]},
                       label);
}

const rx_format rx_format_semeval = {"semeval", .starts = starts, .cut = cut,
                                     .read_text = read_record};
