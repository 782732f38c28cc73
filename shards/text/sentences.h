/* shards/text/sentences.h: cut running text into sentences.
 *
 * The cuts are Unicode's (UAX 29, by ICU), with two changes. A single line break counts as a space,
 * so only an empty line ends a paragraph. And the full stop of an abbreviation or an initial ends
 * a sentence only before a word that usually opens one, such as "The".
 *
 * Any number of threads may call at once. */
#pragma once

#include "shards/text/text.h"

/* Returns the number of sentences, and their byte spans in *out: in order, none empty, and none
 * with white space at either end. Only white space lies outside them. The text is valid UTF-8 of
 * under 2 GiB with any line ends, and the arena is guarded (base/guard.h). */
size_t rx_cut_sentences(rx_span **out, rx_word text, rx_arena *arena);
