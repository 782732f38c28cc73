#include "model/layers/capsules.h"

void rx_capsules_declare(rx_capsules *c, rx_params *p, size_t inputs, size_t channels, size_t size,
                         size_t classes, size_t iterations)
{
    c->iterations = iterations;
    rx_linear_declare(&c->primary, p, "primary", channels * size, 2 * inputs, true, 2 * inputs);
    rx_params_add(p, &c->w, classes, size * size, (rx_initial){RX_NORMAL, 0.1F}, RX_ROW_A_CLASS,
                  "routing", "weight");
    rx_params_add(p, &c->b, classes, size, (rx_initial){RX_CONSTANT, 0}, RX_ROW_A_CLASS, "routing",
                  "bias");
}

/* Token t of sentence s is the right half of window t + s, and the left half of the next. */
static const int32_t *tokens_of_windows(rx_pass *pass, rx_ragged tokens, bool right)
{
    int32_t *ids = RX_TAKE(&pass->host, int32_t, tokens.rows + tokens.count), *id = ids;
    for (size_t s = 0; s < tokens.count; s++) {
        if (!right) *id++ = -1;
        for (int32_t t = tokens.start[s]; t < tokens.start[s + 1]; t++) *id++ = t;
        if (right) *id++ = -1;
    }
    return ids;
}

rx_mat rx_capsules_forward(rx_pass *pass, const rx_capsules *c, rx_capsules_state *s, rx_mat x,
                           const rx_sequences *tokens)
{
    const rx_kernels *k = pass->k;
    rx_ragged host = tokens->host;
    s->tokens = tokens;
    s->windows = rx_pass_matrix(pass, host.rows + host.count, 2 * x.cols);
    for (size_t right = 0; right < 2; right++)
        rx_embed(pass, rx_cols(s->windows, right * x.cols, x.cols), x,
                 tokens_of_windows(pass, host, right));

    int32_t *start = RX_TAKE(&pass->host, int32_t, host.count + 1);
    for (size_t i = 0; i <= host.count; i++) start[i] = host.start[i] + (int32_t)i;
    s->routing = (rx_routing){
        .children = rx_linear_forward(pass, &c->primary, s->windows),
        .rows = rx_pass_sequences(pass, start, host.count, NULL).staged,
        .w = c->w,
        .b = c->b,
        .iterations = c->iterations,
        .sums = rx_pass_matrix(pass, host.count, c->iterations * c->b.rows * (c->b.cols + 1))};
    size_t longest = rx_sequences_longest(tokens) + 1;
    s->routing.scratch = rx_pass_floats(pass, k->route_scratch(&s->routing, longest));

    rx_mat lengths = rx_pass_matrix(pass, host.count, c->b.rows);
    k->route(lengths, &s->routing);
    return lengths;
}

void rx_capsules_backward(rx_pass *pass, const rx_capsules *c, const rx_capsules_state *s,
                          rx_mat dx, rx_mat dlengths)
{
    const rx_kernels *k = pass->k;
    k->route_back(rx_pass_gradient(pass, c->w), rx_pass_gradient(pass, c->b), dlengths,
                  &s->routing);
    rx_linear_backward(pass, &c->primary, s->windows, s->routing.children, s->windows);
    k->zero(dx);
    for (size_t right = 0; right < 2; right++)
        k->scatter_add(dx, rx_cols(s->windows, right * dx.cols, dx.cols),
                       tokens_of_windows(pass, s->tokens->host, right));
}
