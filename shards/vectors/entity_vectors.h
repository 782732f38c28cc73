/* shards/vectors/entity_vectors.h: the keys of Wikipedia entity vectors.
 *
 * A page's key is its row's name in a wikipedia2vec file, such as ENTITY/New_York_City. The page
 * that stands for a type is also stored as TYPE/ and that type. */
#pragma once

#include "shards/corpus/sentence.h"

#define RX_PAGE_PREFIX "ENTITY/"

typedef struct {
    char text[320]; /* a title has at most 255 bytes; one that does not fit leaves this empty */
} rx_page_key;

static inline bool rx_is_page_row(rx_word word)
{
    return strncmp(word.text, RX_PAGE_PREFIX, strlen(RX_PAGE_PREFIX)) == 0;
}

/* From a title, with spaces or underscores, which may follow ENTITY/ or be in a Wikipedia URL. */
rx_page_key rx_page_of_title(rx_word title);

/* The same, but empty for an id such as Q42, T1 or 7, which only happens to be a page's title. */
rx_page_key rx_page_of_link(rx_word id);

rx_page_key rx_page_of_type(rx_word type);

/* The mention's page by its id, or else by its name, or else by its type; or RX_NO_ID. */
uint32_t rx_page_find(const rx_table *pages, const rx_mention *mention);
