/* shards/import/job.h: the stages of an import, in their order, and the state that they share. */
#pragma once

#include "shards/import/import.h"
#include "shards/io/sorter.h"
#include "shards/store/codec.h"
#include "shards/store/grouping.h"
#include "shards/store/manifest.h"
#include "shards/vectors/word_vectors.h"

/* Strings are numbered as they are first read, and these codes are what the shards hold. */
typedef struct {
    rx_table table;
    RX_ARRAY(uint64_t) uses; /* by code: how often the final training set has it */
} rx_strings;

enum { RX_ANNOTATIONS = 4 };

/* What is known of a sentence in the sorter beside its two messages. */
typedef struct {
    rx_sentence_hashes hashes;
    uint64_t line, record;      /* in its file */
    uint32_t file;              /* in rx_import_job.file_names */
    uint8_t lacking;            /* a bit for each annotation */
    bool has_copies, is_repeat; /* see Bag in instance.proto */
    bool is_unplaced;
    bool has_only_mentions; /* see rx_import_keeps_mentions */
} rx_item_source;

/* What reading a split has found, before anything is held out or dropped. */
typedef struct {
    uint64_t records, rejected, kept, labelled;
    uint64_t weight;                  /* of those kept; see rx_sentence_weight */
    uint64_t lacking[RX_ANNOTATIONS]; /* kept records without each */
    rx_item_source first_lacking[RX_ANNOTATIONS];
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
    rx_table file_names;
    rx_atomic_file rejections;
    uint64_t n_listed; /* the records in it */
    unsigned required; /* a bit for each annotation that DATA has */
    rx_grouping *grouping;
    rx_overlap overlap;
    bool held_out_less; /* than was asked for, because bags share so many sentences */
    uint64_t given_way; /* records dropped because a held-out bag has their sentence */
    rx_import_entity_vectors pages;

    rx_manifest manifest;
    rx_shard_writer writers[RX_SHARDS];
} rx_import_job;

/* Records that list mentions and say nothing of relations are a tagger's data where no record has a
 * relation, and otherwise unlabelled. This is final once the split has been read. */
static inline bool rx_import_keeps_mentions(const rx_import_job *job, rx_split split)
{
    return !job->intake[RX_TRAIN].labelled && !job->intake[split].labelled;
}

/* A sentence in the sorter. The first two words of its key hash its bag or, without one, its text.
 * The third puts test before dev before train, kept before rejected, then input order. */
enum {
    RX_ITEM_SENTENCE,
    RX_ITEM_ORIGIN,
    RX_ITEM_BAG, /* its key; empty without a bag */
    RX_ITEM_SOURCE,
};

/* An unlabelled record has this in place of a split. */
#define RX_UNLABELLED RX_SPLITS

/* `copy` tells apart the items of one record. */
static inline uint64_t rx_item_rank(rx_split split, bool rejected, uint64_t number, uint32_t copy)
{
    return (uint64_t)(RX_UNLABELLED - split) << 62 | (uint64_t)rejected << 61 | number << 22 | copy;
}

static inline rx_split rx_item_split(const rx_sort_item *item)
{
    return (rx_split)(RX_UNLABELLED - (item->key.words[2] >> 62));
}

static inline rx_item_source rx_item_source_of(const rx_sort_item *item)
{
    rx_item_source source;
    memcpy(&source, item->parts[RX_ITEM_SOURCE].data, sizeof source);
    return source;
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

/* items.c: the sorter's items for a sentence whose words have their codes. Any thread may call it.
 * `source` gives its file, line and record. */
rx_status rx_import_make_items(rx_sort_item **items, size_t *count, const rx_sentence *sentence,
                               rx_split split, rx_item_source source, rx_arena *arena,
                               rx_error *err);

/* ingest.c: adds a line to the list of rejections. */
void rx_import_list_rejection(rx_import_job *job, const rx_sentence *sentence, rx_split split,
                              const rx_item_source *source);

/* annotations.c: for each kept record, a bit for each that it lacks, and the count of those; after
 * reading, the choice; and then the name of one that DATA has and a record lacks, or NULL. */
unsigned rx_lacking_annotations(const rx_sentence *sentence);
void rx_import_count_lacking(rx_import_job *job, rx_split split, const rx_item_source *source);
void rx_import_choose_annotations(rx_import_job *job);
const char *rx_import_missing_annotation(const rx_import_job *job, const rx_item_source *source);

/* splits.c: compares the splits, and gives each training group its split in job->grouping. */
rx_status rx_import_choose_splits(rx_import_job *job, rx_error *err);

/* strings.c: gives a string its code. */
rx_status rx_strings_add(rx_strings *strings, rx_word *word, rx_error *err);

/* strings.c: takes the direction off a sentence's symmetric labels, before they get their codes. */
void rx_import_undirect(const rx_import_job *job, rx_sentence *sentence);

/* strings.c: finds the negative label, and checks the symmetric ones. */
rx_status rx_import_choose_labels(rx_import_job *job, rx_error *err);

/* arrange.c: empties the sorter into the shards, holding out and dropping what was chosen. */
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
