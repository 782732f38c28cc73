/* Any bytes as a file of named triples. */
#include "shards/kg/triples.h"
#include "tests/fuzz/fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    int fd = memfd_create("triples", 0);
    INSIST(fd >= 0 && write(fd, bytes, size) == (ssize_t)size);
    rx_triples t = {0};
    rx_error err;
    rx_triples_read_named(&t, RX_TRAIN, rx_path_of("/dev/fd/%d", fd).text, &err);
    for (size_t i = 0; i < t.entities.words.count; i++) {
        rx_word name = t.entities.words.at[i];
        INSIST(name.size && strlen(name.text) == name.size);
    }
    rx_triples_free(&t);
    close(fd);
    return 0;
}
