/* trainer/step/instances.h: turn a batch into instances, each one sentence and the classes to learn
 * from it.
 *
 * A unit's targets are its relations, or the negative label if it has none. A softmax model has
 * an instance for each, and any other learns them all in one. Where a bag has several
 * sentences, an instance takes the one that scores its targets highest, the earliest of equals,
 * unless the model attends to them all. A model of two pairs is shown a pair's partner
 * (model/predict/pair_assignment.h) half of the time, and then learns the targets of both. */
#pragma once

#include "comm/group.h"
#include "model/runtime/executor.h"
#include "trainer/step/global_batch.h"

typedef struct {
    const rx_frame *frame;
    uint32_t example;
    uint32_t choices;           /* it may become any of so many examples, from `example` on */
    uint32_t target, n_targets; /* in rx_instances.targets */
    uint32_t candidate, merit;  /* where its choices, and their merits, start */
    uint32_t others;            /* the examples after it that are attended to as well */
    bool coupled;
    bool same_text; /* as the instance before it, with which it shares a pass of the encoder */
    uint64_t key, text_key;
    const rx_sentence *unpacked; /* NULL unless it was read ahead */
} rx_instance;

/* Starts zeroed, and keeps its memory from step to step. */
typedef struct {
    RX_ARRAY(rx_instance) all, candidates;
    RX_ARRAY(uint32_t) targets;
    RX_ARRAY(float) merits, scores;
    size_t sentences;
    const rx_affixes *affixes; /* the model's if it finds mentions, and otherwise NULL */
    rx_arena unpacked;

    /* This rank's share of the list that was dealt last. */
    const rx_instance *dealt;
    RX_ARRAY(uint32_t) mine, tokens, order, hands, costs;
    RX_ARRAY(bool) same_text;
    RX_ARRAY(uint64_t) loads;
} rx_instances;

/* `key` decides the step's dropout. */
rx_status rx_instances_build(rx_instances *l, const rx_global_batch *batch, const rx_model *model,
                             uint64_t key, rx_error *err);

/* Optional, after building, and on any one thread. Unpacks the sentences that this rank will
 * compute first: its share of the candidates, or if there are none, of the instances. */
rx_status rx_instances_read_ahead(rx_instances *l, const rx_group *group, rx_error *err);

/* Bag selection, in two halves. Between them, sum l->merits over the ranks. */
rx_status rx_instances_score(rx_instances *l, rx_executor *executor, const rx_model *model,
                             const rx_group *group, rx_error *err);
void rx_instances_choose(rx_instances *l);

/* This rank's share of the instances, balanced by tokens. It borrows from `l`. */
rx_status rx_instances_share(rx_instances *l, rx_work *work, const rx_group *group, rx_error *err);

void rx_instances_free(rx_instances *l);
