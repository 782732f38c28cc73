#include "trainer/run/folder.h"

#include "trainer/run/checkpoint.h"
#include "trainer/run/recipe.h"

#include <errno.h>
#include <unistd.h>

rx_path rx_folder_file(const rx_folder *folder, const char *name)
{
    return rx_path_of("%s/%s", folder->path, name);
}

/* A file that cannot be looked up, as on a failing network file system, is taken to be there. */
static bool has(const rx_folder *folder, const char *name)
{
    return access(rx_folder_file(folder, name).text, F_OK) == 0 || errno == EIO || errno == ESTALE;
}

static rx_status cannot_write(const rx_folder *folder, const char *name, rx_error *err)
{
    return RX_FAIL(err, RX_EIO, "cannot write %s/%s: %s", folder->path, name, strerror(errno));
}

static rx_status refuse_others_files(const rx_folder *folder, rx_error *err)
{
    static const char *const names[] = {RX_RECIPE_FILE, RX_CONFIG_FILE, RX_LOG_FILE,
                                        RX_RESULT_FILE, RX_MODEL_FILE,  RX_CHECKPOINT_FOLDER};
    if (rx_is_dataset(folder->path))
        return RX_FAIL(err, RX_EINPUT, "%s holds imported data; choose another --out",
                       folder->path);
    json_object *recipe;
    rx_json_read(&recipe, rx_folder_file(folder, RX_RECIPE_FILE).text, err);
    bool ours = rx_json_get_text(recipe, "data") && json_object_object_get_ex(recipe, "init", NULL);
    json_object_put(recipe);
    for (size_t i = 0; i < RX_COUNT(names) && !ours; i++)
        if (has(folder, names[i]))
            return RX_FAIL(err, RX_EINPUT,
                           "%s is not a relix run, and its %s would be overwritten; choose another "
                           "--out",
                           folder->path, names[i]);
    return RX_OK;
}

bool rx_folder_holds_work(const rx_folder *folder)
{
    return has(folder, RX_RESULT_FILE) || has(folder, RX_MODEL_FILE) ||
           rx_checkpoints_exist(rx_folder_file(folder, RX_CHECKPOINT_FOLDER).text);
}

rx_status rx_folder_open(rx_folder *folder, const char *path, json_object *recipe, rx_error *err)
{
    folder->path = path;
    RX_TRY(refuse_others_files(folder, err));
    RX_TRY(rx_make_folder(path, err));
    RX_TRY(rx_lock_take(&folder->lock, path, RX_LOCK_FILE, "another job", err));
    if (!rx_folder_holds_work(folder)) return RX_OK;
    json_object *saved;
    RX_TRY(rx_json_read(&saved, rx_folder_file(folder, RX_RECIPE_FILE).text, err));
    rx_status s = rx_recipe_compare(saved, recipe, err);
    json_object_put(saved);
    if (s == RX_OK) return s;
    return RX_FAIL(err, s, "cannot continue %s: %s; repeat its command, or choose another --out",
                   path, err->cause);
}

rx_status rx_folder_describe(const rx_folder *folder, json_object *recipe, json_object *config,
                             rx_error *err)
{
    if (!rx_folder_holds_work(folder))
        RX_TRY(rx_json_write(rx_folder_file(folder, RX_RECIPE_FILE).text, recipe, err));
    return rx_json_write(rx_folder_file(folder, RX_CONFIG_FILE).text, config, err);
}

rx_status rx_folder_start_log(rx_folder *folder, size_t size, rx_error *err)
{
    RX_TRY(rx_locks_check(err));
    folder->log = fopen(rx_folder_file(folder, RX_LOG_FILE).text, "ae");
    if (!folder->log) return cannot_write(folder, RX_LOG_FILE, err);
    int fd = fileno(folder->log);
    if (lseek(fd, 0, SEEK_END) > (off_t)size && ftruncate(fd, (off_t)size) != 0)
        return cannot_write(folder, RX_LOG_FILE, err);
    return RX_OK;
}

rx_status rx_folder_log(rx_folder *folder, size_t *size, json_object *line, rx_error *err)
{
    RX_TRY(rx_locks_check(err));
    int fd = fileno(folder->log);
    if (dprintf(fd, "%s\n", rx_json_line(line)) < 0) return cannot_write(folder, RX_LOG_FILE, err);
    *size = (size_t)lseek(fd, 0, SEEK_END);
    return RX_OK;
}

void rx_folder_close(rx_folder *folder)
{
    if (folder->log) fclose(folder->log);
    rx_lock_release(&folder->lock);
    *folder = (rx_folder){0};
}
