#include "trainer/step/overlap.h"

#include "base/order.h"
#include "comm/tensors.h"

#include <stdlib.h>

/* Both for each thread. */
enum { LEAST_TOKENS = 5000, MOST_HELD_BYTES = 80 << 20 };

/* Where the stages end, as shares of the tokens. Rows that several stages touch travel once for
 * each, so they are few, and each is about as long as the rows before it need at 1 Gbit/s. */
static const double ends[] = {0.64, 0.92, 1};

bool rx_overlap_pays(rx_overlap *s, const rx_instances *instances)
{
    rx_group *group = s->exchange->group;
    if (rx_group_size(group) == 1 || rx_tensors_on_devices(group)) return false;
    if (!s->all_threads) {
        float threads = (float)s->threads;
        rx_group_sum(group, &threads, 1);
        s->all_threads = (size_t)threads;
    }
    size_t tokens = 0;
    for (size_t i = 0; instances && i < instances->all.count; i++)
        tokens += instances->all.at[i].frame->tokens[instances->all.at[i].example];
    return tokens >= s->all_threads * LEAST_TOKENS;
}

/* Some examples of the whole, as work of their own. */
typedef struct {
    const rx_work *whole;
    const uint32_t *indices;
} stage;

static rx_status fetch(void *context, size_t index, rx_example *example, rx_arena *arena,
                       rx_error *err)
{
    const stage *s = context;
    return s->whole->fetch(s->whole->context, s->indices[index], example, arena, err);
}

/* The executor's flags for stage i, with so many tokens left before it. */
static unsigned part_of(const rx_overlap *s, size_t i, size_t tokens)
{
    const rx_packed *layer = rx_executor_held_layer(s->executor);
    size_t bytes = tokens * (layer->w.rows + layer->w.cols) * sizeof(float);
    bool last = i + 1 == RX_COUNT(ends); /* always holds, so that all ranks have late values */
    bool holds =
        rx_group_spans_hosts(s->exchange->group) && (last || bytes <= s->threads * MOST_HELD_BYTES);
    return (i ? 0U : RX_FIRST_PART) | (last ? RX_LAST_PART : 0U) | (holds ? RX_HOLDING_PART : 0U);
}

rx_status rx_overlap_run(rx_overlap *s, rx_gradient *gradient, const rx_work *work, float scale,
                         rx_error *err)
{
    size_t count = work->count, all = 0, done = 0, next = 0;
    RX_TRY(RX_RESERVE(s->order, 2 * count, err));
    uint32_t *order = s->order.at, *tokens = order + count;
    rx_order_largest_first(order, work->tokens, count);
    for (size_t i = 0; i < count; i++) all += tokens[i] = work->tokens[order[i]];
    for (size_t i = 0; i < RX_COUNT(ends); i++) {
        if (i) RX_TRY(rx_exchange_send_early(s->exchange, gradient, err));
        unsigned part = part_of(s, i, all - done);
        size_t first = next;
        while (next < count && (double)done < ends[i] * (double)all) done += tokens[next++];
        rx_work some = {.count = next - first,
                        .tokens = tokens + first,
                        .fetch = fetch,
                        .context = &(stage){work, order + first},
                        .tick = work->tick};
        RX_TRY(rx_executor_differentiate_part(s->executor, gradient, &some, scale, part, err));
    }
    return RX_OK;
}

void rx_overlap_free(rx_overlap *s)
{
    free(s->order.at);
}
