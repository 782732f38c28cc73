#include "model/kernels/cuda/device.cuh"

#include <atomic>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <mutex>

namespace rx
{

Card card;

static std::mutex failure_lock;
static std::atomic<bool> has_failed;
static char failure[512];

void fail(const char *format, ...)
{
    std::lock_guard<std::mutex> hold(failure_lock);
    if (has_failed) return;
    va_list args;
    va_start(args, format);
    vsnprintf(failure, sizeof failure, format, args);
    va_end(args);
    has_failed = true;
}

bool failed()
{
    return has_failed;
}

rx_status status(rx_error *err)
{
    if (!has_failed) return RX_OK;
    return RX_FAIL(err, RX_EDEVICE, "GPU %d (%s) %s", card.number, card.device.name, failure);
}

bool check(cudaError_t result, const char *what)
{
    if (result != cudaSuccess) fail("failed while %s: %s", what, cudaGetErrorString(result));
    return result == cudaSuccess;
}

bool check(cublasStatus_t result, const char *what)
{
    if (result != CUBLAS_STATUS_SUCCESS)
        fail("failed while %s: %s", what, cublasGetStatusString(result));
    return result == CUBLAS_STATUS_SUCCESS;
}

rx_status open_card(size_t neighbour, rx_error *err)
{
    int count = 0, driver = 0;
    cudaDriverGetVersion(&driver);
    if (!driver)
        return RX_FAIL(err, RX_EDEVICE, "no GPU: this host has no NVIDIA driver; use --device cpu");
    cudaError_t result = cudaGetDeviceCount(&count);
    cudaDeviceProp about;
    if (result == cudaSuccess) {
        card.number = (int)(neighbour % (size_t)count);
        result = cudaGetDeviceProperties(&about, card.number);
    }
    if (result != cudaSuccess)
        return RX_FAIL(err, RX_EDEVICE,
                       "no GPU can be used: %s; see nvidia-smi and CUDA_VISIBLE_DEVICES, or use "
                       "--device cpu",
                       cudaGetErrorString(result));
    if (about.major < 8)
        return RX_FAIL(err, RX_EDEVICE,
                       "GPU %d (%s) has compute capability %d.%d, and relix needs 8.0 or later",
                       card.number, about.name, about.major, about.minor);
    card.processors = (unsigned)about.multiProcessorCount;
    card.shared_bytes = (unsigned)about.sharedMemPerBlockOptin;
    card.clusters = about.clusterLaunch;
    memcpy(card.device.id, about.uuid.bytes, sizeof card.device.id);
    memcpy(card.device.name, about.name, sizeof card.device.name);
    check(cudaSetDevice(card.number), "starting");
    return status(err);
}

void *take_memory(size_t bytes)
{
    std::lock_guard<std::shared_mutex> hold(card.lock);
    void *block = nullptr;
    if (failed() || !check(cudaSetDevice(card.number), "starting a thread")) return nullptr;
    cudaError_t result = cudaMalloc(&block, rx_max(bytes, 1));
    size_t left, all;
    if (result == cudaErrorMemoryAllocation && cudaMemGetInfo(&left, &all) == cudaSuccess)
        fail("is out of memory: relix needs %zu MiB more, and %zu of its %zu MiB are free; try "
             "fewer --threads or fewer jobs on it, or --device cpu",
             rx_ceil_div(bytes, 1 << 20), left >> 20, all >> 20);
    return check(result, "taking memory") ? block : nullptr;
}

void *take_pinned(size_t bytes)
{
    std::lock_guard<std::shared_mutex> hold(card.lock);
    void *block = nullptr;
    return !failed() && check(cudaMallocHost(&block, bytes), "pinning memory") ? block : nullptr;
}

void release_memory(void *device, void *pinned)
{
    std::lock_guard<std::shared_mutex> hold(card.lock);
    if (device) check(cudaFree(device), "releasing memory");
    if (pinned) check(cudaFreeHost(pinned), "releasing memory");
}

} // namespace rx
