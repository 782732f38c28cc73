/* TransE's loss against its definition in double precision. */
#include "base/random.h"
#include "model/kernels/kernels.h"
#include "tests/unit/testing.h"

#include <math.h>

enum { QUERIES = 3, ROWS = 2 * QUERIES + 7, SIZE = 37 };

static double loss_of(double x[ROWS][SIZE], double margin)
{
    double loss = 0;
    for (size_t q = 0; q < QUERIES; q++)
        for (size_t wrong = 2 * (size_t)QUERIES; wrong < ROWS; wrong++) {
            double excess = margin;
            for (size_t j = 0; j < SIZE; j++)
                excess += fabs(x[q][j] - x[QUERIES + q][j]) - fabs(x[q][j] - x[wrong][j]);
            loss += fmax(excess, 0);
        }
    return loss;
}

static void rank_loss_matches_finite_differences(void **state)
{
    (void)state;
    const double margin = 0.5, step = 1e-7;
    float x[ROWS][SIZE], dx[ROWS][SIZE], losses[QUERIES];
    double exact[ROWS][SIZE];
    for (size_t i = 0; i < ROWS; i++)
        for (size_t j = 0; j < SIZE; j++)
            exact[i][j] = x[i][j] = rx_random_unit((uint32_t)rx_random(1, i, j));
    double loss = loss_of(exact, margin);
    const rx_kernels *k;
    for (size_t set = 0; (k = rx_cpu_kernels(set)); set++) {
        k->rank_loss(rx_mat_of(losses, QUERIES, 1), rx_mat_of(*dx, ROWS, SIZE),
                     rx_mat_of(*x, ROWS, SIZE), (float)margin);
        assert_float_equal(losses[0] + losses[1] + losses[2], loss, 1e-4);
        for (size_t i = 0; i < ROWS; i++)
            for (size_t j = 0; j < SIZE; j++) {
                exact[i][j] += step;
                assert_float_equal(dx[i][j], (loss_of(exact, margin) - loss) / step, 1e-4);
                exact[i][j] = x[i][j];
            }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(rank_loss_matches_finite_differences)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
