/* A transformer layer's kernels, apart from its products. */
#include "model/kernels/cpu/gemm.h"
#include "model/kernels/mask.h"

/* x after dropout, where it is the values of a row from `column` on. */
INLINE vec dropped(vec x, const rx_hashed_dropout *d, size_t row, size_t column)
{
    if (d->rate == 0) return x;
    uvec bits = RX_MASK_COUNTER(d->seeds[row], d->site, (uvec)lane_numbers() + (uint32_t)column);
    return keep(x * (1 / (1 - d->rate)),
                (ivec)RX_MASK_HASH(bits) >= (int32_t)rx_mask_threshold(d->rate));
}

/* 1 over the deviation of a row from its mean. */
INLINE float inverse_deviation(const float *x, size_t count, float mean, float epsilon)
{
    vec squares = {0};
    for (size_t j = 0; j < count; j += LANES) {
        vec centred = keep(load(x + j, count - j) - mean, lane_numbers() < (int32_t)(count - j));
        squares += centred * centred;
    }
    return 1 / sqrtf(total(squares) / (float)count + epsilon);
}

void KERNEL(add_norm)(rx_mat y, rx_mat stream, const rx_norm *norm)
{
    const rx_norm n = *norm;
    for (size_t i = 0, d = y.cols; i < y.rows; i++) {
        float *sum = rx_row(n.sum, i);
        vec all = {0};
        for (size_t j = 0; j < d; j += LANES) {
            vec x = dropped(load(sum + j, d - j), &n.dropout, i, j);
            if (stream.cols) x += load(rx_row(stream, i) + j, d - j);
            store(sum + j, x, d - j);
            all += x;
        }
        float mean = total(all) / (float)d, scale = inverse_deviation(sum, d, mean, n.epsilon);
        for (size_t j = 0; j < d; j += LANES) {
            vec x = (load(sum + j, d - j) - mean) * scale * load(n.gain.data + j, d - j);
            store(rx_row(y, i) + j, n.shift.cols ? x + load(n.shift.data + j, d - j) : x, d - j);
        }
    }
}

void KERNEL(add_norm_back)(rx_mat dstream, rx_mat dgain, rx_mat dshift, rx_mat dy,
                           const rx_norm *norm)
{
    const rx_norm n = *norm;
    for (size_t i = 0, d = dy.cols; i < dy.rows; i++) {
        float *sum = rx_row(n.sum, i), *stream = rx_row(dstream, i);
        vec all = {0}, plain = {0}, weighted = {0};
        for (size_t j = 0; j < d; j += LANES) all += load(sum + j, d - j);
        float mean = total(all) / (float)d, scale = inverse_deviation(sum, d, mean, n.epsilon);
        for (int round = 0; round < 2; round++) { /* the first finds the two means */
            float level = total(plain) / (float)d, tilt = total(weighted) / (float)d;
            for (size_t j = 0; j < d; j += LANES) {
                size_t m = d - j;
                vec normal = (load(sum + j, m) - mean) * scale, slope = load(rx_row(dy, i) + j, m);
                if (!n.sum_goes_on) slope += load(stream + j, m);
                vec dnormal = slope * load(n.gain.data + j, m);
                if (!round) {
                    plain += dnormal;
                    weighted += dnormal * normal;
                    store(dgain.data + j, load(dgain.data + j, m) + slope * normal, m);
                    if (dshift.cols) store(dshift.data + j, load(dshift.data + j, m) + slope, m);
                    continue;
                }
                vec dsum = scale * (dnormal - level - normal * tilt);
                if (n.sum_goes_on) dsum += load(stream + j, m);
                store(stream + j, dsum, m);
                store(sum + j, dropped(dsum, &n.dropout, i, j), m);
            }
        }
    }
}

/* `count` vectors of a row; the last may have only n floats. The gate is so many floats after x, or
 * there is none if that is 0. */
INLINE void gelu(float *y, float *x, size_t gate, size_t n, const int count, const bool slopes)
{
    vec value[ABREAST], density[ABREAST];
    EACH (count) value[i] = load(x + (size_t)i * LANES, n);
    EACH (count) density[i] = value[i] * value[i] * (-LOG2_E / 2);
    powers_of_two(density, count);
    EACH (count) {
        size_t at = (size_t)i * LANES;
        vec v = value[i], factor = gate ? load(x + gate + at, n) : splat(1);
        density[i] *= RX_NORMAL_PEAK;
        vec tail = rx_normal_tail(reciprocal(1 + RX_TAIL_FACTOR * larger(v, -v)), density[i]);
        vec below = tail + keep(1 - 2 * tail, v > 0);
        if (slopes) store(x + at, (below + v * density[i]) * factor, n);
        if (slopes && gate) store(x + gate + at, v * below, n);
        store(y + at, v * below * factor, n);
    }
}

INLINE void gelu_row(float *y, float *x, size_t cols, const bool gated, const bool slopes)
{
    const size_t wide = (size_t)ABREAST * LANES, gate = gated ? cols : 0;
    size_t j = 0;
    for (; j + wide <= cols; j += wide) gelu(y + j, x + j, gate, LANES, ABREAST, slopes);
    for (; j < cols; j += LANES) gelu(y + j, x + j, gate, cols - j, 1, slopes);
}

void KERNEL(gelu)(rx_mat y, rx_mat x, bool slopes)
{
    for (size_t i = 0; i < y.rows; i++)
        if (x.cols != y.cols)
            gelu_row(rx_row(y, i), rx_row(x, i), y.cols, true, slopes);
        else if (slopes)
            gelu_row(rx_row(y, i), rx_row(x, i), y.cols, false, true);
        else
            gelu_row(rx_row(y, i), rx_row(x, i), y.cols, false, false);
}

void KERNEL(gelu_back)(rx_mat x, rx_mat dy)
{
    for (size_t i = 0; i < x.rows; i++)
        for (float *half = rx_row(x, i); half < rx_row(x, i) + x.cols; half += dy.cols)
            for (size_t j = 0, n = dy.cols; j < n; j += LANES)
                store(half + j, load(half + j, n - j) * load(rx_row(dy, i) + j, n - j), n - j);
}

void KERNEL(rotate)(rx_mat x, rx_mat turns, bool back)
{
    const size_t half = turns.cols / 2;
    for (size_t i = 0; i < x.rows; i++)
        for (size_t j = 0; j < half; j += LANES) {
            size_t n = half - j;
            vec cosine = load(rx_row(turns, i) + j, n), sine = load(rx_row(turns, i) + half + j, n);
            if (back) sine = -sine;
            for (float *at = rx_row(x, i) + j; at < rx_row(x, i) + x.cols; at += turns.cols) {
                vec a = load(at, n), b = load(at + half, n);
                store(at, a * cosine - b * sine, n);
                store(at + half, b * cosine + a * sine, n);
            }
        }
}

/* One head of one sequence, all of which stays in the nearest cache. */
typedef struct {
    rx_mat q, k, v, weights;
    rx_mat scores; /* scratch, shaped like the weights */
    float *panels; /* scratch */
    size_t first;  /* of its queries */
    size_t column; /* of its dropout */
} head;

size_t KERNEL(self_attention_scratch)(const rx_self_attention *a)
{
    size_t longest = rx_round_up(a->longest, LANES);
    return longest * (longest + rx_round_up(a->q.cols / a->heads, LANES));
}

INLINE head head_of(const rx_self_attention *a, size_t sequence, size_t h)
{
    const int32_t *queries = a->queries.start + sequence, *keys = a->keys.start + sequence;
    size_t d = a->q.cols / a->heads, first = (size_t)queries[0], count = (size_t)queries[1] - first;
    size_t n = (size_t)(keys[1] - keys[0]), stride = rx_round_up(n, LANES);
    rx_mat scores = {a->scratch, count, n, stride};
    return (head){rx_cols(rx_rows(a->q, first, count), h * d, d),
                  rx_cols(rx_rows(a->k, (size_t)keys[0], n), h * d, d),
                  rx_cols(rx_rows(a->v, (size_t)keys[0], n), h * d, d),
                  a->weights.cols ? rx_cols(rx_rows(a->weights, first, count), h * n, n) : scores,
                  scores,
                  a->scratch + stride * stride,
                  first,
                  h << 16};
}

/* c = a b^T, a b and a^T b, in fp32. b is copied first, so it may be c. */
static void times_transposed(rx_mat c, rx_mat a, rx_mat b, float *room)
{
    rx_product product = product_of(c, a, (rx_panels){room, b.cols, b.rows, RX_FLOATS});
    KERNEL(pack_rows)(product.b, b);
    KERNEL(multiply)(&product);
}

static void times(rx_mat c, rx_mat a, bool transpose_a, rx_mat b, float *room)
{
    rx_product product = product_of(c, transpose_a ? (rx_mat){a.data, a.cols, a.rows, 1} : a,
                                    (rx_panels){room, b.rows, b.cols, RX_FLOATS});
    if (transpose_a) product.a_step = a.stride;
    KERNEL(pack_columns)(product.b, b);
    KERNEL(multiply)(&product);
}

/* Which of the keys from j on a query at that place sees. */
INLINE ivec visible(size_t j, size_t count, int32_t place, int32_t reach)
{
    ivec key = lane_numbers() + (int32_t)j, inside = key < (int32_t)count;
    return reach ? inside & (key >= place - reach) & (key <= place + reach) : inside;
}

/* Turns the scores into weights, and leaves those after dropout in the scores' place. */
static void weigh(const head *h, const rx_self_attention *a)
{
    const float scale = LOG2_E / sqrtf((float)h->q.cols);
    const size_t n = h->scores.cols;
    const rx_hashed_dropout dropout = a->dropout;
    for (size_t i = 0; i < h->scores.rows; i++) {
        float *row = rx_row(h->scores, i);
        int32_t place = a->reach ? a->places[h->first + i] : 0, reach = (int32_t)a->reach;
        vec most = splat(-INFINITY), sums = {0};
        for (size_t j = 0; j < n; j += LANES) {
            ivec seen = visible(j, n, place, reach);
            most = larger(most, keep(load(row + j, n - j), seen) + keep(splat(-INFINITY), ~seen));
        }
        float top = greatest(most);
        for (size_t j = 0; j < n; j += LANES) {
            ivec seen = visible(j, n, place, reach);
            vec x = keep((load(row + j, n - j) - top) * scale, seen);
            powers_of_two(&x, 1);
            sums += x = keep(x, seen);
            store(row + j, x, LANES);
        }
        float share = 1 / total(sums);
        for (size_t j = 0; j < n; j += LANES) {
            vec x = load(row + j, LANES) * share;
            if (a->weights.cols) store(rx_row(h->weights, i) + j, x, n - j);
            store(row + j, dropped(x, &dropout, h->first + i, h->column + j), LANES);
        }
    }
}

void KERNEL(self_attention)(rx_mat y, const rx_self_attention *a)
{
    for (size_t s = 0; s < a->keys.count; s++)
        for (size_t i = 0; i < a->heads; i++) {
            head h = head_of(a, s, i);
            times_transposed(h.scores, h.q, h.k, h.panels);
            weigh(&h, a);
            times(rx_cols(rx_rows(y, h.first, h.q.rows), i * h.q.cols, h.q.cols), h.scores, false,
                  h.v, h.panels);
        }
}

/* The scores come as the gradient of the dropped weights, and leave as their own. The weights are
 * dropped in place. */
static void weigh_back(const head *h, const rx_self_attention *a)
{
    const float scale = 1 / sqrtf((float)h->q.cols);
    const size_t n = h->scores.cols;
    const rx_hashed_dropout dropout = a->dropout;
    for (size_t i = 0; i < h->scores.rows; i++) {
        float *row = rx_row(h->scores, i), *weights = rx_row(h->weights, i);
        vec sums = {0};
        for (size_t j = 0; j < n; j += LANES) {
            vec used = dropped(load(weights + j, n - j), &dropout, h->first + i, h->column + j);
            sums += used * load(row + j, n - j);
        }
        float mean = total(sums);
        for (size_t j = 0; j < n; j += LANES) {
            vec weight = load(weights + j, n - j);
            vec used = dropped(weight, &dropout, h->first + i, h->column + j);
            store(row + j, scale * (used * load(row + j, n - j) - weight * mean), LANES);
            store(weights + j, used, n - j);
        }
    }
}

void KERNEL(self_attention_back)(rx_mat dy, const rx_self_attention *a)
{
    for (size_t s = 0; s < a->keys.count; s++)
        for (size_t i = 0; i < a->heads; i++) {
            head h = head_of(a, s, i);
            rx_mat slope = rx_cols(rx_rows(dy, h.first, h.q.rows), i * h.q.cols, h.q.cols);
            times_transposed(h.scores, slope, h.v, h.panels);
            weigh_back(&h, a);
            times(h.v, h.weights, true, slope, h.panels);
            times(slope, h.scores, false, h.k, h.panels); /* waits here while q is still needed */
            times(h.k, h.scores, true, h.q, h.panels);
            KERNEL(copy)(h.q, slope, RX_SET);
        }
}
