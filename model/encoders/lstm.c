/* The LSTM encoders of the papers, which differ in what they read of a word and in their depth. */
#include "model/encoders/word_input.h"

enum { MOST_LAYERS = 8, SITE_LAYER = 5 };

typedef struct {
    rx_word_input input;
    rx_lstm lstm[MOST_LAYERS];
    size_t count;
} layers;

typedef struct {
    rx_word_input_state *input;
    rx_lstm_state lstm[MOST_LAYERS];
    rx_mat below[MOST_LAYERS]; /* the input of each layer but the first */
} state;

/* Adel and Strötgen's. It does not know the pair. */
static void declare_stacked(rx_model *model)
{
    const rx_model_options *o = &model->options;
    layers *l = model->encoder_layers;
    rx_word_input_declare(&l->input, model, RX_READS_TAGS | RX_DROPS_INPUT);
    model->state_size = o->hidden * (o->bidirectional ? 2 : 1);
    for (; l->count < o->layers; l->count++)
        rx_lstm_declare(&l->lstm[l->count], &model->params,
                        (char[]){'l', 's', 't', 'm', (char)('0' + l->count), 0}, o->hidden,
                        l->count ? model->state_size : l->input.width, o->bidirectional);
}

static void declare_one_layer(rx_model *model, unsigned reads)
{
    layers *l = model->encoder_layers;
    rx_word_input_declare(&l->input, model, reads);
    model->state_size = 2 * model->options.hidden;
    l->count = 1;
    rx_lstm_declare(l->lstm, &model->params, "lstm", model->options.hidden, l->input.width, true);
}

/* Zhang et al.'s, which reads each word's distances to the pair. */
static void declare_with_positions(rx_model *model)
{
    declare_one_layer(model, RX_READS_POSITIONS);
}

/* Lample et al.'s, which also spells each word. */
static void declare_with_spelling(rx_model *model)
{
    declare_one_layer(model, RX_READS_SPELLING | RX_DROPS_INPUT);
}

static rx_states forward(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch)
{
    const layers *l = model->encoder_layers;
    const rx_sequences *texts = &microbatch->texts;
    state *s = RX_TAKE(&pass->host, state, 1);
    rx_mat h = rx_pass_matrix(pass, texts->host.rows, model->state_size);
    rx_arena mark = pass->device;
    rx_mat gates =
        rx_word_input_forward(&s->input, model, pass, microbatch, &l->input, &l->lstm->input);
    for (size_t i = 1; i < l->count; i++) {
        rx_mat x = s->below[i] = pass->training ? rx_pass_matrix(pass, h.rows, h.cols) : h;
        s->lstm[i - 1] = rx_lstm_forward(pass, &l->lstm[i - 1], x, gates, texts);
        rx_drop(pass, x, texts, SITE_LAYER + (uint32_t)i - 1);
        if (pass->training) gates = rx_pass_matrix(pass, gates.rows, gates.cols);
        pass->k->project(gates, x, &l->lstm[i].input);
    }
    s->lstm[l->count - 1] = rx_lstm_forward(pass, &l->lstm[l->count - 1], h, gates, texts);
    if (!pass->training) rx_arena_rewind(&pass->device, &mark);
    return (rx_states){h, s};
}

static void backward(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                     void *saved, rx_mat dh)
{
    const layers *l = model->encoder_layers;
    const state *s = saved;
    for (size_t i = l->count - 1; i > 0; i--) {
        rx_lstm_backward(pass, &l->lstm[i], &s->lstm[i], dh);
        dh = s->below[i];
        rx_linear_backward(pass, &l->lstm[i].input, dh, s->lstm[i].gates, s->below[i]);
        rx_drop(pass, dh, &microbatch->texts, SITE_LAYER + (uint32_t)i - 1);
    }
    rx_lstm_backward(pass, l->lstm, s->lstm, dh);
    rx_word_input_backward(s->input, pass, &l->input, &l->lstm->input, s->lstm->gates);
}

#define LSTM(declare, keys) \
    { \
        sizeof(layers), "word_size word_dropout hidden " keys, NULL, declare, forward, backward \
    }

const rx_encoder rx_stacked_lstm =
    LSTM(declare_stacked, "layers bidirectional pos_size ner_size contextual context_size ");
const rx_encoder rx_position_lstm = LSTM(declare_with_positions, "position_size ");
const rx_encoder rx_spelling_lstm =
    LSTM(declare_with_spelling, "character_size contextual context_size ");
