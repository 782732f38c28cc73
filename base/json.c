#include "base/json.h"

#include "base/file.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

rx_status rx_json_parse(json_object **out, const char *text, size_t size, const char *name,
                        rx_error *err)
{
    *out = NULL;
    if (size > INT_MAX) return RX_FAIL(err, RX_EINPUT, "%s: too large to be read as JSON", name);
    if (size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0) text += 3, size -= 3;
    json_tokener *tokener = json_tokener_new();
    if (!tokener) return RX_NO_MEMORY(err, name);
    json_object *value = json_tokener_parse_ex(tokener, text, (int)size);
    enum json_tokener_error fault = json_tokener_get_error(tokener);
    size_t end = json_tokener_get_parse_end(tokener), line = 1;
    json_tokener_free(tokener);
    if (json_object_is_type(value, json_type_object) && end == size) {
        *out = value;
        return RX_OK;
    }
    json_object_put(value);
    for (size_t i = 0; i < end; i++) line += text[i] == '\n';
    return RX_FAIL(err, RX_EINPUT, "%s:%zu: %s", name, line,
                   fault == json_tokener_success    ? "expected one JSON object"
                   : fault == json_tokener_continue ? "the JSON ends too soon"
                                                    : json_tokener_error_desc(fault));
}

rx_status rx_json_read(json_object **out, const char *path, rx_error *err)
{
    *out = NULL;
    rx_bytes bytes;
    RX_TRY(rx_file_map(&bytes, path, err));
    rx_status s = rx_json_parse(out, bytes.data, bytes.size, path, err);
    rx_file_unmap(&bytes);
    return s;
}

rx_status rx_json_write(const char *path, json_object *value, rx_error *err)
{
    const char *text = rx_json_indented(value);
    if (!text) return RX_NO_MEMORY(err, path);
    rx_atomic_file file;
    RX_TRY(rx_atomic_open(&file, path, err));
    fprintf(file.stream, "%s\n", text);
    return rx_atomic_commit(&file, err);
}

const char *rx_json_line(json_object *value)
{
    return json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE);
}

const char *rx_json_indented(json_object *value)
{
    return json_object_to_json_string_ext(
        value, JSON_C_TO_STRING_NOSLASHESCAPE | JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED);
}

rx_status rx_json_put_line(FILE *out, json_object *value, rx_error *err)
{
    const char *text = value ? rx_json_line(value) : NULL;
    if (text) fprintf(out, "%s\n", text);
    json_object_put(value);
    return text ? RX_OK : RX_NO_MEMORY(err, "a line of output");
}

json_object *rx_json_real(double value)
{
    if (!isfinite(value)) return NULL;
    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value) break;
    }
    return json_object_new_double_s(value, text);
}

void rx_json_set_real(json_object *object, const char *key, double value)
{
    json_object_object_add(object, key, rx_json_real(value));
}

void rx_json_set_count(json_object *object, const char *key, uint64_t value)
{
    json_object_object_add(object, key, json_object_new_uint64(value));
}

void rx_json_set_text(json_object *object, const char *key, const char *text)
{
    json_object_object_add(object, key, text ? json_object_new_string(text) : NULL);
}

json_object *rx_json_get(json_object *object, const char *key, json_type type)
{
    json_object *member = json_object_object_get(object, key);
    return json_object_is_type(member, type) ? member : NULL;
}

const char *rx_json_get_text(json_object *object, const char *key)
{
    return json_object_get_string(rx_json_get(object, key, json_type_string));
}

double rx_json_get_real(json_object *object, const char *key)
{
    json_object *member = rx_json_get(object, key, json_type_double);
    if (!member) member = rx_json_get(object, key, json_type_int);
    return member ? json_object_get_double(member) : NAN;
}
