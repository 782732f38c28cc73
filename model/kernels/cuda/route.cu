/* Dynamic routing without the votes (see parents.h), all iterations of a sentence in one block.
 *
 * Each iteration first gives every child a thread, to normalise its softmax, and then every parent
 * a warp, to sum over the children. Logits are computed twice rather than stored, so the memory
 * does not grow with children times parents. */
#include "model/kernels/cuda/kernel.cuh"
#include "model/kernels/parents.h"

namespace rx
{

constexpr unsigned ROUTERS = 512, USUAL = 8;

/* With SIZE 0 the capsules' size is not a constant, and their values are not in registers. */
template <unsigned SIZE> struct Router {
    static constexpr unsigned MOST = (SIZE ? SIZE : (unsigned)RX_LARGEST_CAPSULE) + 1;
    enum { SHIFT, WEIGHT, MEAN, STATISTICS };

    rx_routing r;
    size_t channels, table;
    /* A column for each child. The first two have its values, and then its activation |u|. */
    rx_mat u, du, statistics;
    /* A row for each sentence: the pulls of each iteration, dpull and dsums; then dw and db. */
    rx_mat tables, slopes;

    struct Sentence {
        size_t number, first, end; /* of its children */
    };

    RX_DEVICE size_t d() const
    {
        return SIZE ? SIZE : r.b.cols;
    }

    RX_DEVICE float *pulls(Sentence s, size_t turn) const
    {
        return rx_row(tables, s.number) + turn * table;
    }

    RX_DEVICE float *sums(Sentence s, size_t turn) const
    {
        return rx_row(r.sums, s.number) + turn * table;
    }

    RX_DEVICE float *raw(size_t child) const
    {
        return rx_row(r.children, child / channels) + child % channels * d();
    }

    RX_DEVICE void read(float *x, rx_mat planes, size_t child) const
    {
        for (size_t e = 0; e < d(); e++) x[e] = rx_row(planes, e)[child];
    }

    RX_DEVICE float dot(const float *a, const float *b) const
    {
        float sum = 0;
        for (size_t e = 0; e < d(); e++) sum += a[e] * b[e];
        return sum;
    }

    /* row . (x, 1) */
    RX_DEVICE float affine(const float *row, const float *x) const
    {
        return row[d()] + dot(row, x);
    }

    /* Squashes the children. Blocks take the longest sentences first. */
    RX_DEVICE Sentence begin() const
    {
        size_t number = (size_t)r.rows.longest[blockIdx.x];
        Sentence s = {number, (size_t)r.rows.start[number] * channels,
                      (size_t)r.rows.start[number + 1] * channels};
        for (size_t child = s.first + threadIdx.x; child < s.end; child += ROUTERS) {
            const float *x = raw(child);
            float square = dot(x, x), gain = RX_GAIN(sqrtf, square);
            for (size_t e = 0; e < d(); e++) rx_row(u, e)[child] = gain * x[e];
            rx_row(u, d())[child] = RX_LENGTH(sqrtf, gain, square);
        }
        return s;
    }

    /* A parent's pull is its own thread's throughout. */
    RX_DEVICE void make_pulls(Sentence s, size_t turn) const
    {
        for (size_t j = threadIdx.x; j < r.b.rows; j += ROUTERS) {
            size_t at = j * (d() + 1);
            float pull[MOST];
            for (size_t e = 0; e <= d(); e++) pull[e] = turn ? pulls(s, turn - 1)[at + e] : 0;
            if (turn)
                rx_parent_pull(pull, rx_transform_of(r.w, r.b, j), sums(s, turn - 1) + at, d());
            for (size_t e = 0; e <= d(); e++) pulls(s, turn)[at + e] = pull[e];
        }
    }

    /* A child's coupling to a parent is WEIGHT * e^(logit - SHIFT). With dsums, MEAN is the mean
     * of the couplings' gradient under the softmax. */
    RX_DEVICE void normalise(size_t child, const float *x, const float *pull,
                             const float *dsums) const
    {
        float most = 0, sum = 1, mean = 0;
        for (size_t at = 0; at < table; at += d() + 1) {
            float logit = affine(pull + at, x), power = exponential(-fabsf(logit - most));
            float old = logit > most ? power : 1, fresh = logit > most ? 1 : power;
            sum = sum * old + fresh;
            if (dsums) mean = mean * old + fresh * affine(dsums + at, x);
            most = fmaxf(most, logit);
        }
        rx_row(statistics, SHIFT)[child] = most;
        rx_row(statistics, WEIGHT)[child] = rx_row(u, d())[child] / sum;
        rx_row(statistics, MEAN)[child] = mean / sum;
    }

    RX_DEVICE float coupling(size_t child, const float *x, const float *pull) const
    {
        return rx_row(statistics, WEIGHT)[child] *
               exponential(affine(pull, x) - rx_row(statistics, SHIFT)[child]);
    }

    /* What turns a coupling into its logit's gradient. */
    RX_DEVICE float advantage(size_t child, const float *x, const float *dsum) const
    {
        return affine(dsum, x) - rx_row(statistics, MEAN)[child];
    }

    /* out = the sum over the children of coupling * (u, 1); or with dsums, out += the same with the
     * logits' gradient. */
    RX_DEVICE void collect(float *out, Sentence s, const float *pull, const float *dsums) const
    {
        unsigned lane = threadIdx.x % WARP;
        for (size_t j = threadIdx.x / WARP; j < r.b.rows; j += ROUTERS / WARP) {
            size_t at = j * (d() + 1);
            float sum[MOST], x[MOST];
            for (size_t e = 0; e <= d(); e++) sum[e] = 0;
            for (size_t child = s.first + lane; child < s.end; child += WARP) {
                read(x, u, child);
                x[d()] = 1;
                float weight = coupling(child, x, pull + at);
                if (dsums) weight *= advantage(child, x, dsums + at);
                for (size_t e = 0; e <= d(); e++) sum[e] += weight * x[e];
            }
            for (size_t e = 0; e <= d(); e++) {
                float total = warp_sum(sum[e]);
                if (!lane) out[at + e] = dsums ? out[at + e] + total : total;
            }
        }
    }

    RX_DEVICE void forward(rx_mat lengths) const
    {
        Sentence s = begin();
        for (size_t turn = 0; turn < r.iterations; turn++) {
            make_pulls(s, turn);
            sync_block();
            for (size_t child = s.first + threadIdx.x; child < s.end; child += ROUTERS) {
                float x[MOST];
                read(x, u, child);
                normalise(child, x, pulls(s, turn), nullptr);
            }
            sync_block();
            collect(sums(s, turn), s, pulls(s, turn), nullptr);
            sync_block();
        }
        for (size_t j = threadIdx.x; j < r.b.rows; j += ROUTERS) {
            rx_parent p;
            rx_parent_make(&p, rx_transform_of(r.w, r.b, j),
                           sums(s, r.iterations - 1) + j * (d() + 1), d());
            rx_row(lengths, s.number)[j] = p.length;
        }
    }

    /* Adds one iteration's share to du. */
    RX_DEVICE void child_back(size_t child, const float *pull, const float *dsums, bool first) const
    {
        float x[MOST], slope[MOST];
        read(x, u, child);
        normalise(child, x, pull, dsums);
        for (size_t e = 0; e <= d(); e++) slope[e] = first ? 0 : rx_row(du, e)[child];
        for (size_t at = 0; at < table; at += d() + 1) {
            float c = coupling(child, x, pull + at), dlogit = c * advantage(child, x, dsums + at);
            for (size_t e = 0; e < d(); e++) slope[e] += c * dsums[at + e] + dlogit * pull[at + e];
        }
        slope[d()] += rx_row(statistics, MEAN)[child];
        for (size_t e = 0; e <= d(); e++) rx_row(du, e)[child] = slope[e];
    }

    RX_DEVICE void squash_back(size_t child) const
    {
        float *x = raw(child), slope[MOST];
        float square = dot(x, x), gain = RX_GAIN(sqrtf, square);
        float through_length = rx_row(du, d())[child] / rx_row(u, d())[child];
        read(slope, du, child);
        for (size_t e = 0; e < d(); e++) slope[e] += through_length * gain * x[e];
        float bend = dot(slope, x) * RX_SLOPE(gain, square);
        for (size_t e = 0; e < d(); e++) x[e] = gain * slope[e] + bend * x[e];
    }

    RX_DEVICE void backward(rx_mat dlengths) const
    {
        Sentence s = begin();
        float *dpull = pulls(s, r.iterations), *dsums = dpull + table;
        rx_mat dw = rx_mat_of(rx_row(slopes, s.number), r.w.rows, r.w.cols);
        rx_mat db = rx_mat_of(dw.data + dw.rows * dw.cols, r.b.rows, r.b.cols);
        for (size_t i = threadIdx.x; i < slopes.cols; i += ROUTERS) dw.data[i] = 0;
        for (size_t i = threadIdx.x; i < table; i += ROUTERS) dpull[i] = 0;
        for (size_t turn = 0; turn < r.iterations; turn++) make_pulls(s, turn);
        for (size_t turn = r.iterations; turn-- > 0;) {
            bool last = turn + 1 == r.iterations;
            sync_block();
            for (size_t j = threadIdx.x, at; j < r.b.rows; j += ROUTERS) {
                at = j * (d() + 1);
                rx_parent_back(dsums + at, rx_transform_of(dw, db, j), rx_transform_of(r.w, r.b, j),
                               sums(s, turn) + at, last ? rx_row(dlengths, s.number) + j : nullptr,
                               dpull + at, d());
            }
            sync_block();
            for (size_t child = s.first + threadIdx.x; child < s.end; child += ROUTERS)
                child_back(child, pulls(s, turn), dsums, last);
            sync_block();
            if (turn) collect(dpull, s, pulls(s, turn), dsums);
        }
        for (size_t child = s.first + threadIdx.x; child < s.end; child += ROUTERS)
            squash_back(child);
    }
};

template <unsigned SIZE> static Router<SIZE> router(const rx_routing *r, bool back)
{
    Router<SIZE> w = {};
    size_t d = r->b.cols, count = r->rows.count;
    w.r = *r;
    w.channels = r->children.cols / d;
    w.table = r->b.rows * (d + 1);
    size_t children = rx_round_up(r->rows.rows * w.channels, WARP);
    size_t planes = (back ? 2 : 1) * (d + 1) + w.STATISTICS;
    size_t tables = (r->iterations + 2) * w.table, slopes = back ? w.table * d : 0;
    rx_mat by_child = rx_mat_of(scratch_of<float>(LEFT, planes * children), planes, children);
    rx_mat by_sentence =
        rx_mat_of(scratch_of<float>(RIGHT, count * (tables + slopes)), count, tables + slopes);
    w.statistics = rx_rows(by_child, 0, w.STATISTICS);
    w.u = rx_rows(by_child, w.STATISTICS, d + 1);
    if (back) w.du = rx_rows(by_child, w.STATISTICS + d + 1, d + 1);
    w.tables = rx_cols(by_sentence, 0, tables);
    w.slopes = rx_cols(by_sentence, tables, slopes);
    return w;
}

template <unsigned SIZE> static void route_sized(rx_mat lengths, const rx_routing *r)
{
    Visit visit;
    const Router<SIZE> w = router<SIZE>(r, false);
    launch<ROUTERS>(bucket(r->rows.count), [=] __device__() {
        if (blockIdx.x < w.r.rows.count) w.forward(lengths);
    });
}

template <unsigned SIZE>
static void route_back_sized(rx_mat dw, rx_mat db, rx_mat dlengths, const rx_routing *r)
{
    Visit visit;
    const Router<SIZE> w = router<SIZE>(r, true);
    launch<ROUTERS>(bucket(r->rows.count), [=] __device__() {
        if (blockIdx.x < w.r.rows.count) w.backward(dlengths);
    });
    add_rows(dw, rx_cols(w.slopes, 0, dw.rows * dw.cols));
    add_rows(db, rx_cols(w.slopes, dw.rows * dw.cols, db.rows * db.cols));
}

static size_t route_scratch(const rx_routing *, size_t)
{
    return 0;
}

static void route(rx_mat lengths, const rx_routing *r)
{
    (r->b.cols == USUAL ? route_sized<USUAL> : route_sized<0>)(lengths, r);
}

static void route_back(rx_mat dw, rx_mat db, rx_mat dlengths, const rx_routing *r)
{
    (r->b.cols == USUAL ? route_back_sized<USUAL> : route_back_sized<0>)(dw, db, dlengths, r);
}

void fill_route(rx_kernels *k)
{
    k->route_scratch = route_scratch;
    k->route = route;
    k->route_back = route_back;
}

} // namespace rx
