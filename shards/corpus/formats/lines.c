/* Input for a tagger: raw text, a sentence a line, or JSON with only the text or the tokens. */
#include "shards/corpus/formats/format.h"

static size_t cut(rx_input *in, const void *header)
{
    (void)header;
    return rx_input_next_line(in);
}

static void read_line(rx_raw_record *d, rx_word line, const void *header)
{
    (void)header;
    d->text = line;
}

const rx_format rx_format_lines = {"lines", .cut = cut, .read_text = read_line};

const rx_format rx_format_bare = {"bare", .read = rx_field_sentence};
