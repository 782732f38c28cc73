/* comm/internal.h: what the files of comm/ share. Nothing outside includes it.
 *
 * MPI's default error handler stays in place: a failed call prints its cause and ends the job. */
#pragma once

#include "base/array.h"
#include "base/device.h"
#include "comm/group.h"
#include "comm/nccl/nccl_plugin.h"

#include <mpi.h>

enum { RX_IN_FLIGHT = 16 }; /* pieces of a message that keep the link busy while a job sleeps */

struct rx_group {
    MPI_Comm comm; /* MPI_COMM_NULL if MPI was never started */
    MPI_Comm host; /* those of its ranks that share this one's memory; or MPI_COMM_NULL */
    size_t rank, size;
    bool spans_hosts;
    bool remote; /* the same, leaving aside RELIX_RANKS_PER_HOST */
    bool tcp;    /* carries some of the job's messages */
    size_t neighbour, neighbours, first_neighbour; /* of this host's ranks */
    size_t threads, idle_cores;
    int *layouts; /* RX_IN_FLIGHT times the counts and starts of a send and a receive, by rank */

    /* See rx_devices_attach. */
    bool attached;
    const rx_device *device;
    const rx_nccl_plugin *nccl;
    void *nccl_comm; /* NULL where MPI does the work */
};

/* Collective. Takes over `comm`, also on failure. */
rx_status rx_group_adopt(rx_group **out, MPI_Comm comm, rx_error *err);

/* Collective. Releases what rx_group_adopt took. */
void rx_group_release(rx_group *group);

/* Collective. The ranks that pass the same `part`, in the order of `key`. Release the result. */
rx_group *rx_group_subgroup(rx_group *group, size_t part, size_t key);

/* Collective. Rank r's i-th item becomes rank i's r-th. */
void rx_group_transpose(rx_group *group, void *received, const void *sent, size_t item);

/* Bytes of a buffer. */
typedef struct {
    size_t start, size;
} rx_extent;

/* Collective. Sends each rank its extent of `sent`, and receives its extent of `received`. All
 * ranks pass the same `most`, which no extent's size exceeds. */
void rx_group_all_to_all(rx_group *group, void *received, const rx_extent *receives,
                         const void *sent, const rx_extent *sends, size_t most);

/* Collective. Runs one of NCCL's operations after this thread's kernels, and waits for it. */
void rx_devices_exchange(rx_group *group, rx_nccl_operation *operation, float *to,
                         const float *from, const size_t *counts);

/* Collective, over all ranks of the job. */
bool rx_transport_is_tcp(const rx_group *world);
void rx_watchdog_start(void);
void rx_watchdog_stop(void);

/* The seconds for which a rank may be silent; 0 for no limit. */
double rx_watchdog_silence(void);

/* Brackets a wait for other ranks, so that the watchdog blames them and not this one. */
void rx_watchdog_waiting(bool waiting);

#define RX_WAIT(call) (rx_watchdog_waiting(true), (void)(call), rx_watchdog_waiting(false))

/* Ends this process at once, from any thread, upon which the launcher ends the job. */
_Noreturn void rx_abandon_job(const char *format, ...) __attribute__((format(printf, 1, 2)));
