#include "shards/store/stats.h"

#include "shards/io/sorter.h"
#include "shards/store/grouping.h"
#include "shards/text/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

enum { SAMPLES = 3 };

typedef struct {
    uint64_t lengths[RX_MOST_TOKENS + 1]; /* examples, by their tokens */
    uint64_t known_tokens, vector_tokens, largest_bag;
    uint64_t duplicates, conflicts, in_train, sentence_in_train;
    uint64_t *labels; /* examples, by label */
    json_object *samples;
    uint32_t sampled[SAMPLES]; /* their labels */
} findings;

typedef struct {
    const rx_dataset *data;
    const rx_dataset_info *info;
    findings splits[RX_SPLITS];
    bool *known;       /* by word: a model of this data has a row for it */
    rx_sorter *sorter; /* brings equal examples together */
    rx_arena frame, scratch;
} stats;

static json_object *marked(const rx_sentence *s, const rx_pair *pair, rx_word label, bool reversed)
{
    rx_span head = s->mentions[reversed ? pair->tail : pair->head].tokens;
    rx_span tail = s->mentions[reversed ? pair->head : pair->tail].tokens;
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out) return NULL;
    for (uint32_t i = 0; i < s->n_tokens; i++)
        fprintf(out, "%s%s%s%s%s%s", i ? " " : "", i == head.begin ? "<h>" : "",
                i == tail.begin ? "<t>" : "", s->tokens[i].text, i + 1 == tail.end ? "</t>" : "",
                i + 1 == head.end ? "</h>" : "");
    fclose(out);
    json_object *sample = json_object_new_object();
    rx_json_set_text(sample, "relation", label.text);
    rx_json_set_text(sample, "text", text);
    free(text);
    return sample;
}

/* Takes the first examples that differ in their label. */
static void sample(const stats *v, findings *f, const rx_sentence *s, const rx_pair *pair,
                   uint32_t label)
{
    size_t n = json_object_array_length(f->samples);
    for (size_t i = 0; i < n; i++)
        if (f->sampled[i] == rx_directed_id(label)) return;
    if (n == SAMPLES) return;
    f->sampled[n] = rx_directed_id(label);
    json_object_array_add(f->samples,
                          marked(s, pair, v->info->labels.words.at[rx_directed_id(label)],
                                 rx_directed_reversed(label)));
}

/* What all the examples of one sentence share. */
typedef struct {
    rx_sentence sentence;
    uint64_t text, hash, known, with_vector;
} reading;

static rx_status read_sentence(stats *v, reading *r, const rx_frame *frame, size_t example,
                               rx_error *err)
{
    uint32_t ids[RX_MOST_TOKENS];
    *r = (reading){0};
    rx_arena_reset(&v->scratch);
    RX_TRY(rx_frame_sentence(&r->sentence, frame, example, &v->scratch, err));
    for (size_t i = 0; i < r->sentence.n_tokens; i++) {
        ids[i] = r->sentence.tokens[i].id;
        r->known += v->known[ids[i]];
        r->with_vector += rx_dataset_has_vector(v->data, ids[i]);
    }
    r->text = rx_hash_sentence(&r->sentence).sentence;
    r->hash = XXH3_64bits(ids, r->sentence.n_tokens * sizeof *ids);
    return RX_OK;
}

static rx_status stats_frame(stats *v, rx_split split, const rx_frame *frame, rx_error *err)
{
    findings *f = &v->splits[split];
    for (size_t b = 0; b < frame->n_bags; b++)
        f->largest_bag = rx_max(f->largest_bag, frame->bag_start[b + 1] - frame->bag_start[b]);
    reading r;
    for (size_t e = 0; e < frame->n_examples; e++) {
        if (!e || !rx_frame_pair(frame, e)) RX_TRY(read_sentence(v, &r, frame, e, err));
        const rx_pair *pair = &r.sentence.pairs[rx_frame_pair(frame, e)];
        const uint32_t *labels = frame->labels + frame->label_start[e];
        size_t n_labels = frame->label_start[e + 1] - frame->label_start[e];
        f->lengths[r.sentence.n_tokens]++;
        f->known_tokens += r.known;
        f->vector_tokens += r.with_vector;
        for (size_t i = 0; i < n_labels; i++) f->labels[rx_directed_id(labels[i])]++;
        sample(v, f, &r.sentence, pair, labels[0]);

        rx_span spans[] = {r.sentence.mentions[pair->head].tokens,
                           r.sentence.mentions[pair->tail].tokens};
        rx_sort_item item = {.key = {{XXH3_64bits_withSeed(spans, sizeof spans, r.hash), split,
                                      XXH3_64bits(labels, n_labels * sizeof *labels)}}};
        RX_TRY(rx_sorter_add(v->sorter, &item, err));
        RX_TRY(
            rx_sorter_add(v->sorter, &(rx_sort_item){.key = {{r.text, RX_SPLITS + split}}}, err));
    }
    return RX_OK;
}

/* Keys are (example, split, labels) and (sentence, RX_SPLITS + split), so train's copy of either
 * comes first. */
static rx_status count_repeats(stats *v, rx_error *err)
{
    rx_sort_key last = {{0, UINT64_MAX, 0}};
    bool in_train = false;
    for (;;) {
        const rx_sort_item *item;
        RX_TRY(rx_sorter_next(v->sorter, &item, err));
        if (!item) return RX_OK;
        const uint64_t *key = item->key.words;
        rx_split split = (rx_split)(key[1] % RX_SPLITS);
        findings *f = &v->splits[split];
        bool is_example = key[1] < RX_SPLITS;
        if (key[0] != last.words[0]) in_train = split == RX_TRAIN;
        if (is_example && key[0] == last.words[0] && key[1] == last.words[1])
            ++*(key[2] == last.words[2] ? &f->duplicates : &f->conflicts);
        *(is_example ? &f->in_train : &f->sentence_in_train) += in_train && split != RX_TRAIN;
        last = item->key;
    }
}

static rx_status examine(stats *v, rx_error *err)
{
    const rx_dataset_info *info = v->info;
    RX_TRY(rx_dataset_verify(v->data, err));
    RX_TRY(rx_sorter_create(&v->sorter, NULL, RX_SORT_MEMORY, err));
    v->known = calloc(info->words.words.count + 1, sizeof *v->known);
    if (!v->known) return RX_NO_MEMORY(err, "the vocabulary");
    for (size_t i = 0; i < info->words.words.count; i++) {
        char room[RX_LOWER_ROOM];
        rx_word lower =
            i < info->vocabulary ? rx_word_of(NULL) : rx_lower(info->words.words.at[i], room);
        v->known[i] = (lower.text ? rx_table_find(&info->words, lower.text, lower.size) : i) <
                      info->vocabulary;
    }
    for (int split = 0; split < RX_SPLITS; split++) {
        findings *f = &v->splits[split];
        f->samples = json_object_new_array();
        f->labels = calloc(info->labels.words.count + 1, sizeof *f->labels);
        if (!f->labels || !f->samples) return RX_NO_MEMORY(err, "the labels");
        for (size_t i = 0; i < info->splits[split].n_frames; i++) {
            rx_frame frame;
            rx_arena_reset(&v->frame);
            RX_TRY(rx_frame_load(&frame, v->data, split, i, RX_IN_BAGS, &v->frame, err));
            RX_TRY(stats_frame(v, split, &frame, err));
        }
    }
    return count_repeats(v, err);
}

static void set_share(json_object *object, const char *key, uint64_t part, uint64_t whole)
{
    json_object_object_add(object, key, whole ? rx_json_real((double)part / (double)whole) : NULL);
}

static json_object *describe_lengths(const findings *f, const rx_split_info *info)
{
    uint64_t least = 0, median = 0, most = 0, seen = 0;
    for (uint64_t length = 1; length <= RX_MOST_TOKENS; length++) {
        if (!f->lengths[length]) continue;
        seen += f->lengths[length];
        if (!least) least = length;
        if (!median && 2 * seen >= info->examples) median = length;
        most = length;
    }
    json_object *out = json_object_new_object();
    rx_json_set_count(out, "min", least);
    rx_json_set_count(out, "median", median);
    set_share(out, "mean", info->tokens, info->examples);
    rx_json_set_count(out, "max", most);
    return out;
}

static json_object *describe_split(const stats *v, rx_split split)
{
    const rx_split_info *info = &v->info->splits[split];
    const findings *f = &v->splits[split];
    json_object *out = json_object_new_object(), *labels = json_object_new_object();
    json_object *bags = json_object_new_object();
    rx_json_set_count(out, "records", info->records);
    rx_json_set_count(out, "rejected", info->rejected);
    rx_json_set_count(out, "dropped", info->dropped);
    rx_json_set_count(out, "unlabelled", info->unlabelled);
    rx_json_set_count(out, "unplaced", info->unplaced);
    rx_json_set_count(out, "examples", info->examples);
    rx_json_set_count(out, "bags", info->bags);
    rx_json_set_count(out, "facts", info->facts);
    set_share(out, "negative_share", v->info->has_negative ? f->labels[0] : 0, info->examples);
    json_object_object_add(out, "lengths", describe_lengths(f, info));
    set_share(bags, "mean", info->examples, info->bags);
    rx_json_set_count(bags, "max", f->largest_bag);
    set_share(bags, "plural_share", info->plural_bags, info->bags);
    json_object_object_add(out, "bag_sizes", bags);
    set_share(out, "vocabulary_coverage", f->known_tokens, info->tokens);
    set_share(out, "vector_coverage", f->vector_tokens, v->info->vector_size ? info->tokens : 0);
    rx_json_set_count(out, "duplicates", f->duplicates);
    rx_json_set_count(out, "conflicts", f->conflicts);
    if (split != RX_TRAIN) {
        rx_json_set_count(out, "shared_examples", f->in_train);
        rx_json_set_count(out, "shared_sentences", f->sentence_in_train);
        rx_json_set_count(out, "shared_pairs", info->shared_pairs);
    }
    for (size_t i = 0; i < v->info->labels.words.count; i++)
        rx_json_set_count(labels, v->info->labels.words.at[i].text, f->labels[i]);
    json_object_object_add(out, "label_counts", labels);
    json_object_object_add(out, "samples", json_object_get(f->samples));
    return out;
}

static json_object *names_from(const rx_table *names, size_t first)
{
    json_object *list = json_object_new_array();
    for (size_t i = first; i < names->words.count; i++)
        json_object_array_add(list, json_object_new_string(names->words.at[i].text));
    return list;
}

static json_object *describe(const stats *v)
{
    const rx_dataset_info *info = v->info;
    json_object *out = json_object_new_object(), *splits = json_object_new_object();
    json_object *annotations = json_object_new_array();
    const char *present[] = {info->has_pos ? "pos" : NULL, info->has_ner ? "ner" : NULL,
                             info->has_heads ? "heads" : NULL, info->has_types ? "types" : NULL};
    for (size_t i = 0; i < RX_COUNT(present); i++)
        if (present[i]) json_object_array_add(annotations, json_object_new_string(present[i]));
    char fingerprint[17];
    snprintf(fingerprint, sizeof fingerprint, "%016" PRIx64, info->fingerprint);
    rx_json_set_text(out, "fingerprint", fingerprint);
    rx_json_set_text(out, "negative", info->has_negative ? info->labels.words.at[0].text : NULL);
    json_object_object_add(out, "labels", names_from(&info->labels, 0));
    json_object_object_add(out, "unseen_labels", names_from(&info->labels, info->train_labels));
    json_object_object_add(out, "symmetric", names_from(&info->symmetric, 0));
    json_object_object_add(out, "types", names_from(&info->types, !info->has_types));
    rx_json_set_count(out, "longest_mention", info->longest_mention);
    json_object_object_add(out, "mentions_overlap",
                           json_object_new_boolean(info->mentions_overlap));
    json_object_object_add(out, "annotations", annotations);
    rx_json_set_count(out, "vocabulary", info->vocabulary);
    rx_json_set_count(out, "vector_size", info->vector_size);
    rx_json_set_count(out, "context_size", info->context_size);
    rx_json_set_count(out, "wikipedia_size", info->wikipedia_size);
    for (int split = 0; split < RX_SPLITS; split++)
        if (info->splits[split].records)
            json_object_object_add(splits, rx_split_names[split], describe_split(v, split));
    json_object_object_add(out, "splits", splits);
    return out;
}

rx_status rx_dataset_stats(json_object **out, const rx_dataset *data, rx_error *err)
{
    *out = NULL;
    stats *v = calloc(1, sizeof *v);
    if (!v) return RX_NO_MEMORY(err, "the statistics");
    v->data = data;
    v->info = rx_dataset_about(data);
    rx_status s = examine(v, err);
    if (s == RX_OK) *out = describe(v);
    for (int split = 0; split < RX_SPLITS; split++) {
        free(v->splits[split].labels);
        json_object_put(v->splits[split].samples);
    }
    free(v->known);
    rx_sorter_destroy(v->sorter);
    rx_arena_free(&v->frame);
    rx_arena_free(&v->scratch);
    free(v);
    return s;
}
