#include "trainer/optimiser.h"

#define RX_OPTION_OWNER rx_optimiser_options
const rx_option rx_optimiser_option_table[] = {RX_OPTIMISER_OPTIONS(RX_OPTION_ROW){0}};
