/* comm/job.h: this process within its job: how it was launched, and what may end it.
 *
 * Nothing here is collective, and nothing needs MPI to be started. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *launcher; /* NULL if there is none */
    size_t rank, size;    /* size is 0 if the launcher does not tell */
} rx_launch;

/* What mpirun or srun says in the environment. */
rx_launch rx_launch_of_process(void);

/* Whether standard error is a terminal, or is forwarded to one by a launcher on this host. */
bool rx_messages_reach_terminal(void);

/* The MPI library's name and version. */
const char *rx_mpi_library(void);

/* From now on SIGUSR1, SIGTERM and the first SIGINT only set a flag. Call it before rx_world_open,
 * which takes long enough for a signal to arrive. */
void rx_catch_stop_signals(void);

/* The name of the last such signal that this process got, or NULL. */
const char *rx_stop_signal(void);

/* The watchdog ends the job when a rank has been silent for `silence` seconds, because it is frozen
 * or cut off, or when no rank has made progress for `stall` seconds. 0 is no limit. All ranks must
 * set the same. Until then silence is limited to RX_USUAL_SILENCE, and a stall is not, since a
 * command may wait for its input as long as it likes. */
void rx_watchdog_limits(double silence, double stall);

#define RX_USUAL_SILENCE 90
