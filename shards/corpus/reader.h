/* shards/corpus/reader.h: stream the sentences of a user's file, in any format, compressed or not.
 *
 * Reading has two stages, so that threads can share the costly one. rx_reader_next cuts the next
 * record out of the stream, on one thread at a time. rx_reader_parse turns it into sentences, on
 * any thread, also while another is in rx_reader_next. */
#pragma once

#include "base/file.h"
#include "base/options.h"
#include "shards/corpus/sentence.h"

#define RX_READER_OPTIONS(X) \
    X(text, format, "", "NAME", "The input's format, if not recognised") \
    X(list, field, "", "ROLE=NAME", "The key or column of a part, such as text=Satz or label=3")

typedef struct {
    RX_READER_OPTIONS(RX_OPTION_FIELD)
    /* For gold: keeps a labelled record that lists no mentions, as a sentence without pairs, and
     * gives each relation that was set aside as a sentence with `unplaced`. */
    bool keep_empty;
    /* For a tagger: keeps any record without mentions, and reads raw text. That is cut into
     * sentences which share its number, unless there is `whole_texts`, `context` or --format lines.
     */
    bool bare, whole_texts;
    const char *context;    /* the file of the sentences' contextual vectors (context.h), or NULL */
    rx_bytes context_bytes; /* if not NULL, that file's content, and `context` only its name */
    /* Also takes lines of ids and labels, as rejected sentences that have nothing but those. */
    bool allow_answer_key;
} rx_reader_options;

extern const rx_option rx_reader_option_table[];

typedef struct rx_reader rx_reader;
typedef struct rx_record_parts rx_record_parts;

typedef struct {
    const char *bytes; /* NULL at the end of the input */
    size_t size;
    size_t line;            /* where it starts */
    uint64_t number;        /* from 1 */
    size_t sentences;       /* how many numbers its sentences take, from `number` on */
    rx_record_parts *parts; /* the reader's own: a document is read as it is cut */
} rx_record;

/* `path` may be a pipe, or a folder of brat's files; NULL or "-" is standard input. *out is NULL on
 * failure. */
rx_status rx_reader_open(rx_reader **out, const char *path, const rx_reader_options *options,
                         rx_error *err);

/* The same over bytes in memory, which are borrowed. `name` is for messages. */
rx_status rx_reader_open_memory(rx_reader **out, const void *bytes, size_t size, const char *name,
                                const rx_reader_options *options, rx_error *err);

/* The file's name, for messages. */
const char *rx_reader_name(const rx_reader *reader);

/* How the file was understood, in words. */
const char *rx_reader_layout(const rx_reader *reader);

/* Notes on standard error what was adjusted in the records parsed so far, such as their offsets. */
void rx_reader_remark(const rx_reader *reader);

/* Whether rx_reader_next might have to wait for a writer. A caller that collects records should
 * then answer those it has. */
bool rx_reader_may_wait(rx_reader *reader);

/* Copies the next record into the arena. Fails only where the stream cannot go on. */
rx_status rx_reader_next(rx_reader *reader, rx_record *record, rx_arena *arena, rx_error *err);

/* The record's sentences, in the arena: usually one, several for a document. One that cannot be
 * used has `error` set. Call it once for a record, whose own arena must outlive the sentences.
 * Fails only if memory runs out. */
rx_status rx_reader_parse(const rx_reader *reader, rx_sentence **sentences, size_t *count,
                          const rx_record *record, rx_arena *arena, rx_error *err);

/* Both stages, for a caller with one thread: calls visit for each sentence of the next `records`
 * records, or of all that are left if that is SIZE_MAX. A sentence lasts for that call. */
rx_status rx_reader_each(rx_reader *reader, size_t records,
                         rx_status (*visit)(void *context, const rx_sentence *, rx_error *),
                         void *context, rx_error *err);

/* Accepts NULL. */
void rx_reader_close(rx_reader *reader);
