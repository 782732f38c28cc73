/* tests/fuzz/fuzz.h: what the libFuzzer targets share. */
#pragma once

#include "base/file.h"
#include "shards/corpus/sentence.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Unlike assert, it holds in every build. */
#define INSIST(condition) \
    ((condition) ? (void)0 \
                 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

/* Aborts unless the sentence keeps the promises of shards/corpus/sentence.h. */
void fuzz_check_sentence(const rx_sentence *sentence);

/* A copy of a safetensors file with its checksum made right, and its header's length too if the
 * header ends at a NUL, which is then taken out. The caller frees its data. */
rx_bytes fuzz_repair_safetensors(const uint8_t *bytes, size_t size);
