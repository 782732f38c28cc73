/* The paired bootstrap. A resample is a count for each question; several are scored in one pass
 * over the answers, because at bag level that pass is the whole ranking. */
#include "base/random.h"
#include "trainer/report/sections.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>

enum { LANES = 8, TAIL = RX_RESAMPLES / 40 };
_Static_assert(RX_RESAMPLES % LANES == 0, "resamples come in whole passes");

/* How often a question is drawn. That is 1 on average, and never near 255. */
typedef struct {
    uint8_t in[LANES];
} counts;

static int by_hash(const void *left, const void *right, void *questions)
{
    uint64_t a = ((const rx_question *)questions)[*(const uint32_t *)left].hash;
    uint64_t b = ((const rx_question *)questions)[*(const uint32_t *)right].hash;
    return (a > b) - (a < b);
}

static void draw(counts *drawn, const uint32_t *seated, size_t n, size_t first_resample)
{
    uint64_t key = rx_rng_of(0, RX_RANDOM_BOOTSTRAP, 0).key;
    memset(drawn, 0, n * sizeof *drawn);
    for (size_t lane = 0; lane < LANES; lane += 4)
        for (size_t i = 0; i < n; i++) {
            philox4x32_ctr_t bits = rx_random_bits(key, first_resample + lane, i);
            for (size_t k = 0; k < 4; k++) drawn[seated[bits.v[k] * n >> 32]].in[lane + k]++;
        }
}

/* Each copy of a hit takes a rank of its own. */
static void sum_precisions(double *sums, const counts *drawn, const rx_ranking *ranking)
{
    uint32_t ranks[LANES] = {0}, hits[LANES] = {0};
    for (const rx_ranked *r = ranking->at; r < ranking->at + ranking->count; r++) {
        counts c = drawn[r->question];
        for (size_t k = 0; r->hit && k < LANES; k++)
            for (uint32_t copy = 1; copy <= c.in[k]; copy++)
                sums[k] += (double)++hits[k] / (ranks[k] + copy);
        for (size_t k = 0; k < LANES; k++) ranks[k] += c.in[k];
    }
}

static void score(double *scores, const counts *drawn, const rx_predictions *predictions,
                  const rx_ranking *ranking)
{
    uint32_t gold[LANES] = {0}, predicted[LANES] = {0}, correct[LANES] = {0};
    for (size_t i = 0; i < predictions->eval_set->questions.count; i++) {
        rx_outcome o = predictions->marks[i].outcome;
        for (size_t k = 0; (o.gold || o.predicted) && k < LANES; k++) {
            gold[k] += drawn[i].in[k] * o.gold;
            predicted[k] += drawn[i].in[k] * o.predicted;
            correct[k] += drawn[i].in[k] * o.correct;
        }
    }
    bool bags = predictions->eval_set->level == RX_BAG_LEVEL;
    double sums[LANES] = {0};
    if (bags) sum_precisions(sums, drawn, ranking);
    for (size_t k = 0; k < LANES; k++)
        scores[k] = !gold[k] ? 0
                    : bags   ? sums[k] / gold[k]
                             : 2.0 * correct[k] / (gold[k] + predicted[k]);
}

rx_status rx_bootstrap_run(rx_bootstrap *out, const rx_predictions *predictions,
                           const rx_ranking *ranking, rx_error *err)
{
    size_t n = predictions->eval_set->questions.count;
    uint32_t *seated = calloc(n, sizeof *seated);
    counts *drawn = calloc(predictions->threads * n, sizeof *drawn);
    bool ready = seated && drawn;
    if (ready) {
        for (uint32_t i = 0; i < n; i++) seated[i] = i;
        qsort_r(seated, n, sizeof *seated, by_hash, predictions->eval_set->questions.at);
        double whole[LANES];
        memset(drawn, 1, n * sizeof *drawn);
        score(whole, drawn, predictions, ranking);
        out->score = whole[0];
#pragma omp parallel for num_threads(predictions->threads) schedule(dynamic)
        for (size_t first = 0; first < RX_RESAMPLES; first += LANES) {
            counts *own = drawn + (size_t)omp_get_thread_num() * n;
            draw(own, seated, n, first);
            score(out->resampled + first, own, predictions, ranking);
        }
    }
    free(seated);
    free(drawn);
    return ready ? RX_OK : RX_NO_MEMORY(err, "the bootstrap");
}

static int rising(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

void rx_bootstrap_describe(json_object *object, const rx_bootstrap *run,
                           const rx_bootstrap *baseline)
{
    double values[RX_RESAMPLES];
    size_t no_better = 0, no_worse = 0;
    for (size_t i = 0; i < RX_RESAMPLES; i++) {
        values[i] = run->resampled[i] - (baseline ? baseline->resampled[i] : 0);
        no_better += values[i] <= 0;
        no_worse += values[i] >= 0;
    }
    qsort(values, RX_RESAMPLES, sizeof *values, rising);
    rx_json_set_real(object, "score", run->score - (baseline ? baseline->score : 0));
    rx_json_set_real(object, "low", values[TAIL - 1]);
    rx_json_set_real(object, "high", values[RX_RESAMPLES - TAIL]);
    /* The test set itself counts as one more draw, so p is never 0. */
    double p = 2.0 * (double)(rx_min(no_better, no_worse) + 1) / (RX_RESAMPLES + 1);
    if (baseline) rx_json_set_real(object, "p", fmin(p, 1));
}
