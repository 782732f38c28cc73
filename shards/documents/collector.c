#include "shards/documents/collector.h"

#include "base/system.h"
#include "shards/text/text.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { MESSAGE_BYTES = 256 << 10 };

/* Where a passage lies in its thread's file: the document's name, the sentence, and a NUL after
 * each. */
typedef struct {
    uint64_t offset, start;
    uint32_t document_size, sentence_size;
} passage_note;

/* Leads a finding in a message. Its data and its passage follow. */
typedef struct {
    rx_sort_key key;
    passage_note passage;
    uint64_t data_size;
} finding_header;

/* In place of a message's size: its sender has failed. */
#define SENDER_FAILED UINT64_MAX

/* A sorted stream of findings: a thread's, or on the first process another process's. */
typedef struct {
    rx_sorter *sorter; /* NULL for a process */
    FILE *passages;
    passage_note latest;
    uint64_t latest_place, written;

    RX_ARRAY(char) bytes; /* a thread's present passage, or a process's present message */
    size_t used;
    bool has_ended;
    rx_finding finding;
    rx_status status; /* of a thread's first step, which it takes on its own */
    rx_error error;
} stream;

struct rx_collector {
    const rx_peers *peers;
    size_t threads, n_streams;
    stream *taken; /* whose finding was given last */
    RX_ARRAY(char) message;
    stream streams[];
};

rx_status rx_collector_create(rx_collector **out, const rx_peers *peers, size_t threads,
                              size_t memory, rx_error *err)
{
    size_t n_streams = threads + (peers->process ? 0 : peers->processes - 1);
    rx_collector *c = *out = calloc(1, sizeof *c + n_streams * sizeof(stream));
    if (!c) return RX_NO_MEMORY(err, "sorting");
    *c = (rx_collector){peers, threads, n_streams, .taken = NULL};
    rx_status s = RX_OK;
    for (stream *own = c->streams; s == RX_OK && own < c->streams + threads; own++) {
        s = rx_sorter_create(&own->sorter, NULL, memory, err);
        if (s == RX_OK) s = rx_temporary_open(&own->passages, NULL, err);
    }
    if (s == RX_OK) return s;
    rx_collector_destroy(c);
    *out = NULL;
    return s;
}

static size_t size_of(passage_note note)
{
    return (size_t)note.document_size + note.sentence_size + 2;
}

static void put_word(FILE *file, rx_word word)
{
    fwrite_unlocked(word.text, 1, word.size, file);
    putc_unlocked('\0', file);
}

rx_status rx_collector_add(rx_collector *c, size_t thread, const rx_passage *passage,
                           rx_sort_key key, rx_bytes data, rx_error *err)
{
    stream *own = &c->streams[thread];
    if (!own->written || passage->place != own->latest_place) {
        own->latest = (passage_note){own->written, passage->start, passage->document.size,
                                     passage->original.size};
        own->latest_place = passage->place;
        own->written += size_of(own->latest);
        put_word(own->passages, passage->document);
        put_word(own->passages, passage->original);
        if (ferror_unlocked(own->passages)) return rx_temporary_fail(NULL, err);
    }
    rx_sort_item item = {key, {{&own->latest, sizeof own->latest}, data}};
    return rx_sorter_add(own->sorter, &item, err);
}

static rx_finding finding_of(rx_sort_key key, rx_bytes data, passage_note note, const char *passage)
{
    return (rx_finding){key, data, rx_slice(passage, note.document_size),
                        rx_slice(passage + note.document_size + 1, note.sentence_size), note.start};
}

static rx_status step_thread(stream *own, rx_error *err)
{
    const rx_sort_item *item;
    RX_TRY(rx_sorter_next(own->sorter, &item, err));
    if ((own->has_ended = !item)) return RX_OK;
    passage_note note;
    memcpy(&note, item->parts[0].data, sizeof note);
    size_t size = size_of(note);
    RX_TRY(RX_RESERVE(own->bytes, size, err));
    errno = EIO;
    if (pread(fileno(own->passages), own->bytes.at, size, (off_t)note.offset) != (ssize_t)size)
        return rx_temporary_fail(NULL, err);
    own->finding = finding_of(item->key, item->parts[1], note, own->bytes.at);
    return RX_OK;
}

/* The first process asks twice for a message, for its size and then for its bytes. It can say no
 * to either, which ends the other's stream. */
static void ask(const rx_collector *c, const stream *from, bool wanted, void *bytes, size_t size)
{
    size_t process = (size_t)(from - c->streams) - c->threads + 1;
    c->peers->send(c->peers->group, process, &wanted, sizeof wanted);
    if (wanted) c->peers->receive(c->peers->group, process, bytes, size);
}

static bool answer(const rx_peers *peers, const void *bytes, size_t size)
{
    bool wanted;
    peers->receive(peers->group, 0, &wanted, sizeof wanted);
    if (wanted) peers->send(peers->group, 0, bytes, size);
    return wanted;
}

static rx_status step_process(rx_collector *c, stream *from, rx_error *err)
{
    if (from->used == from->bytes.count) {
        uint64_t size = 0;
        ask(c, from, true, &size, sizeof size);
        from->has_ended = !size || size == SENDER_FAILED;
        if (size == SENDER_FAILED) return from->status = RX_FAIL(err, RX_ECOMM, "a rank failed");
        if (!size) return RX_OK;
        RX_TRY(RX_RESERVE(from->bytes, size, err));
        ask(c, from, true, from->bytes.at, size);
        from->bytes.count = size;
        from->used = 0;
    }
    finding_header h;
    memcpy(&h, from->bytes.at + from->used, sizeof h);
    const char *data = from->bytes.at + from->used + sizeof h;
    from->finding = finding_of(h.key, (rx_bytes){data, h.data_size}, h.passage, data + h.data_size);
    from->used += sizeof h + h.data_size + size_of(h.passage);
    return RX_OK;
}

static bool is_before(const rx_sort_key *a, const rx_sort_key *b)
{
    size_t i = 0;
    while (i + 1 < RX_COUNT(a->words) && a->words[i] == b->words[i]) i++;
    return a->words[i] < b->words[i];
}

rx_status rx_collector_next(rx_collector *c, const rx_finding **finding, rx_error *err)
{
    stream *least = c->taken;
    *finding = NULL;
    c->taken = NULL;
    if (least) RX_TRY(least->sorter ? step_thread(least, err) : step_process(c, least, err));
    for (stream *s = c->streams; s < c->streams + c->n_streams; s++)
        if (!s->has_ended && (!c->taken || is_before(&s->finding.key, &c->taken->finding.key)))
            c->taken = s;
    if (c->taken) *finding = &c->taken->finding;
    return RX_OK;
}

static rx_status fill_message(rx_collector *c, rx_error *err)
{
    for (c->message.count = 0; c->message.count < MESSAGE_BYTES;) {
        const rx_finding *f;
        RX_TRY(rx_collector_next(c, &f, err));
        if (!f) break;
        finding_header h = {
            f->key, {0, f->start, f->document.size, f->sentence.size}, f->data.size};
        size_t size = sizeof h + h.data_size + size_of(h.passage);
        RX_TRY(RX_RESERVE(c->message, c->message.count + size, err));
        char *to = mempcpy(c->message.at + c->message.count, &h, sizeof h);
        memcpy(mempcpy(to, f->data.data, h.data_size), f->document.text, size_of(h.passage));
        c->message.count += size;
    }
    return RX_OK;
}

static rx_status serve(rx_collector *c, rx_error *err)
{
    for (;;) {
        rx_status s = fill_message(c, err);
        uint64_t size = s == RX_OK ? c->message.count : SENDER_FAILED;
        if (!answer(c->peers, &size, sizeof size)) return RX_OK;
        if (s != RX_OK || !size || !answer(c->peers, c->message.at, size)) return s;
    }
}

static rx_status lead(rx_collector *c, rx_status (*read)(void *, rx_error *), void *context,
                      rx_error *err)
{
    stream *others = c->streams + c->threads, *end = c->streams + c->n_streams;
    rx_status s = RX_OK;
    for (stream *from = others; s == RX_OK && from < end; from++) s = step_process(c, from, err);
    if (s == RX_OK) s = read(context, err);
    for (stream *from = others; from < end; from++) {
        if (!from->has_ended) ask(c, from, false, NULL, 0);
        if (from->status != RX_OK) s = RX_OK; /* so that all agree on that process's cause */
    }
    return s;
}

/* A thread's first step sorts what it still holds. */
static void start_thread(void *collector, size_t thread)
{
    stream *own = &((rx_collector *)collector)->streams[thread];
    own->status = fflush(own->passages) == 0 ? step_thread(own, &own->error)
                                             : rx_temporary_fail(NULL, &own->error);
}

rx_status rx_collector_merge(rx_collector *c, rx_status (*read)(void *, rx_error *), void *context,
                             rx_error *err)
{
    rx_on_threads(c->threads, start_thread, c);
    rx_status s = RX_OK;
    for (const stream *own = c->streams; s == RX_OK && own < c->streams + c->threads; own++)
        if ((s = own->status) != RX_OK) *err = own->error;
    RX_TRY(rx_peers_agree(c->peers, s, err));
    s = c->peers->process ? serve(c, err) : lead(c, read, context, err);
    return rx_peers_agree(c->peers, s, err);
}

void rx_collector_destroy(rx_collector *c)
{
    if (!c) return;
    for (stream *s = c->streams; s < c->streams + c->n_streams; s++) {
        rx_sorter_destroy(s->sorter);
        if (s->passages) fclose(s->passages);
        free(s->bytes.at);
    }
    free(c->message.at);
    free(c);
}
