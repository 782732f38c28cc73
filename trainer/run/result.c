#include "trainer/run/result.h"

#include "trainer/eval/baseline.h"
#include "trainer/eval/evaluate.h"
#include "trainer/report/keep.h"

#include <math.h>

json_object *rx_result_create(const rx_run *run, const rx_position *at, const rx_model *model,
                              const rx_group *group)
{
    json_object *result = json_object_new_object();
    if (run->fold) rx_json_set_count(result, "fold", run->fold);
    rx_json_set_count(result, "seed", run->options.seed);
    rx_json_set_count(result, "steps", at->step);
    rx_json_set_count(result, "model_step", at->best_step);
    rx_json_set_count(result, "sentences", at->sentences);
    rx_json_set_real(result, "seconds", at->seconds);
    rx_json_set_real(result, "sentences_per_second", (double)at->sentences / at->seconds);
    rx_json_set_count(result, "ranks", rx_group_size(group));
    rx_json_set_count(result, "threads", run->threads);
    rx_json_set_text(result, "kernels", rx_kernels_name(run->kernels));
    rx_json_set_text(result, "gpu", rx_kernels_gpu(run->kernels));
    rx_json_set_real(result, "threshold", rx_model_decision(model)->threshold);
    return result;
}

static bool has_split(const rx_run *run, rx_split split)
{
    return rx_dataset_about(run->data)->splits[split].n_frames > 0;
}

static rx_status score_split(json_object *result, const rx_run *run, const rx_ensemble *ensemble,
                             rx_split split, rx_group *group, rx_error *err)
{
    json_object *scores = NULL;
    if (has_split(run, split)) {
        rx_kept_writer kept = {0};
        if (ensemble->members == 1 && rx_group_rank(group) == 0)
            rx_kept_begin(&kept, (rx_kept){run->folder, ensemble->models[0], run->data, split});
        rx_evaluation how = {ensemble, ensemble->traits.level, run->threads, rx_kept_add, &kept};
        rx_status s = rx_evaluate_split(&scores, &how, run->data, split, group, err);
        rx_kept_end(&kept, s == RX_OK);
        RX_TRY(s);
    }
    if (rx_group_rank(group) == 0) json_object_object_add(result, rx_split_names[split], scores);
    return RX_OK;
}

rx_status rx_score_splits(json_object *result, const rx_run *run, rx_model *const *models,
                          size_t n_models, rx_group *group, rx_error *err)
{
    rx_ensemble ensemble;
    rx_status s = rx_group_agree(group, rx_ensemble_init(&ensemble, models, n_models, err), err);
    for (rx_split split = RX_DEV; s == RX_OK && split < RX_SPLITS; split++)
        s = score_split(result, run, &ensemble, split, group, err);
    rx_ensemble_free(&ensemble);
    return s;
}

rx_status rx_result_add_baseline(json_object *result, const rx_run *run, const rx_model *model,
                                 rx_error *err)
{
    rx_model_traits traits = rx_model_traits_of(model);
    rx_split split = has_split(run, RX_TEST) ? RX_TEST : RX_DEV;
    double f1 = NAN;
    if (has_split(run, split) && !traits.finds_mentions)
        RX_TRY(rx_baseline_f1(&f1, run->data, split, traits.level, err));
    rx_json_set_real(result, "baseline_f1", f1);
    return RX_OK;
}
