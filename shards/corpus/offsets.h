/* shards/corpus/offsets.h: check a raw record's offsets against its entities' names.
 *
 * Files count in many units, and seldom say which. Where the names are not at their offsets, the
 * other usual units are tried, and one that explains them is used. A name that is still not at its
 * offsets is an alias if its span is well-formed and it is not plainly elsewhere; otherwise the
 * mention gets a fault. */
#pragma once

#include "shards/corpus/raw_record.h"

enum { RX_OFFSET_UNITS = 36 };

typedef struct {
    size_t unit;    /* 0 if the offsets count what the layout says; below RX_OFFSET_UNITS */
    size_t aliases; /* mentions whose names are not their text */
    size_t moved;   /* mentions whose names were a few characters from their offsets */
} rx_offset_findings;

/* Leaves every span half-open, and in tokens if the record still has them, else in code points. */
rx_offset_findings rx_check_offsets(rx_raw_record *raw);

/* A unit's name is these two strings, one after the other. */
const char *rx_unit_name(size_t unit);
const char *rx_unit_ends(size_t unit);
