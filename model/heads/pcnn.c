/* Piecewise max pooling (Zeng et al. 2015), with attention over a bag's sentences. */
#include "model/layers/linear.h"
#include "model/network.h"

enum { PARTS = 3, SITE_SUMMARY = 1 };

typedef struct {
    rx_mat states, summary, where;
} state;

static void declare(rx_model *model)
{
    model->attends_bags = true;
    rx_classifier_declare(model->pair_layers, &model->params,
                          rx_vocabulary_classes(&model->vocabulary), PARTS * model->state_size);
}

/* A sentence is cut after each entity, so a part may be empty. */
static const int32_t *parts_of(rx_pass *pass, const rx_microbatch *microbatch)
{
    size_t parts = PARTS * microbatch->count, next = 0;
    int32_t *start = RX_TAKE(&pass->host, int32_t, parts + 1),
            rows = (int32_t)microbatch->tokens.host.rows;
    for (int32_t t = 0; t < rows; t++) {
        size_t part = PARTS * (size_t)microbatch->sentence_of[t];
        for (int role = 0; role < 2; role++) part += microbatch->offsets[role][t] > RX_MOST_OFFSET;
        while (next <= part) start[next++] = t;
    }
    while (next <= parts) start[next++] = rows;
    return rx_pass_ids(pass, start, parts + 1);
}

static rx_mat by_part(rx_mat summary)
{
    return rx_mat_of(summary.data, PARTS * summary.rows, summary.cols / PARTS);
}

static rx_output forward(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                         rx_mat states)
{
    state *s = RX_TAKE(&pass->host, state, 1);
    *s = (state){states, rx_pass_block(pass, microbatch->count, PARTS * states.cols),
                 rx_pass_block(pass, PARTS * microbatch->count, states.cols)};
    pass->k->tanh_max(by_part(s->summary), s->where, states, parts_of(pass, microbatch));
    rx_drop(pass, s->summary, &microbatch->singles, SITE_SUMMARY);
    return (rx_output){rx_linear_forward(pass, model->pair_layers, s->summary), .saved = s};
}

static void backward(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                     rx_output output, rx_mat dstates)
{
    const state *s = output.saved;
    rx_linear_backward(pass, model->pair_layers, s->summary, output.scores, s->summary);
    rx_drop(pass, s->summary, &microbatch->singles, SITE_SUMMARY);
    pass->k->tanh_max_back(s->states, by_part(s->summary), s->where, parts_of(pass, microbatch));
    pass->k->copy(dstates, s->states, RX_ADD);
}

const rx_head rx_pcnn = {sizeof(rx_linear),  "level mask ",      .tells_pair = true,
                         .declare = declare, .forward = forward, .backward = backward};
