#include "trainer/lessons.h"

#include "base/order.h"
#include "base/random.h"
#include "model/network.h"

#include <stdlib.h>

enum { MOST_ATTENDED = 256 }; /* of a larger bag, a lesson takes a run that starts at random */

static rx_status add_target(rx_lessons *l, size_t first, uint32_t class, rx_error *err)
{
    for (size_t i = first; i < l->targets.count; i++)
        if (l->targets.at[i] == class) return RX_OK;
    return RX_PUSH(l->targets, err, class);
}

/* Adds the unit's targets to those from `first` on, if they are new. The model's labels have DATA's
 * ids. */
static rx_status add_targets(rx_lessons *l, size_t first, const rx_unit *unit,
                             const rx_lexicon *lexicon, rx_error *err)
{
    const rx_frame *f = unit->frame;
    bool related = false;
    for (size_t i = f->label_start[unit->first]; i < f->label_start[unit->first + unit->count];
         i++) {
        uint32_t class = rx_lexicon_class(lexicon, f->labels[i] / 2, f->labels[i] % 2);
        if (class == RX_NO_ID)
            return RX_FAIL(err, RX_EINPUT, "a training shard has a label that the manifest lacks");
        related |= class >= lexicon->has_negative;
        if (class >= lexicon->has_negative) RX_TRY(add_target(l, first, class, err));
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
        RX_TRY(add_targets(l, lesson.target, unit, &model->lexicon, err));
        rx_stream random = {key, (uint64_t)(u + 1) << 32};
        if (model->options.two_pairs && rx_stream_below(&random, 2)) {
            rx_unit partner = partner_of(unit);
            lesson.coupled = partner.count;
            if (lesson.coupled)
                RX_TRY(add_targets(l, lesson.target, &partner, &model->lexicon, err));
        }
        if (model->attends_bags) {
            lesson.choices = 1;
            lesson.others = (uint32_t)rx_min(unit->count, MOST_ATTENDED) - 1;
            lesson.example += (uint32_t)rx_stream_below(&random, unit->count - lesson.others);
        }
        for (uint32_t i = 0; lesson.choices > 1 && i < unit->count; i++)
            RX_TRY(RX_PUSH(l->candidates, err,
                           (rx_lesson){.frame = unit->frame, .example = unit->first + i}));
        lesson.n_targets = model->margin ? (uint32_t)l->targets.count - lesson.target : 1;
        for (; lesson.target < l->targets.count; lesson.target += lesson.n_targets) {
            lesson.key = rx_random(key, u, l->targets.at[lesson.target]);
            lesson.merit = (uint32_t)l->merits.count;
            l->merits.count += lesson.choices > 1 ? unit->count : 0;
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
    rx_sentence *s = RX_TAKE(arena, rx_sentence, 1 + lesson->others);
    if (!s) return RX_NO_MEMORY(err, "a sentence");
    for (size_t i = 0; i <= lesson->others; i++)
        RX_TRY(rx_frame_sentence(s + i, lesson->frame, lesson->example + i, arena, err));
    size_t pair = rx_frame_pair(lesson->frame, lesson->example);
    *example = (rx_example){s,
                            pair,
                            lesson->key,
                            l->targets.at + lesson->target,
                            lesson->n_targets,
                            lesson->others,
                            lesson->coupled ? &s->pairs[pair ^ 1] : NULL};
    return RX_OK;
}

static uint32_t tokens_of(const rx_lesson *lesson)
{
    uint32_t sum = 0;
    for (size_t i = 0; i <= lesson->others; i++) sum += lesson->frame->tokens[lesson->example + i];
    return sum;
}

static rx_status deal(rx_lessons *l, rx_work *work, const rx_lesson *list, size_t count,
                      const rx_group *group, rx_error *err)
{
    RX_TRY(RX_RESERVE(l->tokens, count, err));
    RX_TRY(RX_RESERVE(l->order, 2 * count, err));
    RX_TRY(RX_RESERVE(l->hands, count, err));
    RX_TRY(RX_RESERVE(l->mine, count, err));
    RX_TRY(RX_RESERVE(l->loads, rx_group_size(group), err));
    for (size_t i = 0; i < count; i++) l->tokens.at[i] = tokens_of(&list[i]);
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
