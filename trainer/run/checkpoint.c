#include "trainer/run/checkpoint.h"

#include "base/system.h"
#include "model/network.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

static rx_path path_of(const rx_checkpoints *all, size_t step)
{
    return rx_path_of("%s/step-%09zu.safetensors", all->folder.text, step);
}

static rx_group *group_of(rx_training_state state)
{
    return rx_reducer_owners(state.reducer);
}

static bool is_first(rx_training_state state)
{
    return rx_group_rank(group_of(state)) == 0;
}

/* Unset room on the first rank, and NULLs on the others. `moment` is 0 for the weights alone. */
static rx_status allocate(rx_snapshot *s, rx_training_state state, size_t moment, rx_error *err)
{
    *s = (rx_snapshot){.params = &state.model->params};
    if (!is_first(state)) return RX_OK;
    size_t weights = s->params->all.cols;
    s->bytes = (weights + RX_MOMENTS * moment) * sizeof(float);
    s->weights = rx_cpu_kernels(0)->memory.alloc(s->bytes);
    if (!s->weights) return RX_NO_MEMORY(err, "a checkpoint");
    for (size_t i = 0; moment && i < RX_MOMENTS; i++)
        s->moments[i] = s->weights + weights + i * moment;
    return RX_OK;
}

/* The same, for reading: a file leaves out the gaps between tensors. */
static rx_status allocate_zeros(rx_snapshot *s, rx_training_state state, size_t moment,
                                rx_error *err)
{
    RX_TRY(allocate(s, state, moment, err));
    if (s->weights) memset(s->weights, 0, s->bytes);
    return RX_OK;
}

static void release(rx_snapshot *s)
{
    rx_cpu_kernels(0)->memory.release(s->weights);
    *s = (rx_snapshot){0};
}

/* RX_EINPUT is a damaged file, and no other fault. */
static rx_status load(rx_position *at, const rx_snapshot *snapshot, const char *path, rx_error *err)
{
    rx_bytes bytes;
    if (rx_file_map(&bytes, path, err) != RX_OK) return RX_EIO;
    rx_status s = rx_checkpoint_parse(at, snapshot, bytes, path, err);
    rx_file_unmap(&bytes);
    return s;
}

static void broadcast_weights(const rx_snapshot *snapshot, rx_training_state state)
{
    rx_mat weights = snapshot->params->all;
    rx_reducer_broadcast(state.reducer, weights.data, snapshot->weights, weights.cols);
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

static rx_status load_newest(const rx_checkpoints *all, rx_position *at, rx_snapshot *snapshot,
                             rx_training_state state, rx_error *err)
{
    listing files;
    RX_TRY(list(&files, all->folder.text, is_checkpoint, err));
    rx_status s = files.count ? allocate_zeros(snapshot, state,
                                               rx_optimiser_moment_room(state.optimiser), err)
                              : RX_OK;
    if (s == RX_OK) s = RX_EINPUT;
    for (size_t i = files.count; i-- > 0 && s == RX_EINPUT;) {
        s = load(at, snapshot, rx_path_of("%s/%s", all->folder.text, files.at[i]->d_name).text,
                 err);
        if (s == RX_EINPUT) rx_note("Passing over a damaged checkpoint: %s", err->cause);
    }
    free_listing(files);
    if (s != RX_EINPUT) return s;
    if (files.count <= 1) return RX_OK; /* what comes before the first checkpoint is the start */
    return RX_FAIL(err, RX_EINPUT,
                   "every checkpoint in %s is damaged; restore one, or delete them to start again",
                   all->folder.text);
}

rx_status rx_checkpoints_resume(rx_checkpoints *all, rx_position *at, rx_training_state state,
                                rx_error *err)
{
    rx_snapshot snapshot = {.params = &state.model->params};
    rx_status s = is_first(state) ? load_newest(all, at, &snapshot, state, err) : RX_OK;
    s = rx_group_agree(group_of(state), s, err);
    rx_group_broadcast(group_of(state), at, sizeof *at);
    if (s == RX_OK && at->step) {
        broadcast_weights(&snapshot, state);
        rx_optimiser_scatter(state.optimiser, state.reducer, snapshot.moments);
        all->step = at->step;
        all->best_step = at->best_step;
    }
    release(&snapshot);
    return s;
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

static void *write_snapshot(void *checkpoints)
{
    rx_checkpoints *all = checkpoints;
    const rx_position *at = &all->position;
    rx_status s = rx_checkpoint_write(path_of(all, at->step).text, at, &all->snapshot, &all->error);
    if (s == RX_OK) {
        size_t kept[] = {at->step, at->best_step, all->step, all->best_step};
        prune(all, kept, RX_COUNT(kept));
        all->step = at->step;
        all->best_step = at->best_step;
    }
    all->status = s;
    all->ended = true;
    return NULL;
}

static void *touch_snapshot(void *checkpoints)
{
    rx_checkpoints *all = checkpoints;
    memset(all->snapshot.weights, 0, all->snapshot.bytes);
    all->ended = true;
    return NULL;
}

static void start_thread(rx_checkpoints *all, void *(*work)(void *checkpoints))
{
    all->ended = false;
    all->started = pthread_create(&all->thread, NULL, work, all) == 0;
    if (!all->started) work(all);
}

/* Returns the status of the writes so far. */
static rx_status join_thread(rx_checkpoints *all, rx_error *err)
{
    if (all->started) pthread_join(all->thread, NULL);
    all->started = false;
    if (all->status != RX_OK) *err = all->error;
    return all->status;
}

void rx_checkpoints_expect(rx_checkpoints *all, bool soon, rx_training_state state)
{
    rx_error later; /* the save will meet the same failure, and report it */
    if (!is_first(state) || (all->started && !all->ended)) return;
    join_thread(all, &later);
    if (!soon)
        release(&all->snapshot);
    else if (!all->snapshot.weights &&
             allocate(&all->snapshot, state, rx_optimiser_moment_room(state.optimiser), &later) ==
                 RX_OK)
        start_thread(all, touch_snapshot);
}

rx_status rx_checkpoints_save(rx_checkpoints *all, const rx_position *at, rx_training_state state,
                              rx_error *err)
{
    const rx_kernels *k = state.model->k;
    rx_snapshot *snapshot = &all->snapshot;
    rx_status s = join_thread(all, err);
    if (s == RX_OK && !snapshot->weights)
        s = allocate(snapshot, state, rx_optimiser_moment_room(state.optimiser), err);
    s = rx_group_agree(group_of(state), s, err);
    if (s == RX_OK) {
        rx_mat weights = state.model->params.all;
        rx_optimiser_collect(state.optimiser, state.reducer, snapshot->moments);
        if (snapshot->weights)
            k->download(snapshot->weights, weights.data, weights.cols * sizeof(float));
        s = rx_group_agree(group_of(state), k->sync(err), err); /* a failed device gave zeros */
    }
    if (s != RX_OK || !is_first(state)) return s;
    all->position = *at;
    start_thread(all, write_snapshot);
    return RX_OK;
}

bool rx_checkpoints_failed(const rx_checkpoints *all)
{
    return all->status != RX_OK;
}

rx_status rx_checkpoints_wait(rx_checkpoints *all, rx_error *err)
{
    rx_status s = join_thread(all, err);
    release(&all->snapshot);
    return s;
}

rx_status rx_checkpoints_weights(const rx_checkpoints *all, size_t step, rx_training_state state,
                                 rx_error *err)
{
    rx_snapshot snapshot;
    rx_status s = allocate_zeros(&snapshot, state, 0, err);
    if (snapshot.weights) s = load(&(rx_position){0}, &snapshot, path_of(all, step).text, err);
    s = rx_group_agree(group_of(state), s, err);
    if (s == RX_OK) broadcast_weights(&snapshot, state);
    release(&snapshot);
    return s;
}

void rx_checkpoints_finish(const rx_checkpoints *all, size_t model_step)
{
    size_t kept = rx_is_file(path_of(all, model_step).text) ? model_step : all->step;
    prune(all, &kept, 1);
}
