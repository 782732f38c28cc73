#include "launch/gpu_check.h"

#include "base/array.h"
#include "base/file.h"
#include "base/system.h"
#include "launch/command.h"

#include <errno.h>
#include <ftw.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { STEPS = 5 };

typedef struct {
    double loss[STEPS], norm[STEPS], fastest;
} history;

/* `words` end with NULL. A command that is not parallel gets no group. */
static rx_status call(const rx_command *command, const char *const *words, rx_group *group,
                      rx_error *err)
{
    rx_call c = {0, (char **)words, command, group, .rank = group ? rx_group_rank(group) : 0};
    while (words[c.argc]) c.argc++;
    rx_status s = command->run(&c, err);
    rx_options_free(&c.options);
    return s;
}

static rx_status make_data(const char *folder, rx_error *err)
{
    rx_path file = rx_path_of("%s/train.jsonl", folder), data = rx_path_of("%s/data", folder);
    const char *demo[] = {"--out", folder, "--sentences", "100", NULL};
    const char *import[] = {"--train", file.text, "--dev-fraction", "0", "--out", data.text, NULL};
    RX_TRY(call(&rx_command_demo, demo, NULL, err));
    return call(&rx_command_import, import, NULL, err);
}

static rx_status read_log(history *out, const char *run, rx_error *err)
{
    rx_path path = rx_path_of("%s/log.jsonl", run);
    rx_bytes log;
    RX_TRY(rx_file_map(&log, path.text, err));
    const char *line = log.data, *end = line + log.size, *next;
    size_t step = 0;
    double before = 0;
    out->fastest = INFINITY;
    for (; step < STEPS && (next = memchr(line, '\n', (size_t)(end - line))); line = next + 1) {
        json_object *json;
        if (rx_json_parse(&json, line, (size_t)(next - line), path.text, err) != RX_OK) break;
        if (json_object_object_get(json, "norm")) {
            out->loss[step] = rx_json_get_real(json, "loss");
            out->norm[step++] = rx_json_get_real(json, "norm");
            out->fastest = fmin(out->fastest, rx_json_get_real(json, "seconds") - before);
            before = rx_json_get_real(json, "seconds");
        }
        json_object_put(json);
    }
    rx_file_unmap(&log);
    return step == STEPS ? RX_OK : RX_FAIL(err, RX_EFAILED, "%s lacks a step", path.text);
}

/* A group keeps the device that it was first used with, so each run gets a new one. */
static rx_status train(history *out, bool *nccl, const char *folder, const char *device,
                       const char *precision, rx_gpu_link link, rx_group *world, rx_error *err)
{
    static const char *const links[] = {"auto", "nccl", "mpi"};
    rx_path data = rx_path_of("%s/data", folder), run = rx_path_of("%s/%s", folder, device);
    rx_path steps = rx_path_of("%d", STEPS);
    // clang-format off
    const char *words[] = {
        data.text, "--out", run.text, "--device", device, "--precision", precision,
        "--gpu-link", links[link], "--steps", steps.text, "--preset", "enriched", "--hidden", "32",
        "--word-size", "32", "--path-size", "16", "--batch-size", "16", "--threads", "1",
        "--log-every", "1", "--progress", "none", NULL};
    // clang-format on
    rx_group *group;
    RX_TRY(rx_group_split(&group, world, 0, err));
    rx_status s = call(&rx_command_train, words, group, err);
    *nccl = rx_devices_use_nccl(group);
    rx_group_close(group);
    if (s == RX_OK && rx_group_rank(world) == 0) s = read_log(out, run.text, err);
    return rx_group_agree(world, s, err);
}

static rx_status compare(rx_gpu_findings *out, const char *folder, const rx_place_options *place,
                         rx_gpu_link link, rx_group *world, rx_error *err)
{
    const bool exact = place->precision == RX_FP32;
    rx_path device =
        rx_path_of(place->device == RX_CUDA ? "cuda" : "cuda:%d", place->device - RX_CUDA_0);
    history cpu = {0}, gpu = {0};
    RX_TRY(rx_group_agree(world, make_data(folder, err), err));
    RX_TRY(train(&cpu, &out->nccl, folder, "cpu", "fp32", RX_LINK_MPI, world, err));
    RX_TRY(train(&gpu, &out->nccl, folder, device.text, exact ? "fp32" : "bf16", link, world, err));
    if (rx_group_rank(world) > 0) return RX_OK;
    *out = (rx_gpu_findings){0, gpu.fastest, cpu.fastest, out->nccl};
    for (size_t i = 0; i < STEPS; i++)
        out->difference = fmax(out->difference, fmax(fabs(gpu.loss[i] / cpu.loss[i] - 1),
                                                     fabs(gpu.norm[i] / cpu.norm[i] - 1)));
    if (out->difference <= (exact ? 1e-3 : 3e-2)) return RX_OK;
    return RX_FAIL(err, RX_EDEVICE,
                   "the GPU computes wrongly: its training steps differ from the CPU's by %.2g%%; "
                   "use --device cpu",
                   100 * out->difference);
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *where)
{
    (void)about, (void)kind, (void)where;
    return remove(path);
}

rx_status rx_check_gpu(rx_gpu_findings *out, const rx_place_options *place, rx_gpu_link link,
                       rx_group *world, rx_error *err)
{
    const char *scratch = getenv("TMPDIR");
    rx_path folder = rx_path_of("%s/relix-XXXXXX", scratch && *scratch ? scratch : "/tmp");
    bool made = mkdtemp(folder.text) != NULL;
    rx_status s =
        made ? RX_OK : RX_FAIL(err, RX_EIO, "cannot make %s: %s", folder.text, strerror(errno));
    s = rx_group_agree(world, s, err);
    rx_mute_notes(true);
    if (s == RX_OK)
        s = rx_group_agree(world, compare(out, folder.text, place, link, world, err), err);
    rx_mute_notes(rx_group_rank(world) > 0);
    if (made) nftw(folder.text, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    return s;
}
