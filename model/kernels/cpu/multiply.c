/* The matrix product behind every layer: a register tile over packed panels. */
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
    const vec *ahead; /* the tile fetches `depth` vectors into the cache, from here on */
} sweep;

INLINE void tile(const rx_product *p, const sweep *s, size_t row, const int tall, const int wide)
{
    const float *a[TALL];
    float *c[TALL];
    vec sum[TALL][WIDE];
    UNROLL for (int i = 0; i < tall; i++)
    {
        ptrdiff_t r = p->rows ? p->rows[row + i] : (ptrdiff_t)row + i;
        a[i] = p->a + (r + p->a_shift) * (ptrdiff_t)p->a_stride + s->first * p->a_step;
        c[i] = p->c + (r + p->c_shift) * (ptrdiff_t)p->c_stride + s->column;
        UNROLL for (int j = 0; j < wide; j++)
        {
            __builtin_prefetch(c[i] + (size_t)j * LANES, 1);
            sum[i][j] = (vec){0};
        }
    }
    const vec *b = s->b, *end = b + s->depth * wide, *ahead = s->ahead;
    for (size_t k = 0, step = p->a_step; b < end; k += step, b += wide) {
        __builtin_prefetch(ahead++, 0, 2);
        UNROLL for (int i = 0; i < tall; i++)
        {
            vec x = splat(a[i][k]);
            UNROLL for (int j = 0; j < wide; j++) sum[i][j] += x * b[j];
        }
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

#define TILE(tall, wide) \
    static void tile_##tall##_##wide(const rx_product *p, const sweep *s, size_t row) \
    { \
        tile(p, s, row, tall, wide); \
    }
#define TILES(tall) TILE(tall, 1) TILE(tall, 2) TILE(tall, 3) TILE(tall, 4)
#define NAMES(tall) {tile_##tall##_1, tile_##tall##_2, tile_##tall##_3, tile_##tall##_4},
#if REGISTERS == 32
#define HEIGHTS(X) X(1) X(2) X(3) X(4) X(5) X(6)
#else
#define HEIGHTS(X) X(1) X(2) X(3)
#endif

HEIGHTS(TILES)
static tile_function *const tiles[TALL][WIDE] = {HEIGHTS(NAMES)};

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
    size_t panels = rx_ceil_div(p->n, (size_t)WIDE * LANES), count = rx_ceil_div(to - from, TALL);
    size_t tall = (to - from) / count, taller = (to - from) % count; /* so many have a row more */
    sweep next = sweep_of(p, 0, first, depth);
    for (size_t turn = 0; turn < panels; turn++) {
        sweep s = next;
        if (turn + 1 < panels) next = sweep_of(p, turn + 1, first, depth);
        size_t fetching = count - rx_min(count, next.wide);
        for (size_t i = 0, row = from; i < count; row += tall + (i++ < taller)) {
            s.ahead = i < fetching ? s.b : next.b + (i - fetching) * depth;
            tiles[tall + (i < taller) - 1][s.wide - 1](p, &s, row);
        }
    }
}

void KERNEL(multiply)(const rx_product *p)
{
    size_t blocks = rx_ceil_div(p->m, BLOCK), sweeps = rx_max(1, rx_ceil_div(p->k, DEPTH));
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
