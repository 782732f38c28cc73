#include "model/extract/extract.h"

#include "base/guard.h"
#include "model/extract/facts.h"
#include "model/predict/batch.h"
#include "model/predict/decide.h"
#include "shards/corpus/raw_record.h"
#include "shards/text/text.h"

#include <stdlib.h>
#include <xxhash.h>

#define RX_OPTION_OWNER rx_extract_options
const rx_option rx_extract_option_table[] = {RX_EXTRACT_OPTIONS(RX_OPTION_ROW){0}};

enum { BATCH_BYTES = 24 << 10 };

/* Of each thread, for frequent words. A thousand articles fill it, so more need no more memory. */
enum { CACHE_BYTES = 8 << 20 };

/* A pooled score is taken without the scores below this, which keeps most pairs' notes short. */
#define LEAST_POOLED 0.01F

/* A mention as facts know it. */
typedef struct {
    uint64_t identity; /* its entity, or else a hash of its name in any case */
    uint32_t entity;
    rx_word name;
} participant;

/* One thread's. */
typedef struct {
    const rx_ensemble *ensemble;
    const rx_name_matcher *matcher;
    rx_collector *collector;
    uint64_t *paired; /* shared by the threads; see rx_write_facts */
    size_t thread;
    rx_worker worker;
    rx_batch batch;
    rx_match_counts counts;

    /* The present batch's. */
    rx_passage *passages;
    size_t n_passages;
    struct origin {
        rx_passage *passage;
        const rx_match *matches; /* by mention; NULL if a model finds those */
    } * origins;                 /* by sentence */
} lane;

/* From passages to sentences */

/* A model without backward classes is shown each pair both ways. */
static void set_pairs(rx_sentence *s, rx_matches found, bool has_inverse, rx_arena *arena)
{
    s->pairs = RX_TAKE(arena, rx_pair, 2 * found.n_pairs);
    s->n_pairs = 0;
    for (const rx_pair *pair = found.pairs; pair < found.pairs + found.n_pairs; pair++) {
        s->pairs[s->n_pairs++] = *pair;
        if (!has_inverse)
            s->pairs[s->n_pairs++] = (rx_pair){.head = pair->tail, .tail = pair->head};
    }
}

static rx_sentence sentence_of(rx_word text, rx_matches found, const rx_ensemble *ensemble,
                               rx_arena *arena)
{
    rx_raw_record raw = {.arena = arena, .text = rx_copy(text, arena), .all_pairs = !found.n_pairs};
    rx_raw_record_reserve(&raw, found.n_mentions, 0);
    for (size_t i = 0, at = 0, begin = 0; i < found.n_mentions;
         at = found.mentions[i++].bytes.begin) {
        rx_span bytes = found.mentions[i].bytes;
        begin += rx_code_points(text.text + at, bytes.begin - at);
        size_t end = begin + rx_code_points(text.text + bytes.begin, bytes.end - bytes.begin);
        rx_raw_record_add_mention(
            &raw, (rx_raw_mention){.placed = true, .begin = (int64_t)begin, .end = (int64_t)end});
    }
    rx_sentence s;
    rx_raw_record_finish(&s, &raw);
    if (!s.error && found.n_pairs) set_pairs(&s, found, ensemble->vocabulary->inverse, arena);
    return s;
}

static void count_entities(uint64_t *paired, rx_matches found)
{
    for (size_t i = 0; i < found.n_mentions; i++) {
        size_t first = 0;
        while (found.mentions[first].entity != found.mentions[i].entity) first++;
        if (first == i) __atomic_fetch_add(&paired[found.mentions[i].entity], 1, __ATOMIC_RELAXED);
    }
}

static rx_status fill_batch(void *context, rx_error *err)
{
    (void)err;
    lane *l = context;
    rx_batch *batch = &l->batch;
    bool by_names = !rx_ensemble_taggers(l->ensemble);
    batch->sentences = RX_TAKE(&batch->arena, rx_sentence, l->n_passages);
    l->origins = RX_TAKE(&batch->arena, struct origin, l->n_passages);
    for (rx_passage *p = l->passages; p < l->passages + l->n_passages; p++) {
        rx_matches found = {0};
        if (by_names) found = rx_name_matcher_find(l->matcher, p->text, &l->counts, &batch->arena);
        if (by_names && !found.n_pairs) continue;
        if (l->paired) count_entities(l->paired, found);
        l->origins[batch->n_sentences] = (struct origin){p, found.mentions};
        batch->sentences[batch->n_sentences++] =
            sentence_of(p->text, found, l->ensemble, &batch->arena);
    }
    return RX_OK;
}

/* From scores to notes */

/* A name that a line break runs through gets one space there. */
static rx_word close_up(rx_word name, rx_arena *arena)
{
    char *text = RX_TAKE(arena, char, name.size);
    size_t size = 0;
    for (size_t i = 0; i < name.size; i++)
        if (!rx_is_blank(name.text[i]))
            text[size++] = name.text[i];
        else if (size && text[size - 1] != ' ')
            text[size++] = ' ';
    return rx_slice(text, size);
}

static participant *participants_of(lane *l, const rx_sentence *s, const rx_match *matches)
{
    rx_arena *arena = &l->batch.arena;
    participant *all = RX_TAKE(arena, participant, s->n_mentions);
    for (size_t i = 0; i < s->n_mentions; i++) {
        rx_word name = close_up(s->mentions[i].name, arena);
        uint32_t entity =
            matches ? matches[i].entity : rx_name_matcher_entity(l->matcher, name, arena);
        all[i] = (participant){entity, entity, name};
        if (entity == RX_NO_ID) all[i].identity = XXH3_64bits(rx_fold(name, arena).text, name.size);
    }
    return all;
}

/* `turned` says that the pair's head is the second end of its note. */
static uint32_t list_claims(rx_claim *claims, const rx_ensemble *e, const rx_answer *answer,
                            bool turned)
{
    uint32_t count = 0;
    for (size_t c = e->vocabulary->has_negative; c < e->classes; c++) {
        bool asserted = rx_asserts(e, answer, c);
        if (!asserted && !(rx_pools_sentences(e) && answer->scores[c] >= LEAST_POOLED)) continue;
        rx_label label = e->labels[c];
        claims[count++] =
            (rx_claim){label.name.id, label.reversed != turned, asserted, answer->scores[c]};
    }
    return count;
}

static rx_status note_pair(lane *l, size_t sentence, size_t index, const participant *all,
                           const rx_answer *answer, rx_error *err)
{
    const rx_sentence *s = &l->batch.sentences[sentence];
    const rx_passage *passage = l->origins[sentence].passage;
    const rx_pair *pair = &s->pairs[index];
    bool turned = all[pair->head].identity > all[pair->tail].identity;
    uint32_t ends[] = {turned ? pair->tail : pair->head, turned ? pair->head : pair->tail};
    uint64_t identities[] = {all[ends[0]].identity, all[ends[1]].identity};
    if (identities[0] == identities[1]) return RX_OK;

    rx_pair_note note = {0};
    size_t room = sizeof note + l->ensemble->classes * sizeof(rx_claim);
    for (size_t i = 0; i < 2; i++) {
        const rx_mention *m = &s->mentions[ends[i]];
        note.ends[i] = (struct rx_pair_end){m->given, all[ends[i]].entity, all[ends[i]].name.size,
                                            m->type.size};
        room += note.ends[i].name_size + m->type.size;
    }
    char *data = rx_arena_take(&l->batch.arena, room, 1, _Alignof(rx_claim));
    note.n_claims = list_claims((rx_claim *)(data + sizeof note), l->ensemble, answer, turned);
    if (!note.n_claims) return RX_OK;
    char *to = (char *)mempcpy(data, &note, sizeof note) + note.n_claims * sizeof(rx_claim);
    for (size_t i = 0; i < 2; i++) {
        to = mempcpy(to, all[ends[i]].name.text, note.ends[i].name_size);
        if (note.ends[i].type_size)
            to = mempcpy(to, s->mentions[ends[i]].type.text, note.ends[i].type_size);
    }
    uint64_t both = identities[1] <= UINT32_MAX ? identities[0] << 32 | identities[1]
                                                : XXH3_64bits(identities, sizeof identities);
    return rx_collector_add(l->collector, l->thread, passage,
                            (rx_sort_key){{both, passage->place, index}},
                            (rx_bytes){data, (size_t)(to - data)}, err);
}

static rx_status note_batch(void *context, rx_error *err)
{
    lane *l = context;
    rx_batch *batch = &l->batch;
    rx_answer answer = rx_answer_for(l->ensemble, &batch->arena);
    const float *scores = batch->scores;
    for (size_t i = 0; i < batch->n_sentences; i++) {
        const rx_sentence *s = &batch->sentences[i];
        l->origins[i].passage->problem = s->error;
        if (s->error || !s->n_pairs) continue;
        const participant *all = participants_of(l, s, l->origins[i].matches);
        rx_arena mark = batch->arena;
        for (size_t pair = 0; pair < s->n_pairs; pair++, scores += l->ensemble->width) {
            rx_decide(&answer, l->ensemble, scores, RX_SENTENCE_LEVEL);
            RX_TRY(note_pair(l, i, pair, all, &answer, err));
            rx_arena_rewind(&batch->arena, &mark);
        }
    }
    return RX_OK;
}

static rx_status visit(void *lanes, size_t thread, rx_passage *passages, size_t count,
                       rx_arena *arena, rx_error *err)
{
    (void)arena;
    lane *l = (lane *)lanes + thread;
    l->passages = passages;
    l->n_passages = count;
    rx_batch_reset(&l->batch);
    RX_TRY(rx_guard(&l->batch.arena, fill_batch, l, err));
    RX_TRY(rx_batch_compute(&l->batch, &l->worker, err));
    return rx_guard(&l->batch.arena, note_batch, l, err);
}

/* The job */

/* Fails if the models would reject every sentence, as one that reads parts of speech would. */
static rx_status try_bare_text(void *context, rx_error *err)
{
    lane *l = context;
    rx_arena *arena = &l->batch.arena;
    const rx_ensemble *taggers = rx_ensemble_taggers(l->ensemble);
    rx_match mentions[] = {{.bytes = {0, 1}}, {.bytes = {2, 3}}};
    rx_matches two = {mentions, 2, &(rx_pair){.head = 0, .tail = 1}, 1};
    rx_sentence s =
        sentence_of(rx_word_of("a b"), taggers ? (rx_matches){0} : two, l->ensemble, arena);
    RX_TRY(rx_ensemble_check(taggers ? taggers : l->ensemble, &s, arena, err));
    if (!s.error) return RX_OK;
    return RX_FAIL(err, RX_EINPUT, "the %s cannot work on plain text%s: %s",
                   l->ensemble->taggers ? "tagger" : "model", taggers ? "" : " with --names",
                   s.error);
}

rx_status rx_extract_prepare(bool *needs_knowledge, rx_document_job *job,
                             const rx_ensemble *ensemble, const rx_extract_options *options,
                             rx_error *err)
{
    bool finds = rx_ensemble_taggers(ensemble);
    *needs_knowledge = job->naming.names || options->known;
    if (!ensemble->traits.scores_pairs)
        return RX_FAIL(
            err, RX_EINPUT,
            "the model is a tagger; name a relation model, and give this one as --tagger");
    if (ensemble->taggers && job->naming.names)
        return RX_FAIL(err, RX_EINPUT, "give --tagger or --names, and not both");
    if (!finds && !*needs_knowledge)
        return RX_FAIL(err, RX_EINPUT,
                       "the model finds no entities itself; give --tagger MODEL or "
                       "--names FILE, or train one with --preset joint");
    job->naming.ignore_case |= finds;
    job->naming.common_names |= finds;
    lane l = {.ensemble = ensemble};
    rx_status s = rx_guard(&l.batch.arena, try_bare_text, &l, err);
    rx_arena_free(&l.batch.arena);
    return s;
}

/* More input gets more memory for sorting, so that the sorted runs stay few. */
static size_t sort_memory(const rx_file_list *list)
{
    enum { LEAST = 1 << 20, FOR_A_PIPE = 16 << 20, MOST = 64 << 20 };
    size_t memory = rx_max(LEAST, rx_min(MOST, list->bytes / 256));
    for (size_t i = 0; i < list->files.count; i++)
        if (list->files.at[i].is_pipe) memory = rx_max(memory, FOR_A_PIPE);
    return memory;
}

static void free_lanes(lane *lanes, size_t count)
{
    for (size_t t = 0; lanes && t < count; t++) {
        rx_worker_free(&lanes[t].worker);
        rx_arena_free(&lanes[t].batch.arena);
    }
    free(lanes);
}

static rx_status read_documents(rx_document_job *job, const rx_ensemble *ensemble,
                                rx_collector **collector, uint64_t *paired, rx_error *err)
{
    const rx_scan *scan = &job->scan;
    lane *lanes = calloc(scan->threads, sizeof *lanes);
    rx_status s = lanes && (paired || !rx_pools_sentences(ensemble))
                      ? rx_collector_create(collector, &scan->peers, scan->threads,
                                            sort_memory(&job->files), err)
                      : RX_NO_MEMORY(err, "extraction");
    for (size_t t = 0; s == RX_OK && t < scan->threads; t++) {
        lanes[t] = (lane){ensemble, &job->kb.matcher, *collector, paired, .thread = t};
        s = rx_worker_init(&lanes[t].worker, ensemble, NULL, 1, CACHE_BYTES, err);
    }
    s = rx_peers_agree(&scan->peers, s, err);
    if (s == RX_OK)
        s = rx_scan_run(scan, (rx_scan_visitor){BATCH_BYTES, visit, lanes}, &job->totals, err);
    rx_match_counts counts = {0};
    for (size_t t = 0; lanes && t < scan->threads; t++)
        rx_match_counts_add(&counts, lanes[t].counts);
    if (s == RX_OK && !rx_ensemble_taggers(ensemble)) rx_document_job_note_matches(job, &counts);
    free_lanes(lanes, scan->threads);
    return s;
}

rx_status rx_extract(rx_document_job *job, const rx_ensemble *ensemble, rx_error *err)
{
    rx_collector *collector = NULL;
    uint64_t *paired =
        rx_pools_sentences(ensemble) ? calloc(job->kb.entities, sizeof *paired) : NULL;
    rx_status s = read_documents(job, ensemble, &collector, paired, err);
    if (s == RX_OK && paired)
        rx_peers_sum(&job->scan.peers, paired, job->kb.entities * sizeof *paired);
    if (s == RX_OK)
        s = rx_write_facts(job, collector, ensemble, paired, sort_memory(&job->files), err);
    rx_collector_destroy(collector);
    free(paired);
    return s;
}
