#include "comm/host_memory.h"

#include "comm/internal.h"

#include <stdlib.h>
#include <string.h>

struct rx_host_memory {
    MPI_Win window;
};

void rx_host_broadcast(rx_group *group, void *bytes, size_t size)
{
    RX_WAIT(MPI_Bcast(bytes, (int)size, MPI_BYTE, 0, group->host));
}

const void *rx_host_share(rx_host_memory **out, rx_group *group, const void *bytes, size_t size)
{
    rx_host_memory *memory = *out = malloc(sizeof *memory);
    if (!memory) rx_abandon_job("out of memory for sharing");
    MPI_Aint own = group->neighbour ? 0 : (MPI_Aint)size;
    void *copy;
    RX_WAIT(MPI_Win_allocate_shared(own, 1, MPI_INFO_NULL, group->host, &copy, &memory->window));
    if (own) memcpy(copy, bytes, size);
    RX_WAIT(MPI_Win_fence(0, memory->window));
    MPI_Win_shared_query(memory->window, 0, &own, &(int){0}, &copy);
    return copy;
}

void rx_host_memory_free(rx_host_memory *memory)
{
    if (memory) RX_WAIT(MPI_Win_free(&memory->window));
    free(memory);
}
