#include "launch/command.h"

#include <string.h>

#define CALL_OPTIONS(X) X(flag, verbose, "false", "", "Say where in relix's source a failure arose")

#define RX_OPTION_OWNER rx_call
static const rx_option call_options[] = {CALL_OPTIONS(RX_OPTION_ROW){0}};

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
    rx_options_add(&call->options, "Messages", call_options, call);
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
