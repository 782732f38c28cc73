/* An answer key or a system's answers: a label a line, with or without an id before it. */
#include "shards/corpus/formats/format.h"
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

rx_label_line rx_split_label_line(rx_word line)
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

static void read_line(rx_raw_record *d, rx_word text, const rx_layout *l)
{
    (void)l;
    if (d->error) return;
    rx_label_line line = rx_split_label_line(text);
    d->id = line.id;
    d->labelled = true;
    if (line.label.text)
        rx_raw_record_pair(d, (rx_raw_mention){0}, (rx_raw_mention){0}, line.label);
    rx_reject(d, "the line has no sentence");
}

const rx_format rx_format_labels = {"an answer key", .cut = rx_cut_line, .read = read_line};
