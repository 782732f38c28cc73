/* Any bytes as a file of word vectors. */
#include "shards/vectors/word_vectors.h"
#include "tests/fuzz/fuzz.h"

#include <math.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static float values[RX_MOST_VECTOR_SIZE];
    rx_vectors file;
    rx_word word;
    rx_error err;
    if (rx_vectors_open_memory(&file, (rx_bytes){bytes, size}, "input", &err) == RX_OK)
        while (rx_vectors_next(&file, &word, &err) == RX_OK && word.text &&
               rx_vectors_values(&file, values, &err) == RX_OK) {
            INSIST(word.size && strlen(word.text) == word.size);
            for (size_t i = 0; i < file.size; i++) INSIST(isfinite(values[i]));
        }
    rx_vectors_close(&file);
    return 0;
}
