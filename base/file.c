#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdarg.h>
#include <string.h>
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
    file->stream = fopen(file->partial.text, "wbe");
    if (!file->stream) return RX_FAIL(err, RX_EIO, "cannot write %s: %s", path, strerror(errno));
    return RX_OK;
}

rx_status rx_atomic_commit(rx_atomic_file *file, rx_error *err)
{
    if (fflush(file->stream) != 0 || ferror(file->stream) || fsync(fileno(file->stream)) != 0 ||
        rename(file->partial.text, file->path.text) != 0) {
        rx_status s = RX_FAIL(err, RX_EIO, "cannot write %s: %s", file->path.text, strerror(errno));
        rx_atomic_discard(file);
        return s;
    }
    fclose(file->stream);
    file->stream = NULL;
    /* Some network file systems cannot sync a folder; the rename stands all the same. */
    int folder = open(dirname(file->partial.text), O_RDONLY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
    return RX_OK;
}

void rx_atomic_discard(rx_atomic_file *file)
{
    if (!file->stream) return;
    fclose(file->stream);
    file->stream = NULL;
    unlink(file->partial.text);
}

rx_status rx_file_write(const char *path, const void *data, size_t size, rx_error *err)
{
    rx_atomic_file file;
    RX_TRY(rx_atomic_open(&file, path, err));
    fwrite(data, 1, size, file.stream);
    return rx_atomic_commit(&file, err);
}
