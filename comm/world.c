/* Starting and ending MPI, and dividing each host's cores among its ranks. */
#include "base/array.h"
#include "base/system.h"
#include "comm/internal.h"
#include "comm/job.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static rx_group *world;

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

/* Open MPI leaks on its own threads and in plug-ins that it has unloaded by the time of the leak
 * check. So the check runs while they are still loaded and their memory is still in use. */
#define check_leaks __lsan_do_leak_check
#define ignore_leaks(ignore) ((ignore) ? __lsan_disable() : __lsan_enable())

__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void)
{
    return "leak:libmpi.so\nleak:libopen-pal.so\nleak:libopen-rte.so\nleak:libpmix.so\n"
           "leak:libevent\nleak:libhwloc.so\nleak:mca_\n";
}

__attribute__((visibility("default"))) const char *__lsan_default_options(void)
{
    return "print_suppressions=0";
}
#else
#define check_leaks() ((void)0)
#define ignore_leaks(ignore) ((void)0)
#endif

/* Each core is divided equally among the ranks that may run on it. */
static void share_cores(rx_group *group)
{
    cpu_set_t mine = {0}, launchers = {0};
    sched_getaffinity(0, sizeof mine, &mine);
    sched_getaffinity(getppid(), sizeof launchers, &launchers);
    int users[CPU_SETSIZE];
    for (size_t core = 0; core < CPU_SETSIZE; core++) users[core] = CPU_ISSET(core, &mine) != 0;
    if (group->size > 1)
        MPI_Allreduce(MPI_IN_PLACE, users, CPU_SETSIZE, MPI_INT, MPI_SUM, group->host);
    double share = 1e-6; /* so that three thirds make one */
    for (size_t core = 0; core < CPU_SETSIZE; core++) {
        if (CPU_ISSET(core, &mine)) share += 1.0 / users[core];
        group->idle_cores += CPU_ISSET(core, &launchers) && !users[core];
    }
    bool alone = share >= CPU_COUNT(&mine);
    group->threads = alone || getenv("OMP_NUM_THREADS") ? rx_cores() : rx_max((size_t)share, 1);
}

static rx_status check_start(const rx_launch *launch, int threading, rx_error *err)
{
    if (launch->size > world->size)
        return RX_FAIL(err, RX_EINPUT,
                       "%s started %zu tasks, but MPI joined only %zu; use srun --mpi=pmix, or "
                       "mpirun",
                       launch->launcher, launch->size, world->size);
    if (threading < MPI_THREAD_MULTIPLE)
        return RX_FAIL(err, RX_ECOMM, "%s was built without MPI_THREAD_MULTIPLE", rx_mpi_library());
    return RX_OK;
}

rx_status rx_world_open(rx_group **out, rx_error *err)
{
    rx_launch launch = rx_launch_of_process();
    MPI_Comm comm = MPI_COMM_NULL;
    int threading = MPI_THREAD_MULTIPLE;
    /* Without a way to find each other, Open MPI 4 aborts with a page of text from each task. */
    bool stranded = launch.launcher && strcmp(launch.launcher, "srun") == 0 && !getenv("PMIX_RANK");
    if (launch.size != 1 && !stranded) {
        /* NCCL's sums in a switch vary from call to call. This is set before any thread starts. */
        setenv("NCCL_NVLS_ENABLE", "0", false);
        ignore_leaks(true);
        MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &threading);
        ignore_leaks(false);
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    }
    *out = NULL;
    RX_TRY(rx_group_adopt(&world, comm, err));
    share_cores(world);
    world->tcp = rx_transport_is_tcp(world);
    if (!launch.launcher) world->idle_cores = 0;
    rx_status s = check_start(&launch, threading, err);
    if (s == RX_OK && world->size > 1) rx_watchdog_start();
    if (s == RX_OK)
        *out = world;
    else
        rx_group_close(world);
    return s;
}

rx_group *rx_group_subgroup(rx_group *group, size_t part, size_t key)
{
    MPI_Comm comm = MPI_COMM_NULL;
    if (group->size > 1) RX_WAIT(MPI_Comm_split(group->comm, (int)part, (int)key, &comm));
    rx_group *sub;
    if (rx_group_adopt(&sub, comm, &(rx_error){0}) != RX_OK) return NULL; /* only without MPI */
    sub->threads = group->threads;
    sub->idle_cores = group->idle_cores;
    sub->tcp = group->tcp;
    return sub;
}

rx_status rx_group_split(rx_group **out, rx_group *group, size_t part, rx_error *err)
{
    *out = rx_group_subgroup(group, part, group->rank);
    return *out ? RX_OK : RX_NO_MEMORY(err, "a group of ranks");
}

void rx_group_close(rx_group *group)
{
    if (!group) return;
    bool ends_mpi = group == world && group->comm != MPI_COMM_NULL;
    if (ends_mpi) {
        rx_group_rest(group);
        rx_watchdog_stop();
    }
    rx_group_release(group);
    if (ends_mpi) {
        check_leaks();
        MPI_Finalize();
    }
}
