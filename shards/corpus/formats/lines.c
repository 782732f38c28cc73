/* Raw text for a tagger: each line is a record, of one sentence or several. */
#include "shards/corpus/formats/format.h"

size_t rx_cut_line(rx_input *in, const void *header)
{
    (void)header;
    return rx_input_next_line(in);
}

static void read_line(rx_raw_record *d, rx_word line, const rx_layout *l)
{
    (void)l;
    d->text = line;
    d->raw_text = true;
}

const rx_format rx_format_lines = {"lines of raw text", .cut = rx_cut_line, .read = read_line};
