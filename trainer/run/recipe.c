#include "trainer/run/recipe.h"

#include <inttypes.h>

#define TABLES(X) \
    X(sampler, "Batches") X(schedule, "Schedule") X(optimiser, "Optimiser") X(model, "Model")

void rx_recipe_add_options(rx_recipe *recipe, rx_options *set)
{
#define ADD(part, heading) rx_options_add(set, heading, rx_##part##_option_table, &recipe->part);
    TABLES(ADD)
}

void rx_recipe_options_json(json_object *object, const rx_recipe *recipe)
{
#define WRITE(part, heading) rx_options_json(object, rx_##part##_option_table, &recipe->part);
    TABLES(WRITE)
}

static void set_hash(json_object *object, const char *key, uint64_t hash)
{
    char digits[17];
    snprintf(digits, sizeof digits, "%016" PRIx64, hash);
    rx_json_set_text(object, key, hash ? digits : NULL);
}

json_object *rx_recipe_json(const rx_recipe *recipe, const size_t *seed)
{
    json_object *json = json_object_new_object();
    set_hash(json, "data", recipe->data);
    set_hash(json, "init", recipe->init);
    json_object_object_add(json, "seed", seed ? json_object_new_uint64(*seed) : NULL);
    rx_json_set_count(json, "folds", recipe->folds);
    rx_recipe_options_json(json, recipe);
    return json;
}

static rx_status differs(const char *key, json_object *before, json_object *now, rx_error *err)
{
    if (strcmp(key, "data") == 0) return RX_FAIL(err, RX_EINPUT, "it was started on other data");
    if (strcmp(key, "init") == 0)
        return RX_FAIL(err, RX_EINPUT, "it was started with %s --init",
                       !before ? "no"
                       : now   ? "another"
                               : "an");
    if (strcmp(key, "seed") == 0 && (!before || !now))
        return RX_FAIL(err, RX_EINPUT, "it was started %s --seeds", now ? "with" : "without");
    rx_flag flag = rx_flag_of(key);
    if (!before) return RX_FAIL(err, RX_EINPUT, "it was started without %s", flag.text);
    return RX_FAIL(err, RX_EINPUT, "it was started with %s %s, not %s", flag.text,
                   json_object_get_string(before), now ? json_object_get_string(now) : "without");
}

rx_status rx_recipe_load(rx_options *set, json_object *saved, rx_error *err)
{
    json_object *values = json_object_new_object();
    for (size_t i = 0; i < set->count; i++) {
        const char *key = set->slots[i].option->key;
        json_object *value = json_object_object_get(saved, key);
        /* "init" is a hash there, and a path among the options. */
        if (value && strcmp(key, "init") != 0)
            json_object_object_add(values, key, json_object_get(value));
    }
    rx_status s = rx_options_load(set, values, RX_FROM_PRESET, err);
    json_object_put(values);
    return s;
}

rx_status rx_recipe_compare(json_object *saved, json_object *wanted, rx_error *err)
{
    json_object_object_foreach (saved, known, unused) {
        (void)unused;
        if (!json_object_object_get_ex(wanted, known, NULL))
            return RX_FAIL(err, RX_EINPUT, "it was started by a later relix, with '%s'", known);
    }
    rx_recipe plain = {0};
    rx_options set = {0};
    rx_recipe_add_options(&plain, &set);
    json_object *defaults = rx_recipe_json(&plain, NULL);
    rx_status s = RX_OK;
    json_object_object_foreach (wanted, key, now) {
        json_object *before;
        if (!json_object_object_get_ex(saved, key, &before))
            before = json_object_object_get(defaults, key);
        if (s == RX_OK && strcmp(rx_json_line(before), rx_json_line(now)) != 0)
            s = differs(key, before, now, err);
    }
    json_object_put(defaults);
    return s;
}
