/* The kernel table of one instruction set. */
#include "model/kernels/cpu/cpu.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { LINE = 64, HUGE_PAGE = 2 << 20 };

/* Enough to reuse the recurrent weights over many rows, and few enough that their activations stay
 * near the processor. */
enum { MICROBATCH_TOKENS = 1024 };

/* Huge pages keep packed weights from colliding in the cache, and spare the TLB. */
static void *alloc(size_t bytes)
{
    size_t align = bytes >= HUGE_PAGE ? HUGE_PAGE : LINE;
    void *block = aligned_alloc(align, rx_round_up(bytes + !bytes, align));
    if (block && align == HUGE_PAGE) madvise(block, rx_round_up(bytes, align), MADV_HUGEPAGE);
    return block;
}

static void transfer(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

static const void *stage(const void *host, size_t bytes)
{
    (void)bytes;
    return host;
}

static void leave(uint64_t mode)
{
#if defined(__x86_64__)
    _mm_setcsr((unsigned)mode);
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
#else
    (void)mode;
#endif
}

static uint64_t enter(void)
{
    uint64_t mode = 0;
#if defined(__x86_64__)
    mode = _mm_getcsr();
    leave(mode | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
#elif defined(__aarch64__)
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    leave(mode | 1 << 24);
#endif
    return mode;
}

static rx_status synchronise(rx_error *err)
{
    (void)err;
    return RX_OK;
}

#define QUOTE_(name) #name
#define QUOTE(name) QUOTE_(name)
#define ENTRY(name) .name = KERNEL(name),

const rx_kernels KERNEL(table) = {.name = QUOTE(RX_ISA),
                                  .microbatch_tokens = MICROBATCH_TOKENS,
                                  .memory = {alloc, free},
                                  .upload = transfer,
                                  .download = transfer,
                                  .stage = stage,
                                  .enter = enter,
                                  .leave = leave,
                                  .sync = synchronise,
                                  RX_CPU_KERNELS(ENTRY)};
