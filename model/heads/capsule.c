/* The attention-based capsule network (Zhang et al. 2018): word attention, and dynamic routing to
 * one capsule for each class. */
#include "model/layers/capsules.h"
#include "model/layers/weighing.h"
#include "model/network.h"

enum { SITE_STATES = 1 };

typedef struct {
    rx_mat r;
    rx_capsules capsules;
    rx_linear output; /* in place of the capsules, in the ablation */
} layers;

typedef struct {
    rx_weighing words;
    rx_mat pooled;
    rx_capsules_state capsules;
} state;

static void declare(rx_model *model)
{
    const rx_model_options *o = &model->options;
    layers *l = model->pair_layers;
    rx_params *p = &model->params;
    size_t classes = rx_vocabulary_classes(&model->vocabulary), states = model->state_size;
    model->loss = o->capsules ? RX_MARGIN_LOSS : RX_SOFTMAX_LOSS;
    model->has_attention = o->word_attention;
    rx_params_add(p, &l->r, o->word_attention, states, (rx_initial){RX_CONSTANT, 0}, RX_FIXED,
                  "attention", "r");
    if (o->capsules)
        rx_capsules_declare(&l->capsules, p, states, o->capsules, o->capsule_size, classes,
                            o->iterations);
    else
        rx_classifier_declare(&l->output, p, classes, states);
}

/* The weights that take each sentence's mean. */
static rx_mat even_weights(rx_pass *pass, const rx_microbatch *microbatch)
{
    rx_mat weights = rx_pass_matrix(pass, microbatch->tokens.host.rows, 1);
    pass->k->zero(weights);
    pass->k->softmax(weights, microbatch->tokens.staged, false);
    return weights;
}

static rx_output forward(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                         rx_mat states)
{
    const layers *l = model->pair_layers;
    state *s = RX_TAKE(&pass->host, state, 1);
    rx_weighing *w = &s->words;
    *w = (rx_weighing){states, states, .runs = microbatch->tokens.staged};
    rx_drop(pass, w->h, &microbatch->tokens, SITE_STATES);
    if (l->r.cols && pass->training) w->x = rx_pass_matrix(pass, w->h.rows, w->h.cols);
    if (l->r.cols) rx_weighing_forward(pass, w, l->r);

    if (model->options.capsules)
        return (rx_output){
            rx_capsules_forward(pass, &l->capsules, &s->capsules, w->x, &microbatch->tokens),
            w->weights, s};
    s->pooled = rx_pass_matrix(pass, microbatch->count, w->x.cols);
    pass->k->pool(s->pooled, w->x, even_weights(pass, microbatch), microbatch->tokens.staged);
    return (rx_output){rx_linear_forward(pass, &l->output, s->pooled), w->weights, s};
}

static void backward(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                     rx_output output, rx_mat dstates)
{
    const layers *l = model->pair_layers;
    const state *s = output.saved;
    rx_mat dx = s->words.x;
    if (model->options.capsules) {
        rx_capsules_backward(pass, &l->capsules, &s->capsules, dx, output.scores);
    } else {
        rx_linear_backward(pass, &l->output, s->pooled, output.scores, s->pooled);
        pass->k->zero(dx);
        pass->k->pool_back(dx, s->pooled, even_weights(pass, microbatch),
                           microbatch->tokens.staged);
    }
    if (l->r.cols) rx_weighing_backward(pass, &s->words, l->r);
    rx_drop(pass, dx, &microbatch->tokens, SITE_STATES);
    pass->k->copy(dstates, dx, RX_ADD);
}

const rx_head rx_capsule = {
    sizeof(layers),     "level mask word_attention capsules capsule_size iterations two_pairs ",
    .tells_pair = true, .declare = declare,
    .forward = forward, .backward = backward};
