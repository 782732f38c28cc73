/* Any bytes as a stored tokenizer, which then cuts some words; or, if they start with a brace, as
 * tokenizer.json. */
#include "shards/text/tokenizer.h"
#include "tests/fuzz/fuzz.h"

static void cut(const rx_tokenizer *tokenizer, rx_word word)
{
    int32_t ids[8];
    for (int after_space = 0; after_space < 2; after_space++) {
        size_t count = rx_tokenizer_cut(tokenizer, ids, RX_COUNT(ids), word, after_space);
        INSIST(count >= 1 && count <= RX_COUNT(ids));
        for (size_t i = 0; i < count; i++)
            INSIST((size_t)ids[i] < rx_tokenizer_specials(tokenizer).count);
    }
}

static rx_status open_input(rx_tokenizer **out, const uint8_t *bytes, size_t size, rx_error *err)
{
    if (!size || *bytes != '{')
        return rx_tokenizer_parse(out, (rx_bytes){bytes, size}, "input", err);
    rx_path folder = rx_path_of("%s-tokenizer", getenv("RELIX_FUZZ_DATA"));
    INSIST(rx_make_folder(folder.text, err) == RX_OK);
    INSIST(rx_file_write(rx_path_of("%s/tokenizer.json", folder.text).text, bytes, size, err) ==
           RX_OK);
    return rx_tokenizer_read(out, folder.text, err);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const char *const words[] = {"", "ab", "It's  a-b", "İe\u0301\uFDFA中\u2581 ", "a<x> b"};
    rx_tokenizer *tokenizer;
    if (open_input(&tokenizer, bytes, size, &(rx_error){0}) != RX_OK) return 0;
    for (size_t i = 0; i < RX_COUNT(words); i++) cut(tokenizer, rx_word_of(words[i]));
    size_t tail = rx_min(size, RX_MOST_WORD_BYTES + 8);
    cut(tokenizer, (rx_word){(const char *)bytes + size - tail, (uint32_t)tail, RX_NO_ID});
    rx_tokenizer_destroy(tokenizer);
    return 0;
}
