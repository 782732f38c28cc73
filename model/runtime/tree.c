#include "model/runtime/tree.h"

enum { NONE = -1, FAR = INT32_MAX };

typedef struct {
    const uint32_t *heads;
    int32_t *child, *sibling; /* the first, and the next */
} tree;

/* A node's neighbours are its children, then its head. */
static int32_t first_neighbour(const tree *t, int32_t node)
{
    return t->child[node] != NONE ? t->child[node] : (int32_t)t->heads[node] - 1;
}

static int32_t next_neighbour(const tree *t, int32_t node, int32_t last)
{
    int32_t head = (int32_t)t->heads[node] - 1;
    return last == head ? NONE : t->sibling[last] != NONE ? t->sibling[last] : head;
}

static void measure(int32_t *hops, const tree *t, size_t count, rx_span span, int32_t *queue)
{
    size_t length = 0;
    for (size_t i = 0; i < count; i++) {
        hops[i] = i >= span.begin && i < span.end ? 0 : FAR;
        if (!hops[i]) queue[length++] = (int32_t)i;
    }
    for (size_t i = 0; i < length; i++)
        for (int32_t node = queue[i], n = first_neighbour(t, node); n != NONE;
             n = next_neighbour(t, node, n))
            if (hops[n] == FAR) {
                hops[n] = hops[node] + 1;
                queue[length++] = n;
            }
}

static size_t trace(int32_t *path, const tree *t, const int32_t *to_tail, rx_span head)
{
    int32_t node = (int32_t)head.begin;
    for (int32_t i = node; i < (int32_t)head.end; i++)
        if (to_tail[i] < to_tail[node]) node = i;
    if (to_tail[node] == FAR) return 0;
    size_t length = 0;
    for (path[length++] = node; to_tail[node]; path[length++] = node) {
        int32_t best = FAR;
        for (int32_t n = first_neighbour(t, node); n != NONE; n = next_neighbour(t, node, n))
            if (to_tail[n] < to_tail[node] && n < best) best = n;
        node = best;
    }
    return length;
}

size_t rx_tree_features(int32_t *const hops[2], int32_t *path, const uint32_t *heads, size_t count,
                        const rx_span spans[2], rx_arena *arena)
{
    rx_arena mark = *arena;
    tree t = {heads, RX_TAKE(arena, int32_t, count), RX_TAKE(arena, int32_t, count)};
    for (size_t i = 0; i < count; i++) t.child[i] = t.sibling[i] = NONE;
    for (size_t i = 0; i < count; i++)
        if (heads[i]) {
            t.sibling[i] = t.child[heads[i] - 1];
            t.child[heads[i] - 1] = (int32_t)i;
        }
    for (int role = 0; role < 2; role++) measure(hops[role], &t, count, spans[role], path);
    size_t length = trace(path, &t, hops[1], spans[0]);
    for (int role = 0; role < 2; role++)
        for (size_t i = 0; i < count; i++)
            if (hops[role][i] > RX_MOST_HOPS) hops[role][i] = RX_MOST_HOPS;
    rx_arena_rewind(arena, &mark);
    return length;
}
