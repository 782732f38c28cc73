#include "shards/text/tokenizer/normalizer.h"

#include <stdlib.h>
#include <unicase.h>
#include <unigbrk.h>
#include <uninorm.h>

static void put_bytes(rx_text_buffer *out, const uint8_t *bytes, size_t size)
{
    size = rx_min(size, sizeof out->bytes - out->size);
    memcpy(out->bytes + out->size, bytes, size);
    out->size += size;
}

static void put(rx_text_buffer *out, ucs4_t c)
{
    int size = u8_uctomb(out->bytes + out->size, c, (int)(sizeof out->bytes - out->size));
    if (size > 0) out->size += (size_t)size;
}

static bool is_control(ucs4_t c)
{
    if (c == '\t' || c == '\n' || c == '\r') return false;
    return c == 0xFFFD || uc_is_general_category_withtable(
                              c, UC_CATEGORY_MASK_Cc | UC_CATEGORY_MASK_Cf | UC_CATEGORY_MASK_Co);
}

/* The blocks that `tokenizers` counts as Chinese. */
static bool is_han(ucs4_t c)
{
    static const ucs4_t blocks[][2] = {{0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},
                                       {0x20000, 0x2A6DF}, {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF},
                                       {0x2F800, 0x2FA1F}};
    for (size_t i = 0; i < RX_COUNT(blocks) && c >= blocks[i][0]; i++)
        if (c <= blocks[i][1]) return true;
    return false;
}

/* The steps that look at one character at a time. */
static void put_character(rx_text_buffer *out, rx_normalizer_step step, ucs4_t c)
{
    switch (step) {
    case RX_DROP_CONTROLS:
        if (!is_control(c)) put(out, rx_is_white_space(c) ? ' ' : c);
        break;
    case RX_SPACE_HAN:
        if (is_han(c)) put(out, ' ');
        put(out, c);
        if (is_han(c)) put(out, ' ');
        break;
    case RX_LOWER_CASE:
        put(out, uc_tolower(c));
        if (c == 0x130) put(out, 0x307); /* İ keeps its dot; no other letter becomes two */
        break;
    default:
        if (!uc_is_general_category_withtable(c, step == RX_DROP_MARKS ? UC_CATEGORY_MASK_M
                                                                       : UC_CATEGORY_MASK_Mn))
            put(out, c);
    }
}

static void put_form(rx_text_buffer *out, uninorm_t form, rx_text text)
{
    /* A compatibility form can be 11 times as long. With this room, libunistring keeps off the heap
     * unless the result would be cut off anyway. */
    size_t size = sizeof out->bytes;
    uint8_t *result = u8_normalize(form, text.at, rx_text_size(text), out->bytes, &size);
    if (result == out->bytes) {
        out->size = size;
    } else if (result) {
        put_bytes(out, result, size);
        free(result);
    }
}

static uint32_t unit_offset(uint32_t unit)
{
    return (unit >> 10) << ((unit & 0x200) >> 6);
}

/* Puts the replacement of the shortest key that `text` starts with, if there is one. */
static bool put_replacement(rx_text_buffer *out, const rx_character_map *map, rx_text text)
{
    if (!map->n_units) return false;
    uint32_t node = unit_offset(map->units[0]);
    for (; text.at < text.end && *text.at; text.at++) {
        node ^= *text.at;
        if (node >= map->n_units || (map->units[node] & 0x800000FF) != *text.at) return false;
        bool ends_key = map->units[node] & 0x100;
        node ^= unit_offset(map->units[node]);
        if (!ends_key) continue;
        size_t offset = node < map->n_units ? map->units[node] & 0x7FFFFFFF : SIZE_MAX;
        if (offset >= map->text_size) return false;
        size_t most = rx_min(map->text_size - offset, sizeof out->bytes - out->size);
        put_bytes(out, map->text + offset, strnlen((const char *)map->text + offset, most));
        return true;
    }
    return false;
}

/* As in `tokenizers`, a grapheme of under 6 bytes is looked up whole, and then by character. */
static void put_mapped(rx_text_buffer *out, const rx_character_map *map, rx_text text, bool plain)
{
    char starts[RX_MOST_NORMALIZED_BYTES];
    size_t size = rx_text_size(text);
    if (!plain) u8_grapheme_breaks(text.at, size, starts);
    for (size_t begin = 0, end; begin < size; begin = end) {
        for (end = begin + 1; !plain && end < size && !starts[end];) end++;
        rx_text grapheme = {text.at + begin, text.at + end};
        if (end - begin < 6 && put_replacement(out, map, grapheme)) continue;
        while (grapheme.at < grapheme.end) {
            const uint8_t *start = grapheme.at;
            ucs4_t c = rx_text_next(&grapheme);
            if (!put_replacement(out, map, (rx_text){start, grapheme.at})) put(out, c);
        }
    }
}

static bool is_printable_ascii(rx_text text)
{
    while (text.at < text.end && *text.at >= ' ' && *text.at <= '~') text.at++;
    return text.at == text.end;
}

rx_text rx_normalize(const rx_normalizer *normalizer, rx_text_buffer buffers[2], rx_text text)
{
    const uninorm_t forms[] = {UNINORM_NFC, UNINORM_NFD, UNINORM_NFKC, UNINORM_NFKD};
    bool plain = is_printable_ascii(text);
    size_t turn = 0;
    for (size_t i = 0; i < RX_MOST_NORMALIZER_STEPS && normalizer->steps[i]; i++) {
        rx_normalizer_step step = normalizer->steps[i];
        if (plain && step != RX_LOWER_CASE && step != RX_MAP_CHARACTERS) continue;
        rx_text_buffer *out = &buffers[turn++ % 2];
        out->size = 0;
        if (step == RX_MAP_CHARACTERS)
            put_mapped(out, &normalizer->map, text, plain);
        else if (step >= RX_NFC)
            put_form(out, forms[step - RX_NFC], text);
        else
            while (text.at < text.end) put_character(out, step, rx_text_next(&text));
        text = (rx_text){out->bytes, out->bytes + out->size};
        plain = is_printable_ascii(text);
    }
    return text;
}
