/* model/predict/tagging.h: find sentences' mentions with a tagger, or with several that vote. */
#pragma once

#include "model/predict/ensemble.h"

/* Makes found[i] the sentence given[i] with the mentions that most of the ensemble's members find,
 * all pairs of them, and no labels. It borrows from given[i], and the rest is in the arena. A
 * sentence that was rejected stays so, and one that lacks what a member needs becomes so. */
rx_status rx_tag(rx_ensemble_executors *taggers, rx_sentence *found, float **scores,
                 const rx_sentence *given, size_t count, void (*tick)(void), rx_arena *arena,
                 rx_error *err);

/* A mention's type as the taggers know it: one name for all if they learnt none. */
const char *rx_taggers_type(const rx_ensemble *taggers, const rx_mention *mention);

/* The sentence's mention with the same span and such a type, or RX_NO_ID. */
uint32_t rx_taggers_match(const rx_ensemble *taggers, const rx_mention *mention,
                          const rx_sentence *sentence);

/* Has a relation model, and any ensemble that it then leads, borrow the taggers. */
rx_status rx_taggers_serve(const rx_ensemble *taggers, rx_model *model, rx_error *err);
