#include "trainer/eval/baseline.h"

#include "trainer/metrics/scorer.h"

#include <stdlib.h>

enum { MOST_FRAMES = 200 }; /* of train, whose order is random */

/* The rule's key. Types are ids in DATA's tags. */
typedef struct {
    uint32_t head, tail;
    uint32_t label; /* as rx_directed gives it; RX_NO_ID in the key of the two types alone */
} case_key;

typedef struct {
    uint32_t count, label; /* for two types alone: those of their commonest label so far */
} tally;

typedef struct {
    const rx_dataset *data;
    const rx_dataset_info *info;
    rx_level level;
    rx_table keys;
    RX_ARRAY(tally) tallies; /* by key */
    rx_scorer *scorer;
    rx_arena frame, scratch;
} baseline;

static case_key types_of(const baseline *b, const rx_sentence *s, size_t pair)
{
    if (!b->info->has_types || pair >= s->n_pairs) return (case_key){.label = RX_NO_ID};
    const rx_pair *p = &s->pairs[pair];
    return (case_key){s->mentions[p->head].type.id, s->mentions[p->tail].type.id, RX_NO_ID};
}

static rx_status find_tally(baseline *b, uint32_t *id, case_key key, rx_error *err)
{
    RX_TRY(rx_table_add(&b->keys, id, (const char *)&key, sizeof key, err));
    return *id == b->tallies.count ? RX_PUSH(b->tallies, err, (tally){0}) : RX_OK;
}

static rx_status learn_frame(baseline *b, const rx_frame *frame, rx_error *err)
{
    rx_sentence s = {0};
    for (size_t e = 0; e < frame->n_examples; e++) {
        size_t pair = rx_frame_pair(frame, e);
        if (!pair) rx_arena_reset(&b->scratch);
        if (!pair && b->info->has_types) RX_TRY(rx_frame_sentence(&s, frame, e, &b->scratch, err));
        case_key key = types_of(b, &s, pair);
        uint32_t types, both;
        RX_TRY(find_tally(b, &types, key, err));
        for (uint32_t l = frame->label_start[e]; l < frame->label_start[e + 1]; l++) {
            key.label = frame->labels[l];
            RX_TRY(find_tally(b, &both, key, err));
            uint32_t count = ++b->tallies.at[both].count;
            if (count > b->tallies.at[types].count)
                b->tallies.at[types] = (tally){count, key.label};
        }
    }
    return RX_OK;
}

static rx_status answer(void *context, const rx_sentence *s, rx_error *err)
{
    baseline *b = context;
    for (size_t p = 0; p < s->n_pairs; p++) {
        case_key key = types_of(b, s, p);
        uint32_t id = s->error ? RX_NO_ID : rx_table_find(&b->keys, (const char *)&key, sizeof key);
        uint32_t label = id == RX_NO_ID ? 0 : b->tallies.at[id].label;
        rx_label guess = {b->info->labels.words.at[rx_directed_id(label)],
                          rx_directed_reversed(label)};
        size_t guesses = id != RX_NO_ID && (label || !b->info->has_negative);
        const rx_pair *gold = &s->pairs[p];
        if (b->level == RX_SENTENCE_LEVEL) {
            RX_TRY(rx_scorer_add_example(b->scorer, gold->labels, gold->n_labels, &guess, guesses,
                                         err));
            continue;
        }
        rx_arena_reset(&b->scratch);
        rx_word bag = rx_bag_key(s, p, &b->scratch);
        if (!bag.text) return RX_NO_MEMORY(err, "a bag");
        RX_TRY(rx_scorer_add_facts(b->scorer, bag, gold->labels, gold->n_labels, err));
        RX_TRY(rx_scorer_add_asserted(b->scorer, bag, &guess, guesses, err));
    }
    return RX_OK;
}

static rx_status score(json_object **scores, baseline *b, rx_split split, rx_error *err)
{
    for (size_t f = 0; f < rx_min(b->info->splits[RX_TRAIN].n_frames, MOST_FRAMES); f++) {
        rx_frame frame;
        rx_arena_reset(&b->frame);
        RX_TRY(rx_frame_load(&frame, b->data, RX_TRAIN, f, RX_FOR_TRAINING, &b->frame, err));
        RX_TRY(learn_frame(b, &frame, err));
    }
    RX_TRY(rx_scorer_create(&b->scorer, rx_dataset_negative(b->data), &b->info->symmetric, err));
    RX_TRY(rx_dataset_each(b->data, split, false, answer, b, err));
    RX_TRY(rx_dataset_rejected(b->data, split, answer, b, err));
    return (b->level == RX_BAG_LEVEL ? rx_scorer_bag_scores
                                     : rx_scorer_sentence_scores)(b->scorer, scores, err);
}

rx_status rx_baseline_f1(double *f1, const rx_dataset *data, rx_split split, rx_level level,
                         rx_error *err)
{
    baseline b = {data, rx_dataset_about(data), .level = level};
    json_object *scores = NULL;
    rx_status s = score(&scores, &b, split, err);
    *f1 = rx_json_get_real(scores, "f1");
    json_object_put(scores);
    rx_scorer_destroy(b.scorer);
    rx_table_free(&b.keys);
    free(b.tallies.at);
    rx_arena_free(&b.frame);
    rx_arena_free(&b.scratch);
    return s;
}
