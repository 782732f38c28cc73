/* Single kernels on every kernel set, against plain scalar code in double precision. */
#include "base/array.h"
#include "base/random.h"
#include "model/kernels/mask.h"
#include "tests/unit/back_ends.h"
#include "tests/unit/testing.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static rx_rng random_numbers;

static float *floats(size_t count)
{
    return mirror_take(count * sizeof(float));
}

/* Within [-1, 1], and with a gap between rows that a kernel must not touch. */
static rx_mat random_matrix(size_t rows, size_t cols)
{
    rx_mat m = {floats(rows * (cols + 3)), rows, cols, cols + 3};
    for (size_t i = 0; i < rows * m.stride; i++)
        m.data[i] =
            i % m.stride < cols ? (float)rx_rng_below(&random_numbers, 2001) / 1000 - 1 : NAN;
    return m;
}

static rx_mat copy_of(rx_mat m)
{
    m.data = memcpy(floats(m.rows * m.stride), m.data, m.rows * m.stride * sizeof(float));
    return m;
}

/* The same layer where kernels can read it. This pushes the mirror. */
static rx_packed pack(const rx_kernels *k, rx_mat w, rx_mat b, bool recurrent)
{
    rx_packed p = {mat_there(w), mat_there(b), .recurrent = recurrent, .arithmetic = k->arithmetic};
    p.forward = there(floats(k->packed_size(&p)));
    p.backward = there(floats(k->packed_size(&p)));
    mirror_push();
    k->pack_forward(&p);
    k->pack_backward(&p);
    return p;
}

/* With bf16, makes the operands of a product exact, so that the usual tolerance holds. */
static rx_mat operand(const rx_kernels *k, rx_mat m)
{
    for (size_t i = 0; is_bf16(k) && i < m.rows * m.stride; i++)
        m.data[i] = roundf(m.data[i] * 128) / 128;
    return m;
}

static void expect(rx_mat m, size_t i, size_t j, double want, double tolerance)
{
    REQUIRE(fabs(rx_row(m, i)[j] - want) <= tolerance, "[%zu,%zu] of %zu by %zu is %g, not %g", i,
            j, m.rows, m.cols, rx_row(m, i)[j], want);
    assert_true(m.stride > m.cols + 3 || isnan(rx_row(m, i)[m.cols])); /* unless it is a part */
}

#define AT(m, i, j) ((double)rx_row(m, i)[j])

static void check_products(const rx_kernels *k, size_t n, size_t in, size_t out)
{
    rx_packed p = {operand(k, random_matrix(out, in)), .b = random_matrix(1, out)};
    rx_mat x = operand(k, random_matrix(n, in)), dy = operand(k, random_matrix(n, out));
    rx_mat y = copy_of(dy), dx = copy_of(x), dw = copy_of(p.w), db = copy_of(p.b);
    float *scratch = floats(k->outer_scratch(in));
    rx_packed layer = pack(k, p.w, p.b, false);
    k->project(mat_there(y), mat_there(x), &layer);
    k->project_back(mat_there(dx), mat_there(dy), &layer);
    k->add_outer(mat_there(dw), mat_there(db), mat_there(dy), mat_there(x), there(scratch));
    mirror_pull();
    const double rounding = 16 * FLT_EPSILON * (double)(n + in + out);
    for (size_t o = 0; o < out; o++) {
        double bias = AT(p.b, 0, o);
        for (size_t r = 0; r < n; r++) {
            double want = AT(p.b, 0, o);
            for (size_t i = 0; i < in; i++) want += AT(x, r, i) * AT(p.w, o, i);
            expect(y, r, o, want, rounding);
            bias += AT(dy, r, o);
        }
        expect(db, 0, o, bias, rounding);
    }
    for (size_t i = 0; i < in; i++) {
        for (size_t r = 0; r < n; r++) {
            double want = 0;
            for (size_t o = 0; o < out; o++) want += AT(dy, r, o) * AT(p.w, o, i);
            expect(dx, r, i, want, rounding);
        }
        for (size_t o = 0; o < out; o++) {
            double want = AT(p.w, o, i);
            for (size_t r = 0; r < n; r++) want += AT(dy, r, o) * AT(x, r, i);
            expect(dw, o, i, want, rounding);
        }
    }
}

static void products_match_their_definition(void **state)
{
    /* One side at a time is long enough to be cut into blocks. */
    for (size_t round = 0; round < 40; round++) {
        size_t sizes[3];
        for (size_t i = 0; i < 3; i++)
            sizes[i] = 1 + rx_rng_below(&random_numbers, round % 4 == i ? 900
                                                         : round < 20   ? 20
                                                                        : 70);
        check_products(*state, sizes[0], sizes[1], sizes[2]);
        mirror_close();
        mirror_open(*state);
    }
}

/* Values that strain a narrow arithmetic: its sums, its scales, or a division by those. */
typedef enum { RANDOM, ALL_LARGE, ALL_LOW, ONE_OUTLIER, ZEROS, DENORMALS, FILLINGS } filling;

static rx_mat filled(size_t rows, size_t cols, filling kind)
{
    const float values[] = {[ALL_LARGE] = 3e12F, [ALL_LOW] = -7e12F, [DENORMALS] = 1e-41F};
    rx_mat m = random_matrix(rows, cols);
    for (size_t i = 0; i < rows && kind != RANDOM; i++) {
        for (size_t j = 0; j < cols && kind != ONE_OUTLIER; j++) rx_row(m, i)[j] = values[kind];
        if (kind == ONE_OUTLIER) rx_row(m, i)[i % cols] = 1e12F;
    }
    return m;
}

/* A row or a column of an operand. */
typedef struct {
    const float *data;
    size_t count, stride;
} line;

static line row_of(rx_mat m, size_t i)
{
    return (line){rx_row(m, i), m.cols, 1};
}

static line column_of(rx_mat m, size_t j)
{
    return (line){m.data + j, m.rows, m.stride};
}

/* How far an integer arithmetic may move a value of the line: half a step, by cpu/gemm.h. */
static double half_step(line x, rx_arithmetic arithmetic, bool weights)
{
    double squares = 0, low = 0, high = 0;
    for (size_t i = 0; i < x.count; i++) {
        double value = x.data[i * x.stride];
        squares += value * value;
        low = fmin(low, value);
        high = fmax(high, value);
    }
    double step = arithmetic <= RX_BF16_PAIRS  ? 0
                  : arithmetic < RX_INT8_PLAIN ? sqrt(squares) / 32000
                  : !weights                   ? (high - low) / 254
                  : arithmetic == RX_INT8_VNNI ? fmax(-low, high) / 127
                                               : fmax(-low, high) / 63;
    return 0.505 * step + 1e-21; /* a line of denormals counts as zeros */
}

typedef struct {
    double value, error;
} bounded;

/* Adds a . b, from b's value `first` on, and the most that the arithmetic may be wrong by. */
static bounded add_dot(bounded sum, line a, line b, size_t first, rx_arithmetic arithmetic)
{
    double da = half_step(a, arithmetic, false), db = half_step(b, arithmetic, true);
    double relative = (double)(a.count + 4) * FLT_EPSILON + (arithmetic == RX_BF16_PAIRS) * 0x1p-7;
    sum.error += (double)(a.count + 4) * FLT_EPSILON * fabs(sum.value);
    for (size_t i = 0; i < a.count; i++) {
        double x = a.data[i * a.stride], y = b.data[(first + i) * b.stride];
        sum.value += x * y;
        sum.error += relative * fabs(x * y) + da * fabs(y) + db * fabs(x) + da * db;
    }
    return sum;
}

static void expect_within(rx_mat m, size_t i, size_t j, bounded want)
{
    expect(m, i, j, want.value, want.error + 1e-30); /* denormals are flushed */
}

typedef struct {
    rx_mat w, b, x, dy; /* given */
    size_t first, top;  /* project_part's first column, and the second operand's first row */
    rx_mat y, part, dx, dw, db;
} product_case;

static void expect_same_bits(rx_mat a, rx_mat b)
{
    assert_memory_equal(a.data, b.data, a.rows * a.stride * sizeof(float));
}

static product_case run_products(const rx_kernels *k, product_case c)
{
    size_t n = c.x.rows;
    c.y = copy_of(c.dy), c.part = copy_of(c.dy), c.dx = copy_of(c.x);
    c.dw = copy_of(c.w), c.db = copy_of(c.b);
    rx_packed layer = {c.w, c.b, .arithmetic = k->arithmetic};
    layer.forward = floats(k->packed_size(&layer));
    layer.backward = floats(k->packed_size(&layer));
    uint64_t entered = k->enter();
    k->pack_forward(&layer);
    k->project(c.y, c.x, &layer);
    rx_mat alone = copy_of(c.dy);
    for (size_t r = 0; r < n; r++) k->project(rx_rows(alone, r, 1), rx_rows(c.x, r, 1), &layer);
    expect_same_bits(c.y, alone);
    if (k->arithmetic < RX_INT8_PLAIN) { /* which has no other product */
        k->project_part(c.part, rx_cols(c.x, c.first, c.x.cols - c.first), &layer, c.first);
        k->pack_backward(&layer);
        k->project_back(c.dx, c.dy, &layer);
        rx_operands both[] = {{&layer, .rows = c.top}, {&layer, .rows = n - c.top}};
        for (size_t i = 0; i < 2; i++) {
            size_t top = i * c.top, rows = both[i].rows;
            both[i].packed = floats(k->operands_size(&layer, rows));
            k->pack_operands(&both[i], c.db, rx_rows(c.dy, top, rows), rx_rows(c.x, top, rows));
        }
        for (size_t part = 0; part < 3; part++)
            k->multiply_operands(c.dw, both, 2, part, 3, c.top % 2 ? RX_ADD : RX_SET);
    }
    k->leave(entered);
    return c;
}

static void check_gradients(const product_case *c, rx_arithmetic a)
{
    size_t n = c->x.rows;
    for (size_t i = 0; i < c->w.cols; i++) {
        for (size_t r = 0; r < n; r++)
            expect_within(c->dx, r, i,
                          add_dot((bounded){0}, row_of(c->dy, r), column_of(c->w, i), 0, a));
        for (size_t o = 0; o < c->w.rows; o++) {
            bounded want = {.value = c->top % 2 ? AT(c->w, o, i) : 0};
            for (size_t top = 0, rows = c->top; top < n; top += rows, rows = n - top)
                want = add_dot(want, column_of(rx_rows(c->dy, top, rows), o),
                               column_of(rx_rows(c->x, top, rows), i), 0, a);
            expect_within(c->dw, o, i, want);
        }
    }
    for (size_t o = 0; o < c->w.rows; o++)
        expect_within(c->db, 0, o,
                      add_dot((bounded){.value = AT(c->b, 0, o)}, column_of(c->dy, o),
                              (line){&(float){1}, n, 0}, 0, RX_FLOATS));
}

static void check_arithmetic(const rx_kernels *k, const size_t sizes[3], filling left,
                             filling right)
{
    const size_t n = 1 + sizes[0], in = sizes[1], out = sizes[2];
    const rx_arithmetic a = k->arithmetic;
    product_case c = {filled(out, in, right),
                      random_matrix(1, out),
                      filled(n, in, left),
                      filled(n, out, left),
                      rx_rng_below(&random_numbers, in),
                      .top = 1 + rx_rng_below(&random_numbers, n - 1)};
    c = run_products(k, c);
    for (size_t r = 0; r < n; r++)
        for (size_t o = 0; o < out; o++) {
            bounded bias = {.value = AT(c.b, 0, o)};
            line part = row_of(rx_cols(c.x, c.first, in - c.first), r);
            expect_within(c.y, r, o, add_dot(bias, row_of(c.x, r), row_of(c.w, o), 0, a));
            if (a >= RX_INT8_PLAIN) continue;
            expect_within(c.part, r, o,
                          add_dot(c.first ? (bounded){0} : bias, part, row_of(c.w, o), c.first, a));
        }
    if (a < RX_INT8_PLAIN) check_gradients(&c, a);
    if (a != RX_INT16_VNNI) return;
    rx_kernels without = *k;
    without.arithmetic = RX_INT16_PLAIN;
    product_case plain = run_products(&without, c);
    expect_same_bits(c.y, plain.y);
    expect_same_bits(c.part, plain.part);
    expect_same_bits(c.dx, plain.dx);
    expect_same_bits(c.dw, plain.dw);
}

/* Also that a row gives the same bits alone, and that int16 gives the same bits with VNNI as
 * without. */
static void products_stay_within_their_arithmetics_error(void **state)
{
    /* One side at a time is long enough for several sweeps, and for its sums to be at risk. */
    for (size_t round = 0; round < (size_t)FILLINGS * FILLINGS + 12; round++) {
        bool random = round >= (size_t)FILLINGS * FILLINGS;
        size_t sizes[3];
        for (size_t i = 0; i < 3; i++)
            sizes[i] = 1 + rx_rng_below(&random_numbers, random ? 40 : 3);
        size_t side = (round + round / FILLINGS) % 3;
        sizes[side] = random ? 130 * (round % 8) + 1 : side == 1 ? RX_MOST_INT8_INPUTS : 1701;
        check_arithmetic(*state, sizes, random ? RANDOM : (filling)(round % FILLINGS),
                         random ? RANDOM : (filling)(round / FILLINGS));
        mirror_close();
        mirror_open(*state);
    }
}

static double logistic(double x)
{
    return 1 / (1 + exp(-x));
}

typedef struct {
    rx_mat w, b, input, dh; /* given */
    rx_mat h, dgates;       /* to check; the latter has no columns outside training */
    double tolerance;
} lstm_case;

/* Checks the n tokens from row `first` on, going by `step`. */
static void check_sequence(const lstm_case *c, size_t first, ptrdiff_t step, size_t n)
{
    enum { IN, FORGET, NEW, OUT, CELL, STATE, PARTS };
    const size_t units = c->h.cols;
    double *all = calloc((n + 2) * PARTS * units, sizeof *all);
    REQUIRE(all, "out of memory");
#define PART(t, part) (all + ((t)*PARTS + (part)) * units) /* token t - 1; token -1 is zero */
    for (size_t t = 1, row = first; t <= n; t++, row += step) {
        for (size_t g = 0; g < 4 * units; g++) {
            double x = AT(c->input, row, g) + AT(c->b, 0, g);
            for (size_t j = 0; j < units; j++) x += AT(c->w, g, j) * PART(t - 1, STATE)[j];
            PART(t, IN)[g] = g / units == NEW ? tanh(x) : logistic(x);
        }
        for (size_t j = 0; j < units; j++) {
            PART(t, CELL)
            [j] = PART(t, FORGET)[j] * PART(t - 1, CELL)[j] + PART(t, IN)[j] * PART(t, NEW)[j];
            PART(t, STATE)[j] = PART(t, OUT)[j] * tanh(PART(t, CELL)[j]);
            expect(c->h, row, j, PART(t, STATE)[j], c->tolerance);
        }
    }
    double *d = PART(n + 1, IN), *dcell = PART(n + 1, CELL), *dstate = PART(n + 1, STATE);
    for (size_t t = n, row = first + (n - 1) * step; t && c->dgates.cols; t--, row -= step) {
        for (size_t j = 0; j < units; j++) {
            double squashed = tanh(PART(t, CELL)[j]), dh = dstate[j] + AT(c->dh, row, j);
            dcell[j] += dh * PART(t, OUT)[j] * (1 - squashed * squashed);
            d[IN * units + j] = dcell[j] * PART(t, NEW)[j];
            d[FORGET * units + j] = dcell[j] * PART(t - 1, CELL)[j];
            d[NEW * units + j] = dcell[j] * PART(t, IN)[j];
            d[OUT * units + j] = dh * squashed;
            dcell[j] *= PART(t, FORGET)[j];
            dstate[j] = 0;
        }
        for (size_t g = 0; g < 4 * units; g++) {
            double y = PART(t, IN)[g];
            d[g] *= g / units == NEW ? 1 - y * y : y * (1 - y);
            expect(c->dgates, row, g, d[g], 4 * c->tolerance);
            for (size_t j = 0; j < units; j++) dstate[j] += d[g] * AT(c->w, g, j);
        }
    }
#undef PART
    free(all);
}

static double lstm_tolerance(const rx_kernels *k)
{
    if (is_bf16(k) || k->arithmetic == RX_BF16_PAIRS) return 1e-2;
    return k->arithmetic == RX_FLOATS ? 5e-6 : 2e-3;
}

static void check_lstm(const rx_kernels *k, size_t units, size_t count, size_t longest,
                       size_t directions, bool training)
{
    int32_t *start = mirror_take((count + 1) * sizeof *start);
    start[0] = 0;
    for (size_t s = 0; s < count; s++)
        start[s + 1] = start[s] + 1 + (int32_t)rx_rng_below(&random_numbers, longest);
    size_t rows = (size_t)start[count];
    rx_mat h = random_matrix(rows, directions * units), dh = random_matrix(rows, h.cols);
    lstm_case cases[2];
    rx_recurrence ways[2];
    rx_packed layers[2];
    for (size_t d = 0; d < directions; d++) {
        lstm_case *c = &cases[d];
        *c = (lstm_case){random_matrix(4 * units, units), random_matrix(1, 4 * units),
                         random_matrix(rows, 4 * units),  rx_cols(dh, d * units, units),
                         rx_cols(h, d * units, units),    .tolerance = lstm_tolerance(k)};
        for (size_t i = 0; i < c->w.rows * c->w.stride; i++)
            c->w.data[i] *= 2 / sqrtf((float)units);
        rx_row(c->input, rows / 2)[2] = 1e4F; /* gates must saturate, not overflow */
        rx_row(c->input, rows / 2)[2 * units + 2] = -1e4F;
        rx_mat gates = copy_of(c->input);
        if (training) c->dgates = gates;
        ways[d] = (rx_recurrence){mat_there(gates),
                                  mat_there(random_matrix(rows, units)),
                                  mat_there(random_matrix(rows, training ? units : 0)),
                                  ragged_there(start, count),
                                  .reverse = d,
                                  .longest = longest};
        layers[d] = pack(k, c->w, c->b, true);
        mirror_pull();
    }
    rx_mat used_up = copy_of(dh);
    mirror_push();
    k->lstm(mat_there(h), ways, layers, directions);
    if (training) k->lstm_back(mat_there(used_up), ways, layers, directions);
    mirror_pull();
    for (size_t d = 0; d < directions; d++)
        for (size_t s = 0; s < count; s++)
            check_sequence(&cases[d], (size_t)(d ? start[s + 1] - 1 : start[s]), d ? -1 : 1,
                           (size_t)(start[s + 1] - start[s]));
}

/* The larger ones are beyond one group on a CPU, or one block's shared memory on a GPU. */
static void lstm_matches_its_definition(void **state)
{
    const size_t shapes[][3] = {{21, 3, 8}, {3, 1, 40}, {37, 300, 4}, {200, 11, 5}, {300, 20, 3}};
    for (size_t i = 0; i < RX_COUNT(shapes); i++)
        for (size_t round = 0; round < (i ? 2U : 4U); round++) {
            check_lstm(*state, shapes[i][0], shapes[i][1], shapes[i][2],
                       1 + (round / 2 + round + i) % 2, round % 2);
            mirror_close();
            mirror_open(*state);
        }
}

/* A few ids take most of the rows, as words do. */
static void scatter_adds_every_row_to_its_id(void **state)
{
    enum { IDS = 300, WIDTH = 37 };
    const rx_kernels *k = *state;
    for (size_t rows = 1; rows < 5000; rows = 4 * rows + 1) {
        rx_mat table = random_matrix(IDS, WIDTH), before = copy_of(table),
               x = random_matrix(rows, WIDTH);
        int32_t *ids = mirror_take(rows * sizeof *ids);
        for (size_t i = 0; i < rows; i++)
            ids[i] = IDS / (int32_t)(1 + rx_rng_below(&random_numbers, IDS + 30)) - 1;
        mirror_push();
        k->scatter_add(mat_there(table), mat_there(x), ids);
        mirror_pull();
        for (size_t id = 0; id < IDS; id++)
            for (size_t j = 0; j < WIDTH; j++) {
                double want = AT(before, id, j);
                for (size_t i = 0; i < rows; i++) want += ids[i] == (int32_t)id ? AT(x, i, j) : 0;
                expect(table, id, j, want, 1e-4);
            }
    }
}

/* More kernels and more staged values than a device's queue starts with room for, three times, so
 * that it also records and replays them. */
static void a_long_pass_keeps_its_order_and_its_values(void **state)
{
    enum { KERNELS = 2100, WIDTH = 130 };
    const rx_kernels *k = *state;
    rx_mat given = random_matrix(KERNELS, WIDTH), sum = random_matrix(1, WIDTH);
    for (size_t round = 0; round < 3; round++) {
        rx_mat before = copy_of(sum);
        mirror_push();
        uint64_t entered = k->enter();
        for (size_t i = 0; i < KERNELS; i++) {
            const float *row =
                k->stage(rx_row(given, (i + round) % KERNELS), WIDTH * sizeof(float));
            k->copy(mat_there(sum), rx_mat_of((float *)row, 1, WIDTH), RX_ADD);
        }
        k->leave(entered);
        mirror_pull();
        for (size_t j = 0; j < WIDTH; j++) {
            float want = before.data[j];
            for (size_t i = 0; i < KERNELS; i++) want += rx_row(given, (i + round) % KERNELS)[j];
            expect(sum, 0, j, want, 0);
        }
    }
}

enum { D = 8, PARENTS = 19, CHANNELS = 7, ROWS = 81, CHILDREN = ROWS * CHANNELS };

/* Returns the new length. */
static double squash(double x[D])
{
    double square = 0;
    for (int e = 0; e < D; e++) square += x[e] * x[e];
    for (int e = 0; e < D; e++) x[e] *= sqrt(square) / (0.5 + square);
    return square / (0.5 + square);
}

static void routing_matches_the_algorithm_with_votes(void **state)
{
    const rx_kernels *k = *state;
    rx_routing r = {random_matrix(ROWS, (size_t)CHANNELS * D),
                    ragged_there((int32_t[]){0, ROWS}, 1),
                    random_matrix(PARENTS, (size_t)D * D),
                    random_matrix(PARENTS, D),
                    3,
                    random_matrix(1, (size_t)3 * PARENTS * (D + 1)),
                    NULL};
    for (size_t i = 0; i < PARENTS * r.b.stride; i++) r.b.data[i] /= 50; /* or all lengths are 1 */
    rx_routing given = {mat_there(r.children),
                        r.rows,
                        mat_there(r.w),
                        mat_there(r.b),
                        r.iterations,
                        mat_there(r.sums),
                        there(floats(k->route_scratch(&r, ROWS)))};
    rx_mat lengths = random_matrix(1, PARENTS);
    mirror_push();
    k->route(mat_there(lengths), &given);
    mirror_pull();

    double votes[CHILDREN][PARENTS][D], active[CHILDREN], logits[CHILDREN][PARENTS] = {{0}};
    for (size_t i = 0; i < CHILDREN; i++) {
        double u[D];
        for (size_t e = 0; e < D; e++) u[e] = AT(r.children, i / CHANNELS, i % CHANNELS * D + e);
        active[i] = squash(u);
        for (size_t j = 0; j < PARENTS; j++)
            for (size_t e = 0; e < D; e++) {
                votes[i][j][e] = AT(r.b, j, e);
                for (size_t f = 0; f < D; f++) votes[i][j][e] += AT(r.w, j, e * D + f) * u[f];
            }
    }
    for (size_t turn = 1; turn <= r.iterations; turn++) {
        double v[PARENTS][D] = {{0}};
        for (size_t i = 0; i < CHILDREN; i++) {
            double sum = 1;
            for (size_t j = 0; j < PARENTS; j++) sum += exp(logits[i][j]);
            for (size_t j = 0; j < PARENTS; j++)
                for (size_t e = 0; e < D; e++)
                    v[j][e] += active[i] * exp(logits[i][j]) / sum * votes[i][j][e];
        }
        for (size_t j = 0; j < PARENTS; j++) {
            double length = squash(v[j]);
            if (turn == r.iterations) expect(lengths, 0, j, length, 2e-5);
            for (size_t i = 0; i < CHILDREN; i++)
                for (size_t e = 0; e < D; e++) logits[i][j] += votes[i][j][e] * v[j][e];
        }
    }
}

static void dropout_keeps_the_right_share(void **state)
{
    enum { N = 200, WIDTH = 301 };
    const rx_kernels *k = *state;
    const float rates[] = {0.5F, 0.1F, 0.75F};
    for (size_t r = 0; r < RX_COUNT(rates); r++) {
        rx_mat x = random_matrix(N, WIDTH), y = copy_of(x), portable = copy_of(x);
        rx_dropout mask = {{2, N, (int32_t[]){0, 7, N}, NULL}, (uint64_t[]){5, 6}, 1, rates[r]};
        size_t last = 0, dropped = 0;
        while (rx_cpu_kernels(last + 1)) last++;
        rx_dropout given = {ragged_there(mask.rows.start, 2),
                            there(mirror_copy(mask.keys, 2 * sizeof *mask.keys)), mask.site,
                            mask.rate};
        mirror_push();
        k->dropout(mat_there(y), &given);
        mirror_pull();
        rx_cpu_kernels(last)->dropout(portable, &mask);
        for (size_t i = 0; i < N; i++)
            for (size_t j = 0; j < WIDTH; j++) {
                bool gone = rx_row(portable, i)[j] == 0;
                dropped += gone;
                expect(y, i, j, gone ? 0 : AT(x, i, j) / (1 - rates[r]), 1e-4);
            }
        assert_float_equal((float)dropped / (N * WIDTH), rates[r], 0.01);
    }
}

static void update_is_right_and_the_same_everywhere(void **state)
{
    enum { N = RX_NORM_BLOCK + 77 };
    const rx_kernels *k = *state, *first = rx_cpu_kernels(0);
    rx_mat w = random_matrix(1, N), g = random_matrix(1, N), m = random_matrix(1, N),
           v = copy_of(m);
    for (size_t j = 0; j < N; j++) v.data[j] *= v.data[j];
    for (int adam = 0; adam < 2; adam++) {
        rx_update u = {adam, 0.7F, 0.01F, 0.9F, 0.999F, 1e-8F, 1.5F, .decay = 0.03F};
        rx_mat got[] = {copy_of(w), copy_of(w)};
        rx_mat moments[] = {mat_there(copy_of(m)), mat_there(copy_of(v))};
        float *sums[] = {floats(2), floats(2)};
        mirror_push();
        k->update(mat_there(got[0]), moments[0], moments[1], mat_there(g), NULL, &u);
        k->sum_squares(there(sums[0]), there(g.data), N);
        mirror_pull();
        rx_mat change = copy_of(g);
        u.change_only = true;
        first->update(got[1], copy_of(m), copy_of(v), change, NULL, &u);
        first->copy(got[1], change, RX_ADD);
        first->sum_squares(sums[1], g.data, N);
        assert_memory_equal(got[0].data, got[1].data, N * sizeof(float));
        assert_memory_equal(sums[0], sums[1], 2 * sizeof(float));
        double squares = 0;
        for (size_t j = 0; j < N; j++) {
            double step = 0.7 * AT(g, 0, j);
            squares += AT(g, 0, j) * AT(g, 0, j);
            if (adam)
                step = (0.9 * AT(m, 0, j) + 0.1 * step) /
                       (1.5 * sqrt(0.999 * AT(v, 0, j) + 0.001 * step * step) + 1e-8);
            expect(got[0], 0, j, 0.97 * AT(w, 0, j) - 0.01 * step, 1e-6);
        }
        assert_float_equal(sums[0][0] + sums[0][1], (float)squares, 1e-2);
    }
}

/* The kernels from here on are defined by their forward formula alone. It reads its inputs through
 * `nudged`, so that their gradients can be had by finite differences. */
typedef double formula(const void *inputs, size_t i, size_t j);

static struct {
    const float *at;
    double by;
} nudge;

static double nudged(rx_mat m, size_t i, size_t j)
{
    return AT(m, i, j) + (rx_row(m, i) + j == nudge.at ? nudge.by : 0);
}

static void expect_formula(rx_mat y, formula *f, const void *inputs)
{
    for (size_t i = 0; i < y.rows; i++)
        for (size_t j = 0; j < y.cols; j++) expect(y, i, j, f(inputs, i, j), 1e-5);
}

/* dx, less what it held `before`, is the gradient by x of the sum of f times dy. A sample of it is
 * checked, which is all of it if it is small. */
static void expect_gradient(rx_mat dx, rx_mat before, rx_mat x, rx_mat dy, formula *f,
                            const void *inputs)
{
    const size_t count = x.rows * x.cols;
    for (size_t at = 0; at < count; at += 1 + rx_rng_below(&random_numbers, count / 8 + 1)) {
        size_t row = at / x.cols, col = at % x.cols;
        double want = before.cols ? AT(before, row, col) : 0;
        nudge.at = rx_row(x, row) + col;
        for (int side = -1; side <= 1; side += 2) {
            nudge.by = side * 1e-5;
            for (size_t i = 0; i < dy.rows; i++)
                for (size_t j = 0; j < dy.cols; j++)
                    want += f(inputs, i, j) * AT(dy, i, j) / (2 * nudge.by);
        }
        expect(dx, row, col, want, 5e-5);
    }
    nudge.at = NULL;
}

static const rx_mat none;

static rx_hashed_dropout hashed_dropout(size_t rows, float rate)
{
    uint32_t *seeds = mirror_take(rows * sizeof *seeds);
    for (size_t i = 0; i < rows; i++) seeds[i] = (uint32_t)rx_rng_below(&random_numbers, 1U << 31);
    return (rx_hashed_dropout){seeds, 3, rate};
}

static rx_hashed_dropout dropout_there(rx_hashed_dropout d)
{
    return (rx_hashed_dropout){there(d.seeds), d.site, d.rate};
}

static double kept(rx_hashed_dropout d, size_t row, size_t column)
{
    uint32_t bits = RX_MASK_COUNTER(d.seeds[row], d.site, (uint32_t)column);
    return (RX_MASK_HASH(bits) >= rx_mask_threshold(d.rate)) / (1 - (double)d.rate);
}

typedef struct {
    rx_norm n;
    rx_mat stream;
} norm_case;

static double residual(const norm_case *c, size_t i, size_t j)
{
    return nudged(c->n.sum, i, j) * kept(c->n.dropout, i, j) + nudged(c->stream, i, j);
}

/* The normal form, and beside it the stream that goes on. */
static double layer_norm(const void *inputs, size_t i, size_t j)
{
    const norm_case *c = inputs;
    const size_t d = c->stream.cols;
    if (j >= d && c->n.sum_goes_on) return residual(c, i, j - d);
    double mean = 0, square = 0;
    for (size_t e = 0; e < d; e++) {
        double x = residual(c, i, e);
        mean += x / (double)d;
        square += x * x / (double)d;
    }
    assert(d);
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): the test gives it columns
    j %= d;
    return (residual(c, i, j) - mean) / sqrt(square - mean * mean + c->n.epsilon) *
               nudged(c->n.gain, 0, j) +
           (c->n.shift.cols ? nudged(c->n.shift, 0, j) : 0);
}

static void layer_norm_matches_its_definition(void **state)
{
    const rx_kernels *k = *state;
    for (int first = 0; first < 2; first++) {
        const size_t rows = first ? 35 : 3, d = first ? 5 : 45;
        const norm_case c = {{random_matrix(rows, d), random_matrix(1, d),
                              first ? none : random_matrix(1, d), 1e-2F,
                              hashed_dropout(rows, first ? 0 : 0.3F), first},
                             random_matrix(rows, d)};
        rx_mat y = random_matrix(rows, d), both = random_matrix(rows, 2 * d),
               sum = copy_of(c.n.sum);
        rx_mat dstream = rx_cols(copy_of(both), d, d), before = random_matrix(1, d);
        rx_mat dgain = copy_of(before), dshift = first ? none : copy_of(before);
        rx_norm n = {mat_there(sum), mat_there(c.n.gain),        mat_there(c.n.shift),
                     c.n.epsilon,    dropout_there(c.n.dropout), first};
        mirror_push();
        k->add_norm(mat_there(y), mat_there(c.stream), &n);
        k->add_norm_back(mat_there(dstream), mat_there(dgain), mat_there(dshift),
                         mat_there(rx_cols(both, 0, d)), &n);
        mirror_pull();
        expect_formula(y, layer_norm, &c);
        expect_gradient(sum, none, c.n.sum, both, layer_norm, &c);
        expect_gradient(dstream, none, c.stream, both, layer_norm, &c);
        expect_gradient(dgain, before, c.n.gain, both, layer_norm, &c);
        expect_gradient(dshift, before, c.n.shift, both, layer_norm, &c);
    }
}

enum { GELU_WIDTH = 75 };

static double gelu(const void *inputs, size_t i, size_t j)
{
    const rx_mat *x = inputs;
    double v = nudged(*x, i, j), gate = x->cols > GELU_WIDTH ? nudged(*x, i, GELU_WIDTH + j) : 1;
    return v * erfc(-v / sqrt(2)) / 2 * gate;
}

static void gelu_matches_its_definition(void **state)
{
    const rx_kernels *k = *state;
    for (size_t halves = 1; halves <= 2; halves++) {
        rx_mat x = random_matrix(3, halves * GELU_WIDTH), dy = random_matrix(3, GELU_WIDTH);
        for (size_t j = 0; j < GELU_WIDTH; j++) x.data[j] *= 6;
        rx_mat y = copy_of(dy), dx = copy_of(x), in_place = copy_of(x);
        mirror_push();
        k->gelu(mat_there(y), mat_there(dx), true);
        k->gelu_back(mat_there(dx), mat_there(dy));
        k->gelu(mat_there(rx_cols(in_place, 0, GELU_WIDTH)), mat_there(in_place), false);
        mirror_pull();
        expect_formula(y, gelu, &x);
        expect_formula(rx_cols(in_place, 0, GELU_WIDTH), gelu, &x);
        expect_gradient(dx, none, x, dy, gelu, &x);
    }
}

/* Of x and the turns. */
static double rotated(const void *inputs, size_t i, size_t j)
{
    const rx_mat *x = inputs, *turns = x + 1;
    size_t half = turns->cols / 2;
    double other = j % turns->cols < half ? -nudged(*x, i, j + half) : nudged(*x, i, j - half);
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): the test gives it columns
    return nudged(*x, i, j) * AT(*turns, i, j % half) + other * AT(*turns, i, half + j % half);
}

static void rotation_matches_its_definition(void **state)
{
    const rx_kernels *k = *state;
    rx_mat given[] = {random_matrix(4, 66), random_matrix(4, 22)}, dy = random_matrix(4, 66);
    rx_mat y = copy_of(given[0]), dx = copy_of(dy);
    mirror_push();
    k->rotate(mat_there(y), mat_there(given[1]), false);
    k->rotate(mat_there(dx), mat_there(given[1]), true);
    mirror_pull();
    expect_formula(y, rotated, given);
    expect_gradient(dx, none, given[0], dy, rotated, given);
}

static double attended(const void *inputs, size_t i, size_t j)
{
    const rx_self_attention *a = inputs;
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): the test gives it columns
    size_t s = 0, d = a->q.cols / a->heads, h = j / d;
    while ((size_t)a->queries.start[s + 1] <= i) s++;
    double sum = 0, total = 0;
    for (int32_t t = a->keys.start[s], place = 0; t < a->keys.start[s + 1]; t++, place++) {
        if (a->reach && (size_t)abs(place - a->places[i]) > a->reach) continue;
        double score = 0;
        for (size_t e = h * d; e < (h + 1) * d; e++)
            score += nudged(a->q, i, e) * nudged(a->k, (size_t)t, e);
        double weight = exp(score / sqrt((double)d));
        total += weight;
        sum += weight * kept(a->dropout, i, (h << 16) + (size_t)place) * nudged(a->v, (size_t)t, j);
    }
    return sum / total;
}

/* Only some of the keys have a query, and one sequence has more keys than a warp has lanes. */
static void self_attention_matches_its_definition(void **state)
{
    enum { SEQUENCES = 3, QUERIES = 7, KEYS = 41, LONGEST = 37, HEADS = 2, WIDTH = HEADS * 7 };
    const int32_t queries[] = {0, 3, 6, QUERIES}, keys[] = {0, 3, 40, KEYS};
    const int32_t places[QUERIES] = {0, 1, 2, 0, 17, 35, 0};
    const rx_kernels *k = *state;
    for (int round = 0; round < 3; round++) { /* all keys, the near ones, and prediction */
        const bool training = round < 2;
        const rx_self_attention c = {random_matrix(QUERIES, WIDTH),
                                     random_matrix(KEYS, WIDTH),
                                     random_matrix(KEYS, WIDTH),
                                     {.start = queries},
                                     {.start = keys},
                                     places,
                                     HEADS,
                                     LONGEST,
                                     round == 1 ? 9 : 0,
                                     .dropout = hashed_dropout(QUERIES, training ? 0.2F : 0)};
        rx_mat y = copy_of(c.q), dy = random_matrix(QUERIES, WIDTH), used_up = copy_of(dy);
        rx_mat dq = copy_of(c.q), dk = copy_of(c.k), dv = copy_of(c.v);
        rx_self_attention a = {
            mat_there(dq),
            mat_there(dk),
            mat_there(dv),
            ragged_there(queries, SEQUENCES),
            ragged_there(keys, SEQUENCES),
            there(mirror_copy(places, sizeof places)),
            HEADS,
            LONGEST,
            c.reach,
            mat_there(training ? random_matrix(QUERIES, (size_t)HEADS * LONGEST) : none),
            .dropout = dropout_there(c.dropout)};
        a.scratch = there(floats(k->self_attention_scratch(&a)));
        mirror_push();
        k->self_attention(mat_there(y), &a);
        if (training) k->self_attention_back(mat_there(used_up), &a);
        mirror_pull();
        expect_formula(y, attended, &c);
        if (!training) continue;
        expect_gradient(dq, none, c.q, dy, attended, &c);
        expect_gradient(dk, none, c.k, dy, attended, &c);
        expect_gradient(dv, none, c.v, dy, attended, &c);
    }
}

typedef struct {
    rx_mat x;
    const int32_t *ranges;
} range_case;

static double range_maximum(const void *inputs, size_t i, size_t j)
{
    const range_case *c = inputs;
    double most = c->ranges[2 * i] < c->ranges[2 * i + 1] ? -INFINITY : 0;
    for (int32_t t = c->ranges[2 * i]; t < c->ranges[2 * i + 1]; t++)
        most = fmax(most, nudged(c->x, (size_t)t, j));
    return most;
}

static void maxima_over_overlapping_ranges_match_their_definition(void **state)
{
    enum { TOKENS = 9, RANGES = 70, WIDTH = 37 };
    const rx_kernels *k = *state;
    int32_t *ranges = mirror_take(sizeof(int32_t[RANGES][2]));
    for (size_t i = 0; i < RANGES; i++) { /* some are empty */
        ranges[2 * i + 1] = (int32_t)rx_rng_below(&random_numbers, TOKENS + 1);
        ranges[2 * i] = (int32_t)rx_rng_below(&random_numbers, (size_t)ranges[2 * i + 1] + 1);
    }
    const range_case c = {random_matrix(TOKENS, WIDTH), ranges};
    for (size_t i = 0; i < TOKENS; i++) /* so that none are equal */
        for (size_t j = 0; j < WIDTH; j++) rx_row(c.x, i)[j] += 1e-4F * (float)i;
    rx_mat dy = random_matrix(RANGES, WIDTH), y = copy_of(dy), added = copy_of(dy);
    rx_mat where = copy_of(dy), before = random_matrix(TOKENS, WIDTH), dx = copy_of(before);
    mirror_push();
    k->range_max(mat_there(y), mat_there(where), mat_there(c.x), there(ranges), RX_SET);
    k->range_max(mat_there(added), none, mat_there(c.x), there(ranges), RX_ADD);
    k->range_max_back(mat_there(dx), mat_there(dy), mat_there(where), there(ranges));
    mirror_pull();
    expect_formula(y, range_maximum, &c);
    for (size_t i = 0; i < RANGES; i++) expect(added, i, 5, AT(y, i, 5) + AT(dy, i, 5), 1e-6);
    for (int round = 0; round < 5; round++) expect_gradient(dx, before, c.x, dy, range_maximum, &c);
}

static void sigmoids_and_their_loss_match_their_definition(void **state)
{
    enum { N = 3, WIDTH = 41 };
    const rx_kernels *k = *state;
    rx_mat x = random_matrix(N, WIDTH), targets = random_matrix(N, WIDTH),
           loss = random_matrix(N, 1);
    for (size_t i = 0; i < N; i++)
        for (size_t j = 0; j < WIDTH; j++) {
            rx_row(x, i)[j] *= i ? 5 : 300; /* the latter must not overflow */
            rx_row(targets, i)[j] = (float)(rx_row(targets, i)[j] > 0.5F);
        }
    rx_mat p = copy_of(x), dx = copy_of(x);
    mirror_push();
    k->sigmoid_rows(mat_there(p));
    k->sigmoid_loss(mat_there(loss), mat_there(dx), mat_there(targets), 0.25F);
    mirror_pull();
    for (size_t i = 0; i < N; i++) {
        double want = 0;
        for (size_t j = 0; j < WIDTH; j++) {
            expect(p, i, j, logistic(AT(x, i, j)), 1e-6);
            expect(dx, i, j, (logistic(AT(x, i, j)) - AT(targets, i, j)) / 4, 1e-6);
            want -= log(logistic(AT(targets, i, j) ? AT(x, i, j) : -AT(x, i, j))) / 4;
        }
        expect(loss, i, 0, want, 1e-5 * want);
    }
}

static int set_up(void **state)
{
    mirror_open(*state);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    mirror_close();
    return 0;
}

#define TEST(name) cmocka_unit_test_prestate_setup_teardown(name, set_up, tear_down, k)

static int test_arithmetics(const rx_kernels *table)
{
    int failed = 0;
    rx_kernels variant = *table, *k = &variant;
    for (rx_arithmetic a = RX_FLOATS; a <= RX_INT8_VNNI; a++) {
        if (!rx_cpu_can(table, a)) continue;
        variant.arithmetic = a;
        const struct CMUnitTest products[] = {TEST(products_stay_within_their_arithmetics_error)};
        const struct CMUnitTest lstm[] = {TEST(lstm_matches_its_definition)};
        printf("kernels: %s in %s (%d)\n", rx_kernels_name(k), rx_kernels_precision(k), a);
        failed += cmocka_run_group_tests(products, NULL, NULL);
        if (a != RX_FLOATS && a < RX_INT8_PLAIN) failed += cmocka_run_group_tests(lstm, NULL, NULL);
    }
    return failed;
}

int main(int argc, char **argv)
{
    choose_back_ends(argc, argv);
    int failed = 0;
    void *k;
    for (size_t i = 0; (k = (void *)back_end(i)); i++) {
        const struct CMUnitTest tests[] = {
            TEST(products_match_their_definition),
            TEST(lstm_matches_its_definition),
            TEST(scatter_adds_every_row_to_its_id),
            TEST(a_long_pass_keeps_its_order_and_its_values),
            TEST(routing_matches_the_algorithm_with_votes),
            TEST(dropout_keeps_the_right_share),
            TEST(update_is_right_and_the_same_everywhere),
            TEST(layer_norm_matches_its_definition),
            TEST(gelu_matches_its_definition),
            TEST(rotation_matches_its_definition),
            TEST(self_attention_matches_its_definition),
            TEST(maxima_over_overlapping_ranges_match_their_definition),
            TEST(sigmoids_and_their_loss_match_their_definition),
        };
        printf("kernels: %s\n", rx_kernels_name(k));
        failed += cmocka_run_group_tests(tests, NULL, NULL);
        if (!rx_kernels_gpu(k)) failed += test_arithmetics(k);
    }
    return failed;
}
