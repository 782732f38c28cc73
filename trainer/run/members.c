#include "trainer/run/members.h"

#include "base/system.h"
#include "comm/broadcast_file.h"
#include "trainer/eval/held_out.h"
#include "trainer/metrics/summary.h"
#include "trainer/run/folder.h"
#include "trainer/run/result.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

/* Reads digits, and moves past them. */
static bool read_seed(size_t *seed, const char **text)
{
    if (!isdigit((unsigned char)**text)) return false;
    char *end;
    *seed = strtoul(*text, &end, 10);
    *text = end;
    return *seed <= UINT32_MAX;
}

rx_status rx_seeds_parse(rx_seeds *seeds, const char *text, rx_error *err)
{
    seeds->count = 0;
    const char *c = text;
    do {
        size_t first = 0, last = 0;
        c += strspn(c, " ");
        bool sound = read_seed(&first, &c);
        last = first;
        if (sound && *c == '-') c++, sound = read_seed(&last, &c) && last >= first;
        if (!sound || (*c && *c != ','))
            return RX_FAIL(err, RX_EINPUT,
                           "--seeds is '%s'; expected a list such as 1-5 or 1,4,7-9", text);
        for (size_t seed = first; seed <= last; seed++) {
            for (size_t i = 0; i < seeds->count; i++)
                if (seeds->at[i] == seed)
                    return RX_FAIL(err, RX_EINPUT, "--seeds names seed %zu twice", seed);
            if (seeds->count == RX_MOST_MEMBERS)
                return RX_FAIL(err, RX_EINPUT, "--seeds names more than %d", RX_MOST_MEMBERS);
            seeds->at[seeds->count++] = seed;
        }
    } while (*c++);
    return RX_OK;
}

typedef struct {
    const rx_run *run;
    const rx_seeds *seeds;
    rx_group *world;
    rx_folds *folds; /* NULL for seeds */
    size_t count;
    size_t groups; /* group g takes members g, g + groups, and so on */
    rx_model *models[RX_MOST_MEMBERS];
    json_object *recipe, *members, *result;
    rx_folder folder;
} ensemble;

/* Groups are runs of neighbouring ranks, which are the likeliest to share a host. They do not
 * depend on which members are finished, so a resumed member has the size that it had before. */
static size_t first_rank_of(const ensemble *e, size_t group)
{
    size_t ranks = rx_group_size(e->world);
    return group * (ranks / e->groups) + rx_min(group, ranks % e->groups);
}

static const char *kind_of(const ensemble *e)
{
    return e->folds ? "fold" : "seed";
}

static size_t number_of(const ensemble *e, size_t member)
{
    return e->folds ? member + 1 : e->seeds->at[member];
}

static rx_path member_folder(const ensemble *e, size_t member)
{
    return rx_member_path(e->run->folder, kind_of(e), number_of(e, member));
}

/* Leaves the fold out of the run's data. The caller frees *view and the run's new sampler. */
static rx_status leave_out(rx_run *run, rx_dataset **view, const ensemble *e, size_t fold,
                           rx_error *err)
{
    run->fold = fold + 1;
    run->sampler = NULL;
    RX_TRY(rx_folds_open(view, e->folds, fold, RX_FOLD_TRAINED, err));
    run->data = *view;
    if (rx_dataset_about(*view)->splits[RX_TRAIN].examples)
        return rx_sampler_create(&run->sampler, *view, run->sampling, &run->recipe->sampler, err);
    return RX_FAIL(err, RX_EINPUT,
                   "fold %zu shares a sentence with every other example, which "
                   "leaves none to train on",
                   run->fold);
}

static rx_status train_member(const ensemble *e, size_t member, rx_group *group, rx_error *err)
{
    rx_run run = *e->run;
    rx_path folder = member_folder(e, member);
    char label[32];
    if (!e->folds) run.options.seed = e->seeds->at[member];
    snprintf(label, sizeof label, "%s %zu  ", kind_of(e), number_of(e, member));
    run.folder = folder.text;
    run.label = label;
    /* Several bars would overwrite each other. */
    if (e->groups > 1 && run.options.progress != RX_SHOW_NONE) run.options.progress = RX_SHOW_LINES;
    run.config = NULL;
    json_object_deep_copy(e->run->config, &run.config, NULL);
    rx_json_set_count(run.config, "seed", run.options.seed);
    rx_json_set_text(run.config, "seeds", NULL);
    rx_dataset *view = NULL;
    json_object *result = NULL;
    rx_status s =
        e->folds ? rx_group_agree(group, leave_out(&run, &view, e, member, err), err) : RX_OK;
    if (s == RX_OK) s = rx_train(&result, &run, group, err);
    if (e->folds) rx_sampler_destroy(run.sampler);
    rx_dataset_close(view);
    json_object_put(result);
    json_object_put(run.config);
    return s;
}

static rx_status train_in_groups(const ensemble *e, rx_error *err)
{
    size_t rank = rx_group_rank(e->world), mine = 0;
    while (first_rank_of(e, mine + 1) <= rank) mine++;
    rx_group *group;
    RX_TRY(rx_group_split(&group, e->world, mine, err));
    rx_mute_notes(rx_group_rank(group) > 0);
    rx_status s = RX_OK;
    for (size_t member = mine; member < e->count && s == RX_OK; member += e->groups)
        s = train_member(e, member, group, err);
    rx_mute_notes(rank > 0);
    rx_group_close(group);

    rx_group_rest(e->world);
    /* A failure outranks a stop, after which a batch script would submit the job again. */
    RX_TRY(rx_group_agree(e->world, s == RX_STOPPED ? RX_OK : s, err));
    return rx_group_agree(e->world, s, err);
}

/* Gives every rank the member's model and result, from the rank that wrote them. */
static rx_status fetch_member(ensemble *e, size_t member, rx_error *err)
{
    size_t owner = first_rank_of(e, member % e->groups);
    rx_path path = rx_path_of("%s/" RX_MODEL_FILE, member_folder(e, member).text);
    rx_bytes bytes;
    RX_TRY(rx_broadcast_file(&bytes, e->world, owner, path.text, err));
    rx_status s = rx_model_parse(&e->models[member], bytes, path.text, e->run->kernels, err);
    rx_file_unmap(&bytes);
    RX_TRY(rx_group_agree(e->world, s, err));

    path = rx_path_of("%s/" RX_RESULT_FILE, member_folder(e, member).text);
    json_object *result;
    RX_TRY(rx_broadcast_json(&result, e->world, owner, path.text, err));
    json_object_array_add(e->members, result);
    return RX_OK;
}

static rx_status write_result(const ensemble *e, rx_error *err)
{
    RX_TRY(rx_folder_describe(&e->folder, e->recipe, e->run->config, err));
    return rx_json_write(rx_folder_file(&e->folder, RX_RESULT_FILE).text, e->result, err);
}

static rx_status make_folds(ensemble *e, rx_error *err)
{
    RX_TRY(rx_folds_create(&e->folds, e->run->data, e->count, err));
    uint64_t shared = rx_folds_shared(e->folds);
    if (shared)
        rx_note("%" PRIu64 " examples have their sentence in another fold too, whose model leaves "
                "them out.",
                shared);
    return RX_OK;
}

static rx_status score_folds(const ensemble *e, rx_error *err)
{
    json_object *scores;
    rx_held_out how = {e->folds, e->models, e->count, {.threads = e->run->threads}};
    RX_TRY(rx_evaluate_held_out(&scores, &how, e->run->data, e->world, err));
    json_object_object_add(e->result, "folds", scores);
    return RX_OK;
}

static rx_status train_and_combine(ensemble *e, rx_error *err)
{
    bool first = rx_group_rank(e->world) == 0;
    if (e->run->recipe->folds) RX_TRY(rx_group_agree(e->world, make_folds(e, err), err));
    rx_status s = first ? rx_folder_open(&e->folder, e->run->folder, e->recipe, err) : RX_OK;
    RX_TRY(rx_group_agree(e->world, s, err));
    RX_TRY(train_in_groups(e, err));
    for (size_t member = 0; member < e->count; member++) RX_TRY(fetch_member(e, member, err));
    e->result = rx_summarise_members(e->members);
    json_object *votes = json_object_new_object();
    json_object_object_add(e->result, "ensemble", votes);
    RX_TRY(rx_score_splits(votes, e->run, e->models, e->count, e->world, err));
    if (e->folds) RX_TRY(score_folds(e, err));
    return rx_group_agree(e->world, first ? write_result(e, err) : RX_OK, err);
}

rx_status rx_train_members(json_object **result, const rx_run *run, const rx_seeds *seeds,
                           rx_group *world, rx_error *err)
{
    size_t folds = run->recipe->folds, count = folds ? folds : seeds->count;
    ensemble e = {.run = run,
                  .count = count,
                  .seeds = seeds,
                  .world = world,
                  .groups = rx_min(count, rx_group_size(world)),
                  .recipe = rx_recipe_json(run->recipe, folds ? &run->options.seed : NULL),
                  .members = json_object_new_array()};
    rx_status s = train_and_combine(&e, err);
    *result = s == RX_OK && rx_group_rank(world) == 0 ? json_object_get(e.result) : NULL;
    for (size_t i = 0; i < count; i++) rx_model_destroy(e.models[i]);
    json_object_put(e.result);
    json_object_put(e.members);
    json_object_put(e.recipe);
    rx_folds_destroy(e.folds);
    rx_folder_close(&e.folder);
    return s;
}
