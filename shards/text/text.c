#include "shards/text/text.h"

#include <stdlib.h>
#include <unicase.h>
#include <unictype.h>
#include <uninorm.h>
#include <unistr.h>
#include <uniwbrk.h>

static const uint8_t *bytes_of(rx_word word)
{
    return (const uint8_t *)word.text;
}

static bool continues(char byte)
{
    return (byte & 0xC0) == 0x80;
}

static uint8_t highest_byte(const char *text, size_t size)
{
    uint8_t highest = 0;
    for (size_t i = 0; i < size; i++)
        highest = (uint8_t)text[i] > highest ? (uint8_t)text[i] : highest;
    return highest;
}

int rx_word_compare(rx_word a, rx_word b)
{
    int order = a.size && b.size ? memcmp(a.text, b.text, rx_min(a.size, b.size)) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

const char *rx_find_bad_byte(const char *bytes, size_t size)
{
    const char *nul = memchr(bytes, '\0', size);
    if (nul) size = (size_t)(nul - bytes);
    const uint8_t *bad =
        highest_byte(bytes, size) < 0x80 ? NULL : u8_check((const uint8_t *)bytes, size);
    return bad ? (const char *)bad : nul;
}

int rx_shown(rx_word word)
{
    size_t size = rx_min(word.size, 60);
    while (size && size < word.size && continues(word.text[size])) size--;
    return (int)size;
}

static bool is_space(ucs4_t c)
{
    return c < 0x80 ? rx_is_blank((char)c) : uc_is_property_white_space(c);
}

rx_word rx_trim(rx_word word)
{
    if (!word.size) return word;
    const uint8_t *begin = bytes_of(word), *end = begin + word.size;
    ucs4_t c;
    while (begin < end) {
        int size = u8_mbtouc(&c, begin, (size_t)(end - begin));
        if (!is_space(c)) break;
        begin += size;
    }
    for (const uint8_t *last; (last = u8_prev(&c, end, begin)) && is_space(c);) end = last;
    return rx_slice((const char *)begin, (size_t)(end - begin));
}

size_t rx_past_space(rx_word text, size_t at)
{
    while (at < text.size && !continues(text.text[at])) {
        ucs4_t c;
        size_t size = (size_t)u8_mbtouc(&c, bytes_of(text) + at, text.size - at);
        if (!is_space(c)) break;
        at += size;
    }
    return at;
}

/* Latin, Greek, Cyrillic and Armenian. Other scripts have no spaces, or join particles to names. */
static bool is_spaced_letter(ucs4_t c)
{
    return (c < 0x590 || (c >= 0x1E00 && c < 0x2000)) && uc_is_alpha(c);
}

bool rx_splits_word(rx_word text, size_t at)
{
    if (!at || at >= text.size) return false;
    ucs4_t before = 0, after;
    u8_prev(&before, bytes_of(text) + at, bytes_of(text));
    u8_mbtouc(&after, bytes_of(text) + at, text.size - at);
    return (is_spaced_letter(before) && is_spaced_letter(after)) ||
           (uc_is_digit(before) && uc_is_digit(after));
}

static rx_word normalise(uninorm_t form, rx_word word, rx_arena *arena)
{
    size_t size = 3 * (size_t)word.size; /* the most that a canonical form can take */
    uint8_t *room = RX_TAKE(arena, uint8_t, size + 1);
    if (!u8_normalize(form, bytes_of(word), word.size, room, &size)) longjmp(*arena->escape, 1);
    room[size] = '\0';
    return rx_slice((const char *)room, size);
}

bool rx_is_plainly_composed(rx_word word)
{
    /* Nothing below U+0300, which starts with the byte 0xCC, is changed by composition. */
    return highest_byte(word.text, word.size) < 0xCC;
}

rx_word rx_compose(rx_word word, rx_arena *arena)
{
    return rx_is_plainly_composed(word) ? word : normalise(UNINORM_NFC, word, arena);
}

rx_word rx_decompose(rx_word word, rx_arena *arena)
{
    return highest_byte(word.text, word.size) < 0x80 ? word : normalise(UNINORM_NFD, word, arena);
}

rx_word rx_tidy(rx_word word, rx_arena *arena)
{
    word = rx_trim(word);
    return word.size ? rx_compose(rx_copy(word, arena), arena) : rx_word_of(NULL);
}

static char ascii_lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

rx_word rx_lower(rx_word word, char room[RX_LOWER_ROOM])
{
    size_t size = word.size;
    if (3 * size >= RX_LOWER_ROOM) return rx_word_of(NULL);
    if (highest_byte(word.text, size) < 0x80) {
        for (size_t i = 0; i < size; i++) room[i] = ascii_lower(word.text[i]);
    } else {
        size = RX_LOWER_ROOM - 1;
        uint8_t *lower =
            u8_tolower(bytes_of(word), word.size, NULL, UNINORM_NFC, (uint8_t *)room, &size);
        if (lower != (uint8_t *)room) {
            free(lower);
            return rx_word_of(NULL);
        }
    }
    room[size] = '\0';
    return rx_word_equal(word, rx_slice(room, size)) ? rx_word_of(NULL) : rx_slice(room, size);
}

rx_word rx_fold(rx_word word, rx_arena *arena)
{
    uint8_t *folded = (uint8_t *)rx_arena_text(arena, word.text, word.size);
    for (size_t i = 0; i < word.size;) {
        ucs4_t c;
        uint8_t lower[6];
        int size = u8_mbtouc(&c, folded + i, word.size - i);
        if (u8_uctomb(lower, uc_tolower(uc_toupper(c)), sizeof lower) == size)
            memcpy(folded + i, lower, (size_t)size);
        i += (size_t)size;
    }
    return rx_slice((const char *)folded, word.size);
}

size_t rx_code_points(const char *text, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++) count += !continues(text[i]);
    return count;
}

size_t rx_byte_offset(rx_word text, size_t code_points)
{
    /* A code point takes at least a byte, so each leap stops short of the goal or on it. */
    size_t at = 0;
    while (code_points) {
        if (code_points > text.size - at) return SIZE_MAX;
        size_t leap = code_points;
        code_points -= rx_code_points(text.text + at, leap);
        at += leap;
    }
    while (at < text.size && continues(text.text[at])) at++;
    return at;
}

static bool is_plain_word(rx_word word)
{
    bool plain = true;
    for (size_t i = 0; i < word.size; i++)
        plain &= (uint8_t)((word.text[i] | 0x20) - 'a') < 26 || (uint8_t)(word.text[i] - '0') < 10;
    return plain;
}

/* Appends the words of a run of text that has no ASCII white space. */
static size_t break_words(rx_span *spans, size_t count, rx_word text, rx_word run, rx_arena *arena)
{
    char *breaks = RX_TAKE(arena, char, run.size);
    u8_wordbreaks(bytes_of(run), run.size, breaks);
    for (size_t begin = 0, end = 1; end <= run.size && count <= RX_MOST_TOKENS; end++) {
        if (end < run.size && !breaks[end]) continue;
        rx_word word = rx_trim(rx_slice(run.text + begin, end - begin));
        uint32_t at = (uint32_t)(word.text - text.text);
        if (word.size) spans[count++] = (rx_span){at, at + word.size};
        begin = end;
    }
    return count;
}

static size_t cut(rx_span **out, rx_word text, bool at_word_breaks, rx_arena *arena)
{
    rx_span *spans = *out = RX_TAKE(arena, rx_span, rx_min(text.size, RX_MOST_TOKENS + 1));
    size_t count = 0;
    for (uint32_t begin = 0, end = 0; begin < text.size && count <= RX_MOST_TOKENS; begin = ++end) {
        while (end < text.size && !rx_is_blank(text.text[end])) end++;
        rx_word run = rx_slice(text.text + begin, end - begin);
        if (!run.size) continue;
        if (at_word_breaks && run.size > 1 && !is_plain_word(run))
            count = break_words(spans, count, text, run, arena);
        else
            spans[count++] = (rx_span){begin, end};
    }
    return count;
}

size_t rx_tokenise(rx_span **out, rx_word text, rx_arena *arena)
{
    return cut(out, text, true, arena);
}

size_t rx_split_at_blanks(rx_span **out, rx_word text, rx_arena *arena)
{
    return cut(out, text, false, arena);
}

bool rx_parse_integer(int64_t *out, rx_word word)
{
    size_t first = word.size && word.text[0] == '-', i = first;
    int64_t value = 0;
    for (; i < word.size && i < 18 && word.text[i] >= '0' && word.text[i] <= '9'; i++)
        value = 10 * value + (word.text[i] - '0');
    if (i == first) return false;
    if (i < word.size && word.text[i] == '.')
        for (i++; i < word.size && word.text[i] == '0';) i++;
    *out = first ? -value : value;
    return i == word.size;
}
