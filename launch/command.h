/* launch/command.h: what a subcommand is. Each has one file here, and one row in main.c. */
#pragma once

#include "base/options.h"
#include "comm/group.h"

typedef struct {
    int argc; /* the words after the subcommand's name */
    char **argv;
    const struct rx_command *command;
    rx_group *world;    /* NULL unless the command is parallel */
    rx_options options; /* the command adds its tables; main frees it */
    size_t rank;        /* in the world */
    bool helped, verbose;
} rx_call;

typedef struct rx_command {
    const char *name, *usage, *summary, *examples;
    size_t least_arguments, most_arguments;
    /* A parallel command runs on every rank, and returns the same status on each. Any other runs
     * on the first rank alone. */
    bool parallel;
    bool stoppable; /* it looks at rx_stop_signal, and so outlives those signals */
    /* main prints a failure's cause, if it is not empty, and turns the status into an exit code. */
    rx_status (*run)(rx_call *call, rx_error *err);
} rx_command;

/* Reads the command line into call->options. On --help it prints the help and returns a failure,
 * which main turns into success, so RX_TRY is all that a command needs. */
rx_status rx_call_parse(rx_call *call, rx_error *err);

// clang-format off
#define RX_COMMANDS(X) \
    X(label) X(import) X(inspect) X(dump) X(train) X(predict) X(extract) X(eval) X(score) \
    X(review) X(transe) X(report) X(annotate) X(embed) X(fetch) X(doctor) X(demo)
// clang-format on

#define RX_DECLARE_COMMAND(name) extern const rx_command rx_command_##name;
RX_COMMANDS(RX_DECLARE_COMMAND)
