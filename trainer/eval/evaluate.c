#include "trainer/eval/evaluate.h"

#include "base/system.h"
#include "trainer/eval/distributed_predict.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MOST_REJECTED = 5,      /* per cent of a file, as in import */
    CACHE_BYTES = 24 << 20, /* for each thread on DATA; a rank that trains must stay small */
};

/* The sink of an evaluation, on the first rank. */
typedef struct {
    const rx_evaluation *how;
    const char *file; /* its name; NULL for DATA */
    const rx_dataset *data;
    rx_split split;
    rx_matcher *matcher;
    size_t sentences, rejected;
    rx_error first_rejected;
} evaluator;

static void name_record(rx_error *err, const evaluator *e, const rx_sentence *s, const char *cause)
{
    if (e->file)
        rx_error_set(err, __FILE__, __LINE__, "%s:%zu: %s", e->file, s->line, cause);
    else
        rx_error_set(err, __FILE__, __LINE__, "%s record %" PRIu64 ": %s", rx_split_names[e->split],
                     s->number, cause);
}

static rx_status take(void *context, const rx_batch *batch, rx_error *err)
{
    evaluator *e = context;
    for (size_t i = 0; i < batch->n_sentences; i++) {
        const rx_sentence *s = &batch->sentences[i], *gold = &batch->given[i];
        if (s->unplaced) continue;
        e->sentences++;
        if (s->error && !e->rejected++) name_record(&e->first_rejected, e, s, s->error);
        if (!e->file || gold->error || gold->labelled || !e->how->ensemble->traits.scores_pairs ||
            (!gold->n_pairs && !rx_ensemble_taggers(e->how->ensemble)))
            continue;
        name_record(err, e, s, "the record has no relation to score against");
        return RX_EINPUT;
    }
    if (e->how->observe) RX_TRY(e->how->observe(e->how->observer, batch, err));
    return rx_matcher_take(e->matcher, batch, err);
}

static rx_status check_rejected(const evaluator *e, bool quietly, rx_error *err)
{
    if (e->file && !e->sentences) return RX_FAIL(err, RX_EINPUT, "%s has no records", e->file);
    if (!e->rejected) return RX_OK;
    if (e->file ? 100 * e->rejected > MOST_REJECTED * e->sentences : 2 * e->rejected > e->sentences)
        return RX_FAIL(err, RX_EINPUT, "%zu of %zu records cannot be used; the first is %s",
                       e->rejected, e->sentences, e->first_rejected.cause);
    if (!quietly)
        rx_note("%zu of %zu records cannot be used, and count as misses; the first is %s",
                e->rejected, e->sentences, e->first_rejected.cause);
    return RX_OK;
}

static rx_status conclude(json_object **scores, const evaluator *e, rx_error *err)
{
    return e->data ? rx_matcher_finish_split(e->matcher, scores, e->split, err)
                   : rx_matcher_finish(e->matcher, scores, err);
}

static rx_status check_data(const rx_ensemble *ensemble, const rx_dataset *data, rx_error *err)
{
    for (; data && ensemble; ensemble = ensemble->taggers)
        for (size_t m = 0; m < ensemble->members; m++)
            RX_TRY(rx_model_check_data(ensemble->models[m], rx_dataset_about(data), err));
    return RX_OK;
}

/* Collective. `reading` is for a file. */
static rx_status evaluate(json_object **scores, evaluator e, const char *path,
                          const rx_reader_options *reading, rx_dev_scores *dev, rx_group *group,
                          rx_error *err)
{
    const rx_evaluation *how = e.how;
    rx_stream_options options = {how->threads, .cache_bytes = e.data ? CACHE_BYTES : 0};
    rx_sink sink = {take, .context = &e};
    *scores = NULL;
    rx_status s = check_data(how->ensemble, e.data, err);
    if (s == RX_OK) s = rx_matcher_create(&e.matcher, how->ensemble, how->level, e.data, dev, err);
    s = rx_group_agree(group, s, err);
    if (s == RX_OK && e.data) {
        rx_split_source split = rx_split_source_of(e.data, e.split);
        s = rx_distributed_predict(&split.source, true, how->ensemble, options, &sink, group, err);
    } else if (s == RX_OK) {
        s = rx_distributed_predict_file(path, reading, how->ensemble, options, &sink, group, err);
    }
    if (s == RX_OK && !rx_group_rank(group)) s = check_rejected(&e, dev != NULL, err);
    if (s == RX_OK && !rx_group_rank(group)) s = conclude(scores, &e, err);
    rx_matcher_destroy(e.matcher);
    return rx_group_agree(group, s, err);
}

rx_status rx_evaluate_split(json_object **scores, const rx_evaluation *how, const rx_dataset *data,
                            rx_split split, rx_group *group, rx_error *err)
{
    return evaluate(scores, (evaluator){how, NULL, data, .split = split}, NULL, NULL, NULL, group,
                    err);
}

rx_status rx_evaluate_file(json_object **scores, const rx_evaluation *how, const char *path,
                           const rx_reader_options *reading, rx_group *group, rx_error *err)
{
    return evaluate(scores, (evaluator){how, .file = rx_input_name(path)}, path, reading, NULL,
                    group, err);
}

/* Dev is computed once. Its batches are kept, and are matched again under the fitted rule. */
typedef struct {
    RX_ARRAY(rx_bytes) batches;
    rx_arena memory;
} recording;

static rx_status record(void *observer, const rx_batch *batch, rx_error *err)
{
    recording *r = observer;
    const char *copy = rx_arena_text(&r->memory, batch->product.data, batch->product.size);
    if (!copy) return RX_NO_MEMORY(err, "the scores on dev");
    return RX_PUSH(r->batches, err, (rx_bytes){copy, batch->product.size});
}

static rx_status replay(json_object **scores, evaluator e, const recording *r, rx_error *err)
{
    rx_batch batch = {0};
    rx_status s = rx_matcher_create(&e.matcher, e.how->ensemble, e.how->level, e.data, NULL, err);
    for (size_t i = 0; s == RX_OK && i < r->batches.count; i++) {
        rx_batch_reset(&batch);
        s = rx_batch_unpack(&batch, r->batches.at[i], err);
        if (s == RX_OK) s = rx_matcher_take(e.matcher, &batch, err);
    }
    if (s == RX_OK) s = conclude(scores, &e, err);
    rx_matcher_destroy(e.matcher);
    rx_arena_free(&batch.arena);
    return s;
}

rx_status rx_fit_on_dev(json_object **scores, rx_model *model, bool several, size_t threads,
                        const rx_dataset *data, rx_group *group, rx_error *err)
{
    rx_model_traits traits = rx_model_traits_of(model);
    rx_decision rule = rx_decision_plain(traits.finds_mentions ? traits.scores_pairs : several);
    rx_ensemble ensemble;
    recording r = {0};
    rx_dev_scores dev = {0};
    rx_evaluation how = {&ensemble, traits.level, threads, record, &r};
    evaluator e = {&how, NULL, data, .split = RX_DEV};
    *scores = NULL;
    rx_model_set_decision(model, &rule);
    rx_status s = rx_group_agree(group, rx_ensemble_init(&ensemble, &model, 1, err), err);
    if (s == RX_OK && rx_dataset_about(data)->splits[RX_DEV].n_frames)
        s = evaluate(scores, e, NULL, NULL, &dev, group, err);
    if (*scores && traits.scores_pairs) {
        json_object_put(*scores);
        *scores = NULL;
        rule.normalised = traits.exclusive && !rule.several && traits.level == RX_SENTENCE_LEVEL;
        s = rx_decision_fit(&rule, &dev, err);
        rx_model_set_decision(model, &rule);
        ensemble.threshold = rule.threshold;
        if (s == RX_OK) s = replay(scores, e, &r, err);
    }
    rx_group_broadcast(group, &rule, sizeof rule);
    rx_model_set_decision(model, &rule);
    rx_ensemble_free(&ensemble);
    rx_arena_free(&r.memory);
    free(r.batches.at);
    free(dev.scores.at);
    free(dev.gold.at);
    return rx_group_agree(group, s, err);
}

static bool frame_has_several(const rx_frame *frame, rx_level level, bool has_negative)
{
    bool bags = level == RX_BAG_LEVEL;
    for (size_t unit = 0; unit < (bags ? frame->n_bags : frame->n_examples); unit++) {
        size_t begin = frame->label_start[bags ? frame->bag_start[unit] : unit];
        size_t end = frame->label_start[bags ? frame->bag_start[unit + 1] : unit + 1];
        uint32_t seen = RX_NO_ID;
        for (const uint32_t *label = frame->labels + begin; label < frame->labels + end; label++) {
            if (has_negative && !rx_directed_id(*label)) continue;
            if (seen != RX_NO_ID && seen != *label) return true;
            seen = *label;
        }
    }
    return false;
}

rx_status rx_has_several_labels(bool *several, const rx_dataset *data, rx_level level,
                                rx_error *err)
{
    const rx_dataset_info *info = rx_dataset_about(data);
    rx_arena arena = {0};
    rx_status s = RX_OK;
    *several = false;
    for (size_t f = 0; s == RX_OK && !*several && f < info->splits[RX_TRAIN].n_frames; f++) {
        rx_frame frame;
        rx_arena_reset(&arena);
        rx_group_beat();
        s = rx_frame_load(&frame, data, RX_TRAIN, f,
                          level == RX_BAG_LEVEL ? RX_IN_BAGS : RX_FOR_TRAINING, &arena, err);
        *several = s == RX_OK && frame_has_several(&frame, level, info->has_negative);
    }
    rx_arena_free(&arena);
    return s;
}
