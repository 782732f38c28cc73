#include "trainer/eval/held_out.h"

#include "trainer/eval/matcher.h"

static rx_status predict_fold(const rx_held_out *how, size_t fold, const rx_ensemble *ensemble,
                              rx_sink *sink, rx_group *group, rx_error *err)
{
    rx_dataset *view;
    rx_status s = rx_folds_open(&view, how->folds, fold, RX_FOLD_HELD_OUT, err);
    if ((s = rx_group_agree(group, s, err)) == RX_OK) {
        rx_split_source split = rx_split_source_of(view, RX_TRAIN);
        s = rx_distributed_predict(&split.source, true, ensemble, how->options, sink, group, err);
    }
    rx_dataset_close(view);
    return s;
}

rx_status rx_predict_held_out(const rx_held_out *how, rx_sink *sink,
                              rx_status (*begin)(void *context, const rx_ensemble *, rx_error *),
                              rx_group *group, rx_error *err)
{
    rx_ensemble ensembles[RX_MOST_FOLDS] = {0};
    rx_status s = RX_OK;
    for (size_t fold = 0; s == RX_OK && fold <= how->count; fold++) {
        rx_ensemble *ensemble = fold < how->count ? &ensembles[fold] : NULL;
        if (ensemble) s = rx_ensemble_init(ensemble, &how->models[fold], 1, err);
        if (s == RX_OK && rx_group_rank(group) == 0) s = begin(sink->context, ensemble, err);
        s = rx_group_agree(group, s, err);
        if (s == RX_OK && ensemble) s = predict_fold(how, fold, ensemble, sink, group, err);
    }
    for (size_t fold = 0; fold < how->count; fold++) rx_ensemble_free(&ensembles[fold]);
    return s;
}

typedef struct {
    const rx_dataset *data;
    rx_matcher *matcher;
    json_object *scores;
} pool;

static rx_status begin_fold(void *context, const rx_ensemble *ensemble, rx_error *err)
{
    pool *p = context;
    if (!ensemble) {
        RX_TRY(rx_dataset_rejected(p->data, RX_TRAIN, rx_matcher_miss, p->matcher, err));
        return rx_matcher_finish(p->matcher, &p->scores, err);
    }
    if (p->matcher) return rx_matcher_switch(p->matcher, ensemble, err);
    return rx_matcher_create(&p->matcher, ensemble, ensemble->traits.level, p->data, NULL, err);
}

static rx_status take(void *context, const rx_batch *batch, rx_error *err)
{
    return rx_matcher_take(((pool *)context)->matcher, batch, err);
}

rx_status rx_evaluate_held_out(json_object **scores, const rx_held_out *how, const rx_dataset *data,
                               rx_group *group, rx_error *err)
{
    pool p = {.data = data};
    rx_status s = rx_predict_held_out(how, &(rx_sink){take, .context = &p}, begin_fold, group, err);
    rx_matcher_destroy(p.matcher);
    *scores = p.scores;
    return s;
}
