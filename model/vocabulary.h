/* model/vocabulary.h: the words, tags and labels that a model knows.
 *
 * A class is one of the network's outputs. Class i is label i. A model that learnt from all pairs
 * in text order has one more class for each relation, which is that relation running backwards. */
#pragma once

#include "model/affixes.h"

enum { RX_UNKNOWN = 0 }; /* the first word, and the first tag */

typedef struct {
    rx_table words, tags, labels;
    /* The keys of shards/vectors/entity_vectors.h, after one for the unknown; or empty. */
    rx_table pages;
    rx_table types; /* of the entities that it learnt from; a tagger has them as its labels too */
    rx_affixes affixes; /* at which it cuts words, if it finds entities */
    rx_table symmetric; /* the relations that have no direction */
    rx_table features;  /* of the wide part (layers/wide.h), or empty */
    bool has_negative;  /* label 0 is the negative one */
    bool inverse;       /* it has the backward classes */
    bool typed;         /* it learnt from typed entities */
} rx_vocabulary;

enum {
    RX_NEEDS_WORDS = 1, /* without this it has only the unknown word */
    RX_NEEDS_MASKS = 2, /* the words that stand for entities */
    RX_NEEDS_TYPES = 4,
    RX_NEEDS_LABELS = 8, /* of relations */
};

/* Starts from a zeroed vocabulary, and keeps the ids of from's words and tags if from is not NULL.
 * Labels get DATA's ids. */
rx_status rx_vocabulary_build(rx_vocabulary *vocabulary, const rx_dataset_info *data,
                              const rx_vocabulary *from, unsigned needs, rx_error *err);

/* Adds the pages of `from`, which may be NULL, and then those of DATA. */
rx_status rx_vocabulary_add_entities(rx_vocabulary *vocabulary, const rx_dataset *data,
                                     const rx_vocabulary *from, rx_error *err);

/* To and from a model file's metadata. */
void rx_vocabulary_store(json_object *metadata, const rx_vocabulary *vocabulary);
rx_status rx_vocabulary_restore(rx_vocabulary *vocabulary, json_object *metadata,
                                bool labels_are_types, rx_error *err);

void rx_vocabulary_free(rx_vocabulary *vocabulary);

size_t rx_vocabulary_classes(const rx_vocabulary *vocabulary);
rx_label rx_vocabulary_label(const rx_vocabulary *vocabulary, size_t class);

/* RX_NO_ID if the model has no such class. */
uint32_t rx_vocabulary_class(const rx_vocabulary *vocabulary, uint32_t label, bool reversed);

/* The same relation the other way round, in a vocabulary with `inverse`. */
size_t rx_vocabulary_mirror(const rx_vocabulary *vocabulary, size_t class);

/* A mention's type among `types`, or RX_NO_ID. */
uint32_t rx_vocabulary_type(const rx_vocabulary *vocabulary, const rx_mention *mention);

/* The word that replaces a masked head (role 0) or tail (role 1) with this type tag. */
int32_t rx_vocabulary_mask(const rx_vocabulary *vocabulary, int role, int32_t type);

/* Looks strings up in a vocabulary, and remembers the answers for those that come from one DATA.
 * Any number of threads may use it. */
typedef struct {
    const rx_vocabulary *vocabulary;
    _Atomic(int32_t) *words, *tags; /* by DATA's id: the model's plus 1, or 0 until looked up */
} rx_id_cache;

/* `data` may be NULL. Free it after a failure too. */
rx_status rx_id_cache_init(rx_id_cache *book, const rx_vocabulary *vocabulary,
                           const rx_dataset_info *data, rx_error *err);
int32_t rx_id_cache_word(const rx_id_cache *book, rx_word word);
int32_t rx_id_cache_tag(const rx_id_cache *book, rx_word tag);
void rx_id_cache_free(rx_id_cache *book);
