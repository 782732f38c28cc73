/* DATA as a tagger sees it: each sentence is one example, and the labels are the entity types. */
#include "shards/store/dataset_parts.h"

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
    for (rx_split split = RX_TRAIN; split < RX_SPLITS; split++)
        RX_TRY(rx_dataset_recount(data, split, err));
    return RX_OK;
}
