/* model/predict/ensemble.h: one model, or several that answer together as an ensemble.
 *
 * An example's `scores` are each member's score for each class, member by member. Classes are in
 * the first member's order. An ensemble is read-only once made; a rx_ensemble_executors is for one
 * thread.
 */
#pragma once

#include "model/runtime/executor.h"

typedef struct rx_ensemble {
    rx_model *const *models;
    size_t members, classes, width; /* the last is the number of scores */
    const rx_vocabulary *vocabulary;
    rx_label *labels;                  /* by class */
    uint32_t *class_in;                /* [members,classes] each member's own number for a class */
    float threshold;                   /* the mean of the members' */
    const struct rx_ensemble *taggers; /* the first member's, or NULL */
} rx_ensemble;

/* Borrows the models, which must have the same labels. Free it after a failure too. */
rx_status rx_ensemble_init(rx_ensemble *ensemble, rx_model *const *models, size_t count,
                           rx_error *err);
void rx_ensemble_free(rx_ensemble *ensemble);

/* The ensemble that finds this one's mentions: itself if it is of taggers, and NULL if they are
 * given.
 */
const rx_ensemble *rx_ensemble_taggers(const rx_ensemble *ensemble);

/* Rejects a good sentence if it lacks what a member needs. The reason is in the arena. */
rx_status rx_ensemble_check(const rx_ensemble *ensemble, rx_sentence *sentence, rx_arena *arena,
                            rx_error *err);

/* A rx_work's `fetch` for a context that is an array of the examples. */
rx_status rx_fetch_listed(void *examples, size_t index, rx_example *example, rx_arena *arena,
                          rx_error *err);

float rx_ensemble_mean(const rx_ensemble *ensemble, const float *scores, size_t class);

/* The class that most members put first, ties going to the higher mean; for a bag, just the class
 * with the highest mean. */
size_t rx_ensemble_best(const rx_ensemble *ensemble, const float *scores, rx_level level);

/* Whether the class is a relation whose mean score is above the threshold. */
bool rx_ensemble_reports(const rx_ensemble *ensemble, const float *scores, size_t class);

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
