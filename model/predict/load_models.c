#include "model/predict/load_models.h"

#include "model/run_layout.h"

#include <stdlib.h>

static rx_status add_file(rx_model_list *members, const char *path, const rx_kernels *kernels,
                          rx_error *err)
{
    RX_TRY(RX_RESERVE(*members, members->count + 1, err));
    RX_TRY(rx_model_load(&members->at[members->count], path, kernels, err));
    members->count++;
    return RX_OK;
}

rx_status rx_model_list_add(rx_model_list *members, const char *path, const rx_kernels *kernels,
                            rx_error *err)
{
    if (!rx_is_folder(path)) return add_file(members, path, kernels, err);
    rx_path file = rx_path_of("%s/" RX_MODEL_FILE, path);
    if (rx_is_file(file.text)) return add_file(members, file.text, kernels, err);

    json_object *result = NULL;
    file = rx_path_of("%s/" RX_RESULT_FILE, path);
    if (rx_is_file(file.text)) RX_TRY(rx_json_read(&result, file.text, err));
    json_object *list = rx_json_get(result, "members", json_type_array);
    size_t count = list ? json_object_array_length(list) : 0;
    rx_status s =
        count ? RX_OK
              : RX_FAIL(err, RX_EINPUT,
                        "%s has no " RX_MODEL_FILE "; if it is a run, it is not finished", path);
    for (size_t i = 0; s == RX_OK && i < count; i++) {
        rx_path folder = rx_member_folder(path, json_object_array_get_idx(list, i));
        s = add_file(members, rx_path_of("%s/" RX_MODEL_FILE, folder.text).text, kernels, err);
    }
    json_object_put(result);
    return s;
}

rx_status rx_load_taggers(rx_ensemble *ensemble, rx_ensemble *taggers, rx_model_list *members,
                          const char *path, const rx_kernels *kernels, rx_error *err)
{
    if (ensemble->traits.finds_mentions)
        return RX_FAIL(err, RX_EINPUT, "the model is itself a tagger; leave out --tagger");
    RX_TRY(rx_model_list_add(members, path, kernels, err));
    RX_TRY(rx_ensemble_init(taggers, members->at, members->count, err));
    if (!taggers->traits.finds_mentions || taggers->traits.scores_pairs)
        return RX_FAIL(err, RX_EINPUT, "--tagger needs a model trained with --preset tagger");
    ensemble->taggers = taggers;
    return RX_OK;
}

void rx_model_list_free(rx_model_list *members)
{
    for (size_t i = 0; i < members->count; i++) rx_model_destroy(members->at[i]);
    free(members->at);
    *members = (rx_model_list){0};
}
