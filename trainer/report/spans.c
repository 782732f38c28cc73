/* A tagger's part of a report. Its questions are sentences, and what it is right or wrong about are
 * their typed spans. */
#include "model/predict/batch.h"
#include "model/predict/tagging.h"
#include "trainer/report/sections.h"

#include <stdlib.h>
#include <xxhash.h>

enum { CACHE_BYTES = 96 << 20 };

typedef enum { CONFUSED, MISPLACED, SPURIOUS, MISSED, KINDS } error_kind;

static const char *const kind_names[KINDS] = {"confused", "misplaced", "spurious", "missed"};

typedef struct {
    rx_eval_set *eval_set;
    const rx_ensemble *ensemble;
    RX_ARRAY(rx_answer) answers;
    json_object *confusions, *errors[KINDS];
    size_t counts[KINDS];
} grader;

static void add_side(json_object *row, const char *labels, const char *span,
                     const rx_ensemble *ensemble, const rx_mention *m)
{
    json_object *list = rx_add_list(row, labels);
    if (m) rx_add_label(list, (rx_label){rx_word_of(rx_taggers_type(ensemble, m)), false});
    rx_add_span(row, span, m ? m->tokens : (rx_span){0, 0});
}

/* Either mention may be NULL. The gold one is shown as `h`, and the found one as `t`. */
static void add_error(grader *g, error_kind kind, const rx_sentence *s, const rx_mention *gold,
                      const rx_mention *found)
{
    const char *said = kind == MISPLACED ? "(wrong span)"
                       : found           ? rx_taggers_type(g->ensemble, found)
                                         : "(none)";
    rx_count_confusion(g->confusions, gold ? rx_taggers_type(g->ensemble, gold) : "(none)", said);
    if (s->error || g->counts[kind]++ >= RX_MOST_ERRORS) return;
    json_object *row = rx_add_row(rx_json_get(g->errors[kind], "surest", json_type_array));
    rx_add_sentence(row, s, false);
    add_side(row, "gold", "h", g->ensemble, gold);
    add_side(row, "predicted", "t", g->ensemble, found);
}

/* The sentence's mention with this span, or else the first that overlaps it, or NULL. */
static const rx_mention *nearest(const rx_sentence *s, rx_span span)
{
    const rx_mention *first = NULL;
    for (const rx_mention *m = s->mentions; m < s->mentions + s->n_mentions; m++) {
        if (m->tokens.begin == span.begin && m->tokens.end == span.end) return m;
        if (!first && m->tokens.begin < span.end && span.begin < m->tokens.end) first = m;
    }
    return first;
}

static rx_outcome compare(grader *g, const rx_sentence *gold, const rx_sentence *found)
{
    uint32_t hits = 0, misses = 0;
    for (const rx_mention *m = gold->mentions; m < gold->mentions + gold->n_mentions; m++) {
        const char *type = rx_taggers_type(g->ensemble, m);
        if (rx_taggers_match(g->ensemble, m, found) != RX_NO_ID) {
            rx_count_confusion(g->confusions, type, type);
            continue;
        }
        const rx_mention *near = nearest(found, m->tokens);
        bool in_place = near && memcmp(&near->tokens, &m->tokens, sizeof m->tokens) == 0;
        add_error(g, in_place ? CONFUSED : near ? MISPLACED : MISSED, gold, m, near);
        misses++;
    }
    for (const rx_mention *m = found->mentions; m < found->mentions + found->n_mentions; m++) {
        hits += rx_taggers_match(g->ensemble, m, gold) != RX_NO_ID;
        if (!nearest(gold, m->tokens)) add_error(g, SPURIOUS, gold, NULL, m);
    }
    return (rx_outcome){hits + misses, (uint32_t)found->n_mentions, hits};
}

static uint64_t hash_of(const rx_sentence *s)
{
    uint64_t text = 0;
    for (size_t t = 0; t < s->n_tokens; t++)
        text = XXH3_64bits_withSeed(s->tokens[t].text, s->tokens[t].size, text);
    uint64_t hash = text;
    for (const rx_mention *m = s->mentions; m < s->mentions + s->n_mentions; m++)
        hash += XXH3_64bits_withSeed(m->type.text, m->type.size,
                                     XXH3_64bits_withSeed(&m->tokens, sizeof m->tokens, text));
    return hash;
}

static rx_status grade(grader *g, const rx_sentence *gold, const rx_sentence *found, rx_error *err)
{
    rx_question q = {.examples = !gold->error, .hash = hash_of(gold)};
    q.traits[RX_LENGTH] = (uint32_t)gold->n_tokens;
    q.traits[RX_ENTITIES] = (uint32_t)gold->n_mentions;
    g->eval_set->fingerprint += q.hash;
    RX_TRY(RX_PUSH(g->eval_set->questions, err, q));
    rx_answer answer = {.outcome = compare(g, gold, found)};
    return RX_PUSH(g->answers, err, answer);
}

static rx_status miss(void *context, const rx_sentence *gold, rx_error *err)
{
    return grade(context, gold, &(rx_sentence){0}, err);
}

static rx_status grade_all(grader *g, rx_worker *worker, rx_batch *batch, rx_error *err)
{
    const rx_eval_set *e = g->eval_set;
    for (size_t f = 0; f < rx_dataset_about(e->data)->splits[e->split].n_frames; f++) {
        RX_TRY(rx_batch_compute_frame(batch, worker, e->data, e->split, f, err));
        for (size_t i = 0; i < batch->n_sentences; i++)
            RX_TRY(grade(g, &batch->given[i], &batch->sentences[i], err));
    }
    return rx_dataset_rejected(e->data, e->split, miss, g, err);
}

rx_status rx_report_spans(json_object *run, rx_eval_set *eval_set, rx_predictions *predictions,
                          rx_error *err)
{
    grader g = {eval_set, predictions->ensemble, .confusions = rx_add_object(run, "confusions")};
    json_object *errors = rx_add_object(run, "errors");
    for (error_kind kind = 0; kind < KINDS; kind++)
        rx_add_list(g.errors[kind] = rx_add_object(errors, kind_names[kind]), "surest");
    rx_worker worker = {0};
    rx_batch batch = {0};
    rx_status s = rx_worker_init(&worker, g.ensemble, predictions->threads, CACHE_BYTES, err);
    if (s == RX_OK) s = grade_all(&g, &worker, &batch, err);
    rx_worker_free(&worker);
    rx_arena_free(&batch.arena);
    predictions->answers = g.answers.at;
    RX_TRY(s);
    for (error_kind kind = 0; kind < KINDS; kind++)
        rx_json_set_count(g.errors[kind], "count", g.counts[kind]);
    json_object *robustness = rx_add_object(run, "robustness");
    rx_add_bins(robustness, predictions, RX_LENGTH);
    rx_add_bins(robustness, predictions, RX_ENTITIES);
    return RX_OK;
}
