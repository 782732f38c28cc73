/* shards/io/json_value.h: one JSON record as a tree in an arena, which must be guarded
 * (base/guard.h).
 *
 * Every function takes NULL for a value, so look-ups chain without checks. */
#pragma once

#include "base/table.h"

enum { RX_MOST_DEPTH = 64 };
#define RX_TOO_DEEP "JSON is nested deeper than the limit of 64 levels"

typedef enum { RX_NULL, RX_BOOLEAN, RX_NUMBER, RX_STRING, RX_LIST, RX_OBJECT } rx_value_kind;

typedef struct rx_value {
    rx_value_kind kind;
    uint32_t size; /* bytes of text, or items; an object's are key, value...; 1 for true */
    union {
        const char *text; /* as written for a number; only a string's ends in a NUL */
        const struct rx_value *items;
    };
} rx_value;

/* Parses JSON, or a Python literal as OpenNRE's older files have them, out of valid UTF-8, which
 * it overwrites and then borrows. Returns NULL and sets *problem if it is neither. */
const rx_value *rx_value_parse(char *text, size_t size, const char **problem, rx_arena *arena);

/* The list or object that a table's cell holds, as JSON or a Python literal; else NULL. */
const rx_value *rx_value_of_cell(rx_word cell, rx_arena *arena);

/* An object's member; NULL if it is absent or null. */
const rx_value *rx_member(const rx_value *object, const char *key);

/* The first of two keys that is there. */
const rx_value *rx_either(const rx_value *object, const char *key, const char *other);

static inline bool rx_is(const rx_value *value, rx_value_kind kind)
{
    return value && value->kind == kind;
}

/* 0 for anything but a list. */
static inline size_t rx_length(const rx_value *list)
{
    return list && list->kind == RX_LIST ? list->size : 0;
}

/* NULL past the end. */
static inline const rx_value *rx_item(const rx_value *list, size_t i)
{
    return i < rx_length(list) ? &list->items[i] : NULL;
}

/* Whether it is an object of lists of one length: Hugging Face's form of a list of objects. */
bool rx_is_columns(const rx_value *value);

/* That list of objects; or any other value as it is. */
const rx_value *rx_value_rows(const rx_value *value, rx_arena *arena);

/* A string, or a number or truth value as written; "none" for anything else. */
rx_word rx_value_word(const rx_value *value, rx_arena *arena);

/* A whole number, also one in a string. */
bool rx_value_integer(int64_t *out, const rx_value *value);
