#include "launch/python.h"

#include "base/array.h"
#include "base/file.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Where the package lies, from the command's folder: in a build tree, and once installed. */
static const char *const places[] = {"python", RX_INSTALLED_PYTHON};

static rx_status offer_own_package(rx_arena *arena, rx_error *err)
{
    rx_path self;
    if (!realpath("/proc/self/exe", self.text)) return RX_OK;
    const char *folder = dirname(self.text), *others = getenv("PYTHONPATH");
    for (size_t i = 0; i < RX_COUNT(places); i++) {
        if (!rx_is_file(rx_path_of("%s/%s/relix/libbinding.so", folder, places[i]).text)) continue;
        const char *path = others && *others
                               ? rx_arena_printf(arena, "%s/%s:%s", folder, places[i], others)
                               : rx_arena_printf(arena, "%s/%s", folder, places[i]);
        return path && setenv("PYTHONPATH", path, 1) == 0 ? RX_OK : RX_NO_MEMORY(err, "a path");
    }
    return RX_OK;
}

rx_status rx_run_in_python(rx_call *call, rx_error *err)
{
    rx_arena *arena = &call->options.memory;
    const char *python = getenv("RELIX_PYTHON");
    if (!python || !*python) python = "python3";
    const char *start[] = {python, "-m", "relix", call->command->name};
    size_t given = (size_t)call->argc;
    char **words = RX_TAKE(arena, char *, RX_COUNT(start) + given + 1);
    if (!words) return RX_NO_MEMORY(err, "a command line");
    memcpy(words, start, sizeof start);
    memcpy(words + RX_COUNT(start), call->argv, (given + 1) * sizeof *words);

    RX_TRY(offer_own_package(arena, err));
    setenv("PYTHONSAFEPATH", "1", 1); /* a user's own relix.py is not the package */
    execvp(python, words);
    return RX_FAIL(err, RX_EFAILED,
                   "%s needs Python, but cannot run '%s': %s; put python3 on the PATH, or name "
                   "one in RELIX_PYTHON",
                   call->command->name, python, strerror(errno));
}
