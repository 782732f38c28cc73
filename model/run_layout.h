/* model/run_layout.h: the names inside a RUN folder, for the trainer that writes one and for
 * everything that reads one. */
#pragma once

#include "base/file.h"
#include "base/json.h"

#define RX_MODEL_FILE "model.safetensors"
#define RX_RESULT_FILE "result.json"
#define RX_RECIPE_FILE "recipe.json"
#define RX_CONFIG_FILE "config.json"
#define RX_LOG_FILE "log.jsonl"
#define RX_LOCK_FILE "relix.lock"
#define RX_CHECKPOINT_FOLDER "checkpoints"

/* A run with --seeds or --folds has an ordinary run inside it for each member. `kind` is "seed" or
 * "fold". */
static inline rx_path rx_member_path(const char *run, const char *kind, size_t number)
{
    return rx_path_of("%s/%s-%zu", run, kind, number);
}

/* The kind of an entry of `members` in such a run's result.json, which is the key of its number. */
static inline const char *rx_member_kind(json_object *member)
{
    return json_object_object_get_ex(member, "fold", NULL) ? "fold" : "seed";
}

static inline rx_path rx_member_folder(const char *run, json_object *member)
{
    const char *kind = rx_member_kind(member);
    return rx_member_path(run, kind,
                          json_object_get_uint64(rx_json_get(member, kind, json_type_int)));
}
