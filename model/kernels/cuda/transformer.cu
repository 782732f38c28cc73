/* A transformer layer's kernels, apart from its products. Attention is in fp32 whatever the
 * precision, with a thread for each of its results. */
#include "model/kernels/cuda/kernel.cuh"
#include "model/kernels/mask.h"

namespace rx
{

RX_DEVICE static float dropped(float x, const rx_hashed_dropout &d, size_t row, size_t column)
{
    if (d.rate == 0) return x;
    uint32_t bits = RX_MASK_COUNTER(d.seeds[row], d.site, (uint32_t)column);
    return RX_MASK_HASH(bits) >= rx_mask_threshold(d.rate) ? x * (1 / (1 - d.rate)) : 0;
}

/* Brings a row's values to mean 0 and variance 1. A lane reads only every WARP-th of them. */
struct Normaliser {
    float mean = 0, scale = 0;

    RX_DEVICE Normaliser(const float *x, size_t count, float epsilon, unsigned lane)
    {
        for (size_t j = lane; j < count; j += WARP) mean += x[j];
        mean = warp_sum(mean) / (float)count;
        float squares = 0;
        for (size_t j = lane; j < count; j += WARP) squares += (x[j] - mean) * (x[j] - mean);
        scale = 1 / sqrtf(warp_sum(squares) / (float)count + epsilon);
    }

    RX_DEVICE float operator()(float x) const
    {
        return (x - mean) * scale;
    }
};

static void add_norm(rx_mat y, rx_mat stream, const rx_norm *norm)
{
    const rx_norm n = *norm;
    each_warp(y.rows, [=] __device__(size_t i, unsigned lane) {
        float *sum = rx_row(n.sum, i);
        for (size_t j = lane; j < y.cols; j += WARP)
            sum[j] = dropped(sum[j], n.dropout, i, j) + (stream.cols ? rx_row(stream, i)[j] : 0);
        const Normaliser normal(sum, y.cols, n.epsilon, lane);
        for (size_t j = lane; j < y.cols; j += WARP)
            rx_row(y, i)[j] =
                normal(sum[j]) * n.gain.data[j] + (n.shift.cols ? n.shift.data[j] : 0);
    });
}

static void add_norm_back(rx_mat dstream, rx_mat dgain, rx_mat dshift, rx_mat dy,
                          const rx_norm *norm)
{
    Visit visit;
    const rx_norm n = *norm;
    const size_t d = dy.cols;
    /* Each row's terms of dgain and of dshift. */
    const rx_mat gains = scratch_matrix(LEFT, dy.rows, d),
                 slopes = scratch_matrix(RIGHT, dy.rows, d);
    each_warp(dy.rows, [=] __device__(size_t i, unsigned lane) {
        float *sum = rx_row(n.sum, i), *stream = rx_row(dstream, i), *slope = rx_row(slopes, i);
        const Normaliser normal(sum, d, n.epsilon, lane);
        float level = 0, tilt = 0;
        for (size_t j = lane; j < d; j += WARP) {
            slope[j] = rx_row(dy, i)[j] + (n.sum_goes_on ? 0 : stream[j]);
            level += slope[j] * n.gain.data[j];
            tilt += (rx_row(gains, i)[j] = slope[j] * normal(sum[j])) * n.gain.data[j];
        }
        level = warp_sum(level) / (float)d;
        tilt = warp_sum(tilt) / (float)d;
        for (size_t j = lane; j < d; j += WARP) {
            float dsum = normal.scale * (slope[j] * n.gain.data[j] - level - normal(sum[j]) * tilt);
            stream[j] = n.sum_goes_on ? stream[j] + dsum : dsum;
            sum[j] = dropped(stream[j], n.dropout, i, j);
        }
    });
    add_rows(dgain, gains);
    if (dshift.cols) add_rows(dshift, slopes);
}

static void gelu(rx_mat y, rx_mat x, bool slopes)
{
    each(y.rows, y.cols, [=] __device__(size_t i, size_t j) {
        float *at = rx_row(x, i) + j, *gate = x.cols == y.cols ? nullptr : at + y.cols;
        float v = *at, factor = gate ? *gate : 1,
              density = RX_NORMAL_PEAK * exponential(-v * v / 2);
        float tail = rx_normal_tail(reciprocal(1 + RX_TAIL_FACTOR * fabsf(v)), density);
        float below = v > 0 ? 1 - tail : tail;
        if (slopes) *at = (below + v * density) * factor;
        if (slopes && gate) *gate = v * below;
        rx_row(y, i)[j] = v * below * factor;
    });
}

static void gelu_back(rx_mat x, rx_mat dy)
{
    each(x.rows, x.cols, [=] __device__(size_t i, size_t j) {
        rx_row(x, i)[j] *= rx_row(dy, i)[j < dy.cols ? j : j - dy.cols];
    });
}

static void rotate(rx_mat x, rx_mat turns, bool back)
{
    const size_t half = turns.cols / 2;
    each(x.rows, x.cols / 2, [=] __device__(size_t i, size_t pair) {
        size_t j = pair % half;
        float *at = rx_row(x, i) + 2 * (pair - j) + j, a = at[0], b = at[half];
        float cosine = rx_row(turns, i)[j], sine = rx_row(turns, i)[half + j] * (back ? -1.0F : 1);
        at[0] = a * cosine - b * sine;
        at[half] = b * cosine + a * sine;
    });
}

/* The rows of one sequence. */
struct Rows {
    size_t first, count;

    RX_DEVICE Rows(rx_ragged all, size_t sequence)
        : first((size_t)all.start[sequence]), count((size_t)all.start[sequence + 1] - first)
    {
    }
};

/* In what follows, a table has a row for each query, in which head h's value for key j of the
 * query's n keys is at h * n + j. */

/* table = each head's products of the rows of `queries` with those of `keys`. */
static void compare(rx_mat table, rx_mat queries, rx_mat keys, const rx_self_attention a)
{
    const size_t d = queries.cols / a.heads;
    each(table.rows, table.cols, [=] __device__(size_t i, size_t column) {
        const Rows own(a.keys, sequence_of(a.queries, i));
        const size_t h = column / own.count;
        if (h >= a.heads) return;
        const float *q = rx_row(queries, i) + h * d;
        const float *k = rx_row(keys, own.first + column % own.count) + h * d;
        float sum = 0;
        for (size_t j = 0; j < d; j += 4) {
            Quad left = load(q + j, d - j), right = load(k + j, d - j);
            RX_FOUR (e) sum += left.at[e] * right.at[e];
        }
        rx_row(table, i)[column] = sum;
    });
}

/* y[query] = the sum over its keys of the table's value times x[key], head by head. */
static void sum_over_keys(rx_mat y, rx_mat table, rx_mat x, const rx_self_attention a)
{
    const size_t d = y.cols / a.heads;
    each(y.rows, y.cols, [=] __device__(size_t i, size_t j) {
        const Rows own(a.keys, sequence_of(a.queries, i));
        const float *weights = rx_row(table, i) + j / d * own.count;
        float sum = 0;
        for (size_t t = 0; t < own.count; t++) sum += weights[t] * rx_row(x, own.first + t)[j];
        rx_row(y, i)[j] = sum;
    });
}

/* y[key] = the sum over its queries of the table's value times x[query], head by head. */
static void sum_over_queries(rx_mat y, rx_mat table, rx_mat x, const rx_self_attention a)
{
    const size_t d = y.cols / a.heads;
    each(y.rows, y.cols, [=] __device__(size_t t, size_t j) {
        const size_t s = sequence_of(a.keys, t);
        const Rows keys(a.keys, s), queries(a.queries, s);
        const size_t column = j / d * keys.count + t - keys.first;
        float sum = 0;
        for (size_t i = queries.first; i < queries.first + queries.count; i++)
            sum += rx_row(table, i)[column] * rx_row(x, i)[j];
        rx_row(y, t)[j] = sum;
    });
}

static size_t self_attention_scratch(const rx_self_attention *)
{
    return 0;
}

static void self_attention(rx_mat y, const rx_self_attention *attention)
{
    Visit visit;
    const rx_self_attention a = *attention;
    const rx_mat scores = scratch_matrix(RESULT, a.q.rows, a.heads * a.longest);
    const size_t d = a.q.cols / a.heads;
    const float scale = 1 / sqrtf((float)d);
    compare(scores, a.q, a.k, a);
    each_warp(a.q.rows * a.heads, [=] __device__(size_t job, unsigned lane) {
        const size_t i = job / a.heads, h = job % a.heads;
        const size_t n = Rows(a.keys, sequence_of(a.queries, i)).count;
        const size_t place = a.reach ? (size_t)a.places[i] : 0;
        float *row = rx_row(scores, i) + h * n;
        for (size_t j = lane; j < n; j += WARP) {
            bool hidden = a.reach && (j + a.reach < place || j > place + a.reach);
            row[j] = hidden ? -INFINITY : scale * row[j];
        }
        warp_softmax(row, n, 1, lane);
        for (size_t j = lane; j < n; j += WARP) {
            if (a.weights.cols) rx_row(a.weights, i)[h * n + j] = row[j];
            row[j] = dropped(row[j], a.dropout, i, (h << 16) + j);
        }
    });
    sum_over_keys(y, scores, a.v, a);
}

static void self_attention_back(rx_mat dy, const rx_self_attention *attention)
{
    Visit visit;
    const rx_self_attention a = *attention;
    const rx_mat slopes = scratch_matrix(RESULT, a.q.rows, a.heads * a.longest);
    const rx_mat dq = scratch_matrix(LEFT, a.q.rows, a.q.cols);
    const size_t d = a.q.cols / a.heads;
    const float scale = 1 / sqrtf((float)d);
    compare(slopes, dy, a.v, a);
    /* From the gradient of the dropped weights to that of the scores; the weights are dropped. */
    each_warp(a.q.rows * a.heads, [=] __device__(size_t job, unsigned lane) {
        const size_t i = job / a.heads, h = job % a.heads;
        const size_t n = Rows(a.keys, sequence_of(a.queries, i)).count;
        float *slope = rx_row(slopes, i) + h * n, *weight = rx_row(a.weights, i) + h * n, mean = 0;
        for (size_t j = lane; j < n; j += WARP)
            mean += slope[j] *= dropped(weight[j], a.dropout, i, (h << 16) + j);
        mean = warp_sum(mean);
        for (size_t j = lane; j < n; j += WARP) {
            slope[j] = scale * (slope[j] - weight[j] * mean);
            weight[j] = dropped(weight[j], a.dropout, i, (h << 16) + j);
        }
    });
    sum_over_queries(a.v, a.weights, dy, a);
    sum_over_keys(dq, slopes, a.k, a);
    sum_over_queries(a.k, slopes, a.q, a);
    copy_rows(a.q, dq, RX_SET);
}

void fill_transformer(rx_kernels *k)
{
    k->add_norm = add_norm;
    k->add_norm_back = add_norm_back;
    k->gelu = gelu;
    k->gelu_back = gelu_back;
    k->rotate = rotate;
    k->self_attention_scratch = self_attention_scratch;
    k->self_attention = self_attention;
    k->self_attention_back = self_attention_back;
}

} // namespace rx
