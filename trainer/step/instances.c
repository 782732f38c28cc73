#include "trainer/step/instances.h"

#include "base/order.h"
#include "base/random.h"
#include "model/network.h"

#include <stdlib.h>

enum { MOST_ATTENDED = 256 }; /* of a larger bag, an instance takes a run that starts at random */

static rx_status add_target(rx_instances *l, size_t first, uint32_t class, rx_error *err)
{
    for (size_t i = first; i < l->targets.count; i++)
        if (l->targets.at[i] == class) return RX_OK;
    return RX_PUSH(l->targets, err, class);
}

/* Adds the unit's targets to those from `first` on, if they are new. The model's labels have DATA's
 * ids. */
static rx_status add_targets(rx_instances *l, size_t first, const rx_unit *unit,
                             const rx_vocabulary *vocabulary, rx_error *err)
{
    const rx_frame *f = unit->frame;
    bool related = false;
    for (size_t i = f->label_start[unit->first]; i < f->label_start[unit->first + unit->count];
         i++) {
        uint32_t class = rx_vocabulary_class(vocabulary, f->labels[i] / 2, f->labels[i] % 2);
        if (class == RX_NO_ID)
            return RX_FAIL(err, RX_EINPUT, "a training shard has a label that the manifest lacks");
        related |= class >= vocabulary->has_negative;
        if (class >= vocabulary->has_negative) RX_TRY(add_target(l, first, class, err));
    }
    return related ? RX_OK : add_target(l, first, 0, err);
}

/* The other example of a couple, or none. A sentence in a bag with others has one pair. */
static rx_unit partner_of(const rx_unit *unit)
{
    const rx_frame *f = unit->frame;
    if (rx_frame_pair(f, unit->first) % 2) return (rx_unit){f, unit->first - 1, 1};
    uint32_t next = unit->first + 1;
    return (rx_unit){f, next, next < f->n_examples && rx_frame_pair(f, next) > 0};
}

rx_status rx_instances_build(rx_instances *l, const rx_global_batch *batch, const rx_model *model,
                             uint64_t key, rx_error *err)
{
    l->all.count = l->candidates.count = l->targets.count = l->merits.count = l->sentences = 0;
    l->affixes = model->network.mention_head ? &model->vocabulary.affixes : NULL;
    for (size_t u = 0; u < batch->count; u++) {
        const rx_unit *unit = &batch->units[u];
        rx_instance instance = {.frame = unit->frame,
                                .example = unit->first,
                                .choices = unit->count,
                                .target = (uint32_t)l->targets.count,
                                .candidate = (uint32_t)l->candidates.count};
        l->sentences += unit->count;
        if (model->network.mention_head) { /* it reads its targets from the sentence */
            instance.key = instance.text_key = rx_random(key, u, 0);
            RX_TRY(RX_PUSH(l->all, err, instance));
            continue;
        }
        RX_TRY(add_targets(l, instance.target, unit, &model->vocabulary, err));
        instance.same_text = model->shares_texts && u && rx_units_share_sentence(unit[-1], *unit);
        rx_rng random = {key, (uint64_t)(u + 1) << 32};
        if (model->options.two_pairs && rx_rng_below(&random, 2)) {
            rx_unit partner = partner_of(unit);
            instance.coupled = partner.count;
            if (instance.coupled)
                RX_TRY(add_targets(l, instance.target, &partner, &model->vocabulary, err));
        }
        if (model->attends_bags) {
            instance.choices = 1;
            instance.others = (uint32_t)rx_min(unit->count, MOST_ATTENDED) - 1;
            instance.example += (uint32_t)rx_rng_below(&random, unit->count - instance.others);
        }
        for (uint32_t i = 0; instance.choices > 1 && i < unit->count; i++)
            RX_TRY(RX_PUSH(l->candidates, err,
                           (rx_instance){.frame = unit->frame, .example = unit->first + i}));
        instance.n_targets =
            model->loss != RX_SOFTMAX_LOSS ? (uint32_t)l->targets.count - instance.target : 1;
        for (; instance.target < l->targets.count; instance.target += instance.n_targets) {
            instance.key = rx_random(key, u, l->targets.at[instance.target]);
            instance.text_key =
                instance.same_text ? l->all.at[l->all.count - 1].text_key : instance.key;
            instance.merit = (uint32_t)l->merits.count;
            l->merits.count += instance.choices > 1 ? unit->count : 0;
            RX_TRY(RX_PUSH(l->all, err, instance));
            instance.same_text = model->shares_texts && unit->count == 1;
        }
    }
    RX_TRY(RX_RESERVE(l->targets, 1, err));
    return RX_RESERVE(l->merits, l->merits.count, err);
}

static rx_status fetch(void *context, size_t index, rx_example *example, rx_arena *arena,
                       rx_error *err)
{
    const rx_instances *l = context;
    const rx_instance *instance = &l->dealt[l->mine.at[index]];
    const rx_sentence *s = example->sentence ? example->sentence : instance->unpacked;
    if (!s) {
        rx_sentence *bag = RX_TAKE(arena, rx_sentence, 1 + instance->others);
        if (!(s = bag)) return RX_NO_MEMORY(err, "a sentence");
        for (size_t i = 0; i <= instance->others; i++)
            RX_TRY(rx_frame_sentence(bag + i, instance->frame, instance->example + i, arena, err));
        if (l->affixes) RX_TRY(rx_affixes_cut(l->affixes, bag, arena, err));
    }
    size_t pair = rx_frame_pair(instance->frame, instance->example);
    *example = (rx_example){s,
                            pair,
                            instance->key,
                            l->targets.at + instance->target,
                            instance->n_targets,
                            instance->others,
                            instance->coupled ? &s->pairs[pair ^ 1] : NULL,
                            instance->text_key};
    return RX_OK;
}

static uint32_t tokens_of(const rx_instance *instance)
{
    uint32_t sum = 0;
    for (size_t i = 0; i <= instance->others; i++)
        sum += instance->frame->tokens[instance->example + i];
    return sum;
}

static rx_status deal(rx_instances *l, rx_work *work, const rx_instance *list, size_t count,
                      const rx_group *group, rx_error *err)
{
    RX_TRY(RX_RESERVE(l->tokens, count, err));
    RX_TRY(RX_RESERVE(l->order, 2 * count, err));
    RX_TRY(RX_RESERVE(l->hands, count, err));
    RX_TRY(RX_RESERVE(l->mine, count, err));
    RX_TRY(RX_RESERVE(l->loads, rx_group_size(group), err));
    RX_TRY(RX_RESERVE(l->costs, count, err));
    RX_TRY(RX_RESERVE(l->same_text, count, err));
    /* The first instance of a text carries the cost of all, and the others go where it goes. */
    for (size_t i = 0, first = 0; i < count; i++) {
        if (!list[i].same_text) first = i;
        l->costs.at[i] = 0;
        l->costs.at[first] += rx_example_cost(tokens_of(&list[i]), list[i].same_text);
    }
    rx_order_largest_first(l->order.at, l->costs.at, count);
    rx_deal(l->hands.at, l->loads.at, rx_group_size(group), l->order.at, l->costs.at, count);

    l->dealt = list;
    l->mine.count = 0;
    for (size_t i = 0, rank = rx_group_rank(group); i < count; i++) {
        if (list[i].same_text) l->hands.at[i] = l->hands.at[i - 1];
        if (l->hands.at[i] != rank) continue;
        l->tokens.at[l->mine.count] = tokens_of(&list[i]);
        l->same_text.at[l->mine.count] = list[i].same_text;
        l->mine.at[l->mine.count++] = (uint32_t)i;
    }
    *work = (rx_work){l->mine.count, l->tokens.at, l->same_text.at, fetch, l, rx_group_beat};
    return RX_OK;
}

rx_status rx_instances_read_ahead(rx_instances *l, const rx_group *group, rx_error *err)
{
    rx_work work;
    rx_instance *list = l->candidates.count ? l->candidates.at : l->all.at;
    RX_TRY(
        deal(l, &work, list, l->candidates.count ? l->candidates.count : l->all.count, group, err));
    rx_arena_reset(&l->unpacked);
    rx_example example = {0};
    for (size_t i = 0; i < work.count; i++) {
        if (!work.same_text[i]) example.sentence = NULL;
        RX_TRY(fetch(l, i, &example, &l->unpacked, err));
        list[l->mine.at[i]].unpacked = example.sentence;
    }
    return RX_OK;
}

rx_status rx_instances_score(rx_instances *l, rx_executor *executor, const rx_model *model,
                             const rx_group *group, rx_error *err)
{
    rx_work work;
    size_t classes = rx_vocabulary_classes(&model->vocabulary), rank = rx_group_rank(group);
    RX_TRY(deal(l, &work, l->candidates.at, l->candidates.count, group, err));
    RX_TRY(RX_RESERVE(l->scores, work.count * classes, err));
    rx_mat scores = rx_mat_of(l->scores.at, work.count, classes);
    RX_TRY(rx_executor_score(executor, scores, NULL, &work, err));

    /* Another rank's candidate gets 0, so the sum over the ranks is exact. */
    uint32_t *row_of = l->order.at;
    for (size_t i = 0; i < work.count; i++) row_of[l->mine.at[i]] = (uint32_t)i;
    for (const rx_instance *instance = l->all.at; instance < l->all.at + l->all.count; instance++)
        for (size_t i = 0; instance->choices > 1 && i < instance->choices; i++) {
            size_t candidate = instance->candidate + i;
            float merit = 0;
            for (size_t t = 0; l->hands.at[candidate] == rank && t < instance->n_targets; t++)
                merit += rx_row(scores, row_of[candidate])[l->targets.at[instance->target + t]];
            l->merits.at[instance->merit + i] = merit;
        }
    return RX_OK;
}

void rx_instances_choose(rx_instances *l)
{
    for (rx_instance *instance = l->all.at; instance < l->all.at + l->all.count; instance++) {
        const float *merits = l->merits.at + instance->merit;
        uint32_t best = 0;
        for (uint32_t i = 1; i < instance->choices; i++)
            if (merits[i] > merits[best]) best = i;
        instance->example += best;
        instance->choices = 1;
    }
}

rx_status rx_instances_share(rx_instances *l, rx_work *work, const rx_group *group, rx_error *err)
{
    return deal(l, work, l->all.at, l->all.count, group, err);
}

void rx_instances_free(rx_instances *l)
{
    void *arrays[] = {l->all.at,    l->candidates.at, l->targets.at, l->merits.at,
                      l->scores.at, l->mine.at,       l->tokens.at,  l->order.at,
                      l->hands.at,  l->loads.at,      l->costs.at,   l->same_text.at};
    for (size_t i = 0; i < RX_COUNT(arrays); i++) free(arrays[i]);
    rx_arena_free(&l->unpacked);
}
