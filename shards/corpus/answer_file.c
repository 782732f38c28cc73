#include "shards/corpus/answer_file.h"

#include "base/guard.h"
#include "shards/text/text.h"

#include <math.h>
#include <stdlib.h>

static rx_status recognise(rx_answer_file *file, rx_error *err)
{
    size_t start = rx_input_past_blanks(&file->in, 0);
    rx_input_has(&file->in, start + 1);
    file->is_json = rx_json_stream_starts(rx_slice(file->in.at + start, file->in.size - start));
    return rx_input_status(&file->in, err);
}

rx_status rx_answer_file_open(rx_answer_file *file, const char *path, rx_error *err)
{
    *file = (rx_answer_file){0};
    RX_TRY(rx_input_open(&file->in, path, RX_AS_TEXT, err));
    return recognise(file, err);
}

rx_status rx_answer_file_open_memory(rx_answer_file *file, rx_bytes bytes, const char *name,
                                     rx_error *err)
{
    *file = (rx_answer_file){0};
    RX_TRY(rx_input_open_memory(&file->in, bytes, name, RX_AS_TEXT, err));
    return recognise(file, err);
}

static rx_word text_of(rx_answer_file *file, const rx_value *value)
{
    return rx_tidy(rx_value_word(value, &file->memory), &file->memory);
}

static void add_score(rx_answer_file *file, rx_label label, rx_word number)
{
    rx_given_answer *p = &file->present;
    char *end = NULL;
    float score = number.text ? strtof(number.text, &end) : NAN;
    if (!label.name.text || !end || *end || !isfinite(score)) {
        rx_input_fail(&file->in, "a score needs a label, and a finite number such as 0.25");
        return;
    }
    p->scored[p->n_scored] = label;
    p->scores[p->n_scored++] = score;
}

static void reserve_scores(rx_answer_file *file, size_t count)
{
    file->present.scored = RX_TAKE(&file->memory, rx_label, count);
    file->present.scores = RX_TAKE(&file->memory, float, count);
}

static size_t members(const rx_value *object)
{
    return rx_is(object, RX_OBJECT) ? object->size / 2 : 0;
}

static void read_scores(rx_answer_file *file, const rx_value *line)
{
    const rx_value *maps[] = {rx_member(line, "scores"), rx_member(line, "inverse_scores")};
    const rx_value *score = rx_member(line, "score");
    reserve_scores(file, members(maps[0]) + members(maps[1]) + 1);
    for (int reversed = 0; reversed < 2; reversed++)
        for (size_t i = 0; i < members(maps[reversed]); i++) {
            const rx_value *key = &maps[reversed]->items[2 * i];
            add_score(file, (rx_label){text_of(file, key), reversed}, text_of(file, key + 1));
        }
    if (score && !file->present.n_scored) add_score(file, file->present.best, text_of(file, score));
}

static void read_set(rx_answer_file *file, const rx_value *line)
{
    rx_given_answer *p = &file->present;
    const rx_value *lists[] = {rx_either(line, "relations", "other_relations"),
                               rx_member(line, "inverse_relations")};
    p->set = RX_TAKE(&file->memory, rx_label, rx_length(lists[0]) + rx_length(lists[1]) + 1);
    if (p->best.name.text) p->set[p->n_set++] = p->best;
    for (int reversed = 0; reversed < 2; reversed++)
        for (size_t i = 0; i < rx_length(lists[reversed]); i++) {
            rx_label label = {text_of(file, rx_item(lists[reversed], i)), reversed};
            if (label.name.text) p->set[p->n_set++] = label;
        }
}

static rx_mention read_mention(rx_answer_file *file, const rx_value *entity)
{
    const rx_value *pos = rx_member(entity, "pos");
    int64_t begin = 0, end = 0;
    bool placed = rx_value_integer(&begin, pos ? rx_item(pos, 0) : rx_member(entity, "start")) &&
                  rx_value_integer(&end, pos ? rx_item(pos, 1) : rx_member(entity, "end"));
    return (rx_mention){.given = {placed ? (uint32_t)begin : 0, placed ? (uint32_t)end : 0},
                        .name = text_of(file, rx_member(entity, "name")),
                        .entity = text_of(file, rx_member(entity, "id")),
                        .type = text_of(file, rx_member(entity, "type"))};
}

/* Returns whether the line is an answer of some kind. */
static bool read_line(rx_answer_file *file, const rx_value *line)
{
    rx_given_answer *p = &file->present;
    const rx_value *entities = rx_member(line, "entities"), *pairs = rx_member(line, "pairs");
    if (!p->id.text) p->id = text_of(file, rx_member(line, "id"));
    p->best.name = text_of(file, rx_either(line, "relation", "label"));
    p->is_record = !p->best.name.text && rx_is(entities, RX_LIST);
    p->lists_pairs = p->is_record && pairs;
    const rx_value *given = rx_member(line, "entities_given");
    p->entities_found = rx_is(given, RX_BOOLEAN) && !given->size;
    p->n_mentions = p->is_record ? rx_length(entities) : 2;
    p->mentions = RX_TAKE(&file->memory, rx_mention, p->n_mentions);
    for (size_t i = 0; i < p->n_mentions; i++)
        p->mentions[i] = read_mention(file, p->is_record ? rx_item(entities, i)
                                                         : rx_member(line, i ? "t" : "h"));
    if (p->lists_pairs && !file->pairs) file->pairs = pairs;
    if (p->is_record) return pairs || !rx_length(rx_member(line, "relations"));
    read_set(file, line);
    read_scores(file, line);
    return p->best.name.text || p->n_scored || rx_member(line, "error");
}

static void read_json(rx_answer_file *file, char *text)
{
    const char *problem =
        "expected a JSON object with a 'relation', or with 'entities' and 'pairs'";
    if (!read_line(file, rx_value_parse(text, file->size, &problem, &file->memory)))
        rx_input_fail(&file->in, "%s", problem);
}

static rx_status read_next_pair(void *context, rx_error *err)
{
    rx_answer_file *file = context;
    file->present = (rx_given_answer){.id = file->present.id};
    if (!read_line(file, rx_item(file->pairs, file->next_pair++)) || file->present.is_record)
        rx_input_fail(&file->in, "expected each of 'pairs' to have a 'relation'");
    return rx_input_status(&file->in, err);
}

static rx_status read_record(void *context, rx_error *err)
{
    rx_answer_file *file = context;
    rx_arena *arena = &file->memory;
    char *text = rx_arena_text(arena, file->in.at, file->size);
    if (rx_find_bad_byte(text, file->size)) {
        rx_input_fail(&file->in, "the text is not UTF-8; save the file as UTF-8");
    } else if (file->is_json) {
        read_json(file, text);
    } else if (strncmp(text, "{\"", 2) == 0) {
        rx_input_fail(&file->in,
                      "this line is JSON, but the file starts with other text; remove that");
    } else {
        rx_word row = rx_slice(text, file->size);
        bool is_header = !file->seen_lines++ && rx_read_label_header(&file->table, row, arena);
        rx_label_line line =
            is_header ? (rx_label_line){0} : rx_split_label_line(row, &file->table, arena);
        file->present.id = rx_tidy(line.id, arena);
        file->present.best.name = rx_tidy(line.label, arena);
        file->present.set = &file->present.best;
        file->present.n_set = 1;
        reserve_scores(file, 1);
        if (line.label.text && line.score.text)
            add_score(file, file->present.best, rx_tidy(line.score, arena));
    }
    return rx_input_status(&file->in, err);
}

rx_status rx_answer_file_next(rx_answer_file *file, const rx_given_answer **out, rx_error *err)
{
    rx_input *in = &file->in;
    *out = NULL;
    if (file->next_pair < rx_length(file->pairs)) {
        *out = &file->present;
        return rx_guard(&file->memory, read_next_pair, file, err);
    }
    file->pairs = NULL;
    file->next_pair = 0;
    do {
        rx_arena_reset(&file->memory);
        rx_input_skip(in, file->size);
        file->present = (rx_given_answer){0};
        file->size = file->is_json ? rx_json_stream_cut(&file->json, in) : rx_input_next_line(in);
        if (!file->size || !rx_input_allows(in, file->size)) return rx_input_status(in, err);
        RX_TRY(rx_guard(&file->memory, read_record, file, err));
    } while (!file->is_json && !file->present.best.name.text); /* a header */
    *out = &file->present;
    return RX_OK;
}

void rx_answer_file_close(rx_answer_file *file)
{
    rx_input_close(&file->in);
    rx_arena_free(&file->memory);
}
