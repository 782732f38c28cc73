/* relix fetch: makes a pretrained encoder ready for jobs that have no network or no Python. */
#include "launch/fetch.h"
#include "launch/command.h"

static rx_status run(rx_call *call, rx_error *err)
{
    RX_TRY(rx_group_agree(call->world, rx_call_parse(call, err), err));
    rx_path folder;
    RX_TRY(rx_encoder_fetch(&folder, call->options.arguments.at[0], call->world, err));
    if (call->rank == 0) puts(folder.text);
    return RX_OK;
}

const rx_command rx_command_fetch = {
    .name = "fetch",
    .usage = "NAME|FOLDER",
    .summary = "Download or convert a pretrained encoder ahead of a job, and print its folder",
    .examples = "  relix fetch bert-base-cased\n"
                "  relix fetch sentence-transformers/all-MiniLM-L6-v2\n",
    .least_arguments = 1,
    .most_arguments = 1,
    .parallel = true,
    .run = run,
};
