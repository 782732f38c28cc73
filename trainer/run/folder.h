/* trainer/run/folder.h: a RUN folder: its lock, its recipe, its log and its result.
 *
 * Nothing here is collective: a group's first rank makes these calls. */
#pragma once

#include "model/run_layout.h"

/* Starts zeroed. */
typedef struct {
    const char *path;
    rx_lock lock;
    FILE *log;
} rx_folder;

/* Makes the folder if need be, and locks it until it is closed or this process dies. Refuses one
 * that is in use, holds work under another recipe, or has files that a run would overwrite.
 * Borrows `path`. Close it after a failure too. */
rx_status rx_folder_open(rx_folder *folder, const char *path, json_object *recipe, rx_error *err);

rx_path rx_folder_file(const rx_folder *folder, const char *name);

/* Whether it has a checkpoint, a model or a result. The folder need not be open. */
bool rx_folder_holds_work(const rx_folder *folder);

/* Writes recipe.json and config.json. This comes before any other write. */
rx_status rx_folder_describe(const rx_folder *folder, json_object *recipe, json_object *config,
                             rx_error *err);

/* Opens log.jsonl, dropping what follows its first `size` bytes: those steps will be done again. */
rx_status rx_folder_start_log(rx_folder *folder, size_t size, rx_error *err);

/* Appends a line, and gives the log's new size. */
rx_status rx_folder_log(rx_folder *folder, size_t *size, json_object *line, rx_error *err);

/* Accepts a zeroed folder. */
void rx_folder_close(rx_folder *folder);
