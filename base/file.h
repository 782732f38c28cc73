/* base/file.h: whole files, read by mapping and written atomically, and locks on their folders. */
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

/* Makes renames in the folder last, where the file system can: some network ones cannot. */
void rx_sync_folder(const char *path);

/* For main, before any file is opened. If standard input, output or error is closed, the next file
 * would take its number, and messages would be written into that file. */
void rx_reserve_standard_streams(void);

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

/* A file without a name, to write and read back: in `folder`, or if that is NULL in $TMPDIR. */
rx_status rx_temporary_open(FILE **out, const char *folder, rx_error *err);

/* The failure to use such a file, for the cause in errno. */
rx_status rx_temporary_fail(const char *folder, rx_error *err);

/* Keeps other jobs out of a folder, until it is released or the process ends. It is a lock on a
 * regular file, because NFS shows a folder's own lock to one host only. Starts zeroed. */
typedef struct rx_lock {
    FILE *file; /* NULL unless the lock was taken */
    rx_path folder, path;
    struct rx_lock *earlier; /* among the locks of this process */
} rx_lock;

/* Locks the file `name` in `folder`, making the file if need be. A folder in use is RX_EINPUT, with
 * a message that names the other `holder` with its process and host. Take and release locks on the
 * main thread, while no other writes a file, and the last one first. */
rx_status rx_lock_take(rx_lock *lock, const char *folder, const char *name, const char *holder,
                       rx_error *err);

/* Fails if a folder that this process has locked was deleted or moved, since its path may now be
 * another job's. Every rx_atomic_file checks this when it is opened and before it is renamed. */
rx_status rx_locks_check(rx_error *err);

/* Accepts a lock that was not taken. */
void rx_lock_release(rx_lock *lock);
