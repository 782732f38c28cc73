/* model/panel.h: one model, or several that answer together as an ensemble.
 *
 * An example's `marks` are each member's score for each class, member by member. Classes are in
 * the first member's order. A panel is read-only once made; a rx_panel_engines is for one thread.
 */
#pragma once

#include "model/engine.h"

typedef struct {
    rx_model *const *models;
    size_t members, classes, width; /* the last is the number of marks */
    const rx_lexicon *lexicon;
    rx_label *labels;   /* by class */
    uint32_t *class_in; /* [members,classes] each member's own number for a class */
    float threshold;    /* the mean of the members' */
} rx_panel;

/* Borrows the models, which must have the same labels. Free it after a failure too. */
rx_status rx_panel_init(rx_panel *panel, rx_model *const *models, size_t count, rx_error *err);
void rx_panel_free(rx_panel *panel);

/* The annotation that a member needs and the example lacks, or NULL. */
const char *rx_panel_lacks(const rx_panel *panel, const rx_example *example);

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
