#include "shards/import/import.h"
#include "launch/command.h"

static rx_status run(rx_call *call, rx_error *err)
{
    rx_import_options options;
    rx_options_add(&call->options, "Options", rx_import_option_table, &options);
    rx_options_add(&call->options, "Input", rx_reader_option_table, &options.reader);
    RX_TRY(rx_call_parse(call, err));
    return rx_import(&options, err);
}

const rx_command rx_command_import = {
    .name = "import",
    .usage = "--train FILE... [--dev FILE...] [--test FILE...] [--vectors FILE] --out DATA",
    .summary = "Turn labelled files into a DATA folder",
    .examples =
        "  relix import --train train.jsonl --test test.jsonl --out data\n"
        "  relix import --train sheet.csv --negative unrelated --vectors glove.txt.gz --out data\n",
    .run = run,
};
