/* model/extract/facts.h: pool what sentences say of entity pairs into facts, rank and write them.
 *
 * A fact is a relation from one entity to another that some sentence asserts. Its score is its best
 * sentence's, unless the model learnt from bags and the entities were matched by name. Then no one
 * sentence is trusted, and the score is 1 - prod(1 - p)^(k/sqrt(m)). The product runs over all the
 * pair's sentences, and m counts the sentences that pair the rarer of the two with any entity. So a
 * score rises as sentences agree, and falls where the entities are met with many others. k is under
 * 1 where the fact fits the knowledge base badly, or its two names read as one. */
#pragma once

#include "model/predict/ensemble.h"
#include "shards/documents/collector.h"
#include "shards/documents/job.h"

/* What one sentence says of two mentions. In a finding's data it is followed by its claims, and
 * then by each mention's name and type. Findings of one pair of entities have the same first word
 * in their keys, and the same order of the two. The second word is the sentence's place. */
typedef struct {
    struct rx_pair_end {
        rx_span span;    /* in the sentence's code points */
        uint32_t entity; /* in the knowledge base, or RX_NO_ID */
        uint32_t name_size, type_size;
    } ends[2];
    uint32_t n_claims;
} rx_pair_note;

typedef struct {
    uint32_t label : 30;
    uint32_t head : 1; /* which of the two ends */
    uint32_t asserted : 1;
    float score;
} rx_claim;

static inline bool rx_pools_sentences(const rx_ensemble *ensemble)
{
    return ensemble->traits.level == RX_BAG_LEVEL && !rx_ensemble_taggers(ensemble);
}

/* Every process calls it, and all get the same status. The first writes to the job's output,
 * leaving out the facts of its knowledge base. `paired` has m by entity, if the ensemble pools.
 * Ranking holds about `memory` bytes. */
rx_status rx_write_facts(rx_document_job *job, rx_collector *collector, const rx_ensemble *ensemble,
                         const uint64_t *paired, size_t memory, rx_error *err);
