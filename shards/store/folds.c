#include "shards/store/folds.h"

#include "shards/store/dataset_parts.h"

#include <stdlib.h>

struct rx_folds {
    const rx_dataset *data;
    rx_grouping *grouping;                  /* whose parts are the folds */
    RX_ARRAY(rx_sentence_hashes) sentences; /* of train, as stored */
    RX_ARRAY(size_t) first_sentence;        /* by frame */
    uint64_t weight;
};

static rx_status add_sentence(void *context, const rx_sentence *sentence, rx_error *err)
{
    rx_folds *f = context;
    rx_sentence_hashes hashes = rx_hash_sentence(sentence);
    f->weight += rx_sentence_weight(&hashes);
    RX_TRY(RX_PUSH(f->sentences, err, hashes));
    return rx_grouping_add(f->grouping, &hashes, RX_TRAIN, err);
}

static rx_status read_train(rx_folds *f, rx_error *err)
{
    for (size_t i = 0; i < rx_dataset_about(f->data)->splits[RX_TRAIN].n_frames; i++) {
        RX_TRY(RX_PUSH(f->first_sentence, err, f->sentences.count));
        RX_TRY(rx_frame_each_copy(f->data, i, add_sentence, f, err));
    }
    return RX_OK;
}

/* Each cluster in turn goes to the fold that has least. */
static rx_status deal(rx_folds *f, size_t count, rx_error *err)
{
    rx_clusters clusters;
    RX_TRY(rx_grouping_settle(&clusters, f->grouping, f->weight / count / 2, SIZE_MAX, err));
    if (clusters.count < count)
        return RX_FAIL(err, RX_EINPUT,
                       "--folds is %zu, but train has only %zu sentences or entity pairs that can "
                       "be held out apart",
                       count, clusters.count);
    uint64_t weights[RX_MOST_FOLDS] = {0};
    for (size_t i = 0; i < clusters.count; i++) {
        size_t least = 0;
        for (size_t fold = 1; fold < count; fold++)
            if (weights[fold] < weights[least]) least = fold;
        clusters.at[i]->part = (uint8_t)least;
        weights[least] += clusters.at[i]->weight;
    }
    rx_grouping_spread(f->grouping);
    return RX_OK;
}

rx_status rx_folds_create(rx_folds **out, const rx_dataset *data, size_t count, rx_error *err)
{
    *out = NULL;
    rx_folds *f = calloc(1, sizeof *f);
    if (!f) return RX_NO_MEMORY(err, "the folds");
    f->data = data;
    rx_status s = rx_grouping_create(&f->grouping, NULL, err);
    if (s == RX_OK) s = read_train(f, err);
    if (s == RX_OK) s = deal(f, count, err);
    if (s == RX_OK)
        *out = f;
    else
        rx_folds_destroy(f);
    return s;
}

uint64_t rx_folds_shared(const rx_folds *f)
{
    uint64_t shared = 0;
    for (size_t i = 0; i < f->sentences.count; i++) {
        rx_whereabouts found = rx_grouping_find(f->grouping, &f->sentences.at[i]);
        if (found.parts != 1ULL << found.part) shared += f->sentences.at[i].examples;
    }
    return shared;
}

rx_status rx_folds_open(rx_dataset **out, const rx_folds *f, size_t fold, rx_fold_side side,
                        rx_error *err)
{
    *out = NULL;
    rx_dataset *view = malloc(sizeof *view);
    bool *selected = malloc(f->sentences.count + 1);
    rx_frame_counts *frames = calloc(f->first_sentence.count + 1, sizeof *frames);
    if (!view || !selected || !frames) {
        free(view);
        free(selected);
        free(frames);
        return RX_NO_MEMORY(err, "a fold");
    }
    for (size_t i = 0; i < f->sentences.count; i++) {
        rx_whereabouts found = rx_grouping_find(f->grouping, &f->sentences.at[i]);
        selected[i] = side == RX_FOLD_HELD_OUT ? found.part == fold : !(found.parts >> fold & 1);
    }
    *view = *f->data;
    view->selected = selected;
    view->first_sentence = f->first_sentence.at;
    view->manifest.info.splits[RX_TRAIN].frames = view->manifest.frames[RX_TRAIN].at = frames;
    rx_status s = rx_dataset_recount(view, RX_TRAIN, err);
    if (s == RX_OK)
        *out = view;
    else
        rx_dataset_close(view);
    return s;
}

void rx_folds_destroy(rx_folds *f)
{
    if (!f) return;
    rx_grouping_destroy(f->grouping);
    free(f->sentences.at);
    free(f->first_sentence.at);
    free(f);
}
