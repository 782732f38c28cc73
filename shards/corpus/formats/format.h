/* shards/corpus/formats/format.h: what an input format is. Each has one file here, and one row
 * below.
 *
 * A format copies a record into a raw record (shards/corpus/raw_record.h). The JSON formats share
 * one way of cutting records out of the stream, and are told apart record by record. */
#pragma once

#include "shards/corpus/raw_record.h"
#include "shards/io/input.h"
#include "shards/io/json_value.h"

/* What a line at the start of a file can be to a text format. */
typedef enum { RX_FOREIGN_LINE, RX_RECORD_LINE, RX_HEADER_LINE } rx_line_role;

typedef struct {
    const char *name;

    /* A JSON format has these. `count` is for one whose record is a document, and gives the
     * number of its sentences, which are read in turn, each into a raw record of its own. */
    bool (*fits)(const rx_value *record);
    size_t (*count)(const rx_value *record);
    void (*read)(rx_raw_record *raw, const rx_value *record);

    /* A text format has these. `starts` is shown a file's first lines until it knows one, and may
     * then leave in *header, out of the guarded arena, what the other two need to know. */
    rx_line_role (*starts)(rx_word line, const void **header, rx_arena *arena);
    /* Skips to the next record and returns its size, or 0 at the end. */
    size_t (*cut)(rx_input *in, const void *header);
    void (*read_text)(rx_raw_record *raw, rx_word record, const void *header);
} rx_format;

/* In the order in which they are tried. */
// clang-format off
#define RX_FORMATS(X) \
    X(tacred) X(fewrel) X(opennre) X(old_opennre) X(wikidata) X(spert) \
    X(dygie) X(casrel) X(csv) X(semeval) X(thunlp)
// clang-format on

#define RX_DECLARE_FORMAT(name) extern const rx_format rx_format_##name;
RX_FORMATS(RX_DECLARE_FORMAT)

/* Raw text, and JSON records and tables with no entities, which only a tagger can use. */
extern const rx_format rx_format_lines, rx_format_bare, rx_format_texts;

/* An answer key, which only `score` takes, when no other format fits. */
extern const rx_format rx_format_labels;

/* A line of `label`, `id TAB label` or `id TAB label TAB score`, as slices. What is absent is
 * "none", and a header has no label. */
typedef struct {
    rx_word id, label, score;
} rx_label_line;

rx_label_line rx_split_label_line(rx_word line);

/* Fields that several JSON formats have. Each rejects the raw record if the value is of the wrong
 * kind, and all but rx_field_integer take NULL for one that is absent. */
rx_word rx_field_word(rx_raw_record *raw, const rx_value *value, const char *what);
rx_words rx_field_words(rx_raw_record *raw, const rx_value *list, const char *what);
int64_t rx_field_integer(rx_raw_record *raw, const rx_value *value, const char *what);
size_t rx_field_length(rx_raw_record *raw, const rx_value *list, const char *what);

/* The span of a list of consecutive token positions. */
rx_raw_mention rx_field_positions(rx_raw_record *raw, const rx_value *list, const char *what);

/* An entity that a table gives by its name and, unless they are "none", its offsets. */
rx_raw_mention rx_field_offsets(rx_raw_record *raw, rx_word name, rx_word start, rx_word end);

/* Reads the id, the text or tokens, and the annotations, under any of their usual keys. */
void rx_field_sentence(rx_raw_record *raw, const rx_value *record);
