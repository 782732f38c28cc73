/* DATA as a tagger sees it: each sentence is one example, and the labels are the entity types. */
#include "shards/store/dataset_parts.h"

static rx_status count_sentences(rx_dataset *data, rx_split split, rx_arena *arena, rx_error *err)
{
    rx_split_info *info = &data->manifest.info.splits[split];
    info->examples = info->plural_bags = 0;
    for (size_t i = 0; i < info->n_frames; i++) {
        size_t count;
        rx_arena_reset(arena);
        RX_TRY(rx_frame_count_sentences(&count, data, split, i, arena, err));
        data->manifest.frames[split].at[i] = (rx_frame_counts){(uint32_t)count, (uint32_t)count};
        info->examples += count;
    }
    info->bags = info->examples;
    return RX_OK;
}

rx_status rx_dataset_by_sentence(rx_dataset *data, rx_error *err)
{
    rx_dataset_info *info = &data->manifest.info;
    data->by_sentence = true;
    data->relations = info->labels;
    info->labels = (rx_table){0};
    info->has_negative = info->all_pairs = false;

    for (size_t i = 0; i < info->types.words.count; i++) {
        rx_word type = info->types.words.at[i];
        RX_TRY(rx_table_add(&info->labels, NULL, type.text, type.size, err));
    }
    info->train_labels = info->labels.words.count;
    rx_arena arena = {0};
    rx_status s = RX_OK;
    for (rx_split split = RX_TRAIN; s == RX_OK && split < RX_SPLITS; split++)
        s = count_sentences(data, split, &arena, err);
    rx_arena_free(&arena);
    return s;
}
