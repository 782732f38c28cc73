#include "trainer/review/rows.h"

#include "base/json.h"
#include "shards/io/csv_writer.h"
#include "shards/text/text.h"

#include <inttypes.h>

/* A row's sentence as text, and its two entities in the direction of one label. */
typedef struct {
    rx_word id, text;
    const rx_mention *mentions[2];
    rx_word names[2];
    rx_span spans[2]; /* in code points */
    bool turned;      /* the suggestion runs from this tail to this head */
} view;

/* For a record that gave tokens: joins them with spaces, and finds the spans there. */
static void join_tokens(view *v, const rx_sentence *s, rx_arena *arena)
{
    size_t size = 0;
    for (size_t t = 0; t < s->n_tokens; t++) size += s->tokens[t].size + 1;
    char *text = RX_TAKE(arena, char, size + 1), *end = text;
    uint32_t points = 0;
    for (uint32_t t = 0; t < s->n_tokens; t++) {
        if (t) *end++ = ' ', points++;
        uint32_t begin = points;
        end = mempcpy(end, s->tokens[t].text, s->tokens[t].size);
        points += (uint32_t)rx_code_points(s->tokens[t].text, s->tokens[t].size);
        for (int role = 0; role < 2; role++) {
            if (t == v->mentions[role]->tokens.begin) v->spans[role].begin = begin;
            if (t + 1 == v->mentions[role]->tokens.end) v->spans[role].end = points;
        }
    }
    *end = '\0';
    v->text = rx_slice(text, (size_t)(end - text));
}

static view view_of(const rx_review_row *row, bool reversed, rx_arena *arena)
{
    const rx_sentence *s = row->sentence;
    view v = {s->id.text ? s->id : rx_word_of(rx_arena_printf(arena, "%" PRIu64, s->number)),
              s->text, .turned = !row->suggests_nothing && row->suggested.reversed != reversed};
    v.mentions[reversed] = &s->mentions[row->pair->head];
    v.mentions[!reversed] = &s->mentions[row->pair->tail];
    for (int role = 0; role < 2; role++) v.spans[role] = v.mentions[role]->given;
    if (!s->text.text) join_tokens(&v, s, arena);
    for (int role = 0; role < 2; role++) {
        size_t end = rx_min(rx_byte_offset(v.text, v.spans[role].end), v.text.size);
        size_t begin = rx_min(rx_byte_offset(v.text, v.spans[role].begin), end);
        v.names[role] = rx_copy(rx_slice(v.text.text + begin, end - begin), arena);
    }
    return v;
}

void rx_review_header(FILE *out)
{
    rx_csv_begin(out, "id,text,head,tail,given,suggested,score,reversed,"
                      "head_start,head_end,head_type,head_id,tail_start,tail_end,tail_type,tail_id,"
                      "scope");
}

static void write_csv(FILE *out, const rx_review_row *row, const view *v, rx_word given)
{
    rx_csv_writer csv = {.out = out};
    const rx_word cells[] = {v->id, v->text, v->names[0], v->names[1], given, row->suggested.name};
    for (size_t i = 0; i < RX_COUNT(cells); i++) rx_csv_text(&csv, cells[i]);
    rx_csv_score(&csv, row->score);
    rx_csv_text(&csv, rx_word_of(v->turned ? "yes" : NULL));
    for (int role = 0; role < 2; role++) {
        rx_csv_count(&csv, v->spans[role].begin);
        rx_csv_count(&csv, v->spans[role].end);
        rx_csv_text(&csv, v->mentions[role]->type);
        rx_csv_text(&csv, v->mentions[role]->entity);
    }
    rx_csv_text(&csv, row->sentence->scope);
    rx_csv_end_row(&csv);
}

static void set_if_known(json_object *line, const char *key, rx_word word)
{
    if (word.text) rx_json_set_text(line, key, word.text);
}

static void write_json(FILE *out, const rx_review_row *row, const view *v)
{
    static const char *const keys[2][5] = {
        {"head", "head_start", "head_end", "head_type", "head_id"},
        {"tail", "tail_start", "tail_end", "tail_type", "tail_id"}};
    json_object *line = json_object_new_object();
    set_if_known(line, "id", v->id);
    set_if_known(line, "text", v->text);
    for (int role = 0; role < 2; role++) set_if_known(line, keys[role][0], v->names[role]);
    if (row->n_given) set_if_known(line, "given", row->given->name);
    set_if_known(line, "suggested", row->suggested.name);
    rx_json_set_real(line, "score", row->score);
    if (v->turned) json_object_object_add(line, "reversed", json_object_new_boolean(true));
    for (int role = 0; role < 2; role++) {
        rx_json_set_count(line, keys[role][1], v->spans[role].begin);
        rx_json_set_count(line, keys[role][2], v->spans[role].end);
        set_if_known(line, keys[role][3], v->mentions[role]->type);
        set_if_known(line, keys[role][4], v->mentions[role]->entity);
    }
    set_if_known(line, "scope", row->sentence->scope);
    for (size_t i = 1; i < row->n_given; i++) {
        bool same_way = row->given[i].reversed == row->given->reversed;
        const char *key = same_way ? "other_relations" : "inverse_relations";
        if (!rx_json_get(line, key, json_type_array))
            json_object_object_add(line, key, json_object_new_array());
        json_object_array_add(rx_json_get(line, key, json_type_array),
                              json_object_new_string(row->given[i].name.text));
    }
    fprintf(out, "%s\n", rx_json_line(line));
    json_object_put(line);
}

void rx_review_row_write(FILE *out, const rx_review_row *row, bool as_csv, rx_arena *arena)
{
    for (size_t i = 0; !i || (as_csv && i < row->n_given); i++) {
        /* A pair without a relation is shown the way round that the suggestion needs. */
        bool follows = !row->pair->n_labels || !row->n_given;
        view v = view_of(row, follows ? row->suggested.reversed : row->given[i].reversed, arena);
        if (as_csv)
            write_csv(out, row, &v, row->n_given ? row->given[i].name : rx_word_of(NULL));
        else
            write_json(out, row, &v);
    }
}
