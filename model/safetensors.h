/* model/safetensors.h: checksummed safetensors files of F32 tensors, for models and checkpoints.
 *
 * The metadata's "checksum" is the XXH3 of the whole file with that value's digits as zeros. */
#pragma once

#include "base/file.h"
#include "base/json.h"
#include "base/table.h"
#include "model/kernels/view.h"
#include "model/options.h"

typedef struct {
    const char *name;
    rx_mat values; /* contiguous, in the back end's memory */
} rx_tensor;

/* What a file is. Readers refuse another kind, and a later version than their own. */
typedef struct {
    const char *kind; /* such as "relix-model" */
    unsigned version;
} rx_file_format;

/* Atomic. `metadata` is borrowed, and maps strings to strings. */
rx_status rx_safetensors_write(const char *path, rx_file_format format, json_object *metadata,
                               const rx_tensor *tensors, size_t count, const rx_kernels *kernels,
                               rx_error *err);

typedef struct {
    const char *name;
    unsigned version;
    json_object *header, *metadata;
    rx_bytes data;
} rx_safetensors;

/* Checks format and checksum. Borrows `bytes` and `name`. Close it after a failure too. */
rx_status rx_safetensors_open(rx_safetensors *file, rx_bytes bytes, const char *name,
                              rx_file_format format, rx_error *err);

/* Copies a tensor into the back end's memory. Fails unless it is there, with that shape. */
rx_status rx_safetensors_read(const rx_safetensors *file, rx_tensor tensor,
                              const rx_kernels *kernels, rx_error *err);

/* A view without data, which is empty if there is no such tensor. */
rx_mat rx_safetensors_shape(const rx_safetensors *file, const char *name);

void rx_safetensors_close(rx_safetensors *file);

/* Metadata holds only strings, so a table, which is not empty, is the text of a JSON array. */
void rx_metadata_set_table(json_object *metadata, const char *key, const rx_table *table);
rx_status rx_metadata_get_table(rx_table *table, json_object *metadata, const char *key,
                                rx_error *err);
