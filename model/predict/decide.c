#include "model/predict/decide.h"

/* The mean scores are followed by room for one member's scores, and for the votes. */
rx_answer rx_answer_for(const rx_ensemble *ensemble, rx_arena *arena)
{
    return (rx_answer){.scores = RX_TAKE(arena, float, 3 * ensemble->classes)};
}

/* The highest relation if it is above the threshold, and otherwise what `best` is without one. */
static uint32_t choose(const rx_ensemble *e, const float *scores, float threshold)
{
    uint32_t first = e->vocabulary->has_negative, top = first;
    for (uint32_t c = first; c < e->classes; c++)
        if (scores[c] > scores[top]) top = c;
    if (top < e->classes && (scores[top] > threshold || rx_ensemble_always_asserts(e))) return top;
    return first ? 0 : RX_NO_ID;
}

static uint32_t most_voted(const rx_ensemble *e, const float *votes, const float *means)
{
    uint32_t best = 0;
    for (uint32_t c = 1; c < e->classes; c++)
        if (votes[c] > votes[best] || (votes[c] == votes[best] && means[c] > means[best])) best = c;
    return best;
}

void rx_decide(rx_answer *answer, const rx_ensemble *e, const float *raw, rx_level level)
{
    size_t classes = e->classes;
    float *means = answer->scores, *own = means + classes, *votes = own + classes;
    bool voting = e->members > 1 && level == RX_SENTENCE_LEVEL && !e->several &&
                  !e->threshold_is_users && !e->traits.finds_mentions;
    memset(means, 0, 3 * classes * sizeof *means);
    for (size_t m = 0; m < e->members; m++, raw += classes) {
        const rx_decision *rule = rx_model_decision(e->models[m]);
        /* A distribution is calibrated sentence by sentence, as it joins its bag. */
        if (level == RX_BAG_LEVEL && rule->normalised)
            memcpy(own, raw, classes * sizeof *own);
        else
            rx_decision_calibrate(rule, own, raw, classes, e->vocabulary->has_negative);
        for (size_t c = 0; c < classes; c++) means[c] += own[c];
        if (voting) votes[choose(e, own, rule->threshold)]++;
    }
    for (size_t c = 0; e->members > 1 && c < classes; c++) means[c] /= (float)e->members;
    answer->best = voting ? most_voted(e, votes, means) : choose(e, means, e->threshold);
    answer->score =
        answer->best != RX_NO_ID ? means[answer->best] : 1 - means[choose(e, means, -1)];
}

bool rx_asserts(const rx_ensemble *e, const rx_answer *answer, size_t class)
{
    return class >= e->vocabulary->has_negative &&
           (class == answer->best || (e->several && answer->scores[class] > e->threshold));
}

rx_label rx_answer_label(const rx_ensemble *e, const rx_answer *answer)
{
    return answer->best == RX_NO_ID ? (rx_label){rx_word_of(RX_UNLISTED_LABEL), false}
                                    : e->labels[answer->best];
}
