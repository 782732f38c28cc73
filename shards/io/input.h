/* shards/io/input.h: a window that slides over a file or a pipe, compressed or not.
 * The only file of a zip or a tar, and the rows of a workbook, are read as the file itself.
 *
 * A failure is sticky and looks like the end of the input, so scanning loops stay simple: call
 * rx_input_status before trusting an end. Use from one thread at a time. */
#pragma once

#include "base/file.h"
#include "base/table.h"

enum { RX_MOST_RECORD_BYTES = 16 << 20 };

typedef enum {
    RX_AS_TEXT, /* CRLF and CR arrive as LF */
    RX_AS_BYTES,
    RX_AS_MEMBERS, /* bytes, of each of an archive's files in turn */
} rx_input_mode;

typedef struct {
    const char *at; /* the bytes not yet skipped; reading more moves them */
    size_t size;
    size_t line; /* of `at`, from 1 */
    rx_path name;
    const char *member; /* the present file's name in an archive, or NULL */

    struct rx_byte_source *source;
    struct archive *archive;
    RX_ARRAY(char) buffer;
    int fd; /* -1 for memory */
    rx_input_mode mode;
    bool is_pipe, ended, after_return;
    rx_status status;
    rx_error error;
} rx_input;

/* NULL or "-" is standard input. A byte order mark is skipped. Close it also after a failure. */
rx_status rx_input_open(rx_input *in, const char *path, rx_input_mode mode, rx_error *err);
rx_status rx_input_open_memory(rx_input *in, rx_bytes bytes, const char *name, rx_input_mode mode,
                               rx_error *err);

/* An input over text in memory, which is borrowed as it is. It needs no closing. */
rx_input rx_input_view(rx_word text);

/* Such a view of the window, with about 256 KiB of whole lines after `from`. Unless `wait`, a pipe
 * gives only what has come with the next line. The view lasts until the input is next used. */
rx_input rx_input_sample(rx_input *in, size_t from, bool wait);

/* For RX_AS_MEMBERS: moves to the next file, or sets `member` to NULL. */
void rx_input_next_member(rx_input *in);

/* Turns an input that was opened as bytes into text, from the window's start on. */
void rx_input_as_text(rx_input *in);

/* Widens the window. False at the end, or on failure, as when it is past RX_MOST_RECORD_BYTES. */
bool rx_input_more(rx_input *in);

/* Whether the window has a byte at this offset, after widening it as needed. */
static inline bool rx_input_has(rx_input *in, size_t offset)
{
    while (offset >= in->size)
        if (!rx_input_more(in)) return false;
    return true;
}

/* The offset of the first newline from `from` on, or the window's size at the end of the input. */
size_t rx_input_line_end(rx_input *in, size_t from);

/* The offset of the first byte from `from` on that is not white space, or the window's size. */
size_t rx_input_past_blanks(rx_input *in, size_t from);

/* Skips lines of nothing but white space. */
void rx_input_skip_blank_lines(rx_input *in);

/* The same, and returns the size of the next; 0 at the end. */
size_t rx_input_next_line(rx_input *in);

/* The same line, which is not yet skipped. One that is too long or not UTF-8 fails the input. */
rx_word rx_input_text_line(rx_input *in);

void rx_input_skip(rx_input *in, size_t size);

/* Whether the next line that is not blank is still to come from a writer. */
bool rx_input_may_wait(rx_input *in);

/* Ends the input with RX_EINPUT and "name:line: cause", unless it has failed already. */
void rx_input_fail(rx_input *in, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The same, for an input that ends inside a record. */
void rx_input_cut_short(rx_input *in);

/* Fails the input if a record of this size is past the limit, and says whether it is within. */
bool rx_input_allows(rx_input *in, size_t size);

rx_status rx_input_status(const rx_input *in, rx_error *err);

/* Accepts a zeroed rx_input. */
void rx_input_close(rx_input *in);
