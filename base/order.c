#include "base/order.h"

#include <string.h>

/* A radix sort, because qsort allocates and is not stable. */
void rx_order_largest_first(uint32_t *order, const uint32_t *sizes, size_t count)
{
    enum { BITS = 8, DIGITS = 1 << BITS };
    uint32_t *sorted = order + count, used = 0;
    for (size_t i = 0; i < count; i++) {
        order[i] = (uint32_t)i;
        used |= sizes[i];
    }
    for (unsigned shift = 0; shift < 32 && used >> shift; shift += BITS) {
        size_t next[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++) next[(~sizes[i] >> shift) % DIGITS + 1]++;
        for (size_t digit = 0; digit < DIGITS; digit++) next[digit + 1] += next[digit];
        for (size_t i = 0; i < count; i++)
            sorted[next[(~sizes[order[i]] >> shift) % DIGITS]++] = order[i];
        memcpy(order, sorted, count * sizeof *order);
    }
}

void rx_deal(uint32_t *hand_of, uint64_t *loads, size_t hands, const uint32_t *order,
             const uint32_t *sizes, size_t count)
{
    memset(loads, 0, hands * sizeof *loads);
    for (size_t i = 0; i < count; i++) {
        size_t least = 0;
        for (size_t hand = 1; hand < hands; hand++)
            if (loads[hand] < loads[least]) least = hand;
        hand_of[order[i]] = (uint32_t)least;
        loads[least] += sizes[order[i]];
    }
}
