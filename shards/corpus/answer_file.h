/* shards/corpus/answer_file.h: stream a system's answers: JSON as `relix predict` writes it, lines
 * of `id TAB label` with an optional score, or one label a line. */
#pragma once

#include "shards/corpus/label_lines.h"
#include "shards/corpus/sentence.h"
#include "shards/io/json_stream.h"
#include "shards/io/json_value.h"

/* The answer for one pair; or a whole record's line, which comes before those of its `pairs`. */
typedef struct {
    rx_word id;          /* "none" if answers go by their order */
    bool is_record;      /* it lists `entities`, and has no labels */
    bool lists_pairs;    /* so the record's other pairs are negative */
    bool entities_found; /* it says that the entities were not given */
    /* The record's entities, or the pair's head and tail. Their `given` spans may be empty. */
    rx_mention *mentions;
    size_t n_mentions;
    rx_label best; /* its name is "none" if the system gave no answer */
    /* All that it asserts, which is `best` and any `relations`; and all that it scores. */
    rx_label *set, *scored;
    float *scores; /* one for each of `scored` */
    size_t n_set, n_scored;
} rx_given_answer;

typedef struct {
    rx_input in;
    bool is_json;
    rx_json_stream json;
    rx_label_table table;
    size_t seen_lines;
    size_t size; /* of the present record */
    rx_given_answer present;
    const rx_value *pairs; /* of a record's line */
    size_t next_pair;
    rx_arena memory;
} rx_answer_file;

/* Close it also after a failure. */
rx_status rx_answer_file_open(rx_answer_file *file, const char *path, rx_error *err);
rx_status rx_answer_file_open_memory(rx_answer_file *file, rx_bytes bytes, const char *name,
                                     rx_error *err);

/* The next answer, which lives until the next call; NULL at the end. */
rx_status rx_answer_file_next(rx_answer_file *file, const rx_given_answer **out, rx_error *err);

void rx_answer_file_close(rx_answer_file *file);
