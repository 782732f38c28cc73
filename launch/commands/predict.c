#include "launch/commands/using.h"
#include "model/predict/answers.h"
#include "trainer/eval/distributed_predict.h"

#include <errno.h>

static rx_status take(void *context, const rx_batch *batch, rx_error *err)
{
    rx_answers *answers = context;
    if (batch) return rx_answers_take(answers, batch, err);
    if (fflush(answers->out) == 0 && !ferror(answers->out)) return RX_OK;
    return RX_FAIL(err, RX_EIO, "cannot write the output: %s", strerror(errno));
}

static bool names_a_model(const char *path)
{
    const char *dot = strrchr(path, '.');
    return rx_is_folder(path) || (dot && strcmp(dot, ".safetensors") == 0);
}

static rx_status answer(const rx_call *call, const rx_using *u, rx_answers *answers,
                        const char *path, rx_error *err)
{
    rx_distributed_predict relay = {path, u->reading, {.threads = u->how.threads},
                                    take, answers,    0};
    relay.reading.bare = rx_predictor_tags(&u->predictor);
    answers->level = u->how.level;
    answers->input = rx_distributed_predict_name(&relay);
    rx_answers_connect(answers, &relay.stream);
    RX_TRY(rx_distributed_predict_run(&relay, answers->ensemble, call->world, err));
    RX_TRY(rx_answers_finish(answers, err));
    if (!relay.rejected) return RX_OK;
    return RX_FAIL(err, RX_EINPUT, "%s: %zu %s not be used; see the lines with \"error\"",
                   answers->input, relay.rejected,
                   relay.rejected > 1 ? "records could" : "record could");
}

static rx_status run(rx_call *call, rx_error *err)
{
    rx_using u = {0};
    rx_answers answers = {.ensemble = &u.predictor.ensemble, .out = stdout};
    rx_options_add(&call->options, "Output", rx_answer_option_table, &answers.options);
    RX_TRY(rx_using_parse(&u, call, err));

    const rx_opt_list *arguments = &call->options.arguments;
    const char *last = arguments->at[arguments->count - 1];
    bool has_file = arguments->count > 1 && !names_a_model(last);
    rx_status s = rx_using_load(&u, call, arguments->count - has_file, err);
    if (s == RX_OK) s = answer(call, &u, &answers, has_file ? last : NULL, err);
    rx_answers_free(&answers);
    rx_predictor_free(&u.predictor);
    return s;
}

const rx_command rx_command_predict = {
    .name = "predict",
    .usage = "MODEL... [FILE] [OPTIONS]",
    .summary = "Find the relations in new text",
    .examples = "  relix predict run new.jsonl > answers.jsonl\n"
                "  echo '{\"text\": \"Ada lives in Bonn.\", \"h\": {\"name\": \"Ada\"}, "
                "\"t\": {\"name\": \"Bonn\"}}' |\n"
                "      relix predict run/model.safetensors --scores\n"
                "  relix predict run --tagger tagger-run sentences.txt\n"
                "  relix predict run-1 run-2 run-3 new.jsonl --level bag\n",
    .least_arguments = 1,
    .most_arguments = SIZE_MAX,
    .parallel = true,
    .run = run,
};
