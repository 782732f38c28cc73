#include "base/file.h"

#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

rx_path rx_path_of(const char *format, ...)
{
    rx_path path;
    va_list args;
    va_start(args, format);
    if (vsnprintf(path.text, sizeof path.text, format, args) >= (int)sizeof path.text)
        memset(path.text + sizeof path.text - NAME_MAX - 2, '.', NAME_MAX + 1);
    va_end(args);
    return path;
}

bool rx_is_file(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode);
}

bool rx_is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

rx_status rx_make_folder(const char *path, rx_error *err)
{
    for (const char *end = path; end == path || *end;) {
        end = strchrnul(end + (*end != '\0'), '/');
        rx_path part = rx_path_of("%.*s", (int)(end - path), path);
        if (mkdir(part.text, 0777) == 0) continue;
        int cause = errno == EEXIST ? ENOTDIR : errno;
        if (!rx_is_folder(part.text))
            return RX_FAIL(err, RX_EIO, "cannot make the folder %s: %s", part.text,
                           strerror(cause));
    }
    return RX_OK;
}

void rx_sync_folder(const char *path)
{
    int folder = open(path, O_RDONLY | O_CLOEXEC);
    if (folder < 0) return;
    fsync(folder);
    close(folder);
}

void rx_reserve_standard_streams(void)
{
    /* open gives the lowest free number. The wrong direction keeps the stream unusable. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0) open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

rx_status rx_file_map(rx_bytes *out, const char *path, rx_error *err)
{
    *out = (rx_bytes){"", 0};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) return RX_FAIL(err, RX_EINPUT, "cannot read %s: %s", path, strerror(errno));
    struct stat info;
    rx_status s = RX_OK;
    if (fstat(fd, &info) != 0 || !S_ISREG(info.st_mode)) {
        s = RX_FAIL(err, RX_EINPUT, "cannot read %s: it is not a regular file", path);
    } else if (info.st_size > 0) {
        void *data = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
        if (data == MAP_FAILED)
            s = RX_FAIL(err, RX_EIO, "cannot read %s: %s", path, strerror(errno));
        else
            *out = (rx_bytes){data, (size_t)info.st_size};
    }
    close(fd);
    return s;
}

void rx_file_unmap(rx_bytes *bytes)
{
    if (bytes->size) munmap((void *)bytes->data, bytes->size);
    *bytes = (rx_bytes){0};
}

rx_status rx_atomic_open(rx_atomic_file *file, const char *path, rx_error *err)
{
    file->path = rx_path_of("%s", path);
    file->partial = rx_path_of("%s.partial", path);
    file->stream = NULL;
    RX_TRY(rx_locks_check(err));
    file->stream = fopen(file->partial.text, "wbe");
    if (!file->stream) return RX_FAIL(err, RX_EIO, "cannot write %s: %s", path, strerror(errno));
    return RX_OK;
}

rx_status rx_atomic_commit(rx_atomic_file *file, rx_error *err)
{
    bool written = !fflush(file->stream) && !ferror(file->stream) && !fsync(fileno(file->stream));
    rx_status s = written ? rx_locks_check(err) : RX_OK;
    if (!written || (s == RX_OK && rename(file->partial.text, file->path.text) != 0))
        s = RX_FAIL(err, RX_EIO, "cannot write %s: %s", file->path.text, strerror(errno));
    if (s != RX_OK) {
        rx_atomic_discard(file);
        return s;
    }
    fclose(file->stream);
    file->stream = NULL;
    rx_sync_folder(dirname(file->partial.text));
    return RX_OK;
}

void rx_atomic_discard(rx_atomic_file *file)
{
    if (!file->stream) return;
    fclose(file->stream);
    file->stream = NULL;
    if (rx_locks_check(&(rx_error){0}) == RX_OK) unlink(file->partial.text);
}

rx_status rx_file_write(const char *path, const void *data, size_t size, rx_error *err)
{
    rx_atomic_file file;
    RX_TRY(rx_atomic_open(&file, path, err));
    fwrite(data, 1, size, file.stream);
    return rx_atomic_commit(&file, err);
}

static const char *temporary_folder(const char *folder)
{
    if (!folder || !*folder) folder = getenv("TMPDIR");
    return folder && *folder ? folder : P_tmpdir;
}

rx_status rx_temporary_fail(const char *folder, rx_error *err)
{
    return RX_FAIL(err, RX_EIO, "cannot use a temporary file in %s: %s", temporary_folder(folder),
                   strerror(errno));
}

rx_status rx_temporary_open(FILE **out, const char *folder, rx_error *err)
{
    rx_path path = rx_path_of("%s/relix-sort-XXXXXX", temporary_folder(folder));
    int fd = mkostemp(path.text, O_CLOEXEC);
    if (fd < 0) return rx_temporary_fail(folder, err);
    unlink(path.text);
    if ((*out = fdopen(fd, "wb"))) return RX_OK;
    close(fd);
    return RX_NO_MEMORY(err, "a temporary file");
}

static rx_lock *newest_lock;

static bool is_in_place(const rx_lock *lock)
{
    struct stat held, named;
    return fstat(fileno(lock->file), &held) == 0 && stat(lock->path.text, &named) == 0 &&
           held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

rx_status rx_lock_take(rx_lock *lock, const char *folder, const char *name, const char *holder,
                       rx_error *err)
{
    lock->folder = rx_path_of("%s", folder);
    lock->path = rx_path_of("%s/%s", folder, name);
    lock->file = fopen(lock->path.text, "a+e");
    if (!lock->file)
        return RX_FAIL(err, RX_EIO, "cannot write %s: %s", lock->path.text, strerror(errno));
    lock->earlier = newest_lock;
    newest_lock = lock;
    int fd = fileno(lock->file), failure = flock(fd, LOCK_EX | LOCK_NB) ? errno : 0;
    /* The last holder may have deleted the file between our opening it and locking it. */
    if (failure == EWOULDBLOCK || !is_in_place(lock)) {
        char other[128] = "";
        rx_status s = RX_FAIL(err, RX_EINPUT, "%s is in use by %s", folder,
                              fgets(other, sizeof other, lock->file) ? other : holder);
        rx_lock_release(lock);
        return s;
    }
    /* Some parallel file systems are mounted without locks. */
    if (failure)
        rx_note("Cannot lock %s (%s): start no second job on it.", folder, strerror(failure));
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    if (ftruncate(fd, 0) == 0) dprintf(fd, "%s, process %d on %s", holder, getpid(), host);
    return RX_OK;
}

rx_status rx_locks_check(rx_error *err)
{
    for (const rx_lock *lock = newest_lock; lock; lock = lock->earlier)
        if (!is_in_place(lock))
            return RX_FAIL(err, RX_EFAILED,
                           "this job has lost %s, which was deleted or replaced while it ran; it "
                           "writes nothing more there",
                           lock->folder.text);
    return RX_OK;
}

void rx_lock_release(rx_lock *lock)
{
    if (!lock->file) return;
    fclose(lock->file);
    lock->file = NULL;
    newest_lock = lock->earlier;
}
