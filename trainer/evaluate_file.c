#include "base/system.h"
#include "trainer/pipeline.h"
#include "trainer/relay.h"
#include "trainer/tally.h"

enum { MOST_REJECTED = 5 }; /* per cent, as in import */

typedef struct {
    rx_relay relay;
    rx_tally tally;
    rx_pipeline_tally pipeline; /* in its place, if a tagger finds the mentions */
    size_t sentences;
    rx_error first_rejected;
} grader;

static rx_status take(void *context, const rx_chunk *chunk, rx_error *err)
{
    grader *g = context;
    if (!chunk) return RX_OK;
    const char *name = rx_relay_name(&g->relay);
    const float *marks = chunk->product.data;
    g->sentences += chunk->n_sentences;
    for (const rx_sentence *s = chunk->sentences; s < chunk->sentences + chunk->n_sentences; s++) {
        if (s->error) {
            if (!*g->first_rejected.cause)
                rx_error_set(&g->first_rejected, NULL, 0, "%s:%zu: %s", name, s->line, s->error);
            RX_TRY(rx_tally_miss(&g->tally, s, err));
            continue;
        }
        if (s->n_pairs && !s->labelled)
            return RX_FAIL(err, RX_EINPUT, "%s:%zu: the record has no relation to score against",
                           name, s->line);
        for (size_t pair = 0; pair < s->n_pairs; pair++, marks += g->tally.panel->width)
            RX_TRY(rx_tally_add(&g->tally, s, pair, marks, err));
    }
    return RX_OK;
}

static rx_status take_grades(void *context, const rx_chunk *chunk, rx_error *err)
{
    grader *g = context;
    if (chunk) return rx_pipeline_tally_add(&g->pipeline, chunk->product, err);
    g->sentences = g->pipeline.sentences;
    rx_error_set(&g->first_rejected, NULL, 0, "%s:%s", rx_relay_name(&g->relay),
                 g->pipeline.first_rejected.cause);
    return RX_OK;
}

static rx_status prepare(grader *g, const rx_panel *panel, rx_level level, rx_error *err)
{
    if (!rx_panel_taggers(panel)) return rx_tally_init(&g->tally, panel, level, NULL, err);
    g->relay.reading.keep_empty = true;
    g->relay.feed.parse_all = false;
    g->relay.feed.produce = rx_pipeline_grade;
    g->relay.feed.context = &g->pipeline;
    g->relay.take = take_grades;
    return rx_pipeline_tally_init(&g->pipeline, panel, NULL, err);
}

static rx_status conclude(grader *g, rx_verdict *verdict, rx_error *err)
{
    size_t rejected = g->relay.rejected;
    if (!g->sentences)
        return RX_FAIL(err, RX_EINPUT, "%s has no records", rx_relay_name(&g->relay));
    if (100 * rejected > MOST_REJECTED * g->sentences)
        return RX_FAIL(err, RX_EINPUT, "%zu of %zu records cannot be used; the first is %s",
                       rejected, g->sentences, g->first_rejected.cause);
    if (rejected)
        rx_note("%zu of %zu records cannot be used, and count as misses; the first is %s", rejected,
                g->sentences, g->first_rejected.cause);
    return g->pipeline.panel ? rx_pipeline_tally_finish(&g->pipeline, verdict, err)
                             : rx_tally_finish(&g->tally, verdict, err);
}

rx_status rx_evaluate_file(rx_verdict *verdict, const rx_evaluation *how, const char *path,
                           const rx_reader_options *reading, rx_group *group, rx_error *err)
{
    *verdict = (rx_verdict){0};
    rx_panel panel;
    grader g = {
        .relay = {path, *reading, {.threads = how->threads, .parse_all = true}, take, &g, 0}};
    rx_status s = rx_panel_init(&panel, how->models, how->n_models, err);
    if (s == RX_OK) s = prepare(&g, &panel, how->level, err);
    s = rx_group_agree(group, s, err);
    if (s == RX_OK) s = rx_relay_run(&g.relay, &panel, group, err);
    if (s == RX_OK && rx_group_rank(group) == 0) s = conclude(&g, verdict, err);
    rx_tally_free(&g.tally);
    rx_pipeline_tally_free(&g.pipeline);
    rx_panel_free(&panel);
    return rx_group_agree(group, s, err);
}
