/* trainer/run/recipe.h: all that decides a run's result. A run continues only under the same
 * recipe. */
#pragma once

#include "model/run_layout.h"
#include "trainer/run/schedule.h"
#include "trainer/step/sampler.h"

typedef struct {
    rx_model_options model;
    rx_optimiser_options optimiser;
    rx_sampler_options sampler;
    rx_schedule_options schedule;
    size_t folds;  /* of a cross-validation, or 0 */
    uint64_t data; /* DATA's fingerprint */
    uint64_t init; /* a hash of the weights to start from, or 0 */
} rx_recipe;

/* Joins the recipe's option tables, and gives them their defaults. */
void rx_recipe_add_options(rx_recipe *recipe, rx_options *set);

/* Adds the options' values to a JSON object. */
void rx_recipe_options_json(json_object *object, const rx_recipe *recipe);

/* The whole recipe, which the caller owns. `seed` is NULL for an ensemble. */
json_object *rx_recipe_json(const rx_recipe *recipe, const size_t *seed);

/* Takes a run's `saved` recipe in place of a preset: the user's own values stay above it. */
rx_status rx_recipe_load(rx_options *set, json_object *saved, rx_error *err);

/* Fails, naming a difference, unless the two are the same recipe. An option that `saved` lacks
 * was added by a later release, and counts as having its default. */
rx_status rx_recipe_compare(json_object *saved, json_object *wanted, rx_error *err);
