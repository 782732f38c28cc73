/* shards/text/tokenizer/normalizer.h: what a tokenizer does to text before it cuts it. */
#pragma once

#include "shards/text/tokenizer.h"

#include <unictype.h>
#include <unistr.h>

typedef enum {
    RX_NO_STEP,
    RX_DROP_CONTROLS,   /* and make all white space plain spaces */
    RX_SPACE_HAN,       /* put spaces around Chinese characters */
    RX_DROP_NONSPACING, /* marks of the category Mn */
    RX_DROP_MARKS,      /* all marks */
    RX_LOWER_CASE,
    RX_NFC,
    RX_NFD,
    RX_NFKC,
    RX_NFKD,
    RX_MAP_CHARACTERS,
    RX_NORMALIZER_STEPS
} rx_normalizer_step;

enum { RX_MOST_NORMALIZER_STEPS = 8 };

/* SentencePiece's precompiled map: a double-array trie, in the layout of darts-clone, whose values
 * are offsets of replacements in `text`. Each ends in a NUL. It is checked as it is used. */
typedef struct {
    const uint32_t *units;
    const uint8_t *text;
    size_t n_units, text_size;
} rx_character_map;

typedef struct {
    uint8_t steps[RX_MOST_NORMALIZER_STEPS]; /* rx_normalizer_step, in order */
    rx_character_map map;
} rx_normalizer;

/* Bytes from `at` up to `end`. They are meant to be UTF-8, but nothing here relies on it. */
typedef struct {
    const uint8_t *at, *end;
} rx_text;

static inline size_t rx_text_size(rx_text text)
{
    return (size_t)(text.end - text.at);
}

/* Takes the first character off a text that is not empty. */
static inline ucs4_t rx_text_next(rx_text *text)
{
    ucs4_t c = *text->at;
    text->at += c < 0x80 ? 1 : u8_mbtouc(&c, text->at, rx_text_size(*text));
    return c;
}

static inline bool rx_is_white_space(ucs4_t c)
{
    return c < 0x80 ? c == ' ' || (c >= '\t' && c <= '\r') : uc_is_property_white_space(c);
}

/* Normalised text is cut off at this size. */
enum { RX_MOST_NORMALIZED_BYTES = 4 * RX_MOST_WORD_BYTES };

typedef struct {
    size_t size;
    uint8_t bytes[RX_MOST_NORMALIZED_BYTES];
} rx_text_buffer;

/* Returns `text` itself, or a view of one of the buffers. `text` must fit a buffer. */
rx_text rx_normalize(const rx_normalizer *normalizer, rx_text_buffer buffers[2], rx_text text);
