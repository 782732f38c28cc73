#include "launch/command.h"
#include "trainer/eval/score_file.h"
#include "trainer/metrics/scorer.h"

#define OUTPUT_OPTIONS(X) X(flag, json, "false", "", "Print the scores as JSON")

typedef struct {
    OUTPUT_OPTIONS(RX_OPTION_FIELD)
} output_options;

#define RX_OPTION_OWNER output_options
static const rx_option output_table[] = {OUTPUT_OPTIONS(RX_OPTION_ROW){0}};

static rx_status run(rx_call *call, rx_error *err)
{
    rx_score_file_options options = {0};
    output_options output;
    rx_options_add(&call->options, "Options", rx_score_file_option_table, &options);
    rx_options_add(&call->options, "Options", rx_reader_option_table, &options.reader);
    rx_options_add(&call->options, "Options", output_table, &output);
    RX_TRY(rx_call_parse(call, err));
    const char **paths = call->options.arguments.at;
    json_object *scores;
    RX_TRY(rx_score_file(&scores, paths[0], paths[1], &options, err));
    if (output.json)
        puts(rx_json_indented(scores));
    else
        rx_scores_print(stdout, scores);
    json_object_put(scores);
    return RX_OK;
}

const rx_command rx_command_score = {
    .name = "score",
    .usage = "GOLD PREDICTIONS [--level sentence|bag] [--json]",
    .summary = "Score any system's predictions",
    .examples = "  relix score test.json answers.txt\n"
                "  relix predict run test.jsonl --level bag --scores | relix score test.jsonl - "
                "--level bag\n",
    .least_arguments = 2,
    .most_arguments = 2,
    .run = run,
};
