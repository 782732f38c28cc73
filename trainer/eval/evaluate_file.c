#include "base/system.h"
#include "trainer/eval/distributed_predict.h"
#include "trainer/eval/matcher.h"
#include "trainer/eval/pipeline.h"

enum { MOST_REJECTED = 5 }; /* per cent, as in import */

typedef struct {
    rx_distributed_predict relay;
    rx_matcher matcher;
    rx_pipeline_matcher pipeline; /* in its place, if a tagger finds the mentions */
    size_t sentences;
    rx_error first_rejected;
} grader;

static rx_status take(void *context, const rx_batch *batch, rx_error *err)
{
    grader *g = context;
    if (!batch) return RX_OK;
    const char *name = rx_distributed_predict_name(&g->relay);
    const float *scores = batch->product.data;
    g->sentences += batch->n_sentences;
    for (const rx_sentence *s = batch->sentences; s < batch->sentences + batch->n_sentences; s++) {
        if (s->error) {
            if (!*g->first_rejected.cause)
                rx_error_set(&g->first_rejected, NULL, 0, "%s:%zu: %s", name, s->line, s->error);
            RX_TRY(rx_matcher_miss(&g->matcher, s, err));
            continue;
        }
        if (s->n_pairs && !s->labelled)
            return RX_FAIL(err, RX_EINPUT, "%s:%zu: the record has no relation to score against",
                           name, s->line);
        for (size_t pair = 0; pair < s->n_pairs; pair++, scores += g->matcher.ensemble->width)
            RX_TRY(rx_matcher_add(&g->matcher, s, pair, scores, err));
    }
    return RX_OK;
}

static rx_status take_grades(void *context, const rx_batch *batch, rx_error *err)
{
    grader *g = context;
    if (batch) return rx_pipeline_matcher_add(&g->pipeline, batch->product, err);
    g->sentences = g->pipeline.sentences;
    rx_error_set(&g->first_rejected, NULL, 0, "%s:%s", rx_distributed_predict_name(&g->relay),
                 g->pipeline.first_rejected.cause);
    return RX_OK;
}

static rx_status prepare(grader *g, const rx_ensemble *ensemble, rx_level level, rx_error *err)
{
    if (!rx_ensemble_taggers(ensemble))
        return rx_matcher_init(&g->matcher, ensemble, level, NULL, err);
    g->relay.reading.keep_empty = true;
    g->relay.stream.parse_all = false;
    g->relay.stream.produce = rx_pipeline_grade;
    g->relay.stream.context = &g->pipeline;
    g->relay.take = take_grades;
    return rx_pipeline_matcher_init(&g->pipeline, ensemble, NULL, err);
}

static rx_status conclude(grader *g, rx_verdict *verdict, rx_error *err)
{
    size_t rejected = g->relay.rejected;
    if (!g->sentences)
        return RX_FAIL(err, RX_EINPUT, "%s has no records", rx_distributed_predict_name(&g->relay));
    if (100 * rejected > MOST_REJECTED * g->sentences)
        return RX_FAIL(err, RX_EINPUT, "%zu of %zu records cannot be used; the first is %s",
                       rejected, g->sentences, g->first_rejected.cause);
    if (rejected)
        rx_note("%zu of %zu records cannot be used, and count as misses; the first is %s", rejected,
                g->sentences, g->first_rejected.cause);
    return g->pipeline.ensemble ? rx_pipeline_matcher_finish(&g->pipeline, verdict, err)
                                : rx_matcher_finish(&g->matcher, verdict, err);
}

rx_status rx_evaluate_file(rx_verdict *verdict, const rx_evaluation *how, const char *path,
                           const rx_reader_options *reading, rx_group *group, rx_error *err)
{
    *verdict = (rx_verdict){0};
    rx_ensemble ensemble;
    grader g = {
        .relay = {path, *reading, {.threads = how->threads, .parse_all = true}, take, &g, 0}};
    rx_status s = rx_ensemble_init(&ensemble, how->models, how->n_models, err);
    if (s == RX_OK) s = prepare(&g, &ensemble, how->level, err);
    s = rx_group_agree(group, s, err);
    if (s == RX_OK) s = rx_distributed_predict_run(&g.relay, &ensemble, group, err);
    if (s == RX_OK && rx_group_rank(group) == 0) s = conclude(&g, verdict, err);
    rx_matcher_free(&g.matcher);
    rx_pipeline_matcher_free(&g.pipeline);
    rx_ensemble_free(&ensemble);
    return rx_group_agree(group, s, err);
}
