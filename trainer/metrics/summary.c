#include "trainer/metrics/summary.h"

#include "base/system.h"
#include "model/run_layout.h"
#include "shards/store/dataset.h"
#include "trainer/metrics/scorer.h"

#include <math.h>

static json_object *scores_of(json_object *result, rx_split split)
{
    return rx_json_get(result, rx_split_names[split], json_type_object);
}

static json_object *member_scores(json_object *members, size_t i, rx_split split)
{
    return scores_of(json_object_array_get_idx(members, i), split);
}

static double dev_score(json_object *members, size_t i)
{
    json_object *scores = member_scores(members, i, RX_DEV);
    return scores ? rx_scores_headline(scores) : 0;
}

static json_object *median_member(json_object *members)
{
    size_t n = json_object_array_length(members);
    for (size_t i = 0;; i++) {
        size_t below = 0;
        for (size_t j = 0; j < n; j++)
            below += dev_score(members, j) < dev_score(members, i) ||
                     (dev_score(members, j) == dev_score(members, i) && j < i);
        if (below == (n - 1) / 2 || i + 1 == n) return json_object_array_get_idx(members, i);
    }
}

/* Either is null where any member's score is. */
static void add_moments(json_object *mean, json_object *deviation, json_object *members,
                        rx_split split, const char *key)
{
    size_t n = json_object_array_length(members);
    double sum = 0, squares = 0;
    for (size_t i = 0; i < n; i++) sum += rx_json_get_real(member_scores(members, i, split), key);
    for (size_t i = 0; i < n; i++)
        squares +=
            pow(rx_json_get_real(member_scores(members, i, split), key) - sum / (double)n, 2);
    rx_json_set_real(mean, key, sum / (double)n);
    rx_json_set_real(deviation, key, n > 1 ? sqrt(squares / (double)(n - 1)) : NAN);
}

json_object *rx_summarise_members(json_object *members)
{
    json_object *summary = json_object_new_object();
    json_object *means = json_object_new_object(), *deviations = json_object_new_object();
    json_object_object_add(summary, "members", json_object_get(members));
    json_object_object_add(summary, "median", json_object_get(median_member(members)));
    json_object_object_add(summary, "mean", means);
    json_object_object_add(summary, "deviation", deviations);
    for (rx_split split = RX_DEV; split < RX_SPLITS; split++) {
        json_object *sample = member_scores(members, 0, split);
        json_object *mean = sample ? json_object_new_object() : NULL;
        json_object *deviation = sample ? json_object_new_object() : NULL;
        json_object_object_add(means, rx_split_names[split], mean);
        json_object_object_add(deviations, rx_split_names[split], deviation);
        if (!sample) continue;
        json_object_object_foreach (sample, key, value)
            if (!value || !isnan(rx_json_get_real(sample, key)))
                add_moments(mean, deviation, members, split, key);
    }
    return summary;
}

enum { COLUMNS = 2 };

static void print_row(FILE *out, const char *name, json_object *result, const char *const *keys)
{
    fprintf(out, "%-18s", name);
    for (rx_split split = RX_DEV; split < RX_SPLITS; split++)
        for (size_t i = 0; i < COLUMNS && scores_of(result, split); i++) {
            double score = rx_json_get_real(scores_of(result, split), keys[i]);
            if (isnan(score))
                fprintf(out, "%15s", "-");
            else
                fprintf(out, "%15.4f", score);
        }
    fputc('\n', out);
}

static void print_member(FILE *out, const char *role, json_object *member, const char *const *keys)
{
    char name[48];
    const char *kind = rx_member_kind(member);
    snprintf(name, sizeof name, "%s%s %.0f", role, kind, rx_json_get_real(member, kind));
    print_row(out, name, member, keys);
}

static void print_table(FILE *out, json_object *result, json_object *scores)
{
    bool bags = json_object_object_get_ex(scores, "auc", NULL);
    static const char *const keys[][COLUMNS] = {{"f1", "macro_f1"}, {"average_precision", "auc"}};
    static const char *const titles[][COLUMNS] = {{"F1", "macro F1"}, {"AP", "AUC"}};
    json_object *members = json_object_object_get(result, "members");
    fprintf(out, "%-18s", rx_scores_entities_given(scores) ? "entities given" : "entities found");
    for (rx_split split = RX_DEV; split < RX_SPLITS; split++)
        for (size_t i = 0; i < COLUMNS && member_scores(members, 0, split); i++)
            fprintf(out, "%*s %s", 14 - (int)strlen(titles[bags][i]), rx_split_names[split],
                    titles[bags][i]);
    fputc('\n', out);
    for (size_t i = 0; i < json_object_array_length(members); i++)
        print_member(out, "", json_object_array_get_idx(members, i), keys[bags]);
    print_row(out, "mean", json_object_object_get(result, "mean"), keys[bags]);
    print_row(out, "deviation", json_object_object_get(result, "deviation"), keys[bags]);
    print_member(out, "median: ", json_object_object_get(result, "median"), keys[bags]);
    print_row(out, "ensemble", json_object_object_get(result, "ensemble"), keys[bags]);
}

/* The split whose scores are shown. */
static rx_split shown_split(json_object *result)
{
    return scores_of(result, RX_TEST) ? RX_TEST : RX_DEV;
}

/* `run` is the result of one model. */
static void remark(json_object *run)
{
    rx_split split = shown_split(run);
    json_object *scores = scores_of(run, split);
    double baseline = rx_json_get_real(run, "baseline_f1"), f1 = rx_json_get_real(scores, "f1");
    if (rx_scores_all_negative(scores))
        rx_note("Warning: the model predicts only the negative label. Train again with "
                "--keep-negatives 0.2, or with more --epochs.");
    if (json_object_get_boolean(rx_json_get(run, "still_rising", json_type_boolean)))
        rx_note("The dev score was still rising at the last epoch; more --epochs may do better.");
    if (baseline > 0 && baseline > f1 - 0.01)
        rx_note("A simple rule does as well as the model: the commonest label for the two entity "
                "types, or without types of all, has F1 %.4f on %s, and the model %.4f. So these "
                "scores do not show that it has learnt to read the sentences.",
                baseline, rx_split_names[split], f1);
}

void rx_result_print(FILE *out, json_object *result)
{
    json_object *ensemble = rx_json_get(result, "ensemble", json_type_object);
    json_object *scored = ensemble ? ensemble : result,
                *scores = scores_of(scored, shown_split(scored));
    json_object *folds = rx_json_get(result, "folds", json_type_object);
    if (scores && ensemble) {
        print_table(out, result, scores);
    } else if (scores) {
        fprintf(out, "Scores on %s:\n", rx_split_names[shown_split(scored)]);
        rx_scores_print(out, scores);
    }
    if (folds) {
        fprintf(out, "%sScores on train, each fold answered by the model that left it out:\n",
                scores ? "\n" : "");
        rx_scores_print(out, folds);
    }
    if (scores) remark(ensemble ? json_object_object_get(result, "median") : result);
}
