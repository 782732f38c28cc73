/* model/layers/linear.h: y = x w^T + b, with N rows, I inputs and O outputs. */
#pragma once

#include "model/runtime/parameters.h"
#include "model/runtime/pass.h"

typedef rx_packed rx_linear;

/* Weights and bias start within 1 / sqrt(fan) of zero. With no inputs the layer is absent. */
void rx_linear_declare(rx_linear *l, rx_params *p, const char *name, size_t outputs, size_t inputs,
                       bool bias, size_t fan);

/* A layer whose outputs stand for classes, types or tags, as `rows` says. */
void rx_output_layer_declare(rx_linear *l, rx_params *p, const char *name, size_t outputs,
                             size_t inputs, rx_axis rows, rx_initial weights, rx_initial bias);

/* The usual one: an output for each class, with Xavier's initial weights. */
void rx_classifier_declare(rx_linear *l, rx_params *p, size_t classes, size_t inputs);

/* Returns y[N,O]. */
rx_mat rx_linear_forward(rx_pass *pass, const rx_linear *l, rx_mat x);

/* Accumulates the weights' gradient alone. A deferred layer only notes its operands in the pass. */
void rx_linear_learn(rx_pass *pass, const rx_linear *l, rx_mat dy, rx_mat x);

/* The same, and overwrites dx[N,I], which may be x. */
void rx_linear_backward(rx_pass *pass, const rx_linear *l, rx_mat dx, rx_mat dy, rx_mat x);
