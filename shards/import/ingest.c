/* Reads a file into the sorter. While the threads parse one batch of records, one of them stores
 * the batch before and cuts the batch after. New strings get their codes in input order. */
#include "base/system.h"
#include "shards/import/job.h"

#include <inttypes.h>
#include <omp.h>
#include <stdlib.h>

enum { BATCH_RECORDS = 512, BATCH_BYTES = 256 << 10 };
enum { NOTED_REJECTIONS = 3, HOPELESS_REJECTIONS = 50000 };

typedef struct {
    rx_sort_item *at;
    size_t count;
} item_list;

typedef struct {
    rx_record record;
    rx_sentence *sentences;
    item_list *items; /* by sentence */
    size_t count;
    bool has_new_strings;
} entry;

typedef struct {
    entry entries[BATCH_RECORDS];
    size_t count;
    rx_arena records;
} batch;

typedef struct {
    _Alignas(64) rx_arena arenas[2]; /* one for each batch */
    rx_status status;
    rx_error error;
} worker;

typedef struct {
    rx_import_job *job;
    rx_split split;
    rx_reader *reader;
    uint32_t file;    /* in job->file_names */
    uint64_t earlier; /* records in the split's earlier files */
    uint64_t records, rejected;
    rx_table causes;
    RX_ARRAY(uint64_t) cause_counts;
    batch batches[2];
    worker *workers;
    size_t threads;
} ingestion;

static rx_status cut_batch(ingestion *in, batch *b, rx_error *err)
{
    rx_arena_reset(&b->records);
    b->count = 0;
    for (size_t bytes = 0; b->count < BATCH_RECORDS && bytes < BATCH_BYTES; b->count++) {
        rx_record *record = &b->entries[b->count].record;
        RX_TRY(rx_reader_next(in->reader, record, &b->records, err));
        if (!record->bytes) break;
        bytes += record->size;
    }
    return RX_OK;
}

/* Gives words their codes: those that the table has, or with `err` all, adding the rest. */
typedef struct {
    rx_strings *strings;
    rx_error *err;
    rx_status status;
    bool missed;
} coder;

static void code_words(coder *c, rx_table_kind kind, rx_word *words, size_t n)
{
    for (size_t i = 0; words && i < n; i++) {
        rx_word *word = &words[i];
        if (!word->text || word->id != RX_NO_ID) continue;
        if (!c->err)
            word->id = rx_table_find(&c->strings[kind].table, word->text, word->size);
        else if (c->status == RX_OK)
            c->status = rx_strings_add(&c->strings[kind], word, c->err);
        c->missed |= word->id == RX_NO_ID;
    }
}

static void code_entry(coder *c, entry *e)
{
    for (rx_sentence *s = e->sentences; s < e->sentences + e->count; s++) {
        if (!c->err) rx_table_prefetch(&c->strings[RX_WORDS].table, s->tokens, s->n_tokens);
        code_words(c, RX_WORDS, s->tokens, s->n_tokens);
        code_words(c, RX_TAGS, s->pos, s->n_tokens);
        code_words(c, RX_TAGS, s->ner, s->n_tokens);
        for (size_t m = 0; m < s->n_mentions; m++) code_words(c, RX_TAGS, &s->mentions[m].type, 1);
        for (size_t p = 0; p < s->n_pairs; p++)
            for (size_t l = 0; l < s->pairs[p].n_labels; l++)
                code_words(c, RX_LABELS, &s->pairs[p].labels[l].name, 1);
    }
}

static rx_status parse_entry(const ingestion *in, entry *e, rx_arena *arena, rx_error *err)
{
    e->count = 0;
    RX_TRY(rx_reader_parse(in->reader, &e->sentences, &e->count, &e->record, arena, err));
    for (rx_sentence *s = e->sentences; s < e->sentences + e->count; s++) {
        s->number += in->earlier;
        rx_import_undirect(in->job, s);
    }
    coder c = {.strings = in->job->strings};
    code_entry(&c, e);
    e->has_new_strings = c.missed;
    return RX_OK;
}

static rx_status pack_entry(const ingestion *in, entry *e, rx_arena *arena, rx_error *err)
{
    e->items = RX_TAKE(arena, item_list, e->count);
    if (!e->items) return RX_NO_MEMORY(err, "a record");
    for (size_t i = 0; i < e->count; i++) {
        const rx_sentence *s = &e->sentences[i];
        rx_item_source source = {.line = s->line, s->number - in->earlier, in->file};
        bool unlabelled = !s->error && !s->labelled && !s->all_pairs;
        RX_TRY(rx_import_make_items(&e->items[i].at, &e->items[i].count, s,
                                    unlabelled ? RX_UNLABELLED : in->split, source, arena, err));
    }
    return RX_OK;
}

static bool has_too_many(const ingestion *in)
{
    return (double)in->rejected / (double)in->records > in->job->options->max_rejected;
}

static rx_status refuse(ingestion *in, rx_error *err)
{
    size_t commonest = 0;
    for (size_t i = 0; i < in->cause_counts.count; i++)
        if (in->cause_counts.at[i] > in->cause_counts.at[commonest]) commonest = i;
    const char *out = in->job->options->out;
    bool beside_old = rx_is_file(rx_path_of("%s/" RX_MANIFEST_NAME, out).text);
    in->job->too_many_rejected = true;
    return RX_FAIL(err, RX_EINPUT,
                   "%s: %" PRIu64 " of %" PRIu64 " records were rejected (%.1f%%), more than "
                   "--max-rejected %g allows. The commonest cause (%" PRIu64 "): %s. They are "
                   "listed in %s/" RX_REJECTED_NAME,
                   rx_reader_name(in->reader), in->rejected, in->records,
                   100.0 * (double)in->rejected / (double)in->records,
                   in->job->options->max_rejected, in->cause_counts.at[commonest],
                   in->causes.words.at[commonest].text, beside_old ? in->job->work.text : out);
}

void rx_import_list_rejection(rx_import_job *job, const rx_sentence *s, rx_split split,
                              const rx_item_source *source)
{
    const char *file = job->file_names.words.at[source->file].text;
    json_object *line = json_object_new_object();
    rx_json_set_text(line, "file", file);
    rx_json_set_count(line, "line", source->line);
    rx_json_set_text(line, "reason", s->error);
    rx_json_set_text(line, "split", rx_split_names[split]);
    rx_json_set_count(line, "record", source->record);
    if (s->id.text) rx_json_set_text(line, "id", s->id.text);
    if (s->unplaced) json_object_object_add(line, "unplaced", json_object_new_boolean(true));
    fprintf(job->rejections.stream, "%s\n", rx_json_line(line));
    json_object_put(line);
    if (!s->unplaced && job->n_listed++ < NOTED_REJECTIONS)
        rx_note("%s:%" PRIu64 ": rejected: %s", file, source->line, s->error);
}

static rx_status count_rejection(ingestion *in, const rx_sentence *s, rx_error *err)
{
    in->rejected++;
    in->job->intake[in->split].rejected++;
    uint32_t cause;
    RX_TRY(rx_table_add(&in->causes, &cause, s->error, strcspn(s->error, ":"), err));
    if (cause == in->cause_counts.count) RX_TRY(RX_PUSH(in->cause_counts, err, 0));
    in->cause_counts.at[cause]++;
    /* Not worth reading on, which might never end: nearly all of many records are unusable. */
    bool hopeless =
        in->rejected >= HOPELESS_REJECTIONS && in->records - in->rejected < in->rejected / 1000;
    return hopeless && has_too_many(in) ? refuse(in, err) : RX_OK;
}

static rx_status count_kept(ingestion *in, const rx_sentence *s, item_list items, rx_error *err)
{
    rx_import_job *job = in->job;
    job->intake[in->split].kept++;
    job->intake[in->split].labelled += s->labelled;
    job->manifest.info.all_pairs |= s->all_pairs && in->split == RX_TRAIN;
    for (size_t p = 0; p < s->n_pairs; p++) job->has_unlisted |= !s->pairs[p].n_labels;
    for (size_t i = 0; i < items.count; i++) {
        rx_item_source source = rx_item_source_of(&items.at[i]);
        if (!i) rx_import_count_lacking(job, in->split, &source);
        job->intake[in->split].weight += rx_sentence_weight(&source.hashes);
        RX_TRY(rx_grouping_add(job->grouping, &source.hashes, in->split, err));
    }
    return RX_OK;
}

static rx_status store_sentence(ingestion *in, const rx_sentence *s, item_list items, rx_error *err)
{
    in->records += !s->unplaced;
    if (s->error) {
        rx_item_source source = rx_item_source_of(items.at);
        rx_import_list_rejection(in->job, s, in->split, &source);
        if (!s->unplaced) RX_TRY(count_rejection(in, s, err));
    } else if (s->labelled || (s->all_pairs && rx_import_keeps_mentions(in->job, in->split))) {
        RX_TRY(count_kept(in, s, items, err));
    } else if (!s->all_pairs) {
        in->job->manifest.info.splits[in->split].unlabelled++;
    }
    for (size_t i = 0; i < items.count; i++)
        RX_TRY(rx_sorter_add(in->job->sorter, &items.at[i], err));
    return rx_import_want_entity_vectors(in->job, s, err);
}

static rx_status store_batch(ingestion *in, const batch *b, rx_error *err)
{
    for (const entry *e = b->entries; e < b->entries + b->count; e++)
        for (size_t i = 0; i < e->count; i++)
            RX_TRY(store_sentence(in, &e->sentences[i], e->items[i], err));
    return RX_OK;
}

static rx_status add_new_strings(ingestion *in, batch *b, rx_error *err)
{
    coder c = {.strings = in->job->strings, .err = err};
    for (entry *e = b->entries; e < b->entries + b->count; e++)
        if (e->has_new_strings) code_entry(&c, e);
    return c.status;
}

static rx_status first_failure(const ingestion *in, rx_error *err)
{
    for (const worker *w = in->workers; w < in->workers + in->threads; w++)
        if (w->status != RX_OK) {
            *err = w->error;
            return w->status;
        }
    return RX_OK;
}

/* Parses and packs batch `turn`; stores the other and cuts it anew. */
static rx_status take_turn(ingestion *in, size_t turn, rx_error *err)
{
    batch *b = &in->batches[turn], *other = &in->batches[!turn];
    rx_status s = RX_OK;
    for (size_t t = 0; t < in->threads; t++) rx_arena_reset(&in->workers[t].arenas[turn]);
#pragma omp parallel num_threads((int)in->threads)
    {
        worker *w = &in->workers[omp_get_thread_num()];
#pragma omp single nowait
        {
            s = store_batch(in, other, err);
            if (s == RX_OK) s = cut_batch(in, other, err);
        }
#pragma omp for schedule(dynamic, 8)
        for (size_t i = 0; i < b->count; i++)
            if (w->status == RX_OK)
                w->status = parse_entry(in, &b->entries[i], &w->arenas[turn], &w->error);
#pragma omp single
        {
            if (s == RX_OK) s = first_failure(in, err);
            if (s == RX_OK) s = add_new_strings(in, b, err);
        }
#pragma omp for schedule(dynamic, 8) nowait
        for (size_t i = 0; i < b->count; i++)
            if (s == RX_OK && w->status == RX_OK)
                w->status = pack_entry(in, &b->entries[i], &w->arenas[turn], &w->error);
    }
    return s == RX_OK ? first_failure(in, err) : s;
}

static rx_status read_file(ingestion *in, const char *path, const char *context, rx_error *err)
{
    const rx_import_options *options = in->job->options;
    rx_reader_options reading = {options->reader.format, options->reader.field, .keep_empty = true,
                                 .context = context};
    RX_TRY(rx_reader_open(&in->reader, path, &reading, err));
    const char *name = rx_reader_name(in->reader);
    RX_TRY(rx_table_add(&in->job->file_names, &in->file, name, strlen(name), err));
    RX_TRY(cut_batch(in, &in->batches[0], err));
    if (in->batches[0].count) rx_note("%s: read as %s", name, rx_reader_layout(in->reader));
    for (size_t turn = 0; in->batches[0].count || in->batches[1].count; turn = !turn)
        RX_TRY(take_turn(in, turn, err));
    rx_reader_remark(in->reader);
    if (!in->records)
        return RX_FAIL(err, RX_EINPUT, "%s holds no records", rx_reader_name(in->reader));
    if (has_too_many(in)) return refuse(in, err);
    in->job->intake[in->split].records += in->records;
    return RX_OK;
}

rx_status rx_import_ingest(rx_import_job *job, rx_split split, const char *path,
                           const char *context, rx_error *err)
{
    size_t threads = job->threads;
    ingestion *in = calloc(1, sizeof *in);
    worker *workers = aligned_alloc(_Alignof(worker), threads * sizeof *workers);
    if (!in || !workers) {
        free(in);
        free(workers);
        return RX_NO_MEMORY(err, path);
    }
    in->job = job;
    in->split = split;
    in->earlier = job->intake[split].records;
    in->workers = memset(workers, 0, threads * sizeof *workers);
    in->threads = threads;
    rx_status s = read_file(in, path, context, err);

    for (size_t turn = 0; turn < 2; turn++) {
        for (size_t t = 0; t < threads; t++) rx_arena_free(&workers[t].arenas[turn]);
        rx_arena_free(&in->batches[turn].records);
    }
    rx_reader_close(in->reader);
    rx_table_free(&in->causes);
    free(in->cause_counts.at);
    free(workers);
    free(in);
    return s;
}
