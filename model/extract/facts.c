#include "model/extract/facts.h"

#include "base/system.h"
#include "model/predict/answers.h"
#include "shards/io/csv_writer.h"
#include "shards/text/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { MOST_EVIDENCE = 3 };

#define CSV_HEADER \
    "head,relation,tail,score,count,evidence,document,start,evidence_2,document_2,start_2," \
    "evidence_3,document_3,start_3,head_id,tail_id,head_type,tail_type"

/* A sentence that asserts a fact. */
typedef struct {
    float score;
    uint64_t start;
    struct rx_pair_end ends[2]; /* the head, then the tail */
    rx_word document, text, names[2], types[2];
    RX_ARRAY(char) bytes; /* of those words */
} evidence;

/* One label in one direction, for the present pair. */
typedef struct {
    bool is_listed;
    double weight; /* the sum of -log(1 - p) over its sentences */
    uint64_t count;
    /* The best so far, best first, and then the latest. An empty place has a negative score. */
    evidence best[MOST_EVIDENCE + 1];
    /* Of the latest sentence. It may have several pairs of mentions, and its highest claim counts.
     */
    uint64_t place;
    float highest;
} fact;

typedef struct {
    rx_document_job *job;
    rx_collector *collector;
    const rx_ensemble *ensemble;
    const uint64_t *paired;
    uint64_t *roles;           /* see rx_knowledge_roles; NULL unless the ensemble pools */
    uint32_t *relations;       /* by label: the knowledge base's, or RX_NO_ID */
    fact *facts;               /* [labels,2] */
    bool *is_symmetric;        /* by label */
    RX_ARRAY(uint32_t) listed; /* the facts that the present pair has claims to */
    rx_sorter *ranking;
    FILE *line; /* in memory */
    char *line_bytes;
    size_t line_size;
    uint64_t written, known;
} pool;

/* Writing a fact */

static rx_word id_of(const pool *p, const struct rx_pair_end *end)
{
    return end->entity == RX_NO_ID ? rx_word_of(NULL)
                                   : rx_knowledge_entity(&p->job->kb, end->entity);
}

static void write_row(const pool *p, const fact *f, rx_word relation, float score)
{
    rx_csv_writer csv = {p->line, 0};
    rx_csv_text(&csv, f->best->names[0]);
    rx_csv_text(&csv, relation);
    rx_csv_text(&csv, f->best->names[1]);
    rx_csv_score(&csv, score);
    rx_csv_count(&csv, f->count);
    for (size_t i = 0; i < MOST_EVIDENCE; i++) {
        rx_word none = rx_word_of(NULL);
        rx_csv_text(&csv, i < f->count ? f->best[i].text : none);
        rx_csv_text(&csv, i < f->count ? f->best[i].document : none);
        i < f->count ? rx_csv_count(&csv, f->best[i].start) : rx_csv_text(&csv, none);
    }
    for (size_t end = 0; end < 2; end++) rx_csv_text(&csv, id_of(p, &f->best->ends[end]));
    for (size_t end = 0; end < 2; end++) rx_csv_text(&csv, f->best->types[end]);
    rx_csv_end_row(&csv);
}

static void set_word(json_object *object, const char *key, rx_word word)
{
    if (word.size)
        json_object_object_add(object, key, json_object_new_string_len(word.text, (int)word.size));
}

static json_object *evidence_json(const evidence *e)
{
    json_object *object = json_object_new_object();
    set_word(object, "document", e->document);
    set_word(object, "text", e->text);
    rx_json_set_count(object, "start", e->start);
    for (size_t end = 0; end < 2; end++) {
        json_object *span = json_object_new_array_ext(2);
        json_object_array_add(span, json_object_new_int64(e->ends[end].span.begin));
        json_object_array_add(span, json_object_new_int64(e->ends[end].span.end));
        json_object_object_add(object, end ? "t" : "h", span);
    }
    json_object_object_add(object, "score", rx_score_json(e->score));
    return object;
}

static rx_status write_line(const pool *p, const fact *f, rx_word relation, float score,
                            rx_error *err)
{
    json_object *line = json_object_new_object(), *list = json_object_new_array_ext(MOST_EVIDENCE);
    set_word(line, "head", f->best->names[0]);
    set_word(line, "relation", relation);
    set_word(line, "tail", f->best->names[1]);
    json_object_object_add(line, "score", rx_score_json(score));
    rx_json_set_count(line, "count", f->count);
    set_word(line, "head_id", id_of(p, &f->best->ends[0]));
    set_word(line, "tail_id", id_of(p, &f->best->ends[1]));
    set_word(line, "head_type", f->best->types[0]);
    set_word(line, "tail_type", f->best->types[1]);
    for (size_t i = 0; i < rx_min(f->count, MOST_EVIDENCE); i++)
        json_object_array_add(list, evidence_json(&f->best[i]));
    json_object_object_add(line, "evidence", list);
    return rx_json_put_line(p->line, line, err);
}

/* Ranking a fact */

static bool has_fact(const rx_knowledge *kb, uint32_t head, uint32_t relation, uint32_t tail)
{
    const rx_edge *edges;
    for (size_t i = rx_knowledge_between(&edges, kb, head, tail); i--;)
        if (edges[i].relation == relation) return true;
    return false;
}

static bool is_known(const pool *p, const fact *f, size_t label)
{
    uint32_t head = f->best->ends[0].entity, tail = f->best->ends[1].entity;
    return head != RX_NO_ID && tail != RX_NO_ID &&
           (has_fact(&p->job->kb, head, p->relations[label], tail) ||
            (p->is_symmetric[label] && has_fact(&p->job->kb, tail, p->relations[label], head)));
}

/* How well a new fact fits what the knowledge base says of its entities, up to 1. */
static double fit_to_graph(const pool *p, const fact *f, size_t label)
{
    uint32_t relation = p->relations[label];
    if (relation == RX_NO_ID) return 1;
    double fit = 1;
    bool related = false;
    for (int end = 0; end < 2; end++) {
        const rx_edge *edges;
        uint32_t entity = f->best->ends[end].entity, other = f->best->ends[!end].entity;
        uint64_t role = rx_role_bit(relation, end);
        if (p->is_symmetric[label]) role |= rx_role_bit(relation, !end);
        if (p->roles[entity] && !(p->roles[entity] & role)) fit /= 2;
        related |= rx_knowledge_between(&edges, &p->job->kb, entity, other) > 0;
    }
    return related ? fit / 4 : fit;
}

/* Two names with only a space between are mostly one longer name, as "Orange County" is. */
static bool reads_as_one_name(const fact *f)
{
    for (const evidence *e = f->best; e < f->best + rx_min(f->count, MOST_EVIDENCE); e++) {
        size_t gap = rx_min(e->ends[0].span.end, e->ends[1].span.end);
        if (rx_max(e->ends[0].span.begin, e->ends[1].span.begin) != gap + 1 ||
            e->text.text[rx_byte_offset(e->text, gap)] != ' ')
            return false;
    }
    return true;
}

static rx_status rank(pool *p, size_t index, rx_error *err)
{
    const fact *f = &p->facts[index];
    const rx_ensemble *e = p->ensemble;
    rx_word relation = e->vocabulary->labels.words.at[index / 2];
    float score = f->best->score;
    double merit = score; /* ranks facts whose pooled scores round to 1 too */
    if (rx_pools_sentences(e)) {
        const struct rx_pair_end *ends = f->best->ends;
        merit = fit_to_graph(p, f, index / 2) * f->weight /
                sqrt((double)rx_min(p->paired[ends[0].entity], p->paired[ends[1].entity]));
        if (reads_as_one_name(f)) merit /= 4;
        score = (float)-expm1(-merit);
        if (e->threshold_is_users && score <= e->threshold) return RX_OK;
    }
    if (is_known(p, f, index / 2)) {
        p->known++;
        return RX_OK;
    }
    rewind(p->line);
    if (p->job->output.is_csv)
        write_row(p, f, relation, score);
    else
        RX_TRY(write_line(p, f, relation, score, err));
    if (fflush(p->line) != 0 || ferror(p->line)) return RX_NO_MEMORY(err, "a fact");
    uint64_t bits; /* which rise with a number that is not negative */
    memcpy(&bits, &merit, sizeof bits);
    rx_sort_item item = {{{~bits, ~f->count, p->written++}}, {{p->line_bytes, p->line_size}}};
    return rx_sorter_add(p->ranking, &item, err);
}

/* Pooling a pair's sentences */

static rx_word keep_word(char **to, const char *text, size_t size)
{
    *to = mempcpy(*to, text, size);
    return rx_slice(*to - size, size);
}

static rx_status keep_evidence(evidence *e, const rx_finding *finding, const rx_pair_note *note,
                               rx_claim claim, rx_error *err)
{
    RX_TRY(RX_RESERVE(e->bytes,
                      finding->data.size + finding->document.size + finding->sentence.size, err));
    char *to = e->bytes.at;
    e->score = claim.score;
    e->start = finding->start;
    e->document = keep_word(&to, finding->document.text, finding->document.size);
    e->text = keep_word(&to, finding->sentence.text, finding->sentence.size);
    const char *from =
        (const char *)finding->data.data + sizeof *note + note->n_claims * sizeof claim;
    for (size_t i = 0; i < 2; i++) {
        struct rx_pair_end end = e->ends[i != claim.head] = note->ends[i];
        e->names[i != claim.head] = keep_word(&to, from, end.name_size);
        e->types[i != claim.head] = keep_word(&to, from + end.name_size, end.type_size);
        from += end.name_size + end.type_size;
    }
    return RX_OK;
}

/* Counts the fact's latest sentence. Of two with one score, the earlier is the better evidence. */
static void end_sentence(fact *f)
{
    f->weight -= log1p(-fmin(f->highest, 1 - 1e-7));
    evidence *pending = &f->best[MOST_EVIDENCE];
    f->count += pending->score >= 0;
    for (evidence *e = pending; e > f->best && e->score > e[-1].score; e--) {
        evidence worse = e[-1];
        e[-1] = *e;
        *e = worse;
    }
    f->highest = 0;
    pending->score = -1;
}

static rx_status take_finding(pool *p, const rx_finding *finding, rx_error *err)
{
    rx_pair_note note;
    memcpy(&note, finding->data.data, sizeof note);
    for (size_t i = 0; i < note.n_claims; i++) {
        rx_claim claim;
        memcpy(&claim, (const char *)finding->data.data + sizeof note + i * sizeof claim,
               sizeof claim);
        uint32_t index = 2 * claim.label + (claim.head && !p->is_symmetric[claim.label]);
        fact *f = &p->facts[index];
        if (!f->is_listed) {
            RX_TRY(RX_PUSH(p->listed, err, index));
            f->is_listed = true;
            f->weight = f->highest = 0;
            f->count = 0;
            for (size_t j = 0; j <= MOST_EVIDENCE; j++) f->best[j].score = -1;
        } else if (f->place != finding->key.words[1]) {
            end_sentence(f);
        }
        f->place = finding->key.words[1];
        f->highest = fmaxf(f->highest, claim.score);
        if (claim.asserted && claim.score > f->best[MOST_EVIDENCE].score)
            RX_TRY(keep_evidence(&f->best[MOST_EVIDENCE], finding, &note, claim, err));
    }
    return RX_OK;
}

/* Takes the findings of the pair that *finding opens, and leaves *finding at the next. */
static rx_status take_pair(pool *p, const rx_finding **finding, rx_error *err)
{
    uint64_t pair = (*finding)->key.words[0];
    p->listed.count = 0;
    while (*finding && (*finding)->key.words[0] == pair) {
        RX_TRY(take_finding(p, *finding, err));
        RX_TRY(rx_collector_next(p->collector, finding, err));
    }
    for (size_t i = 0; i < p->listed.count; i++) {
        fact *f = &p->facts[p->listed.at[i]];
        end_sentence(f);
        f->is_listed = false;
        if (f->count) RX_TRY(rank(p, p->listed.at[i], err));
    }
    return RX_OK;
}

static rx_status pool_and_write(void *context, rx_error *err)
{
    pool *p = context;
    if (rx_pools_sentences(p->ensemble) && !(p->roles = rx_knowledge_roles(&p->job->kb)))
        return RX_NO_MEMORY(err, "the entities' roles");
    const rx_finding *finding;
    RX_TRY(rx_collector_next(p->collector, &finding, err));
    while (finding) RX_TRY(take_pair(p, &finding, err));
    FILE *out = p->job->output.stream;
    if (p->job->output.is_csv) rx_csv_begin(out, CSV_HEADER);
    for (const rx_sort_item *item; !ferror(out);) {
        RX_TRY(rx_sorter_next(p->ranking, &item, err));
        if (!item) break;
        fwrite(item->parts->data, 1, item->parts->size, out);
    }
    return rx_document_job_flush(p->job, err);
}

rx_status rx_write_facts(rx_document_job *job, rx_collector *collector, const rx_ensemble *ensemble,
                         const uint64_t *paired, size_t memory, rx_error *err)
{
    const rx_vocabulary *vocabulary = ensemble->vocabulary;
    size_t labels = vocabulary->labels.words.count;
    pool p = {job,
              collector,
              ensemble,
              paired,
              .relations = malloc(labels * sizeof(uint32_t)),
              .facts = calloc(2 * labels, sizeof(fact)),
              .is_symmetric = calloc(labels, sizeof(bool))};
    p.line = open_memstream(&p.line_bytes, &p.line_size);
    rx_status s = p.relations && p.facts && p.is_symmetric && p.line
                      ? rx_sorter_create(&p.ranking, NULL, memory, err)
                      : RX_NO_MEMORY(err, "facts");
    for (size_t i = 0; s == RX_OK && i < labels; i++) {
        rx_word label = vocabulary->labels.words.at[i];
        p.is_symmetric[i] =
            rx_table_find(&vocabulary->symmetric, label.text, label.size) != RX_NO_ID;
        p.relations[i] = RX_NO_ID;
    }
    for (uint32_t r = 0; s == RX_OK && r < job->kb.relations; r++) {
        rx_word name = rx_knowledge_relation(&job->kb, r);
        uint32_t label = rx_table_find(&vocabulary->labels, name.text, name.size);
        if (label != RX_NO_ID) p.relations[label] = r;
    }
    s = rx_peers_agree(&job->scan.peers, s, err);
    if (s == RX_OK) s = rx_collector_merge(collector, pool_and_write, &p, err);
    if (s == RX_OK && job->scan.has_notes)
        rx_note(job->kb.facts ? "Found %" PRIu64 " new facts, and left out %" PRIu64 " known ones."
                              : "Found %" PRIu64 " facts.",
                p.written, p.known);

    for (size_t i = 0; p.facts && i < 2 * labels; i++)
        for (size_t j = 0; j <= MOST_EVIDENCE; j++) free(p.facts[i].best[j].bytes.at);
    if (p.line) fclose(p.line);
    rx_sorter_destroy(p.ranking);
    free(p.line_bytes);
    free(p.listed.at);
    free(p.roles);
    free(p.relations);
    free(p.is_symmetric);
    free(p.facts);
    return s;
}
