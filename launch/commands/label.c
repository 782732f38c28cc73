#include "shards/documents/label.h"
#include "launch/commands/documents.h"

static rx_status run(rx_call *call, rx_error *err)
{
    rx_documents d = {0};
    rx_label_options options;
    rx_options_add(&call->options, "Labels", rx_label_option_table, &options);
    rx_document_job_options(&d.job, &call->options);
    RX_TRY(rx_call_parse(call, err));
    if (!options.triples) return RX_FAIL(err, RX_EINPUT, "label needs --triples FILE: the facts");

    size_t threads = options.threads ? options.threads : rx_group_threads(call->world);
    rx_status s = rx_documents_open(&d, call, 0, threads, err);
    if (s == RX_OK) s = rx_documents_load(&d, options.triples, err);
    if (s == RX_OK) s = rx_label_documents(&d.job, &options, err);
    return rx_documents_close(&d, s, err);
}

const rx_command rx_command_label = {
    .name = "label",
    .usage = "INPUT... --triples FILE [--names FILE] [OPTIONS]",
    .summary = "Label documents with a knowledge base's facts, for distant supervision",
    .examples =
        "  relix label articles --triples facts.tsv --names names.tsv --out corpus.jsonl\n"
        "  relix label wiki --triples latest-truthy.nt.gz | relix import --train - --out data\n",
    .least_arguments = 1,
    .most_arguments = SIZE_MAX,
    .parallel = true,
    .run = run,
};
