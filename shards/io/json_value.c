#include "shards/io/json_value.h"

#include "shards/text/text.h"

#include <stdlib.h>
#include <unistr.h>
#include <yajl/yajl_parse.h>

#define BAD_ESCAPE "a \\u escape is NUL or half a surrogate pair"

typedef struct {
    rx_arena *arena;
    char *source;
    size_t source_size;
    rx_value *stack; /* finished values whose container is still open */
    size_t count, capacity;
    size_t starts[RX_MOST_DEPTH], depth;
    const char *problem;
} builder;

static int push(builder *b, rx_value value)
{
    if (b->count == b->capacity) {
        /* No text holds more values than this, so the stack moves once. */
        b->capacity = b->source_size / 2 + 2;
        b->stack =
            memcpy(RX_TAKE(b->arena, rx_value, b->capacity), b->stack, b->count * sizeof *b->stack);
    }
    b->stack[b->count++] = value;
    return 1;
}

static bool in_source(const builder *b, const void *text)
{
    return (uintptr_t)text - (uintptr_t)b->source < b->source_size;
}

static int on_null(void *b)
{
    return push(b, (rx_value){.kind = RX_NULL});
}

static int on_boolean(void *b, int truth)
{
    return push(b, (rx_value){.kind = RX_BOOLEAN, .size = truth != 0});
}

static int on_number(void *context, const char *text, size_t size)
{
    builder *b = context;
    if (!in_source(b, text)) text = rx_arena_text(b->arena, text, size);
    return push(b, (rx_value){RX_NUMBER, (uint32_t)size, .text = text});
}

static int on_string(void *context, const unsigned char *bytes, size_t size)
{
    builder *b = context;
    const char *text = (const char *)bytes;
    if (in_source(b, text)) {
        b->source[text - b->source + (ptrdiff_t)size] = '\0'; /* over the closing quote */
    } else if (rx_find_bad_byte(text, size)) {
        b->problem = BAD_ESCAPE;
        return 0;
    } else {
        text = rx_arena_text(b->arena, text, size);
    }
    return push(b, (rx_value){RX_STRING, (uint32_t)size, .text = text});
}

static int on_open(void *context)
{
    builder *b = context;
    if (b->depth == RX_MOST_DEPTH) {
        b->problem = RX_TOO_DEEP;
        return 0;
    }
    b->starts[b->depth++] = b->count;
    return 1;
}

static int close_as(builder *b, rx_value_kind kind)
{
    size_t start = b->starts[--b->depth], n = b->count - start;
    rx_value *items = memcpy(RX_TAKE(b->arena, rx_value, n), b->stack + start, n * sizeof *items);
    b->count = start;
    return push(b, (rx_value){kind, (uint32_t)n, .items = items});
}

static int on_end_object(void *b)
{
    return close_as(b, RX_OBJECT);
}

static int on_end_list(void *b)
{
    return close_as(b, RX_LIST);
}

/* The parser's own memory comes from the arena too. Each block is led by its size. */
static void *resize(void *arena, void *old, size_t size)
{
    size_t *block = rx_arena_take(arena, 1, sizeof *block + size, _Alignof(size_t));
    *block++ = size;
    return old ? memcpy(block, old, rx_min(size, ((size_t *)old)[-1])) : block;
}

static void *allocate(void *arena, size_t size)
{
    return resize(arena, NULL, size);
}

static void keep(void *arena, void *block)
{
    (void)arena, (void)block;
}

/* Rewrites the escape at text[*at], which follows a backslash. */
static char *translate_escape(char *out, const char *text, size_t *at, size_t size)
{
    char c = text[*at], digits[9] = {0};
    if (c == '\'') return *out = c, out + 1;
    if (c == 'x') return stpcpy(out, "\\u00");
    if (c == 'U' && *at + 8 < size) {
        ucs4_t code = (ucs4_t)strtoul(memcpy(digits, text + *at + 1, 8), NULL, 16);
        int length = code < 0x80 ? 0 : u8_uctomb((uint8_t *)out, code, 4);
        if (length > 0) return *at += 8, out + length;
    }
    *out++ = '\\';
    *out++ = c;
    return out;
}

/* A spreadsheet curls the quotes that are typed into a cell: before a string, or at its end. */
static bool is_curly_quote(const char *text, size_t size, char open_quote)
{
    return size > 3 && (memcmp(text, "‘", 3) == 0 || memcmp(text, "’", 3) == 0) &&
           (!open_quote || (open_quote == '\'' && text[3] == '}'));
}

/* A Python literal differs from JSON in its quotes, escapes, tuples and three constants. */
static void translate_python(builder *b)
{
    const char *text = b->source;
    size_t size = b->source_size;
    char *json = RX_TAKE(b->arena, char, 3 * size + 1), *out = json, quote = 0;
    for (size_t i = 0; i < size; i++) {
        char c = text[i];
        if (quote && c == '\\' && i + 1 < size) {
            i++;
            out = translate_escape(out, text, &i, size);
        } else if (is_curly_quote(text + i, size - i, quote)) {
            quote = quote ? '\0' : '\'';
            *out++ = '"';
            i += 2;
        } else if (quote ? c == quote : c == '"' || c == '\'') {
            quote = (char)(quote ? 0 : c);
            *out++ = '"';
        } else if (quote) {
            if (c == '"') *out++ = '\\';
            *out++ = c;
        } else if (size - i >= 4 && memcmp(text + i, "None", 4) == 0) {
            out = stpcpy(out, "null");
            i += 3;
        } else {
            *out++ = (char)(c == '(' ? '[' : c == ')' ? ']' : c == 'T' ? 't' : c == 'F' ? 'f' : c);
        }
    }
    b->source = json;
    b->source_size = (size_t)(out - json);
}

/* Whether the text starts with the \u escape of a surrogate whose second digit is one of these. */
static bool is_surrogate(const char *text, const char *end, const char *digits)
{
    return end - text >= 6 && text[0] == '\\' && text[1] == 'u' && (text[2] | 0x20) == 'd' &&
           text[3] && strchr(digits, text[3]);
}

/* yajl would drop or merge the character after a first half that has no second. */
static bool has_lone_surrogate(const char *text, size_t size)
{
    const char *end = text + size;
    for (const char *at = text; (at = memchr(at, '\\', (size_t)(end - at))) && end - at > 1;
         at += 2)
        if (is_surrogate(at, end, "89abAB") && !is_surrogate(at + 6, end, "cdefCDEF")) return true;
    return false;
}

/* Whether the first quote is a single one. */
static bool is_python(const char *text, size_t size)
{
    size_t i = 0;
    while (i < size && text[i] != '"' && text[i] != '\'') i++;
    return i < size && text[i] == '\'';
}

static const rx_value *parse(char *text, size_t size, bool python, const char **problem,
                             rx_arena *arena)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_map_key = on_string,
        .yajl_start_map = on_open,
        .yajl_end_map = on_end_object,
        .yajl_start_array = on_open,
        .yajl_end_array = on_end_list,
    };
    rx_value stack[512];
    builder b = {arena, text, size, stack, .capacity = RX_COUNT(stack)};
    if (python) translate_python(&b);

    if (has_lone_surrogate(b.source, b.source_size)) {
        *problem = BAD_ESCAPE;
        return NULL;
    }
    yajl_handle parser =
        yajl_alloc(&callbacks, &(yajl_alloc_funcs){allocate, resize, keep, arena}, &b);
    yajl_config(parser, yajl_dont_validate_strings, 1);
    if (yajl_parse(parser, (unsigned char *)b.source, b.source_size) == yajl_status_ok &&
        yajl_complete_parse(parser) == yajl_status_ok)
        return memcpy(RX_TAKE(arena, rx_value, 1), b.stack, sizeof *b.stack);
    *problem = b.problem;
    if (!b.problem) {
        const char *cause = (const char *)yajl_get_error(parser, 0, NULL, 0);
        *problem = rx_arena_printf(arena, "the record is not valid JSON: %.*s",
                                   (int)strcspn(cause, "\n"), cause);
    }
    return NULL;
}

const rx_value *rx_value_parse(char *text, size_t size, const char **problem, rx_arena *arena)
{
    return parse(text, size, is_python(text, size), problem, arena);
}

const rx_value *rx_value_of_cell(rx_word cell, rx_arena *arena)
{
    const char *problem;
    return parse(rx_arena_text(arena, cell.text, cell.size), cell.size, true, &problem, arena);
}

const rx_value *rx_member(const rx_value *object, const char *key)
{
    if (!rx_is(object, RX_OBJECT)) return NULL;
    size_t size = strlen(key);
    for (const rx_value *k = object->items; k < object->items + object->size; k += 2)
        if (k->size == size && memcmp(k->text, key, size) == 0)
            return k[1].kind == RX_NULL ? NULL : k + 1;
    return NULL;
}

const rx_value *rx_either(const rx_value *object, const char *key, const char *other)
{
    const rx_value *value = rx_member(object, key);
    return value ? value : rx_member(object, other);
}

bool rx_is_columns(const rx_value *value)
{
    if (!rx_is(value, RX_OBJECT) || !value->size) return false;
    for (size_t i = 1; i < value->size; i += 2)
        if (value->items[i].kind != RX_LIST || value->items[i].size != value->items[1].size)
            return false;
    return true;
}

const rx_value *rx_value_rows(const rx_value *value, rx_arena *arena)
{
    if (!rx_is_columns(value)) return value;
    uint32_t count = value->items[1].size;
    rx_value *list = RX_TAKE(arena, rx_value, 1 + (size_t)count * (1 + value->size));
    rx_value *rows = list + 1, *member = rows + count;
    *list = (rx_value){RX_LIST, count, .items = rows};
    for (size_t row = 0; row < count; row++) {
        rows[row] = (rx_value){RX_OBJECT, value->size, .items = member};
        for (const rx_value *key = value->items; key < value->items + value->size; key += 2) {
            *member++ = *key;
            *member++ = key[1].items[row];
        }
    }
    return list;
}

rx_word rx_value_word(const rx_value *value, rx_arena *arena)
{
    if (rx_is(value, RX_STRING)) return rx_slice(value->text, value->size);
    if (rx_is(value, RX_NUMBER)) return rx_copy(rx_slice(value->text, value->size), arena);
    return rx_word_of(rx_is(value, RX_BOOLEAN) ? value->size ? "true" : "false" : NULL);
}

bool rx_value_integer(int64_t *out, const rx_value *value)
{
    return (rx_is(value, RX_NUMBER) || rx_is(value, RX_STRING)) &&
           rx_parse_integer(out, rx_slice(value->text, value->size));
}
