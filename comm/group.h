/* comm/group.h: the ranks that work together, and their collective operations.
 *
 * Use from the main thread, or its background job. Unless it says otherwise, every call is
 * collective: all ranks of the group make it, in the same order, idle ones too. A group of one
 * needs no MPI. If the network fails, the job is aborted with a message, so these calls do not
 * return a failure of their own. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct rx_group rx_group;

/* All ranks of the job. Starts MPI only under a launcher. Call once. */
rx_status rx_world_open(rx_group **out, rx_error *err);

/* The ranks that pass the same `part` form a group, in their present order. */
rx_status rx_group_split(rx_group **out, rx_group *group, size_t part, rx_error *err);

/* Accepts NULL. Closing the world ends MPI. */
void rx_group_close(rx_group *group);

/* Not collective. */
size_t rx_group_rank(const rx_group *group);
size_t rx_group_size(const rx_group *group);
bool rx_group_spans_hosts(const rx_group *group);

/* Not collective. This rank's number among those of the group on its host. */
size_t rx_group_neighbour(const rx_group *group);

/* Not collective. This rank's share of the cores that it may run on: at least 1. */
size_t rx_group_threads(const rx_group *group);

/* Not collective. Cores of this host that the launcher has, and has bound no rank to. */
size_t rx_group_idle_cores(const rx_group *group);

/* Not collective; any thread. Tells the watchdog that this rank is making progress. */
void rx_group_beat(void);

/* Waits for all ranks, asleep: for waits so long that spinning would take a core from others. */
void rx_group_rest(rx_group *group);

/* RX_OK if every rank passes RX_OK. Otherwise all get the first failing rank's status and cause. */
rx_status rx_group_agree(rx_group *group, rx_status status, rx_error *err);

/* Replaces values with their sum over the ranks, the same to the bit on each. */
void rx_group_sum(rx_group *group, float *values, size_t count);

/* Gives every rank the first rank's bytes. */
void rx_group_broadcast(rx_group *group, void *bytes, size_t size);
void rx_group_broadcast_from(rx_group *group, size_t rank, void *bytes, size_t size);

/* Not collective. A message of under 2 GiB between two ranks, who agree on its size. All ranks but
 * the first wait asleep. */
void rx_group_send(rx_group *group, size_t to, const void *bytes, size_t size);
void rx_group_receive(rx_group *group, size_t from, void *bytes, size_t size);

/* Gives every rank each rank's number, in counts[0..size). */
void rx_group_counts(rx_group *group, size_t *counts, size_t mine);

/* `all` has room for counts[r] items of each rank r in turn, and this rank's are in place.
 * Fills in the others: on every rank, or on the first alone. */
void rx_group_share(rx_group *group, void *all, const size_t *counts, size_t item);
void rx_group_collect(rx_group *group, void *all, const size_t *counts, size_t item);

/* Runs a job, which makes collective calls, on a thread of its own while the caller computes. Until
 * the job is joined, it sleeps whenever it waits, and the caller makes no such calls. A process has
 * one job at a time. Joining with none does nothing. */
void rx_start_background_job(void (*job)(void *context), void *context);
void rx_join_background_job(void);

/* What this process has done so far in sums, shares and the calls of comm/reducer.h. */
typedef struct {
    size_t bytes, calls; /* sent to other ranks, by so many of MPI's collectives */
    double waiting;      /* CPU seconds inside MPI, outside background jobs */
    double background;   /* CPU seconds of background jobs, outside MPI */
} rx_traffic;

rx_traffic rx_traffic_so_far(void);

typedef struct {
    const char *medium; /* the slowest in use: "shared memory", "a fabric" or "TCP" */
    const char *layer;  /* Open MPI's name for its point-to-point layer, such as "ucx"; or NULL */
    bool lost_ucx;      /* UCX is installed, but without threads, and so Open MPI has dropped it */
} rx_transport;

/* Not collective. For a group of several ranks. */
rx_transport rx_group_transport(const rx_group *group);
