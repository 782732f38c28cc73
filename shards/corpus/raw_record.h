/* shards/corpus/raw_record.h: a sentence or a document as its file states it, before anything is
 * checked or located.
 *
 * A format only copies what it finds into a raw record. The rest is the same for all of them:
 * offsets are checked against names (offsets.h), a document is cut into sentences (document.h), and
 * rx_raw_record_finish makes each an rx_sentence. A fault does not stop the copying, so that a
 * rejected record keeps its gold. The arena must be guarded (base/guard.h). */
#pragma once

#include "shards/corpus/sentence.h"

typedef struct {
    rx_word name, entity, type; /* each may be "none" */
    bool placed;                /* the file gives offsets */
    bool start_only;            /* it gives no end, so the name shows where that is */
    bool implied;       /* only a relation names it; the record's list of mentions does not */
    int64_t begin, end; /* in tokens if the raw record has them, else in code points */
    const char *fault;  /* why it cannot be located, or NULL */
} rx_raw_mention;

typedef struct {
    uint32_t head, tail; /* mentions */
    rx_word label;       /* may be "none" */
    bool reversed;
} rx_link;

/* A relation that is in no pair of the record. */
typedef struct {
    rx_raw_mention head, tail;
    rx_word label;
    const char *reason;
} rx_raw_fact;

typedef struct {
    rx_raw_fact *at;
    size_t count, room;
} rx_raw_facts;

typedef struct {
    rx_word *at; /* NULL if not given */
    size_t count;
} rx_words;

typedef struct {
    rx_arena *arena;
    const char *error;
    rx_word id, scope, text;
    rx_words tokens, pos, ner;
    uint32_t *heads;
    size_t n_heads;
    rx_raw_mention *mentions;
    rx_link *links;
    size_t n_mentions, n_links, mention_room, link_room;
    rx_raw_facts set_aside; /* its bad relations, which do not spoil the rest */
    bool all_pairs, labelled;
    bool inclusive;    /* its spans include their ends, until its offsets are checked */
    bool from_browser; /* a web page counted its offsets, most likely in UTF-16 */
    bool no_aliases;   /* its file's offsets are too unsound to outweigh a name */
    bool open_ended;   /* a name may be only the start of a word, as a last resort */
    bool left_out;     /* the annotator discarded it, so it is no record */
    bool raw_text;     /* it has no annotation at all */

    /* For the survey of a file's first records (survey.h), which sets the first. */
    bool wants_description;
    bool may_be_left_out;
    bool lacks_parts;        /* it was rejected since its keys name no text, or no entities */
    const char *description; /* of its layout, if the format does not say it all */

    /* A document has `is_document`, and is cut at `sentences` if it has those. They are spans of
     * its tokens, or of its text's bytes. */
    bool is_document;
    bool lines_are_paragraphs;
    rx_span *sentences;
    size_t n_sentences;
    bool by_entity;     /* its relations are `facts`, between the ids of entities, and not links */
    rx_raw_facts facts; /* of their mentions, only `entity` is needed */
} rx_raw_record;

/* Keeps the first reason given. Write it as "cause: details", for import counts them by cause. */
void rx_reject(rx_raw_record *raw, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define RX_NO_ENTITIES "the record marks no entities, so mentions or a tagger are needed"
#define RX_NOT_LISTED "a relation names an entity that is not listed"

/* Each adds one. Names, ids, types and labels are tidied. */
uint32_t rx_raw_record_add_mention(rx_raw_record *raw, rx_raw_mention mention);
void rx_raw_record_add_link(rx_raw_record *raw, rx_link link);
void rx_raw_record_add_fact(rx_raw_record *raw, rx_raw_facts *facts, rx_raw_fact fact);

/* Adds a relation that an annotator drew between two mentions. It is set aside if it has no label,
 * or if a mention is RX_NO_ID. */
void rx_raw_record_relate(rx_raw_record *raw, uint32_t head, uint32_t tail, rx_word label);

/* Notes a link as set aside. The caller takes it out of the links. */
void rx_raw_record_set_aside(rx_raw_record *raw, rx_link link, const char *reason);

/* Makes room at once for so many mentions and links. False if no sentence can hold them. */
bool rx_raw_record_reserve(rx_raw_record *raw, size_t mentions, size_t links);

/* The whole of a record that has one pair. */
void rx_raw_record_pair(rx_raw_record *raw, rx_raw_mention head, rx_raw_mention tail,
                        rx_word label);

/* Sets all of the sentence but its number and line. The raw record's spans must be half-open. */
void rx_raw_record_finish(rx_sentence *sentence, rx_raw_record *raw);

/* The rejected sentence that stands for a relation that was set aside. */
rx_sentence rx_raw_fact_finish(const rx_raw_fact *fact, rx_arena *arena);

/* Makes NER tags of the mentions' types, unless one has none. */
void rx_tag_from_mentions(rx_sentence *sentence, rx_arena *arena);

/* What is wrong with these dependency heads, or NULL. There are at most RX_MOST_TOKENS. */
const char *rx_check_heads(const uint32_t *heads, size_t n);
