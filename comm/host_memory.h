/* comm/host_memory.h: bytes that all ranks of a host read, and that the host holds once.
 *
 * Every call is collective. The group must have more than one rank. */
#pragma once

#include "comm/group.h"

typedef struct rx_host_memory rx_host_memory;

/* Gives every rank the bytes of the first rank on its host. */
void rx_host_broadcast(rx_group *group, void *bytes, size_t size);

/* Copies the bytes of each host's first rank into memory that the host's ranks share, and returns
 * that copy. The other ranks pass the same size. */
const void *rx_host_share(rx_host_memory **out, rx_group *group, const void *bytes, size_t size);

/* Ends the copy. Accepts NULL. */
void rx_host_memory_free(rx_host_memory *memory);
