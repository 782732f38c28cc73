/* shards/corpus/formats/brat_files.h: the documents of brat's standoff format, each of which is two
 * files: NAME.txt, and NAME.ann with its mentions and relations.
 *
 * They come in the order of their paths. Use from one thread at a time. */
#pragma once

#include "base/table.h"

typedef struct rx_brat_files rx_brat_files;

typedef struct {
    rx_word name, text, annotations; /* any bytes; the name is "none" after the last document */
    size_t number;                   /* from 1 */
} rx_brat_document;

/* Opens a folder, an .ann file, an archive that holds some, or with `by_text` a .txt file beside
 * its .ann. For any other path *out is NULL, and that is no failure. Close it after a failure too.
 */
rx_status rx_brat_open(rx_brat_files **out, const char *path, bool by_text, rx_error *err);

/* Moves *document, which starts zeroed, to the next one. It lasts until the next call. */
rx_status rx_brat_next(rx_brat_files *brat, rx_brat_document *document, rx_error *err);

/* Accepts NULL. */
void rx_brat_close(rx_brat_files *brat);
