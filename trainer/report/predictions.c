#include "trainer/report/predictions.h"

#include "base/system.h"
#include "model/predict/bags.h"
#include "model/predict/stream.h"
#include "trainer/report/keep.h"

#include <stdlib.h>

enum { WORTH_A_NOTE = 20000 }; /* examples */

static rx_status predict(rx_mat own, rx_kept which, size_t threads, rx_error *err)
{
    if (own.rows >= WORTH_A_NOTE) rx_note("Scoring %zu examples with %s.", own.rows, which.run);
    rx_kept_writer kept;
    rx_kept_begin(&kept, which);
    kept.copy = own.data;
    rx_ensemble alone;
    rx_status s = rx_ensemble_init(&alone, &which.model, 1, err);
    if (s == RX_OK)
        s = rx_stream_split(&alone, &(rx_stream_options){.threads = threads}, which.data,
                            which.split, &(rx_sink){rx_kept_add, .context = &kept}, err);
    rx_kept_end(&kept, s == RX_OK);
    rx_ensemble_free(&alone);
    return s;
}

/* Fills the member's columns of the raw scores. `own` is room for its scores. */
static rx_status take_member(rx_predictions *predictions, size_t member, const char *run,
                             rx_mat own, rx_error *err)
{
    const rx_ensemble *p = predictions->ensemble;
    rx_kept kept = {run, p->models[member], predictions->eval_set->data,
                    predictions->eval_set->split};
    if (!rx_kept_read(own, kept)) RX_TRY(predict(own, kept, predictions->threads, err));
    for (size_t i = 0, first = member * p->classes; i < own.rows; i++)
        for (size_t c = first; c < first + p->classes; c++)
            predictions->raw[i * p->width + c] = rx_row(own, i)[p->class_in[c]];
    return RX_OK;
}

const float *rx_predictions_raw(const rx_predictions *predictions, size_t item)
{
    const rx_ensemble *p = predictions->ensemble;
    const float *row = predictions->raw + item * p->width;
    for (size_t m = 0; m < p->members; m++)
        if (row[m * p->classes] < 0) return NULL;
    return row;
}

/* Bags are numbered as they are first seen, here as in the eval set. */
static rx_status gather_bags(rx_bags *bags, const rx_predictions *predictions, rx_error *err)
{
    const rx_eval_set *eval_set = predictions->eval_set;
    for (size_t i = 0, bag; i < eval_set->items.count; i++)
        RX_TRY(rx_bags_add_keyed(bags, &bag,
                                 eval_set->questions.at[eval_set->items.at[i].question].key,
                                 rx_predictions_raw(predictions, i), err));
    return RX_OK;
}

static rx_status mark(rx_predictions *predictions, rx_bags *bags, rx_error *err)
{
    const rx_eval_set *eval_set = predictions->eval_set;
    const rx_ensemble *p = predictions->ensemble;
    rx_answer answer = rx_answer_for(p, &predictions->memory);
    for (size_t i = 0; i < eval_set->questions.count; i++) {
        const rx_question *q = &eval_set->questions.at[i];
        rx_marked *m = &predictions->marks[i];
        m->outcome.gold = q->n_gold;
        const float *raw = !q->examples                      ? NULL
                           : eval_set->level == RX_BAG_LEVEL ? rx_bags_scores(bags, i)
                                                             : rx_predictions_raw(predictions, i);
        if (!raw || raw[0] < 0) continue;
        float *scores = RX_TAKE(&predictions->memory, float, p->classes);
        if (!scores || !answer.scores) return RX_NO_MEMORY(err, "scores");
        rx_decide(&answer, p, raw, eval_set->level);
        m->answer = answer;
        m->answer.scores = memcpy(scores, answer.scores, p->classes * sizeof *scores);
        for (size_t c = 0; c < p->classes; c++) {
            if (!rx_asserts(p, &answer, c)) continue;
            m->outcome.predicted++;
            m->outcome.correct += rx_question_has(q, p->labels[c]);
        }
    }
    return RX_OK;
}

rx_status rx_predictions_fill(rx_predictions *predictions, const rx_path *runs, rx_error *err)
{
    const rx_eval_set *eval_set = predictions->eval_set;
    const rx_ensemble *p = predictions->ensemble;
    size_t items = eval_set->items.count;
    predictions->raw = calloc(items + 1, p->width * sizeof(float));
    predictions->marks = calloc(eval_set->questions.count + 1, sizeof(rx_marked));
    rx_mat own = rx_mat_of(calloc(items + 1, p->classes * sizeof(float)), items, p->classes);
    rx_bags bags = {.ensemble = p};
    rx_status s =
        predictions->raw && predictions->marks && own.data ? RX_OK : RX_NO_MEMORY(err, "scores");
    for (size_t m = 0; s == RX_OK && m < p->members; m++)
        s = take_member(predictions, m, runs[m].text, own, err);
    if (s == RX_OK && eval_set->level == RX_BAG_LEVEL) s = gather_bags(&bags, predictions, err);
    if (s == RX_OK) s = mark(predictions, &bags, err);
    free(own.data);
    rx_bags_free(&bags);
    return s;
}

void rx_predictions_free(rx_predictions *predictions)
{
    free(predictions->raw);
    free(predictions->marks);
    rx_arena_free(&predictions->memory);
}
