/* shards/corpus/shapes.h: read a record by its shape, whichever dialect names its parts.
 *
 * A JSON object and a table's row both come here as their parts (keys.h). */
#pragma once

#include "shards/corpus/layout.h"

/* RX_ANY_SHAPE if the parts give no entities. */
rx_shape rx_shape_of(const rx_parts *parts);

/* Fills the raw record, and returns its shape. One without entities is left as raw text. */
rx_shape rx_read_shape(rx_raw_record *raw, const rx_parts *parts, const rx_layout *layout);

/* Makes the raw record a document of these sentences, which are lists of tokens. */
void rx_read_token_document(rx_raw_record *raw, const rx_value *sentences);
