/* Times the machine's multiply-add peak, and relix's products beside OpenBLAS's, on one core. */
#include "base/array.h"
#include "base/system.h"
#include "model/kernels/kernels.h"

#include <cblas.h>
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
    float *scratch;
} problem;

static void run(const problem *q, int which)
{
    int n = (int)q->x.rows, in = (int)q->x.cols, out = (int)q->y.cols;
    float *x = q->x.data, *y = q->y.data, *w = q->p.w.data;
    switch (which) {
    case 0: q->k->project(q->y, q->x, &q->p); break;
    case 1:
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, n, out, in, 1, x, in, w, in, 0, y,
                    out);
        break;
    case 2: q->k->project_back(q->x, q->y, &q->p); break;
    case 3:
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, in, out, 1, y, out, w, in, 0, x,
                    in);
        break;
    case 4: q->k->add_outer(q->dw, (rx_mat){0}, q->y, q->x, q->scratch); break;
    default:
        cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, out, in, n, 1, y, out, x, in, 1,
                    q->dw.data, in);
    }
}

static rx_mat filled(rx_arena *arena, size_t rows, size_t cols)
{
    float *data = rx_arena_take(arena, rows * cols, sizeof(float), 64);
    if (!data) abort();
    for (size_t i = 0; i < rows * cols; i++) data[i] = (float)(i * 7919 % 201) * 1e-4F - 1e-2F;
    return rx_mat_of(data, rows, cols);
}

static void compare(const rx_kernels *k, size_t n, size_t in, size_t out)
{
    rx_arena arena = {.source = &k->memory};
    size_t packed = k->packed_size(out, in);
    problem q = {
        k,
        {.w = filled(&arena, out, in), .forward = filled(&arena, 2, packed).data, .bounded = true},
        filled(&arena, n, in),
        filled(&arena, n, out),
        filled(&arena, out, in),
        filled(&arena, 1, k->outer_scratch(in)).data};
    q.p.backward = q.p.forward + packed;
    k->pack_forward(&q.p);
    k->pack_backward(&q.p);
    printf("%-11s%5zu%6zu%6zu", k->name, n, in, out);
    for (int which = 0; which < 6; which++) {
        run(&q, which);
        double start = rx_now(), operations = 0;
        for (; rx_now() - start < 0.04; operations += 2.0 * (double)(n * in * out)) run(&q, which);
        printf(which % 2 ? " /%4.0f" : "%8.0f", operations / (rx_now() - start) / 1e9);
    }
    putchar('\n');
    rx_arena_free(&arena);
}

int main(int argc, char **argv)
{
    openblas_set_num_threads(1);
    if (argc > 1 && strcmp(argv[1], "--peak") == 0)
        return printf("%.1f\n", peak(rx_cpu_kernels(0)->name, rx_cores())) < 0;
    static const size_t shapes[][3] = {{12, 200, 800},    {25, 200, 800},   {25, 300, 1200},
                                       {1000, 360, 800},  {1000, 200, 800}, {1000, 60, 2400},
                                       {1000, 300, 1200}, {1000, 1200, 256}};
    printf(
        "GFLOP/s, relix / OpenBLAS (%s)\nkernels     rows    in   out       forward      backward"
        "       weights\n",
        openblas_get_corename());
    const rx_kernels *k;
    for (size_t i = 0; (k = rx_cpu_kernels(i)); i++) {
        uint64_t mode = k->enter();
        for (size_t j = 0; j < RX_COUNT(shapes); j++)
            compare(k, shapes[j][0], shapes[j][1], shapes[j][2]);
        printf("%-11speak %.0f\n", k->name, peak(k->name, 1));
        k->leave(mode);
    }
    return 0;
}
