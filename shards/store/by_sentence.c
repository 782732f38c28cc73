/* DATA as a tagger sees it: each sentence is one example, and the labels are the entity types. */
#include "shards/store/dataset_parts.h"

static rx_status note_types(void *seen, const rx_sentence *s, rx_error *err)
{
    for (const rx_mention *m = s->mentions; m < s->mentions + s->n_mentions; m++)
        if (m->type.text) RX_TRY(rx_table_add(seen, NULL, m->type.text, m->type.size, err));
    return RX_OK;
}

/* In the order of the tags, which is by name. */
static rx_status list_types(rx_dataset *data, rx_table *seen, rx_error *err)
{
    rx_dataset_info *info = &data->manifest.info;
    if (info->has_types) RX_TRY(rx_dataset_each(data, RX_TRAIN, false, note_types, seen, err));
    for (const rx_word *w = info->tags.words.at; w < info->tags.words.at + info->tags.words.count;
         w++)
        if (rx_table_find(seen, w->text, w->size) != RX_NO_ID)
            RX_TRY(rx_table_add(&info->labels, NULL, w->text, w->size, err));
    if (info->labels.words.count) return RX_OK;
    return rx_table_add(&info->labels, NULL, RX_UNTYPED_LABEL, strlen(RX_UNTYPED_LABEL), err);
}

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

    rx_table seen = {0};
    rx_arena arena = {0};
    rx_status s = list_types(data, &seen, err);
    info->train_labels = info->labels.words.count;
    for (rx_split split = RX_TRAIN; s == RX_OK && split < RX_SPLITS; split++)
        s = count_sentences(data, split, &arena, err);
    rx_table_free(&seen);
    rx_arena_free(&arena);
    return s;
}
