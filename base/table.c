/* The index is open addressing with each string's hash in its slot, so that finding a string reads
 * two places in memory. That counts with a graph's millions of ids, which no cache holds. */
#include "base/table.h"

#include <stdlib.h>
#include <xxhash.h>

typedef struct {
    uint32_t id;
    char text[];
} entry;

typedef struct rx_table_slot {
    const entry *entry; /* NULL if the slot is empty */
    uint32_t hash, size;
} slot;

static uint32_t hash_of(const char *text, size_t size)
{
    return (uint32_t)XXH3_64bits(text, size);
}

/* The string's slot, or the empty one where it would be. */
static slot *slot_of(const rx_table *table, const char *text, size_t size, uint32_t hash)
{
    for (size_t at = hash;; at++) {
        slot *s = &table->slots[at & (table->n_slots - 1)];
        if (!s->entry || (s->hash == hash && s->size == size &&
                          (!size || memcmp(s->entry->text, text, size) == 0)))
            return s;
    }
}

uint32_t rx_table_find(const rx_table *table, const char *text, size_t size)
{
    const entry *found =
        table->slots ? slot_of(table, text, size, hash_of(text, size))->entry : NULL;
    return found ? found->id : RX_NO_ID;
}

void rx_table_prefetch(const rx_table *table, const rx_word *words, size_t count)
{
    enum { MOST = 64 };
    const slot *homes[MOST];
    count = table->slots ? rx_min(count, MOST) : 0;
    for (size_t i = 0; i < count; i++) {
        homes[i] = &table->slots[hash_of(words[i].text, words[i].size) & (table->n_slots - 1)];
        __builtin_prefetch(homes[i]);
    }
    for (size_t i = 0; i < count; i++)
        if (homes[i]->entry) __builtin_prefetch(homes[i]->entry);
}

/* Keeps a quarter of the slots empty, even after one more string. */
static rx_status make_room(rx_table *table, rx_error *err)
{
    if (4 * (table->words.count + 1) <= 3 * table->n_slots) return RX_OK;
    size_t n_slots = rx_max(2 * table->n_slots, 16);
    slot *slots = table->words.count < INT32_MAX ? calloc(n_slots, sizeof *slots) : NULL;
    if (!slots) return RX_NO_MEMORY(err, "a string table");
    for (size_t i = 0; i < table->n_slots; i++) {
        if (!table->slots[i].entry) continue;
        size_t at = table->slots[i].hash;
        while (slots[at &= n_slots - 1].entry) at++;
        slots[at] = table->slots[i];
    }
    free(table->slots);
    table->slots = slots;
    table->n_slots = n_slots;
    return RX_OK;
}

rx_status rx_table_add(rx_table *table, uint32_t *id, const char *text, size_t size, rx_error *err)
{
    RX_TRY(make_room(table, err));
    uint32_t hash = hash_of(text, size);
    slot *s = slot_of(table, text, size, hash);
    if (!s->entry) {
        RX_TRY(RX_RESERVE(table->words, table->words.count + 1, err));
        entry *added = rx_arena_take(&table->memory, 1, sizeof *added + size + 1, _Alignof(entry));
        if (!added) return RX_NO_MEMORY(err, "a string table");
        added->id = (uint32_t)table->words.count;
        if (size) memcpy(added->text, text, size);
        added->text[size] = '\0';
        *s = (slot){added, hash, (uint32_t)size};
        table->words.at[table->words.count++] = (rx_word){added->text, (uint32_t)size, added->id};
    }
    if (id) *id = s->entry->id;
    return RX_OK;
}

void rx_table_free(rx_table *table)
{
    free(table->slots);
    free(table->words.at);
    rx_arena_free(&table->memory);
    *table = (rx_table){0};
}
