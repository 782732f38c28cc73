/* cut_words FOLDER ROOM: cuts the words on standard input, each ended by a NUL, with a tokenizer
 * that has been through its stored form. Prints the special ids, and then two lines of ids for each
 * word: attached to the word before it, and after a space.
 *
 * With ROOM 0, writes the stored form instead. FOLDER may also be a file that holds one. */
#include "shards/text/tokenizer.h"

#include <stdlib.h>

static rx_status open_stored(rx_tokenizer **out, const char *path, rx_error *err)
{
    rx_bytes file = {0};
    rx_tokenizer *read = NULL;
    RX_TRY(rx_is_file(path) ? rx_file_map(&file, path, err) : rx_tokenizer_read(&read, path, err));
    rx_status s = rx_tokenizer_parse(out, read ? rx_tokenizer_bytes(read) : file, path, err);
    rx_tokenizer_destroy(read);
    rx_file_unmap(&file);
    return s;
}

static void cut_input(const rx_tokenizer *tokenizer, size_t room)
{
    rx_special_pieces special = rx_tokenizer_specials(tokenizer);
    printf("%d %d %d %zu\n", special.first, special.last, special.unknown, special.count);
    int32_t *ids = malloc(room * sizeof *ids);
    char *word = NULL;
    size_t capacity;
    while (ids && getdelim(&word, &capacity, '\0', stdin) > 0)
        for (int after_space = 0; after_space < 2; after_space++) {
            size_t count = rx_tokenizer_cut(tokenizer, ids, room, rx_word_of(word), after_space);
            for (size_t i = 0; i < count; i++) printf("%d%c", ids[i], i + 1 < count ? ' ' : '\n');
        }
    free(word);
    free(ids);
}

int main(int argc, char **argv)
{
    rx_tokenizer *tokenizer;
    rx_error err = {.cause = "usage: cut_words FOLDER ROOM"};
    if (argc != 3 || open_stored(&tokenizer, argv[1], &err) != RX_OK) {
        fprintf(stderr, "%s\n", err.cause);
        return 2;
    }
    size_t room = strtoul(argv[2], NULL, 10);
    rx_bytes stored = rx_tokenizer_bytes(tokenizer);
    if (room)
        cut_input(tokenizer, room);
    else
        fwrite(stored.data, 1, stored.size, stdout);
    rx_tokenizer_destroy(tokenizer);
    return 0;
}
