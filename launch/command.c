#include "launch/command.h"

#include <string.h>

static void print_help(const rx_call *call)
{
    const rx_command *c = call->command;
    printf("%s.\n\nUsage: relix %s %s\n", c->summary, c->name, c->usage);
    rx_options_help(&call->options, stdout);
    printf("\nExamples:\n%s", c->examples);
}

rx_status rx_call_parse(rx_call *call, rx_error *err)
{
    const rx_command *c = call->command;
    for (int i = 0; i < call->argc; i++)
        call->helped |= strcmp(call->argv[i], "--help") == 0 || strcmp(call->argv[i], "-h") == 0;
    if (call->helped) {
        if (call->rank == 0) print_help(call);
        return RX_EINPUT;
    }
    RX_TRY(rx_options_parse(&call->options, call->argc, call->argv, err));
    const rx_opt_list *arguments = &call->options.arguments;
    if (arguments->count < c->least_arguments)
        return RX_FAIL(err, RX_EINPUT, "too few arguments; usage: relix %s %s", c->name, c->usage);
    if (arguments->count > c->most_arguments)
        return RX_FAIL(err, RX_EINPUT, "unexpected argument '%s'; usage: relix %s %s",
                       arguments->at[c->most_arguments], c->name, c->usage);
    return RX_OK;
}
