/* launch/commands/documents.h: what label and extract have in common: a job over documents on all
 * ranks, with a knowledge base that each host holds once. */
#pragma once

#include "comm/host_memory.h"
#include "launch/command.h"
#include "shards/documents/job.h"

/* Starts zeroed. */
typedef struct {
    rx_document_job job;
    rx_host_memory *shared[RX_KNOWLEDGE_ARRAYS];
    rx_group *world;
} rx_documents;

/* Collective. Opens d->job, whose inputs are the call's arguments from `first` on. */
rx_status rx_documents_open(rx_documents *d, const rx_call *call, size_t first, size_t threads,
                            rx_error *err);

/* Collective. Loads d->job.kb, as rx_knowledge_load does. */
rx_status rx_documents_load(rx_documents *d, const char *triples, rx_error *err);

/* Collective. Ends the job, which has come to this status, and returns the command's. */
rx_status rx_documents_close(rx_documents *d, rx_status status, rx_error *err);
