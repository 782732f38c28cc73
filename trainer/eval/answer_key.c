#include "trainer/eval/answer_key.h"

#include "base/file.h"
#include "base/guard.h"
#include "model/predict/outline.h"
#include "shards/text/text.h"

#include <inttypes.h>
#include <stdlib.h>

/* The examples that share a name, in order. */
struct rx_gold_chain {
    uint32_t first, last;
};

struct rx_gold_link {
    uint32_t example, next;
};

static rx_word name_of(rx_word id, const rx_span spans[2], rx_arena *arena)
{
    if (!spans) return id;
    size_t size = id.size + 1 + 2 * sizeof *spans;
    char *name = RX_TAKE(arena, char, size);
    if (name) memcpy(mempcpy(name, id.text, id.size + 1), spans, 2 * sizeof *spans);
    return rx_slice(name, size);
}

/* Files the newest example under a name. */
static rx_status enlist(rx_answer_key *key, rx_word name, rx_error *err)
{
    uint32_t id, link = (uint32_t)key->links.count;
    RX_TRY(rx_table_add(&key->names, &id, name.text, name.size, err));
    RX_TRY(RX_PUSH(key->links, err,
                   (struct rx_gold_link){(uint32_t)key->examples.count - 1, RX_NO_ID}));
    if (id == key->chains.count)
        return RX_PUSH(key->chains, err, (struct rx_gold_chain){link, link});
    key->links.at[key->chains.at[id].last].next = link;
    key->chains.at[id].last = link;
    return RX_OK;
}

static rx_status add_pair(rx_answer_key *key, const rx_sentence *s, size_t index, rx_error *err)
{
    const rx_pair *pair = &s->pairs[index];
    rx_word id = s->id;
    rx_gold gold = {pair->labels, (uint32_t)pair->n_labels,
                    .record = (uint32_t)key->records.count - 1};
    for (const rx_label *l = pair->labels; l < pair->labels + pair->n_labels; l++)
        RX_TRY(rx_table_add(&key->labels, NULL, l->name.text, l->name.size, err));
    rx_word bag = rx_bag_key(s, index, &key->scratch);
    RX_TRY(rx_table_add(&key->bags, &gold.bag, bag.text, bag.size, err));
    RX_TRY(RX_PUSH(key->examples, err, gold));

    const rx_mention *head = &s->mentions[pair->head], *tail = &s->mentions[pair->tail];
    rx_span given[] = {head->given, tail->given}, tokens[] = {head->tokens, tail->tokens};
    if (!s->unplaced) RX_TRY(enlist(key, id, err));
    if (s->error) return RX_OK;
    RX_TRY(enlist(key, name_of(id, given, &key->scratch), err));
    if (memcmp(given, tokens, sizeof given) == 0) return RX_OK;
    return enlist(key, name_of(id, tokens, &key->scratch), err);
}

typedef struct {
    rx_answer_key *key;
    const rx_sentence *sentence;
} addition;

static rx_status index_record(rx_answer_key *key, rx_word id, rx_error *err)
{
    uint32_t place, newest = (uint32_t)key->records.count - 1;
    RX_TRY(rx_table_add(&key->ids, &place, id.text, id.size, err));
    if (place == key->first_records.count) return RX_PUSH(key->first_records, err, newest);
    rx_gold_record *first = &key->records.at[key->first_records.at[place]];
    key->records.at[first->last].next = newest;
    first->last = newest;
    return RX_OK;
}

static rx_status add_outline(void *context, rx_error *err)
{
    rx_answer_key *key = ((addition *)context)->key;
    key->scratch.escape = key->memory.escape;
    rx_sentence s = rx_outline_copy(((addition *)context)->sentence, false, &key->memory);
    if (!s.id.text) s.id = rx_word_of(rx_arena_printf(&key->memory, "%" PRIu64, s.number));
    rx_gold_record record = {s, RX_NO_ID, (uint32_t)key->records.count};
    RX_TRY(RX_PUSH(key->records, err, record));
    if (!s.unplaced) RX_TRY(index_record(key, s.id, err));
    for (size_t pair = 0; pair < s.n_pairs; pair++) RX_TRY(add_pair(key, &s, pair, err));
    return RX_OK;
}

static rx_status add_sentence(void *context, const rx_sentence *sentence, rx_error *err)
{
    rx_answer_key *key = context;
    rx_arena_reset(&key->scratch);
    rx_status s = rx_guard(&key->memory, add_outline, &(addition){key, sentence}, err);
    key->scratch.escape = NULL;
    return s;
}

typedef struct {
    rx_answer_key *key;
    rx_reader *reader;
} reading;

/* A record that relix cannot use is still gold, as long as its labels can be read. */
static rx_status add_record(void *context, const rx_sentence *s, rx_error *err)
{
    const reading *r = context;
    if (s->error && !s->labelled && !s->unplaced)
        return RX_FAIL(err, RX_EINPUT, "%s:%zu: %s", rx_reader_name(r->reader), s->line, s->error);
    if (!s->error && !s->labelled && s->n_pairs && !*r->key->unlabelled.cause)
        rx_error_set(&r->key->unlabelled, __FILE__, __LINE__,
                     "%s:%zu: the record has no relation to score against",
                     rx_reader_name(r->reader), s->line);
    return add_sentence(r->key, s, err);
}

static rx_status read_file(rx_answer_key *key, const char *path, rx_reader_options options,
                           rx_error *err)
{
    reading r = {key, NULL};
    options.keep_empty = options.allow_answer_key = true;
    RX_TRY(rx_reader_open(&r.reader, path, &options, err));
    rx_status s = rx_reader_each(r.reader, SIZE_MAX, add_record, &r, err);
    rx_reader_close(r.reader);
    return s;
}

static rx_status read_split(rx_answer_key *key, const char *path, rx_split split, rx_error *err)
{
    rx_dataset *data;
    RX_TRY(rx_dataset_open(&data, path, err));
    rx_status s = rx_dataset_each(data, split, true, add_sentence, key, err);
    if (s == RX_OK) s = rx_dataset_rejected(data, split, add_sentence, key, err);
    const rx_dataset_info *info = rx_dataset_about(data);
    if (s == RX_OK && info->has_negative) {
        rx_word negative = info->labels.words.at[0];
        key->negative = rx_arena_text(&key->memory, negative.text, negative.size);
        if (!key->negative) s = RX_NO_MEMORY(err, "the gold labels");
    }
    for (size_t i = 0; s == RX_OK && i < info->symmetric.words.count; i++) {
        rx_word name = info->symmetric.words.at[i];
        s = rx_table_add(&key->symmetric, NULL, name.text, name.size, err);
    }
    rx_dataset_close(data);
    return s;
}

rx_status rx_answer_key_read(rx_answer_key *key, const char *path, rx_split split,
                             rx_reader_options options, rx_error *err)
{
    key->from_data = rx_is_dataset(path);
    RX_TRY(key->from_data ? read_split(key, path, split, err) : read_file(key, path, options, err));
    if (key->records.count) return RX_OK;
    return RX_FAIL(err, RX_EINPUT, "%s holds no %s examples", path,
                   key->from_data ? rx_split_names[split] : "labelled");
}

rx_status rx_answer_key_find(rx_gold **out, rx_answer_key *key, rx_word id, const rx_span spans[2],
                             unsigned passed, rx_error *err)
{
    *out = NULL;
    rx_arena_reset(&key->scratch);
    rx_word name = name_of(id, spans, &key->scratch);
    if (!name.text) return RX_NO_MEMORY(err, "an id");
    uint32_t found = rx_table_find(&key->names, name.text, name.size);
    if (found == RX_NO_ID) return RX_OK;
    for (uint32_t *link = &key->chains.at[found].first; *link != RX_NO_ID;
         *link = key->links.at[*link].next) {
        rx_gold *gold = &key->examples.at[key->links.at[*link].example];
        if (gold->answered & passed) continue;
        *out = gold;
        break;
    }
    return RX_OK;
}

uint32_t rx_answer_key_record(const rx_answer_key *key, rx_word id)
{
    uint32_t place = id.text ? rx_table_find(&key->ids, id.text, id.size) : RX_NO_ID;
    return place == RX_NO_ID ? RX_NO_ID : key->first_records.at[place];
}

void rx_answer_key_free(rx_answer_key *key)
{
    rx_table_free(&key->symmetric);
    rx_table_free(&key->ids);
    free(key->records.at);
    free(key->first_records.at);
    rx_table_free(&key->labels);
    rx_table_free(&key->bags);
    rx_table_free(&key->names);
    rx_arena_free(&key->memory);
    rx_arena_free(&key->scratch);
    free(key->examples.at);
    free(key->chains.at);
    free(key->links.at);
}
