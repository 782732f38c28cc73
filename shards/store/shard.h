/* shards/store/shard.h: the files of a DATA folder, each a run of checksummed zstd frames. */
#pragma once

#include "base/file.h"
#include "shards/store/dataset.h"

#include <protobuf-c/protobuf-c.h>

/* Each split has these four shards. One without frames has no file. */
typedef enum { RX_KEPT, RX_KEPT_ORIGINS, RX_REJECTED, RX_REJECTED_ORIGINS, RX_PARTS } rx_part;

enum {
    RX_STRINGS_SHARD = RX_SPLITS * RX_PARTS,
    RX_VECTORS_SHARD,
    RX_ENTITY_VECTORS_SHARD,
    RX_UNLABELLED_SHARD,
    RX_UNLABELLED_ORIGINS_SHARD,
    RX_SHARDS
};

static inline size_t rx_shard_of(rx_split split, rx_part part)
{
    return (size_t)split * RX_PARTS + part;
}

/* The file's name, without a folder. */
rx_path rx_shard_name(size_t shard);

enum { RX_MOST_FRAME_BYTES = 1 << 30 };

/* What the manifest says of a shard. */
typedef struct {
    RX_ARRAY(uint64_t) ends; /* by frame: the offset just past it */
    uint64_t hash;           /* of the content, since compressed bytes differ between versions */
} rx_shard_index;

/* Starts zeroed but for `path` and `index`, which it fills. */
typedef struct {
    rx_path path;
    rx_shard_index *index;
    rx_atomic_file file;
    struct ZSTD_CCtx_s *compressor;
    RX_ARRAY(uint8_t) content, compressed;
    rx_status status; /* of the last frame */
    rx_error error;
} rx_shard_writer;

/* Appends the message as one frame. Inside an OpenMP parallel region another thread compresses and
 * writes it, so a failure may show only in the next call. Free the writer outside that region. */
rx_status rx_shard_append(rx_shard_writer *writer, const ProtobufCMessage *message, rx_error *err);

rx_status rx_shard_commit(rx_shard_writer *writer, rx_error *err);

/* Frees the writer, and discards its file unless that was committed. */
void rx_shard_writer_free(rx_shard_writer *writer);

/* Any number of threads may read an open shard. */
typedef struct {
    rx_path path;
    const rx_shard_index *index; /* NULL until it is opened */
    int fd;
} rx_shard;

/* Borrows the index, and refuses a file of another size. Close it also after a failure. */
rx_status rx_shard_open(rx_shard *shard, const char *path, const rx_shard_index *index,
                        rx_error *err);

/* Decompresses a frame into the arena, and verifies its checksum. */
rx_status rx_shard_read(rx_bytes *out, const rx_shard *shard, size_t frame, rx_arena *arena,
                        rx_error *err);

/* The same, unpacked as a message of this type. */
rx_status rx_shard_unpack(ProtobufCMessage **out, const ProtobufCMessageDescriptor *type,
                          const rx_shard *shard, size_t frame, rx_arena *arena, rx_error *err);

/* Unpacks any message into the arena. *out is NULL if the bytes are not one. */
rx_status rx_message_unpack(ProtobufCMessage **out, const ProtobufCMessageDescriptor *type,
                            rx_bytes bytes, rx_arena *arena, rx_error *err);

void rx_shard_prefetch(const rx_shard *shard, size_t frame);

/* Reads every frame, and compares the content with the index. */
rx_status rx_shard_verify(const rx_shard *shard, rx_error *err);

#define RX_DAMAGED(err, shard, cause) \
    RX_FAIL(err, RX_EINPUT, "%s is damaged (%s); copy or import it again", (shard)->path.text, \
            cause)

/* Accepts a zeroed shard. */
void rx_shard_close(rx_shard *shard);
