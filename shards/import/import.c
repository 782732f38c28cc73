#include "base/system.h"
#include "shards/import/job.h"
#include "shards/vectors/context.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define RX_OPTION_OWNER rx_import_options
const rx_option rx_import_option_table[] = {RX_IMPORT_OPTIONS(RX_OPTION_ROW){0}};

/* One thread fills the frames, and one each compresses their sentences and their origins. */
enum { DEFAULT_THREADS = 8, WRITING_THREADS = 3 };

static rx_opt_list files_of(const rx_import_options *options, rx_split split)
{
    return split == RX_TRAIN ? options->train : split == RX_DEV ? options->dev : options->test;
}

/* A misspelt test file should not wait for the whole of train to be read. */
static rx_status check_options(const rx_import_options *options, rx_error *err)
{
    if (!options->train.count || !options->out)
        return RX_FAIL(err, RX_EINPUT, "import needs %s",
                       options->train.count ? "--out DATA" : "--train FILE");
    if (options->test.count && options->test_fraction > 0)
        return RX_FAIL(err, RX_EINPUT, "give --test or --test-fraction, not both");
    if (options->test_fraction + (options->dev.count ? 0 : options->dev_fraction) > 0.9 + 1e-9)
        return RX_FAIL(
            err, RX_EINPUT,
            "--dev-fraction %g and --test-fraction %g leave less than a tenth to train on",
            options->dev_fraction, options->test_fraction);
    for (int split = 0; split < RX_SPLITS; split++)
        for (size_t i = 0; i < files_of(options, split).count; i++) {
            const char *path = files_of(options, split).at[i];
            if (strcmp(path, "-") != 0 && access(path, R_OK) != 0)
                return RX_FAIL(err, RX_EINPUT, "cannot read %s: %s", path, strerror(errno));
        }
    return RX_OK;
}

static rx_opt_list contexts_of(const rx_import_options *options, rx_split split)
{
    return split == RX_TRAIN ? options->train_context
           : split == RX_DEV ? options->dev_context
                             : options->test_context;
}

/* Every file has contextual vectors of one size, or none has. */
static rx_status measure_contexts(size_t *size, const rx_import_options *o, rx_error *err)
{
    if (!o->train_context.count && !o->dev_context.count && !o->test_context.count) return RX_OK;
    for (int split = 0; split < RX_SPLITS; split++) {
        rx_opt_list paths = contexts_of(o, split);
        if (paths.count != files_of(o, split).count)
            return RX_FAIL(err, RX_EINPUT,
                           "--%s-context must name one file for each of the %zu of --%s",
                           rx_split_names[split], files_of(o, split).count, rx_split_names[split]);
        for (size_t i = 0; i < paths.count; i++) {
            rx_context context;
            rx_status s = rx_context_open(&context, paths.at[i], err);
            rx_context_close(&context);
            RX_TRY(s);
            if (*size && context.size != *size)
                return RX_FAIL(err, RX_EINPUT, "%s has vectors of size %zu, and %s has %zu",
                               paths.at[i], context.size, o->train_context.at[0], *size);
            *size = context.size;
        }
    }
    return RX_OK;
}

static rx_status read_splits(rx_import_job *job, rx_error *err)
{
    const rx_import_options *o = job->options;
    rx_dataset_info *info = &job->manifest.info;
    for (size_t i = 0; i < o->symmetric.count; i++)
        RX_TRY(rx_table_add(&info->symmetric, NULL, o->symmetric.at[i], strlen(o->symmetric.at[i]),
                            err));
    for (int split = 0; split < RX_SPLITS; split++) {
        for (size_t i = 0; i < files_of(o, split).count; i++)
            RX_TRY(rx_import_ingest(job, split, files_of(o, split).at[i],
                                    info->context_size ? contexts_of(o, split).at[i] : NULL, err));
        if (job->intake[split].records > job->intake[split].rejected && !job->intake[split].kept)
            return RX_FAIL(err, RX_EINPUT,
                           "%s: the record has no relation, and nor has any other of --%s; if the "
                           "labels have another key or column, name it with --field label=NAME",
                           files_of(o, split).at[0], rx_split_names[split]);
    }
    return RX_OK;
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void report_overlap(const rx_import_job *job, rx_split split)
{
    const char *name = rx_split_names[split], *cure = "; --drop-overlap removes the overlap";
    uint64_t pairs = job->manifest.info.splits[split].shared_pairs;
    uint64_t examples = job->overlap.example[split][RX_TRAIN];
    uint64_t others = job->overlap.sentence[split][RX_TRAIN] - examples;
    if (pairs)
        rx_note("%s has %" PRIu64 " entity pair%s shared with train%s", name, pairs, plural(pairs),
                split == RX_TEST ? cure : "");
    if (examples && !job->options->drop_overlap)
        rx_note("%s has %" PRIu64 " example%s shared with train%s", name, examples,
                plural(examples), cure);
    if (others && !job->options->drop_overlap)
        rx_note("%s has %" PRIu64 " example%s whose sentence is in train with other pairs%s", name,
                others, plural(others), cure);
    examples = split == RX_TEST ? job->overlap.example[RX_TEST][RX_DEV] : 0;
    if (examples)
        rx_note("test has %" PRIu64 " example%s shared with dev", examples, plural(examples));
}

static void report_split(const rx_import_job *job, rx_split split)
{
    const rx_split_info *s = &job->manifest.info.splits[split];
    const char *name = rx_split_names[split];
    rx_note("%s%s: %" PRIu64 " records, %" PRIu64 " rejected; %" PRIu64 " examples in %" PRIu64
            " bags, %" PRIu64 " facts",
            name, files_of(job->options, split).count ? "" : " (held out of train)", s->records,
            s->rejected, s->examples, s->bags, s->facts);
    if (s->unplaced)
        rx_note("%s has %" PRIu64 " relation%s that no sentence holds%s; see " RX_REJECTED_NAME,
                name, s->unplaced, plural(s->unplaced),
                split == RX_TRAIN ? "" : ", each counted as a miss");
    if (s->unlabelled)
        rx_note("%s has %" PRIu64 " more record%s without a label, kept aside as unlabelled for "
                "'relix review'",
                name, s->unlabelled, plural(s->unlabelled));
    if (split != RX_TRAIN) report_overlap(job, split);
}

static void report(const rx_import_job *job)
{
    const rx_dataset_info *info = &job->manifest.info;
    uint64_t dropped = 0;
    for (int split = 0; split < RX_SPLITS; split++) {
        if (info->splits[split].records) report_split(job, split);
        dropped += info->splits[split].dropped;
    }
    if (dropped > job->given_way)
        rx_note("dropped %" PRIu64 " training records whose entity pair is in test, or whose "
                "sentence is in dev or test",
                dropped - job->given_way);
    if (job->given_way)
        rx_note("dropped %" PRIu64 " training records whose sentence is also in a held-out bag",
                job->given_way);
    if (job->held_out_less)
        rx_note("less was held out than asked for, because so many bags share their sentences");
    if (!info->splits[RX_DEV].records && job->options->dev_fraction > 0)
        rx_note("train is too small to hold out a dev set, so training will keep its last weights");
    if (!info->splits[RX_TEST].records && job->options->test_fraction > 0)
        rx_note("train is too small to hold out a test set");
    if (!job->intake[RX_TRAIN].labelled)
        rx_note("the records have mentions and no relations, so they can train a tagger");
    else if (info->has_negative)
        rx_note("%zu labels, of which '%s' is negative", info->train_labels,
                job->strings[RX_LABELS].table.words.at[job->negative].text);
    else
        rx_note("%zu labels, none negative; if one means \"no relation\", name it with --negative",
                info->train_labels);
    rx_note("wrote %s, with a vocabulary of %zu words", job->options->out, info->vocabulary);
}

static rx_status write_shards(rx_import_job *job, rx_vectors *vectors, rx_error *err)
{
    RX_TRY(rx_import_arrange(job, err));
    rx_sorter_destroy(job->sorter);
    job->sorter = NULL;
    const rx_split_info *train = &job->manifest.info.splits[RX_TRAIN];
    if (!job->manifest.frames[RX_TRAIN].count)
        return RX_FAIL(err, RX_EINPUT,
                       "no training record is left: %" PRIu64 " were rejected and %" PRIu64
                       " dropped",
                       train->rejected, train->dropped);
    RX_TRY(rx_import_strings(job, vectors, err));
    RX_TRY(rx_import_write_entity_vectors(job, err));
    for (size_t i = 0; i < RX_SHARDS; i++) RX_TRY(rx_shard_commit(&job->writers[i], err));
    return RX_OK;
}

static rx_status run(rx_import_job *job, rx_vectors *vectors, rx_error *err)
{
    RX_TRY(measure_contexts(&job->manifest.info.context_size, job->options, err));
    RX_TRY(rx_import_open_entity_vectors(job, err));
    RX_TRY(rx_import_claim(job, err));
    for (size_t i = 0; i < RX_SHARDS; i++) {
        job->writers[i].path = rx_path_of("%s/%s", job->work.text, rx_shard_name(i).text);
        job->writers[i].index = &job->manifest.shards[i];
    }
    RX_TRY(rx_sorter_create(&job->sorter, job->work.text, RX_SORT_MEMORY, err));
    RX_TRY(rx_grouping_create(&job->grouping, job->work.text, err));
    RX_TRY(rx_atomic_open(&job->rejections, rx_path_of("%s/" RX_REJECTED_NAME, job->work.text).text,
                          err));
    RX_TRY(read_splits(job, err));
    RX_TRY(rx_import_choose_splits(job, err));
    RX_TRY(rx_import_choose_labels(job, err));
    rx_import_choose_annotations(job);
    rx_status s;
#pragma omp parallel num_threads((int)rx_min(job->threads, WRITING_THREADS))
#pragma omp single
    s = write_shards(job, vectors, err);
    RX_TRY(s);
    RX_TRY(rx_atomic_commit(&job->rejections, err));
    RX_TRY(rx_manifest_write(&job->manifest, job->work.text, err));
    RX_TRY(rx_import_publish(job, err));
    report(job);
    return RX_OK;
}

rx_status rx_import(const rx_import_options *options, rx_error *err)
{
    RX_TRY(check_options(options, err));
    rx_import_job *job = calloc(1, sizeof *job);
    if (!job) return RX_NO_MEMORY(err, "the import");
    job->options = options;
    job->threads = options->threads ? options->threads : rx_min(rx_cores(), DEFAULT_THREADS);
    rx_vectors vectors = {0};
    rx_status s = options->vectors ? rx_vectors_open(&vectors, options->vectors, err) : RX_OK;
    if (s == RX_OK) s = run(job, options->vectors ? &vectors : NULL, err);

    if (job->rejections.stream) rx_atomic_commit(&job->rejections, &(rx_error){0});
    rx_vectors_close(&vectors);
    rx_grouping_destroy(job->grouping);
    rx_table_free(&job->file_names);
    rx_import_free_entity_vectors(job);
    rx_sorter_destroy(job->sorter);
    for (size_t i = 0; i < RX_SHARDS; i++) rx_shard_writer_free(&job->writers[i]);
    for (int kind = 0; kind < RX_TABLES; kind++) {
        rx_table_free(&job->strings[kind].table);
        free(job->strings[kind].uses.at);
    }
    rx_manifest_free(&job->manifest);
    rx_import_release(job);
    free(job);
    return s;
}
