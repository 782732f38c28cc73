/* Runs an encoder and its heads over one microbatch. */
#include "model/network.h"

#include "base/random.h"
#include "model/layers/bag_attention.h"
#include "model/layers/wide.h"

/* Counters under a text's key that no dropout site reaches. */
#define PAIR_KEYS (UINT64_C(1) << 60)

static void to_scores(const rx_model *model, rx_mat outputs)
{
    if (model->loss == RX_SOFTMAX_LOSS) model->k->softmax_rows(outputs);
    if (model->loss == RX_SIGMOID_LOSS) model->k->sigmoid_rows(outputs);
}

rx_output rx_network_score(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch)
{
    rx_states states = model->network.encoder->forward(model, pass, microbatch);
    rx_output output = model->network.pair_head->forward(model, pass, microbatch, states.words);
    if (model->wide.cols) rx_wide_mix(model, pass, microbatch, output.scores);
    to_scores(model, output.scores);
    return output;
}

int rx_found_by_place(const void *a, const void *b)
{
    rx_span x = ((const rx_found_mention *)a)->tokens, y = ((const rx_found_mention *)b)->tokens;
    return x.begin != y.begin ? (int)x.begin - (int)y.begin : (int)x.end - (int)y.end;
}

static size_t ordered_pairs(size_t mentions)
{
    return mentions < 2 || mentions > RX_MOST_MENTIONS ? 0 : mentions * (mentions - 1);
}

void rx_pair_in_both_orders(rx_sentence *s, rx_arena *arena)
{
    s->n_pairs = ordered_pairs(s->n_mentions);
    s->pairs = RX_TAKE(arena, rx_pair, s->n_pairs);
    for (size_t p = 0; p < s->n_pairs; p++) {
        uint32_t head = (uint32_t)(p / (s->n_mentions - 1)),
                 other = (uint32_t)(p % (s->n_mentions - 1));
        s->pairs[p] = (rx_pair){.head = head, .tail = other + (other >= head)};
    }
}

/* The microbatch's texts again, with an example for each ordered pair of these sentences' mentions.
 * The sentences' own pairs are replaced. It has none of the arrays by token of an example. */
static rx_microbatch pair_up(rx_pass *pass, const rx_microbatch *microbatch, rx_sentence *sentences)
{
    rx_microbatch pairs = {.texts = microbatch->texts};
    for (size_t i = 0; i < microbatch->count; i++)
        pairs.count += ordered_pairs(sentences[i].n_mentions);
    rx_example *examples = RX_TAKE(&pass->host, rx_example, pairs.count);
    uint64_t *keys = RX_TAKE(&pass->host, uint64_t, pairs.count);
    int32_t *start = RX_TAKE(&pass->host, int32_t, pairs.count + 1), next = start[0] = 0;
    pairs.text_of = RX_TAKE(&pass->host, int32_t, pairs.count);
    pairs.examples = examples;
    for (size_t i = 0; i < microbatch->count; i++) {
        rx_sentence *s = &sentences[i];
        rx_pair_in_both_orders(s, &pass->host);
        for (size_t p = 0; p < s->n_pairs; p++, next++) {
            examples[next] = (rx_example){.sentence = s, .pair = p};
            keys[next] = pass->training ? rx_random(microbatch->examples[i].key, PAIR_KEYS, p) : 0;
            pairs.text_of[next] = microbatch->text_of[i];
            start[next + 1] = next + 1;
        }
    }
    if (pass->training && pairs.count)
        pairs.singles = rx_pass_sequences(pass, start, pairs.count,
                                          pass->k->stage(keys, pairs.count * sizeof *keys));
    return pairs;
}

static void score_found(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                        rx_mat states, rx_found *found)
{
    rx_sentence *sentences = RX_TAKE(&pass->host, rx_sentence, microbatch->count);
    for (size_t i = 0; i < microbatch->count; i++) {
        rx_mention *mentions = RX_TAKE(&pass->host, rx_mention, found[i].count);
        sentences[i] = (rx_sentence){.n_mentions = found[i].count, .mentions = mentions};
        for (size_t m = 0; m < found[i].count; m++)
            mentions[m] =
                (rx_mention){found[i].mentions[m].tokens,
                             .type = rx_word_of(
                                 model->vocabulary.types.words.at[found[i].mentions[m].type].text)};
    }
    rx_microbatch pairs = pair_up(pass, microbatch, sentences);
    if (!pairs.count) return;
    rx_mat outputs = model->network.pair_head->forward(model, pass, &pairs, states).scores;
    to_scores(model, outputs);
    rx_mat dense = rx_pass_block(pass, outputs.rows, outputs.cols);
    pass->k->copy(dense, outputs, RX_SET);
    float *scores = rx_pass_download(pass, dense).data;
    for (size_t i = 0; i < microbatch->count; scores += sentences[i++].n_pairs * dense.cols)
        found[i].scores = sentences[i].n_pairs ? scores : NULL;
}

void rx_network_find(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                     rx_found *found)
{
    rx_states states = model->network.encoder->forward(model, pass, microbatch);
    model->network.mention_head->find(model, pass, microbatch, states.words, found);
    if (model->network.pair_head) score_found(model, pass, microbatch, states.words, found);
}

/* One row for each bag, or without bags for each example. */
static rx_mat given_targets(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch)
{
    rx_ragged bags = microbatch->bags.host;
    rx_mat targets = rx_pass_host_zeros(pass, bags.count ? bags.count : microbatch->count,
                                        rx_vocabulary_classes(&model->vocabulary));
    for (size_t i = 0; i < targets.rows; i++) {
        const rx_example *e = microbatch->examples + (bags.count ? (size_t)bags.start[i] : i);
        for (size_t t = 0; t < e->n_targets; t++)
            rx_row(targets, i)[rx_example_output(e, &model->vocabulary, e->targets[t])] = 1;
    }
    return targets;
}

static void mark_relation(rx_mat targets, size_t mentions, uint32_t head, uint32_t tail,
                          uint32_t class, bool has_negative)
{
    if (head == tail) return;
    float *row = rx_row(targets, head * (mentions - 1) + tail - (tail > head));
    if (has_negative) row[0] = 0;
    row[class] = 1;
}

/* The targets of a sentence's ordered pairs, from the relations that it lists. */
static void list_targets(rx_mat targets, const rx_sentence *s, const rx_vocabulary *v)
{
    for (size_t i = 0; v->has_negative && i < targets.rows; i++) *rx_row(targets, i) = 1;
    for (const rx_pair *p = s->pairs; targets.rows && p < s->pairs + s->n_pairs; p++)
        for (const rx_label *l = p->labels; l < p->labels + p->n_labels; l++) {
            uint32_t class = rx_table_find(&v->labels, l->name.text, l->name.size);
            if (class == RX_NO_ID || class < v->has_negative) continue;
            bool both = rx_table_find(&v->symmetric, l->name.text, l->name.size) != RX_NO_ID;
            if (both || !l->reversed)
                mark_relation(targets, s->n_mentions, p->head, p->tail, class, v->has_negative);
            if (both || l->reversed)
                mark_relation(targets, s->n_mentions, p->tail, p->head, class, v->has_negative);
        }
}

/* `targets` is on the host. Returns a column of losses. */
static rx_mat learn_pairs(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                          rx_mat targets, rx_mat states, rx_mat dstates, float scale)
{
    const rx_kernels *k = pass->k;
    rx_output output = model->network.pair_head->forward(model, pass, microbatch, states);
    rx_mat losses = rx_pass_matrix(pass, targets.rows, 1), scores = output.scores;
    rx_bag_attention bags = {&microbatch->bags, .logits = scores};
    if (microbatch->bags.host.count) scores = rx_bag_attention_forward(pass, &bags, targets);
    (model->loss == RX_SOFTMAX_LOSS  ? k->cross_entropy
     : model->loss == RX_MARGIN_LOSS ? k->margin_loss
                                     : k->sigmoid_loss)(
        losses, scores, rx_pass_values(pass, targets.data, targets.rows, targets.cols), scale);
    if (microbatch->bags.host.count) rx_bag_attention_backward(pass, &bags, scores);
    model->network.pair_head->backward(model, pass, microbatch, output, dstates);
    return losses;
}

/* For a model that finds its own mentions: learns all ordered pairs of the gold ones. */
static rx_mat learn_all_pairs(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                              rx_mat states, rx_mat dstates, float scale)
{
    rx_sentence *sentences = RX_TAKE(&pass->host, rx_sentence, microbatch->count);
    for (size_t i = 0; i < microbatch->count; i++) sentences[i] = *microbatch->examples[i].sentence;
    rx_microbatch pairs = pair_up(pass, microbatch, sentences);
    if (!pairs.count) return (rx_mat){0};
    rx_mat targets =
        rx_pass_host_zeros(pass, pairs.count, rx_vocabulary_classes(&model->vocabulary));
    for (size_t i = 0, first = 0; i < microbatch->count; first += sentences[i++].n_pairs)
        list_targets(rx_rows(targets, first, sentences[i].n_pairs),
                     microbatch->examples[i].sentence, &model->vocabulary);
    return learn_pairs(model, pass, &pairs, targets, states, dstates, scale);
}

float rx_network_learn(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                       float scale)
{
    const rx_network *n = &model->network;
    rx_states states = n->encoder->forward(model, pass, microbatch);
    rx_mat dstates = rx_pass_matrix(pass, states.words.rows, states.words.cols), losses[2] = {0};
    pass->k->zero(dstates);
    if (n->mention_head)
        losses[0] = n->mention_head->learn(model, pass, microbatch, states.words, dstates, scale);
    if (n->pair_head)
        losses[1] =
            n->mention_head
                ? learn_all_pairs(model, pass, microbatch, states.words, dstates, scale)
                : learn_pairs(model, pass, microbatch, given_targets(model, pass, microbatch),
                              states.words, dstates, scale);
    n->encoder->backward(model, pass, microbatch, states.saved, dstates);

    double sum = 0;
    for (size_t head = 0; head < RX_COUNT(losses); head++) {
        rx_mat host = rx_pass_download(pass, losses[head]);
        for (size_t i = 0; i < host.rows; i++) sum += host.data[i];
    }
    return (float)sum;
}
