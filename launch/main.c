/* The relix command: finds the subcommand, runs it, and reports how it ended. */
#include "base/array.h"
#include "launch/command.h"

#include <errno.h>
#include <string.h>

#define ROW(name) &rx_command_##name,
static const rx_command *const commands[] = {RX_COMMANDS(ROW)};

static void print_commands(FILE *out)
{
    fputs("relix trains relation extractors, and runs them on new text.\n\n"
          "Usage: relix COMMAND [OPTIONS]\n\n",
          out);
    for (size_t i = 0; i < RX_COUNT(commands); i++)
        if (commands[i]) fprintf(out, "  %-10s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\n'relix COMMAND --help' gives its options and examples.\n", out);
}

static rx_status find_command(const rx_command **out, const char *name, rx_error *err)
{
    const char *near = NULL;
    for (size_t i = 0; i < RX_COUNT(commands); i++) {
        if (!(*out = commands[i])) continue;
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

int main(int argc, char **argv)
{
    if (argc < 2 || strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        print_commands(argc < 2 ? stderr : stdout);
        return argc < 2 ? 2 : 0;
    }
    if (strcmp(argv[1], "--version") == 0) return puts("relix " RX_VERSION) < 0;

    rx_error err = {0};
    rx_call call = {.argc = argc - 2, .argv = argv + 2};
    rx_status s = find_command(&call.command, argv[1], &err);
    if (s == RX_OK) s = call.command->run(&call, &err);
    if (call.helped) s = RX_OK;
    if ((fflush(stdout) != 0 || ferror(stdout)) && s == RX_OK)
        s = RX_FAIL(&err, RX_EIO, "cannot write the output: %s", strerror(errno));
    if (s != RX_OK && *err.cause) fprintf(stderr, "relix: %s\n", err.cause);
    rx_options_free(&call.options);
    return exit_code(s);
}
