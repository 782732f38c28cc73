/* launch/using.h: what predict and eval have in common: the models, and where and how to run them.
 */
#pragma once

#include "launch/command.h"
#include "model/couples.h"
#include "model/members.h"
#include "trainer/evaluate.h"

#define RX_USING_OPTIONS(X) \
    X(choice, level, "model", "sentence|bag|model", \
      "Answer for each sentence, or each entity pair") \
    X(text, tagger, "", "MODEL", "Find the mentions with this tagger, in place of any given") \
    X(text, context, "", "FILE", "The input's contextual vectors, as from 'relix embed'")

typedef struct {
    RX_USING_OPTIONS(RX_OPTION_FIELD)
    rx_reader_options reading;
    rx_place_options place;
    rx_assigner assigner;
    rx_members members, tagger_members;
    rx_panel taggers;
    bool tags; /* the mentions are found, and not given */
    rx_evaluation how;
} rx_using;

/* Adds the shared options to the command's own, and reads the command line. */
rx_status rx_using_parse(rx_using *u, rx_call *call, rx_error *err);

/* Collective. Loads the models that the first `count` arguments name, and sets u->how. */
rx_status rx_using_load(rx_using *u, const rx_call *call, size_t count, rx_error *err);

/* Call it after a failed load too. */
void rx_using_free(rx_using *u);
