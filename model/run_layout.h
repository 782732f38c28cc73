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

/* A run with --seeds or --folds has an ordinary run inside it for each member. `member` is an entry
 * of `members` in its result.json, of which only `fold` or else `seed` is read. */
static inline rx_path rx_member_folder(const char *run, json_object *member)
{
    const char *key = json_object_object_get_ex(member, "fold", NULL) ? "fold" : "seed";
    return rx_path_of("%s/%s-%.0f", run, key, rx_json_get_real(member, key));
}
