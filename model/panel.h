/* model/panel.h: one model, or several that answer together as an ensemble.
 *
 * An example's `marks` are each member's score for each class, member by member. Classes are in
 * the first member's order. A panel is read-only once made; a rx_panel_engines is for one thread.
 */
#pragma once

#include "model/engine.h"

typedef struct rx_panel {
    rx_model *const *models;
    size_t members, classes, width; /* the last is the number of marks */
    const rx_lexicon *lexicon;
    rx_label *labels;               /* by class */
    uint32_t *class_in;             /* [members,classes] each member's own number for a class */
    float threshold;                /* the mean of the members' */
    const struct rx_panel *taggers; /* the first member's, or NULL */
} rx_panel;

/* Borrows the models, which must have the same labels. Free it after a failure too. */
rx_status rx_panel_init(rx_panel *panel, rx_model *const *models, size_t count, rx_error *err);
void rx_panel_free(rx_panel *panel);

/* The panel that finds this one's mentions: itself if it is of taggers, and NULL if they are given.
 */
const rx_panel *rx_panel_taggers(const rx_panel *panel);

/* Rejects a good sentence if it lacks what a member needs. The reason is in the arena. */
rx_status rx_panel_check(const rx_panel *panel, rx_sentence *sentence, rx_arena *arena,
                         rx_error *err);

/* A rx_work's `fetch` for a context that is an array of the examples. */
rx_status rx_fetch_listed(void *examples, size_t index, rx_example *example, rx_arena *arena,
                          rx_error *err);

float rx_panel_mean(const rx_panel *panel, const float *marks, size_t class);

/* The class that most members put first, ties going to the higher mean; for a bag, just the class
 * with the highest mean. */
size_t rx_panel_best(const rx_panel *panel, const float *marks, rx_level level);

/* Whether the class is a relation whose mean score is above the threshold. */
bool rx_panel_reports(const rx_panel *panel, const float *marks, size_t class);

typedef struct {
    const rx_panel *panel;
    rx_engine **engines;
    float *row;
} rx_panel_engines;

/* Arguments as for rx_engine_create. Free it after a failure too. */
rx_status rx_panel_engines_init(rx_panel_engines *e, const rx_panel *panel,
                                const rx_dataset_info *data, size_t threads, size_t cache_bytes,
                                rx_error *err);

/* Writes marks[count,width], and the first member's attention unless that is NULL. */
rx_status rx_panel_mark(rx_panel_engines *e, float *marks, float *const *attention,
                        const rx_work *work, rx_error *err);
void rx_panel_engines_free(rx_panel_engines *e);
