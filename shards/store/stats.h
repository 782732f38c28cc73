/* shards/store/stats.h: check a DATA folder from end to end, and describe what it holds. */
#pragma once

#include "base/json.h"
#include "shards/store/dataset.h"

/* Verifies every shard and decodes every example. docs/data.md lists the keys of *out, which the
 * caller owns, and which is NULL on failure. */
rx_status rx_dataset_stats(json_object **out, const rx_dataset *data, rx_error *err);
