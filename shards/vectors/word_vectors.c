#include "shards/vectors/word_vectors.h"

#include "base/guard.h"
#include "base/system.h"
#include "shards/text/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* The next run of bytes that are not white space. It is empty at the end. */
static rx_word next_field(const char **at, const char *end)
{
    while (*at < end && rx_is_blank(**at)) ++*at;
    const char *start = *at;
    while (*at < end && !rx_is_blank(**at)) ++*at;
    return rx_slice(start, (size_t)(*at - start));
}

static size_t count_fields(const char *line, size_t size)
{
    size_t count = size && !rx_is_blank(line[0]);
    for (size_t i = 1; i < size; i++) count += rx_is_blank(line[i - 1]) > rx_is_blank(line[i]);
    return count;
}

/* Up to 15 digits over a power of ten is one exact division. strtod is several times slower. */
static bool parse_short_decimal(double *out, rx_word field)
{
    static const double tens[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                  1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    size_t negative = field.text[0] == '-', point = 0;
    if (field.size - negative > 15 || field.size == negative) return false;
    int64_t digits = 0;
    for (size_t i = negative; i < field.size; i++) {
        if (field.text[i] >= '0' && field.text[i] <= '9')
            digits = 10 * digits + (field.text[i] - '0');
        else if (field.text[i] == '.' && !point && i > negative)
            point = i;
        else
            return false;
    }
    *out = (double)(negative ? -digits : digits) / tens[point ? field.size - point - 1 : 0];
    return true;
}

static bool parse_number(double *out, rx_word field)
{
    char copy[64], *end;
    if (!field.size || field.size >= sizeof copy) return false;
    if (parse_short_decimal(out, field)) return true;
    *(char *)mempcpy(copy, field.text, field.size) = '\0';
    *out = strtod(copy, &end);
    return end == copy + field.size;
}

/* How many fields at the end of a line are numbers, leaving the first for the word. As
 * wikipedia2vec writes by default, a lone tab may end a word such as "ENTITY/Apollo 11". */
static size_t trailing_numbers(const char *at, const char *end)
{
    size_t count = 0;
    double ignored;
    while (end > at && rx_is_blank(end[-1])) end--;
    next_field(&at, end);
    const char *tab = memchr(at, '\t', (size_t)(end - at));
    if (tab && !memchr(tab + 1, '\t', (size_t)(end - tab - 1))) at = tab;
    for (rx_word field; (field = next_field(&at, end)).size;)
        count = parse_number(&ignored, field) ? count + 1 : 0;
    return count;
}

/* Whether `count` fields from `first` on are whole numbers without a sign or a point, and so end a
 * word such as "Apollo 11", before values that have decimals. */
static bool ends_word_in_integers(rx_word line, size_t first, size_t count)
{
    for (size_t i = 0; i < first + count; i++) {
        rx_word field = rx_take_word(&line);
        if (i >= first &&
            (!isdigit((unsigned char)*field.text) || memchr(field.text, '.', field.size)))
            return false;
    }
    return memchr(line.text, '.', line.size);
}

/* After a header, the rows are binary if what follows the first word is not text. */
static bool is_binary(rx_vectors *v)
{
    size_t end = rx_input_next_line(&v->in);
    if (trailing_numbers(v->in.at, v->in.at + end) >= v->size) return false;
    const char *space = memchr(v->in.at, ' ', end);
    size_t start = space ? (size_t)(space - v->in.at) : end;
    for (size_t i = start; i <= start + sizeof(float) * v->size && rx_input_has(&v->in, i); i++)
        if (!rx_is_blank(v->in.at[i]) && (v->in.at[i] < ' ' || v->in.at[i] > '~')) return true;
    return false;
}

/* The first row's count of numbers is too high if its word ends in some, as the second shows. */
static size_t size_by_two_rows(rx_vectors *v, size_t first_end)
{
    size_t start = rx_input_past_blanks(&v->in, first_end), end = start;
    while (rx_input_has(&v->in, end) && v->in.at[end] != '\n' && v->in.at[end] != '\r') end++;
    size_t second = trailing_numbers(v->in.at + start, v->in.at + end);
    size_t word = count_fields(v->in.at, first_end) - v->size;
    bool shorter = second && second < v->size &&
                   ends_word_in_integers(rx_slice(v->in.at, first_end), word, v->size - second);
    return shorter ? second : v->size;
}

static rx_status recognise(rx_vectors *v, rx_error *err)
{
    rx_input_skip(&v->in, rx_input_past_blanks(&v->in, 0));
    size_t size = 0;
    while (rx_input_has(&v->in, size) && v->in.at[size] != '\n' && v->in.at[size] != '\r') size++;
    const char *at = v->in.at, *end = at + size;
    int64_t rows, columns;
    bool header = count_fields(at, size) == 2 && rx_parse_integer(&rows, next_field(&at, end)) &&
                  rx_parse_integer(&columns, next_field(&at, end)) && rows >= 0 && columns >= 0;
    v->size = header ? (size_t)columns : trailing_numbers(v->in.at, end);
    if (!header) v->size = size_by_two_rows(v, size);
    if (!v->size)
        rx_input_fail(&v->in, "this is not a file of word vectors: expected a word and its "
                              "numbers, or a header with the count of rows and their size");
    if (v->size > RX_MOST_VECTOR_SIZE)
        rx_input_fail(&v->in, "the vectors are larger than the limit of %d numbers",
                      RX_MOST_VECTOR_SIZE);
    if (header && v->in.status == RX_OK) {
        v->declared = (uint64_t)rows;
        rx_input_skip(&v->in, size);
        v->binary = v->in.size && *v->in.at == '\n' && is_binary(v);
    }
    if (!v->binary) rx_input_as_text(&v->in);
    return rx_input_status(&v->in, err);
}

rx_status rx_vectors_open(rx_vectors *v, const char *path, rx_error *err)
{
    *v = (rx_vectors){0};
    RX_TRY(rx_input_open(&v->in, path, RX_AS_BYTES, err));
    return recognise(v, err);
}

rx_status rx_vectors_open_memory(rx_vectors *v, rx_bytes bytes, const char *name, rx_error *err)
{
    *v = (rx_vectors){0};
    RX_TRY(rx_input_open_memory(&v->in, bytes, name, RX_AS_BYTES, err));
    return recognise(v, err);
}

static bool cut_binary_row(rx_vectors *v)
{
    rx_input *in = &v->in;
    rx_input_skip(in, rx_input_past_blanks(in, 0));
    size_t space = 0;
    while (rx_input_has(in, space) && in->at[space] != ' ') space++;
    if (!in->size) return false;
    v->values = space + 1;
    v->end = v->values + sizeof(float) * v->size;
    if (!rx_input_has(in, v->end - 1)) rx_input_cut_short(in);
    v->word = rx_slice(in->at, space);
    return in->status == RX_OK;
}

/* A word may hold spaces, so the numbers are counted from the end. */
static bool cut_text_row(rx_vectors *v)
{
    rx_input *in = &v->in;
    v->end = rx_input_next_line(in);
    if (!v->end || !rx_input_allows(in, v->end)) return false;
    const char *at = in->at, *end = at + v->end;
    size_t fields = count_fields(at, v->end), numbers = fields - 1;
    if (fields > v->size + 1) numbers = rx_max(trailing_numbers(at, end), v->size);
    if (numbers > v->size &&
        ends_word_in_integers(rx_slice(at, v->end), fields - numbers, numbers - v->size))
        numbers = v->size;
    if (fields == v->size && rx_is_blank(*at)) numbers = fields; /* the word is itself a space */
    if (numbers != v->size) {
        rx_input_fail(in, "a vector has %zu numbers, and should have %zu", numbers, v->size);
        return false;
    }
    const char *start = at;
    for (size_t i = 0; i < fields - numbers; i++) {
        rx_word field = next_field(&at, end);
        if (!i) start = field.text;
    }
    v->word = rx_slice(start, (size_t)(at - start));
    v->values = (size_t)(at - in->at);
    return in->status == RX_OK;
}

static rx_status compose_word(void *vectors, rx_error *err)
{
    (void)err;
    rx_vectors *v = vectors;
    v->word = rx_compose(rx_copy(v->word, &v->memory), &v->memory);
    return RX_OK;
}

rx_status rx_vectors_next(rx_vectors *v, rx_word *word, rx_error *err)
{
    *word = rx_word_of(NULL);
    for (;; v->skipped++) {
        RX_TRY(rx_input_status(&v->in, err));
        rx_input_skip(&v->in, v->end);
        v->end = 0;
        if (!(v->binary ? cut_binary_row(v) : cut_text_row(v))) return rx_input_status(&v->in, err);
        v->rows++;
        if (v->word.size && !rx_find_bad_byte(v->word.text, v->word.size)) break;
    }
    rx_arena_reset(&v->memory);
    RX_TRY(rx_guard(&v->memory, compose_word, v, err));
    *word = v->word;
    return RX_OK;
}

rx_status rx_vectors_values(rx_vectors *v, float *out, rx_error *err)
{
    const char *at = v->in.at + v->values, *end = v->in.at + v->end;
    if (v->binary) memcpy(out, at, sizeof *out * v->size);
    for (size_t i = 0; i < v->size; i++) {
        double number;
        if (!v->binary) out[i] = parse_number(&number, next_field(&at, end)) ? (float)number : NAN;
        if (isfinite(out[i])) continue;
        rx_input_fail(&v->in,
                      "value %zu of the vector for '%.*s' is not a finite number such as -0.25",
                      i + 1, rx_shown(v->word), v->word.text);
        break;
    }
    return rx_input_status(&v->in, err);
}

void rx_vectors_remark(const rx_vectors *v)
{
    const char *name = v->in.name.text;
    if (v->declared && v->declared != v->rows)
        rx_note("%s: its header says %" PRIu64 " rows, and it has %" PRIu64, name, v->declared,
                v->rows);
    if (v->skipped)
        rx_note("%s: skipped %" PRIu64 " of its words for being empty or not UTF-8", name,
                v->skipped);
}

void rx_vectors_close(rx_vectors *v)
{
    rx_input_close(&v->in);
    rx_arena_free(&v->memory);
}
