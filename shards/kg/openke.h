/* shards/kg/openke.h: the names and facts of an OpenKE folder. Each of its files may be compressed.
 */
#pragma once

#include "base/file.h"
#include "shards/kg/triples.h"

/* Which of the folder's entities were read. Starts zeroed; the owner frees `kept`. */
typedef struct {
    size_t entities; /* in the folder */
    uint32_t *kept;  /* by the folder's id: 1 + the id that it was given, or 0 */
} rx_openke_ids;

/* Reads entity2id.txt and relation2id.txt, and those of train2id.txt (or triple2id.txt),
 * valid2id.txt and test2id.txt that the folder has. Unless `only` is NULL, it keeps just the
 * entities named there, and the facts between them. */
rx_status rx_openke_read(rx_triples *t, rx_openke_ids *ids, const char *folder,
                         const rx_table *only, rx_error *err);

/* The same, leaving the facts as the files have them: unsorted, and with any repeats. */
rx_status rx_openke_read_unsettled(rx_triples *t, rx_openke_ids *ids, const char *folder,
                                   const rx_table *only, rx_error *err);

/* Finds FOLDER/NAME, as it is or compressed. */
bool rx_find_packed(rx_path *out, const char *folder, const char *name);
