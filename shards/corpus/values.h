/* shards/corpus/values.h: read the values that records of every shape have.
 *
 * Each function takes NULL for a value that is absent, and rejects the raw record if one is of the
 * wrong kind. `what` names the value in that message. */
#pragma once

#include "shards/corpus/keys.h"
#include "shards/corpus/raw_record.h"

rx_word rx_read_word(rx_raw_record *raw, const rx_value *value, const char *what);
rx_words rx_read_words(rx_raw_record *raw, const rx_value *list, size_t most, const char *what);
size_t rx_read_length(rx_raw_record *raw, const rx_value *list, const char *what);

/* This value alone must be there. */
int64_t rx_read_integer(rx_raw_record *raw, const rx_value *value, const char *what);

/* A string or number, or the name of an object, as REBEL's predicates and DuIE's types are. */
rx_word rx_read_name(rx_raw_record *raw, const rx_value *value, const char *what);

/* An entity as its file states it. Its offsets are the file's own numbers. */
typedef struct {
    rx_raw_mention mention;
    rx_word id; /* as the record's relations may know it */
} rx_stated_entity;

/* An entity that is a name, an object, [start, end, type, name] or FewRel's [name, id, places]. */
rx_stated_entity rx_read_entity(rx_raw_record *raw, const rx_value *value);

/* An entity whose traits are keys of its record, such as parts.at + RX_PART_HEAD. */
rx_stated_entity rx_read_traits(rx_raw_record *raw, const rx_value *const *traits);

/* Reads the id, the scope, the text or tokens, and the tokens' tags and heads. */
void rx_read_sentence(rx_raw_record *raw, const rx_parts *parts, bool prefer_text);
