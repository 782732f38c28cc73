/* base/options.h: options declared once, as rows of a table.
 *
 * One row gives a struct field, a config key, a flag, a default, a check and a help line:
 *
 *     #define RX_PLAN_OPTIONS(X) \
 *         X(count, batch_size, "50", "1..1000000", "Examples in a step, over all ranks") \
 *         X(choice, level, "sentence", "sentence|bag", "What one example is")
 *     typedef struct { RX_PLAN_OPTIONS(RX_OPTION_FIELD) } rx_plan_options;
 *
 * and, in the module's source,
 *
 *     #define RX_OPTION_OWNER rx_plan_options
 *     const rx_option rx_plan_option_table[] = {RX_PLAN_OPTIONS(RX_OPTION_ROW){0}};
 *
 * A command joins the tables of the modules that it uses in one rx_options. */
#pragma once

#include "base/arena.h"
#include "base/json.h"

#include <stdio.h>

/* The kinds of option, and what the fourth column means for each. */
typedef bool rx_opt_flag;        /* --name, --no-name; the column is empty */
typedef size_t rx_opt_count;     /* "least..most" */
typedef double rx_opt_real;      /* "least..most"; without a default, ask rx_options_source */
typedef double rx_opt_seconds;   /* 90, 45s, 3h50m; "least..most" */
typedef int rx_opt_choice;       /* "a|b|c"; the value is the position, plus N for a last "c:N" */
typedef const char *rx_opt_text; /* the placeholder in --help; an empty value is NULL */
typedef struct {
    const char **at;
    size_t count;
} rx_opt_list; /* --name A B C, and repeatable; the placeholder in --help */

typedef enum {
    RX_KIND_flag,
    RX_KIND_count,
    RX_KIND_real,
    RX_KIND_seconds,
    RX_KIND_choice,
    RX_KIND_text,
    RX_KIND_list,
} rx_option_kind;

typedef struct {
    const char *key; /* NULL ends a table */
    const char *initial, *range, *help;
    size_t offset;
    rx_option_kind kind;
} rx_option;

#define RX_OPTION_FIELD(kind, key, initial, range, help) rx_opt_##kind key;
#define RX_OPTION_ROW(kind, key, initial, range, help) \
    {#key, initial, range, help, offsetof(RX_OPTION_OWNER, key), RX_KIND_##kind},

/* A value never replaces one from a later source in this list, whichever is set first. */
typedef enum { RX_FROM_DEFAULT, RX_FROM_PRESET, RX_FROM_FILE, RX_FROM_FLAG } rx_option_source;

enum { RX_MOST_OPTIONS = 128 };

/* Starts zeroed. It borrows the value structs, and owns the text that they point to. */
typedef struct {
    struct rx_option_slot {
        const rx_option *option;
        const char *heading;
        void *value;
        rx_option_source source;
    } slots[RX_MOST_OPTIONS];
    size_t count;
    rx_opt_list arguments; /* what stood on the command line without a flag */
    rx_arena memory;
} rx_options;

/* Joins a table, and gives `values` its defaults. `heading` groups the rows in --help. */
void rx_options_add(rx_options *set, const char *heading, const rx_option *table, void *values);

/* Sets one option from text. An unknown key fails, suggesting the nearest. */
rx_status rx_options_set(rx_options *set, const char *key, const char *text,
                         rx_option_source source, rx_error *err);

/* Reads flags and arguments; argv holds nothing else. */
rx_status rx_options_parse(rx_options *set, int argc, char **argv, rx_error *err);

/* Sets every member of a JSON object, such as one from rx_options_json. */
rx_status rx_options_load(rx_options *set, json_object *object, rx_option_source source,
                          rx_error *err);

typedef struct {
    char text[64];
} rx_flag;

/* "--batch-size" for the key "batch_size". */
rx_flag rx_flag_of(const char *key);

rx_option_source rx_options_source(const rx_options *set, const char *key);

/* Adds one table's values to a JSON object. */
void rx_options_json(json_object *object, const rx_option *table, const void *values);

void rx_options_help(const rx_options *set, FILE *out);

void rx_options_free(rx_options *set);

/* Edits between two names, counting a swap of neighbours as one and ignoring case and - or _. */
size_t rx_name_distance(const char *a, const char *b);
