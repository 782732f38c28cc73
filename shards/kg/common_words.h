/* shards/kg/common_words.h: the English words that are too common to be taken for names. */
#pragma once

#include "base/table.h"

typedef enum {
    RX_FUNCTION_WORD, /* "the", "it", "will" */
    RX_EVERYDAY_WORD, /* "year", "said", "east" */
    RX_OTHER_WORD,
} rx_word_class;

/* Ignores case. Any thread may call. */
rx_word_class rx_class_of_word(rx_word word);
