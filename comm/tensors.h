/* comm/tensors.h: the collective operations of group.h, on memory that may be a GPU's.
 *
 * Where every rank has a GPU of its own, sums and shares go from card to card through NCCL.
 * Otherwise they go through the host's memory and MPI. Every call is collective, unless it says
 * otherwise, and is complete on return. */
#pragma once

#include "base/device.h"
#include "comm/group.h"

/* Says where this rank's tensors are: on the device, or with NULL on the host, as they are until
 * then. Only a group's first call counts. All ranks get the same status. */
rx_status rx_tensors_attach(rx_group *group, const rx_device *device, rx_error *err);

/* Not collective. Whether any rank of several has a device. */
bool rx_tensors_on_devices(const rx_group *group);

void rx_tensors_sum(rx_group *group, float *values, size_t count);
void rx_tensors_share(rx_group *group, float *all, const size_t *counts, size_t width);
void rx_tensors_broadcast(rx_group *group, float *values, size_t count);
