/* A report's part on found entities. Its questions are sentences. A tagger is right or wrong about
 * their typed mentions, and any other model about their strict facts. */
#include "model/predict/stream.h"
#include "trainer/eval/matcher.h"
#include "trainer/report/sections.h"

#include <stdlib.h>
#include <xxhash.h>

typedef enum { CONFUSED, SPURIOUS, MISSED, MISPLACED, WRONG_ENTITY, MISSED_ENTITY, KINDS } kind;

static const char *const kind_names[KINDS] = {"confused",  "spurious",     "missed",
                                              "misplaced", "wrong_entity", "missed_entity"};

typedef struct {
    rx_eval_set *eval_set;
    rx_ranking *ranking;
    bool of_relations;
    RX_ARRAY(rx_marked) marks;
    json_object *confusions, *errors;
    uint64_t facts;

    /* The sentence in hand. */
    const rx_sentence *gold, *found;
    const rx_matched *matched;
} grader;

static rx_span span_of(const grader *g, uint32_t mention)
{
    size_t golds = g->gold->n_mentions;
    return (mention < golds ? g->gold->mentions[mention] : g->found->mentions[mention - golds])
        .given;
}

/* Counts an error, and keeps it if it is among the surest of its kind. Either fact may be NULL. A
 * relation shows its head and tail; of mentions, the gold one is `h` and the found one `t`. */
static void add_error(grader *g, kind k, const rx_fact *gold, const rx_fact *said)
{
    json_object *group = rx_json_get(g->errors, kind_names[k], json_type_object);
    json_object *surest = rx_json_get(group, "surest", json_type_array);
    json_object_int_inc(rx_json_get(group, "count", json_type_int), 1);
    const rx_fact *shown = said ? said : gold;
    double score = said ? said->score : 1 - gold->score;
    size_t at = json_object_array_length(surest);
    while (at && rx_json_get_real(json_object_array_get_idx(surest, at - 1), "score") < score) at--;
    if (g->gold->error || at >= RX_MOST_ERRORS) return;

    json_object *row = json_object_new_object();
    rx_json_set_real(row, "score", score);
    rx_add_sentence(row, g->gold, g->gold->text.text != NULL);
    for (int i = 0; i < 2; i++) {
        const rx_fact *fact = i ? said : gold;
        json_object *labels = rx_add_list(row, i ? "predicted" : "gold");
        if (fact)
            rx_add_label(labels,
                         (rx_label){fact->label, fact->head != shown->head && g->of_relations});
        rx_add_span(row, i ? "t" : "h",
                    g->of_relations ? span_of(g, i ? shown->tail : shown->head)
                    : fact          ? span_of(g, fact->head)
                                    : (rx_span){0, 0});
    }
    for (size_t i = rx_min(json_object_array_length(surest), RX_MOST_ERRORS - 1); i > at; i--)
        json_object_array_put_idx(surest, i,
                                  json_object_get(json_object_array_get_idx(surest, i - 1)));
    json_object_array_put_idx(surest, at, row);
}

/* The gold mention, or else the found one, with this one's span, or the first that overlaps it. */
static const rx_fact *nearest_mention(const grader *g, const rx_fact *mention, bool gold,
                                      bool *in_place)
{
    rx_span span = span_of(g, mention->head);
    const rx_fact *first = NULL;
    for (size_t i = 0; i < g->matched->mentions.count; i++) {
        const rx_fact *m = &g->matched->mentions.at[i];
        rx_span other = span_of(g, m->head);
        if (!(gold ? m->gold : m->asserted)) continue;
        if ((*in_place = other.begin == span.begin && other.end == span.end)) return m;
        if (!first && other.begin < span.end && span.begin < other.end) first = m;
    }
    return first;
}

static void grade_mention(grader *g, const rx_fact *m)
{
    bool in_place = false;
    const rx_fact *near = nearest_mention(g, m, !m->gold, &in_place);
    if (m->gold) {
        rx_count_confusion(g->confusions, m->label.text,
                           in_place ? near->label.text
                           : near   ? "(wrong span)"
                                    : "(none)");
        add_error(g, in_place ? CONFUSED : near ? MISPLACED : MISSED, m, near);
    } else if (!near) {
        rx_count_confusion(g->confusions, "(none)", m->label.text);
        add_error(g, SPURIOUS, NULL, m);
    }
}

/* Whether a fact's two mentions are both gold and found. */
static bool has_right_entities(const grader *g, const rx_fact *fact)
{
    int right = 0;
    for (size_t i = 0; i < g->matched->mentions.count; i++) {
        const rx_fact *m = &g->matched->mentions.at[i];
        if (m->gold && m->asserted) right += (m->head == fact->head) + (m->head == fact->tail);
    }
    return right == 2;
}

/* Between the same two mentions, a fact that is wrong the other way: missed, or else false. */
static const rx_fact *rival_of(const grader *g, const rx_fact *fact)
{
    for (size_t i = 0; i < g->matched->strict.count; i++) {
        const rx_fact *f = &g->matched->strict.at[i];
        if (f->gold == fact->asserted && f->asserted == fact->gold &&
            ((f->head == fact->head && f->tail == fact->tail) ||
             (f->head == fact->tail && f->tail == fact->head)))
            return f;
    }
    return NULL;
}

static void grade_relation(grader *g, const rx_fact *f)
{
    bool entities = has_right_entities(g, f);
    const rx_fact *rival = entities ? rival_of(g, f) : NULL;
    if (!f->gold) {
        if (!rival) rx_count_confusion(g->confusions, "(none)", f->label.text);
        add_error(g, rival ? CONFUSED : entities ? SPURIOUS : WRONG_ENTITY, rival, f);
        return;
    }
    const char *said = !entities                               ? "(entity missed)"
                       : !rival                                ? "(none)"
                       : rx_word_equal(rival->label, f->label) ? "(wrong direction)"
                                                               : rival->label.text;
    rx_count_confusion(g->confusions, f->label.text, said);
    add_error(g, entities ? MISSED : MISSED_ENTITY, f, NULL);
}

/* Of the tokens and the gold facts, whatever their order. */
static uint64_t hash_of(const grader *g)
{
    const rx_sentence *s = g->gold;
    uint64_t text = rx_hash_tokens(s), hash = text;
    for (size_t m = 0; m < s->n_mentions; m++)
        hash += XXH3_64bits_withSeed(&s->mentions[m].tokens, sizeof(rx_span), text);
    for (size_t m = 0; !g->of_relations && m < s->n_mentions; m++)
        hash += XXH3_64bits_withSeed(s->mentions[m].type.text, s->mentions[m].type.size, text + m);
    for (size_t p = 0; g->of_relations && p < s->n_pairs; p++)
        for (size_t l = 0; l < s->pairs[p].n_labels; l++) {
            rx_label label = s->pairs[p].labels[l];
            hash += XXH3_64bits_withSeed(label.name.text, label.name.size,
                                         text + rx_directed((uint32_t)p, label.reversed));
        }
    return hash;
}

static rx_status grade(void *context, const rx_sentence *gold, const rx_sentence *found,
                       const rx_matched *matched, rx_error *err)
{
    grader *g = context;
    g->gold = gold, g->found = found, g->matched = matched;
    rx_facts facts = g->of_relations ? matched->strict : matched->mentions;
    rx_outcome outcome = {0};
    for (const rx_fact *f = facts.at; f < facts.at + facts.count; f++) {
        outcome.gold += f->gold;
        outcome.predicted += f->asserted;
        outcome.correct += f->gold && f->asserted;
        if (f->gold && f->asserted) rx_count_confusion(g->confusions, f->label.text, f->label.text);
        if (f->gold != f->asserted) (g->of_relations ? grade_relation : grade_mention)(g, f);
        if (g->of_relations && f->score > 0)
            RX_TRY(RX_PUSH(*g->ranking, err,
                           (rx_ranked){(uint32_t)g->marks.count, f->gold, f->score}));
    }
    rx_question q = {.examples = !gold->error, .hash = hash_of(g)};
    q.traits[RX_LENGTH] = (uint32_t)gold->n_tokens;
    q.traits[RX_ENTITIES] = (uint32_t)gold->n_mentions;
    g->facts += outcome.gold;
    g->eval_set->fingerprint += q.hash;
    RX_TRY(RX_PUSH(g->eval_set->questions, err, q));
    return RX_PUSH(g->marks, err, (rx_marked){.outcome = outcome});
}

static rx_status score_split(json_object **scores, const rx_ensemble *ensemble,
                             const rx_dataset *data, rx_split split, size_t threads, grader *g,
                             rx_error *err)
{
    rx_matcher *matcher;
    RX_TRY(rx_matcher_create(&matcher, ensemble, ensemble->traits.level, data, NULL, err));
    if (g) rx_matcher_observe(matcher, grade, g);
    rx_stream_options options = {threads, .with_words = g != NULL};
    rx_status s = rx_stream_split(ensemble, &options, data, split,
                                  &(rx_sink){rx_matcher_take, .context = matcher}, err);
    if (s == RX_OK) s = rx_matcher_finish_split(matcher, scores, split, err);
    rx_matcher_destroy(matcher);
    return s;
}

rx_status rx_report_rescore(json_object *result, const rx_ensemble *ensemble,
                            const rx_dataset *data, size_t threads, rx_error *err)
{
    for (rx_split split = RX_DEV; split < RX_SPLITS; split++) {
        json_object *scores = NULL;
        if (rx_dataset_about(data)->splits[split].n_frames)
            RX_TRY(score_split(&scores, ensemble, data, split, threads, NULL, err));
        json_object_object_add(result, rx_split_names[split], scores);
    }
    return RX_OK;
}

static int best_first(const void *left, const void *right)
{
    const rx_ranked *a = left, *b = right;
    if (a->score != b->score) return a->score > b->score ? -1 : 1;
    return a->question != b->question ? (a->question > b->question) - (a->question < b->question)
                                      : (int)a->hit - (int)b->hit;
}

rx_status rx_report_found(json_object *run, rx_eval_set *eval_set, rx_predictions *predictions,
                          rx_ranking *ranking, rx_error *err)
{
    const rx_ensemble *ensemble = predictions->ensemble;
    grader g = {eval_set, ranking, ensemble->traits.scores_pairs,
                .confusions = rx_add_object(run, "confusions"), rx_add_object(run, "errors")};
    for (kind k = 0; k < KINDS; k++) {
        if (g.of_relations ? k == MISPLACED : k > MISPLACED) continue;
        json_object *group = rx_add_object(g.errors, kind_names[k]);
        rx_json_set_count(group, "count", 0);
        rx_add_list(group, "surest");
    }
    json_object *scores = NULL;
    rx_status s = score_split(&scores, ensemble, eval_set->data, eval_set->split,
                              predictions->threads, &g, err);
    json_object_put(scores);
    predictions->marks = g.marks.at;
    RX_TRY(s);
    json_object *robustness = rx_add_object(run, "robustness");
    rx_add_bins(robustness, predictions, RX_LENGTH);
    rx_add_bins(robustness, predictions, RX_ENTITIES);
    if (ranking->count) qsort(ranking->at, ranking->count, sizeof *ranking->at, best_first);
    if (g.of_relations) rx_add_curve(rx_add_list(run, "curve"), ranking, g.facts);
    return RX_OK;
}
