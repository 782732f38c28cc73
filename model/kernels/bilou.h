/* model/kernels/bilou.h: the tags of a linear-chain CRF over typed spans, and which may follow
 * which.
 *
 * Tag 0 is O, outside any span. Each type then has four. A sentence starts after an O and ends
 * before one. */
#pragma once

#include "base/shared.h"

#include <stdbool.h>
#include <stddef.h>

typedef enum { RX_BEGIN, RX_INSIDE, RX_LAST, RX_UNIT, RX_PLACES } rx_place;

RX_SHARED size_t rx_bilou_count(size_t types)
{
    return 1 + RX_PLACES * types;
}

RX_SHARED size_t rx_bilou_tag(size_t type, rx_place place)
{
    return 1 + RX_PLACES * type + place;
}

RX_SHARED size_t rx_bilou_type(size_t tag)
{
    return (tag - 1) / RX_PLACES;
}

RX_SHARED bool rx_bilou_is(size_t tag, rx_place one, rx_place other)
{
    return tag && ((tag - 1) % RX_PLACES == one || (tag - 1) % RX_PLACES == other);
}

RX_SHARED bool rx_bilou_allows(size_t from, size_t to)
{
    bool open = rx_bilou_is(from, RX_BEGIN, RX_INSIDE),
         goes_on = rx_bilou_is(to, RX_INSIDE, RX_LAST);
    return open == goes_on && (!open || rx_bilou_type(from) == rx_bilou_type(to));
}
