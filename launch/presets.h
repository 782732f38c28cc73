/* launch/presets.h: named sets of option values. A new preset is one row in presets.c. */
#pragma once

#include "model/encoders/pretrained.h"
#include "trainer/run/recipe.h"

/* What a preset's values may depend on. */
typedef struct {
    const rx_dataset_info *data;
    const rx_model *init;                 /* or NULL */
    const rx_transformer_config *encoder; /* NULL unless it is pretrained */
} rx_preset_case;

/* The preset to take when the user names none, with a note that says why. */
const char *rx_preset_choose(const rx_preset_case *c, const rx_model_options *given);

/* Completes `recipe`, whose options are in `set`. Under the user's own values come those of the
 * model to fine-tune, and under them the preset's. Refuses an unknown name, and what the user has
 * asked for that the model cannot use. */
rx_status rx_preset_apply(rx_recipe *recipe, rx_options *set, const char *name,
                          const rx_preset_case *c, rx_error *err);

void rx_presets_help(FILE *out);
