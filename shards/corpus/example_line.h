/* shards/corpus/example_line.h: write an example as OpenNRE's line, which the reader takes back. */
#pragma once

#include "shards/corpus/sentence.h"

#include <stdio.h>

typedef struct {
    const char *unlisted; /* the label of a pair that has none; NULL leaves `relation` out */
    bool as_text;         /* a sentence that has text is written as that, and not as tokens */
} rx_line_style;

/* The line's `h` is the true head of its `relation`. Errors in writing stay on the stream. */
rx_status rx_write_example(FILE *out, const rx_sentence *sentence, size_t pair, rx_line_style style,
                           rx_error *err);
