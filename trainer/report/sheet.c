#include "trainer/report/sheet.h"

#include "base/system.h"
#include "trainer/report/keep.h"

#include <stdlib.h>

enum {
    CACHE_BYTES = 96 << 20,
    ROUND = 16384,        /* examples that the engine takes at once */
    WORTH_A_NOTE = 20000, /* examples */
};

typedef struct {
    const rx_exam *exam;
    uint32_t items[ROUND], tokens[ROUND];
    bool same_text[ROUND];
} round_of_items;

static rx_status fetch(void *context, size_t index, rx_example *example, rx_arena *arena,
                       rx_error *err)
{
    const round_of_items *r = context;
    const rx_item *item = &r->exam->items.at[r->items[index]];
    example->pair = rx_frame_pair(item->frame, item->place);
    if (example->sentence) return RX_OK;
    rx_sentence *sentence = RX_TAKE(arena, rx_sentence, 1);
    if (!sentence) return RX_NO_MEMORY(err, "a sentence");
    example->sentence = sentence;
    return rx_exam_read(r->exam, sentence, &example->pair, r->items[index], arena, err);
}

rx_status rx_sheet_predict(const rx_sheet *sheet, rx_mat scores, float *const *attention,
                           size_t member, const uint32_t *items, rx_error *err)
{
    round_of_items *r = malloc(sizeof *r);
    if (!r) return RX_NO_MEMORY(err, "prediction");
    r->exam = sheet->exam;
    rx_engine *engine;
    rx_status s =
        rx_engine_create(&engine, sheet->panel->models[member], rx_dataset_about(r->exam->data),
                         sheet->threads, CACHE_BYTES, err);
    for (size_t first = 0; s == RX_OK && first < scores.rows; first += ROUND) {
        rx_work work = {
            rx_min(ROUND, scores.rows - first), r->tokens, r->same_text, fetch, r, NULL};
        for (size_t i = 0; i < work.count; i++) {
            r->items[i] = items ? items[first + i] : (uint32_t)(first + i);
            const rx_item *item = &r->exam->items.at[r->items[i]];
            r->tokens[i] = item->frame->tokens[item->place];
            r->same_text[i] = !items && i && rx_frame_pair(item->frame, item->place) > 0;
        }
        s = rx_engine_score(engine, rx_rows(scores, first, work.count),
                            attention ? attention + first : NULL, &work, err);
    }
    rx_engine_destroy(engine);
    free(r);
    return s;
}

/* Fills the member's columns of the marks. `own` is room for its scores. */
static rx_status take_member(rx_sheet *sheet, size_t member, const char *run, rx_mat own,
                             rx_error *err)
{
    const rx_panel *p = sheet->panel;
    rx_kept kept = {run, p->models[member], sheet->exam->data, sheet->exam->split};
    if (!rx_kept_read(own, kept)) {
        if (own.rows >= WORTH_A_NOTE) rx_note("Scoring %zu examples with %s.", own.rows, run);
        RX_TRY(rx_sheet_predict(sheet, own, NULL, member, NULL, err));
        rx_atomic_file file = {0};
        rx_kept_begin(&file, kept);
        if (file.stream) fwrite(own.data, sizeof(float), own.rows * own.cols, file.stream);
        rx_kept_end(&file, true);
    }
    for (size_t i = 0, first = member * p->classes; i < own.rows; i++)
        for (size_t c = first; c < first + p->classes; c++)
            sheet->marks[i * p->width + c] = rx_row(own, i)[p->class_in[c]];
    return RX_OK;
}

/* Bags are numbered as they are first seen, here as in the exam. */
static rx_status gather_bags(rx_sheet *sheet, rx_error *err)
{
    rx_arena arena = {0};
    rx_status s = RX_OK;
    sheet->bags.panel = sheet->panel;
    for (size_t i = 0, pair, bag; s == RX_OK && i < sheet->exam->items.count; i++) {
        rx_sentence sentence;
        rx_arena_reset(&arena);
        s = rx_exam_read(sheet->exam, &sentence, &pair, i, &arena, err);
        if (s == RX_OK)
            s = rx_bags_add(&sheet->bags, &bag, &sentence, pair,
                            sheet->marks + i * sheet->panel->width, err);
    }
    rx_arena_free(&arena);
    return s;
}

bool rx_sheet_gives(const rx_sheet *sheet, size_t question, size_t class)
{
    const rx_answer *a = &sheet->answers[question];
    if (!a->marks) return false;
    if (sheet->exam->level == RX_BAG_LEVEL || sheet->exam->questions.at[question].n_gold > 1)
        return rx_panel_reports(sheet->panel, a->marks, class);
    return class == a->best && class >= sheet->panel->lexicon->has_negative;
}

static void mark(rx_sheet *sheet, size_t question)
{
    const rx_panel *p = sheet->panel;
    const rx_question *q = &sheet->exam->questions.at[question];
    rx_answer *a = &sheet->answers[question];
    a->outcome.gold = q->n_gold;
    if (!q->examples) return;
    a->marks = sheet->exam->level == RX_BAG_LEVEL ? rx_bags_marks(&sheet->bags, question)
                                                  : sheet->marks + question * p->width;
    a->best = (uint32_t)rx_panel_best(p, a->marks, sheet->exam->level);
    for (size_t c = 0; c < p->classes; c++) {
        if (!rx_sheet_gives(sheet, question, c)) continue;
        a->outcome.predicted++;
        a->outcome.correct += rx_question_has(q, p->labels[c]);
    }
}

rx_status rx_sheet_fill(rx_sheet *sheet, const rx_path *runs, rx_error *err)
{
    const rx_exam *exam = sheet->exam;
    const rx_panel *p = sheet->panel;
    size_t items = exam->items.count;
    sheet->marks = calloc(items, p->width * sizeof(float));
    sheet->answers = calloc(exam->questions.count, sizeof(rx_answer));
    rx_mat own = rx_mat_of(calloc(items, p->classes * sizeof(float)), items, p->classes);
    rx_status s = sheet->marks && sheet->answers && own.data ? RX_OK : RX_NO_MEMORY(err, "scores");
    for (size_t m = 0; s == RX_OK && m < p->members; m++)
        s = take_member(sheet, m, runs[m].text, own, err);
    free(own.data);
    RX_TRY(s);
    if (exam->level == RX_BAG_LEVEL) RX_TRY(gather_bags(sheet, err));
    for (size_t q = 0; q < exam->questions.count; q++) mark(sheet, q);
    return RX_OK;
}

void rx_sheet_free(rx_sheet *sheet)
{
    free(sheet->marks);
    free(sheet->answers);
    rx_bags_free(&sheet->bags);
}
