/* Any bytes as a model file, with the checksum made right. */
#include "model/model.h"
#include "model/kernels/kernels.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    rx_bytes file = fuzz_repair_safetensors(bytes, size);
    rx_model *model;
    if (rx_model_parse(&model, file, "input", rx_cpu_kernels(0), &(rx_error){0}) == RX_OK) {
        json_object *about = rx_model_describe(model);
        INSIST(json_object_array_length(rx_json_get(about, "labels", json_type_array)));
        json_object_put(about);
    }
    rx_model_destroy(model);
    free((void *)file.data);
    return 0;
}
