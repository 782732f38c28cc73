#include "comm/nccl/nccl_plugin.h"

#include "base/plugin.h"

#include <assert.h>
#include <nccl.h>
#include <stdio.h>
#include <string.h>

static_assert(sizeof(ncclUniqueId) == sizeof(rx_nccl_ticket), "a ticket holds NCCL's id");

static const char *cause(ncclResult_t result)
{
    static char text[256];
    if (result == ncclSuccess || result == ncclInProgress) return NULL;
    const char *details = ncclGetLastError(NULL);
    details += strspn(details, "\n ");
    snprintf(text, sizeof text, "%s%s%.*s", ncclGetErrorString(result), *details ? ": " : "",
             (int)strcspn(details, "\n"), details);
    return text;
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
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    ncclResult_t result = ncclCommInitRankConfig(&comm, (int)ranks, id, (int)rank, &config);
    *out = comm;
    return cause(result);
}

/* NCCL scatters and gathers only equal slices, so each has a call of its own, all in one group. */
static const char *reduce_scatter(void *comm, void *stream, float *slice, const float *bucket,
                                  const size_t *counts, size_t rank, size_t ranks)
{
    (void)rank;
    ncclResult_t result = ncclGroupStart();
    for (size_t r = 0; r < ranks && counts[r] && !cause(result); bucket += counts[r++])
        result = ncclReduce(bucket, slice, counts[r], ncclFloat, ncclSum, (int)r, comm, stream);
    return cause(cause(result) ? result : ncclGroupEnd());
}

static const char *gather(void *comm, void *stream, float *bucket, const float *slice,
                          const size_t *counts, size_t rank, size_t ranks)
{
    ncclResult_t result = ncclGroupStart();
    for (size_t r = 0; r < ranks && counts[r] && !cause(result); bucket += counts[r++])
        result = ncclBroadcast(r == rank ? slice : bucket, bucket, counts[r], ncclFloat, (int)r,
                               comm, stream);
    return cause(cause(result) ? result : ncclGroupEnd());
}

static const char *poll_comm(void *comm, bool *ready)
{
    ncclResult_t state = ncclSuccess, result = ncclCommGetAsyncError(comm, &state);
    *ready = state != ncclInProgress;
    return cause(result == ncclSuccess ? state : result);
}

static void close_comm(void *comm)
{
    ncclCommAbort(comm);
}

RX_PLUGIN_EXPORT const rx_nccl_plugin rx_nccl = {invite, open_comm, reduce_scatter,
                                                 gather, poll_comm, close_comm};
