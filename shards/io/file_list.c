#include "shards/io/file_list.h"

#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <xxhash.h>

static rx_status add(rx_file_list *list, const char *path, uint64_t size, bool is_pipe,
                     rx_error *err)
{
    if (list->files.count == RX_MOST_FILES)
        return RX_FAIL(err, RX_EINPUT, "the input has more than the limit of %d files",
                       RX_MOST_FILES);
    path = rx_arena_text(&list->paths, path, strlen(path));
    if (!path) return RX_NO_MEMORY(err, "the list of files");
    list->bytes += size;
    list->fingerprint = XXH3_64bits_withSeed(path, strlen(path), list->fingerprint + size);
    return RX_PUSH(list->files, err, (rx_listed_file){path, size, is_pipe});
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static rx_status add_folder(rx_file_list *list, const char *path, rx_error *err)
{
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL, by_name);
    if (!walk) return RX_NO_MEMORY(err, "the list of files");
    rx_status s = RX_OK;
    size_t before = list->files.count;
    for (FTSENT *entry; s == RX_OK && (entry = fts_read(walk));) {
        int kind = entry->fts_info;
        if (entry->fts_level && entry->fts_name[0] == '.')
            fts_set(walk, entry, FTS_SKIP);
        else if (kind == FTS_F)
            s = add(list, entry->fts_path, (uint64_t)entry->fts_statp->st_size, false, err);
        else if (kind == FTS_DNR || kind == FTS_ERR || kind == FTS_NS || kind == FTS_SLNONE)
            s = add(list, entry->fts_path, 0, false, err);
    }
    fts_close(walk);
    if (s == RX_OK && list->files.count == before)
        return RX_FAIL(err, RX_EINPUT, "the folder %s holds no files", path);
    return s;
}

rx_status rx_file_list_make(rx_file_list *list, rx_opt_list inputs, rx_error *err)
{
    for (size_t i = 0; i < inputs.count; i++) {
        const char *path = inputs.at[i];
        struct stat info = {.st_mode = S_IFIFO};
        if (strcmp(path, "-") != 0 && stat(path, &info) != 0)
            return RX_FAIL(err, RX_EINPUT, "cannot read %s: %s", path, strerror(errno));
        bool is_pipe = !S_ISREG(info.st_mode);
        RX_TRY(S_ISDIR(info.st_mode)
                   ? add_folder(list, path, err)
                   : add(list, path, is_pipe ? 0 : (uint64_t)info.st_size, is_pipe, err));
    }
    return RX_OK;
}

bool rx_file_list_has(const rx_file_list *list, const char *path)
{
    struct stat wanted, info;
    if (stat(path, &wanted) != 0 || !S_ISREG(wanted.st_mode)) return false;
    for (const rx_listed_file *f = list->files.at; f < list->files.at + list->files.count; f++)
        if (f->size == (uint64_t)wanted.st_size && stat(f->path, &info) == 0 &&
            info.st_dev == wanted.st_dev && info.st_ino == wanted.st_ino)
            return true;
    return false;
}

void rx_file_list_free(rx_file_list *list)
{
    free(list->files.at);
    rx_arena_free(&list->paths);
}
