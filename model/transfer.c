/* Starts a model from another's weights, for --init. */
#include "model/kernels/bilou.h"
#include "model/network.h"

/* Where a class of the new model stands in the old one, or RX_NO_ID. */
static uint32_t old_class(const rx_vocabulary *new, const rx_vocabulary *old, size_t class)
{
    rx_label label = rx_vocabulary_label(new, class);
    uint32_t id = rx_table_find(&old->labels, label.name.text, label.name.size);
    if (class == 0 && new->has_negative && old->has_negative) id = 0;
    return rx_vocabulary_class(old, id, label.reversed);
}

/* The same for outputs that are one for "no entity", and then `each` for every type. */
static uint32_t old_typed(const rx_vocabulary *new, const rx_vocabulary *old, size_t output,
                          size_t each)
{
    if (!output--) return 0;
    rx_word type = new->types.words.at[output / each];
    uint32_t id = rx_table_find(&old->types, type.text, type.size);
    return id == RX_NO_ID ? id : (uint32_t)(1 + id * each + output % each);
}

static uint32_t old_index(const rx_model *model, const rx_model *from, rx_axis axis, size_t i)
{
    const rx_vocabulary *new = &model->vocabulary, *old = &from->vocabulary;
    if (axis == RX_ROW_A_CLASS || axis == RX_COLUMN_A_CLASS) return old_class(new, old, i);
    return old_typed(new, old, i,
                     axis == RX_ROW_A_TYPE || axis == RX_COLUMN_A_TYPE ? 1 : RX_PLACES);
}

static bool names_columns(rx_axis axis)
{
    return axis == RX_COLUMN_A_CLASS || axis == RX_COLUMN_A_TYPE || axis == RX_COLUMN_A_TAG ||
           axis == RX_TAG_BY_TAG;
}

static bool names_rows(rx_axis axis)
{
    return axis == RX_ROW_A_CLASS || axis == RX_ROW_A_TYPE || axis == RX_ROW_A_TAG ||
           axis == RX_TAG_BY_TAG;
}

static void copy_columns(const rx_model *model, const rx_model *from, rx_axis axis, rx_mat to,
                         rx_mat old)
{
    if (!names_columns(axis)) model->k->copy(to, old, RX_SET);
    for (size_t j = 0; names_columns(axis) && j < to.cols; j++) {
        uint32_t was = old_index(model, from, axis, j);
        if (was != RX_NO_ID) model->k->copy(rx_cols(to, j, 1), rx_cols(old, was, 1), RX_SET);
    }
}

rx_status rx_model_inherit(const rx_model *model, const rx_model *from, rx_error *err)
{
    for (size_t t = 0; t < model->params.tensors.count; t++) {
        const rx_param *to = &model->params.tensors.at[t],
                       *was = rx_params_find(&from->params, to->name);
        if (!was || (!names_columns(to->axis) && to->view->cols != was->view->cols) ||
            (to->axis == RX_FIXED && to->view->rows != was->view->rows))
            return RX_FAIL(err, RX_EINPUT,
                           "--init: the model's %s does not fit; the options, the annotations and "
                           "the size of the word vectors must be those that it was trained with",
                           to->name);
        if (!names_rows(to->axis))
            copy_columns(model, from, to->axis, rx_rows(*to->view, 0, was->view->rows), *was->view);
        for (size_t i = 0; names_rows(to->axis) && i < to->view->rows; i++) {
            uint32_t row = old_index(model, from, to->axis, i);
            if (row != RX_NO_ID)
                copy_columns(model, from, to->axis, rx_rows(*to->view, i, 1),
                             rx_rows(*was->view, row, 1));
        }
    }
    if (from->params.tensors.count > model->params.tensors.count)
        return RX_FAIL(err, RX_EINPUT,
                       "--init: the options leave out a part of the model; they must "
                       "be those that it was trained with");
    return RX_OK;
}
