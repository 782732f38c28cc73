/* shards/kg/name_matcher.h: find the names of a knowledge base's entities in sentences.
 *
 * A name and a sentence are compared word by word. A word is a run of letters and digits; any other
 * character, and each character of a script without spaces, is a word of its own. White space and
 * underscores only part words. Case counts, but a name in lower case matches in any case. Where
 * matches overlap, the one with more words stands, and then the earlier.
 *
 * Two kinds of name are left out. A *common* name has nothing but common words
 * (shards/kg/common_words.h), lone letters, small numbers and punctuation. It stands only if its
 * capitals set it apart: "US" and "The Who" always, and "East" unless it opens the sentence.
 * A *shared* name belongs to several entities. It stands for the one that has nine tenths of their
 * weight, if there is one; an entity weighs one more than the number of its facts.
 *
 * Add the names on one thread, settle them, and then match on any number. Arenas must be guarded
 * (base/guard.h). */
#pragma once

#include "shards/corpus/sentence.h"

enum { RX_MOST_ENTITIES = 1 << 28, RX_MOST_ENTITIES_A_SENTENCE = 64 };

/* Plain data but for `slots`, which holds no pointers, so processes can share it. */
typedef struct {
    const struct rx_name_slot *slots;
    size_t n_slots;
    size_t names, common, shared; /* distinct names, and those of them that are left out */
} rx_name_matcher;

enum { RX_NAME_SLOT_BYTES = 12 };

/* Starts zeroed but for the first two. */
typedef struct {
    bool ignore_case; /* names that are not common match in any case */
    bool keep_common; /* no name counts as common */
    struct rx_name_slot *slots;
    size_t n_slots, used;
    RX_ARRAY(struct rx_name_claim) claims; /* to names that another entity had first */
} rx_name_builder;

rx_status rx_name_builder_add(rx_name_builder *builder, rx_word name, uint32_t entity,
                              rx_arena *arena, rx_error *err);

/* `weights` are by entity, and an entity that weighs 0 loses its names. The matcher borrows the
 * builder's slots. */
rx_name_matcher rx_name_builder_settle(rx_name_builder *builder, const uint32_t *weights);

void rx_name_builder_free(rx_name_builder *builder);

typedef struct {
    rx_span bytes, words;
    uint32_t entity;
} rx_match;

/* Counts of what matching met. */
typedef struct {
    uint64_t mentions;
    uint64_t common, shared; /* mentions that were left out */
    uint64_t crowded;        /* sentences past the limit on words, mentions or entities */
} rx_match_counts;

static inline void rx_match_counts_add(rx_match_counts *sum, rx_match_counts more)
{
    *sum = (rx_match_counts){sum->mentions + more.mentions, sum->common + more.common,
                             sum->shared + more.shared, sum->crowded + more.crowded};
}

typedef struct {
    rx_match *mentions; /* in the order of the text */
    size_t n_mentions;
    /* For each two entities, their two mentions with the fewest words between; `head` is the
     * earlier. */
    rx_pair *pairs;
    size_t n_pairs;
} rx_matches;

/* Adds to the counts. A crowded sentence, such as a long list, has no matches. */
rx_matches rx_name_matcher_find(const rx_name_matcher *matcher, rx_word sentence,
                                rx_match_counts *counts, rx_arena *arena);

/* The entity of which the whole text is a name, or RX_NO_ID. */
uint32_t rx_name_matcher_entity(const rx_name_matcher *matcher, rx_word text, rx_arena *arena);
