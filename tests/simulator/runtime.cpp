/* The calls of the CUDA runtime and of cuBLAS that the back end makes, with their documented
 * limits. */
#include "tests/simulator/simulator.hpp"

#include <atomic>
#include <cstdio>
#include <cstring>
#include <cublas_v2.h>
#include <deque>
#include <map>
#include <mutex>
#include <unistd.h>

using namespace simulator;
using Hold = std::lock_guard<std::mutex>;

struct Task {
    std::function<bool()> run, may_start;
};

using Work = std::deque<Task>;

struct CUstream_st {
    Work queued;
    cudaGraph_t capture;
};

struct CUgraph_st {
    Work work;
};

struct CUgraphExec_st {
    Work work;
};

struct cublasContext {
    cudaStream_t stream;
};

static const long gpus = setting("SIMULATED_GPUS", 1), major = setting("SIMULATED_MAJOR", 9);
static const int shared_bytes = (major >= 9 ? 227 : 163) << 10;
static const long fault = setting("SIMULATED_FAULT", -1);
static std::mutex lock;
static std::atomic<bool> broken;
static std::map<const void *, int> allowed_shared;
static thread_local int chosen = -1;
static thread_local bool capturing;

static struct Counts {
    std::atomic<size_t> launches, products, graphs, replays, waits;

    ~Counts()
    {
        if (setting("SIMULATED_COUNTS", 0))
            fprintf(stderr,
                    R"({"launches": %zu, "products": %zu, "graphs": %zu, "replays": %zu})"
                    "\n",
                    +launches, +products, +graphs, +replays);
    }
} counts;

int simulator::current_gpu()
{
    return chosen;
}

cudaError_t simulator::enqueue(cudaStream_t stream, const std::function<bool()> &work,
                               const std::function<bool()> &may_start)
{
    if (chosen < 0 || !stream) return cudaErrorInvalidResourceHandle;
    (stream->capture ? stream->capture->work : stream->queued).push_back({work, may_start});
    return cudaSuccess;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

const char *cudaGetErrorString(cudaError_t error)
{
    static thread_local char text[32];
    snprintf(text, sizeof text, "simulated error %d", error);
    return text;
}

cudaError_t cudaGetLastError()
{
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version)
{
    *version = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    *count = (int)gpus;
    return gpus ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *about, int number)
{
    *about = {};
    snprintf(about->name, sizeof about->name, "simulator %d", number);
    about->uuid.bytes[0] = (char)number;
    about->major = (int)major;
    about->multiProcessorCount = (int)setting("SIMULATED_PROCESSORS", 8);
    about->sharedMemPerBlockOptin = (size_t)shared_bytes;
    about->clusterLaunch = major >= 9;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int number)
{
    chosen = number;
    return number < gpus ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t cudaMalloc(void **block, size_t bytes)
{
    Hold hold(lock);
    if (capturing) return cudaErrorStreamCaptureUnsupported;
    return (*block = allocate(bytes)) ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFree(void *block)
{
    Hold hold(lock);
    if (capturing) return cudaErrorStreamCaptureUnsupported;
    return release(block) ? cudaSuccess : cudaErrorIllegalAddress;
}

cudaError_t cudaMemGetInfo(size_t *left, size_t *all)
{
    Hold hold(lock);
    *left = bytes_left();
    *all = (size_t)setting("SIMULATED_MIB", 4096) << 20;
    return cudaSuccess;
}

cudaError_t cudaMallocHost(void **block, size_t bytes)
{
    return (*block = malloc(bytes)) ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFreeHost(void *block)
{
    free(block);
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned)
{
    *stream = new CUstream_st();
    return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    Hold hold(lock);
    if (stream->capture) return cudaErrorStreamCaptureUnsupported;
    for (; !stream->queued.empty(); stream->queued.pop_front()) {
        const Task &task = stream->queued.front();
        if (!broken && task.may_start && !task.may_start()) return cudaErrorNotReady;
        broken = broken || !task.run();
    }
    return broken ? cudaErrorIllegalAddress : cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    if ((long)counts.waits++ == fault) broken = true;
    cudaError_t result;
    while ((result = cudaStreamQuery(stream)) == cudaErrorNotReady) usleep(100);
    return result;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    return enqueue(stream, [=] {
        bool up = kind == cudaMemcpyHostToDevice;
        char *device = window(up ? to : from, bytes);
        return device && memcpy(up ? device : to, up ? from : device, bytes);
    });
}

cudaError_t cudaFuncSetAttribute(const void *function, cudaFuncAttribute, int bytes)
{
    Hold hold(lock);
    allowed_shared[function] = bytes;
    return bytes <= shared_bytes ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *about, const void *)
{
    about->ptxVersion = 10 * (int)major;
    return cudaSuccess;
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *function,
                                void **arguments)
{
    Launch l = {(void (*)(const void *))function,
                *(const void **)*arguments,
                config->gridDim.x,
                config->blockDim.x,
                config->numAttrs ? config->attrs->val.clusterDim.x : 1,
                (unsigned)config->dynamicSmemBytes};
    if (l.shared_bytes > 48 << 10) {
        Hold hold(lock);
        if ((int)l.shared_bytes > allowed_shared[function]) return cudaErrorInvalidValue;
    }
    if (!l.blocks || l.threads > 1024) return cudaErrorInvalidConfiguration;
    if ((config->numAttrs && major < 9) || l.cluster > 8 || l.blocks % l.cluster)
        return cudaErrorInvalidClusterSize;
    counts.launches++;
    return enqueue(config->stream, [=] { return compute(l); });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode)
{
    capturing = true;
    stream->capture = new CUgraph_st();
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph)
{
    capturing = false;
    *graph = stream->capture;
    stream->capture = nullptr;
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *ready, cudaGraph_t graph, unsigned long long)
{
    counts.graphs++;
    *ready = new CUgraphExec_st{graph->work};
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    delete graph;
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph)
{
    delete graph;
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream)
{
    counts.replays++;
    return enqueue(stream, [=] {
        for (const Task &task : graph->work)
            if (!task.run()) return false;
        return true;
    });
}

const char *cublasGetStatusString(cublasStatus_t)
{
    return "simulated cuBLAS error";
}

cublasStatus_t cublasCreate(cublasHandle_t *handle)
{
    *handle = new cublasContext();
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream)
{
    handle->stream = stream;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t, void *, size_t)
{
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t op_a,
                                          cublasOperation_t op_b, int m, int n, int k,
                                          const void *alpha, const void *a, cudaDataType a_type,
                                          int lda, long long a_stride, const void *b,
                                          cudaDataType b_type, int ldb, long long b_stride,
                                          const void *beta, void *c, cudaDataType c_type, int ldc,
                                          long long c_stride, int count,
                                          cublasComputeType_t compute_type, cublasGemmAlgo_t)
{
    const bool transpose_a = op_a == CUBLAS_OP_T, transpose_b = op_b == CUBLAS_OP_T;
    if (a_type != b_type || c_type != CUDA_R_32F || compute_type != CUBLAS_COMPUTE_32F)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    if (lda < (transpose_a ? k : m) || ldb < (transpose_b ? n : k) || ldc < m || count < 0)
        return CUBLAS_STATUS_INVALID_VALUE;
    const long long size = a_type == CUDA_R_16BF ? 2 : 4;
    counts.products++;
    for (int i = 0; i < count; i++) {
        Product p = {(const char *)a + i * a_stride * size,
                     (const char *)b + i * b_stride * size,
                     (float *)c + i * c_stride,
                     m,
                     n,
                     k,
                     lda,
                     ldb,
                     ldc,
                     transpose_a,
                     transpose_b,
                     size == 2,
                     *(const float *)alpha,
                     *(const float *)beta};
        auto work = [=] {
            return window(p.a, size * lda * (transpose_a ? m : k)) &&
                   window(p.b, size * ldb * (transpose_b ? k : n)) &&
                   window(p.c, sizeof(float) * ldc * n) && compute(p);
        };
        if (enqueue(handle->stream, work) != cudaSuccess) return CUBLAS_STATUS_EXECUTION_FAILED;
    }
    return CUBLAS_STATUS_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
