/* An import works in a folder of its own inside DATA, so that a failure destroys nothing. */
#include "shards/import/job.h"

#include <dirent.h>
#include <errno.h>
#include <unistd.h>

#define LOCK_NAME "import.lock"

/* Every file that an import makes, in the order in which they are published. */
enum { REJECTIONS = RX_SHARDS, MANIFEST, FILES };

static rx_path name_of(size_t file)
{
    if (file < RX_SHARDS) return rx_shard_name(file);
    return rx_path_of("%s", file == MANIFEST ? RX_MANIFEST_NAME : RX_REJECTED_NAME);
}

static rx_path path_in(const char *folder, size_t file)
{
    return rx_path_of("%s/%s", folder, name_of(file).text);
}

static bool is_dots(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

static bool is_unfinished_work(const char *name)
{
    for (size_t file = 0; file < MANIFEST; file++)
        if (strcmp(name, name_of(file).text) == 0) return true;
    return strcmp(name, RX_UNFINISHED_NAME) == 0;
}

static rx_status refuse_other_files(const rx_import_job *job, rx_error *err)
{
    const char *out = job->options->out;
    DIR *folder = opendir(out);
    if (!folder) return RX_FAIL(err, RX_EIO, "cannot read %s: %s", out, strerror(errno));
    bool unfinished = rx_is_folder(job->work.text), clear = true;
    for (struct dirent *entry; clear && (errno = 0, entry = readdir(folder));)
        clear = is_dots(entry->d_name) || strcmp(entry->d_name, LOCK_NAME) == 0 ||
                (unfinished && is_unfinished_work(entry->d_name));
    int failure = clear ? errno : 0;
    closedir(folder);
    if (failure) return RX_FAIL(err, RX_EIO, "cannot read %s: %s", out, strerror(failure));
    if (clear) return RX_OK;
    return RX_FAIL(err, RX_EINPUT, "%s %s; choose another --out, or give --force", out,
                   rx_is_file(path_in(out, MANIFEST).text) ? "already holds an import"
                                                           : "is not empty");
}

static void empty_work_folder(const rx_import_job *job)
{
    DIR *folder = opendir(job->work.text);
    if (!folder) return;
    for (struct dirent *entry; (entry = readdir(folder));)
        if (!is_dots(entry->d_name)) unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
}

static void unlock(rx_import_job *job)
{
    unlink(job->lock.path.text);
    rx_lock_release(&job->lock);
}

rx_status rx_import_claim(rx_import_job *job, rx_error *err)
{
    const char *out = job->options->out;
    job->work = rx_path_of("%s/" RX_UNFINISHED_NAME, out);
    if (rx_is_file(out)) return RX_FAIL(err, RX_EINPUT, "%s is a file; --out names a folder", out);
    job->made_folder = !rx_is_folder(out);
    RX_TRY(rx_make_folder(out, err));
    RX_TRY(rx_lock_take(&job->lock, out, LOCK_NAME, "another import", err));
    rx_status s = job->options->force ? RX_OK : refuse_other_files(job, err);
    if (s != RX_OK) {
        unlock(job);
        return s;
    }
    empty_work_folder(job);
    return rx_make_folder(job->work.text, err);
}

/* Moves a file out of the work folder; if it has none, an older one of that name goes too. */
static rx_status publish_file(const rx_import_job *job, size_t file, rx_error *err)
{
    rx_path from = path_in(job->work.text, file), to = path_in(job->options->out, file);
    if (rx_is_file(from.text) ? rename(from.text, to.text) == 0
                              : unlink(to.text) == 0 || errno == ENOENT)
        return RX_OK;
    return RX_FAIL(err, RX_EIO, "cannot write %s: %s", to.text, strerror(errno));
}

rx_status rx_import_publish(rx_import_job *job, rx_error *err)
{
    const char *out = job->options->out;
    unlink(path_in(out, MANIFEST).text);
    for (size_t file = 0; file < FILES; file++) {
        if (file == MANIFEST) rx_sync_folder(out);
        RX_TRY(publish_file(job, file, err));
    }
    rx_sync_folder(out);
    return RX_OK;
}

static void clear_work(const rx_import_job *job, bool finished)
{
    if (job->too_many_rejected && finished) return; /* their list stays, beside the old DATA */
    if (job->too_many_rejected) publish_file(job, REJECTIONS, &(rx_error){0});
    bool leftovers = false;
    for (size_t file = 0; !finished && file < FILES; file++)
        leftovers |= rx_is_file(path_in(job->options->out, file).text);
    empty_work_folder(job);
    if (!leftovers) rmdir(job->work.text); /* else it marks them as ours, for the next import */
}

void rx_import_release(rx_import_job *job)
{
    const char *out = job->options->out;
    if (job->lock.file && rx_locks_check(&(rx_error){0}) == RX_OK) {
        bool finished = rx_is_file(path_in(out, MANIFEST).text);
        clear_work(job, finished);
        unlock(job);
        if (job->made_folder && !finished) rmdir(out);
    }
    rx_lock_release(&job->lock);
}
