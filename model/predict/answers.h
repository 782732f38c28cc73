/* model/predict/answers.h: a stream's batches as the JSON Lines that `relix predict` writes. */
#pragma once

#include "model/predict/bags.h"
#include "model/predict/stream.h"

#define RX_ANSWER_OPTIONS(X) \
    X(flag, per_record, "false", "", \
      "Write one line for each record, with its entities and pairs") \
    X(flag, scores, "false", "", "Add every label's score") \
    X(flag, attention, "false", "", "Add the tokens and their attention weights")

typedef struct {
    RX_ANSWER_OPTIONS(RX_OPTION_FIELD)
} rx_answer_options;

extern const rx_option rx_answer_option_table[];

typedef struct {
    const rx_ensemble *ensemble;
    rx_answer_options options;
    rx_level level;
    const char *input; /* its name, for messages */
    FILE *out;
} rx_answer_request;

/* Starts zeroed but for the request. */
typedef struct {
    rx_answer_request request;
    bool any_line; /* has been written, or is waiting */
    rx_bags bags;
    RX_ARRAY(struct rx_bag_note) notes; /* by bag */
    rx_arena memory;
} rx_answers;

/* Completes the options of the stream that will serve these answers. Fails if the model cannot give
 * what is asked. */
rx_status rx_answers_connect(rx_answers *answers, rx_stream_options *stream, rx_error *err);

/* The sink for that stream. It writes what is final; a bag's line must wait for the input's end. */
rx_sink rx_answers_sink(rx_answers *answers);

/* Writes the bags that are waiting. */
rx_status rx_answers_finish(rx_answers *answers, rx_error *err);

void rx_answers_free(rx_answers *answers);

/* A score as answers show it, to seven digits. */
json_object *rx_score_json(float score);
