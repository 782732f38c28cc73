/* model/layers/attention.h: enriched attention, which pools S sentences' T token states.
 *
 *     additive      v . tanh(W z + U g + b)            the pooled state
 *     dot           q . k, with (q, k) = W z + U g     V times the pooled state
 *     dot-literal   q . k + l . l, with (q, k) = W h   the same
 *
 * where z = [h; l] is a token's state and local features, and g its sentence's global ones. */
#pragma once

#include "model/layers/linear.h"

typedef struct {
    rx_attention_kind kind;
    size_t size, states;
    rx_linear per_token, per_sentence, value;
    rx_mat v;
} rx_attention;

/* The caller sets the first four. The backward pass replaces z and g with their gradients. */
typedef struct {
    rx_mat z, g; /* [T,states+locals] and [S,globals] */
    const rx_sequences *tokens;
    const int32_t *sentence_of; /* by token, on the host */
    /* Optional, outside training: z's states with each text once, and by token its row there
     * (staged), or NULL if no text is shared. A text's states are then projected once. */
    rx_mat texts;
    const int32_t *source;
    rx_mat hidden, weights, pooled;
} rx_attention_state;

void rx_attention_declare(rx_attention *a, rx_params *p, rx_attention_kind kind, size_t size,
                          size_t states, size_t locals, size_t globals);

/* Writes y[S,states]. */
void rx_attention_forward(rx_pass *pass, const rx_attention *a, rx_attention_state *s, rx_mat y);
void rx_attention_backward(rx_pass *pass, const rx_attention *a, rx_attention_state *s, rx_mat dy);
