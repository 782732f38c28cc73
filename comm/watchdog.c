/* The watchdog: one thread in each rank, which pulses to the next rank in a ring.
 *
 * A rank that is frozen or cut off stops pulsing, and its one successor names it. A rank that is
 * merely slow keeps pulsing, so no length of evaluation or of a write is mistaken for that.
 *
 * A pulse carries a count that grows whenever any rank makes progress. When it stands still, the
 * job is stuck although all ranks live, as on a file system that no longer answers.
 *
 * Time is counted in the thread's own ticks, so a job that is suspended as a whole does not age. */
#include "comm/internal.h"
#include "comm/job.h"

#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { PULSE, LAST_PULSE }; /* tags */

static struct {
    bool running;
    MPI_Comm ring;
    int rank, next, previous;
    char host[HOST_NAME_MAX + 1], previous_host[HOST_NAME_MAX + 1];
    pthread_t thread;
    sem_t quit;
    uint64_t sent; /* the buffer of `sending` */
} dog;

static MPI_Request sending; /* persistent */

static _Atomic double silence_limit = RX_USUAL_SILENCE, stall_limit;
static atomic_bool progressed;
static atomic_int waits;

void rx_group_beat(void)
{
    atomic_store_explicit(&progressed, true, memory_order_relaxed);
}

void rx_watchdog_waiting(bool waiting)
{
    waits += waiting ? 1 : -1;
    rx_group_beat();
}

void rx_watchdog_limits(double silence, double stall)
{
    silence_limit = silence;
    stall_limit = stall;
}

double rx_watchdog_silence(void)
{
    return silence_limit;
}

void rx_abandon_job(const char *format, ...)
{
    char cause[512];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    dprintf(STDERR_FILENO, "relix: %s\n", cause); /* stdio's lock may be held by a stuck thread */
    _exit(1);
}

/* False when it is time to quit. */
static bool sleep_for(double seconds)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    long nanoseconds = until.tv_nsec + (long)(1e9 * seconds);
    until.tv_sec += nanoseconds / 1000000000;
    until.tv_nsec = nanoseconds % 1000000000;
    return sem_timedwait(&dog.quit, &until) != 0;
}

/* Takes the pulses that have arrived, raising *progress to theirs. False if there were none. */
static bool hear(uint64_t *progress)
{
    bool heard = false;
    for (int misses = 0, found; misses < 8; misses += !found) { /* a probe polls only once */
        MPI_Iprobe(dog.previous, PULSE, dog.ring, &found, MPI_STATUS_IGNORE);
        if (!found) continue;
        uint64_t theirs;
        MPI_Recv(&theirs, 1, MPI_UINT64_T, dog.previous, PULSE, dog.ring, MPI_STATUS_IGNORE);
        if (theirs > *progress) *progress = theirs;
        heard = true;
    }
    return heard;
}

static void pulse(uint64_t progress)
{
    int gone;
    MPI_Test(&sending, &gone, MPI_STATUS_IGNORE);
    if (!gone) return;
    dog.sent = progress;
    MPI_Start(&sending);
}

static void raise_alarm(double silent, double stalled, double tick)
{
    double silence = silence_limit, stall = stall_limit;
    /* The launcher may give up on a cut link before we do, and it does not name the rank. */
    if (silence > 0 && silent > silence / 4 && silent - tick <= silence / 4)
        dprintf(STDERR_FILENO, "Warning: rank %d on %s has not answered for %.1f s.\n",
                dog.previous, dog.previous_host, silent);
    if (silence > 0 && silent > silence)
        rx_abandon_job("rank %d on %s has not answered for %g s: it is frozen, or the link to it "
                       "is cut; ending the job",
                       dog.previous, dog.previous_host, silence);
    if (stall > 0 && stalled > stall && !waits)
        rx_abandon_job("rank %d on %s has made no progress for %g s; ending the job", dog.rank,
                       dog.host, stall);
    /* Later than the above, so that a rank which can name itself does. */
    if (stall > 0 && stalled > stall + silence && dog.rank == 0)
        rx_abandon_job("all ranks have waited for each other for %g s; ending the job", stall);
}

static void *watch(void *unused)
{
    uint64_t progress = 0;
    for (double tick = 0.05, silent = 0, stalled = 0; sleep_for(tick);) {
        uint64_t before = progress;
        silent = hear(&progress) ? 0 : silent + tick;
        progress += atomic_exchange(&progressed, false);
        stalled = progress > before ? 0 : stalled + tick;
        pulse(progress);
        raise_alarm(silent, stalled, tick);
        tick = fmin(fmax(silence_limit / 20, 0.05), 0.25);
    }
    return unused;
}

void rx_watchdog_start(void)
{
    int size;
    MPI_Comm_dup(MPI_COMM_WORLD, &dog.ring);
    MPI_Comm_rank(dog.ring, &dog.rank);
    MPI_Comm_size(dog.ring, &size);
    dog.next = (dog.rank + 1) % size;
    dog.previous = (dog.rank + size - 1) % size;
    MPI_Send_init(&dog.sent, 1, MPI_UINT64_T, dog.next, PULSE, dog.ring, &sending);
    gethostname(dog.host, HOST_NAME_MAX);
    MPI_Sendrecv(dog.host, sizeof dog.host, MPI_CHAR, dog.next, PULSE, dog.previous_host,
                 sizeof dog.host, MPI_CHAR, dog.previous, PULSE, dog.ring, MPI_STATUS_IGNORE);
    sem_init(&dog.quit, 0, 0);
    int fault = pthread_create(&dog.thread, NULL, watch, NULL);
    if (fault) rx_abandon_job("cannot start the watchdog: %s", strerror(fault));
    dog.running = true;
}

void rx_watchdog_stop(void)
{
    if (!dog.running) return;
    sem_post(&dog.quit);
    pthread_join(dog.thread, NULL);
    /* MPI may end only when every message has been received. */
    uint64_t pulse;
    MPI_Status status;
    MPI_Sendrecv(NULL, 0, MPI_UINT64_T, dog.next, LAST_PULSE, &pulse, 1, MPI_UINT64_T, dog.previous,
                 MPI_ANY_TAG, dog.ring, &status);
    while (status.MPI_TAG != LAST_PULSE)
        MPI_Recv(&pulse, 1, MPI_UINT64_T, dog.previous, MPI_ANY_TAG, dog.ring, &status);
    for (int gone = 0; !gone;) MPI_Test(&sending, &gone, MPI_STATUS_IGNORE);
    MPI_Request_free(&sending);
    MPI_Comm_free(&dog.ring);
}
