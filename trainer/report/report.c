#include "trainer/report/report.h"

#include "base/system.h"
#include "model/predict/load_models.h"
#include "model/run_layout.h"
#include "trainer/metrics/summary.h"
#include "trainer/report/keep.h"
#include "trainer/report/sections.h"

#include <stdlib.h>

typedef enum { SENTENCES, BAGS, MENTIONS, FOUND_FACTS } task;

static const struct {
    const char *level, *run;
} tasks[] = {
    [SENTENCES] = {"sentence", "is scored at sentence level with given entities"},
    [BAGS] = {"bag", "is scored at bag level"},
    [MENTIONS] = {"span", "is a tagger"},
    [FOUND_FACTS] = {"found", "is scored with found entities"},
};

/* What the first run settles for the others. */
typedef struct {
    const char *path;
    rx_split split;
    task task;
    uint64_t fingerprint;
    rx_bootstrap bootstrap;
} baseline;

/* One run, while its part of the report is made. */
typedef struct {
    const char *path;
    bool is_first;
    json_object *json;
    rx_model_list members, tagger_members;
    rx_path *folders; /* by member */
    rx_ensemble ensemble, taggers;
    rx_dataset *data;
    rx_eval_set eval_set;
    rx_predictions predictions;
    rx_ranking ranking;
} subject;

static rx_status open_run(subject *r, const rx_report_request *request, rx_error *err)
{
    rx_path file = rx_path_of("%s/" RX_RESULT_FILE, r->path), data_path;
    if (!rx_is_file(file.text))
        return RX_FAIL(err, RX_EINPUT, "%s is not a finished run: %s", r->path,
                       rx_is_folder(r->path) ? "it has no " RX_RESULT_FILE : "it is no folder");
    json_object *result;
    RX_TRY(rx_json_read(&result, file.text, err));
    json_object_object_add(r->json, "result", result);
    RX_TRY(rx_find_data(&r->data, &data_path, r->path, request->data, err));
    rx_json_set_text(r->json, "data", data_path.text);

    const rx_kernels *kernels;
    rx_place_options place = {0}; /* predict's defaults, so that the scores are the same */
    rx_options defaults = {0};
    rx_options_add(&defaults, "", rx_place_option_table, &place);
    rx_status chosen = rx_kernels_choose(&kernels, &place, err);
    rx_options_free(&defaults);
    RX_TRY(chosen);
    RX_TRY(rx_model_list_add(&r->members, r->path, kernels, err));
    RX_TRY(rx_ensemble_init(&r->ensemble, r->members.at, r->members.count, err));
    if (request->tagger && !r->ensemble.traits.finds_mentions)
        RX_TRY(rx_load_taggers(&r->ensemble, &r->taggers, &r->tagger_members, request->tagger,
                               kernels, err));
    json_object_object_add(r->json, "dev_entities_given",
                           json_object_new_boolean(!r->ensemble.traits.finds_mentions));
    json_object_object_add(r->json, "model", rx_model_describe(r->members.at[0]));
    r->folders = calloc(r->members.count, sizeof *r->folders);
    if (!r->folders) return RX_NO_MEMORY(err, "the report");
    json_object *seeds = rx_json_get(result, "members", json_type_array);
    for (size_t m = 0; m < r->members.count; m++)
        r->folders[m] = seeds ? rx_member_folder(r->path, json_object_array_get_idx(seeds, m))
                              : rx_path_of("%s", r->path);
    return RX_OK;
}

static task task_of(const rx_ensemble *e)
{
    if (rx_ensemble_taggers(e)) return e->traits.scores_pairs ? FOUND_FACTS : MENTIONS;
    return e->traits.level == RX_BAG_LEVEL ? BAGS : SENTENCES;
}

static rx_status choose_eval_set(subject *r, baseline *first, const char *wanted, rx_error *err)
{
    task own = task_of(&r->ensemble);
    const rx_split_info *splits = rx_dataset_about(r->data)->splits;
    if (r->is_first) {
        bool test = wanted ? strcmp(wanted, "test") == 0 : splits[RX_TEST].n_frames > 0;
        first->split = test ? RX_TEST : RX_DEV;
        first->task = own;
    }
    const char *split = rx_split_names[first->split];
    if (!splits[first->split].n_frames)
        return RX_FAIL(err, RX_EINPUT, "%s has no %s set to report on; import one with --%s",
                       r->path, split, split);
    if (own != first->task)
        return RX_FAIL(err, RX_EINPUT, "%s %s, and %s %s; report on them apart", first->path,
                       tasks[first->task].run, r->path, tasks[own].run);
    rx_level level = own == BAGS ? RX_BAG_LEVEL : RX_SENTENCE_LEVEL;
    r->eval_set = (rx_eval_set){.data = r->data, .split = first->split, .level = level};
    return RX_OK;
}

static rx_status check_eval_set(const subject *r, baseline *first, rx_error *err)
{
    if (r->is_first) first->fingerprint = r->eval_set.fingerprint;
    if (r->eval_set.fingerprint == first->fingerprint) return RX_OK;
    return RX_FAIL(err, RX_EINPUT,
                   "%s and %s have different %s sets, so their scores cannot be compared",
                   first->path, r->path, rx_split_names[first->split]);
}

/* A member has the tagger's member of the same place, if they are as many, and else them all. */
static rx_status rescore_member(const subject *r, json_object *result, size_t m, rx_error *err)
{
    rx_ensemble alone, tagger = {0};
    bool paired = r->taggers.members == r->ensemble.members;
    rx_status s = rx_ensemble_init(&alone, &r->members.at[m], 1, err);
    if (s == RX_OK && paired) s = rx_ensemble_init(&tagger, &r->tagger_members.at[m], 1, err);
    alone.taggers = paired ? &tagger : r->ensemble.taggers;
    if (s == RX_OK) s = rx_report_rescore(result, &alone, r->data, r->predictions.threads, err);
    rx_ensemble_free(&alone);
    rx_ensemble_free(&tagger);
    return s;
}

/* Training scored the run without a tagger and, if its scores do not say whether the entities were
 * given, by an earlier rule. Either way they are computed again. */
static rx_status rescore(const subject *r, rx_error *err)
{
    json_object *result = rx_json_get(r->json, "result", json_type_object);
    json_object *members = rx_json_get(result, "members", json_type_array);
    json_object *scores =
        json_object_object_get(members ? json_object_object_get(result, "ensemble") : result,
                               rx_split_names[r->eval_set.split]);
    if (!r->ensemble.taggers && rx_json_get(scores, "entities_given", json_type_boolean))
        return RX_OK;
    for (size_t m = 0; members && m < r->members.count; m++)
        RX_TRY(rescore_member(r, json_object_array_get_idx(members, m), m, err));
    if (members) {
        json_object_object_add(r->json, "result", result = rx_summarise_members(members));
        result = rx_add_object(result, "ensemble");
    }
    return rx_report_rescore(result, &r->ensemble, r->data, r->predictions.threads, err);
}

static rx_status analyse_found(subject *r, baseline *first, rx_error *err)
{
    RX_TRY(rx_report_found(r->json, &r->eval_set, &r->predictions, &r->ranking, err));
    return check_eval_set(r, first, err);
}

static rx_status analyse_relations(subject *r, baseline *first, rx_error *err)
{
    RX_TRY(rx_eval_set_init(&r->eval_set, r->data, first->split, r->eval_set.level, err));
    RX_TRY(check_eval_set(r, first, err));
    rx_json_set_count(r->json, "questions", r->eval_set.questions.count);
    rx_json_set_count(r->json, "examples", r->eval_set.items.count);
    RX_TRY(rx_predictions_fill(&r->predictions, r->folders, err));
    RX_TRY(rx_report_ranking(r->json, &r->ranking, &r->predictions, err));
    RX_TRY(rx_report_breakdowns(r->json, &r->predictions, err));
    RX_TRY(rx_report_errors(r->json, &r->predictions, err));
    return rx_report_attention(r->json, &r->predictions, err);
}

static rx_status analyse(subject *r, baseline *first, const rx_report_request *request,
                         rx_error *err)
{
    RX_TRY(open_run(r, request, err));
    RX_TRY(choose_eval_set(r, first, request->split, err));
    r->predictions = (rx_predictions){&r->eval_set, &r->ensemble,
                                      .threads = request->threads ? request->threads : rx_cores()};
    RX_TRY(rescore(r, err));
    RX_TRY((first->task >= MENTIONS ? analyse_found : analyse_relations)(r, first, err));

    rx_bootstrap own;
    RX_TRY(rx_bootstrap_run(&own, &r->predictions, &r->ranking, err));
    rx_bootstrap_describe(rx_add_object(r->json, "headline"), &own, NULL);
    if (r->is_first)
        first->bootstrap = own;
    else
        rx_bootstrap_describe(rx_add_object(r->json, "difference"), &own, &first->bootstrap);
    return RX_OK;
}

static void free_subject(subject *r)
{
    free(r->ranking.at);
    rx_predictions_free(&r->predictions);
    rx_eval_set_free(&r->eval_set);
    rx_dataset_close(r->data);
    rx_ensemble_free(&r->ensemble);
    rx_ensemble_free(&r->taggers);
    rx_model_list_free(&r->tagger_members);
    free(r->folders);
    rx_model_list_free(&r->members);
}

rx_status rx_report(json_object **out, const rx_report_request *request, rx_error *err)
{
    json_object *report = *out = json_object_new_object();
    if (!report) return RX_NO_MEMORY(err, "the report");
    json_object *runs = rx_add_list(report, "runs");
    baseline first = {.path = request->runs.at[0]};
    rx_status s = RX_OK;
    for (size_t i = 0; s == RX_OK && i < request->runs.count; i++) {
        subject r = {.path = request->runs.at[i], .is_first = i == 0, .json = rx_add_row(runs)};
        s = analyse(&r, &first, request, err);
        free_subject(&r);
    }
    rx_json_set_text(report, "split", rx_split_names[first.split]);
    rx_json_set_text(report, "level", tasks[first.task].level);
    json_object_object_add(report, "entities_given",
                           json_object_new_boolean(first.task < MENTIONS));
    rx_json_set_count(report, "resamples", RX_RESAMPLES);
    if (s != RX_OK) {
        json_object_put(report);
        *out = NULL;
    }
    return s;
}
