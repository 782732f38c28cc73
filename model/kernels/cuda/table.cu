/* The kernel tables of the two precisions. */
#include "model/kernels/cuda/kernel.cuh"

#include <mutex>

extern "C" {
#include "base/plugin.h"
}

namespace rx
{

/* A microbatch keeps a card busy and still takes little of its memory. A smaller share than a
 * thread's would cost more in merging its gradient than its reading saves. */
enum { MICROBATCH_TOKENS = 8192, THREAD_TOKENS = 4096 };

template <class Real> static rx_kernels table(const char *name)
{
    rx_kernels k = {};
    k.name = name;
    k.microbatch_tokens = MICROBATCH_TOKENS;
    k.thread_tokens = THREAD_TOKENS;
    for (auto fill : {fill_memory, fill_products<Real>, fill_rows, fill_sums, fill_lstm<Real>,
                      fill_attention, fill_transformer, fill_route, fill_crf, fill_update})
        fill(&k);
    return k;
}

static rx_status open(const rx_kernels **out, const rx_place_options *place, rx_error *err)
{
    if (broken()) return status(err);
    static const rx_kernels tables[] = {table<float>("cuda-fp32"), table<bf16>("cuda-bf16")};
    static std::mutex lock;
    std::lock_guard<std::mutex> hold(lock);
    RX_TRY(open_card(place, err));
    forget_shortage();
    *out = &tables[place->precision != RX_FP32];
    return RX_OK;
}

} // namespace rx

extern "C" RX_PLUGIN_EXPORT const rx_cuda_plugin rx_cuda = {RX_VERSION, sizeof(rx_kernels),
                                                            rx::open};
