#include "base/file.h"
#include "python/binding.h"
#include "shards/corpus/example_line.h"
#include "trainer/report/nest.h"

enum { RECORDS_AT_ONCE = 64 };

relix_status relix_records_open(rx_reader **out, const char *path, const char *format,
                                relix_error *error)
{
    rx_error err;
    rx_status s = rx_reader_open(
        out, path, &(rx_reader_options){.format = format, .bare = true, .whole_texts = true}, &err);
    return rx_publish(s, &err, error);
}

void relix_records_close(rx_reader *reader)
{
    rx_reader_close(reader);
}

static void add_words(json_object *line, const char *key, const rx_word *words, size_t n)
{
    json_object *list = words ? rx_add_list(line, key) : NULL;
    for (size_t i = 0; list && i < n; i++)
        json_object_array_add(list, json_object_new_string(words[i].text));
}

static void add_relations(json_object *list, const rx_pair *pair)
{
    for (const rx_label *l = pair->labels; l < pair->labels + pair->n_labels; l++) {
        json_object *relation = rx_add_row(list);
        rx_json_set_text(relation, "type", l->name.text);
        rx_json_set_count(relation, "head", l->reversed ? pair->tail : pair->head);
        rx_json_set_count(relation, "tail", l->reversed ? pair->head : pair->tail);
    }
}

static json_object *tokens_line(const rx_sentence *s)
{
    json_object *line = json_object_new_object();
    if (s->id.text) rx_json_set_text(line, "id", s->id.text);
    add_words(line, "tokens", s->tokens, s->n_tokens);
    return line;
}

static json_object *spert_line(const rx_sentence *s)
{
    json_object *line = tokens_line(s);
    json_object *entities = rx_add_list(line, "entities");
    for (const rx_mention *m = s->mentions; m < s->mentions + s->n_mentions; m++) {
        json_object *entity = rx_add_row(entities);
        if (m->type.text) rx_json_set_text(entity, "type", m->type.text);
        rx_json_set_count(entity, "start", m->tokens.begin);
        rx_json_set_count(entity, "end", m->tokens.end);
    }
    json_object *relations = s->labelled ? rx_add_list(line, "relations") : NULL;
    for (size_t p = 0; relations && p < s->n_pairs; p++) add_relations(relations, &s->pairs[p]);
    add_words(line, "pos", s->pos, s->n_tokens);
    add_words(line, "ner", s->ner, s->n_tokens);
    json_object *heads = s->heads ? rx_add_list(line, "heads") : NULL;
    for (size_t t = 0; heads && t < s->n_tokens; t++)
        json_object_array_add(heads, json_object_new_int64(s->heads[t]));
    return line;
}

static json_object *error_line(const rx_sentence *s, const char *file)
{
    json_object *line = json_object_new_object();
    rx_json_set_text(line, "error", rx_path_of("%s:%zu: %s", file, s->line, s->error).text);
    return line;
}

/* The reader makes NER tags of the mentions' types where a file has none, and shares their text. */
static bool tags_are_types(const rx_sentence *s)
{
    if (!s->ner) return false;
    for (size_t t = 0; !s->n_mentions && t < s->n_tokens; t++)
        if (strcmp(s->ner[t].text, "O") != 0) return false;
    const rx_mention *last = s->n_mentions ? &s->mentions[s->n_mentions - 1] : NULL;
    return !last || s->ner[last->tokens.begin].text == last->type.text;
}

typedef struct {
    FILE *out;
    const char *file;
} writer;

static rx_status write_record(void *context, const rx_sentence *given, rx_error *err)
{
    const writer *w = context;
    rx_sentence s = *given;
    if (tags_are_types(&s)) s.ner = NULL;
    if (s.error)
        RX_TRY(rx_json_put_line(w->out, error_line(&s, w->file), err));
    else if (s.all_pairs || !s.n_pairs)
        return rx_json_put_line(w->out, spert_line(&s), err);
    for (size_t pair = 0; pair < s.n_pairs; pair++)
        RX_TRY(rx_write_example(w->out, &s, pair, (rx_line_style){0}, err));
    return RX_OK;
}

static rx_status write_tokens(void *context, const rx_sentence *s, rx_error *err)
{
    const writer *w = context;
    return rx_json_put_line(w->out, s->error ? error_line(s, w->file) : tokens_line(s), err);
}

static relix_status write_next(rx_reader *reader, relix_answers *out,
                               rx_status (*write)(void *, const rx_sentence *, rx_error *),
                               relix_error *error)
{
    *out = (relix_answers){0};
    rx_error err;
    writer w = {open_memstream(&out->text, &out->size), rx_reader_name(reader)};
    if (!w.out) return rx_publish(RX_NO_MEMORY(&err, "records"), &err, error);
    rx_status s = rx_reader_each(reader, RECORDS_AT_ONCE, write, &w, &err);
    bool whole = !ferror(w.out);
    if (fclose(w.out) != 0 || !whole) s = RX_NO_MEMORY(&err, "records");
    if (s != RX_OK) relix_answers_free(out);
    return rx_publish(s, &err, error);
}

relix_status relix_records_next(rx_reader *reader, relix_answers *out, relix_error *error)
{
    return write_next(reader, out, write_record, error);
}

relix_status relix_records_next_tokens(rx_reader *reader, relix_answers *out, relix_error *error)
{
    return write_next(reader, out, write_tokens, error);
}
