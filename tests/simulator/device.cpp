/* The card: its memory, and the process that computes in it. */
#include "tests/simulator/simulator.hpp"

#include <algorithm>
#include <cblas.h>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <cuda_bf16.h>
#include <map>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>
#include <vector>

namespace simulator
{

long setting(const char *name, long otherwise)
{
    const char *text = getenv(name);
    return text ? strtol(text, nullptr, 10) : otherwise;
}

constexpr size_t ALIGN = 256;

struct Order {
    Launch launch;
    Product product;
};

static const float *widen(std::vector<float> *room, const void *values, bool bf16, size_t count)
{
    if (!bf16) return (const float *)values;
    room->assign((const __nv_bfloat16 *)values, (const __nv_bfloat16 *)values + count);
    return room->data();
}

static void multiply(const Product &p)
{
    std::vector<float> a, b;
    cblas_sgemm(CblasColMajor, p.transpose_a ? CblasTrans : CblasNoTrans,
                p.transpose_b ? CblasTrans : CblasNoTrans, p.m, p.n, p.k, p.alpha,
                widen(&a, p.a, p.bf16, (size_t)p.lda * (p.transpose_a ? p.m : p.k)), p.lda,
                widen(&b, p.b, p.bf16, (size_t)p.ldb * (p.transpose_b ? p.k : p.n)), p.ldb, p.beta,
                p.c, p.ldc);
}

[[noreturn]] static void serve(int socket)
{
    for (int number : {SIGINT, SIGTERM, SIGUSR1}) signal(number, SIG_IGN);
    signal(SIGSEGV, SIG_DFL);
    dup2(socket, STDIN_FILENO);
    closefrom(STDERR_FILENO + 1);
    for (Order order; recv(STDIN_FILENO, &order, sizeof order, 0) > 0;) {
        order.launch.function ? run(order.launch) : multiply(order.product);
        send(STDIN_FILENO, "", 1, MSG_NOSIGNAL);
    }
    _exit(0);
}

struct Card {
    size_t size = (size_t)setting("SIMULATED_MIB", 4096) << 20, used = 0;
    bool idle = setting("SIMULATED_IDLE", 0);
    char *memory, *window, filler = idle ? 0 : (char)-1;
    std::map<size_t, size_t> blocks; /* start and size; each is followed by a guard */
    int socket;

    Card()
    {
        int file = memfd_create("card", 0), ends[2];
        if (ftruncate(file, (off_t)size) || socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends)) abort();
        memory = (char *)mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        openblas_set_num_threads(1);
        if (!fork()) serve(ends[1]);
        window = (char *)mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        mprotect(memory, size, PROT_NONE);
        socket = ends[0];
        close(ends[1]);
        close(file);
    }

    bool order(const Order &what) const
    {
        char done;
        return idle || (send(socket, &what, sizeof what, MSG_NOSIGNAL) > 0 &&
                        TEMP_FAILURE_RETRY(recv(socket, &done, 1, 0)) > 0);
    }
};

static Card &card()
{
    static Card *the = new Card;
    return *the;
}

static size_t with_guard(size_t bytes)
{
    return (bytes / ALIGN + 2) * ALIGN;
}

bool compute(const Launch &launch)
{
    return card().order({launch, {}});
}

bool compute(const Product &product)
{
    return card().order({{}, product});
}

void *allocate(size_t bytes)
{
    Card &c = card();
    size_t at = 0;
    for (auto [start, size] : c.blocks) {
        if (at + with_guard(bytes) <= start) break;
        at = start + with_guard(size);
    }
    if (at + with_guard(bytes) > c.size) return nullptr;
    c.used += c.blocks[at] = bytes;
    if (!c.idle) memset(c.window + at, c.filler, with_guard(bytes));
    return c.memory + at;
}

bool release(void *block)
{
    Card &c = card();
    auto found = c.blocks.find((size_t)((char *)block - c.memory));
    if (found == c.blocks.end()) return false;
    auto [start, size] = *found;
    c.blocks.erase(found);
    c.used -= size;
    return c.idle || std::all_of(c.window + start + size, c.window + start + with_guard(size),
                                 [&](char byte) { return byte == c.filler; });
}

size_t bytes_left()
{
    return card().size - card().used;
}

char *window(const void *device, size_t bytes)
{
    Card &c = card();
    size_t at = (size_t)((const char *)device - c.memory);
    auto block = c.blocks.upper_bound(at);
    if (block == c.blocks.begin() || at >= c.size) return nullptr;
    --block;
    return at + bytes <= block->first + block->second ? c.window + at : nullptr;
}

} // namespace simulator
