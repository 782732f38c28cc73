/* Any bytes as a corpus in any format, and as a file of predictions. */
#include "base/guard.h"
#include "shards/corpus/answer_file.h"
#include "shards/corpus/document.h"
#include "shards/corpus/formats/format.h"
#include "shards/corpus/offsets.h"
#include "shards/corpus/reader.h"
#include "shards/text/text.h"
#include "tests/fuzz/fuzz.h"

static rx_status check(void *seen, const rx_sentence *sentence, rx_error *err)
{
    (void)err;
    fuzz_check_sentence(sentence);
    uint64_t *last = seen;
    bool shares_number = sentence->unplaced || sentence->whole_text.text;
    INSIST(sentence->number == *last + 1 || (shares_number && sentence->number == *last));
    *last = sentence->number;
    return RX_OK;
}

typedef struct {
    rx_word bytes;
    rx_arena arena;
} brat_input;

/* brat needs two files: the first line is the text, and the rest its annotations. */
static rx_status read_as_brat(void *context, rx_error *err)
{
    (void)err;
    brat_input *in = context;
    rx_word text = rx_take_line(&in->bytes);
    rx_raw_record whole = {.arena = &in->arena}, *parts;
    rx_read_brat(&whole, &(rx_brat_document){rx_word_of("name"), text, in->bytes, 1});
    rx_check_offsets(&whole);
    for (size_t i = 0, n = rx_cut_document(&parts, &whole); i < n; i++) {
        rx_sentence sentence;
        rx_raw_record_finish(&sentence, &parts[i]);
        fuzz_check_sentence(&sentence);
    }
    return RX_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    rx_reader_options options = {
        .keep_empty = size % 3 == 1, .allow_answer_key = size % 3 == 1, .bare = size % 3 == 2};
    rx_reader *reader;
    rx_error err;
    if (rx_reader_open_memory(&reader, bytes, size, "input", &options, &err) == RX_OK)
        INSIST(rx_reader_each(reader, SIZE_MAX, check, &(uint64_t){0}, &err) != RX_ENOMEM);
    rx_reader_close(reader);

    brat_input brat = {.bytes = rx_slice((const char *)bytes, size)};
    INSIST(rx_guard(&brat.arena, read_as_brat, &brat, &err) == RX_OK);
    rx_arena_free(&brat.arena);

    rx_answer_file file;
    const rx_given_answer *prediction;
    if (rx_answer_file_open_memory(&file, (rx_bytes){bytes, size}, "input", &err) == RX_OK)
        while (rx_answer_file_next(&file, &prediction, &err) == RX_OK && prediction)
            for (size_t i = 0; i < prediction->n_scored; i++)
                INSIST(prediction->scored[i].name.text);
    rx_answer_file_close(&file);
    return 0;
}
