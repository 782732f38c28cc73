/* shards/store/manifest.h: DATA/manifest.json, which lists the frames and counts, and is written
 * last. */
#pragma once

#include "shards/store/shard.h"

#define RX_MANIFEST_NAME "manifest.json"
#define RX_REJECTED_NAME "rejected.jsonl"
#define RX_UNFINISHED_NAME "import.unfinished" /* the folder in which import works */

/* Starts zeroed. It neither reads nor writes the words, tags and labels in `info`. */
typedef struct {
    rx_dataset_info info;
    RX_ARRAY(rx_frame_counts) frames[RX_SPLITS];
    rx_shard_index shards[RX_SHARDS];
} rx_manifest;

/* Both set the fingerprint, and point each split's info at its frames. */
rx_status rx_manifest_write(rx_manifest *manifest, const char *folder, rx_error *err);
rx_status rx_manifest_read(rx_manifest *manifest, const char *folder, rx_error *err);

void rx_manifest_free(rx_manifest *manifest);
