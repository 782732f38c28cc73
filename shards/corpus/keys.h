/* shards/corpus/keys.h: which key of a JSON object, or column of a table, names which part of a
 * record.
 *
 * The usual keys are a table in keys.c, and --field adds the user's. Keys are compared without
 * case, spaces and punctuation. Any number of threads may look them up. */
#pragma once

#include "base/options.h"
#include "shards/io/json_value.h"

/* The parts of an entity. */
typedef enum {
    RX_TRAIT_NAME, /* in a record, also the whole entity as an object or a list */
    RX_TRAIT_START,
    RX_TRAIT_END,
    RX_TRAIT_SPAN,      /* [start, end] */
    RX_TRAIT_POSITIONS, /* a list of all its tokens */
    RX_TRAIT_ID,
    RX_TRAIT_TYPE,
    RX_TRAIT_KB_ID, /* in an entity's own object, where RX_TRAIT_ID may be the record's alone */
    RX_TRAITS,
} rx_trait;

/* The parts of a record, or of one of its relations. A trait is added to the first two. */
typedef enum {
    RX_PART_HEAD = 0,
    RX_PART_TAIL = RX_TRAITS,
    RX_PART_TEXT = 2 * RX_TRAITS,
    RX_PART_TOKENS,
    RX_PART_LABEL,
    RX_PART_ID,
    RX_PART_SCOPE,
    RX_PART_POS,
    RX_PART_NER,
    RX_PART_HEADS,
    RX_PART_OTHER_LABELS,
    RX_PART_INVERSE_LABELS,
    RX_PART_MENTIONS,
    RX_PART_TAGS,      /* of the tokens, such as B-PER, in place of a list of mentions */
    RX_PART_ARGUMENTS, /* a relation's head and tail, as a list */
    RX_PART_RELATIONS, /* between the mentions; any other pair of them is negative */
    RX_PART_TRIPLES,   /* the record's only pairs */
    RX_PART_SENTENCES,
    RX_PARTS,
} rx_part;

/* The values of an object's parts; NULL where it has none. Each value follows its key. */
typedef struct {
    const rx_value *object, *at[RX_PARTS];
    const char *repeated; /* a key that it has twice, or NULL */
} rx_parts;

typedef struct {
    char text[96];
} rx_key;

_Static_assert(RX_PARTS <= 32, "rx_fields has a bit for each part");

enum { RX_MOST_FIELDS = 32 };

/* The user's own keys. A zeroed one has none. */
typedef struct {
    struct {
        rx_key key;
        rx_part part;
        bool is_implied; /* as GENE_START is by head=GENE */
        const char *given;
    } at[RX_MOST_FIELDS + 64];
    size_t count;
    uint32_t replaced; /* a bit for each part whose usual keys are off */
} rx_fields;

/* Reads the ROLE=NAME values of --field, which it borrows. */
rx_status rx_fields_parse(rx_fields *fields, rx_opt_list given, rx_error *err);

/* Whether the user gave this NAME; and whether any key of the object is one that is no number. */
bool rx_fields_name(const rx_fields *fields, rx_word name);
bool rx_fields_name_any(const rx_fields *fields, const rx_value *object);

/* The first ROLE=NAME that names none of these parts, or NULL. */
const char *rx_fields_unmet(const rx_fields *fields, const rx_parts *parts);

/* The parts of a record or a relation. A table's header is an object whose values are all null. */
rx_parts rx_find_parts(const rx_value *object, const rx_fields *fields, bool is_header);

/* The same for an entity's own object. `traits` has room for RX_TRAITS. */
void rx_find_traits(const rx_value **traits, const rx_value *object);

/* Whether these traits, such as parts.at + RX_PART_HEAD, say where an entity is. */
static inline bool rx_has_entity(const rx_value *const *traits)
{
    return traits[RX_TRAIT_NAME] || traits[RX_TRAIT_SPAN] || traits[RX_TRAIT_POSITIONS] ||
           (traits[RX_TRAIT_START] && traits[RX_TRAIT_END]);
}

static inline bool rx_has_pair(const rx_parts *parts)
{
    return rx_has_entity(parts->at + RX_PART_HEAD) && rx_has_entity(parts->at + RX_PART_TAIL);
}

typedef enum { RX_KEYS_OF_RECORD, RX_KEYS_OF_RELATION, RX_COLUMNS } rx_keys_of;

/* For messages, in the guarded arena: the parts as "text=sentence head=e1", as --field takes them;
 * and the object's keys, the parts that it lacks, and how to name them. */
const char *rx_describe_parts(const rx_parts *parts, rx_arena *arena);
const char *rx_describe_lack(const rx_parts *parts, rx_keys_of what, rx_arena *arena);
