/* A GPU's threads, as coroutines. Each runs until it must wait, and those that were released last
 * go on first, so a warp gets as far ahead of the others as the barriers let it. Every other launch
 * starts its threads and blocks in reverse. */
#include "tests/simulator/simulator.hpp"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ucontext.h>
#include <vector>

uint3 threadIdx, blockIdx, gridDim;

namespace simulator
{

constexpr size_t LANES = 32, STACK = 64 << 10, GUARD = 256;

struct Fiber {
    void *context[5];
    size_t thread; /* in the cluster */
    unsigned exchanges;
};

static const Launch *launch;
static size_t first_block, started, finished;
static bool reversed;
static Fiber origin, *current;
static std::vector<Fiber *> ready, spare;
static std::vector<std::vector<Fiber *>> waiting[3];
static std::vector<Message> messages;
static std::vector<char> shared;

[[noreturn]] static void trap(const char *cause)
{
    fprintf(stderr, "simulator: %s\n", cause);
    abort();
}

static size_t cluster_threads()
{
    return (size_t)launch->cluster * launch->threads;
}

static size_t block_bytes(const Launch &l)
{
    return (l.shared_bytes / GUARD + 2) * GUARD;
}

static void take_identity()
{
    threadIdx.x = (unsigned)(current->thread % launch->threads);
    blockIdx.x = (unsigned)(first_block + current->thread / launch->threads);
}

static void fiber_main();

/* swapcontext would make a system call at each switch, so it serves only to start a fiber. */
[[noreturn]] __attribute__((noinline)) static void run_next()
{
    std::vector<Fiber *> &from = ready.empty() ? spare : ready;
    if (finished == cluster_threads()) {
        current = &origin;
    } else if (ready.empty() && started == cluster_threads()) {
        trap("threads wait at a barrier that the others never reach");
    } else if (from.empty()) {
        static ucontext_t start;
        getcontext(&start);
        start.uc_stack = {malloc(STACK), 0, STACK};
        makecontext(&start, fiber_main, 0);
        current = new Fiber();
        setcontext(&start);
    } else {
        current = from.back();
        from.pop_back();
    }
    __builtin_longjmp(current->context, 1);
}

__attribute__((noinline)) static void give_way()
{
    if (!__builtin_setjmp(current->context)) run_next();
}

static void fiber_main()
{
    for (;; give_way()) {
        while (ready.empty() && started < cluster_threads()) {
            current->thread = reversed ? cluster_threads() - 1 - started : started;
            current->exchanges = 0;
            started++;
            take_identity();
            launch->function(launch->argument);
            finished++;
        }
        spare.push_back(current);
    }
}

void barrier(Scope scope)
{
    size_t size = scope == WARP ? LANES : scope == BLOCK ? launch->threads : cluster_threads();
    std::vector<Fiber *> &others = waiting[scope][current->thread / size];
    if (others.size() + 1 == size) {
        ready.insert(ready.end(), others.begin(), others.end());
        others.clear();
        return;
    }
    others.push_back(current);
    give_way();
    take_identity();
}

const Message *exchange(const void *mine, size_t bytes)
{
    Message *all = &messages[(current->thread / LANES * 2 + current->exchanges++ % 2) * LANES];
    memcpy(all[current->thread % LANES].bytes, mine, bytes);
    barrier(WARP);
    return all;
}

char *shared_memory()
{
    return &shared[current->thread / launch->threads * block_bytes(*launch)];
}

void run(const Launch &what)
{
    launch = &what;
    gridDim.x = what.blocks;
    reversed = !reversed;
    for (auto &lists : waiting) lists.resize(std::max(lists.size(), cluster_threads() / LANES));
    messages.resize(2 * cluster_threads());
    for (size_t block = 0; block < what.blocks; block += what.cluster) {
        first_block = reversed ? what.blocks - what.cluster - block : block;
        shared.assign(what.cluster * block_bytes(what), -1);
        started = finished = 0;
        current = &origin;
        give_way();
        for (size_t end = block_bytes(what); end <= shared.size(); end += block_bytes(what))
            for (size_t i = end - block_bytes(what) + what.shared_bytes; i < end; i++)
                if (shared[i] != (char)-1) trap("a block wrote past its shared memory");
    }
}

} // namespace simulator
