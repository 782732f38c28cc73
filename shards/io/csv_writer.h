/* shards/io/csv_writer.h: write a table that a spreadsheet opens as it is meant.
 *
 * The file is RFC 4180 CSV in UTF-8, with the byte order mark that Excel needs. Text that a
 * spreadsheet would run as a formula, such as =1+1, gets an apostrophe before it.
 * Errors in writing stay on the stream. */
#pragma once

#include "base/table.h"

#include <stdio.h>

typedef struct {
    FILE *out;
    size_t cells; /* written in this row */
} rx_csv_writer;

/* Whether a path asks for CSV, by ending in .csv in any case. Accepts NULL. */
bool rx_is_csv_path(const char *path);

/* Starts a file with its header, whose headings are given as one line: "head,relation,tail". */
rx_csv_writer rx_csv_begin(FILE *out, const char *header);

/* Whether the text gets the apostrophe. */
bool rx_looks_like_formula(rx_word text);

/* "None" gives an empty cell. The text need not end in a NUL. */
void rx_csv_text(rx_csv_writer *csv, rx_word text);
void rx_csv_count(rx_csv_writer *csv, uint64_t count);

/* A score from 0 to 1, to four places, with a point in any locale. */
void rx_csv_score(rx_csv_writer *csv, double score);

void rx_csv_end_row(rx_csv_writer *csv);
