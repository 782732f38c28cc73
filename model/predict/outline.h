/* model/predict/outline.h: copy a sentence without its annotations, or send it to another rank.
 *
 * A sentence's outline is what answering and scoring need once the networks have run: its id,
 * number, line, error, mentions, pairs and labels, and on request its text and tokens. The written
 * form is for ranks of one job, and is never stored. Arenas must be guarded (base/guard.h). */
#pragma once

#include "shards/corpus/sentence.h"

#include <stdio.h>

/* An outline that owns nothing of the sentence. */
rx_sentence rx_outline_copy(const rx_sentence *sentence, bool with_words, rx_arena *arena);

/* Errors in writing stay on the stream. */
void rx_outline_write(FILE *out, const rx_sentence *sentence, bool with_words);

/* Reads the outline at *at, and moves past it. */
rx_sentence rx_outline_read(const char **at, rx_arena *arena);
