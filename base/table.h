/* base/table.h: distinct strings, numbered from 0 in the order they were added.
 *
 * A zeroed rx_table is empty. Any number of threads may read while none adds. */
#pragma once

#include "base/arena.h"
#include "base/array.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define RX_NO_ID UINT32_MAX

/* A borrowed string with a NUL after its `size` bytes. `text` is NULL for "none". */
typedef struct {
    const char *text;
    uint32_t size;
    uint32_t id; /* its number in the table that it came from, or RX_NO_ID */
} rx_word;

static inline rx_word rx_word_of(const char *text)
{
    return (rx_word){text, text ? (uint32_t)strlen(text) : 0, RX_NO_ID};
}

static inline bool rx_word_equal(rx_word a, rx_word b)
{
    return a.size == b.size && (!a.size || memcmp(a.text, b.text, a.size) == 0);
}

typedef struct {
    RX_ARRAY(rx_word) words; /* by id; their text lives as long as the table */
    struct rx_table_slot *slots;
    size_t n_slots; /* a power of two */
    rx_arena memory;
} rx_table;

/* The string's id, or RX_NO_ID. */
uint32_t rx_table_find(const rx_table *table, const char *text, size_t size);

/* Starts fetching what finding these words will read, so that the waits overlap. */
void rx_table_prefetch(const rx_table *table, const rx_word *words, size_t count);

/* Adds a copy unless the string is there already. `id` may be NULL. */
rx_status rx_table_add(rx_table *table, uint32_t *id, const char *text, size_t size, rx_error *err);

void rx_table_free(rx_table *table);
