/* launch/commands/demo_corpus.h: an invented corpus about people, cities and companies.
 *
 * It has to be learnt from the wording: every bag has new names, other entities and their
 * relations stand in the same sentence, and a noisy bag has sentences that do not state its label.
 */
#pragma once

#include "base/random.h"
#include "shards/corpus/sentence.h"

typedef struct {
    int type;
    uint64_t number; /* gives its name and its id */
} rx_demo_entity;

/* Starts zeroed but for `random`. */
typedef struct {
    rx_rng random;
    uint64_t entities; /* named so far */
    /* The present bag. */
    size_t relation, size, written;
    rx_demo_entity head, tail;
} rx_demo_corpus;

typedef enum {
    RX_TRUE_PAIR,    /* one labelled pair */
    RX_NOISY_PAIR,   /* the same, in a noisy bag */
    RX_ALL_MENTIONS, /* every mention, and a pair for each relation between them */
} rx_demo_style;

/* The next sentence, with text and annotations. The arena must be guarded. */
rx_sentence rx_demo_sentence(rx_demo_corpus *corpus, rx_demo_style style, rx_arena *arena);
