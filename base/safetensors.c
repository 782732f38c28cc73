#include "base/safetensors.h"

#include "base/array.h"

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

static const struct {
    const char *name;
    size_t width;
} dtypes[RX_DTYPE_OTHER] = {{"F32", 4}, {"F16", 2}, {"BF16", 2}, {"I64", 8}, {"U8", 1}};

static size_t bytes_of(rx_tensor t)
{
    return t.rows * t.cols * dtypes[t.dtype].width;
}

static json_object *pair_of(size_t first, size_t second)
{
    json_object *pair = json_object_new_array();
    json_object_array_add(pair, json_object_new_uint64(first));
    json_object_array_add(pair, json_object_new_uint64(second));
    return pair;
}

static json_object *entry_of(rx_tensor t, size_t offset)
{
    json_object *entry = json_object_new_object();
    rx_json_set_text(entry, "dtype", dtypes[t.dtype].name);
    json_object_object_add(entry, "shape", pair_of(t.rows, t.cols));
    json_object_object_add(entry, "data_offsets", pair_of(offset, offset + bytes_of(t)));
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
    for (size_t i = 0, offset = 0; i < count; offset += bytes_of(tensors[i++]))
        json_object_object_add(header, tensors[i].name, entry_of(tensors[i], offset));
    return header;
}

static void put(FILE *out, XXH3_state_t *hash, const void *bytes, size_t size)
{
    XXH3_64bits_update(hash, bytes, size);
    fwrite(bytes, 1, size, out);
}

static void put_all(FILE *out, const char *header, const rx_tensor *tensors, size_t count,
                    char *batch)
{
    XXH3_state_t hash;
    XXH3_64bits_reset(&hash);
    uint64_t length = rx_round_up(strlen(header), LENGTH);
    put(out, &hash, &length, LENGTH);
    put(out, &hash, header, strlen(header));
    put(out, &hash, "        ", length - strlen(header));
    for (const rx_tensor *t = tensors; t < tensors + count; t++)
        for (size_t at = 0; at < bytes_of(*t); at += BATCH) {
            size_t size = rx_min(BATCH, bytes_of(*t) - at);
            const char *from = (const char *)t->data + at;
            if (t->download) t->download(batch, from, size);
            put(out, &hash, t->download ? batch : from, size);
        }
    /* Seeking fails only with a write, and the commit reports that. */
    if (fseek(out, CHECKSUM_AT, SEEK_SET) == 0)
        fprintf(out, "%016" PRIx64, XXH3_64bits_digest(&hash));
}

rx_status rx_safetensors_write(const char *path, rx_file_format format, json_object *metadata,
                               const rx_tensor *tensors, size_t count,
                               rx_status (*sync)(rx_error *err), rx_error *err)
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
        put_all(file.stream, text, tensors, count, batch);
        if (sync) s = sync(err); /* what a failed device gave is not the model */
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

static rx_status check_format(rx_safetensors *file, rx_file_format format, rx_error *err)
{
    const char *kind = rx_json_get_text(file->metadata, "kind");
    const char *version = rx_json_get_text(file->metadata, "version");
    if (!kind || !version || strcmp(kind, format.kind) != 0)
        return RX_FAIL(err, RX_EINPUT, "%s is a %s file, not a %s file", file->name,
                       kind ? kind : "foreign", format.kind);
    file->version = (unsigned)strtoul(version, NULL, 10);
    if (file->version < 1 || file->version > format.version)
        return RX_FAIL(err, RX_EINPUT,
                       "%s has format version %s, and this relix reads up to %u; upgrade relix",
                       file->name, version, format.version);
    return RX_OK;
}

static bool size_at(size_t *out, json_object *list, size_t i)
{
    json_object *item = json_object_array_get_idx(list, i);
    *out = json_object_get_uint64(item);
    return json_object_is_type(item, json_type_int) && json_object_get_int64(item) >= 0;
}

/* Fills *t from its entry in the header. Returns NULL, or what is wrong with the tensor. */
static const char *describe(rx_tensor *t, json_object *entry, rx_bytes data)
{
    const char *dtype = rx_json_get_text(entry, "dtype");
    json_object *shape = rx_json_get(entry, "shape", json_type_array);
    json_object *offsets = rx_json_get(entry, "data_offsets", json_type_array);
    size_t begin, end, bytes;
    if (!dtype || !shape || !offsets || !size_at(&begin, offsets, 0) ||
        !size_at(&end, offsets, 1) || begin > end)
        return "is damaged: its header does not describe";
    if (end > data.size) return "is cut short, inside";

    t->dtype = RX_DTYPE_F32;
    while (t->dtype < RX_DTYPE_OTHER && strcmp(dtype, dtypes[t->dtype].name) != 0) t->dtype++;
    bool sound = true;
    t->rows = t->cols = 1;
    for (size_t i = 0; sound && i < json_object_array_length(shape); i++)
        sound = !__builtin_mul_overflow(t->rows, t->cols, &t->rows) && size_at(&t->cols, shape, i);
    if (sound && t->dtype != RX_DTYPE_OTHER)
        sound = !__builtin_mul_overflow(t->rows, t->cols, &bytes) &&
                !__builtin_mul_overflow(bytes, dtypes[t->dtype].width, &bytes) &&
                bytes == end - begin;
    if (!sound) return "is damaged: shape and size disagree for";
    if (!t->cols) t->rows = 0; /* so that the file's size bounds the rows */
    t->data = (const char *)data.data + begin;
    return NULL;
}

static bool holds_floats(rx_tensor t)
{
    return t.data && t.dtype <= RX_DTYPE_BF16;
}

static rx_status check_tensors(rx_safetensors *file, rx_error *err)
{
    json_object_object_foreach (file->header, name, entry) {
        if (strcmp(name, "__metadata__") == 0) continue;
        rx_tensor t = {0};
        const char *fault = describe(&t, entry, file->data);
        if (fault) return RX_FAIL(err, RX_EINPUT, "%s %s '%s'", file->name, fault, name);
        if (holds_floats(t)) file->floats += t.rows * t.cols;
    }
    if (file->floats > file->data.size / 2)
        return RX_FAIL(err, RX_EINPUT, "%s is damaged: its tensors overlap", file->name);
    return RX_OK;
}

static bool starts_with(rx_bytes bytes, size_t at, const char *text)
{
    return bytes.size >= at + strlen(text) &&
           memcmp((const char *)bytes.data + at, text, strlen(text)) == 0;
}

rx_status rx_safetensors_open(rx_safetensors *file, rx_bytes bytes, const char *name,
                              rx_file_format format, rx_error *err)
{
    *file = (rx_safetensors){.name = name};
    const char *start = bytes.data;
    if (starts_with(bytes, 0, "version https://git-lfs"))
        return RX_FAIL(err, RX_EINPUT, "%s is only a Git LFS pointer; run 'git lfs pull'", name);
    if (format.kind && (bytes.size < CHECKSUM_AT + DIGITS || !starts_with(bytes, LENGTH, opening)))
        return RX_FAIL(err, RX_EINPUT, "%s is damaged, or is not a %s file", name, format.kind);
    uint64_t length = UINT64_MAX;
    if (starts_with(bytes, LENGTH, "{")) memcpy(&length, start, LENGTH);
    if (format.kind && (length > bytes.size - LENGTH || !checksum_holds(start, bytes.size)))
        return RX_FAIL(err, RX_EINPUT, "%s is damaged or cut short: its checksum does not match",
                       name);
    if (length > LARGEST_HEADER)
        return RX_FAIL(err, RX_EINPUT, "%s is not a safetensors file, or is compressed", name);
    if (length > bytes.size - LENGTH)
        return RX_FAIL(err, RX_EINPUT, "%s is cut short, inside its header", name);

    file->data = (rx_bytes){start + LENGTH + length, bytes.size - LENGTH - length};
    RX_TRY(rx_json_parse(&file->header, start + LENGTH, length, name, err));
    file->metadata = rx_json_get(file->header, "__metadata__", json_type_object);
    if (format.kind) RX_TRY(check_format(file, format, err));
    return check_tensors(file, err);
}

rx_status rx_safetensors_map(rx_safetensors *file, const char *path, rx_file_format format,
                             rx_error *err)
{
    *file = (rx_safetensors){0};
    rx_bytes mapping;
    RX_TRY(rx_file_map(&mapping, path, err));
    rx_status s = rx_safetensors_open(file, mapping, path, format, err);
    file->mapping = mapping;
    return s;
}

rx_tensor rx_safetensors_find(const rx_safetensors *file, const char *name)
{
    rx_tensor t = {.name = name};
    json_object *entry = rx_json_get(file->header, name, json_type_object);
    return describe(&t, entry, file->data) ? (rx_tensor){0} : t;
}

static inline uint32_t half_as_float_bits(uint32_t half)
{
    uint32_t sign = (half & 0x8000) << 16, rest = (half & 0x7FFF) << 13, subnormal;
    float value = (float)(half & 0x3FF) * 0x1p-24F;
    memcpy(&subnormal, &value, sizeof subnormal);
    uint32_t exponent = half & 0x7C00, bias = exponent == 0x7C00 ? 255 - 31 : 127 - 15;
    return sign | (exponent ? rest + (bias << 23) : subnormal);
}

void rx_tensor_floats(float *to, rx_tensor tensor, size_t first, size_t count)
{
    const char *from = (const char *)tensor.data + first * dtypes[tensor.dtype].width;
    if (tensor.dtype == RX_DTYPE_F32) {
        memcpy(to, from, count * sizeof *to);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        uint16_t half;
        memcpy(&half, from + i * sizeof half, sizeof half);
        uint32_t bits =
            tensor.dtype == RX_DTYPE_BF16 ? (uint32_t)half << 16 : half_as_float_bits(half);
        memcpy(to + i, &bits, sizeof bits);
    }
}

rx_status rx_safetensors_read(const rx_safetensors *file, const char *name, float *to, size_t rows,
                              size_t cols, rx_device_copy *upload, rx_error *err)
{
    rx_tensor t = rx_safetensors_find(file, name);
    size_t count = rows * cols;
    if (!t.data) return RX_FAIL(err, RX_EINPUT, "%s has no tensor '%s'", file->name, name);
    if (!holds_floats(t) || t.rows * t.cols != count || (count && t.cols != cols)) {
        json_object *entry = rx_json_get(file->header, name, json_type_object);
        return RX_FAIL(err, RX_EINPUT,
                       "%s: the tensor '%s' is %s %s; expected F32, F16 or BF16, %zu by %zu",
                       file->name, name, rx_json_get_text(entry, "dtype"),
                       rx_json_line(rx_json_get(entry, "shape", json_type_array)), rows, cols);
    }
    if (!count) return RX_OK;
    if (!upload) {
        rx_tensor_floats(to, t, 0, count);
    } else if (t.dtype == RX_DTYPE_F32) {
        upload(to, t.data, count * sizeof *to);
    } else {
        float batch[16384];
        for (size_t at = 0; at < count; at += RX_COUNT(batch)) {
            size_t n = rx_min(RX_COUNT(batch), count - at);
            rx_tensor_floats(batch, t, at, n);
            upload(to + at, batch, n * sizeof *to);
        }
    }
    return RX_OK;
}

void rx_safetensors_close(rx_safetensors *file)
{
    json_object_put(file->header);
    file->header = file->metadata = NULL;
    rx_file_unmap(&file->mapping);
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
