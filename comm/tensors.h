/* comm/tensors.h: the collective operations of group.h, on memory that may be a GPU's.
 *
 * Where every rank has a GPU of its own, sums and shares go from card to card through NCCL.
 * Otherwise they go through the host's memory and MPI. Every call is collective, unless it says
 * otherwise, and is complete on return. */
#pragma once

#include "base/device.h"
#include "comm/group.h"

/* With the first, NCCL is used if one trial sum through it works. */
typedef enum { RX_LINK_AUTO, RX_LINK_NCCL, RX_LINK_MPI } rx_gpu_link;

#define RX_GPU_LINK_OPTION(X) \
    X(choice, gpu_link, "auto", "auto|nccl|mpi", "How ranks with a GPU each exchange gradients")

/* Says where this rank's tensors are: on the device, or with NULL on the host, as they are until
 * then. Only a group's first call counts. All ranks get the same status. */
rx_status rx_tensors_attach(rx_group *group, const rx_device *device, rx_gpu_link link,
                            rx_error *err);

/* Not collective. */
bool rx_tensors_use_nccl(const rx_group *group);

/* Not collective. Whether any rank of several has a device. */
bool rx_tensors_on_devices(const rx_group *group);

void rx_tensors_sum(rx_group *group, float *values, size_t count);
void rx_tensors_share(rx_group *group, float *all, const size_t *counts, size_t width);
void rx_tensors_broadcast(rx_group *group, float *values, size_t count);
