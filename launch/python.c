#include "launch/python.h"

#include "base/array.h"
#include "base/file.h"
#include "base/guard.h"

#include <errno.h>
#include <libgen.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Where the package lies, from the command's folder: in a build tree, and once installed. */
static const char *const places[] = {"python", RX_INSTALLED_PYTHON};

/* A child writes the cause of its failure to this descriptor. python/relix/__main__.py knows it by
 * the variable RELIX_CAUSE_FD. */
enum { CAUSE_FD = 3 };

typedef struct {
    const char *command, *const *arguments;
    bool is_child;
    rx_arena *arena;
    const char **words, **environment;
} python_call;

static size_t length(const char *const *list)
{
    size_t n = 0;
    while (list[n]) n++;
    return n;
}

/* A list of `n` strings, and then all of `rest` with its NULL. */
static const char **prepend(const char *const *first, size_t n, const char *const *rest,
                            rx_arena *arena)
{
    const char **all = RX_TAKE(arena, const char *, n + length(rest) + 1);
    memcpy(all, first, n * sizeof *all);
    memcpy(all + n, rest, (length(rest) + 1) * sizeof *all);
    return all;
}

static const char *search_path(rx_arena *arena)
{
    rx_path self;
    const char *folder = realpath("/proc/self/exe", self.text) ? dirname(self.text) : NULL;
    const char *others = getenv("PYTHONPATH");
    if (!others) others = "";
    for (size_t i = 0; folder && i < RX_COUNT(places); i++)
        if (rx_is_file(rx_path_of("%s/%s/relix/libbinding.so", folder, places[i]).text))
            return rx_arena_printf(arena, "PYTHONPATH=%s/%s%s%s", folder, places[i],
                                   *others ? ":" : "", others);
    return rx_arena_printf(arena, "PYTHONPATH=%s", others);
}

static rx_status prepare(void *context, rx_error *err)
{
    (void)err;
    python_call *p = context;
    const char *python = getenv("RELIX_PYTHON");
    const char *start[] = {python && *python ? python : "python3", "-m", "relix", p->command};
    p->words = prepend(start, RX_COUNT(start), p->arguments, p->arena);
    /* With a safe path, a user's own relix.py is not taken for the package. */
    const char *settings[] = {search_path(p->arena), "PYTHONSAFEPATH=1",
                              p->is_child ? "RELIX_CAUSE_FD=3" : "RELIX_CAUSE_FD="};
    p->environment = prepend(settings, RX_COUNT(settings), (const char *const *)environ, p->arena);
    /* Each setting also replaces what was inherited under its name. */
    for (const char **entry = p->environment; *entry; entry++)
        for (size_t i = 0; i < RX_COUNT(settings); i++)
            if (strncmp(*entry, settings[i], strcspn(settings[i], "=") + 1) == 0)
                *entry = settings[i];
    return RX_OK;
}

static rx_status no_python(const python_call *p, int cause, rx_error *err)
{
    return RX_FAIL(err, RX_EFAILED,
                   "%s needs Python, but cannot run '%s': %s; put python3 on the PATH, or name "
                   "one in RELIX_PYTHON",
                   p->command, *p->words, strerror(cause));
}

rx_status rx_run_in_python(rx_call *call, rx_error *err)
{
    python_call p = {call->command->name, (const char *const *)call->argv,
                     .arena = &call->options.memory};
    RX_TRY(rx_guard(p.arena, prepare, &p, err));
    execvpe(*p.words, (char *const *)p.words, (char *const *)p.environment);
    return no_python(&p, errno, err);
}

static rx_status run_child(const python_call *p, int output, int cause_fd, rx_error *err)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, cause_fd, CAUSE_FD);
    pid_t child;
    int ending = 0, failure = posix_spawnp(&child, *p->words, &actions, NULL,
                                           (char *const *)p->words, (char *const *)p->environment);
    posix_spawn_file_actions_destroy(&actions);
    if (failure) return no_python(p, failure, err);
    while (waitpid(child, &ending, 0) < 0 && errno == EINTR) continue;
    if (!ending) return RX_OK;

    char cause[sizeof err->cause] = "";
    if (pread(cause_fd, cause, sizeof cause - 1, 0) <= 0)
        return RX_FAIL(err, RX_EFAILED, "'%s -m relix %s' failed", *p->words, p->command);
    return RX_FAIL(err, WIFEXITED(ending) && WEXITSTATUS(ending) == 2 ? RX_EINPUT : RX_EFAILED,
                   "%s", cause);
}

rx_status rx_call_python(const char *const *words, int output, rx_error *err)
{
    int cause_fd = memfd_create("cause", MFD_CLOEXEC);
    if (cause_fd < 0) return RX_FAIL(err, RX_EIO, "cannot start Python: %s", strerror(errno));
    rx_arena arena = {0};
    python_call p = {words[0], words + 1, true, .arena = &arena};
    rx_status s = rx_guard(&arena, prepare, &p, err);
    if (s == RX_OK) s = run_child(&p, output, cause_fd, err);
    rx_arena_free(&arena);
    close(cause_fd);
    return s;
}

rx_status rx_convert_in_python(const char *path, const char *name, int output, rx_error *err)
{
    rx_status s = rx_call_python((const char *[]){"rows", path, name, NULL}, output, err);
    if (s == RX_OK || s == RX_EINPUT) return s;
    rx_error_prefix(
        err, "%s is a workbook or a Parquet file; save it as CSV, or let Python read it", name);
    return RX_EINPUT;
}
