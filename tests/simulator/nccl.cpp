/* The calls of NCCL that comm/ makes, on a communicator that does not block, between the processes
 * of one host. A rank whose NCCL fails leaves the others waiting, as it really does. */
#include "tests/simulator/simulator.hpp"

#include <atomic>
#include <cstdio>
#include <cstring>
#include <fcntl.h>
#include <memory>
#include <nccl.h>
#include <string>
#include <sys/mman.h>
#include <unistd.h>

using namespace simulator;

constexpr size_t MOST_RANKS = 4, MOST_FLOATS = 4 << 20;

struct Board {
    std::atomic<size_t> arrivals[MOST_RANKS];
    int gpus[MOST_RANKS];
    float values[MOST_RANKS][MOST_FLOATS];
};

struct Member {
    std::string name;
    Board *board;
    size_t rank, ranks;
    long operations = 0;
    bool lost = false, aborted = false;

    ~Member()
    {
        munmap(board, sizeof(Board));
        shm_unlink(name.c_str());
    }

    void begin_operation()
    {
        lost |= operations++ == setting("SIMULATED_NCCL_FAULT", -1);
    }

    void arrive() const
    {
        if (!lost) board->arrivals[rank]++;
    }

    bool have_met(size_t times) const
    {
        for (size_t r = 0; r < ranks; r++)
            if (board->arrivals[r] < times) return false;
        return true;
    }
};

/* What is queued outlives a communicator that is aborted. */
struct ncclComm {
    std::shared_ptr<Member> member;
};

/* Each rank posts its values, and takes the sum of those of ranks `first` to `end` - 1. */
static ncclResult_t combine(ncclComm_t comm, cudaStream_t stream, const void *from, void *to,
                            size_t count, size_t first, size_t end)
{
    const std::shared_ptr<Member> m = comm->member;
    if (count > MOST_FLOATS || !m->have_met(1)) return ncclInvalidUsage;
    const size_t meeting = 2 * (size_t)m->operations, bytes = count * sizeof(float);
    m->begin_operation();
    /* NVLS adds in an order of its own, which here shows in the last digits. */
    const bool varies = end - first > 1 && setting("NCCL_NVLS_ENABLE", 1);
    auto post = [=] {
        const char *mine = window(from, bytes);
        if (mine) memcpy(m->board->values[m->rank], mine, bytes);
        m->arrive();
        return mine != nullptr;
    };
    auto add = [=] {
        if (first == end) return m->arrive(), true; /* another rank is the root */
        float *sum = (float *)window(to, bytes);
        for (size_t r = first; sum && r < end; r++)
            for (size_t i = 0; i < count; i++)
                sum[i] = (r > first ? sum[i] : 0) + m->board->values[r][i];
        for (size_t i = 0; sum && varies && i < count; i++) sum[i] *= 1 + 0x1p-23F;
        m->arrive();
        return sum != nullptr;
    };
    auto met = [=](size_t times) { return [=] { return m->aborted || m->have_met(times); }; };
    bool refused = enqueue(stream, post) || enqueue(stream, add, met(meeting)) ||
                   enqueue(
                       stream, [] { return true; }, met(meeting + 1));
    return refused ? ncclUnhandledCudaError : ncclInProgress;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

const char *ncclGetErrorString(ncclResult_t)
{
    return "simulated NCCL error";
}

const char *ncclGetLastError(ncclComm_t)
{
    return "its details";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
    static int made;
    snprintf(id->internal, sizeof id->internal, "/relix-nccl-%d-%d", getpid(), made++);
    return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *out, int ranks, ncclUniqueId id, int rank,
                                    ncclConfig_t *config)
{
    if (config->blocking || (size_t)ranks > MOST_RANKS) return ncclInvalidArgument;
    int file = shm_open(id.internal, O_CREAT | O_RDWR, 0600);
    if (file < 0 || ftruncate(file, sizeof(Board))) return ncclSystemError;
    void *board = mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    Member *m = new Member{id.internal, (Board *)board, (size_t)rank, (size_t)ranks};
    *out = new ncclComm{std::shared_ptr<Member>(m)};
    m->board->gpus[rank] = current_gpu();
    m->begin_operation();
    m->arrive();
    return ncclInProgress;
}

/* Like the real one, it refuses two ranks on one GPU. */
ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *result)
{
    const Member &m = *comm->member;
    *result = m.have_met(1) ? ncclSuccess : ncclInProgress;
    if (*result == ncclSuccess && m.operations == 1) shm_unlink(m.name.c_str());
    for (size_t other = 0; *result == ncclSuccess && other < m.ranks; other++)
        if (other != m.rank && m.board->gpus[other] == m.board->gpus[m.rank])
            *result = ncclInvalidUsage;
    if (m.lost && !setting("SIMULATED_NCCL_SILENT", 0)) *result = ncclSystemError;
    return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    comm->member->aborted = true;
    delete comm;
    return ncclSuccess;
}

ncclResult_t ncclGroupStart()
{
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd()
{
    return ncclInProgress;
}

ncclResult_t ncclReduce(const void *from, void *to, size_t count, ncclDataType_t, ncclRedOp_t,
                        int root, ncclComm_t comm, cudaStream_t stream)
{
    return combine(comm, stream, from, to, count, 0,
                   (size_t)root == comm->member->rank ? comm->member->ranks : 0);
}

ncclResult_t ncclBroadcast(const void *from, void *to, size_t count, ncclDataType_t, int root,
                           ncclComm_t comm, cudaStream_t stream)
{
    return combine(comm, stream, from, to, count, (size_t)root, (size_t)root + 1);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
