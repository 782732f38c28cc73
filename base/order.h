/* base/order.h: order work by size, and deal it out evenly. Neither allocates. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Sets order[0..count) to the indices by falling size, equals in their own order. `order` has room
 * for twice that many. */
void rx_order_largest_first(uint32_t *order, const uint32_t *sizes, size_t count);

/* Gives each item, taken in that order, to the hand that holds least. `loads` has room for one
 * number a hand. */
void rx_deal(uint32_t *hand_of, uint64_t *loads, size_t hands, const uint32_t *order,
             const uint32_t *sizes, size_t count);
