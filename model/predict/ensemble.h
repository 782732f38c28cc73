/* model/predict/ensemble.h: one model, or several that answer together as an ensemble.
 *
 * An example's raw scores are each member's score for each class, member by member. Classes are in
 * the first member's order. An ensemble is read-only once made; a rx_ensemble_executors is for one
 * thread.
 */
#pragma once

#include "model/runtime/executor.h"

typedef struct rx_ensemble {
    rx_model *const *models;
    size_t members, classes, width; /* the last is the number of scores */
    const rx_vocabulary *vocabulary;
    rx_model_traits traits; /* the first member's */
    rx_label *labels;       /* by class */
    uint32_t *class_in;     /* [members,classes] each member's own number for a class */
    bool several;           /* some member may assert several relations for a pair */
    float threshold;        /* the mean of the members', unless the user has set it */
    bool threshold_is_users;
    const struct rx_ensemble *taggers;  /* borrowed, or NULL: they find the mentions for it */
    const struct rx_assigner *assigner; /* borrowed, or NULL: see pair_assignment.h */
} rx_ensemble;

/* Borrows the models, which must have the same labels. Free it after a failure too. */
rx_status rx_ensemble_init(rx_ensemble *ensemble, rx_model *const *models, size_t count,
                           rx_error *err);
void rx_ensemble_free(rx_ensemble *ensemble);

/* The ensemble that finds this one's mentions, which may be itself; NULL if they are given. */
const rx_ensemble *rx_ensemble_taggers(const rx_ensemble *ensemble);

/* Whether every pair gets a relation, because the model has learnt no pair without one. */
static inline bool rx_ensemble_always_asserts(const rx_ensemble *e)
{
    return !e->vocabulary->has_negative && !e->traits.finds_mentions && !e->threshold_is_users;
}

/* Rejects a good sentence if it lacks what a member needs, or has an entity type that a member
 * reads and never learnt. The reason is in the arena. */
rx_status rx_ensemble_check(const rx_ensemble *ensemble, rx_sentence *sentence, rx_arena *arena,
                            rx_error *err);

/* A rx_work's `fetch` for a context that is an array of the examples. */
rx_status rx_fetch_listed(void *examples, size_t index, rx_example *example, rx_arena *arena,
                          rx_error *err);

typedef struct {
    const rx_ensemble *ensemble;
    rx_executor **executors;
    float *row;
} rx_ensemble_executors;

/* Arguments as for rx_executor_create. Free it after a failure too. */
rx_status rx_ensemble_executors_init(rx_ensemble_executors *e, const rx_ensemble *ensemble,
                                     const rx_dataset_info *data, size_t threads,
                                     size_t cache_bytes, rx_error *err);

/* Writes scores[count,width], and the first member's attention unless that is NULL. */
rx_status rx_ensemble_score(rx_ensemble_executors *e, float *scores, float *const *attention,
                            const rx_work *work, rx_error *err);
void rx_ensemble_executors_free(rx_ensemble_executors *e);
