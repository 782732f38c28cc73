/* Single kernels on every kernel set, against plain scalar code in double precision. */
#include "base/array.h"
#include "base/random.h"
#include "model/kernels/kernels.h"
#include "tests/unit/testing.h"

#include <float.h>
#include <math.h>
#include <string.h>

static rx_arena arena;
static rx_stream random_numbers;

static float *floats(size_t count)
{
    return rx_arena_take(&arena, count, sizeof(float), 64);
}

/* Within [-1, 1], and with a gap between rows that a kernel must not touch. */
static rx_mat random_matrix(size_t rows, size_t cols)
{
    rx_mat m = {floats(rows * (cols + 3)), rows, cols, cols + 3};
    for (size_t i = 0; i < rows * m.stride; i++)
        m.data[i] =
            i % m.stride < cols ? (float)rx_stream_below(&random_numbers, 2001) / 1000 - 1 : NAN;
    return m;
}

static rx_mat copy_of(rx_mat m)
{
    m.data = memcpy(floats(m.rows * m.stride), m.data, m.rows * m.stride * sizeof(float));
    return m;
}

static rx_packed random_packed(const rx_kernels *k, size_t outputs, size_t inputs)
{
    size_t size = k->packed_size(outputs, inputs);
    rx_packed p = {random_matrix(outputs, inputs), random_matrix(1, outputs), floats(size),
                   floats(size), .bounded = true};
    k->pack_forward(&p);
    k->pack_backward(&p);
    return p;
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
    rx_packed p = random_packed(k, out, in);
    rx_mat x = random_matrix(n, in), dy = random_matrix(n, out), y = copy_of(dy), dx = copy_of(x);
    rx_mat dw = copy_of(p.w), db = copy_of(p.b);
    k->project(y, x, &p);
    k->project_back(dx, dy, &p);
    k->add_outer(dw, db, dy, x, floats(k->outer_scratch(in)));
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
            sizes[i] = 1 + rx_stream_below(&random_numbers, round % 4 == i ? 900
                                                            : round < 20   ? 20
                                                                           : 70);
        check_products(*state, sizes[0], sizes[1], sizes[2]);
        rx_arena_reset(&arena);
    }
}

static double logistic(double x)
{
    return 1 / (1 + exp(-x));
}

static void lstm_matches_its_definition(void **state)
{
    enum { H = 21, T = 12 };
    const rx_kernels *k = *state;
    const int32_t start[] = {0, 3, 4, 12}, longest[] = {2, 0, 1};
    for (int round = 0; round < 4; round++) {
        bool reverse = round % 2, training = round / 2;
        rx_packed p = random_packed(k, (size_t)4 * H, H);
        rx_mat input = random_matrix(T, (size_t)4 * H), h = random_matrix(T, H);
        rx_row(input, 5)[2] = 1e4F; /* gates must saturate, not overflow */
        rx_row(input, 5)[2 * H + 2] = -1e4F;
        k->lstm(h,
                &(rx_recurrence){copy_of(input),
                                 copy_of(h),
                                 rx_cols(copy_of(h), 0, training ? H : 0),
                                 {3, T, start, longest},
                                 reverse},
                &p);
        for (int s = 0; s < 3; s++) {
            double before[H] = {0}, c[H] = {0}, gates[4][H];
            for (int step = 0; step < start[s + 1] - start[s]; step++) {
                size_t t = (size_t)(reverse ? start[s + 1] - 1 - step : start[s] + step);
                for (size_t g = 0; g < (size_t)4 * H; g++) {
                    gates[g / H][g % H] = AT(input, t, g) + AT(p.b, 0, g);
                    for (size_t j = 0; j < H; j++) gates[g / H][g % H] += AT(p.w, g, j) * before[j];
                }
                for (size_t j = 0; j < H; j++) {
                    c[j] = logistic(gates[1][j]) * c[j] + logistic(gates[0][j]) * tanh(gates[2][j]);
                    before[j] = logistic(gates[3][j]) * tanh(c[j]);
                    expect(h, t, j, before[j], 5e-6);
                }
            }
        }
    }
}

enum { D = 8, PARENTS = 5, CHANNELS = 7, ROWS = 11, CHILDREN = ROWS * CHANNELS };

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
                    {1, ROWS, (int32_t[]){0, ROWS}, (int32_t[]){0}},
                    random_matrix(PARENTS, (size_t)D * D),
                    random_matrix(PARENTS, D),
                    3,
                    random_matrix(1, (size_t)3 * PARENTS * (D + 1)),
                    NULL};
    r.scratch = floats(k->route_scratch(&r, ROWS));
    rx_mat lengths = random_matrix(1, PARENTS);
    k->route(lengths, &r);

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
            if (turn == r.iterations) expect(lengths, 0, j, length, 5e-6);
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
        k->dropout(y, &mask);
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
    const rx_kernels *tables[] = {*state, rx_cpu_kernels(0)};
    rx_mat w = random_matrix(1, N), g = random_matrix(1, N), m = random_matrix(1, N),
           v = copy_of(m);
    for (size_t j = 0; j < N; j++) v.data[j] *= v.data[j];
    for (int adam = 0; adam < 2; adam++) {
        rx_update u = {adam, 0.7F, 0.01F, 0.9F, 0.999F, 1e-8F, 1.5F};
        rx_mat got[] = {copy_of(w), copy_of(w)};
        float sums[2][2];
        for (int i = 0; i < 2; i++) {
            tables[i]->update(got[i], copy_of(m), copy_of(v), g, NULL, &u);
            tables[i]->sum_squares(sums[i], g.data, N);
        }
        assert_memory_equal(got[0].data, got[1].data, N * sizeof(float));
        assert_memory_equal(sums[0], sums[1], sizeof sums[0]);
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

int main(void)
{
    int failed = 0;
    void *k;
    for (size_t i = 0; (k = (void *)rx_cpu_kernels(i)); i++) {
        const struct CMUnitTest tests[] = {
            cmocka_unit_test_prestate(products_match_their_definition, k),
            cmocka_unit_test_prestate(lstm_matches_its_definition, k),
            cmocka_unit_test_prestate(routing_matches_the_algorithm_with_votes, k),
            cmocka_unit_test_prestate(dropout_keeps_the_right_share, k),
            cmocka_unit_test_prestate(update_is_right_and_the_same_everywhere, k),
        };
        printf("kernels: %s\n", rx_kernels_name(k));
        failed += cmocka_run_group_tests(tests, NULL, NULL);
    }
    rx_arena_free(&arena);
    return failed;
}
