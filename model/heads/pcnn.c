/* The piecewise convolutional network with attention over a bag's sentences (Lin et al. 2016). */
#include "model/layers/input.h"
#include "model/network.h"

enum { WIDTH = 3, PARTS = 3 };
enum { SITE_TEXT, SITE_SUMMARY };

typedef struct {
    rx_mat offsets[2];
    rx_linear filters; /* [WIDTH*F,I] what a token adds to the window after it, its own, and the one
                          before */
    rx_linear output;
} layers;

typedef struct {
    rx_embedding text;
    rx_mat taps, windows, summary, where;
    rx_mat logits, queries, weights; /* by sentence */
} state;

static void trim(rx_model_options *o)
{
    rx_options_without_annotations(o);
    o->context_size = 0;
    o->two_pairs = false;
}

static void declare(rx_model *model)
{
    const rx_model_options *o = &model->options;
    layers *l = model->layers;
    rx_params *p = &model->params;
    size_t inputs = o->word_size + 2 * o->position_size;
    model->attends_bags = true;
    for (int role = 0; role < 2; role++)
        rx_params_add(p, &l->offsets[role], 2 * RX_MOST_OFFSET + 1, o->position_size,
                      (rx_initial){RX_NORMAL, 1}, RX_FIXED, role ? "to_tail" : "to_head", "weight");
    l->filters.sensitive = true;
    rx_linear_declare(&l->filters, p, "filters", WIDTH * o->filters, inputs, true, WIDTH * inputs);
    rx_classifier_declare(&l->output, p, rx_vocabulary_classes(&model->vocabulary),
                          PARTS * o->filters);
}

/* Each token's neighbour at that distance, or -1 past the end of its sentence. */
static const int32_t *neighbours(rx_pass *pass, rx_ragged tokens, int32_t distance)
{
    int32_t *ids = RX_TAKE(&pass->host, int32_t, tokens.rows);
    for (const int32_t *start = tokens.start; start < tokens.start + tokens.count; start++)
        for (int32_t t = start[0]; t < start[1]; t++)
            ids[t] = t + distance >= start[0] && t + distance < start[1] ? t + distance : -1;
    return rx_pass_ids(pass, ids, tokens.rows);
}

static rx_mat tap(const state *s, int32_t i)
{
    return rx_cols(s->taps, (size_t)i * s->windows.cols, s->windows.cols);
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

/* The classifier is linear, so weighing its outputs is the same as weighing its inputs. A softmax
 * fixes its rows only up to a common shift, so the query is the gold row less the mean row. That
 * lets model/predict/bags.c do the same from the sentences' probabilities. */
static rx_mat attend(rx_pass *pass, const rx_microbatch *microbatch, state *s)
{
    rx_ragged bags = microbatch->bags.host;
    size_t classes = s->logits.cols;
    float *queries = RX_TAKE(&pass->host, float, bags.rows *classes), *query = queries;
    for (size_t b = 0; b < bags.count; b++)
        for (int32_t i = bags.start[b]; i < bags.start[b + 1]; i++)
            for (size_t c = 0; c < classes; c++)
                *query++ = (float)(c == microbatch->examples[i].targets[0]) - 1 / (float)classes;
    s->queries = rx_pass_values(pass, queries, bags.rows, classes);
    s->weights = rx_pass_matrix(pass, bags.rows, 1);
    rx_mat y = rx_pass_matrix(pass, bags.count, classes);
    pass->k->row_dot(s->weights, s->logits, s->queries, 1, RX_SET);
    pass->k->softmax(s->weights, microbatch->bags.staged, false);
    pass->k->pool(y, s->logits, s->weights, microbatch->bags.staged);
    return y;
}

/* Replaces the sentences' logits with their gradient. */
static void attend_back(rx_pass *pass, const rx_microbatch *microbatch, const state *s, rx_mat dy)
{
    rx_mat dscores = rx_pass_matrix(pass, s->logits.rows, 1);
    pass->k->pool_back_weights(dscores, dy, s->logits, microbatch->bags.staged);
    pass->k->softmax_back(dscores, s->weights, microbatch->bags.staged, false);
    pass->k->scale_rows(s->logits, s->queries, dscores, 1, RX_SET);
    pass->k->pool_back(s->logits, dy, s->weights, microbatch->bags.staged);
}

static rx_output forward(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch)
{
    const layers *l = model->layers;
    size_t filters = model->options.filters, count = microbatch->count;
    state *s = RX_TAKE(&pass->host, state, 1);
    *s =
        (state){.text = {.tables = {model->words, l->offsets[0], l->offsets[1]},
                         .ids = {microbatch->words, microbatch->offsets[0], microbatch->offsets[1]},
                         .rows = &microbatch->tokens,
                         .number = SITE_TEXT},
                .windows = rx_pass_matrix(pass, microbatch->tokens.host.rows, filters),
                .summary = rx_pass_block(pass, count, PARTS * filters),
                .where = rx_pass_block(pass, PARTS * count, filters)};
    s->taps = rx_embedding_forward(pass, &s->text, &l->filters);
    for (int32_t i = 0; i < WIDTH; i++)
        pass->k->gather(s->windows, tap(s, i), neighbours(pass, microbatch->tokens.host, i - 1), 1,
                        i ? RX_ADD : RX_SET);
    pass->k->tanh_max(by_part(s->summary), s->where, s->windows, parts_of(pass, microbatch));
    rx_drop(pass, s->summary, &microbatch->singles, SITE_SUMMARY);
    s->logits = rx_linear_forward(pass, &l->output, s->summary);
    return (rx_output){microbatch->bags.host.count ? attend(pass, microbatch, s) : s->logits,
                       .state = s};
}

static void backward(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                     rx_output output)
{
    const layers *l = model->layers;
    const state *s = output.state;
    if (microbatch->bags.host.count) attend_back(pass, microbatch, s, output.scores);
    rx_linear_backward(pass, &l->output, s->summary, s->logits, s->summary);
    rx_drop(pass, s->summary, &microbatch->singles, SITE_SUMMARY);
    pass->k->tanh_max_back(s->windows, by_part(s->summary), s->where, parts_of(pass, microbatch));
    for (int32_t i = 0; i < WIDTH; i++)
        pass->k->gather(tap(s, i), s->windows, neighbours(pass, microbatch->tokens.host, 1 - i), 1,
                        RX_SET);
    rx_embedding_backward(pass, &s->text, &l->filters, s->taps);
}

const rx_architecture rx_pcnn = {sizeof(layers), trim, declare, forward, backward, NULL};
