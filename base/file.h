/* base/file.h: whole files, read by mapping and written atomically. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

typedef struct {
    char text[PATH_MAX];
} rx_path;

/* A path too long to hold is cut to one that no file can have, so opening it fails. */
rx_path rx_path_of(const char *format, ...) __attribute__((format(printf, 1, 2)));

bool rx_is_file(const char *path);
bool rx_is_folder(const char *path);

/* Makes the folder and its missing parents. */
rx_status rx_make_folder(const char *path, rx_error *err);

typedef struct {
    const void *data;
    size_t size;
} rx_bytes;

/* Maps a regular file for reading. A file that cannot be opened is RX_EINPUT. */
rx_status rx_file_map(rx_bytes *out, const char *path, rx_error *err);

/* Accepts a zeroed rx_bytes. */
void rx_file_unmap(rx_bytes *bytes);

/* A file that appears whole or not at all. Until the commit it is PATH.partial, so one path has
 * one writer at a time, and what a killed writer leaves is reused by the next. */
typedef struct {
    FILE *stream; /* write errors are sticky, and surface at the commit */
    rx_path path, partial;
} rx_atomic_file;

rx_status rx_atomic_open(rx_atomic_file *file, const char *path, rx_error *err);

/* Syncs, renames, and syncs the folder. Closes the file, and on failure discards it. */
rx_status rx_atomic_commit(rx_atomic_file *file, rx_error *err);

/* Does nothing to a zeroed or committed file. */
void rx_atomic_discard(rx_atomic_file *file);

/* Open, write and commit in one. */
rx_status rx_file_write(const char *path, const void *data, size_t size, rx_error *err);
