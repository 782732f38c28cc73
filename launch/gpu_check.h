/* launch/gpu_check.h: train a small model for a few steps on the GPUs and on the CPUs, and compare.
 *
 * This runs `relix train` itself, so it covers the kernels, cuBLAS, graphs and the exchange between
 * the ranks. Each rank writes the demo's corpus to a temporary folder of its own. */
#pragma once

#include "comm/devices.h"
#include "model/options.h"

typedef struct {
    double difference; /* the largest relative one, of any step's loss or its gradient's norm */
    double gpu_seconds, cpu_seconds; /* of the fastest step */
    bool nccl;
} rx_gpu_findings;

/* Collective, with the same status on every rank. It is a failure if the difference is more than
 * rounding explains. Only the first rank gets the findings. */
rx_status rx_check_gpu(rx_gpu_findings *out, const rx_place_options *place, rx_gpu_link link,
                       rx_group *world, rx_error *err);
