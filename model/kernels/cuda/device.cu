#include "model/kernels/cuda/device.cuh"

#include <atomic>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <pthread.h>

namespace rx
{

Card card;

enum { CAUSE_BYTES = 256 };

static std::mutex failure_lock;
static std::atomic<bool> is_broken;
static char failure[CAUSE_BYTES];
static bool forked;
static thread_local char shortage[CAUSE_BYTES]; /* empty if the thread lacks no memory */

static void break_down(const char *cause)
{
    if (is_broken) return;
    std::lock_guard<std::mutex> hold(failure_lock);
    if (!is_broken) snprintf(failure, sizeof failure, "%s", cause);
    is_broken = true;
}

void run_short(const char *format, ...)
{
    if (failed()) return;
    va_list args;
    va_start(args, format);
    vsnprintf(shortage, sizeof shortage, format, args);
    va_end(args);
    if (!card.recovers) break_down(shortage);
}

bool broken()
{
    return is_broken;
}

bool failed()
{
    return is_broken || *shortage;
}

void forget_shortage()
{
    *shortage = '\0';
}

rx_status status(rx_error *err)
{
    if (!failed()) return RX_OK;
    return RX_FAIL(err, RX_EDEVICE, "GPU %d (%s) %s", card.number, card.device.name,
                   is_broken ? failure : shortage);
}

static bool note_failure(bool for_memory, const char *what, const char *why)
{
    char cause[CAUSE_BYTES];
    snprintf(cause, sizeof cause, "failed while %s: %s", what, why);
    if (for_memory) {
        cudaGetLastError(); /* or a later call could report it again */
        run_short("%s", cause);
    } else {
        break_down(cause);
    }
    return false;
}

bool check(cudaError_t result, const char *what)
{
    return result == cudaSuccess ||
           note_failure(result == cudaErrorMemoryAllocation, what, cudaGetErrorString(result));
}

bool check(cublasStatus_t result, const char *what)
{
    return result == CUBLAS_STATUS_SUCCESS ||
           note_failure(result == CUBLAS_STATUS_ALLOC_FAILED, what, cublasGetStatusString(result));
}

/* The child has neither the driver's threads nor those that hold this file's locks. */
static void after_fork()
{
    snprintf(failure, sizeof failure, "%s",
             "was opened before this process was forked, and CUDA does not survive fork; load the "
             "model only after forking, or start processes with 'spawn'");
    is_broken = forked = true;
}

rx_status open_card(const rx_place_options *place, rx_error *err)
{
    const int wanted = place->device - RX_CUDA_0; /* negative for any */
    if (card.processors && wanted >= 0 && wanted != card.number)
        return RX_FAIL(err, RX_EINPUT,
                       "this process uses cuda:%d already, so cuda:%d needs a process of its own",
                       card.number, wanted);
    if (card.processors) return RX_OK;
    int count = 0, driver = 0;
    cudaDriverGetVersion(&driver);
    if (!driver)
        return RX_FAIL(err, RX_EDEVICE, "no GPU: this host has no NVIDIA driver; use --device cpu");
    cudaError_t result = cudaGetDeviceCount(&count);
    cudaDeviceProp about;
    if (result == cudaSuccess) {
        if (wanted >= count)
            return RX_FAIL(err, RX_EINPUT, "there is no cuda:%d; this process sees %d GPU%s",
                           wanted, count, count == 1 ? "" : "s");
        card.number = wanted >= 0 ? wanted : (int)(place->neighbour % (size_t)count);
        result = cudaGetDeviceProperties(&about, card.number);
    }
    if (result == cudaSuccess && about.major < 8)
        return RX_FAIL(err, RX_EDEVICE,
                       "GPU %d (%s) has compute capability %d.%d, and relix needs 8.0 or later",
                       card.number, about.name, about.major, about.minor);
    if (result == cudaSuccess) result = cudaSetDevice(card.number);
    if (result != cudaSuccess)
        return RX_FAIL(err, RX_EDEVICE,
                       "no GPU can be used: %s; see nvidia-smi and CUDA_VISIBLE_DEVICES, or use "
                       "--device cpu",
                       cudaGetErrorString(result));
    card.processors = (unsigned)about.multiProcessorCount;
    card.shared_bytes = (unsigned)about.sharedMemPerBlockOptin;
    card.clusters = about.clusterLaunch;
    card.recovers = place->recovers;
    memcpy(card.device.id, about.uuid.bytes, sizeof card.device.id);
    memcpy(card.device.name, about.name, sizeof card.device.name);
    pthread_atfork(nullptr, nullptr, after_fork);
    return RX_OK;
}

void *take_memory(size_t bytes)
{
    if (failed() || !check(cudaSetDevice(card.number), "starting a thread")) return nullptr;
    std::lock_guard<std::shared_mutex> hold(card.lock);
    void *block = nullptr;
    cudaError_t result = cudaMalloc(&block, rx_max(bytes, 1));
    size_t left, all;
    if (result == cudaErrorMemoryAllocation && cudaMemGetInfo(&left, &all) == cudaSuccess)
        run_short("is out of memory: relix needs %zu MiB more, and %zu of its %zu MiB are free; "
                  "try fewer --threads or fewer jobs on it, or --device cpu",
                  rx_ceil_div(bytes, 1 << 20), left >> 20, all >> 20);
    return check(result, "taking memory") ? block : nullptr;
}

void *take_pinned(size_t bytes)
{
    if (failed()) return nullptr;
    std::lock_guard<std::shared_mutex> hold(card.lock);
    void *block = nullptr;
    return check(cudaMallocHost(&block, bytes), "pinning memory") ? block : nullptr;
}

void release_memory(void *device, void *pinned)
{
    if (forked || !check(cudaSetDevice(card.number), "starting a thread")) return;
    std::lock_guard<std::shared_mutex> hold(card.lock);
    if (device) check(cudaFree(device), "releasing memory");
    if (pinned) check(cudaFreeHost(pinned), "releasing memory");
}

} // namespace rx
