#include "model/predict/answers.h"

#include "base/guard.h"
#include "model/predict/decide.h"
#include "model/predict/outline.h"

#include <errno.h>
#include <stdlib.h>

#define RX_OPTION_OWNER rx_answer_options
const rx_option rx_answer_option_table[] = {RX_ANSWER_OPTIONS(RX_OPTION_ROW){0}};

/* One example, as a line shows it. */
typedef struct {
    const rx_sentence *sentence;
    size_t pair;
    const float *attention; /* NULL without --attention */
} example;

/* A bag's examples are kept as outlines with one pair. */
struct rx_bag_note {
    const example *first;
    struct evidence {
        const example *example;
        float score;
    } * evidence; /* by class */
    size_t sentences;
};

static json_object *text_json(rx_word word)
{
    return json_object_new_string_len(word.text, (int)word.size);
}

json_object *rx_score_json(float score)
{
    json_object *number = json_object_new_double(score);
    if (number) json_object_set_serializer(number, json_object_double_to_json_string, "%.7g", NULL);
    return number;
}

static json_object *id_json(const rx_sentence *s)
{
    return s->id.text ? text_json(s->id) : json_object_new_uint64(s->number);
}

static json_object *add(json_object *object, const char *key, json_object *value)
{
    json_object_object_add_ex(object, key, value,
                              JSON_C_OBJECT_ADD_KEY_IS_NEW | JSON_C_OBJECT_KEY_IS_CONSTANT);
    return value;
}

static json_object *mention_json(const rx_mention *m, const rx_sentence *s)
{
    json_object *object = json_object_new_object();
    if (m->name.text) add(object, "name", text_json(m->name));
    json_object *pos = add(object, "pos", json_object_new_array_ext(2));
    json_object_array_add(pos, json_object_new_int64(s->offset + m->given.begin));
    json_object_array_add(pos, json_object_new_int64(s->offset + m->given.end));
    if (m->entity.text) add(object, "id", text_json(m->entity));
    if (m->type.text) add(object, "type", text_json(m->type));
    return object;
}

/* In SpERT's form, which a relation model can read. */
static json_object *entity_json(const rx_mention *m, const rx_sentence *s)
{
    json_object *object = json_object_new_object();
    if (m->name.text) add(object, "name", text_json(m->name));
    add(object, "start", json_object_new_int64(s->offset + m->given.begin));
    add(object, "end", json_object_new_int64(s->offset + m->given.end));
    if (m->entity.text) add(object, "id", text_json(m->entity));
    if (m->type.text) add(object, "type", text_json(m->type));
    add(object, "score", rx_score_json(m->score));
    return object;
}

static json_object *tokens_json(const rx_sentence *s)
{
    json_object *tokens = json_object_new_array();
    for (size_t t = 0; t < s->n_tokens; t++) json_object_array_add(tokens, text_json(s->tokens[t]));
    return tokens;
}

/* The classes that run from the line's head to its tail or, if `inverse`, the other way. */
static void add_classes(json_object *line, const rx_answer_request *r, const rx_answer *answer,
                        bool inverse)
{
    const rx_ensemble *e = r->ensemble;
    bool turned = rx_answer_label(e, answer).reversed;
    json_object *relations =
        add(line, inverse ? "inverse_relations" : "relations", json_object_new_array_ext(1));
    json_object *by_label = r->options.scores ? add(line, inverse ? "inverse_scores" : "scores",
                                                    json_object_new_object())
                                              : NULL;
    for (size_t c = 0; c < e->classes; c++) {
        rx_label label = e->labels[c];
        if (inverse != (c >= e->vocabulary->has_negative && label.reversed != turned)) continue;
        if (rx_asserts(e, answer, c)) json_object_array_add(relations, text_json(label.name));
        if (by_label) add(by_label, label.name.text, rx_score_json(answer->scores[c]));
    }
}

/* `named` gives the line its id, and `shown` everything else. */
static json_object *pair_line(const rx_answer_request *r, const rx_sentence *named, example shown,
                              const rx_answer *answer)
{
    const rx_sentence *s = shown.sentence;
    const rx_pair *pair = &s->pairs[shown.pair];
    rx_label label = rx_answer_label(r->ensemble, answer);
    json_object *line = json_object_new_object();
    add(line, "id", id_json(named));
    add(line, "h", mention_json(&s->mentions[label.reversed ? pair->tail : pair->head], s));
    add(line, "t", mention_json(&s->mentions[label.reversed ? pair->head : pair->tail], s));
    add(line, "relation", text_json(label.name));
    add(line, "score", rx_score_json(answer->score));
    add_classes(line, r, answer, false);
    if (r->ensemble->vocabulary->inverse) add_classes(line, r, answer, true);
    if (rx_ensemble_taggers(r->ensemble))
        add(line, "entities_given", json_object_new_boolean(false));
    if (!shown.attention) return line;
    add(line, "token", tokens_json(s));
    json_object *weights = add(line, "attention", json_object_new_array());
    for (size_t t = 0; t < s->n_tokens; t++)
        json_object_array_add(weights, rx_score_json(shown.attention[t]));
    return line;
}

static json_object *error_line(const rx_answer_request *r, const rx_sentence *s)
{
    rx_error said;
    rx_error_set(&said, NULL, 0, "%s:%zu: %s", r->input, s->line, s->error);
    json_object *line = json_object_new_object();
    add(line, "id", id_json(s));
    add(line, "error", json_object_new_string(said.cause));
    return line;
}

/* Goes through a batch's examples in turn. */
typedef struct {
    const rx_answer_request *request;
    const rx_batch *batch;
    size_t next;
    rx_answer answer;
} cursor;

static size_t pairs_of(const cursor *c, const rx_sentence *s)
{
    return s->error || !c->batch->scores ? 0 : s->n_pairs;
}

static const float *raw_scores(const cursor *c, size_t index)
{
    return c->batch->scores + index * c->request->ensemble->width;
}

/* The next example, which is this pair. It is decided into c->answer. */
static example decide_next(cursor *c, const rx_sentence *s, size_t pair)
{
    size_t i = c->next++;
    rx_decide(&c->answer, c->request->ensemble, raw_scores(c, i), RX_SENTENCE_LEVEL);
    return (example){s, pair, c->batch->attention ? c->batch->attention[i] : NULL};
}

/* A record is the sentences from `first` up to `end`. It has an `error` if any of them has. */
static json_object *record_line(cursor *c, const rx_sentence *first, const rx_sentence *end)
{
    const rx_answer_request *r = c->request;
    const rx_ensemble *e = r->ensemble;
    const rx_sentence *bad = first;
    while (bad < end && !bad->error) bad++;
    json_object *line = bad < end ? error_line(r, bad) : json_object_new_object();
    if (bad == first && end == first + 1) return line;
    if (bad == end) add(line, "id", id_json(first));
    rx_word text = first->whole_text.text ? first->whole_text : first->text;
    if (!e->traits.scores_pairs)
        add(line, text.text ? "text" : "tokens", text.text ? text_json(text) : tokens_json(first));
    json_object *entities = add(line, "entities", json_object_new_array());
    json_object *pairs = e->traits.scores_pairs || r->options.per_record
                             ? add(line, "pairs", json_object_new_array())
                             : NULL;
    for (const rx_sentence *s = first; s < end; s++) {
        for (size_t m = 0; !s->error && m < s->n_mentions; m++)
            json_object_array_add(entities, entity_json(&s->mentions[m], s));
        for (size_t pair = 0; pair < pairs_of(c, s); pair++) {
            example shown = decide_next(c, s, pair);
            if (c->answer.best != RX_NO_ID && rx_asserts(e, &c->answer, c->answer.best))
                json_object_array_add(pairs, pair_line(r, s, shown, &c->answer));
        }
    }
    if (e->traits.scores_pairs)
        add(line, "entities_given", json_object_new_boolean(!rx_ensemble_taggers(e)));
    return line;
}

static rx_status write_lines(FILE *out, const void *request, rx_batch *batch, rx_error *err)
{
    const rx_answer_request *r = request;
    cursor c = {r, batch, 0, rx_answer_for(r->ensemble, &batch->arena)};
    if (!c.answer.scores) return RX_NO_MEMORY(err, "answers");
    const rx_sentence *s = batch->sentences, *end = s + batch->n_sentences;
    if (r->options.per_record || r->ensemble->traits.finds_mentions)
        for (const rx_sentence *first = s; first < end; first = s) {
            while (s < end && s->number == first->number) s++;
            RX_TRY(rx_json_put_line(out, record_line(&c, first, s), err));
        }
    for (; s < end; s++) {
        if (s->error) RX_TRY(rx_json_put_line(out, error_line(r, s), err));
        for (size_t pair = 0; pair < pairs_of(&c, s); pair++) {
            example shown = decide_next(&c, s, pair);
            RX_TRY(rx_json_put_line(out, pair_line(r, s, shown, &c.answer), err));
        }
    }
    return RX_OK;
}

/* Found mentions have no ids, so each of their pairs is a bag of its own. */
static bool by_bag(const rx_answer_request *r)
{
    return r->level == RX_BAG_LEVEL && !rx_ensemble_taggers(r->ensemble);
}

rx_status rx_answers_connect(rx_answers *answers, rx_stream_options *stream, rx_error *err)
{
    const rx_answer_request *r = &answers->request;
    if (r->options.attention && !r->ensemble->traits.has_attention)
        return RX_FAIL(err, RX_EINPUT, "--attention: this model gives its tokens no weights");
    if (r->options.per_record && by_bag(r))
        return RX_FAIL(err, RX_EINPUT,
                       "--per-record answers each record alone, so it cannot go with --level bag");
    answers->bags.ensemble = r->ensemble;
    stream->with_words = stream->attention = r->options.attention;
    stream->produce = by_bag(r) ? NULL : write_lines;
    stream->context = r;
    return RX_OK;
}

/* A copy that outlives its batch. */
static const example *keep(example e, rx_arena *arena)
{
    rx_sentence s = *e.sentence, *outline = RX_TAKE(arena, rx_sentence, 1);
    rx_mention mentions[] = {s.mentions[s.pairs[e.pair].head], s.mentions[s.pairs[e.pair].tail]};
    s.mentions = mentions, s.n_mentions = 2;
    s.pairs = &(rx_pair){.tail = 1}, s.n_pairs = 1;
    *outline = rx_outline_copy(&s, e.attention != NULL, arena);
    example *kept = RX_TAKE(arena, example, 1);
    *kept = (example){.sentence = outline};
    if (e.attention)
        kept->attention =
            memcpy(RX_TAKE(arena, float, s.n_tokens), e.attention, s.n_tokens * sizeof(float));
    return kept;
}

static void note_example(rx_answers *a, struct rx_bag_note *note, example e, const float *scores)
{
    size_t classes = a->request.ensemble->classes;
    const example *kept = NULL;
    if (!note->sentences++) {
        note->first = kept = keep(e, &a->memory);
        note->evidence = RX_TAKE(&a->memory, struct evidence, classes);
    }
    for (size_t c = 0; c < classes; c++) {
        if (note->sentences > 1 && !(scores[c] > note->evidence[c].score)) continue;
        if (!kept) kept = keep(e, &a->memory);
        note->evidence[c] = (struct evidence){kept, scores[c]};
    }
}

typedef struct {
    rx_answers *answers;
    cursor cursor;
} delivery;

static rx_status collect(void *context, rx_error *err)
{
    rx_answers *a = ((delivery *)context)->answers;
    cursor *c = &((delivery *)context)->cursor;
    const rx_batch *batch = c->batch;
    for (const rx_sentence *s = batch->sentences; s < batch->sentences + batch->n_sentences; s++) {
        if (s->error) RX_TRY(rx_json_put_line(a->request.out, error_line(&a->request, s), err));
        for (size_t pair = 0; pair < pairs_of(c, s); pair++) {
            size_t bag;
            RX_TRY(rx_bags_add(&a->bags, &bag, s, pair, raw_scores(c, c->next), err));
            if (bag == a->notes.count) RX_TRY(RX_PUSH(a->notes, err, (struct rx_bag_note){0}));
            note_example(a, &a->notes.at[bag], decide_next(c, s, pair), c->answer.scores);
            /* No other sentence can join a lone pair, so it need not wait if it is first. */
            if (bag == 0 && !rx_has_bag(s, pair)) RX_TRY(rx_answers_finish(a, err));
        }
    }
    return RX_OK;
}

static rx_status take(void *answers, const rx_batch *batch, rx_error *err)
{
    rx_answers *a = answers;
    a->any_line |=
        by_bag(&a->request) ? batch->n_examples || batch->rejected : batch->product.size > 0;
    if (!by_bag(&a->request)) {
        fwrite(batch->product.data, 1, batch->product.size, a->request.out);
        return RX_OK;
    }
    rx_arena room = {0};
    delivery d = {a, {&a->request, batch, 0, rx_answer_for(a->request.ensemble, &room)}};
    rx_status s = d.cursor.answer.scores ? rx_guard(&a->memory, collect, &d, err)
                                         : RX_NO_MEMORY(err, "answers");
    rx_arena_free(&room);
    return s;
}

static rx_status flush(void *answers, rx_error *err)
{
    FILE *out = ((rx_answers *)answers)->request.out;
    if (fflush(out) == 0 && !ferror(out)) return RX_OK;
    return RX_FAIL(err, RX_EIO, "cannot write the output: %s", strerror(errno));
}

rx_sink rx_answers_sink(rx_answers *answers)
{
    return (rx_sink){take, answers, .flush = flush};
}

rx_status rx_answers_finish(rx_answers *answers, rx_error *err)
{
    const rx_answer_request *r = &answers->request;
    rx_answer answer = rx_answer_for(r->ensemble, &answers->memory);
    if (!answer.scores) return RX_NO_MEMORY(err, "answers");
    for (size_t bag = 0; bag < answers->notes.count; bag++) {
        const struct rx_bag_note *note = &answers->notes.at[bag];
        rx_decide(&answer, r->ensemble, rx_bags_scores(&answers->bags, bag), RX_BAG_LEVEL);
        const example *evidence =
            answer.best == RX_NO_ID ? note->first : note->evidence[answer.best].example;
        json_object *line = pair_line(r, note->first->sentence, *evidence, &answer);
        add(line, "sentences", json_object_new_uint64(note->sentences));
        add(line, "evidence", id_json(evidence->sentence));
        RX_TRY(rx_json_put_line(r->out, line, err));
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
