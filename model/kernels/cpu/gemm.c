/* The matrix product behind every layer: a register tile over packed panels.
 *
 * AMD's Zen has two adders beside its two multiply-add units, and a plain product leaves them idle.
 * Winograd's identity of 1968 gives them work:
 *
 *     a1 b1 + a2 b2 = (a1 + b2)(a2 + b1) - a1 a2 - b1 b2
 *
 * The last two terms belong to a row and to a column, so each is summed once. A paired product
 * takes two of each three k that way and the third plainly, which fills all four units. Its
 * rounding error goes with (|a| + |b|)^2 and not with |a| |b|, so it serves only for bounded
 * inputs. */
#include "model/kernels/cpu/cpu.h"

enum {
    WIDE = 4,                       /* vectors in a tile's row */
    TALL = REGISTERS == 32 ? 6 : 3, /* rows in a tile */
    DEPTH = 400,                    /* most of k in one sweep */
    BLOCK = 120,                    /* rows of a that stay in the cache while the panels pass */
};

/* Part i of `count` when `size` is cut as evenly as can be, which leaves no thin remainder. */
INLINE size_t cut(size_t size, size_t count, size_t i)
{
    return size * i / count;
}

typedef struct {
    const vec *b;
    const float *bias;
    size_t wide;
    size_t column, last; /* the panel's first column, and the floats in its last vector */
    size_t first, depth; /* the sweep's range of k */
    bool add;
    const vec *ahead;       /* the tile fetches `depth` vectors into the cache, from here on */
    const float *row_terms; /* of a paired tile */
} sweep;

INLINE ptrdiff_t row_of(const rx_product *p, size_t i)
{
    return p->rows ? p->rows[i] : (ptrdiff_t)i;
}

INLINE void add_plain(vec sum[TALL][WIDE], const float *a[TALL], size_t k, const vec *b,
                      const int tall, const int wide)
{
    EACH (tall) {
        vec x = splat(a[i][k]);
        UNROLL for (int j = 0; j < wide; j++) sum[i][j] += x * b[j];
    }
}

INLINE void add_paired(vec sum[TALL][WIDE], const float *a[TALL], size_t k, const vec *b,
                       const int tall, const int wide)
{
    EACH (tall) {
        vec x = splat(a[i][k]), y = splat(a[i][k + 1]);
        UNROLL for (int j = 0; j < wide; j++) sum[i][j] += (x + b[wide + j]) * (y + b[j]);
    }
    __asm__ volatile("" ::: "memory"); /* keeps the plain part's loads out of the registers */
    add_plain(sum, a, k + 2, b + (ptrdiff_t)2 * wide, tall, wide);
}

INLINE void tile(const rx_product *p, const sweep *s, size_t row, const int tall, const int wide,
                 const bool paired)
{
    const float *a[TALL];
    float *c[TALL];
    vec sum[TALL][WIDE];
    EACH (tall) {
        ptrdiff_t r = row_of(p, row + i);
        a[i] = p->a + (r + p->a_shift) * (ptrdiff_t)p->a_stride + s->first * p->a_step;
        c[i] = p->c + (r + p->c_shift) * (ptrdiff_t)p->c_stride + s->column;
        UNROLL for (int j = 0; j < wide; j++)
        {
            __builtin_prefetch(c[i] + (size_t)j * LANES, 1);
            sum[i][j] = splat(paired ? s->row_terms[i] : 0);
        }
    }
    const size_t triples = paired ? s->depth - s->depth % 3 : 0, step = paired ? 1 : p->a_step;
    const vec *b = s->b, *end = b + s->depth * wide, *ahead = s->ahead;
    for (size_t k = 0; k < triples; k += 3, b += (ptrdiff_t)3 * wide) {
        EACH (3) __builtin_prefetch(ahead++, 0, 2);
        add_paired(sum, a, k, b, tall, wide);
    }

    for (size_t k = triples; b < end; k += step, b += wide) {
        __builtin_prefetch(ahead++, 0, 2);
        add_plain(sum, a, k, b, tall, wide);
    }
    const bool add = s->add;
    UNROLL for (int j = 0; j < wide; j++)
    {
        size_t n = j == wide - 1 ? s->last : LANES, at = (size_t)j * LANES;
        vec bias = s->bias ? load(s->bias + at, n) : (vec){0};
        UNROLL for (int i = 0; i < tall; i++)
        {
            vec value = sum[i][j] + bias;
            store(c[i] + at, add ? value + load(c[i] + at, n) : value, n);
        }
    }
}

typedef void tile_function(const rx_product *, const sweep *, size_t);

#define TILE(name, tall, wide, paired) \
    static void name##_##tall##_##wide(const rx_product *p, const sweep *s, size_t row) \
    { \
        tile(p, s, row, tall, wide, paired); \
    }
#define NAME(name, tall, wide, paired) [paired][tall - 1][wide - 1] = name##_##tall##_##wide,

// clang-format off
#define WIDTHS(X, name, tall, paired) \
    X(name, tall, 1, paired) X(name, tall, 2, paired) X(name, tall, 3, paired) X(name, tall, 4, paired)
#define HEIGHTS(X, name, a, b, c, paired) \
    WIDTHS(X, name, a, paired) WIDTHS(X, name, b, paired) WIDTHS(X, name, c, paired)
#if CAN_PAIR
#define TILES(X) HEIGHTS(X, tile, 1, 2, 3, 0) HEIGHTS(X, tile, 4, 5, 6, 0) \
                 HEIGHTS(X, paired, 1, 2, 3, 1) HEIGHTS(X, paired, 4, 5, 6, 1)
#elif REGISTERS == 32
#define TILES(X) HEIGHTS(X, tile, 1, 2, 3, 0) HEIGHTS(X, tile, 4, 5, 6, 0)
#else
#define TILES(X) HEIGHTS(X, tile, 1, 2, 3, 0)
#endif
TILES(TILE)
static tile_function *const tiles[2][TALL][WIDE] = {TILES(NAME)};
// clang-format on

INLINE sweep sweep_of(const rx_product *p, size_t turn, size_t first, size_t depth)
{
    size_t vectors = rx_ceil_div(p->n, LANES), panels = rx_ceil_div(vectors, WIDE);
    size_t panel = p->backwards ? panels - 1 - turn : turn;
    size_t left = cut(vectors, panels, panel), wide = cut(vectors, panels, panel + 1) - left;
    return (sweep){.b = (const vec *)p->b + left * p->b_rows + (p->b_first + first) * wide,
                   .bias = p->bias && !first ? p->bias + left * LANES : NULL,
                   .wide = wide,
                   .column = left * LANES,
                   .last = p->n - (left + wide - 1) * LANES,
                   .first = first,
                   .depth = depth,
                   .add = first || p->write == RX_ADD};
}

/* Rows `from` to `to` against every panel, over one range of k. The weights of a layer outgrow
 * the nearest caches, so the last tiles on each panel fetch the next. */
static void sweep_panels(const rx_product *p, size_t from, size_t to, size_t first, size_t depth)
{
    size_t panels = rx_ceil_div(p->n, (size_t)WIDE * LANES),
           count = rx_ceil_div(to - from,
                               p->paired ? TALL - 1 : TALL); /* pairs need a row of registers */
    size_t tall = (to - from) / count, taller = (to - from) % count; /* so many have a row more */
    float row_terms[BLOCK];
    for (size_t row = from; p->paired && row < to; row++) {
        const float *a = p->a + (row_of(p, row) + p->a_shift) * (ptrdiff_t)p->a_stride;
        row_terms[row - from] = -pair_term(a, depth);
    }
    sweep next = sweep_of(p, 0, first, depth);
    for (size_t turn = 0; turn < panels; turn++) {
        sweep s = next;
        if (turn + 1 < panels) next = sweep_of(p, turn + 1, first, depth);
        size_t fetching = count - rx_min(count, next.wide);
        for (size_t i = 0, row = from; i < count; row += tall + (i++ < taller)) {
            s.ahead = i < fetching ? s.b : next.b + (i - fetching) * depth;
            s.row_terms = row_terms + (row - from);
            tiles[p->paired][tall + (i < taller) - 1][s.wide - 1](p, &s, row);
        }
    }
}

void KERNEL(multiply)(const rx_product *p)
{
    size_t blocks = rx_ceil_div(p->m, BLOCK),
           sweeps = p->paired ? 1 : rx_max(1, rx_ceil_div(p->k, DEPTH));
    for (size_t i = 0; i < blocks; i++)
        for (size_t j = 0; j < sweeps; j++) {
            size_t first = cut(p->k, sweeps, j);
            sweep_panels(p, cut(p->m, blocks, i), cut(p->m, blocks, i + 1), first,
                         cut(p->k, sweeps, j + 1) - first);
        }
}

/* Interleaves the halves of two vectors. */
#if LANES == 16
#define ZIP(a, b, h) \
    __builtin_shufflevector(a, b, h, h + 16, h + 1, h + 17, h + 2, h + 18, h + 3, h + 19, h + 4, \
                            h + 20, h + 5, h + 21, h + 6, h + 22, h + 7, h + 23)
#elif LANES == 8
#define ZIP(a, b, h) \
    __builtin_shufflevector(a, b, h, h + 8, h + 1, h + 9, h + 2, h + 10, h + 3, h + 11)
#else
#define ZIP(a, b, h) __builtin_shufflevector(a, b, h, h + 4, h + 1, h + 5)
#endif
#if !__has_builtin(__builtin_shufflevector) /* GCC before 12 */
#define __builtin_shufflevector(a, b, ...) __builtin_shuffle(a, b, (ivec){__VA_ARGS__})
#endif

/* out[i * stride] = column i of a square of up to `lines` rows and `depth` columns. */
INLINE void transpose(vec *out, size_t stride, const float *from, size_t across, size_t lines,
                      size_t depth)
{
    vec x[LANES], y[LANES];
    UNROLL for (size_t i = 0; i < LANES; i++) x[i] =
        i < lines ? load(from + i * across, depth) : (vec){0};
    UNROLL for (int round = 1; round < LANES; round *= 2)
    {
        UNROLL for (size_t i = 0; i < LANES / 2; i++)
        {
            y[2 * i] = ZIP(x[i], x[i + LANES / 2], 0);
            y[2 * i + 1] = ZIP(x[i], x[i + LANES / 2], LANES / 2);
        }
        UNROLL for (size_t i = 0; i < LANES; i++) x[i] = y[i];
    }
    UNROLL for (size_t i = 0; i < LANES; i++) if (i < depth) out[i * stride] = x[i];
}

void KERNEL(make_panels)(float *panels, const float *from, size_t down, size_t across, size_t k,
                         size_t n)
{
    enum { BAND = 16 }; /* rows that are read together, so that reading stays in order */
    size_t vectors = rx_ceil_div(n, LANES), count = rx_ceil_div(vectors, WIDE);
    size_t band = across == 1 ? BAND : k;
    for (size_t top = 0; top < k; top += band)
        for (size_t panel = 0; panel < count; panel++) {
            size_t left = cut(vectors, count, panel), wide = cut(vectors, count, panel + 1) - left;
            for (size_t j = 0; j < wide; j++) {
                vec *out = (vec *)panels + left * k + j;
                size_t column = (left + j) * LANES;
                if (across == 1)
                    for (size_t i = top; i < rx_min(k, top + band); i++)
                        out[i * wide] = load(from + i * down + column, n - column);
                else
                    for (size_t i = 0; i < k; i += LANES)
                        transpose(out + i * wide, wide, from + column * across + i, across,
                                  n - column, k - i);
            }
        }
}
