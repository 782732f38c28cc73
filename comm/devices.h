/* comm/devices.h: ranks whose tensors are on GPUs.
 *
 * Where every rank has a GPU of its own, a reducer's buckets go from card to card through NCCL.
 * Otherwise they go through the host's memory and MPI. */
#pragma once

#include "base/device.h"
#include "comm/group.h"

/* With the first, NCCL is used if one trial sum through it works. */
typedef enum { RX_LINK_AUTO, RX_LINK_NCCL, RX_LINK_MPI } rx_gpu_link;

#define RX_GPU_LINK_OPTION(X) \
    X(choice, gpu_link, "auto", "auto|nccl|mpi", "How ranks with a GPU each exchange gradients")

/* Collective. Says where this rank's tensors are: on the device, or with NULL on the host, as they
 * are until then. Only a group's first call counts. All ranks get the same status. */
rx_status rx_devices_attach(rx_group *group, const rx_device *device, rx_gpu_link link,
                            rx_error *err);

/* Not collective. */
bool rx_devices_use_nccl(const rx_group *group);
