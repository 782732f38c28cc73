/* One convolution over each word and its two neighbours (Zeng et al. 2015), with no activation. */
#include "model/encoders/word_input.h"

enum { WIDTH = 3 };

typedef struct {
    rx_word_input input;
    /* [WIDTH*F,I] what a word adds to the window after it, to its own, and to the one before. */
    rx_linear filters;
} layers;

typedef struct {
    rx_word_input_state *input;
    rx_mat taps;
} state;

static void declare(rx_model *model)
{
    layers *l = model->encoder_layers;
    rx_word_input_declare(&l->input, model, model->shares_texts ? 0 : RX_READS_POSITIONS);
    model->state_size = model->options.filters;
    l->filters.sensitive = true;
    rx_linear_declare(&l->filters, &model->params, "filters", WIDTH * model->state_size,
                      l->input.width, true, WIDTH * l->input.width);
}

/* Each word's neighbour at that distance, or -1 past the end of its sentence. */
static const int32_t *neighbours(rx_pass *pass, rx_ragged texts, int32_t distance)
{
    int32_t *ids = RX_TAKE(&pass->host, int32_t, texts.rows);
    for (const int32_t *start = texts.start; start < texts.start + texts.count; start++)
        for (int32_t t = start[0]; t < start[1]; t++)
            ids[t] = t + distance >= start[0] && t + distance < start[1] ? t + distance : -1;
    return rx_pass_ids(pass, ids, texts.rows);
}

static rx_mat tap(const state *s, int32_t i)
{
    return rx_cols(s->taps, (size_t)i * s->taps.cols / WIDTH, s->taps.cols / WIDTH);
}

static rx_states forward(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch)
{
    const layers *l = model->encoder_layers;
    state *s = RX_TAKE(&pass->host, state, 1);
    rx_mat windows = rx_pass_matrix(pass, microbatch->texts.host.rows, model->state_size);
    s->taps = rx_word_input_forward(&s->input, model, pass, microbatch, &l->input, &l->filters);
    for (int32_t i = 0; i < WIDTH; i++)
        pass->k->gather(windows, tap(s, i), neighbours(pass, microbatch->texts.host, i - 1), 1,
                        i ? RX_ADD : RX_SET);
    return (rx_states){windows, s};
}

static void backward(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                     void *saved, rx_mat dwindows)
{
    const layers *l = model->encoder_layers;
    const state *s = saved;
    for (int32_t i = 0; i < WIDTH; i++)
        pass->k->gather(tap(s, i), dwindows, neighbours(pass, microbatch->texts.host, 1 - i), 1,
                        RX_SET);
    rx_word_input_backward(s->input, pass, &l->input, &l->filters, s->taps);
}

const rx_encoder rx_cnn = {sizeof(layers), "word_size word_dropout filters position_size ",
                           NULL,           declare,
                           forward,        backward};
