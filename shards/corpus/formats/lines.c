/* Records that are lines or runs of lines; and raw text for a tagger, where each line is one. */
#include "shards/corpus/formats/format.h"
#include "shards/text/text.h"

size_t rx_cut_line(rx_input *in, const void *header)
{
    (void)header;
    return rx_input_next_line(in);
}

size_t rx_cut_up_to(rx_input *in, bool (*opens)(rx_word line))
{
    size_t size = rx_input_next_line(in), last = 0, tabs = 0;
    for (size_t start; size && (start = rx_input_past_blanks(in, size)) < in->size; last = start) {
        size_t end = rx_input_line_end(in, start);
        if (opens(rx_slice(in->at + start, end - start))) break;
        size = end;
    }
    for (size_t i = last; size == in->size && i < size; i++) tabs += in->at[i] == '\t';
    if (tabs && tabs < 3) rx_input_cut_short(in);
    return size;
}

static void read_line(rx_raw_record *raw, rx_word line, const rx_layout *l)
{
    (void)l;
    raw->text = line;
    raw->raw_text = true;
}

const rx_format rx_format_lines = {"lines of raw text", .cut = rx_cut_line, .read = read_line};
