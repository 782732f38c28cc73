#include "shards/corpus/example_line.h"

#include "base/json.h"

#include <inttypes.h>

static void set_words(json_object *line, const char *key, const rx_word *words, size_t n)
{
    if (!words) return;
    json_object *list = json_object_new_array_ext((int)n);
    for (size_t i = 0; i < n; i++)
        json_object_array_add(list, json_object_new_string(words[i].text));
    json_object_object_add(line, key, list);
}

static void set_numbers(json_object *line, const char *key, const uint32_t *numbers, size_t n)
{
    if (!numbers) return;
    json_object *list = json_object_new_array_ext((int)n);
    for (size_t i = 0; i < n; i++) json_object_array_add(list, json_object_new_int64(numbers[i]));
    json_object_object_add(line, key, list);
}

static void set_mention(json_object *line, const char *key, const rx_mention *m, bool as_text)
{
    json_object *entity = json_object_new_object();
    rx_span span = as_text ? m->given : m->tokens;
    rx_json_set_text(entity, "name", m->name.text);
    set_numbers(entity, "pos", (uint32_t[]){span.begin, span.end}, 2);
    if (m->entity.text) rx_json_set_text(entity, "id", m->entity.text);
    if (m->type.text) rx_json_set_text(entity, "type", m->type.text);
    json_object_object_add(line, key, entity);
}

/* The labels after the first that run in one direction. */
static void set_more_labels(json_object *line, const char *key, const rx_pair *pair, bool reversed)
{
    json_object *list = NULL;
    for (size_t i = 1; i < pair->n_labels; i++) {
        if (pair->labels[i].reversed != reversed) continue;
        if (!list) json_object_object_add(line, key, list = json_object_new_array());
        json_object_array_add(list, json_object_new_string(pair->labels[i].name.text));
    }
}

rx_status rx_write_example(FILE *out, const rx_sentence *s, size_t pair, rx_line_style style,
                           rx_error *err)
{
    const rx_pair *p = &s->pairs[pair];
    bool as_text = style.as_text && s->text.text, swap = p->n_labels && p->labels->reversed;
    const char *relation = p->n_labels ? p->labels->name.text : style.unlisted;
    char number[24];
    snprintf(number, sizeof number, "%" PRIu64, s->number);

    json_object *line = json_object_new_object();
    if (!line) return RX_NO_MEMORY(err, "a line of output");
    rx_json_set_text(line, "id", s->id.text ? s->id.text : number);
    if (as_text)
        rx_json_set_text(line, "text", s->text.text);
    else
        set_words(line, "token", s->tokens, s->n_tokens);
    set_mention(line, "h", &s->mentions[swap ? p->tail : p->head], as_text);
    set_mention(line, "t", &s->mentions[swap ? p->head : p->tail], as_text);
    if (relation) rx_json_set_text(line, "relation", relation);
    set_more_labels(line, "other_relations", p, swap);
    set_more_labels(line, "inverse_relations", p, !swap);
    if (s->scope.text) rx_json_set_text(line, "scope", s->scope.text);
    set_words(line, "pos", s->pos, s->n_tokens);
    set_words(line, "ner", s->ner, s->n_tokens);
    set_numbers(line, "heads", s->heads, s->n_tokens);
    return rx_json_put_line(out, line, err);
}
