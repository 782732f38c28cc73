/* Single cases: the errors that a run is surest of, and where its attention goes. */
#include "model/predict/batch.h"
#include "trainer/report/sections.h"

#include <stdlib.h>

void rx_add_span(json_object *object, const char *key, rx_span span)
{
    json_object *pair = rx_add_list(object, key);
    json_object_array_add(pair, json_object_new_int64(span.begin));
    json_object_array_add(pair, json_object_new_int64(span.end));
}

void rx_add_label(json_object *list, rx_label label)
{
    json_object *row = rx_add_row(list);
    rx_json_set_text(row, "name", label.name.text);
    json_object_object_add(row, "reversed", json_object_new_boolean(label.reversed));
}

void rx_add_sentence(json_object *row, const rx_sentence *s, bool as_text)
{
    if (s->id.text)
        rx_json_set_text(row, "id", s->id.text);
    else
        rx_json_set_count(row, "id", s->number);
    if (as_text) rx_json_set_text(row, "text", s->text.text);
    json_object *tokens = as_text ? NULL : rx_add_list(row, "token");
    for (size_t t = 0; tokens && t < s->n_tokens; t++)
        json_object_array_add(tokens, json_object_new_string(s->tokens[t].text));
}

/* Adds an item's `id`, `gold` and `h` and `t`, with its `text` if asked and known, else `token`. */
static rx_status add_item(json_object *row, const rx_eval_set *eval_set, size_t item, bool as_text,
                          rx_error *err)
{
    rx_arena arena = {0};
    rx_sentence s;
    rx_status status = rx_eval_set_read(eval_set, &s, item, &arena, err);
    if (status == RX_OK) {
        as_text &= s.text.text != NULL;
        rx_add_sentence(row, &s, as_text);
        const rx_mention *h = &s.mentions[s.pairs->head], *t = &s.mentions[s.pairs->tail];
        rx_add_span(row, "h", as_text ? h->given : h->tokens);
        rx_add_span(row, "t", as_text ? t->given : t->tokens);
    }
    rx_arena_free(&arena);
    const rx_question *q = &eval_set->questions.at[eval_set->items.at[item].question];
    json_object *gold = rx_add_list(row, "gold");
    for (size_t i = 0; i < q->n_gold; i++) rx_add_label(gold, q->gold[i]);
    return status;
}

typedef enum { SPURIOUS, CONFUSED, MISSED, KINDS } error_kind;

/* KINDS if the best label is right, or there is none. */
static error_kind kind_of(const rx_predictions *predictions, size_t question)
{
    const rx_question *q = &predictions->eval_set->questions.at[question];
    const rx_marked *m = &predictions->marks[question];
    if (!m->answer.scores) return KINDS;
    if (!m->outcome.predicted) return q->n_gold ? MISSED : KINDS;
    if (rx_question_has(q, rx_answer_label(predictions->ensemble, &m->answer))) return KINDS;
    return q->n_gold ? CONFUSED : SPURIOUS;
}

static float confidence(const rx_predictions *predictions, size_t question)
{
    return predictions->marks[question].answer.score;
}

/* The question's first item with the highest score for its best label. */
static size_t evidence_of(const rx_predictions *predictions, size_t question, rx_answer *room)
{
    uint32_t best = predictions->marks[question].answer.best;
    size_t found = 0;
    float most = -1;
    for (size_t i = 0; i < predictions->eval_set->items.count; i++) {
        if (predictions->eval_set->items.at[i].question != question) continue;
        const float *raw = rx_predictions_raw(predictions, i);
        if (raw) rx_decide(room, predictions->ensemble, raw, RX_SENTENCE_LEVEL);
        float score = raw && best != RX_NO_ID ? room->scores[best] : 0;
        if (score > most) found = i, most = score;
    }
    return found;
}

static rx_status add_errors(json_object *group, const rx_predictions *predictions, error_kind kind,
                            rx_answer *room, rx_error *err)
{
    size_t surest[RX_MOST_ERRORS + 1], total = 0;
    for (size_t q = 0; q < predictions->eval_set->questions.count; q++) {
        if (kind_of(predictions, q) != kind) continue;
        size_t at = rx_min(total++, RX_MOST_ERRORS);
        for (; at > 0 && confidence(predictions, surest[at - 1]) < confidence(predictions, q); at--)
            surest[at] = surest[at - 1];
        surest[at] = q;
    }
    rx_json_set_count(group, "count", total);
    json_object *rows = rx_add_list(group, "surest");
    for (const size_t *q = surest; q < surest + rx_min(total, RX_MOST_ERRORS); q++) {
        json_object *row = rx_add_row(rows);
        rx_add_label(rx_add_list(row, "predicted"),
                     rx_answer_label(predictions->ensemble, &predictions->marks[*q].answer));
        rx_json_set_real(row, "score", confidence(predictions, *q));
        rx_json_set_count(row, "sentences", predictions->eval_set->questions.at[*q].examples);
        RX_TRY(add_item(row, predictions->eval_set, evidence_of(predictions, *q, room), true, err));
    }
    return RX_OK;
}

rx_status rx_report_errors(json_object *run, const rx_predictions *predictions, rx_error *err)
{
    static const char *const names[KINDS] = {"spurious", "confused", "missed"};
    json_object *errors = rx_add_object(run, "errors");
    rx_arena arena = {0};
    rx_answer room = rx_answer_for(predictions->ensemble, &arena);
    rx_status s = room.scores ? RX_OK : RX_NO_MEMORY(err, "the report");
    for (error_kind kind = 0; s == RX_OK && kind < KINDS; kind++)
        s = add_errors(rx_add_object(errors, names[kind]), predictions, kind, &room, err);
    rx_arena_free(&arena);
    return s;
}

enum { MOST_MAPS = 4, MOST_ROWS = 5, SHORTEST = 10, LONGEST = 32 };

/* A sentence, with a row for each of its first few pairs that have a relation. */
typedef struct {
    uint32_t items[MOST_ROWS], rows, tokens;
    uint64_t text;
    const rx_question *first;
} heat_map;

static int by_text(const void *left, const void *right, void *context)
{
    const rx_eval_set *eval_set = context;
    const rx_item *a = &eval_set->items.at[*(const uint32_t *)left];
    const rx_item *b = &eval_set->items.at[*(const uint32_t *)right];
    if (a->text != b->text) return a->text < b->text ? -1 : 1;
    uint64_t x = eval_set->questions.at[a->question].hash,
             y = eval_set->questions.at[b->question].hash;
    return (x > y) - (x < y);
}

/* Takes the next sentence off items that are sorted by text. */
static heat_map next_map(const rx_eval_set *eval_set, const uint32_t **at, const uint32_t *end)
{
    const rx_item *item = &eval_set->items.at[**at];
    heat_map map = {.tokens = item->tokens,
                    .text = item->text,
                    .first = &eval_set->questions.at[item->question]};
    for (uint64_t before = 0; *at < end && eval_set->items.at[**at].text == map.text; ++*at) {
        uint64_t hash = eval_set->questions.at[eval_set->items.at[**at].question].hash;
        if (hash != before && map.rows < MOST_ROWS) map.items[map.rows++] = **at;
        before = hash;
    }
    return map;
}

/* A readable length counts most, then the number of rows, then a relation not yet shown. It is 0
 * for a sentence that is shown already. */
static size_t merit(const heat_map *map, const heat_map *shown, size_t n_shown)
{
    bool fresh = true;
    for (size_t i = 0; i < n_shown; i++) {
        if (shown[i].text == map->text) return 0;
        fresh &= !rx_word_equal(shown[i].first->gold->name, map->first->gold->name);
    }
    size_t excess = map->tokens > LONGEST ? map->tokens - LONGEST : map->tokens < SHORTEST;
    return ((RX_MOST_TOKENS - excess) * (MOST_ROWS + 1) + map->rows) * 2 + fresh;
}

static rx_status add_map(json_object *rows, const rx_predictions *predictions, const heat_map *map,
                         rx_error *err)
{
    rx_sentence sentences[MOST_ROWS];
    rx_batch batch = {sentences, .n_sentences = map->rows};
    rx_worker worker = {.attention = true};
    rx_status s = rx_worker_init(&worker, predictions->ensemble, NULL, 1, 0, err);
    for (size_t r = 0; s == RX_OK && r < map->rows; r++)
        s = rx_eval_set_read(predictions->eval_set, &sentences[r], map->items[r], &batch.arena,
                             err);
    if (s == RX_OK) s = rx_batch_compute(&batch, &worker, err);
    for (size_t r = 0; s == RX_OK && !batch.rejected && r < map->rows; r++) {
        json_object *row = rx_add_row(rows), *list = rx_add_list(row, "weights");
        for (size_t t = 0; t < map->tokens; t++)
            json_object_array_add(list, rx_json_real(batch.attention[r][t]));
        s = add_item(row, predictions->eval_set, map->items[r], false, err);
    }
    rx_worker_free(&worker);
    rx_arena_free(&batch.arena);
    return s;
}

rx_status rx_report_attention(json_object *run, const rx_predictions *predictions, rx_error *err)
{
    const rx_eval_set *eval_set = predictions->eval_set;
    if (!predictions->ensemble->traits.has_attention) return RX_OK;
    uint32_t *related = calloc(eval_set->items.count, sizeof *related), n = 0;
    if (!related) return RX_NO_MEMORY(err, "attention maps");
    for (uint32_t i = 0; i < eval_set->items.count; i++)
        if (eval_set->questions.at[eval_set->items.at[i].question].n_gold &&
            rx_predictions_raw(predictions, i))
            related[n++] = i;
    qsort_r(related, n, sizeof *related, by_text, (void *)eval_set);

    json_object *maps = rx_add_list(run, "attention");
    heat_map shown[MOST_MAPS];
    rx_status s = RX_OK;
    for (size_t count = 0, most = 1; s == RX_OK && most && count < MOST_MAPS; count++) {
        most = 0;
        for (const uint32_t *at = related; at < related + n;) {
            heat_map map = next_map(eval_set, &at, related + n);
            size_t worth = merit(&map, shown, count);
            if (worth > most) shown[count] = map, most = worth;
        }
        if (most)
            s = add_map(rx_add_list(rx_add_row(maps), "rows"), predictions, &shown[count], err);
    }
    free(related);
    return s;
}
