#include "model/kernels/cuda/queue.cuh"

#include <cstdlib>
#include <cstring>
#include <mutex>

namespace rx
{

enum { MOST_COMMANDS = 2048, ARGUMENT_BYTES = 512 << 10, FIRST_STAGE = 1 << 20, ALIGN = 16 };

/* Pinned memory, and its copy on the card. */
struct Mirror {
    char *host, *device;
    size_t size, used, sent;
    Mirror *older; /* those that it outgrew, which last until the thread leaves */
};

struct Queue {
    Queue *next_idle;
    Stream stream;
    Mirror *arguments, *staged;
    Command commands[MOST_COMMANDS];
    size_t count;
    struct {
        void *at;
        size_t size;
    } scratch[SCRATCHES];
};

static std::mutex idle_lock;
static Queue *idle;
static thread_local Queue *mine;
static thread_local unsigned depth;

template <class T> static T *zeroed()
{
    T *thing = static_cast<T *>(calloc(1, sizeof(T)));
    if (!thing) run_short("cannot be used, since the host is out of memory");
    return thing;
}

/* Gives back `older` on failure. */
static Mirror *new_mirror(size_t size, Mirror *older)
{
    Mirror made = {(char *)take_pinned(size), (char *)take_memory(size), size, 0, 0, older};
    Mirror *m = failed() ? nullptr : zeroed<Mirror>();
    if (!m) {
        release_memory(made.device, made.host);
        return older;
    }
    *m = made;
    return m;
}

static Queue *take_idle()
{
    std::lock_guard<std::mutex> hold(idle_lock);
    Queue *q = idle;
    if (q) idle = q->next_idle;
    return q;
}

/* A queue for which memory ran short is completed when it is next borrowed. */
static Queue *borrow()
{
    Queue *q = take_idle();
    if (!q && !(q = zeroed<Queue>())) return nullptr;
    open_stream(&q->stream);
    if (!q->arguments) q->arguments = new_mirror(ARGUMENT_BYTES, nullptr);
    if (!q->staged) q->staged = new_mirror(FIRST_STAGE, nullptr);
    return q;
}

static void copy(void *to, const void *from, size_t bytes, cudaMemcpyKind kind)
{
    if (bytes && !failed())
        check(cudaMemcpyAsync(to, from, bytes, kind, mine->stream.handle), "copying");
}

static void send(Mirror *m)
{
    for (; m; m->sent = m->used, m = m->older)
        copy(m->device + m->sent, m->host + m->sent, m->used - m->sent, cudaMemcpyHostToDevice);
}

/* Starts the list. A wait must follow. */
static void start()
{
    if (failed() || !mine->count) return;
    send(mine->staged);
    send(mine->arguments);
    submit(&mine->stream, mine->commands, mine->count);
    mine->count = mine->arguments->used = mine->arguments->sent = 0;
}

static void wait()
{
    if (!broken() && mine && mine->stream.ready)
        check(cudaStreamSynchronize(mine->stream.handle), "computing");
}

static void flush()
{
    if (!mine || !mine->count) return;
    start();
    wait();
}

static uint64_t enter()
{
    if (!depth++ && !failed() && check(cudaSetDevice(card.number), "starting a thread"))
        mine = borrow();
    return 0;
}

static void leave(uint64_t)
{
    if (--depth || !mine) return;
    flush();
    mine->count = 0; /* what a shortage of memory has kept from running */
    if (mine->arguments) mine->arguments->used = mine->arguments->sent = 0;
    if (Mirror *staged = mine->staged) {
        while (Mirror *older = staged->older) {
            staged->older = older->older;
            release_memory(older->device, older->host);
            free(older);
        }
        staged->used = staged->sent = 0;
    }
    std::lock_guard<std::mutex> hold(idle_lock);
    mine->next_idle = idle;
    idle = mine;
    mine = nullptr;
}

Visit::Visit()
{
    enter();
}

Visit::~Visit()
{
    leave(0);
}

static Staged take(Mirror *m, size_t bytes)
{
    size_t at = m->used;
    m->used += rx_round_up(bytes, ALIGN);
    return {m->host + at, m->device + at};
}

static bool make_room(size_t bytes)
{
    if (!failed() &&
        (mine->count == MOST_COMMANDS || mine->arguments->used + bytes > ARGUMENT_BYTES))
        flush();
    return !failed();
}

void queue_kernel(const void *function, Shape shape, const void *arguments, size_t bytes)
{
    if (!make_room(bytes)) return;
    Staged slot = take(mine->arguments, bytes);
    memcpy(slot.host, arguments, bytes);
    mine->commands[mine->count++] = {function, slot.device, shape, {}};
}

void queue_product(const Product &product)
{
    if (make_room(0)) mine->commands[mine->count++] = {nullptr, nullptr, {}, product};
}

Staged take_staged(size_t bytes)
{
    if (!failed() && mine->staged->used + bytes > mine->staged->size)
        mine->staged =
            new_mirror(2 * (mine->staged->size + rx_round_up(bytes, ALIGN)), mine->staged);
    return failed() ? Staged{} : take(mine->staged, bytes);
}

void *scratch(Scratch which, size_t bytes)
{
    if (failed()) return nullptr;
    auto &buffer = mine->scratch[which];
    if (bytes > buffer.size) {
        flush();
        release_memory(buffer.at, nullptr);
        buffer.at = take_memory(bytes + bytes / 2);
        buffer.size = buffer.at ? bytes + bytes / 2 : 0;
    }
    return buffer.at;
}

static const void *stage(const void *host, size_t bytes)
{
    Staged staged = take_staged(bytes);
    if (staged.host && bytes) memcpy(staged.host, host, bytes);
    return staged.device;
}

static void transfer(void *to, const void *from, size_t bytes, cudaMemcpyKind kind)
{
    Visit visit;
    start();
    copy(to, from, bytes, kind);
    wait();
}

static void upload(void *to, const void *host, size_t bytes)
{
    transfer(to, host, bytes, cudaMemcpyHostToDevice);
}

static void download(void *host, const void *from, size_t bytes)
{
    transfer(host, from, bytes, cudaMemcpyDeviceToHost);
    if (failed() && bytes) memset(host, 0, bytes);
}

static rx_status lend_stream(void (*queue)(void *stream, void *context), void *context,
                             rx_error *err)
{
    Visit visit;
    start();
    if (!failed()) queue(mine->stream.handle, context);
    wait();
    return status(err);
}

static bool is_busy(void *stream)
{
    cudaError_t result = cudaStreamQuery((cudaStream_t)stream);
    if (result != cudaErrorNotReady) check(result, "computing");
    return result == cudaErrorNotReady;
}

static void release(void *block)
{
    if (!block) return;
    flush();
    release_memory(block, nullptr);
}

static rx_status synchronise(rx_error *err)
{
    flush();
    rx_status s = status(err);
    if (!depth) forget_shortage();
    return s;
}

void fill_memory(rx_kernels *k)
{
    k->device = &card.device;
    k->memory = card.device.memory = {take_memory, release};
    k->upload = card.device.upload = upload;
    k->download = card.device.download = download;
    card.device.lend_stream = lend_stream;
    card.device.is_busy = is_busy;
    k->stage = stage;
    k->enter = enter;
    k->leave = leave;
    k->sync = synchronise;
}

} // namespace rx
