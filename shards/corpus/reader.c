#include "shards/corpus/reader.h"

#include "base/guard.h"
#include "shards/corpus/formats/format.h"
#include "shards/io/json_stream.h"
#include "shards/text/text.h"
#include "shards/vectors/context.h"

#include <stdlib.h>
#include <strings.h>

#define RX_OPTION_OWNER rx_reader_options
const rx_option rx_reader_option_table[] = {RX_READER_OPTIONS(RX_OPTION_ROW){0}};

#define FORMAT_ROW(name) &rx_format_##name,
#define FORMAT_NAME(name) " " #name
static const rx_format *const formats[] = {RX_FORMATS(FORMAT_ROW) NULL};

#define NEEDS_TAGGER "raw text can be read only with a tagger"

/* How far into a file its format must show. */
enum { MOST_TITLE_LINES = 32, LONGEST_GLIMPSE = 1 << 20 };

struct rx_reader {
    /* Fixed once the reader is open, and all that rx_reader_parse looks at. */
    const rx_format *format; /* NULL for JSON, unless the user chose */
    const void *header;
    rx_reader_options options;
    rx_path name;
    rx_context context;

    rx_input in;
    rx_json_stream json;
    rx_arena memory, visited;
    uint64_t sentences;                          /* cut so far */
    enum { UNSEEN, SENTENCES, DOCUMENTS } holds; /* what a JSON record is here */
};

static bool is_text(const rx_reader *r)
{
    return r->format && r->format->read_text;
}

/* A copy to work on. Bytes that are not text reject the raw record, and are blanked out so that the
 * record's gold can still be read. */
static char *checked_copy(rx_raw_record *d, const char *bytes, size_t size)
{
    char *copy = rx_arena_text(d->arena, bytes, size);
    const char *bad = rx_find_bad_byte(copy, size);
    if (!bad) return copy;
    rx_reject(d, RX_NOT_UTF8, (uint8_t)*bad);
    for (size_t i = (size_t)(bad - copy); i < size; i++)
        if (!copy[i] || copy[i] & 0x80) copy[i] = '?';
    return copy;
}

/* Parses a JSON record and finds its format; failing that, rejects the raw record and returns NULL.
 */
static const rx_format *identify(const rx_reader *r, rx_raw_record *d, const rx_value **value,
                                 const char *bytes, size_t size)
{
    const char *problem = "the record is not a JSON object";
    *value = rx_value_parse(checked_copy(d, bytes, size), size, &problem, d->arena);
    if (!rx_is(*value, RX_OBJECT)) {
        rx_reject(d, "%s", problem);
        return NULL;
    }
    if (r->format) return r->format;
    for (size_t i = 0; formats[i]; i++)
        if (formats[i]->fits && formats[i]->fits(*value)) return formats[i];
    if (r->options.bare) return &rx_format_bare;
    rx_field_sentence(d, *value);
    if (d->text.text || d->tokens.at) rx_reject_bare(d);
    rx_reject(d, "the record has the keys of no known format: expected 'text', 'h' and 't'");
    return NULL;
}

static bool starts_with_ids(const char *line)
{
    for (int field = 0; field < 2; field++) {
        line += strspn(line, " ");
        size_t size = strcspn(line, " ");
        if (strcspn(line, "0123456789") >= size) return false;
        line += size;
    }
    return true;
}

/* Whether a format may claim a file by this line. Where raw text is allowed, a sentence can pass
 * for a row of THUNLP's, and a lone word for a header. */
static bool may_claim(const rx_reader *r, const rx_format *f, const char *line, bool is_first)
{
    if (f == &rx_format_texts && !r->options.bare) return false;
    if (r->format) return strcmp(f->name, r->format->name) == 0;
    if (f == &rx_format_texts) return is_first || strpbrk(line, "\t,;|");
    return f != &rx_format_thunlp || !r->options.bare || strchr(line, '\t') ||
           strstr(line, "###END###") || (is_first && starts_with_ids(line));
}

/* Tries the line at `start` as the first of each text format. */
static bool starts_text(rx_reader *r, size_t start, size_t end, bool is_first)
{
    static const rx_format *const tried[] = {RX_FORMATS(FORMAT_ROW) & rx_format_texts, NULL};
    rx_raw_record d = {.arena = &r->memory};
    rx_word line = rx_slice(checked_copy(&d, r->in.at + start, end - start), end - start);
    for (size_t i = 0; tried[i]; i++) {
        const rx_format *f = tried[i];
        if (!f->starts || !may_claim(r, f, line.text, is_first)) continue;
        rx_line_role role = f->starts(line, &r->header, d.arena);
        if (role == RX_FOREIGN_LINE) continue;
        r->format = f;
        if (role == RX_HEADER_LINE) rx_input_skip(&r->in, end);
        return true;
    }
    rx_arena_reset(&r->memory);
    return false;
}

static rx_status start_json(rx_reader *r)
{
    size_t offset, size = rx_json_stream_first_inner(&r->in, &offset);
    if (!size) return RX_OK;
    rx_reader any = {0};
    rx_raw_record d = {.arena = &r->memory};
    const rx_value *inner;
    r->json.grouped = identify(&any, &d, &inner, r->in.at + offset, size) &&
                      (rx_either(inner, "token", "tokens") || rx_member(inner, "sentences") ||
                       rx_either(inner, "text", "sentence"));
    rx_arena_free(&r->memory);
    return RX_OK;
}

/* The end of the line, or of as much of it as recognising needs: a JSON file may be one line. */
static size_t glimpse(rx_input *in, size_t start)
{
    size_t end = start;
    while (end - start < LONGEST_GLIMPSE && rx_input_has(in, end) && in->at[end] != '\n') end++;
    return end;
}

/* Prose may open with a bracket too, but a word then follows it. */
static bool starts_json(const rx_reader *r, rx_word line, bool is_first)
{
    if (!r->options.bare) return rx_json_stream_starts(line);
    if (!is_first) return line.size > 1 && memcmp(line.text, "{\"", 2) == 0;
    size_t brackets = 0, i = 0;
    for (; i < line.size && (strchr("[{", line.text[i]) || rx_is_blank(line.text[i])); i++)
        brackets += !rx_is_blank(line.text[i]);
    return brackets && (i == line.size || strchr("\"']}", line.text[i]));
}

/* What no format claims is raw text, unless it has columns whose meaning is unknown. */
static rx_status start_lines(rx_reader *r, rx_error *err)
{
    size_t size = rx_input_next_line(&r->in);
    while (size && rx_is_blank(r->in.at[size - 1])) size--;
    size_t start = rx_input_past_blanks(&r->in, 0);
    if (start < size && memchr(r->in.at + start, '\t', size - start))
        rx_input_fail(&r->in, "the line has a tab: a table needs a header that names its 'text' "
                              "column, and --format lines takes each whole line as a sentence");
    r->format = &rx_format_lines;
    return rx_input_status(&r->in, err);
}

/* Whether another whole line has arrived. Raw text is answered without waiting for more. */
static bool has_line_after(const rx_input *in, size_t at)
{
    while (at < in->size && rx_is_blank(in->at[at])) at++;
    return memchr(in->at + at, '\n', in->size - at);
}

static rx_status recognise(void *reader, rx_error *err)
{
    rx_reader *r = reader;
    rx_input *in = &r->in;
    if (r->format && !is_text(r)) return start_json(r);
    if (r->format == &rx_format_lines) return RX_OK;
    bool may_be_raw = !r->format && r->options.bare;
    size_t end = 0;
    for (int lines = 0; lines < MOST_TITLE_LINES; lines++) {
        if (lines && may_be_raw && in->is_pipe && !has_line_after(in, end)) break;
        size_t start = rx_input_past_blanks(in, end);
        if (start == in->size && !lines) return rx_input_status(in, err);
        if (start == in->size) break;
        while (start > end && in->at[start - 1] != '\n') start--;
        end = glimpse(in, start);
        if (!r->format && starts_json(r, rx_slice(in->at + start, end - start), !lines))
            return start_json(r);
        if (!memchr(in->at + start, '\0', end - start) && starts_text(r, start, end, !lines))
            return RX_OK;
        end = rx_input_line_end(in, end);
    }
    RX_TRY(rx_input_status(in, err));
    if (may_be_raw && !memchr(in->at, '\0', rx_input_line_end(in, 0))) return start_lines(r, err);
    const char *bad = rx_find_bad_byte(in->at, end);
    if (!r->format && !bad && r->options.allow_answer_key) r->format = &rx_format_labels;
    if (r->format && r->format->cut(in, NULL)) return RX_OK;
    if (bad) {
        rx_input_skip(in, (size_t)(bad - in->at));
        rx_input_fail(in, RX_NOT_UTF8, (uint8_t)*bad);
    }
    rx_input_fail(in, "the format is not recognised: a table needs a header that names its "
                      "sentence, head and tail columns, " NEEDS_TAGGER
                      ", and the formats are" RX_FORMATS(FORMAT_NAME));
    return rx_input_status(in, err);
}

static rx_status create(rx_reader **out, const rx_reader_options *options, rx_error *err)
{
    rx_reader *r = *out = calloc(1, sizeof *r);
    if (!r) return RX_NO_MEMORY(err, "a reader");
    if (options) r->options = *options;
    rx_bytes bytes = r->options.context_bytes;
    if (r->options.context)
        RX_TRY(bytes.data ? rx_context_open_memory(&r->context, bytes, r->options.context, err)
                          : rx_context_open(&r->context, r->options.context, err));
    if (!options || !options->format) return RX_OK;
    if (strcasecmp(options->format, rx_format_lines.name) == 0) {
        r->format = &rx_format_lines;
        return options->bare ? RX_OK : RX_FAIL(err, RX_EINPUT, NEEDS_TAGGER);
    }
    for (size_t i = 0; formats[i]; i++)
        if (strcasecmp(options->format, formats[i]->name) == 0) r->format = formats[i];
    if (r->format) return RX_OK;
    return RX_FAIL(err, RX_EINPUT, "unknown format '%s'; the formats are" RX_FORMATS(FORMAT_NAME),
                   options->format);
}

static rx_status finish_opening(rx_reader **out, rx_status s, rx_error *err)
{
    if (s == RX_OK) {
        (*out)->name = (*out)->in.name;
        s = rx_guard(&(*out)->memory, recognise, *out, err);
    }
    if (s != RX_OK) {
        rx_reader_close(*out);
        *out = NULL;
    }
    return s;
}

rx_status rx_reader_open(rx_reader **out, const char *path, const rx_reader_options *options,
                         rx_error *err)
{
    rx_status s = create(out, options, err);
    if (s == RX_OK) s = rx_input_open(&(*out)->in, path, RX_AS_TEXT, err);
    return finish_opening(out, s, err);
}

rx_status rx_reader_open_memory(rx_reader **out, const void *bytes, size_t size, const char *name,
                                const rx_reader_options *options, rx_error *err)
{
    rx_status s = create(out, options, err);
    if (s == RX_OK)
        s = rx_input_open_memory(&(*out)->in, (rx_bytes){bytes, size}, name, RX_AS_TEXT, err);
    return finish_opening(out, s, err);
}

const char *rx_reader_name(const rx_reader *reader)
{
    return reader->name.text;
}

bool rx_reader_may_wait(rx_reader *reader)
{
    return rx_input_may_wait(&reader->in);
}

typedef struct {
    const rx_reader *reader;
    const rx_record *record;
    rx_arena *arena;
    const rx_format *format;
    rx_sentence *sentences;
    size_t count;
} parsing;

static size_t sentences_in(const rx_format *format, const rx_value *value)
{
    return format && format->count ? rx_max(format->count(value), 1) : 1;
}

static rx_status count_sentences(void *context, rx_error *err)
{
    (void)err;
    parsing *p = context;
    const rx_value *value;
    p->format = identify(p->reader, &(rx_raw_record){.arena = p->arena}, &value, p->record->bytes,
                         p->record->size);
    p->count = sentences_in(p->format, value);
    return RX_OK;
}

/* Sentences are numbered as they are cut, so a file of documents is parsed here too. */
static rx_status number_sentences(rx_reader *r, rx_record *record, rx_arena *arena, rx_error *err)
{
    parsing p = {r, record, arena, .count = 1};
    if (!is_text(r) && r->holds != SENTENCES) {
        rx_arena mark = *arena;
        RX_TRY(rx_guard(arena, count_sentences, &p, err));
        rx_arena_rewind(arena, &mark);
        if (p.format && r->holds == UNSEEN) r->holds = p.format->count ? DOCUMENTS : SENTENCES;
    }
    record->number = r->sentences + 1;
    record->sentences = p.count;
    r->sentences += p.count;
    return RX_OK;
}

rx_status rx_reader_next(rx_reader *r, rx_record *record, rx_arena *arena, rx_error *err)
{
    *record = (rx_record){0};
    rx_input *in = &r->in;
    size_t size = is_text(r) ? r->format->cut(in, r->header) : rx_json_stream_cut(&r->json, in);
    if (!size && in->status == RX_OK && r->context.sentences > r->sentences)
        return RX_FAIL(
            err, RX_EINPUT, "%s has contextual vectors for %zu sentences, and %s has %zu",
            r->context.name.text, r->context.sentences, r->name.text, (size_t)r->sentences);
    if (!rx_input_allows(in, size) || !size || in->status != RX_OK) return rx_input_status(in, err);

    /* A record under a key takes that key along, as a first member named "group". */
    char *bytes =
        *r->json.group && *in->at == '{'
            ? rx_arena_printf(arena, "{\"group\":%s,%.*s", r->json.group, (int)size - 1, in->at + 1)
            : rx_arena_text(arena, in->at, size);
    if (!bytes) return RX_NO_MEMORY(err, "a record");
    *record = (rx_record){
        .bytes = bytes, .size = *r->json.group ? strlen(bytes) : size, .line = in->line};
    rx_input_skip(in, size);
    return number_sentences(r, record, arena, err);
}

static rx_status parse(void *context, rx_error *err)
{
    (void)err;
    parsing *p = context;
    const rx_reader *r = p->reader;
    const rx_record *record = p->record;
    rx_raw_record first = {.arena = p->arena};
    const rx_value *value = NULL;
    const rx_format *json = NULL;
    if (is_text(r)) {
        rx_word text = rx_slice(checked_copy(&first, record->bytes, record->size), record->size);
        r->format->read_text(&first, text, r->header);
    } else {
        json = identify(r, &first, &value, record->bytes, record->size);
    }
    p->count = rx_max(record->sentences, 1);
    if (sentences_in(json, value) != p->count)
        rx_reject(&first, "the record is a document, in a file of single sentences");

    p->sentences = RX_TAKE(p->arena, rx_sentence, p->count);
    for (size_t i = 0; i < p->count; i++) {
        rx_raw_record raw = first;
        raw.part = i;
        if (json) json->read(&raw, value);
        first.tokens_before = raw.tokens_before;
        bool in_document = json && json->count;
        if (!raw.n_mentions && !in_document && !r->options.bare &&
            !(raw.labelled && r->options.keep_empty))
            rx_reject_bare(&raw);
        rx_sentence *s = &p->sentences[i];
        rx_raw_record_finish(s, &raw);
        s->number = record->number + i;
        s->line = record->line;
        const char *misfit =
            r->options.context && !s->error ? rx_context_attach(&r->context, s, p->arena) : NULL;
        if (misfit) rx_sentence_reject(s, misfit);
    }
    return RX_OK;
}

rx_status rx_reader_parse(const rx_reader *reader, rx_sentence **sentences, size_t *count,
                          const rx_record *record, rx_arena *arena, rx_error *err)
{
    parsing p = {reader, record, arena, .count = 0};
    RX_TRY(rx_guard(arena, parse, &p, err));
    *sentences = p.sentences;
    *count = p.count;
    return RX_OK;
}

rx_status rx_reader_each(rx_reader *r, size_t records,
                         rx_status (*visit)(void *context, const rx_sentence *, rx_error *),
                         void *context, rx_error *err)
{
    while (records--) {
        rx_record record;
        rx_sentence *sentences;
        size_t count;
        rx_arena_reset(&r->visited);
        RX_TRY(rx_reader_next(r, &record, &r->visited, err));
        if (!record.bytes) break;
        RX_TRY(rx_reader_parse(r, &sentences, &count, &record, &r->visited, err));
        for (size_t i = 0; i < count; i++) RX_TRY(visit(context, &sentences[i], err));
    }
    return RX_OK;
}

void rx_reader_close(rx_reader *reader)
{
    if (!reader) return;
    rx_input_close(&reader->in);
    rx_context_close(&reader->context);
    rx_arena_free(&reader->memory);
    rx_arena_free(&reader->visited);
    free(reader);
}
