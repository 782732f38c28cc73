/* The calls of the CUDA runtime and of cuBLAS that the back end makes, with their documented
 * limits. */
#include "tests/simulator/simulator.hpp"

#include <atomic>
#include <cstdio>
#include <cstring>
#include <cublas_v2.h>
#include <map>
#include <mutex>
#include <vector>

using namespace simulator;
using Work = std::vector<std::function<bool()>>;
using Hold = std::lock_guard<std::mutex>;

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
static bool broken;
static std::map<const void *, int> allowed_shared;
static thread_local int chosen = -1;
static thread_local bool capturing;

static struct Counts {
    std::atomic<size_t> launches, graphs, replays, waits;

    ~Counts()
    {
        if (setting("SIMULATED_COUNTS", 0))
            fprintf(stderr,
                    "{\"launches\": %zu, \"graphs\": %zu, \"replays\": %zu, \"waits\": %zu}\n",
                    +launches, +graphs, +replays, +waits);
    }
} counts;

int simulator::current_gpu()
{
    return chosen;
}

cudaError_t simulator::enqueue(cudaStream_t stream, const std::function<bool()> &work)
{
    if (chosen < 0 || !stream) return cudaErrorInvalidResourceHandle;
    (stream->capture ? stream->capture->work : stream->queued).push_back(work);
    return cudaSuccess;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

const char *cudaGetErrorString(cudaError_t error)
{
    static thread_local char text[32];
    snprintf(text, sizeof text, "simulated error %d", error);
    return text;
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

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    Hold hold(lock);
    if (stream->capture) return cudaErrorStreamCaptureUnsupported;
    broken |= (long)counts.waits++ == fault;
    for (const auto &work : stream->queued) broken = broken || !work();
    stream->queued.clear();
    return broken ? cudaErrorIllegalAddress : cudaSuccess;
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
        for (const auto &work : graph->work)
            if (!work()) return false;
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

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                            int m, int n, int k, const void *alpha, const void *a,
                            cudaDataType a_type, int lda, const void *b, cudaDataType b_type,
                            int ldb, const void *beta, void *c, cudaDataType c_type, int ldc,
                            cublasComputeType_t compute_type, cublasGemmAlgo_t)
{
    Product p = {a,
                 b,
                 (float *)c,
                 m,
                 n,
                 k,
                 lda,
                 ldb,
                 ldc,
                 op_a == CUBLAS_OP_T,
                 op_b == CUBLAS_OP_T,
                 a_type == CUDA_R_16BF,
                 *(const float *)alpha,
                 *(const float *)beta};
    if (a_type != b_type || c_type != CUDA_R_32F || compute_type != CUBLAS_COMPUTE_32F)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    if (lda < (p.transpose_a ? k : m) || ldb < (p.transpose_b ? n : k) || ldc < m)
        return CUBLAS_STATUS_INVALID_VALUE;
    size_t size = p.bf16 ? 2 : 4;
    cudaError_t queued = enqueue(handle->stream, [=] {
        return window(a, size * lda * (p.transpose_a ? m : k)) &&
               window(b, size * ldb * (p.transpose_b ? k : n)) &&
               window(c, sizeof(float) * ldc * n) && compute(p);
    });
    return queued == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
