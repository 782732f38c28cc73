/* trainer/eval/pipeline.h: score a tagger's typed spans, and the relations that a model finds among
 * them.
 *
 * A relation is right only if both spans, both types and the label are. With a relation model the
 * scores are its own, and have the tagger's as `entities`. */
#pragma once

#include "model/predict/batch.h"
#include "trainer/eval/evaluate.h"
#include "trainer/metrics/scorer.h"

typedef struct {
    const rx_ensemble *ensemble;
    const char *negative; /* the gold's own name for it, or NULL */
    rx_scorer *scorers[2];
    uint64_t sentences;
    rx_error first_rejected; /* its line, and why */
} rx_pipeline_matcher;

/* Free it after a failure too. */
rx_status rx_pipeline_matcher_init(rx_pipeline_matcher *t, const rx_ensemble *ensemble,
                                   const char *negative, rx_error *err);

/* Makes a computed batch's product its hits, misses and false finds. Any thread of any rank may
 * call it; `matcher` is a rx_pipeline_matcher. */
rx_status rx_pipeline_grade(const void *matcher, rx_batch *batch, rx_error *err);

/* Counts such a product, or several end to end. */
rx_status rx_pipeline_matcher_add(rx_pipeline_matcher *t, rx_bytes product, rx_error *err);

rx_status rx_pipeline_matcher_finish(rx_pipeline_matcher *t, rx_verdict *verdict, rx_error *err);
void rx_pipeline_matcher_free(rx_pipeline_matcher *t);

/* As rx_evaluate_split, for an ensemble that tags and DATA that is read by sentence. */
rx_status rx_pipeline_evaluate(rx_verdict *verdict, const rx_ensemble *ensemble, size_t threads,
                               const rx_dataset *data, rx_split split, rx_group *group,
                               rx_error *err);
