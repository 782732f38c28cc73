/* Scoring and pooling tokens, and the losses, which share the softmax. */
#include "model/kernels/cpu/cpu.h"

void KERNEL(tanh_scores)(rx_mat scores, rx_mat x, rx_mat v)
{
    for (size_t i = 0; i < x.rows; i++) {
        float *row = rx_row(x, i);
        for (size_t j = 0; j < x.cols; j += LANES)
            store(row + j, tangent(load(row + j, x.cols - j)), x.cols - j);
        *rx_row(scores, i) = dot(row, v.data, x.cols);
    }
}

void KERNEL(tanh_scores_back)(rx_mat x, rx_mat dv, rx_mat dscores, rx_mat v)
{
    for (size_t i = 0; i < x.rows; i++) {
        float *row = rx_row(x, i), dscore = *rx_row(dscores, i);
        axpy(dv.data, row, dscore, x.cols, true);
        for (size_t j = 0; j < x.cols; j += LANES) {
            size_t n = x.cols - j;
            vec y = load(row + j, n);
            store(row + j, dscore * load(v.data + j, n) * (1 - y * y), n);
        }
    }
}

/* Makes x a softmax that sums to `sum`, and returns the logarithm of its denominator. */
static float softmax(float *x, size_t n, float sum)
{
    float most = x[0];
    for (size_t j = 1; j < n; j++) most = x[j] > most ? x[j] : most;
    vec sums = {0};
    for (size_t j = 0; j < n; j += LANES) {
        ivec inside = lane_numbers() < (int32_t)(n - j);
        vec power = keep(exponential(keep(load(x + j, n - j) - most, inside)), inside);
        store(x + j, power, n - j);
        sums += power;
    }
    axpy(x, x, sum / total(sums), n, false);
    return most + logf(total(sums));
}

void KERNEL(softmax)(rx_mat scores, rx_ragged tokens, bool to_length)
{
    assert(scores.stride == 1);
    for (size_t s = 0; s < tokens.count; s++) {
        size_t n = (size_t)(tokens.start[s + 1] - tokens.start[s]);
        softmax(scores.data + tokens.start[s], n, to_length ? (float)n : 1);
    }
}

void KERNEL(softmax_back)(rx_mat dweights, rx_mat weights, rx_ragged tokens, bool to_length)
{
    assert(weights.stride == 1 && dweights.stride == 1);
    for (size_t s = 0; s < tokens.count; s++) {
        size_t n = (size_t)(tokens.start[s + 1] - tokens.start[s]);
        float *d = dweights.data + tokens.start[s];
        const float *w = weights.data + tokens.start[s];
        float mean = dot(d, w, n) / (to_length ? (float)n : 1);
        for (size_t t = 0; t < n; t++) d[t] = w[t] * (d[t] - mean);
    }
}

void KERNEL(pool)(rx_mat y, rx_mat x, rx_mat weights, rx_ragged tokens)
{
    KERNEL(zero)(y);
    for (size_t s = 0; s < tokens.count; s++)
        for (size_t t = (size_t)tokens.start[s]; t < (size_t)tokens.start[s + 1]; t++)
            if (*rx_row(weights, t) != 0)
                axpy(rx_row(y, s), rx_row(x, t), *rx_row(weights, t), x.cols, true);
}

void KERNEL(pool_back)(rx_mat dx, rx_mat dy, rx_mat weights, rx_ragged tokens)
{
    for (size_t s = 0; s < tokens.count; s++)
        for (size_t t = (size_t)tokens.start[s]; t < (size_t)tokens.start[s + 1]; t++)
            if (*rx_row(weights, t) != 0)
                axpy(rx_row(dx, t), rx_row(dy, s), *rx_row(weights, t), dx.cols, true);
}

void KERNEL(pool_back_weights)(rx_mat dweights, rx_mat dy, rx_mat x, rx_ragged tokens)
{
    for (size_t s = 0; s < tokens.count; s++)
        for (size_t t = (size_t)tokens.start[s]; t < (size_t)tokens.start[s + 1]; t++)
            *rx_row(dweights, t) = dot(rx_row(dy, s), rx_row(x, t), x.cols);
}

void KERNEL(softmax_rows)(rx_mat y)
{
    for (size_t i = 0; i < y.rows; i++) softmax(rx_row(y, i), y.cols, 1);
}

void KERNEL(cross_entropy)(rx_mat loss, rx_mat y, rx_mat targets, float scale)
{
    for (size_t i = 0; i < y.rows; i++) {
        float *row = rx_row(y, i), right = dot(row, rx_row(targets, i), y.cols);
        *rx_row(loss, i) = scale * (softmax(row, y.cols, scale) - right);
        axpy(row, rx_row(targets, i), -scale, y.cols, true);
    }
}

void KERNEL(margin_loss)(rx_mat loss, rx_mat y, rx_mat targets, float scale)
{
    for (size_t i = 0; i < y.rows; i++) {
        float *row = rx_row(y, i), sum = 0;
        for (size_t j = 0; j < y.cols; j++)
            sum += rx_margin(row + j, rx_row(targets, i)[j] != 0, scale);
        *rx_row(loss, i) = scale * sum;
    }
}

void KERNEL(sigmoid_rows)(rx_mat y)
{
    for (size_t i = 0; i < y.rows; i++)
        for (size_t j = 0; j < y.cols; j += LANES) {
            vec x = load(rx_row(y, i) + j, y.cols - j);
            activate(&x, 1, 0);
            store(rx_row(y, i) + j, x, y.cols - j);
        }
}

/* The loss of a logit x is max(x, 0) - target x - log sigmoid(|x|). A lane multiplies up to 32 of
 * those sigmoids, none under a half, before one logarithm is taken. */
void KERNEL(sigmoid_loss)(rx_mat loss, rx_mat y, rx_mat targets, float scale)
{
    for (size_t i = 0; i < y.rows; i++) {
        float sum = 0;
        for (size_t left = 0; left < y.cols; left += (size_t)32 * LANES) {
            vec linear = {0}, product = splat(1);
            for (size_t j = left; j < rx_min(y.cols, left + (size_t)32 * LANES); j += LANES) {
                size_t n = y.cols - j;
                vec x = load(rx_row(y, i) + j, n), target = load(rx_row(targets, i) + j, n), p = x;
                activate(&p, 1, 0);
                linear += larger((vec){0}, x) - target * x;
                product *= larger(p, 1 - p);
                store(rx_row(y, i) + j, scale * (p - target), n);
            }
            double all = 1;
            for (size_t lane = 0; lane < rx_min(LANES, y.cols); lane++) all *= product[lane];
            size_t count = rx_min(y.cols - left, (size_t)32 * LANES); /* unused lanes gave halves */
            size_t unused = y.cols > LANES ? rx_round_up(count, LANES) - count : 0;
            sum += total(linear) - (float)log(ldexp(all, (int)unused));
        }
        *rx_row(loss, i) = scale * sum;
    }
}
