/* Any bytes as a checkpoint of one tensor, with the checksum made right. */
#include "tests/fuzz/fuzz.h"
#include "trainer/run/checkpoint_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    float values[3][16];
    rx_mat view = rx_mat_of(values[0], 2, 4);
    rx_param tensor = {.name = "output.weight", .view = &view};
    rx_params params = {.tensors = {&tensor, 1, 1}, .all = rx_mat_of(values[0], 1, 16)};
    rx_snapshot snapshot = {&params, values[0], {values[1], values[2]}, sizeof values};
    rx_position at = rx_position_at_start();
    rx_bytes file = fuzz_repair_safetensors(bytes, size);
    if (rx_checkpoint_parse(&at, &snapshot, file, "input", &(rx_error){0}) == RX_OK)
        INSIST(at.rate_factor >= 0 && at.rate_factor <= 1);
    free((void *)file.data);
    return 0;
}
