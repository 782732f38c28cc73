#include "shards/vectors/context.h"

#include <inttypes.h>
#include <stdlib.h>
#include <zlib.h>

enum { VERSION = 2 };

static rx_status refuse(const rx_safetensors *file, const char *name, const char *wanted,
                        rx_error *err)
{
    json_object *entry = rx_json_get(file->header, name, json_type_object);
    if (!entry)
        return RX_FAIL(err, RX_EINPUT, "%s lacks the tensor '%s', %s", file->name, name, wanted);
    return RX_FAIL(err, RX_EINPUT, "%s: the tensor '%s' is %s %s; expected %s", file->name, name,
                   rx_json_get_text(entry, "dtype"),
                   rx_json_line(rx_json_get(entry, "shape", json_type_array)), wanted);
}

static rx_status find_tensors(rx_context *c, const rx_safetensors *file, rx_error *err)
{
    const char *version = rx_json_get_text(file->metadata, "version");
    if (version && strtoul(version, NULL, 10) > VERSION)
        return RX_FAIL(err, RX_EINPUT, "%s has format version %s, and this relix reads up to %d",
                       c->name.text, version, VERSION);
    rx_tensor offsets = rx_safetensors_find(file, "offsets"),
              sums = rx_safetensors_find(file, "sums");
    c->vectors = rx_safetensors_find(file, "vectors");
    c->tokens = c->vectors.rows;
    c->size = c->vectors.cols;
    c->sentences = rx_max(offsets.rows * offsets.cols, 1) - 1;
    c->offsets = offsets.data;
    c->sums = sums.data;
    rx_tensor checksums = rx_safetensors_find(file, "checksums");
    c->checksums = checksums.data;
    if (c->size > RX_MOST_CONTEXT_SIZE)
        return RX_FAIL(err, RX_EINPUT, "%s: the vectors are larger than the limit of %d numbers",
                       c->name.text, RX_MOST_CONTEXT_SIZE);
    json_object *shape =
        json_object_object_get(json_object_object_get(file->header, "vectors"), "shape");
    if (!c->size || c->vectors.dtype > RX_DTYPE_BF16 || json_object_array_length(shape) != 2)
        return refuse(file, "vectors", "F16, BF16 or F32 [tokens, size]", err);
    if (!offsets.cols || offsets.dtype != RX_DTYPE_I64)
        return refuse(file, "offsets", "I64 [sentences + 1]", err);
    if (sums.data && (sums.dtype != RX_DTYPE_I64 || sums.rows * sums.cols != c->sentences))
        return refuse(file, "sums", "I64 [sentences]", err);
    if (checksums.data &&
        (checksums.dtype != RX_DTYPE_I64 || checksums.rows * checksums.cols != 2 * c->sentences))
        return refuse(file, "checksums", "I64 [sentences, 2]", err);
    return RX_OK;
}

rx_status rx_context_open_memory(rx_context *c, rx_bytes bytes, const char *name, rx_error *err)
{
    *c = (rx_context){.name = rx_path_of("%s", name)};
    rx_safetensors file;
    rx_status s = rx_safetensors_open(&file, bytes, name, RX_FOREIGN_FILE, err);
    if (s == RX_OK) s = find_tensors(c, &file, err);
    rx_safetensors_close(&file);
    return s;
}

rx_status rx_context_open(rx_context *c, const char *path, rx_error *err)
{
    rx_bytes mapping = {0};
    rx_status s = rx_file_map(&mapping, path, err);
    *c = (rx_context){0};
    if (s == RX_OK) s = rx_context_open_memory(c, mapping, path, err);
    c->mapping = mapping;
    return s;
}

/* Rounds values from `first` on to bfloat16, and says whether all are finite. */
static bool convert(uint16_t *out, rx_tensor vectors, size_t first, size_t count)
{
    bool finite = true;
    float values[1024];
    for (size_t at = 0; at < count; at += RX_COUNT(values)) {
        size_t n = rx_min(RX_COUNT(values), count - at);
        rx_tensor_floats(values, vectors, first + at, n);
        for (size_t i = 0; i < n; i++) {
            uint32_t bits;
            memcpy(&bits, values + i, sizeof bits);
            finite &= (bits & 0x7FFFFFFF) < 0x7F7F8000;
            out[at + i] = (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
        }
    }
    return finite;
}

/* Version 1 has only this weak check. */
static bool same_tokens(const rx_context *c, const rx_sentence *s)
{
    uint64_t sum = 0, stated;
    for (const rx_word *token = s->tokens; token < s->tokens + s->n_tokens; token++)
        for (size_t i = 0; i < token->size; i++) sum += (uint8_t)token->text[i];
    memcpy(&stated, c->sums + (s->number - 1) * sizeof stated, sizeof stated);
    return sum == stated;
}

/* Whether the sentence's checksum of its tokens (0) or of its rows (1) is this. */
static bool has_checksum(const rx_context *c, const rx_sentence *s, size_t which, uint64_t crc)
{
    return memcmp(c->checksums + (2 * (s->number - 1) + which) * sizeof crc, &crc, sizeof crc) == 0;
}

static uint64_t crc_of_tokens(const rx_sentence *s)
{
    uLong crc = 0;
    for (const rx_word *token = s->tokens; token < s->tokens + s->n_tokens; token++)
        crc = crc32(crc32(crc, (const Bytef *)token->text, token->size), (const Bytef *)"", 1);
    return crc;
}

static uint64_t crc_of_rows(const rx_context *c, const uint64_t rows[2])
{
    size_t row = c->size * (c->vectors.dtype == RX_DTYPE_F32 ? 4 : 2);
    return crc32_z(0, (const Bytef *)c->vectors.data + rows[0] * row, (rows[1] - rows[0]) * row);
}

#define MISFIT "the contextual vectors do not line up: %s has "

const char *rx_context_attach(const rx_context *c, rx_sentence *s, rx_arena *arena)
{
    if (s->number > c->sentences)
        return rx_arena_printf(arena, MISFIT "only %zu sentences", c->name.text, c->sentences);
    uint64_t rows[2];
    memcpy(rows, c->offsets + (s->number - 1) * sizeof *rows, sizeof rows);
    if (rows[0] > rows[1] || rows[1] > c->tokens)
        return rx_arena_printf(arena, MISFIT "offsets outside its vectors", c->name.text);
    if (rows[1] - rows[0] != s->n_tokens)
        return rx_arena_printf(arena, MISFIT "%" PRIu64 " rows for these %zu tokens", c->name.text,
                               rows[1] - rows[0], s->n_tokens);
    if ((c->sums && !same_tokens(c, s)) ||
        (c->checksums && !has_checksum(c, s, 0, crc_of_tokens(s))))
        return rx_arena_printf(arena, MISFIT "those of other tokens here", c->name.text);
    if (c->checksums && !has_checksum(c, s, 1, crc_of_rows(c, rows)))
        return rx_arena_printf(arena, "the contextual vectors are damaged: see %s", c->name.text);
    uint16_t *values = RX_TAKE(arena, uint16_t, s->n_tokens * c->size);
    if (!convert(values, c->vectors, rows[0] * c->size, s->n_tokens * c->size))
        return rx_arena_printf(arena, "a contextual vector is not finite: see %s", c->name.text);
    s->context = values;
    s->context_size = c->size;
    return NULL;
}

void rx_context_close(rx_context *c)
{
    rx_file_unmap(&c->mapping);
}
