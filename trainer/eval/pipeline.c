/* Ranks may meet different labels, so a product is a run of strings: a byte of flags, then a name.
 */
#include "trainer/eval/pipeline.h"

#include "model/predict/tagging.h"
#include "trainer/eval/matcher.h"

#include <stdlib.h>

enum { GOLD = 1, FOUND = 2, RELATION = 4, SENTENCE = 8, REJECTION = 16 };
enum { CACHE_BYTES = 24 << 20 }; /* for each thread */

rx_status rx_pipeline_matcher_init(rx_pipeline_matcher *t, const rx_ensemble *ensemble,
                                   const char *negative, rx_error *err)
{
    *t = (rx_pipeline_matcher){.ensemble = ensemble, .negative = negative};
    RX_TRY(rx_scorer_create(&t->scorers[0], NULL, err));
    return rx_scorer_create(&t->scorers[1], NULL, err);
}

static void note(FILE *out, int flags, const char *name)
{
    fprintf(out, "%c%s%c", flags, name, 0);
}

/* For each gold mention, the found one that is the same, or RX_NO_ID. */
static void grade_mentions(FILE *out, uint32_t *match, const rx_ensemble *taggers,
                           const rx_sentence *gold, const rx_sentence *found)
{
    bool right[RX_MOST_MENTIONS] = {0};
    for (size_t g = 0; g < gold->n_mentions; g++) {
        const rx_mention *m = &gold->mentions[g];
        uint32_t same = rx_taggers_match(taggers, m, found);
        if (same == RX_NO_ID)
            note(out, GOLD, rx_taggers_type(taggers, m));
        else
            right[same] = true;
        if (g < RX_MOST_MENTIONS) match[g] = same;
    }
    for (size_t f = 0; f < found->n_mentions; f++)
        note(out, right[f] ? GOLD | FOUND : FOUND, rx_taggers_type(taggers, &found->mentions[f]));
}

/* Which of the found pairs would have this label from head to tail, or SIZE_MAX.
 * model/predict/batch.c has their order. */
static size_t pair_of(rx_label *label, size_t head, size_t tail, size_t mentions, bool inverse)
{
    size_t first = rx_min(head, tail), second = rx_max(head, tail);
    if (first == second || second >= mentions) return SIZE_MAX;
    bool backwards = label->reversed != (head > tail);
    label->reversed = backwards && inverse;
    size_t pair = first * (2 * mentions - first - 1) / 2 + second - first - 1;
    return backwards && !inverse ? pair + mentions * (mentions - 1) / 2 : pair;
}

/* Notes the gold relations as hits or misses. `answers` has each found pair's class, and loses
 * those that hit. */
static void grade_gold(FILE *out, const rx_pipeline_matcher *t, const rx_sentence *gold,
                       const uint32_t *match, size_t mentions, uint32_t *answers)
{
    for (const rx_pair *p = gold->pairs; p < gold->pairs + gold->n_pairs; p++)
        for (size_t i = 0; i < p->n_labels; i++) {
            rx_label label = p->labels[i];
            if (rx_means_negative(t->ensemble, t->negative, label.name)) continue;
            size_t pair = mentions ? pair_of(&label, match[p->head], match[p->tail], mentions,
                                             t->ensemble->vocabulary->inverse)
                                   : SIZE_MAX;
            const rx_label *said = pair != SIZE_MAX && answers[pair] != RX_NO_ID
                                       ? &t->ensemble->labels[answers[pair]]
                                       : NULL;
            bool hit =
                said && rx_word_equal(said->name, label.name) && said->reversed == label.reversed;
            note(out, RELATION | GOLD | (hit ? FOUND : 0), label.name.text);
            if (hit) answers[pair] = RX_NO_ID;
        }
}

static rx_status grade(FILE *out, const void *matcher, rx_batch *batch, rx_error *err)
{
    const rx_pipeline_matcher *t = matcher;
    const rx_ensemble *p = t->ensemble;
    uint32_t match[RX_MOST_MENTIONS],
        *answers = RX_TAKE(&batch->arena, uint32_t, batch->n_examples);
    if (!answers) return RX_NO_MEMORY(err, "scores");
    for (size_t e = 0; e < batch->n_examples; e++)
        answers[e] = (uint32_t)rx_ensemble_best(p, batch->scores + e * p->width, RX_SENTENCE_LEVEL);
    for (size_t i = 0; i < batch->n_sentences; i++) {
        const rx_sentence *gold = &batch->given[i], *found = &batch->sentences[i];
        note(out, SENTENCE, "");
        if (found->error) fprintf(out, "%c%zu: %s%c", REJECTION, gold->line, found->error, 0);
        if (p->taggers && !gold->error && !gold->labelled)
            return RX_FAIL(err, RX_EINPUT, "line %zu: the record has no relation to score against",
                           gold->line);
        grade_mentions(out, match, rx_ensemble_taggers(p), gold, found);
        if (!p->taggers) continue;
        grade_gold(out, t, gold, match, found->error ? 0 : found->n_mentions, answers);
        for (size_t pair = 0; !found->error && pair < found->n_pairs; pair++, answers++)
            if (*answers != RX_NO_ID && *answers >= p->vocabulary->has_negative)
                note(out, RELATION | FOUND, p->labels[*answers].name.text);
    }
    return RX_OK;
}

rx_status rx_pipeline_grade(const void *matcher, rx_batch *batch, rx_error *err)
{
    return rx_batch_print(batch, grade, matcher, err);
}

rx_status rx_pipeline_matcher_add(rx_pipeline_matcher *t, rx_bytes product, rx_error *err)
{
    for (size_t at = 0; at < product.size;) {
        const char *entry = (const char *)product.data + at;
        rx_label label = {rx_word_of(entry + 1), false};
        at += label.name.size + 2;
        t->sentences += *entry == SENTENCE;
        if (*entry == REJECTION && !*t->first_rejected.cause)
            rx_error_set(&t->first_rejected, NULL, 0, "%s", label.name.text);
        if (*entry & (GOLD | FOUND))
            RX_TRY(rx_scorer_add_example(t->scorers[(*entry & RELATION) != 0], &label,
                                         (*entry & GOLD) != 0, &label, (*entry & FOUND) != 0, err));
    }
    return RX_OK;
}

/* With spans in question there is no fixed set of examples, and so no accuracy. */
static rx_status scores_of(json_object **out, const rx_pipeline_matcher *t, bool relations,
                           rx_error *err)
{
    RX_TRY(rx_scorer_sentence_scores(t->scorers[relations], out, err));
    json_object_object_del(*out, "unanswered");
    json_object_object_add(*out, "accuracy", NULL);
    rx_json_set_count(*out, "examples", t->sentences);
    return RX_OK;
}

rx_status rx_pipeline_matcher_finish(rx_pipeline_matcher *t, rx_verdict *verdict, rx_error *err)
{
    verdict->threshold = t->ensemble->threshold;
    RX_TRY(scores_of(&verdict->scores, t, t->ensemble->taggers != NULL, err));
    if (!t->ensemble->taggers) return RX_OK;
    json_object *entities;
    RX_TRY(scores_of(&entities, t, false, err));
    json_object_object_add(verdict->scores, "entities", entities);
    return RX_OK;
}

void rx_pipeline_matcher_free(rx_pipeline_matcher *t)
{
    rx_scorer_destroy(t->scorers[0]);
    rx_scorer_destroy(t->scorers[1]);
}

typedef struct {
    rx_pipeline_matcher matcher;
    rx_worker worker;
    rx_batch batch;
    RX_ARRAY(char) products;
    RX_ARRAY(size_t) sizes;
} evaluator;

static rx_status grade_frame(evaluator *e, const rx_dataset *data, rx_split split, size_t index,
                             rx_error *err)
{
    RX_TRY(rx_batch_compute_frame(&e->batch, &e->worker, data, split, index, err));
    return rx_pipeline_grade(&e->matcher, &e->batch, err);
}

static rx_status miss(void *context, const rx_sentence *sentence, rx_error *err)
{
    evaluator *e = context;
    rx_batch_reset(&e->batch);
    e->batch.given = sentence;
    e->batch.sentences = &(rx_sentence){.error = sentence->error};
    e->batch.n_sentences = 1;
    RX_TRY(rx_pipeline_grade(&e->matcher, &e->batch, err));
    return rx_pipeline_matcher_add(&e->matcher, e->batch.product, err);
}

/* Collective: brings each rank's product to the first, which counts them. */
static rx_status gather(evaluator *e, rx_group *group, rx_error *err)
{
    size_t total = 0, mine = 0, rank = rx_group_rank(group);
    rx_group_counts(group, e->sizes.at, e->batch.product.size);
    for (size_t r = 0; r < rx_group_size(group); total += e->sizes.at[r++])
        if (r == rank) mine = total;
    RX_TRY(rx_group_agree(group, RX_RESERVE(e->products, total, err), err));
    if (e->batch.product.size)
        memcpy(e->products.at + mine, e->batch.product.data, e->batch.product.size);
    rx_group_collect(group, e->products.at, e->sizes.at, 1);
    return rank ? RX_OK
                : rx_pipeline_matcher_add(&e->matcher, (rx_bytes){e->products.at, total}, err);
}

rx_status rx_pipeline_evaluate(rx_verdict *verdict, const rx_ensemble *ensemble, size_t threads,
                               const rx_dataset *data, rx_split split, rx_group *group,
                               rx_error *err)
{
    const rx_dataset_info *info = rx_dataset_about(data);
    size_t frames = info->splits[split].n_frames, ranks = rx_group_size(group),
           rank = rx_group_rank(group);
    evaluator e = {.worker.tick = rx_group_beat};
    rx_status s = rx_pipeline_matcher_init(&e.matcher, ensemble, rx_dataset_negative(data), err);
    if (s == RX_OK) s = rx_worker_init(&e.worker, ensemble, threads, threads * CACHE_BYTES, err);
    if (s == RX_OK) s = RX_RESERVE(e.sizes, ranks, err);
    for (size_t first = 0; first < frames; first += ranks) {
        rx_batch_reset(&e.batch);
        if (s == RX_OK && first + rank < frames)
            s = grade_frame(&e, data, split, first + rank, err);
        if ((s = rx_group_agree(group, s, err)) != RX_OK) break;
        s = gather(&e, group, err);
    }
    if (s == RX_OK && !rank) s = rx_dataset_rejected(data, split, miss, &e, err);
    if (s == RX_OK && !rank) s = rx_pipeline_matcher_finish(&e.matcher, verdict, err);
    rx_pipeline_matcher_free(&e.matcher);
    rx_worker_free(&e.worker);
    rx_arena_free(&e.batch.arena);
    free(e.products.at);
    free(e.sizes.at);
    return rx_group_agree(group, s, err);
}
