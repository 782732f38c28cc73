/* Takes the sorted sentences bag by bag, finds where each goes, and fills the frames.
 *
 * The bags of one entity pair are neighbours, with train last, so their overlap shows without a
 * table of entity pairs. */
#include "shards/import/job.h"
#include "shards/store/mentions.h"

#include <instance.pb-c.h>
#include <stdlib.h>

enum { FRAME_EXAMPLES = 256, FRAME_BYTES = 4 << 20 };

typedef struct {
    ProtobufCBinaryData sentence, origin;
    const Relix__Sentence *decoded;
    rx_item_source source;
    rx_split split; /* where it goes */
} member;

/* One bag as one of the given splits has it, or one sentence without a bag. */
typedef struct {
    rx_sort_key key;
    rx_split split;
    char *bag; /* its key, or NULL */
    RX_ARRAY(member) kept, rejected;
    rx_arena memory;
} group;

/* The lists that lead a frame, for its bags or for its other sentences. */
typedef struct {
    RX_ARRAY(uint32_t) token_counts, pair_counts, label_counts, labels, repeats;
    RX_ARRAY(ProtobufCBinaryData) sentences, origins;
} lists;

typedef struct {
    lists bagged, lone;
    RX_ARRAY(Relix__LazyBag *) bags;
    size_t examples, bytes; /* the first leaves out the repeats */
    rx_arena memory;
} frame;

typedef struct {
    rx_import_job *job;
    group group;
    frame frames[RX_UNLABELLED + 1][2]; /* kept, rejected */
    bool seen_in[RX_SPLITS];            /* where the present bag has occurred */
    /* By label and split: the last bag whose facts have it; and the present one. */
    uint64_t (*counted_in)[RX_SPLITS], bag;
    rx_table types; /* of train's mentions */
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
    rx_frame_counts counts = {(uint32_t)f->examples,
                              (uint32_t)(f->bags.count + lone->label_counts.count)};
    if (!rejected && split != RX_UNLABELLED)
        RX_TRY(RX_PUSH(job->manifest.frames[split], err, counts));
    for (size_t b = 0, first = 0; b < f->bags.count; first += f->bags.at[b++]->n_sentences)
        f->bags.at[b]->sentences = all->sentences.at + first;
    for (size_t i = 0; i < lone->repeats.count; i++)
        RX_TRY(RX_PUSH(all->repeats, err, lone->repeats.at[i] + (uint32_t)all->origins.count));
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
    LEND(message, repeats, all);
    LEND(message, bags, f);
    LEND(message, sentences, lone);
    LEND(origins, origins, all);
    rx_shard_writer *writer =
        &job->writers[split == RX_UNLABELLED
                          ? RX_UNLABELLED_SHARD
                          : rx_shard_of(split, rejected ? RX_REJECTED : RX_KEPT)];
    RX_TRY(rx_shard_append(writer, &message.base, err));
    RX_TRY(rx_shard_append(writer + 1, &origins.base, err));

    for (int i = 0; i < 2; i++) {
        lists *l = i ? lone : all;
        l->token_counts.count = l->pair_counts.count = l->label_counts.count = l->labels.count = 0;
        l->sentences.count = l->origins.count = l->repeats.count = 0;
    }
    f->bags.count = f->examples = f->bytes = 0;
    rx_arena_reset(&f->memory);
    return RX_OK;
}

static rx_status add_to_lists(frame *f, lists *l, const member *m, rx_error *err)
{
    const Relix__Sentence *s = m->decoded;
    ProtobufCBinaryData sentence, origin;
    RX_TRY(copy_bytes(&sentence, m->sentence.data, m->sentence.len, &f->memory, err));
    RX_TRY(copy_bytes(&origin, m->origin.data, m->origin.len, &f->memory, err));
    f->examples += m->source.is_repeat ? 0 : s->n_pairs;
    f->bytes += sentence.len + origin.len;
    if (m->source.is_repeat) RX_TRY(RX_PUSH(l->repeats, err, (uint32_t)l->origins.count));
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
            strings[RX_LABELS].uses.at[rx_directed_id(s->pairs[p]->labels[i])]++;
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

static uint64_t new_facts(arranger *a, const Relix__Sentence *s, size_t pairs, rx_split split)
{
    uint64_t facts = 0;
    for (size_t p = 0; p < pairs; p++) {
        a->bag += !a->group.bag; /* a lone pair is a bag of its own */
        for (size_t i = 0; i < s->pairs[p]->n_labels; i++) {
            uint32_t label = s->pairs[p]->labels[i];
            facts +=
                rx_directed_id(label) != a->job->negative && a->counted_in[label][split] != a->bag;
            a->counted_in[label][split] = a->bag;
        }
    }
    return facts;
}

static rx_status count(arranger *a, const member *m, bool rejected, rx_error *err)
{
    const Relix__Sentence *s = m->decoded;
    rx_split_info *info = &a->job->manifest.info.splits[m->split];
    size_t pairs = m->source.hashes.examples;
    bool is_record = !m->source.is_repeat && !m->source.is_unplaced;
    info->records += is_record;
    info->held_out += is_record && m->split != a->group.split;
    info->rejected += is_record && rejected;
    info->unplaced += m->source.is_unplaced;
    info->facts += new_facts(a, s, pairs, m->split);
    if (rejected) return RX_OK;
    info->examples += pairs;
    info->tokens += s->n_tokens * pairs;
    info->bags += a->group.bag ? 0 : pairs;
    if (m->split != RX_TRAIN || m->source.is_repeat) return RX_OK;
    count_uses(a->job->strings, s);
    return note_mentions(a, s, err);
}

/* The kept members of a bag all go to one split. */
static rx_status place(arranger *a, const member *members, size_t n, bool rejected, rx_error *err)
{
    bool bagged = a->group.bag && !rejected;
    if (bagged && n) {
        RX_TRY(open_bag(&a->frames[members->split][0], a->group.bag, n, err));
        a->job->manifest.info.splits[members->split].bags++;
        a->job->manifest.info.splits[members->split].plural_bags += n > 1;
    }
    for (size_t i = 0; i < n; i++) {
        const member *m = &members[i];
        frame *f = &a->frames[m->split][rejected];
        if (m->split != RX_UNLABELLED) RX_TRY(count(a, m, rejected, err));
        RX_TRY(add_to_lists(f, bagged ? &f->bagged : &f->lone, m, err));
        size_t sentences = f->bagged.origins.count + f->lone.origins.count;
        bool full = f->examples >= FRAME_EXAMPLES || sentences >= 2 * (size_t)FRAME_EXAMPLES ||
                    f->bytes >= FRAME_BYTES;
        if (full && (!bagged || i + 1 == n))
            RX_TRY(write_frame(a->job, f, m->split, rejected, err));
    }
    return RX_OK;
}

static rx_status place_group(arranger *a, rx_error *err)
{
    group *g = &a->group;
    rx_split_info *splits = a->job->manifest.info.splits;
    if (g->bag && g->split != RX_TRAIN) {
        a->seen_in[g->split] = true;
    } else if (g->kept.count && g->kept.at->split == RX_TRAIN) {
        splits[RX_DEV].shared_pairs += a->seen_in[RX_DEV];
        splits[RX_TEST].shared_pairs += a->seen_in[RX_TEST];
    }
    a->bag++;
    RX_TRY(place(a, g->kept.at, g->kept.count, false, err));
    RX_TRY(place(a, g->rejected.at, g->rejected.count, true, err));
    g->kept.count = g->rejected.count = 0;
    g->bag = NULL;
    rx_arena_reset(&g->memory);
    return RX_OK;
}

/* Rejects a record for want of an annotation, which could be known only after reading them all. */
static rx_status reject_late(arranger *a, rx_packed_sentence *packed, const member *m,
                             const char *annotation, rx_error *err)
{
    rx_arena *memory = &a->group.memory;
    rx_codebook codes;
    for (int kind = 0; kind < RX_TABLES; kind++) {
        codes.by_code[kind].at = a->job->strings[kind].table.words.at;
        codes.by_code[kind].count = a->job->strings[kind].table.words.count;
    }
    rx_sentence s;
    RX_TRY(rx_sentence_unpack(&s, *packed, &codes, &(rx_shard){.path = a->job->work}, memory, err));
    rx_sentence_reject(
        &s, rx_arena_printf(memory, "the record has no %s, as the others do", annotation));
    if (!s.error) return RX_NO_MEMORY(err, "a record");
    if (!m->source.is_repeat) rx_import_list_rejection(a->job, &s, m->split, &m->source);
    return rx_sentence_pack(packed, &s, memory, err);
}

/* Moves a training sentence to the split that holds its group. False if it is to be dropped. */
static bool find_split(arranger *a, member *m)
{
    rx_import_job *job = a->job;
    rx_whereabouts found = rx_grouping_find(job->grouping, &m->source.hashes);
    m->split = (rx_split)found.part;
    if (m->source.is_unplaced) return true;
    /* The copies of one record share their fate. */
    bool whole = m->source.has_copies,
         pair_in_test = whole ? found.meets_test : a->seen_in[RX_TEST];
    bool overlaps = job->options->drop_overlap && (found.splits || pair_in_test);
    bool gives_way =
        !overlaps && (whole ? found.parts != 1ULL << found.part : found.parts >> found.part > 1);
    job->given_way += gives_way;
    job->manifest.info.splits[RX_TRAIN].dropped += overlaps || gives_way;
    return !overlaps && !gives_way;
}

static rx_status join_group(arranger *a, const rx_sort_item *item, rx_error *err)
{
    group *g = &a->group;
    rx_bytes bag = item->parts[RX_ITEM_BAG];
    g->key = item->key;
    g->split = rx_item_split(item);
    if (bag.size && !g->bag && !(g->bag = rx_arena_text(&g->memory, bag.data, bag.size)))
        return RX_NO_MEMORY(err, "a bag");

    member m = {.source = rx_item_source_of(item), .split = g->split};
    rx_packed_sentence packed = {item->parts[RX_ITEM_SENTENCE], item->parts[RX_ITEM_ORIGIN]};
    if (m.source.has_only_mentions && !rx_import_keeps_mentions(a->job, g->split)) {
        a->job->manifest.info.splits[g->split].unlabelled++;
        m.split = RX_UNLABELLED;
        m.source.lacking = 0;
    }
    const char *missing = rx_import_missing_annotation(a->job, &m.source);
    bool rejected = missing || rx_item_rejected(item);
    if (missing) RX_TRY(reject_late(a, &packed, &m, missing, err));
    if (m.split == RX_TRAIN && (!rejected || m.source.is_unplaced) && !find_split(a, &m))
        return RX_OK;

    ProtobufCMessage *decoded;
    RX_TRY(copy_bytes(&m.sentence, packed.sentence.data, packed.sentence.size, &g->memory, err));
    RX_TRY(copy_bytes(&m.origin, packed.origin.data, packed.origin.size, &g->memory, err));
    RX_TRY(rx_message_unpack(&decoded, &relix__sentence__descriptor, packed.sentence, &g->memory,
                             err));
    if (!decoded) return RX_FAIL(err, RX_EIO, "a temporary file came back damaged from the disk");
    m.decoded = (Relix__Sentence *)decoded;
    return rejected ? RX_PUSH(g->rejected, err, m) : RX_PUSH(g->kept, err, m);
}

static rx_status arrange(arranger *a, rx_error *err)
{
    group *g = &a->group;
    for (;;) {
        const rx_sort_item *item;
        RX_TRY(rx_sorter_next(a->job->sorter, &item, err));
        bool same_hash =
            item && item->key.words[0] == g->key.words[0] && item->key.words[1] == g->key.words[1];
        if (!same_hash || rx_item_split(item) != g->split || !g->bag) RX_TRY(place_group(a, err));
        if (!item) break;
        if (!same_hash) memset(a->seen_in, 0, sizeof a->seen_in);
        RX_TRY(join_group(a, item, err));
    }
    for (int split = 0; split <= RX_UNLABELLED; split++)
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
        free(l->repeats.at);
        free(l->sentences.at);
        free(l->origins.at);
    }
    free(f->bags.at);
    rx_arena_free(&f->memory);
}

rx_status rx_import_arrange(rx_import_job *job, rx_error *err)
{
    arranger a = {.job = job};
    a.counted_in = calloc(2 * job->strings[RX_LABELS].uses.count + 1, sizeof *a.counted_in);
    rx_status s = a.counted_in ? arrange(&a, err) : RX_NO_MEMORY(err, "the labels");
    for (int split = 0; split <= RX_UNLABELLED; split++)
        for (int rejected = 0; rejected < 2; rejected++) free_frame(&a.frames[split][rejected]);
    free(a.group.kept.at);
    free(a.group.rejected.at);
    rx_arena_free(&a.group.memory);
    free(a.counted_in);
    rx_table_free(&a.types);
    return s;
}
