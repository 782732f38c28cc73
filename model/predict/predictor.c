#include "model/predict/predictor.h"

#define RX_OPTION_OWNER rx_predictor
static const rx_option table[] = {RX_PREDICTOR_OPTIONS(RX_OPTION_ROW){0}};
static const rx_option cut_table[] = {RX_CUT_OPTIONS(RX_OPTION_ROW){0}};

void rx_predictor_options(rx_predictor *predictor, rx_options *set)
{
    predictor->set = set;
    rx_options_add(set, "Input", table, predictor);
    rx_options_add(set, "Decision", cut_table, predictor);
    rx_options_add(set, "Two pairs", rx_assigner_option_table, &predictor->assigner);
    rx_options_add(set, "Placement", rx_place_option_table, &predictor->place);
}

/* For --min-precision an ensemble takes the mean of its members' thresholds. */
static rx_status set_threshold(rx_predictor *predictor, rx_error *err)
{
    rx_ensemble *e = &predictor->ensemble;
    bool fixed = rx_options_source(predictor->set, "threshold") != RX_FROM_DEFAULT;
    bool by_precision = rx_options_source(predictor->set, "min_precision") != RX_FROM_DEFAULT;
    if (!fixed && !by_precision) return RX_OK;
    if (fixed && by_precision)
        return RX_FAIL(err, RX_EINPUT, "give --threshold or --min-precision, and not both");
    if (!e->traits.scores_pairs)
        return RX_FAIL(err, RX_EINPUT, "--%s is for relations, and the model is a tagger",
                       fixed ? "threshold" : "min-precision");
    e->threshold_is_users = true;
    e->threshold = fixed ? (float)predictor->threshold : 0;
    for (size_t m = 0; by_precision && m < e->members; m++) {
        float own;
        RX_TRY(rx_decision_cut_for(&own, rx_model_decision(e->models[m]), predictor->min_precision,
                                   err));
        e->threshold += own / (float)e->members;
    }
    return RX_OK;
}

rx_status rx_predictor_load(rx_predictor *predictor, const char *const *paths, size_t count,
                            rx_error *err)
{
    const rx_kernels *kernels;
    RX_TRY(rx_kernels_choose(&kernels, &predictor->place, err));
    for (size_t i = 0; i < count; i++)
        RX_TRY(rx_model_list_add(&predictor->members, paths[i], kernels, err));
    RX_TRY(rx_ensemble_init(&predictor->ensemble, predictor->members.at, predictor->members.count,
                            err));
    if (predictor->tagger)
        RX_TRY(rx_load_taggers(&predictor->ensemble, &predictor->taggers,
                               &predictor->tagger_members, predictor->tagger, kernels, err));
    RX_TRY(rx_assigner_load(&predictor->assigner, err));
    RX_TRY(rx_assigner_serve(&predictor->assigner, &predictor->ensemble, err));
    return set_threshold(predictor, err);
}

bool rx_predictor_tags(const rx_predictor *predictor)
{
    return rx_ensemble_taggers(&predictor->ensemble) != NULL;
}

void rx_predictor_free(rx_predictor *predictor)
{
    rx_ensemble_free(&predictor->ensemble);
    rx_ensemble_free(&predictor->taggers);
    rx_model_list_free(&predictor->members);
    rx_model_list_free(&predictor->tagger_members);
    rx_graph_free(&predictor->assigner.graph);
}
