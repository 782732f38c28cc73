#include "model/predict/predictor.h"

#include "model/predict/tagging.h"

#define RX_OPTION_OWNER rx_predictor
static const rx_option table[] = {RX_PREDICTOR_OPTIONS(RX_OPTION_ROW){0}};

void rx_predictor_options(rx_predictor *l, rx_options *set)
{
    rx_options_add(set, "Input", table, l);
    rx_options_add(set, "Two pairs", rx_assigner_option_table, &l->assigner);
    rx_options_add(set, "Placement", rx_place_option_table, &l->place);
}

static rx_status load_taggers(rx_predictor *l, const rx_kernels *kernels, rx_error *err)
{
    rx_model_list *own = &l->tagger_members;
    RX_TRY(rx_model_list_add(own, l->tagger, kernels, err));
    RX_TRY(rx_ensemble_init(&l->taggers, own->at, own->count, err));
    return rx_taggers_serve(&l->taggers, l->members.at[0], err);
}

rx_status rx_predictor_load(rx_predictor *l, const char *const *paths, size_t count, rx_error *err)
{
    const rx_kernels *kernels;
    RX_TRY(rx_kernels_choose(&kernels, &l->place, err));
    for (size_t i = 0; i < count; i++)
        RX_TRY(rx_model_list_add(&l->members, paths[i], kernels, err));
    if (l->tagger) RX_TRY(load_taggers(l, kernels, err));
    RX_TRY(rx_assigner_load(&l->assigner, err));
    for (size_t i = 0; i < l->members.count; i++)
        RX_TRY(rx_assigner_serve(&l->assigner, l->members.at[i], err));
    return rx_ensemble_init(&l->ensemble, l->members.at, l->members.count, err);
}

bool rx_predictor_tags(const rx_predictor *l)
{
    return rx_ensemble_taggers(&l->ensemble) != NULL;
}

rx_level rx_predictor_level(const rx_predictor *l)
{
    return (rx_level)rx_model_settings(l->members.at[0])->level;
}

void rx_predictor_free(rx_predictor *l)
{
    rx_ensemble_free(&l->ensemble);
    rx_ensemble_free(&l->taggers);
    rx_model_list_free(&l->members);
    rx_model_list_free(&l->tagger_members);
    rx_graph_free(&l->assigner.graph);
}
