/* The CRF against a walk over every way to cut a sentence into typed spans. */
#include "base/random.h"
#include "model/kernels/bilou.h"
#include "tests/unit/back_ends.h"
#include "tests/unit/testing.h"

#include <math.h>
#include <string.h>

enum { TYPES = 2, TAGS = 1 + 4 * TYPES, LONGEST = 6 };

typedef struct {
    float emissions[LONGEST][TAGS], transitions[TAGS][TAGS];
    size_t n;
    int32_t path[LONGEST], best[LONGEST];
    double sum, most;
} walk;

static double score_of(const walk *w, const int32_t *path)
{
    double score = w->transitions[path[w->n - 1]][0];
    for (size_t t = 0; t < w->n; t++)
        score += w->emissions[t][path[t]] + (double)w->transitions[t ? path[t - 1] : 0][path[t]];
    return score;
}

static void visit(walk *w, size_t from)
{
    if (from == w->n) {
        double score = score_of(w, w->path);
        w->sum += exp(score);
        if (score > w->most) memcpy(w->best, w->path, sizeof w->best);
        w->most = fmax(w->most, score);
        return;
    }
    w->path[from] = 0;
    visit(w, from + 1);
    for (size_t type = 0; type < TYPES; type++)
        for (size_t last = from; last < w->n; last++) {
            for (size_t t = from; t < last; t++)
                w->path[t] = (int32_t)rx_bilou_tag(type, t > from ? RX_INSIDE : RX_BEGIN);
            w->path[last] = (int32_t)rx_bilou_tag(type, last > from ? RX_LAST : RX_UNIT);
            visit(w, last + 1);
        }
}

static void check(const rx_kernels *k, uint64_t seed)
{
    walk w = {.n = 1 + seed % LONGEST, .most = -INFINITY};
    for (size_t j = 0; j < TAGS; j++) {
        for (size_t t = 0; t < w.n; t++)
            w.emissions[t][j] = 8 * rx_random_unit((uint32_t)rx_random(seed, t, j)) - 4;
        for (size_t i = 0; i < TAGS; i++)
            w.transitions[i][j] = 4 * rx_random_unit((uint32_t)rx_random(~seed, i, j)) - 2;
    }
    visit(&w, 0);

    float *path = mirror_take(w.n * sizeof *path), *loss = mirror_take(sizeof *loss);
    float *slopes = mirror_copy(w.transitions, sizeof w.transitions);
    const int32_t *gold = there(mirror_copy(w.path, sizeof w.path));
    rx_chain chain = {
        rx_mat_of(there(mirror_copy(w.emissions, sizeof w.emissions)), w.n, TAGS),
        rx_mat_of(there(mirror_copy(w.transitions, sizeof w.transitions)), TAGS, TAGS),
        ragged_there((int32_t[]){0, (int32_t)w.n}, 1),
        there(mirror_take(k->crf_scratch(TAGS, w.n) * sizeof(float)))};
    float *again = mirror_copy(w.emissions, sizeof w.emissions);
    mirror_push();
    k->crf_decode(rx_mat_of(there(path), w.n, 1), &chain);
    chain.emissions.data = there(again);
    k->crf_loss(rx_mat_of(there(loss), 1, 1), rx_mat_of(there(slopes), TAGS, TAGS), &chain, gold,
                1);
    mirror_pull();
    for (size_t t = 0; t < w.n; t++) assert_int_equal((int)path[t], w.best[t]);
    REQUIRE(fabs(*loss - (log(w.sum) - score_of(&w, w.path))) < 1e-4, "%s: the loss is %g", k->name,
            *loss);
}

static void loss_and_best_path_match_enumeration(void **state)
{
    (void)state;
    const rx_kernels *k;
    for (size_t set = 0; (k = back_end(set)); set++) {
        mirror_open(k);
        for (uint64_t seed = 0; seed < 60; seed++) check(k, seed);
        mirror_close();
    }
}

int main(int argc, char **argv)
{
    choose_back_ends(argc, argv);
    const struct CMUnitTest tests[] = {cmocka_unit_test(loss_and_best_path_match_enumeration)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
