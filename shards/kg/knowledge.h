/* shards/kg/knowledge.h: a knowledge base, laid out for matching it against text: its entities'
 * names, and the facts between any two of them.
 *
 * Once loaded it is read-only. It lies in a few arrays without pointers, so the processes of a host
 * can share one copy. */
#pragma once

#include "base/file.h"
#include "base/options.h"
#include "shards/kg/name_matcher.h"

#define RX_NAME_OPTIONS(X) \
    X(text, names, "", "FILE", "Find these entities: rows of an id and its names, or N-Triples") \
    X(text, language, "en", "TAG", "The language of the names to take from N-Triples") \
    X(flag, ignore_case, "false", "", "Match names in any case, and not only those in lower case") \
    X(flag, common_names, "false", "", "Match names that are common words too")

typedef struct {
    RX_NAME_OPTIONS(RX_OPTION_FIELD)
} rx_name_options;

extern const rx_option rx_name_option_table[];

/* A fact, among those of its head. */
typedef struct {
    uint32_t tail, relation;
} rx_edge;

enum {
    RX_NAME_SLOTS,
    RX_ID_TEXT,
    RX_ID_STARTS,
    RX_FIRST_EDGES,
    RX_EDGES,
    RX_WEIGHTS,
    RX_KNOWLEDGE_ARRAYS
};

typedef struct {
    size_t entities, relations, facts;
    rx_name_matcher matcher;
    rx_bytes arrays[RX_KNOWLEDGE_ARRAYS];
    bool is_borrowed[RX_KNOWLEDGE_ARRAYS];
} rx_knowledge;

/* `triples` is a table, N-Triples, an OpenKE folder with all its splits, or NULL. The names are
 * those of options->names and of N-Triples; if there are neither, each entity's id is its name.
 * Free it after a failure too. */
rx_status rx_knowledge_load(rx_knowledge *kb, const char *triples, const rx_name_options *options,
                            rx_error *err);

/* Frees an array unless it is borrowed, and borrows this copy of it instead. */
void rx_knowledge_borrow(rx_knowledge *kb, size_t array, const void *copy);

rx_word rx_knowledge_entity(const rx_knowledge *kb, uint32_t entity);
rx_word rx_knowledge_relation(const rx_knowledge *kb, uint32_t relation);

/* Whether the entity is the head or the tail of any fact. */
bool rx_knowledge_has_facts(const rx_knowledge *kb, uint32_t entity);

/* The facts from the head to the tail, by relation. Returns their number. */
size_t rx_knowledge_between(const rx_edge **out, const rx_knowledge *kb, uint32_t head,
                            uint32_t tail);

/* A role is being the head, or the tail, of a relation. Beyond 32 relations, roles share bits. */
static inline uint64_t rx_role_bit(uint32_t relation, bool is_tail)
{
    return UINT64_C(1) << (2 * relation + is_tail) % 64;
}

/* By entity, the bits of its roles in the facts. The caller frees it; NULL without the memory. */
uint64_t *rx_knowledge_roles(const rx_knowledge *kb);

/* Accepts a zeroed rx_knowledge. */
void rx_knowledge_free(rx_knowledge *kb);
