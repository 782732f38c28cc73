#include "base/array.h"
#include "base/system.h"
#include "comm/internal.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* MPI counts are ints, so long messages go in pieces of this many bytes. */
#define PIECE ((size_t)1 << 30)

/* Over TCP, Open MPI sends a message above 64 KiB only once the receiver has answered, and that
 * answer queues behind the receiver's own data: the two directions take turns. So there
 * a rank sends another at most this much in one call, which halves the time on a 1 Gbit/s link. */
#define EAGER_PIECE ((size_t)60 << 10)

enum {
    NAP = 1000, /* microseconds */
    POLLS = 8,  /* between naps, since one takes in one message */
};

static struct {
    void (*job)(void *context); /* NULL if none is running */
    void *context;
    pthread_t thread;
    atomic_bool naps;
} background;

static rx_traffic traffic;

/* RELIX_RANKS_PER_HOST makes each so many of the job's ranks count as a host, so that one machine
 * can take the paths of a cluster. */
static void find_neighbours(rx_group *g)
{
    int size, rank;
    MPI_Comm_split_type(g->comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &g->host);
    MPI_Comm_size(g->host, &size);
    g->remote = (size_t)size < g->size;
    const char *setting = getenv("RELIX_RANKS_PER_HOST");
    long each = setting ? strtol(setting, NULL, 10) : 0;
    if (each > 0) {
        MPI_Comm machine = g->host;
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_split(machine, (int)(rank / each), 0, &g->host);
        MPI_Comm_free(&machine);
    }
    MPI_Comm_rank(g->host, &rank);
    MPI_Comm_size(g->host, &size);
    g->neighbour = (size_t)rank;
    g->neighbours = (size_t)size;
    g->spans_hosts = g->neighbours < g->size;
    g->first_neighbour = g->rank;
    MPI_Bcast(&g->first_neighbour, sizeof g->first_neighbour, MPI_BYTE, 0, g->host);
}

rx_status rx_group_adopt(rx_group **out, MPI_Comm comm, rx_error *err)
{
    int rank = 0, size = 1;
    if (comm != MPI_COMM_NULL) {
        MPI_Comm_rank(comm, &rank);
        MPI_Comm_size(comm, &size);
    }
    rx_group *g = *out = calloc(1, sizeof *g + (size_t)size * 4 * RX_IN_FLIGHT * sizeof(int));
    if (!g && comm != MPI_COMM_NULL) rx_abandon_job("out of memory for a group of ranks");
    if (!g) return RX_NO_MEMORY(err, "a group of ranks");
    *g = (rx_group){comm,         MPI_COMM_NULL,   (size_t)rank,
                    (size_t)size, .neighbours = 1, .layouts = (int *)(g + 1)};
    if (comm != MPI_COMM_NULL) find_neighbours(g);
    return RX_OK;
}

void rx_group_release(rx_group *group)
{
    if (group->nccl_comm) group->nccl->close(group->nccl_comm);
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

/* As RX_WAIT, and counts the time. */
#define COUNTED_WAIT(call) \
    do { \
        double began = rx_thread_seconds(); \
        RX_WAIT(call); \
        traffic.waiting += rx_thread_seconds() - began; \
    } while (0)

/* MPI moves data only inside its own calls, and spins in those that block. So this polls between
 * naps: if `sleep` is set, or in a job that nobody waits for yet. */
static void poll_until_done(MPI_Request *requests, size_t count, bool sleep)
{
    int done = 0;
    for (size_t polls = 1; !done && (sleep || background.naps); polls++) {
        if (polls % POLLS == 0) usleep(NAP);
        MPI_Testall((int)count, requests, &done, MPI_STATUSES_IGNORE);
    }
    MPI_Waitall((int)count, requests, MPI_STATUSES_IGNORE);
}

static void await(MPI_Request *requests, size_t count)
{
    COUNTED_WAIT(poll_until_done(requests, count, false));
}

void rx_group_rest(rx_group *group)
{
    if (group->size == 1) return;
    MPI_Request barrier;
    MPI_Ibarrier(group->comm, &barrier);
    RX_WAIT(poll_until_done(&barrier, 1, true));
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

static void count_call(size_t bytes_sent)
{
    traffic.bytes += bytes_sent;
    traffic.calls++;
}

void rx_group_sum(rx_group *group, float *values, size_t count)
{
    if (group->size == 1) return;
    size_t most = (group->tcp ? EAGER_PIECE * group->size : PIECE) / sizeof *values;
    for (size_t at = 0; at < count; at += most) {
        size_t n = rx_min(most, count - at);
        count_call(2 * (n - n / group->size) * sizeof *values);
        COUNTED_WAIT(
            MPI_Allreduce(MPI_IN_PLACE, values + at, (int)n, MPI_FLOAT, MPI_SUM, group->comm));
    }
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
    RX_WAIT(poll_until_done(&request, 1, group->rank > 0));
}

void rx_group_receive(rx_group *group, size_t from, void *bytes, size_t size)
{
    MPI_Request request;
    MPI_Irecv(bytes, (int)size, MPI_BYTE, (int)from, 0, group->comm, &request);
    RX_WAIT(poll_until_done(&request, 1, group->rank > 0));
}

void rx_group_counts(rx_group *group, size_t *counts, size_t mine)
{
    counts[group->rank] = mine;
    if (group->size == 1) return;
    RX_WAIT(MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, counts, sizeof mine, MPI_BYTE, group->comm));
}

/* A round of an operation that is cut in pieces, with a request and room for its layout. */
typedef struct {
    MPI_Request *request;
    int *layout;
} round_in_flight;

/* Waits for the round that had them before. */
static round_in_flight start_round(rx_group *group, MPI_Request *flying, size_t round)
{
    size_t slot = round % RX_IN_FLIGHT;
    if (round >= RX_IN_FLIGHT) await(&flying[slot], 1);
    return (round_in_flight){&flying[slot], group->layouts + slot * 4 * group->size};
}

void rx_group_transpose(rx_group *group, void *received, const void *sent, size_t item)
{
    MPI_Request request;
    count_call((group->size - 1) * item);
    COUNTED_WAIT(MPI_Ialltoall(sent, (int)item, MPI_BYTE, received, (int)item, MPI_BYTE,
                               group->comm, &request));
    await(&request, 1);
}

/* Writes counts and then starts for up to `most` bytes of each extent, after its first `done`. */
static void lay_out_extents(int *layout, size_t ranks, const rx_extent *extents, size_t done,
                            size_t most)
{
    for (size_t r = 0; r < ranks; r++) {
        if (extents[r].start + extents[r].size > INT_MAX)
            rx_abandon_job("cannot exchange more than %d bytes at once", INT_MAX);
        size_t skipped = rx_min(done, extents[r].size);
        layout[r] = (int)rx_min(extents[r].size - skipped, most);
        layout[ranks + r] = (int)(extents[r].start + skipped);
    }
}

void rx_group_all_to_all(rx_group *group, void *received, const rx_extent *receives,
                         const void *sent, const rx_extent *sends, size_t most)
{
    size_t ranks = group->size, piece = group->tcp ? EAGER_PIECE : most, round = 0;
    MPI_Request flying[RX_IN_FLIGHT];
    for (size_t r = 0; r < ranks; r++) traffic.bytes += r == group->rank ? 0 : sends[r].size;
    for (; round * piece < most; round++) {
        round_in_flight next = start_round(group, flying, round);
        int *out = next.layout, *in = out + 2 * ranks;
        lay_out_extents(out, ranks, sends, round * piece, piece);
        lay_out_extents(in, ranks, receives, round * piece, piece);
        count_call(0);
        COUNTED_WAIT(MPI_Ialltoallv(sent, out, out + ranks, MPI_BYTE, received, in, in + ranks,
                                    MPI_BYTE, group->comm, next.request));
    }
    await(flying, rx_min(round, RX_IN_FLIGHT));
}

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
    size_t most = group->tcp ? rx_max(EAGER_PIECE / item, 1) : INT_MAX;
    for (bool more = true; more; round++) {
        round_in_flight next = start_round(group, flying, round);
        int *layout = next.layout;
        more = lay_out(layout, ranks, counts, round * most, most);
        count_call((ranks - 1) * (size_t)layout[group->rank] * item);
        *next.request = MPI_REQUEST_NULL;
        if (round || more)
            COUNTED_WAIT(MPI_Iallgatherv(MPI_IN_PLACE, 0, type, all, layout, layout + ranks, type,
                                         group->comm, next.request));
        else /* only the blocking call has algorithms for each size of message and group */
            COUNTED_WAIT(MPI_Allgatherv(MPI_IN_PLACE, 0, type, all, layout, layout + ranks, type,
                                        group->comm));
    }
    await(flying, rx_min(round, RX_IN_FLIGHT));
    MPI_Type_free(&type);
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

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

static void *run_job(void *unused)
{
    double waiting = traffic.waiting;
    background.job(background.context);
    traffic.background += rx_thread_seconds() - (traffic.waiting - waiting);
    traffic.waiting = waiting;
    return unused;
}

void rx_start_background_job(void (*job)(void *context), void *context)
{
    background.job = job;
    background.context = context;
    background.naps = true;
    if (pthread_create(&background.thread, NULL, run_job, NULL) != 0)
        rx_abandon_job("cannot start a thread for the exchange");
}

void rx_join_background_job(void)
{
    if (!background.job) return;
    background.naps = false;
    pthread_join(background.thread, NULL);
    background.job = NULL;
}

rx_traffic rx_traffic_so_far(void)
{
    return traffic;
}
