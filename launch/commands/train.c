/* relix train: settles the options, the same on every rank, and hands over to the trainer. */
#include "base/system.h"
#include "comm/broadcast_file.h"
#include "comm/job.h"
#include "launch/command.h"
#include "launch/fetch.h"
#include "launch/placement.h"
#include "launch/presets.h"
#include "model/network.h"
#include "trainer/metrics/summary.h"
#include "trainer/report/keep.h"
#include "trainer/run/checkpoint_file.h"
#include "trainer/run/folder.h"
#include "trainer/run/members.h"

#include <stdlib.h>
#include <xxhash.h>

enum {
    LEAST_STEPS = 150, /* of a run whose epochs the user has not chosen */
    STALL_FACTOR = 20, /* a stall is this many times --watchdog without progress on any rank */
};

#define TRAIN_OPTIONS(X) \
    X(text, out, "", "RUN", "The folder to train in; required") \
    X(text, config, "", "FILE", "JSON with option values, such as a run's config.json") \
    X(text, preset, "", "NAME", "Defaults for model and training; see below") \
    X(text, init, "", "MODEL", "Fine-tune this model, also with new labels") \
    X(text, seeds, "", "LIST", "Train an ensemble, such as 1-5, on groups of ranks") \
    X(count, folds, "0", "0..64", "Cross-validate in so many folds, on groups of ranks") \
    X(seconds, watchdog, "90s", "0..1e9", "End the job if a rank is silent this long; 0 for never")

typedef struct {
    TRAIN_OPTIONS(RX_OPTION_FIELD)
    rx_place_options place;
    rx_recipe recipe;
    rx_run run;
    rx_seeds members;
    rx_dataset *data;
    rx_model *from;
    bool begun;                    /* the recipe is that of the run in `out` */
    rx_transformer_config encoder; /* zeroed unless it is pretrained */
} training;

#define RX_OPTION_OWNER training
static const rx_option train_options[] = {TRAIN_OPTIONS(RX_OPTION_ROW){0}};

static rx_status read_config(training *t, rx_call *call, rx_error *err)
{
    const char *path = t->config;
    json_object *json;
    RX_TRY(rx_broadcast_json(&json, call->world, 0, path, err));
    rx_status s = rx_options_load(&call->options, json, RX_FROM_FILE, err);
    json_object_put(json);
    if (s != RX_OK) rx_error_prefix(err, "%s", path);
    return s;
}

static rx_status read_options(training *t, rx_call *call, rx_error *err)
{
    rx_options *set = &call->options;
    rx_options_add(set, "Run", train_options, t);
    rx_options_add(set, "Run", rx_run_option_table, &t->run.options);
    rx_options_add(set, "Placement", rx_place_option_table, &t->place);
    rx_recipe_add_options(&t->recipe, set);
    rx_status s = rx_call_parse(call, err);
    if (call->helped && call->rank == 0) rx_presets_help(stdout);
    RX_TRY(rx_group_agree(call->world, s, err));
    if (t->config) RX_TRY(read_config(t, call, err));

    if (!t->out) return RX_FAIL(err, RX_EINPUT, "--out RUN is required: the folder to train in");
    if (t->seeds && rx_options_source(set, "seed") == RX_FROM_FLAG) {
        if (rx_options_source(set, "seeds") == RX_FROM_FLAG)
            return RX_FAIL(err, RX_EINPUT, "give --seed or --seeds, not both");
        t->seeds = NULL;
    }
    if (t->folds == 1) return RX_FAIL(err, RX_EINPUT, "--folds is 1; expected 2 or more");
    if (t->folds && t->seeds) return RX_FAIL(err, RX_EINPUT, "give --folds or --seeds, not both");
    t->recipe.folds = t->folds;
    return t->seeds ? rx_seeds_parse(&t->members, t->seeds, err) : RX_OK;
}

static rx_status open_data(training *t, const rx_call *call, rx_error *err)
{
    if (t->place.precision == RX_INT8)
        return RX_FAIL(err, RX_EINPUT,
                       "--precision int8 is for prediction; train with auto or fp32");
    rx_place_options here = rx_place_here(t->place, call->world);
    RX_TRY(rx_kernels_choose(&t->run.kernels, &here, err));
    t->run.threads = here.threads;
    return rx_dataset_open(&t->data, call->options.arguments.at[0], err);
}

static rx_status load_init(training *t, rx_group *world, rx_error *err)
{
    rx_path path = rx_path_of(rx_is_folder(t->init) ? "%s/" RX_MODEL_FILE : "%s", t->init);
    rx_bytes bytes;
    RX_TRY(rx_broadcast_file(&bytes, world, 0, path.text, err));
    rx_status s = rx_model_parse(&t->from, bytes, path.text, t->run.kernels, err);
    rx_file_unmap(&bytes);
    return rx_group_agree(world, s, err);
}

/* The preset only names a begun run, so another one would be ignored. */
static rx_status take_saved_preset(training *t, rx_options *set, json_object *config, rx_error *err)
{
    const char *saved = rx_json_get_text(config, "preset");
    if (saved && t->preset && strcasecmp(saved, t->preset) != 0)
        return RX_FAIL(err, RX_EINPUT,
                       "cannot continue %s: it was started with --preset %s, not %s; repeat its "
                       "command, or choose another --out",
                       t->out, saved, t->preset);
    return saved ? rx_options_set(set, "preset", saved, RX_FROM_PRESET, err) : RX_OK;
}

/* A run that has begun goes on by its own recipe, whatever the presets say by now. A file that
 * cannot be read is left for the trainer to report. */
static rx_status heed_begun_run(training *t, rx_call *call, rx_error *err)
{
    rx_path path = rx_path_of("%s", t->out);
    /* An ensemble writes its own recipe only at the end. */
    if ((t->seeds || t->recipe.folds) && !rx_is_file(rx_path_of("%s/" RX_RECIPE_FILE, t->out).text))
        path = t->recipe.folds ? rx_member_path(t->out, "fold", 1)
                               : rx_member_path(t->out, "seed", t->members.at[0]);
    const rx_folder run = {.path = path.text};
    bool has_work = call->rank == 0 && rx_folder_holds_work(&run);
    rx_group_broadcast(call->world, &has_work, sizeof has_work);
    json_object *recipe, *config;
    t->begun =
        has_work && rx_broadcast_json(&recipe, call->world, 0,
                                      rx_folder_file(&run, RX_RECIPE_FILE).text, err) == RX_OK;
    if (!t->begun) return RX_OK;
    rx_broadcast_json(&config, call->world, 0, rx_folder_file(&run, RX_CONFIG_FILE).text, err);
    rx_status s = rx_recipe_load(&call->options, recipe, err);
    if (s != RX_OK) rx_error_prefix(err, "%s/" RX_RECIPE_FILE, run.path);
    if (s == RX_OK) s = take_saved_preset(t, &call->options, config, err);
    json_object_put(recipe);
    json_object_put(config);
    return s;
}

/* Collective, since the encoder may have to be downloaded. */
static rx_status find_encoder(training *t, rx_group *world, rx_error *err)
{
    const char *name = t->recipe.model.encoder;
    if (t->from) t->encoder = t->from->pretrained.config;
    if (t->from || !rx_model_options_pretrained(&t->recipe.model)) return RX_OK;
    rx_path folder;
    RX_TRY(rx_encoder_fetch(&folder, name, world, err));
    return rx_group_agree(world, rx_pretrained_config(&t->encoder, name, err), err);
}

static rx_status settle_recipe(training *t, rx_options *set, rx_error *err)
{
    rx_recipe *recipe = &t->recipe;
    rx_preset_case c = {rx_dataset_about(t->data), t->from, t->encoder.layers ? &t->encoder : NULL};
    if (!t->preset) t->preset = rx_preset_choose(&c, &recipe->model);
    if (!t->begun) RX_TRY(rx_preset_apply(recipe, set, t->preset, &c, err));
    if (t->begun && !t->from) rx_model_options_fit(&recipe->model, c.data, true);
    recipe->data = c.data->fingerprint;
    if (t->from) recipe->init = rx_weights_fingerprint(t->from);

    if (rx_model_options_find_mentions(&recipe->model) && recipe->sampler.keep_negatives < 1)
        return RX_FAIL(err, RX_EINPUT,
                       "--keep-negatives is for models that are given their entities");
    if (rx_model_options_find_mentions(&recipe->model))
        RX_TRY(rx_dataset_by_sentence(t->data, err));
    t->run.sampling = recipe->model.level == RX_BAG_LEVEL ? RX_BY_BAG
                      : rx_model_options_share_texts(&recipe->model) && c.data->all_pairs
                          ? RX_BY_SENTENCE
                          : RX_BY_EXAMPLE;
    RX_TRY(rx_sampler_create(&t->run.sampler, t->data, t->run.sampling, &recipe->sampler, err));
    size_t least = rx_ceil_div(LEAST_STEPS, rx_sampler_steps(t->run.sampler));
    if (!t->begun && rx_options_source(set, "epochs") < RX_FROM_FILE &&
        recipe->schedule.epochs < least) {
        recipe->schedule.epochs = least;
        rx_note("Using --epochs %zu, since so little data needs them to make %d steps.", least,
                LEAST_STEPS);
    }
    return RX_OK;
}

/* Hosts may have their own copies of DATA, and mpirun can give each rank its own options. */
static rx_status check_same_recipe(const training *t, rx_group *world, rx_error *err)
{
    json_object *json = rx_recipe_json(&t->recipe, &t->run.options.seed);
    rx_json_set_count(json, "steps", t->run.options.steps);
    rx_json_set_text(json, "seeds", t->seeds);
    const char *text = rx_json_line(json);
    uint64_t mine = XXH3_64bits(text, strlen(text)), firsts = mine;
    json_object_put(json);
    rx_group_broadcast(world, &firsts, sizeof firsts);
    rx_status s = RX_OK;
    if (mine != firsts) s = RX_FAIL(err, RX_EINPUT, "its data or options differ from rank 0's");
    return rx_group_agree(world, s, err);
}

static json_object *config_of(const training *t)
{
    json_object *config = json_object_new_object();
    rx_options_json(config, train_options, t);
    json_object_object_del(config, "out"); /* a copy of the file must not lead back to this run */
    json_object_object_del(config, "config");
    rx_options_json(config, rx_run_option_table, &t->run.options);
    rx_options_json(config, rx_place_option_table, &t->place);
    rx_recipe_options_json(config, &t->recipe);
    return config;
}

static void announce(const training *t, const rx_group *world)
{
    const rx_run *run = &t->run;
    size_t ranks = rx_group_size(world), idle = rx_group_idle_cores(world);
    rx_note("Training %s on %zu %s: %zu epochs of %zu steps, %zu rank%s x %zu thread%s, %s kernels "
            "in %s.",
            t->preset, rx_sampler_units(run->sampler),
            t->recipe.model.level == RX_BAG_LEVEL ? "bags" : "examples", t->recipe.schedule.epochs,
            rx_sampler_steps(run->sampler), ranks, ranks == 1 ? "" : "s", run->threads,
            run->threads == 1 ? "" : "s", rx_kernels_name(run->kernels),
            rx_kernels_precision(run->kernels));
    if (idle)
        rx_note("The binding leaves %zu of this host's cores idle; to use them, give mpirun "
                "--bind-to none.",
                idle);
    const char *tasks = getenv("SLURM_NTASKS");
    if (tasks && !rx_launch_of_process().launcher && strtoul(tasks, NULL, 10) > 1)
        rx_note("This is one process in an allocation of %s tasks; srun --mpi=pmix uses them all.",
                tasks);
}

static rx_status prepare_and_train(training *t, rx_call *call, rx_error *err)
{
    rx_group *world = call->world;
    RX_TRY(rx_group_agree(world, read_options(t, call, err), err));
    rx_watchdog_limits(t->watchdog, STALL_FACTOR * t->watchdog);
    RX_TRY(rx_group_agree(world, open_data(t, call, err), err));
    if (t->init) RX_TRY(load_init(t, world, err));
    RX_TRY(rx_group_agree(world, heed_begun_run(t, call, err), err));
    RX_TRY(find_encoder(t, world, err));
    RX_TRY(rx_group_agree(world, settle_recipe(t, &call->options, err), err));
    RX_TRY(check_same_recipe(t, world, err));

    rx_run *run = &t->run;
    run->folder = t->out;
    run->config = config_of(t);
    run->data = t->data;
    run->init = t->from;
    announce(t, world);
    json_object *result;
    RX_TRY(t->seeds || t->recipe.folds ? rx_train_members(&result, run, &t->members, world, err)
                                       : rx_train(&result, run, world, err));
    if (result) rx_keep_data_path(t->out, call->options.arguments.at[0]);
    if (result) rx_result_print(stdout, result);
    json_object_put(result);
    rx_note("The %s is in %s.", t->seeds || t->recipe.folds ? "ensemble" : "model", t->out);
    return RX_OK;
}

static rx_status train(rx_call *call, rx_error *err)
{
    training t = {.run = {.label = "", .recipe = &t.recipe, .launched = rx_now()}};
    rx_status s = prepare_and_train(&t, call, err);
    json_object_put(t.run.config);
    rx_sampler_destroy(t.run.sampler);
    rx_model_destroy(t.from);
    rx_dataset_close(t.data);
    return s;
}

const rx_command rx_command_train = {
    .name = "train",
    .usage = "DATA --out RUN [OPTIONS]",
    .summary = "Train a model, or resume its training, alone or under mpirun or srun",
    .examples =
        "  relix train data --out runs/first\n"
        "  relix train data --out runs/better --encoder all-MiniLM-L6-v2\n"
        "  mpirun --bind-to none -np 4 relix train data --out runs/paper --preset enriched\n"
        "  srun --mpi=pmix relix train data --out runs/five --seeds 1-5 --max-time 3h50m\n"
        "  relix train data --out runs/checked --folds 5\n"
        "  relix train new-data --out runs/tuned --init runs/first\n",
    .least_arguments = 1,
    .most_arguments = 1,
    .parallel = true,
    .stoppable = true,
    .run = train,
};
