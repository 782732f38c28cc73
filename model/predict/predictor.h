/* model/predict/predictor.h: all that a user names for one prediction: the models, a tagger and a
 * graph.
 *
 * The command and the library both load through this. A loaded predictor is read-only, and must not
 * move. */
#pragma once

#include "model/predict/load_models.h"
#include "model/predict/pair_assignment.h"

#define RX_PREDICTOR_OPTIONS(X) \
    X(text, tagger, "", "MODEL", "Find the mentions with this tagger, in place of any given")

#define RX_CUT_OPTIONS(X) \
    X(real, threshold, "", "0..1", \
      "Assert the relations above this score, in place of the model's own") \
    X(real, min_precision, "", "0..1", \
      "Take the lowest threshold that reached this precision on dev")

/* Starts zeroed. */
typedef struct {
    RX_PREDICTOR_OPTIONS(RX_OPTION_FIELD)
    RX_CUT_OPTIONS(RX_OPTION_FIELD)
    const rx_options *set;
    rx_assigner assigner;
    rx_place_options place;

    rx_model_list members, tagger_members;
    rx_ensemble ensemble, taggers;
} rx_predictor;

/* Joins the options that decide what is loaded, and where. The set must outlive the predictor. */
void rx_predictor_options(rx_predictor *predictor, rx_options *set);

/* Loads the models at `paths` as one ensemble, and what the options name. Free it after a failure
 * too.
 */
rx_status rx_predictor_load(rx_predictor *predictor, const char *const *paths, size_t count,
                            rx_error *err);

/* Whether the mentions are found, and not given. */
bool rx_predictor_tags(const rx_predictor *predictor);

void rx_predictor_free(rx_predictor *predictor);
