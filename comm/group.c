#include "base/array.h"
#include "comm/internal.h"

#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

/* MPI counts are ints, so long messages go in pieces of this many bytes. */
#define PIECE ((size_t)1 << 30)

/* Over TCP, Open MPI sends a message above 64 KiB only once the receiver has answered, and that
 * answer queues behind the receiver's own data: the two directions take turns. So between hosts
 * each rank moves at most this much in one call, which halves the time on a 1 Gbit/s link. */
#define EAGER_PIECE ((size_t)60 << 10)

rx_status rx_group_adopt(rx_group **out, MPI_Comm comm, rx_error *err)
{
    int rank = 0, size = 1, neighbours = 1;
    MPI_Comm host = MPI_COMM_NULL;
    if (comm != MPI_COMM_NULL) {
        MPI_Comm_rank(comm, &rank);
        MPI_Comm_size(comm, &size);
        MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
        MPI_Comm_size(host, &neighbours);
    }
    rx_group *g = *out = calloc(1, sizeof *g + 2 * (size_t)size * sizeof(int));
    if (!g && comm != MPI_COMM_NULL) rx_abandon_job("out of memory for a group of ranks");
    if (!g) return RX_NO_MEMORY(err, "a group of ranks");
    *g = (rx_group){.comm = comm, .host = host, .rank = (size_t)rank, .size = (size_t)size};
    g->spans_hosts = neighbours < size;
    g->counts = (int *)(g + 1);
    g->starts = g->counts + size;
    return RX_OK;
}

void rx_group_release(rx_group *group)
{
    if (group->comm != MPI_COMM_NULL) MPI_Comm_free(&group->comm);
    if (group->host != MPI_COMM_NULL) MPI_Comm_free(&group->host);
    free(group);
}

size_t rx_group_rank(const rx_group *group)
{
    return group->rank;
}

size_t rx_group_size(const rx_group *group)
{
    return group->size;
}

size_t rx_group_threads(const rx_group *group)
{
    return group->threads;
}

size_t rx_group_idle_cores(const rx_group *group)
{
    return group->idle_cores;
}

void rx_group_rest(rx_group *group)
{
    if (group->size == 1) return;
    MPI_Request barrier;
    MPI_Ibarrier(group->comm, &barrier);
    rx_watchdog_waiting(true);
    for (int done; MPI_Test(&barrier, &done, MPI_STATUS_IGNORE), !done;) usleep(200);
    rx_watchdog_waiting(false);
}

rx_status rx_group_agree(rx_group *group, rx_status status, rx_error *err)
{
    if (group->size == 1) return status;
    int first = (int)(status == RX_OK ? group->size : group->rank), code = (int)status;
    RX_WAIT(MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, group->comm));
    if (first == (int)group->size) return RX_OK;
    if (first != (int)group->rank) {
        *err = (rx_error){0}; /* another process's source location means nothing here */
    } else if (first > 0 && status != RX_STOPPED && *err->cause) {
        char host[HOST_NAME_MAX + 1] = "";
        gethostname(host, HOST_NAME_MAX);
        int rank;
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        rx_error_prefix(err, "rank %d on %s", rank, host);
    }
    rx_group_broadcast_from(group, (size_t)first, &code, sizeof code);
    rx_group_broadcast_from(group, (size_t)first, err->cause, sizeof err->cause);
    return (rx_status)code;
}

void rx_group_sum(rx_group *group, float *values, size_t count)
{
    if (group->size == 1) return;
    size_t most = (group->spans_hosts ? EAGER_PIECE * group->size : PIECE) / sizeof *values;
    for (size_t at = 0; at < count; at += most)
        RX_WAIT(MPI_Allreduce(MPI_IN_PLACE, values + at, (int)rx_min(most, count - at), MPI_FLOAT,
                              MPI_SUM, group->comm));
}

void rx_group_broadcast(rx_group *group, void *bytes, size_t size)
{
    rx_group_broadcast_from(group, 0, bytes, size);
}

void rx_group_broadcast_from(rx_group *group, size_t rank, void *bytes, size_t size)
{
    if (group->size == 1) return;
    for (size_t at = 0; at < size; at += PIECE)
        RX_WAIT(MPI_Bcast((char *)bytes + at, (int)rx_min(PIECE, size - at), MPI_BYTE, (int)rank,
                          group->comm));
}

void rx_group_counts(rx_group *group, size_t *counts, size_t mine)
{
    counts[group->rank] = mine;
    if (group->size == 1) return;
    RX_WAIT(MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, counts, sizeof mine, MPI_BYTE, group->comm));
}

/* Fills the group's counts and starts, and returns the type of one item for the caller to free. */
static MPI_Datatype lay_out(rx_group *group, const size_t *counts, size_t item)
{
    for (size_t r = 0, start = 0; r < group->size; start += counts[r++]) {
        if (start + counts[r] > INT_MAX || item > INT_MAX)
            rx_abandon_job("cannot exchange more than %d items at once", INT_MAX);
        group->counts[r] = (int)counts[r];
        group->starts[r] = (int)start;
    }
    MPI_Datatype type;
    MPI_Type_contiguous((int)item, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    return type;
}

void rx_group_share(rx_group *group, void *all, const size_t *counts, size_t item)
{
    if (group->size == 1) return;
    MPI_Datatype type = lay_out(group, counts, item);
    size_t most = group->spans_hosts ? rx_max(EAGER_PIECE / item, 1) : INT_MAX;
    for (size_t done = 0, left = 1; left; done += most) {
        left = 0;
        for (size_t r = 0; r < group->size; r++) {
            size_t rest = counts[r] - rx_min(done, counts[r]);
            if (done) group->starts[r] += group->counts[r];
            group->counts[r] = (int)rx_min(rest, most);
            left += rest > most;
        }
        RX_WAIT(MPI_Allgatherv(MPI_IN_PLACE, 0, type, all, group->counts, group->starts, type,
                               group->comm));
    }
    MPI_Type_free(&type);
}

void rx_group_collect(rx_group *group, void *all, const size_t *counts, size_t item)
{
    if (group->size == 1) return;
    MPI_Datatype type = lay_out(group, counts, item);
    size_t r = group->rank;
    const void *mine = r ? (char *)all + (size_t)group->starts[r] * item : MPI_IN_PLACE;
    RX_WAIT(MPI_Gatherv(mine, group->counts[r], type, all, group->counts, group->starts, type, 0,
                        group->comm));
    MPI_Type_free(&type);
}
