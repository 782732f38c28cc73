/* An answer key (shards/corpus/label_lines.h), whose records are rejected but for their gold. */
#include "shards/corpus/formats/format.h"
#include "shards/corpus/label_lines.h"
#include "shards/text/text.h"

/* It takes any text that no other format does. */
static rx_line_role starts(const rx_opening *o, rx_layout *l)
{
    rx_word rest = o->text;
    rx_label_table *table = RX_TAKE(o->arena, rx_label_table, 1);
    if (!rx_read_label_header(table, rx_take_line(&rest), o->arena)) return RX_RECORD_LINE;
    l->header = table;
    return RX_HEADER_LINE;
}

static void read_line(rx_raw_record *raw, rx_word text, const rx_layout *l)
{
    if (raw->error) return;
    rx_label_line line = rx_split_label_line(text, l->header, raw->arena);
    raw->id = line.id;
    raw->labelled = true;
    if (line.label.text)
        rx_raw_record_pair(raw, (rx_raw_mention){0}, (rx_raw_mention){0}, line.label);
    rx_reject(raw, "the line has no sentence");
}

const rx_format rx_format_labels = {"an answer key", .starts = starts, .cut = rx_cut_line,
                                    .read = read_line};
