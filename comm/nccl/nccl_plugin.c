#include "comm/nccl/nccl_plugin.h"

#include "base/plugin.h"

#include <assert.h>
#include <nccl.h>
#include <string.h>

static_assert(sizeof(ncclUniqueId) == sizeof(rx_nccl_ticket), "a ticket holds NCCL's id");

static const char *cause(ncclResult_t result)
{
    return result == ncclSuccess ? NULL : ncclGetErrorString(result);
}

static const char *invite(rx_nccl_ticket *ticket)
{
    ncclUniqueId id = {0};
    ncclResult_t result = ncclGetUniqueId(&id);
    memcpy(ticket, &id, sizeof id);
    return cause(result);
}

static const char *open_comm(void **out, const rx_nccl_ticket *ticket, size_t rank, size_t ranks)
{
    ncclUniqueId id;
    ncclComm_t comm = NULL;
    memcpy(&id, ticket, sizeof id);
    ncclResult_t result = ncclCommInitRank(&comm, (int)ranks, id, (int)rank);
    *out = result == ncclSuccess ? comm : NULL;
    return cause(result);
}

static const char *sum(void *comm, void *stream, float *values, size_t count)
{
    return cause(ncclAllReduce(values, values, count, ncclFloat, ncclSum, comm, stream));
}

/* NCCL gathers only equal shares, so each rank broadcasts its own, all in one group. */
static const char *share(void *comm, void *stream, float *all, const size_t *counts, size_t ranks,
                         size_t width)
{
    ncclResult_t result = ncclGroupStart();
    for (size_t r = 0; r < ranks && result == ncclSuccess; all += counts[r++] * width)
        result = ncclBroadcast(all, all, counts[r] * width, ncclFloat, (int)r, comm, stream);
    return cause(result == ncclSuccess ? ncclGroupEnd() : result);
}

static void close_comm(void *comm)
{
    ncclCommDestroy(comm);
}

RX_PLUGIN_EXPORT const rx_nccl_plugin rx_nccl = {invite, open_comm, sum, share, close_comm};
