#include "trainer/eval/evaluate.h"

#include "model/predict/pair_assignment.h"
#include "model/predict/stream.h"
#include "trainer/eval/matcher.h"
#include "trainer/eval/pipeline.h"

#include <stdlib.h>

enum {
    EXAMPLES_A_RANK = 4096, /* in one round */
    MOST_EXAMPLES = 65536,
    CACHE_BYTES = 24 << 20, /* for each thread; a rank that trains must stay small */
};

typedef struct {
    const rx_frame *frame;
    size_t example;
} place;

typedef struct {
    const rx_dataset *data;
    rx_split split;
    rx_group *group;
    rx_detail detail;
    rx_ensemble ensemble;
    rx_ensemble_executors executors;
    rx_matcher matcher;

    /* One round: a run of frames, of whose examples each rank scores a stretch. */
    rx_arena frames, sentences;
    RX_ARRAY(place) places;
    RX_ARRAY(uint32_t) tokens;
    RX_ARRAY(bool) same_text;
    RX_ARRAY(float) scores;
    RX_ARRAY(size_t) counts;
    RX_ARRAY(rx_label) labels; /* of one example */
    size_t first;              /* of this rank's stretch */
} evaluator;

static rx_status load_round(evaluator *e, size_t *next, size_t end, rx_error *err)
{
    rx_arena_reset(&e->frames);
    e->places.count = e->tokens.count = e->same_text.count = 0;
    size_t enough = rx_min(EXAMPLES_A_RANK * rx_group_size(e->group), MOST_EXAMPLES);
    for (; *next < end && e->places.count < enough; ++*next) {
        rx_frame *frame = RX_TAKE(&e->frames, rx_frame, 1);
        if (!frame) return RX_NO_MEMORY(err, "a frame");
        RX_TRY(rx_frame_load(frame, e->data, e->split, *next, e->detail, &e->frames, err));
        for (size_t i = 0; i < frame->n_examples; i++) {
            RX_TRY(RX_PUSH(e->places, err, (place){frame, i}));
            RX_TRY(RX_PUSH(e->tokens, err, frame->tokens[i]));
            RX_TRY(RX_PUSH(e->same_text, err, rx_frame_pair(frame, i) > 0));
        }
    }
    return RX_RESERVE(e->scores, e->places.count * e->ensemble.width, err);
}

/* Unpacks an example, unless example->sentence is its sentence already. */
static rx_status unpack(place at, rx_example *example, rx_arena *arena, rx_error *err)
{
    example->pair = rx_frame_pair(at.frame, at.example);
    if (example->sentence) return RX_OK;
    rx_sentence *sentence = RX_TAKE(arena, rx_sentence, 1);
    if (!sentence) return RX_NO_MEMORY(err, "a sentence");
    example->sentence = sentence;
    return rx_frame_sentence(sentence, at.frame, at.example, arena, err);
}

static rx_status fetch(void *context, size_t index, rx_example *example, rx_arena *arena,
                       rx_error *err)
{
    const evaluator *e = context;
    return unpack(e->places.at[e->first + index], example, arena, err);
}

static rx_status mark_stretch(evaluator *e, rx_error *err)
{
    size_t ranks = rx_group_size(e->group), rank = rx_group_rank(e->group), total = 1;
    RX_TRY(RX_RESERVE(e->counts, ranks, err));
    memset(e->counts.at, 0, ranks * sizeof *e->counts.at);
    for (size_t i = 0; i < e->tokens.count; i++) total += e->tokens.at[i];
    for (size_t i = 0, before = 0; i < e->tokens.count; before += e->tokens.at[i++])
        e->counts.at[before * ranks / total]++;
    e->first = 0;
    for (size_t r = 0; r < rank; r++) e->first += e->counts.at[r];
    rx_work work = {
        e->counts.at[rank], e->tokens.at + e->first, e->same_text.at + e->first, fetch, e,
        rx_group_beat};
    return rx_ensemble_score(&e->executors, e->scores.at + e->first * e->ensemble.width, NULL,
                             &work, err);
}

/* The matcher is one thread's work, so it reads a frame's index, and no sentence, where it can. The
 * index gives the negative label to pairs that have none. */
static bool index_is_enough(const evaluator *e)
{
    const char *negative = rx_dataset_negative(e->data);
    return e->matcher.level == RX_SENTENCE_LEVEL && !e->matcher.parts &&
           (!negative || rx_means_negative(&e->ensemble, negative, rx_word_of(negative)));
}

static rx_status matcher_from_index(evaluator *e, rx_error *err)
{
    const rx_word *names = rx_dataset_about(e->data)->labels.words.at;
    for (size_t i = 0; i < e->places.count; i++) {
        const rx_frame *frame = e->places.at[i].frame;
        const uint32_t *start = frame->label_start + e->places.at[i].example;
        e->labels.count = 0;
        for (const uint32_t *l = frame->labels + start[0]; l < frame->labels + start[1]; l++)
            RX_TRY(RX_PUSH(e->labels, err, (rx_label){names[*l / 2], *l % 2}));
        rx_pair pair = {.n_labels = e->labels.count, .labels = e->labels.at};
        RX_TRY(rx_matcher_add_pair(&e->matcher, &pair, e->scores.at + i * e->ensemble.width, err));
    }
    return RX_OK;
}

static rx_status matcher_round(evaluator *e, rx_error *err)
{
    if (index_is_enough(e)) return matcher_from_index(e, err);
    rx_example example = {0};
    for (size_t i = 0; i < e->places.count; i++) {
        if (!e->same_text.at[i]) {
            rx_arena_reset(&e->sentences);
            example.sentence = NULL;
        }
        RX_TRY(unpack(e->places.at[i], &example, &e->sentences, err));
        RX_TRY(rx_matcher_add(&e->matcher, example.sentence, example.pair,
                              e->scores.at + i * e->ensemble.width, err));
    }
    return RX_OK;
}

static rx_status evaluate(evaluator *e, rx_verdict *verdict, const rx_evaluation *how,
                          rx_error *err)
{
    const rx_dataset_info *info = rx_dataset_about(e->data);
    const rx_split_info *split = &info->splits[e->split];
    bool first = rx_group_rank(e->group) == 0;

    rx_status s = rx_ensemble_init(&e->ensemble, how->models, how->n_models, err);
    for (size_t m = 0; s == RX_OK && m < how->n_models; m++)
        s = rx_model_check_data(how->models[m], info, err);
    for (size_t m = 0; s == RX_OK && e->ensemble.taggers && m < e->ensemble.taggers->members; m++)
        s = rx_model_check_data(e->ensemble.taggers->models[m], info, err);
    RX_TRY(rx_group_agree(e->group, s, err));
    if (rx_ensemble_taggers(&e->ensemble))
        return rx_pipeline_evaluate(verdict, &e->ensemble, how->threads, e->data, e->split,
                                    e->group, err);
    bool named = (first && how->level == RX_BAG_LEVEL) || rx_ensemble_assigner(&e->ensemble);
    for (size_t m = 0; m < how->n_models; m++)
        named |= rx_model_settings(how->models[m])->wikipedia_size > 0;
    e->detail = named ? RX_WITH_ORIGIN : RX_FOR_TRAINING;
    s = rx_ensemble_executors_init(&e->executors, &e->ensemble, info, how->threads,
                                   how->threads * CACHE_BYTES, err);
    if (s == RX_OK)
        s = rx_matcher_init(&e->matcher, &e->ensemble, how->level, rx_dataset_negative(e->data),
                            err);
    for (size_t next = 0; next < split->n_frames;) {
        if (s == RX_OK) s = load_round(e, &next, split->n_frames, err);
        if (s == RX_OK) s = mark_stretch(e, err);
        RX_TRY(rx_group_agree(e->group, s, err));
        rx_group_collect(e->group, e->scores.at, e->counts.at, e->ensemble.width * sizeof(float));
        if (first) s = matcher_round(e, err);
        if (how->scores)
            fwrite(e->scores.at, sizeof(float), e->places.count * e->ensemble.width, how->scores);
    }
    if (first && s == RX_OK)
        s = rx_dataset_rejected(e->data, e->split, rx_matcher_miss, &e->matcher, err);
    if (first && s == RX_OK) s = rx_matcher_finish(&e->matcher, verdict, err);
    if (first && s == RX_OK && how->level == RX_BAG_LEVEL && e->split != RX_TRAIN)
        rx_json_set_count(verdict->scores, "shared_pairs", split->shared_pairs);
    return rx_group_agree(e->group, s, err);
}

rx_status rx_evaluate_split(rx_verdict *verdict, const rx_evaluation *how, const rx_dataset *data,
                            rx_split split, rx_group *group, rx_error *err)
{
    *verdict = (rx_verdict){0};
    evaluator e = {.data = data, .split = split, .group = group};
    rx_status s = evaluate(&e, verdict, how, err);
    rx_matcher_free(&e.matcher);
    rx_ensemble_executors_free(&e.executors);
    rx_ensemble_free(&e.ensemble);
    rx_arena_free(&e.frames);
    rx_arena_free(&e.sentences);
    void *arrays[] = {e.places.at, e.tokens.at, e.same_text.at,
                      e.scores.at, e.counts.at, e.labels.at};
    for (size_t i = 0; i < RX_COUNT(arrays); i++) free(arrays[i]);
    return s;
}
