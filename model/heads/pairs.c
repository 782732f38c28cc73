/* Scores all the pairs of a sentence from one pass of an encoder that knows none of them (after
 * Eberts and Ulges 2020), with a sigmoid for each class.
 *
 * A mention is its first and last states, their maximum over its words, and its type. It is
 * projected once as a head and once as a tail. A pair adds to those the maximum of the states
 * between the two, and an embedding of their distance and order. The hidden layer is gated, which
 * lets the head's features multiply the tail's. */
#include "model/layers/linear.h"
#include "model/network.h"

#include <math.h>

enum { SITE_STATES = 2, SITE_HIDDEN };
enum { FIRST, LAST, INSIDE };
enum { DISTANCES = 16 }; /* on either side: 1 for an overlap, and then steps that grow */

typedef struct {
    rx_mat types, distances;
    rx_linear mentions, between, output;
} layers;

typedef struct {
    size_t mentions;
    int32_t *ends[2], *types;      /* by mention, on the host */
    int32_t *roles[2], *distances; /* by pair, on the host: the head's and the tail's mention */
    const int32_t *insides, *gaps; /* staged ranges of words, by mention and by pair */
    rx_mat dropped, features, where_inside, gap_states, where_between, sum, hidden;
} state;

static void declare(rx_model *model)
{
    const rx_model_options *o = &model->options;
    layers *l = model->pair_layers;
    rx_params *p = &model->params;
    size_t gated = 2 * o->head_size, states = model->state_size,
           features = 3 * states + o->type_size;
    model->loss = RX_SIGMOID_LOSS;
    rx_params_add(p, &l->types, model->vocabulary.tags.words.count, o->type_size,
                  (rx_initial){RX_UNIFORM, 1}, RX_ROW_A_STRING, "types", "weight");
    rx_params_add(p, &l->distances, (size_t)2 * DISTANCES, gated, (rx_initial){RX_NORMAL, 0.1F},
                  RX_FIXED, "pairs", "distances");
    rx_linear_declare(&l->mentions, p, "pairs.mentions", 2 * gated, features, true, 2 * features);
    rx_linear_declare(&l->between, p, "pairs.between", gated, states, false, 2 * features);
    /* At first a pair's scores sum to about a tenth, however many relations there are. */
    size_t classes = rx_vocabulary_classes(&model->vocabulary);
    rx_output_layer_declare(&l->output, p, "output", classes, o->head_size, RX_ROW_A_CLASS,
                            (rx_initial){RX_UNIFORM, 1 / sqrtf((float)o->head_size)},
                            (rx_initial){RX_CONSTANT, -roundf(logf(10 * (float)classes))});
}

static int32_t distance_row(rx_span head, rx_span tail, int32_t gap)
{
    static const int32_t least[DISTANCES - 1] = {0,  1,  2,  3,  4,  5,  6, 8,
                                                 10, 13, 17, 22, 30, 45, 70};
    int32_t step = 0;
    while (step < DISTANCES - 1 && gap >= least[step]) step++;
    bool backwards = head.begin != tail.begin ? head.begin > tail.begin : head.end > tail.end;
    return backwards ? DISTANCES + step : step;
}

static bool starts_text(const rx_microbatch *microbatch, size_t i)
{
    return !i || microbatch->text_of[i] != microbatch->text_of[i - 1];
}

static void list_pairs(state *s, rx_pass *pass, const rx_microbatch *microbatch,
                       const rx_vocabulary *v)
{
    size_t pairs = microbatch->count, most = 0;
    for (size_t i = 0; i < pairs; i++)
        if (starts_text(microbatch, i)) most += microbatch->examples[i].sentence->n_mentions;
    int32_t **by_mention[] = {&s->ends[FIRST], &s->ends[LAST], &s->types};
    int32_t **by_pair[] = {&s->roles[0], &s->roles[1], &s->distances};
    for (size_t i = 0; i < RX_COUNT(by_pair); i++) {
        *by_mention[i] = RX_TAKE(&pass->host, int32_t, most);
        *by_pair[i] = RX_TAKE(&pass->host, int32_t, pairs);
    }
    int32_t *insides = RX_TAKE(&pass->host, int32_t, 2 * most),
            *gaps = RX_TAKE(&pass->host, int32_t, 2 * pairs);
    s->mentions = 0;
    for (size_t i = 0; i < pairs; i++) {
        const rx_sentence *sentence = microbatch->examples[i].sentence;
        int32_t start = microbatch->texts.host.start[microbatch->text_of[i]];
        for (size_t j = 0; starts_text(microbatch, i) && j < sentence->n_mentions;
             j++, s->mentions++) {
            const rx_mention *m = &sentence->mentions[j];
            insides[2 * s->mentions] = s->ends[FIRST][s->mentions] =
                start + (int32_t)m->tokens.begin;
            insides[2 * s->mentions + 1] = start + (int32_t)m->tokens.end;
            s->ends[LAST][s->mentions] = insides[2 * s->mentions + 1] - 1;
            s->types[s->mentions] = rx_id_cache_tag(&(rx_id_cache){.vocabulary = v}, m->type);
        }
        rx_span spans[2];
        for (int role = 0; role < 2; role++) {
            const rx_mention *m = rx_example_mention(&microbatch->examples[i], v, role);
            s->roles[role][i] =
                (int32_t)(s->mentions - sentence->n_mentions) + (int32_t)(m - sentence->mentions);
            spans[role] = m->tokens;
        }
        int32_t from = (int32_t)rx_min(spans[0].end, spans[1].end),
                to = (int32_t)rx_max(spans[0].begin, spans[1].begin);
        gaps[2 * i] = start + from;
        gaps[2 * i + 1] = start + (to > from ? to : from);
        s->distances[i] = distance_row(spans[0], spans[1], to - from);
    }
    s->insides = rx_pass_ids(pass, insides, 2 * most);
    s->gaps = rx_pass_ids(pass, gaps, 2 * pairs);
}

static rx_mat feature(const state *s, size_t which)
{
    return rx_cols(s->features, which * s->dropped.cols, s->dropped.cols);
}

static rx_mat type_feature(const layers *l, const state *s)
{
    return rx_cols(s->features, s->features.cols - l->types.cols, l->types.cols);
}

/* The maxima take the states before dropout, which would raise them in training only. */
static rx_output forward(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                         rx_mat states)
{
    const layers *l = model->pair_layers;
    const rx_kernels *k = pass->k;
    state *s = RX_TAKE(&pass->host, state, 1);
    list_pairs(s, pass, microbatch, &model->vocabulary);
    size_t pairs = microbatch->count, gated = l->distances.cols,
           noted = pass->training ? states.cols : 0;
    s->dropped = rx_dropped_copy(pass, states, &microbatch->texts, SITE_STATES);
    s->features = rx_pass_matrix(pass, s->mentions, l->mentions.w.cols);
    s->where_inside = rx_pass_matrix(pass, s->mentions, noted);
    for (size_t end = FIRST; end <= LAST; end++)
        rx_embed(pass, feature(s, end), s->dropped, s->ends[end]);
    k->range_max(feature(s, INSIDE), s->where_inside, states, s->insides, RX_SET);
    rx_embed(pass, type_feature(l, s), l->types, s->types);
    rx_mat projected = rx_linear_forward(pass, &l->mentions, s->features);

    s->gap_states = rx_pass_matrix(pass, pairs, states.cols);
    s->where_between = rx_pass_matrix(pass, pairs, noted);
    k->range_max(s->gap_states, s->where_between, states, s->gaps, RX_SET);
    s->sum = rx_linear_forward(pass, &l->between, s->gap_states);
    k->gather(s->sum, l->distances, rx_pass_ids(pass, s->distances, pairs), 1, RX_ADD);
    for (size_t role = 0; role < 2; role++)
        k->gather(s->sum, rx_cols(projected, role * gated, gated),
                  rx_pass_ids(pass, s->roles[role], pairs), 1, RX_ADD);
    s->hidden =
        pass->training ? rx_pass_matrix(pass, pairs, gated / 2) : rx_cols(s->sum, 0, gated / 2);
    k->gelu(s->hidden, s->sum, pass->training);
    rx_drop(pass, s->hidden, &microbatch->singles, SITE_HIDDEN);
    return (rx_output){rx_linear_forward(pass, &l->output, s->hidden), .saved = s};
}

static void backward(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                     rx_output output, rx_mat dstates)
{
    const layers *l = model->pair_layers;
    const rx_kernels *k = pass->k;
    const state *s = output.saved;
    rx_linear_backward(pass, &l->output, s->hidden, output.scores, s->hidden);
    rx_drop(pass, s->hidden, &microbatch->singles, SITE_HIDDEN);
    k->gelu_back(s->sum, s->hidden);
    rx_embed_back(pass, s->sum, l->distances, s->distances);
    rx_linear_backward(pass, &l->between, s->gap_states, s->sum, s->gap_states);
    k->range_max_back(dstates, s->gap_states, s->where_between, s->gaps);

    rx_mat dprojected = rx_pass_matrix(pass, s->mentions, 2 * s->sum.cols);
    k->zero(dprojected);
    for (size_t role = 0; role < 2; role++)
        k->scatter_add(rx_cols(dprojected, role * s->sum.cols, s->sum.cols), s->sum,
                       s->roles[role]);
    rx_linear_backward(pass, &l->mentions, s->features, dprojected, s->features);
    rx_embed_back(pass, type_feature(l, s), l->types, s->types);
    k->range_max_back(dstates, feature(s, INSIDE), s->where_inside, s->insides);
    k->zero(s->dropped);
    for (size_t end = FIRST; end <= LAST; end++)
        k->scatter_add(s->dropped, feature(s, end), s->ends[end]);
    rx_drop(pass, s->dropped, &microbatch->texts, SITE_STATES);
    k->copy(dstates, s->dropped, RX_ADD);
}

const rx_head rx_pairs = {sizeof(layers), "level head_size type_size ", .declare = declare,
                          .forward = forward, .backward = backward};
