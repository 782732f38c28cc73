/* Dynamic routing without the votes; see parents.h. Lanes run over children. */
#include "model/kernels/cpu/cpu.h"
#include "model/kernels/parents.h"

enum {
    CHUNK = 4,
    MOST = RX_LARGEST_CAPSULE + 1
}; /* CHUNK vectors of children are summed at once */

/* One sentence's work space. Children are in bundles of LANES, each d + 1 vectors: the values,
 * then the activation |u|, which is 0 in lanes past the last child. */
typedef struct {
    size_t parents, children, bundles;
    vec *raw, *u, *du;     /* [bundles][d + 1] */
    vec *shares, *dshares; /* [CHUNK][parents] */
    vec *partial;          /* [parents][d + 1] sums that are still spread over lanes */
    float *pulls;          /* [iterations][parents][d + 1] */
    float *dpull, *dsums;  /* [parents][d + 1] */
} work;

static size_t bundles_of(const rx_routing *r, size_t rows)
{
    return rx_round_up(rx_ceil_div(rows * r->children.cols / r->b.cols, LANES), CHUNK);
}

size_t KERNEL(route_scratch)(const rx_routing *r, size_t longest)
{
    size_t parents = r->b.rows, width = r->b.cols + 1, table = parents * width;
    return (3 * bundles_of(r, longest) * width + parents * 2 * CHUNK + table) * LANES +
           (2 + r->iterations) * table;
}

static void lay_out(work *w, const rx_routing *r, size_t rows)
{
    size_t d = r->b.cols, table = r->b.rows * (d + 1);
    w->parents = r->b.rows;
    w->children = rows * r->children.cols / d;
    w->bundles = bundles_of(r, rows);
    w->raw = (vec *)r->scratch;
    w->u = w->raw + w->bundles * (d + 1);
    w->du = w->u + w->bundles * (d + 1);
    w->shares = w->du + w->bundles * (d + 1);
    w->dshares = w->shares + CHUNK * w->parents;
    w->partial = w->dshares + CHUNK * w->parents;
    w->dpull = (float *)(w->partial + table);
    w->dsums = w->dpull + table;
    w->pulls = w->dsums + table;
}

INLINE vec square_of(const vec *x, const size_t d)
{
    vec square = {0};
    for (size_t e = 0; e < d; e++) square += x[e] * x[e];
    return square;
}

/* Moves the children between their rows and the bundles in `raw`. */
INLINE void exchange(const work *w, rx_mat rows, bool to_rows, const size_t d)
{
    for (size_t t = 0, child = 0; t < rows.rows; t++)
        for (float *x = rx_row(rows, t), *end = x + rows.cols; x < end; x += d, child++) {
            float *lane = (float *)(w->raw + child / LANES * (d + 1)) + child % LANES;
            for (size_t e = 0; e < d; e++)
                if (to_rows)
                    x[e] = lane[e * LANES];
                else
                    lane[e * LANES] = x[e];
        }
}

INLINE void squash_children(const work *w, rx_mat rows, const size_t d)
{
    size_t whole = w->children / LANES;
    memset(w->raw + whole * (d + 1), 0, (w->bundles - whole) * (d + 1) * sizeof(vec));
    exchange(w, rows, false, d);
    for (size_t i = 0; i < w->bundles; i++) {
        const vec *x = w->raw + i * (d + 1);
        vec *u = w->u + i * (d + 1), square = square_of(x, d), g = RX_GAIN(root, square);
        for (size_t e = 0; e < d; e++) u[e] = g * x[e];
        u[d] = keep(RX_LENGTH(root, g, square),
                    lane_numbers() + (int32_t)(i * LANES) < (int32_t)w->children);
    }
}

INLINE void squash_children_back(const work *w, rx_mat rows, const size_t d)
{
    for (size_t i = 0; i < w->bundles; i++) {
        vec *x = w->raw + i * (d + 1), *du = w->du + i * (d + 1);
        const vec *u = w->u + i * (d + 1);
        vec square = square_of(x, d), through_length = du[d] / u[d], along = {0};
        for (size_t e = 0; e < d; e++) {
            du[e] += through_length * u[e];
            along += du[e] * x[e];
        }
        vec g = RX_GAIN(root, square), bend = along * RX_SLOPE(g, square);
        for (size_t e = 0; e < d; e++) x[e] = g * du[e] + bend * x[e];
    }
    exchange(w, rows, true, d);
}

/* row . (u, 1) */
INLINE vec affine(const float *row, const vec *u, const size_t d)
{
    vec sum = splat(row[d]);
    UNROLL for (size_t e = 0; e < d; e++) sum += row[e] * u[e];
    return sum;
}

/* A bundle's leaky softmax over the parents is shares times the value returned. */
INLINE vec share_out(vec *restrict shares, const vec *restrict u, const float *restrict pull,
                     size_t parents, const size_t d)
{
    vec most = {0};
    for (size_t j = 0; j < parents; j++) {
        shares[j] = affine(pull + j * (d + 1), u, d);
        most = larger(most, shares[j]);
    }
    vec sum = exponential(-most);
    for (size_t j = 0; j < parents; j++) sum += shares[j] = exponential(shares[j] - most);
    return 1 / sum;
}

/* partial[j] += the sum over a chunk of weights[c][j] * x[c]. */
INLINE void add_weighted(vec *restrict partial, const vec *restrict weights, vec x[CHUNK][MOST],
                         size_t parents, const size_t d)
{
    for (size_t j = 0; j < parents; j++) {
        UNROLL for (size_t e = 0; e <= d; e++)
        {
            vec sum = partial[j * (d + 1) + e];
            UNROLL for (size_t c = 0; c < CHUNK; c++) sum += weights[c * parents + j] * x[c][e];
            partial[j * (d + 1) + e] = sum;
        }
    }
}

/* x = weight * (u, 1) */
INLINE void weigh(vec *x, const vec *u, vec weight, const size_t d)
{
    for (size_t e = 0; e < d; e++) x[e] = weight * u[e];
    x[d] = weight;
}

/* sums[j] = the sum over children of coupling * (u, 1). */
INLINE void couple(const work *w, float *sums, const float *pull, const size_t d)
{
    memset(w->partial, 0, w->parents * (d + 1) * sizeof(vec));
    for (size_t i = 0; i < w->bundles; i += CHUNK) {
        vec weighted[CHUNK][MOST];
        for (size_t c = 0; c < CHUNK; c++) {
            const vec *u = w->u + (i + c) * (d + 1);
            weigh(weighted[c], u,
                  u[d] * share_out(w->shares + c * w->parents, u, pull, w->parents, d), d);
        }
        add_weighted(w->partial, w->shares, weighted, w->parents, d);
    }
    for (size_t j = 0; j < w->parents * (d + 1); j++) sums[j] = total(w->partial[j]);
}

/* One bundle's part: adds to du, and leaves the logits' gradient in dshares. */
INLINE void bundle_back(const work *w, vec *restrict du, vec *restrict dshares,
                        const vec *restrict u, const float *restrict pull, const size_t d)
{
    vec *restrict shares = w->shares;
    const float *restrict dsums = w->dsums;
    vec norm = share_out(shares, u, pull, w->parents, d), mean = {0}, sum[MOST];
    for (size_t j = 0; j < w->parents; j++) {
        dshares[j] = affine(dsums + j * (d + 1), u, d);
        mean += shares[j] * dshares[j];
    }
    mean *= norm;
    norm *= u[d];
    UNROLL for (size_t e = 0; e < d; e++) sum[e] = du[e];
    for (size_t j = 0; j < w->parents; j++) {
        vec coupling = norm * shares[j], dlogit = coupling * (dshares[j] - mean);
        dshares[j] = dlogit;
        UNROLL for (size_t e = 0; e < d; e++) sum[e] =
            sum[e] + coupling * dsums[j * (d + 1) + e] + dlogit * pull[j * (d + 1) + e];
    }
    UNROLL for (size_t e = 0; e < d; e++) du[e] = sum[e];
    du[d] += mean;
}

/* From dsums, adds to du and to dpull. */
INLINE void couple_back(const work *w, const float *pull, const size_t d)
{
    memset(w->partial, 0, w->parents * (d + 1) * sizeof(vec));
    for (size_t i = 0; i < w->bundles; i += CHUNK) {
        vec children[CHUNK][MOST];
        for (size_t c = 0; c < CHUNK; c++) {
            size_t at = (i + c) * (d + 1);
            bundle_back(w, w->du + at, w->dshares + c * w->parents, w->u + at, pull, d);
            weigh(children[c], w->u + at, splat(1), d);
        }
        add_weighted(w->partial, w->dshares, children, w->parents, d);
    }
    for (size_t j = 0; j < w->parents * (d + 1); j++) w->dpull[j] += total(w->partial[j]);
}

/* In the first iteration every logit is 0, so all parents get the same sum. */
INLINE void couple_evenly(const work *w, float *sums, const size_t d)
{
    for (size_t e = 0; e <= d; e++) {
        vec sum = {0};
        for (const vec *u = w->u; u < w->u + w->bundles * (d + 1); u += d + 1)
            sum += e < d ? u[d] * u[e] : u[d];
        float even = total(sum) / (float)(w->parents + 1);
        for (size_t j = 0; j < w->parents; j++) sums[j * (d + 1) + e] = even;
    }
}

INLINE void couple_evenly_back(const work *w, const size_t d)
{
    float dsum[MOST] = {0};
    for (size_t j = 0; j < w->parents; j++)
        for (size_t e = 0; e <= d; e++) dsum[e] += w->dsums[j * (d + 1) + e];
    for (size_t e = 0; e <= d; e++) dsum[e] /= (float)(w->parents + 1);
    for (size_t at = 0; at < w->bundles * (d + 1); at += d + 1) {
        for (size_t e = 0; e < d; e++) w->du[at + e] += dsum[e] * w->u[at + d];
        w->du[at + d] += affine(dsum, w->u + at, d);
    }
}

/* The pulls of iteration `turn`, from the sums and pulls of the one before. */
INLINE float *make_pulls(const work *w, const rx_routing *r, const float *sums, size_t turn,
                         const size_t d)
{
    size_t table = w->parents * (d + 1);
    float *pull = w->pulls + turn * table;
    if (turn == 1)
        memset(pull, 0, table * sizeof *pull);
    else
        memcpy(pull, pull - table, table * sizeof *pull);
    for (size_t j = 0, at = 0; j < w->parents; j++, at += d + 1)
        rx_parent_pull(pull + at, rx_transform_of(r->w, r->b, j), sums + (turn - 1) * table + at,
                       d);
    return pull;
}

INLINE rx_mat start_sentence(work *w, const rx_routing *r, size_t s, const size_t d)
{
    const int32_t *start = r->rows.start + s;
    rx_mat rows = rx_rows(r->children, (size_t)start[0], (size_t)(start[1] - start[0]));
    lay_out(w, r, rows.rows);
    squash_children(w, rows, d);
    return rows;
}

INLINE void route(rx_mat lengths, const rx_routing *r, const size_t d)
{
    size_t table = r->b.rows * (d + 1);
    for (size_t s = 0; s < r->rows.count; s++) {
        work w;
        start_sentence(&w, r, s, d);
        float *sums = rx_row(r->sums, s);
        couple_evenly(&w, sums, d);
        for (size_t turn = 1; turn < r->iterations; turn++)
            couple(&w, sums + turn * table, make_pulls(&w, r, sums, turn, d), d);
        for (size_t j = 0; j < w.parents; j++) {
            rx_parent p;
            rx_parent_make(&p, rx_transform_of(r->w, r->b, j),
                           sums + (r->iterations - 1) * table + j * (d + 1), d);
            rx_row(lengths, s)[j] = p.length;
        }
    }
}

/* One iteration's parents: from dlengths in the last and from dpull in the others, to dsums. */
INLINE void parents_back(const work *w, rx_mat dw, rx_mat db, const float *dlengths,
                         const rx_routing *r, const float *sums, const size_t d)
{
    for (size_t j = 0, at = 0; j < w->parents; j++, at += d + 1)
        rx_parent_back(w->dsums + at, rx_transform_of(dw, db, j), rx_transform_of(r->w, r->b, j),
                       sums + at, dlengths ? dlengths + j : NULL, w->dpull + at, d);
}

INLINE void route_back(rx_mat dw, rx_mat db, rx_mat dlengths, const rx_routing *r, const size_t d)
{
    size_t table = r->b.rows * (d + 1);
    for (size_t s = 0; s < r->rows.count; s++) {
        work w;
        rx_mat rows = start_sentence(&w, r, s, d);
        const float *sums = rx_row(r->sums, s);
        for (size_t turn = 1; turn < r->iterations; turn++) make_pulls(&w, r, sums, turn, d);
        memset(w.du, 0, w.bundles * (d + 1) * sizeof(vec));
        memset(w.dpull, 0, table * sizeof(float));
        for (size_t turn = r->iterations; turn-- > 0;) {
            parents_back(&w, dw, db, turn + 1 == r->iterations ? rx_row(dlengths, s) : NULL, r,
                         sums + turn * table, d);
            if (turn) couple_back(&w, w.pulls + turn * table, d);
        }
        couple_evenly_back(&w, d);
        squash_children_back(&w, rows, d);
    }
}

/* The usual size gets its own copy of the code, with the loops over d unrolled into registers. */
enum { USUAL = 8 };

void KERNEL(route)(rx_mat lengths, const rx_routing *r)
{
    if (r->b.cols == USUAL)
        route(lengths, r, USUAL);
    else
        route(lengths, r, r->b.cols);
}

void KERNEL(route_back)(rx_mat dw, rx_mat db, rx_mat dlengths, const rx_routing *r)
{
    if (r->b.cols == USUAL)
        route_back(dw, db, dlengths, r, USUAL);
    else
        route_back(dw, db, dlengths, r, r->b.cols);
}
