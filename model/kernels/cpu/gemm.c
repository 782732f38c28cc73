/* The register tile, and the loops that keep its operands in the cache. */
#include "model/kernels/cpu/gemm.h"

enum {
    TALL = 6,                   /* rows in a tile */
    DEPTH = 400,                /* most words of k in one sweep */
    BLOCK = 120,                /* rows of a that stay in the cache while the panels pass */
    ROOM = BLOCK * (DEPTH + 16) /* words for those rows, once they are narrowed */
};

/* sum += the products of the values in each lane's two words. The instructions that not every
 * processor of an instruction set has are written in assembly, so that the compiler never takes
 * them for other code. */
INLINE vec add_products(vec sum, vec a, vec b, const rx_arithmetic arithmetic)
{
#if LANES > 4
#if LANES == 16
#define VNNI(name) name " %2, %1, %0"
#else
#define VNNI(name) "%{vex%} " name " %2, %1, %0"
#endif
    _Alignas(64) static const int32_t ones[LANES] = {[0 ... LANES - 1] = 0x10001};
    vec spare;
    switch (arithmetic) {
    case RX_FLOATS: return sum + a * b;
    case RX_BF16_PAIRS: __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b)); break;
    case RX_INT16_VNNI: __asm__(VNNI("vpdpwssd") : "+v"(sum) : "v"(a), "v"(b)); break;
    case RX_INT8_VNNI: __asm__(VNNI("vpdpbusd") : "+v"(sum) : "v"(a), "v"(b)); break;
    case RX_INT16_PLAIN:
        __asm__("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
                : "+v"(sum), "=&v"(spare)
                : "v"(a), "v"(b));
        break;
    case RX_INT8_PLAIN:
        __asm__("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
                : "+v"(sum), "=&v"(spare)
                : "v"(a), "v"(b), "m"(*(const ivec *)ones));
    }
    return sum;
#else
    if (arithmetic == RX_FLOATS) return sum + a * b;
    const int bits = arithmetic == RX_INT16_PLAIN ? 16 : 8;
    ivec whole = (ivec)sum;
    UNROLL for (int above = 0; above < 32; above += bits)
    {
        uvec x = (uvec)a << above;
        whole += (bits == 8 ? (ivec)(x >> 24) : (ivec)x >> 16) *
                 ((ivec)((uvec)b << above) >> (32 - bits));
    }
    return (vec)whole;
#endif
}

/* a * b + c, fused wherever the processor can. Left to itself, the compiler would fuse it in some
 * shapes of tile and not in others, and a row's result would depend on its neighbours. */
INLINE vec multiply_add(vec a, vec b, vec c)
{
#if LANES == 16
    return _mm512_fmadd_ps(a, b, c);
#elif LANES == 8
    return _mm256_fmadd_ps(a, b, c);
#elif defined(__FP_FAST_FMAF)
    EACH (LANES) c[i] = fmaf(a[i], b[i], c[i]);
    return c;
#else
    return a * b + c;
#endif
}

/* Some rows of a, over one range of k, against one panel. */
typedef struct {
    const float *a[BLOCK]; /* in words */
    float *c[BLOCK];
    rx_row_scale scales[BLOCK];
    size_t a_step, depth;
    bool add;

    const vec *b;
    const float *bias, *column_scales, *column_sums;
    size_t column, last; /* the panel's first column, and the floats in its last vector */
    const vec *ahead;    /* the tile fetches `depth` vectors into the cache, from here on */
} sweep;

INLINE vec splat_word(const float *word)
{
    int32_t bits;
    memcpy(&bits, word, sizeof bits);
    return (vec)((ivec){0} + bits);
}

INLINE void tile(const sweep *s, size_t row, const int tall, const int wide,
                 const rx_arithmetic arithmetic)
{
    const float *a[TALL];
    vec sum[TALL][WIDE];
    EACH (tall) {
        a[i] = s->a[row + i];
        UNROLL for (int j = 0; j < wide; j++)
        {
            __builtin_prefetch(s->c[row + i] + s->column + (size_t)j * LANES, 1);
            sum[i][j] = (vec){0};
        }
    }
    const size_t step = s->a_step;
    const vec *b = s->b, *end = b + s->depth * wide, *ahead = s->ahead;
    for (size_t k = 0; b < end; k += step, b += wide) {
        __builtin_prefetch(ahead++, 0, 2);
        vec words[WIDE];
        EACH (wide) words[i] = b[i];
        EACH (tall) {
            vec x = splat_word(a[i] + k);
            UNROLL for (int j = 0; j < wide; j++) sum[i][j] =
                add_products(sum[i][j], x, words[j], arithmetic);
        }
    }
    const bool add = s->add, whole = arithmetic > RX_BF16_PAIRS;
    const bool offset = rx_values_in_word(arithmetic) == 4;
    float *c[TALL];
    EACH (tall) c[i] = s->c[row + i] + s->column;
    UNROLL for (int j = 0; j < wide; j++)
    {
        size_t n = j == wide - 1 ? s->last : LANES, at = (size_t)j * LANES;
        vec bias = s->bias ? load(s->bias + at, n) : (vec){0};
        vec scales = whole ? load(s->column_scales + at, LANES) : bias;
        EACH (tall) {
            vec value = add ? bias + load(c[i] + at, n) : bias;
            if (offset)
                value = multiply_add(splat(s->scales[row + i].offset),
                                     load(s->column_sums + at, LANES), value);
            if (whole)
                value = multiply_add(__builtin_convertvector((ivec)sum[i][j], vec) *
                                         s->scales[row + i].step,
                                     scales, value);
            else
                value += sum[i][j];
            store(c[i] + at, value, n);
        }
    }
}

typedef void tile_function(const sweep *, size_t row);

#define TILE(kind, tall, wide) \
    static void tile_##kind##_##tall##_##wide(const sweep *s, size_t row) \
    { \
        tile(s, row, tall, wide, RX_##kind); \
    }
#define NAME(kind, tall, wide) [RX_##kind][tall - 1][wide - 1] = tile_##kind##_##tall##_##wide,

// clang-format off
#if REGISTERS == 32
#define WIDTHS(X, kind, tall) X(kind, tall, 1) X(kind, tall, 2) X(kind, tall, 3) X(kind, tall, 4)
#else
#define WIDTHS(X, kind, tall) X(kind, tall, 1) X(kind, tall, 2)
#endif
#define SHAPES(X, kind) \
    WIDTHS(X, kind, 1) WIDTHS(X, kind, 2) WIDTHS(X, kind, 3) \
    WIDTHS(X, kind, 4) WIDTHS(X, kind, 5) WIDTHS(X, kind, 6)
#define PLAIN(X) SHAPES(X, FLOATS) SHAPES(X, INT16_PLAIN) SHAPES(X, INT8_PLAIN)
#if LANES == 16
#define TILES(X) PLAIN(X) SHAPES(X, INT16_VNNI) SHAPES(X, INT8_VNNI) SHAPES(X, BF16_PAIRS)
#elif LANES == 8
#define TILES(X) PLAIN(X) SHAPES(X, INT16_VNNI) SHAPES(X, INT8_VNNI)
#else
#define TILES(X) PLAIN(X)
#endif
TILES(TILE)
static tile_function *const tiles[RX_INT8_VNNI + 1][TALL][WIDE] = {TILES(NAME)};
// clang-format on

/* The sweep's rows against every panel, from word `first` of k on. The weights of a layer outgrow
 * the nearest caches, so the last tiles on each panel fetch the next. */
static void sweep_panels(const rx_product *p, sweep *s, size_t rows, size_t first, bool biased)
{
    size_t panels = panel_count(p->b), count = rx_ceil_div(rows, TALL);
    if (!count) return;
    size_t tall = rows / count, taller = rows % count; /* so many tiles have a row more */
    const float *scales = column_scales(p->b), *sums = column_sums(p->b);
    rx_panel next = panel_of(p->b, p->backwards ? panels - 1 : 0);
    for (size_t turn = 1; turn <= panels; turn++) {
        rx_panel panel = next;
        if (turn < panels) next = panel_of(p->b, p->backwards ? panels - 1 - turn : turn);
        s->b = panel.words + first * panel.wide;
        s->column = panel.column;
        s->last = p->b.n - panel.column - (panel.wide - 1) * LANES;
        s->bias = biased ? p->bias + panel.column : NULL;
        s->column_scales = scales + panel.column;
        s->column_sums = sums + panel.column;
        size_t fetching = count - rx_min(count, next.wide);
        for (size_t i = 0, row = 0; i < count; row += tall + (i++ < taller)) {
            s->ahead =
                i < fetching ? s->b : next.words + first * next.wide + (i - fetching) * s->depth;
            tiles[p->b.arithmetic][tall + (i < taller) - 1][panel.wide - 1](s, row);
        }
    }
}

/* Points the sweep at rows `from` on of a and c, and at a's values `begin` to `end` in b's
 * numbering. Where they must be narrowed, `room` receives them. */
static void take_rows(const rx_product *p, sweep *s, size_t from, size_t rows, size_t begin,
                      size_t end, float *room)
{
    size_t values = rx_values_in_word(p->b.arithmetic), pitch = rx_round_up(s->depth, 16) | 16;
    for (size_t i = 0; i < rows; i++) {
        ptrdiff_t row = p->rows ? p->rows[from + i] : (ptrdiff_t)(from + i);
        const float *a = p->a + (row + p->a_shift) * (ptrdiff_t)p->a_stride;
        s->c[i] = p->c + (row + p->c_shift) * (ptrdiff_t)p->c_stride;
        if (values == 1 || p->a_scales) {
            s->a[i] = a + (begin - p->b_first) / values * p->a_step;
            if (p->b.arithmetic > RX_BF16_PAIRS) s->scales[i].step = p->a_scales[row];
        } else {
            s->a[i] = room + i * pitch;
            s->scales[i] = KERNEL(narrow_row)(room + i * pitch, a + (begin - p->b_first),
                                              end - begin, begin % values, p->b.arithmetic);
        }
    }
}

void KERNEL(multiply)(const rx_product *p)
{
    _Alignas(64) float room[ROOM];
    size_t values = rx_values_in_word(p->b.arithmetic), end = p->b_first + p->k;
    size_t first = p->b_first / values, words = rx_ceil_div(end, values) - first;
    /* A column's sum in int8 is over all of k, so that takes one sweep of fewer rows. */
    size_t sweeps = values == 4 ? 1 : rx_max(1, rx_ceil_div(words, DEPTH));
    size_t blocks = rx_ceil_div(p->m, values == 4 ? rx_min(BLOCK, ROOM / (words + 32)) : BLOCK);
    sweep s;
    s.a_step = p->a_step;
    for (size_t i = 0; i < blocks; i++)
        for (size_t j = 0; j < sweeps; j++) {
            size_t from = cut(p->m, blocks, i), rows = cut(p->m, blocks, i + 1) - from;
            size_t top = first + cut(words, sweeps, j), bottom = first + cut(words, sweeps, j + 1);
            s.depth = bottom - top;
            s.add = j || p->write == RX_ADD;
            take_rows(p, &s, from, rows, rx_max(top * values, p->b_first),
                      rx_min(bottom * values, end), room);
            sweep_panels(p, &s, rows, top, p->bias && !j);
        }
}
