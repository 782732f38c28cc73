#include "base/file.h"
#include "python/binding.h"
#include "shards/example_line.h"
#include "trainer/report/nest.h"

relix_status relix_records_open(rx_reader **out, const char *path, const char *format,
                                relix_error *error)
{
    rx_error err;
    rx_status s = rx_reader_open(out, path, &(rx_reader_options){.format = format}, &err);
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

static json_object *spert_line(const rx_sentence *s)
{
    json_object *line = json_object_new_object();
    if (s->id.text) rx_json_set_text(line, "id", s->id.text);
    add_words(line, "tokens", s->tokens, s->n_tokens);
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

static rx_status write_sentence(FILE *out, rx_sentence *s, const char *file, rx_error *err)
{
    if (tags_are_types(s)) s->ner = NULL;
    if (s->error || s->all_pairs) {
        json_object *line = s->error ? error_line(s, file) : spert_line(s);
        const char *text = line ? rx_json_line(line) : NULL;
        if (text) fprintf(out, "%s\n", text);
        json_object_put(line);
        if (!text) return RX_NO_MEMORY(err, "a record");
    }
    for (size_t pair = 0; !s->all_pairs && pair < s->n_pairs; pair++)
        RX_TRY(rx_write_example(out, s, pair, (rx_line_style){0}, err));
    return RX_OK;
}

static rx_status next(rx_reader *reader, relix_answers *out, rx_arena *arena, rx_error *err)
{
    rx_record record;
    rx_sentence *sentences;
    size_t count;
    RX_TRY(rx_reader_next(reader, &record, arena, err));
    if (!record.bytes) return RX_OK;
    RX_TRY(rx_reader_parse(reader, &sentences, &count, &record, arena, err));
    FILE *stream = open_memstream(&out->text, &out->size);
    if (!stream) return RX_NO_MEMORY(err, "a record");
    rx_status s = RX_OK;
    for (size_t i = 0; s == RX_OK && i < count; i++)
        s = write_sentence(stream, &sentences[i], rx_reader_name(reader), err);
    bool whole = !ferror(stream);
    return fclose(stream) == 0 && whole ? s : RX_NO_MEMORY(err, "a record");
}

relix_status relix_records_next(rx_reader *reader, relix_answers *out, relix_error *error)
{
    *out = (relix_answers){0};
    rx_arena arena = {0};
    rx_error err;
    rx_status s = next(reader, out, &arena, &err);
    rx_arena_free(&arena);
    if (s != RX_OK) relix_answers_free(out);
    return rx_publish(s, &err, error);
}
