#include "shards/store/dataset_parts.h"
#include "shards/store/mentions.h"
#include "shards/text/text.h"
#include "shards/vectors/word_vectors.h"

#include <errno.h>
#include <instance.pb-c.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

const char *const rx_split_names[RX_SPLITS] = {"train", "dev", "test"};

static bool is_finished(const char *path)
{
    return rx_is_file(rx_path_of("%s/" RX_MANIFEST_NAME, path).text);
}

bool rx_is_dataset(const char *path)
{
    return is_finished(path) || rx_is_folder(rx_path_of("%s/" RX_UNFINISHED_NAME, path).text);
}

static rx_status check_folder(const char *path, rx_error *err)
{
    if (access(path, rx_is_folder(path) ? X_OK : F_OK) != 0)
        return RX_FAIL(err, RX_EINPUT, "cannot read %s: %s", path, strerror(errno));
    if (is_finished(path)) return RX_OK;
    if (rx_is_dataset(path))
        return RX_FAIL(err, RX_EINPUT, "%s is an unfinished import; run 'relix import' again",
                       path);
    return RX_FAIL(err, RX_EINPUT,
                   "%s is not a DATA folder, as it has no " RX_MANIFEST_NAME
                   "; 'relix import' makes one",
                   path);
}

static rx_table *table_of(rx_dataset *data, rx_table_kind kind)
{
    rx_dataset_info *info = &data->manifest.info;
    return kind == RX_WORDS ? &info->words : kind == RX_TAGS ? &info->tags : &info->labels;
}

/* Until every string is there, an entry of the codebook holds in `id` the code of its string. */
static rx_status add_strings(rx_dataset *data, rx_table_kind kind, const Relix__StringTable *from,
                             rx_error *err)
{
    const rx_shard *shard = &data->shards[RX_STRINGS_SHARD];
    if (!from) return RX_OK;
    if (from->n_codes != from->n_texts || (kind == RX_WORDS && from->n_vectors != from->n_texts))
        return RX_DAMAGED(err, shard, "its lists differ in length");
    for (size_t i = 0; i < from->n_texts; i++) {
        size_t size = strlen(from->texts[i]);
        if (rx_find_bad_byte(from->texts[i], size))
            return RX_DAMAGED(err, shard, "a string is not UTF-8");
        RX_TRY(rx_table_add(table_of(data, kind), NULL, from->texts[i], size, err));
        RX_TRY(RX_PUSH(data->codes.by_code[kind], err, (rx_word){.id = from->codes[i]}));
        if (kind == RX_WORDS) RX_TRY(RX_PUSH(data->vector_of, err, from->vectors[i]));
    }
    return RX_OK;
}

static rx_status invert_codes(rx_dataset *data, rx_table_kind kind, rx_error *err)
{
    size_t n = data->codes.by_code[kind].count;
    rx_word *listed = data->codes.by_code[kind].at, *by_code = calloc(n + 1, sizeof *by_code);
    if (!by_code) return RX_NO_MEMORY(err, "the string tables");
    bool sound = table_of(data, kind)->words.count == n;
    for (size_t id = 0; sound && id < n; id++) {
        uint32_t code = listed[id].id;
        sound =
            code < n && !by_code[code].text && (kind != RX_WORDS || data->vector_of.at[id] <= n);
        if (sound) by_code[code] = table_of(data, kind)->words.at[id];
    }
    free(listed);
    data->codes.by_code[kind].at = by_code;
    return sound ? RX_OK : RX_DAMAGED(err, &data->shards[RX_STRINGS_SHARD], "its codes are wrong");
}

static rx_status load_strings(rx_dataset *data, rx_arena *arena, rx_error *err)
{
    const rx_shard *shard = &data->shards[RX_STRINGS_SHARD];
    for (size_t frame = 0; frame < shard->index->ends.count; frame++) {
        ProtobufCMessage *message;
        rx_arena_reset(arena);
        RX_TRY(rx_shard_unpack(&message, &relix__strings__descriptor, shard, frame, arena, err));
        const Relix__Strings *strings = (Relix__Strings *)message;
        RX_TRY(add_strings(data, RX_WORDS, strings->words, err));
        RX_TRY(add_strings(data, RX_TAGS, strings->tags, err));
        RX_TRY(add_strings(data, RX_LABELS, strings->labels, err));
    }
    for (int kind = 0; kind < RX_TABLES; kind++) RX_TRY(invert_codes(data, kind, err));
    const rx_dataset_info *info = &data->manifest.info;
    if (info->vocabulary > info->words.words.count || info->train_tags > info->tags.words.count ||
        info->train_labels > info->labels.words.count || info->has_negative > info->train_labels ||
        info->vector_size > RX_MOST_VECTOR_SIZE)
        return RX_DAMAGED(err, shard, "it does not match the manifest");
    data->negative = info->has_negative ? info->labels.words.at[0].text : NULL;
    return RX_OK;
}

rx_status rx_dataset_open(rx_dataset **out, const char *path, rx_error *err)
{
    *out = NULL;
    RX_TRY(check_folder(path, err));
    rx_dataset *data = calloc(1, sizeof *data);
    if (!data) return RX_NO_MEMORY(err, path);
    rx_status s = rx_manifest_read(&data->manifest, path, err);
    for (size_t i = 0; s == RX_OK && i < RX_SHARDS; i++)
        s = rx_shard_open(&data->shards[i], rx_path_of("%s/%s", path, rx_shard_name(i).text).text,
                          &data->manifest.shards[i], err);
    rx_arena arena = {0};
    if (s == RX_OK) s = load_strings(data, &arena, err);
    rx_arena_free(&arena);
    if (s == RX_OK && !data->manifest.info.types.words.count)
        s = rx_dataset_scan_mentions(data, err);
    if (s == RX_OK)
        *out = data;
    else
        rx_dataset_close(data);
    return s;
}

const rx_dataset_info *rx_dataset_about(const rx_dataset *data)
{
    return &data->manifest.info;
}

const char *rx_dataset_negative(const rx_dataset *data)
{
    return data->negative;
}

rx_status rx_dataset_entity_vectors(const rx_dataset *data,
                                    rx_status (*visit)(void *context, rx_word key,
                                                       const float *vector, rx_error *),
                                    void *context, rx_error *err)
{
    const rx_shard *shard = &data->shards[RX_ENTITY_VECTORS_SHARD];
    size_t size = data->manifest.info.wikipedia_size;
    rx_arena arena = {0};
    rx_status s = RX_OK;
    for (size_t frame = 0; s == RX_OK && frame < shard->index->ends.count; frame++) {
        ProtobufCMessage *message;
        rx_arena_reset(&arena);
        if ((s = rx_shard_unpack(&message, &relix__pages__descriptor, shard, frame, &arena, err)) !=
            RX_OK)
            break;
        const Relix__Pages *pages = (Relix__Pages *)message;
        if (pages->n_values != pages->n_keys * size)
            s = RX_DAMAGED(err, shard, "a vector does not decode");
        for (size_t i = 0; s == RX_OK && i < pages->n_keys; i++)
            s = visit(context, rx_word_of(pages->keys[i]), pages->values + i * size, err);
    }
    rx_arena_free(&arena);
    return s;
}

bool rx_dataset_has_vector(const rx_dataset *data, uint32_t word)
{
    return word < data->vector_of.count && data->vector_of.at[word];
}

/* Several words can take one vector. first[code] starts their chain, and next[word] continues it.
 */
typedef struct {
    uint32_t *first, *next;
    void (*visit)(void *context, uint32_t word, const float *vector);
    void *context;
} takers;

static rx_status visit_vectors(const rx_dataset *data, size_t frame, const takers *t,
                               rx_arena *arena, rx_error *err)
{
    const rx_shard *shard = &data->shards[RX_VECTORS_SHARD];
    size_t size = data->manifest.info.vector_size;
    ProtobufCMessage *message;
    RX_TRY(rx_shard_unpack(&message, &relix__vectors__descriptor, shard, frame, arena, err));
    const Relix__Vectors *v = (Relix__Vectors *)message;
    bool sound = size && v->n_values == v->n_codes * size;
    for (size_t i = 0; i < v->n_values; i++) sound &= fabsf(v->values[i]) < INFINITY;
    for (size_t i = 0; i < v->n_codes; i++) sound &= v->codes[i] < data->vector_of.count;
    if (!sound) return RX_DAMAGED(err, shard, "a vector does not decode");
    for (size_t i = 0; i < v->n_codes; i++)
        for (uint32_t word = t->first[v->codes[i]]; word != RX_NO_ID; word = t->next[word])
            t->visit(t->context, word, v->values + i * size);
    return RX_OK;
}

rx_status rx_dataset_vectors(const rx_dataset *data,
                             void (*visit)(void *context, uint32_t word, const float *vector),
                             void *context, rx_error *err)
{
    size_t n = data->vector_of.count;
    uint32_t *links = malloc((2 * n + 1) * sizeof *links);
    if (!links) return RX_NO_MEMORY(err, "the word vectors");
    takers t = {memset(links, 0xFF, n * sizeof *links), links + n, visit, context};
    for (uint32_t word = 0; word < data->manifest.info.vocabulary; word++) {
        uint32_t source = data->vector_of.at[word];
        if (!source) continue;
        t.next[word] = t.first[source - 1];
        t.first[source - 1] = word;
    }
    rx_arena arena = {0};
    rx_status s = RX_OK;
    for (size_t i = 0; s == RX_OK && i < data->manifest.shards[RX_VECTORS_SHARD].ends.count; i++) {
        rx_arena_reset(&arena);
        s = visit_vectors(data, i, &t, &arena, err);
    }
    rx_arena_free(&arena);
    free(links);
    return s;
}

rx_status rx_dataset_verify(const rx_dataset *data, rx_error *err)
{
    for (size_t i = 0; i < RX_SHARDS; i++) RX_TRY(rx_shard_verify(&data->shards[i], err));
    return RX_OK;
}

void rx_dataset_close(rx_dataset *data)
{
    if (!data) return;
    if (data->selected) {
        free(data->selected);
        free(data->manifest.frames[RX_TRAIN].at);
        free(data);
        return;
    }
    for (size_t i = 0; i < RX_SHARDS; i++) rx_shard_close(&data->shards[i]);
    for (int kind = 0; kind < RX_TABLES; kind++) {
        rx_table_free(table_of(data, kind));
        free(data->codes.by_code[kind].at);
    }
    free(data->vector_of.at);
    rx_manifest_free(&data->manifest);
    free(data);
}
