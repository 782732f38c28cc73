#include "model/predict/bags.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* Attending for one class costs as much as all classes do, so only so many are attended exactly. */
enum { MOST_ATTENDED = 128 };

struct rx_bag_sentence {
    const struct rx_bag_sentence *before;
    float logits[]; /* laid out like scores; each member's have a mean of 0 */
};

static bool any_attends(const rx_ensemble *ensemble)
{
    for (size_t m = 0; m < ensemble->members; m++)
        if (rx_model_traits_of(ensemble->models[m]).attends_bags) return true;
    return false;
}

static rx_status keep_sentence(rx_bags *bags, size_t bag, const float *scores, rx_error *err)
{
    const rx_ensemble *p = bags->ensemble;
    if (bag == bags->latest.count) RX_TRY(RX_PUSH(bags->latest, err, NULL));
    if (!scores) return RX_OK;
    RX_TRY(RX_RESERVE(bags->sums, p->classes, err));
    struct rx_bag_sentence *s =
        rx_arena_take(&bags->sentences, 1, sizeof *s + p->width * sizeof(float),
                      _Alignof(struct rx_bag_sentence));
    if (!s) return RX_NO_MEMORY(err, "bags");
    for (size_t first = 0; first < p->width; first += p->classes) {
        float sum = 0;
        for (size_t i = first; i < first + p->classes; i++)
            sum += s->logits[i] = logf(scores[i] + FLT_MIN);
        for (size_t i = first; i < first + p->classes; i++) s->logits[i] -= sum / (float)p->classes;
    }
    s->before = bags->latest.at[bag];
    bags->latest.at[bag] = s;
    return RX_OK;
}

/* A bag's scores are no distribution, so a member's that are one are calibrated beforehand. */
static const float *calibrated(rx_bags *bags, const float *raw)
{
    const rx_ensemble *p = bags->ensemble;
    float *scores = RX_TAKE(&bags->scratch, float, p->width);
    if (!scores) return NULL;
    memcpy(scores, raw, p->width * sizeof *scores);
    for (size_t m = 0; m < p->members; m++) {
        const rx_decision *rule = rx_model_decision(p->models[m]);
        float *own = scores + m * p->classes;
        if (rule->normalised)
            rx_decision_calibrate(rule, own, own, p->classes, p->vocabulary->has_negative);
    }
    return scores;
}

rx_status rx_bags_add(rx_bags *bags, size_t *bag, const rx_sentence *sentence, size_t pair,
                      const float *scores, rx_error *err)
{
    rx_arena_reset(&bags->scratch);
    rx_word key = rx_bag_key(sentence, pair, &bags->scratch);
    return key.text ? rx_bags_add_keyed(bags, bag, key, scores, err) : RX_NO_MEMORY(err, "bags");
}

rx_status rx_bags_add_keyed(rx_bags *bags, size_t *bag, rx_word key, const float *scores,
                            rx_error *err)
{
    size_t width = bags->ensemble->width, before = rx_bags_count(bags);
    RX_TRY(RX_RESERVE(bags->scores, (before + 1) * width, err));
    uint32_t id;
    RX_TRY(rx_table_add(&bags->keys, &id, key.text, key.size, err));
    rx_arena_reset(&bags->scratch);
    if (scores && !(scores = calibrated(bags, scores))) return RX_NO_MEMORY(err, "bags");
    float *most = bags->scores.at + (*bag = id) * width;
    for (size_t i = 0; i < width; i++) {
        if (id == before) most[i] = -1;
        if (scores && scores[i] > most[i]) most[i] = scores[i];
    }
    return any_attends(bags->ensemble) ? keep_sentence(bags, id, scores, err) : RX_OK;
}

/* The probability of a class, with the sentences weighted by a softmax of their logits for it. */
static float attend(const rx_bags *bags, const struct rx_bag_sentence *latest, size_t first,
                    size_t class)
{
    size_t classes = bags->ensemble->classes;
    float most = -INFINITY, total = 0, *sums = memset(bags->sums.at, 0, classes * sizeof(float));
    for (const struct rx_bag_sentence *s = latest; s; s = s->before)
        most = fmaxf(most, s->logits[first + class]);
    for (const struct rx_bag_sentence *s = latest; s; s = s->before) {
        float weight = expf(s->logits[first + class] - most);
        total += weight;
        for (size_t c = 0; c < classes; c++) sums[c] += weight * s->logits[first + c];
    }
    double odds = 0;
    for (size_t c = 0; c < classes; c++) odds += expf((sums[c] - sums[class]) / total);
    return (float)(1 / odds);
}

static int falling(const void *left, const void *right)
{
    float a = *(const float *)left, b = *(const float *)right;
    return (a < b) - (a > b);
}

/* Replaces one member's highest scores over the sentences with its attended ones. A class beyond
 * the MOST_ATTENDED best gets no more than the least of theirs. */
static void attend_all(const rx_bags *bags, float *scores, const struct rx_bag_sentence *latest,
                       size_t first)
{
    size_t classes = bags->ensemble->classes;
    float bar = -1, least = 1;
    if (classes > MOST_ATTENDED) {
        qsort(memcpy(bags->sums.at, scores, classes * sizeof *scores), classes, sizeof *scores,
              falling);
        bar = bags->sums.at[MOST_ATTENDED];
    }
    for (size_t c = 0; c < classes; c++)
        if (scores[c] > bar)
            least = fminf(least, scores[c] = attend(bags, latest, first, c));
        else
            scores[c] = -scores[c];
    for (size_t c = 0; c < classes; c++)
        if (signbit(scores[c])) scores[c] = fminf(-scores[c], least);
}

const float *rx_bags_scores(rx_bags *bags, size_t bag)
{
    const rx_ensemble *p = bags->ensemble;
    float *scores = bags->scores.at + bag * p->width;
    const struct rx_bag_sentence *latest = bags->latest.count ? bags->latest.at[bag] : NULL;
    for (size_t m = 0; latest && latest->before && m < p->members; m++)
        if (rx_model_traits_of(p->models[m]).attends_bags)
            attend_all(bags, scores + m * p->classes, latest, m * p->classes);
    return scores;
}

void rx_bags_free(rx_bags *bags)
{
    rx_table_free(&bags->keys);
    free(bags->scores.at);
    free(bags->latest.at);
    free(bags->sums.at);
    rx_arena_free(&bags->scratch);
    rx_arena_free(&bags->sentences);
    *bags = (rx_bags){.ensemble = bags->ensemble};
}
