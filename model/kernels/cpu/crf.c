/* A linear-chain CRF. The forward and backward sums are probabilities in double precision, scaled
 * at each token, so a token costs one exponential for each tag and not one for each transition. */
#include "model/kernels/cpu/cpu.h"
#include "model/kernels/viterbi.h"

size_t KERNEL(crf_scratch)(size_t tags, size_t longest)
{
    return (3 * tags * tags + (2 * longest + 2) * tags + longest) *
           (sizeof(double) / sizeof(float));
}

typedef struct {
    size_t tags;
    double *moves, *flows; /* [tags,tags] e^transition or 0; each move's expected uses over that */
    double *slopes;        /* [tags,tags] the rest of the transitions' gradient */
    double *beta, *ahead;  /* [tags] */
    double *weights, *alpha; /* [n,tags] */
    double *scales;          /* [n] */
} lattice;

/* Returns the logarithm of the sum over all paths. */
static double sum_forward(const lattice *l, rx_mat emissions)
{
    size_t tags = l->tags;
    double log_sum = 0;
    for (size_t t = 0; t < emissions.rows; t++) {
        const float *e = rx_row(emissions, t);
        double *alpha = l->alpha + t * tags, *weights = l->weights + t * tags, most = e[0], sum = 0;
        for (size_t j = 0; j < tags; j++) most = e[j] > most ? e[j] : most;
        for (size_t j = 0; j < tags; j++) alpha[j] = t ? 0 : l->moves[j];
        for (size_t i = 0; t && i < tags; i++)
            for (size_t j = 0; j < tags; j++)
                alpha[j] += (alpha - tags)[i] * l->moves[i * tags + j];
        for (size_t j = 0; j < tags; j++) {
            weights[j] = exp(e[j] - most) * (t + 1 < emissions.rows ? 1 : l->moves[j * tags]);
            sum += alpha[j] *= weights[j];
        }
        for (size_t j = 0; j < tags; j++) alpha[j] /= sum;
        l->scales[t] = sum;
        log_sum += most + log(sum);
    }
    return log_sum;
}

/* Replaces the emissions with `scale` times each tag's probability, and adds to the flows. */
static void sum_backward(const lattice *l, rx_mat emissions, float scale)
{
    size_t tags = l->tags;
    for (size_t j = 0; j < tags; j++) l->beta[j] = 1;
    for (size_t t = emissions.rows; t-- > 0;) {
        float *e = rx_row(emissions, t);
        for (size_t j = 0; j < tags; j++) {
            double chance = l->alpha[t * tags + j] * l->beta[j];
            e[j] = scale * (float)chance;
            l->ahead[j] = l->weights[t * tags + j] * l->beta[j] / l->scales[t];
            if (!t) l->slopes[j] += chance;
            if (t + 1 == emissions.rows) l->slopes[j * tags] += chance;
        }
        for (size_t i = 0; t && i < tags; i++) {
            l->beta[i] = 0;
            for (size_t j = 0; j < tags; j++) {
                l->beta[i] += l->moves[i * tags + j] * l->ahead[j];
                l->flows[i * tags + j] += l->alpha[(t - 1) * tags + i] * l->ahead[j];
            }
        }
    }
}

void KERNEL(crf_loss)(rx_mat loss, rx_mat dtransitions, const rx_chain *c, const int32_t *gold,
                      float scale)
{
    size_t tags = c->emissions.cols;
    lattice l = {.tags = tags, .moves = (double *)(void *)c->scratch};
    l.flows = memset(l.moves + tags * tags, 0, 2 * tags * tags * sizeof(double));
    l.slopes = l.flows + tags * tags;
    l.beta = l.slopes + tags * tags;
    l.ahead = l.beta + tags;
    l.weights = l.ahead + tags;
    for (size_t i = 0; i < tags; i++)
        for (size_t j = 0; j < tags; j++)
            l.moves[i * tags + j] = rx_bilou_allows(i, j) ? expf(rx_row(c->transitions, i)[j]) : 0;

    for (size_t s = 0; s < c->tokens.count; s++) {
        size_t first = (size_t)c->tokens.start[s], n = (size_t)c->tokens.start[s + 1] - first;
        rx_mat emissions = rx_rows(c->emissions, first, n);
        l.alpha = l.weights + n * tags;
        l.scales = l.alpha + n * tags;
        double gap = sum_forward(&l, emissions);
        for (size_t t = 0; t < n; t++) gap -= rx_row(emissions, t)[gold[first + t]];
        sum_backward(&l, emissions, scale);
        for (size_t t = 0, from = 0; t <= n; t++) {
            size_t to = t < n ? (size_t)gold[first + t] : 0;
            gap -= rx_row(c->transitions, from)[to];
            l.slopes[from * tags + to]--;
            if (t < n) rx_row(emissions, t)[to] -= scale;
            from = to;
        }
        *rx_row(loss, s) = scale * (float)gap;
    }
    for (size_t i = 0, at = 0; i < tags; i++)
        for (size_t j = 0; j < tags; j++, at++)
            rx_row(dtransitions, i)[j] += scale * (float)(l.flows[at] * l.moves[at] + l.slopes[at]);
}

void KERNEL(crf_decode)(rx_mat path, const rx_chain *c)
{
    size_t tags = c->emissions.cols;
    rx_mat into = rx_mat_of(c->scratch, tags, tags);
    for (size_t j = 0; j < tags; j++)
        for (size_t i = 0; i < tags; i++)
            rx_row(into, j)[i] = rx_viterbi_move(c->transitions, i, j);

    for (size_t s = 0; s < c->tokens.count; s++) {
        size_t first = (size_t)c->tokens.start[s], end = (size_t)c->tokens.start[s + 1];
        for (size_t t = first; t < end; t++)
            for (size_t j = 0; j < tags; j++) rx_viterbi_extend(c->emissions, into, first, t, j);
        rx_viterbi_trace(path, c->emissions, into, first, end);
    }
}
