#include "launch/commands/using.h"
#include "trainer/metrics/scorer.h"

#define EVAL_OPTIONS(X) \
    X(choice, split, "test", "train|dev|test", "The part of DATA to score") \
    X(flag, json, "false", "", "Print the scores as JSON")

typedef struct {
    EVAL_OPTIONS(RX_OPTION_FIELD)
} eval_options;

#define RX_OPTION_OWNER eval_options
static const rx_option table[] = {EVAL_OPTIONS(RX_OPTION_ROW){0}};

static rx_status score_split(json_object **scores, const rx_using *u, const char *path,
                             rx_split split, rx_group *world, rx_error *err)
{
    rx_dataset *data;
    rx_status s = rx_dataset_open(&data, path, err);
    if (s == RX_OK && !rx_dataset_about(data)->splits[split].n_frames)
        s = RX_FAIL(err, RX_EINPUT, "%s has no %s examples; choose another --split", path,
                    rx_split_names[split]);
    if (s == RX_OK && u->context)
        s = RX_FAIL(err, RX_EINPUT, "--context goes with a file; DATA holds its own vectors");
    s = rx_group_agree(world, s, err);
    if (s == RX_OK) s = rx_evaluate_split(scores, &u->how, data, split, world, err);
    rx_dataset_close(data);
    return s;
}

static rx_status run(rx_call *call, rx_error *err)
{
    eval_options options;
    rx_using u = {.reading.keep_empty = true};
    rx_options_add(&call->options, "Scores", table, &options);
    RX_TRY(rx_using_parse(&u, call, err));

    size_t models = call->options.arguments.count - 1;
    const char *path = call->options.arguments.at[models];
    bool folder = rx_is_dataset(path);
    rx_group_broadcast(call->world, &folder, sizeof folder);
    json_object *scores = NULL;
    rx_status s = rx_using_load(&u, call, models, err);
    if (s == RX_OK)
        s = folder ? score_split(&scores, &u, path, (rx_split)options.split, call->world, err)
                   : rx_evaluate_file(&scores, &u.how, path, &u.reading, call->world, err);
    if (s == RX_OK && call->rank == 0) {
        if (options.json)
            puts(rx_json_indented(scores));
        else
            rx_scores_print(stdout, scores);
    }
    json_object_put(scores);
    rx_predictor_free(&u.predictor);
    return s;
}

const rx_command rx_command_eval = {
    .name = "eval",
    .usage = "MODEL... FILE|DATA [OPTIONS]",
    .summary = "Score a model on labelled data",
    .examples = "  relix eval run data\n"
                "  relix eval run data --split dev --json\n"
                "  relix eval run/model.safetensors test.jsonl --level bag\n",
    .least_arguments = 2,
    .most_arguments = SIZE_MAX,
    .parallel = true,
    .run = run,
};
