#include "shards/corpus/marks.h"

#include "shards/text/text.h"

#include <strings.h>

/* The marks that open and close the head, and then the tail. Case does not matter. */
static const char *const styles[][4] = {
    {"<e1>", "</e1>", "<e2>", "</e2>"},
    {"[E1]", "[/E1]", "[E2]", "[/E2]"},
    {"[E11]", "[E12]", "[E21]", "[E22]"},
    {"<subj>", "</subj>", "<obj>", "</obj>"},
    {"[SUBJ]", "[/SUBJ]", "[OBJ]", "[/OBJ]"},
    {"<h>", "</h>", "<t>", "</t>"},
    {"<<", ">>", "[[", "]]"},
};
enum { SIGNS = RX_COUNT(styles) - 1, LONGEST_PLACEHOLDER = 40 };

/* Which of the style's four marks starts here, or -1. */
static int mark_at(size_t style, const char *at, const char *end)
{
    for (int i = 0; i < 4; i++) {
        const char *mark = styles[style][i];
        if (*at == *mark && (size_t)(end - at) >= strlen(mark) &&
            strncasecmp(at, mark, strlen(mark)) == 0)
            return i;
    }
    return -1;
}

static const char *find_tag(rx_word text, size_t *style)
{
    if (!text.size || (!memchr(text.text, '<', text.size) && !memchr(text.text, '[', text.size)))
        return NULL;
    for (const char *at = text.text, *end = at + text.size; at < end; at++)
        for (*style = 0; (*at == '<' || *at == '[') && *style < SIGNS; ++*style)
            if (mark_at(*style, at, end) >= 0) return at;
    return NULL;
}

const char *rx_first_tag(rx_word text)
{
    return find_tag(text, &(size_t){0});
}

static bool has_signs(rx_word text)
{
    for (int i = 0; i < 4; i++)
        if (!text.size || !memmem(text.text, text.size, styles[SIGNS][i], 2)) return false;
    return true;
}

/* The bytes of the two entities' placeholders. One such as @CHEM-GENE$ stands for both. */
static bool find_placeholders(rx_span spans[2], rx_word text)
{
    size_t count = 0;
    for (uint32_t at = 0; at < text.size; at++) {
        if (text.text[at] != '@') continue;
        uint32_t end = at + 1;
        while (end < text.size && end - at < LONGEST_PLACEHOLDER && text.text[end] &&
               ((uint8_t)(text.text[end] - 'A') < 26 || strchr("-_0123456789", text.text[end])))
            end++;
        if (end - at < 3 || end == text.size || text.text[end] != '$') continue;
        if (count == 2) return false;
        spans[1] = (rx_span){at, end + 1};
        if (!count++) spans[0] = spans[1];
    }
    return count == 2 ||
           (count && memchr(text.text + spans->begin, '-', spans->end - spans->begin));
}

bool rx_has_marks(rx_word text)
{
    return rx_first_tag(text) || has_signs(text) || find_placeholders((rx_span[2]){0}, text);
}

/* Chemical names have "[[" too. SciBERT's signs differ from those by a space on their inner side.
 */
static bool is_sign(int mark, const char *at, rx_word text, const size_t seen[4], bool spaced)
{
    bool closes = mark % 2;
    if (seen[mark] || (closes && !seen[mark - 1])) return false;
    return !spaced || (closes ? at[-1] == ' ' : at + 2 < text.text + text.size && at[2] == ' ');
}

static void strip_marks(rx_span spans[2], rx_raw_record *raw, size_t style)
{
    char *text = RX_TAKE(raw->arena, char, raw->text.size + 1), *out = text;
    size_t seen[4] = {0};
    bool spaced = style == SIGNS && memmem(raw->text.text, raw->text.size, "<< ", 3) &&
                  memmem(raw->text.text, raw->text.size, "[[ ", 3);
    for (const char *at = raw->text.text, *end = at + raw->text.size; at < end;) {
        int mark = mark_at(style, at, end);
        if (style == SIGNS && mark >= 0 && !is_sign(mark, at, raw->text, seen, spaced)) mark = -1;
        if (mark < 0) {
            *out++ = *at++;
            continue;
        }
        *(mark % 2 ? &spans[mark / 2].end : &spans[mark / 2].begin) = (uint32_t)(out - text);
        seen[mark]++;
        at += strlen(styles[style][mark]);
    }
    *out = '\0';
    raw->text = rx_slice(text, (size_t)(out - text));
    const char *const *marks = styles[style];
    if (seen[0] != 1 || seen[1] != 1 || seen[2] != 1 || seen[3] != 1)
        rx_reject(raw, "the sentence needs each of %s, %s, %s and %s once", marks[0], marks[1],
                  marks[2], marks[3]);
}

void rx_read_marks(rx_raw_record *raw, rx_raw_mention pair[2])
{
    rx_span spans[2] = {0};
    size_t style = 0;
    bool has_tags = find_tag(raw->text, &style), has_types = false;
    if (has_tags || has_signs(raw->text))
        strip_marks(spans, raw, has_tags ? style : SIGNS);
    else if (!(has_types = find_placeholders(spans, raw->text)))
        rx_reject(raw, RX_NO_ENTITIES);
    for (size_t i = 0; i < 2 && !raw->error; i++) {
        const char *text = raw->text.text;
        rx_word inner =
            rx_slice(text + spans[i].begin, rx_max(spans[i].end, spans[i].begin) - spans[i].begin);
        inner = rx_trim(inner);
        pair[i] = (rx_raw_mention){.entity = pair[i].entity, .type = pair[i].type, .placed = true};
        pair[i].begin = (int64_t)rx_code_points(text, (size_t)(inner.text - text));
        pair[i].end = pair[i].begin + (int64_t)rx_code_points(inner.text, inner.size);
        if (has_types && !pair[i].type.size)
            pair[i].type = rx_slice(inner.text + 1, inner.size - 2);
    }
}
