/* relix doctor: what a job would run on, and how fast its ranks talk to each other. */
#include "base/array.h"
#include "base/system.h"
#include "comm/job.h"
#include "launch/command.h"
#include "launch/gpu_check.h"
#include "launch/placement.h"

#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DOCTOR_OPTIONS(X) \
    X(count, floats, "1300000", "1..1e9", "Size of the allreduce to time, as a model's gradient") \
    RX_GPU_LINK_OPTION(X) \
    X(flag, json, "false", "", "Print JSON")

typedef struct {
    DOCTOR_OPTIONS(RX_OPTION_FIELD)
    rx_place_options place;
} doctor_options;

#define RX_OPTION_OWNER doctor_options
static const rx_option option_table[] = {DOCTOR_OPTIONS(RX_OPTION_ROW){0}};

typedef struct {
    char host[HOST_NAME_MAX + 1], binding[128], kernels[32], gpu[256];
    size_t cores, host_cores, idle_cores, threads;
} placement;

typedef struct {
    placement *ranks;
    size_t n_ranks, n_hosts, floats;
    double latency, allreduce; /* seconds for one float, and for `floats` */
    rx_gpu_findings gpu;       /* zeros without --device cuda */
} findings;

/* As 0-3,8. */
static void list_cores(char *text, size_t size, const cpu_set_t *cores)
{
    size_t used = 0;
    for (size_t core = 0; core < CPU_SETSIZE && used < size; core++) {
        if (!CPU_ISSET(core, cores)) continue;
        size_t first = core;
        while (CPU_ISSET(core + 1, cores)) core++;
        used += (size_t)snprintf(text + used, size - used, "%s%zu", used ? "," : "", first);
        if (core > first && used < size)
            used += (size_t)snprintf(text + used, size - used, "-%zu", core);
    }
}

static rx_status look_around(placement *here, const rx_place_options *place, const rx_group *world,
                             rx_error *err)
{
    const rx_kernels *kernels;
    rx_place_options chosen = rx_place_here(*place, world);
    RX_TRY(rx_kernels_choose(&kernels, &chosen, err));
    cpu_set_t cores = {0};
    sched_getaffinity(0, sizeof cores, &cores);
    *here = (placement){.cores = (size_t)CPU_COUNT(&cores),
                        .host_cores = (size_t)sysconf(_SC_NPROCESSORS_ONLN),
                        .idle_cores = rx_group_idle_cores(world),
                        .threads = chosen.threads};
    gethostname(here->host, HOST_NAME_MAX);
    list_cores(here->binding, sizeof here->binding, &cores);
    snprintf(here->kernels, sizeof here->kernels, "%s", rx_kernels_name(kernels));
    const char *gpu = rx_kernels_gpu(kernels);
    snprintf(here->gpu, sizeof here->gpu, "%s", gpu ? gpu : "");
    return RX_OK;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The median of several rounds. Each rank waits for all in every round, so one clock suffices. */
static double time_sum(rx_group *world, float *zeros, size_t count)
{
    double seconds[11];
    for (size_t i = 0; i < RX_COUNT(seconds); i++) {
        double began = rx_now();
        rx_group_sum(world, zeros, count);
        seconds[i] = rx_now() - began;
    }
    qsort(seconds, RX_COUNT(seconds), sizeof *seconds, by_value);
    return seconds[RX_COUNT(seconds) / 2];
}

static rx_status examine(findings *f, const doctor_options *options, rx_group *world, rx_error *err)
{
    size_t n = f->n_ranks = rx_group_size(world);
    f->floats = options->floats;
    f->ranks = calloc(n, sizeof *f->ranks);
    size_t *counts = calloc(n, sizeof *counts);
    float *zeros = calloc(f->floats, sizeof *zeros);
    bool allocated = f->ranks && counts && zeros;
    rx_status s = allocated
                      ? look_around(&f->ranks[rx_group_rank(world)], &options->place, world, err)
                      : RX_NO_MEMORY(err, "the allreduce");
    s = rx_group_agree(world, s, err);
    if (s == RX_OK && allocated) {
        rx_group_counts(world, counts, 1);
        rx_group_share(world, f->ranks, counts, sizeof *f->ranks);
        f->allreduce = time_sum(world, zeros, f->floats);
        f->latency = time_sum(world, zeros, 1);
        for (size_t r = 0; r < n; r++) {
            size_t first = 0;
            while (strcmp(f->ranks[first].host, f->ranks[r].host) != 0) first++;
            f->n_hosts += first == r;
        }
    }
    free(counts);
    free(zeros);
    return s;
}

static void print_json(const findings *f)
{
    json_object *json = json_object_new_object(), *ranks = json_object_new_array();
    rx_json_set_text(json, "version", RX_VERSION);
    rx_json_set_text(json, "mpi", rx_mpi_library());
    rx_json_set_text(json, "launcher", rx_launch_of_process().launcher);
    rx_json_set_count(json, "hosts", f->n_hosts);
    json_object_object_add(json, "ranks", ranks);
    for (const placement *p = f->ranks; p < f->ranks + f->n_ranks; p++) {
        json_object *rank = json_object_new_object();
        rx_json_set_text(rank, "host", p->host);
        rx_json_set_count(rank, "cores", p->cores);
        rx_json_set_count(rank, "host_cores", p->host_cores);
        rx_json_set_count(rank, "idle_cores", p->idle_cores);
        rx_json_set_text(rank, "binding", p->binding);
        rx_json_set_count(rank, "threads", p->threads);
        rx_json_set_text(rank, "kernels", p->kernels);
        rx_json_set_text(rank, "gpu", *p->gpu ? p->gpu : NULL);
        json_object_array_add(ranks, rank);
    }
    json_object *allreduce = f->n_ranks > 1 ? json_object_new_object() : NULL;
    json_object_object_add(json, "allreduce", allreduce);
    if (allreduce) {
        rx_json_set_count(allreduce, "floats", f->floats);
        rx_json_set_real(allreduce, "seconds", f->allreduce);
        rx_json_set_real(allreduce, "latency", f->latency);
    }
    json_object *step = *f->ranks->gpu ? json_object_new_object() : NULL;
    json_object_object_add(json, "gpu_step", step);
    if (step) {
        rx_json_set_real(step, "difference", f->gpu.difference);
        rx_json_set_real(step, "seconds", f->gpu.gpu_seconds);
        rx_json_set_real(step, "cpu_seconds", f->gpu.cpu_seconds);
        rx_json_set_text(step, "link", f->n_ranks == 1 ? NULL : f->gpu.nccl ? "nccl" : "mpi");
    }
    puts(rx_json_indented(json));
    json_object_put(json);
}

static void print_report(const findings *f)
{
    const char *launcher = rx_launch_of_process().launcher;
    printf("relix      " RX_VERSION "\nMPI        %s\nlauncher   %s\nhosts      %zu\n"
           "ranks      %zu\n",
           rx_mpi_library(), launcher ? launcher : "none", f->n_hosts, f->n_ranks);
    if (f->n_ranks > 1)
        printf("allreduce  %.2f ms for %zu floats, %.0f us for one\n", 1e3 * f->allreduce,
               f->floats, 1e6 * f->latency);
    else
        puts("allreduce  not timed: that needs several ranks, under mpirun or srun");
    if (*f->ranks->gpu)
        printf("GPU step   agrees with the CPU's to %.1e; %.2f ms against %.2f ms, for a small "
               "model%s\n",
               f->gpu.difference, 1e3 * f->gpu.gpu_seconds, 1e3 * f->gpu.cpu_seconds,
               f->n_ranks == 1 ? ""
               : f->gpu.nccl   ? ", through NCCL"
                               : ", through MPI");
    int width = (int)strlen("host");
    for (size_t r = 0; r < f->n_ranks; r++)
        width = (int)rx_max((size_t)width, strlen(f->ranks[r].host));
    printf("\nrank  %-*s  cores    threads  kernels     binding\n", width, "host");
    size_t idle = 0;
    for (size_t r = 0; r < f->n_ranks; r++) {
        const placement *p = &f->ranks[r];
        printf("%4zu  %-*s  %3zu/%-3zu  %7zu  %-10s  %s%s%s\n", r, width, p->host, p->cores,
               p->host_cores, p->threads, p->kernels, p->binding, *p->gpu ? ", with " : "", p->gpu);
        idle += p->idle_cores;
    }
    if (idle) puts("\nThe binding leaves cores idle; to use them, give mpirun --bind-to none.");
}

static rx_status doctor(rx_call *call, rx_error *err)
{
    doctor_options options;
    rx_options_add(&call->options, "Options", option_table, &options);
    rx_options_add(&call->options, "Placement", rx_place_option_table, &options.place);
    RX_TRY(rx_group_agree(call->world, rx_call_parse(call, err), err));
    findings f = {0};
    rx_status s = examine(&f, &options, call->world, err);
    if (s == RX_OK && options.place.device != RX_CPU)
        s = rx_check_gpu(&f.gpu, &options.place, (rx_gpu_link)options.gpu_link, call->world, err);
    if (s == RX_OK && f.n_hosts && call->rank == 0) (options.json ? print_json : print_report)(&f);
    free(f.ranks);
    return s;
}

const rx_command rx_command_doctor = {
    .name = "doctor",
    .usage = "[OPTIONS]",
    .summary = "Show hosts, ranks, cores and kernels, and time the network",
    .examples = "  relix doctor\n"
                "  relix doctor --device cuda\n"
                "  srun --mpi=pmix --nodes 4 relix doctor\n",
    .parallel = true,
    .run = doctor,
};
