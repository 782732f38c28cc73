#include "shards/documents/job.h"

#include "base/system.h"
#include "shards/io/csv_writer.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define RX_OPTION_OWNER rx_document_job
static const rx_option option_table[] = {RX_DOCUMENT_JOB_OPTIONS(RX_OPTION_ROW){0}};

void rx_document_job_options(rx_document_job *job, rx_options *set)
{
    rx_options_add(set, "Names", rx_name_option_table, &job->naming);
    rx_options_add(set, "Input", rx_document_option_table, &job->scan.reading);
    rx_options_add(set, "Output", option_table, job);
}

/* Processes deal the files among them without talking, so they must see the same ones. */
static rx_status compare_lists(const rx_document_job *job, rx_error *err)
{
    const rx_peers *peers = &job->scan.peers;
    uint64_t firsts = job->files.fingerprint;
    for (size_t to = 1; !peers->process && to < peers->processes; to++)
        peers->send(peers->group, to, &firsts, sizeof firsts);
    if (peers->process) peers->receive(peers->group, 0, &firsts, sizeof firsts);
    if (firsts == job->files.fingerprint) return RX_OK;
    return RX_FAIL(err, RX_EINPUT, "the input's files differ from those that the first rank sees");
}

static rx_status open_output(rx_document_job *job, rx_error *err)
{
    const char *out = job->out;
    bool exists = access(out, F_OK) == 0;
    if (exists && !rx_is_file(out))
        return RX_FAIL(err, RX_EINPUT, "%s is no regular file; --out names the file to write", out);
    if (rx_file_list_has(&job->files, out))
        return RX_FAIL(err, RX_EINPUT, "%s is among the inputs; choose another --out", out);
    if (exists && !job->force)
        return RX_FAIL(err, RX_EINPUT, "%s exists; choose another --out, or give --force", out);
    RX_TRY(rx_atomic_open(&job->file, out, err));
    job->output.stream = job->file.stream;
    job->output.is_csv = rx_is_csv_path(out);
    return RX_OK;
}

rx_status rx_document_job_open(rx_document_job *job, rx_opt_list inputs, rx_error *err)
{
    const rx_peers *peers = &job->scan.peers;
    job->scan.files = &job->files;
    rx_status s = rx_document_options_check(&job->scan.reading, err);
    if (s == RX_OK) s = rx_file_list_make(&job->files, inputs, err);
    RX_TRY(rx_peers_agree(peers, s, err));
    s = compare_lists(job, err);
    if (s == RX_OK && job->out && !peers->process) s = open_output(job, err);
    return rx_peers_agree(peers, s, err);
}

rx_status rx_document_job_flush(const rx_document_job *job, rx_error *err)
{
    if (fflush(job->output.stream) == 0 && !ferror(job->output.stream)) return RX_OK;
    return RX_FAIL(err, RX_EIO, "cannot write %s: %s", job->out ? job->out : "the output",
                   strerror(errno));
}

void rx_document_job_note_matches(const rx_document_job *job, rx_match_counts *counts)
{
    rx_peers_sum(&job->scan.peers, counts, sizeof *counts);
    if (!job->scan.has_notes) return;
    rx_note("Matched %" PRIu64 " mentions, and left out %" PRIu64 " of common words and %" PRIu64
            " of shared names.",
            counts->mentions, counts->common, counts->shared);
    if (counts->crowded)
        rx_note("Sentences left out for having over %d words, %d mentions or %d entities: %" PRIu64
                ".",
                RX_MOST_TOKENS, RX_MOST_MENTIONS, RX_MOST_ENTITIES_A_SENTENCE, counts->crowded);
}

rx_status rx_document_job_close(rx_document_job *job, rx_status status, rx_error *err)
{
    if (status == RX_OK && job->file.stream) status = rx_atomic_commit(&job->file, err);
    rx_atomic_discard(&job->file);
    rx_knowledge_free(&job->kb);
    rx_file_list_free(&job->files);
    return status;
}
