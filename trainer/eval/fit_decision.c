#include "trainer/eval/fit_decision.h"

#include <math.h>
#include <stdlib.h>

enum { THRESHOLDS = 1000, FEW_FACTS = 50, MOST_ROUNDS = 30, MOST_FITTED = 1 << 20 /* scores */ };

/* The slope stays within these, so that calibration never reverses or flattens a ranking. */
static const double LEAST_SLOPE = 0.1, MOST_SLOPE = 10;

/* One calibration's problem: classes `first` to `end` of every `stride`-th row. */
typedef struct {
    const rx_dev_scores *dev;
    bool normalised;
    size_t first, end, stride;
    double doubt; /* the share of each target that goes to the other outcomes */
} problem;

/* The loss at (slope, offset), with its derivatives. */
typedef struct {
    double loss, gradient[2], hessian[3];
} estimate;

/* Adds the cross-entropy of a softmax over outcomes whose logits are slope * x + offset, but for
 * the first `plain`, which have no offset. One of them is gold. */
static void add_choice(estimate *e, const double at[2], const float *x, const bool *gold, size_t n,
                       size_t plain, double doubt)
{
    double most = -INFINITY, sum = 0, mean[2] = {0}, square = 0, cross = 0;
    for (size_t i = 0; i < n; i++) most = fmax(most, at[0] * x[i] + (i >= plain) * at[1]);
    for (size_t i = 0; i < n; i++) {
        double shifted = i >= plain, logit = at[0] * x[i] + shifted * at[1] - most;
        double weight = exp(logit), target = gold[i] ? 1 - doubt : doubt / (double)(n - 1);
        sum += weight;
        mean[0] += weight * x[i];
        mean[1] += weight * shifted;
        square += weight * x[i] * x[i];
        cross += weight * x[i] * shifted;
        e->loss -= target * logit;
        e->gradient[0] -= target * x[i];
        e->gradient[1] -= target * shifted;
    }
    e->loss += log(sum);
    e->gradient[0] += mean[0] /= sum;
    e->gradient[1] += mean[1] /= sum;
    e->hessian[0] += square / sum - mean[0] * mean[0];
    e->hessian[1] += cross / sum - mean[0] * mean[1];
    e->hessian[2] += mean[1] - mean[1] * mean[1];
}

/* A standard normal prior around no change keeps a small dev set from moving the scores far. */
static estimate estimate_at(const problem *p, const double at[2], float *inputs)
{
    const rx_dev_scores *dev = p->dev;
    estimate e = {(pow(at[0] - 1, 2) + pow(at[1], 2)) / 2, {at[0] - 1, at[1]}, {1, 0, 1}};
    for (size_t row = 0; row < dev->scores.count; row += p->stride * dev->classes) {
        const float *scores = dev->scores.at + row;
        const bool *gold = dev->gold.at + row;
        size_t golds = 0;
        for (size_t c = p->first; c < p->end; c++) {
            inputs[c] = rx_calibration_input(scores[c], p->normalised);
            golds += gold[c] && scores[c] > 0;
            if (!p->normalised && scores[c] > 0)
                add_choice(&e, at, (float[]){0, inputs[c]}, (bool[]){!gold[c], gold[c]}, 2, 1,
                           p->doubt);
        }
        if (p->normalised && golds == 1 && dev->classes > 1)
            add_choice(&e, at, inputs, gold, dev->classes, dev->has_negative, p->doubt);
    }
    return e;
}

/* Newton's method, with a step that is halved until it gains. */
static rx_calibration fit(const rx_dev_scores *dev, bool normalised, size_t first, size_t end)
{
    size_t stride = dev->scores.count / MOST_FITTED + 1;
    size_t rows = dev->scores.count / dev->classes / stride;
    /* As in Platt's method, a dev set without a mistake does not prove certainty. */
    double doubt = 1 / (double)(rows * (normalised ? 1 : end - first) + 2);
    problem p = {dev, normalised, first, end, stride, doubt};
    float *inputs = dev->scores.at + dev->scores.count;
    double at[2] = {1, 0};
    estimate e = estimate_at(&p, at, inputs);
    for (int round = 0, halvings = 0; round < MOST_ROUNDS; round++) {
        const double *g = e.gradient, *h = e.hessian;
        double scale = ldexp(1, -halvings), determinant = h[0] * h[2] - h[1] * h[1];
        double slope = at[0] - scale * (h[2] * g[0] - h[1] * g[1]) / determinant;
        slope = fmin(fmax(slope, LEAST_SLOPE), MOST_SLOPE);
        double next[2] = {slope, at[1] - (scale * g[1] + h[1] * (slope - at[0])) / h[2]};
        if (!(fabs(next[0] - at[0]) + fabs(next[1] - at[1]) > 1e-4)) break;
        estimate there = estimate_at(&p, next, inputs);
        halvings = there.loss < e.loss ? 0 : halvings + 1;
        if (!halvings) e = there, at[0] = next[0], at[1] = next[1];
    }
    return (rx_calibration){(float)at[0], (float)at[1]};
}

/* The relations whose scores are above each threshold, and how many of those are gold. */
typedef struct {
    uint64_t answers[THRESHOLDS + 1], hits[THRESHOLDS + 1];
} counts;

static void count_score(counts *c, float score, bool gold)
{
    if (!(score > 0)) return;
    size_t step = rx_min((size_t)ceilf(score * THRESHOLDS), THRESHOLDS) - 1;
    c->answers[step]++;
    c->hits[step] += gold;
}

/* Calibrates the rows, and counts each one's highest relation in `top` and the others that the rule
 * could assert in `rest`. */
static void count_rows(counts *top, counts *rest, const rx_decision *d, rx_dev_scores *dev)
{
    size_t first = dev->has_negative;
    for (size_t row = 0; first < dev->classes && row < dev->scores.count; row += dev->classes) {
        float *scores = dev->scores.at + row;
        rx_decision_calibrate(d, scores, scores, dev->classes, dev->has_negative);
        size_t best = first;
        for (size_t c = first; c < dev->classes; c++)
            if (scores[c] > scores[best]) best = c;
        for (size_t c = first; c < dev->classes; c++)
            if (c == best || d->several)
                count_score(c == best ? top : rest, scores[c], dev->gold.at[row + c]);
    }
    for (size_t step = THRESHOLDS; step--;)
        for (int i = 0; i < 2; i++) {
            counts *c = i ? top : rest;
            c->answers[step] += c->answers[step + 1];
            c->hits[step] += c->hits[step + 1];
        }
}

/* Of equals, the one nearest to a half. */
static float best_threshold(const counts *top, const counts *rest, const rx_dev_scores *dev)
{
    int best = THRESHOLDS / 2;
    double most = 0;
    for (int step = 0; step < THRESHOLDS; step++) {
        int of_top = dev->always_asserts ? 0 : step;
        double hits = (double)(top->hits[of_top] + rest->hits[step]);
        double both = (double)(top->answers[of_top] + rest->answers[step] + dev->facts);
        double f1 = hits > 0 ? hits / both : 0;
        if (f1 > most || (f1 == most && abs(2 * step - THRESHOLDS) < abs(2 * best - THRESHOLDS)))
            best = step, most = f1;
    }
    /* On a few facts with many mistakes, the best step is mostly chance. With calibrated scores F1
     * peaks at a threshold of half its own value, and that of the harder relations lower still. */
    double best_f1 = 2 * most;
    if (dev->facts < FEW_FACTS && best_f1 > 0 && best_f1 < 0.9 && !dev->always_asserts)
        return (float)(best_f1 / 3);
    return (float)best / THRESHOLDS;
}

/* Notes each threshold that is the first to reach a step of precision, and the most precise. */
static void note_cuts(rx_decision *d, const counts *top, const counts *rest)
{
    uint64_t reached = 0;
    rx_cut best = {0};
    for (size_t step = 0; step < THRESHOLDS; step++) {
        uint64_t answers = top->answers[step] + rest->answers[step];
        uint64_t hits = top->hits[step] + rest->hits[step];
        if (!answers) break;
        rx_cut cut = {(float)step / THRESHOLDS, (float)((double)hits / (double)answers)};
        if (cut.precision > best.precision) best = cut;
        if (step && hits * RX_PRECISION_STEPS / answers <= reached) continue;
        reached = hits * RX_PRECISION_STEPS / answers;
        d->cuts[d->n_cuts++] = cut;
    }
    if (!d->n_cuts || best.precision > d->cuts[d->n_cuts - 1].precision)
        d->cuts[d->n_cuts++] = best;
}

rx_status rx_decision_fit(rx_decision *d, rx_dev_scores *dev, rx_error *err)
{
    RX_TRY(RX_RESERVE(dev->scores, dev->scores.count + dev->classes, err)); /* a row to work in */
    bool apart = dev->has_negative && !d->normalised;
    d->relation = fit(dev, d->normalised, apart, dev->classes);
    if (apart) d->negative = fit(dev, false, 0, 1);
    counts top = {0}, rest = {0};
    count_rows(&top, &rest, d, dev);
    d->threshold = best_threshold(&top, &rest, dev);
    note_cuts(d, &top, &rest);
    return RX_OK;
}
