/* The relix command: finds the subcommand, runs it, and reports how it ended. */
#include "base/file.h"
#include "base/system.h"
#include "comm/job.h"
#include "launch/command.h"
#include "launch/python.h"
#include "model/options.h"
#include "shards/io/byte_source.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#define ROW(name) &rx_command_##name,
static const rx_command *const commands[] = {RX_COMMANDS(ROW)};
enum { N_COMMANDS = sizeof commands / sizeof(rx_command *) };

static void print_commands(FILE *out)
{
    fputs("relix trains relation extractors, and runs them on new text.\n\n"
          "Usage: relix COMMAND [OPTIONS]\n\n",
          out);
    for (size_t i = 0; i < N_COMMANDS; i++)
        fprintf(out, "  %-10s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\n'relix COMMAND --help' gives its options and examples.\n", out);
}

static rx_status find_command(const rx_command **out, const char *name, rx_error *err)
{
    const char *near = NULL;
    for (size_t i = 0; i < N_COMMANDS; i++) {
        *out = commands[i];
        if (strcmp(name, commands[i]->name) == 0) return RX_OK;
        if (rx_name_distance(name, commands[i]->name) <= 2) near = commands[i]->name;
    }
    if (near)
        return RX_FAIL(err, RX_EINPUT, "unknown command '%s'; did you mean '%s'?", name, near);
    return RX_FAIL(err, RX_EINPUT, "unknown command '%s'; 'relix --help' lists them", name);
}

static int exit_code(rx_status s)
{
    return s == RX_OK ? 0 : s == RX_EINPUT ? 2 : s == RX_STOPPED ? 75 : 1;
}

static rx_status run_command(rx_call *call, rx_error *err)
{
    const rx_command *c = call->command;
    if (c->stoppable) rx_catch_stop_signals();
    if (c->parallel) {
        RX_TRY(rx_world_open(&call->world, err));
        call->rank = rx_group_rank(call->world);
    } else if (call->rank > 0) {
        return RX_OK;
    }
    rx_mute_notes(call->rank > 0);
    rx_status s = c->run(call, err);
    if (call->helped) s = RX_OK;
    if ((fflush(stdout) != 0 || ferror(stdout)) && s == RX_OK)
        s = RX_FAIL(err, RX_EIO, "cannot write the output: %s", strerror(errno));
    return call->world ? rx_group_agree(call->world, s, err) : s;
}

static void report(const rx_error *err, bool verbose)
{
    if (*err->cause) fprintf(stderr, "relix: %s\n", err->cause);
    if (verbose && err->file) fprintf(stderr, "  raised at %s:%d\n", err->file, err->line);
}

int main(int argc, char **argv)
{
    rx_reserve_standard_streams();
    rx_call call = {.argc = argc - 2, .argv = argv + 2, .rank = rx_launch_of_process().rank};
    if (argc < 2 || strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        if (call.rank == 0) print_commands(argc < 2 ? stderr : stdout);
        return argc < 2 && call.rank == 0 ? 2 : 0;
    }
    if (strcmp(argv[1], "--version") == 0) return call.rank == 0 && puts("relix " RX_VERSION) < 0;

    signal(SIGXFSZ, SIG_IGN); /* a limit on file size is then a write error like a full disk */
    rx_byte_source_set_converter(rx_convert_in_python);
    rx_error err = {0};
    rx_status s = find_command(&call.command, argv[1], &err);
    if (s == RX_OK) s = run_command(&call, &err);
    if (s != RX_OK && call.rank == 0) report(&err, call.verbose);
    /* One rank's failure makes the launcher kill the rest. Closing the world holds all back until
     * the cause is printed; without a world, only the rank that prints it fails. */
    if (call.rank > 0 && !call.world) s = RX_OK;
    rx_options_free(&call.options);
    rx_group_close(call.world);
    return exit_code(s);
}
