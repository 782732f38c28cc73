/* The calls of NCCL that comm/ makes, between the processes of one host. */
#include "tests/simulator/simulator.hpp"

#include <atomic>
#include <cstdio>
#include <cstring>
#include <fcntl.h>
#include <nccl.h>
#include <sys/mman.h>
#include <unistd.h>

using namespace simulator;

constexpr size_t MOST_RANKS = 4, MOST_FLOATS = 4 << 20;

struct Board {
    std::atomic<size_t> arrivals;
    int gpus[MOST_RANKS];
    float values[MOST_RANKS][MOST_FLOATS];
};

struct ncclComm {
    Board *board;
    size_t rank, ranks, meetings;

    void meet()
    {
        board->arrivals++;
        for (meetings++; board->arrivals < meetings * ranks;) usleep(100);
    }
};

/* Each rank posts its values, and takes the sum of those of ranks `first` to `end` - 1. */
static ncclResult_t combine(ncclComm_t comm, cudaStream_t stream, const void *from, void *to,
                            size_t count, size_t first, size_t end)
{
    if (count > MOST_FLOATS) return ncclInvalidArgument;
    cudaError_t queued = enqueue(stream, [=] {
        const char *mine = window(from, count * sizeof(float));
        float *sum = (float *)window(to, count * sizeof(float));
        if (!mine || !sum) return false;
        memcpy(comm->board->values[comm->rank], mine, count * sizeof(float));
        comm->meet();
        for (size_t r = first; r < end; r++)
            for (size_t i = 0; i < count; i++)
                sum[i] = (r > first ? sum[i] : 0) + comm->board->values[r][i];
        comm->meet();
        return true;
    });
    return queued == cudaSuccess ? ncclSuccess : ncclUnhandledCudaError;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

const char *ncclGetErrorString(ncclResult_t)
{
    return "simulated NCCL error";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
    static int made;
    snprintf(id->internal, sizeof id->internal, "/relix-nccl-%d-%d", getpid(), made++);
    return ncclSuccess;
}

/* Like the real one, it refuses two ranks on one GPU. */
ncclResult_t ncclCommInitRank(ncclComm_t *out, int ranks, ncclUniqueId id, int rank)
{
    if (setting("SIMULATED_NCCL_FAULT", 0) || (size_t)ranks > MOST_RANKS) return ncclSystemError;
    int file = shm_open(id.internal, O_CREAT | O_RDWR, 0600);
    if (file < 0 || ftruncate(file, sizeof(Board))) return ncclSystemError;
    void *board = mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    ncclComm_t comm = *out = new ncclComm{(Board *)board, (size_t)rank, (size_t)ranks, 0};
    comm->board->gpus[rank] = current_gpu();
    comm->meet();
    shm_unlink(id.internal);
    for (int other = 0; other < ranks; other++)
        if (other != rank && comm->board->gpus[other] == current_gpu()) return ncclInvalidUsage;
    return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    munmap(comm->board, sizeof(Board));
    delete comm;
    return ncclSuccess;
}

ncclResult_t ncclGroupStart()
{
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd()
{
    return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t, ncclRedOp_t,
                           ncclComm_t comm, cudaStream_t stream)
{
    return combine(comm, stream, from, to, count, 0, comm->ranks);
}

ncclResult_t ncclBroadcast(const void *from, void *to, size_t count, ncclDataType_t, int root,
                           ncclComm_t comm, cudaStream_t stream)
{
    return combine(comm, stream, from, to, count, (size_t)root, (size_t)root + 1);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
