/* trainer/run/run.h: all that one training run is given. */
#pragma once

#include "comm/devices.h"
#include "trainer/run/progress.h"
#include "trainer/run/recipe.h"

typedef enum { RX_EXCHANGE_BF16, RX_EXCHANGE_FP32 } rx_exchange_format;

/* These may differ between the launches of one run, except for the seed. */
#define RX_RUN_OPTIONS(X) \
    X(count, seed, "1", "0..4294967295", "Decides initial weights, data order and dropout") \
    X(count, steps, "0", "0..1e15", "End after this step, with its weights; 0 for no limit") \
    X(seconds, max_time, "0", "0..1e9", "Checkpoint and exit 75 after this long; 0 for no limit") \
    X(seconds, checkpoint_every, "10m", "0..1e9", "Also between epochs; 0 for never") \
    X(choice, exchange, "bf16", "bf16|fp32", "The numbers that hosts send each other") \
    X(count, log_every, "100", "0..1e15", "Steps between lines of log.jsonl; 0 for epochs only") \
    RX_GPU_LINK_OPTION(X) \
    X(choice, progress, "auto", "auto|bar|lines|none", "How to show progress")

typedef struct {
    RX_RUN_OPTIONS(RX_OPTION_FIELD)
} rx_run_options;

/* Everything is borrowed. */
typedef struct {
    const char *folder; /* only the group's first rank needs to reach it */
    const char *label;  /* starts each line of progress; may be empty */
    const rx_recipe *recipe;
    rx_run_options options;
    json_object *config; /* for config.json */
    const rx_dataset *data;
    rx_sampling sampling;
    rx_sampler *sampler;
    size_t fold;          /* from 1, if it is a member of a cross-validation */
    const rx_model *init; /* or NULL */
    const rx_kernels *kernels;
    size_t threads;
    double launched; /* by rx_now */
} rx_run;
