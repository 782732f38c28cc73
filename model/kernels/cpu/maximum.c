/* Max pooling over runs of rows. */
#include "model/kernels/cpu/cpu.h"

void KERNEL(tanh_max)(rx_mat y, rx_mat where, rx_mat x, const int32_t *start)
{
    for (size_t i = 0; i < y.rows; i++)
        for (size_t j = 0; j < y.cols; j += LANES) {
            size_t n = y.cols - j;
            vec most = splat(start[i] < start[i + 1] ? -INFINITY : 0), at = {0};
            for (int32_t t = start[i]; t < start[i + 1]; t++) {
                vec value = load(rx_row(x, (size_t)t) + j, n);
                at = larger(at, keep(splat((float)(t - start[i])), value > most));
                most = larger(most, value);
            }
            store(rx_row(y, i) + j, tangent(most), n);
            store(rx_row(where, i) + j, at, n);
        }
}

void KERNEL(tanh_max_back)(rx_mat x, rx_mat dy, rx_mat where, const int32_t *start)
{
    for (size_t i = 0; i < dy.rows; i++)
        for (size_t j = 0; j < dy.cols; j += LANES) {
            size_t n = dy.cols - j;
            vec at = load(rx_row(where, i) + j, n), most = {0};
            for (int32_t t = start[i]; t < start[i + 1]; t++)
                most += keep(load(rx_row(x, (size_t)t) + j, n), at == (float)(t - start[i]));
            vec y = tangent(most), slope = load(rx_row(dy, i) + j, n) * (1 - y * y);
            for (int32_t t = start[i]; t < start[i + 1]; t++)
                store(rx_row(x, (size_t)t) + j, keep(slope, at == (float)(t - start[i])), n);
        }
}

void KERNEL(range_max)(rx_mat y, rx_mat where, rx_mat x, const int32_t *ranges, rx_write write)
{
    for (size_t i = 0; i < y.rows; i++, ranges += 2)
        for (size_t j = 0; j < y.cols; j += LANES) {
            size_t n = y.cols - j;
            vec most = splat(ranges[0] < ranges[1] ? -INFINITY : 0), at = {0};
            for (int32_t t = ranges[0]; t < ranges[1]; t++) {
                vec value = load(rx_row(x, (size_t)t) + j, n);
                if (where.cols) at = larger(at, keep(splat((float)t), value > most));
                most = larger(most, value);
            }
            store(rx_row(y, i) + j, write == RX_ADD ? most + load(rx_row(y, i) + j, n) : most, n);
            if (where.cols) store(rx_row(where, i) + j, at, n);
        }
}

void KERNEL(range_max_back)(rx_mat dx, rx_mat dy, rx_mat where, const int32_t *ranges)
{
    for (size_t i = 0; i < dy.rows; i++, ranges += 2)
        for (size_t j = 0; j < dy.cols; j += LANES) {
            size_t n = dy.cols - j;
            vec at = load(rx_row(where, i) + j, n), slope = load(rx_row(dy, i) + j, n);
            for (int32_t t = ranges[0]; t < ranges[1]; t++) {
                float *row = rx_row(dx, (size_t)t) + j;
                store(row, load(row, n) + keep(slope, at == (float)t), n);
            }
        }
}
