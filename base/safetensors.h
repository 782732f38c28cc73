/* base/safetensors.h: read and write safetensors files, both relix's own and other programs'.
 *
 * Our files (models, checkpoints and graphs) name their kind and version in the metadata, and hold
 * a checksum there: the XXH3 of the whole file with that value's digits as zeros. Foreign files,
 * such as a pretrained encoder's, have none of these. Any number of threads may read an open file.
 */
#pragma once

#include "base/file.h"
#include "base/json.h"
#include "base/table.h"

/* Copies bytes to or from a device, as the kernel table's `upload` and `download` do. */
typedef void rx_device_copy(void *to, const void *from, size_t bytes);

typedef enum {
    RX_DTYPE_F32,
    RX_DTYPE_F16,
    RX_DTYPE_BF16,
    RX_DTYPE_I64,
    RX_DTYPE_U8,
    RX_DTYPE_OTHER
} rx_dtype;

/* A contiguous, row-major tensor of any rank, seen as a matrix: `cols` is its last dimension and
 * `rows` the product of the others, so a vector is one row. */
typedef struct {
    const char *name;
    const void *data; /* within a file it need not be aligned */
    size_t rows, cols;
    rx_dtype dtype;
    rx_device_copy *download; /* for writing; NULL if `data` is in the host's memory */
} rx_tensor;

/* What one of our files is. Readers refuse another kind, and a later version than their own. */
typedef struct {
    const char *kind; /* such as "relix-model" */
    unsigned version;
} rx_file_format;

/* For opening a file that another program wrote. */
#define RX_FOREIGN_FILE ((rx_file_format){0})

/* Writes the tensors as matrices, atomically. `metadata` is borrowed, and maps strings to strings.
 * `sync`, which may be NULL, says whether the downloads worked; if not, no file appears. */
rx_status rx_safetensors_write(const char *path, rx_file_format format, json_object *metadata,
                               const rx_tensor *tensors, size_t count,
                               rx_status (*sync)(rx_error *err), rx_error *err);

typedef struct {
    const char *name;
    unsigned version;               /* 0 in a foreign file */
    json_object *header, *metadata; /* the header's keys are the tensors' names and __metadata__ */
    size_t floats;                  /* the number of values in its F32, F16 and BF16 tensors */
    rx_bytes data, mapping;
} rx_safetensors;

/* Checks that every tensor lies whole within the file, and for our files the format and checksum.
 * Borrows `bytes` and `name`, which is for messages. Close the file after a failure too. */
rx_status rx_safetensors_open(rx_safetensors *file, rx_bytes bytes, const char *name,
                              rx_file_format format, rx_error *err);

/* Maps the file at `path`, which is borrowed, and opens it. */
rx_status rx_safetensors_map(rx_safetensors *file, const char *path, rx_file_format format,
                             rx_error *err);

/* A view that lives until the file is closed. It is all zeros if there is no such tensor. */
rx_tensor rx_safetensors_find(const rx_safetensors *file, const char *name);

/* Fills `to` from an F32, F16 or BF16 tensor. Fails unless that is there, with that shape.
 * `upload` is NULL if `to` is in the host's memory. */
rx_status rx_safetensors_read(const rx_safetensors *file, const char *name, float *to, size_t rows,
                              size_t cols, rx_device_copy *upload, rx_error *err);

/* Converts `count` values of an F32, F16 or BF16 tensor, from value `first` on. */
void rx_tensor_floats(float *to, rx_tensor tensor, size_t first, size_t count);

/* Accepts a zeroed file. */
void rx_safetensors_close(rx_safetensors *file);

/* Metadata holds only strings, so a table, which is not empty, is the text of a JSON array. */
void rx_metadata_set_table(json_object *metadata, const char *key, const rx_table *table);
rx_status rx_metadata_get_table(rx_table *table, json_object *metadata, const char *key,
                                rx_error *err);
