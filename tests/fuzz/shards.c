/* Any bytes in place of one file of the DATA folder $RELIX_FUZZ_DATA, which is put back afterwards.
 *
 * The first byte chooses the file: a shard's content, the manifest, or a shard's compressed bytes.
 * Sizes, hashes and checksums are made right, so that the bytes reach the decoders. */
#include "shards/store/manifest.h"
#include "shards/store/stats.h"
#include "tests/fuzz/fuzz.h"

#include <inttypes.h>
#include <xxhash.h>
#include <zstd.h>

static rx_path path_of(const char *name)
{
    const char *folder = getenv("RELIX_FUZZ_DATA");
    INSIST(folder);
    return rx_path_of("%s/%s", folder, name);
}

/* The original is set aside as NAME.kept. */
static void replace(const char *name, const void *bytes, size_t size)
{
    rename(path_of(name).text, rx_path_of("%s.kept", path_of(name).text).text);
    FILE *file = fopen(path_of(name).text, "wb");
    INSIST(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

static void restore(const char *name)
{
    rename(rx_path_of("%s.kept", path_of(name).text).text, path_of(name).text);
}

static void set_hash(json_object *object, const char *key, const void *bytes, size_t size)
{
    char digits[17];
    snprintf(digits, sizeof digits, "%016" PRIx64, XXH3_64bits(bytes, size));
    rx_json_set_text(object, key, digits);
}

static json_object *replace_shard(const char *name, rx_bytes bytes, bool compress)
{
    size_t size = ZSTD_compressBound(bytes.size);
    char *frame = malloc(size);
    INSIST(frame);
    size = compress ? ZSTD_compress(frame, size, bytes.data, bytes.size, 1) : bytes.size;
    replace(name, compress ? frame : bytes.data, size);
    free(frame);

    json_object *manifest, *shard = json_object_new_object(), *ends = json_object_new_array();
    INSIST(rx_json_read(&manifest, path_of(RX_MANIFEST_NAME).text, &(rx_error){0}) == RX_OK);
    json_object_array_add(ends, json_object_new_uint64(size));
    json_object_object_add(shard, "frame_ends", ends);
    set_hash(shard, "hash", bytes.data, bytes.size);
    json_object_object_add(rx_json_get(manifest, "shards", json_type_object), name, shard);
    return manifest;
}

static rx_status check_sentence(void *context, const rx_sentence *sentence, rx_error *err)
{
    (void)context, (void)err;
    fuzz_check_sentence(sentence);
    return RX_OK;
}

static void check_vector(void *context, uint32_t word, const float *vector)
{
    const rx_dataset_info *info = context;
    INSIST(word < info->vocabulary &&
           vector[info->vector_size - 1] == vector[info->vector_size - 1]);
}

static void read_everything(void)
{
    rx_dataset *data;
    rx_error err;
    json_object *survey;
    if (rx_dataset_open(&data, path_of(".").text, &err) != RX_OK) return;
    rx_dataset_vectors(data, check_vector, (void *)rx_dataset_about(data), &err);
    for (int split = 0; split < RX_SPLITS; split++) {
        rx_dataset_each(data, split, false, check_sentence, NULL, &err);
        rx_dataset_rejected(data, split, check_sentence, NULL, &err);
    }
    rx_dataset_stats(&survey, data, &err);
    json_object_put(survey);
    rx_dataset_close(data);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (!size) return 0;
    size_t choice = bytes[0] % (2 * RX_SHARDS + 1), shard = choice % (RX_SHARDS + 1);
    rx_bytes rest = {bytes + 1, size - 1};
    json_object *manifest;
    if (shard < RX_SHARDS)
        manifest = replace_shard(rx_shard_name(shard).text, rest, choice < RX_SHARDS);
    else if (rx_json_parse(&manifest, rest.data, rest.size, "manifest", &(rx_error){0}) != RX_OK)
        return 0;
    json_object_object_del(manifest, "checksum");
    set_hash(manifest, "checksum", rx_json_line(manifest), strlen(rx_json_line(manifest)));
    const char *text = rx_json_line(manifest);
    replace(RX_MANIFEST_NAME, text, strlen(text));
    json_object_put(manifest);

    read_everything();
    restore(RX_MANIFEST_NAME);
    if (shard < RX_SHARDS) restore(rx_shard_name(shard).text);
    return 0;
}
