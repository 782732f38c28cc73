/* shards/corpus/marks.h: entities that are marked in their sentence.
 *
 * Tags, such as <e1>...</e1> and [E1]...[/E1], mean nothing else. Signs, which are << >> with
 * [[ ]] and placeholders such as @GENE$, count only where a record gives its entities no other
 * way. */
#pragma once

#include "shards/corpus/raw_record.h"

/* The text's first tag, or NULL. */
const char *rx_first_tag(rx_word text);

/* Whether the text has a tag, or signs for two entities. */
bool rx_has_marks(rx_word text);

/* Takes the marks out of the raw record's text, and sets the offsets of pair[0] and pair[1], with
 * their types where the marks give those. Marks that are not a whole set reject the record. */
void rx_read_marks(rx_raw_record *raw, rx_raw_mention pair[2]);
