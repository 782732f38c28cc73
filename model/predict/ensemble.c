#include "model/predict/ensemble.h"

#include "model/network.h"
#include "model/predict/pair_assignment.h"

#include <stdlib.h>

static bool is_tagger(const rx_model *model)
{
    return model->options.architecture == RX_TAGGER;
}

rx_status rx_ensemble_init(rx_ensemble *ensemble, rx_model *const *models, size_t count,
                           rx_error *err)
{
    const rx_vocabulary *vocabulary = &models[0]->vocabulary;
    size_t classes = rx_vocabulary_classes(vocabulary);
    *ensemble = (rx_ensemble){models,
                              count,
                              classes,
                              count * classes,
                              vocabulary,
                              calloc(classes, sizeof(rx_label)),
                              calloc(count * classes, sizeof(uint32_t)),
                              0,
                              models[0]->taggers};
    if (!ensemble->labels || !ensemble->class_in) return RX_NO_MEMORY(err, "labels");
    for (size_t c = 0; c < classes; c++) ensemble->labels[c] = rx_vocabulary_label(vocabulary, c);
    for (size_t m = 0; m < count; m++) {
        const rx_vocabulary *own = &models[m]->vocabulary;
        ensemble->threshold += models[m]->decision.threshold / (float)count;
        for (size_t c = 0; c < classes; c++) {
            rx_label label = ensemble->labels[c];
            uint32_t id = rx_table_find(&own->labels, label.name.text, label.name.size);
            ensemble->class_in[m * classes + c] = id = rx_vocabulary_class(own, id, label.reversed);
            if (id == RX_NO_ID || is_tagger(models[m]) != is_tagger(models[0]) ||
                rx_vocabulary_classes(own) != classes)
                return RX_FAIL(
                    err, RX_EINPUT,
                    "models 1 and %zu have different labels, so they cannot vote together", m + 1);
        }
    }
    return RX_OK;
}

void rx_ensemble_free(rx_ensemble *ensemble)
{
    free(ensemble->labels);
    free(ensemble->class_in);
}

const rx_ensemble *rx_ensemble_taggers(const rx_ensemble *ensemble)
{
    return is_tagger(ensemble->models[0]) ? ensemble : ensemble->taggers;
}

rx_status rx_ensemble_check(const rx_ensemble *ensemble, rx_sentence *sentence, rx_arena *arena,
                            rx_error *err)
{
    for (size_t m = 0; m < ensemble->members; m++)
        for (size_t pair = 0; pair < rx_max(sentence->n_pairs, 1); pair++) {
            const rx_model *model = ensemble->models[m];
            const char *lack = rx_example_lacks(&(rx_example){sentence, .pair = pair},
                                                &model->options, &model->vocabulary);
            if (!lack) continue;
            size_t wanted = model->options.context_size, given = sentence->context_size;
            sentence->error =
                wanted && wanted != given
                    ? rx_arena_printf(arena,
                                      RX_CONTEXT_FORMAT "; 'relix embed' writes them for --context",
                                      wanted, "this record", given)
                    : rx_arena_printf(arena, RX_LACKS_FORMAT, lack, "this record");
            return sentence->error ? RX_OK : RX_NO_MEMORY(err, "a message");
        }
    return RX_OK;
}

rx_status rx_fetch_listed(void *examples, size_t index, rx_example *example, rx_arena *arena,
                          rx_error *err)
{
    (void)arena, (void)err;
    *example = ((const rx_example *)examples)[index];
    return RX_OK;
}

float rx_ensemble_mean(const rx_ensemble *ensemble, const float *scores, size_t class)
{
    float sum = 0;
    for (size_t m = 0; m < ensemble->members; m++) sum += scores[m * ensemble->classes + class];
    return sum / (float)ensemble->members;
}

static size_t first_choice(const rx_ensemble *ensemble, const float *scores, size_t member)
{
    const float *own = scores + member * ensemble->classes;
    size_t best = 0;
    for (size_t c = 1; c < ensemble->classes; c++)
        if (own[c] > own[best]) best = c;
    return best;
}

size_t rx_ensemble_best(const rx_ensemble *ensemble, const float *scores, rx_level level)
{
    bool voting = level == RX_SENTENCE_LEVEL;
    size_t best = 0, most = 0;
    for (size_t i = 0; i < (voting ? ensemble->members : ensemble->classes); i++) {
        size_t class = voting ? first_choice(ensemble, scores, i) : i, votes = 1;
        for (size_t m = i + 1; voting && m < ensemble->members; m++)
            votes += first_choice(ensemble, scores, m) == class;
        if (votes > most || (votes == most && rx_ensemble_mean(ensemble, scores, class) >
                                                  rx_ensemble_mean(ensemble, scores, best)))
            best = class, most = votes;
    }
    return best;
}

bool rx_ensemble_reports(const rx_ensemble *ensemble, const float *scores, size_t class)
{
    return class >= ensemble->vocabulary->has_negative &&
           rx_ensemble_mean(ensemble, scores, class) > ensemble->threshold;
}

rx_status rx_ensemble_executors_init(rx_ensemble_executors *e, const rx_ensemble *ensemble,
                                     const rx_dataset_info *data, size_t threads,
                                     size_t cache_bytes, rx_error *err)
{
    *e = (rx_ensemble_executors){ensemble, calloc(ensemble->members, sizeof(rx_executor *)),
                                 calloc(ensemble->classes, sizeof(float))};
    if (!e->executors || !e->row) return RX_NO_MEMORY(err, "an engine");
    for (size_t m = 0; m < ensemble->members; m++)
        RX_TRY(rx_executor_create(&e->executors[m], ensemble->models[m], data, threads,
                                  cache_bytes / ensemble->members, err));
    return RX_OK;
}

static rx_status mark(rx_ensemble_executors *e, float *scores, float *const *attention,
                      const rx_work *work, rx_error *err)
{
    const rx_ensemble *p = e->ensemble;
    for (size_t m = 0; m < p->members; m++) {
        rx_mat own = rx_cols(rx_mat_of(scores, work->count, p->width), m * p->classes, p->classes);
        RX_TRY(rx_executor_score(e->executors[m], own, m ? NULL : attention, work, err));
        for (size_t i = 0; m && i < own.rows; i++) {
            float *row = rx_row(own, i);
            memcpy(e->row, row, p->classes * sizeof *row);
            for (size_t c = 0; c < p->classes; c++)
                row[c] = e->row[p->class_in[m * p->classes + c]];
        }
    }
    return RX_OK;
}

rx_status rx_ensemble_score(rx_ensemble_executors *e, float *scores, float *const *attention,
                            const rx_work *work, rx_error *err)
{
    if (rx_ensemble_taggers(e->ensemble) == e->ensemble)
        return RX_FAIL(err, RX_EINPUT,
                       "the model is a tagger, which scores no pairs; 'relix eval' scores it");
    if (!rx_ensemble_assigner(e->ensemble)) return mark(e, scores, attention, work, err);
    rx_pair_assignment couples;
    rx_status s = rx_pair_assignment_init(&couples, e->ensemble, work, err);
    if (s == RX_OK) s = mark(e, scores, attention, &couples.work, err);
    if (s == RX_OK) rx_pair_assignment_apply(&couples, scores);
    rx_pair_assignment_free(&couples);
    return s;
}

void rx_ensemble_executors_free(rx_ensemble_executors *e)
{
    for (size_t m = 0; e->executors && m < e->ensemble->members; m++)
        rx_executor_destroy(e->executors[m]);
    free(e->executors);
    free(e->row);
}
