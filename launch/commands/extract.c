#include "model/extract/extract.h"
#include "launch/commands/documents.h"
#include "launch/placement.h"
#include "model/predict/predictor.h"

static rx_status extract(rx_documents *d, rx_predictor *predictor,
                         const rx_extract_options *options, const rx_call *call, rx_error *err)
{
    bool needs_knowledge = false;
    rx_status s = rx_predictor_load(predictor, call->options.arguments.at, 1, err);
    if (s == RX_OK)
        s = rx_extract_prepare(&needs_knowledge, &d->job, &predictor->ensemble, options, err);
    RX_TRY(rx_group_agree(call->world, s, err));
    RX_TRY(rx_documents_open(d, call, 1, predictor->place.threads, err));
    if (needs_knowledge) RX_TRY(rx_documents_load(d, options->known, err));
    return rx_extract(&d->job, &predictor->ensemble, err);
}

static rx_status run(rx_call *call, rx_error *err)
{
    rx_documents d = {0};
    rx_predictor predictor = {0};
    rx_extract_options options;
    rx_options_add(&call->options, "Names", rx_extract_option_table, &options);
    rx_document_job_options(&d.job, &call->options);
    rx_predictor_options(&predictor, &call->options);
    RX_TRY(rx_call_parse(call, err));
    predictor.place = rx_place_here(predictor.place, call->world);
    rx_status s = extract(&d, &predictor, &options, call, err);
    rx_predictor_free(&predictor);
    return rx_documents_close(&d, s, err);
}

const rx_command rx_command_extract = {
    .name = "extract",
    .usage = "MODEL INPUT... [--tagger MODEL | --names FILE] [OPTIONS]",
    .summary = "Turn documents into a table of distinct facts, best first, with their evidence",
    .examples = "  relix extract joint-run abstracts --out facts.csv\n"
                "  relix extract run articles.jsonl --tagger tagger-run --min-precision 0.9\n"
                "  relix extract run wiki --names names.tsv --known facts.tsv --out new.csv\n",
    .least_arguments = 2,
    .most_arguments = SIZE_MAX,
    .parallel = true,
    .run = run,
};
