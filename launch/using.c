#include "launch/using.h"

#include "model/tagging.h"

#define RX_OPTION_OWNER rx_using
static const rx_option table[] = {RX_USING_OPTIONS(RX_OPTION_ROW){0}};

rx_status rx_using_parse(rx_using *u, rx_call *call, rx_error *err)
{
    rx_options_add(&call->options, "Input", table, u);
    rx_options_add(&call->options, "Input", rx_reader_option_table, &u->reading);
    rx_options_add(&call->options, "Two pairs", rx_assigner_option_table, &u->assigner);
    rx_options_add(&call->options, "Placement", rx_place_option_table, &u->place);
    return rx_call_parse(call, err);
}

static rx_status load_taggers(rx_using *u, const rx_kernels *kernels, rx_error *err)
{
    rx_members *own = &u->tagger_members;
    RX_TRY(rx_members_add(own, u->tagger, kernels, err));
    RX_TRY(rx_panel_init(&u->taggers, own->at, own->count, err));
    return rx_taggers_serve(&u->taggers, u->members.at[0], err);
}

rx_status rx_using_load(rx_using *u, const rx_call *call, size_t count, rx_error *err)
{
    const rx_kernels *kernels;
    rx_status s = rx_kernels_choose(&kernels, &u->place, err);
    for (size_t i = 0; s == RX_OK && i < count; i++)
        s = rx_members_add(&u->members, call->options.arguments.at[i], kernels, err);
    if (s == RX_OK && u->tagger) s = load_taggers(u, kernels, err);
    if (s == RX_OK) s = rx_assigner_load(&u->assigner, err);
    for (size_t i = 0; s == RX_OK && i < u->members.count; i++)
        s = rx_assigner_serve(&u->assigner, u->members.at[i], err);
    RX_TRY(rx_group_agree(call->world, s, err));
    u->tags = u->tagger || rx_model_settings(u->members.at[0])->architecture == RX_TAGGER;
    u->reading.context = u->context;
    int level = u->level > RX_BAG_LEVEL ? rx_model_settings(u->members.at[0])->level : u->level;
    u->how =
        (rx_evaluation){u->members.at, u->members.count, (rx_level)level,
                        u->place.threads ? u->place.threads : rx_group_threads(call->world), NULL};
    return RX_OK;
}

void rx_using_free(rx_using *u)
{
    rx_members_free(&u->members);
    rx_panel_free(&u->taggers);
    rx_members_free(&u->tagger_members);
    rx_graph_free(&u->assigner.graph);
}
