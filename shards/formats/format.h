/* shards/formats/format.h: what an input format is. Each has one file here, and one row below.
 *
 * A format copies a record into a draft (shards/draft.h). The JSON formats share one way of
 * cutting records out of the stream, and are told apart record by record. */
#pragma once

#include "shards/draft.h"
#include "shards/input.h"
#include "shards/value.h"

typedef struct {
    const char *name;

    /* A JSON format has these. `count` is for one whose record is a document, and gives the
     * number of its sentences, each of which is read in turn as `part`. */
    bool (*fits)(const rx_value *record);
    size_t (*count)(const rx_value *record);
    void (*read)(rx_draft *draft, const rx_value *record, size_t part);

    /* A text format has these. `starts` says whether this line can be a file's first record or,
     * if it sets *header, the header that the records follow. Its arena is guarded. */
    bool (*starts)(rx_word line, const void **header, rx_arena *arena);
    /* Skips to the next record and returns its size, or 0 at the end. */
    size_t (*cut)(rx_input *in, const void *header);
    void (*read_text)(rx_draft *draft, rx_word record, const void *header);
} rx_format;

/* In the order in which they are tried. */
#define RX_FORMATS(X) X(tacred) X(opennre) X(thunlp)

#define RX_DECLARE_FORMAT(name) extern const rx_format rx_format_##name;
RX_FORMATS(RX_DECLARE_FORMAT)

/* Fields that several JSON formats have. Each rejects the draft if the value is of the wrong
 * kind, and all but rx_field_integer take NULL for one that is absent. */
rx_word rx_field_word(rx_draft *draft, const rx_value *value, const char *what);
rx_words rx_field_words(rx_draft *draft, const rx_value *list, const char *what);
int64_t rx_field_integer(rx_draft *draft, const rx_value *value, const char *what);
size_t rx_field_length(rx_draft *draft, const rx_value *list, const char *what);

/* The span of a list of consecutive token positions. */
rx_draft_mention rx_field_positions(rx_draft *draft, const rx_value *list, const char *what);

/* Reads the id, the text or tokens, and the annotations, under any of their usual keys. */
void rx_field_sentence(rx_draft *draft, const rx_value *record);
