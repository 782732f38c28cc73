/* launch/presets.h: named sets of option values. A new preset is one row in presets.c. */
#pragma once

#include "base/options.h"
#include "model/model.h"

/* Sets the preset's values for this data, under those from a file or a flag. An unknown name lists
 * the known. */
rx_status rx_preset_apply(rx_options *set, const char *name, const rx_dataset_info *data,
                          rx_error *err);

/* The preset to take when the user names none, with a note that says why. `init` may be NULL. */
const char *rx_preset_choose(const rx_dataset_info *data, const rx_model *init);

void rx_presets_help(FILE *out);
