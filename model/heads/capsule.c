/* The attention-based capsule network (Zhang et al. 2018): a BiLSTM, word attention, and dynamic
 * routing to one capsule for each class. */
#include "model/layers/capsules.h"
#include "model/layers/input.h"
#include "model/layers/lstm.h"
#include "model/network.h"

enum { SITE_TEXT, SITE_STATES };
enum { SLOTS = 4, MISSING = 2 * RX_MOST_OFFSET + 1 }; /* entities of two pairs; the row for none */

typedef struct {
    rx_mat offsets[2], r;
    rx_mat slots, a; /* in place of the offsets, for two pairs: each entity's table in turn */
    rx_lstm lstm;
    rx_capsules capsules;
    rx_linear output; /* in place of the capsules, in the ablation */
} layers;

/* x is h with each row weighted by a softmax of h . r, which has a mean of 1 in each run of rows.
 */
typedef struct {
    rx_mat h, weights, x;
    rx_ragged runs;
} weighing;

typedef struct {
    int32_t *slot_ids;
    weighing slots, words;
    rx_embedding text;
    rx_lstm_state lstm;
    rx_mat pooled;
    rx_capsules_state capsules;
} state;

static void trim(rx_model_options *o)
{
    rx_options_without_annotations(o);
    o->context_size = 0;
}

static void declare(rx_model *model)
{
    const rx_model_options *o = &model->options;
    layers *l = model->layers;
    rx_params *p = &model->params;
    size_t classes = rx_vocabulary_classes(&model->vocabulary), states = 2 * o->hidden;
    model->margin = o->capsules > 0;
    model->has_attention = o->word_attention;
    const rx_initial normal = {RX_NORMAL, 1};
    size_t entities = o->two_pairs ? SLOTS : 2, slot_size = o->two_pairs ? o->position_size : 0;
    for (int role = 0; role < 2; role++)
        rx_params_add(p, &l->offsets[role], MISSING, o->position_size - slot_size, normal, RX_FIXED,
                      role ? "to_tail" : "to_head", "weight");
    rx_params_add(p, &l->slots, entities * (MISSING + 1), slot_size, normal, RX_FIXED,
                  "to_entities", "weight");
    rx_params_add(p, &l->a, 1, slot_size, (rx_initial){RX_CONSTANT, 0}, RX_FIXED, "to_entities",
                  "a");
    rx_lstm_declare(&l->lstm, p, "lstm", o->hidden, o->word_size + entities * o->position_size,
                    true);
    rx_params_add(p, &l->r, o->word_attention, states, (rx_initial){RX_CONSTANT, 0}, RX_FIXED,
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

static void weigh(rx_pass *pass, weighing *w, rx_mat r)
{
    w->weights = rx_pass_matrix(pass, w->h.rows, 1);
    pass->k->row_dot(w->weights, w->h, repeated(r), 1, RX_SET);
    pass->k->softmax(w->weights, w->runs, true);
    pass->k->scale_rows(w->x, w->h, w->weights, 1, RX_SET);
}

/* Turns the gradient of x, which is in its place, into that of h. */
static void weigh_back(rx_pass *pass, const weighing *w, rx_mat r)
{
    const rx_kernels *k = pass->k;
    rx_mat dscores = rx_pass_matrix(pass, w->h.rows, 1);
    k->row_dot(dscores, w->x, w->h, 1, RX_SET);
    k->softmax_back(dscores, w->weights, w->runs, true);
    k->scale_rows(w->x, w->x, w->weights, 1, RX_SET);
    k->scale_rows(w->x, repeated(r), dscores, 1, RX_ADD);
    rx_linear_learn(pass, &(rx_linear){.w = r}, dscores, w->h);
}

/* Returns each token's four weighted position embeddings, side by side. */
static rx_mat place_two_pairs(const layers *l, rx_pass *pass, const rx_microbatch *microbatch,
                              state *s)
{
    size_t rows = microbatch->tokens.host.rows;
    int32_t *id = s->slot_ids = RX_TAKE(&pass->host, int32_t, SLOTS * rows);
    int32_t *start = RX_TAKE(&pass->host, int32_t, rows + 1);
    for (size_t t = 0; t <= rows; t++) start[t] = SLOTS * (int32_t)t;
    for (size_t t = 0; t < rows; t++) {
        const rx_example *e = &microbatch->examples[microbatch->sentence_of[t]];
        int32_t place = (int32_t)t - microbatch->tokens.host.start[microbatch->sentence_of[t]];
        int32_t offsets[SLOTS] = {microbatch->offsets[0][t], microbatch->offsets[1][t], MISSING,
                                  MISSING};
        if (e->partner) {
            offsets[2] = rx_offset_row(e->sentence->mentions[e->partner->head].tokens, place);
            offsets[3] = rx_offset_row(e->sentence->mentions[e->partner->tail].tokens, place);
        }
        for (int32_t slot = 0; slot < SLOTS; slot++) *id++ = slot * (MISSING + 1) + offsets[slot];
    }
    s->slots = (weighing){.h = rx_pass_block(pass, SLOTS * rows, l->slots.cols),
                          .x = rx_pass_block(pass, SLOTS * rows, l->slots.cols),
                          .runs = rx_pass_sequences(pass, start, rows, NULL).staged};
    rx_embed(pass, s->slots.h, l->slots, s->slot_ids);
    weigh(pass, &s->slots, l->a);
    return rx_mat_of(s->slots.x.data, rows, SLOTS * l->slots.cols);
}

static void place_two_pairs_back(const layers *l, rx_pass *pass, const state *s, rx_mat dplaces)
{
    pass->k->copy(rx_mat_of(s->slots.x.data, dplaces.rows, dplaces.cols), dplaces, RX_SET);
    weigh_back(pass, &s->slots, l->a);
    rx_embed_back(pass, s->slots.x, l->slots, s->slot_ids);
}

/* The weights that take each sentence's mean. */
static rx_mat even_weights(rx_pass *pass, const rx_microbatch *microbatch)
{
    rx_mat weights = rx_pass_matrix(pass, microbatch->tokens.host.rows, 1);
    pass->k->zero(weights);
    pass->k->softmax(weights, microbatch->tokens.staged, false);
    return weights;
}

static rx_output forward(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch)
{
    const layers *l = model->layers;
    state *s = RX_TAKE(&pass->host, state, 1);
    *s =
        (state){.text = {.tables = {model->words, l->offsets[0], l->offsets[1]},
                         .ids = {microbatch->words, microbatch->offsets[0], microbatch->offsets[1]},
                         .rows = &microbatch->tokens,
                         .number = SITE_TEXT}};
    if (l->slots.cols) s->text.extra = place_two_pairs(l, pass, microbatch, s);
    weighing *w = &s->words;
    w->runs = microbatch->tokens.staged;
    w->x = w->h = rx_pass_matrix(pass, microbatch->tokens.host.rows, 2 * model->options.hidden);
    rx_arena mark = pass->device;
    rx_mat gates = rx_embedding_forward(pass, &s->text, &l->lstm.input);
    s->lstm = rx_lstm_forward(pass, &l->lstm, w->h, gates, &microbatch->tokens);
    if (!pass->training) rx_arena_rewind(&pass->device, &mark);
    rx_drop(pass, w->h, &microbatch->tokens, SITE_STATES);
    if (l->r.cols && pass->training) w->x = rx_pass_matrix(pass, w->h.rows, w->h.cols);
    if (l->r.cols) weigh(pass, w, l->r);

    if (model->margin)
        return (rx_output){
            rx_capsules_forward(pass, &l->capsules, &s->capsules, w->x, &microbatch->tokens),
            w->weights, s};
    s->pooled = rx_pass_matrix(pass, microbatch->count, w->x.cols);
    pass->k->pool(s->pooled, w->x, even_weights(pass, microbatch), microbatch->tokens.staged);
    return (rx_output){rx_linear_forward(pass, &l->output, s->pooled), w->weights, s};
}

static void backward(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                     rx_output output)
{
    const layers *l = model->layers;
    const state *s = output.state;
    rx_mat dx = s->words.x;
    if (model->margin) {
        rx_capsules_backward(pass, &l->capsules, &s->capsules, dx, output.scores);
    } else {
        rx_linear_backward(pass, &l->output, s->pooled, output.scores, s->pooled);
        pass->k->zero(dx);
        pass->k->pool_back(dx, s->pooled, even_weights(pass, microbatch),
                           microbatch->tokens.staged);
    }
    if (l->r.cols) weigh_back(pass, &s->words, l->r);
    rx_drop(pass, dx, &microbatch->tokens, SITE_STATES);
    rx_lstm_backward(pass, &l->lstm, &s->lstm, dx);
    rx_mat dplaces = rx_embedding_backward(pass, &s->text, &l->lstm.input, s->lstm.gates);
    if (l->slots.cols) place_two_pairs_back(l, pass, s, dplaces);
}

const rx_architecture rx_capsule = {sizeof(layers), trim, declare, forward, backward, NULL};
