#include "comm/job.h"

#include "base/array.h"
#include "base/file.h"

#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static size_t number_in(const char *variable)
{
    const char *text = variable ? getenv(variable) : NULL;
    return text ? strtoul(text, NULL, 10) : 0;
}

/* Under `srun --pty` the first task is a shell on a terminal. A command typed there inherits the
 * task's variables, but has no peers. The tasks of an srun typed there inherit SLURM_PTY_PORT too,
 * but not the terminal. */
static bool is_typed_in_srun_shell(void)
{
    size_t task = number_in("SLURM_TASK_PID");
    if (!getenv("SLURM_PTY_PORT") || getenv("OMPI_COMM_WORLD_SIZE") || task == (size_t)getpid())
        return false;
    int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC);
    if (terminal >= 0) close(terminal);
    return terminal >= 0 || !task;
}

rx_launch rx_launch_of_process(void)
{
    if (is_typed_in_srun_shell()) return (rx_launch){NULL, 0, 1};
    /* Inside a Slurm job, mpirun's ranks inherit Slurm's variables too, so mpirun comes first.
     * A batch script has SLURM_PROCID, and only the tasks of srun have SLURM_STEP_NUM_TASKS. */
    static const struct {
        const char *name, *rank, *size;
    } launchers[] = {
        {"mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
        {"PMI", "PMI_RANK", "PMI_SIZE"},
        {"srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
        {"PMIx", "PMIX_RANK", NULL},
    };
    for (size_t i = 0; i < RX_COUNT(launchers); i++)
        if (getenv(launchers[i].size ? launchers[i].size : launchers[i].rank))
            return (rx_launch){launchers[i].name, number_in(launchers[i].rank),
                               number_in(launchers[i].size)};
    return (rx_launch){NULL, 0, 1};
}

bool rx_messages_reach_terminal(void)
{
    struct stat mine;
    if (!rx_launch_of_process().launcher || fstat(STDERR_FILENO, &mine) || !S_ISFIFO(mine.st_mode))
        return isatty(STDERR_FILENO);
    char parents[32] = "";
    return readlink(rx_path_of("/proc/%d/fd/2", getppid()).text, parents, sizeof parents - 1) > 0 &&
           (strstr(parents, "/dev/pts/") || strstr(parents, "/dev/tty"));
}

const char *rx_mpi_library(void)
{
    static char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int size;
    MPI_Get_library_version(version, &size);
    version[strcspn(version, ",\n")] = '\0';
    return version;
}

static atomic_int caught;

static void remember(int signal)
{
    caught = signal;
}

void rx_catch_stop_signals(void)
{
    struct sigaction action = {.sa_handler = remember, .sa_flags = SA_RESTART};
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    action.sa_flags |= (int)SA_RESETHAND; /* a second Ctrl-C does not wait */
    sigaction(SIGINT, &action, NULL);
}

const char *rx_stop_signal(void)
{
    switch (atomic_load(&caught)) {
    case SIGUSR1: return "SIGUSR1";
    case SIGTERM: return "SIGTERM";
    case SIGINT: return "SIGINT";
    default: return NULL;
    }
}
