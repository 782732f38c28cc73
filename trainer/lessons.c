#include "trainer/lessons.h"

#include "base/order.h"
#include "base/random.h"
#include "model/network.h"

#include <stdlib.h>

/* Appends the unit's distinct targets. The model's labels have DATA's ids. */
static rx_status add_targets(rx_lessons *l, const rx_unit *unit, const rx_lexicon *lexicon,
                             rx_error *err)
{
    const rx_frame *f = unit->frame;
    size_t first = l->targets.count;
    for (size_t i = f->label_start[unit->first]; i < f->label_start[unit->first + unit->count];
         i++) {
        uint32_t class = rx_lexicon_class(lexicon, f->labels[i] / 2, f->labels[i] % 2);
        if (class == RX_NO_ID)
            return RX_FAIL(err, RX_EINPUT, "a training shard has a label that the manifest lacks");
        size_t seen = first;
        while (seen < l->targets.count && l->targets.at[seen] != class) seen++;
        if (seen == l->targets.count && class >= lexicon->has_negative)
            RX_TRY(RX_PUSH(l->targets, err, class));
    }
    return l->targets.count > first ? RX_OK : RX_PUSH(l->targets, err, 0);
}

rx_status rx_lessons_plan(rx_lessons *l, const rx_batch *batch, const rx_model *model, uint64_t key,
                          rx_error *err)
{
    l->all.count = l->candidates.count = l->targets.count = l->merits.count = l->sentences = 0;
    for (size_t u = 0; u < batch->count; u++) {
        const rx_unit *unit = &batch->units[u];
        rx_lesson lesson = {.frame = unit->frame,
                            .example = unit->first,
                            .choices = unit->count,
                            .target = (uint32_t)l->targets.count,
                            .candidate = (uint32_t)l->candidates.count};
        l->sentences += unit->count;
        RX_TRY(add_targets(l, unit, &model->lexicon, err));
        for (uint32_t i = 0; unit->count > 1 && i < unit->count; i++)
            RX_TRY(RX_PUSH(l->candidates, err,
                           (rx_lesson){.frame = unit->frame, .example = unit->first + i}));
        lesson.n_targets = model->margin ? (uint32_t)l->targets.count - lesson.target : 1;
        for (; lesson.target < l->targets.count; lesson.target += lesson.n_targets) {
            lesson.key = rx_random(key, u, l->targets.at[lesson.target]);
            lesson.merit = (uint32_t)l->merits.count;
            l->merits.count += unit->count > 1 ? unit->count : 0;
            RX_TRY(RX_PUSH(l->all, err, lesson));
        }
    }
    return RX_RESERVE(l->merits, l->merits.count, err);
}

static rx_status fetch(void *context, size_t index, rx_example *example, rx_arena *arena,
                       rx_error *err)
{
    const rx_lessons *l = context;
    const rx_lesson *lesson = &l->dealt[l->mine.at[index]];
    rx_sentence *sentence = RX_TAKE(arena, rx_sentence, 1);
    if (!sentence) return RX_NO_MEMORY(err, "a sentence");
    *example = (rx_example){sentence, rx_frame_pair(lesson->frame, lesson->example), lesson->key,
                            l->targets.at + lesson->target, lesson->n_targets};
    return rx_frame_sentence(sentence, lesson->frame, lesson->example, arena, err);
}

static rx_status deal(rx_lessons *l, rx_work *work, const rx_lesson *list, size_t count,
                      const rx_group *group, rx_error *err)
{
    RX_TRY(RX_RESERVE(l->tokens, count, err));
    RX_TRY(RX_RESERVE(l->order, 2 * count, err));
    RX_TRY(RX_RESERVE(l->hands, count, err));
    RX_TRY(RX_RESERVE(l->mine, count, err));
    RX_TRY(RX_RESERVE(l->loads, rx_group_size(group), err));
    for (size_t i = 0; i < count; i++) l->tokens.at[i] = list[i].frame->tokens[list[i].example];
    rx_order_largest_first(l->order.at, l->tokens.at, count);
    rx_deal(l->hands.at, l->loads.at, rx_group_size(group), l->order.at, l->tokens.at, count);

    l->dealt = list;
    l->mine.count = 0;
    for (size_t i = 0, rank = rx_group_rank(group); i < count; i++)
        if (l->hands.at[i] == rank) {
            l->tokens.at[l->mine.count] = l->tokens.at[i];
            l->mine.at[l->mine.count++] = (uint32_t)i;
        }
    *work = (rx_work){l->mine.count, l->tokens.at, NULL, fetch, l, rx_group_beat};
    return RX_OK;
}

rx_status rx_lessons_score(rx_lessons *l, rx_engine *engine, const rx_model *model,
                           const rx_group *group, rx_error *err)
{
    rx_work work;
    size_t classes = rx_lexicon_classes(&model->lexicon), rank = rx_group_rank(group);
    RX_TRY(deal(l, &work, l->candidates.at, l->candidates.count, group, err));
    RX_TRY(RX_RESERVE(l->scores, work.count * classes, err));
    rx_mat scores = rx_mat_of(l->scores.at, work.count, classes);
    RX_TRY(rx_engine_score(engine, scores, NULL, &work, err));

    /* Another rank's candidate gets 0, so the sum over the ranks is exact. */
    uint32_t *row_of = l->order.at;
    for (size_t i = 0; i < work.count; i++) row_of[l->mine.at[i]] = (uint32_t)i;
    for (const rx_lesson *lesson = l->all.at; lesson < l->all.at + l->all.count; lesson++)
        for (size_t i = 0; lesson->choices > 1 && i < lesson->choices; i++) {
            size_t candidate = lesson->candidate + i;
            float merit = 0;
            for (size_t t = 0; l->hands.at[candidate] == rank && t < lesson->n_targets; t++)
                merit += rx_row(scores, row_of[candidate])[l->targets.at[lesson->target + t]];
            l->merits.at[lesson->merit + i] = merit;
        }
    return RX_OK;
}

void rx_lessons_choose(rx_lessons *l)
{
    for (rx_lesson *lesson = l->all.at; lesson < l->all.at + l->all.count; lesson++) {
        const float *merits = l->merits.at + lesson->merit;
        uint32_t best = 0;
        for (uint32_t i = 1; i < lesson->choices; i++)
            if (merits[i] > merits[best]) best = i;
        lesson->example += best;
        lesson->choices = 1;
    }
}

rx_status rx_lessons_share(rx_lessons *l, rx_work *work, const rx_group *group, rx_error *err)
{
    return deal(l, work, l->all.at, l->all.count, group, err);
}

void rx_lessons_free(rx_lessons *l)
{
    void *arrays[] = {l->all.at,  l->candidates.at, l->targets.at, l->merits.at, l->scores.at,
                      l->mine.at, l->tokens.at,     l->order.at,   l->hands.at,  l->loads.at};
    for (size_t i = 0; i < RX_COUNT(arrays); i++) free(arrays[i]);
}
