/* Picks a kernel table. This file is built for the baseline processor. */
#include "base/array.h"
#include "base/plugin.h"
#include "model/kernels/cuda/plugin.h"

#include <pthread.h>
#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

extern const rx_kernels rx_table_avx512, rx_table_avx2, rx_table_portable;

enum { MOST_TABLES = 3 };

const rx_kernels *rx_cpu_kernels(size_t index)
{
    const rx_kernels *usable[MOST_TABLES];
    size_t count = 0;
#ifdef __x86_64__
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
        usable[count++] = &rx_table_avx512;
    if (avx2) usable[count++] = &rx_table_avx2;
#endif
    usable[count++] = &rx_table_portable;
    return index < count ? usable[index] : NULL;
}

bool rx_cpu_can(const rx_kernels *k, rx_arithmetic arithmetic)
{
    bool vnni = false, bf16 = false;
#ifdef __x86_64__
    unsigned features = 0, unused;
    __get_cpuid_count(7, 1, &features, &unused, &unused, &unused);
    vnni = k == &rx_table_avx512 ? __builtin_cpu_supports("avx512vnni")
                                 : k == &rx_table_avx2 && features >> 4 & 1;
    bf16 = k == &rx_table_avx512 && __builtin_cpu_supports("avx512bf16");
#else
    (void)k;
#endif
    return arithmetic == RX_BF16_PAIRS                                 ? bf16
           : arithmetic == RX_INT16_VNNI || arithmetic == RX_INT8_VNNI ? vnni
                                                                       : true;
}

/* Each of those tables in each arithmetic. */
static rx_kernels variants[MOST_TABLES][RX_INT8_VNNI + 1];

static void make_variants(void)
{
    for (size_t i = 0; rx_cpu_kernels(i); i++)
        for (rx_arithmetic a = RX_FLOATS; a <= RX_INT8_VNNI; a++) {
            variants[i][a] = *rx_cpu_kernels(i);
            variants[i][a].arithmetic = a;
        }
}

static rx_status open_cpu(const rx_kernels **out, size_t index, rx_precision precision, bool vnni,
                          rx_error *err)
{
    static const rx_arithmetic plain[] = {[RX_FP32] = RX_FLOATS,
                                          [RX_BF16] = RX_BF16_PAIRS,
                                          [RX_INT16] = RX_INT16_PLAIN,
                                          [RX_INT8] = RX_INT8_PLAIN};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const rx_kernels *k = rx_cpu_kernels(index);
    /* No processor runs bf16 faster than int16, and the portable integers are slow. */
    if (precision == RX_BEST_PRECISION) precision = k == &rx_table_portable ? RX_FP32 : RX_INT16;
    rx_arithmetic arithmetic = plain[precision];
    if (arithmetic > RX_BF16_PAIRS && vnni && rx_cpu_can(k, arithmetic + 1)) arithmetic++;
    if (!rx_cpu_can(k, arithmetic))
        return RX_FAIL(
            err, RX_EINPUT,
            "--precision bf16 needs --device cuda, or AVX-512 with bf16; int16 is as fast");
    pthread_once(&once, make_variants);
    *out = &variants[index][arithmetic];
    return RX_OK;
}

static rx_status open_gpu(const rx_kernels **out, const rx_place_options *place, rx_error *err)
{
    const void *found;
    if (rx_plugin_find(&found, "librelix-cuda.so", "rx_cuda", err) != RX_OK) {
        rx_error_prefix(err, "--device cuda needs a relix built with -DRELIX_CUDA=ON, and cuBLAS");
        return RX_EDEVICE;
    }
    const rx_cuda_plugin *plugin = found;
    if (plugin->table_size != sizeof(rx_kernels) || strcmp(plugin->version, RX_VERSION) != 0)
        return RX_FAIL(err, RX_EDEVICE, "librelix-cuda.so is from another build of relix");
    if (place->precision == RX_INT16 || place->precision == RX_INT8)
        return RX_FAIL(err, RX_EINPUT, "--device cuda takes --precision fp32 or bf16");
    return plugin->open(out, place, err);
}

rx_status rx_kernels_choose(const rx_kernels **out, const rx_place_options *place, rx_error *err)
{
    static const char *const names[] = {NULL, "avx512", "avx2", "portable"};
    *out = NULL;
    if (place->device != RX_CPU) return open_gpu(out, place, err);
    /* Whoever asks for AVX2 by name means a processor that has no more. */
    const char *wanted = names[place->kernels];
    for (size_t i = 0; rx_cpu_kernels(i); i++)
        if (!wanted || strcmp(rx_cpu_kernels(i)->name, wanted) == 0)
            return open_cpu(out, i, (rx_precision)place->precision,
                            !wanted || strcmp(wanted, "avx2") != 0, err);
    return RX_FAIL(err, RX_EINPUT, "this processor cannot run --kernels %s; its best is %s", wanted,
                   rx_cpu_kernels(0)->name);
}

const char *rx_kernels_name(const rx_kernels *kernels)
{
    return kernels->name;
}

const char *rx_kernels_precision(const rx_kernels *kernels)
{
    static const char *const names[] = {"fp32", "bf16", "int16", "int16", "int8", "int8"};
    return kernels->device ? strstr(kernels->name, "bf16") ? "bf16" : "fp32"
                           : names[kernels->arithmetic];
}

const char *rx_kernels_gpu(const rx_kernels *kernels)
{
    return kernels->device ? kernels->device->name : NULL;
}
