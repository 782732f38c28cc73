#include "launch/commands/using.h"

#include "base/system.h"
#include "launch/placement.h"

#define RX_OPTION_OWNER rx_using
static const rx_option table[] = {RX_USING_OPTIONS(RX_OPTION_ROW){0}};

rx_status rx_using_parse(rx_using *u, rx_call *call, rx_error *err)
{
    rx_options_add(&call->options, "Input", table, u);
    rx_options_add(&call->options, "Input", rx_reader_option_table, &u->reading);
    rx_predictor_options(&u->predictor, &call->options);
    return rx_call_parse(call, err);
}

rx_status rx_using_load(rx_using *u, const rx_call *call, size_t count, rx_error *err)
{
    rx_predictor *l = &u->predictor;
    l->place = rx_place_here(l->place, call->world);
    rx_status s = rx_predictor_load(l, call->options.arguments.at, count, err);
    RX_TRY(rx_group_agree(call->world, s, err));
    if (l->tagger && rx_options_source(&call->options, "min_precision") != RX_FROM_DEFAULT)
        rx_note("--min-precision holds for given entities; the tagger's mistakes come on top");
    u->reading.context = u->context;
    rx_level level = u->level > RX_BAG_LEVEL ? l->ensemble.traits.level : (rx_level)u->level;
    u->how = (rx_evaluation){&l->ensemble, level, .threads = l->place.threads};
    return RX_OK;
}
