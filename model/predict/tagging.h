/* model/predict/tagging.h: find sentences' mentions with a tagger, or with several that vote. */
#pragma once

#include "model/predict/ensemble.h"

/* Makes found[i] the sentence given[i] with the mentions that most of the ensemble's members find,
 * all pairs of them, and no labels. It borrows from given[i], and the rest is in the arena. A
 * sentence that was rejected stays so, and one that lacks what a member needs becomes so.
 * The members read text as model/affixes.h cuts it. A tagger then leaves it cut at its mentions.
 *
 * A model that also scores pairs sets *scores: a row of the ensemble's raw scores for each pair of
 * each good sentence in turn. Any other leaves it NULL. */
rx_status rx_tag(rx_ensemble_executors *taggers, rx_sentence *found, float **scores,
                 const rx_sentence *given, size_t count, void (*tick)(void), rx_arena *arena,
                 rx_error *err);
