#include "trainer/report/predictions.h"

#include "base/system.h"
#include "trainer/report/keep.h"

#include <stdlib.h>

enum {
    CACHE_BYTES = 96 << 20,
    ROUND = 16384,        /* examples that the executor takes at once */
    WORTH_A_NOTE = 20000, /* examples */
};

typedef struct {
    const rx_eval_set *eval_set;
    uint32_t items[ROUND], tokens[ROUND];
    bool same_text[ROUND];
} round_of_items;

static rx_status fetch(void *context, size_t index, rx_example *example, rx_arena *arena,
                       rx_error *err)
{
    const round_of_items *r = context;
    const rx_item *item = &r->eval_set->items.at[r->items[index]];
    example->pair = rx_frame_pair(item->frame, item->place);
    if (example->sentence) return RX_OK;
    rx_sentence *sentence = RX_TAKE(arena, rx_sentence, 1);
    if (!sentence) return RX_NO_MEMORY(err, "a sentence");
    example->sentence = sentence;
    return rx_eval_set_read(r->eval_set, sentence, &example->pair, r->items[index], arena, err);
}

rx_status rx_predictions_predict(const rx_predictions *predictions, rx_mat scores,
                                 float *const *attention, size_t member, const uint32_t *items,
                                 rx_error *err)
{
    round_of_items *r = malloc(sizeof *r);
    if (!r) return RX_NO_MEMORY(err, "prediction");
    r->eval_set = predictions->eval_set;
    rx_executor *executor;
    rx_status s = rx_executor_create(&executor, predictions->ensemble->models[member],
                                     rx_dataset_about(r->eval_set->data), predictions->threads,
                                     CACHE_BYTES, err);
    for (size_t first = 0; s == RX_OK && first < scores.rows; first += ROUND) {
        rx_work work = {
            rx_min(ROUND, scores.rows - first), r->tokens, r->same_text, fetch, r, NULL};
        for (size_t i = 0; i < work.count; i++) {
            r->items[i] = items ? items[first + i] : (uint32_t)(first + i);
            const rx_item *item = &r->eval_set->items.at[r->items[i]];
            r->tokens[i] = item->frame->tokens[item->place];
            r->same_text[i] = !items && i && rx_frame_pair(item->frame, item->place) > 0;
        }
        s = rx_executor_score(executor, rx_rows(scores, first, work.count),
                              attention ? attention + first : NULL, &work, err);
    }
    rx_executor_destroy(executor);
    free(r);
    return s;
}

/* Fills the member's columns of the scores. `own` is room for its scores. */
static rx_status take_member(rx_predictions *predictions, size_t member, const char *run,
                             rx_mat own, rx_error *err)
{
    const rx_ensemble *p = predictions->ensemble;
    rx_kept kept = {run, p->models[member], predictions->eval_set->data,
                    predictions->eval_set->split};
    if (!rx_kept_read(own, kept)) {
        if (own.rows >= WORTH_A_NOTE) rx_note("Scoring %zu examples with %s.", own.rows, run);
        RX_TRY(rx_predictions_predict(predictions, own, NULL, member, NULL, err));
        rx_atomic_file file = {0};
        rx_kept_begin(&file, kept);
        if (file.stream) fwrite(own.data, sizeof(float), own.rows * own.cols, file.stream);
        rx_kept_end(&file, true);
    }
    for (size_t i = 0, first = member * p->classes; i < own.rows; i++)
        for (size_t c = first; c < first + p->classes; c++)
            predictions->scores[i * p->width + c] = rx_row(own, i)[p->class_in[c]];
    return RX_OK;
}

/* Bags are numbered as they are first seen, here as in the eval set. */
static rx_status gather_bags(rx_predictions *predictions, rx_error *err)
{
    rx_arena arena = {0};
    rx_status s = RX_OK;
    predictions->bags.ensemble = predictions->ensemble;
    for (size_t i = 0, pair, bag; s == RX_OK && i < predictions->eval_set->items.count; i++) {
        rx_sentence sentence;
        rx_arena_reset(&arena);
        s = rx_eval_set_read(predictions->eval_set, &sentence, &pair, i, &arena, err);
        if (s == RX_OK)
            s = rx_bags_add(&predictions->bags, &bag, &sentence, pair,
                            predictions->scores + i * predictions->ensemble->width, err);
    }
    rx_arena_free(&arena);
    return s;
}

bool rx_predictions_gives(const rx_predictions *predictions, size_t question, size_t class)
{
    const rx_answer *a = &predictions->answers[question];
    if (!a->scores) return false;
    if (predictions->eval_set->level == RX_BAG_LEVEL ||
        predictions->eval_set->questions.at[question].n_gold > 1)
        return rx_ensemble_reports(predictions->ensemble, a->scores, class);
    return class == a->best && class >= predictions->ensemble->vocabulary->has_negative;
}

static void mark(rx_predictions *predictions, size_t question)
{
    const rx_ensemble *p = predictions->ensemble;
    const rx_question *q = &predictions->eval_set->questions.at[question];
    rx_answer *a = &predictions->answers[question];
    a->outcome.gold = q->n_gold;
    if (!q->examples) return;
    a->scores = predictions->eval_set->level == RX_BAG_LEVEL
                    ? rx_bags_scores(&predictions->bags, question)
                    : predictions->scores + question * p->width;
    a->best = (uint32_t)rx_ensemble_best(p, a->scores, predictions->eval_set->level);
    for (size_t c = 0; c < p->classes; c++) {
        if (!rx_predictions_gives(predictions, question, c)) continue;
        a->outcome.predicted++;
        a->outcome.correct += rx_question_has(q, p->labels[c]);
    }
}

rx_status rx_predictions_fill(rx_predictions *predictions, const rx_path *runs, rx_error *err)
{
    const rx_eval_set *eval_set = predictions->eval_set;
    const rx_ensemble *p = predictions->ensemble;
    size_t items = eval_set->items.count;
    predictions->scores = calloc(items, p->width * sizeof(float));
    predictions->answers = calloc(eval_set->questions.count, sizeof(rx_answer));
    rx_mat own = rx_mat_of(calloc(items, p->classes * sizeof(float)), items, p->classes);
    rx_status s = predictions->scores && predictions->answers && own.data
                      ? RX_OK
                      : RX_NO_MEMORY(err, "scores");
    for (size_t m = 0; s == RX_OK && m < p->members; m++)
        s = take_member(predictions, m, runs[m].text, own, err);
    free(own.data);
    RX_TRY(s);
    if (eval_set->level == RX_BAG_LEVEL) RX_TRY(gather_bags(predictions, err));
    for (size_t q = 0; q < eval_set->questions.count; q++) mark(predictions, q);
    return RX_OK;
}

void rx_predictions_free(rx_predictions *predictions)
{
    free(predictions->scores);
    free(predictions->answers);
    rx_bags_free(&predictions->bags);
}
