/* shards/documents/document_file.h: the documents of one file, which is plain text, JSON records or
 * a table.
 *
 * Reading has two stages, so that threads can share the costly one. rx_document_file_next cuts the
 * next part out of the stream, on one thread at a time: a record, or some whole sentences of a
 * plain text. rx_document_parse turns a part into sentences, on any thread.
 * Arenas must be guarded (base/guard.h). */
#pragma once

#include "base/options.h"
#include "shards/io/cells.h"
#include "shards/io/json_stream.h"

#define RX_DOCUMENT_OPTIONS(X) \
    X(choice, format, "auto", "auto|text|lines", \
      "Read every file as running text, or as a sentence a line") \
    X(list, field, "", "ROLE=NAME", "The key or column that holds a record's text or id")

typedef enum { RX_ANY_DOCUMENTS, RX_ONLY_TEXT, RX_ONLY_LINES } rx_document_format;

typedef struct {
    RX_DOCUMENT_OPTIONS(RX_OPTION_FIELD)
} rx_document_options;

extern const rx_option rx_document_option_table[];

rx_status rx_document_options_check(const rx_document_options *options, rx_error *err);

/* How a file holds its documents. */
typedef struct {
    enum {
        RX_RUNNING_TEXT,
        RX_SENTENCE_LINES,
        RX_JSON_RECORDS,
        RX_TABLE_ROWS,
        RX_ID_AND_TEXT
    } kind;
    const char *text_field, *id_field; /* as --field names them, or NULL */
    rx_dialect dialect;
    size_t text_column, id_column; /* SIZE_MAX for none */
} rx_document_layout;

typedef struct {
    const char *file; /* its name */
    rx_document_layout layout;
    rx_word bytes;
    size_t line;
    uint64_t number; /* among the file's parts, from 1 */
    uint64_t place;  /* the file's first place, plus the bytes of the parts before this one */
    uint64_t start;  /* in a plain text, the code points before it */
} rx_document_part;

typedef struct {
    rx_input in;
    rx_json_stream json;
    rx_document_part next; /* without its bytes */
} rx_document_file;

/* A sentence, and where it was found. Its words need not end in a NUL. */
typedef struct {
    rx_word text;        /* to be read: `original`, with blanks for any escapes such as \n */
    rx_word original;    /* of the same size, as the document has it */
    rx_word document;    /* the record's id, or else the file's name */
    uint64_t start;      /* in the document, in code points */
    uint64_t place;      /* distinct, and rising through the input */
    const char *problem; /* for a scan's visitor to set, if it cannot use the sentence */
} rx_passage;

/* "-" is standard input. Borrows the path and the options. A failure shows in `file->in`, as any
 * later one does. The places in this file count on from `place`. */
void rx_document_file_open(rx_document_file *file, const char *path, uint64_t place,
                           const rx_document_options *options, rx_arena *arena);

/* Copies the next part into the arena. Plain text comes in parts of about `bytes`. False at the
 * end, and after a failure. */
bool rx_document_file_next(rx_document_file *file, rx_document_part *part, size_t bytes,
                           rx_arena *arena);

typedef struct {
    rx_passage *at;
    size_t count;
    bool opens_document;
    const char *problem; /* why a record cannot be used, with its file and line; or NULL */
} rx_passages;

rx_passages rx_document_parse(const rx_document_part *part, rx_arena *arena);
