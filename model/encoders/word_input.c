#include "model/encoders/word_input.h"

enum { SITE_TEXT };
enum { SLOTS = 4, MISSING = 2 * RX_MOST_OFFSET + 1 }; /* entities of two pairs; the row for none */
/* Words are spelt in UTF-8 bytes, so no character is unknown. A longer word loses its middle. */
enum { BYTES = 256, LONGEST_SPELLING = 32 };

typedef struct rx_word_input_state {
    rx_embedding text;
    int32_t *slot_ids;
    rx_weighing slots;
    rx_sequences words; /* as runs of bytes */
    int32_t *bytes, *ends[2];
    rx_mat letters, letter_states;
    rx_lstm_state speller;
} state;

void rx_word_input_declare(rx_word_input *input, rx_model *model, unsigned reads)
{
    const rx_model_options *o = &model->options;
    const rx_initial unit = {RX_UNIFORM, 1}, normal = {RX_NORMAL, 1};
    rx_params *p = &model->params;
    size_t tags = model->vocabulary.tags.words.count;
    size_t distance = reads & RX_READS_POSITIONS ? o->position_size : 0,
           slot = o->two_pairs ? distance : 0;
    size_t units = reads & RX_READS_SPELLING ? o->character_size : 0;
    input->reads = reads;
    rx_params_add_sparse(p, &model->words, model->vocabulary.words.words.count, o->word_size, unit,
                         RX_ROW_A_STRING, "words");
    for (int i = 0; i < 2; i++)
        if (reads & RX_READS_TAGS)
            rx_params_add(p, &input->tables[i], tags, i ? o->ner_size : o->pos_size, unit,
                          RX_ROW_A_STRING, i ? "ner" : "pos", "weight");
        else
            rx_params_add(p, &input->tables[i], MISSING, distance - slot, normal, RX_FIXED,
                          i ? "to_tail" : "to_head", "weight");
    rx_params_add(p, &input->slots, (size_t)SLOTS * (MISSING + 1), slot, normal, RX_FIXED,
                  "to_entities", "weight");
    rx_params_add(p, &input->a, 1, slot, (rx_initial){RX_CONSTANT, 0}, RX_FIXED, "to_entities",
                  "a");
    rx_params_add(p, &input->bytes, BYTES, units, unit, RX_FIXED, "bytes", "weight");
    if (units) rx_lstm_declare(&input->speller, p, "speller", units, units, true);
    input->width = o->word_size + input->tables[0].cols + input->tables[1].cols + SLOTS * slot +
                   2 * units + o->context_size;
}

/* Returns each token's four weighted position embeddings, side by side. */
static rx_mat place_two_pairs(const rx_word_input *l, rx_pass *pass,
                              const rx_microbatch *microbatch, state *s)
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
    s->slots = (rx_weighing){.h = rx_pass_block(pass, SLOTS * rows, l->slots.cols),
                             .x = rx_pass_block(pass, SLOTS * rows, l->slots.cols),
                             .runs = rx_pass_sequences(pass, start, rows, NULL).staged};
    rx_embed(pass, s->slots.h, l->slots, s->slot_ids);
    rx_weighing_forward(pass, &s->slots, l->a);
    return rx_mat_of(s->slots.x.data, rows, SLOTS * l->slots.cols);
}

static void place_two_pairs_back(const rx_word_input *l, rx_pass *pass, const state *s,
                                 rx_mat dplaces)
{
    pass->k->copy(rx_mat_of(s->slots.x.data, dplaces.rows, dplaces.cols), dplaces, RX_SET);
    rx_weighing_backward(pass, &s->slots, l->a);
    rx_embed_back(pass, s->slots.x, l->slots, s->slot_ids);
}

static void list_bytes(state *s, rx_pass *pass, const rx_microbatch *microbatch)
{
    size_t rows = microbatch->texts.host.rows, row = 0;
    int32_t *start = RX_TAKE(&pass->host, int32_t, rows + 1), count = start[0] = 0;
    s->bytes = RX_TAKE(&pass->host, int32_t, LONGEST_SPELLING * rows);
    for (int way = 0; way < 2; way++) s->ends[way] = RX_TAKE(&pass->host, int32_t, rows);
    for (size_t text = 0; text < microbatch->texts.host.count; text++)
        for (size_t t = 0; t < microbatch->of_text[text]->sentence->n_tokens; t++) {
            rx_word word = microbatch->of_text[text]->sentence->tokens[t];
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
static void spell(const rx_word_input *l, rx_pass *pass, const rx_microbatch *microbatch, state *s,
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

static void spell_back(const rx_word_input *l, rx_pass *pass, const state *s, rx_mat dy)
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

rx_mat rx_word_input_forward(rx_word_input_state **saved, const rx_model *model, rx_pass *pass,
                             const rx_microbatch *microbatch, const rx_word_input *input,
                             const rx_linear *first)
{
    const rx_microbatch *m = microbatch;
    bool tags = input->reads & RX_READS_TAGS;
    state *s = *saved = RX_TAKE(&pass->host, state, 1);
    s->text = (rx_embedding){
        .tables = {model->words, input->tables[0], input->tables[1]},
        .ids = {m->words, tags ? m->pos : m->offsets[0], tags ? m->ner : m->offsets[1]},
        .extra = input->slots.cols ? place_two_pairs(input, pass, m, s) : m->context,
        .rows = &m->texts,
        .number = SITE_TEXT,
        .drop = input->reads & RX_DROPS_INPUT};
    size_t spelling = 2 * input->bytes.cols;
    if (spelling) {
        s->text.extra = rx_pass_matrix(pass, m->texts.host.rows, spelling + m->context.cols);
        spell(input, pass, m, s, s->text.extra);
        if (m->context.cols)
            pass->k->copy(rx_cols(s->text.extra, spelling, m->context.cols), m->context, RX_SET);
    }
    return rx_embedding_forward(pass, &s->text, first);
}

void rx_word_input_backward(rx_word_input_state *saved, rx_pass *pass, const rx_word_input *input,
                            const rx_linear *first, rx_mat dy)
{
    rx_mat dextra = rx_embedding_backward(pass, &saved->text, first, dy);
    if (input->slots.cols) place_two_pairs_back(input, pass, saved, dextra);
    if (input->bytes.cols) spell_back(input, pass, saved, dextra);
}
