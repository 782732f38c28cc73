#include "shards/corpus/reader.h"

#include "base/guard.h"
#include "base/system.h"
#include "shards/corpus/document.h"
#include "shards/corpus/formats/format.h"
#include "shards/corpus/offsets.h"
#include "shards/text/text.h"
#include "shards/vectors/context.h"

#include <stdatomic.h>
#include <stdlib.h>

#define RX_OPTION_OWNER rx_reader_options
const rx_option rx_reader_option_table[] = {RX_READER_OPTIONS(RX_OPTION_ROW){0}};

/* What was adjusted on the way, for rx_reader_remark. Any thread adds to these. */
typedef struct {
    atomic_size_t units[RX_OFFSET_UNITS], aliases, moved, set_aside, left_out;
} adjustments;

struct rx_reader {
    /* Fixed once the reader is open, and all that rx_reader_parse looks at. */
    rx_layout layout;
    rx_reader_options options;
    rx_path name;
    rx_context context;
    adjustments *adjusted; /* points to `counts`, which may change where the rest may not */

    rx_input in;
    rx_json_stream json;
    rx_brat_files *brat; /* stands in for `in`, if not NULL */
    rx_brat_document document;
    rx_arena memory, visited;
    uint64_t sentences; /* cut so far */
    adjustments counts;
};

/* A record that has been read, and cut into its sentences if it is a document. */
struct rx_record_parts {
    rx_raw_record whole, *at;
    size_t count;
};

static rx_status create(rx_reader **out, const rx_reader_options *options, rx_error *err)
{
    rx_reader *r = *out = calloc(1, sizeof *r);
    if (!r) return RX_NO_MEMORY(err, "a reader");
    if (options) r->options = *options;
    r->adjusted = &r->counts;
    rx_bytes bytes = r->options.context_bytes;
    if (r->options.context)
        RX_TRY(bytes.data ? rx_context_open_memory(&r->context, bytes, r->options.context, err)
                          : rx_context_open(&r->context, r->options.context, err));
    r->layout.takes_raw_text = r->options.bare;
    r->layout.takes_answer_key = r->options.allow_answer_key;
    r->layout.needs_gold = r->options.keep_empty;
    RX_TRY(rx_fields_parse(&r->layout.fields, r->options.field, err));
    return r->options.format ? rx_layout_choose(&r->layout, r->options.format, err) : RX_OK;
}

static rx_status recognise(void *reader, rx_error *err)
{
    rx_reader *r = reader;
    rx_layout *l = &r->layout;
    if (r->brat) {
        l->format = &rx_format_brat;
        l->description = l->format->description;
        l->all_documents = true;
        return RX_OK;
    }
    r->name = r->in.name;
    if (l->format == &rx_format_brat)
        return RX_FAIL(err, RX_EINPUT,
                       "%s is not brat's: name an .ann file, or a folder or an archive of them",
                       r->name.text);
    rx_layout_recognise(l, &r->in, &r->memory);
    return rx_input_status(&r->in, err);
}

static rx_status finish_opening(rx_reader **out, rx_status s, rx_error *err)
{
    if (s == RX_OK) s = rx_guard(&(*out)->memory, recognise, *out, err);
    if (s != RX_OK) {
        rx_reader_close(*out);
        *out = NULL;
    }
    return s;
}

static rx_status open_path(rx_reader *r, const char *path, rx_error *err)
{
    r->name = rx_path_of("%s", path ? path : "");
    bool may_be_brat = path && (!r->layout.format || r->layout.format == &rx_format_brat);
    if (may_be_brat) RX_TRY(rx_brat_open(&r->brat, path, !r->options.bare, err));
    return r->brat ? RX_OK : rx_input_open(&r->in, path, RX_AS_TEXT, err);
}

rx_status rx_reader_open(rx_reader **out, const char *path, const rx_reader_options *options,
                         rx_error *err)
{
    rx_status s = create(out, options, err);
    if (s == RX_OK) s = open_path(*out, path, err);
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

/* Reads a record as far as its raw sentences. */
static void read_parts(rx_record_parts *parts, const rx_reader *r, const rx_record *record,
                       rx_arena *arena)
{
    rx_raw_record *whole = &parts->whole;
    *parts = (rx_record_parts){{.arena = arena}, whole, 1};
    if (r->brat)
        rx_read_brat(whole, &r->document);
    else
        rx_layout_read(&r->layout, whole, rx_slice(record->bytes, record->size));
    if (whole->left_out) return;
    rx_offset_findings found = rx_check_offsets(whole);
    if (found.unit) r->adjusted->units[found.unit]++;
    if (found.aliases) r->adjusted->aliases += found.aliases;
    if (found.moved) r->adjusted->moved += found.moved;
    if (whole->by_entity && !whole->scope.text)
        whole->scope =
            rx_word_of(rx_arena_printf(arena, "%s:%zu", r->name.text, (size_t)record->number));
    if (whole->is_document) parts->count = rx_cut_document(&parts->at, whole);
}

typedef struct {
    const rx_reader *reader;
    const rx_record *record;
    rx_arena *arena;
    rx_record_parts *parts;
    rx_sentence *sentences;
    size_t count;
} parsing;

static rx_status read_early(void *context, rx_error *err)
{
    (void)err;
    parsing *p = context;
    p->parts = RX_TAKE(p->arena, rx_record_parts, 1);
    read_parts(p->parts, p->reader, p->record, p->arena);
    return RX_OK;
}

static rx_status cut_record(rx_reader *r, rx_record *record, rx_arena *arena, rx_error *err)
{
    *record = (rx_record){.number = r->sentences + 1, .sentences = 1};
    if (r->brat) {
        RX_TRY(rx_brat_next(r->brat, &r->document, err));
        record->bytes = r->document.name.text ? "" : NULL;
        record->size = (size_t)r->document.text.size + r->document.annotations.size;
        record->line = r->document.number;
        return RX_OK;
    }
    size_t size = rx_layout_cut(&r->layout, &r->in, &r->json);
    if (!size) return rx_input_status(&r->in, err);
    rx_word copy = rx_layout_copy(&r->in, size, &r->json, arena);
    if (!copy.text) return RX_NO_MEMORY(err, "a record");
    record->bytes = copy.text;
    record->size = copy.size;
    record->line = r->in.line;
    rx_input_skip(&r->in, size);
    return RX_OK;
}

/* Sentences are numbered as they are cut, so what may be a document is read here already. */
rx_status rx_reader_next(rx_reader *r, rx_record *record, rx_arena *arena, rx_error *err)
{
    for (rx_arena mark = *arena;; rx_arena_rewind(arena, &mark), r->counts.left_out++) {
        RX_TRY(cut_record(r, record, arena, err));
        bool is_long = record->size > RX_LONGEST_PASSAGE && r->layout.has_documents;
        if (!record->bytes || (!r->layout.all_documents && !is_long)) break;
        parsing p = {r, record, .arena = arena};
        RX_TRY(rx_guard(arena, read_early, &p, err));
        record->parts = p.parts;
        record->sentences = p.parts->count;
        if (!p.parts->whole.left_out) break;
    }
    if (record->bytes)
        r->sentences += record->sentences;
    else if (r->context.sentences > r->sentences)
        return RX_FAIL(
            err, RX_EINPUT, "%s has contextual vectors for %zu sentences, and %s has %zu",
            r->context.name.text, r->context.sentences, r->name.text, (size_t)r->sentences);
    return RX_OK;
}

static void finish(rx_sentence *s, rx_raw_record *raw, const parsing *p, uint64_t number)
{
    const rx_reader *r = p->reader;
    bool may_be_empty =
        r->options.bare || (r->options.keep_empty && (raw->labelled || raw->all_pairs));
    if (!raw->n_mentions && !p->parts->whole.is_document && !may_be_empty)
        rx_reject(raw, RX_NO_ENTITIES);
    rx_raw_record_finish(s, raw);
    s->number = number;
    s->line = p->record->line;
    const char *misfit =
        r->options.context && !s->error ? rx_context_attach(&r->context, s, p->arena) : NULL;
    if (misfit) rx_sentence_reject(s, misfit);
}

static void append_set_aside(parsing *p, const rx_raw_facts *facts, size_t n_sentences)
{
    const rx_sentence *last = &p->sentences[n_sentences - 1];
    for (const rx_raw_fact *fact = facts->at; fact && fact < facts->at + facts->count; fact++) {
        rx_sentence *s = &p->sentences[p->count++];
        *s = rx_raw_fact_finish(fact, p->arena);
        s->id = rx_tidy(p->parts->whole.id, p->arena);
        s->scope = rx_tidy(p->parts->whole.scope, p->arena);
        s->number = last->number;
        s->line = last->line;
        s->unplaced = (uint32_t)(p->count - n_sentences);
    }
}

/* Adds a sentence for each relation that was set aside, where gold is wanted. */
static void add_set_aside(parsing *p, const rx_raw_record *raws)
{
    const rx_raw_record *whole = &p->parts->whole;
    size_t n = p->count, extra = whole->is_document ? whole->set_aside.count : 0;
    for (size_t i = 0; i < n; i++) extra += raws[i].set_aside.count;
    if (extra) p->reader->adjusted->set_aside += extra;
    if (!extra || !p->reader->options.keep_empty) return;
    p->sentences =
        memcpy(RX_TAKE(p->arena, rx_sentence, n + extra), p->sentences, n * sizeof *p->sentences);
    for (size_t i = 0; i < n; i++) append_set_aside(p, &raws[i].set_aside, n);
    if (whole->is_document) append_set_aside(p, &whole->set_aside, n);
}

static rx_status parse(void *context, rx_error *err)
{
    (void)err;
    parsing *p = context;
    const rx_reader *r = p->reader;
    rx_record_parts parts;
    if (!p->parts) read_parts(p->parts = &parts, r, p->record, p->arena);
    rx_raw_record *raws = p->parts->at, *whole = &p->parts->whole;
    p->count = p->record->sentences;
    if (p->parts->count != p->count)
        rx_reject(raws, "the record is a document, in a file of single sentences");

    /* Contextual vectors, like --format lines, are for sentences that the user has cut. */
    uint32_t *offsets = NULL;
    whole->arena = p->arena;
    if (whole->raw_text && whole->text.text && !whole->tokens.at && r->options.bare &&
        !r->options.whole_texts && !r->options.context &&
        !(r->options.format && r->layout.format == &rx_format_lines))
        p->count = rx_cut_raw_text(&raws, &offsets, whole);
    p->sentences = RX_TAKE(p->arena, rx_sentence, p->count);
    for (size_t i = 0; i < p->count; i++) {
        raws[i].arena = p->arena;
        finish(&p->sentences[i], &raws[i], p, p->record->number + (offsets ? 0 : i));
        if (!offsets || p->count == 1) continue;
        p->sentences[i].offset = offsets[i];
        p->sentences[i].whole_text = whole->text;
    }
    add_set_aside(p, raws);
    p->parts = NULL;
    return RX_OK;
}

rx_status rx_reader_parse(const rx_reader *reader, rx_sentence **sentences, size_t *count,
                          const rx_record *record, rx_arena *arena, rx_error *err)
{
    parsing p = {reader, record, arena, .parts = record->parts};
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

const char *rx_reader_layout(const rx_reader *reader)
{
    return reader->layout.description;
}

void rx_reader_remark(const rx_reader *r)
{
    const char *name = r->name.text;
    const adjustments *a = r->adjusted;
    if (r->layout.offsets_count_text)
        rx_note("%s: its offsets run past its tokens, so they were read as characters", name);
    if (r->layout.ends_differ)
        rx_note("%s: its spans do not end as their keys suggest, and were read as they show", name);
    if (r->layout.truth_varies)
        rx_note("%s: the labels TRUE and FALSE are spelt in several ways, read as these two", name);
    if (r->layout.ids_are_local)
        rx_note("%s: its entities' ids have unrelated names, so they were not used to form bags",
                name);
    for (size_t unit = 0; unit < RX_OFFSET_UNITS; unit++)
        if (a->units[unit])
            rx_note("%s: offsets were read as %s%s, as the entities show; records: %zu", name,
                    rx_unit_name(unit), rx_unit_ends(unit), a->units[unit]);
    if (a->moved)
        rx_note("%s: mentions moved a few characters, to their names: %zu", name, a->moved);
    if (a->aliases)
        rx_note("%s: names taken as aliases of the text at their offsets: %zu", name, a->aliases);
    if (a->left_out) rx_note("%s: records left out, as not accepted: %zu", name, a->left_out);
    if (a->set_aside && !r->options.keep_empty)
        rx_note("%s: relations set aside, as no sentence holds them: %zu", name, a->set_aside);
}

void rx_reader_close(rx_reader *reader)
{
    if (!reader) return;
    rx_input_close(&reader->in);
    rx_brat_close(reader->brat);
    rx_context_close(&reader->context);
    rx_arena_free(&reader->memory);
    rx_arena_free(&reader->visited);
    free(reader);
}
