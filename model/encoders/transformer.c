/* A pretrained transformer encoder, on ragged batches: BERT and its relatives, and ModernBERT.
 *
 * A layer has two branches, attention and feed-forward. Each reads the normalised stream, joins the
 * stream, and is followed by a norm. In BERT the stream goes on from that norm. In ModernBERT it
 * goes on from the sum, which is the same as each branch starting with its norm.
 *
 * The last layer computes everything after the keys and values only for the wanted pieces. */
#include "model/encoders/pieces.h"
#include "model/layers/linear.h"

/* Pieces enough to repay one reading of the weights, and few enough to keep a layer in the cache.
 */
enum { MICROBATCH_WORDS = 176 };
enum { SITE_EMBEDDINGS, SITE_ATTENTION, SITE_OUTPUT, SITE_DOWN, SITES };

typedef struct {
    rx_mat gain, shift;
} norm;

typedef struct {
    rx_linear qkv, output, up, down;
    norm norm1, norm2;
} layer;

typedef struct {
    rx_mat positions, shapes, turns[2]; /* the latter for global and for local layers */
    norm norm;
    rx_linear projection;
    layer layers[RX_MOST_ENCODER_LAYERS];
} layers;

/* One layer's matrices. Each gives way to its gradient in the backward pass. */
typedef struct {
    rx_mat x; /* the layer's input, which belongs to the layer below */
    rx_mat qkv, attended, middle, inner, activated, y;
    rx_self_attention attention;
    rx_norm joins[2];
} activations;

/* What all layers share of some rows of pieces, in the back end's memory. */
typedef struct {
    const rx_sequences *windows;
    const int32_t *places;
    const uint32_t *seeds;
} staged_rows;

typedef struct {
    rx_pieces pieces;
    staged_rows all, wanted;
    rx_mat turns[2];
    rx_norm embedding;
    rx_mat embedded;
    int32_t *order; /* for marks: by state, its wanted piece */
    activations layers[RX_MOST_ENCODER_LAYERS];
} state;

static const rx_initial pretrained = {RX_PRETRAINED, 0};

static void declare_norm(norm *n, rx_model *model, const char *name, size_t size)
{
    rx_params_add(&model->params, &n->gain, 1, size, pretrained, RX_FIXED, name, "weight");
    rx_params_add(&model->params, &n->shift, !model->pretrained.config.modern, size, pretrained,
                  RX_FIXED, name, "bias");
}

static void declare_linear(rx_linear *l, rx_model *model, const char *name, size_t outputs,
                           size_t inputs)
{
    rx_params_add(&model->params, &l->w, outputs, inputs, pretrained, RX_FIXED, name, "weight");
    rx_params_add(&model->params, &l->b, !model->pretrained.config.modern, outputs, pretrained,
                  RX_FIXED, name, "bias");
    rx_params_add_layer(&model->params, l);
}

static void declare(rx_model *model)
{
    const rx_transformer_config *c = &model->pretrained.config;
    layers *l = model->encoder_layers;
    rx_params *p = &model->params;
    size_t frozen = model->options.freeze_layers, width = model->state_size = c->width;
    if (!model->k->device) model->microbatch_tokens = MICROBATCH_WORDS;
    p->frozen = true;
    for (int local = 0; c->modern && local < 2; local++)
        rx_params_add(p, &l->turns[local], c->positions, width / c->heads, pretrained, RX_FIXED,
                      "encoder.turns", local ? "local" : "global");
    p->frozen = frozen;
    rx_params_add_sparse(p, &model->words, c->pieces, c->piece_size, pretrained, RX_FIXED,
                         "encoder.pieces");
    rx_params_add(p, &l->positions, c->modern ? 0 : c->positions, c->piece_size, pretrained,
                  RX_FIXED, "encoder.positions", "weight");
    declare_norm(&l->norm, model, "encoder.norm", c->piece_size);
    if (c->piece_size != width)
        declare_linear(&l->projection, model, "encoder.projection", width, c->piece_size);
    for (size_t i = 0; i < c->layers; i++) {
        layer *one = &l->layers[i];
        p->frozen = i < frozen;
#define NAME(part) rx_path_of("encoder.%zu." part, i).text
        declare_linear(&one->qkv, model, NAME("qkv"), 3 * width, width);
        declare_linear(&one->output, model, NAME("output"), width, width);
        declare_norm(&one->norm1, model, NAME("norm1"), width);
        declare_linear(&one->up, model, NAME("up"), (c->modern ? 2 : 1) * c->inner, width);
        declare_linear(&one->down, model, NAME("down"), width, c->inner);
        declare_norm(&one->norm2, model, NAME("norm2"), width);
    }
    p->rate = (float)model->options.head_rate;
    p->frozen = frozen;
    rx_params_add(p, &l->shapes, model->options.word_shapes ? RX_SHAPES : 0, c->piece_size,
                  (rx_initial){RX_CONSTANT, 0}, RX_FIXED, "shapes", "weight");
    p->frozen = false;
}

static staged_rows stage_rows(rx_pass *pass, const rx_piece_rows *rows)
{
    size_t count = rows->windows.host.rows;
    return (staged_rows){&rows->windows, rx_pass_ids(pass, rows->places, count),
                         pass->k->stage(rows->seeds, count * sizeof *rows->seeds)};
}

static void drop_embeddings(const rx_model *model, rx_pass *pass, const state *s, rx_mat x)
{
    const rx_sequences *windows = s->all.windows;
    float rate = (float)model->pretrained.config.dropout;
    if (pass->training && rate > 0)
        pass->k->dropout(x, &(rx_dropout){windows->staged, windows->keys, SITE_EMBEDDINGS, rate});
}

static rx_mat embed(const rx_model *model, rx_pass *pass, state *s)
{
    const layers *l = model->encoder_layers;
    size_t rows = s->all.windows->host.rows;
    s->embedding = (rx_norm){rx_pass_matrix(pass, rows, model->words.cols), l->norm.gain,
                             l->norm.shift, .epsilon = (float)model->pretrained.config.epsilon};
    s->embedded = rx_pass_matrix(pass, rows, model->words.cols);
    rx_embed(pass, s->embedding.sum, model->words, s->pieces.ids);
    if (l->positions.cols)
        pass->k->gather(s->embedding.sum, l->positions, s->all.places, 1, RX_ADD);
    if (l->shapes.cols)
        pass->k->gather(s->embedding.sum, l->shapes, rx_pass_ids(pass, s->pieces.shapes, rows), 1,
                        RX_ADD);
    for (int local = 0; local < 2; local++) {
        s->turns[local] = rx_pass_matrix(pass, rows, l->turns[local].cols);
        rx_embed(pass, s->turns[local], l->turns[local], s->pieces.all.places);
    }
    pass->k->add_norm(s->embedded, (rx_mat){0}, &s->embedding);
    drop_embeddings(model, pass, s, s->embedded);
    return l->projection.w.cols ? rx_linear_forward(pass, &l->projection, s->embedded)
                                : s->embedded;
}

static void join_back(rx_pass *pass, const rx_norm *n, rx_mat dstream, rx_mat dy)
{
    pass->k->add_norm_back(dstream, rx_pass_gradient(pass, n->gain),
                           rx_pass_gradient(pass, n->shift), dy, n);
}

static void embed_back(const rx_model *model, rx_pass *pass, const state *s, rx_mat dstream,
                       rx_mat dx)
{
    const layers *l = model->encoder_layers;
    pass->k->copy(dx, dstream, RX_ADD);
    if (l->projection.w.cols)
        rx_linear_backward(pass, &l->projection, s->embedded, dx, s->embedded);
    drop_embeddings(model, pass, s, s->embedded);
    rx_mat dsum = rx_pass_matrix(pass, dx.rows, s->embedded.cols);
    pass->k->zero(dsum);
    join_back(pass, &s->embedding, dsum, s->embedded);
    rx_embed_back(pass, dsum, l->positions, s->pieces.all.places);
    rx_embed_back(pass, dsum, l->shapes, s->pieces.shapes);
    rx_error ignored;
    rx_pass_require(
        pass, rx_sparse_add(&pass->word_gradients, s->pieces.ids, dsum, &pass->host, &ignored));
}

/* Room for a layer whose output has these rows. With `saved` a backward pass will follow. */
static activations make_room(const rx_model *model, rx_pass *pass, const state *s,
                             const staged_rows *out, bool saved)
{
    const rx_transformer_config *c = &model->pretrained.config;
    size_t rows = out->windows->host.rows, width = c->width,
           longest = rx_sequences_longest(s->all.windows);
    activations a = {.qkv = rx_pass_matrix(pass, s->all.windows->host.rows, 3 * width),
                     .inner = rx_pass_matrix(pass, rows, (c->modern ? 2 : 1) * c->inner)};
    a.activated = saved ? rx_pass_matrix(pass, rows, c->inner) : rx_cols(a.inner, 0, c->inner);
    a.attended = rx_pass_matrix(pass, rows, width);
    a.middle = rx_pass_matrix(pass, rows, width);
    a.y = rx_pass_matrix(pass, rows, width);
    for (size_t i = 0; i < RX_COUNT(a.joins); i++)
        a.joins[i].sum = rx_pass_matrix(pass, rows, width);
    a.attention = (rx_self_attention){
        .q = out == &s->all ? rx_cols(a.qkv, 0, width) : rx_pass_matrix(pass, rows, width),
        .k = rx_cols(a.qkv, width, width),
        .v = rx_cols(a.qkv, 2 * width, width),
        .queries = out->windows->staged,
        .keys = s->all.windows->staged,
        .places = out->places,
        .heads = c->heads,
        .longest = longest,
        .weights = rx_pass_matrix(pass, rows, saved ? c->heads * longest : 0)};
    a.attention.scratch = rx_pass_floats(pass, pass->k->self_attention_scratch(&a.attention));
    return a;
}

static bool is_local(const rx_transformer_config *c, size_t index)
{
    return c->modern && index % c->global_every;
}

/* Sets the switches of layer `index` in its activations. */
static void configure(activations *a, const rx_model *model, const rx_pass *pass, size_t index,
                      const uint32_t *seeds)
{
    const rx_transformer_config *c = &model->pretrained.config;
    const layer *l = &((const layers *)model->encoder_layers)->layers[index];
    uint32_t site = SITES * (uint32_t)index;
    a->attention.reach = is_local(c, index) ? c->local_window / 2 : 0;
    a->attention.dropout = (rx_hashed_dropout){seeds, site + SITE_ATTENTION,
                                               pass->training ? (float)c->attention_dropout : 0};
    for (uint32_t i = 0; i < 2; i++) {
        const norm *n = i ? &l->norm2 : &l->norm1;
        a->joins[i] =
            (rx_norm){a->joins[i].sum,
                      n->gain,
                      n->shift,
                      (float)c->epsilon,
                      {seeds, site + SITE_OUTPUT + i, pass->training ? (float)c->dropout : 0},
                      c->modern};
    }
}

/* Reads a->x and the stream, writes a->y, and returns the stream that goes on. */
static rx_mat run_layer(const rx_model *model, rx_pass *pass, const state *s, size_t index,
                        const activations *a, rx_mat stream)
{
    const rx_kernels *k = pass->k;
    const rx_transformer_config *c = &model->pretrained.config;
    const layer *l = &((const layers *)model->encoder_layers)->layers[index];
    k->project(a->qkv, a->x, &l->qkv);
    if (c->modern) k->rotate(rx_cols(a->qkv, 0, 2 * c->width), s->turns[is_local(c, index)], false);
    if (index + 1 == c->layers) {
        rx_embed(pass, a->attention.q, rx_cols(a->qkv, 0, c->width), s->pieces.rows);
        rx_embed(pass, a->y, stream, s->pieces.rows); /* y is free until the layer's end */
        stream = a->y;
    }
    k->self_attention(a->attended, &a->attention);
    k->project(a->joins[0].sum, a->attended, &l->output);
    k->add_norm(a->middle, stream, &a->joins[0]);
    k->project(a->inner, a->middle, &l->up);
    k->gelu(a->activated, a->inner, a->attention.weights.cols);
    k->project(a->joins[1].sum, a->activated, &l->down);
    k->add_norm(a->y, c->modern ? a->joins[0].sum : a->middle, &a->joins[1]);
    return c->modern ? a->joins[1].sum : a->y;
}

/* Takes the gradients of a->y and of the stream. Leaves that of the input in a->x, unless nothing
 * below is trained, and returns that of the stream that came. */
static rx_mat run_layer_back(const rx_model *model, rx_pass *pass, const state *s, size_t index,
                             rx_mat dy, rx_mat dstream)
{
    const rx_kernels *k = pass->k;
    const rx_transformer_config *c = &model->pretrained.config;
    const layer *l = &((const layers *)model->encoder_layers)->layers[index];
    const activations *a = &s->layers[index];
    join_back(pass, &a->joins[1], dstream, dy);
    rx_linear_backward(pass, &l->down, a->activated, a->joins[1].sum, a->activated);
    k->gelu_back(a->inner, a->activated);
    rx_linear_backward(pass, &l->up, a->middle, a->inner, a->middle);
    join_back(pass, &a->joins[0], dstream, a->middle);
    rx_linear_backward(pass, &l->output, a->attended, a->joins[0].sum, a->attended);
    k->self_attention_back(a->attended, &a->attention);
    if (index + 1 == c->layers) {
        rx_mat of_wanted[] = {a->attention.q, dstream};
        rx_mat of_all[] = {rx_cols(a->qkv, 0, c->width),
                           dstream = rx_pass_matrix(pass, a->x.rows, c->width)};
        for (size_t i = 0; i < RX_COUNT(of_all); i++) {
            k->zero(of_all[i]);
            k->scatter_add(of_all[i], of_wanted[i], s->pieces.rows);
        }
    }
    if (c->modern) k->rotate(rx_cols(a->qkv, 0, 2 * c->width), s->turns[is_local(c, index)], true);
    rx_linear_learn(pass, &l->qkv, a->qkv, a->x);
    if (!index || index > model->options.freeze_layers) k->project_back(a->x, a->qkv, &l->qkv);
    return dstream;
}

/* Swapping twice restores the order, so this serves the backward pass too. */
static rx_mat head_first(rx_pass *pass, const state *s, rx_mat marks)
{
    if (!s->order) return marks;
    rx_mat ordered = rx_pass_matrix(pass, marks.rows, marks.cols);
    rx_embed(pass, ordered, marks, s->order);
    return ordered;
}

static rx_states forward(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch)
{
    const rx_transformer_config *c = &model->pretrained.config;
    state *s = RX_TAKE(&pass->host, state, 1);
    s->pieces = rx_pieces_of(model, pass, microbatch);
    s->all = stage_rows(pass, &s->pieces.all);
    s->wanted = stage_rows(pass, &s->pieces.wanted);
    const rx_head *head = model->network.pair_head;
    s->order =
        head && head->reads_marks ? RX_TAKE(&pass->host, int32_t, 2 * microbatch->count) : NULL;
    for (size_t i = 0; s->order && i < 2 * microbatch->count; i++)
        s->order[i] = (int32_t)(i ^ rx_tail_opens_first(model, &microbatch->examples[i / 2]));

    rx_mat x = embed(model, pass, s), stream = x;
    for (size_t i = 0; i < c->layers; i++) {
        const staged_rows *out = i + 1 == c->layers ? &s->wanted : &s->all;
        bool saved = pass->training && i >= model->options.freeze_layers;
        activations *a = &s->layers[i];
        *a = !i || saved || out != &s->all ? make_room(model, pass, s, out, saved) : a[-1];
        a->x = x;
        configure(a, model, pass, i, out->seeds);
        stream = run_layer(model, pass, s, i, a, stream);
        x = a->y;
    }
    return (rx_states){head_first(pass, s, x), s};
}

static void backward(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                     void *saved, rx_mat dstates)
{
    (void)microbatch;
    const state *s = saved;
    rx_mat dy = head_first(pass, s, dstates), dstream = rx_pass_matrix(pass, dy.rows, dy.cols);
    pass->k->zero(dstream);
    for (size_t i = model->pretrained.config.layers; i-- > model->options.freeze_layers;) {
        dstream = run_layer_back(model, pass, s, i, dy, dstream);
        dy = s->layers[i].x;
    }
    if (!model->options.freeze_layers) embed_back(model, pass, s, dstream, dy);
}

const rx_encoder rx_transformer = {sizeof(layers),
                                   "freeze_layers head_rate typed_marks word_shapes ",
                                   "path_size two_pairs mask ",
                                   declare,
                                   forward,
                                   backward};
