/* The entity tagger, a BiLSTM-CRF (Lample et al. 2016). Its labels are the entity types. It spells
 * words in UTF-8 bytes, so no character is unknown to it. */
#include "model/kernels/bilou.h"
#include "model/layers/input.h"
#include "model/layers/lstm.h"
#include "model/network.h"

enum { BYTES = 256, LONGEST_SPELLING = 32 }; /* a longer word loses its middle */
enum { SITE_TEXT, SITE_STATES };

typedef struct {
    rx_mat bytes, transitions;
    rx_lstm speller, lstm;
    rx_linear output;
} layers;

typedef struct {
    rx_sequences words; /* as runs of bytes */
    int32_t *bytes, *ends[2];
    rx_mat letters, letter_states;
    rx_lstm_state speller, lstm;
    rx_embedding text;
    rx_mat h;
    rx_chain chain;
} state;

static void trim(rx_model_options *o)
{
    rx_options_without_annotations(o);
    o->two_pairs = o->mask = false;
    o->level = RX_SENTENCE_LEVEL;
}

static void declare(rx_model *model)
{
    const rx_model_options *o = &model->options;
    layers *l = model->layers;
    rx_params *p = &model->params;
    size_t tags = rx_bilou_count(model->vocabulary.labels.words.count), units = o->character_size;
    rx_params_add(p, &l->bytes, BYTES, units, (rx_initial){RX_UNIFORM, 1}, RX_FIXED, "bytes",
                  "weight");
    if (units) rx_lstm_declare(&l->speller, p, "speller", units, units, true);
    rx_lstm_declare(&l->lstm, p, "lstm", o->hidden, o->word_size + 2 * units + o->context_size,
                    true);
    rx_linear_declare(&l->output, p, "output", tags, 2 * o->hidden, true, 2 * o->hidden);
    rx_params_add(p, &l->transitions, tags, tags, (rx_initial){RX_CONSTANT, 0}, RX_FIXED, "crf",
                  "transitions");
}

static void list_bytes(state *s, rx_pass *pass, const rx_microbatch *microbatch)
{
    size_t rows = microbatch->tokens.host.rows, row = 0;
    int32_t *start = RX_TAKE(&pass->host, int32_t, rows + 1), count = start[0] = 0;
    s->bytes = RX_TAKE(&pass->host, int32_t, LONGEST_SPELLING * rows);
    for (int way = 0; way < 2; way++) s->ends[way] = RX_TAKE(&pass->host, int32_t, rows);
    for (const rx_example *e = microbatch->examples; e < microbatch->examples + microbatch->count;
         e++)
        for (size_t t = 0; t < e->sentence->n_tokens; t++) {
            rx_word word = e->sentence->tokens[t];
            size_t kept = rx_min(word.size, LONGEST_SPELLING);
            s->ends[1][row] = count;
            for (size_t i = 0; i < rx_max(kept, 1); i++)
                s->bytes[count++] = (uint8_t)word.text[i < kept / 2 ? i : word.size - kept + i];
            s->ends[0][row] = count - 1;
            start[++row] = count;
        }
    s->words = rx_pass_sequences(pass, start, rows, NULL);
}

/* Writes, for each token, the last state of each direction over its bytes. */
static void spell(const layers *l, rx_pass *pass, const rx_microbatch *microbatch, state *s,
                  rx_mat y)
{
    size_t units = l->bytes.cols;
    list_bytes(s, pass, microbatch);
    s->letters = rx_pass_matrix(pass, s->words.host.rows, units);
    s->letter_states = rx_pass_matrix(pass, s->words.host.rows, 2 * units);
    rx_embed(pass, s->letters, l->bytes, s->bytes);
    s->speller = rx_lstm_forward(pass, &l->speller, s->letter_states,
                                 rx_linear_forward(pass, &l->speller.input, s->letters), &s->words);
    for (size_t way = 0; way < 2; way++)
        rx_embed(pass, rx_cols(y, way * units, units),
                 rx_cols(s->letter_states, way * units, units), s->ends[way]);
}

static void spell_back(const layers *l, rx_pass *pass, const state *s, rx_mat dy)
{
    size_t units = l->bytes.cols;
    pass->k->zero(s->letter_states);
    for (size_t way = 0; way < 2; way++)
        pass->k->scatter_add(rx_cols(s->letter_states, way * units, units),
                             rx_cols(dy, way * units, units), s->ends[way]);
    rx_lstm_backward(pass, &l->speller, &s->speller, s->letter_states);
    rx_linear_backward(pass, &l->speller.input, s->letters, s->speller.gates, s->letters);
    rx_embed_back(pass, s->letters, l->bytes, s->bytes);
}

static rx_output forward(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch)
{
    const layers *l = model->layers;
    rx_ragged tokens = microbatch->tokens.host;
    size_t spelling = 2 * l->bytes.cols;
    rx_mat extra = rx_pass_matrix(pass, tokens.rows, spelling + microbatch->context.cols);
    state *s = RX_TAKE(&pass->host, state, 1);
    *s = (state){.text = {.tables = {model->words},
                          .ids = {microbatch->words},
                          .extra = extra,
                          .rows = &microbatch->tokens,
                          .number = SITE_TEXT,
                          .drop = true},
                 .h = rx_pass_matrix(pass, tokens.rows, 2 * model->options.hidden)};
    if (spelling) spell(l, pass, microbatch, s, extra);
    if (microbatch->context.cols)
        pass->k->copy(rx_cols(extra, spelling, microbatch->context.cols), microbatch->context,
                      RX_SET);
    rx_mat gates = rx_embedding_forward(pass, &s->text, &l->lstm.input);
    s->lstm = rx_lstm_forward(pass, &l->lstm, s->h, gates, &microbatch->tokens);
    rx_drop(pass, s->h, &microbatch->tokens, SITE_STATES);

    size_t longest = microbatch->examples[tokens.longest[0]].sentence->n_tokens;
    s->chain = (rx_chain){rx_linear_forward(pass, &l->output, s->h), l->transitions,
                          microbatch->tokens.staged,
                          rx_pass_floats(pass, pass->k->crf_scratch(l->transitions.rows, longest))};
    rx_output output = {.scores = rx_pass_matrix(pass, microbatch->count, 0), .state = s};
    if (!pass->training)
        pass->k->crf_decode(output.attention = rx_pass_matrix(pass, tokens.rows, 1), &s->chain);
    return output;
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
        size_t type = vocabulary->typed
                          ? rx_table_find(&vocabulary->labels, next->type.text, next->type.size)
                          : 0;
        assert(type != RX_NO_ID);
        uint32_t begin = next->tokens.begin, last = next->tokens.end - 1;
        for (uint32_t t = begin; t <= last; t++)
            tags[t] = (int32_t)rx_bilou_tag(type, begin == last ? RX_UNIT
                                                  : t == begin  ? RX_BEGIN
                                                  : t == last   ? RX_LAST
                                                                : RX_INSIDE);
        from = last + 1;
    }
}

static void loss(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                 rx_output output, rx_mat losses, float scale)
{
    const state *s = output.state;
    rx_ragged tokens = microbatch->tokens.host;
    int32_t *gold = RX_TAKE(&pass->host, int32_t, tokens.rows);
    for (size_t i = 0; i < microbatch->count; i++)
        tag_mentions(gold + tokens.start[i], microbatch->examples[i].sentence, &model->vocabulary);
    pass->k->crf_loss(losses, rx_pass_gradient(pass, s->chain.transitions), &s->chain,
                      rx_pass_ids(pass, gold, tokens.rows), scale);
}

static void backward(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                     rx_output output)
{
    const layers *l = model->layers;
    const state *s = output.state;
    rx_linear_backward(pass, &l->output, s->h, s->chain.emissions, s->h);
    rx_drop(pass, s->h, &microbatch->tokens, SITE_STATES);
    rx_lstm_backward(pass, &l->lstm, &s->lstm, s->h);
    rx_mat dextra = rx_embedding_backward(pass, &s->text, &l->lstm.input, s->lstm.gates);
    if (l->bytes.cols) spell_back(l, pass, s, dextra);
}

const rx_architecture rx_tagger = {sizeof(layers), trim,     declare,
                                   forward,        backward, .tag_loss = loss};
