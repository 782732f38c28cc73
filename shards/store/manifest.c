#include "shards/store/manifest.h"

#include "base/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

#define FORMAT "relix shards"
enum { VERSION = 2 };

#define SPLIT_COUNTS(X) \
    X(records) \
    X(rejected) \
    X(dropped) \
    X(examples) \
    X(tokens) X(facts) X(bags) X(plural_bags) X(shared_pairs) X(unplaced) X(unlabelled) X(held_out)
#define DATA_COUNTS(X) \
    X(vocabulary) \
    X(train_tags) \
    X(train_labels) X(vector_size) X(context_size) X(wikipedia_size) X(longest_mention)
#define DATA_FLAGS(X) \
    X(has_negative) X(has_pos) X(has_ner) X(has_heads) X(has_types) X(all_pairs) X(mentions_overlap)
#define DATA_NAMES(X) X(types) X(symmetric)

static void set_hash(json_object *object, const char *key, uint64_t hash)
{
    char text[17];
    snprintf(text, sizeof text, "%016" PRIx64, hash);
    rx_json_set_text(object, key, text);
}

static uint64_t get_hash(json_object *object, const char *key)
{
    const char *text = rx_json_get_text(object, key);
    return text ? strtoull(text, NULL, 16) : 0;
}

static uint64_t checksum(json_object *root)
{
    const char *text = rx_json_line(root);
    return text ? XXH3_64bits(text, strlen(text)) : 0;
}

static void complete(rx_manifest *m)
{
    char hashes[RX_SHARDS * 16 + 1];
    size_t shards = RX_ENTITY_VECTORS_SHARD + (m->info.wikipedia_size > 0);
    for (size_t i = 0; i < shards; i++)
        snprintf(hashes + 16 * i, 17, "%016" PRIx64, m->shards[i].hash);
    /* Which labels and words a model learns is content too, and only the manifest says it. */
    m->info.fingerprint = XXH3_64bits_withSeed(hashes, 16 * shards + 1,
                                               2 * m->info.vocabulary + m->info.has_negative);
    for (size_t i = 0; i < m->info.symmetric.words.count; i++) {
        rx_word label = m->info.symmetric.words.at[i];
        m->info.fingerprint += XXH3_64bits(label.text, label.size);
    }
    m->info.unlabelled_frames = m->shards[RX_UNLABELLED_SHARD].ends.count;
    for (int split = 0; split < RX_SPLITS; split++) {
        m->info.splits[split].frames = m->frames[split].at;
        m->info.splits[split].n_frames = m->frames[split].count;
    }
}

static json_object *add(json_object *parent, const char *key, json_object *child)
{
    json_object_object_add(parent, key, child);
    return child;
}

static void append(json_object *list, uint64_t number)
{
    json_object_array_add(list, json_object_new_uint64(number));
}

static void set_names(json_object *object, const char *key, const rx_table *names)
{
    json_object *list = add(object, key, json_object_new_array());
    for (size_t i = 0; i < names->words.count; i++)
        json_object_array_add(list, json_object_new_string(names->words.at[i].text));
}

#define SET_NAMES(key) set_names(object, #key, &from->key);
#define SET_COUNT(key) rx_json_set_count(object, #key, from->key);
#define SET_FLAG(key) add(object, #key, json_object_new_boolean(from->key));

static void write_split(json_object *object, const rx_split_info *from)
{
    SPLIT_COUNTS(SET_COUNT)
    json_object *examples = add(object, "frame_examples", json_object_new_array());
    json_object *bags = add(object, "frame_bags", json_object_new_array());
    for (size_t i = 0; i < from->n_frames; i++) {
        append(examples, from->frames[i].examples);
        append(bags, from->frames[i].bags);
    }
}

rx_status rx_manifest_write(rx_manifest *m, const char *folder, rx_error *err)
{
    complete(m);
    const rx_dataset_info *from = &m->info;
    json_object *object = json_object_new_object();
    rx_json_set_text(object, "format", FORMAT);
    rx_json_set_count(object, "version", VERSION);
    set_hash(object, "fingerprint", from->fingerprint);
    DATA_COUNTS(SET_COUNT)
    DATA_FLAGS(SET_FLAG)
    DATA_NAMES(SET_NAMES)
    json_object *splits = add(object, "splits", json_object_new_object());
    for (int split = 0; split < RX_SPLITS; split++)
        write_split(add(splits, rx_split_names[split], json_object_new_object()),
                    &from->splits[split]);
    json_object *shards = add(object, "shards", json_object_new_object());
    for (size_t i = 0; i < RX_SHARDS; i++) {
        if (!m->shards[i].ends.count) continue;
        json_object *shard = add(shards, rx_shard_name(i).text, json_object_new_object());
        set_hash(shard, "hash", m->shards[i].hash);
        json_object *ends = add(shard, "frame_ends", json_object_new_array());
        for (size_t f = 0; f < m->shards[i].ends.count; f++) append(ends, m->shards[i].ends.at[f]);
    }
    set_hash(object, "checksum", checksum(object));
    rx_status s = rx_json_write(rx_path_of("%s/" RX_MANIFEST_NAME, folder).text, object, err);
    json_object_put(object);
    return s;
}

static size_t length(json_object *list)
{
    return list ? json_object_array_length(list) : 0;
}

static uint64_t item(json_object *list, size_t i)
{
    return i < length(list) ? json_object_get_uint64(json_object_array_get_idx(list, i)) : 0;
}

static rx_status get_names(rx_table *names, json_object *object, const char *key, rx_error *err)
{
    json_object *list = rx_json_get(object, key, json_type_array);
    for (size_t i = 0; i < length(list); i++) {
        const char *name = json_object_get_string(json_object_array_get_idx(list, i));
        if (name) RX_TRY(rx_table_add(names, NULL, name, strlen(name), err));
    }
    return RX_OK;
}

#define GET_NAMES(key) RX_TRY(get_names(&to->key, object, #key, err));
#define GET_COUNT(key) to->key = json_object_get_uint64(rx_json_get(object, #key, json_type_int));
#define GET_FLAG(key) \
    to->key = json_object_get_boolean(rx_json_get(object, #key, json_type_boolean));

static rx_status read_split(rx_manifest *m, rx_split split, json_object *object, rx_error *err)
{
    rx_split_info *to = &m->info.splits[split];
    SPLIT_COUNTS(GET_COUNT)
    json_object *examples = rx_json_get(object, "frame_examples", json_type_array);
    json_object *bags = rx_json_get(object, "frame_bags", json_type_array);
    for (size_t i = 0; i < length(examples); i++)
        RX_TRY(RX_PUSH(m->frames[split], err,
                       (rx_frame_counts){(uint32_t)item(examples, i), (uint32_t)item(bags, i)}));
    return RX_OK;
}

static rx_status read_shard(rx_shard_index *index, json_object *object, const char *path,
                            rx_error *err)
{
    json_object *ends = rx_json_get(object, "frame_ends", json_type_array);
    index->hash = get_hash(object, "hash");
    for (size_t i = 0; i < length(ends); i++) {
        if (item(ends, i) <= (i ? item(ends, i - 1) : 0))
            return RX_FAIL(err, RX_EINPUT, "%s is damaged: its frames are out of order", path);
        RX_TRY(RX_PUSH(index->ends, err, item(ends, i)));
    }
    return RX_OK;
}

static rx_status read_all(rx_manifest *m, json_object *object, const char *path, rx_error *err)
{
    const char *format = rx_json_get_text(object, "format");
    if (!format || strcmp(format, FORMAT) != 0)
        return RX_FAIL(err, RX_EINPUT, "%s was not written by 'relix import'", path);
    double version = rx_json_get_real(object, "version");
    if (version > VERSION)
        return RX_FAIL(err, RX_EINPUT, "%s has format version %g, and this relix reads up to %d",
                       path, version, VERSION);
    uint64_t stated = get_hash(object, "checksum");
    json_object_object_del(object, "checksum");
    if (stated != checksum(object))
        return RX_FAIL(err, RX_EINPUT, "%s is damaged (wrong checksum); copy or import it again",
                       path);

    rx_dataset_info *to = &m->info;
    DATA_COUNTS(GET_COUNT)
    DATA_FLAGS(GET_FLAG)
    DATA_NAMES(GET_NAMES)
    json_object *splits = rx_json_get(object, "splits", json_type_object);
    for (int split = 0; split < RX_SPLITS; split++)
        RX_TRY(read_split(m, split, rx_json_get(splits, rx_split_names[split], json_type_object),
                          err));
    json_object *shards = rx_json_get(object, "shards", json_type_object);
    for (size_t i = 0; i < RX_SHARDS; i++)
        RX_TRY(read_shard(&m->shards[i],
                          rx_json_get(shards, rx_shard_name(i).text, json_type_object), path, err));
    complete(m);
    return RX_OK;
}

rx_status rx_manifest_read(rx_manifest *m, const char *folder, rx_error *err)
{
    rx_path path = rx_path_of("%s/" RX_MANIFEST_NAME, folder);
    json_object *root;
    RX_TRY(rx_json_read(&root, path.text, err));
    rx_status s = read_all(m, root, path.text, err);
    json_object_put(root);
    return s;
}

void rx_manifest_free(rx_manifest *m)
{
    rx_table_free(&m->info.types);
    rx_table_free(&m->info.symmetric);
    for (int split = 0; split < RX_SPLITS; split++) free(m->frames[split].at);
    for (size_t i = 0; i < RX_SHARDS; i++) free(m->shards[i].ends.at);
}
