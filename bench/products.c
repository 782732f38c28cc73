/* Times the machine's multiply-add peak, and relix's products in each precision, on one core. */
#include "base/array.h"
#include "base/system.h"
#include "model/kernels/kernels.h"

#include <stdlib.h>
#include <string.h>

enum { CHAINS = 12, ROUNDS = 1 << 20 };

/* Independent multiply-adds on registers; yields the operations done. */
#define PEAK(name, lanes, ...) \
    __VA_ARGS__ static double name(void) \
    { \
        typedef float vec __attribute__((vector_size(4 * lanes))); \
        static volatile float seed = 0.5F; \
        vec sum[CHAINS], x = seed - (vec){0}; \
        for (int i = 0; i < CHAINS; i++) sum[i] = x * (float)i; \
        for (int round = 0; round < ROUNDS; round++) \
            _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++) sum[i] = sum[i] * x + x; \
        for (int i = 1; i < CHAINS; i++) sum[0] += sum[i]; \
        for (int i = 0; i < lanes; i++) seed = sum[0][i] * 0 + 0.5F; \
        return 2.0 * lanes * CHAINS * ROUNDS; \
    }

PEAK(peak_portable, 4, )
#ifdef __x86_64__
PEAK(peak_avx2, 8, __attribute__((target("avx2,fma"))))
PEAK(peak_avx512, 16, __attribute__((target("avx512f"))))
#endif

static double peak_round(const char *isa)
{
#ifdef __x86_64__
    if (strstr(isa, "avx512")) return peak_avx512();
    if (strcmp(isa, "avx2") == 0) return peak_avx2();
#endif
    (void)isa;
    return peak_portable();
}

/* GFLOP/s of all cores at once. */
static double peak(const char *isa, size_t cores)
{
    double sum = 0;
#pragma omp parallel num_threads(cores) reduction(+ : sum)
    {
        double start = rx_now(), operations = 0;
        while (rx_now() - start < 0.5) operations += peak_round(isa);
        sum += operations / (rx_now() - start) / 1e9;
    }
    return sum;
}

typedef struct {
    const rx_kernels *k;
    rx_packed p;
    rx_mat x, y, dw;
    rx_operands operands;
} problem;

static void run(const problem *q, int which)
{
    if (which == 0) q->k->project(q->y, q->x, &q->p);
    if (which == 1) q->k->project_back(q->x, q->y, &q->p);
    if (which < 2) return;
    q->k->pack_operands(&q->operands, (rx_mat){0}, q->y, q->x);
    q->k->multiply_operands(q->dw, &q->operands, 1, 0, 1, RX_SET);
}

static rx_mat filled(rx_arena *arena, size_t rows, size_t cols)
{
    float *data = rx_arena_take(arena, rows * cols, sizeof(float), 64);
    if (!data) abort();
    for (size_t i = 0; i < rows * cols; i++) data[i] = (float)(i * 7919 % 201) * 1e-4F - 1e-2F;
    return rx_mat_of(data, rows, cols);
}

static void time_products(const rx_kernels *k, size_t n, size_t in, size_t out)
{
    rx_arena arena = {.source = &k->memory};
    problem q = {k,
                 {.w = filled(&arena, out, in), .arithmetic = k->arithmetic},
                 filled(&arena, n, in),
                 filled(&arena, n, out),
                 .dw = filled(&arena, out, in)};
    bool trains = rx_values_in_word(k->arithmetic) < 4;
    q.operands = (rx_operands){&q.p, n, filled(&arena, 1, k->operands_size(&q.p, n)).data};
    q.p.forward = filled(&arena, 1, k->packed_size(&q.p)).data;
    q.p.backward = filled(&arena, 1, k->packed_size(&q.p)).data;
    k->pack_forward(&q.p);
    if (trains) k->pack_backward(&q.p);
    printf("%-9s%-6s%5zu%6zu%6zu", k->name, rx_kernels_precision(k), n, in, out);
    for (int which = 0; which < (trains ? 3 : 1); which++) {
        run(&q, which);
        double start = rx_now(), operations = 0;
        for (; rx_now() - start < 0.03; operations += 2.0 * (double)(n * in * out)) run(&q, which);
        printf("%9.0f", operations / (rx_now() - start) / 1e9);
    }
    putchar('\n');
    rx_arena_free(&arena);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "--peak") == 0)
        return printf("%.1f\n", peak(rx_cpu_kernels(0)->name, rx_cores())) < 0;
    static const size_t shapes[][3] = {{25, 200, 800},   {1000, 360, 800}, {160, 384, 1536},
                                       {160, 1536, 384}, {160, 768, 3072}, {160, 3072, 768}};
    puts("G operations/s  rows    in   out  forward backward  weights");
    for (rx_place_options place = {.kernels = 1}; place.kernels < 3; place.kernels++)
        for (place.precision = RX_FP32; place.precision <= RX_INT8; place.precision++) {
            const rx_kernels *k;
            rx_error unable;
            if (rx_kernels_choose(&k, &place, &unable) != RX_OK) continue;
            uint64_t mode = k->enter();
            if (place.precision == RX_FP32)
                printf("%-9sfp32 peak %.0f\n", k->name, peak(k->name, 1));
            for (size_t j = 0; j < RX_COUNT(shapes); j++)
                time_products(k, shapes[j][0], shapes[j][1], shapes[j][2]);
            k->leave(mode);
        }
    return 0;
}
