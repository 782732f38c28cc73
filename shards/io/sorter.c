#include "shards/io/sorter.h"

#include "base/array.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LEAST_READ = 16 << 10, WRITE_BUFFER = 256 << 10 };

/* Leads each item, in memory and on disk. */
typedef struct {
    rx_sort_key key;
    uint32_t sizes[RX_ITEM_PARTS], total; /* the total includes this header */
} header;

typedef struct {
    rx_sort_key key;
    size_t offset;
} slot;

typedef struct {
    uint64_t next, end; /* in the file */
    RX_ARRAY(char) buffer;
    size_t used;
    rx_sort_item item;
} run;

struct rx_sorter {
    rx_path folder;
    size_t memory;
    RX_ARRAY(char) bytes;
    RX_ARRAY(slot) slots;
    FILE *file;
    uint64_t written;
    RX_ARRAY(run) runs;
    run **heap; /* the runs that have an item, least first */
    size_t live, taken;
    rx_sort_item item;
    char write_buffer[WRITE_BUFFER];
};

static int compare_keys(const void *left, const void *right)
{
    const rx_sort_key *a = left, *b = right;
    for (size_t i = 0; i < RX_COUNT(a->words); i++)
        if (a->words[i] != b->words[i]) return a->words[i] < b->words[i] ? -1 : 1;
    return 0;
}

static header header_at(const char *bytes)
{
    header h;
    memcpy(&h, bytes, sizeof h);
    return h;
}

static rx_sort_item item_at(const char *bytes)
{
    header h = header_at(bytes);
    rx_sort_item item = {.key = h.key};
    bytes += sizeof h;
    for (size_t i = 0; i < RX_ITEM_PARTS; bytes += h.sizes[i++])
        item.parts[i] = (rx_bytes){bytes, h.sizes[i]};
    return item;
}

rx_status rx_sorter_create(rx_sorter **out, const char *folder, size_t memory, rx_error *err)
{
    rx_sorter *s = *out = calloc(1, sizeof *s);
    if (!s) return RX_NO_MEMORY(err, "sorting");
    s->folder = rx_path_of("%s", folder ? folder : "");
    s->memory = memory;
    return RX_OK;
}

static rx_status open_file(rx_sorter *s, rx_error *err)
{
    RX_TRY(rx_temporary_open(&s->file, s->folder.text, err));
    setvbuf(s->file, s->write_buffer, _IOFBF, sizeof s->write_buffer);
    return RX_OK;
}

static void sort_slots(rx_sorter *s)
{
    if (s->slots.count) qsort(s->slots.at, s->slots.count, sizeof(slot), compare_keys);
}

static rx_status spill(rx_sorter *s, rx_error *err)
{
    if (!s->file) RX_TRY(open_file(s, err));
    sort_slots(s);
    for (size_t i = 0; i < s->slots.count; i++) {
        const char *item = s->bytes.at + s->slots.at[i].offset;
        fwrite_unlocked(item, 1, header_at(item).total, s->file);
    }
    if (fflush(s->file) != 0 || ferror(s->file)) return rx_temporary_fail(s->folder.text, err);
    RX_TRY(RX_PUSH(s->runs, err, (run){.next = s->written, .end = s->written + s->bytes.count}));
    s->written += s->bytes.count;
    s->bytes.count = s->slots.count = 0;
    return RX_OK;
}

rx_status rx_sorter_add(rx_sorter *s, const rx_sort_item *item, rx_error *err)
{
    header h = {item->key, .total = sizeof h};
    for (size_t i = 0; i < RX_ITEM_PARTS; i++)
        h.total += h.sizes[i] = (uint32_t)item->parts[i].size;
    if (s->slots.count && s->bytes.count + h.total + s->slots.count * sizeof(slot) > s->memory)
        RX_TRY(spill(s, err));
    RX_TRY(RX_RESERVE(s->bytes, rx_max(s->bytes.count + h.total, s->memory), err));
    RX_TRY(RX_PUSH(s->slots, err, (slot){h.key, s->bytes.count}));
    char *to = mempcpy(s->bytes.at + s->bytes.count, &h, sizeof h);
    for (size_t i = 0; i < RX_ITEM_PARTS; i++)
        if (h.sizes[i]) to = mempcpy(to, item->parts[i].data, h.sizes[i]);
    s->bytes.count += h.total;
    return RX_OK;
}

/* Makes the run's buffer hold at least `needed` unused bytes. The runs share the memory. */
static rx_status fill(rx_sorter *s, run *r, size_t needed, rx_error *err)
{
    size_t have = r->buffer.count - r->used;
    if (have >= needed) return RX_OK;
    size_t goal = rx_max(needed, rx_max(s->memory / s->runs.count / 2, LEAST_READ));
    RX_TRY(RX_RESERVE(r->buffer, goal, err));
    memmove(r->buffer.at, r->buffer.at + r->used, have);
    size_t size = rx_min(goal - have, r->end - r->next);
    errno = EIO;
    if (pread(fileno(s->file), r->buffer.at + have, size, (off_t)r->next) != (ssize_t)size)
        return rx_temporary_fail(s->folder.text, err);
    r->next += size;
    r->buffer.count = have + size;
    r->used = 0;
    return RX_OK;
}

static rx_status read_item(rx_sorter *s, run *r, rx_error *err)
{
    RX_TRY(fill(s, r, sizeof(header), err));
    size_t total = header_at(r->buffer.at + r->used).total;
    RX_TRY(fill(s, r, total, err));
    r->item = item_at(r->buffer.at + r->used);
    r->used += total;
    return RX_OK;
}

static void sift_down(run **heap, size_t n, size_t at)
{
    for (size_t child; (child = 2 * at + 1) < n; at = child) {
        if (child + 1 < n && compare_keys(&heap[child + 1]->item.key, &heap[child]->item.key) < 0)
            child++;
        if (compare_keys(&heap[at]->item.key, &heap[child]->item.key) <= 0) return;
        run *parent = heap[at];
        heap[at] = heap[child];
        heap[child] = parent;
    }
}

static rx_status start_merging(rx_sorter *s, rx_error *err)
{
    RX_TRY(spill(s, err));
    free(s->bytes.at);
    s->bytes.at = NULL;
    s->heap = calloc(s->runs.count, sizeof(run *));
    if (!s->heap) return RX_NO_MEMORY(err, "sorting");
    for (; s->live < s->runs.count; s->live++)
        RX_TRY(read_item(s, s->heap[s->live] = &s->runs.at[s->live], err));
    for (size_t i = s->live / 2; i--;) sift_down(s->heap, s->live, i);
    return RX_OK;
}

static rx_status replace_least(rx_sorter *s, rx_error *err)
{
    run *r = s->heap[0];
    if (r->next == r->end && r->used == r->buffer.count)
        s->heap[0] = s->heap[--s->live];
    else
        RX_TRY(read_item(s, r, err));
    sift_down(s->heap, s->live, 0);
    return RX_OK;
}

rx_status rx_sorter_next(rx_sorter *s, const rx_sort_item **item, rx_error *err)
{
    *item = NULL;
    if (s->file) {
        if (!s->heap)
            RX_TRY(start_merging(s, err));
        else if (s->live)
            RX_TRY(replace_least(s, err));
        if (s->live) *item = &s->heap[0]->item;
    } else if (s->taken < s->slots.count) {
        if (!s->taken) sort_slots(s);
        s->item = item_at(s->bytes.at + s->slots.at[s->taken++].offset);
        *item = &s->item;
    }
    return RX_OK;
}

void rx_sorter_destroy(rx_sorter *s)
{
    if (!s) return;
    if (s->file) fclose(s->file);
    for (size_t i = 0; i < s->runs.count; i++) free(s->runs.at[i].buffer.at);
    free(s->runs.at);
    free(s->heap);
    free(s->bytes.at);
    free(s->slots.at);
    free(s);
}
