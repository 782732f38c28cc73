#include "base/options.h"

#include "base/array.h"

#include <assert.h>
#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_NAME = 48 };

typedef struct rx_option_slot slot;

rx_flag rx_flag_of(const char *key)
{
    rx_flag name;
    snprintf(name.text, sizeof name.text, "--%s", key);
    for (char *c = name.text; (c = strchr(c, '_'));) *c = '-';
    return name;
}

static bool alike(char a, char b)
{
    return tolower((unsigned char)(a == '_' ? '-' : a)) ==
           tolower((unsigned char)(b == '_' ? '-' : b));
}

size_t rx_name_distance(const char *a, const char *b)
{
    size_t m = strnlen(a, LONGEST_NAME), n = strnlen(b, LONGEST_NAME);
    size_t d[LONGEST_NAME + 1][LONGEST_NAME + 1];
    for (size_t i = 0; i <= m; i++)
        for (size_t j = 0; j <= n; j++) {
            d[i][j] = i + j;
            if (!i || !j) continue;
            d[i][j] = rx_min(rx_min(d[i - 1][j], d[i][j - 1]) + 1,
                             d[i - 1][j - 1] + !alike(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
                d[i][j] = rx_min(d[i][j], d[i - 2][j - 2] + 1);
        }
    return d[m][n];
}

/* The option's place in the set, or set->count. */
static size_t find(const rx_options *set, const char *key)
{
    rx_flag name = rx_flag_of(key);
    size_t i = 0;
    while (i < set->count && strcmp(rx_flag_of(set->slots[i].option->key).text, name.text) != 0)
        i++;
    return i;
}

static rx_status unknown(const rx_options *set, const char *key, rx_error *err)
{
    const char *nearest = NULL;
    size_t least = 2 + strlen(key) / 5;
    for (size_t i = 0; i < set->count; i++) {
        const char *other = set->slots[i].option->key;
        size_t distance = rx_name_distance(key, other);
        if (strlen(key) > 2 && strstr(other, key) == other) distance = rx_min(distance, 1);
        if (distance < least) least = distance, nearest = other;
    }
    if (!nearest)
        return RX_FAIL(err, RX_EINPUT, "unknown option %s; --help lists them",
                       rx_flag_of(key).text);
    return RX_FAIL(err, RX_EINPUT, "unknown option %s; did you mean %s?", rx_flag_of(key).text,
                   rx_flag_of(nearest).text);
}

/* The choice at `index` of "a|b|c", with its length, or NULL past the last. */
static const char *choice_at(const char *range, int index, int *size)
{
    for (; index > 0; index--) {
        range = strchr(range, '|');
        if (!range) return NULL;
        range++;
    }
    *size = (int)strcspn(range, "|");
    return range;
}

/* The position of a last choice such as "cuda:N", or INT_MAX. */
static int numbered_choice(const char *range)
{
    int position = 0;
    for (const char *c = range; *c; c++) position += *c == '|';
    return strstr(range, ":N") ? position : INT_MAX;
}

static int choice_of(const char *range, const char *text)
{
    const char *name;
    for (int i = 0, size; (name = choice_at(range, i, &size)); i++) {
        bool numbered = i == numbered_choice(range);
        if (strncasecmp(name, text, (size_t)(size - numbered)) != 0) continue;
        const char *rest = text + size - numbered;
        size_t digits = numbered ? strspn(rest, "0123456789") : 0;
        if (!rest[digits] && (digits > 0) == numbered && digits < 5)
            return i + (int)strtol(rest, NULL, 10);
    }
    return -1;
}

/* NaN unless all of the text is a number or, with `units`, a sum such as 3h50m. */
static double number_of(const char *text, bool units)
{
    static const char letters[] = "smhd";
    static const double seconds[] = {1, 60, 3600, 86400};
    for (double sum = 0;;) {
        char *end;
        double part = strtod(text, &end);
        if (end == text) return NAN;
        if (!*end) return sum == 0 ? part : NAN;
        const char *unit = units ? strchr(letters, *end) : NULL;
        if (!unit) return NAN;
        sum += part * seconds[unit - letters];
        text = end + 1;
        if (!*text) return sum;
    }
}

static rx_status set_number(const slot *s, const char *text, rx_error *err)
{
    const rx_option *o = s->option;
    const char *dots = strstr(o->range, "..");
    double least = strtod(o->range, NULL), most = strtod(dots + 2, NULL);
    double value = number_of(text, o->kind == RX_KIND_seconds);
    if (!(value >= least && value <= most) || (o->kind == RX_KIND_count && value != floor(value)))
        return RX_FAIL(err, RX_EINPUT, "%s is '%s'; expected %s from %.15g to %.15g",
                       rx_flag_of(o->key).text, text,
                       o->kind == RX_KIND_count  ? "a whole number"
                       : o->kind == RX_KIND_real ? "a number"
                                                 : "a time such as 45s or 3h50m, in seconds",
                       least, most);
    if (o->kind == RX_KIND_count)
        *(rx_opt_count *)s->value = (size_t)value;
    else
        *(rx_opt_real *)s->value = value;
    return RX_OK;
}

static rx_status append(rx_options *set, rx_opt_list *list, const char *text, rx_error *err)
{
    if ((list->count & (list->count - 1)) == 0) { /* room doubles at each power of two */
        const char **at = RX_TAKE(&set->memory, const char *, 2 * list->count + 1);
        if (!at) return RX_NO_MEMORY(err, "options");
        if (list->count) memcpy(at, list->at, list->count * sizeof *at);
        list->at = at;
    }
    list->at[list->count++] = text;
    return RX_OK;
}

/* `text` must outlive the set. */
static rx_status assign(rx_options *set, const slot *s, const char *text, rx_error *err)
{
    const rx_option *o = s->option;
    if (o->kind == RX_KIND_list) return *text ? append(set, s->value, text, err) : RX_OK;
    if (o->kind == RX_KIND_text) {
        *(rx_opt_text *)s->value = *text ? text : NULL;
        return RX_OK;
    }
    if (o->kind != RX_KIND_flag && o->kind != RX_KIND_choice) return set_number(s, text, err);
    const char *range = o->kind == RX_KIND_flag ? "false|true" : o->range;
    int choice = choice_of(range, text);
    if (choice < 0)
        return RX_FAIL(err, RX_EINPUT, "%s is '%s'; expected %s", rx_flag_of(o->key).text, text,
                       range);
    if (o->kind == RX_KIND_flag)
        *(rx_opt_flag *)s->value = choice;
    else
        *(rx_opt_choice *)s->value = choice;
    return RX_OK;
}

void rx_options_add(rx_options *set, const char *heading, const rx_option *table, void *values)
{
    for (const rx_option *o = table; o->key; o++) {
        assert(set->count < RX_MOST_OPTIONS && find(set, o->key) == set->count);
        slot *s = &set->slots[set->count++];
        *s = (slot){o, heading, (char *)values + o->offset, RX_FROM_DEFAULT};
        if (o->kind == RX_KIND_list) *(rx_opt_list *)s->value = (rx_opt_list){0};
        if (o->kind == RX_KIND_real && !*o->initial) continue;
        rx_error err;
        __attribute__((unused)) rx_status status = assign(set, s, o->initial, &err);
        assert(status == RX_OK);
    }
}

rx_status rx_options_set(rx_options *set, const char *key, const char *text,
                         rx_option_source source, rx_error *err)
{
    size_t at = find(set, key);
    if (at == set->count) return unknown(set, key, err);
    slot *s = &set->slots[at];
    if (source < s->source) return RX_OK;
    if (source > s->source && s->option->kind == RX_KIND_list)
        *(rx_opt_list *)s->value = (rx_opt_list){0};
    s->source = source;
    const char *copy = rx_arena_text(&set->memory, text, strlen(text));
    return copy ? assign(set, s, copy, err) : RX_NO_MEMORY(err, "options");
}

static bool is_flag(const char *word)
{
    return word[0] == '-' && word[1] && !isdigit((unsigned char)word[1]);
}

/* Reads the flag at argv[*i] with its values, and leaves *i at the last word used. */
static rx_status parse_flag(rx_options *set, int *i, int argc, char **argv, rx_error *err)
{
    const char *word = argv[*i] + strspn(argv[*i], "-"), *equals = strchrnul(word, '=');
    char key[LONGEST_NAME];
    snprintf(key, sizeof key, "%.*s", (int)(equals - word), word);
    if (*equals) return rx_options_set(set, key, equals + 1, RX_FROM_FLAG, err);

    bool negated = find(set, key) == set->count && strncmp(key, "no-", 3) == 0;
    const char *name = negated ? key + 3 : key;
    size_t at = find(set, name);
    if (at == set->count) return unknown(set, name, err);
    rx_option_kind kind = set->slots[at].option->kind;
    if (kind == RX_KIND_flag)
        return rx_options_set(set, name, negated ? "false" : "true", RX_FROM_FLAG, err);
    if (negated || *i + 1 == argc || is_flag(argv[*i + 1]))
        return RX_FAIL(err, RX_EINPUT, "%s needs a value", rx_flag_of(name).text);
    do {
        RX_TRY(rx_options_set(set, name, argv[++*i], RX_FROM_FLAG, err));
    } while (kind == RX_KIND_list && *i + 1 < argc && !is_flag(argv[*i + 1]));
    return RX_OK;
}

rx_status rx_options_parse(rx_options *set, int argc, char **argv, rx_error *err)
{
    bool flags = true;
    for (int i = 0; i < argc; i++) {
        if (flags && strcmp(argv[i], "--") == 0)
            flags = false;
        else if (flags && is_flag(argv[i]))
            RX_TRY(parse_flag(set, &i, argc, argv, err));
        else
            RX_TRY(append(set, &set->arguments, argv[i], err));
    }
    return RX_OK;
}

rx_status rx_options_load(rx_options *set, json_object *object, rx_option_source source,
                          rx_error *err)
{
    json_object_object_foreach (object, key, value) {
        bool several = json_object_is_type(value, json_type_array);
        for (size_t i = 0; i < (several ? json_object_array_length(value) : 1); i++) {
            json_object *item = several ? json_object_array_get_idx(value, i) : value;
            RX_TRY(rx_options_set(set, key, item ? json_object_get_string(item) : "", source, err));
        }
    }
    return RX_OK;
}

rx_option_source rx_options_source(const rx_options *set, const char *key)
{
    size_t at = find(set, key);
    assert(at < set->count);
    return set->slots[at].source;
}

static json_object *value_json(const rx_option *o, const void *value)
{
    switch (o->kind) {
    case RX_KIND_flag: return json_object_new_boolean(*(const rx_opt_flag *)value);
    case RX_KIND_count: return json_object_new_uint64(*(const rx_opt_count *)value);
    case RX_KIND_real:
    case RX_KIND_seconds: return rx_json_real(*(const rx_opt_real *)value);
    case RX_KIND_choice: {
        int size = 0, choice = *(const rx_opt_choice *)value, first = numbered_choice(o->range);
        const char *name = choice_at(o->range, choice < first ? choice : first, &size);
        if (choice < first) return json_object_new_string_len(name, size);
        char text[LONGEST_NAME];
        snprintf(text, sizeof text, "%.*s%d", size - 1, name, choice - first);
        return json_object_new_string(text);
    }
    case RX_KIND_text: {
        const char *text = *(const rx_opt_text *)value;
        return text ? json_object_new_string(text) : NULL;
    }
    case RX_KIND_list: break;
    }
    const rx_opt_list *list = value;
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < list->count; i++)
        json_object_array_add(array, json_object_new_string(list->at[i]));
    return array;
}

void rx_options_json(json_object *object, const rx_option *table, const void *values)
{
    for (const rx_option *o = table; o->key; o++)
        json_object_object_add(object, o->key, value_json(o, (const char *)values + o->offset));
}

void rx_options_help(const rx_options *set, FILE *out)
{
    enum { COLUMN = 30 };
    static const char *const placeholders[RX_KIND_list + 1] = {[RX_KIND_flag] = "",
                                                               [RX_KIND_count] = "N",
                                                               [RX_KIND_real] = "X",
                                                               [RX_KIND_seconds] = "TIME"};
    const char *heading = "";
    for (const slot *s = set->slots; s < set->slots + set->count; s++) {
        const rx_option *o = s->option;
        if (strcmp(heading, s->heading) != 0) fprintf(out, "\n%s:\n", heading = s->heading);
        bool is_switch = o->kind == RX_KIND_flag, on = is_switch && *o->initial == 't';
        int used = fprintf(out, "  --%s%s %s%s", on ? "[no-]" : "", rx_flag_of(o->key).text + 2,
                           placeholders[o->kind] ? placeholders[o->kind] : o->range,
                           o->kind == RX_KIND_list ? "..." : "");
        if (used >= COLUMN) used = fprintf(out, "\n") - 1;
        fprintf(out, "%*s%s", COLUMN - used, "", o->help);
        if (*o->initial && !is_switch) fprintf(out, " [%s]", o->initial);
        fputc('\n', out);
    }
}

void rx_options_free(rx_options *set)
{
    rx_arena_free(&set->memory);
}
