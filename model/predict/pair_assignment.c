#include "model/predict/pair_assignment.h"

#include "base/random.h"

#include <stdlib.h>

#define RX_OPTION_OWNER rx_assigner
const rx_option rx_assigner_option_table[] = {RX_ASSIGNER_OPTIONS(RX_OPTION_ROW){0}};

static const float SURE = 0.7F;

struct rx_couple {
    bool coupled, second;
    uint32_t entities[2][2]; /* the head and tail of this pair, and of its partner */
    uint64_t key;            /* the same for both */
};

rx_status rx_assigner_load(rx_assigner *assigner, rx_error *err)
{
    if (assigner->kg) return rx_graph_load(&assigner->graph, assigner->kg, err);
    if (assigner->assign == RX_BY_TRANSE) return RX_OK;
    return RX_FAIL(err, RX_EINPUT, "--assign needs --kg, which decides the pairs that are coupled");
}

rx_status rx_assigner_serve(const rx_assigner *assigner, rx_ensemble *ensemble, rx_error *err)
{
    if (!assigner->kg) return RX_OK;
    for (size_t m = 0; m < ensemble->members; m++)
        if (!rx_model_traits_of(ensemble->models[m]).two_pairs)
            return RX_FAIL(
                err, RX_EINPUT,
                "--kg needs a model trained with --two-pairs, as by --preset capsule-pairs");
    const rx_table *labels = &ensemble->vocabulary->labels;
    for (size_t i = ensemble->vocabulary->has_negative; i < labels->words.count; i++)
        if (rx_graph_relation(&assigner->graph, labels->words.at[i]) != RX_NO_ID) {
            ensemble->assigner = assigner;
            return RX_OK;
        }
    return RX_FAIL(err, RX_EINPUT, "%s has none of the model's relations, such as '%s'",
                   assigner->kg, labels->words.at[labels->words.count - 1].text);
}

static bool find_pair(uint32_t entities[2], const rx_graph *graph, const rx_sentence *s,
                      size_t pair)
{
    entities[0] = rx_graph_entity(graph, &s->mentions[s->pairs[pair].head]);
    entities[1] = rx_graph_entity(graph, &s->mentions[s->pairs[pair].tail]);
    return entities[0] != RX_NO_ID && entities[1] != RX_NO_ID;
}

bool rx_assigner_knows(const rx_assigner *assigner, const rx_sentence *sentence, size_t pair)
{
    uint32_t entities[2];
    return find_pair(entities, &assigner->graph, sentence, pair) &&
           rx_graph_joins(&assigner->graph, entities[0], entities[1]);
}

typedef struct {
    const rx_work *single;
    const rx_graph *graph;
    struct rx_couple *couples; /* by example */
} coupling;

/* Gives each example its partner. */
static rx_status fetch(void *context, size_t index, rx_example *e, rx_arena *arena, rx_error *err)
{
    const coupling *c = context;
    RX_TRY(c->single->fetch(c->single->context, index, e, arena, err));
    const rx_graph *graph = c->graph;
    const rx_sentence *s = e->sentence;
    struct rx_couple *couple = &c->couples[index];
    size_t partner = e->pair ^ 1;
    couple->coupled = partner < s->n_pairs && find_pair(couple->entities[0], graph, s, e->pair) &&
                      find_pair(couple->entities[1], graph, s, partner);
    couple->second = e->pair % 2;
    couple->key = rx_random(0, s->number, e->pair / 2);
    e->partner = couple->coupled ? &s->pairs[partner] : NULL;
    return RX_OK;
}

/* How far a class is from this pair (0) or from its partner (1). */
static float distance(const rx_ensemble *p, const struct rx_couple *couple, bool whose,
                      size_t class)
{
    const rx_assigner *a = p->assigner;
    if (a->assign == RX_AT_RANDOM)
        return rx_random_unit((uint32_t)rx_random(couple->key, whose != couple->second, class));
    rx_label label = p->labels[class];
    const uint32_t *entities = couple->entities[whose];
    return rx_graph_distance(&a->graph, (rx_triple){entities[label.reversed],
                                                    rx_graph_relation(&a->graph, label.name),
                                                    entities[!label.reversed]});
}

static bool has_vector(const rx_ensemble *p, size_t class)
{
    return class >= p->vocabulary->has_negative &&
           rx_graph_relation(&p->assigner->graph, p->labels[class].name) != RX_NO_ID;
}

/* The negative label has no vector, nor has a relation that the graph lacks. Beside such a class,
 * a relation goes to the pair that it is nearer. */
static size_t loser_of(const rx_ensemble *p, const struct rx_couple *couple, const size_t top[2])
{
    bool known = has_vector(p, top[0]);
    if (known == has_vector(p, top[1]))
        return top[distance(p, couple, 0, top[0]) <= distance(p, couple, 0, top[1])];
    size_t relation = top[!known], other = top[known];
    bool nearer = distance(p, couple, 0, relation) <= distance(p, couple, 1, relation);
    return nearer ? other : relation;
}

static void set_score(const rx_ensemble *p, float *scores, size_t class, float value)
{
    for (size_t m = 0; m < p->members; m++) scores[m * p->classes + class] = value;
}

static void assign(const rx_ensemble *p, const struct rx_couple *couple, float *scores)
{
    size_t top[2] = {0};
    float means[2] = {SURE, SURE};
    for (size_t c = 0; c < p->classes; c++) {
        float mean = 0;
        for (size_t m = 0; m < p->members; m++) mean += scores[m * p->classes + c];
        mean /= (float)p->members;
        if (mean > means[1]) top[1] = c, means[1] = mean;
        if (mean > means[0]) top[1] = top[0], means[1] = means[0], top[0] = c, means[0] = mean;
    }
    if (means[1] > SURE) set_score(p, scores, loser_of(p, couple, top), 0);
    if (means[0] == SURE && p->vocabulary->has_negative) set_score(p, scores, 0, SURE);
}

rx_status rx_assigner_score(rx_ensemble_executors *e, float *scores, float *const *attention,
                            const rx_work *work, rx_error *err)
{
    const rx_ensemble *p = e->ensemble;
    if (!p->assigner) return rx_ensemble_score(e, scores, attention, work, err);
    coupling c = {work, &p->assigner->graph, calloc(work->count + 1, sizeof *c.couples)};
    if (!c.couples) return RX_NO_MEMORY(err, "couples");
    rx_work coupled = *work;
    coupled.fetch = fetch;
    coupled.context = &c;
    rx_status s = rx_ensemble_score(e, scores, attention, &coupled, err);
    for (size_t i = 0; s == RX_OK && i < work->count; i++)
        if (c.couples[i].coupled) assign(p, &c.couples[i], scores + i * p->width);
    free(c.couples);
    return s;
}
