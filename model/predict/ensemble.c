#include "model/predict/ensemble.h"

#include "model/network.h"

#include <stdlib.h>

rx_status rx_ensemble_init(rx_ensemble *ensemble, rx_model *const *models, size_t count,
                           rx_error *err)
{
    const rx_vocabulary *vocabulary = rx_model_vocabulary(models[0]);
    size_t classes = rx_vocabulary_classes(vocabulary);
    *ensemble = (rx_ensemble){.models = models,
                              .members = count,
                              .classes = classes,
                              .width = count * classes,
                              .vocabulary = vocabulary,
                              .traits = rx_model_traits_of(models[0]),
                              .labels = calloc(classes, sizeof(rx_label)),
                              .class_in = calloc(count * classes, sizeof(uint32_t))};
    if (!ensemble->labels || !ensemble->class_in) return RX_NO_MEMORY(err, "labels");
    for (size_t c = 0; c < classes; c++) ensemble->labels[c] = rx_vocabulary_label(vocabulary, c);
    for (size_t m = 0; m < count; m++) {
        const rx_vocabulary *own = rx_model_vocabulary(models[m]);
        rx_model_traits traits = rx_model_traits_of(models[m]);
        ensemble->threshold += rx_model_decision(models[m])->threshold / (float)count;
        ensemble->several |= rx_model_decision(models[m])->several;
        for (size_t c = 0; c < classes; c++) {
            rx_label label = ensemble->labels[c];
            uint32_t id = rx_table_find(&own->labels, label.name.text, label.name.size);
            ensemble->class_in[m * classes + c] = id = rx_vocabulary_class(own, id, label.reversed);
            if (id == RX_NO_ID || traits.finds_mentions != ensemble->traits.finds_mentions ||
                traits.scores_pairs != ensemble->traits.scores_pairs ||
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
    return ensemble->traits.finds_mentions ? ensemble : ensemble->taggers;
}

/* The type of a paired mention that the model never learnt, or NULL. */
static const char *unknown_type(const rx_model *model, const rx_sentence *s)
{
    const rx_table *tags = &rx_model_vocabulary(model)->tags;
    for (size_t m = 0; s->n_pairs && m < s->n_mentions; m++) {
        rx_word type = s->mentions[m].type;
        if (type.text && rx_table_find(tags, type.text, type.size) == RX_NO_ID) return type.text;
    }
    return NULL;
}

/* A file of version 1 lists its types only among its POS and NER tags. */
static const char *about_unknown_type(const rx_model *model, const char *type, rx_arena *arena)
{
    const rx_vocabulary *v = rx_model_vocabulary(model);
    const rx_table *types = v->types.words.count ? &v->types : &v->tags;
    char list[700] = "";
    size_t used = 0;
    for (size_t i = types == &v->tags; i < types->words.count && used < sizeof list; i++)
        used += (size_t)snprintf(list + used, sizeof list - used, "%s%s", used ? ", " : "",
                                 types->words.at[i].text);
    return rx_arena_printf(arena, "the model never learnt the entity type '%s'; it knows %s%s",
                           type, list, used < sizeof list ? "" : "...");
}

static rx_status check_types(const rx_ensemble *ensemble, rx_sentence *sentence, rx_arena *arena,
                             rx_error *err)
{
    for (size_t m = 0; m < ensemble->members; m++) {
        const rx_model *model = ensemble->models[m];
        const char *type =
            rx_model_traits_of(model).reads_types ? unknown_type(model, sentence) : NULL;
        if (!type) continue;
        sentence->error = about_unknown_type(model, type, arena);
        return sentence->error ? RX_OK : RX_NO_MEMORY(err, "a message");
    }
    return RX_OK;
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
    return check_types(ensemble, sentence, arena, err);
}

rx_status rx_fetch_listed(void *examples, size_t index, rx_example *example, rx_arena *arena,
                          rx_error *err)
{
    (void)arena, (void)err;
    *example = ((const rx_example *)examples)[index];
    return RX_OK;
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

rx_status rx_ensemble_score(rx_ensemble_executors *e, float *scores, float *const *attention,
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

void rx_ensemble_executors_free(rx_ensemble_executors *e)
{
    for (size_t m = 0; e->executors && m < e->ensemble->members; m++)
        rx_executor_destroy(e->executors[m]);
    free(e->executors);
    free(e->row);
}
