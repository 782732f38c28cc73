#include "trainer/step/cost.h"

#include "trainer/step/exchange.h"

#include <math.h>

#define RX_OPTION_OWNER rx_step_cost
static const rx_option fields[] = {RX_STEP_COST_FIELDS(RX_OPTION_ROW){0}};

void rx_step_cost_average(rx_step_cost *mean, const rx_step_cost *step, size_t n)
{
#define AVERAGE(kind, key, ...) mean->key += (step->key - mean->key) / (double)n;
    RX_STEP_COST_FIELDS(AVERAGE)
}

json_object *rx_step_cost_json(const rx_step_cost *cost)
{
    json_object *json = json_object_new_object();
    rx_options_json(json, fields, cost);
    return json;
}

rx_status rx_step_cost_parse(rx_step_cost *cost, json_object *json, rx_error *err)
{
    rx_options set = {0};
    rx_options_add(&set, "", fields, cost);
    rx_status s = rx_options_load(&set, json, RX_FROM_FILE, err);
    rx_options_free(&set);
    return s;
}

/* A text's distinct words grow as this power of its length (Heaps' law). */
static const double heaps = 0.75;

rx_step_cost rx_step_cost_at_batch(rx_step_cost cost, size_t units)
{
    double before = fmax(cost.units, 1), after = (double)units;
    cost.sampling *= after / before;
    cost.slowest *= ceil(after / cost.ranks) / ceil(before / cost.ranks);
    cost.row_floats *= pow(after / before, heaps);
    cost.units = after;
    return cost;
}

/* docs/cluster.md gives these formulas, and how well they fit. */
double rx_step_cost_project(const rx_step_cost *cost, size_t hosts, rx_link link)
{
    const double wire_bytes = 2;    /* of a value in bfloat16 */
    const double last_third = 0.33; /* of the computing, in which deferred gradients become final */
    const double message = 0.25;    /* each further message of a call, as a share of the latency */
    double n = (double)hosts, units = fmax(cost->units, 1);
    double compute = cost->slowest * ceil(units / n) / ceil(units / cost->ranks);
    double local = cost->sampling + compute + cost->update * cost->ranks / n + cost->packing;
    if (hosts == 1) return local;

    /* Where nothing was exchanged, its passes over the weights are taken to cost as packing's do.
     */
    double handling = cost->ranks > 1 ? cost->exchange : cost->packing;
    double per_float = (n - 1) / n * wire_bytes / link.bandwidth;
    double per_call = link.latency * (1 + message * (n - 2));
    double buckets = (double)rx_exchange_buckets((size_t)cost->dense_floats, hosts);
    double reduce = (cost->dense_floats + cost->row_floats * pow(n, -heaps)) * per_float +
                    (buckets + 2) * per_call;
    double gather = (cost->dense_floats + cost->row_floats) * per_float + (buckets + 2) * per_call;
    double hidden =
        fmin(reduce * (buckets - 1) / buckets, last_third * compute) * cost->deferred_share;
    return local + handling + reduce - hidden + gather;
}
