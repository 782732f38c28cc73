#include "model/options.h"

#include "base/array.h"

#define RX_OPTION_OWNER rx_model_options
const rx_option rx_model_option_table[] = {RX_MODEL_OPTIONS(RX_OPTION_ROW){0}};
#undef RX_OPTION_OWNER

#define RX_OPTION_OWNER rx_place_options
const rx_option rx_place_option_table[] = {RX_PLACE_OPTIONS(RX_OPTION_ROW){0}};

size_t rx_place_threads(const rx_place_options *place, size_t cores)
{
    enum { MOST_FOR_A_GPU = 16 }; /* each holds a microbatch's activations on the card */
    if (place->threads) return place->threads;
    return place->device != RX_CPU ? rx_min(cores, MOST_FOR_A_GPU) : cores;
}
