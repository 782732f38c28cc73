/* Takes the sorted sentences group by group, decides where each goes, and fills the frames.
 *
 * A group is one bag of one split, or its equal sentences. Groups with the same hash are
 * neighbours, with train last, so overlap shows without a table of entity pairs. */
#include "shards/import/job.h"
#include "shards/store/mentions.h"

#include <instance.pb-c.h>
#include <stdlib.h>

enum { FRAME_EXAMPLES = 256, FRAME_BYTES = 4 << 20, MOST_HELD_OUT = 10000, MOST_EQUAL = 4096 };

typedef struct {
    ProtobufCBinaryData sentence, origin;
    const Relix__Sentence *decoded;
} member;

typedef struct {
    rx_sort_key key;
    rx_split split;
    char *bag; /* its key, or NULL */
    RX_ARRAY(member) members;
    size_t kept, examples; /* the first `kept` members are not rejected */
    rx_arena memory;
} group;

/* The lists that lead a frame, for its bags or for its other sentences. */
typedef struct {
    RX_ARRAY(uint32_t) token_counts, pair_counts, label_counts, labels;
    RX_ARRAY(ProtobufCBinaryData) sentences, origins;
} lists;

typedef struct {
    lists bagged, lone;
    RX_ARRAY(Relix__LazyBag *) bags;
    size_t bytes;
    rx_arena memory;
} frame;

typedef struct {
    rx_import_job *job;
    group group;
    frame frames[RX_SPLITS][2]; /* kept, rejected */
    bool seen_in[RX_SPLITS];    /* where the present bag has occurred */
    uint64_t room_in_dev;       /* examples still to hold out */
    uint64_t *counted_in, bag;  /* by label: the last bag whose facts have it; the present one */
    rx_table types;             /* of train's mentions */
} arranger;

static rx_status copy_bytes(ProtobufCBinaryData *out, const void *data, size_t size,
                            rx_arena *arena, rx_error *err)
{
    *out = (ProtobufCBinaryData){size, (uint8_t *)rx_arena_text(arena, data, size)};
    return out->data ? RX_OK : RX_NO_MEMORY(err, "a bag");
}

#define APPEND_ALL(to, from) \
    for (size_t i = 0; i < (from).count; i++) RX_TRY(RX_PUSH(to, err, (from).at[i]))

static rx_status write_frame(rx_import_job *job, frame *f, rx_split split, bool rejected,
                             rx_error *err)
{
    lists *all = &f->bagged, *lone = &f->lone;
    if (!all->origins.count && !lone->origins.count) return RX_OK;
    rx_frame_counts counts = {(uint32_t)(all->label_counts.count + lone->label_counts.count),
                              (uint32_t)(f->bags.count + lone->label_counts.count)};
    if (!rejected) RX_TRY(RX_PUSH(job->manifest.frames[split], err, counts));
    for (size_t b = 0, first = 0; b < f->bags.count; first += f->bags.at[b++]->n_sentences)
        f->bags.at[b]->sentences = all->sentences.at + first;
    APPEND_ALL(all->token_counts, lone->token_counts);
    APPEND_ALL(all->pair_counts, lone->pair_counts);
    APPEND_ALL(all->label_counts, lone->label_counts);
    APPEND_ALL(all->labels, lone->labels);
    APPEND_ALL(all->origins, lone->origins);

    Relix__LazyFrame message = RELIX__LAZY_FRAME__INIT;
    Relix__LazyOrigins origins = RELIX__LAZY_ORIGINS__INIT;
#define LEND(to, field, from) (to).field = (from)->field.at, (to).n_##field = (from)->field.count
    LEND(message, token_counts, all);
    LEND(message, pair_counts, all);
    LEND(message, label_counts, all);
    LEND(message, labels, all);
    LEND(message, bags, f);
    LEND(message, sentences, lone);
    LEND(origins, origins, all);
    rx_shard_writer *writer = &job->writers[rx_shard_of(split, rejected ? RX_REJECTED : RX_KEPT)];
    RX_TRY(rx_shard_append(writer, &message.base, err));
    RX_TRY(rx_shard_append(writer + 1, &origins.base, err));

    for (int i = 0; i < 2; i++) {
        lists *l = i ? lone : all;
        l->token_counts.count = l->pair_counts.count = l->label_counts.count = l->labels.count = 0;
        l->sentences.count = l->origins.count = 0;
    }
    f->bags.count = f->bytes = 0;
    rx_arena_reset(&f->memory);
    return RX_OK;
}

static rx_status add_to_lists(frame *f, lists *l, const member *m, rx_error *err)
{
    const Relix__Sentence *s = m->decoded;
    ProtobufCBinaryData sentence, origin;
    RX_TRY(copy_bytes(&sentence, m->sentence.data, m->sentence.len, &f->memory, err));
    RX_TRY(copy_bytes(&origin, m->origin.data, m->origin.len, &f->memory, err));
    f->bytes += sentence.len + origin.len;
    RX_TRY(RX_PUSH(l->sentences, err, sentence));
    RX_TRY(RX_PUSH(l->origins, err, origin));
    RX_TRY(RX_PUSH(l->token_counts, err, (uint32_t)s->n_tokens));
    RX_TRY(RX_PUSH(l->pair_counts, err, (uint32_t)s->n_pairs));
    for (size_t p = 0; p < s->n_pairs; p++) {
        RX_TRY(RX_PUSH(l->label_counts, err, (uint32_t)s->pairs[p]->n_labels));
        for (size_t i = 0; i < s->pairs[p]->n_labels; i++)
            RX_TRY(RX_PUSH(l->labels, err, s->pairs[p]->labels[i]));
    }
    return RX_OK;
}

static rx_status open_bag(frame *f, const char *key, size_t sentences, rx_error *err)
{
    Relix__LazyBag *bag = RX_TAKE(&f->memory, Relix__LazyBag, 1);
    if (!bag) return RX_NO_MEMORY(err, "a bag");
    relix__lazy_bag__init(bag);
    bag->n_sentences = sentences;
    size_t head = strcspn(key, "\t");
    RX_TRY(copy_bytes(&bag->head, key, head, &f->memory, err));
    RX_TRY(copy_bytes(&bag->tail, key + head + 1, strlen(key + head + 1), &f->memory, err));
    return RX_PUSH(f->bags, err, bag);
}

static void count_uses(rx_strings *strings, const Relix__Sentence *s)
{
    uint64_t *words = strings[RX_WORDS].uses.at, *tags = strings[RX_TAGS].uses.at;
    for (size_t i = 0; i < s->n_tokens; i++) words[s->tokens[i]]++;
    for (size_t i = 0; i < s->n_pos; i++) tags[s->pos[i]]++;
    for (size_t i = 0; i < s->n_ner; i++) tags[s->ner[i]]++;
    for (size_t i = 0; i < s->n_mentions; i++)
        if (s->mentions[i]->type) tags[s->mentions[i]->type - 1]++;
    for (size_t p = 0; p < s->n_pairs; p++)
        for (size_t i = 0; i < s->pairs[p]->n_labels; i++)
            strings[RX_LABELS].uses.at[s->pairs[p]->labels[i] / 2]++;
}

static rx_status note_mentions(arranger *a, const Relix__Sentence *s, rx_error *err)
{
    rx_span spans[RX_MOST_MENTIONS];
    for (size_t i = 0; i < s->n_mentions; i++) {
        const Relix__Mention *m = s->mentions[i];
        spans[i] = (rx_span){m->begin, m->end};
        if (!m->type) continue;
        rx_word type = a->job->strings[RX_TAGS].table.words.at[m->type - 1];
        RX_TRY(rx_table_add(&a->types, NULL, type.text, type.size, err));
    }
    rx_note_mention_spans(&a->job->manifest.info, spans, s->n_mentions);
    return RX_OK;
}

static uint64_t new_facts(arranger *a, const Relix__Sentence *s)
{
    uint64_t facts = 0;
    for (size_t p = 0; p < s->n_pairs; p++) {
        a->bag += !a->group.bag; /* a lone pair is a bag of its own */
        for (size_t i = 0; i < s->pairs[p]->n_labels; i++) {
            uint32_t label = s->pairs[p]->labels[i];
            facts += label / 2 != a->job->negative && a->counted_in[label] != a->bag;
            a->counted_in[label] = a->bag;
        }
    }
    return facts;
}

static rx_status place(arranger *a, const member *members, size_t n, rx_split split, bool rejected,
                       rx_error *err)
{
    rx_split_info *info = &a->job->manifest.info.splits[split];
    frame *f = &a->frames[split][rejected];
    bool bagged = a->group.bag && !rejected;
    if (bagged && n) {
        RX_TRY(open_bag(f, a->group.bag, n, err));
        info->bags++;
        info->plural_bags += n > 1;
    }
    for (size_t i = 0; i < n; i++) {
        const Relix__Sentence *s = members[i].decoded;
        info->records++;
        info->rejected += rejected;
        info->facts += new_facts(a, s);
        if (!rejected) {
            info->examples += s->n_pairs;
            info->tokens += s->n_tokens * s->n_pairs;
            info->bags += bagged ? 0 : s->n_pairs;
            if (split == RX_TRAIN) count_uses(a->job->strings, s);
            if (split == RX_TRAIN) RX_TRY(note_mentions(a, s, err));
        }
        RX_TRY(add_to_lists(f, bagged ? &f->bagged : &f->lone, &members[i], err));
        size_t examples = f->bagged.label_counts.count + f->lone.label_counts.count;
        if ((!bagged || i + 1 == n) && (examples >= FRAME_EXAMPLES || f->bytes >= FRAME_BYTES))
            RX_TRY(write_frame(a->job, f, split, rejected, err));
    }
    return RX_OK;
}

static rx_status place_group(arranger *a, rx_error *err)
{
    group *g = &a->group;
    rx_split_info *splits = a->job->manifest.info.splits;
    rx_split split = g->split;
    size_t kept = g->kept;
    if (split != RX_TRAIN) {
        a->seen_in[split] = g->bag != NULL;
    } else if (a->seen_in[RX_TEST] && a->job->options->drop_overlap) {
        splits[RX_TRAIN].dropped += kept;
        kept = 0;
    } else if (a->room_in_dev && g->examples <= a->room_in_dev) {
        a->room_in_dev -= g->examples;
        split = RX_DEV;
    } else if (kept) {
        splits[RX_DEV].shared_pairs += a->seen_in[RX_DEV];
        splits[RX_TEST].shared_pairs += a->seen_in[RX_TEST];
    }
    a->bag++;
    RX_TRY(place(a, g->members.at, kept, split, false, err));
    a->bag += split != g->split;
    RX_TRY(place(a, g->members.at + g->kept, g->members.count - g->kept, g->split, true, err));
    g->members.count = g->kept = g->examples = 0;
    rx_arena_reset(&g->memory);
    return RX_OK;
}

static rx_status join_group(group *g, const rx_sort_item *item, rx_error *err)
{
    rx_bytes bag = item->parts[RX_ITEM_BAG], sentence = item->parts[RX_ITEM_SENTENCE];
    rx_bytes origin = item->parts[RX_ITEM_ORIGIN];
    if (!g->members.count) {
        g->key = item->key;
        g->split = rx_item_split(item);
        g->bag = bag.size ? rx_arena_text(&g->memory, bag.data, bag.size) : NULL;
    }
    member m;
    ProtobufCMessage *decoded;
    RX_TRY(copy_bytes(&m.sentence, sentence.data, sentence.size, &g->memory, err));
    RX_TRY(copy_bytes(&m.origin, origin.data, origin.size, &g->memory, err));
    RX_TRY(rx_message_unpack(&decoded, &relix__sentence__descriptor, sentence, &g->memory, err));
    if (bag.size && !g->bag) return RX_NO_MEMORY(err, "a bag");
    if (!decoded) return RX_FAIL(err, RX_EIO, "a temporary file came back damaged from the disk");
    m.decoded = (Relix__Sentence *)decoded;
    if (!rx_item_rejected(item)) {
        g->kept++;
        g->examples += m.decoded->n_pairs;
    }
    return RX_PUSH(g->members, err, m);
}

static rx_status arrange(arranger *a, rx_error *err)
{
    group *g = &a->group;
    for (;;) {
        const rx_sort_item *item;
        RX_TRY(rx_sorter_next(a->job->sorter, &item, err));
        bool same_hash =
            item && item->key.words[0] == g->key.words[0] && item->key.words[1] == g->key.words[1];
        if (g->members.count && (!same_hash || rx_item_split(item) != g->split ||
                                 (!g->bag && g->members.count == MOST_EQUAL)))
            RX_TRY(place_group(a, err));
        if (!item) break;
        if (!same_hash) memset(a->seen_in, 0, sizeof a->seen_in);
        RX_TRY(join_group(g, item, err));
    }
    for (int split = 0; split < RX_SPLITS; split++)
        for (int rejected = 0; rejected < 2; rejected++)
            RX_TRY(write_frame(a->job, &a->frames[split][rejected], split, rejected, err));
    return rx_list_types(&a->job->manifest.info, &a->types, err);
}

static void free_frame(frame *f)
{
    for (int i = 0; i < 2; i++) {
        lists *l = i ? &f->lone : &f->bagged;
        free(l->token_counts.at);
        free(l->pair_counts.at);
        free(l->label_counts.at);
        free(l->labels.at);
        free(l->sentences.at);
        free(l->origins.at);
    }
    free(f->bags.at);
    rx_arena_free(&f->memory);
}

rx_status rx_import_arrange(rx_import_job *job, rx_error *err)
{
    arranger a = {.job = job};
    if (!job->options->dev.count) {
        double share = job->options->dev_fraction * (double)job->intake[RX_TRAIN].examples;
        a.room_in_dev = rx_min((size_t)(share + 1e-6), MOST_HELD_OUT);
    }
    a.counted_in = calloc(2 * job->strings[RX_LABELS].uses.count + 1, sizeof *a.counted_in);
    rx_status s = a.counted_in ? arrange(&a, err) : RX_NO_MEMORY(err, "the labels");
    for (int split = 0; split < RX_SPLITS; split++)
        for (int rejected = 0; rejected < 2; rejected++) free_frame(&a.frames[split][rejected]);
    free(a.group.members.at);
    rx_arena_free(&a.group.memory);
    free(a.counted_in);
    rx_table_free(&a.types);
    return s;
}
