/* DATA as a tagger sees it: each sentence is one example. */
#include "shards/store/dataset_parts.h"

rx_status rx_dataset_by_sentence(rx_dataset *data, rx_error *err)
{
    data->by_sentence = true;
    data->manifest.info.all_pairs = false;
    for (rx_split split = RX_TRAIN; split < RX_SPLITS; split++)
        RX_TRY(rx_dataset_recount(data, split, err));
    return RX_OK;
}
