/* trainer/run/progress.h: tell the user how far a run is, on standard error. Use from one thread.
 */
#pragma once

#include "trainer/run/schedule.h"

typedef enum { RX_SHOW_AUTO, RX_SHOW_BAR, RX_SHOW_LINES, RX_SHOW_NONE } rx_progress_style;

typedef struct {
    rx_progress_style style; /* never RX_SHOW_AUTO */
    char label[32];          /* starts each line */
    size_t epochs, epoch_steps, last_step;
    rx_position from; /* where this launch began */
    double began, shown;
    bool bar_drawn;
} rx_progress;

/* The run goes from `at` to `last_step`. `label` may be empty. */
void rx_progress_start(rx_progress *progress, rx_progress_style style, const char *label,
                       const rx_schedule *schedule, const rx_position *at, size_t last_step);

/* After each step. Redraws the bar ten times a second, or writes a line twice a minute. */
void rx_progress_step(rx_progress *progress, const rx_position *at, double loss);

/* After each epoch, with the name of its dev score, or NULL without one. */
void rx_progress_epoch(rx_progress *progress, const rx_position *at, double loss,
                       const char *score_name);

/* Wipes the bar, before anything else is printed. */
void rx_progress_clear(rx_progress *progress);
