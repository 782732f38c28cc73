#include "base/array.h"
#include "comm/internal.h"

#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* MPI counts are ints, so long messages go in pieces of this many bytes. */
#define PIECE ((size_t)1 << 30)

/* Over TCP, Open MPI sends a message above 64 KiB only once the receiver has answered, and that
 * answer queues behind the receiver's own data: the two directions take turns. So between hosts
 * each rank moves at most this much in one call, which halves the time on a 1 Gbit/s link. */
#define EAGER_PIECE ((size_t)60 << 10)

enum {
    NAP = 1000, /* microseconds */
    POLLS = 8,  /* between naps, since one takes in one message */
};

rx_status rx_group_adopt(rx_group **out, MPI_Comm comm, rx_error *err)
{
    int rank = 0, size = 1, neighbour = 0, neighbours = 1;
    MPI_Comm host = MPI_COMM_NULL;
    if (comm != MPI_COMM_NULL) {
        MPI_Comm_rank(comm, &rank);
        MPI_Comm_size(comm, &size);
        MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
        MPI_Comm_rank(host, &neighbour);
        MPI_Comm_size(host, &neighbours);
    }
    rx_group *g = *out = calloc(1, sizeof *g + (size_t)size * 2 * RX_IN_FLIGHT * sizeof(int));
    if (!g && comm != MPI_COMM_NULL) rx_abandon_job("out of memory for a group of ranks");
    if (!g) return RX_NO_MEMORY(err, "a group of ranks");
    *g = (rx_group){.comm = comm, .host = host, .rank = (size_t)rank, .size = (size_t)size};
    g->neighbour = (size_t)neighbour;
    g->spans_hosts = neighbours < size;
    g->layouts = (int *)(g + 1);
    return RX_OK;
}

void rx_group_release(rx_group *group)
{
    if (group->nccl_comm) group->nccl->close(group->nccl_comm);
    if (group->comm != MPI_COMM_NULL) MPI_Comm_free(&group->comm);
    if (group->host != MPI_COMM_NULL) MPI_Comm_free(&group->host);
    free(group->addends.at);
    free(group->mirror.at);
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

bool rx_group_spans_hosts(const rx_group *group)
{
    return group->spans_hosts;
}

size_t rx_group_neighbour(const rx_group *group)
{
    return group->neighbour;
}

size_t rx_group_threads(const rx_group *group)
{
    return group->threads;
}

size_t rx_group_idle_cores(const rx_group *group)
{
    return group->idle_cores;
}

/* The analyser knows neither MPI_Testall nor most of the calls that start these requests. */
/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker) */

/* MPI moves data only inside its own calls, and spins in those that block. So this polls between
 * naps: if `sleep` is set, or in a job that nobody waits for yet. */
static void await(rx_group *group, MPI_Request *requests, size_t count, bool sleep)
{
    rx_watchdog_waiting(true);
    int done = 0;
    for (size_t polls = 1; !done && (sleep || (group->job && !group->awaited)); polls++) {
        if (polls % POLLS == 0) usleep(NAP);
        MPI_Testall((int)count, requests, &done, MPI_STATUSES_IGNORE);
    }
    MPI_Waitall((int)count, requests, MPI_STATUSES_IGNORE);
    rx_watchdog_waiting(false);
}

void rx_group_rest(rx_group *group)
{
    if (group->size == 1) return;
    MPI_Request barrier;
    MPI_Ibarrier(group->comm, &barrier);
    await(group, &barrier, 1, true);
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

/* In a job, a free request for a round of an operation. Otherwise NULL: the round is to block. */
static MPI_Request *place_in(rx_group *group, MPI_Request *flying, size_t round)
{
    if (!group->job) return NULL;
    if (round >= RX_IN_FLIGHT) await(group, &flying[round % RX_IN_FLIGHT], 1, false);
    return &flying[round % RX_IN_FLIGHT];
}

/* Without blocking, Open MPI sums by a tree that sends whole pieces if the sum is in place or the
 * ranks are fewer than four, and otherwise by the usual method, which divides a piece among them.
 */
static void sum_in_job(rx_group *group, float *values, size_t count)
{
    rx_error err;
    if (RX_RESERVE(group->addends, count, &err) != RX_OK) rx_abandon_job("%s", err.cause);
    memcpy(group->addends.at, values, count * sizeof *values);
    MPI_Request flying[RX_IN_FLIGHT];
    size_t round = 0, most = EAGER_PIECE * (group->size < 4 ? 1 : group->size) / sizeof *values;
    for (size_t at = 0; at < count; at += most)
        MPI_Iallreduce(group->addends.at + at, values + at, (int)rx_min(most, count - at),
                       MPI_FLOAT, MPI_SUM, group->comm, place_in(group, flying, round++));
    await(group, flying, rx_min(round, RX_IN_FLIGHT), false);
}

void rx_group_sum(rx_group *group, float *values, size_t count)
{
    if (group->size == 1) return;
    if (group->job) {
        sum_in_job(group, values, count);
        return;
    }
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

void rx_group_send(rx_group *group, size_t to, const void *bytes, size_t size)
{
    MPI_Request request;
    MPI_Isend(bytes, (int)size, MPI_BYTE, (int)to, 0, group->comm, &request);
    await(group, &request, 1, group->rank > 0);
}

void rx_group_receive(rx_group *group, size_t from, void *bytes, size_t size)
{
    MPI_Request request;
    MPI_Irecv(bytes, (int)size, MPI_BYTE, (int)from, 0, group->comm, &request);
    await(group, &request, 1, group->rank > 0);
}

void rx_group_counts(rx_group *group, size_t *counts, size_t mine)
{
    counts[group->rank] = mine;
    if (group->size == 1) return;
    MPI_Request request; /* never the blocking call, which could not meet another rank's job */
    MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, counts, sizeof mine, MPI_BYTE, group->comm, &request);
    await(group, &request, 1, false);
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

/* The type of one item, for the caller to free. */
static MPI_Datatype type_of(size_t item)
{
    MPI_Datatype type;
    MPI_Type_contiguous((int)item, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    return type;
}

/* Writes counts and then starts for up to `most` items of each rank, after its first `done`.
 * Tells whether any rank has more. */
static bool lay_out(int *layout, size_t ranks, const size_t *counts, size_t done, size_t most)
{
    bool more = false;
    for (size_t r = 0, start = 0; r < ranks; start += counts[r++]) {
        if (start + counts[r] > INT_MAX)
            rx_abandon_job("cannot exchange more than %d items at once", INT_MAX);
        size_t skipped = rx_min(done, counts[r]);
        layout[r] = (int)rx_min(counts[r] - skipped, most);
        layout[ranks + r] = (int)(start + skipped);
        more |= counts[r] - skipped > most;
    }
    return more;
}

void rx_group_share(rx_group *group, void *all, const size_t *counts, size_t item)
{
    size_t ranks = group->size, round = 0;
    if (ranks == 1) return;
    MPI_Datatype type = type_of(item);
    MPI_Request flying[RX_IN_FLIGHT];
    size_t most = group->spans_hosts ? rx_max(EAGER_PIECE / item, 1) : INT_MAX;
    for (bool more = true; more; round++) {
        MPI_Request *request = place_in(group, flying, round);
        int *layout = group->layouts + round % RX_IN_FLIGHT * 2 * ranks;
        more = lay_out(layout, ranks, counts, round * most, most);
        if (request)
            MPI_Iallgatherv(MPI_IN_PLACE, 0, type, all, layout, layout + ranks, type, group->comm,
                            request);
        else
            RX_WAIT(MPI_Allgatherv(MPI_IN_PLACE, 0, type, all, layout, layout + ranks, type,
                                   group->comm));
    }
    if (group->job) await(group, flying, rx_min(round, RX_IN_FLIGHT), false);
    MPI_Type_free(&type);
}

void rx_group_collect(rx_group *group, void *all, const size_t *counts, size_t item)
{
    size_t ranks = group->size, r = group->rank;
    if (ranks == 1) return;
    MPI_Datatype type = type_of(item);
    int *layout = group->layouts, *starts = layout + ranks;
    lay_out(layout, ranks, counts, 0, INT_MAX);
    const void *mine = r ? (char *)all + (size_t)starts[r] * item : MPI_IN_PLACE;
    RX_WAIT(MPI_Gatherv(mine, layout[r], type, all, layout, starts, type, 0, group->comm));
    MPI_Type_free(&type);
}

static void *run_job(void *context)
{
    rx_group *group = context;
    group->job(group->context);
    return NULL;
}

void rx_group_start_job(rx_group *group, void (*job)(void *context), void *context)
{
    if (!group->spans_hosts) {
        job(context);
        return;
    }
    group->job = job;
    group->context = context;
    group->awaited = false;
    if (pthread_create(&group->thread, NULL, run_job, group) != 0)
        rx_abandon_job("cannot start a thread for the exchange");
}

void rx_group_join_job(rx_group *group)
{
    if (!group->job) return;
    group->awaited = true;
    pthread_join(group->thread, NULL);
    group->job = NULL;
}
