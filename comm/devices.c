#include "comm/devices.h"

#include "base/plugin.h"
#include "base/system.h"
#include "comm/internal.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TRIAL_SLICE = 64 << 10 }; /* floats */

typedef struct {
    bool present;
    char id[sizeof((rx_device){0}).id];
} card;

/* Whether each rank has a card to itself. */
static bool has_own_cards(rx_group *group)
{
    card *cards = calloc(group->size, sizeof *cards), *mine = cards + group->rank;
    size_t *counts = calloc(group->size, sizeof *counts);
    if (!cards || !counts) rx_abandon_job("out of memory for a list of GPUs");
    mine->present = group->device != NULL;
    if (group->device) memcpy(mine->id, group->device->id, sizeof mine->id);
    for (size_t r = 0; r < group->size; r++) counts[r] = 1;
    rx_group_share(group, cards, counts, sizeof *cards);
    bool own = mine->present;
    for (const card *c = cards; c < cards + group->size; c++)
        own &= c == mine || memcmp(c, mine, sizeof *c) != 0;
    free(cards);
    free(counts);
    float sharing = own ? 0 : 1;
    rx_group_sum(group, &sharing, 1);
    return sharing == 0;
}

typedef struct {
    rx_group *group;
    rx_nccl_operation *operation;
    float *to;
    const float *from;
    const size_t *counts;
    /* For the trial. */
    rx_status status;
    rx_error *err;
} call;

/* The other ranks are inside NCCL by now, where no agreement can reach them. */
static void with_stream(void (*queue)(void *stream, void *context), call *c)
{
    rx_error err;
    rx_status s;
    RX_WAIT(s = c->group->device->lend_stream(queue, c, &err));
    if (s != RX_OK) rx_abandon_job("%s", err.cause);
}

/* The cause of a failure of NCCL's, or else NULL and whether this rank's last call has ended. */
static const char *poll_nccl(const rx_group *g, void *stream, bool *ended)
{
    const char *cause = g->nccl->poll(g->nccl_comm, ended);
    *ended = *ended && !g->device->is_busy(stream);
    return cause;
}

static rx_status agree_on_cause(rx_group *g, const char *cause, rx_error *err)
{
    return rx_group_agree(g, cause ? RX_FAIL(err, RX_ECOMM, "%s", cause) : RX_OK, err);
}

/* Waits for a call of NCCL's to end on all ranks, or to fail on one. The ranks keep in touch over
 * MPI meanwhile. `cause` is what the call returned. */
static rx_status await_together(rx_group *g, void *stream, const char *cause, rx_error *err)
{
    const double limit = rx_watchdog_silence(), began = rx_now();
    for (;; usleep(1000)) {
        bool ended = false;
        if (!cause) cause = poll_nccl(g, stream, &ended);
        if (!cause && !ended && limit > 0 && rx_now() - began > limit) cause = "it got no answer";
        RX_TRY(agree_on_cause(g, cause, err));
        float unfinished = ended ? 0 : 1;
        rx_group_sum(g, &unfinished, 1);
        if (unfinished == 0) return RX_OK;
    }
}

static rx_status open_and_sum(const call *c, void *stream, rx_error *err)
{
    rx_group *g = c->group;
    rx_nccl_ticket ticket = {0};
    RX_TRY(agree_on_cause(g, g->rank ? NULL : g->nccl->invite(&ticket), err));
    rx_group_broadcast(g, &ticket, sizeof ticket);
    RX_TRY(await_together(g, stream, g->nccl->open(&g->nccl_comm, &ticket, g->rank, g->size), err));
    float *bucket = c->to, *slice = bucket + g->size * TRIAL_SLICE;
    RX_TRY(await_together(
        g, stream,
        g->nccl->reduce_scatter(g->nccl_comm, stream, slice, bucket, c->counts, g->rank, g->size),
        err));
    return await_together(
        g, stream,
        g->nccl->gather(g->nccl_comm, stream, bucket, slice, c->counts, g->rank, g->size), err);
}

static void close_nccl(rx_group *g)
{
    if (g->nccl_comm) g->nccl->close(g->nccl_comm);
    g->nccl_comm = NULL;
}

static void queue_trial(void *stream, void *context)
{
    call *c = context;
    c->status = open_and_sum(c, stream, c->err);
    if (c->status != RX_OK) close_nccl(c->group); /* which frees the stream */
}

/* NCCL can fail between cards that differ, as when Slurm hides each rank's card from the others, or
 * on MIG slices. Often only its first sum shows that. */
static rx_status try_nccl(rx_group *g, rx_error *err)
{
    const void *plugin;
    RX_TRY(rx_group_agree(g, rx_plugin_find(&plugin, "librelix-nccl.so", "rx_nccl", err), err));
    g->nccl = plugin;
    const size_t count = g->size * TRIAL_SLICE, bytes = count * sizeof(float);
    float *host = malloc(bytes);
    size_t *counts = malloc(g->size * sizeof *counts);
    if (!host || !counts) rx_abandon_job("out of memory for a trial of NCCL");
    for (size_t r = 0; r < g->size; r++) counts[r] = TRIAL_SLICE;
    for (size_t i = 0; i < count; i++) host[i] = 1;
    call c = {g, .to = g->device->memory.alloc(bytes + TRIAL_SLICE * sizeof(float)),
              .counts = counts, .err = err};
    g->device->upload(c.to, host, bytes);
    with_stream(queue_trial, &c);
    g->device->download(host, c.to, bytes);
    g->device->memory.release(c.to);
    bool right = true;
    for (size_t i = 0; i < count; i++) right &= fabsf(host[i] - (float)g->size) < 0.5F;
    free(host);
    free(counts);
    RX_TRY(c.status);
    return agree_on_cause(g, right ? NULL : "its trial sum was wrong", err);
}

rx_status rx_devices_attach(rx_group *group, const rx_device *device, rx_gpu_link link,
                            rx_error *err)
{
    group->device = device;
    if (group->size == 1 || group->attached) return RX_OK;
    group->attached = true;
    bool own_cards = has_own_cards(group);
    if (link == RX_LINK_NCCL && !own_cards)
        return RX_FAIL(err, RX_EINPUT, "--gpu-link nccl needs a GPU of its own for each rank");
    if (link == RX_LINK_MPI || !own_cards || try_nccl(group, err) == RX_OK) return RX_OK;
    close_nccl(group);
    if (link == RX_LINK_NCCL) {
        rx_error_prefix(err, "NCCL cannot start");
        return RX_ECOMM;
    }
    rx_note("The GPUs exchange through MPI, which is slower, since NCCL cannot start: %s",
            err->cause);
    return RX_OK;
}

bool rx_devices_use_nccl(const rx_group *group)
{
    return group->nccl_comm != NULL;
}

static void queue_exchange(void *stream, void *context)
{
    const call *c = context;
    const rx_group *g = c->group;
    const char *cause =
        c->operation(g->nccl_comm, stream, c->to, c->from, c->counts, g->rank, g->size);
    for (bool ended = false; !cause && !ended; sched_yield()) cause = poll_nccl(g, stream, &ended);
    if (cause) rx_abandon_job("NCCL failed on rank %zu: %s", g->rank, cause);
}

void rx_devices_exchange(rx_group *group, rx_nccl_operation *operation, float *to,
                         const float *from, const size_t *counts)
{
    with_stream(queue_exchange, &(call){group, operation, to, from, .counts = counts});
}
