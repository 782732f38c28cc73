#include "model/decision.h"

#include "base/array.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

rx_decision rx_decision_plain(bool several)
{
    return (rx_decision){several, 0.5F, .relation = {1, 0}, .negative = {1, 0}};
}

float rx_calibration_input(float score, bool normalised)
{
    float odds = normalised ? score : score / fmaxf(1 - score, FLT_EPSILON / 4);
    return logf(odds + FLT_MIN);
}

static bool changes_nothing(rx_calibration c)
{
    return c.slope == 1 && c.offset == 0;
}

static void calibrate_together(rx_calibration c, float *scores, size_t classes, bool has_negative)
{
    float most = -INFINITY, sum = 0;
    for (size_t i = 0; i < classes; i++) {
        scores[i] = c.slope * rx_calibration_input(scores[i], true);
        if (i >= has_negative) scores[i] += c.offset;
        most = fmaxf(most, scores[i]);
    }
    for (size_t i = 0; i < classes; i++) sum += scores[i] = expf(scores[i] - most);
    for (size_t i = 0; i < classes; i++) scores[i] /= sum;
}

/* A score of 0 rules its label out, and stays 0. */
static float calibrate_alone(rx_calibration c, float score)
{
    if (changes_nothing(c) || score == 0) return score;
    return 1 / (1 + expf(-c.slope * rx_calibration_input(score, false) - c.offset));
}

void rx_decision_calibrate(const rx_decision *d, float *out, const float *raw, size_t classes,
                           bool has_negative)
{
    memmove(out, raw, classes * sizeof *out);
    if (d->normalised && !changes_nothing(d->relation))
        calibrate_together(d->relation, out, classes, has_negative);
    for (size_t i = 0; !d->normalised && i < classes; i++)
        out[i] = calibrate_alone(i < has_negative ? d->negative : d->relation, out[i]);
}

rx_status rx_decision_cut_for(float *threshold, const rx_decision *d, double precision,
                              rx_error *err)
{
    if (!d->n_cuts)
        return RX_FAIL(err, RX_EINPUT,
                       "--min-precision needs the model's precision on dev, and the model holds "
                       "none; train it again with a dev set, or give --threshold");
    for (const rx_cut *cut = d->cuts; cut < d->cuts + d->n_cuts; cut++)
        if (cut->precision >= (float)precision) {
            *threshold = cut->threshold;
            return RX_OK;
        }
    return RX_FAIL(err, RX_EINPUT,
                   "no threshold reached a precision of %g on dev; the highest reached was %.3f",
                   precision, floor(d->cuts[d->n_cuts - 1].precision * 1000.0) / 1000);
}

static json_object *pair_json(float first, float second)
{
    json_object *pair = json_object_new_array();
    json_object_array_add(pair, rx_json_real(first));
    json_object_array_add(pair, rx_json_real(second));
    return pair;
}

void rx_decision_store(json_object *metadata, const rx_decision *d)
{
    json_object *rule = json_object_new_object(), *cuts = json_object_new_array();
    json_object_object_add(rule, "several", json_object_new_boolean(d->several));
    json_object_object_add(rule, "normalised", json_object_new_boolean(d->normalised));
    json_object_object_add(rule, "relation", pair_json(d->relation.slope, d->relation.offset));
    json_object_object_add(rule, "negative", pair_json(d->negative.slope, d->negative.offset));
    json_object_object_add(rule, "cuts", cuts);
    for (size_t i = 0; i < d->n_cuts; i++)
        json_object_array_add(cuts, pair_json(d->cuts[i].threshold, d->cuts[i].precision));
    char threshold[32];
    snprintf(threshold, sizeof threshold, "%.9g", d->threshold);
    rx_json_set_text(metadata, "threshold", threshold);
    rx_json_set_text(metadata, "decision", rx_json_line(rule));
    json_object_put(rule);
}

static bool read_pair(float *first, float *second, json_object *pair)
{
    if (!json_object_is_type(pair, json_type_array) || json_object_array_length(pair) != 2)
        return false;
    *first = (float)json_object_get_double(json_object_array_get_idx(pair, 0));
    *second = (float)json_object_get_double(json_object_array_get_idx(pair, 1));
    return fabsf(*first) < 1e6F && fabsf(*second) < 1e6F;
}

static bool read_rule(rx_decision *d, json_object *rule)
{
    json_object *cuts = rx_json_get(rule, "cuts", json_type_array);
    if (!cuts || json_object_array_length(cuts) > RX_COUNT(d->cuts)) return false;
    for (; d->n_cuts < json_object_array_length(cuts); d->n_cuts++)
        if (!read_pair(&d->cuts[d->n_cuts].threshold, &d->cuts[d->n_cuts].precision,
                       json_object_array_get_idx(cuts, d->n_cuts)))
            return false;
    d->several = json_object_get_boolean(json_object_object_get(rule, "several"));
    d->normalised = json_object_get_boolean(json_object_object_get(rule, "normalised"));
    return read_pair(&d->relation.slope, &d->relation.offset,
                     json_object_object_get(rule, "relation")) &&
           read_pair(&d->negative.slope, &d->negative.offset,
                     json_object_object_get(rule, "negative"));
}

rx_status rx_decision_restore(rx_decision *d, json_object *metadata, bool several, rx_error *err)
{
    *d = rx_decision_plain(several);
    const char *threshold = rx_json_get_text(metadata, "threshold");
    const char *text = rx_json_get_text(metadata, "decision");
    if (!threshold) return RX_FAIL(err, RX_EINPUT, "it lacks its threshold");
    d->threshold = strtof(threshold, NULL);
    if (!text) return RX_OK;
    json_object *rule;
    RX_TRY(rx_json_parse(&rule, text, strlen(text), "decision", err));
    bool sound = read_rule(d, rule);
    json_object_put(rule);
    return sound ? RX_OK : RX_FAIL(err, RX_EINPUT, "its decision rule is damaged");
}
