#include "model/predict/bags.h"

#include "model/network.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

struct rx_bag_sentence {
    const struct rx_bag_sentence *before;
    float logits[]; /* laid out like scores; each member's have a mean of 0 */
};

static bool any_attends(const rx_ensemble *ensemble)
{
    for (size_t m = 0; m < ensemble->members; m++)
        if (ensemble->models[m]->attends_bags) return true;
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

rx_status rx_bags_add(rx_bags *bags, size_t *bag, const rx_sentence *sentence, size_t pair,
                      const float *scores, rx_error *err)
{
    size_t width = bags->ensemble->width, before = rx_bags_count(bags);
    rx_arena_reset(&bags->scratch);
    rx_word key = rx_bag_key(sentence, pair, &bags->scratch);
    if (!key.text) return RX_NO_MEMORY(err, "bags");
    RX_TRY(RX_RESERVE(bags->scores, (before + 1) * width, err));
    uint32_t id;
    RX_TRY(rx_table_add(&bags->keys, &id, key.text, key.size, err));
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
    for (size_t c = 0; c < classes; c++) odds += exp((double)(sums[c] - sums[class]) / total);
    return (float)(1 / odds);
}

const float *rx_bags_scores(rx_bags *bags, size_t bag)
{
    const rx_ensemble *p = bags->ensemble;
    float *scores = bags->scores.at + bag * p->width;
    const struct rx_bag_sentence *latest = bags->latest.count ? bags->latest.at[bag] : NULL;
    for (size_t m = 0; latest && latest->before && m < p->members; m++)
        for (size_t c = 0; p->models[m]->attends_bags && c < p->classes; c++)
            scores[m * p->classes + c] = attend(bags, latest, m * p->classes, c);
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
