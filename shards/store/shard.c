#include "shards/store/shard.h"

#include "base/guard.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <omp.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>
#include <zstd.h>

/* A block of zstd takes at least four bytes and gives at most 128 KiB. */
enum { COMPRESSION_LEVEL = 1, MOST_EXPANSION = 32 << 10 };

rx_path rx_shard_name(size_t shard)
{
    static const char *const parts[RX_PARTS] = {"", ".origin", ".rejected", ".rejected.origin"};
    static const char *const tables[] = {"strings", "vectors", "entities", "unlabelled",
                                         "unlabelled.origin"};
    if (shard >= RX_STRINGS_SHARD) return rx_path_of("%s.pb.zst", tables[shard - RX_STRINGS_SHARD]);
    return rx_path_of("%s%s.pb.zst", rx_split_names[shard / RX_PARTS], parts[shard % RX_PARTS]);
}

static uint64_t frame_start(const rx_shard_index *index, size_t frame)
{
    return frame ? index->ends.at[frame - 1] : 0;
}

static rx_status start_writing(rx_shard_writer *w, rx_error *err)
{
    w->compressor = ZSTD_createCCtx();
    if (!w->compressor) return RX_NO_MEMORY(err, w->path.text);
    ZSTD_CCtx_setParameter(w->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(w->compressor, ZSTD_c_checksumFlag, 1);
    return rx_atomic_open(&w->file, w->path.text, err);
}

static rx_status write_content(rx_shard_writer *w, rx_error *err)
{
    size_t size = w->content.count;
    w->index->hash = XXH3_64bits_withSeed(w->content.at, size, w->index->hash);
    RX_TRY(RX_RESERVE(w->compressed, ZSTD_compressBound(size), err));
    size = ZSTD_compress2(w->compressor, w->compressed.at, w->compressed.capacity, w->content.at,
                          size);
    if (ZSTD_isError(size)) return RX_NO_MEMORY(err, w->path.text);
    if (fwrite(w->compressed.at, 1, size, w->file.stream) != size)
        return RX_FAIL(err, RX_EIO, "cannot write %s: %s", w->path.text, strerror(errno));
    uint64_t end = frame_start(w->index, w->index->ends.count) + size;
    return RX_PUSH(w->index->ends, err, end);
}

/* Waits for the frame that is being written, and gives its outcome. */
static rx_status await_frame(rx_shard_writer *w, rx_error *err)
{
#pragma omp task if (0) depend(inout : w->status)
    if (w->status != RX_OK) *err = w->error;
    return w->status;
}

rx_status rx_shard_append(rx_shard_writer *w, const ProtobufCMessage *message, rx_error *err)
{
    if (!w->compressor) RX_TRY(start_writing(w, err));
    size_t size = protobuf_c_message_get_packed_size(message);
    if (size > RX_MOST_FRAME_BYTES)
        return RX_FAIL(err, RX_EINPUT, "one bag is larger than the limit of 1 GiB");
    RX_TRY(await_frame(w, err));
    RX_TRY(RX_RESERVE(w->content, size, err));
    w->content.count = protobuf_c_message_pack(message, w->content.at);
#pragma omp task if (omp_in_parallel()) depend(inout : w->status)
    w->status = write_content(w, &w->error);
    return RX_OK;
}

rx_status rx_shard_commit(rx_shard_writer *w, rx_error *err)
{
    RX_TRY(await_frame(w, err));
    return w->file.stream ? rx_atomic_commit(&w->file, err) : RX_OK;
}

void rx_shard_writer_free(rx_shard_writer *w)
{
    rx_atomic_discard(&w->file);
    ZSTD_freeCCtx(w->compressor);
    free(w->content.at);
    free(w->compressed.at);
}

rx_status rx_shard_open(rx_shard *shard, const char *path, const rx_shard_index *index,
                        rx_error *err)
{
    *shard = (rx_shard){rx_path_of("%s", path), index, -1};
    if (!index->ends.count) return RX_OK;
    struct stat info;
    shard->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (shard->fd < 0 || fstat(shard->fd, &info) != 0)
        return RX_FAIL(err, RX_EINPUT, "cannot read %s: %s", path, strerror(errno));
    uint64_t size = frame_start(index, index->ends.count);
    if ((uint64_t)info.st_size == size) return RX_OK;
    char cause[96];
    snprintf(cause, sizeof cause, "it has %" PRIu64 " bytes, and should have %" PRIu64,
             (uint64_t)info.st_size, size);
    return RX_DAMAGED(err, shard, cause);
}

rx_status rx_shard_read(rx_bytes *out, const rx_shard *shard, size_t frame, rx_arena *arena,
                        rx_error *err)
{
    if (frame >= shard->index->ends.count) return RX_DAMAGED(err, shard, "a frame is missing");
    uint64_t start = frame_start(shard->index, frame);
    size_t size = shard->index->ends.at[frame] - start;
    char *compressed = RX_TAKE(arena, char, size);
    if (!compressed) return RX_NO_MEMORY(err, shard->path.text);
    ssize_t got = pread(shard->fd, compressed, size, (off_t)start);
    if (got < 0)
        return RX_FAIL(err, RX_EIO, "cannot read %s: %s", shard->path.text, strerror(errno));
    if ((size_t)got != size) return RX_DAMAGED(err, shard, "it ends too soon");

    unsigned long long claimed = ZSTD_getFrameContentSize(compressed, size);
    if (claimed > RX_MOST_FRAME_BYTES || claimed > (uint64_t)size * MOST_EXPANSION)
        return RX_DAMAGED(err, shard, "a frame's header is wrong");
    char *content = RX_TAKE(arena, char, claimed);
    if (!content) return RX_NO_MEMORY(err, shard->path.text);
    size_t result = ZSTD_decompress(content, claimed, compressed, size);
    if (ZSTD_isError(result)) return RX_DAMAGED(err, shard, ZSTD_getErrorName(result));
    *out = (rx_bytes){content, result};
    return RX_OK;
}

typedef struct {
    ProtobufCMessage **out;
    const ProtobufCMessageDescriptor *type;
    rx_bytes bytes;
    rx_arena *arena;
} unpacking;

static void *take(void *arena, size_t size)
{
    return rx_arena_take(arena, 1, size, _Alignof(uint64_t));
}

static void keep(void *arena, void *block)
{
    (void)arena, (void)block;
}

static rx_status unpack(void *context, rx_error *err)
{
    (void)err;
    unpacking *u = context;
    ProtobufCAllocator allocator = {take, keep, u->arena};
    *u->out = protobuf_c_message_unpack(u->type, &allocator, u->bytes.size, u->bytes.data);
    return RX_OK;
}

rx_status rx_message_unpack(ProtobufCMessage **out, const ProtobufCMessageDescriptor *type,
                            rx_bytes bytes, rx_arena *arena, rx_error *err)
{
    return rx_guard(arena, unpack, &(unpacking){out, type, bytes, arena}, err);
}

rx_status rx_shard_unpack(ProtobufCMessage **out, const ProtobufCMessageDescriptor *type,
                          const rx_shard *shard, size_t frame, rx_arena *arena, rx_error *err)
{
    rx_bytes bytes;
    RX_TRY(rx_shard_read(&bytes, shard, frame, arena, err));
    RX_TRY(rx_message_unpack(out, type, bytes, arena, err));
    return *out ? RX_OK : RX_DAMAGED(err, shard, "a frame does not decode");
}

void rx_shard_prefetch(const rx_shard *shard, size_t frame)
{
    if (frame >= shard->index->ends.count) return;
    uint64_t start = frame_start(shard->index, frame);
    posix_fadvise(shard->fd, (off_t)start, (off_t)(shard->index->ends.at[frame] - start),
                  POSIX_FADV_WILLNEED);
}

rx_status rx_shard_verify(const rx_shard *shard, rx_error *err)
{
    rx_arena arena = {0};
    rx_status s = RX_OK;
    uint64_t hash = 0;
    for (size_t frame = 0; s == RX_OK && frame < shard->index->ends.count; frame++) {
        rx_bytes bytes;
        rx_arena_reset(&arena);
        s = rx_shard_read(&bytes, shard, frame, &arena, err);
        if (s == RX_OK) hash = XXH3_64bits_withSeed(bytes.data, bytes.size, hash);
    }
    rx_arena_free(&arena);
    if (s == RX_OK && hash != shard->index->hash)
        return RX_DAMAGED(err, shard, "its content is not what the manifest lists");
    return s;
}

void rx_shard_close(rx_shard *shard)
{
    if (shard->index && shard->fd >= 0) close(shard->fd);
    shard->index = NULL;
}
