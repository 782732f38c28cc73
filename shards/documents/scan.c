#include "shards/documents/scan.h"

#include "base/guard.h"
#include "base/system.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    DEALT_TASKS_A_PROCESS = 4, /* a larger task than that allows is shared */
    PROBLEMS_A_FILE = 3,
    FIRST_PROGRESS = 3, /* seconds; the gaps then double */
    LONGEST_SILENCE = 60,
};

typedef struct {
    size_t first, end; /* files */
    bool shared;
} task;

/* A task that is being read. */
typedef struct {
    pthread_mutex_t lock;
    task task; /* its `first` is the open file, or the next to open */
    size_t batches;
    bool is_open;
    uint64_t bytes_read; /* of the open file, as it is on disk */
    rx_document_file file;
} source;

typedef struct {
    const rx_scan *scan;
    rx_scan_visitor visitor;
    RX_ARRAY(task) tasks; /* this process's */
    source *sources;      /* one for each thread */
    uint64_t bytes;       /* in the tasks; 0 if a pipe makes that unknown */
    atomic_size_t next_task;
    _Atomic uint64_t bytes_read;
    _Atomic rx_status status;

    pthread_mutex_t lock; /* for the rest */
    rx_scan_totals totals;
    uint8_t *complaints; /* by file */
    double started, next_progress;
    rx_error error;
} scanner;

typedef struct {
    scanner *scanner;
    source *source;
    rx_arena arena;
    RX_ARRAY(rx_document_part) parts;
    RX_ARRAY(const char *) failures; /* of whole files */
    RX_ARRAY(rx_passage) passages;
    size_t documents;
} batch;

static rx_status plan(scanner *s, uint64_t *loads, rx_error *err)
{
    const rx_scan *scan = s->scan;
    const rx_listed_file *files = scan->files->files.at;
    size_t count = scan->files->files.count, small = s->visitor.batch_bytes;
    bool has_pipe = false;
    for (size_t first = 0, end = 1; first < count; first = end++) {
        uint64_t size = files[first].size;
        bool is_pipe = files[first].is_pipe;
        while (!is_pipe && end < count && !files[end].is_pipe && size + files[end].size <= small)
            size += files[end++].size;
        bool shared = end == first + 1 &&
                      size * DEALT_TASKS_A_PROCESS * scan->peers.processes > scan->files->bytes;
        size_t owner = 0;
        for (size_t p = 1; !is_pipe && p < scan->peers.processes; p++)
            if (loads[p] < loads[owner]) owner = p;
        if (!shared) loads[owner] += size;
        if (!shared && owner != scan->peers.process) continue;
        RX_TRY(RX_PUSH(s->tasks, err, (task){first, end, shared}));
        s->bytes += size;
        has_pipe |= is_pipe;
    }
    if (has_pipe) s->bytes = 0;
    return RX_OK;
}

static void count_read(scanner *s, source *from, int64_t position)
{
    if (position <= (int64_t)from->bytes_read) return;
    s->bytes_read += (uint64_t)position - from->bytes_read;
    from->bytes_read = (uint64_t)position;
}

static rx_status close_file(batch *b, rx_error *err)
{
    source *from = b->source;
    rx_error cause;
    rx_status s = rx_input_status(&from->file.in, &cause);
    rx_input_close(&from->file.in);
    from->is_open = false;
    count_read(b->scanner, from,
               (int64_t)b->scanner->scan->files->files.at[from->task.first++].size);
    if (s == RX_OK) return RX_OK;
    if (s == RX_ENOMEM) return RX_FAIL(err, s, "%s", cause.cause);
    const char *rest = from->file.next.number > 1 ? "; the rest of the file was left out" : "";
    return RX_PUSH(b->failures, err, rx_arena_printf(&b->arena, "%s%s", cause.cause, rest));
}

/* Cuts the next batch out of the source's task. */
static rx_status cut(void *context, rx_error *err)
{
    batch *b = context;
    source *from = b->source;
    const rx_scan *scan = b->scanner->scan;
    size_t goal = b->scanner->visitor.batch_bytes;
    for (size_t bytes = 0; 4 * bytes < 3 * goal && from->task.first < from->task.end;) {
        if (!from->is_open) {
            from->is_open = true;
            from->bytes_read = 0;
            rx_document_file_open(&from->file, scan->files->files.at[from->task.first].path,
                                  (uint64_t)from->task.first << RX_OFFSET_BITS, &scan->reading,
                                  &b->arena);
        }
        rx_document_part part;
        if (rx_document_file_next(&from->file, &part, goal, &b->arena)) {
            RX_TRY(RX_PUSH(b->parts, err, part));
            bytes += part.bytes.size;
        } else {
            RX_TRY(close_file(b, err));
        }
    }
    const rx_input *in = &from->file.in;
    if (from->is_open) count_read(b->scanner, from, lseek(in->fd, 0, SEEK_CUR) - (off_t)in->size);
    return RX_OK;
}

/* Fills the batch from its source, which gets a new task if need be. *found is false if there is
 * no work left there. Call with the source's lock. */
static rx_status take(batch *b, bool *found, rx_error *err)
{
    scanner *s = b->scanner;
    source *from = b->source;
    for (*found = false; !*found && s->status == RX_OK;) {
        if (from->task.first == from->task.end) {
            size_t next = s->next_task++;
            if (next >= s->tasks.count) break;
            from->task = s->tasks.at[next];
            from->batches = from->task.first; /* so that first batches go to different processes */
        }
        rx_arena_reset(&b->arena);
        b->parts.count = b->failures.count = b->passages.count = b->documents = 0;
        RX_TRY(rx_guard(&b->arena, cut, b, err));
        *found = !from->task.shared ||
                 from->batches++ % s->scan->peers.processes == s->scan->peers.process;
    }
    return RX_OK;
}

/* `told` counts the file's problems that the listener has heard of, and is NULL for no limit. */
static void complain(scanner *s, const char *problem, uint8_t *told)
{
    pthread_mutex_lock(&s->lock);
    s->totals.problems++;
    if (!told || *told < PROBLEMS_A_FILE) {
        s->scan->complain(s->scan->listener, problem);
        if (told) ++*told;
    }
    pthread_mutex_unlock(&s->lock);
}

static rx_status parse(void *context, rx_error *err)
{
    batch *b = context;
    scanner *s = b->scanner;
    for (const rx_document_part *part = b->parts.at; part < b->parts.at + b->parts.count; part++) {
        rx_passages found = rx_document_parse(part, &b->arena);
        if (found.problem)
            complain(s, found.problem, &s->complaints[part->place >> RX_OFFSET_BITS]);
        b->documents += found.opens_document;
        for (size_t i = 0; i < found.count; i++) RX_TRY(RX_PUSH(b->passages, err, found.at[i]));
    }
    for (size_t i = 0; i < b->failures.count; i++) complain(s, b->failures.at[i], NULL);
    return RX_OK;
}

static void show_progress(scanner *s)
{
    double seconds = rx_now() - s->started;
    if (!s->scan->has_notes || seconds < s->next_progress) return;
    s->next_progress = seconds + (seconds < LONGEST_SILENCE ? seconds : LONGEST_SILENCE);
    uint64_t sentences = s->totals.sentences * s->scan->peers.processes;
    char share[32] = "";
    if (s->bytes)
        snprintf(share, sizeof share, ", %zu%% of the input",
                 rx_min(99, 100 * s->bytes_read / s->bytes));
    rx_note("%s%" PRIu64 " sentences in %.0f s%s", s->scan->peers.processes > 1 ? "About " : "",
            sentences, seconds, share);
}

static rx_status pass_on_problems(void *context, rx_error *err)
{
    (void)err;
    batch *b = context;
    for (size_t i = 0; i < b->passages.count; i++) {
        const rx_passage *p = &b->passages.at[i];
        if (!p->problem) continue;
        complain(b->scanner,
                 rx_arena_printf(&b->arena, "%.*s, at character %" PRIu64 ": %s",
                                 (int)p->document.size, p->document.text, p->start, p->problem),
                 &b->scanner->complaints[p->place >> RX_OFFSET_BITS]);
    }
    return RX_OK;
}

/* Takes batches from one source until it has none. */
static rx_status drain(batch *b, size_t thread, rx_error *err)
{
    scanner *s = b->scanner;
    for (;;) {
        bool found;
        pthread_mutex_lock(&b->source->lock);
        rx_status taken = take(b, &found, err);
        pthread_mutex_unlock(&b->source->lock);
        if (taken != RX_OK || !found) return taken;
        RX_TRY(rx_guard(&b->arena, parse, b, err));
        if (b->passages.count)
            RX_TRY(s->visitor.visit(s->visitor.context, thread, b->passages.at, b->passages.count,
                                    &b->arena, err));
        RX_TRY(rx_guard(&b->arena, pass_on_problems, b, err));
        pthread_mutex_lock(&s->lock);
        s->totals.documents += b->documents;
        s->totals.sentences += b->passages.count;
        show_progress(s);
        pthread_mutex_unlock(&s->lock);
    }
}

static void work(void *context, size_t thread)
{
    scanner *s = context;
    batch b = {.scanner = s};
    rx_error err;
    rx_status status = RX_OK;
    for (size_t i = 0; status == RX_OK && i < s->scan->threads; i++) {
        b.source = &s->sources[(thread + i) % s->scan->threads];
        status = drain(&b, thread, &err);
    }
    if (status != RX_OK && atomic_compare_exchange_strong(&s->status, &(rx_status){RX_OK}, status))
        s->error = err;
    rx_arena_free(&b.arena);
    free(b.parts.at);
    free(b.failures.at);
    free(b.passages.at);
}

rx_status rx_scan_run(const rx_scan *scan, rx_scan_visitor visitor, rx_scan_totals *totals,
                      rx_error *err)
{
    scanner s = {scan,
                 visitor,
                 .sources = calloc(scan->threads, sizeof(source)),
                 .lock = PTHREAD_MUTEX_INITIALIZER,
                 .complaints = calloc(scan->files->files.count + 1, 1),
                 .started = rx_now(),
                 .next_progress = FIRST_PROGRESS};
    uint64_t *loads = calloc(scan->peers.processes, sizeof *loads);
    rx_status status =
        s.sources && s.complaints && loads ? plan(&s, loads, err) : RX_NO_MEMORY(err, "documents");
    if (status == RX_OK) {
        for (size_t t = 0; t < scan->threads; t++) pthread_mutex_init(&s.sources[t].lock, NULL);
        rx_on_threads(scan->threads, work, &s);
        for (size_t t = 0; t < scan->threads; t++)
            if (s.sources[t].is_open) rx_input_close(&s.sources[t].file.in);
        status = s.status;
        if (status != RX_OK) *err = s.error;
    }
    *totals = s.totals;
    free(loads);
    free(s.complaints);
    free(s.sources);
    free(s.tasks.at);
    RX_TRY(rx_peers_agree(&scan->peers, status, err));
    rx_peers_sum(&scan->peers, totals, sizeof *totals);
    if (scan->has_notes)
        rx_note("Read %" PRIu64 " sentences of %" PRIu64 " document%s.", totals->sentences,
                totals->documents, totals->documents == 1 ? "" : "s");
    return RX_OK;
}
