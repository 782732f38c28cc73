#include "tests/unit/back_ends.h"

#include "base/array.h"
#include "base/order.h"
#include "tests/unit/testing.h"

#include <stdlib.h>
#include <string.h>

enum { SKIPPED = 77, MIRROR_BYTES = 32 << 20 };

static const rx_kernels *gpu[2];

void choose_back_ends(int argc, char **argv)
{
    if (argc < 2 || strcmp(argv[1], "--gpu") != 0) return;
    for (int precision = RX_FP32; precision <= RX_BF16; precision++) {
        rx_place_options place = {.device = RX_CUDA, .precision = precision};
        if (rx_kernels_choose(&gpu[precision], &place, &test_error) == RX_OK) continue;
        printf("skipped: %s\n", test_error.cause);
        exit(SKIPPED);
    }
}

const rx_kernels *back_end(size_t index)
{
    return !*gpu ? rx_cpu_kernels(index) : index <= RX_BF16 ? gpu[index] : NULL;
}

bool is_bf16(const rx_kernels *k)
{
    return k == gpu[RX_BF16];
}

static struct {
    const rx_kernels *k;
    char *host, *device;
    size_t used;
} mirror;

void mirror_open(const rx_kernels *k)
{
    mirror.k = k;
    mirror.host = mirror.host ? mirror.host : aligned_alloc(64, MIRROR_BYTES);
    mirror.device = k->memory.alloc(MIRROR_BYTES);
    mirror.used = 0;
    REQUIRE(mirror.host && mirror.device, "out of memory");
}

void *mirror_take(size_t bytes)
{
    char *taken = mirror.host + mirror.used;
    mirror.used += rx_round_up(bytes, 64);
    REQUIRE(mirror.used <= MIRROR_BYTES, "the test is too large for its mirror");
    return taken;
}

void *mirror_copy(const void *values, size_t bytes)
{
    return memcpy(mirror_take(bytes), values, bytes);
}

void mirror_push(void)
{
    mirror.k->upload(mirror.device, mirror.host, mirror.used);
}

void mirror_pull(void)
{
    mirror.k->download(mirror.host, mirror.device, mirror.used);
    ASSERT_OK(mirror.k->sync(&test_error));
}

void mirror_close(void)
{
    mirror.k->memory.release(mirror.device);
}

void *there(const void *host)
{
    return host ? mirror.device + ((const char *)host - mirror.host) : NULL;
}

rx_mat mat_there(rx_mat host)
{
    host.data = there(host.data);
    return host;
}

rx_ragged ragged_there(const int32_t *start, size_t count)
{
    uint32_t *order = mirror_take(3 * count * sizeof *order), *lengths = order + 2 * count;
    for (size_t i = 0; i < count; i++) lengths[i] = (uint32_t)(start[i + 1] - start[i]);
    rx_order_largest_first(order, lengths, count);
    return (rx_ragged){count, (size_t)start[count],
                       there(mirror_copy(start, (count + 1) * sizeof *start)), there(order)};
}
