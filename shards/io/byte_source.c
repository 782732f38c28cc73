#include "shards/io/byte_source.h"

#include "base/array.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

enum {
    BLOCK = 256 << 10,
    MAGIC = 4,
    TAR_MAGIC = 257,
    TAR_HEADER = 512,
    ZIP_NAME = 30,
    LONGEST_WINDOW_LOG = 31
};

struct rx_byte_source {
    int fd;
    FILE *converted;
    rx_bytes rest;    /* of memory */
    rx_bytes pending; /* read, and not yet passed on or unpacked */
    char *read, *unpacked;
    bool is_gzip, inside_frame;
    z_stream gzip;
    ZSTD_DCtx *zstd;

    /* The first block, if it was looked at and is still to be passed on. */
    bool has_held;
    const void *held;
    ssize_t held_size;
    const char *held_problem;
};

static rx_converter *the_converter;

void rx_byte_source_set_converter(rx_converter *converter)
{
    the_converter = converter;
}

static void drop(rx_bytes *bytes, size_t size)
{
    *bytes = (rx_bytes){(const char *)bytes->data + size, bytes->size - size};
}

/* Makes at least `least` bytes pending, unless the input ends first. False on failure. */
static bool fill(rx_byte_source *s, size_t least)
{
    if (s->pending.size) return true;
    if (s->fd < 0) {
        s->pending = (rx_bytes){s->rest.data, rx_min(s->rest.size, BLOCK)};
        drop(&s->rest, s->pending.size);
        return true;
    }
    for (s->pending.data = s->read; s->pending.size < least;) {
        ssize_t size = read(s->fd, s->read + s->pending.size, BLOCK - s->pending.size);
        if (size < 0 && errno == EINTR) continue;
        if (size <= 0) return !size;
        s->pending.size += (size_t)size;
    }
    return true;
}

static bool has_at(const rx_byte_source *s, size_t offset, const char *text)
{
    return s->pending.size >= offset + strlen(text) &&
           memcmp((const char *)s->pending.data + offset, text, strlen(text)) == 0;
}

/* A workbook is a zip, which each program starts with another of its members. */
static bool needs_converter(const rx_byte_source *s)
{
    static const char *const members[] = {"[Content_Types].xml", "_rels/", "docProps/", "xl/"};
    for (size_t i = 0; has_at(s, 0, "PK\3\4") && i < RX_COUNT(members); i++)
        if (has_at(s, ZIP_NAME, members[i])) return true;
    return has_at(s, 0, "PAR1\x15");
}

/* The converter needs a file to seek in, so the input is first copied to one. */
static rx_status copy_and_convert(rx_byte_source *s, FILE *copy, const char *name, rx_error *err)
{
    do {
        fwrite(s->pending.data, 1, s->pending.size, copy);
        s->pending.size = 0;
        if (!fill(s, 1))
            return RX_FAIL(err, RX_EINPUT, "cannot read %s: %s", name, strerror(errno));
    } while (s->pending.size);
    if (fflush(copy) != 0 || ferror(copy)) return rx_temporary_fail(NULL, err);
    RX_TRY(rx_temporary_open(&s->converted, NULL, err));
    s->fd = fileno(s->converted);
    RX_TRY(
        the_converter(rx_path_of("/proc/%d/fd/%d", getpid(), fileno(copy)).text, name, s->fd, err));
    return lseek(s->fd, 0, SEEK_SET) == 0 && fill(s, MAGIC) ? RX_OK : rx_temporary_fail(NULL, err);
}

static rx_status convert_table(rx_byte_source *s, const char *name, rx_error *err)
{
    if (!the_converter || s->fd < 0)
        return RX_FAIL(err, RX_EINPUT,
                       "%s is a workbook or a Parquet file, which only the relix command reads; "
                       "save it as CSV",
                       name);
    FILE *copy;
    RX_TRY(rx_temporary_open(&copy, NULL, err));
    rx_status status = copy_and_convert(s, copy, name, err);
    fclose(copy);
    return status;
}

rx_status rx_byte_source_open(rx_byte_source **out, int fd, rx_bytes bytes, const char *name,
                              bool convert, rx_error *err)
{
    rx_byte_source *s = *out = malloc(sizeof *s);
    if (!s) return RX_NO_MEMORY(err, name);
    *s = (rx_byte_source){fd, .rest = bytes, .read = fd < 0 ? NULL : malloc(BLOCK)};
    if (fd >= 0 && !s->read) return RX_NO_MEMORY(err, name);
    if (!fill(s, MAGIC))
        return RX_FAIL(err, RX_EINPUT, "cannot read %s: %s", name, strerror(errno));
    if (convert && needs_converter(s)) return convert_table(s, name, err);
    if (convert &&
        (has_at(s, 0, "\xD0\xCF\x11\xE0") ||
         (has_at(s, 0, "PK\3\4") && has_at(s, ZIP_NAME, "mimetypeapplication/vnd.oasis"))))
        return RX_FAIL(err, RX_EINPUT, "%s is an .xls or .ods file; save it as .xlsx or as CSV",
                       name);
    if (has_at(s, 0, "\x1F\x8B"))
        s->is_gzip = inflateInit2(&s->gzip, 16 + MAX_WBITS) == Z_OK;
    else if (!has_at(s, 0, "\x28\xB5\x2F\xFD"))
        return RX_OK;
    else if ((s->zstd = ZSTD_createDCtx()))
        ZSTD_DCtx_setParameter(s->zstd, ZSTD_d_windowLogMax, LONGEST_WINDOW_LOG);
    s->unpacked = malloc(BLOCK);
    return s->unpacked && (s->is_gzip || s->zstd) ? RX_OK : RX_NO_MEMORY(err, name);
}

/* A file may hold several members, and zeros after the last. */
static size_t inflate_some(rx_byte_source *s, const char **problem)
{
    z_stream *z = &s->gzip;
    while (!s->inside_frame && s->pending.size && !*(const char *)s->pending.data)
        drop(&s->pending, 1);
    if (!s->inside_frame && !s->pending.size) return 0;
    z->next_in = s->pending.data;
    z->avail_in = (uInt)s->pending.size;
    z->next_out = (Bytef *)s->unpacked;
    z->avail_out = BLOCK;
    int result = inflate(z, Z_NO_FLUSH);
    drop(&s->pending, s->pending.size - z->avail_in);
    s->inside_frame = result != Z_STREAM_END;
    if (result == Z_STREAM_END)
        inflateReset(z);
    else if (result != Z_OK && result != Z_BUF_ERROR)
        *problem = z->msg ? z->msg : "not gzip";
    return BLOCK - z->avail_out;
}

static size_t decompress_some(rx_byte_source *s, const char **problem)
{
    ZSTD_inBuffer in = {s->pending.data, s->pending.size, 0};
    ZSTD_outBuffer out = {s->unpacked, BLOCK, 0};
    size_t result = ZSTD_decompressStream(s->zstd, &out, &in);
    if (ZSTD_isError(result)) *problem = ZSTD_getErrorName(result);
    drop(&s->pending, in.pos);
    s->inside_frame = result != 0;
    return out.pos;
}

static ssize_t next_block(rx_byte_source *s, const void **block, const char **problem)
{
    for (*problem = NULL; !*problem;) {
        if (!fill(s, 1)) {
            *problem = strerror(errno);
            break;
        }
        size_t had = s->pending.size;
        *block = s->unpacked ? s->unpacked : s->pending.data;
        if (!s->unpacked || (!had && !s->inside_frame)) {
            s->pending.size = 0;
            return (ssize_t)had;
        }
        size_t size = (s->is_gzip ? inflate_some : decompress_some)(s, problem);
        if (size && !*problem) return (ssize_t)size;
        if (!had && !*problem && s->inside_frame) *problem = "it ends too soon";
    }
    return -1;
}

bool rx_byte_source_may_be_tar(rx_byte_source *s)
{
    if (has_at(s, 0, "\3757zXZ") || has_at(s, 0, "BZh")) return true;
    s->has_held = true;
    s->held_size = next_block(s, &s->held, &s->held_problem);
    return s->held_size >= TAR_HEADER && memcmp((const char *)s->held + TAR_MAGIC, "ustar", 5) == 0;
}

ssize_t rx_byte_source_read(rx_byte_source *s, const void **block, const char **problem)
{
    if (!s->has_held) return next_block(s, block, problem);
    s->has_held = false;
    *block = s->held;
    *problem = s->held_problem;
    return s->held_size;
}

void rx_byte_source_close(rx_byte_source *s)
{
    if (!s) return;
    if (s->is_gzip) inflateEnd(&s->gzip);
    ZSTD_freeDCtx(s->zstd);
    if (s->converted) fclose(s->converted);
    free(s->read);
    free(s->unpacked);
    free(s);
}
