#include "launch/presets.h"

#include "base/system.h"
#include "model/network.h"

#include <math.h>

typedef struct {
    const char *name, *summary;
    const char *base;   /* a preset whose values come first, or NULL for the options' defaults */
    const char *values; /* key=value, separated by spaces */
} preset;

static const preset presets[] = {
    {"fast", "enriched-dot made bidirectional, with Adam: as good in a sixth of the epochs", NULL,
     "architecture=enriched attention=dot bidirectional=true hidden=100 entity_states=true "
     "optimiser=adam learning_rate=0.01 batch_size=200 epochs=5"},
    {"enriched", "Enriched attention (Adel and Strötgen 2021), additive", NULL,
     "architecture=enriched optimiser=sgd learning_rate=1 batch_size=50 epochs=30 length_pool=50"},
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
    {"markers", "Marks around the two entities, classified by a pretrained --encoder", NULL,
     "architecture=markers"},
    {"pairs", "All pairs of a sentence's given mentions, from one pass of the encoder", "tagger",
     "architecture=pairs head_size=128 learning_rate=0.005 batch_size=100 epochs=20"},
    {"joint", "Finds typed mentions, nested ones too, and their relations, in one pass", "tagger",
     "architecture=joint head_size=128 learning_rate=0.005 batch_size=16 epochs=30"},
};

typedef enum {
    ALL_PAIRS = 1,
    BAGS = 2,
    OVERLAPS = 4,
    PRETRAINED = 8,
    LITTLE_DATA = 16,
    NO_RELATIONS = 32,
    NO_VECTORS = 64
} condition;

/* Values that replace a preset's where all of some conditions hold. Later rows come last. */
static const struct {
    const char *preset; /* NULL for any */
    unsigned conditions;
    const char *values;
} adjustments[] = {
    /* Only where a sentence's pairs must be told apart: elsewhere the maximum gains little, and its
     * kinks magnify the rounding between layouts. */
    {"fast", ALL_PAIRS, "between_states=true"},
    {"fast", LITTLE_DATA | NO_VECTORS, "wide=0.75"},
    {"joint", OVERLAPS, "nested=true"},
    {NULL, PRETRAINED,
     "optimiser=adam weight_decay=0.01 clip=1 warmup=0.1 dropout=0.1 typed_marks=true "
     "head_size=256 "
     "batch_size=32 length_pool=1"},
    {NULL, PRETRAINED | LITTLE_DATA, "batch_size=16"},
    {"markers", BAGS, "level=bag bag_attention=true batch_size=16"},
    {"pairs", PRETRAINED | ALL_PAIRS, "batch_size=64"},
    {"tagger", PRETRAINED, "batch_size=8 word_shapes=true"},
    {"joint", PRETRAINED, "batch_size=8 word_shapes=true"},
};

static rx_status unknown(const char *name, rx_error *err)
{
    rx_error_set(err, __FILE__, __LINE__, "unknown preset '%s'; expected %s", name,
                 presets[0].name);
    for (size_t i = 1; i < RX_COUNT(presets); i++)
        rx_error_set(err, __FILE__, __LINE__, "%s, %s", err->cause, presets[i].name);
    return RX_EINPUT;
}

static rx_status set_values(rx_options *set, const char *values, rx_error *err)
{
    char key[48], value[48];
    int used;
    for (const char *c = values; sscanf(c, " %47[^=]=%47s%n", key, value, &used) == 2; c += used)
        RX_TRY(rx_options_set(set, key, value, RX_FROM_PRESET, err));
    return RX_OK;
}

static rx_status set_preset(rx_options *set, const char *name, rx_error *err)
{
    const preset *p = presets;
    while (strcasecmp(p->name, name) != 0)
        if (++p == presets + RX_COUNT(presets)) return unknown(name, err);
    if (p->base) RX_TRY(set_preset(set, p->base, err));
    return set_values(set, p->values, err);
}

static unsigned conditions_of(const rx_preset_case *c)
{
    const rx_split_info *train = &c->data->splits[RX_TRAIN];
    bool bags = train->plural_bags && 10 * train->plural_bags >= train->bags;
    return (c->data->all_pairs ? ALL_PAIRS : 0) | (bags ? BAGS : 0) |
           (c->data->mentions_overlap ? OVERLAPS : 0) | (c->encoder ? PRETRAINED : 0) |
           (train->examples < 2000 ? LITTLE_DATA : 0) |
           (c->data->vector_size || c->data->context_size || c->data->wikipedia_size ? 0
                                                                                     : NO_VECTORS) |
           (c->data->all_pairs && c->data->train_labels == c->data->has_negative ? NO_RELATIONS
                                                                                 : 0);
}

/* A wider encoder needs a lower rate and fewer epochs, and so does more data. A model that finds
 * mentions, or tells a sentence's pairs apart by its heads alone, has more to learn anew, and the
 * more so with many relations. */
static rx_status suit_encoder(rx_options *set, const rx_model_options *model,
                              const rx_preset_case *c, rx_error *err)
{
    const double head_rate = 1e-3, narrowness = 384 / (double)rx_max(c->encoder->width, 320);
    const rx_split_info *train = &c->data->splits[RX_TRAIN];
    const bool noisy = model->level == RX_BAG_LEVEL; /* such labels are soon learnt by heart */
    double rate = (noisy ? 1e-4 : 2e-4) * narrowness * narrowness, work = noisy ? 35 : 90;
    if (rx_model_options_share_texts(model))
        work = 150 * cbrt(fmax(1, (double)c->data->train_labels / 10));
    double epochs = work * sqrt(narrowness) / cbrt((double)rx_max(train->records, 1));
    rx_path values = rx_path_of("learning_rate=%.2g head_rate=%.2g epochs=%.0f", rate,
                                head_rate / rate, fmin(fmax(epochs, 2), 30));
    return set_values(set, values.text, err);
}

static rx_status take_settings(rx_options *set, const rx_model *init, rx_error *err)
{
    json_object *settings = json_object_new_object();
    rx_options_json(settings, rx_model_option_table, &init->options);
    rx_status s = rx_options_load(set, settings, RX_FROM_PRESET, err);
    json_object_put(settings);
    return s;
}

static rx_status complete(rx_recipe *recipe, rx_options *set, const char *name,
                          const rx_preset_case *c, rx_error *err)
{
    RX_TRY(set_preset(set, name, err));
    for (size_t i = 0; i < RX_COUNT(adjustments); i++)
        if ((!adjustments[i].preset || strcasecmp(adjustments[i].preset, name) == 0) &&
            !(adjustments[i].conditions & ~conditions_of(c)))
            RX_TRY(set_values(set, adjustments[i].values, err));
    if (c->encoder) RX_TRY(suit_encoder(set, &recipe->model, c, err));
    if (!c->init) return RX_OK;
    const rx_model_options *own = &c->init->options;
    if (recipe->model.architecture != own->architecture ||
        (recipe->model.two_pairs && !own->two_pairs))
        return RX_FAIL(err, RX_EINPUT,
                       "--preset %s is another network than the --init model's; leave it out",
                       name);
    return take_settings(set, c->init, err);
}

/* relix 0.1 took any option with any preset, and its config.json lists them all, but no encoder. */
static bool has_first_config(const rx_options *set)
{
    return rx_options_source(set, "wikipedia_size") == RX_FROM_FILE &&
           rx_options_source(set, "encoder") != RX_FROM_FILE;
}

/* A flag is refused if the model cannot use it. A --config file may be a whole config.json, so
 * there it is refused only with a value that the run would not have had anyway. */
static rx_status refuse_unused(const rx_recipe *recipe, const rx_options *set, const char *name,
                               const rx_preset_case *c, rx_error *err)
{
    rx_recipe plain = {0};
    rx_options plain_set = {0};
    rx_recipe_add_options(&plain, &plain_set);
    plain.model.encoder = recipe->model.encoder;
    rx_status s = complete(&plain, &plain_set, name, c, err);
    plain.model.architecture = recipe->model.architecture;
    if (!c->init) rx_model_options_fit(&plain.model, c->data, true);
    json_object *given = json_object_new_object(), *usual = json_object_new_object();
    rx_options_json(given, rx_model_option_table, &recipe->model);
    rx_options_json(usual, rx_model_option_table, &plain.model);
    json_object_object_foreach (given, key, value) {
        rx_option_source source = rx_options_source(set, key);
        if (s != RX_OK || source < RX_FROM_FILE || rx_model_options_use(&recipe->model, key))
            continue;
        if (source == RX_FROM_FILE &&
            (has_first_config(set) || json_object_equal(value, json_object_object_get(usual, key))))
            continue;
        rx_flag flag = rx_flag_of(key);
        s = RX_FAIL(err, RX_EINPUT, "%s has no effect on --preset %s%s%s; leave it out", flag.text,
                    name, recipe->model.encoder ? " with --encoder " : "",
                    recipe->model.encoder ? recipe->model.encoder : "");
    }
    json_object_put(given);
    json_object_put(usual);
    rx_options_free(&plain_set);
    return s;
}

rx_status rx_preset_apply(rx_recipe *recipe, rx_options *set, const char *name,
                          const rx_preset_case *c, rx_error *err)
{
    RX_TRY(complete(recipe, set, name, c, err));
    const char *encoder = recipe->model.encoder,
               *own = c->init ? c->init->options.encoder : encoder;
    if (encoder != own && (!encoder || !own || strcmp(encoder, own) != 0))
        return RX_FAIL(err, RX_EINPUT,
                       "the --init model has an encoder of its own; leave out --encoder");
    RX_TRY(rx_model_options_check(&recipe->model, err));
    RX_TRY(refuse_unused(recipe, set, name, c, err));
    if (!c->init) rx_model_options_fit(&recipe->model, c->data, false);
    return RX_OK;
}

static const char *preset_of(const rx_model_options *model)
{
    static const char *const names[] = {
        [RX_ENRICHED] = "fast", [RX_CAPSULE] = "capsule", [RX_PCNN] = "pcnn-att",
        [RX_TAGGER] = "tagger", [RX_MARKERS] = "markers", [RX_PAIRS] = "pairs",
        [RX_JOINT] = "joint"};
    return model->two_pairs ? "capsule-pairs" : names[model->architecture];
}

const char *rx_preset_choose(const rx_preset_case *c, const rx_model_options *given)
{
    static const struct {
        unsigned conditions;
        const char *name, *reason;
    } choices[] = {{NO_RELATIONS, "tagger", "the data has mentions and no relations"},
                   {PRETRAINED | ALL_PAIRS, "pairs",
                    "the data lists all pairs of given mentions; --preset joint finds them too"},
                   {PRETRAINED, "markers", "the encoder is pretrained"},
                   {BAGS, "capsule", "at least a tenth of the entity pairs have several sentences"},
                   {0, "fast", "under a tenth of the entity pairs have several sentences"}};
    if (c->init || given->architecture != RX_ENRICHED) {
        const char *name = preset_of(c->init ? &c->init->options : given);
        rx_note("Using --preset %s, which suits %s.", name,
                c->init ? "the --init model" : "that --architecture");
        return name;
    }
    size_t i = 0;
    while (choices[i].conditions & ~conditions_of(c)) i++;
    rx_note("Using --preset %s, as %s.", choices[i].name, choices[i].reason);
    return choices[i].name;
}

void rx_presets_help(FILE *out)
{
    fputs("\nPresets:\n", out);
    for (size_t i = 0; i < RX_COUNT(presets); i++)
        fprintf(out, "  %-15s%s\n", presets[i].name, presets[i].summary);
}
