/* Picks a kernel table. This file is built for the baseline processor. */
#include "base/array.h"
#include "base/plugin.h"
#include "model/kernels/cuda/plugin.h"

#include <string.h>

extern const rx_kernels rx_table_avx512_zen, rx_table_avx512, rx_table_avx2, rx_table_portable;

const rx_kernels *rx_cpu_kernels(size_t index)
{
    const rx_kernels *usable[4];
    size_t count = 0;
#ifdef __x86_64__
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512vl");
    if (avx512 && __builtin_cpu_is("amd")) usable[count++] = &rx_table_avx512_zen;
    if (avx512) usable[count++] = &rx_table_avx512;
    if (avx2) usable[count++] = &rx_table_avx2;
#endif
    usable[count++] = &rx_table_portable;
    return index < count ? usable[index] : NULL;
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
    return plugin->open(out, (rx_precision)place->precision, place->neighbour, err);
}

rx_status rx_kernels_choose(const rx_kernels **out, const rx_place_options *place, rx_error *err)
{
    static const char *const names[] = {NULL, "avx512-zen", "avx512", "avx2", "portable"};
    *out = NULL;
    if (place->device == RX_CUDA) return open_gpu(out, place, err);
    if (place->precision != RX_FP32)
        return RX_FAIL(err, RX_EINPUT, "--precision bf16 needs --device cuda");
    const char *wanted = names[place->kernels];
    for (size_t i = 0; (*out = rx_cpu_kernels(i)); i++)
        if (!wanted || strcmp((*out)->name, wanted) == 0) return RX_OK;
    return RX_FAIL(err, RX_EINPUT, "this processor cannot run --kernels %s; its best is %s", wanted,
                   rx_cpu_kernels(0)->name);
}

const char *rx_kernels_name(const rx_kernels *kernels)
{
    return kernels->name;
}

const char *rx_kernels_gpu(const rx_kernels *kernels)
{
    return kernels->device ? kernels->device->name : NULL;
}

/* OpenBLAS starts a thread for each core as it loads. relix never uses them, and they spin for a
 * tenth of a second, against its own. Not every build of it has this function. */
int blas_thread_shutdown_(void) __attribute__((weak));

void rx_kernels_own_process(void)
{
    if (blas_thread_shutdown_) blas_thread_shutdown_();
}
