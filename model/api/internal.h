/* model/api/internal.h: what the files of the library's interface share. */
#pragma once

#include "model/api/public.h"
#include "model/predict/predictor.h"

enum { SHELVES = 4, MOST_IDLE = 64 };

struct relix_model {
    rx_options options;
    rx_predictor predictor;
    size_t threads;
    char *description;
    /* By level and attention, which a stream fixes when it is made. There is no lock, so a fork
     * cannot inherit one that is held. */
    _Atomic(struct rx_api_worker *) idle[SHELVES][MOST_IDLE];
};

/* Call before any threads are started, so that the caller's process can still fork. */
void rx_prepare_for_forks(void);

/* `options` are names and values in turn, and then NULL; or NULL. */
rx_status rx_set_public_options(rx_options *set, const char *const *options, rx_error *err);
