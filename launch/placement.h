/* launch/placement.h: what the placement options mean for this rank. */
#pragma once

#include "comm/group.h"
#include "model/options.h"

/* The options with the rank's threads and its number on its host. Not collective. */
static inline rx_place_options rx_place_here(rx_place_options place, const rx_group *world)
{
    place.threads = rx_place_threads(&place, rx_group_threads(world));
    place.neighbour = rx_group_neighbour(world);
    return place;
}
