/* Finds mentions, nested ones too, by giving every span a type or none (Eberts and Ulges 2020).
 *
 * Each word's state is projected three times. A span's hidden layer is the sum of its first word's
 * first projection, its last word's second, the maximum of the third over its words, and an
 * embedding of its width. So the cost of a span does not depend on the size of the states. */
#include "model/layers/linear.h"
#include "model/network.h"

#include <math.h>
#include <stdlib.h>

enum { SITE_STATES = 1 };
enum { FIRST, LAST, INSIDE, PROJECTIONS };
enum { BLOCK = 512 }; /* spans at a time, whose hidden layers stay in the cache */

typedef struct {
    rx_linear words, output; /* the latter's first output means no entity */
    rx_mat widths;
} layers;

/* All spans, by text, first word and width. The arrays are on the host. */
typedef struct {
    size_t count;
    int32_t *rows[2]; /* of the FIRST and LAST words */
    int32_t *ranges, *widths;
    int32_t *from_word; /* by word, and one more: the first span that starts there */
} span_list;

static void declare(rx_model *model)
{
    layers *l = model->mention_layers;
    rx_params *p = &model->params;
    size_t size = model->options.head_size, states = model->state_size;
    rx_linear_declare(&l->words, p, "spans.words", PROJECTIONS * size, states, true,
                      PROJECTIONS * states);
    rx_params_add(p, &l->widths, rx_max(1, model->options.longest_span), size,
                  (rx_initial){RX_NORMAL, 0.1F}, RX_FIXED, "spans", "widths");
    rx_output_layer_declare(&l->output, p, "spans.output", 1 + model->vocabulary.types.words.count,
                            size, RX_ROW_A_TYPE, (rx_initial){RX_UNIFORM, 1 / sqrtf((float)size)},
                            (rx_initial){RX_CONSTANT, 0});
}

static span_list list_spans(rx_pass *pass, rx_ragged texts, size_t longest)
{
    size_t most = texts.rows * longest;
    span_list s = {0,
                   {RX_TAKE(&pass->host, int32_t, most), RX_TAKE(&pass->host, int32_t, most)},
                   RX_TAKE(&pass->host, int32_t, 2 * most),
                   RX_TAKE(&pass->host, int32_t, most),
                   RX_TAKE(&pass->host, int32_t, texts.rows + 1)};
    for (const int32_t *start = texts.start; start < texts.start + texts.count; start++)
        for (int32_t first = start[0]; first < start[1]; first++) {
            s.from_word[first] = (int32_t)s.count;
            for (int32_t last = first; last < start[1] && (size_t)(last - first) < longest;
                 last++, s.count++) {
                s.ranges[2 * s.count] = s.rows[FIRST][s.count] = first;
                s.ranges[2 * s.count + 1] = 1 + (s.rows[LAST][s.count] = last);
                s.widths[s.count] = last - first;
            }
        }
    s.from_word[texts.rows] = (int32_t)s.count;
    return s;
}

static rx_mat projection(rx_mat all, size_t which)
{
    return rx_cols(all, which * all.cols / PROJECTIONS, all.cols / PROJECTIONS);
}

/* The activations of a run of spans. */
typedef struct {
    size_t first;
    const int32_t *ranges; /* staged */
    rx_mat sum, where, hidden;
} block;

static block classify(const layers *l, rx_pass *pass, rx_mat logits, rx_mat projected,
                      const span_list *s, size_t first)
{
    const rx_kernels *k = pass->k;
    size_t count = logits.rows, size = l->widths.cols;
    block b = {first, rx_pass_ids(pass, s->ranges + 2 * first, 2 * count),
               rx_pass_matrix(pass, count, size),
               .where = rx_pass_matrix(pass, count, pass->training ? size : 0)};
    b.hidden = pass->training ? rx_pass_matrix(pass, count, size) : b.sum;
    rx_embed(pass, b.sum, l->widths, s->widths + first);
    for (size_t end = FIRST; end <= LAST; end++)
        k->gather(b.sum, projection(projected, end), rx_pass_ids(pass, s->rows[end] + first, count),
                  1, RX_ADD);
    k->range_max(b.sum, b.where, projection(projected, INSIDE), b.ranges, RX_ADD);
    k->gelu(b.hidden, b.sum, pass->training);
    k->project(logits, b.hidden, &l->output);
    return b;
}

static void classify_back(const layers *l, rx_pass *pass, rx_mat dprojected, rx_mat dlogits,
                          const span_list *s, const block *b)
{
    const rx_kernels *k = pass->k;
    rx_linear_backward(pass, &l->output, b->hidden, dlogits, b->hidden);
    k->gelu_back(b->sum, b->hidden);
    rx_embed_back(pass, b->sum, l->widths, s->widths + b->first);
    for (size_t end = FIRST; end <= LAST; end++)
        k->scatter_add(projection(dprojected, end), b->sum, s->rows[end] + b->first);
    k->range_max_back(projection(dprojected, INSIDE), b->sum, b->where, b->ranges);
}

static size_t block_size(const rx_pass *pass, const span_list *s)
{
    return pass->k->device ? s->count : BLOCK;
}

/* On the host. A span that is several mentions learns the type of the first. */
static rx_mat span_targets(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                           const span_list *spans)
{
    const layers *l = model->mention_layers;
    rx_mat targets = rx_pass_host_zeros(pass, spans->count, l->output.w.rows);
    for (size_t i = 0; i < spans->count; i++) *rx_row(targets, i) = 1;
    for (size_t text = 0; text < microbatch->texts.host.count; text++) {
        const rx_sentence *s = microbatch->of_text[text]->sentence;
        const int32_t *from_word = spans->from_word + microbatch->texts.host.start[text];
        for (const rx_mention *m = s->mentions; m < s->mentions + s->n_mentions; m++) {
            uint32_t type = rx_vocabulary_type(&model->vocabulary, m),
                     more = m->tokens.end - 1 - m->tokens.begin;
            if (type == RX_NO_ID || more >= l->widths.rows) continue;
            float *row = rx_row(targets, (size_t)from_word[m->tokens.begin] + more);
            row[1 + type] += row[0];
            row[0] = 0;
        }
    }
    return targets;
}

static rx_mat learn(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                    rx_mat states, rx_mat dstates, float scale)
{
    const layers *l = model->mention_layers;
    span_list spans = list_spans(pass, microbatch->texts.host, l->widths.rows);
    rx_mat targets = span_targets(model, pass, microbatch, &spans);
    targets = rx_pass_values(pass, targets.data, targets.rows, targets.cols);
    rx_mat h = rx_dropped_copy(pass, states, &microbatch->texts, SITE_STATES);
    rx_mat projected = rx_linear_forward(pass, &l->words, h);
    rx_mat dprojected = rx_pass_matrix(pass, projected.rows, projected.cols);
    rx_mat losses = rx_pass_matrix(pass, spans.count, 1);
    pass->k->zero(dprojected);
    for (size_t first = 0, count; first < spans.count; first += count) {
        rx_arena mark = pass->device;
        count = rx_min(block_size(pass, &spans), spans.count - first);
        rx_mat logits = rx_pass_matrix(pass, count, targets.cols);
        block b = classify(l, pass, logits, projected, &spans, first);
        pass->k->cross_entropy(rx_rows(losses, first, count), logits,
                               rx_rows(targets, first, count), scale);
        classify_back(l, pass, dprojected, logits, &spans, &b);
        rx_arena_rewind(&pass->device, &mark);
    }
    rx_linear_backward(pass, &l->words, h, dprojected, h);
    rx_drop(pass, h, &microbatch->texts, SITE_STATES);
    pass->k->copy(dstates, h, RX_ADD);
    return losses;
}

static int by_score(const void *a, const void *b)
{
    float x = ((const rx_found_mention *)a)->score, y = ((const rx_found_mention *)b)->score;
    return x != y ? (x < y) - (x > y) : rx_found_by_place(a, b);
}

/* Of mentions that overlap, keeps the one with the highest score. */
static void flatten(rx_found *found, rx_pass *pass, size_t words)
{
    bool *taken = memset(RX_TAKE(&pass->host, bool, words), 0, words);
    size_t kept = 0;
    qsort(found->mentions, found->count, sizeof *found->mentions, by_score);
    for (size_t i = 0; i < found->count; i++) {
        rx_span span = found->mentions[i].tokens;
        if (memchr(taken + span.begin, true, span.end - span.begin)) continue;
        memset(taken + span.begin, true, span.end - span.begin);
        found->mentions[kept++] = found->mentions[i];
    }
    qsort(found->mentions, found->count = kept, sizeof *found->mentions, rx_found_by_place);
}

/* A span is a mention if that is more likely than not, and then has its likeliest type. */
static void find(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                 rx_mat states, rx_found *found)
{
    const layers *l = model->mention_layers;
    rx_ragged texts = microbatch->texts.host;
    span_list spans = list_spans(pass, texts, l->widths.rows);
    rx_mat projected = rx_linear_forward(pass, &l->words, states);
    rx_mat scores = rx_pass_block(pass, spans.count, l->output.w.rows);
    for (size_t first = 0, count; first < spans.count; first += count) {
        rx_arena mark = pass->device;
        count = rx_min(block_size(pass, &spans), spans.count - first);
        classify(l, pass, rx_rows(scores, first, count), projected, &spans, first);
        rx_arena_rewind(&pass->device, &mark);
    }
    pass->k->softmax_rows(scores);
    scores = rx_pass_download(pass, scores);

    rx_found_mention *room = RX_TAKE(&pass->host, rx_found_mention, spans.count);
    for (size_t text = 0; text < texts.count; room += found[text++].count) {
        int32_t start = texts.start[text], end = texts.start[text + 1];
        found[text] = (rx_found){.mentions = room};
        for (int32_t i = spans.from_word[start]; i < spans.from_word[end]; i++) {
            const float *types = rx_row(scores, (size_t)i) + 1;
            if (!(types[-1] < 0.5F)) continue;
            uint32_t best = 0;
            for (uint32_t type = 1; type + 1 < scores.cols; type++)
                if (types[type] > types[best]) best = type;
            rx_span span = {(uint32_t)(spans.rows[FIRST][i] - start),
                            (uint32_t)(spans.rows[LAST][i] + 1 - start)};
            room[found[text].count++] = (rx_found_mention){span, best, types[best]};
        }
        if (!model->options.nested) flatten(&found[text], pass, (size_t)(end - start));
    }
}

const rx_head rx_spans = {sizeof(layers), "head_size longest_span nested ", .declare = declare,
                          .learn = learn, .find = find};
