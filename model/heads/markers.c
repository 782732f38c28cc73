/* Entity markers (Soares et al. 2019): classifies the states of the marks that open the head and
 * the tail. */
#include "model/layers/linear.h"
#include "model/network.h"

enum { SITE_MARKS = 1 };

static void declare(rx_model *model)
{
    rx_classifier_declare(model->pair_layers, &model->params,
                          rx_vocabulary_classes(&model->vocabulary), 2 * model->state_size);
}

/* Each pair's two rows, which have no gap between them, as one. */
static rx_mat side_by_side(rx_mat marks)
{
    return rx_mat_of(marks.data, marks.rows / 2, 2 * marks.cols);
}

static rx_output forward(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                         rx_mat states)
{
    rx_mat *marks = RX_TAKE(&pass->host, rx_mat, 1);
    *marks = rx_pass_block(pass, states.rows, states.cols);
    pass->k->copy(*marks, states, RX_SET);
    rx_drop(pass, side_by_side(*marks), &microbatch->singles, SITE_MARKS);
    return (rx_output){rx_linear_forward(pass, model->pair_layers, side_by_side(*marks)),
                       .saved = marks};
}

static void backward(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                     rx_output output, rx_mat dstates)
{
    const rx_mat *marks = output.saved;
    rx_mat x = side_by_side(*marks);
    rx_linear_backward(pass, model->pair_layers, x, output.scores, x);
    rx_drop(pass, x, &microbatch->singles, SITE_MARKS);
    pass->k->copy(dstates, *marks, RX_ADD);
}

const rx_head rx_markers = {sizeof(rx_linear),   "level bag_attention ", .tells_pair = true,
                            .reads_marks = true, .declare = declare,     .forward = forward,
                            .backward = backward};
