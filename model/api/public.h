/* model/api/public.h: how our statuses leave the library, for code that exports functions. */
#pragma once

#include "base/error.h"
#include "model/api/relix.h"

/* The public form of a status, and of its cause if it is a failure. `error` may be NULL. */
relix_status rx_publish(rx_status status, const rx_error *err, relix_error *error);
