#include "launch/command.h"
#include "shards/corpus/example_line.h"
#include "shards/store/dataset.h"

#include <errno.h>

#define DUMP_OPTIONS(X) \
    X(choice, split, "train", "train|dev|test", "The split to write") \
    X(flag, text, "false", "", "Where the input gave text, write that instead of tokens")

typedef struct {
    DUMP_OPTIONS(RX_OPTION_FIELD)
} dump_options;

#define RX_OPTION_OWNER dump_options
static const rx_option option_table[] = {DUMP_OPTIONS(RX_OPTION_ROW){0}};

static rx_status write_sentence(void *style, const rx_sentence *sentence, rx_error *err)
{
    for (size_t pair = 0; pair < sentence->n_pairs; pair++)
        RX_TRY(rx_write_example(stdout, sentence, pair, *(rx_line_style *)style, err));
    if (ferror(stdout)) return RX_FAIL(err, RX_EIO, "cannot write the output: %s", strerror(errno));
    return RX_OK;
}

static rx_status run(rx_call *call, rx_error *err)
{
    dump_options options;
    rx_options_add(&call->options, "Options", option_table, &options);
    RX_TRY(rx_call_parse(call, err));
    const char *path = call->options.arguments.at[0];
    rx_dataset *data;
    RX_TRY(rx_dataset_open(&data, path, err));
    const rx_dataset_info *info = rx_dataset_about(data);
    rx_line_style style = {info->has_negative ? info->labels.words.at[0].text : NULL, options.text};
    rx_status s =
        info->splits[options.split].records
            ? rx_dataset_each(data, options.split, true, write_sentence, &style, err)
            : RX_FAIL(err, RX_EINPUT, "%s has no %s split", path, rx_split_names[options.split]);
    rx_dataset_close(data);
    return s;
}

const rx_command rx_command_dump = {
    .name = "dump",
    .usage = "DATA [--split train]",
    .summary = "Write a split's examples as JSON Lines, in input order",
    .examples = "  relix dump data | head -3\n"
                "  relix dump data --split dev > dev.jsonl\n",
    .least_arguments = 1,
    .most_arguments = 1,
    .run = run,
};
