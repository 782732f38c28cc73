#include "model/options.h"

#define RX_OPTION_OWNER rx_model_options
const rx_option rx_model_option_table[] = {RX_MODEL_OPTIONS(RX_OPTION_ROW){0}};
#undef RX_OPTION_OWNER

#define RX_OPTION_OWNER rx_place_options
const rx_option rx_place_option_table[] = {RX_PLACE_OPTIONS(RX_OPTION_ROW){0}};
