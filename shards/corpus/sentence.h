/* shards/corpus/sentence.h: the one form of a sentence, whether it came from a user's file or a
 * shard.
 *
 * Everything is borrowed, usually from the arena that it was read into. Words from a shard carry
 * their ids in DATA's tables (shards/store/dataset.h); words from any other source have RX_NO_ID.
 */
#pragma once

#include "shards/text/text.h"

enum { RX_MOST_MENTIONS = 256 };

typedef struct {
    rx_span tokens; /* not empty, and inside the sentence */
    rx_span given;  /* in the input's own unit: code points if it gave text, else tokens */
    rx_word name;
    rx_word entity; /* its id in a knowledge base, if known */
    rx_word type;   /* if known */
    float score;    /* a tagger's confidence in it; 1 if it was given */
} rx_mention;

typedef struct {
    rx_word name;
    bool reversed; /* the relation runs from the pair's tail to its head */
} rx_label;

/* One candidate pair in one sentence: an example. */
typedef struct {
    uint32_t head, tail; /* mentions */
    size_t n_labels;     /* 0: the record lists no relation for this pair */
    rx_label *labels;    /* distinct */
} rx_pair;

typedef struct {
    /* Why the record cannot be used, without file and line; NULL for a good one. A rejected
     * sentence has no tokens or spans, but keeps what is known of its id, entities and labels. */
    const char *error;
    rx_word id;      /* the record's own, if it has one */
    uint64_t number; /* from 1, in input order */
    size_t line;     /* where the record starts */
    rx_word text;    /* as given, if the input gave text */

    size_t n_tokens;
    rx_word *tokens;
    rx_word *pos, *ner;      /* one for each token, or NULL */
    uint32_t *heads;         /* counted from 1, with 0 for a root; no cycles; or NULL */
    const rx_span *places;   /* each token's bytes in `text`; NULL without that, and from a shard */
    const uint16_t *context; /* [n_tokens,context_size] contextual vectors, as bfloat16; or NULL */
    size_t context_size;

    size_t n_mentions, n_pairs;
    rx_mention *mentions;
    rx_pair *pairs;
    /* The record lists mentions, and its pairs are all pairs of them, each in text order. */
    bool all_pairs;
    /* The record carries gold relations, so a pair without labels is negative. */
    bool labelled;
    /* The record gave its entities by name alone, so any mention with such a name is as good. */
    bool by_name;

    /* If not 0, this is no record. It is a relation that the record before it lists and that no
     * sentence holds, the n-th such of that record, whose `number` it shares. It is rejected, has
     * one pair, and is a miss when scored. Only a reader with `keep_empty` gives these. */
    uint32_t unplaced;
    /* The document within which the labels of its entities' ids hold, as in PubTator. Only
     * sentences of one scope share a bag. "None" where labels hold everywhere. */
    rx_word scope;
    /* Where a line of raw text was cut into sentences: the code points of the line before `text`.
     * Answers add it to their spans. */
    uint32_t offset;
    rx_word whole_text; /* that line, or "none" where the text was not cut */
} rx_sentence;

static inline float rx_from_bfloat(uint16_t bits)
{
    float value;
    memcpy(&value, &(uint32_t){(uint32_t)bits << 16}, sizeof value);
    return value;
}

/* Makes a sentence a rejected one. */
void rx_sentence_reject(rx_sentence *sentence, const char *reason);

/* The name of the pair's bag, by which bags are also ordered: both entity ids and any scope, with
 * tabs between; or, for a lone pair, the sentence's number and the pair's. Its text is NULL if
 * memory ran out. */
rx_word rx_bag_key(const rx_sentence *sentence, size_t pair, rx_arena *arena);

/* The word's id in `table`: as written, then in lower case, else RX_NO_ID. */
uint32_t rx_lookup_word(const rx_table *table, rx_word word);

/* Whether the pair joins others in a bag: both its entities have ids, and it is not one of several
 * that were made by pairing all mentions. False for a pair that the sentence lacks. */
bool rx_has_bag(const rx_sentence *sentence, size_t pair);

/* Whether a label has one of the names that the field gives to "no relation". */
bool rx_sounds_negative(rx_word label);

/* The one label that sounds negative, or "none". Two are an error that asks for --negative. */
rx_status rx_find_negative(rx_word *out, const rx_table *labels, rx_error *err);

/* The negative label's name where a file leaves its negative pairs unlisted. */
#define RX_UNLISTED_LABEL "NA"

/* A tagger's one label where mentions have no types. */
#define RX_UNTYPED_LABEL "entity"
