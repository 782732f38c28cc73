#include "shards/io/json_stream.h"

#include "shards/io/json_value.h"
#include "shards/text/text.h"

bool rx_json_stream_starts(rx_word line)
{
    size_t i = 0;
    while (i < line.size && rx_is_blank(line.text[i])) i++;
    if (i == line.size || line.text[i] != '[') return i < line.size && line.text[i] == '{';
    for (i++; i < line.size && rx_is_blank(line.text[i]);) i++;
    return i == line.size || strchr("{[]", line.text[i]);
}

/* From an opening quote to the closing one, or to the newline or the end that comes first. */
static size_t string_end(rx_input *in, size_t at)
{
    char quote = in->at[at];
    for (at++; rx_input_has(in, at); at++) {
        char c = in->at[at];
        if (c == quote || c == '\n') return at;
        if (c == '\\' && rx_input_has(in, at + 1) && in->at[at + 1] != '\n') at++;
    }
    return in->size;
}

/* Whether the first newline of an unclosed record is followed by another record, or by nothing. */
static bool is_broken_line(rx_input *in, size_t newline)
{
    if (newline < 2 || in->at[newline - 1] == '[') return false;
    size_t next = rx_input_past_blanks(in, newline);
    return next == in->size || (in->at[next] == '{' && in->at[next - 1] == '\n');
}

/* The offset just past the object or array that opens at `at`. */
static size_t value_end(rx_input *in, size_t at, bool may_be_line)
{
    static const bool matters[256] = {
        ['"'] = 1, ['\''] = 1, ['{'] = 1, ['}'] = 1, ['['] = 1, [']'] = 1, ['\n'] = 1};
    for (size_t depth = 0; rx_input_has(in, at); at++) {
        char c = in->at[at];
        if (!matters[(unsigned char)c]) continue;
        if (c == '"' || c == '\'') {
            at = string_end(in, at);
            if (at < in->size && in->at[at] == '\n') return at;
        } else if (c == '\n') {
            if (may_be_line && is_broken_line(in, at)) return at;
            may_be_line = false;
        } else if (c == '}' || c == ']') {
            if (!--depth) return at + 1;
        } else if (++depth > RX_MOST_DEPTH) {
            if (may_be_line) return rx_input_line_end(in, at);
            rx_input_fail(in, RX_TOO_DEEP);
            return 0;
        }
    }
    rx_input_cut_short(in);
    return 0;
}

/* Moves *at to the next byte that is not white space, and past it if it is `c`. */
static bool accept(rx_input *in, size_t *at, char c)
{
    *at = rx_input_past_blanks(in, *at);
    bool found = *at < in->size && in->at[*at] == c;
    *at += found;
    return found;
}

/* Moves *at past "key": [ and gives the key's size with its quotes, or 0. */
static size_t accept_group(rx_input *in, size_t *at)
{
    if (!accept(in, at, '"')) return 0;
    size_t start = *at - 1, end = *at = string_end(in, start);
    return accept(in, at, '"') && accept(in, at, ':') && accept(in, at, '[') ? end + 1 - start : 0;
}

size_t rx_json_stream_first_inner(rx_input *in, size_t *offset)
{
    size_t at = 0;
    if (!accept(in, &at, '{') || !accept_group(in, &at) || !accept(in, &at, '{')) return 0;
    *offset = at - 1;
    size_t end = value_end(in, *offset, false);
    return end ? end - *offset : 0;
}

static void enter_group(rx_json_stream *s, rx_input *in)
{
    size_t at = 0, size = accept_group(in, &at);
    if (at >= in->size) rx_input_cut_short(in);
    if (!size || size >= sizeof s->group) {
        rx_input_fail(in, "expected a relation's name and the list of its records");
        return;
    }
    memcpy(s->group, in->at, size);
    s->group[size] = '\0';
    s->in_array = true;
    rx_input_skip(in, at);
}

/* Takes one piece of the punctuation around the records, if the input is at one. */
static bool take_punctuation(rx_json_stream *s, rx_input *in)
{
    char c = *in->at;
    if (s->in_array) {
        if (c != ']') return false;
        s->in_array = false;
    } else if (s->in_object && c != '}') {
        enter_group(s, in);
        return true;
    } else if (s->in_object || (s->grouped && c == '{')) {
        s->in_object = !s->in_object;
    } else {
        size_t next = 1;
        if (c != '[' || !(accept(in, &next, '{') || accept(in, &next, ']') ||
                          accept(in, &next, '[') || next == in->size))
            return false;
        s->in_array = true;
    }
    rx_input_skip(in, 1);
    return true;
}

size_t rx_json_stream_cut(rx_json_stream *s, rx_input *in)
{
    size_t gap = 0;
    do {
        size_t at = 0;
        while (accept(in, &at, ',')) continue;
        rx_input_skip(in, at);
        gap += at + 1;
        if (!in->size && (s->in_array || s->in_object)) rx_input_cut_short(in);
        if (!in->size || !rx_input_allows(in, gap) || in->status != RX_OK) return 0;
    } while (take_punctuation(s, in));

    if (s->in_array && (*in->at == '{' || *in->at == '[')) return value_end(in, 0, false);
    if (s->in_array) {
        rx_input_fail(in, "the array is not valid JSON, or holds something other than records");
        return 0;
    }
    size_t end = rx_input_line_end(in, 0);
    if (*in->at != '{' || (end < in->size && in->at[end - 1] == '}')) return end;
    return value_end(in, 0, true);
}
