#include "model/layers/attention.h"

#include <math.h>

void rx_attention_declare(rx_attention *a, rx_params *p, rx_attention_kind kind, size_t size,
                          size_t states, size_t locals, size_t globals)
{
    *a = (rx_attention){.kind = kind, .size = size, .states = states};
    bool additive = kind == RX_ADDITIVE;
    size_t outputs = additive ? size : 2 * size;
    size_t inputs = kind == RX_DOT_LITERAL ? states : states + locals;
    a->per_token.sensitive = true;
    rx_linear_declare(&a->per_token, p, "attention.token", outputs, inputs, additive, inputs);
    rx_linear_declare(&a->per_sentence, p, "attention.sentence", outputs, globals, false, globals);
    if (additive)
        rx_params_add(p, &a->v, 1, size, (rx_initial){RX_CONSTANT, 0}, RX_FIXED, "attention", "v");
    else
        rx_linear_declare(&a->value, p, "attention.value", states, states, false, states);
}

static float scale_of(const rx_attention *a)
{
    return 1 / sqrtf((float)a->size);
}

/* The columns of z that W sees, and the rest, which only dot-literal has. */
static rx_mat projected(const rx_attention *a, rx_mat z)
{
    return rx_cols(z, 0, a->per_token.w.cols);
}

static rx_mat literal(const rx_attention *a, rx_mat z)
{
    return rx_cols(z, a->per_token.w.cols, z.cols - a->per_token.w.cols);
}

/* The same sum in the same order, whether or not texts are shared. */
static rx_mat project_by_text(rx_pass *pass, const rx_attention *a, const rx_attention_state *s)
{
    const rx_kernels *k = pass->k;
    size_t outputs = a->per_token.w.rows;
    rx_mat y = rx_pass_matrix(pass, s->z.rows, outputs);
    rx_mat of_texts = rx_pass_matrix(pass, s->texts.rows, outputs);
    rx_mat locals = rx_cols(s->z, a->states, a->per_token.w.cols - a->states);
    k->project_part(of_texts, s->texts, &a->per_token, 0);
    if (locals.cols) k->project_part(y, locals, &a->per_token, a->states);
    rx_write write = locals.cols ? RX_ADD : RX_SET;
    if (s->source)
        k->gather(y, of_texts, s->source, 1, write);
    else
        k->copy(y, of_texts, write);
    return y;
}

void rx_attention_forward(rx_pass *pass, const rx_attention *a, rx_attention_state *s, rx_mat y)
{
    const rx_kernels *k = pass->k;
    s->hidden = s->texts.cols && k->project_part
                    ? project_by_text(pass, a, s)
                    : rx_linear_forward(pass, &a->per_token, projected(a, s->z));
    if (s->g.cols)
        k->gather(s->hidden, rx_linear_forward(pass, &a->per_sentence, s->g),
                  rx_pass_ids(pass, s->sentence_of, s->z.rows), 1, RX_ADD);

    s->weights = rx_pass_matrix(pass, s->z.rows, 1);
    if (a->kind == RX_ADDITIVE) {
        k->tanh_scores(s->weights, s->hidden, a->v);
    } else {
        k->row_dot(s->weights, rx_cols(s->hidden, 0, a->size), rx_cols(s->hidden, a->size, a->size),
                   scale_of(a), RX_SET);
        rx_mat l = literal(a, s->z);
        if (l.cols) k->row_dot(s->weights, l, l, scale_of(a), RX_ADD);
    }
    k->softmax(s->weights, s->tokens->staged, false);

    s->pooled = a->kind == RX_ADDITIVE ? y : rx_pass_matrix(pass, y.rows, y.cols);
    k->pool(s->pooled, rx_cols(s->z, 0, a->states), s->weights, s->tokens->staged);
    if (a->kind != RX_ADDITIVE) k->project(y, s->pooled, &a->value);
}

/* Returns the gradient of `hidden`, and writes that of z's literal columns. */
static rx_mat scores_back(rx_pass *pass, const rx_attention *a, const rx_attention_state *s,
                          rx_mat dscores)
{
    const rx_kernels *k = pass->k;
    if (a->kind == RX_ADDITIVE) {
        k->tanh_scores_back(s->hidden, rx_pass_gradient(pass, a->v), dscores, a->v);
        return s->hidden;
    }
    rx_mat dhidden = rx_pass_matrix(pass, s->hidden.rows, s->hidden.cols), l = literal(a, s->z);
    for (size_t half = 0; half <= a->size; half += a->size)
        k->scale_rows(rx_cols(dhidden, half, a->size), rx_cols(s->hidden, a->size - half, a->size),
                      dscores, scale_of(a), RX_SET);
    if (l.cols) k->scale_rows(l, l, dscores, 2 * scale_of(a), RX_SET);
    return dhidden;
}

void rx_attention_backward(rx_pass *pass, const rx_attention *a, rx_attention_state *s, rx_mat dy)
{
    const rx_kernels *k = pass->k;
    rx_mat dpooled = dy, h = rx_cols(s->z, 0, a->states), z = projected(a, s->z);
    if (a->kind != RX_ADDITIVE)
        rx_linear_backward(pass, &a->value, dpooled = s->pooled, dy, s->pooled);

    rx_mat dscores = rx_pass_matrix(pass, h.rows, 1);
    k->pool_back_weights(dscores, dpooled, h, s->tokens->staged);
    k->softmax_back(dscores, s->weights, s->tokens->staged, false);
    rx_mat dhidden = scores_back(pass, a, s, dscores);

    rx_linear_backward(pass, &a->per_token, z, dhidden, z);
    k->pool_back(h, dpooled, s->weights, s->tokens->staged);
    if (!s->g.cols) return;
    rx_mat dshared = rx_pass_matrix(pass, s->g.rows, dhidden.cols);
    k->zero(dshared);
    k->scatter_add(dshared, dhidden, s->sentence_of);
    rx_linear_backward(pass, &a->per_sentence, s->g, dshared, s->g);
}
