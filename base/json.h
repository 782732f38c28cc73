/* base/json.h: small JSON documents (options, manifests, results) over json-c. */
#pragma once

#include "base/error.h"

#include <json-c/json.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Parses one object. `name` is for messages. The caller owns *out, which is NULL on failure. */
rx_status rx_json_parse(json_object **out, const char *text, size_t size, const char *name,
                        rx_error *err);
rx_status rx_json_read(json_object **out, const char *path, rx_error *err);

/* Writes atomically, indented. */
rx_status rx_json_write(const char *path, json_object *value, rx_error *err);

/* The text lives until `value` changes or ends. */
const char *rx_json_line(json_object *value);
const char *rx_json_indented(json_object *value);

/* Writes the value as a line, and frees it. Errors in writing stay on the stream. */
rx_status rx_json_put_line(FILE *out, json_object *value, rx_error *err);

/* A short form that reads back exactly; null if the number is not finite. */
json_object *rx_json_real(double value);

void rx_json_set_real(json_object *object, const char *key, double value);
void rx_json_set_count(json_object *object, const char *key, uint64_t value);
void rx_json_set_text(json_object *object, const char *key, const char *text); /* NULL is null */

/* The member, borrowed, or NULL if it is absent or of another type. */
json_object *rx_json_get(json_object *object, const char *key, json_type type);

/* NULL, or NaN, if the member is absent or of another type. */
const char *rx_json_get_text(json_object *object, const char *key);
double rx_json_get_real(json_object *object, const char *key);
