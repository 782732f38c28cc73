/* relix doctor: what a job would run on, how fast its ranks talk to each other, and what more
 * hosts would do for a run. */
#include "base/array.h"
#include "base/system.h"
#include "comm/job.h"
#include "launch/command.h"
#include "launch/gpu_check.h"
#include "launch/placement.h"
#include "model/run_layout.h"
#include "trainer/step/cost.h"

#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define DOCTOR_OPTIONS(X) \
    X(count, floats, "1300000", "1..1e9", "Size of the allreduce to time, as a model's gradient") \
    X(count, batch_size, "0", "0..1000000", "Project RUN at this batch size; 0 for its own") \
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
    rx_transport transport;
    const char *run;   /* or NULL */
    rx_step_cost cost; /* of that run */
    bool local_locks;  /* in the run's folder, or else the current one */
} findings;

typedef struct {
    const char *name;
    rx_link link;
} named_link;

enum { FEWEST_HOSTS = 2, MOST_HOSTS = 256 };

static const named_link usual_links[] = {
    {"1 Gbit/s", {0.118e9, 50e-6}}, {"10 Gbit/s", {1.18e9, 20e-6}}, {"100 Gbit/s", {12e9, 2e-6}}};

/* The usual links, and after them this job's own if it has several hosts. False past the last. */
static bool link_at(named_link *out, const findings *f, size_t i)
{
    double ranks = (double)f->n_ranks,
           sent = 2 * (ranks - 1) / ranks * (double)(f->floats * sizeof(float));
    if (i < RX_COUNT(usual_links))
        *out = usual_links[i];
    else if (i == RX_COUNT(usual_links) && f->n_hosts > 1)
        *out = (named_link){"measured", {sent / f->allreduce, f->latency / log2(ranks)}};
    else
        return false;
    return true;
}

static double speed_up(const findings *f, size_t hosts, rx_link link)
{
    return rx_step_cost_project(&f->cost, 1, link) / rx_step_cost_project(&f->cost, hosts, link);
}

static rx_status read_cost(findings *f, rx_error *err)
{
    rx_path path = rx_path_of("%s/" RX_RESULT_FILE, f->run);
    json_object *result = NULL;
    if (rx_is_file(path.text)) RX_TRY(rx_json_read(&result, path.text, err));
    json_object *cost = rx_json_get(result, "step_cost", json_type_object);
    rx_status s = cost ? rx_step_cost_parse(&f->cost, cost, err) : RX_EINPUT;
    if (cost && s != RX_OK) rx_error_prefix(err, "%s", path.text);
    if (!cost || (s == RX_OK && f->cost.slowest <= 0))
        s = RX_FAIL(
            err, RX_EINPUT,
            "%s has no timed steps; give the folder of one run that has ended, as after --steps 20",
            f->run);
    json_object_put(result);
    return s;
}

/* The first rank locks a new file in the folder. Whether another rank can then lock it too. */
static bool locks_are_local(const char *folder, rx_group *world)
{
    rx_path path = rx_path_of("%s/.relix-doctor-XXXXXX", folder);
    bool first = rx_group_rank(world) == 0;
    int fd = first ? mkstemp(path.text) : -1;
    if (first && fd >= 0 && flock(fd, LOCK_EX) != 0) unlink(path.text); /* it has no locks at all */
    rx_group_broadcast(world, &path, sizeof path);
    if (!first) fd = open(path.text, O_RDWR | O_CLOEXEC);
    float taken = !first && fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 ? 1 : 0;
    rx_group_sum(world, &taken, 1);
    if (fd >= 0) close(fd);
    if (first && fd >= 0) unlink(path.text);
    return taken > 0;
}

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
        if (n > 1) f->transport = rx_group_transport(world);
        f->local_locks = n > 1 && locks_are_local(f->run ? f->run : ".", world);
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

static json_object *projection_json(const findings *f)
{
    json_object *links = json_object_new_object();
    named_link l;
    for (size_t i = 0; link_at(&l, f, i); i++) {
        json_object *by_hosts = json_object_new_object();
        for (size_t hosts = FEWEST_HOSTS; hosts <= MOST_HOSTS; hosts *= 2) {
            json_object *entry = json_object_new_object();
            rx_json_set_real(entry, "step_seconds", rx_step_cost_project(&f->cost, hosts, l.link));
            rx_json_set_real(entry, "speed_up", speed_up(f, hosts, l.link));
            json_object_object_add(by_hosts, rx_path_of("%zu", hosts).text, entry);
        }
        json_object_object_add(links, l.name, by_hosts);
    }
    return links;
}

static void print_projection(const findings *f)
{
    printf(
        "\nProjected, not measured: the speed-up of %s's steps on hosts that are each like one of\n"
        "its ranks, at a batch of %.0f.\n\n%-10s",
        f->run, f->cost.units, "hosts");
    for (size_t hosts = FEWEST_HOSTS; hosts <= MOST_HOSTS; hosts *= 2) printf("%7zu", hosts);
    named_link l;
    for (size_t i = 0; link_at(&l, f, i); i++) {
        printf("\n%-10s", l.name);
        for (size_t hosts = FEWEST_HOSTS; hosts <= MOST_HOSTS; hosts *= 2)
            printf("%7.1f", speed_up(f, hosts, l.link));
    }
    putchar('\n');
}

static void print_warnings(const findings *f)
{
    if (f->transport.lost_ucx)
        rx_note(
            "Warning: UCX is built without threads, so Open MPI drops it for relix, which needs "
            "MPI_THREAD_MULTIPLE. On InfiniBand, load a UCX that was configured with --enable-mt.");
    if (f->local_locks)
        rx_note(
            "Warning: locks in %s hold on one host only, so two jobs on different hosts could "
            "write one RUN. Mount it with flock (Lustre) or without nolock and local_lock (NFS).",
            f->run ? f->run : "the current folder");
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
    rx_json_set_text(json, "transport", f->transport.medium);
    rx_json_set_text(json, "mpi_layer", f->transport.layer);
    json_object_object_add(json, "lost_ucx", json_object_new_boolean(f->transport.lost_ucx));
    json_object_object_add(json, "local_locks", json_object_new_boolean(f->local_locks));
    json_object_object_add(json, "projection", f->run ? projection_json(f) : NULL);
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
        printf("transport  %s%s%s\n", f->transport.medium, f->transport.layer ? ", through " : "",
               f->transport.layer ? f->transport.layer : "");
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
    if (f->run) print_projection(f);
}

static rx_status doctor(rx_call *call, rx_error *err)
{
    doctor_options options = {0};
    rx_options_add(&call->options, "Options", option_table, &options);
    rx_options_add(&call->options, "Placement", rx_place_option_table, &options.place);
    RX_TRY(rx_group_agree(call->world, rx_call_parse(call, err), err));
    findings f = {.run = call->options.arguments.count ? call->options.arguments.at[0] : NULL};
    RX_TRY(rx_group_agree(call->world, f.run && call->rank == 0 ? read_cost(&f, err) : RX_OK, err));
    if (options.batch_size) f.cost = rx_step_cost_at_batch(f.cost, options.batch_size);
    rx_status s = examine(&f, &options, call->world, err);
    if (s == RX_OK && options.place.device != RX_CPU)
        s = rx_check_gpu(&f.gpu, &options.place, (rx_gpu_link)options.gpu_link, call->world, err);
    if (s == RX_OK && f.n_hosts && call->rank == 0) (options.json ? print_json : print_report)(&f);
    print_warnings(&f);
    free(f.ranks);
    return s;
}

const rx_command rx_command_doctor = {
    .name = "doctor",
    .usage = "[RUN] [OPTIONS]",
    .summary = "Show hosts, cores and kernels, time the network, and project a run's scaling",
    .examples = "  relix doctor\n"
                "  relix doctor --device cuda\n"
                "  relix doctor runs/first\n"
                "  srun --mpi=pmix --nodes 4 relix doctor\n",
    .most_arguments = 1,
    .parallel = true,
    .run = doctor,
};
