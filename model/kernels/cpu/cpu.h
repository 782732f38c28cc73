/* model/kernels/cpu/cpu.h: the CPU kernels of one instruction set, typed by their table entries. */
#pragma once

#include "base/array.h"
#include "model/kernels/cpu/vec.h"
#include "model/kernels/kernels.h"

typedef vec rx_real;
#include "model/kernels/formulas.h"

#define RX_JOIN_(name, isa) rx_##name##_##isa
#define RX_JOIN(name, isa) RX_JOIN_(name, isa)
#define KERNEL(name) RX_JOIN(name, RX_ISA)

// clang-format off
#define RX_CPU_KERNELS(X) \
    X(packed_size) X(pack_forward) X(pack_backward) X(project) X(project_part) X(project_back) \
    X(outer_scratch) X(add_outer) X(operands_size) X(pack_operands) X(multiply_operands) \
    X(zero) X(copy) X(gather) X(scatter_add) X(dropout) X(row_dot) X(scale_rows) \
    X(lstm) X(lstm_back) \
    X(tanh_scores) X(tanh_scores_back) X(softmax) X(softmax_back) X(pool) X(pool_back) \
    X(pool_back_weights) \
    X(tanh_max) X(tanh_max_back) X(range_max) X(range_max_back) \
    X(add_norm) X(add_norm_back) X(gelu) X(gelu_back) X(rotate) \
    X(self_attention_scratch) X(self_attention) X(self_attention_back) \
    X(route_scratch) X(route) X(route_back) \
    X(softmax_rows) X(cross_entropy) X(margin_loss) X(sigmoid_rows) X(sigmoid_loss) \
    X(crf_scratch) X(crf_loss) X(crf_decode) \
    X(distances) X(rank_loss) X(unit_rows) \
    X(sum_squares) X(update)
// clang-format on

#define DECLARE(name) __typeof__(*((rx_kernels *)0)->name) KERNEL(name);
RX_CPU_KERNELS(DECLARE)
#undef DECLARE
