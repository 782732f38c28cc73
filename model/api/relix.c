#include "model/api/internal.h"

#include "base/system.h"
#include "model/predict/answers.h"

#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* What one call works with. It outlives the call, so that the next finds its caches warm. */
typedef struct rx_api_worker {
    rx_answers answers;
    rx_stream *stream;
} worker;

relix_status rx_publish(rx_status status, const rx_error *err, relix_error *error)
{
    if (error) snprintf(error->message, sizeof error->message, "%s", status ? err->cause : "");
    return status == RX_OK       ? RELIX_OK
           : status == RX_EINPUT ? RELIX_BAD_INPUT
           : status == RX_ENOMEM ? RELIX_NO_MEMORY
                                 : RELIX_FAILED;
}

const char *relix_version(void)
{
    return RX_VERSION;
}

/* A forked child would wait for ever for OpenMP threads that only its parent has. */
static void dismiss_threads(void)
{
    omp_pause_resource_all(omp_pause_soft);
}

static void watch_forks(void)
{
    pthread_atfork(dismiss_threads, NULL, NULL);
}

void rx_prepare_for_forks(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
}

rx_status rx_set_public_options(rx_options *set, const char *const *options, rx_error *err)
{
    for (; options && options[0]; options += 2) {
        if (!options[1]) return RX_FAIL(err, RX_EINPUT, "the option '%s' has no value", options[0]);
        RX_TRY(rx_options_set(set, options[0], options[1], RX_FROM_FLAG, err));
    }
    return RX_OK;
}

static json_object *describe_ensemble(const rx_ensemble *ensemble)
{
    json_object *about = rx_model_describe(ensemble->models[0]);
    if (!about) return NULL;
    rx_json_set_count(about, "members", ensemble->members);
    rx_json_set_real(about, "threshold", ensemble->threshold);
    json_object_object_add(about, "finds_entities",
                           json_object_new_boolean(rx_ensemble_taggers(ensemble) != NULL));
    json_object_object_add(about, "tagger",
                           ensemble->taggers ? describe_ensemble(ensemble->taggers) : NULL);
    return about;
}

static rx_status describe(relix_model *model, rx_error *err)
{
    json_object *about = describe_ensemble(&model->predictor.ensemble);
    const char *text = about ? rx_json_line(about) : NULL;
    model->description = text ? strdup(text) : NULL;
    json_object_put(about);
    return model->description ? RX_OK : RX_NO_MEMORY(err, "a model's description");
}

static rx_status load(relix_model *model, const char *path, const char *const *options,
                      rx_error *err)
{
    rx_predictor_options(&model->predictor, &model->options);
    RX_TRY(rx_set_public_options(&model->options, options, err));
    model->predictor.place.recovers = true;
    model->threads = rx_place_threads(&model->predictor.place, rx_cores());
    RX_TRY(rx_predictor_load(&model->predictor, &path, 1, err));
    return describe(model, err);
}

relix_status relix_load_with(relix_model **out, const char *path, const char *const *options,
                             relix_error *error)
{
    rx_prepare_for_forks();
    rx_error err;
    *out = calloc(1, sizeof **out);
    rx_status s = *out ? load(*out, path, options, &err) : RX_NO_MEMORY(&err, "a model");
    if (s != RX_OK) {
        relix_free(*out);
        *out = NULL;
    }
    return rx_publish(s, &err, error);
}

relix_status relix_load(relix_model **out, const char *path, size_t threads, relix_error *error)
{
    char count[24];
    snprintf(count, sizeof count, "%zu", threads);
    return relix_load_with(out, path, (const char *[]){"threads", count, NULL}, error);
}

const char *relix_describe(const relix_model *model)
{
    return model->description;
}

static void destroy_worker(worker *w)
{
    if (!w) return;
    rx_stream_destroy(w->stream);
    rx_answers_free(&w->answers);
    free(w);
}

static _Atomic(worker *) *shelf_for(relix_model *model, rx_level level, bool attention)
{
    return model->idle[2 * level + attention];
}

/* An idle worker, or else a new one. The caller owns *out, also after a failure. */
static rx_status take_worker(worker **out, relix_model *model, rx_level level, bool attention,
                             rx_error *err)
{
    _Atomic(worker *) *shelf = shelf_for(model, level, attention);
    for (size_t i = 0; i < MOST_IDLE; i++)
        if ((*out = atomic_exchange(&shelf[i], NULL))) return RX_OK;
    worker *w = *out = calloc(1, sizeof *w);
    return w ? RX_OK : RX_NO_MEMORY(err, "prediction");
}

/* Whether there was room for it. */
static bool shelve_worker(relix_model *model, worker *w)
{
    _Atomic(worker *) *shelf =
        shelf_for(model, w->answers.request.level, w->answers.request.options.attention);
    for (size_t i = 0; i < MOST_IDLE; i++) {
        worker *none = NULL;
        if (atomic_compare_exchange_strong(&shelf[i], &none, w)) return true;
    }
    return false;
}

static rx_status answer(worker *w, relix_answers *out, rx_reader *reader, size_t threads,
                        rx_error *err)
{
    const rx_ensemble *ensemble = w->answers.request.ensemble;
    rx_stream_options options = {.threads = threads};
    RX_TRY(rx_answers_connect(&w->answers, &options, err));
    if (!w->stream) RX_TRY(rx_stream_create(&w->stream, ensemble, &options, NULL, err));
    FILE *stream = w->answers.request.out = open_memstream(&out->text, &out->size);
    if (!stream) return RX_NO_MEMORY(err, "answers");
    rx_file_source file = rx_file_source_of(reader, ensemble);
    rx_sink sink = rx_answers_sink(&w->answers);
    rx_status s = rx_stream_run(w->stream, &file.source, &sink, err);
    if (s == RX_OK) s = rx_answers_finish(&w->answers, err);
    out->rejected = sink.rejected;
    bool whole = !ferror(stream);
    return fclose(stream) == 0 && whole ? s : RX_NO_MEMORY(err, "answers");
}

static rx_status choose_level(rx_level *level, const relix_model *model, unsigned flags,
                              rx_error *err)
{
    switch (flags & ~(unsigned)(RELIX_SCORES | RELIX_ATTENTION | RELIX_LINES | RELIX_PER_RECORD)) {
    case 0:
        *level =
            flags & RELIX_PER_RECORD ? RX_SENTENCE_LEVEL : model->predictor.ensemble.traits.level;
        return RX_OK;
    case RELIX_SENTENCE_LEVEL: *level = RX_SENTENCE_LEVEL; return RX_OK;
    case RELIX_BAG_LEVEL: *level = RX_BAG_LEVEL; return RX_OK;
    default: return RX_FAIL(err, RX_EINPUT, "flags 0x%x name both levels, or are unknown", flags);
    }
}

static rx_status open_records(rx_reader **out, const relix_model *model, rx_bytes records,
                              rx_bytes context, unsigned flags, rx_error *err)
{
    rx_reader_options reading = {.format = flags & RELIX_LINES ? "lines" : NULL,
                                 .bare = rx_predictor_tags(&model->predictor),
                                 .context = context.data ? "the context" : NULL,
                                 .context_bytes = context};
    return rx_reader_open_memory(out, records.data, records.size, "records", &reading, err);
}

relix_status relix_predict(relix_model *model, relix_answers *answers, const char *records,
                           size_t size, unsigned flags, relix_error *error)
{
    return relix_predict_in_context(model, answers, records, size, NULL, 0, flags, error);
}

relix_status relix_predict_in_context(relix_model *model, relix_answers *answers,
                                      const char *records, size_t size, const void *context,
                                      size_t context_size, unsigned flags, relix_error *error)
{
    *answers = (relix_answers){0};
    rx_error err;
    rx_level level;
    rx_reader *reader = NULL;
    worker *w = NULL;
    rx_status s = choose_level(&level, model, flags, &err);
    if (s == RX_OK)
        s = open_records(&reader, model, (rx_bytes){records, size},
                         (rx_bytes){context, context_size}, flags, &err);
    if (s == RX_OK) s = take_worker(&w, model, level, flags & RELIX_ATTENTION, &err);
    if (s == RX_OK) {
        rx_answer_options options = {.per_record = flags & RELIX_PER_RECORD,
                                     .scores = flags & RELIX_SCORES,
                                     .attention = flags & RELIX_ATTENTION};
        w->answers.request = (rx_answer_request){&model->predictor.ensemble, options, level,
                                                 .input = rx_reader_name(reader)};
        s = answer(w, answers, reader, model->threads, &err);
    }
    rx_reader_close(reader);
    /* After a failure a worker may still hold bags, which must not reach another call. */
    if (s != RX_OK || !shelve_worker(model, w)) destroy_worker(w);
    if (s != RX_OK) relix_answers_free(answers);
    return rx_publish(s, &err, error);
}

void relix_answers_free(relix_answers *answers)
{
    free(answers->text);
    *answers = (relix_answers){0};
}

void relix_free(relix_model *model)
{
    if (!model) return;
    for (size_t shelf = 0; shelf < SHELVES; shelf++)
        for (size_t i = 0; i < MOST_IDLE; i++) destroy_worker(model->idle[shelf][i]);
    rx_predictor_free(&model->predictor);
    rx_options_free(&model->options);
    free(model->description);
    free(model);
}
