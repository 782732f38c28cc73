#include "model/kernels/cuda/graphs.cuh"

#include <mutex>
#include <type_traits>
#include <xxhash.h>

namespace rx
{

static_assert(std::has_unique_object_representations_v<Command>, "commands are hashed as bytes");

enum { BLAS_BYTES = 32 << 20, FEWEST_FOR_A_GRAPH = 4 };

void open_stream(Stream *s)
{
    if (!s->workspace) s->workspace = take_memory(BLAS_BYTES);
    if (s->ready || !s->workspace) return;
    std::lock_guard<std::shared_mutex> hold(card.lock);
    const char *what = "starting cuBLAS";
    s->ready = (s->handle ||
                check(cudaStreamCreateWithFlags(&s->handle, cudaStreamNonBlocking), "starting")) &&
               (s->blas || check(cublasCreate(&s->blas), what)) &&
               check(cublasSetStream(s->blas, s->handle), what) &&
               check(cublasSetWorkspace(s->blas, s->workspace, BLAS_BYTES), what);
}

/* cuBLAS is column-major, so it computes the transpose of c from the operands swapped. */
static void multiply(const Stream *stream, const Product &p)
{
    const float one = 1, zero = 0;
    check(cublasGemmStridedBatchedEx(stream->blas, p.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N,
                                     p.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N, p.n, p.m, p.k, &one,
                                     p.b, p.type, p.transpose_b ? p.k : p.n, p.b_stride, p.a,
                                     p.type, p.transpose_a ? p.m : p.k, (long long)p.m * p.k, &zero,
                                     p.c, CUDA_R_32F, p.n, (long long)p.m * p.n, (int)p.count,
                                     CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
          "multiplying");
}

static void start(const Stream *stream, const Command &c)
{
    cudaLaunchAttribute team = {};
    team.id = cudaLaunchAttributeClusterDimension;
    team.val.clusterDim = {c.shape.team, 1, 1};
    cudaLaunchConfig_t config = {c.shape.blocks, c.shape.threads, c.shape.shared_bytes,
                                 stream->handle, &team,           c.shape.team > 1};
    void *arguments[] = {(void *)&c.arguments};
    check(cudaLaunchKernelExC(&config, c.function, arguments), "starting a kernel");
}

static void start_all(const Stream *stream, const Command *commands, size_t count)
{
    for (const Command *c = commands; c < commands + count && !failed(); c++)
        c->function ? start(stream, *c) : multiply(stream, c->product);
}

static cudaGraphExec_t capture(const Stream *stream, const Command *commands, size_t count)
{
    std::shared_lock<std::shared_mutex> hold(card.lock);
    const char *what = "recording a graph";
    cudaGraph_t graph;
    cudaGraphExec_t ready = nullptr;
    if (!check(cudaStreamBeginCapture(stream->handle, cudaStreamCaptureModeThreadLocal), what))
        return nullptr;
    start_all(stream, commands, count);
    if (!check(cudaStreamEndCapture(stream->handle, &graph), what)) return nullptr;
    if (!failed()) check(cudaGraphInstantiate(&ready, graph, 0), what);
    check(cudaGraphDestroy(graph), what);
    return ready;
}

void submit(Stream *stream, const Command *commands, size_t count)
{
    if (count < FEWEST_FOR_A_GRAPH) return start_all(stream, commands, count);
    uint64_t hash = XXH3_64bits(commands, count * sizeof *commands);
    Stream::Known &known = stream->known[hash % RX_COUNT(stream->known)];
    if (known.hash != hash) {
        if (known.graph) check(cudaGraphExecDestroy(known.graph), "releasing a graph");
        known = {hash, nullptr};
        return start_all(stream, commands, count); /* which also loads their code */
    }
    if (!known.graph) known.graph = capture(stream, commands, count);
    if (!failed()) check(cudaGraphLaunch(known.graph, stream->handle), "starting a graph");
}

} // namespace rx
