#include "base/table.h"

#include <stdlib.h>
#include <xxhash.h>

#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)XXH3_64bits(key, size))
#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* Each link of a chain is a cache miss, so grow sooner than uthash would. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 6U

struct rx_table_entry {
    UT_hash_handle hh;
    uint32_t id;
    char text[];
};

uint32_t rx_table_find(const rx_table *table, const char *text, size_t size)
{
    struct rx_table_entry *entry;
    HASH_FIND(hh, table->index, text, size, entry);
    return entry ? entry->id : RX_NO_ID;
}

void rx_table_prefetch(const rx_table *table, const rx_word *words, size_t count)
{
    enum { MOST = 64 };
    const UT_hash_bucket *buckets[MOST];
    count = table->index ? rx_min(count, MOST) : 0;
    for (size_t i = 0; i < count; i++) {
        unsigned hash, bucket;
        HASH_VALUE(words[i].text, words[i].size, hash);
        HASH_TO_BKT(hash, table->index->hh.tbl->num_buckets, bucket);
        buckets[i] = &table->index->hh.tbl->buckets[bucket];
        __builtin_prefetch(buckets[i]);
    }
    for (size_t i = 0; i < count; i++)
        if (buckets[i]->hh_head) __builtin_prefetch(&buckets[i]->hh_head->hashv);
}

rx_status rx_table_add(rx_table *table, uint32_t *id, const char *text, size_t size, rx_error *err)
{
    uint32_t found = rx_table_find(table, text, size);
    if (found == RX_NO_ID) {
        RX_TRY(RX_RESERVE(table->words, table->words.count + 1, err));
        struct rx_table_entry *entry =
            rx_arena_take(&table->memory, 1, sizeof *entry + size + 1, _Alignof(UT_hash_handle));
        if (!entry || table->words.count >= INT32_MAX) return RX_NO_MEMORY(err, "a string table");
        entry->id = found = (uint32_t)table->words.count;
        memcpy(entry->text, text, size);
        entry->text[size] = '\0';
        HASH_ADD_KEYPTR(hh, table->index, entry->text, size, entry);
        if (!entry->hh.tbl) return RX_NO_MEMORY(err, "a string table");
        table->words.at[table->words.count++] = (rx_word){entry->text, (uint32_t)size, found};
    }
    if (id) *id = found;
    return RX_OK;
}

void rx_table_free(rx_table *table)
{
    HASH_CLEAR(hh, table->index);
    free(table->words.at);
    rx_arena_free(&table->memory);
    *table = (rx_table){0};
}
