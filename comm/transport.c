/* What carries messages between the ranks. MPI has no call that says so. */
#include "comm/internal.h"

#include <dirent.h>
#include <dlfcn.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

enum { PROBE = 48 << 10 }; /* bytes: far more than a launcher's own messages */

/* By all of this process's TCP sockets. */
static uint64_t bytes_received(void)
{
    uint64_t bytes = 0;
    DIR *files = opendir("/proc/self/fd");
    for (struct dirent *file; files && (file = readdir(files));) {
        struct tcp_info info = {0};
        socklen_t size = sizeof info;
        int fd = (int)strtol(file->d_name, NULL, 10);
        if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0)
            bytes += info.tcpi_bytes_received;
    }
    if (files) closedir(files);
    return bytes;
}

/* Passes a message around the ring of ranks, and sees whether it came through a socket. */
bool rx_transport_is_tcp(const rx_group *world)
{
    if (world->size == 1) return false;
    static char message[PROBE];
    int size = (int)world->size, next = ((int)world->rank + 1) % size,
        previous = (next + 2 * size - 2) % size;
    uint64_t before = bytes_received();
    MPI_Barrier(world->comm); /* nothing is sent before all have counted */
    MPI_Sendrecv_replace(message, PROBE, MPI_BYTE, next, 0, previous, 0, world->comm,
                         MPI_STATUS_IGNORE);
    int tcp = bytes_received() >= before + PROBE;
    MPI_Allreduce(MPI_IN_PLACE, &tcp, 1, MPI_INT, MPI_MAX, world->comm);
    return tcp;
}

/* The start of each of Open MPI's components, in version 2.1 of their interface. */
typedef struct {
    int version[3];
    char project[16];
    int project_version[3];
    char type[32];
    int type_version[3];
    char name[64];
} component;

/* UCX's ucp_lib_query, of release 1.10 and later, tells the highest level of threading. */
static bool ucx_lacks_threads(void)
{
    enum { ASK_THREAD_LEVEL = 1, THREAD_MODE_MULTI = 2 };
    struct {
        uint64_t fields;
        int thread_level;
    } answer = {ASK_THREAD_LEVEL, 0};
    dlopen("libucp.so.0", RTLD_LAZY | RTLD_GLOBAL); /* never closed, since it hooks malloc */
    signed char (*query)(void *answer) = dlsym(RTLD_DEFAULT, "ucp_lib_query");
    return query && query(&answer) == 0 && answer.thread_level < THREAD_MODE_MULTI;
}

rx_transport rx_group_transport(const rx_group *group)
{
    const component *pml = dlsym(RTLD_DEFAULT, "mca_pml_base_selected_component");
    const char *layer = pml && strncmp(pml->type, "pml", sizeof pml->type) == 0 ? pml->name : NULL;
    bool ucx = layer && strcmp(layer, "ucx") == 0;
    return (rx_transport){.medium = group->tcp      ? "TCP"
                                    : group->remote ? "a fabric"
                                                    : "shared memory",
                          .layer = layer,
                          .lost_ucx = group->spans_hosts && layer && !ucx && ucx_lacks_threads()};
}
