/* Decides which strings a model learns: the labels, the tags, and the vocabulary with its vectors.
 */
#include "base/system.h"
#include "shards/import/job.h"
#include "shards/text/text.h"
#include "shards/vectors/entity_vectors.h"

#include <instance.pb-c.h>
#include <inttypes.h>
#include <stdlib.h>

enum { LEAST_USES = 2, COMMON_VECTORS = 100000, FRAME_STRINGS = 1 << 16, FRAME_FLOATS = 1 << 18 };
enum { NOTED_LABELS = 10 };

rx_status rx_strings_add(rx_strings *strings, rx_word *word, rx_error *err)
{
    RX_TRY(rx_table_add(&strings->table, &word->id, word->text, word->size, err));
    return word->id == strings->uses.count ? RX_PUSH(strings->uses, err, 0) : RX_OK;
}

static rx_status choose_negative(rx_import_job *job, rx_error *err)
{
    rx_strings *labels = &job->strings[RX_LABELS];
    rx_word chosen = rx_word_of(job->options->negative);
    job->negative = RX_NO_ID;
    if (job->options->all_positive && (chosen.text || job->has_unlisted))
        return RX_FAIL(err, RX_EINPUT, "--all-positive cannot be used %s",
                       chosen.text ? "with --negative"
                                   : "here: pairs without a relation are negative");
    if (chosen.text && !job->has_unlisted &&
        rx_table_find(&labels->table, chosen.text, chosen.size) == RX_NO_ID)
        return RX_FAIL(err, RX_EINPUT, "--negative names '%s', but no record has that label",
                       chosen.text);
    if (!chosen.text && !job->options->all_positive)
        RX_TRY(rx_find_negative(&chosen, &labels->table, err));
    if (!chosen.text && job->has_unlisted) chosen = rx_word_of(RX_UNLISTED_LABEL);
    if (!chosen.text) return RX_OK;
    RX_TRY(rx_strings_add(labels, &chosen, err));
    job->negative = chosen.id;
    job->manifest.info.has_negative = true;
    return RX_OK;
}

/* SemEval writes the direction into a label's name, as in Compare(e2,e1). */
static uint32_t find_symmetric(const rx_table *symmetric, rx_word name)
{
    static const size_t suffix = sizeof "(e1,e2)" - 1;
    const char *end = name.size > suffix ? name.text + name.size - suffix : "";
    bool directed = strcmp(end, "(e1,e2)") == 0 || strcmp(end, "(e2,e1)") == 0;
    uint32_t id = rx_table_find(symmetric, name.text, name.size);
    return id == RX_NO_ID && directed ? rx_table_find(symmetric, name.text, name.size - suffix)
                                      : id;
}

void rx_import_undirect(const rx_import_job *job, rx_sentence *s)
{
    const rx_table *symmetric = &job->manifest.info.symmetric;
    for (size_t p = 0; symmetric->words.count && p < s->n_pairs; p++) {
        rx_pair *pair = &s->pairs[p];
        size_t kept = 0;
        for (size_t i = 0; i < pair->n_labels; i++) {
            rx_label label = pair->labels[i];
            uint32_t id = find_symmetric(symmetric, label.name);
            bool repeated = false;
            if (id != RX_NO_ID) label = (rx_label){rx_word_of(symmetric->words.at[id].text), false};
            for (size_t j = 0; id != RX_NO_ID && j < kept; j++)
                repeated |= rx_word_equal(pair->labels[j].name, label.name);
            if (!repeated) pair->labels[kept++] = label;
        }
        pair->n_labels = kept;
    }
}

rx_status rx_import_choose_labels(rx_import_job *job, rx_error *err)
{
    RX_TRY(choose_negative(job, err));
    const rx_table *symmetric = &job->manifest.info.symmetric;
    for (size_t i = 0; i < symmetric->words.count; i++) {
        rx_word name = symmetric->words.at[i];
        uint32_t code = rx_table_find(&job->strings[RX_LABELS].table, name.text, name.size);
        if (code == RX_NO_ID || code == job->negative)
            return RX_FAIL(err, RX_EINPUT, "--symmetric names '%s', but %s", name.text,
                           code == RX_NO_ID ? "no record has that label"
                                            : "that is the negative label");
    }
    return RX_OK;
}

typedef struct {
    rx_word word;
    bool learnt;
    uint64_t weight; /* the heavier comes first */
} ranked;

typedef struct {
    rx_import_job *job;
    rx_table lower_forms;   /* of the corpus's words */
    RX_ARRAY(bool) in_file; /* by code: the vector file has the word as written */
    RX_ARRAY(uint32_t) codes, sources;
    RX_ARRAY(float) values;
    RX_ARRAY(char *) texts;
    RX_ARRAY(ranked) order;
} vocabulary;

static rx_status write_vectors(vocabulary *x, rx_error *err)
{
    Relix__Vectors message = RELIX__VECTORS__INIT;
    message.codes = x->codes.at;
    message.n_codes = x->codes.count;
    message.values = x->values.at;
    message.n_values = x->values.count;
    x->codes.count = x->values.count = 0;
    return message.n_codes ? rx_shard_append(&x->job->writers[RX_VECTORS_SHARD], &message.base, err)
                           : RX_OK;
}

static rx_status keep_vector(vocabulary *x, rx_vectors *file, rx_word word, rx_error *err)
{
    RX_TRY(rx_strings_add(&x->job->strings[RX_WORDS], &word, err));
    while (x->in_file.count <= word.id) RX_TRY(RX_PUSH(x->in_file, err, false));
    if (x->in_file.at[word.id]) return RX_OK; /* the first of two rows stands */
    x->in_file.at[word.id] = true;
    RX_TRY(RX_PUSH(x->codes, err, word.id));
    RX_TRY(RX_RESERVE(x->values, x->values.count + file->size, err));
    RX_TRY(rx_vectors_values(file, x->values.at + x->values.count, err));
    x->values.count += file->size;
    return x->values.count >= FRAME_FLOATS ? write_vectors(x, err) : RX_OK;
}

static rx_status read_vectors(vocabulary *x, rx_vectors *file, rx_error *err)
{
    const rx_table *words = &x->job->strings[RX_WORDS].table;
    for (size_t i = 0; i < words->words.count; i++) {
        char room[RX_LOWER_ROOM];
        rx_word lower = rx_lower(words->words.at[i], room);
        if (lower.text) RX_TRY(rx_table_add(&x->lower_forms, NULL, lower.text, lower.size, err));
    }
    for (uint64_t pages = 0;;) {
        rx_word word;
        RX_TRY(rx_vectors_next(file, &word, err));
        if (!word.text) break;
        bool is_page = rx_is_page_row(word);
        pages += is_page;
        if ((!is_page && file->rows - pages <= COMMON_VECTORS) ||
            rx_table_find(words, word.text, word.size) != RX_NO_ID ||
            rx_table_find(&x->lower_forms, word.text, word.size) != RX_NO_ID)
            RX_TRY(keep_vector(x, file, word, err));
    }
    const char *name = file->in.name.text;
    if (file->rows == file->skipped)
        return RX_FAIL(err, RX_EINPUT, "%s holds no usable vectors", name);
    rx_vectors_remark(file);
    x->job->manifest.info.vector_size = file->size;
    return write_vectors(x, err);
}

/* 1 + the code whose vector the word takes, or 0. */
static uint32_t vector_source(const vocabulary *x, rx_word word)
{
    if (x->in_file.at[word.id]) return word.id + 1;
    char room[RX_LOWER_ROOM];
    rx_word lower = x->job->manifest.info.vector_size ? rx_lower(word, room) : rx_word_of(NULL);
    if (!lower.text) return 0;
    uint32_t code = rx_table_find(&x->job->strings[RX_WORDS].table, lower.text, lower.size);
    return code != RX_NO_ID && x->in_file.at[code] ? code + 1 : 0;
}

static int compare_ranks(const ranked *a, const ranked *b)
{
    return a->learnt != b->learnt ? b->learnt - a->learnt
                                  : (a->weight < b->weight) - (a->weight > b->weight);
}

static int by_rank_and_code(const void *left, const void *right)
{
    const ranked *a = left, *b = right;
    return compare_ranks(a, b) ? compare_ranks(a, b) : a->word.id < b->word.id ? -1 : 1;
}

static int by_rank_and_name(const void *left, const void *right)
{
    const ranked *a = left, *b = right;
    return compare_ranks(a, b) ? compare_ranks(a, b) : rx_word_compare(a->word, b->word);
}

/* Puts first what is learnt: words by frequency, tags and labels by name, the negative leading. */
static rx_status rank_strings(vocabulary *x, rx_table_kind kind, size_t *learnt, rx_error *err)
{
    const rx_strings *strings = &x->job->strings[kind];
    RX_TRY(RX_RESERVE(x->order, strings->uses.count, err));
    x->order.count = strings->uses.count;
    for (size_t code = 0; code < x->order.count; code++) {
        uint64_t uses = strings->uses.at[code];
        bool negative = kind == RX_LABELS && code == x->job->negative;
        ranked r = {strings->table.words.at[code], uses || negative, negative};
        if (kind == RX_WORDS) r = (ranked){r.word, uses >= LEAST_USES || x->in_file.at[code], uses};
        *learnt += r.learnt;
        x->order.at[code] = r;
    }
    qsort(x->order.at, x->order.count, sizeof(ranked),
          kind == RX_WORDS ? by_rank_and_code : by_rank_and_name);
    return RX_OK;
}

static rx_status write_table(vocabulary *x, rx_table_kind kind, size_t *learnt, rx_error *err)
{
    RX_TRY(rank_strings(x, kind, learnt, err));
    for (size_t first = 0; first < x->order.count; first += FRAME_STRINGS) {
        x->texts.count = x->codes.count = x->sources.count = 0;
        for (size_t i = first; i < rx_min(first + FRAME_STRINGS, x->order.count); i++) {
            rx_word word = x->order.at[i].word;
            RX_TRY(RX_PUSH(x->texts, err, (char *)word.text));
            RX_TRY(RX_PUSH(x->codes, err, word.id));
            if (kind == RX_WORDS) RX_TRY(RX_PUSH(x->sources, err, vector_source(x, word)));
        }
        Relix__StringTable table = RELIX__STRING_TABLE__INIT;
        table.texts = x->texts.at;
        table.codes = x->codes.at;
        table.vectors = x->sources.at;
        table.n_texts = table.n_codes = x->texts.count;
        table.n_vectors = x->sources.count;
        Relix__Strings message = RELIX__STRINGS__INIT;
        *(kind == RX_WORDS  ? &message.words
          : kind == RX_TAGS ? &message.tags
                            : &message.labels) = &table;
        RX_TRY(rx_shard_append(&x->job->writers[RX_STRINGS_SHARD], &message.base, err));
    }
    return RX_OK;
}

static rx_status settle(vocabulary *x, rx_vectors *vectors, rx_error *err)
{
    rx_dataset_info *info = &x->job->manifest.info;
    while (x->in_file.count < x->job->strings[RX_WORDS].uses.count)
        RX_TRY(RX_PUSH(x->in_file, err, false));
    if (vectors) RX_TRY(read_vectors(x, vectors, err));
    RX_TRY(write_table(x, RX_WORDS, &info->vocabulary, err));
    RX_TRY(write_table(x, RX_TAGS, &info->train_tags, err));
    RX_TRY(write_table(x, RX_LABELS, &info->train_labels, err));
    size_t unseen = x->order.count - info->train_labels;
    for (size_t i = 0; i < rx_min(unseen, NOTED_LABELS); i++)
        rx_note("training lacks the label '%s'; in dev and test it counts as a miss",
                x->order.at[info->train_labels + i].word.text);
    if (unseen > NOTED_LABELS)
        rx_note("training lacks %zu more labels; 'relix inspect' lists them",
                unseen - NOTED_LABELS);
    return RX_OK;
}

rx_status rx_import_strings(rx_import_job *job, rx_vectors *vectors, rx_error *err)
{
    vocabulary x = {.job = job};
    rx_status s = settle(&x, vectors, err);
    rx_table_free(&x.lower_forms);
    free(x.in_file.at);
    free(x.codes.at);
    free(x.sources.at);
    free(x.values.at);
    free(x.texts.at);
    free(x.order.at);
    return s;
}
