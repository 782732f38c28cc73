#include "trainer/kg/transe.h"

#include "base/system.h"
#include "launch/command.h"
#include "shards/corpus/reader.h"
#include "shards/kg/openke.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#define COMMAND_OPTIONS(X) \
    X(text, out, "", "KG", "The file to write; required") \
    X(text, dev, "", "FILE", "Named triples to tune on, beside a SOURCE of named triples") \
    X(text, test, "", "FILE", "The same, for the final score") \
    X(flag, pretrained, "false", "", \
      "Take the embeddings in an OpenKE folder instead of training") \
    X(list, only, "", "DATA|FILE...", \
      "Of an OpenKE folder, keep just the entities that these mention") \
    X(flag, force, "false", "", "Replace KG if it exists") \
    X(flag, json, "false", "", "Print the scores as JSON")

typedef struct {
    COMMAND_OPTIONS(RX_OPTION_FIELD)
    rx_transe_options transe;
    rx_place_options place;
    rx_table mentioned;
    rx_graph graph;
    json_object *result;
} job;

#define RX_OPTION_OWNER job
static const rx_option table[] = {COMMAND_OPTIONS(RX_OPTION_ROW){0}};

static rx_status list_mentions(rx_table *names, const char *path, rx_error *err)
{
    if (rx_is_folder(path)) {
        rx_dataset *data;
        rx_status s = rx_dataset_open(&data, path, err);
        for (rx_split split = RX_TRAIN; s == RX_OK && split < RX_SPLITS; split++)
            s = rx_dataset_each(data, split, false, rx_graph_list_names, names, err);
        rx_dataset_close(data);
        return s;
    }
    rx_reader *reader;
    rx_status s = rx_reader_open(&reader, path, NULL, err);
    if (s == RX_OK) s = rx_reader_each(reader, SIZE_MAX, rx_graph_list_names, names, err);
    rx_reader_close(reader);
    return s;
}

static rx_status read_openke(job *j, const char *folder, rx_error *err)
{
    for (size_t i = 0; i < j->only.count; i++)
        RX_TRY(list_mentions(&j->mentioned, j->only.at[i], err));
    const rx_table *only = j->only.count ? &j->mentioned : NULL;
    if (j->pretrained) return rx_graph_read_openke(&j->graph, folder, only, err);
    rx_openke_ids ids = {0};
    rx_status s = rx_openke_read(&j->graph.facts, &ids, folder, only, err);
    free(ids.kept);
    return s;
}

static rx_status read_source(job *j, const char *source, rx_error *err)
{
    rx_triples *facts = &j->graph.facts;
    if (rx_is_folder(source) && (j->dev || j->test))
        return RX_FAIL(err, RX_EINPUT, "%s has its own splits; leave out --dev and --test", source);
    bool openke = rx_is_folder(source) && !rx_is_dataset(source);
    if (j->only.count && !openke)
        return RX_FAIL(err, RX_EINPUT, "--only goes with an OpenKE folder, and %s is none", source);
    if (openke) {
        RX_TRY(read_openke(j, source, err));
    } else if (j->pretrained) {
        RX_TRY(rx_graph_load(&j->graph, source, err));
    } else if (rx_is_folder(source)) {
        rx_dataset *data;
        RX_TRY(rx_dataset_open(&data, source, err));
        rx_status s = rx_triples_read_dataset(facts, data, err);
        rx_dataset_close(data);
        RX_TRY(s);
    } else {
        const char *paths[RX_SPLITS] = {source, j->dev, j->test};
        for (rx_split split = RX_TRAIN; split < RX_SPLITS; split++)
            if (paths[split]) RX_TRY(rx_triples_read_named(facts, split, paths[split], err));
    }
    if (j->pretrained || facts->splits[RX_TRAIN].count) return rx_graph_check_size(&j->graph, err);
    return RX_FAIL(err, RX_EINPUT, "%s has no training facts", source);
}

/* Training is not spent on a result that cannot be kept. */
static rx_status check_out(const job *j, rx_error *err)
{
    if (!j->out) return RX_FAIL(err, RX_EINPUT, "--out KG is required: the file to write");
    if (rx_is_folder(j->out))
        return RX_FAIL(err, RX_EINPUT, "%s is a folder; --out names the file to write", j->out);
    if (!j->force && access(j->out, F_OK) == 0)
        return RX_FAIL(err, RX_EINPUT, "%s exists; choose another --out, or give --force", j->out);
    rx_atomic_file probe;
    RX_TRY(rx_atomic_open(&probe, j->out, err));
    rx_atomic_discard(&probe);
    return RX_OK;
}

static void print_table(json_object *result)
{
    static const char *const keys[] = {"hits_at_1", "hits_at_3", "hits_at_10", "mrr"};
    bool titled = false;
    for (rx_split split = RX_DEV; split < RX_SPLITS; split++) {
        json_object *scores = rx_json_get(result, rx_split_names[split], json_type_object);
        if (!scores) continue;
        if (!titled) puts("filtered   Hits@1   Hits@3  Hits@10      MRR  triples  skipped");
        titled = true;
        printf("%-8s", rx_split_names[split]);
        for (size_t i = 0; i < RX_COUNT(keys); i++)
            printf("%9.4f", rx_json_get_real(scores, keys[i]));
        printf("%9.0f%9.0f\n", rx_json_get_real(scores, "triples"),
               rx_json_get_real(scores, "skipped"));
    }
}

static rx_status embed(job *j, const char *source, rx_error *err)
{
    const rx_kernels *kernels;
    const rx_triples *facts = &j->graph.facts;
    size_t threads = rx_place_threads(&j->place, rx_cores());
    if (j->place.device != RX_CPU)
        return RX_FAIL(err, RX_EINPUT, "transe runs on the CPU alone; leave out --device");
    RX_TRY(rx_kernels_choose(&kernels, &j->place, err));
    RX_TRY(check_out(j, err));
    RX_TRY(read_source(j, source, err));
    rx_note("%zu entities, %zu relations, %zu training facts", facts->entities.words.count,
            facts->relations.words.count, facts->splits[RX_TRAIN].count);
    double began = rx_now();
    if (!j->pretrained) RX_TRY(rx_transe_train(&j->graph, &j->transe, kernels, threads, err));
    rx_json_set_count(j->result, "entities", facts->entities.words.count);
    rx_json_set_count(j->result, "relations", facts->relations.words.count);
    rx_json_set_count(j->result, "facts", facts->splits[RX_TRAIN].count);
    rx_json_set_real(j->result, "seconds", round((rx_now() - began) * 1e3) / 1e3);
    RX_TRY(rx_graph_save(&j->graph, j->out, err));
    rx_note("wrote %s", j->out);

    for (rx_split split = RX_DEV; split < RX_SPLITS; split++) {
        json_object *scores;
        RX_TRY(rx_transe_score(&scores, &j->graph, split, kernels, threads, err));
        json_object_object_add(j->result, rx_split_names[split], scores);
    }
    if (j->json)
        puts(rx_json_indented(j->result));
    else
        print_table(j->result);
    return RX_OK;
}

static rx_status run(rx_call *call, rx_error *err)
{
    job j = {0};
    rx_options_add(&call->options, "Files", table, &j);
    rx_options_add(&call->options, "TransE", rx_transe_option_table, &j.transe);
    rx_options_add(&call->options, "Placement", rx_place_option_table, &j.place);
    RX_TRY(rx_call_parse(call, err));
    j.result = json_object_new_object();
    rx_status s = embed(&j, call->options.arguments.at[0], err);
    json_object_put(j.result);
    rx_graph_free(&j.graph);
    rx_table_free(&j.mentioned);
    return s;
}

const rx_command rx_command_transe = {
    .name = "transe",
    .usage = "SOURCE --out KG [OPTIONS]",
    .summary = "Embed a knowledge graph: an OpenKE folder, named triples, or DATA's training facts",
    .examples = "  relix transe FB15K237 --out freebase.kg\n"
                "  relix transe train.tsv --dev valid.tsv --test test.tsv --out facts.kg --json\n"
                "  relix transe data --out data.kg\n"
                "  relix transe Freebase --pretrained --only data new.jsonl --out freebase.kg\n",
    .least_arguments = 1,
    .most_arguments = 1,
    .run = run,
};
