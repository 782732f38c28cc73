/* Rounds the operands of a product to its precision, and lays them out for the tile. */
#include "model/kernels/cpu/gemm.h"

#include <float.h>

#define INT16_LENGTH 32000.F
#define ROUNDER 0x1.8p23F /* adding it leaves a small number's nearest integer in the low bits */

typedef int16_t shorts __attribute__((vector_size(2 * LANES)));
typedef int8_t bytes __attribute__((vector_size(LANES)));

/* What one unit of an int16 stands for, given the sum of `count` squares. The second term covers
 * the squares that were too small for a float. */
INLINE vec int16_step(vec squares, size_t count)
{
    return root(squares + (float)count * 2 * FLT_MIN) / INT16_LENGTH;
}

/* Each value as a bfloat16, or times `scale` as an integer, in the low bits of its lane. */
INLINE uvec encode(vec x, vec scale, const bool bfloat)
{
    return bfloat ? ((uvec)x + 0x7FFF + ((uvec)x >> 16 & 1)) >> 16 : (uvec)(x * scale + ROUNDER);
}

/* Writes (x - offset) * scale in whole vectors. Past `count` the values are those of x = 0. */
INLINE void encode_row(char *out, const float *x, size_t count, float offset, float scale,
                       const size_t size, const bool bfloat)
{
    for (size_t j = 0; j < count; j += LANES, out += size * LANES) {
        uvec bits = encode(load(x + j, count - j) - offset, splat(scale), bfloat);
        shorts two = __builtin_convertvector(bits, shorts);
        bytes one = __builtin_convertvector(bits, bytes);
        memcpy(out, size == 2 ? (void *)&two : (void *)&one, size * LANES);
    }
}

/* Four sums side by side, so that no addition waits for the one before. */
INLINE float sum_of_squares(const float *x, size_t count)
{
    vec sums[ABREAST] = {0};
    size_t j = 0;
    for (; j + (size_t)ABREAST * LANES <= count; j += (size_t)ABREAST * LANES)
        EACH (ABREAST) {
            vec value = load(x + j + (size_t)i * LANES, LANES);
            sums[i] += value * value;
        }
    for (; j < count; j += LANES) sums[0] += load(x + j, count - j) * load(x + j, count - j);
    return total((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

/* The least and the greatest of the values and 0. */
INLINE void find_range(float range[2], const float *x, size_t count)
{
    vec low = {0}, high = {0};
    for (size_t j = 0; j < count; j += LANES) {
        low = larger(low, -load(x + j, count - j));
        high = larger(high, load(x + j, count - j));
    }
    range[0] = -greatest(low);
    range[1] = greatest(high);
}

INLINE float step_of_row(const float *x, size_t count, rx_arithmetic arithmetic)
{
    if (arithmetic == RX_BF16_PAIRS) return 1;
    if (rx_values_in_word(arithmetic) == 2)
        return sqrtf(sum_of_squares(x, count) + (float)(count + 1) * 2 * FLT_MIN) / INT16_LENGTH;
    /* Without VNNI two products are added in 16 bits, so the weights give up a bit. */
    float range[2];
    find_range(range, x, count);
    return (fmaxf(-range[0], range[1]) + 1e-30F) / (arithmetic == RX_INT8_VNNI ? 127.F : 63.F);
}

INLINE void encode_any(char *out, const float *x, size_t count, rx_row_scale scale,
                       rx_arithmetic arithmetic)
{
    if (arithmetic == RX_BF16_PAIRS)
        encode_row(out, x, count, 0, 1, 2, true);
    else if (rx_values_in_word(arithmetic) == 2)
        encode_row(out, x, count, 0, 1 / scale.step, 2, false);
    else
        encode_row(out, x, count, scale.offset, 1 / scale.step, 1, false);
}

rx_row_scale KERNEL(narrow_row)(float *words, const float *values, size_t count, size_t lead,
                                rx_arithmetic arithmetic)
{
    rx_row_scale scale = {0};
    if (rx_values_in_word(arithmetic) == 4) {
        float range[2];
        find_range(range, values, count);
        scale.step = (range[1] - range[0] + 1e-30F) / 254;
        scale.offset = floorf(range[0] / scale.step) * scale.step; /* so that 0 stays exact */
    } else {
        scale.step = step_of_row(values, count, arithmetic);
    }
    /* A half-filled word at either end meets weights that belong to other columns. */
    if (lead) words[0] = words[count / 2] = 0;
    encode_any((char *)words + 2 * lead, values, count, scale, arithmetic);
    return scale;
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

/* out[i * stride] = column i of up to LANES rows of words. */
static void transpose(vec *out, size_t stride, rx_mat words)
{
    for (size_t left = 0; left < words.cols; left += LANES, out += LANES * stride) {
        vec x[LANES], y[LANES];
        size_t depth = words.cols - left;
        UNROLL for (size_t i = 0; i < LANES; i++) x[i] =
            i < words.rows ? load(words.data + i * words.stride + left, depth) : (vec){0};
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
}

/* Narrows up to LANES rows into one vector's column of a panel. */
static void narrow_rows(rx_panels panels, vec *out, size_t wide, size_t column, rx_mat rows)
{
    enum { WORDS = 208 }; /* an odd number of cache lines */
    _Alignas(64) float words[LANES][WORDS];
    const size_t values = rx_values_in_word(panels.arithmetic);
    float *steps = column_scales(panels) + column;
    store(steps, (vec){0}, LANES);
    for (size_t i = 0; i < rows.rows; i++)
        steps[i] = step_of_row(rx_row(rows, i), rows.cols, panels.arithmetic);
    for (size_t left = 0; left < rows.cols; left += values * WORDS) {
        size_t count = rx_min(values * WORDS, rows.cols - left);
        for (size_t i = 0; i < count; i += values)
            __builtin_prefetch(out + (left + i) / values * wide, 1, 2);
        for (size_t i = 0; i < rows.rows; i++)
            encode_any((char *)words[i], rx_row(rows, i) + left, count, (rx_row_scale){steps[i], 0},
                       panels.arithmetic);
        transpose(out + left / values * wide, wide,
                  (rx_mat){*words, rows.rows, rx_ceil_div(count, values), WORDS});
    }
    if (values != 4) return;
    ivec sums = {0};
    for (size_t k = 0; k < panel_height(panels); k++)
        EACH (4) sums += (ivec)((uvec)out[k * wide] << 8 * i) >> 24;
    store(column_sums(panels) + column, __builtin_convertvector(sums, vec) * load(steps, LANES),
          LANES);
}

void KERNEL(pack_rows)(rx_panels panels, rx_mat transposed)
{
    for (size_t p = 0; p < panel_count(panels); p++) {
        rx_panel panel = panel_of(panels, p);
        for (size_t j = 0, column = panel.column; j < panel.wide; j++, column += LANES) {
            rx_mat rows = rx_rows(transposed, column, rx_min(LANES, panels.n - column));
            if (panels.arithmetic == RX_FLOATS)
                transpose(panel.words + j, panel.wide, rows);
            else
                narrow_rows(panels, panel.words + j, panel.wide, column, rows);
        }
    }
}

/* Leaves each column's step in `steps`, which has room for whole vectors. */
static void measure_columns(float *steps, rx_mat b)
{
    memset(steps, 0, rx_round_up(b.cols, LANES) * sizeof *steps);
    for (size_t top = 0; top < b.rows; top += ABREAST)
        for (size_t j = 0; j < b.cols; j += LANES) {
            vec sum = load(steps + j, LANES);
            EACH (ABREAST) {
                vec x = top + i < b.rows ? load(rx_row(b, top + i) + j, b.cols - j) : (vec){0};
                sum += x * x;
            }
            store(steps + j, sum, LANES);
        }
    for (size_t j = 0; j < b.cols; j += LANES)
        store(steps + j, int16_step(load(steps + j, LANES), b.rows + 1), LANES);
}

enum { BAND = 16 }; /* rows that are read together, so that reading stays in order */

INLINE void fill_band(rx_panels panels, rx_panel panel, rx_mat b, size_t top, size_t bottom,
                      const rx_arithmetic arithmetic)
{
    const bool bfloat = arithmetic == RX_BF16_PAIRS;
    for (size_t j = 0, column = panel.column; j < panel.wide; j++, column += LANES) {
        const size_t n = b.cols - column;
        const float *from = b.data + column;
        vec *out = panel.words + j;
        if (arithmetic == RX_FLOATS) {
            for (size_t i = top; i < bottom; i++)
                out[i * panel.wide] = load(from + i * b.stride, n);
            continue;
        }
        vec scale = bfloat ? (vec){0} : 1 / load(column_scales(panels) + column, LANES);
        for (size_t i = top; i < bottom; i += 2) {
            __builtin_prefetch(out + (i + BAND) / 2 * panel.wide, 1, 2);
            vec second = i + 1 < bottom ? load(from + (i + 1) * b.stride, n) : (vec){0};
            out[i / 2 * panel.wide] =
                (vec)((encode(load(from + i * b.stride, n), scale, bfloat) & 0xFFFF) |
                      encode(second, scale, bfloat) << 16);
        }
    }
}

void KERNEL(pack_columns)(rx_panels panels, rx_mat b)
{
    assert(rx_values_in_word(panels.arithmetic) <= 2);
    if (panels.arithmetic > RX_BF16_PAIRS) measure_columns(column_scales(panels), b);
    for (size_t top = 0; top < b.rows; top += BAND)
        for (size_t p = 0; p < panel_count(panels); p++) {
            size_t bottom = rx_min(b.rows, top + BAND);
            if (panels.arithmetic == RX_FLOATS)
                fill_band(panels, panel_of(panels, p), b, top, bottom, RX_FLOATS);
            else if (panels.arithmetic == RX_BF16_PAIRS)
                fill_band(panels, panel_of(panels, p), b, top, bottom, RX_BF16_PAIRS);
            else
                fill_band(panels, panel_of(panels, p), b, top, bottom, RX_INT16_PLAIN);
        }
}
