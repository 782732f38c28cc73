/* model/chunk.h: take a few hundred sentences through a tagger, a relation model, or both. */
#pragma once

#include "model/panel.h"

typedef struct {
    rx_sentence *sentences;   /* one that a member cannot read has its `error` set */
    const rx_sentence *given; /* the same before a tagger replaced their mentions */
    size_t n_sentences, rejected;
    /* For each pair of each good sentence in turn. */
    size_t n_examples;
    float *marks, **attention;

    rx_bytes product; /* what its owner made of it, or else the marks */
    rx_arena arena;
} rx_chunk;

/* For one thread at a time. `relations` has no panel if the model is itself a tagger, and `taggers`
 * has none if the mentions are given. */
typedef struct {
    rx_panel_engines taggers, relations;
    void (*tick)(void); /* as in rx_work */
    bool attention;
} rx_crew;

/* Keeps `tick` and `attention`. Free it after a failure too. */
rx_status rx_crew_init(rx_crew *crew, const rx_panel *panel, size_t threads, size_t cache_bytes,
                       rx_error *err);
void rx_crew_free(rx_crew *crew);

/* Given the sentences, rejects those that the relation model cannot read, and counts. */
rx_status rx_chunk_check(rx_chunk *chunk, const rx_panel *panel, rx_error *err);

/* Given the sentences, tags, checks and marks them. */
rx_status rx_chunk_compute(rx_chunk *chunk, rx_crew *crew, rx_error *err);

/* The same for a frame of DATA that is read by sentence. It resets the chunk first, and fails if a
 * sentence cannot be used. */
rx_status rx_chunk_compute_frame(rx_chunk *chunk, rx_crew *crew, const rx_dataset *data,
                                 rx_split split, size_t index, rx_error *err);

/* Empties the chunk, and keeps its memory. */
void rx_chunk_reset(rx_chunk *chunk);

/* Makes the chunk's product whatever `print` writes. */
rx_status rx_chunk_print(rx_chunk *chunk,
                         rx_status (*print)(FILE *, const void *, rx_chunk *, rx_error *),
                         const void *context, rx_error *err);
