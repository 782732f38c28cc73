/* model/affixes.h: how a model that finds mentions cuts a text into tokens.
 *
 * A reader cuts words at the edges of the record's own mentions, which would show a tagger the
 * answer. So such a model cuts the text anew: into words, and then before each suffix and after
 * each prefix that it knows. It learns those from the mentions of train that end or start inside a
 * word, as before the 's of "Lene's" or before a Korean particle.
 *
 * A record that gave tokens instead of text keeps them. */
#pragma once

#include "base/json.h"
#include "shards/store/dataset.h"

typedef enum { RX_PREFIX, RX_SUFFIX, RX_AFFIX_KINDS } rx_affix_kind;

/* Starts zeroed, and then cuts no word. */
typedef struct {
    rx_table kinds[RX_AFFIX_KINDS];
    size_t longest; /* in bytes */
} rx_affixes;

/* Takes the affixes of `from`, which may be NULL, and adds those of train. Unless `words` is NULL,
 * it gains the tokens that train's text then has. */
rx_status rx_affixes_learn(rx_affixes *affixes, rx_table *words, const rx_affixes *from,
                           const rx_dataset *data, rx_error *err);

/* Replaces the tokens of a good sentence that has text, and sets their places. Each mention gets
 * the tokens that it touches. Tags and dependency heads are dropped. */
rx_status rx_affixes_cut(const rx_affixes *affixes, rx_sentence *sentence, rx_arena *arena,
                         rx_error *err);

/* Gives `to` the contextual vectors of `from`, which has the same text as a reader cut it. All the
 * tokens of a word get the vector of its first. The arena must be guarded. */
void rx_carry_context(rx_sentence *to, const rx_sentence *from, rx_arena *arena);

/* To and from a model file's metadata. */
void rx_affixes_store(json_object *metadata, const rx_affixes *affixes);
rx_status rx_affixes_restore(rx_affixes *affixes, json_object *metadata, rx_error *err);

void rx_affixes_free(rx_affixes *affixes);
