/* Which encoder and heads a model's options name, and which options those parts can use. */
#include "base/system.h"
#include "model/layers/wide.h"

static const struct {
    const rx_head *mention_head, *pair_head;
    const rx_encoder *usual, *lstm; /* without --encoder, and with --encoder lstm */
} architectures[] = {
    [RX_ENRICHED] = {NULL, &rx_enriched, &rx_stacked_lstm, &rx_stacked_lstm},
    [RX_CAPSULE] = {NULL, &rx_capsule, &rx_position_lstm, &rx_position_lstm},
    [RX_PCNN] = {NULL, &rx_pcnn, &rx_cnn, &rx_position_lstm},
    [RX_TAGGER] = {&rx_crf, NULL, &rx_spelling_lstm, &rx_spelling_lstm},
    [RX_MARKERS] = {NULL, &rx_markers, &rx_position_lstm, &rx_position_lstm},
    [RX_PAIRS] = {NULL, &rx_pairs, &rx_spelling_lstm, &rx_spelling_lstm},
    [RX_JOINT] = {&rx_spans, &rx_pairs, &rx_spelling_lstm, &rx_spelling_lstm},
};

rx_network rx_network_of(const rx_model_options *options)
{
    const char *name = options->encoder;
    const __typeof__(*architectures) *a = &architectures[options->architecture];
    const rx_encoder *encoder = !name                       ? a->usual
                                : !strcasecmp(name, "lstm") ? a->lstm
                                : !strcasecmp(name, "cnn")  ? &rx_cnn
                                                            : &rx_transformer;
    return (rx_network){encoder, a->mention_head, a->pair_head};
}

bool rx_model_options_pretrained(const rx_model_options *options)
{
    return rx_network_of(options).encoder == &rx_transformer;
}

bool rx_model_options_find_mentions(const rx_model_options *options)
{
    return rx_network_of(options).mention_head != NULL;
}

rx_status rx_model_options_check(const rx_model_options *options, rx_error *err)
{
    rx_network n = rx_network_of(options);
    if (!n.pair_head || !n.pair_head->reads_marks || n.encoder == &rx_transformer) return RX_OK;
    return RX_FAIL(err, RX_EINPUT,
                   "markers need a pretrained encoder, such as --encoder all-MiniLM-L6-v2");
}

static bool lists(const char *keys, const char *key)
{
    size_t size = strlen(key);
    for (; keys && *keys; keys = strchr(keys, ' ') + 1)
        if (strncmp(keys, key, size) == 0 && keys[size] == ' ') return true;
    return false;
}

bool rx_model_options_use(const rx_model_options *options, const char *key)
{
    rx_network n = rx_network_of(options);
    if (lists(n.encoder->refuses, key)) return false;
    if (options->level == RX_BAG_LEVEL && lists("wide ", key)) return false;
    if (!(n.pair_head && n.pair_head->tells_pair) && lists("position_size typed_marks ", key))
        return false;
    if (n.mention_head && lists("level bag_attention ", key)) return false;
    return lists("architecture encoder dropout ", key) || lists(n.encoder->options, key) ||
           (n.mention_head && lists(n.mention_head->options, key)) ||
           (n.pair_head && lists(n.pair_head->options, key));
}

bool rx_model_options_share_texts(const rx_model_options *options)
{
    rx_network n = rx_network_of(options);
    bool told =
        n.pair_head && n.pair_head->tells_pair &&
        (lists(n.encoder->options, "position_size") || lists(n.encoder->options, "typed_marks"));
    return !told && !options->mask;
}

/* Turns off the features that shared code would otherwise prepare in vain. */
static void trim(rx_model_options *o)
{
#define TRIM(key) \
    if (!rx_model_options_use(o, #key)) o->key = 0;
    // clang-format off
    TRIM(pos_size) TRIM(ner_size) TRIM(hops_size) TRIM(path_size) TRIM(type_size) TRIM(context_size)
    TRIM(wikipedia_size) TRIM(two_pairs) TRIM(mask) TRIM(level) TRIM(typed_marks) TRIM(bag_attention) TRIM(wide)
        // clang-format on
        const rx_head *head = rx_network_of(o).pair_head;
    if (head && head->trim) head->trim(o);
}

/* Drops the features whose annotation DATA lacks, and names those annotations in `missing`. */
static void drop_missing(char *missing, size_t room, rx_model_options *o,
                         const rx_dataset_info *data)
{
    const struct {
        const char *name;
        bool present;
        size_t *sizes[2];
    } features[] = {{"POS tags", data->has_pos, {&o->pos_size, &o->pos_size}},
                    {"NER tags", data->has_ner, {&o->ner_size, &o->ner_size}},
                    {"dependency heads", data->has_heads, {&o->hops_size, &o->path_size}},
                    {"entity types", data->has_types, {&o->type_size, &o->type_size}}};
    for (size_t i = 0, used = 0; i < RX_COUNT(features); i++) {
        if (features[i].present || !(*features[i].sizes[0] || *features[i].sizes[1])) continue;
        *features[i].sizes[0] = *features[i].sizes[1] = 0;
        used += (size_t)snprintf(missing + used, room - used, "%s%s", used ? ", " : "",
                                 features[i].name);
    }
    o->typed_marks &= data->has_types;
}

void rx_model_options_fit(rx_model_options *options, const rx_dataset_info *data, bool quiet)
{
    enum { SHORTEST_LIMIT = 10, LONGEST_LIMIT = 48 }; /* of the spans tried */
    options->context_size = options->contextual ? data->context_size : 0;
    options->wikipedia_size = options->wikipedia ? data->wikipedia_size : 0;
    trim(options);
    if (!quiet && options->contextual && options->context_size != data->context_size)
        rx_note("training without the data's contextual vectors, which this network does not read");
    if (data->vector_size && rx_model_options_use(options, "word_size"))
        options->word_size = data->vector_size;
    if (rx_model_options_use(options, "longest_span") && !options->longest_span)
        options->longest_span =
            rx_min(rx_max(data->longest_mention, SHORTEST_LIMIT), LONGEST_LIMIT);
    char missing[80] = "";
    drop_missing(missing, sizeof missing, options, data);
    if (*missing && !quiet && !rx_model_options_find_mentions(options))
        rx_note("training without %s, which the data lacks; 'relix annotate' adds them", missing);
}

static void *zeroed(rx_model *model, size_t size)
{
    void *layers = rx_arena_take(&model->memory, 1, size, 64);
    return layers ? memset(layers, 0, size) : NULL;
}

rx_status rx_model_declare(rx_model *model, rx_error *err)
{
    rx_model_options *o = &model->options;
    trim(o);
    rx_network n = model->network = rx_network_of(o);
    RX_TRY(rx_model_options_check(o, err));
    if (n.mention_head && !model->vocabulary.types.words.count)
        return RX_FAIL(err, RX_EINPUT, "the model has no types of entities to find");
    if (o->freeze_layers > model->pretrained.config.layers)
        return RX_FAIL(err, RX_EINPUT, "--freeze-layers is %zu, but the encoder has %zu layers",
                       o->freeze_layers, model->pretrained.config.layers);
    model->encoder_layers = zeroed(model, n.encoder->size);
    model->mention_layers = zeroed(model, n.mention_head ? n.mention_head->size : 1);
    model->pair_layers = zeroed(model, n.pair_head ? n.pair_head->size : 1);
    if (!model->encoder_layers || !model->mention_layers || !model->pair_layers)
        return RX_NO_MEMORY(err, "a model");

    model->params = (rx_params){.k = model->k, .rate = 1};
    model->microbatch_tokens = model->k->microbatch_tokens;
    model->shares_texts = rx_model_options_share_texts(o);
    model->attends_bags = o->bag_attention;
    n.encoder->declare(model);
    if (n.mention_head) n.mention_head->declare(model);
    if (n.pair_head) n.pair_head->declare(model);
    model->params.frozen = true;
    rx_wide_declare(model);
    rx_params_add(&model->params, &model->pages, model->vocabulary.pages.words.count,
                  o->wikipedia_size, (rx_initial){RX_CONSTANT, 0}, RX_ROW_A_STRING, "pages",
                  "weight");
    if (model->pages.cols != o->wikipedia_size)
        return RX_FAIL(err, RX_EINPUT, "the model lacks the pages that its options call for");
    return RX_OK;
}
