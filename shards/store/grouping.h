/* shards/store/grouping.h: cut a training set into parts, such as train and dev or K folds, so that
 * nothing leaks from one to another; and measure what the given splits have in common.
 *
 * A group is what must stay together: an entity pair in both its orders, a document whose labels
 * hold only there, or else the copies of one sentence. Groups that share a sentence join in a
 * cluster, and the caller gives each cluster a part. Distant supervision can chain most of a corpus
 * together, so a cluster stops growing at a given size. A sentence may then lie in several parts,
 * and the caller must not train on it while it scores it.
 *
 * Add every sentence, settle, set the clusters' parts, spread them, and look sentences up. Sorting
 * is on disk: memory holds the clusters that were asked for and the sentences that are shared.
 * Nothing depends on the order of adding. Use from one thread. */
#pragma once

#include "shards/store/dataset.h"

enum { RX_MOST_PARTS = 64 };

/* Hashes of a sentence that has one bag or none. They ignore spaces, underscores and the case of
 * ASCII letters, because a corpus often cuts one sentence into other tokens for each pair. */
typedef struct {
    uint64_t sentence, group;
    uint32_t spans, labels; /* of its pairs */
    uint32_t examples;
} rx_sentence_hashes;

rx_sentence_hashes rx_hash_sentence(const rx_sentence *sentence);

/* A sentence without pairs is still an example for a tagger. */
static inline uint32_t rx_sentence_weight(const rx_sentence_hashes *hashes)
{
    return hashes->examples ? hashes->examples : 1;
}

/* Each counts, at [a][b], the examples of split a for which split b has... */
typedef struct {
    uint64_t sentence[RX_SPLITS][RX_SPLITS];  /* the sentence */
    uint64_t example[RX_SPLITS][RX_SPLITS];   /* the sentence with the same pairs */
    uint64_t identical[RX_SPLITS][RX_SPLITS]; /* a copy of its own, with the same labels too */
} rx_overlap;

typedef struct {
    uint64_t hash, weight;
    bool is_cut;   /* it shares a sentence with another cluster */
    bool is_given; /* dev or test has one of its sentences */
    uint8_t part;  /* the caller's; 0 at first */
} rx_cluster;

/* Borrowed from the grouping. */
typedef struct {
    rx_cluster **at; /* in an order that is as good as random */
    size_t count;
    rx_overlap overlap;
} rx_clusters;

typedef struct rx_grouping rx_grouping;

/* Spills into `folder`, or if that is NULL into $TMPDIR. *out is NULL on failure. */
rx_status rx_grouping_create(rx_grouping **out, const char *folder, rx_error *err);

/* Only train is cut into parts; dev and test are compared with it. */
rx_status rx_grouping_add(rx_grouping *grouping, const rx_sentence_hashes *hashes, rx_split split,
                          rx_error *err);

/* No cluster grows beyond the weight `largest`. Of the groups that share no sentence, only the
 * first are listed, until `wanted` are no heavier than that, and the others stay in part 0. */
rx_status rx_grouping_settle(rx_clusters *clusters, rx_grouping *grouping, uint64_t largest,
                             size_t wanted, rx_error *err);

/* Call it after setting the clusters' parts. Returns the weight of the copies that lie in a lower
 * part than another copy of their sentence. */
uint64_t rx_grouping_spread(rx_grouping *grouping);

typedef struct {
    unsigned part;   /* of the sentence's group */
    uint64_t parts;  /* a bit for each part that has the sentence */
    unsigned splits; /* a bit for RX_DEV and for RX_TEST, if they have it */
    bool meets_test; /* test has one of the groups that the sentence is in */
} rx_whereabouts;

rx_whereabouts rx_grouping_find(const rx_grouping *grouping, const rx_sentence_hashes *hashes);

/* Accepts NULL. */
void rx_grouping_destroy(rx_grouping *grouping);
