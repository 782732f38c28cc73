#include "comm/tensors.h"

#include "base/plugin.h"
#include "base/system.h"
#include "comm/internal.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BROADCAST_PIECE = 4 << 20, TRIAL_SIZE = 256 << 10 }; /* floats */

typedef struct {
    bool present;
    char id[sizeof((rx_device){0}).id];
} card;

/* Sets on_devices, and tells whether each rank has a card to itself. */
static bool survey(rx_group *group)
{
    card *cards = calloc(group->size, sizeof *cards), *mine = cards + group->rank;
    size_t *counts = calloc(group->size, sizeof *counts);
    if (!cards || !counts) rx_abandon_job("out of memory for a list of GPUs");
    mine->present = group->device != NULL;
    if (group->device) memcpy(mine->id, group->device->id, sizeof mine->id);
    for (size_t r = 0; r < group->size; r++) counts[r] = 1;
    rx_group_share(group, cards, counts, sizeof *cards);
    bool own = mine->present;
    for (const card *c = cards; c < cards + group->size; c++) {
        group->on_devices |= c->present;
        own &= c == mine || memcmp(c, mine, sizeof *c) != 0;
    }
    free(cards);
    free(counts);
    float sharing = own ? 0 : 1;
    rx_group_sum(group, &sharing, 1);
    return sharing == 0;
}

typedef struct {
    rx_group *group;
    float *values;
    const size_t *counts; /* NULL for a sum */
    size_t width;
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
    return await_together(g, stream, g->nccl->sum(g->nccl_comm, stream, c->values, c->width), err);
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
    if (RX_RESERVE(g->mirror, TRIAL_SIZE, err) != RX_OK) rx_abandon_job("%s", err->cause);
    const size_t bytes = TRIAL_SIZE * sizeof(float);
    call c = {g, g->device->memory.alloc(bytes), .width = TRIAL_SIZE, .err = err};
    for (size_t i = 0; i < TRIAL_SIZE; i++) g->mirror.at[i] = 1;
    g->device->upload(c.values, g->mirror.at, bytes);
    with_stream(queue_trial, &c);
    g->device->download(g->mirror.at, c.values, bytes);
    g->device->memory.release(c.values);
    RX_TRY(c.status);
    bool right = true;
    for (size_t i = 0; i < TRIAL_SIZE; i++) right &= fabsf(g->mirror.at[i] - (float)g->size) < 0.5F;
    return agree_on_cause(g, right ? NULL : "its trial sum was wrong", err);
}

rx_status rx_tensors_attach(rx_group *group, const rx_device *device, rx_gpu_link link,
                            rx_error *err)
{
    if (group->size == 1 || group->attached) return RX_OK;
    group->attached = true;
    group->device = device;
    bool own_cards = survey(group);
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

bool rx_tensors_use_nccl(const rx_group *group)
{
    return group->nccl_comm != NULL;
}

bool rx_tensors_on_devices(const rx_group *group)
{
    return group->on_devices;
}

static void queue_exchange(void *stream, void *context)
{
    const call *c = context;
    const rx_group *g = c->group;
    const char *cause =
        c->counts ? g->nccl->share(g->nccl_comm, stream, c->values, c->counts, g->size, c->width)
                  : g->nccl->sum(g->nccl_comm, stream, c->values, c->width);
    for (bool ended = false; !cause && !ended; sched_yield()) cause = poll_nccl(g, stream, &ended);
    if (cause) rx_abandon_job("NCCL failed on rank %zu: %s", g->rank, cause);
}

/* Room on the host for so many values, which are the values themselves without a device. */
static float *host_room(rx_group *group, float *values, size_t count)
{
    rx_error err;
    if (!group->device) return values;
    if (RX_RESERVE(group->mirror, count, &err) != RX_OK) rx_abandon_job("%s", err.cause);
    return group->mirror.at;
}

static void download(const rx_group *group, float *host, const float *values, size_t count)
{
    if (group->device) group->device->download(host, values, count * sizeof *host);
}

static void upload(const rx_group *group, float *values, const float *host, size_t count)
{
    if (group->device) group->device->upload(values, host, count * sizeof *host);
}

void rx_tensors_sum(rx_group *group, float *values, size_t count)
{
    if (!count) return;
    if (group->nccl_comm) {
        with_stream(queue_exchange, &(call){group, .values = values, .width = count});
        return;
    }
    float *host = host_room(group, values, count);
    download(group, host, values, count);
    rx_group_sum(group, host, count);
    upload(group, values, host, count);
}

void rx_tensors_share(rx_group *group, float *all, const size_t *counts, size_t width)
{
    if (group->nccl_comm) {
        with_stream(queue_exchange, &(call){group, .values = all, counts, width});
        return;
    }
    size_t first = 0, total = 0;
    for (size_t r = 0; r < group->size; total += counts[r++] * width)
        if (r == group->rank) first = total;
    float *host = host_room(group, all, total);
    download(group, host + first, all + first, counts[group->rank] * width);
    rx_group_share(group, host, counts, width * sizeof *host);
    upload(group, all, host, total);
}

void rx_tensors_broadcast(rx_group *group, float *values, size_t count)
{
    for (size_t at = 0; at < count; at += BROADCAST_PIECE) {
        size_t size = rx_min(BROADCAST_PIECE, count - at);
        float *host = host_room(group, values + at, size);
        if (!group->rank) download(group, host, values + at, size);
        rx_group_broadcast(group, host, size * sizeof *host);
        if (group->rank) upload(group, values + at, host, size);
    }
}
