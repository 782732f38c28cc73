/* relix review: chooses which examples to rank, and which of the run's models may answer each. */
#include "trainer/review/review.h"

#include "base/system.h"
#include "launch/command.h"
#include "launch/placement.h"
#include "model/predict/load_models.h"
#include "model/run_layout.h"
#include "shards/io/csv_writer.h"
#include "trainer/eval/held_out.h"
#include "trainer/report/keep.h"

#define REVIEW_OPTIONS(X) \
    X(count, top, "0", "0..1e15", "List only so many examples; 0 for all") \
    X(text, out, "", "FILE", "Write CSV to a .csv file, and otherwise JSON Lines") \
    X(flag, force, "false", "", "Replace that file if it exists") \
    X(flag, unlabelled, "false", "", "Rank DATA's unlabelled rows, also if the run has folds") \
    X(list, data, "", "DATA...", "The run's DATA, if it has moved") \
    X(text, context, "", "FILE", "FILE's contextual vectors, as from 'relix embed'")

typedef struct {
    REVIEW_OPTIONS(RX_OPTION_FIELD)
    rx_reader_options reading;
    rx_place_options place;
    const char *run, *file;
    rx_group *world;

    rx_model_list models;
    rx_ensemble ensemble; /* of them all */
    rx_dataset *dataset;
    rx_folds *folds; /* if given labels are to be checked */
    rx_review *review;
} reviewing;

#define RX_OPTION_OWNER reviewing
static const rx_option option_table[] = {REVIEW_OPTIONS(RX_OPTION_ROW){0}};

static bool has_folds(const char *run)
{
    json_object *result;
    rx_json_read(&result, rx_path_of("%s/" RX_RESULT_FILE, run).text, &(rx_error){0});
    bool found = rx_json_get(result, "folds", json_type_object);
    json_object_put(result);
    return found;
}

static rx_status open_data(reviewing *r, rx_error *err)
{
    rx_path path;
    RX_TRY(rx_find_data(&r->dataset, &path, r->run, r->data, err));
    size_t unlabelled = 0;
    for (int split = 0; split < RX_SPLITS; split++)
        unlabelled += rx_dataset_about(r->dataset)->splits[split].unlabelled;
    if (!r->unlabelled && has_folds(r->run)) {
        if (unlabelled)
            rx_note("--unlabelled ranks DATA's %zu unlabelled rows instead.", unlabelled);
        return rx_folds_create(&r->folds, r->dataset, r->models.count, err);
    }
    if (unlabelled) return RX_OK;
    return RX_FAIL(err, RX_EINPUT, "%s has no unlabelled rows; name a FILE of them%s", path.text,
                   r->unlabelled ? "" : ", or to find wrong labels train with --folds 5");
}

static rx_status prepare(reviewing *r, rx_error *err)
{
    if (r->file && (r->unlabelled || r->data.count))
        return RX_FAIL(err, RX_EINPUT, "with a FILE, leave out --unlabelled and --data");
    /* It may be the last review, with a day's corrections in it. */
    if (r->out && rx_is_file(r->out) && !r->force)
        return RX_FAIL(err, RX_EINPUT, "%s exists; choose another --out, or give --force", r->out);
    const rx_kernels *kernels;
    r->place = rx_place_here(r->place, r->world);
    RX_TRY(rx_kernels_choose(&kernels, &r->place, err));
    RX_TRY(rx_model_list_add(&r->models, r->run, kernels, err));
    RX_TRY(rx_ensemble_init(&r->ensemble, r->models.at, r->models.count, err));
    if (r->ensemble.traits.finds_mentions)
        return RX_FAIL(err, RX_EINPUT,
                       "review ranks pairs of given entities, and %s finds its own; train another "
                       "preset on the same data",
                       r->run);
    if (!r->file) RX_TRY(open_data(r, err));
    return rx_review_create(&r->review, r->folds ? RX_WRONG_LABELS : RX_NEXT_TO_LABEL,
                            rx_is_csv_path(r->out), err);
}

static rx_status rank_examples(reviewing *r, rx_sink *sink, rx_error *err)
{
    rx_stream_options options = {r->place.threads, .with_words = true};
    if (r->folds) {
        rx_held_out how = {r->folds, r->models.at, r->models.count, options};
        RX_TRY(rx_predict_held_out(&how, sink, rx_review_begin, r->world, err));
        /* A dev set that was cut from train is part of the same file, and no model learnt it. */
        if (!rx_dataset_about(r->dataset)->splits[RX_DEV].held_out) return RX_OK;
    }
    RX_TRY(rx_review_begin(r->review, &r->ensemble, err));
    r->reading.context = r->context;
    if (r->file)
        return rx_distributed_predict_file(r->file, &r->reading, &r->ensemble, options, sink,
                                           r->world, err);
    rx_split_source source =
        r->folds ? rx_split_source_of(r->dataset, RX_DEV) : rx_unlabelled_source_of(r->dataset);
    return rx_distributed_predict(&source.source, true, &r->ensemble, options, sink, r->world, err);
}

static rx_status write_rows(const reviewing *r, size_t rejected, rx_error *err)
{
    size_t count = rx_review_count(r->review);
    const rx_error *first = rx_review_first_rejected(r->review);
    if (!count)
        return RX_FAIL(err, RX_EINPUT, "there is no pair of entities to rank%s%s",
                       rejected ? "; " : "", rejected ? first->cause : "");
    if (rejected) rx_note("Left out %zu records that cannot be used; %s", rejected, first->cause);
    rx_atomic_file file = {0};
    if (r->out) RX_TRY(rx_atomic_open(&file, r->out, err));
    rx_status s = rx_review_write(r->out ? file.stream : stdout, r->review, r->top, err);
    if (s == RX_OK && r->out) s = rx_atomic_commit(&file, err);
    rx_atomic_discard(&file);
    if (s == RX_OK)
        rx_note("Listed %zu of %zu examples, the %s first.", r->top ? rx_min(r->top, count) : count,
                count, r->folds ? "most suspect labels" : "most worth labelling");
    return s;
}

static rx_status review(reviewing *r, rx_error *err)
{
    RX_TRY(rx_group_agree(r->world, prepare(r, err), err));
    rx_sink sink = {rx_review_take, .context = r->review};
    RX_TRY(rank_examples(r, &sink, err));
    rx_status s = rx_group_rank(r->world) ? RX_OK : write_rows(r, sink.rejected, err);
    return rx_group_agree(r->world, s, err);
}

static rx_status run(rx_call *call, rx_error *err)
{
    reviewing r = {.world = call->world};
    rx_options_add(&call->options, "Options", option_table, &r);
    rx_options_add(&call->options, "Input", rx_reader_option_table, &r.reading);
    rx_options_add(&call->options, "Placement", rx_place_option_table, &r.place);
    RX_TRY(rx_call_parse(call, err));
    r.run = call->options.arguments.at[0];
    r.file = call->options.arguments.count > 1 ? call->options.arguments.at[1] : NULL;
    rx_status s = review(&r, err);
    rx_review_destroy(r.review);
    rx_folds_destroy(r.folds);
    rx_dataset_close(r.dataset);
    rx_ensemble_free(&r.ensemble);
    rx_model_list_free(&r.models);
    return s;
}

const rx_command rx_command_review = {
    .name = "review",
    .usage = "RUN [FILE] [--top N] [--out FILE]",
    .summary = "List the labels most likely wrong, or the examples most worth labelling",
    .examples = "  relix train data --out run --folds 5 && relix review run --out check.csv\n"
                "  relix review run more.csv --top 100 --out next.csv\n",
    .least_arguments = 1,
    .most_arguments = 2,
    .parallel = true,
    .run = run,
};
