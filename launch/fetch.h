/* launch/fetch.h: have the Python side download or convert a pretrained encoder. */
#pragma once

#include "base/file.h"
#include "comm/group.h"

/* As rx_encoder_find (model/encoders/hub.h), after supplying what is missing. Python is started
 * only if something is.
 *
 * Collective, with the same status on every rank. The first rank does the work, and then one rank
 * of each host that cannot see it. */
rx_status rx_encoder_fetch(rx_path *folder, const char *name_or_folder, rx_group *world,
                           rx_error *err);
