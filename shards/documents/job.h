/* shards/documents/job.h: the inputs and the output of a job over documents, for the commands and
 * the library alike. */
#pragma once

#include "shards/documents/scan.h"
#include "shards/kg/knowledge.h"

#define RX_DOCUMENT_JOB_OPTIONS(X) \
    X(text, out, "", "FILE", "The file to write: CSV if it ends in .csv, and else JSON Lines") \
    X(flag, force, "false", "", "Replace that file if it exists")

/* Starts zeroed. Before it is opened, the caller sets the scan's peers, threads and listener, and
 * the stream that stands where there is no --out. */
typedef struct {
    RX_DOCUMENT_JOB_OPTIONS(RX_OPTION_FIELD)
    rx_name_options naming;
    rx_scan scan;
    struct {
        FILE *stream; /* the first process's */
        bool is_csv;
    } output;

    rx_knowledge kb;       /* for the caller to load; the job frees it */
    rx_scan_totals totals; /* once it has run, on the first process */
    rx_file_list files;
    rx_atomic_file file;
} rx_document_job;

/* Joins the job's options. The set must outlive the job. */
void rx_document_job_options(rx_document_job *job, rx_options *set);

/* Lists the inputs, and opens the output. Every process calls it, and all get the same status. */
rx_status rx_document_job_open(rx_document_job *job, rx_opt_list inputs, rx_error *err);

/* Fails if something that was written has not reached the output. */
rx_status rx_document_job_flush(const rx_document_job *job, rx_error *err);

/* Notes what the matcher met. Every process calls it with its own counts, and the first gets the
 * sums. */
void rx_document_job_note_matches(const rx_document_job *job, rx_match_counts *counts);

/* Frees the job, open or not. The output file appears only if the status is RX_OK. */
rx_status rx_document_job_close(rx_document_job *job, rx_status status, rx_error *err);
