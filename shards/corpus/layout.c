#include "shards/corpus/layout.h"

#include "shards/corpus/formats/format.h"
#include "shards/corpus/shapes.h"
#include "shards/corpus/survey.h"
#include "shards/text/text.h"

#include <strings.h>

/* The names that --format takes. */
// clang-format off
#define NAMES(X) \
    X(opennre, json, RX_ONE_PAIR) X(tacred, json, RX_ONE_PAIR) X(fewrel, json, RX_ONE_PAIR) \
    X(old_opennre, json, RX_ONE_PAIR) X(casrel, json, RX_TRIPLES) X(wikidata, json, RX_TRIPLES) \
    X(spert, json, RX_MENTIONS) X(dygie, json, RX_MENTIONS) X(docred, json, RX_ANY_SHAPE) \
    X(label_studio, json, RX_ANY_SHAPE) X(csv, table, RX_ANY_SHAPE) \
    X(semeval, semeval, RX_ANY_SHAPE) X(thunlp, thunlp, RX_ANY_SHAPE) X(brat, brat, RX_ANY_SHAPE) \
    X(webanno, webanno, RX_ANY_SHAPE) X(pubtator, pubtator, RX_ANY_SHAPE) X(bio, bio, RX_ANY_SHAPE)
// clang-format on
#define NAME_ROW(name, format, shape) {#name, &rx_format_##format, shape},
#define NAME_TEXT(name, format, shape) " " #name

static const struct {
    const char *name;
    const rx_format *format;
    rx_shape shape;
} names[] = {NAMES(NAME_ROW){"lines", &rx_format_lines, RX_ANY_SHAPE}};

/* In the order in which they are shown each of a file's first lines. */
static const rx_format *const tried[] = {
    &rx_format_json,    &rx_format_webanno, &rx_format_pubtator, &rx_format_table,
    &rx_format_semeval, &rx_format_thunlp,  &rx_format_bio,      NULL,
};

#define NEEDS_TAGGER "raw text can be read only with a tagger"

enum { MOST_TITLE_LINES = 32 };

rx_status rx_layout_choose(rx_layout *l, const char *name, rx_error *err)
{
    for (size_t i = 0; i < RX_COUNT(names); i++)
        if (strcasecmp(name, names[i].name) == 0) {
            l->format = names[i].format;
            l->shape = names[i].shape;
        }
    if (!l->format)
        return RX_FAIL(err, RX_EINPUT, "unknown format '%s'; the formats are" NAMES(NAME_TEXT),
                       name);
    if (l->format == &rx_format_lines && !l->takes_raw_text)
        return RX_FAIL(err, RX_EINPUT, NEEDS_TAGGER);
    return RX_OK;
}

rx_word rx_checked_copy(rx_raw_record *raw, rx_word bytes)
{
    char *copy = rx_arena_text(raw->arena, bytes.text, bytes.size);
    const char *bad = rx_find_bad_byte(copy, bytes.size);
    if (bad) rx_reject(raw, RX_NOT_UTF8, (uint8_t)*bad);
    for (size_t i = bad ? (size_t)(bad - copy) : bytes.size; i < bytes.size; i++)
        if (!copy[i] || copy[i] & 0x80) copy[i] = '?';
    return rx_slice(copy, bytes.size);
}

/* Shows each format the sample from this line on, and says whether one took it. */
static bool is_claimed(rx_layout *l, rx_input *in, rx_opening opening, size_t start)
{
    rx_word line = rx_take_line(&(rx_word){opening.text.text, opening.text.size, RX_NO_ID});
    for (size_t i = 0; tried[i] && !memchr(in->at + start, '\0', line.size); i++) {
        if (l->format && l->format != tried[i]) continue;
        rx_line_role role = tried[i]->starts(&opening, l);
        if (role == RX_FOREIGN_LINE) continue;
        l->format = tried[i];
        if (role == RX_HEADER_LINE) rx_input_skip(in, rx_input_line_end(in, start));
        return true;
    }
    return false;
}

/* What no format claims is raw text, unless it has columns whose meaning is unknown. */
static void take_as_lines(rx_layout *l, rx_input *in)
{
    size_t size = rx_input_next_line(in);
    rx_word line = rx_trim(rx_slice(in->at, rx_find_bad_byte(in->at, size) ? 0 : size));
    if (memchr(line.text, '\t', line.size))
        rx_input_fail(in, "the line has a tab: a table needs a header that names its 'text' "
                          "column, and --format lines takes each whole line as a sentence");
    l->format = &rx_format_lines;
}

static void take_as_answer_key(rx_layout *l, rx_input *in, rx_opening opening)
{
    l->format = &rx_format_labels;
    if (l->format->starts(&opening, l) == RX_HEADER_LINE)
        rx_input_skip(in, rx_input_line_end(in, 0));
}

static void refuse(const rx_layout *l, rx_input *in, rx_word sample, size_t seen, rx_arena *arena)
{
    rx_input_line_end(in, 0); /* a line past the limit is the first thing to report */
    const char *bad = rx_find_bad_byte(in->at, seen);
    if (bad) {
        rx_input_skip(in, (size_t)(bad - in->at));
        rx_input_fail(in, RX_NOT_UTF8, (uint8_t)*bad);
    }
    const char *lack = rx_table_lack(rx_slice(sample.text, seen), &l->fields, arena);
    if (lack) rx_input_fail(in, "the table needs its sentence, head and tail columns: %s", lack);
    rx_input_fail(in, "the format is not recognised: a table needs a header that names its "
                      "sentence, head and tail columns, " NEEDS_TAGGER
                      ", and the formats are" NAMES(NAME_TEXT));
}

static void find_format(rx_layout *l, rx_input *in, rx_arena *arena)
{
    rx_input_skip_blank_lines(in);
    if (!in->size) return;
    bool may_be_raw = !l->format && l->takes_raw_text;
    rx_word sample = {0};
    size_t start = 0;
    for (size_t lines = 0; lines < MOST_TITLE_LINES; lines++) {
        /* Raw text from a pipe is answered without waiting for more. */
        if (!lines || (start >= sample.size && !may_be_raw)) {
            rx_input view = rx_input_sample(in, start, l->needs_gold);
            sample =
                rx_checked_copy(&(rx_raw_record){.arena = arena}, rx_slice(view.at, view.size));
        }
        if (start >= sample.size) break;
        rx_word rest = rx_slice(sample.text + start, sample.size - start);
        if (is_claimed(l, in, (rx_opening){rest, !lines, in->is_pipe && !l->needs_gold, arena},
                       start))
            return;
        rx_take_line(&rest);
        for (rx_word next = rest; next.size && !rx_trim(rx_take_line(&next)).size;) rest = next;
        start = sample.size - rest.size;
    }
    size_t seen = rx_min(start, sample.size);
    if (in->status != RX_OK || (l->format && l->format != &rx_format_table)) return;
    if (may_be_raw && !memchr(in->at, '\0', rx_input_line_end(in, 0)))
        take_as_lines(l, in);
    else if (!l->format && l->takes_answer_key && !rx_find_bad_byte(in->at, seen))
        take_as_answer_key(l, in, (rx_opening){sample, true, false, arena});
    else
        refuse(l, in, sample, seen, arena);
}

void rx_layout_recognise(rx_layout *l, rx_input *in, rx_arena *arena)
{
    if (!l->format || (l->format->starts && l->format != &rx_format_json))
        find_format(l, in, arena);
    if (!l->format || (l->format == &rx_format_table && !l->header)) l->format = &rx_format_json;
    if (l->format == &rx_format_json) l->is_grouped = rx_json_is_grouped(in, l, arena);
    if (!l->description) l->description = l->format->description;
    if (in->status == RX_OK) rx_survey(l, in, arena);
}

size_t rx_layout_cut(const rx_layout *l, rx_input *in, rx_json_stream *json)
{
    json->grouped = l->is_grouped;
    size_t size = l->format->cut ? l->format->cut(in, l->header) : rx_json_stream_cut(json, in);
    return rx_input_allows(in, size) && in->status == RX_OK ? size : 0;
}

rx_word rx_layout_copy(const rx_input *in, size_t size, const rx_json_stream *json, rx_arena *arena)
{
    /* A record under a key takes that key along, as a first member named "group". */
    if (*json->group && *in->at == '{')
        return rx_word_of(
            rx_arena_printf(arena, "{\"group\":%s,%.*s", json->group, (int)size - 1, in->at + 1));
    return rx_slice(rx_arena_text(arena, in->at, size), size);
}

void rx_layout_read(const rx_layout *l, rx_raw_record *raw, rx_word record)
{
    rx_raw_record_reserve(raw, 2, 1);
    l->format->read(raw, rx_checked_copy(raw, record), l);
    raw->no_aliases = l->offsets_are_unsound;
    for (size_t i = 0; l->truth_varies && i < raw->n_links; i++)
        raw->links[i].label = rx_plain_truth(raw->links[i].label);
    for (size_t i = 0; l->ids_are_local && i < raw->n_mentions; i++)
        raw->mentions[i].entity = rx_word_of(NULL);
}
