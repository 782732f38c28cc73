/* shards/io/byte_source.h: the bytes of a file, a pipe or memory, as libarchive should see them.
 *
 * Three kinds of file are dealt with before libarchive. It checks no gzip trailer, and refuses
 * zstd's long windows, so those two are unpacked here. Workbooks and Parquet files are turned into
 * text by a converter. Use from one thread at a time. */
#pragma once

#include "base/file.h"

#include <sys/types.h>

typedef struct rx_byte_source rx_byte_source;

/* Reads the descriptor, which it borrows, or if that is -1 the bytes. It waits for the first few.
 * Unless `convert`, a workbook stays a zip. Close it after a failure too. */
rx_status rx_byte_source_open(rx_byte_source **out, int fd, rx_bytes bytes, const char *name,
                              bool convert, rx_error *err);

/* Whether it starts as a tar does, or is packed in a way that only libarchive can see into. Ask
 * before reading. libarchive's own test would keep a pipe's first line waiting for 512 bytes. */
bool rx_byte_source_may_be_tar(rx_byte_source *source);

/* The next block, which lasts until the next call; 0 at the end, or -1 with its *problem. */
ssize_t rx_byte_source_read(rx_byte_source *source, const void **block, const char **problem);

/* Accepts NULL. */
void rx_byte_source_close(rx_byte_source *source);

/* Writes the rows of the workbook or Parquet file at `path` to `output`, as CSV or JSON Lines.
 * Messages call the file `name`. */
typedef rx_status rx_converter(const char *path, const char *name, int output, rx_error *err);

/* For main, before any file is opened. Without a converter such files are refused. */
void rx_byte_source_set_converter(rx_converter *converter);
