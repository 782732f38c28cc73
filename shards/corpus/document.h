/* shards/corpus/document.h: cut a raw record that is a document into one for each sentence.
 *
 * A sentence never ends inside a mention. A relation between two mentions goes to the sentence that
 * holds both. One between two entities' ids goes to every sentence that mentions both, where each
 * ordered pair of entities is one example, made of their two nearest mentions. A relation that no
 * sentence holds is set aside in the document. */
#pragma once

#include "shards/corpus/raw_record.h"

enum { RX_MOST_SENTENCES = 65536 };

/* Returns the number of sentences in *out, which is at least 1. Their ids are the document's with
 * "#N" after it. The offsets must have been checked (offsets.h). A rejected document is its own
 * only sentence. */
size_t rx_cut_document(rx_raw_record **out, rx_raw_record *document);

/* The same for raw text, whose sentences keep its id. (*offsets)[i] is the number of code points
 * before sentence i. */
size_t rx_cut_raw_text(rx_raw_record **out, uint32_t **offsets, rx_raw_record *text);
