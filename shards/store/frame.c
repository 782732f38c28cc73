/* Reads a dataset's sentences: by frame for training, or all in turn. */
#include "base/guard.h"
#include "shards/io/sorter.h"
#include "shards/store/dataset_parts.h"

#include <instance.pb-c.h>

typedef struct rx_frame_body {
    const rx_dataset *data;
    const rx_shard *shard;
    Relix__LazyFrame *message;
    bool in_bags; /* as for RX_IN_BAGS */
    size_t n_sentences;
    rx_packed_sentence *sentences;
    uint32_t *sentence_of, *first_example; /* by example; by sentence */
} body;

static rx_bytes bytes_of(ProtobufCBinaryData binary)
{
    return (rx_bytes){binary.len ? binary.data : (const uint8_t *)"", binary.len};
}

/* Moves the first `kept` of the `count` items that start at *from to *to, and passes them all. */
static bool keep_items(uint32_t *items, size_t *to, size_t *from, size_t kept, size_t count,
                       size_t end)
{
    if (count > end - *from) return false;
    if (kept) memmove(items + *to, items + *from, kept * sizeof *items);
    *to += kept;
    *from += count;
    return true;
}

static size_t labels_of(const Relix__LazyFrame *f, size_t first_pair, size_t pairs)
{
    size_t labels = 0;
    for (size_t p = first_pair; p < rx_min(first_pair + pairs, f->n_label_counts); p++)
        labels += f->label_counts[p];
    return labels;
}

/* Takes out of a frame the sentences that are not `selected`, unless that is NULL; and either the
 * repeats or, in bags, all pairs but the bag's own. False if its counts are wrong. */
static bool select_sentences(body *b, const bool *selected)
{
    Relix__LazyFrame *f = b->message;
    size_t n = 0, repeat = 0, bag = 0, bags = 0, bag_start = 0, bag_first = 0;
    size_t pairs = 0, pairs_read = 0, labels = 0, labels_read = 0;
    bool parted = false;
    for (size_t i = 0; i < b->n_sentences; i++) {
        bool is_repeat = repeat < f->n_repeats && f->repeats[repeat] == i;
        bool kept = (!selected || selected[i]) && (!is_repeat || b->in_bags);
        repeat += is_repeat;
        size_t stored = f->pair_counts[i], taken = kept ? stored : 0;
        if (bag < f->n_bags && b->in_bags) taken = rx_min(taken, 1);
        parted |= bag < f->n_bags && taken > 1;
        if (!keep_items(f->labels, &labels, &labels_read, labels_of(f, pairs_read, taken),
                        labels_of(f, pairs_read, stored), f->n_labels) ||
            !keep_items(f->label_counts, &pairs, &pairs_read, taken, stored, f->n_label_counts))
            return false;
        b->sentences[n] = b->sentences[i];
        f->token_counts[n] = f->token_counts[i];
        f->pair_counts[n] = (uint32_t)taken;
        n += kept;
        if (bag == f->n_bags || i + 1 != bag_start + f->bags[bag]->n_sentences) continue;
        f->bags[bag]->n_sentences = n - bag_first;
        f->bags[bags] = f->bags[bag++];
        bags += n > bag_first;
        bag_start = i + 1;
        bag_first = n;
    }
    b->n_sentences = n;
    f->n_bags = parted ? 0 : bags;
    f->n_label_counts = pairs;
    f->n_labels = labels;
    return true;
}

static rx_status load_origins(body *b, size_t index, rx_arena *arena, rx_error *err)
{
    ProtobufCMessage *message;
    RX_TRY(rx_shard_unpack(&message, &relix__lazy_origins__descriptor, b->shard + 1, index, arena,
                           err));
    const Relix__LazyOrigins *origins = (Relix__LazyOrigins *)message;
    if (origins->n_origins != b->n_sentences)
        return RX_DAMAGED(err, b->shard + 1, "a frame's counts are wrong");
    for (size_t i = 0; i < b->n_sentences; i++)
        b->sentences[i].origin = bytes_of(origins->origins[i]);
    return RX_OK;
}

/* Lists the packed sentences of a frame. The shard after `shard` has their origins. */
static rx_status load_body(body *b, const rx_dataset *data, size_t shard, size_t index,
                           bool in_bags, bool with_origins, rx_arena *arena, rx_error *err)
{
    ProtobufCMessage *message;
    *b = (body){.data = data, .shard = &data->shards[shard], .in_bags = in_bags};
    RX_TRY(rx_shard_unpack(&message, &relix__lazy_frame__descriptor, b->shard, index, arena, err));
    const Relix__LazyFrame *f = b->message = (Relix__LazyFrame *)message;
    size_t n = f->n_sentences;
    for (size_t i = 0; i < f->n_bags; i++) n += f->bags[i]->n_sentences;
    if (f->n_token_counts != n || f->n_pair_counts != n)
        return RX_DAMAGED(err, b->shard, "a frame's counts are wrong");
    b->sentences = RX_TAKE(arena, rx_packed_sentence, n);
    if (!b->sentences) return RX_NO_MEMORY(err, "a frame");
    for (size_t i = 0; i < f->n_bags; i++)
        for (size_t j = 0; j < f->bags[i]->n_sentences; j++)
            b->sentences[b->n_sentences++] =
                (rx_packed_sentence){.sentence = bytes_of(f->bags[i]->sentences[j])};
    for (size_t i = 0; i < f->n_sentences; i++)
        b->sentences[b->n_sentences++] =
            (rx_packed_sentence){.sentence = bytes_of(f->sentences[i])};
    if (with_origins) RX_TRY(load_origins(b, index, arena, err));

    bool is_view = data->selected && shard == rx_shard_of(RX_TRAIN, RX_KEPT);
    if (select_sentences(b, is_view ? data->selected + data->first_sentence[index] : NULL))
        return RX_OK;
    return RX_DAMAGED(err, b->shard, "a frame's counts are wrong");
}

static bool plan_examples(rx_frame *frame, body *b, rx_arena *arena)
{
    const Relix__LazyFrame *f = b->message;
    uint32_t *tokens = RX_TAKE(arena, uint32_t, frame->n_examples), e = 0;
    b->sentence_of = RX_TAKE(arena, uint32_t, frame->n_examples);
    b->first_example = RX_TAKE(arena, uint32_t, b->n_sentences);
    for (uint32_t s = 0; s < b->n_sentences; s++) {
        size_t examples = b->data->by_sentence ? 1 : f->pair_counts[s];
        if (examples > frame->n_examples - e || !f->token_counts[s] ||
            f->token_counts[s] > RX_MOST_TOKENS)
            return false;
        b->first_example[s] = e;
        for (size_t p = 0; p < examples; p++, e++) {
            tokens[e] = f->token_counts[s];
            b->sentence_of[e] = s;
        }
    }
    frame->tokens = tokens;
    return e == frame->n_examples;
}

static bool plan_bags(rx_frame *frame, const Relix__LazyFrame *f, rx_arena *arena)
{
    uint32_t *start = RX_TAKE(arena, uint32_t, frame->n_examples + 1), e = 0;
    for (size_t i = 0; i < f->n_bags; i++) {
        if (!f->bags[i]->n_sentences) return false;
        for (size_t j = 0; j < f->bags[i]->n_sentences; j++)
            if (f->pair_counts[e + j] != 1) return false;
        start[frame->n_bags++] = e;
        e += (uint32_t)f->bags[i]->n_sentences;
    }
    while (e < frame->n_examples) start[frame->n_bags++] = e++;
    start[frame->n_bags] = e;
    frame->bag_start = start;
    return true;
}

/* Each is a bag of its own, with the first label. */
static bool plan_sentences(rx_frame *frame, rx_arena *arena)
{
    size_t n = frame->n_bags = frame->n_examples;
    uint32_t *start = RX_TAKE(arena, uint32_t, n + 1);
    for (uint32_t i = 0; i <= n; i++) start[i] = i;
    frame->bag_start = frame->label_start = start;
    frame->labels = memset(RX_TAKE(arena, uint32_t, n), 0, n * sizeof *frame->labels);
    return true;
}

static bool plan_labels(rx_frame *frame, const body *b, rx_arena *arena)
{
    const Relix__LazyFrame *f = b->message;
    bool has_negative = b->data->manifest.info.has_negative;
    uint32_t *start = RX_TAKE(arena, uint32_t, frame->n_examples + 1), n = 0;
    uint32_t *labels = RX_TAKE(arena, uint32_t, f->n_labels + frame->n_examples);
    for (size_t e = 0, read = 0; e < frame->n_examples; e++) {
        size_t count = f->label_counts[e];
        if (count ? count > f->n_labels - read : !has_negative) return false;
        start[e] = n;
        if (!count) labels[n++] = 0;
        while (count--) {
            uint32_t label = f->labels[read++];
            if (rx_directed_id(label) >= b->data->codes.by_code[RX_LABELS].count) return false;
            uint32_t id = b->data->codes.by_code[RX_LABELS].at[rx_directed_id(label)].id;
            labels[n++] = has_negative && !id ? 0 : rx_directed(id, rx_directed_reversed(label));
        }
    }
    start[frame->n_examples] = n;
    frame->label_start = start;
    frame->labels = labels;
    return true;
}

typedef struct {
    rx_frame *frame;
    body *body;
    rx_arena *arena;
} planning;

static rx_status plan(void *context, rx_error *err)
{
    planning *p = context;
    const Relix__LazyFrame *f = p->body->message;
    bool whole = p->body->data->by_sentence;
    *p->frame =
        (rx_frame){.n_examples = whole ? p->body->n_sentences : f->n_label_counts, .body = p->body};
    if (plan_examples(p->frame, p->body, p->arena) &&
        (whole ? plan_sentences(p->frame, p->arena)
               : plan_bags(p->frame, f, p->arena) && plan_labels(p->frame, p->body, p->arena)))
        return RX_OK;
    return RX_DAMAGED(err, p->body->shard, "a frame's counts are wrong");
}

static rx_status load_frame(rx_frame *frame, const rx_dataset *data, rx_split split, size_t index,
                            rx_detail detail, rx_arena *arena, rx_error *err)
{
    body *b = RX_TAKE(arena, body, 1);
    if (!b) return RX_NO_MEMORY(err, "a frame");
    RX_TRY(load_body(
        b, data, rx_shard_of(split, RX_KEPT), index, detail == RX_IN_BAGS && !data->by_sentence,
        detail == RX_WITH_ORIGIN || data->by_sentence || data->manifest.info.wikipedia_size, arena,
        err));
    return rx_guard(arena, plan, &(planning){frame, b, arena}, err);
}

rx_status rx_frame_load(rx_frame *frame, const rx_dataset *data, rx_split split, size_t index,
                        rx_detail detail, rx_arena *arena, rx_error *err)
{
    RX_TRY(load_frame(frame, data, split, index, detail, arena, err));
    rx_frame_counts listed = data->manifest.frames[split].at[index];
    if (detail == RX_IN_BAGS ? frame->n_bags == listed.bags : frame->n_examples == listed.examples)
        return RX_OK;
    return RX_DAMAGED(err, frame->body->shard, "a frame's counts are wrong");
}

rx_status rx_dataset_recount(rx_dataset *data, rx_split split, rx_error *err)
{
    rx_split_info *info = &data->manifest.info.splits[split];
    info->examples = info->bags = info->plural_bags = 0;
    rx_arena arena = {0};
    rx_status s = RX_OK;
    for (size_t i = 0; i < info->n_frames; i++) {
        rx_frame whole, frame;
        rx_arena_reset(&arena);
        s = load_frame(&whole, data, split, i, RX_FOR_TRAINING, &arena, err);
        if (s == RX_OK) s = load_frame(&frame, data, split, i, RX_IN_BAGS, &arena, err);
        if (s != RX_OK) break;
        data->manifest.frames[split].at[i] =
            (rx_frame_counts){(uint32_t)whole.n_examples, (uint32_t)frame.n_bags};
        info->examples += whole.n_examples;
        info->bags += frame.n_bags;
        for (size_t b = 0; b < frame.n_bags; b++)
            info->plural_bags += frame.bag_start[b + 1] - frame.bag_start[b] > 1;
    }
    rx_arena_free(&arena);
    return s;
}

void rx_frame_prefetch(const rx_dataset *data, rx_split split, size_t index)
{
    rx_shard_prefetch(&data->shards[rx_shard_of(split, RX_KEPT)], index);
}

size_t rx_frame_pair(const rx_frame *frame, size_t example)
{
    return example - frame->body->first_example[frame->body->sentence_of[example]];
}

static bool has_annotations(const rx_sentence *s, const rx_dataset_info *info)
{
    for (size_t i = 0; info->has_types && i < s->n_mentions; i++)
        if (!s->mentions[i].type.text) return false;
    return (s->pos || !info->has_pos) && (s->ner || !info->has_ner) &&
           (s->heads || !info->has_heads) && s->context_size == info->context_size;
}

static rx_status unpack(rx_sentence *sentence, const body *b, size_t s, rx_arena *arena,
                        rx_error *err)
{
    RX_TRY(rx_sentence_unpack(sentence, b->sentences[s], &b->data->codes, b->shard, arena, err));
    if (b->in_bags) sentence->n_pairs = rx_min(sentence->n_pairs, b->message->pair_counts[s]);
    return RX_OK;
}

rx_status rx_frame_sentence(rx_sentence *sentence, const rx_frame *frame, size_t example,
                            rx_arena *arena, rx_error *err)
{
    return rx_frame_sentence_at(sentence, frame, frame->body->sentence_of[example], arena, err);
}

size_t rx_frame_sentence_count(const rx_frame *frame)
{
    return frame->body->n_sentences;
}

rx_status rx_frame_sentence_at(rx_sentence *sentence, const rx_frame *frame, size_t index,
                               rx_arena *arena, rx_error *err)
{
    const body *b = frame->body;
    RX_TRY(unpack(sentence, b, index, arena, err));
    if (sentence->error || sentence->n_tokens != b->message->token_counts[index] ||
        sentence->n_pairs != b->message->pair_counts[index] ||
        !has_annotations(sentence, &b->data->manifest.info))
        return RX_DAMAGED(err, b->shard, "a sentence does not match its frame");
    return RX_OK;
}

typedef struct {
    const rx_dataset *data;
    size_t shard;
    rx_status (*visit)(void *context, const rx_sentence *, rx_error *);
    void *context;
    rx_sorter *sorter; /* if set, it takes the sentences instead */
    rx_arena frame, scratch;
    bool in_bags;
} walk;

static rx_status meet(walk *w, const body *b, size_t i, rx_error *err)
{
    rx_sentence s;
    rx_arena_reset(&w->scratch);
    RX_TRY(unpack(&s, b, i, &w->scratch, err));
    if (!s.error == (w->shard % RX_PARTS == RX_REJECTED))
        return RX_DAMAGED(err, b->shard, "a sentence is in the wrong shard");
    if (!w->sorter) return w->visit(w->context, &s, err);
    rx_sort_item item = {{{s.number}}, {b->sentences[i].sentence, b->sentences[i].origin}};
    return rx_sorter_add(w->sorter, &item, err);
}

static rx_status walk_frames(walk *w, size_t first, size_t end, rx_error *err)
{
    for (size_t frame = first; frame < end; frame++) {
        body b;
        rx_arena_reset(&w->frame);
        RX_TRY(load_body(&b, w->data, w->shard, frame, w->in_bags, true, &w->frame, err));
        for (size_t i = 0; i < b.n_sentences; i++) RX_TRY(meet(w, &b, i, err));
    }
    while (w->sorter) {
        const rx_sort_item *item;
        RX_TRY(rx_sorter_next(w->sorter, &item, err));
        if (!item) break;
        rx_sentence s;
        rx_arena_reset(&w->scratch);
        RX_TRY(rx_sentence_unpack(&s, (rx_packed_sentence){item->parts[0], item->parts[1]},
                                  &w->data->codes, &w->data->shards[w->shard], &w->scratch, err));
        RX_TRY(w->visit(w->context, &s, err));
    }
    return RX_OK;
}

static rx_status end_walk(walk *w, rx_status s)
{
    rx_sorter_destroy(w->sorter);
    rx_arena_free(&w->frame);
    rx_arena_free(&w->scratch);
    return s;
}

static rx_status run_walk(walk w, bool in_input_order, rx_error *err)
{
    if (in_input_order) RX_TRY(rx_sorter_create(&w.sorter, NULL, RX_SORT_MEMORY, err));
    return end_walk(&w, walk_frames(&w, 0, w.data->manifest.shards[w.shard].ends.count, err));
}

rx_status rx_frame_each_copy(const rx_dataset *data, size_t index,
                             rx_status (*visit)(void *context, const rx_sentence *, rx_error *),
                             void *context, rx_error *err)
{
    walk w = {data, rx_shard_of(RX_TRAIN, RX_KEPT), visit, context, .in_bags = true};
    return end_walk(&w, walk_frames(&w, index, index + 1, err));
}

rx_status rx_dataset_unlabelled(rx_sentence **sentences, size_t *count, const rx_dataset *data,
                                size_t frame, rx_arena *arena, rx_error *err)
{
    body b;
    RX_TRY(load_body(&b, data, RX_UNLABELLED_SHARD, frame, false, true, arena, err));
    if (!(*sentences = RX_TAKE(arena, rx_sentence, b.n_sentences)))
        return RX_NO_MEMORY(err, "a frame");
    for (*count = 0; *count < b.n_sentences; ++*count) {
        RX_TRY(unpack(*sentences + *count, &b, *count, arena, err));
        (*sentences)[*count].labelled = false;
    }
    return RX_OK;
}

rx_status rx_dataset_each(const rx_dataset *data, rx_split split, bool in_input_order,
                          rx_status (*visit)(void *context, const rx_sentence *, rx_error *),
                          void *context, rx_error *err)
{
    return run_walk((walk){data, rx_shard_of(split, RX_KEPT), visit, .context = context},
                    in_input_order, err);
}

rx_status rx_dataset_rejected(const rx_dataset *data, rx_split split,
                              rx_status (*visit)(void *context, const rx_sentence *, rx_error *),
                              void *context, rx_error *err)
{
    return run_walk((walk){data, rx_shard_of(split, RX_REJECTED), visit, .context = context}, false,
                    err);
}
