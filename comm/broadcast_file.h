/* comm/broadcast_file.h: give every rank a file that only one of them needs to reach.
 *
 * Both calls are collective, and all ranks get the same status. */
#pragma once

#include "base/file.h"
#include "base/json.h"
#include "comm/group.h"

/* Rank `owner` reads the file. Each rank ends its copy with rx_file_unmap. */
rx_status rx_broadcast_file(rx_bytes *out, rx_group *group, size_t owner, const char *path,
                            rx_error *err);

/* Each rank owns its *out, which is NULL on failure. */
rx_status rx_broadcast_json(json_object **out, rx_group *group, size_t owner, const char *path,
                            rx_error *err);
