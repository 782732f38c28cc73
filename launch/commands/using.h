/* launch/commands/using.h: what predict and eval have in common: the models, and where and how to
 * run them.
 */
#pragma once

#include "launch/command.h"
#include "model/predict/predictor.h"
#include "trainer/eval/evaluate.h"

#define RX_USING_OPTIONS(X) \
    X(choice, level, "model", "sentence|bag|model", \
      "Answer for each sentence, or each entity pair") \
    X(text, context, "", "FILE", "The input's contextual vectors, as from 'relix embed'")

typedef struct {
    RX_USING_OPTIONS(RX_OPTION_FIELD)
    rx_reader_options reading;
    rx_predictor predictor;
    rx_evaluation how;
} rx_using;

/* Adds the shared options to the command's own, and reads the command line. */
rx_status rx_using_parse(rx_using *u, rx_call *call, rx_error *err);

/* Collective. Loads the models that the first `count` arguments name, and sets u->how. The caller
 * frees u->predictor, also after a failure. */
rx_status rx_using_load(rx_using *u, const rx_call *call, size_t count, rx_error *err);
