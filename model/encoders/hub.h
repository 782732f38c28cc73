/* model/encoders/hub.h: find a pretrained encoder's files, in a folder or the Hugging Face cache.
 *
 * Nothing here needs Python or a network. launch/fetch.h supplies what is found to be missing. */
#pragma once

#include "base/file.h"

typedef enum {
    RX_ENCODER_READY,
    RX_ENCODER_NOT_DOWNLOADED, /* the cache lacks it, or has only a part of it */
    RX_ENCODER_NOT_CONVERTED,  /* its weights are only in pytorch_model.bin */
} rx_encoder_state;

typedef struct {
    rx_encoder_state state;
    rx_path name;      /* on the hub, with its owner; empty for a folder */
    rx_path cache;     /* HF_HUB_CACHE, or where huggingface_hub puts it by default */
    rx_path folder;    /* where its files are, unless it is not downloaded */
    rx_path converted; /* where a copy with model.safetensors belongs, if it is not converted */
} rx_encoder_place;

/* An existing folder comes before a name. Well-known encoders need no owner: bert-base-cased is
 * google-bert/bert-base-cased. Fails if the text is neither, or a folder lacks config or weights.
 */
rx_status rx_encoder_locate(rx_encoder_place *out, const char *name_or_folder, rx_error *err);

/* A folder with config.json and model.safetensors. If the encoder is not ready, the cause says what
 * to run. */
rx_status rx_encoder_find(rx_path *folder, const char *name_or_folder, rx_error *err);
