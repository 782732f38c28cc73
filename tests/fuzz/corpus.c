/* Any bytes as a corpus in any format, and as a file of predictions. */
#include "shards/predictions.h"
#include "shards/reader.h"
#include "tests/fuzz/fuzz.h"

static void read_corpus(rx_reader *reader, rx_arena *arena)
{
    rx_error err;
    rx_record record;
    for (uint64_t number = 1;
         rx_reader_next(reader, &record, arena, &err) == RX_OK && record.bytes;) {
        rx_sentence *sentences;
        size_t count;
        INSIST(rx_reader_parse(reader, &sentences, &count, &record, arena, &err) == RX_OK);
        for (size_t i = 0; i < count; i++) {
            fuzz_check_sentence(&sentences[i]);
            INSIST(sentences[i].number == number++);
        }
        rx_arena_reset(arena);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    rx_reader_options options = {.keep_empty = size % 2, .allow_answer_key = size % 2};
    rx_reader *reader;
    rx_arena arena = {0};
    rx_error err;
    if (rx_reader_open_memory(&reader, bytes, size, "input", &options, &err) == RX_OK)
        read_corpus(reader, &arena);
    rx_reader_close(reader);
    rx_arena_free(&arena);

    rx_predictions file;
    const rx_prediction *prediction;
    if (rx_predictions_open_memory(&file, (rx_bytes){bytes, size}, "input", &err) == RX_OK)
        while (rx_predictions_next(&file, &prediction, &err) == RX_OK && prediction)
            for (size_t i = 0; i < prediction->n_scored; i++)
                INSIST(prediction->scored[i].name.text);
    rx_predictions_close(&file);
    return 0;
}
