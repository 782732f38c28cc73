#include "shards/corpus/answer_file.h"

#include "base/guard.h"
#include "shards/corpus/formats/format.h"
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
    p->has_set = lists[0] || lists[1];
    p->set = RX_TAKE(&file->memory, rx_label, rx_length(lists[0]) + rx_length(lists[1]) + 1);
    if (p->has_set && p->best.name.text && !rx_member(line, "relations"))
        p->set[p->n_set++] = p->best;
    for (int reversed = 0; reversed < 2; reversed++)
        for (size_t i = 0; i < rx_length(lists[reversed]); i++) {
            rx_label label = {text_of(file, rx_item(lists[reversed], i)), reversed};
            if (label.name.text) p->set[p->n_set++] = label;
        }
}

static void read_json(rx_answer_file *file, char *text)
{
    rx_given_answer *p = &file->present;
    const char *problem = "expected a JSON object with a 'relation'";
    const rx_value *line = rx_value_parse(text, file->size, &problem, &file->memory);
    p->id = text_of(file, rx_member(line, "id"));
    p->best.name = text_of(file, rx_either(line, "relation", "label"));
    p->has_spans = true;
    for (int i = 0; i < 2; i++) {
        const rx_value *entity = rx_member(line, i ? "t" : "h"), *span = rx_member(entity, "pos");
        int64_t begin = 0, end = 0;
        p->has_spans &=
            rx_value_integer(&begin, rx_item(span, 0)) && rx_value_integer(&end, rx_item(span, 1));
        p->spans[i] = (rx_span){(uint32_t)begin, (uint32_t)end};
        p->entities[i] = text_of(file, rx_member(entity, "id"));
    }
    read_set(file, line);
    read_scores(file, line);
    if (!p->best.name.text && !p->n_scored && !rx_member(line, "error"))
        rx_input_fail(&file->in, "%s", problem);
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
    } else {
        rx_label_line line = rx_split_label_line(rx_slice(text, file->size));
        file->present.id = rx_tidy(line.id, arena);
        file->present.best.name = rx_tidy(line.label, arena);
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
