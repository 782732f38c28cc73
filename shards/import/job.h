/* shards/import/job.h: the stages of an import, in their order, and the state that they share. */
#pragma once

#include "shards/import/import.h"
#include "shards/io/sorter.h"
#include "shards/store/codec.h"
#include "shards/store/manifest.h"
#include "shards/vectors/word_vectors.h"

/* Strings are numbered as they are first read, and these codes are what the shards hold. */
typedef struct {
    rx_table table;
    RX_ARRAY(uint64_t) uses; /* by code: how often the final training set has it */
} rx_strings;

/* What reading a split has found, before anything is held out or dropped. */
typedef struct {
    uint64_t records, examples;
    uint64_t content; /* a hash of the kept sentences, whatever their order */
} rx_split_intake;

/* The keys are those of shards/vectors/entity_vectors.h. */
typedef struct {
    rx_vectors file;
    rx_table wanted, types, met_types;
    RX_ARRAY(uint32_t) page_of; /* by type: its page among the wanted */
    rx_arena memory;
} rx_import_entity_vectors;

typedef struct {
    const rx_import_options *options;
    size_t threads;
    rx_path work; /* the folder inside DATA that holds everything until the end */
    rx_lock lock;
    bool made_folder, too_many_rejected;

    rx_strings strings[RX_TABLES];
    rx_split_intake intake[RX_SPLITS];
    bool has_unlisted; /* some pair has no label, and so needs the negative one */
    uint32_t negative; /* its code, or RX_NO_ID */
    rx_sorter *sorter;
    FILE *rejections;
    rx_import_entity_vectors pages;

    rx_manifest manifest;
    rx_shard_writer writers[RX_SHARDS];
} rx_import_job;

/* A sentence in the sorter. The first two words of its key hash its bag or, without one, its
 * tokens. The third puts test before dev before train, kept before rejected, then input order. */
enum { RX_ITEM_SENTENCE, RX_ITEM_ORIGIN, RX_ITEM_BAG /* its key; empty without a bag */ };

static inline uint64_t rx_item_rank(rx_split split, bool rejected, uint64_t number)
{
    return (uint64_t)(RX_TEST - split) << 62 | (uint64_t)rejected << 61 | number;
}

static inline rx_split rx_item_split(const rx_sort_item *item)
{
    return (rx_split)(RX_TEST - (item->key.words[2] >> 62));
}

static inline bool rx_item_rejected(const rx_sort_item *item)
{
    return item->key.words[2] >> 61 & 1;
}

/* folder.c: takes and locks DATA, and makes the work folder. */
rx_status rx_import_claim(rx_import_job *job, rx_error *err);

/* ingest.c: reads one file into the string tables and the sorter, and lists its rejections. */
rx_status rx_import_ingest(rx_import_job *job, rx_split split, const char *path,
                           const char *context, rx_error *err);

/* strings.c: gives a string its code. */
rx_status rx_strings_add(rx_strings *strings, rx_word *word, rx_error *err);

/* strings.c: finds the negative label. */
rx_status rx_import_choose_negative(rx_import_job *job, rx_error *err);

/* arrange.c: empties the sorter into the shards, holding out dev and dropping overlap. */
rx_status rx_import_arrange(rx_import_job *job, rx_error *err);

/* strings.c: settles the vocabulary, and writes the vectors and strings. `vectors` may be NULL. */
rx_status rx_import_strings(rx_import_job *job, rx_vectors *vectors, rx_error *err);

/* entities.c: before the files are read; for each sentence; after them; and at the end. */
rx_status rx_import_open_entity_vectors(rx_import_job *job, rx_error *err);
rx_status rx_import_want_entity_vectors(rx_import_job *job, const rx_sentence *sentence,
                                        rx_error *err);
rx_status rx_import_write_entity_vectors(rx_import_job *job, rx_error *err);
void rx_import_free_entity_vectors(rx_import_job *job);

/* folder.c: moves the finished files into DATA, the manifest last. */
rx_status rx_import_publish(rx_import_job *job, rx_error *err);

/* folder.c: clears up after success or failure, and unlocks DATA. */
void rx_import_release(rx_import_job *job);
