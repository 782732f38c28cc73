/* Any bytes as a checkpoint of 8 weights, with the checksum made right. */
#include "trainer/run/checkpoint.h"
#include "model/kernels/kernels.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    float weights[8], optimiser[16];
    rx_training_state state = {{weights, 1, 8, 8}, {optimiser, 1, 16, 16}, rx_cpu_kernels(0)};
    rx_position at = rx_position_at_start();
    rx_bytes file = fuzz_repair_safetensors(bytes, size);
    if (rx_checkpoint_parse(&at, state, file, "input", &(rx_error){0}) == RX_OK)
        INSIST(at.rate_factor >= 0 && at.rate_factor <= 1);
    free((void *)file.data);
    return 0;
}
