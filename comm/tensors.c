#include "comm/tensors.h"

#include "base/plugin.h"
#include "base/system.h"
#include "comm/internal.h"

#include <stdlib.h>
#include <string.h>

enum { BROADCAST_PIECE = 4 << 20 }; /* floats */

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

static rx_status agree_on_nccl(rx_group *group, const char *cause, rx_error *err)
{
    rx_status s = RX_OK;
    if (cause) s = RX_FAIL(err, RX_ECOMM, "NCCL cannot start: %s", cause);
    return rx_group_agree(group, s, err);
}

typedef struct {
    rx_group *group;
    rx_nccl_ticket ticket;
    float *values;
    const size_t *counts; /* NULL for a sum */
    size_t width;
    const char *cause;
} call;

/* The other ranks are inside NCCL by now, where no agreement can reach them. */
static void with_stream(void (*queue)(void *stream, void *context), call *c)
{
    rx_error err;
    rx_status s;
    RX_WAIT(s = c->group->device->lend_stream(queue, c, &err));
    if (s != RX_OK) rx_abandon_job("%s", err.cause);
}

static void queue_open(void *stream, void *context)
{
    (void)stream;
    call *c = context;
    rx_group *g = c->group;
    c->cause = g->nccl->open(&g->nccl_comm, &c->ticket, g->rank, g->size);
}

rx_status rx_tensors_attach(rx_group *group, const rx_device *device, rx_error *err)
{
    if (group->size == 1 || group->attached) return RX_OK;
    group->attached = true;
    group->device = device;
    if (!survey(group)) return RX_OK;
    const void *plugin;
    if (rx_group_agree(group, rx_plugin_find(&plugin, "librelix-nccl.so", "rx_nccl", err), err)) {
        rx_note("The GPUs exchange through MPI, which is slower than NCCL: %s", err->cause);
        return RX_OK;
    }
    group->nccl = plugin;
    call c = {.group = group};
    RX_TRY(agree_on_nccl(group, group->rank ? NULL : group->nccl->invite(&c.ticket), err));
    rx_group_broadcast(group, &c.ticket, sizeof c.ticket);
    with_stream(queue_open, &c);
    return agree_on_nccl(group, c.cause, err);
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
    if (cause) rx_abandon_job("NCCL failed: %s", cause);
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
