/* shards/store/dataset.h: read a DATA folder, frame by frame.
 *
 * An open dataset holds the manifest and the string tables, and nothing for each example. It is
 * read-only, so any number of threads may use it. */
#pragma once

#include "shards/corpus/sentence.h"
#include "shards/store/directed_label.h"

typedef enum { RX_TRAIN, RX_DEV, RX_TEST, RX_SPLITS } rx_split;

extern const char *const rx_split_names[RX_SPLITS];

typedef struct {
    uint32_t examples, bags; /* the bags of RX_IN_BAGS, where a lone pair is a bag of one */
} rx_frame_counts;

typedef struct {
    uint64_t records, rejected, examples, tokens, facts;
    uint64_t bags, plural_bags; /* all, and those with several sentences */
    uint64_t shared_pairs;      /* entity pairs that are also in train */
    size_t n_frames;            /* 0 if the split is absent */
    const rx_frame_counts *frames;
    uint64_t held_out; /* its records, if it was cut from the training files; else 0 */
    /* None of these is among `records`. */
    uint64_t dropped;    /* records taken out because another split has their sentence or pair */
    uint64_t unlabelled; /* records that were kept aside */
    uint64_t unplaced;   /* relations that no sentence holds (rx_sentence.unplaced) */
} rx_split_info;

typedef struct {
    uint64_t fingerprint; /* of all content, and not of its compression or its place */
    rx_split_info splits[RX_SPLITS];
    size_t unlabelled_frames;

    /* The tables behind rx_word.id. Each has first the strings that a model learns. */
    rx_table words;    /* tokens */
    size_t vocabulary; /* the first so many words */
    rx_table tags;     /* POS tags, NER tags and mention types */
    size_t train_tags;
    rx_table labels; /* the negative one, if any, has id 0 and counts as a training label */
    size_t train_labels;
    bool has_negative;
    /* The relations that --symmetric named, by name. Each holds in both directions or in neither,
     * so no sentence has one of them `reversed`. */
    rx_table symmetric;

    /* The mentions of train. `types` is sorted by name, and is RX_UNTYPED_LABEL alone without
     * has_types. A mention's type.id is its id in `tags`, so look its text up here. */
    rx_table types;
    size_t longest_mention; /* in tokens */
    bool mentions_overlap;  /* two of one sentence nest or cross */

    size_t vector_size;                  /* 0 without word vectors */
    size_t context_size, wikipedia_size; /* 0 without contextual vectors; without entity vectors */
    /* Annotations that every kept sentence of every split has. */
    bool has_pos, has_ner, has_heads, has_types;
    bool all_pairs; /* some training sentence is rx_sentence.all_pairs */
} rx_dataset_info;

typedef struct rx_dataset rx_dataset;

/* Whether the folder is DATA, finished or not. */
bool rx_is_dataset(const char *path);

/* Refuses an unfinished import and a shard of the wrong size. *out is NULL on failure. */
rx_status rx_dataset_open(rx_dataset **out, const char *path, rx_error *err);

const rx_dataset_info *rx_dataset_about(const rx_dataset *data);

/* The name of the negative relation, or NULL. */
const char *rx_dataset_negative(const rx_dataset *data);

/* For training a model that finds mentions. From now on each sentence is one example, also one
 * without pairs. Call it at most once, before DATA is shared. */
rx_status rx_dataset_by_sentence(rx_dataset *data, rx_error *err);

/* Calls visit for each Wikipedia entity vector, with its key (shards/vectors/entity_vectors.h),
 * streaming them. */
rx_status rx_dataset_entity_vectors(const rx_dataset *data,
                                    rx_status (*visit)(void *context, rx_word key,
                                                       const float *vector, rx_error *),
                                    void *context, rx_error *err);

/* Calls visit for each word of the vocabulary that has a vector, streaming them. */
rx_status rx_dataset_vectors(const rx_dataset *data,
                             void (*visit)(void *context, uint32_t word, const float *vector),
                             void *context, rx_error *err);

/* Calls visit for each rejected sentence of the split, so that its gold counts as a miss. */
rx_status rx_dataset_rejected(const rx_dataset *data, rx_split split,
                              rx_status (*visit)(void *context, const rx_sentence *, rx_error *),
                              void *context, rx_error *err);

/* Calls visit for each kept sentence of the split, with its origin: as stored, or in input order,
 * which sorts them through a temporary file. */
rx_status rx_dataset_each(const rx_dataset *data, rx_split split, bool in_input_order,
                          rx_status (*visit)(void *context, const rx_sentence *, rx_error *),
                          void *context, rx_error *err);

/* The records that came without a label, in the arena, from one of info.unlabelled_frames frames.
 * They may lack the annotations of the others. */
rx_status rx_dataset_unlabelled(rx_sentence **sentences, size_t *count, const rx_dataset *data,
                                size_t frame, rx_arena *arena, rx_error *err);

/* Whether a word has a vector: its own, or that of its lower case. */
bool rx_dataset_has_vector(const rx_dataset *data, uint32_t word);

/* Reads every shard whole, and compares its content with the manifest. */
rx_status rx_dataset_verify(const rx_dataset *data, rx_error *err);

/* Accepts NULL. */
void rx_dataset_close(rx_dataset *data);

/* A decompressed frame: enough to plan a batch, with its sentences still packed. */
typedef struct {
    size_t n_examples, n_bags;
    /* Bag b is examples bag_start[b] to bag_start[b + 1] - 1, earliest record first. */
    const uint32_t *bag_start;
    const uint32_t *tokens; /* by example */
    /* Example e has labels[label_start[e]] up to label_start[e + 1], each as rx_directed gives it.
     * There is at least one: a pair that its record leaves unlisted has the negative label. */
    const uint32_t *label_start, *labels;
    const struct rx_frame_body *body;
} rx_frame;

typedef enum {
    RX_FOR_TRAINING, /* tokens, annotations, spans, types and labels */
    RX_WITH_ORIGIN,  /* also id, number, text, names and entity ids */
    /* As for training, but a sentence whose pairs belong to several bags is in each of them, with
     * just that pair. Otherwise it comes once and whole, and no bag of its frame is joined. */
    RX_IN_BAGS,
} rx_detail;

/* Reads a frame into the arena, and verifies its checksum. DATA always gives the origin if it is
 * read by sentence, for the text, or has entity vectors, which are found by name. */
rx_status rx_frame_load(rx_frame *frame, const rx_dataset *data, rx_split split, size_t index,
                        rx_detail detail, rx_arena *arena, rx_error *err);

/* Asks the system to start fetching a frame that will be loaded soon. */
void rx_frame_prefetch(const rx_dataset *data, rx_split split, size_t index);

/* Which of its sentence's pairs an example is. A sentence's examples are consecutive. */
size_t rx_frame_pair(const rx_frame *frame, size_t example);

/* How many sentences a frame has, also those without an example, and one of them unpacked. */
size_t rx_frame_sentence_count(const rx_frame *frame);
rx_status rx_frame_sentence_at(rx_sentence *sentence, const rx_frame *frame, size_t index,
                               rx_arena *arena, rx_error *err);

/* Unpacks the sentence of one example, and no other, into the arena. Any thread may call it. */
rx_status rx_frame_sentence(rx_sentence *sentence, const rx_frame *frame, size_t example,
                            rx_arena *arena, rx_error *err);
