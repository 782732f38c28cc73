/* An epoch lays the frames end to end in a shuffled order, and cuts that line into windows at exact
 * unit counts. A window is shuffled, and holds whole batches, so none depends on the one before. */
#include "trainer/step/sampler.h"

#include "base/random.h"
#include "comm/group.h"

#include <stdlib.h>

#define RX_OPTION_OWNER rx_sampler_options
const rx_option rx_sampler_option_table[] = {RX_SAMPLER_OPTIONS(RX_OPTION_ROW){0}};

enum { LEAST_WINDOW = 32768 }; /* units; like all else here, it decides every seeded result */

typedef struct {
    uint32_t units;                     /* that an epoch takes from the frame */
    uint32_t negatives, kept_negatives; /* both 0 unless negatives are sampled */
} quota;

typedef struct {
    uint64_t seed, epoch, number;
} window_id;

struct rx_sampler {
    const rx_dataset *data;
    rx_sampling sampling;
    rx_sampler_options options;
    size_t n_frames, n_units, window_size;
    quota *quotas;
    uint32_t *frame_order;

    bool loaded;
    window_id window;
    rx_arena memory; /* of the window */
    rx_unit *units;
    uint32_t *batch_order; /* of the full batches */
    size_t count;
};

static rx_detail detail_for(const rx_sampler *p)
{
    return p->sampling == RX_BY_BAG ? RX_IN_BAGS : RX_FOR_TRAINING;
}

static size_t units_in(const rx_sampler *p, const rx_frame *frame)
{
    return p->sampling == RX_BY_BAG ? frame->n_bags : frame->n_examples;
}

static rx_unit unit_at(const rx_sampler *p, const rx_frame *frame, size_t i)
{
    if (p->sampling != RX_BY_BAG) return (rx_unit){frame, (uint32_t)i, 1};
    return (rx_unit){frame, frame->bag_start[i], frame->bag_start[i + 1] - frame->bag_start[i]};
}

static bool is_negative(rx_unit unit)
{
    const uint32_t *start = unit.frame->label_start + unit.first;
    for (uint32_t i = start[0]; i < start[unit.count]; i++)
        if (unit.frame->labels[i] / 2 != 0) return false;
    return true;
}

/* Every epoch keeps the same number of each frame's negatives, so all have the same steps. */
static rx_status ration_negatives(rx_sampler *p, rx_error *err)
{
    if (!rx_dataset_about(p->data)->has_negative)
        return RX_FAIL(err, RX_EINPUT, "--keep-negatives needs a negative label; DATA has none");
    size_t seen = 0, kept = 0;
    for (size_t f = 0; f < p->n_frames; f++) {
        rx_frame frame;
        rx_arena_reset(&p->memory);
        RX_TRY(rx_frame_load(&frame, p->data, RX_TRAIN, f, detail_for(p), &p->memory, err));
        quota *q = &p->quotas[f];
        for (size_t i = 0; i < q->units; i++) q->negatives += is_negative(unit_at(p, &frame, i));
        seen += q->negatives;
        size_t due = (size_t)(p->options.keep_negatives * (double)seen + 0.5);
        q->kept_negatives = (uint32_t)rx_min(due - kept, q->negatives);
        kept += q->kept_negatives;
        q->units -= q->negatives - q->kept_negatives;
        rx_group_beat();
    }
    return RX_OK;
}

static rx_status count_units(rx_sampler *p, rx_error *err)
{
    const rx_split_info *train = &rx_dataset_about(p->data)->splits[RX_TRAIN];
    p->n_frames = train->n_frames;
    p->quotas = calloc(p->n_frames + 1, sizeof *p->quotas);
    p->frame_order = calloc(p->n_frames + 1, sizeof *p->frame_order);
    if (!p->quotas || !p->frame_order) return RX_NO_MEMORY(err, "the batch plan");
    for (size_t f = 0; f < p->n_frames; f++)
        p->quotas[f].units =
            p->sampling == RX_BY_BAG ? train->frames[f].bags : train->frames[f].examples;
    if (p->options.keep_negatives < 1) RX_TRY(ration_negatives(p, err));
    for (size_t f = 0; f < p->n_frames; f++) p->n_units += p->quotas[f].units;
    return p->n_units ? RX_OK : RX_FAIL(err, RX_EINPUT, "there are no examples to train on");
}

rx_status rx_sampler_create(rx_sampler **out, const rx_dataset *data, rx_sampling sampling,
                            const rx_sampler_options *options, rx_error *err)
{
    *out = NULL;
    rx_sampler *p = calloc(1, sizeof *p);
    if (!p) return RX_NO_MEMORY(err, "the batch plan");
    *p = (rx_sampler){.data = data, .sampling = sampling, .options = *options};
    p->window_size = rx_round_up(LEAST_WINDOW, options->batch_size * options->length_pool);
    rx_status s = count_units(p, err);
    if (s == RX_OK)
        *out = p;
    else
        rx_sampler_destroy(p);
    return s;
}

size_t rx_sampler_units(const rx_sampler *sampler)
{
    return sampler->n_units;
}

size_t rx_sampler_steps(const rx_sampler *sampler)
{
    return rx_ceil_div(sampler->n_units, sampler->options.batch_size);
}

static rx_rng stream_for(const rx_sampler *p, rx_random_use use, uint64_t index)
{
    return rx_rng_of(p->window.seed, use, p->window.epoch << 32 | index);
}

/* Shuffles in those of a frame's units that fall in the window. Its first is unit `at` of the
 * epoch, and the window starts at `begin`. */
static rx_status take_frame(rx_sampler *p, size_t f, size_t at, size_t begin, rx_rng *shuffle,
                            rx_error *err)
{
    rx_frame *frame = RX_TAKE(&p->memory, rx_frame, 1);
    if (!frame) return RX_NO_MEMORY(err, "a window of examples");
    RX_TRY(rx_frame_load(frame, p->data, RX_TRAIN, f, detail_for(p), &p->memory, err));
    rx_rng sample = stream_for(p, RX_RANDOM_NEGATIVES, f);
    size_t left = p->quotas[f].negatives, wanted = p->quotas[f].kept_negatives;
    for (size_t i = 0; i < units_in(p, frame) && at < begin + p->window_size; i++) {
        rx_unit unit = unit_at(p, frame, i);
        if (left && is_negative(unit)) { /* Knuth's selection sampling */
            if (rx_rng_below(&sample, left--) >= wanted) continue;
            wanted--;
        }
        if (at++ < begin) continue;
        size_t place =
            p->sampling == RX_BY_SENTENCE ? p->count : rx_rng_below(shuffle, p->count + 1);
        if (place != p->count) p->units[p->count] = p->units[place];
        p->units[place] = unit;
        p->count++;
    }
    rx_group_beat();
    return RX_OK;
}

static uint64_t longest_sentence(rx_unit unit)
{
    size_t most = 0;
    for (size_t i = 0; i < unit.count; i++) most = rx_max(most, unit.frame->tokens[unit.first + i]);
    return most;
}

typedef struct {
    uint64_t key;
    rx_unit unit;
} keyed_unit;

static int by_key(const void *a, const void *b)
{
    uint64_t x = ((const keyed_unit *)a)->key, y = ((const keyed_unit *)b)->key;
    return (x > y) - (x < y);
}

/* Shuffles the window, which is in the order of its frames, by whole sentences. */
static rx_status shuffle_sentences(rx_sampler *p, rx_rng *shuffle, rx_error *err)
{
    keyed_unit *keyed = RX_TAKE(&p->memory, keyed_unit, p->count);
    if (!keyed) return RX_NO_MEMORY(err, "a window of examples");
    for (size_t i = 0, key = 0; i < p->count; i++) {
        if (!i || !rx_units_share_sentence(p->units[i - 1], p->units[i]))
            key = rx_rng_below(shuffle, UINT32_MAX);
        keyed[i] = (keyed_unit){key << 32 | (uint32_t)i, p->units[i]};
    }
    qsort(keyed, p->count, sizeof *keyed, by_key);
    for (size_t i = 0; i < p->count; i++) p->units[i] = keyed[i].unit;
    return RX_OK;
}

/* Sorts each pool of full batches by length. An epoch's short last batch stays a random one. */
static rx_status sort_pools(rx_sampler *p, size_t count, rx_error *err)
{
    size_t pool = rx_min(p->options.batch_size * p->options.length_pool, count);
    keyed_unit *keyed = RX_TAKE(&p->memory, keyed_unit, pool);
    if (!keyed) return RX_NO_MEMORY(err, "a pool of batches");
    for (size_t first = 0; first < count; first += pool) {
        rx_unit *units = p->units + first;
        size_t n = rx_min(pool, count - first);
        for (size_t i = 0; i < n; i++)
            keyed[i] = (keyed_unit){longest_sentence(units[i]) << 40 | i, units[i]};
        qsort(keyed, n, sizeof *keyed, by_key);
        for (size_t i = 0; i < n; i++) units[i] = keyed[i].unit;
    }
    return RX_OK;
}

static rx_status load_window(rx_sampler *p, rx_error *err)
{
    size_t begin = p->window.number * p->window_size;
    size_t end = rx_min(begin + p->window_size, p->n_units);
    size_t full_batches = (end - begin) / p->options.batch_size;
    rx_arena_reset(&p->memory);
    p->count = 0;
    p->units = RX_TAKE(&p->memory, rx_unit, end - begin);
    p->batch_order = RX_TAKE(&p->memory, uint32_t, full_batches + 1);
    if (!p->units || !p->batch_order) return RX_NO_MEMORY(err, "a window of examples");

    rx_rng frames = stream_for(p, RX_RANDOM_FRAMES, 0);
    rx_rng_permutation(&frames, p->frame_order, p->n_frames);
    rx_rng shuffle = stream_for(p, RX_RANDOM_WINDOW, p->window.number);
    for (size_t i = 0, at = 0; i < p->n_frames && at < end + p->window_size; i++) {
        size_t f = p->frame_order[i], next = at + p->quotas[f].units;
        if (at >= end)
            rx_frame_prefetch(p->data, RX_TRAIN, f);
        else if (next > begin)
            RX_TRY(take_frame(p, f, at, begin, &shuffle, err));
        at = next;
    }
    if (p->count != end - begin)
        return RX_FAIL(err, RX_EINPUT, "the training shards do not match their manifest");
    if (p->sampling == RX_BY_SENTENCE) RX_TRY(shuffle_sentences(p, &shuffle, err));

    rx_rng batches = stream_for(p, RX_RANDOM_BATCHES, p->window.number);
    rx_rng_permutation(&batches, p->batch_order, full_batches);
    p->batch_order[full_batches] = (uint32_t)full_batches;
    if (p->options.length_pool == 1 || !full_batches) return RX_OK;
    return sort_pools(p, full_batches * p->options.batch_size, err);
}

static window_id window_of(const rx_sampler *sampler, uint64_t seed, uint64_t step)
{
    size_t steps = rx_sampler_steps(sampler);
    size_t window_steps = sampler->window_size / sampler->options.batch_size;
    return (window_id){seed, (step - 1) / steps, (step - 1) % steps / window_steps};
}

bool rx_sampler_peek(const rx_sampler *sampler, rx_global_batch *batch, uint64_t seed,
                     uint64_t step)
{
    window_id wanted = window_of(sampler, seed, step);
    if (!sampler->loaded || memcmp(&wanted, &sampler->window, sizeof wanted) != 0) return false;
    size_t size = sampler->options.batch_size, in_epoch = (step - 1) % rx_sampler_steps(sampler);
    size_t first = sampler->batch_order[in_epoch % (sampler->window_size / size)] * size;
    *batch = (rx_global_batch){sampler->units + first, rx_min(size, sampler->count - first), size};
    return true;
}

rx_status rx_sampler_batch(rx_sampler *sampler, rx_global_batch *batch, uint64_t seed,
                           uint64_t step, rx_error *err)
{
    while (!rx_sampler_peek(sampler, batch, seed, step)) {
        sampler->loaded = false;
        sampler->window = window_of(sampler, seed, step);
        RX_TRY(load_window(sampler, err));
        sampler->loaded = true;
    }
    return RX_OK;
}

void rx_sampler_destroy(rx_sampler *sampler)
{
    if (!sampler) return;
    rx_arena_free(&sampler->memory);
    free(sampler->quotas);
    free(sampler->frame_order);
    free(sampler);
}
