/* The attention-based capsule network (Zhang et al. 2018): a BiLSTM, word attention, and dynamic
 * routing to one capsule for each class. */
#include "model/layers/capsules.h"
#include "model/layers/input.h"
#include "model/layers/lstm.h"
#include "model/network.h"

enum { SITE_TEXT, SITE_STATES };

typedef struct {
    rx_mat offsets[2], r;
    rx_lstm lstm;
    rx_capsules capsules;
    rx_linear output; /* in place of the capsules, in the ablation */
} layers;

typedef struct {
    rx_input text;
    rx_lstm_state lstm;
    rx_mat h, weights, x, pooled; /* each sentence's weights have a mean of 1 */
    rx_capsules_state capsules;
} state;

static void trim(rx_model_options *o)
{
    o->pos_size = o->ner_size = o->hops_size = o->path_size = o->type_size = 0;
}

static void declare(rx_model *model)
{
    const rx_model_options *o = &model->options;
    layers *l = model->layers;
    rx_params *p = &model->params;
    size_t classes = rx_lexicon_classes(&model->lexicon), states = 2 * o->hidden;
    model->margin = o->capsules > 0;
    for (int role = 0; role < 2; role++)
        rx_params_add(p, &l->offsets[role], 2 * RX_MOST_OFFSET + 1, o->position_size,
                      (rx_initial){RX_NORMAL, 1}, RX_FIXED, role ? "to_tail" : "to_head", "weight");
    rx_lstm_declare(&l->lstm, p, "lstm", o->hidden, o->word_size + 2 * o->position_size, true);
    rx_params_add(p, &l->r, o->word_attention, states, (rx_initial){RX_ZERO, 0}, RX_FIXED,
                  "attention", "r");
    if (o->capsules)
        rx_capsules_declare(&l->capsules, p, states, o->capsules, o->capsule_size, classes,
                            o->iterations);
    else
        rx_classifier_declare(&l->output, p, classes, states);
}

static rx_mat repeated(rx_mat row)
{
    row.stride = 0;
    return row;
}

static void attend(const layers *l, rx_pass *pass, const rx_piece *piece, state *s)
{
    s->weights = rx_pass_matrix(pass, s->h.rows, 1);
    pass->k->row_dot(s->weights, s->h, repeated(l->r), 1, RX_SET);
    pass->k->softmax(s->weights, piece->tokens.staged, true);
    if (pass->training) s->x = rx_pass_matrix(pass, s->h.rows, s->h.cols);
    pass->k->scale_rows(s->x, s->h, s->weights, 1, RX_SET);
}

/* Turns the gradient of x, which is in its place, into that of h. */
static void attend_back(const layers *l, rx_pass *pass, const rx_piece *piece, const state *s)
{
    const rx_kernels *k = pass->k;
    rx_mat dscores = rx_pass_matrix(pass, s->h.rows, 1);
    k->row_dot(dscores, s->x, s->h, 1, RX_SET);
    k->softmax_back(dscores, s->weights, piece->tokens.staged, true);
    k->scale_rows(s->x, s->x, s->weights, 1, RX_SET);
    k->scale_rows(s->x, repeated(l->r), dscores, 1, RX_ADD);
    rx_linear_learn(pass, &(rx_linear){.w = l->r}, dscores, s->h);
}

/* The weights that take each sentence's mean. */
static rx_mat even_weights(rx_pass *pass, const rx_piece *piece)
{
    rx_mat weights = rx_pass_matrix(pass, piece->tokens.host.rows, 1);
    pass->k->zero(weights);
    pass->k->softmax(weights, piece->tokens.staged, false);
    return weights;
}

static rx_output forward(const rx_model *model, rx_pass *pass, const rx_piece *piece)
{
    const layers *l = model->layers;
    state *s = RX_TAKE(&pass->host, state, 1);
    *s = (state){.text = {.tables = {model->words, l->offsets[0], l->offsets[1]},
                          .ids = {piece->words, piece->offsets[0], piece->offsets[1]},
                          .rows = &piece->tokens,
                          .number = SITE_TEXT}};
    s->x = s->h = rx_pass_matrix(pass, piece->tokens.host.rows, 2 * model->options.hidden);
    rx_arena mark = pass->device;
    rx_mat gates = rx_input_forward(pass, &s->text, &l->lstm.input);
    s->lstm = rx_lstm_forward(pass, &l->lstm, s->h, gates, &piece->tokens);
    if (!pass->training) rx_arena_rewind(&pass->device, &mark);
    rx_drop(pass, s->h, &piece->tokens, SITE_STATES);
    if (l->r.cols) attend(l, pass, piece, s);

    if (model->margin)
        return (rx_output){
            rx_capsules_forward(pass, &l->capsules, &s->capsules, s->x, &piece->tokens), s->weights,
            s};
    s->pooled = rx_pass_matrix(pass, piece->count, s->x.cols);
    pass->k->pool(s->pooled, s->x, even_weights(pass, piece), piece->tokens.staged);
    return (rx_output){rx_linear_forward(pass, &l->output, s->pooled), s->weights, s};
}

static void backward(const rx_model *model, rx_pass *pass, const rx_piece *piece, rx_output output)
{
    const layers *l = model->layers;
    const state *s = output.state;
    rx_mat dx = s->x;
    if (model->margin) {
        rx_capsules_backward(pass, &l->capsules, &s->capsules, dx, output.scores);
    } else {
        rx_linear_backward(pass, &l->output, s->pooled, output.scores, s->pooled);
        pass->k->zero(dx);
        pass->k->pool_back(dx, s->pooled, even_weights(pass, piece), piece->tokens.staged);
    }
    if (l->r.cols) attend_back(l, pass, piece, s);
    rx_drop(pass, dx, &piece->tokens, SITE_STATES);
    rx_lstm_backward(pass, &l->lstm, &s->lstm, dx);
    rx_input_backward(pass, &s->text, &l->lstm.input, s->lstm.gates);
}

const rx_architecture rx_capsule = {sizeof(layers), trim, declare, forward, backward};
