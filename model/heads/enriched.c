/* Enriched attention (Adel and Strötgen 2021): the states are pooled by attention that also sees
 * positions, the dependency tree and the entities' types. */
#include "model/layers/attention.h"
#include "model/layers/input.h"
#include "model/layers/lstm.h"
#include "model/network.h"
#include "model/runtime/tree.h"

enum { SITE_PATH = 1, SITE_STATES, SITE_LAST, SITE_PATH_STATE, SITE_GAP = 13 };

/* Where each feature stands in the matrix that it is a part of. */
typedef struct {
    size_t first, count;
} columns;

typedef struct {
    rx_mat offsets, hops, types;
    rx_lstm path_lstm;
    rx_attention attention;
    rx_linear output;

    size_t token_width, global_width, summary_width;
    columns states, offset[2], hop[2], on_path; /* for each token */
    columns last, path, type[2], page[2];       /* for each sentence, in attention */
    columns pooled, entity[2], path_again, gap; /* for the classifier */
} layers;

/* The tokens between each pair's entities. */
typedef struct {
    const int32_t *rows;  /* of h, on the host */
    const int32_t *start; /* staged: by example, its first among them */
    rx_mat states, where;
} gaps;

typedef struct {
    rx_embedding path;
    rx_lstm_state path_lstm;
    rx_mat path_states, summary;
    gaps gaps;
    rx_attention_state attention;
} state;

static rx_mat part(rx_mat m, columns c)
{
    return rx_cols(m, c.first, c.count);
}

static columns append(size_t *width, size_t count)
{
    *width += count;
    return (columns){*width - count, count};
}

static void trim(rx_model_options *o)
{
    if (o->attention != RX_DOT_LITERAL) return;
    /* It has no positions, and its g . g cancels in the softmax. */
    o->position_size = o->type_size = o->wikipedia_size = 0;
    if (!o->entity_states) o->path_size = 0;
}

static void lay_out(layers *l, const rx_model_options *o, size_t states)
{
    l->states = append(&l->token_width, states);
    for (int role = 0; role < 2; role++)
        l->offset[role] = append(&l->token_width, o->position_size);
    for (int role = 0; role < 2; role++) l->hop[role] = append(&l->token_width, o->hops_size);
    l->on_path = append(&l->token_width, o->hops_size ? 1 : 0);

    l->last = append(&l->global_width, o->attention == RX_ADDITIVE ? states : 0);
    l->path = append(&l->global_width, o->attention == RX_DOT_LITERAL ? 0 : o->path_size);
    for (int role = 0; role < 2; role++) l->type[role] = append(&l->global_width, o->type_size);
    for (int role = 0; role < 2; role++)
        l->page[role] = append(&l->global_width, o->wikipedia_size);

    l->pooled = append(&l->summary_width, states);
    for (int role = 0; role < 2; role++)
        l->entity[role] = append(&l->summary_width, o->entity_states ? states : 0);
    l->path_again = append(&l->summary_width, o->entity_states ? o->path_size : 0);
    l->gap = append(&l->summary_width, o->between_states ? states : 0);
}

static void declare(rx_model *model)
{
    const rx_model_options *o = &model->options;
    layers *l = model->pair_layers;
    rx_params *p = &model->params;
    lay_out(l, o, model->state_size);
    model->has_attention = true;

    const rx_initial unit = {RX_UNIFORM, 1};
    size_t tags = model->vocabulary.tags.words.count, states = l->states.count;
    rx_params_add(p, &l->types, tags, o->type_size, unit, RX_ROW_A_STRING, "types", "weight");
    rx_params_add(p, &l->offsets, 2 * RX_MOST_OFFSET + 1, o->position_size, unit, RX_FIXED,
                  "offsets", "weight");
    rx_params_add(p, &l->hops, RX_MOST_HOPS + 1, o->hops_size, unit, RX_FIXED, "hops", "weight");
    if (o->path_size) rx_lstm_declare(&l->path_lstm, p, "path", o->path_size, o->word_size, false);
    rx_attention_declare(&l->attention, p, (rx_attention_kind)o->attention, o->attention_size,
                         states, l->token_width - states, l->global_width);
    rx_classifier_declare(&l->output, p, rx_vocabulary_classes(&model->vocabulary),
                          l->summary_width);
}

/* Gives each example's tokens their states, in h. */
static void take_states(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                        state *s, rx_mat h, rx_mat states)
{
    if (microbatch->source)
        rx_embed(pass, h, states, microbatch->source);
    else
        pass->k->copy(h, states, RX_SET);
    if (pass->training || !model->shares_texts || !model->vocabulary.inverse) return;
    s->attention.texts = states;
    if (microbatch->source) s->attention.source = rx_pass_ids(pass, microbatch->source, h.rows);
}

/* Gives the path's last state to attention and to the classifier, as each wants it. */
static void read_path(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                      state *s)
{
    const layers *l = model->pair_layers;
    s->path = (rx_embedding){.tables = {model->words},
                             .ids = {microbatch->path_words},
                             .rows = &microbatch->paths,
                             .number = SITE_PATH,
                             .drop = true};
    rx_mat gates = rx_embedding_forward(pass, &s->path, &l->path_lstm.input);
    s->path_states = rx_pass_matrix(pass, gates.rows, model->options.path_size);
    s->path_lstm = rx_lstm_forward(pass, &l->path_lstm, s->path_states, gates, &microbatch->paths);
    rx_mat uses[] = {part(s->attention.g, l->path), part(s->summary, l->path_again)};
    for (size_t i = 0; i < RX_COUNT(uses); i++)
        if (uses[i].cols) rx_embed(pass, uses[i], s->path_states, microbatch->path_last);
    rx_drop(pass, uses[1], &microbatch->singles, SITE_PATH_STATE);
}

static void read_path_back(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                           const state *s)
{
    const layers *l = model->pair_layers;
    rx_mat uses[] = {part(s->attention.g, l->path), part(s->summary, l->path_again)};
    rx_drop(pass, uses[1], &microbatch->singles, SITE_PATH_STATE);
    pass->k->zero(s->path_states);
    for (size_t i = 0; i < RX_COUNT(uses); i++)
        if (uses[i].cols) pass->k->scatter_add(s->path_states, uses[i], microbatch->path_last);
    rx_lstm_backward(pass, &l->path_lstm, &s->path_lstm, s->path_states);
    rx_embedding_backward(pass, &s->path, &l->path_lstm.input, s->path_lstm.gates);
}

/* Writes y[S,states], the maximum of h between the entities, or 0 with no token there. Unlike an
 * average, it shows a single token that parts the two, such as another mention. It takes h before
 * dropout, which would raise the maximum in training only. */
static gaps read_gaps(rx_pass *pass, const rx_microbatch *microbatch, rx_mat y, rx_mat h)
{
    const int32_t *sentence = microbatch->tokens.host.start;
    int32_t *rows = RX_TAKE(&pass->host, int32_t, h.rows), count = 0;
    int32_t *start = RX_TAKE(&pass->host, int32_t, microbatch->count + 1);
    for (size_t i = 0; i < microbatch->count; i++) {
        start[i] = count;
        for (int32_t t = sentence[i]; t < sentence[i + 1]; t++) /* after one, before the other */
            if ((microbatch->offsets[0][t] - RX_MOST_OFFSET) *
                    (microbatch->offsets[1][t] - RX_MOST_OFFSET) <
                0)
                rows[count++] = t;
    }
    start[microbatch->count] = count;
    gaps g = {rows, rx_pass_ids(pass, start, microbatch->count + 1),
              rx_pass_matrix(pass, (size_t)count, h.cols), rx_pass_matrix(pass, y.rows, y.cols)};
    rx_embed(pass, g.states, h, rows);
    pass->k->tanh_max(y, g.where, g.states, g.start);
    rx_drop(pass, y, &microbatch->singles, SITE_GAP);
    return g;
}

/* dh accumulates. */
static void read_gaps_back(rx_pass *pass, const rx_microbatch *microbatch, const gaps *g, rx_mat dh,
                           rx_mat dy)
{
    rx_drop(pass, dy, &microbatch->singles, SITE_GAP);
    pass->k->tanh_max_back(g->states, dy, g->where, g->start);
    pass->k->scatter_add(dh, g->states, g->rows);
}

/* Forward with rx_embed, or backward with rx_embed_back. */
static void embed_features(const layers *l, rx_pass *pass, const rx_microbatch *microbatch,
                           const state *s,
                           void (*embed)(rx_pass *, rx_mat, rx_mat, const int32_t *))
{
    for (int role = 0; role < 2; role++) {
        embed(pass, part(s->attention.z, l->offset[role]), l->offsets, microbatch->offsets[role]);
        embed(pass, part(s->attention.z, l->hop[role]), l->hops, microbatch->hops[role]);
        embed(pass, part(s->attention.g, l->type[role]), l->types, microbatch->types[role]);
    }
}

static rx_output forward(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                         rx_mat states)
{
    const layers *l = model->pair_layers;
    const rx_kernels *k = pass->k;
    size_t rows = microbatch->tokens.host.rows;
    state *s = RX_TAKE(&pass->host, state, 1);
    s->attention =
        (rx_attention_state){.z = rx_pass_matrix(pass, rows, l->token_width),
                             .g = rx_pass_matrix(pass, microbatch->count, l->global_width),
                             .tokens = &microbatch->tokens,
                             .sentence_of = microbatch->sentence_of};
    s->summary = rx_pass_matrix(pass, microbatch->count, l->summary_width);
    rx_mat h = part(s->attention.z, l->states), last = part(s->attention.g, l->last);

    if (model->options.path_size) read_path(model, pass, microbatch, s);
    take_states(model, pass, microbatch, s, h, states);
    if (last.cols) rx_embed(pass, last, h, microbatch->last);
    rx_drop(pass, last, &microbatch->singles, SITE_LAST);
    if (l->gap.count) s->gaps = read_gaps(pass, microbatch, part(s->summary, l->gap), h);
    rx_drop(pass, h, &microbatch->tokens, SITE_STATES);

    embed_features(l, pass, microbatch, s, rx_embed);
    for (int role = 0; role < 2; role++)
        rx_embed(pass, part(s->attention.g, l->page[role]), model->pages, microbatch->pages[role]);
    if (l->on_path.count)
        k->copy(part(s->attention.z, l->on_path),
                rx_pass_values(pass, microbatch->on_path, rows, 1), RX_SET);
    rx_attention_forward(pass, &l->attention, &s->attention, part(s->summary, l->pooled));
    for (int role = 0; role < 2 && l->entity[role].count; role++)
        k->pool(part(s->summary, l->entity[role]), h,
                rx_pass_values(pass, microbatch->inside[role], rows, 1), microbatch->tokens.staged);
    return (rx_output){rx_linear_forward(pass, &l->output, s->summary), s->attention.weights, s};
}

/* Each matrix gives way to its gradient as soon as it is no longer needed. */
static void backward(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                     rx_output output, rx_mat dstates)
{
    const layers *l = model->pair_layers;
    const rx_kernels *k = pass->k;
    state *s = output.saved;
    rx_mat dh = part(s->attention.z, l->states), dlast = part(s->attention.g, l->last);

    rx_linear_backward(pass, &l->output, s->summary, output.scores, s->summary);
    rx_attention_backward(pass, &l->attention, &s->attention, part(s->summary, l->pooled));
    for (int role = 0; role < 2 && l->entity[role].count; role++)
        k->pool_back(dh, part(s->summary, l->entity[role]),
                     rx_pass_values(pass, microbatch->inside[role], dh.rows, 1),
                     microbatch->tokens.staged);
    embed_features(l, pass, microbatch, s, rx_embed_back);

    rx_drop(pass, dh, &microbatch->tokens, SITE_STATES);
    if (l->gap.count) read_gaps_back(pass, microbatch, &s->gaps, dh, part(s->summary, l->gap));
    rx_drop(pass, dlast, &microbatch->singles, SITE_LAST);
    if (dlast.cols) k->scatter_add(dh, dlast, microbatch->last);
    if (microbatch->source)
        k->scatter_add(dstates, dh, microbatch->source);
    else
        k->copy(dstates, dh, RX_ADD);
    if (model->options.path_size) read_path_back(model, pass, microbatch, s);
}

const rx_head rx_enriched = {
    sizeof(layers),
    "level mask bag_attention attention attention_size position_size hops_size path_size type_size "
    "entity_states between_states wikipedia wikipedia_size wide ",
    .tells_pair = true,
    .trim = trim,
    .declare = declare,
    .forward = forward,
    .backward = backward};
