/* model/kernels/cuda/recurrence.cuh: one kernel for all time steps of a recurrent layer.
 *
 * A team of blocks takes 8, 16 or 32 sequences of about one length. Each of its blocks owns some of
 * the units, and keeps their weights in shared memory throughout. At each step the blocks meet,
 * read what all have just written, multiply, and finish their own units. The directions of a layer
 * have teams of their own in one grid. A team is a cluster, which cards have from Hopper on. */
#pragma once

#include "model/kernels/cuda/tiles.cuh"

namespace rx
{

constexpr unsigned RECURRERS = 512, MOST_TEAM = 8, MOST_WIDE = 4;

/* The weights are `bands` rows of `depth` tiles. */
struct Plan {
    unsigned bands, depth;
    unsigned team, wide; /* blocks, and eights of sequences */
    unsigned kept;       /* of a block's bands */
    unsigned splits;     /* of a band, among warps */
    unsigned pitch, sums_pitch;
    unsigned vectors_at, sums_at, spans_at, bytes; /* in shared memory, after the weights */
};

/* The quickest plan, for a layer that is_resident. */
Plan plan_recurrence(size_t outputs, size_t inputs, const rx_recurrence &r, size_t directions,
                     size_t value_bytes);

struct Span {
    int32_t origin, length; /* the row of a sequence's first step */
};

/* One unit of one token. */
struct Token {
    size_t row, unit, sequence; /* the last counts from the longest */
    ptrdiff_t direction;
    bool first, last;
};

/* Empty past the last sequence. */
RX_DEVICE Span span_of(const rx_recurrence &r, size_t sequence)
{
    if (sequence >= r.tokens.count) return {0, 0};
    const int32_t *start = r.tokens.start + r.tokens.longest[sequence];
    return {r.reverse ? start[1] - 1 : start[0], start[1] - start[0]};
}

RX_DEVICE Token token_at(Span span, int32_t t, bool reverse, size_t unit, size_t sequence)
{
    const ptrdiff_t direction = reverse ? -1 : 1;
    const size_t row = (size_t)(span.origin + t * direction);
    return {row, unit, sequence, direction, t == 0, t + 1 == span.length};
}

/* A Cell has the recurrence `r`; BACK, for going from the last step to the first; OUTPUTS of the
 * product for each unit; the `vectors` that are multiplied, a row for each token; `load`, for all
 * that a token needs but the product; and `finish`. */
template <class Real, class Cell> struct Recurrence {
    Cell cell;
    Plan p;
    const Real *weights;
    unsigned units;

    RX_DEVICE Real *vectors() const
    {
        return (Real *)(shared_memory() + p.vectors_at);
    }

    RX_DEVICE float *sums(unsigned split, unsigned n) const
    {
        return (float *)(shared_memory() + p.sums_at) +
               (size_t)((split * width() + n) * p.sums_pitch);
    }

    RX_DEVICE Span *spans() const
    {
        return (Span *)(shared_memory() + p.spans_at);
    }

    RX_DEVICE unsigned width() const
    {
        return VECTORS * p.wide;
    }

    RX_DEVICE ptrdiff_t direction() const
    {
        return cell.r.reverse ? -1 : 1;
    }

    RX_DEVICE void begin(size_t first, const Real *own, unsigned bands) const
    {
        unsigned words = rx_min(bands, p.kept) * p.depth * TILE * sizeof(Real) / sizeof(uint4);
        for (unsigned i = threadIdx.x; i < words; i += RECURRERS)
            ((uint4 *)shared_memory())[i] = ((const uint4 *)own)[i];
        for (unsigned i = threadIdx.x; i < width() * p.pitch; i += RECURRERS)
            vectors()[i] = Real(0.0F);
        if (threadIdx.x < width()) spans()[threadIdx.x] = span_of(cell.r, first + threadIdx.x);
        sync_block();
    }

    /* Brings in the vectors of step t. Those of a sequence that has none stay as they are, which is
     * zero until it has had one. Loads go in batches, so that their latencies overlap. */
    RX_DEVICE void fetch(int32_t t) const
    {
        constexpr unsigned BATCH = 16;
        const rx_mat from = cell.vectors();
        unsigned each = RECURRERS / width(), n = threadIdx.x / each, cols = (unsigned)from.cols;
        Span span = spans()[n];
        if (t >= span.length) return;
        const float *row = rx_row(from, (size_t)(span.origin + t * direction()));
        for (unsigned j = threadIdx.x % each; j < cols; j += BATCH * each) {
            float values[BATCH];
#pragma unroll
            for (unsigned i = 0; i < BATCH; i++)
                values[i] = j + i * each < cols ? row[j + i * each] : 0;
#pragma unroll
            for (unsigned i = 0; i < BATCH; i++)
                if (j + i * each < cols) vectors()[n * p.pitch + j + i * each] = Real(values[i]);
        }
    }

    RX_DEVICE void multiply_band(const Real *all, unsigned band, unsigned split) const
    {
        unsigned lane = threadIdx.x % WARP;
        float c[MOST_WIDE][4] = {};
#pragma unroll 2
        for (unsigned k = split; k < p.depth; k += p.splits) {
            Tile<Real> tile(all + (size_t)(band * p.depth + k) * TILE, lane);
            RX_FOUR (w)
                if (w < p.wide)
                    tile.apply(c[w], vectors() + (w * VECTORS * p.pitch + k * SIDE), p.pitch, lane);
        }
        RX_FOUR (w)
            RX_FOUR (i)
                if (w < p.wide)
                    sums(split, w * VECTORS + lane % 4 * 2 +
                                    i % 2)[band * SIDE + lane / 4 + i / 2 * 8] = c[w][i];
    }

    RX_DEVICE void multiply(const Real *own, unsigned bands) const
    {
        for (unsigned job = threadIdx.x / WARP; job < bands * p.splits; job += RECURRERS / WARP) {
            unsigned band = job / p.splits, split = job % p.splits;
            if (band < p.kept)
                multiply_band((const Real *)shared_memory(), band, split);
            else
                multiply_band(own, band, split);
        }
    }

    RX_DEVICE void operator()(size_t team) const
    {
        const size_t first = team * width();
        if (first >= cell.r.tokens.count) return;
        const unsigned member = blockIdx.x % p.team, band = member * p.bands / p.team;
        const unsigned bands = (member + 1) * p.bands / p.team - band;
        const unsigned unit = band * SIDE / Cell::OUTPUTS;
        const unsigned owned = rx_min(bands * SIDE / Cell::OUTPUTS, units - unit);
        const Real *own = weights + (size_t)band * p.depth * TILE;
        begin(first, own, bands);

        /* A thread has the same items at every step, so it alone touches their cells. */
        const unsigned items = width() * owned;
        const int32_t longest = spans()->length;
        for (int32_t step = 0; step < longest; step++) {
            const int32_t t = Cell::BACK ? longest - 1 - step : step;
            auto running = [&](unsigned item) {
                return item < items && t < spans()[item / owned].length;
            };
            auto token_of = [&](unsigned item) {
                return token_at(spans()[item / owned], t, cell.r.reverse, unit + item % owned,
                                first + item / owned);
            };
            typename Cell::Inputs inputs = {}; /* the first item's travel while the team meets */
            if (running(threadIdx.x)) inputs = cell.load(token_of(threadIdx.x));
            if (step) {
                sync_team(p.team);
                fetch(Cell::BACK ? t + 1 : t - 1);
                sync_block();
                multiply(own, bands);
                sync_block();
            }
            for (unsigned item = threadIdx.x; running(item); item += RECURRERS) {
                typename Cell::Inputs next = {};
                if (running(item + RECURRERS)) next = cell.load(token_of(item + RECURRERS));
                float product[Cell::OUTPUTS] = {};
                for (unsigned split = 0; step && split < p.splits; split++)
                    for (unsigned i = 0; i < Cell::OUTPUTS; i++)
                        product[i] += sums(split, item / owned)[item % owned * Cell::OUTPUTS + i];
                cell.finish(token_of(item), inputs, product);
                inputs = next;
            }
        }
    }
};

/* Teams take the directions in turn. */
template <class Way> struct AllWays {
    Way ways[2];
    unsigned directions;

    RX_DEVICE void operator()() const
    {
        const unsigned team = blockIdx.x / ways->p.team;
        const Way way = team % directions ? ways[1] : ways[0];
        way(team / directions);
    }
};

template <class Real, class Cell>
void recur_resident(const Cell (&cells)[2], const rx_packed *layers, size_t directions)
{
    const size_t units = layers->w.cols, count = cells->r.tokens.count;
    const Plan p = plan_recurrence(units * Cell::OUTPUTS, cells->vectors().cols, cells->r,
                                   directions, sizeof(Real));
    AllWays<Recurrence<Real, Cell>> all = {{}, (unsigned)directions};
    for (size_t d = 0; d < directions; d++) {
        const float *weights = Cell::BACK ? layers[d].backward : layers[d].forward;
        all.ways[d] = {cells[d], p, (const Real *)weights, (unsigned)units};
    }
    launch<RECURRERS>(bucket(rx_ceil_div(count, (size_t)VECTORS * p.wide)) * directions * p.team,
                      all, p.team, p.bytes);
}

} // namespace rx
