/* A linear-chain CRF, with a warp for each sentence and its lanes over the tags. The sums are
 * probabilities in double precision, scaled at each token. */
#include "model/kernels/cuda/kernel.cuh"
#include "model/kernels/viterbi.h"

namespace rx
{

struct Lattice {
    rx_chain chain;
    size_t tags;
    double *moves; /* [tags,tags] e^transition, or 0 */
    double *alpha,
        *ahead; /* [T,tags]; the latter has a token's weights, and then those times beta */

    /* Returns the logarithm of the sum over all paths. */
    RX_DEVICE double sum_forward(size_t first, size_t end, unsigned lane) const
    {
        double log_sum = 0;
        for (size_t t = first; t < end; t++) {
            const float *e = rx_row(chain.emissions, t);
            double *now = alpha + t * tags, *weights = ahead + t * tags, sum = 0;
            float most = -INFINITY;
            for (size_t j = lane; j < tags; j += WARP) most = fmaxf(most, e[j]);
            most = warp_max(most);
            for (size_t j = lane; j < tags; j += WARP) {
                double arriving = t > first ? 0 : moves[j];
                for (size_t i = 0; t > first && i < tags; i++)
                    arriving += (now - tags)[i] * moves[i * tags + j];
                weights[j] = exp((double)e[j] - most) * (t + 1 < end ? 1 : moves[j * tags]);
                sum += now[j] = arriving * weights[j];
            }
            sum = warp_sum(sum);
            for (size_t j = lane; j < tags; j += WARP) now[j] /= sum, weights[j] /= sum;
            log_sum += most + log(sum);
            sync_warp();
        }
        return log_sum;
    }

    /* Replaces the emissions with their gradient. */
    RX_DEVICE void sum_backward(size_t first, size_t end, const int32_t *gold, float scale,
                                unsigned lane) const
    {
        for (size_t t = end; t-- > first; sync_warp())
            for (size_t i = lane; i < tags; i += WARP) {
                double beta = t + 1 == end;
                for (size_t j = 0; t + 1 < end && j < tags; j++)
                    beta += moves[i * tags + j] * ahead[(t + 1) * tags + j];
                ahead[t * tags + i] *= beta;
                rx_row(chain.emissions, t)[i] =
                    scale * (float)(alpha[t * tags + i] * beta - (i == (size_t)gold[t]));
            }
    }

    /* How much more often the model takes a move in a sentence than its gold path does. */
    RX_DEVICE double excess(size_t first, size_t end, const int32_t *gold, size_t from,
                            size_t to) const
    {
        double flow = from ? 0 : ahead[first * tags + to];
        int uses = (!from && (size_t)gold[first] == to) + (!to && (size_t)gold[end - 1] == from);
        for (size_t t = first + 1; t < end; t++) {
            flow += alpha[(t - 1) * tags + from] * ahead[t * tags + to];
            uses += (size_t)gold[t - 1] == from && (size_t)gold[t] == to;
        }
        return flow * moves[from * tags + to] + (to ? 0 : alpha[(end - 1) * tags + from]) - uses;
    }
};

static size_t crf_scratch(size_t, size_t)
{
    return 0;
}

static void crf_loss(rx_mat loss, rx_mat dtransitions, const rx_chain *c, const int32_t *gold,
                     float scale)
{
    Visit visit;
    const size_t tags = c->emissions.cols, cells = c->tokens.rows * tags, count = c->tokens.count;
    double *memory = scratch_of<double>(LEFT, tags * tags + 2 * cells);
    rx_mat slopes = rx_mat_of(scratch_of<float>(RIGHT, count * tags * tags), count, tags * tags);
    if (failed()) return;
    const Lattice l = {*c, tags, memory + 2 * cells, memory, memory + cells};
    const int32_t *start = c->tokens.start;
    each(tags, tags, [=] __device__(size_t i, size_t j) {
        l.moves[i * tags + j] = rx_bilou_allows(i, j) ? expf(rx_row(l.chain.transitions, i)[j]) : 0;
    });
    each_warp(count, [=] __device__(size_t s, unsigned lane) {
        size_t first = (size_t)start[s], end = (size_t)start[s + 1];
        double right = 0;
        for (size_t t = first + lane; t <= end; t += WARP) {
            size_t from = t > first ? (size_t)gold[t - 1] : 0, to = t < end ? (size_t)gold[t] : 0;
            right += rx_row(l.chain.transitions, from)[to];
            if (t < end) right += rx_row(l.chain.emissions, t)[to];
        }
        double gap = l.sum_forward(first, end, lane) - warp_sum(right);
        l.sum_backward(first, end, gold, scale, lane);
        if (!lane) *rx_row(loss, s) = scale * (float)gap;
    });
    each(count, tags * tags, [=] __device__(size_t s, size_t move) {
        rx_row(slopes, s)[move] = scale * (float)l.excess((size_t)start[s], (size_t)start[s + 1],
                                                          gold, move / tags, move % tags);
    });
    add_rows(dtransitions, slopes);
}

static void crf_decode(rx_mat path, const rx_chain *chain)
{
    Visit visit;
    const rx_chain c = *chain;
    const size_t tags = c.emissions.cols;
    rx_mat into = rx_mat_of(scratch_of<float>(LEFT, tags * tags), tags, tags);
    each(tags, tags, [=] __device__(size_t to, size_t from) {
        rx_row(into, to)[from] = rx_viterbi_move(c.transitions, from, to);
    });
    each_warp(c.tokens.count, [=] __device__(size_t s, unsigned lane) {
        size_t first = (size_t)c.tokens.start[s], end = (size_t)c.tokens.start[s + 1];
        for (size_t t = first; t < end; t++, sync_warp())
            for (size_t j = lane; j < tags; j += WARP)
                rx_viterbi_extend(c.emissions, into, first, t, j);
        if (!lane) rx_viterbi_trace(path, c.emissions, into, first, end);
    });
}

void fill_crf(rx_kernels *k)
{
    k->crf_scratch = crf_scratch;
    k->crf_loss = crf_loss;
    k->crf_decode = crf_decode;
}

} // namespace rx
