/* The library's jobs over documents: relix_extract and relix_label. */
#include "model/api/internal.h"

#include "base/system.h"
#include "model/extract/extract.h"
#include "shards/documents/label.h"

typedef struct {
    rx_document_job job;
    rx_options options;
    FILE *answers;
} call;

static void complain(void *answers, const char *problem)
{
    json_object *line = json_object_new_object();
    rx_json_set_text(line, "error", problem);
    rx_json_put_line(answers, line, &(rx_error){0}); /* it is counted in any case */
}

/* The caller has joined its own options. */
static rx_status begin(call *c, relix_answers *out, const char *const *options, size_t threads,
                       rx_error *err)
{
    *out = (relix_answers){0};
    rx_document_job_options(&c->job, &c->options);
    RX_TRY(rx_set_public_options(&c->options, options, err));
    c->answers = c->job.output.stream = open_memstream(&out->text, &out->size);
    if (!c->answers) return RX_NO_MEMORY(err, "answers");
    c->job.scan.peers.processes = 1;
    c->job.scan.threads = threads;
    c->job.scan.complain = complain;
    c->job.scan.listener = c->answers;
    return RX_OK;
}

static rx_status open_inputs(call *c, const char *const *inputs, rx_error *err)
{
    size_t count = 0;
    while (inputs && inputs[count]) count++;
    if (!count) return RX_FAIL(err, RX_EINPUT, "no input is named");
    return rx_document_job_open(&c->job, (rx_opt_list){(const char **)inputs, count}, err);
}

static relix_status end(call *c, relix_answers *out, rx_status s, rx_error *err, relix_error *error)
{
    s = rx_document_job_close(&c->job, s, err);
    bool whole = c->answers && !ferror(c->answers);
    if (c->answers && (fclose(c->answers) != 0 || !whole) && s == RX_OK)
        s = RX_NO_MEMORY(err, "answers");
    out->rejected = c->job.totals.problems;
    if (s != RX_OK) relix_answers_free(out);
    rx_options_free(&c->options);
    return rx_publish(s, err, error);
}

relix_status relix_extract(relix_model *model, relix_answers *facts, const char *const *inputs,
                           const char *const *options, relix_error *error)
{
    const rx_ensemble *ensemble = &model->predictor.ensemble;
    call c = {0};
    rx_extract_options own;
    rx_error err;
    bool needs_knowledge = false;
    rx_options_add(&c.options, "", rx_extract_option_table, &own);
    rx_status s = begin(&c, facts, options, model->threads, &err);
    if (s == RX_OK) s = rx_extract_prepare(&needs_knowledge, &c.job, ensemble, &own, &err);
    if (s == RX_OK) s = open_inputs(&c, inputs, &err);
    if (s == RX_OK && needs_knowledge)
        s = rx_knowledge_load(&c.job.kb, own.known, &c.job.naming, &err);
    if (s == RX_OK) s = rx_extract(&c.job, ensemble, &err);
    return end(&c, facts, s, &err, error);
}

relix_status relix_label(relix_answers *corpus, const char *const *inputs, const char *triples,
                         const char *const *options, relix_error *error)
{
    call c = {0};
    rx_label_options own;
    rx_error err;
    rx_prepare_for_forks();
    rx_options_add(&c.options, "", rx_label_option_table, &own);
    own.triples = triples;
    rx_status s = begin(&c, corpus, options, rx_cores(), &err);
    if (own.threads) c.job.scan.threads = own.threads;
    if (s == RX_OK && !own.triples) s = RX_FAIL(&err, RX_EINPUT, "no triples are named");
    if (s == RX_OK) s = open_inputs(&c, inputs, &err);
    if (s == RX_OK) s = rx_knowledge_load(&c.job.kb, own.triples, &c.job.naming, &err);
    if (s == RX_OK) s = rx_label_documents(&c.job, &own, &err);
    return end(&c, corpus, s, &err, error);
}
