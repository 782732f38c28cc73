/* shards/corpus/label_lines.h: an answer key, or a system's answers, as text.
 *
 * A line is `label`, `id TAB label` or `id TAB label TAB score`; or it is a row of a table whose
 * header names such columns. Arenas are guarded (base/guard.h). */
#pragma once

#include "shards/io/cells.h"

/* What is absent is "none". */
typedef struct {
    rx_word id, label, score;
} rx_label_line;

/* A zeroed one stands for plain lines. */
typedef struct {
    rx_dialect dialect;
    size_t id, label, score; /* columns; SIZE_MAX if absent */
} rx_label_table;

/* Sets the table if the line is its header, and says whether it is. */
bool rx_read_label_header(rx_label_table *table, rx_word line, rx_arena *arena);

/* `table` may be NULL. A plain line's header has no label. */
rx_label_line rx_split_label_line(rx_word line, const rx_label_table *table, rx_arena *arena);
