#include "model/predict/answers.h"

#include "base/guard.h"

#include <stdlib.h>

#define RX_OPTION_OWNER rx_answer_options
const rx_option rx_answer_option_table[] = {RX_ANSWER_OPTIONS(RX_OPTION_ROW){0}};

/* What a line says about one example. */
typedef struct {
    rx_word id;
    uint64_t number;
    rx_mention head, tail;
    size_t n_tokens; /* 0 without --attention */
    const rx_word *tokens;
    const float *attention;
} witness;

struct rx_bag_note {
    const witness *first;
    struct evidence {
        const witness *witness;
        float mean;
    } * evidence; /* by class */
    size_t sentences;
};

static json_object *text_json(rx_word word)
{
    return json_object_new_string_len(word.text, (int)word.size);
}

static json_object *score_json(float score)
{
    json_object *number = json_object_new_double(score);
    if (number) json_object_set_serializer(number, json_object_double_to_json_string, "%.7g", NULL);
    return number;
}

static json_object *id_json(rx_word id, uint64_t number)
{
    return id.text ? text_json(id) : json_object_new_uint64(number);
}

static json_object *add(json_object *object, const char *key, json_object *value)
{
    json_object_object_add_ex(object, key, value,
                              JSON_C_OBJECT_ADD_KEY_IS_NEW | JSON_C_OBJECT_KEY_IS_CONSTANT);
    return value;
}

static json_object *mention_json(const rx_mention *m)
{
    json_object *object = json_object_new_object();
    if (m->name.text) add(object, "name", text_json(m->name));
    json_object *pos = add(object, "pos", json_object_new_array_ext(2));
    json_object_array_add(pos, json_object_new_int64(m->given.begin));
    json_object_array_add(pos, json_object_new_int64(m->given.end));
    if (m->entity.text) add(object, "id", text_json(m->entity));
    if (m->type.text) add(object, "type", text_json(m->type));
    return object;
}

/* The classes that run from the line's head to its tail or, if `inverse`, the other way. */
static void add_classes(json_object *line, const rx_answers *a, const float *scores, bool turned,
                        bool inverse)
{
    const rx_ensemble *p = a->ensemble;
    json_object *relations =
        add(line, inverse ? "inverse_relations" : "relations", json_object_new_array_ext(1));
    json_object *by_label = a->options.scores ? add(line, inverse ? "inverse_scores" : "scores",
                                                    json_object_new_object())
                                              : NULL;
    for (size_t c = 0; c < p->classes; c++) {
        rx_label label = p->labels[c];
        if (inverse != (c >= p->vocabulary->has_negative && label.reversed != turned)) continue;
        if (rx_ensemble_reports(p, scores, c))
            json_object_array_add(relations, text_json(label.name));
        if (by_label) add(by_label, label.name.text, score_json(rx_ensemble_mean(p, scores, c)));
    }
}

/* `named` gives the line its id, and `shown` everything else. */
static json_object *line_of(const rx_answers *a, const witness *named, const witness *shown,
                            const float *scores, size_t best)
{
    const rx_ensemble *p = a->ensemble;
    bool turned = p->labels[best].reversed;
    json_object *line = json_object_new_object();
    add(line, "id", id_json(named->id, named->number));
    add(line, "h", mention_json(turned ? &shown->tail : &shown->head));
    add(line, "t", mention_json(turned ? &shown->head : &shown->tail));
    add(line, "relation", text_json(p->labels[best].name));
    add(line, "score", score_json(rx_ensemble_mean(p, scores, best)));
    add_classes(line, a, scores, turned, false);
    if (p->vocabulary->inverse) add_classes(line, a, scores, turned, true);
    if (!shown->n_tokens) return line;
    json_object *tokens = add(line, "token", json_object_new_array());
    json_object *weights = add(line, "attention", json_object_new_array());
    for (size_t t = 0; t < shown->n_tokens; t++) {
        json_object_array_add(tokens, text_json(shown->tokens[t]));
        json_object_array_add(weights, score_json(shown->attention[t]));
    }
    return line;
}

static rx_status write_error(const rx_answers *a, FILE *out, const rx_sentence *s, rx_error *err)
{
    rx_error said;
    rx_error_set(&said, NULL, 0, "%s:%zu: %s", a->input, s->line, s->error);
    json_object *line = json_object_new_object();
    add(line, "id", id_json(s->id, s->number));
    add(line, "error", json_object_new_string(said.cause));
    return rx_json_put_line(out, line, err);
}

static witness witness_of(const rx_sentence *s, size_t pair, const float *attention)
{
    return (witness){s->id,
                     s->number,
                     s->mentions[s->pairs[pair].head],
                     s->mentions[s->pairs[pair].tail],
                     attention ? s->n_tokens : 0,
                     s->tokens,
                     attention};
}

/* A tagger's answer is a record in SpERT's form, which a relation model can read. */
static json_object *entities_line(const rx_sentence *s)
{
    json_object *line = json_object_new_object();
    add(line, "id", id_json(s->id, s->number));
    json_object *words = s->text.text ? add(line, "text", text_json(s->text))
                                      : add(line, "tokens", json_object_new_array());
    for (size_t t = 0; !s->text.text && t < s->n_tokens; t++)
        json_object_array_add(words, text_json(s->tokens[t]));
    json_object *entities = add(line, "entities", json_object_new_array());
    for (const rx_mention *m = s->mentions; m < s->mentions + s->n_mentions; m++) {
        json_object *entity = json_object_new_object();
        add(entity, "name", text_json(m->name));
        add(entity, "start", json_object_new_int64(m->given.begin));
        add(entity, "end", json_object_new_int64(m->given.end));
        if (m->type.text) add(entity, "type", text_json(m->type));
        json_object_array_add(entities, entity);
    }
    return line;
}

static rx_status write_sentences(const rx_answers *a, FILE *out, const rx_batch *batch,
                                 rx_error *err)
{
    size_t i = 0;
    for (const rx_sentence *s = batch->sentences; s < batch->sentences + batch->n_sentences; s++) {
        if (s->error) RX_TRY(write_error(a, out, s, err));
        if (!s->error && !batch->scores) RX_TRY(rx_json_put_line(out, entities_line(s), err));
        for (size_t pair = 0; !s->error && batch->scores && pair < s->n_pairs; pair++, i++) {
            const float *scores = batch->scores + i * a->ensemble->width;
            witness w = witness_of(s, pair, batch->attention ? batch->attention[i] : NULL);
            size_t best = rx_ensemble_best(a->ensemble, scores, RX_SENTENCE_LEVEL);
            RX_TRY(rx_json_put_line(out, line_of(a, &w, &w, scores, best), err));
        }
    }
    return RX_OK;
}

/* A tagger's mentions have no ids, so each of their pairs is a bag of its own. */
static bool by_sentence(const rx_answers *a)
{
    return a->level == RX_SENTENCE_LEVEL || rx_ensemble_taggers(a->ensemble);
}

/* What passes between processes: at sentence level the lines; at bag level the scores, and then
 * any attention weights. */
static rx_status write_product(FILE *out, const void *answers, rx_batch *batch, rx_error *err)
{
    const rx_answers *a = answers;
    if (by_sentence(a)) return write_sentences(a, out, batch, err);
    fwrite(batch->product.data, 1, batch->product.size, out);
    size_t i = 0;
    for (const rx_sentence *s = batch->sentences; batch->attention && i < batch->n_examples; s++)
        for (size_t pair = 0; !s->error && pair < s->n_pairs; pair++)
            fwrite(batch->attention[i++], sizeof(float), s->n_tokens, out);
    return RX_OK;
}

static rx_status produce(const void *answers, rx_batch *batch, rx_error *err)
{
    return rx_batch_print(batch, write_product, answers, err);
}

void rx_answers_connect(rx_answers *answers, rx_stream_options *stream)
{
    answers->bags.ensemble = answers->ensemble;
    stream->attention = answers->options.attention;
    stream->parse_all = !by_sentence(answers);
    stream->produce = produce;
    stream->context = answers;
}

static void keep_word(rx_word *word, rx_arena *arena)
{
    if (word->text) word->text = rx_arena_text(arena, word->text, word->size);
}

static void keep_mention(rx_mention *m, rx_arena *arena)
{
    keep_word(&m->name, arena);
    keep_word(&m->entity, arena);
    keep_word(&m->type, arena);
}

/* A copy that outlives its batch. */
static const witness *keep(witness w, rx_arena *arena)
{
    keep_word(&w.id, arena);
    keep_mention(&w.head, arena);
    keep_mention(&w.tail, arena);
    rx_word *tokens = RX_TAKE(arena, rx_word, w.n_tokens);
    float *attention = RX_TAKE(arena, float, w.n_tokens);
    for (size_t t = 0; t < w.n_tokens; t++) {
        tokens[t] = w.tokens[t];
        keep_word(&tokens[t], arena);
        attention[t] = w.attention[t];
    }
    w.tokens = tokens;
    w.attention = attention;
    return memcpy(RX_TAKE(arena, witness, 1), &w, sizeof w);
}

static void note_example(rx_answers *a, struct rx_bag_note *note, witness w, const float *scores)
{
    const rx_ensemble *p = a->ensemble;
    const witness *kept = NULL;
    if (!note->sentences++) {
        note->first = kept = keep(w, &a->memory);
        note->evidence = RX_TAKE(&a->memory, struct evidence, p->classes);
    }
    for (size_t c = 0; c < p->classes; c++) {
        float mean = rx_ensemble_mean(p, scores, c);
        if (note->sentences > 1 && !(mean > note->evidence[c].mean)) continue;
        if (!kept) kept = keep(w, &a->memory);
        note->evidence[c] = (struct evidence){kept, mean};
    }
}

typedef struct {
    rx_answers *answers;
    const rx_batch *batch;
} delivery;

static rx_status collect(void *context, rx_error *err)
{
    rx_answers *a = ((delivery *)context)->answers;
    const rx_batch *batch = ((delivery *)context)->batch;
    const float *scores = batch->product.data;
    const float *attention =
        a->options.attention ? scores + batch->n_examples * a->ensemble->width : NULL;
    for (const rx_sentence *s = batch->sentences; s < batch->sentences + batch->n_sentences; s++) {
        if (s->error) RX_TRY(write_error(a, a->out, s, err));
        for (size_t pair = 0; !s->error && pair < s->n_pairs; pair++) {
            size_t bag;
            RX_TRY(rx_bags_add(&a->bags, &bag, s, pair, scores, err));
            if (bag == a->notes.count) RX_TRY(RX_PUSH(a->notes, err, (struct rx_bag_note){0}));
            witness w = witness_of(s, pair, attention);
            note_example(a, &a->notes.at[bag], w, scores);
            scores += a->ensemble->width;
            if (attention) attention += s->n_tokens;
            /* No other sentence can join a lone pair, so it need not wait if it is first. */
            if (bag == 0 && !rx_has_bag(s, 0)) RX_TRY(rx_answers_finish(a, err));
        }
    }
    return RX_OK;
}

rx_status rx_answers_take(rx_answers *answers, const rx_batch *batch, rx_error *err)
{
    if (by_sentence(answers)) {
        fwrite(batch->product.data, 1, batch->product.size, answers->out);
        return RX_OK;
    }
    return rx_guard(&answers->memory, collect, &(delivery){answers, batch}, err);
}

rx_status rx_answers_finish(rx_answers *answers, rx_error *err)
{
    for (size_t bag = 0; bag < answers->notes.count; bag++) {
        const struct rx_bag_note *note = &answers->notes.at[bag];
        const float *scores = rx_bags_scores(&answers->bags, bag);
        size_t best = rx_ensemble_best(answers->ensemble, scores, RX_BAG_LEVEL);
        const witness *evidence = note->evidence[best].witness;
        json_object *line = line_of(answers, note->first, evidence, scores, best);
        add(line, "sentences", json_object_new_uint64(note->sentences));
        add(line, "evidence", id_json(evidence->id, evidence->number));
        RX_TRY(rx_json_put_line(answers->out, line, err));
    }
    answers->notes.count = 0;
    rx_bags_free(&answers->bags);
    rx_arena_reset(&answers->memory);
    return RX_OK;
}

void rx_answers_free(rx_answers *answers)
{
    rx_bags_free(&answers->bags);
    free(answers->notes.at);
    rx_arena_free(&answers->memory);
}
