#include "model/kernels/cuda/recurrence.cuh"

namespace rx
{

struct Nothing {
    RX_DEVICE void operator()() const
    {
    }
};

/* A kernel that was compiled for an older card meets only its own block, whatever it runs on. */
static bool has_teams()
{
    cudaFuncAttributes about = {};
    if (check(cudaSetDevice(card.number), "starting a thread"))
        check(cudaFuncGetAttributes(&about, (const void *)run<BLOCK, Nothing>),
              "loading relix's kernels");
    return card.clusters && about.ptxVersion >= 90;
}

/* Lays out shared memory, and tells whether it is enough. */
static bool lay_out(Plan *p, unsigned value_bytes)
{
    unsigned bands = (unsigned)rx_max(rx_ceil_div(p->bands, p->team), 1), width = VECTORS * p->wide;
    p->splits = (unsigned)rx_min(p->depth, rx_max(RECURRERS / WARP / bands, 1));
    p->pitch = p->depth * SIDE + 16 / value_bytes;
    p->sums_pitch = bands * SIDE + 4;
    unsigned vectors = width * p->pitch * value_bytes;
    unsigned sums = p->splits * width * p->sums_pitch * (unsigned)sizeof(float);
    unsigned rest = vectors + sums + width * (unsigned)sizeof(Span);
    unsigned band = p->depth * TILE * value_bytes;
    if (rest > card.shared_bytes) return false;
    p->kept = (unsigned)rx_min(bands, (card.shared_bytes - rest) / rx_max(band, 1));
    p->vectors_at = p->kept * band;
    p->sums_at = p->vectors_at + vectors;
    p->spans_at = p->sums_at + sums;
    p->bytes = p->vectors_at + rest;
    return true;
}

static Plan plan_of(size_t outputs, size_t inputs)
{
    Plan p = {};
    p.bands = (unsigned)rx_ceil_div(outputs, SIDE);
    p.depth = (unsigned)rx_ceil_div(inputs, SIDE);
    p.team = p.wide = 1;
    return p;
}

bool is_resident(const rx_packed *p, size_t value_bytes)
{
    if (!p->recurrent || failed()) return false;
    static const bool teams = has_teams();
    Plan back = plan_of(p->w.cols, p->w.rows), forward = plan_of(p->w.rows, p->w.cols);
    return teams && lay_out(&back, (unsigned)value_bytes) &&
           lay_out(&forward, (unsigned)value_bytes);
}

/* A step's cycles, estimated from the published rates of the chip and not from measurements. */
static double cycles(const Plan &p, const rx_recurrence &r, size_t directions, unsigned value_bytes)
{
    const double step = 1500, meeting = 600, shared_rate = 128, cache_rate = 32; /* bytes */
    const double multiply_rate = value_bytes == sizeof(float) ? 32 : 1024;
    double bands = (double)rx_ceil_div(p.bands, p.team), width = VECTORS * p.wide;
    double band = p.depth * TILE, traffic = (p.depth + 8 * bands) * SIDE * width * sizeof(float);
    size_t teams = rx_ceil_div(bucket(r.tokens.count), (size_t)width) * directions;
    size_t blocks = teams * p.team * (r.rivals + 1);
    return (double)rx_ceil_div(blocks, card.processors) *
           (step + (p.team > 1 ? meeting : 0) + p.kept * band * value_bytes / shared_rate +
            ((bands - p.kept) * band * value_bytes + traffic) / cache_rate +
            bands * band * width / multiply_rate);
}

Plan plan_recurrence(size_t outputs, size_t inputs, const rx_recurrence &r, size_t directions,
                     size_t value_bytes)
{
    Plan p = plan_of(outputs, inputs), best = {};
    double least = INFINITY;
    for (p.team = 1; p.team <= rx_min(MOST_TEAM, p.bands); p.team *= 2)
        for (p.wide = 1; p.wide <= MOST_WIDE && lay_out(&p, (unsigned)value_bytes); p.wide *= 2) {
            double cost = cycles(p, r, directions, (unsigned)value_bytes);
            if (cost < least) least = cost, best = p;
        }
    return best;
}

} // namespace rx
