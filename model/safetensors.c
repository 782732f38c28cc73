#include "model/safetensors.h"

#include "base/array.h"
#include "model/kernels/kernels.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "safetensors files are little-endian");

/* Every header starts alike, which puts the checksum at a known place. */
static const char opening[] = "{\"__metadata__\":{\"checksum\":\"";
static const char blank[] = "0000000000000000";

enum {
    LENGTH = sizeof(uint64_t),
    CHECKSUM_AT = LENGTH + sizeof opening - 1,
    DIGITS = sizeof blank - 1,
    LARGEST_HEADER = 100000000, /* the format's own limit */
    BATCH = 256 << 10,
};

static size_t bytes_of(rx_mat m)
{
    return m.rows * m.cols * sizeof(float);
}

static json_object *pair_of(size_t first, size_t second)
{
    json_object *pair = json_object_new_array();
    json_object_array_add(pair, json_object_new_uint64(first));
    json_object_array_add(pair, json_object_new_uint64(second));
    return pair;
}

static json_object *entry_of(rx_mat values, size_t offset)
{
    json_object *entry = json_object_new_object();
    rx_json_set_text(entry, "dtype", "F32");
    json_object_object_add(entry, "shape", pair_of(values.rows, values.cols));
    json_object_object_add(entry, "data_offsets", pair_of(offset, offset + bytes_of(values)));
    return entry;
}

static json_object *header_of(rx_file_format format, json_object *metadata,
                              const rx_tensor *tensors, size_t count)
{
    json_object *header = json_object_new_object(), *all = json_object_new_object();
    char version[16];
    snprintf(version, sizeof version, "%u", format.version);
    rx_json_set_text(all, "checksum", blank);
    rx_json_set_text(all, "kind", format.kind);
    rx_json_set_text(all, "version", version);
    json_object_object_foreach (metadata, key, value)
        json_object_object_add(all, key, json_object_get(value));
    json_object_object_add(header, "__metadata__", all);
    for (size_t i = 0, offset = 0; i < count; offset += bytes_of(tensors[i++].values))
        json_object_object_add(header, tensors[i].name, entry_of(tensors[i].values, offset));
    return header;
}

static void put(FILE *out, XXH3_state_t *hash, const void *bytes, size_t size)
{
    XXH3_64bits_update(hash, bytes, size);
    fwrite(bytes, 1, size, out);
}

static void put_all(FILE *out, const char *header, const rx_tensor *tensors, size_t count,
                    const rx_kernels *kernels, char *batch)
{
    XXH3_state_t hash;
    XXH3_64bits_reset(&hash);
    uint64_t length = rx_round_up(strlen(header), LENGTH);
    put(out, &hash, &length, LENGTH);
    put(out, &hash, header, strlen(header));
    put(out, &hash, "        ", length - strlen(header));
    for (size_t i = 0; i < count; i++)
        for (size_t at = 0; at < bytes_of(tensors[i].values); at += BATCH) {
            size_t size = rx_min(BATCH, bytes_of(tensors[i].values) - at);
            kernels->download(batch, (const char *)tensors[i].values.data + at, size);
            put(out, &hash, batch, size);
        }
    /* Seeking fails only with a write, and the commit reports that. */
    if (fseek(out, CHECKSUM_AT, SEEK_SET) == 0)
        fprintf(out, "%016" PRIx64, XXH3_64bits_digest(&hash));
}

rx_status rx_safetensors_write(const char *path, rx_file_format format, json_object *metadata,
                               const rx_tensor *tensors, size_t count, const rx_kernels *kernels,
                               rx_error *err)
{
    json_object *header = header_of(format, metadata, tensors, count);
    const char *text = rx_json_line(header);
    char *batch = malloc(BATCH);
    rx_atomic_file file;
    rx_status s;
    if (!text || !batch)
        s = RX_NO_MEMORY(err, path);
    else if (strlen(text) > LARGEST_HEADER - LENGTH)
        s = RX_FAIL(err, RX_EINPUT, "%s: the vocabulary passes safetensors' limit of 100 MB", path);
    else if ((s = rx_atomic_open(&file, path, err)) == RX_OK) {
        put_all(file.stream, text, tensors, count, kernels, batch);
        s = kernels->sync(err); /* what a failed device gave is not the model */
        if (s == RX_OK) s = rx_atomic_commit(&file, err);
        rx_atomic_discard(&file);
    }
    free(batch);
    json_object_put(header);
    return s;
}

static bool checksum_holds(const char *bytes, size_t size)
{
    XXH3_state_t hash;
    XXH3_64bits_reset(&hash);
    XXH3_64bits_update(&hash, bytes, CHECKSUM_AT);
    XXH3_64bits_update(&hash, blank, DIGITS);
    XXH3_64bits_update(&hash, bytes + CHECKSUM_AT + DIGITS, size - CHECKSUM_AT - DIGITS);
    char digits[DIGITS + 1];
    snprintf(digits, sizeof digits, "%016" PRIx64, XXH3_64bits_digest(&hash));
    return memcmp(digits, bytes + CHECKSUM_AT, DIGITS) == 0;
}

rx_status rx_safetensors_open(rx_safetensors *file, rx_bytes bytes, const char *name,
                              rx_file_format format, rx_error *err)
{
    *file = (rx_safetensors){.name = name};
    const char *start = bytes.data;
    if (bytes.size < CHECKSUM_AT + DIGITS || memcmp(start + LENGTH, opening, strlen(opening)) != 0)
        return RX_FAIL(err, RX_EINPUT, "%s is damaged, or is not a %s file", name, format.kind);
    uint64_t length;
    memcpy(&length, start, LENGTH);
    if (length > bytes.size - LENGTH || !checksum_holds(start, bytes.size))
        return RX_FAIL(err, RX_EINPUT, "%s is damaged or cut short: its checksum does not match",
                       name);
    file->data = (rx_bytes){start + LENGTH + length, bytes.size - LENGTH - length};
    RX_TRY(rx_json_parse(&file->header, start + LENGTH, length, name, err));

    file->metadata = rx_json_get(file->header, "__metadata__", json_type_object);
    const char *kind = rx_json_get_text(file->metadata, "kind");
    const char *version = rx_json_get_text(file->metadata, "version");
    if (!kind || !version || strcmp(kind, format.kind) != 0)
        return RX_FAIL(err, RX_EINPUT, "%s is a %s file, not a %s file", name,
                       kind ? kind : "foreign", format.kind);
    file->version = (unsigned)strtoul(version, NULL, 10);
    if (file->version < 1 || file->version > format.version)
        return RX_FAIL(err, RX_EINPUT,
                       "%s has format version %s, and this relix reads up to %u; upgrade relix",
                       name, version, format.version);
    return RX_OK;
}

rx_status rx_safetensors_read(const rx_safetensors *file, rx_tensor tensor,
                              const rx_kernels *kernels, rx_error *err)
{
    json_object *entry = rx_json_get(file->header, tensor.name, json_type_object);
    json_object *offsets = rx_json_get(entry, "data_offsets", json_type_array);
    size_t offset = offsets ? json_object_get_uint64(json_object_array_get_idx(offsets, 0)) : 0;
    size_t size = bytes_of(tensor.values);
    json_object *expected = entry_of(tensor.values, offset);
    bool fits = json_object_equal(entry, expected) && offset <= file->data.size &&
                size <= file->data.size - offset;
    json_object_put(expected);
    if (!fits)
        return RX_FAIL(err, RX_EINPUT, "%s has no F32 tensor '%s' of %zu by %zu", file->name,
                       tensor.name, tensor.values.rows, tensor.values.cols);
    if (size) kernels->upload(tensor.values.data, (const char *)file->data.data + offset, size);
    return RX_OK;
}

void rx_safetensors_close(rx_safetensors *file)
{
    json_object_put(file->header);
    file->header = file->metadata = NULL;
}

rx_mat rx_safetensors_shape(const rx_safetensors *file, const char *name)
{
    json_object *entry = rx_json_get(file->header, name, json_type_object);
    json_object *shape = rx_json_get(entry, "shape", json_type_array);
    if (!shape) return (rx_mat){0};
    size_t rows = json_object_get_uint64(json_object_array_get_idx(shape, 0));
    size_t cols = json_object_get_uint64(json_object_array_get_idx(shape, 1));
    return cols && rows <= file->data.size / cols ? rx_mat_of(NULL, rows, cols) : (rx_mat){0};
}

void rx_metadata_set_table(json_object *metadata, const char *key, const rx_table *table)
{
    json_object *array = json_object_new_array_ext((int)table->words.count);
    for (size_t i = 0; i < table->words.count; i++) {
        rx_word w = table->words.at[i];
        json_object_array_add(array, json_object_new_string_len(w.text, (int)w.size));
    }
    rx_json_set_text(metadata, key, rx_json_line(array));
    json_object_put(array);
}

rx_status rx_metadata_get_table(rx_table *table, json_object *metadata, const char *key,
                                rx_error *err)
{
    const char *text = rx_json_get_text(metadata, key);
    json_object *array = text ? json_tokener_parse(text) : NULL;
    size_t count =
        json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
    rx_status s = RX_OK;
    for (size_t i = 0; s == RX_OK && i < count; i++) {
        json_object *item = json_object_array_get_idx(array, i);
        if (json_object_is_type(item, json_type_string))
            s = rx_table_add(table, NULL, json_object_get_string(item),
                             (size_t)json_object_get_string_len(item), err);
    }
    json_object_put(array);
    if (s == RX_OK && (!count || table->words.count != count))
        return RX_FAIL(err, RX_EINPUT, "its %s are not a list of distinct strings", key);
    return s;
}
