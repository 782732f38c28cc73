#include "launch/presets.h"

#include "base/system.h"

typedef struct {
    const char *name, *summary;
    const char *base;   /* a preset whose values come first, or NULL for the options' defaults */
    const char *values; /* key=value, separated by spaces */
} preset;

static const preset presets[] = {
    {"fast", "enriched-dot made bidirectional, with Adam: as good in a sixth of the epochs", NULL,
     "attention=dot bidirectional=true hidden=100 entity_states=true "
     "optimiser=adam learning_rate=0.01 batch_size=200 epochs=5"},
    {"enriched", "Enriched attention (Adel and Strötgen 2021), additive", NULL,
     "optimiser=sgd learning_rate=1 batch_size=50 epochs=30 length_pool=50"},
    {"enriched-dot", "The same with dot-product attention", "enriched", "attention=dot"},
    {"tacred", "enriched with the entities masked, as is usual on TACRED", "enriched", "mask=true"},
    {"pa-lstm", "Position-aware attention, the baseline: tacred without the added features",
     "tacred", "hops_size=0 path_size=0 type_size=0 attention_size=200 position_size=30"},
    {"capsule", "Attention-based capsule network (Zhang et al. 2018), on bags", NULL,
     "architecture=capsule level=bag word_size=50 position_size=5 hidden=300 word_dropout=0 "
     "optimiser=adam learning_rate=0.003 batch_size=128 epochs=6"},
    {"capsule-pairs", "capsule with two pairs of a sentence at once; see --kg in predict and eval",
     "capsule", "two_pairs=true level=sentence"},
    {"pcnn-att", "Piecewise convolutions with attention over a bag (Lin et al. 2016)", "capsule",
     "architecture=pcnn learning_rate=0.01 epochs=10"},
    {"tagger", "BiLSTM-CRF that finds typed mentions, for --tagger in predict and eval", NULL,
     "architecture=tagger hidden=100 optimiser=adam learning_rate=0.01 batch_size=32 epochs=15"},
};

static rx_status unknown(const char *name, rx_error *err)
{
    rx_error_set(err, __FILE__, __LINE__, "unknown preset '%s'; expected %s", name,
                 presets[0].name);
    for (size_t i = 1; i < RX_COUNT(presets); i++)
        rx_error_set(err, __FILE__, __LINE__, "%s, %s", err->cause, presets[i].name);
    return RX_EINPUT;
}

rx_status rx_preset_apply(rx_options *set, const char *name, const rx_dataset_info *data,
                          rx_error *err)
{
    const preset *p = presets;
    while (strcasecmp(p->name, name) != 0)
        if (++p == presets + RX_COUNT(presets)) return unknown(name, err);
    if (p->base) RX_TRY(rx_preset_apply(set, p->base, data, err));
    char key[48], value[48];
    int used;
    for (const char *c = p->values; sscanf(c, " %47[^=]=%47s%n", key, value, &used) == 2; c += used)
        RX_TRY(rx_options_set(set, key, value, RX_FROM_PRESET, err));
    /* Only where a sentence's pairs must be told apart: elsewhere the maximum gains little, and its
     * kinks magnify the rounding between layouts. */
    if (strcmp(p->name, "fast") == 0 && data->all_pairs)
        RX_TRY(rx_options_set(set, "between_states", "true", RX_FROM_PRESET, err));
    return RX_OK;
}

static const char *preset_of(const rx_model_options *model)
{
    static const char *const names[] = {[RX_ENRICHED] = "fast",
                                        [RX_CAPSULE] = "capsule",
                                        [RX_PCNN] = "pcnn-att",
                                        [RX_TAGGER] = "tagger"};
    return model->two_pairs ? "capsule-pairs" : names[model->architecture];
}

const char *rx_preset_choose(const rx_dataset_info *data, const rx_model *init)
{
    const rx_split_info *train = &data->splits[RX_TRAIN];
    bool bags = train->plural_bags && 10 * train->plural_bags >= train->bags;
    const char *name = init ? preset_of(rx_model_settings(init)) : bags ? "capsule" : "fast";
    if (init)
        rx_note("Using --preset %s, which suits the --init model.", name);
    else
        rx_note("Using --preset %s, as %s a tenth of the entity pairs have several sentences.",
                name, bags ? "at least" : "under");
    return name;
}

void rx_presets_help(FILE *out)
{
    fputs("\nPresets:\n", out);
    for (size_t i = 0; i < RX_COUNT(presets); i++)
        fprintf(out, "  %-15s%s\n", presets[i].name, presets[i].summary);
}
