/* shards/corpus/layout.h: work out how a file is laid out, from its first lines and records.
 *
 * Nothing is consumed but titles and a header. The layout is then fixed for the whole file. */
#pragma once

#include "shards/corpus/keys.h"
#include "shards/corpus/raw_record.h"
#include "shards/io/json_stream.h"

typedef enum { RX_ANY_SHAPE, RX_ONE_PAIR, RX_MARKED, RX_TRIPLES, RX_MENTIONS } rx_shape;

/* A text with listed mentions that has more bytes than this is a document. */
enum { RX_LONGEST_PASSAGE = 4096 };

typedef struct {
    /* What the reader's caller asks for. */
    const struct rx_format *format; /* NULL until it is chosen or recognised */
    rx_shape shape;                 /* that of the chosen dialect, for records that fit several */
    rx_fields fields;
    bool takes_raw_text, takes_answer_key;
    bool needs_gold; /* so all of the file will be read, and nobody waits for an answer to a line */

    /* What the file shows. */
    const void *header; /* the format's own */
    bool is_grouped;    /* JSON records lie in the lists of one object */
    const char *description;
    bool has_documents;       /* some records may be documents */
    bool all_documents;       /* any may be a document or be left out, whatever its size */
    bool ends_differ;         /* spans of tokens end in the way that their keys do not suggest */
    bool offsets_count_text;  /* in records that have both text and tokens */
    bool offsets_are_unsound; /* most miss their names, and some are no spans at all */
    bool truth_varies;        /* labels spell TRUE or FALSE in several ways, as edited sheets do */
    bool ids_are_local;       /* entities' ids, such as T1, mean nothing outside their record */
} rx_layout;

/* Sets the format and the shape that --format names. */
rx_status rx_layout_choose(rx_layout *layout, const char *name, rx_error *err);

/* Sets the rest, out of the guarded arena. A failure is left in the input. */
void rx_layout_recognise(rx_layout *layout, rx_input *in, rx_arena *arena);

/* Skips to the next record and returns its size, or 0 at the end. `json` starts zeroed. */
size_t rx_layout_cut(const rx_layout *layout, rx_input *in, rx_json_stream *json);

/* A copy of that record for rx_layout_read; its text is NULL if memory ran out. */
rx_word rx_layout_copy(const rx_input *in, size_t size, const rx_json_stream *json,
                       rx_arena *arena);

/* Reads a record into a raw record that has only its arena. */
void rx_layout_read(const rx_layout *layout, rx_raw_record *raw, rx_word record);
