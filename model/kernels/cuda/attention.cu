/* Scoring and pooling tokens, and the losses, which share the softmax. */
#include "model/kernels/cuda/kernel.cuh"

namespace rx
{

static void tanh_scores(rx_mat scores, rx_mat x, rx_mat v)
{
    each_warp(x.rows, [=] __device__(size_t i, unsigned lane) {
        float *row = rx_row(x, i), sum = 0;
        for (size_t j = lane; j < x.cols; j += WARP) sum += (row[j] = tangent(row[j])) * v.data[j];
        sum = warp_sum(sum);
        if (!lane) *rx_row(scores, i) = sum;
    });
}

static void tanh_scores_back(rx_mat x, rx_mat dv, rx_mat dscores, rx_mat v)
{
    add_rows(dv, x, dscores);
    each(x.rows, x.cols, [=] __device__(size_t i, size_t j) {
        float *y = rx_row(x, i) + j;
        *y = *rx_row(dscores, i) * v.data[j] * (1 - *y * *y);
    });
}

static void softmax(rx_mat scores, rx_ragged tokens, bool to_length)
{
    each_warp(tokens.count, [=] __device__(size_t s, unsigned lane) {
        size_t n = (size_t)(tokens.start[s + 1] - tokens.start[s]);
        warp_softmax(scores.data + tokens.start[s], n, to_length ? (float)n : 1, lane);
    });
}

static void softmax_back(rx_mat dweights, rx_mat weights, rx_ragged tokens, bool to_length)
{
    each_warp(tokens.count, [=] __device__(size_t s, unsigned lane) {
        size_t first = (size_t)tokens.start[s], n = (size_t)tokens.start[s + 1] - first;
        float *d = dweights.data + first, *w = weights.data + first;
        float mean = warp_dot(d, w, n, lane) / (to_length ? (float)n : 1);
        for (size_t t = lane; t < n; t += WARP) d[t] = w[t] * (d[t] - mean);
    });
}

static void pool(rx_mat y, rx_mat x, rx_mat weights, rx_ragged tokens)
{
    each(y.rows, y.cols, [=] __device__(size_t s, size_t j) {
        float sum = 0;
#pragma unroll 8
        for (size_t t = (size_t)tokens.start[s]; t < (size_t)tokens.start[s + 1]; t++)
            sum += *rx_row(weights, t) * rx_row(x, t)[j];
        rx_row(y, s)[j] = sum;
    });
}

static void pool_back(rx_mat dx, rx_mat dy, rx_mat weights, rx_ragged tokens)
{
    each_warp(tokens.rows, [=] __device__(size_t t, unsigned lane) {
        float weight = *rx_row(weights, t);
        if (weight == 0) return;
        const float *from = rx_row(dy, sequence_of(tokens, t));
        for (size_t j = (size_t)4 * lane; j < dx.cols; j += (size_t)4 * WARP)
            store(rx_row(dx, t) + j, plus({}, weight, load(from + j, dx.cols - j)), dx.cols - j,
                  RX_ADD);
    });
}

static void pool_back_weights(rx_mat dweights, rx_mat dy, rx_mat x, rx_ragged tokens)
{
    each_warp(tokens.rows, [=] __device__(size_t t, unsigned lane) {
        float slope = warp_dot(rx_row(dy, sequence_of(tokens, t)), rx_row(x, t), x.cols, lane);
        if (!lane) *rx_row(dweights, t) = slope;
    });
}

static void tanh_max(rx_mat y, rx_mat where, rx_mat x, const int32_t *start)
{
    each(y.rows, y.cols, [=] __device__(size_t i, size_t j) {
        float most = start[i] < start[i + 1] ? -INFINITY : 0;
        int32_t best = 0;
        for (int32_t t = start[i]; t < start[i + 1]; t++) {
            float value = rx_row(x, (size_t)t)[j];
            if (!(value <= most)) most = value, best = t - start[i];
        }
        rx_row(y, i)[j] = tangent(most);
        rx_row(where, i)[j] = (float)best;
    });
}

static void tanh_max_back(rx_mat x, rx_mat dy, rx_mat where, const int32_t *start)
{
    each(dy.rows, dy.cols, [=] __device__(size_t i, size_t j) {
        int32_t best = start[i] + (int32_t)rx_row(where, i)[j];
        for (int32_t t = start[i]; t < start[i + 1]; t++) {
            float *value = rx_row(x, (size_t)t) + j, y = t == best ? tangent(*value) : 1;
            *value = rx_row(dy, i)[j] * (1 - y * y);
        }
    });
}

static void range_max(rx_mat y, rx_mat where, rx_mat x, const int32_t *ranges, rx_write write)
{
    each(y.rows, y.cols, [=] __device__(size_t i, size_t j) {
        const int32_t first = ranges[2 * i], end = ranges[2 * i + 1];
        float most = first < end ? -INFINITY : 0;
        int32_t best = 0;
        for (int32_t t = first; t < end; t++) {
            float value = rx_row(x, (size_t)t)[j];
            if (!(value <= most)) most = value, best = t;
        }
        rx_row(y, i)[j] = write == RX_ADD ? rx_row(y, i)[j] + most : most;
        if (where.cols) rx_row(where, i)[j] = (float)best;
    });
}

/* A warp owns a row of dx. It finds the first and the last range that hold the row, which are
 * seldom far apart, and adds up those between in order. */
static void range_max_back(rx_mat dx, rx_mat dy, rx_mat where, const int32_t *ranges)
{
    each_warp(dx.rows, [=] __device__(size_t t, unsigned lane) {
        auto holds = [&](size_t i) {
            return (size_t)ranges[2 * i] <= t && t < (size_t)ranges[2 * i + 1];
        };
        size_t first = dy.rows, end = 0;
        for (size_t i = lane; i < dy.rows; i += WARP)
            if (holds(i)) first = rx_min(first, i), end = i + 1;
        for (unsigned half = WARP / 2; half; half /= 2) {
            first = rx_min(first, from_lane(first, lane ^ half));
            end = rx_max(end, from_lane(end, lane ^ half));
        }
        for (size_t i = first; i < end; i++)
            for (size_t j = lane; j < dx.cols && holds(i); j += WARP)
                if (rx_row(where, i)[j] == (float)t) rx_row(dx, t)[j] += rx_row(dy, i)[j];
    });
}

static void softmax_rows(rx_mat y)
{
    each_warp(y.rows, [=] __device__(size_t i, unsigned lane) {
        warp_softmax(rx_row(y, i), y.cols, 1, lane);
    });
}

static void cross_entropy(rx_mat loss, rx_mat y, rx_mat targets, float scale)
{
    each_warp(y.rows, [=] __device__(size_t i, unsigned lane) {
        float *row = rx_row(y, i), right = warp_dot(row, rx_row(targets, i), y.cols, lane);
        float all = warp_softmax(row, y.cols, scale, lane);
        for (size_t j = lane; j < y.cols; j += WARP) row[j] -= scale * rx_row(targets, i)[j];
        if (!lane) *rx_row(loss, i) = scale * (all - right);
    });
}

static void margin_loss(rx_mat loss, rx_mat y, rx_mat targets, float scale)
{
    each_warp(y.rows, [=] __device__(size_t i, unsigned lane) {
        float sum = 0;
        for (size_t j = lane; j < y.cols; j += WARP)
            sum += rx_margin(rx_row(y, i) + j, rx_row(targets, i)[j] != 0, scale);
        sum = warp_sum(sum);
        if (!lane) *rx_row(loss, i) = scale * sum;
    });
}

static void sigmoid_rows(rx_mat y)
{
    each(y.rows, y.cols,
         [=] __device__(size_t i, size_t j) { rx_row(y, i)[j] = logistic(rx_row(y, i)[j]); });
}

static void sigmoid_loss(rx_mat loss, rx_mat y, rx_mat targets, float scale)
{
    each_warp(y.rows, [=] __device__(size_t i, unsigned lane) {
        float sum = 0;
        for (size_t j = lane; j < y.cols; j += WARP) {
            float x = rx_row(y, i)[j], target = rx_row(targets, i)[j];
            sum += fmaxf(x, 0) - target * x + log1pf(exponential(-fabsf(x)));
            rx_row(y, i)[j] = scale * (logistic(x) - target);
        }
        sum = warp_sum(sum);
        if (!lane) *rx_row(loss, i) = scale * sum;
    });
}

void fill_attention(rx_kernels *k)
{
    k->tanh_scores = tanh_scores;
    k->tanh_scores_back = tanh_scores_back;
    k->softmax = softmax;
    k->softmax_back = softmax_back;
    k->pool = pool;
    k->pool_back = pool_back;
    k->pool_back_weights = pool_back_weights;
    k->tanh_max = tanh_max;
    k->tanh_max_back = tanh_max_back;
    k->range_max = range_max;
    k->range_max_back = range_max_back;
    k->softmax_rows = softmax_rows;
    k->cross_entropy = cross_entropy;
    k->margin_loss = margin_loss;
    k->sigmoid_rows = sigmoid_rows;
    k->sigmoid_loss = sigmoid_loss;
}

} // namespace rx
