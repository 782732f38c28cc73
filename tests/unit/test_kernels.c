/* Single kernels on every kernel set, against plain scalar code in double precision. */
#include "base/array.h"
#include "base/random.h"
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
    assert_true(isnan(rx_row(m, i)[m.cols]));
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

static void check_lstm(const rx_kernels *k, size_t units, size_t count, size_t longest,
                       bool reverse, bool training)
{
    int32_t *start = mirror_take((count + 1) * sizeof *start);
    start[0] = 0;
    for (size_t s = 0; s < count; s++)
        start[s + 1] = start[s] + 1 + (int32_t)rx_rng_below(&random_numbers, longest);
    size_t rows = (size_t)start[count];
    lstm_case c = {random_matrix(4 * units, units), random_matrix(1, 4 * units),
                   random_matrix(rows, 4 * units),  random_matrix(rows, units),
                   random_matrix(rows, units),      .tolerance = is_bf16(k) ? 1e-2 : 5e-6};
    for (size_t i = 0; i < c.w.rows * c.w.stride; i++) c.w.data[i] *= 2 / sqrtf((float)units);
    rx_row(c.input, rows / 2)[2] = 1e4F; /* gates must saturate, not overflow */
    rx_row(c.input, rows / 2)[2 * units + 2] = -1e4F;
    rx_mat gates = copy_of(c.input), dh = copy_of(c.dh);
    rx_recurrence r = {mat_there(gates),
                       mat_there(copy_of(c.h)),
                       mat_there(rx_cols(copy_of(c.h), 0, training ? units : 0)),
                       ragged_there(start, count),
                       reverse,
                       0};
    rx_packed layer = pack(k, c.w, c.b, true);
    k->lstm(mat_there(c.h), &r, &layer);
    if (training) k->lstm_back(mat_there(dh), &r, &layer);
    mirror_pull();
    if (training) c.dgates = gates;
    for (size_t s = 0; s < count; s++)
        check_sequence(&c, (size_t)(reverse ? start[s + 1] - 1 : start[s]), reverse ? -1 : 1,
                       (size_t)(start[s + 1] - start[s]));
}

/* The larger ones are beyond one group on a CPU, or one block's shared memory on a GPU. */
static void lstm_matches_its_definition(void **state)
{
    const size_t shapes[][3] = {{21, 3, 8}, {3, 1, 40}, {37, 300, 4}, {200, 11, 5}, {300, 40, 3}};
    for (size_t i = 0; i < RX_COUNT(shapes); i++)
        for (size_t round = 0; round < (i ? 2U : 4U); round++) {
            check_lstm(*state, shapes[i][0], shapes[i][1], shapes[i][2], (round / 2 + i) % 2,
                       round % 2);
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
    enum { KERNELS = 700, WIDTH = 1000 };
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
        rx_update u = {adam, 0.7F, 0.01F, 0.9F, 0.999F, 1e-8F, 1.5F, 0};
        rx_mat got[] = {copy_of(w), copy_of(w)};
        rx_mat moments[] = {mat_there(copy_of(m)), mat_there(copy_of(v))};
        float *sums[] = {floats(2), floats(2)};
        mirror_push();
        k->update(mat_there(got[0]), moments[0], moments[1], mat_there(g), NULL, &u);
        k->sum_squares(there(sums[0]), there(g.data), N);
        mirror_pull();
        first->update(got[1], copy_of(m), copy_of(v), g, NULL, &u);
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
            expect(got[0], 0, j, AT(w, 0, j) - 0.01 * step, 1e-6);
        }
        assert_float_equal(sums[0][0] + sums[0][1], (float)squares, 1e-2);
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
        };
        printf("kernels: %s\n", rx_kernels_name(k));
        failed += cmocka_run_group_tests(tests, NULL, NULL);
    }
    return failed;
}
