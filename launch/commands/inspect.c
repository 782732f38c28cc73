#include "launch/command.h"
#include "model/predict/load_models.h"
#include "shards/store/stats.h"

#include <math.h>

#define INSPECT_OPTIONS(X) X(flag, json, "false", "", "Print one JSON object")

typedef struct {
    INSPECT_OPTIONS(RX_OPTION_FIELD)
} inspect_options;

#define RX_OPTION_OWNER inspect_options
static const rx_option option_table[] = {INSPECT_OPTIONS(RX_OPTION_ROW){0}};

typedef struct {
    const char *title, *group, *key;
    enum { COUNT, MEAN, SHARE } form;
} row;

static const row rows[] = {
    {"records", NULL, "records", COUNT},
    {"  rejected", NULL, "rejected", COUNT},
    {"records dropped", NULL, "dropped", COUNT},
    {"records without a label", NULL, "unlabelled", COUNT},
    {"examples", NULL, "examples", COUNT},
    {"  negative", NULL, "negative_share", SHARE},
    {"  duplicates", NULL, "duplicates", COUNT},
    {"  repeated with another label", NULL, "conflicts", COUNT},
    {"  also in train", NULL, "shared_examples", COUNT},
    {"  whose sentence is in train", NULL, "shared_sentences", COUNT},
    {"bags", NULL, "bags", COUNT},
    {"  with several sentences", "bag_sizes", "plural_share", SHARE},
    {"  mean size", "bag_sizes", "mean", MEAN},
    {"  largest", "bag_sizes", "max", COUNT},
    {"  entity pairs shared with train", NULL, "shared_pairs", COUNT},
    {"facts", NULL, "facts", COUNT},
    {"relations that no sentence holds", NULL, "unplaced", COUNT},
    {"tokens in an example, mean", "lengths", "mean", MEAN},
    {"  median", "lengths", "median", COUNT},
    {"  most", "lengths", "max", COUNT},
    {"  in the vocabulary", NULL, "vocabulary_coverage", SHARE},
    {"  with a vector", NULL, "vector_coverage", SHARE},
};

/* Labels can be long, so the titles stand to the right of the numbers. */
static void print_row(json_object *splits, row r, const char *remark)
{
    json_object_iter split;
    json_object_object_foreachC(splits, split)
    {
        json_object *owner =
            r.group ? rx_json_get(split.val, r.group, json_type_object) : split.val;
        double value = rx_json_get_real(owner, r.key);
        if (isnan(value))
            printf("%10s", "-");
        else if (r.form == SHARE)
            printf("%9.1f%%", 100 * value);
        else
            printf("%10.*f", r.form == MEAN, value);
    }
    printf("   %s%s\n", r.title, remark);
}

static const char *text_at(json_object *list, size_t i)
{
    return json_object_get_string(json_object_array_get_idx(list, i));
}

static void print_labels(json_object *stats, json_object *splits)
{
    json_object *labels = rx_json_get(stats, "labels", json_type_array);
    size_t n = json_object_array_length(labels);
    size_t learnt =
        n - json_object_array_length(rx_json_get(stats, "unseen_labels", json_type_array));
    printf("\nExamples by label:\n");
    for (size_t i = 0; i < n; i++)
        print_row(splits, (row){text_at(labels, i), "label_counts", text_at(labels, i), COUNT},
                  i >= learnt                                 ? "  (not in train: counts as a miss)"
                  : !i && rx_json_get_text(stats, "negative") ? "  (negative)"
                                                              : "");
}

static void print_names(json_object *stats, const char *title, const char *key)
{
    json_object *names = rx_json_get(stats, key, json_type_array);
    printf("\n%s:%s", title, json_object_array_length(names) ? "" : " none");
    for (size_t i = 0; i < json_object_array_length(names); i++) printf(" %s", text_at(names, i));
}

static void print_stats(json_object *stats)
{
    json_object *splits = rx_json_get(stats, "splits", json_type_object);
    json_object_iter split;
    json_object_object_foreachC(splits, split) printf("%10s", split.key);
    putchar('\n');
    for (size_t i = 0; i < RX_COUNT(rows); i++) print_row(splits, rows[i], "");
    print_labels(stats, splits);
    json_object_object_foreachC(splits, split)
    {
        json_object *samples = rx_json_get(split.val, "samples", json_type_array);
        printf("\nFrom %s:\n", split.key);
        for (size_t i = 0; i < json_object_array_length(samples); i++) {
            json_object *sample = json_object_array_get_idx(samples, i);
            printf("  %s: %s\n", rx_json_get_text(sample, "relation"),
                   rx_json_get_text(sample, "text"));
        }
    }
    print_names(stats, "Annotations", "annotations");
    print_names(stats, "Entity types", "types");
    print_names(stats, "Symmetric relations", "symmetric");
    printf("\nVocabulary: %.0f words", rx_json_get_real(stats, "vocabulary"));
    if (rx_json_get_real(stats, "vector_size") > 0)
        printf(", with vectors of size %.0f", rx_json_get_real(stats, "vector_size"));
    if (rx_json_get_real(stats, "context_size") > 0)
        printf("; contextual vectors of size %.0f", rx_json_get_real(stats, "context_size"));
    if (rx_json_get_real(stats, "wikipedia_size") > 0)
        printf("; entity vectors of size %.0f", rx_json_get_real(stats, "wikipedia_size"));
    printf("\nFingerprint: %s; all checksums are right\n", rx_json_get_text(stats, "fingerprint"));
}

static rx_status stats_data(json_object **out, const char *path, rx_error *err)
{
    rx_dataset *data;
    RX_TRY(rx_dataset_open(&data, path, err));
    rx_status s = rx_dataset_stats(out, data, err);
    rx_dataset_close(data);
    return s;
}

/* An ensemble is described by its first member. Loading has verified them all. */
static rx_status describe_model(json_object **out, const char *path, rx_error *err)
{
    const rx_kernels *kernels;
    rx_model_list members = {0};
    RX_TRY(rx_kernels_choose(&kernels, &(rx_place_options){0}, err));
    rx_status s = rx_model_list_add(&members, path, kernels, err);
    if (s == RX_OK) {
        *out = rx_model_describe(members.at[0]);
        if (members.count > 1) rx_json_set_count(*out, "members", members.count);
    }
    rx_model_list_free(&members);
    return s;
}

static void print_member(int indent, const char *key, json_object *value)
{
    bool is_list = json_object_is_type(value, json_type_array);
    printf("%*s%s:", indent, "", key);
    for (size_t i = 0; is_list && i < json_object_array_length(value); i++)
        printf("%s %s", i ? "," : "", text_at(value, i));
    if (!is_list && !json_object_is_type(value, json_type_object))
        printf(" %s", value ? json_object_get_string(value) : "none");
    putchar('\n');
}

static void print_model(json_object *about)
{
    json_object_iter outer, inner;
    json_object_object_foreachC(about, outer)
    {
        print_member(0, outer.key, outer.val);
        if (!json_object_is_type(outer.val, json_type_object)) continue;
        json_object_object_foreachC(outer.val, inner) print_member(2, inner.key, inner.val);
    }
}

static rx_status run(rx_call *call, rx_error *err)
{
    inspect_options options;
    rx_options_add(&call->options, "Options", option_table, &options);
    RX_TRY(rx_call_parse(call, err));
    const char *path = call->options.arguments.at[0];
    json_object *found;
    bool is_data = rx_is_dataset(path);
    RX_TRY((is_data ? stats_data : describe_model)(&found, path, err));
    if (options.json)
        puts(rx_json_indented(found));
    else
        (is_data ? print_stats : print_model)(found);
    json_object_put(found);
    return RX_OK;
}

const rx_command rx_command_inspect = {
    .name = "inspect",
    .usage = "DATA|RUN|MODEL [--json]",
    .summary = "Check a DATA folder or a model, and describe it",
    .examples = "  relix inspect data\n"
                "  relix inspect run --json\n",
    .least_arguments = 1,
    .most_arguments = 1,
    .run = run,
};
