/* comm/internal.h: what the files of comm/ share. Nothing outside includes it.
 *
 * MPI's default error handler stays in place: a failed call prints its cause and ends the job. */
#pragma once

#include "base/array.h"
#include "base/device.h"
#include "comm/group.h"
#include "comm/nccl/nccl_plugin.h"

#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>

enum { RX_IN_FLIGHT = 16 }; /* a job's pieces that keep the link busy while it sleeps */

struct rx_group {
    MPI_Comm comm; /* MPI_COMM_NULL if MPI was never started */
    MPI_Comm host; /* those of its ranks that share this one's memory; or MPI_COMM_NULL */
    size_t rank, size;
    bool spans_hosts;
    size_t neighbour, threads, idle_cores;
    int *layouts; /* RX_IN_FLIGHT times a count and then a start for every rank */

    /* See rx_group_start_job. */
    void (*job)(void *context); /* NULL if none is running */
    void *context;
    pthread_t thread;
    atomic_bool awaited;
    RX_ARRAY(float) addends;

    /* See comm/tensors.h. */
    bool attached, on_devices;
    const rx_device *device;
    RX_ARRAY(float) mirror;
    const rx_nccl_plugin *nccl;
    void *nccl_comm; /* NULL where MPI does the work */
};

/* Collective. Takes over `comm`, also on failure. */
rx_status rx_group_adopt(rx_group **out, MPI_Comm comm, rx_error *err);

/* Collective. Releases what rx_group_adopt took. */
void rx_group_release(rx_group *group);

/* Collective, over all ranks of the job. */
void rx_watchdog_start(void);
void rx_watchdog_stop(void);

/* The seconds for which a rank may be silent; 0 for no limit. */
double rx_watchdog_silence(void);

/* Brackets a wait for other ranks, so that the watchdog blames them and not this one. */
void rx_watchdog_waiting(bool waiting);

#define RX_WAIT(call) (rx_watchdog_waiting(true), (void)(call), rx_watchdog_waiting(false))

/* Ends this process at once, from any thread, upon which the launcher ends the job. */
_Noreturn void rx_abandon_job(const char *format, ...) __attribute__((format(printf, 1, 2)));
