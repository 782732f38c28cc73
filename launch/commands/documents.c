#include "launch/commands/documents.h"

#include "base/system.h"

#include <inttypes.h>

static rx_status agree(void *group, rx_status status, rx_error *err)
{
    rx_group_rest(group);
    return rx_group_agree(group, status, err);
}

static void send(void *group, size_t to, const void *bytes, size_t size)
{
    rx_group_send(group, to, bytes, size);
}

static void receive(void *group, size_t from, void *bytes, size_t size)
{
    rx_group_receive(group, from, bytes, size);
}

/* Each problem is met by one rank, so this is no note, which only the first rank would print. */
static void complain(void *listener, const char *problem)
{
    (void)listener;
    fprintf(stderr, "%s\n", problem);
}

rx_status rx_documents_open(rx_documents *d, const rx_call *call, size_t first, size_t threads,
                            rx_error *err)
{
    const rx_opt_list *arguments = &call->options.arguments;
    rx_scan *scan = &d->job.scan;
    d->world = call->world;
    scan->peers = (rx_peers){call->rank, rx_group_size(d->world), d->world, agree, send, receive};
    scan->threads = threads;
    scan->complain = complain;
    scan->has_notes = true;
    d->job.output.stream = stdout;
    return rx_document_job_open(
        &d->job, (rx_opt_list){arguments->at + first, arguments->count - first}, err);
}

static void share(rx_documents *d)
{
    rx_knowledge *kb = &d->job.kb;
    rx_host_broadcast(d->world, kb, sizeof *kb);
    for (size_t array = 0; array < RX_KNOWLEDGE_ARRAYS; array++) {
        rx_bytes own = kb->arrays[array];
        kb->is_borrowed[array] = rx_group_neighbour(d->world) > 0;
        rx_knowledge_borrow(kb, array,
                            rx_host_share(&d->shared[array], d->world, own.data, own.size));
    }
}

rx_status rx_documents_load(rx_documents *d, const char *triples, rx_error *err)
{
    rx_knowledge *kb = &d->job.kb;
    double began = rx_now();
    bool loads = rx_group_neighbour(d->world) == 0;
    RX_TRY(
        agree(d->world, loads ? rx_knowledge_load(kb, triples, &d->job.naming, err) : RX_OK, err));
    if (rx_group_size(d->world) > 1) share(d);
    rx_note("Loaded %zu entities and %zu facts in %.1f s. Of their %zu names, %zu are common words "
            "and %zu are shared.",
            kb->entities, kb->facts, rx_now() - began, kb->matcher.names, kb->matcher.common,
            kb->matcher.shared);
    return RX_OK;
}

rx_status rx_documents_close(rx_documents *d, rx_status status, rx_error *err)
{
    status = rx_document_job_close(&d->job, status, err);
    for (size_t array = 0; array < RX_KNOWLEDGE_ARRAYS; array++)
        rx_host_memory_free(d->shared[array]);
    uint64_t problems = d->job.totals.problems;
    if (status != RX_OK || !problems) return status;
    return RX_FAIL(err, RX_EINPUT,
                   "%" PRIu64 " of the files, records or sentences could not be used, "
                   "as said above; the output has the rest",
                   problems);
}
