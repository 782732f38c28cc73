/* shards/corpus/raw_record.h: a sentence as its file states it, before anything is checked or
 * located.
 *
 * A format only copies what it finds into a raw record. rx_raw_record_finish does the rest, in the
 * same way for all of them. A fault does not stop the copying, so that a rejected record keeps its
 * gold. The arena must be guarded (base/guard.h). */
#pragma once

#include "shards/corpus/sentence.h"

typedef struct {
    rx_word name, entity, type; /* each may be "none" */
    bool placed;                /* the file gives offsets */
    int64_t begin, end;         /* half-open: tokens if the raw record has them, else code points */
} rx_raw_mention;

typedef struct {
    uint32_t head, tail; /* mentions; one without offsets belongs to no other pair */
    rx_word label;       /* may be "none" */
    bool reversed;
} rx_link;

typedef struct {
    rx_word *at; /* NULL if not given */
    size_t count;
} rx_words;

typedef struct {
    rx_arena *arena;
    const char *error;
    rx_word id, text;
    rx_words tokens, pos, ner;
    uint32_t *heads;
    size_t n_heads;
    rx_raw_mention *mentions;
    rx_link *links;
    size_t n_mentions, n_links;
    bool all_pairs, labelled;
    /* In a document: which sentence this is, and the tokens before it. The format adds the
     * sentence's own to the latter, and the next raw record starts from there. */
    size_t part;
    int64_t tokens_before;
} rx_raw_record;

/* Keeps the first reason given. Write it as "cause: details", for import counts them by cause. */
void rx_reject(rx_raw_record *raw, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Rejects a record that names no entities. */
void rx_reject_bare(rx_raw_record *raw);

/* Makes room for so many mentions and links, if they are within the limits. */
bool rx_raw_record_reserve(rx_raw_record *raw, size_t mentions, size_t links);

/* Each adds one, within the room reserved. Names, ids, types and labels are tidied. */
uint32_t rx_raw_record_add_mention(rx_raw_record *raw, rx_raw_mention mention);
void rx_raw_record_add_link(rx_raw_record *raw, rx_link link);

/* The whole of a record that has one pair. */
void rx_raw_record_pair(rx_raw_record *raw, rx_raw_mention head, rx_raw_mention tail,
                        rx_word label);

/* Sets all of the sentence but its number and line. */
void rx_raw_record_finish(rx_sentence *sentence, rx_raw_record *raw);

/* For rx_raw_record_finish: sets the tokens and each mention's spans and name, or rejects the raw
 * record. */
void rx_raw_record_align(rx_sentence *sentence, rx_raw_record *raw);

/* Makes NER tags of the mentions' types, unless one has none. */
void rx_tag_from_mentions(rx_sentence *sentence, rx_arena *arena);

/* What is wrong with these dependency heads, or NULL. There are at most RX_MOST_TOKENS. */
const char *rx_check_heads(const uint32_t *heads, size_t n);
