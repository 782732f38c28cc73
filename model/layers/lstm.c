#include "model/layers/lstm.h"

void rx_lstm_declare(rx_lstm *l, rx_params *p, const char *name, size_t units, size_t inputs,
                     bool both_ways)
{
    char part[32];
    l->directions = both_ways ? 2 : 1;
    snprintf(part, sizeof part, "%s.input", name);
    l->input.sensitive = true;
    rx_linear_declare(&l->input, p, part, l->directions * 4 * units, inputs, true, units);
    for (size_t d = 0; d < l->directions; d++) {
        snprintf(part, sizeof part, "%s.%s", name, d ? "backward" : "forward");
        l->recurrent[d].recurrent = true;
        rx_linear_declare(&l->recurrent[d], p, part, 4 * units, units, true, units);
    }
}

rx_lstm_state rx_lstm_forward(rx_pass *pass, const rx_lstm *l, rx_mat h, rx_mat gates,
                              const rx_sequences *tokens)
{
    rx_lstm_state state = {.gates = gates};
    size_t units = l->recurrent[0].w.cols;
    const int32_t *longest = tokens->host.start + (tokens->host.count ? *tokens->host.longest : 0);
    for (size_t d = 0; d < l->directions; d++)
        state.way[d] = (rx_recurrence){
            .gates = rx_cols(gates, d * 4 * units, 4 * units),
            .cells = rx_pass_matrix(pass, pass->training ? h.rows : tokens->host.count, units),
            .previous = rx_pass_matrix(pass, h.rows, pass->training ? units : 0),
            .tokens = tokens->staged,
            .reverse = d,
            .longest = tokens->host.count ? (size_t)(longest[1] - longest[0]) : 0,
            .rivals = pass->rivals};
    pass->k->lstm(h, state.way, l->recurrent, l->directions);
    return state;
}

void rx_lstm_backward(rx_pass *pass, const rx_lstm *l, const rx_lstm_state *state, rx_mat dh)
{
    pass->k->lstm_back(dh, state->way, l->recurrent, l->directions);
    for (size_t d = 0; d < l->directions; d++)
        rx_linear_learn(pass, &l->recurrent[d], state->way[d].gates, state->way[d].previous);
}
