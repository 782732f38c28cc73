/* shards/io/cells.h: the rows and cells of a table, as a spreadsheet or a script saves it. */
#pragma once

#include "shards/io/input.h"

enum { RX_MOST_CELLS = 1024 };

typedef struct {
    char delimiter;
    bool padded;  /* spaces around the delimiters belong to no cell */
    size_t width; /* the cells that a row should have, which settles what a stray quote means */
} rx_dialect;

typedef struct {
    rx_word *at;          /* the first RX_MOST_CELLS */
    size_t count, filled; /* all cells, and those up to the last that is not blank */
} rx_cells;

/* The dialect of a table with this delimiter and first line, but for its width. */
rx_dialect rx_dialect_of(char delimiter, rx_word line);

/* A row's cells without their quotes, in the guarded arena. */
rx_cells rx_cells_split(const rx_dialect *dialect, rx_word text, rx_arena *arena);

/* The same, where quotes mean nothing. */
rx_cells rx_cells_split_unquoted(const rx_dialect *dialect, rx_word text, rx_arena *arena);

/* The number of a row's cells, or SIZE_MAX unless it is strictly quoted. */
size_t rx_cells_count(const rx_dialect *dialect, rx_word text);

/* Skips empty rows, and returns the size of the next, which may span lines; 0 at the end. */
size_t rx_cells_next_row(rx_input *in, const rx_dialect *dialect);

typedef struct {
    char text[32];
} rx_heading;

/* A header's cell as its ASCII letters, in lower case, and digits; empty if they do not fit. */
rx_heading rx_heading_of(rx_word cell);
