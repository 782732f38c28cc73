/* shards/text/text.h: Unicode text, and the tokeniser.
 *
 * Text is valid UTF-8. Functions that take an arena need it guarded (base/guard.h). */
#pragma once

#include "base/table.h"

enum { RX_MOST_TOKENS = 4096 };

typedef struct {
    uint32_t begin, end; /* half-open */
} rx_span;

/* A view of bytes that need not end in a NUL, for the functions here. */
static inline rx_word rx_slice(const char *text, size_t size)
{
    return (rx_word){text, (uint32_t)size, RX_NO_ID};
}

static inline rx_word rx_copy(rx_word word, rx_arena *arena)
{
    return rx_slice(rx_arena_text(arena, word.text, word.size), word.size);
}

static inline bool rx_is_blank(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

/* Takes the text before the first `end` off the front of *rest, with that byte if it is there. */
static inline rx_word rx_take_until(rx_word *rest, char end)
{
    const char *found = rest->size ? memchr(rest->text, end, rest->size) : NULL;
    rx_word taken = rx_slice(rest->text, found ? (size_t)(found - rest->text) : rest->size);
    size_t used = taken.size + (found != NULL);
    if (used) *rest = rx_slice(rest->text + used, rest->size - used);
    return taken;
}

static inline rx_word rx_take_line(rx_word *rest)
{
    return rx_take_until(rest, '\n');
}

/* Takes the next run of bytes that are not white space. It is empty at the end. */
static inline rx_word rx_take_word(rx_word *rest)
{
    const char *at = rest->text, *end = at + rest->size;
    while (at < end && rx_is_blank(*at)) at++;
    const char *start = at;
    while (at < end && !rx_is_blank(*at)) at++;
    *rest = rx_slice(at, (size_t)(end - at));
    return rx_slice(start, (size_t)(at - start));
}

/* Bytewise order, with a prefix first. */
int rx_word_compare(rx_word a, rx_word b);

/* The first byte that is NUL or not UTF-8, or NULL. Takes any bytes. */
const char *rx_find_bad_byte(const char *bytes, size_t size);

#define RX_NOT_UTF8 "the text is not UTF-8: byte 0x%02X; save the file as UTF-8"

/* How many bytes of the word a message should show: at most 60, of whole characters. */
int rx_shown(rx_word word);

/* A slice without white space at either end. */
rx_word rx_trim(rx_word word);

/* The offset of the first character from `at` on that is not white space. */
size_t rx_past_space(rx_word text, size_t at);

/* Whether the offset lies between two digits, or two letters of a script that sets every word
 * apart. The edge of "Lene" in "Lene's" does not, nor that of a Korean name before its particle. */
bool rx_splits_word(rx_word text, size_t at);

/* A slice without the double quotes that a spreadsheet may put around it. */
static inline rx_word rx_unquote(rx_word word)
{
    bool quoted = word.size > 1 && word.text[0] == '"' && word.text[word.size - 1] == '"';
    return quoted ? rx_slice(word.text + 1, word.size - 2) : word;
}

/* Whether the word is in composed form (NFC), where that shows without looking anything up. */
bool rx_is_plainly_composed(rx_word word);

/* The word in composed or decomposed form: itself where that is plain to see, else a copy. */
rx_word rx_compose(rx_word word, rx_arena *arena);
rx_word rx_decompose(rx_word word, rx_arena *arena);

/* A trimmed and composed copy; "none" if nothing is left. For names, labels and types. */
rx_word rx_tidy(rx_word word, rx_arena *arena);

enum { RX_LOWER_ROOM = 1024 };

/* The word in lower case, in `room`; "none" if that changes nothing or does not fit. */
rx_word rx_lower(rx_word word, char room[RX_LOWER_ROOM]);

/* A copy in which letters that differ by case are equal, and every byte offset is kept. */
rx_word rx_fold(rx_word word, rx_arena *arena);

/* The byte offset of a code point, or SIZE_MAX past the end; and the reverse. */
size_t rx_byte_offset(rx_word text, size_t code_points);
size_t rx_code_points(const char *text, size_t size);

/* Cuts text at Unicode word boundaries (UAX 29), leaving out white space. Returns the number of
 * byte spans in *out, and stops at RX_MOST_TOKENS + 1. */
size_t rx_tokenise(rx_span **out, rx_word text, rx_arena *arena);

/* The same, cutting at ASCII white space only. */
size_t rx_split_at_blanks(rx_span **out, rx_word text, rx_arena *arena);

/* A whole number, which may end in ".0" as spreadsheets write it. */
bool rx_parse_integer(int64_t *out, rx_word word);
