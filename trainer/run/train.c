/* The first rank alone touches the folder. After each thing that it does there, or that any one
 * rank can fail at, the ranks agree on the status, so that all take the same path. */
#include "trainer/run/train.h"

#include "base/system.h"
#include "comm/job.h"
#include "model/layers/wide.h"
#include "trainer/eval/evaluate.h"
#include "trainer/metrics/scorer.h"
#include "trainer/run/checkpoint.h"
#include "trainer/run/folder.h"
#include "trainer/run/result.h"

#include <math.h>
#include <unistd.h>

#define RX_OPTION_OWNER rx_run_options
const rx_option rx_run_option_table[] = {RX_RUN_OPTIONS(RX_OPTION_ROW){0}};

typedef struct {
    const rx_run *run;
    rx_group *group;
    bool first;
    rx_schedule schedule;
    size_t last_step; /* the schedule's, or an earlier one by --steps */
    rx_position at;
    rx_model *model;
    rx_reducer *reducer;
    rx_stepper *stepper;
    size_t fitted_step; /* whose weights the decision rule was last fitted to */

    /* Of the first rank. */
    json_object *recipe, *result, *cost;
    bool several; /* as in rx_decision */
    rx_folder folder;
    rx_checkpoints checkpoints;
    rx_progress progress;
    bool rising;      /* the last epoch of the schedule was clearly the best on dev */
    double saved;     /* when the last checkpoint was */
    rx_status logged; /* a failure to write the log waits here for the next step's vote */
    rx_error log_error;
} trainer;

#define ON_FIRST(t, call, err) rx_group_agree((t)->group, (t)->first ? (call) : RX_OK, err)

static rx_training_state state_of(const trainer *t)
{
    return (rx_training_state){t->model, rx_stepper_optimiser(t->stepper), t->reducer};
}

static rx_status refuse_fewer_steps(const trainer *t, double done, rx_error *err)
{
    if (done <= (double)t->last_step) return RX_OK;
    return RX_FAIL(err, RX_EINPUT,
                   "%s has done %.0f steps, more than --steps %zu; choose another --out",
                   t->run->folder, done, t->last_step);
}

/* Sets t->result if there is nothing left to do. */
static rx_status open_folder(trainer *t, rx_error *err)
{
    t->recipe = rx_recipe_json(t->run->recipe, &t->run->options.seed);
    RX_TRY(rx_folder_open(&t->folder, t->run->folder, t->recipe, err));
    t->checkpoints.folder = rx_folder_file(&t->folder, RX_CHECKPOINT_FOLDER);
    rx_path path = rx_folder_file(&t->folder, RX_RESULT_FILE);
    if (!rx_is_file(path.text) || !rx_is_file(rx_folder_file(&t->folder, RX_MODEL_FILE).text))
        return RX_OK;
    json_object *result;
    RX_TRY(rx_json_read(&result, path.text, err));
    double steps = fmax(rx_json_get_real(result, "steps"), 0);
    if (steps == (double)t->last_step)
        t->result = result;
    else
        json_object_put(result);
    return refuse_fewer_steps(t, steps, err);
}

static rx_status create_replica(trainer *t, rx_error *err)
{
    const rx_run *r = t->run;
    RX_TRY(rx_model_create(&t->model, &r->recipe->model, r->data, r->init, r->options.seed,
                           r->kernels, err));
    if (r->recipe->optimiser.learning_rate > 0) RX_TRY(rx_wide_fit(t->model, r->data, err));
    return rx_stepper_create(&t->stepper, t->model, r->data, t->group, t->reducer,
                             &r->recipe->optimiser, r->options.seed, r->threads, err);
}

static rx_status prepare_folder(trainer *t, rx_error *err)
{
    RX_TRY(refuse_fewer_steps(t, (double)t->at.step, err));
    RX_TRY(rx_folder_describe(&t->folder, t->recipe, t->run->config, err));
    RX_TRY(rx_make_folder(t->checkpoints.folder.text, err));
    return rx_folder_start_log(&t->folder, t->at.log_size, err);
}

static rx_status resume(trainer *t, rx_error *err)
{
    RX_TRY(rx_checkpoints_resume(&t->checkpoints, &t->at, state_of(t), err));
    RX_TRY(ON_FIRST(t, prepare_folder(t, err), err));
    if (!t->at.step) return RX_OK;
    rx_note("Resuming %s after step %zu of %zu.", t->run->folder, t->at.step, t->last_step);
    rx_model_refresh(t->model, t->run->threads);
    return RX_OK;
}

static rx_status check_replicas(const trainer *t, rx_error *err)
{
    if (rx_group_size(t->group) == 1) return RX_OK;
    uint64_t mine = rx_model_hash(t->model), firsts = mine;
    rx_group_broadcast(t->group, &firsts, sizeof firsts);
    RX_TRY(rx_group_agree(t->group, t->run->kernels->sync(err), err));
    rx_status s = RX_OK;
    if (mine != firsts)
        s = RX_FAIL(err, RX_EFAILED,
                    "its weights differ from the first rank's after step %zu; suspect that host's "
                    "memory or its build of relix, and run the command again to resume",
                    t->at.step);
    return rx_group_agree(t->group, s, err);
}

static rx_status checkpoint(trainer *t, rx_error *err)
{
    double began = rx_now();
    RX_TRY(check_replicas(t, err));
    if (t->logged != RX_OK) *err = t->log_error;
    RX_TRY(rx_group_agree(t->group, t->logged, err));
    RX_TRY(rx_checkpoints_save(&t->checkpoints, &t->at, state_of(t), err));
    t->saved = rx_now();
    t->at.phases[RX_PHASE_CHECKPOINT] += t->saved - began;
    return RX_OK;
}

static json_object *log_line(const trainer *t, const char *event, double loss, double rate)
{
    json_object *line = json_object_new_object();
    rx_json_set_text(line, "event", event);
    rx_json_set_count(line, "epoch", rx_ceil_div(t->at.step, t->schedule.epoch_steps));
    rx_json_set_count(line, "step", t->at.step);
    rx_json_set_real(line, "loss", loss);
    rx_json_set_real(line, "rate", rate);
    rx_json_set_real(line, "seconds", round(t->at.seconds * 1e6) / 1e6);
    return line;
}

/* Takes over `line`. */
static void write_log(trainer *t, json_object *line)
{
    if (t->logged == RX_OK)
        t->logged = rx_folder_log(&t->folder, &t->at.log_size, line, &t->log_error);
    json_object_put(line);
}

/* Why this rank wants to stop, or NULL. */
static const char *reason_to_stop(const trainer *t)
{
    double limit = t->run->options.max_time;
    return limit > 0 && rx_now() - t->run->launched >= limit ? "--max-time" : rx_stop_signal();
}

static unsigned votes_of(const trainer *t)
{
    double every = t->run->options.checkpoint_every;
    bool failed = t->logged != RX_OK || rx_checkpoints_failed(&t->checkpoints);
    bool due = t->first && ((every > 0 && rx_now() - t->saved >= every) || failed);
    return (reason_to_stop(t) ? RX_VOTE_STOP : 0U) | (due ? RX_VOTE_CHECKPOINT : 0U);
}

static rx_status take_step(trainer *t, rx_step *step, rx_error *err)
{
    rx_position *at = &t->at;
    double began = rx_now(), busy = rx_thread_seconds();
    rx_global_batch batch = {0}, next;
    *step = (rx_step){NULL, at->step + 1, rx_schedule_rate(&t->schedule, at), .votes = votes_of(t)};
    if (rx_sampler_batch(t->run->sampler, &batch, t->run->options.seed, step->number, err) == RX_OK)
        step->batch = &batch;
    if (rx_sampler_peek(t->run->sampler, &next, t->run->options.seed, step->number + 1))
        step->next = &next;
    at->phases[RX_PHASE_READING] += rx_now() - began;
    step->sampling = rx_thread_seconds() - busy;
    rx_step_result result;
    rx_status s = rx_stepper_run(t->stepper, &result, step, err);
    step->batch = step->next = NULL;
    RX_TRY(s);
    step->votes = result.votes;
    at->step++;
    at->sentences += result.sentences;
    at->epoch_loss += result.loss * (double)batch.count;
    at->seconds += rx_now() - began;
    for (size_t i = 0; i < RX_PHASES; i++) at->phases[i] += result.seconds[i];

    rx_progress_step(&t->progress, at, result.loss);
    size_t every = t->run->options.log_every;
    if (!t->first || !every || at->step % every) return RX_OK;
    json_object *line = log_line(t, "step", result.loss, step->rate);
    rx_json_set_real(line, "norm", result.norm);
    rx_json_set_count(line, "batch", batch.count);
    if (result.read_ahead)
        json_object_object_add(line, "read_ahead", json_object_new_boolean(true));
    write_log(t, line);
    return RX_OK;
}

/* Gives the model the decision rule that suits its present weights, and its scores on dev. */
static rx_status fit_on_dev(trainer *t, json_object **scores, rx_error *err)
{
    double began = rx_now();
    rx_status s =
        rx_fit_on_dev(scores, t->model, t->several, t->run->threads, t->run->data, t->group, err);
    t->at.phases[RX_PHASE_EVALUATION] += rx_now() - began;
    t->fitted_step = t->at.step;
    return s;
}

static rx_status end_epoch(trainer *t, double rate, rx_error *err)
{
    json_object *dev;
    RX_TRY(fit_on_dev(t, &dev, err));
    double loss = t->at.epoch_loss / (double)rx_sampler_units(t->run->sampler);
    t->at.epoch_loss = 0;
    if (t->first) {
        t->rising = dev && rx_schedule_still_rising(&t->schedule, &t->at, rx_scores_headline(dev));
        if (dev) rx_schedule_score(&t->schedule, &t->at, rx_scores_headline(dev));
        const char *name = t->run->recipe->model.level == RX_BAG_LEVEL ? "AP" : "F1";
        rx_progress_epoch(&t->progress, &t->at, loss, dev ? name : NULL);
        json_object *line = log_line(t, "epoch", loss, rate);
        json_object_object_add(line, "phases", rx_phases_json(&t->at));
        json_object_object_add(line, "dev", dev);
        write_log(t, line);
    }
    rx_group_broadcast(t->group, &t->at, sizeof t->at);
    return RX_OK;
}

/* Right after a checkpoint. Any rank's wish counts, even one that came too late for the vote. */
static rx_status stop_if_asked(const trainer *t, rx_error *err)
{
    const char *reason = reason_to_stop(t);
    rx_status s = RX_OK;
    if (reason)
        s = RX_FAIL(err, RX_STOPPED,
                    "%s stopped by %s after step %zu of %zu; run the same command to resume",
                    t->run->folder, reason, t->at.step, t->last_step);
    return rx_group_agree(t->group, s, err);
}

/* Whether a checkpoint that training will go on after is due within a step and some seconds. */
static bool checkpoint_is_near(const trainer *t)
{
    const double notice = 10, every = t->run->options.checkpoint_every;
    double step = t->at.step ? t->at.seconds / (double)t->at.step : notice;
    size_t epoch_end = rx_round_up(t->at.step + 1, t->schedule.epoch_steps);
    return (every > 0 && t->saved + every - rx_now() < notice + step) ||
           (epoch_end < t->last_step && (double)(epoch_end - t->at.step - 1) * step < notice);
}

static rx_status run_steps(trainer *t, rx_error *err)
{
    t->saved = rx_now();
    while (t->at.step < t->last_step) {
        rx_step step;
        rx_checkpoints_expect(&t->checkpoints, checkpoint_is_near(t), state_of(t));
        RX_TRY(take_step(t, &step, err));
        bool epoch_ends = t->at.step % t->schedule.epoch_steps == 0;
        if (epoch_ends) RX_TRY(end_epoch(t, step.rate, err));
        /* A complete run has no more use for its optimiser, and its model is about to be saved. */
        if (t->at.step == rx_schedule_steps(&t->schedule)) return check_replicas(t, err);
        if (t->at.step == t->last_step) return checkpoint(t, err);
        if (!epoch_ends && !step.votes) continue;
        RX_TRY(checkpoint(t, err));
        RX_TRY(stop_if_asked(t, err));
    }
    return RX_OK;
}

/* Leaves in t->at.best_step the step whose weights the model then has. */
static rx_status choose_weights(trainer *t, rx_error *err)
{
    rx_position *at = &t->at;
    if (at->step < rx_schedule_steps(&t->schedule)) at->best_step = 0;
    if (at->best_step && at->best_step != at->step) {
        if (rx_checkpoints_weights(&t->checkpoints, at->best_step, state_of(t), err) != RX_OK) {
            rx_note("Keeping the last weights, because the best are lost: %s", err->cause);
            at->best_step = 0;
        }
        rx_model_refresh(t->model, t->run->threads);
    }
    if (!at->best_step) at->best_step = at->step;
    json_object *dev = NULL;
    if (!t->fitted_step || t->fitted_step != at->best_step) RX_TRY(fit_on_dev(t, &dev, err));
    json_object_put(dev);
    return RX_OK;
}

/* result.json says that the model beside it is complete, so it goes first and returns last. */
static rx_status write_model(trainer *t, rx_error *err)
{
    RX_TRY(rx_locks_check(err));
    if (t->logged != RX_OK) rx_note("The log is incomplete: %s", t->log_error.cause);
    unlink(rx_folder_file(&t->folder, RX_RESULT_FILE).text);
    RX_TRY(rx_model_save(t->model, rx_folder_file(&t->folder, RX_MODEL_FILE).text, err));
    t->result = rx_result_create(t->run, &t->at, t->model, t->group);
    json_object_object_add(t->result, "still_rising", json_object_new_boolean(t->rising));
    return RX_OK;
}

static rx_status write_result(const trainer *t, rx_error *err)
{
    RX_TRY(rx_result_add_baseline(t->result, t->run, t->model, err));
    json_object_object_add(t->result, "phases", rx_phases_json(&t->at));
    json_object_object_add(t->result, "step_cost", json_object_get(t->cost));
    RX_TRY(rx_json_write(rx_folder_file(&t->folder, RX_RESULT_FILE).text, t->result, err));
    if (t->at.step == rx_schedule_steps(&t->schedule))
        rx_checkpoints_finish(&t->checkpoints, t->at.best_step);
    return RX_OK;
}

static rx_status finish(trainer *t, rx_error *err)
{
    RX_TRY(choose_weights(t, err));
    t->cost = rx_stepper_cost(t->stepper);
    rx_stepper_destroy(t->stepper); /* evaluation can have its memory */
    t->stepper = NULL;
    double began = rx_now();
    RX_TRY(ON_FIRST(t, write_model(t, err), err));
    double written = rx_now();
    RX_TRY(rx_score_splits(t->result, t->run, &t->model, 1, t->group, err));
    t->at.phases[RX_PHASE_CHECKPOINT] += written - began;
    t->at.phases[RX_PHASE_EVALUATION] += rx_now() - written;
    return ON_FIRST(t, write_result(t, err), err);
}

static rx_status train(trainer *t, rx_error *err)
{
    RX_TRY(ON_FIRST(t, open_folder(t, err), err));
    bool finished = t->result != NULL;
    rx_group_broadcast(t->group, &finished, sizeof finished);
    if (finished) {
        rx_note("%s is finished already.", t->run->folder);
        return RX_OK;
    }
    RX_TRY(rx_devices_attach(t->group, t->run->kernels->device,
                             (rx_gpu_link)t->run->options.gpu_link, err));
    t->reducer = rx_reducer_create(t->group, t->run->options.exchange == RX_EXCHANGE_BF16);
    RX_TRY(rx_group_agree(t->group, create_replica(t, err), err));
    RX_TRY(ON_FIRST(
        t,
        rx_has_several_labels(&t->several, t->run->data, rx_model_traits_of(t->model).level, err),
        err));
    RX_TRY(resume(t, err));
    rx_progress_style style = t->first ? (rx_progress_style)t->run->options.progress : RX_SHOW_NONE;
    rx_progress_start(&t->progress, style, t->run->label, &t->schedule, &t->at, t->last_step);
    rx_status s = run_steps(t, err);
    rx_progress_clear(&t->progress);
    RX_TRY(ON_FIRST(t, rx_checkpoints_wait(&t->checkpoints, err), err));
    return s == RX_OK ? finish(t, err) : s;
}

rx_status rx_train(json_object **result, const rx_run *run, rx_group *group, rx_error *err)
{
    trainer t = {
        .run = run,
        .group = group,
        .first = rx_group_rank(group) == 0,
        .schedule = {run->recipe->schedule, run->recipe->optimiser, rx_sampler_steps(run->sampler)},
        .at = rx_position_at_start(),
    };
    t.last_step = rx_schedule_steps(&t.schedule);
    if (run->options.steps) t.last_step = rx_min(t.last_step, run->options.steps);
    rx_status s = train(&t, err);
    *result = s == RX_OK ? json_object_get(t.result) : NULL;
    json_object_put(t.result);
    json_object_put(t.recipe);
    json_object_put(t.cost);
    rx_stepper_destroy(t.stepper);
    rx_reducer_destroy(t.reducer);
    rx_model_destroy(t.model);
    rx_folder_close(&t.folder);
    return s;
}
