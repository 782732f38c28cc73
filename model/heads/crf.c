/* A linear-chain CRF over BILOU tags (Lample et al. 2016), which finds mentions that do not
 * overlap. */
#include "model/kernels/bilou.h"
#include "model/layers/linear.h"
#include "model/network.h"

#include <math.h>

enum { SITE_STATES = 1 };

typedef struct {
    rx_linear output;
    rx_mat transitions;
} layers;

static void declare(rx_model *model)
{
    layers *l = model->mention_layers;
    size_t tags = rx_bilou_count(model->vocabulary.types.words.count);
    rx_initial initial = {RX_UNIFORM, 1 / sqrtf((float)model->state_size)};
    rx_output_layer_declare(&l->output, &model->params, "output", tags, model->state_size,
                            RX_ROW_A_TAG, initial, initial);
    rx_params_add(&model->params, &l->transitions, tags, tags, (rx_initial){RX_CONSTANT, 0},
                  RX_TAG_BY_TAG, "crf", "transitions");
}

static rx_chain chain_of(const layers *l, rx_pass *pass, const rx_microbatch *microbatch, rx_mat h)
{
    size_t longest = rx_sequences_longest(&microbatch->texts);
    return (rx_chain){rx_linear_forward(pass, &l->output, h), l->transitions,
                      microbatch->texts.staged,
                      rx_pass_floats(pass, pass->k->crf_scratch(l->transitions.rows, longest))};
}

/* A token has one tag, so of mentions that overlap it learns the first, and then the longest. */
static void tag_mentions(int32_t *tags, const rx_sentence *s, const rx_vocabulary *vocabulary)
{
    memset(tags, 0, s->n_tokens * sizeof *tags);
    for (uint32_t from = 0;;) {
        const rx_mention *next = NULL;
        for (const rx_mention *m = s->mentions; m < s->mentions + s->n_mentions; m++)
            if (m->tokens.begin >= from &&
                (!next || m->tokens.begin < next->tokens.begin ||
                 (m->tokens.begin == next->tokens.begin && m->tokens.end > next->tokens.end)))
                next = m;
        if (!next) return;
        size_t type = rx_vocabulary_type(vocabulary, next);
        uint32_t begin = next->tokens.begin, last = next->tokens.end - 1;
        for (uint32_t t = begin; type != RX_NO_ID && t <= last; t++)
            tags[t] = (int32_t)rx_bilou_tag(type, begin == last ? RX_UNIT
                                                  : t == begin  ? RX_BEGIN
                                                  : t == last   ? RX_LAST
                                                                : RX_INSIDE);
        from = last + 1;
    }
}

static rx_mat learn(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                    rx_mat states, rx_mat dstates, float scale)
{
    const layers *l = model->mention_layers;
    rx_ragged texts = microbatch->texts.host;
    int32_t *gold = RX_TAKE(&pass->host, int32_t, texts.rows);
    for (size_t i = 0; i < texts.count; i++)
        tag_mentions(gold + texts.start[i], microbatch->of_text[i]->sentence, &model->vocabulary);
    rx_mat h = rx_dropped_copy(pass, states, &microbatch->texts, SITE_STATES);
    rx_mat losses = rx_pass_matrix(pass, texts.count, 1);
    rx_chain chain = chain_of(l, pass, microbatch, h);
    pass->k->crf_loss(losses, rx_pass_gradient(pass, l->transitions), &chain,
                      rx_pass_ids(pass, gold, texts.rows), scale);
    rx_linear_backward(pass, &l->output, h, chain.emissions, h);
    rx_drop(pass, h, &microbatch->texts, SITE_STATES);
    pass->k->copy(dstates, h, RX_ADD);
    return losses;
}

/* A mention's score is the least of its tags' marginal probabilities. With the best path as the
 * gold, the loss's gradient at each of its tags is that probability less 1. */
static void find(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                 rx_mat states, rx_found *found)
{
    const layers *l = model->mention_layers;
    rx_ragged texts = microbatch->texts.host;
    rx_chain chain = chain_of(l, pass, microbatch, states);
    rx_mat path = rx_pass_matrix(pass, texts.rows, 1);
    pass->k->crf_decode(path, &chain);
    path = rx_pass_download(pass, path);
    int32_t *tags = RX_TAKE(&pass->host, int32_t, texts.rows);
    for (size_t t = 0; t < texts.rows; t++) tags[t] = (int32_t)path.data[t];

    rx_mat unused = rx_pass_block(pass, l->transitions.rows, l->transitions.cols);
    pass->k->zero(unused);
    chain = chain_of(l, pass, microbatch, states);
    pass->k->crf_loss(rx_pass_matrix(pass, texts.count, 1), unused, &chain,
                      rx_pass_ids(pass, tags, texts.rows), 1);
    rx_mat doubts = rx_pass_download(pass, chain.emissions);

    rx_found_mention *next = RX_TAKE(&pass->host, rx_found_mention, texts.rows);
    for (size_t i = 0; i < texts.count; i++) {
        found[i] = (rx_found){.mentions = next};
        for (uint32_t t = 0, row = (uint32_t)texts.start[i]; row < (uint32_t)texts.start[i + 1];
             t++, row++) {
            size_t tag = (size_t)tags[row];
            if (rx_bilou_is(tag, RX_BEGIN, RX_UNIT)) {
                *next++ = (rx_found_mention){{t, t}, (uint32_t)rx_bilou_type(tag), 1};
                found[i].count++;
            }
            if (!tag || !found[i].count) continue;
            next[-1].tokens.end = t + 1;
            next[-1].score = fmaxf(0, fminf(next[-1].score, 1 + rx_row(doubts, row)[tag]));
        }
    }
}

const rx_head rx_crf = {sizeof(layers), "", .declare = declare, .learn = learn, .find = find};
