/* model/encoders/families.h: the families of pretrained transformers, and their tensors' names. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

/* One of our layers, and those of a folder whose rows it stacks. A star is a layer's number. */
typedef struct {
    const char *ours, *theirs[3];
} rx_renaming;

typedef struct {
    const char *model_type;   /* in config.json */
    const rx_renaming *names; /* the piece table's first, and a zeroed one last */
    bool after_padding;       /* positions start after the padding id */
    bool modern;              /* see RX_TRANSFORMER_CONFIG */
} rx_family;

rx_status rx_family_find(const rx_family **out, const char *model_type, rx_error *err);
