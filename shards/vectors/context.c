#include "shards/vectors/context.h"

#include "base/json.h"

#include <inttypes.h>
#include <stdlib.h>

enum { F16, BF16, F32, TYPES };
enum { VERSION = 1 };

static const char *const type_names[TYPES] = {"F16", "BF16", "F32"};

static size_t width_of(int type)
{
    return type == F32 ? 4 : 2;
}

static uint64_t number_in(json_object *entry, const char *key, size_t i)
{
    json_object *list = rx_json_get(entry, key, json_type_array);
    return list ? json_object_get_uint64(json_object_array_get_idx(list, i)) : 0;
}

/* The bytes of a tensor with this type and so many rows of `row` bytes, or NULL. */
static const char *tensor(rx_bytes data, json_object *entry, const char *type, size_t rows,
                          size_t row)
{
    const char *given = rx_json_get_text(entry, "dtype");
    uint64_t begin = number_in(entry, "data_offsets", 0), end = number_in(entry, "data_offsets", 1);
    bool sound = given && strcmp(given, type) == 0 && begin <= end && end <= data.size &&
                 (end - begin) % row == 0 && (end - begin) / row == rows;
    return sound ? (const char *)data.data + begin : NULL;
}

static rx_status refuse(const rx_context *c, json_object *header, const char *name,
                        const char *wanted, rx_bytes data, rx_error *err)
{
    json_object *entry = rx_json_get(header, name, json_type_object);
    json_object *shape = rx_json_get(entry, "shape", json_type_array);
    const char *type = rx_json_get_text(entry, "dtype");
    if (!shape || !type)
        return RX_FAIL(err, RX_EINPUT, "%s lacks the tensor '%s', %s", c->name.text, name, wanted);
    if (number_in(entry, "data_offsets", 1) > data.size)
        return RX_FAIL(err, RX_EINPUT, "%s is cut short, inside '%s'", c->name.text, name);
    return RX_FAIL(err, RX_EINPUT, "%s: the tensor '%s' is %s %s; expected %s", c->name.text, name,
                   type, rx_json_line(shape), wanted);
}

static rx_status find_tensors(rx_context *c, json_object *header, rx_bytes data, rx_error *err)
{
    const char *version =
        rx_json_get_text(rx_json_get(header, "__metadata__", json_type_object), "version");
    if (version && strtoul(version, NULL, 10) > VERSION)
        return RX_FAIL(err, RX_EINPUT, "%s has format version %s, and this relix reads up to %d",
                       c->name.text, version, VERSION);
    json_object *vectors = rx_json_get(header, "vectors", json_type_object);
    json_object *offsets = rx_json_get(header, "offsets", json_type_object);
    json_object *sums = rx_json_get(header, "sums", json_type_object);
    c->tokens = number_in(vectors, "shape", 0);
    c->size = number_in(vectors, "shape", 1);
    c->sentences = rx_max(number_in(offsets, "shape", 0), 1) - 1;
    if (c->size > RX_MOST_CONTEXT_SIZE)
        return RX_FAIL(err, RX_EINPUT, "%s: the vectors are larger than the limit of %d numbers",
                       c->name.text, RX_MOST_CONTEXT_SIZE);
    for (int type = 0; c->size && !c->vectors && type < TYPES; type++)
        c->vectors =
            tensor(data, vectors, type_names[c->type = type], c->tokens, c->size * width_of(type));
    c->offsets = tensor(data, offsets, "I64", c->sentences + 1, sizeof(int64_t));
    c->sums = tensor(data, sums, "I64", c->sentences, sizeof(int64_t));
    if (!c->vectors)
        return refuse(c, header, "vectors", "F16, BF16 or F32 [tokens, size]", data, err);
    if (!c->offsets) return refuse(c, header, "offsets", "I64 [sentences + 1]", data, err);
    return sums && !c->sums ? refuse(c, header, "sums", "I64 [sentences]", data, err) : RX_OK;
}

rx_status rx_context_open_memory(rx_context *c, rx_bytes bytes, const char *name, rx_error *err)
{
    *c = (rx_context){.name = rx_path_of("%s", name)};
    uint64_t length = UINT64_MAX;
    if (bytes.size > sizeof length) memcpy(&length, bytes.data, sizeof length);
    if (length == UINT64_MAX || length > bytes.size - sizeof length)
        return RX_FAIL(err, RX_EINPUT,
                       "%s is not a safetensors file, or is compressed; 'relix embed' writes one",
                       name);
    const char *text = (const char *)bytes.data + sizeof length;
    json_object *header;
    RX_TRY(rx_json_parse(&header, text, length, name, err));
    rx_status s = find_tensors(c, header,
                               (rx_bytes){text + length, bytes.size - sizeof length - length}, err);
    json_object_put(header);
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

/* The bits of a value as a float. */
static inline uint32_t widen(const char *at, int type)
{
    uint32_t bits = 0;
    memcpy(&bits, at, width_of(type));
    if (type != F16) return type == F32 ? bits : bits << 16;
    uint32_t sign = (bits & 0x8000) << 16, rest = (bits & 0x7FFF) << 13;
    if ((bits & 0x7C00) == 0x7C00) return 0x7F800000;
    float value;
    memcpy(&value, &rest, sizeof value);
    value *= 0x1p112F; /* the difference between the two biases of the exponent */
    memcpy(&rest, &value, sizeof rest);
    return sign | rest;
}

/* Rounds to bfloat16, and says whether all values are finite. */
static bool convert(uint16_t *out, const char *in, size_t count, int type)
{
    bool finite = true;
    for (size_t i = 0; i < count; i++) {
        uint32_t bits = widen(in + i * width_of(type), type);
        finite &= (bits & 0x7FFFFFFF) < 0x7F7F8000;
        out[i] = (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
    }
    return finite;
}

static bool same_tokens(const rx_context *c, const rx_sentence *s)
{
    uint64_t sum = 0, stated;
    for (const rx_word *token = s->tokens; token < s->tokens + s->n_tokens; token++)
        for (size_t i = 0; i < token->size; i++) sum += (uint8_t)token->text[i];
    memcpy(&stated, c->sums + (s->number - 1) * sizeof stated, sizeof stated);
    return sum == stated;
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
    if (c->sums && !same_tokens(c, s))
        return rx_arena_printf(arena, MISFIT "those of other tokens here", c->name.text);
    uint16_t *values = RX_TAKE(arena, uint16_t, s->n_tokens * c->size);
    if (!convert(values, c->vectors + rows[0] * c->size * width_of(c->type), s->n_tokens * c->size,
                 c->type))
        return rx_arena_printf(arena, "a contextual vector is not finite: see %s", c->name.text);
    s->context = values;
    s->context_size = c->size;
    return NULL;
}

void rx_context_close(rx_context *c)
{
    rx_file_unmap(&c->mapping);
}
