#include "trainer/report/eval_set.h"

#include <stdlib.h>
#include <xxhash.h>

bool rx_question_has(const rx_question *question, rx_label label)
{
    for (size_t i = 0; i < question->n_gold; i++)
        if (question->gold[i].reversed == label.reversed &&
            rx_word_equal(question->gold[i].name, label.name))
            return true;
    return false;
}

static rx_status add_gold(rx_eval_set *e, rx_question *q, rx_label label, rx_error *err)
{
    const rx_dataset_info *info = rx_dataset_about(e->data);
    if (info->has_negative && rx_word_equal(label.name, info->labels.words.at[0])) return RX_OK;
    if (rx_question_has(q, label)) return RX_OK;
    rx_label *gold = RX_TAKE(&e->memory, rx_label, q->n_gold + 1);
    label.name.text = rx_arena_text(&e->memory, label.name.text, label.name.size);
    if (!gold || !label.name.text) return RX_NO_MEMORY(err, "gold labels");
    for (size_t i = 0; i < q->n_gold; i++) gold[i] = q->gold[i];
    gold[q->n_gold++] = label;
    q->gold = gold;
    return RX_OK;
}

/* Finds or makes the question that a pair belongs to, and gives it the pair's gold. */
static rx_status ask(rx_eval_set *e, uint32_t *id, const rx_sentence *s, size_t pair, rx_error *err)
{
    rx_word key = e->level == RX_BAG_LEVEL
                      ? rx_bag_key(s, pair, &e->scratch)
                      : rx_word_of(rx_arena_printf(&e->scratch, "%012zu", e->questions.count));
    if (!key.text) return RX_NO_MEMORY(err, "the test set");
    RX_TRY(rx_table_add(&e->keys, id, key.text, key.size, err));
    if (*id == e->questions.count)
        RX_TRY(RX_PUSH(e->questions, err, (rx_question){.key = e->keys.words.at[*id]}));
    for (size_t i = 0; i < s->pairs[pair].n_labels; i++)
        RX_TRY(add_gold(e, &e->questions.at[*id], s->pairs[pair].labels[i], err));
    return RX_OK;
}

static bool in_a_mention(const rx_sentence *s, rx_span span)
{
    for (const rx_mention *m = s->mentions; m < s->mentions + s->n_mentions; m++)
        if (m->tokens.begin < span.end && span.begin < m->tokens.end) return true;
    return false;
}

/* A tag without its place in the entity, as in B-PER. */
static const char *type_of(rx_word tag)
{
    return tag.size > 2 && tag.text[1] == '-' ? tag.text + 2 : tag.text;
}

static void count_entity(uint32_t *traits, rx_span span, rx_span gap)
{
    traits[RX_ENTITIES]++;
    traits[RX_BETWEEN] += gap.begin <= span.begin && span.end <= gap.end;
}

static void add_traits(uint32_t *traits, const rx_sentence *s, rx_span head, rx_span tail)
{
    rx_span gap = {(uint32_t)rx_min(head.end, tail.end), (uint32_t)rx_max(head.begin, tail.begin)};
    traits[RX_LENGTH] += (uint32_t)s->n_tokens;
    traits[RX_DISTANCE] += gap.end > gap.begin ? gap.end - gap.begin : 0;
    for (size_t m = 0; m < s->n_mentions; m++) count_entity(traits, s->mentions[m].tokens, gap);
    for (rx_span run = {0, 0}; s->ner && !s->all_pairs && run.end < s->n_tokens;) {
        run.begin = run.end++;
        const char *type = type_of(s->ner[run.begin]);
        while (run.end < s->n_tokens && strcmp(type_of(s->ner[run.end]), type) == 0 &&
               strncmp(s->ner[run.end].text, "B-", 2) != 0)
            run.end++;
        if (strcmp(type, "O") != 0 && !in_a_mention(s, run)) count_entity(traits, run, gap);
    }
}

rx_status rx_eval_set_read(const rx_eval_set *eval_set, rx_sentence *sentence, size_t item,
                           rx_arena *arena, rx_error *err)
{
    const rx_item *at = &eval_set->items.at[item];
    RX_TRY(rx_frame_sentence_at(sentence, at->frame, at->sentence, arena, err));
    sentence->pairs += at->pair;
    sentence->n_pairs = 1;
    return RX_OK;
}

uint64_t rx_hash_tokens(const rx_sentence *s)
{
    uint64_t hash = 0;
    for (size_t t = 0; t < s->n_tokens; t++)
        hash = XXH3_64bits_withSeed(s->tokens[t].text, s->tokens[t].size, hash);
    return hash;
}

static rx_status add_items(rx_eval_set *e, const rx_frame *frame, size_t index, rx_error *err)
{
    rx_sentence s;
    rx_arena_reset(&e->scratch);
    RX_TRY(rx_frame_sentence_at(&s, frame, index, &e->scratch, err));
    rx_item item = {frame, (uint32_t)index, 0, (uint32_t)s.n_tokens, .text = rx_hash_tokens(&s)};
    for (; item.pair < s.n_pairs; item.pair++) {
        RX_TRY(ask(e, &item.question, &s, item.pair, err));
        RX_TRY(RX_PUSH(e->items, err, item));
        rx_question *q = &e->questions.at[item.question];
        const rx_pair *pair = &s.pairs[item.pair];
        rx_span spans[] = {s.mentions[pair->head].tokens, s.mentions[pair->tail].tokens};
        q->hash += XXH3_64bits_withSeed(spans, sizeof spans, item.text);
        q->examples++;
        add_traits(q->traits, &s, spans[0], spans[1]);
    }
    return RX_OK;
}

static rx_status add_rejected(void *eval_set, const rx_sentence *s, rx_error *err)
{
    uint32_t id;
    for (size_t pair = 0; pair < s->n_pairs; pair++) RX_TRY(ask(eval_set, &id, s, pair, err));
    return RX_OK;
}

static void complete(rx_question *q)
{
    for (size_t t = 0; q->examples && t < RX_TRAITS; t++)
        q->traits[t] = (q->traits[t] + q->examples / 2) / q->examples;
    q->traits[RX_BAG_SIZE] = q->examples;
    uint64_t asked = q->hash;
    for (const rx_label *l = q->gold; l < q->gold + q->n_gold; l++)
        q->hash += XXH3_64bits_withSeed(l->name.text, l->name.size, asked + l->reversed);
}

rx_status rx_eval_set_init(rx_eval_set *eval_set, const rx_dataset *data, rx_split split,
                           rx_level level, rx_error *err)
{
    *eval_set = (rx_eval_set){.data = data, .split = split, .level = level};
    for (size_t f = 0; f < rx_dataset_about(data)->splits[split].n_frames; f++) {
        rx_frame *frame = RX_TAKE(&eval_set->memory, rx_frame, 1);
        if (!frame) return RX_NO_MEMORY(err, "a frame");
        RX_TRY(rx_frame_load(frame, data, split, f, RX_WITH_ORIGIN, &eval_set->memory, err));
        for (size_t i = 0; i < rx_frame_sentence_count(frame); i++)
            RX_TRY(add_items(eval_set, frame, i, err));
    }
    RX_TRY(rx_dataset_rejected(data, split, add_rejected, eval_set, err));
    for (size_t i = 0; i < eval_set->questions.count; i++) {
        complete(&eval_set->questions.at[i]);
        eval_set->fingerprint += eval_set->questions.at[i].hash;
    }
    return RX_OK;
}

void rx_eval_set_free(rx_eval_set *eval_set)
{
    free(eval_set->items.at);
    free(eval_set->questions.at);
    rx_table_free(&eval_set->keys);
    rx_arena_free(&eval_set->memory);
    rx_arena_free(&eval_set->scratch);
}
