#include "trainer/run/checkpoint.h"

#include "base/safetensors.h"
#include "base/system.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

/* The tensors are rx_model_weights and rx_stepper_state as they lie in memory. Whoever changes
 * either layout raises the version, and converts the older ones in rx_checkpoint_parse. */
static const rx_file_format format = {"relix-checkpoint", 1};

static rx_path path_of(const rx_checkpoints *all, size_t step)
{
    return rx_path_of("%s/step-%09zu.safetensors", all->folder.text, step);
}

static rx_status read_contents(rx_position *at, rx_training_state state, const rx_safetensors *file,
                               rx_error *err)
{
    const char *text = rx_json_get_text(file->metadata, "position");
    if (!text) return RX_FAIL(err, RX_EINPUT, "%s: it has no position", file->name);
    json_object *json;
    RX_TRY(rx_json_parse(&json, text, strlen(text), file->name, err));
    rx_status s = rx_position_parse(at, json, err);
    json_object_put(json);
    if (s != RX_OK) rx_error_prefix(err, "%s", file->name);
    RX_TRY(s);
    RX_TRY(rx_safetensors_read(file, "weights", state.weights.data, 1, state.weights.cols,
                               state.kernels->upload, err));
    if (!state.optimiser.cols) return RX_OK;
    return rx_safetensors_read(file, "optimiser", state.optimiser.data, state.optimiser.rows,
                               state.optimiser.cols, state.kernels->upload, err);
}

rx_status rx_checkpoint_parse(rx_position *at, rx_training_state state, rx_bytes bytes,
                              const char *name, rx_error *err)
{
    rx_safetensors file = {0};
    rx_status s = rx_safetensors_open(&file, bytes, name, format, err);
    if (s == RX_OK ? read_contents(at, state, &file, err) != RX_OK : file.version > format.version)
        s = RX_EFAILED;
    rx_safetensors_close(&file);
    return s;
}

/* RX_EINPUT is a damaged file, and no other fault. */
static rx_status load(rx_position *at, rx_training_state state, const char *path, rx_error *err)
{
    rx_bytes bytes;
    if (rx_file_map(&bytes, path, err) != RX_OK) return RX_EIO;
    rx_status s = rx_checkpoint_parse(at, state, bytes, path, err);
    rx_file_unmap(&bytes);
    return s;
}

static int is_checkpoint(const struct dirent *entry)
{
    return fnmatch("step-+([0-9]).safetensors", entry->d_name, FNM_EXTMATCH) == 0;
}

static int is_ours(const struct dirent *entry)
{
    return fnmatch("step-+([0-9]).safetensors?(.partial)", entry->d_name, FNM_EXTMATCH) == 0;
}

typedef struct {
    struct dirent **at; /* oldest first */
    size_t count;
} listing;

/* Only a folder that is missing counts as empty. A network file system can fail a listing once,
 * and a run that took that for "no checkpoints" would start again and delete them. */
static rx_status list(listing *files, const char *folder, int (*wanted)(const struct dirent *),
                      rx_error *err)
{
    *files = (listing){0};
    int count = scandir(folder, &files->at, wanted, alphasort);
    if (count < 0 && errno != ENOENT)
        return RX_FAIL(err, RX_EIO, "cannot list %s: %s", folder, strerror(errno));
    files->count = count > 0 ? (size_t)count : 0;
    return RX_OK;
}

static void free_listing(listing files)
{
    for (size_t i = 0; i < files.count; i++) free(files.at[i]);
    free(files.at);
}

bool rx_checkpoints_exist(const char *folder)
{
    listing files;
    rx_status s = list(&files, folder, is_checkpoint, &(rx_error){0});
    free_listing(files);
    return s != RX_OK || files.count > 0;
}

rx_status rx_checkpoints_resume(rx_checkpoints *all, rx_position *at, rx_training_state state,
                                rx_error *err)
{
    listing files;
    RX_TRY(list(&files, all->folder.text, is_checkpoint, err));
    rx_status s = RX_EINPUT;
    for (size_t i = files.count; i-- > 0 && s == RX_EINPUT;) {
        s = load(at, state, rx_path_of("%s/%s", all->folder.text, files.at[i]->d_name).text, err);
        if (s == RX_EINPUT) rx_note("Passing over a damaged checkpoint: %s", err->cause);
    }
    free_listing(files);
    all->step = at->step;
    all->best_step = at->best_step;
    if (s != RX_EINPUT) return s;
    if (files.count <= 1) return RX_OK; /* what comes before the first checkpoint is the start */
    return RX_FAIL(err, RX_EINPUT,
                   "every checkpoint in %s is damaged; restore one, or delete them to start again",
                   all->folder.text);
}

/* Deletes all but these checkpoints, and whatever a killed writer left. */
static void prune(const rx_checkpoints *all, const size_t *steps, size_t count)
{
    listing files;
    if (list(&files, all->folder.text, is_ours, &(rx_error){0}) != RX_OK) return;
    for (size_t i = 0; i < files.count; i++) {
        rx_path path = rx_path_of("%s/%s", all->folder.text, files.at[i]->d_name);
        bool kept = false;
        for (size_t k = 0; k < count; k++)
            kept |= strcmp(path.text, path_of(all, steps[k]).text) == 0;
        if (!kept) unlink(path.text);
    }
    free_listing(files);
}

rx_status rx_checkpoints_save(rx_checkpoints *all, const rx_position *at, rx_training_state state,
                              rx_error *err)
{
    json_object *position = rx_position_json(at), *metadata = json_object_new_object();
    rx_json_set_text(metadata, "position", rx_json_line(position));
    rx_tensor tensors[] = {{"weights", state.weights.data, 1, state.weights.cols, RX_DTYPE_F32,
                            state.kernels->download},
                           {"optimiser", state.optimiser.data, state.optimiser.rows,
                            state.optimiser.cols, RX_DTYPE_F32, state.kernels->download}};
    rx_status s = rx_safetensors_write(path_of(all, at->step).text, format, metadata, tensors,
                                       state.optimiser.cols ? 2 : 1, state.kernels->sync, err);
    json_object_put(position);
    json_object_put(metadata);
    RX_TRY(s);
    size_t kept[] = {at->step, at->best_step, all->step, all->best_step};
    prune(all, kept, RX_COUNT(kept));
    all->step = at->step;
    all->best_step = at->best_step;
    return RX_OK;
}

rx_status rx_checkpoints_weights(const rx_checkpoints *all, size_t step, rx_training_state state,
                                 rx_error *err)
{
    rx_position at;
    state.optimiser = (rx_mat){0};
    return load(&at, state, path_of(all, step).text, err);
}
