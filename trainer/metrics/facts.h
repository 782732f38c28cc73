/* trainer/metrics/facts.h: match found mentions, and the relations claimed between them, with a
 * sentence's gold.
 *
 * A found mention is a gold one if their spans are equal or, where the gold gave only names, their
 * names. A strict match also needs equal types, if both sides have types. A fact is a label between
 * two mentions, and counts once however often it is claimed. Arenas must be guarded. */
#pragma once

#include "trainer/metrics/scorer.h"

/* A relation from one mention to another; or a mention and its type, with `head` equal to `tail`.
 */
typedef struct {
    uint32_t head, tail;
    rx_word label;
    float score;
    bool asserted, gold;
} rx_fact;

typedef RX_ARRAY(rx_fact) rx_facts;

/* What a system found in one sentence. The claims' mentions are places in `mentions`. */
typedef struct {
    const rx_mention *mentions;
    const rx_fact *claims;
    size_t n_mentions, n_claims;
    bool typed; /* the system gives types */
} rx_findings;

/* The gold's and the system's, each once. Their mentions are numbered through the gold's and then
 * the found ones, and of those that match each other the first stands for all. So a fact's mention
 * is a gold one if its number is below the gold's n_mentions. */
typedef struct {
    rx_facts mentions, strict, untyped; /* in the arena; not to be freed */
} rx_matched;

/* The scorer says which labels are negative or symmetric. */
rx_matched rx_match_facts(const rx_scorer *scorer, const rx_sentence *gold, rx_findings found,
                          rx_arena *arena);

/* Scores with found entities. Starts zeroed. */
typedef struct {
    rx_scorer *mentions, *strict, *untyped;
    uint64_t sentences;
} rx_fact_scorer;

/* As for rx_scorer_create. Free it after a failure too. */
rx_status rx_fact_scorer_init(rx_fact_scorer *scorer, const char *negative,
                              const rx_table *symmetric, rx_error *err);

rx_status rx_fact_scorer_add(rx_fact_scorer *scorer, const rx_sentence *gold,
                             const rx_matched *matched, rx_error *err);

/* The strict scores of the relations, with `untyped` and, if `with_mentions`, `entities`. Without
 * `with_relations`, just the mentions' scores. The caller owns *out. */
rx_status rx_fact_scorer_scores(rx_fact_scorer *scorer, json_object **out, bool with_relations,
                                bool with_mentions, rx_error *err);

void rx_fact_scorer_free(rx_fact_scorer *scorer);
