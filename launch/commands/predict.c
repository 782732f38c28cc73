#include "base/system.h"
#include "launch/commands/using.h"
#include "model/predict/answers.h"
#include "trainer/eval/distributed_predict.h"

static bool names_a_model(const char *path)
{
    const char *dot = strrchr(path, '.');
    return rx_is_folder(path) || (dot && strcmp(dot, ".safetensors") == 0);
}

static rx_status answer(const rx_call *call, rx_using *u, rx_answers *answers, const char *path,
                        rx_error *err)
{
    rx_answer_request *request = &answers->request;
    rx_stream_options options = {.threads = u->how.threads};
    rx_sink sink = rx_answers_sink(answers);
    u->reading.bare = rx_predictor_tags(&u->predictor);
    request->level =
        request->options.per_record && u->level > RX_BAG_LEVEL ? RX_SENTENCE_LEVEL : u->how.level;
    request->input = rx_input_name(path);
    RX_TRY(rx_answers_connect(answers, &options, err));
    RX_TRY(rx_distributed_predict_file(path, &u->reading, request->ensemble, options, &sink,
                                       call->world, err));
    RX_TRY(rx_answers_finish(answers, err));
    if (!answers->any_line && call->rank == 0)
        rx_note("%s has no sentence with two entities, so there is no answer", request->input);
    if (!sink.rejected) return RX_OK;
    return RX_FAIL(err, RX_EINPUT, "%s: %zu %s not be used; see the lines with \"error\"",
                   request->input, sink.rejected,
                   sink.rejected > 1 ? "records could" : "record could");
}

static rx_status run(rx_call *call, rx_error *err)
{
    rx_using u = {0};
    rx_answers answers = {.request = {.ensemble = &u.predictor.ensemble, .out = stdout}};
    rx_options_add(&call->options, "Output", rx_answer_option_table, &answers.request.options);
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
                "  relix predict run new.jsonl --per-record --min-precision 0.9\n"
                "  relix predict run-1 run-2 run-3 new.jsonl --level bag\n",
    .least_arguments = 1,
    .most_arguments = SIZE_MAX,
    .parallel = true,
    .run = run,
};
