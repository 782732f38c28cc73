#include "shards/documents/label.h"

#include "base/guard.h"
#include "base/random.h"
#include "base/system.h"
#include "shards/corpus/example_line.h"
#include "shards/documents/collector.h"
#include "shards/io/csv_writer.h"
#include "shards/text/text.h"

#include <inttypes.h>
#include <stdlib.h>

#define RX_OPTION_OWNER rx_label_options
const rx_option rx_label_option_table[] = {RX_LABEL_OPTIONS(RX_OPTION_ROW){0}};

/* Bags are sorted by their kind, which takes the top bits of their keys, and then at random. So
 * those with facts are counted before the first negative, and a sample is a run of bags. */
typedef enum { WITH_FACTS, TURNED, UNRELATED, UNDESCRIBED } bag_kind;

enum {
    KIND_SHIFT = 62,
    SORT_MEMORY = 16 << 20, /* for each thread */
    BATCH_BYTES = 64 << 10,
    FLUSHED_BYTES = 2048, /* so that a write is small enough to reach a pipe whole */
    HELD_BYTES = 2,       /* of the latest line: its closing brace or quote, and its end */
};

#define ODD_BITS 0x9E3779B97F4A7C15U

/* A finding's data: the head, and then the tail. */
typedef struct {
    uint32_t entities[2];
    rx_span bytes[2];
} example;

typedef struct {
    uint64_t sentences, bags, facts;
} relation_counts;

typedef struct {
    rx_document_job *job;
    const rx_knowledge *kb;
    const rx_label_options *options;
    uint64_t random_key;
    rx_collector *collector;
    rx_match_counts *counts; /* by thread */

    /* The first process's. */
    relation_counts *relations;
    relation_counts negative;
    uint64_t bags_with_facts, capped_bags, capped_sentences;
    FILE *lines; /* in memory; what it holds has not been written */
    char *line_bytes;
    size_t line_size;
    rx_csv_writer csv;
    rx_arena scratch;
} labeller;

/* Finding pairs */

typedef struct {
    labeller *labeller;
    size_t thread;
    rx_passage passage;
    uint64_t hash; /* of its text */
    rx_match_counts counts;
    rx_arena *arena;
} sentence_job;

/* The same for a sentence however its file spaces it or ends its lines. */
static uint64_t hash_of(rx_word sentence)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < sentence.size; i++)
        if (!rx_is_blank(sentence.text[i])) hash = (hash + (uint8_t)sentence.text[i]) * ODD_BITS;
    return hash;
}

/* A random order of the pairs. Each step can be undone, so no two pairs get one rank. */
static uint64_t rank_of(uint32_t head, uint32_t tail, uint64_t random_key)
{
    uint64_t rank = (uint64_t)head * RX_MOST_ENTITIES + tail, mask = (1ULL << KIND_SHIFT) - 1;
    for (int round = 0; round < 3; round++) {
        rank = (rank + random_key) * ODD_BITS & mask;
        rank ^= rank >> 31;
    }
    return rank;
}

static rx_status add_example(const sentence_job *job, bag_kind kind, rx_match head, rx_match tail,
                             rx_error *err)
{
    const labeller *l = job->labeller;
    if (kind != WITH_FACTS && !l->options->negatives) return RX_OK;
    uint64_t bag = (uint64_t)kind << KIND_SHIFT | rank_of(head.entity, tail.entity, l->random_key);
    rx_sort_key key = {{bag, rx_random(l->random_key, bag, job->hash), job->passage.place}};
    example e = {{head.entity, tail.entity}, {head.bytes, tail.bytes}};
    return rx_collector_add(l->collector, job->thread, &job->passage, key, (rx_bytes){&e, sizeof e},
                            err);
}

static rx_status find_pairs(void *context, rx_error *err)
{
    sentence_job *job = context;
    const labeller *l = job->labeller;
    rx_matches found =
        rx_name_matcher_find(&l->kb->matcher, job->passage.text, &job->counts, job->arena);
    if (found.n_pairs) job->hash = hash_of(job->passage.text);
    for (const rx_pair *pair = found.pairs; pair && pair < found.pairs + found.n_pairs; pair++) {
        rx_match a = found.mentions[pair->head], b = found.mentions[pair->tail];
        const rx_edge *edges;
        bool forward = rx_knowledge_between(&edges, l->kb, a.entity, b.entity);
        bool backward = rx_knowledge_between(&edges, l->kb, b.entity, a.entity);
        if (forward || backward) {
            RX_TRY(add_example(job, forward ? WITH_FACTS : TURNED, a, b, err));
            RX_TRY(add_example(job, backward ? WITH_FACTS : TURNED, b, a, err));
        } else {
            /* One direction says all there is to say, and it is the same in each sentence. */
            bool turn = (rx_random(l->random_key, a.entity ^ b.entity, UINT64_MAX) & 1) ==
                        (a.entity < b.entity);
            bool described =
                rx_knowledge_has_facts(l->kb, a.entity) && rx_knowledge_has_facts(l->kb, b.entity);
            RX_TRY(add_example(job, described ? UNRELATED : UNDESCRIBED, turn ? b : a, turn ? a : b,
                               err));
        }
    }
    return RX_OK;
}

static rx_status visit(void *context, size_t thread, rx_passage *passages, size_t count,
                       rx_arena *arena, rx_error *err)
{
    rx_arena mark = *arena;
    sentence_job job = {context, thread, .arena = arena};
    for (size_t i = 0; i < count; i++) {
        job.passage = passages[i];
        job.passage.original = job.passage.text;
        RX_TRY(rx_guard(arena, find_pairs, &job, err));
        rx_arena_rewind(arena, &mark);
    }
    rx_match_counts_add(&job.labeller->counts[thread], job.counts);
    return RX_OK;
}

/* Writing the corpus */

static example example_of(const rx_finding *finding)
{
    example e;
    memcpy(&e, finding->data.data, sizeof e);
    return e;
}

static rx_mention mention_of(const labeller *l, rx_word text, rx_span bytes, uint32_t entity,
                             rx_arena *arena)
{
    rx_word name = rx_copy(rx_slice(text.text + bytes.begin, bytes.end - bytes.begin), arena);
    uint32_t begin = (uint32_t)rx_code_points(text.text, bytes.begin);
    return (rx_mention){.given = {begin, begin + (uint32_t)rx_code_points(name.text, name.size)},
                        .name = name,
                        .entity = rx_knowledge_entity(l->kb, entity)};
}

#define CSV_HEADER \
    "id,text,head,head_id,head_start,head_end,tail,tail_id,tail_start,tail_end,relation"

/* A row for each relation. Offsets count the apostrophe that guards a text such as "=1+1". */
static void write_rows(rx_csv_writer *csv, const rx_sentence *s)
{
    for (size_t i = 0; i < rx_max(s->pairs->n_labels, 1); i++) {
        rx_csv_text(csv, s->id);
        rx_csv_text(csv, s->text);
        for (const rx_mention *m = s->mentions; m < s->mentions + 2; m++) {
            rx_csv_text(csv, m->name);
            rx_csv_text(csv, m->entity);
            rx_csv_count(csv, m->given.begin + rx_looks_like_formula(s->text));
            rx_csv_count(csv, m->given.end + rx_looks_like_formula(s->text));
        }
        rx_csv_text(csv,
                    s->pairs->n_labels ? s->pairs->labels[i].name : rx_word_of(RX_UNLISTED_LABEL));
        rx_csv_end_row(csv);
    }
}

/* Passes the lines on to the output, but for their last `held` bytes. */
static rx_status pass_on(labeller *l, size_t held, rx_error *err)
{
    if (fflush(l->lines) != 0 || ferror(l->lines)) return RX_NO_MEMORY(err, "a line of output");
    char rest[HELD_BYTES + 1];
    memcpy(rest, l->line_bytes + l->line_size - held, held);
    fwrite(l->line_bytes, 1, l->line_size - held, l->job->output.stream);
    rewind(l->lines);
    fwrite(rest, 1, held, l->lines);
    return rx_document_job_flush(l->job, err);
}

static rx_status write_example(labeller *l, const rx_finding *f, const rx_edge *facts, size_t count,
                               rx_error *err)
{
    rx_arena *arena = &l->scratch;
    rx_arena_reset(arena);
    char *text = rx_arena_text(arena, f->sentence.text, f->sentence.size);
    for (char *c = text; (c = strpbrk(c, "\t\r\n"));) *c = ' ';
    example e = example_of(f);
    rx_sentence s = {.text = rx_slice(text, f->sentence.size), .n_mentions = 2, .n_pairs = 1};
    s.id = rx_word_of(rx_arena_printf(arena, "%s:%" PRIu64, f->document.text, f->start));
    s.mentions = (rx_mention[]){mention_of(l, s.text, e.bytes[0], e.entities[0], arena),
                                mention_of(l, s.text, e.bytes[1], e.entities[1], arena)};
    s.pairs = &(rx_pair){0, 1, count, RX_TAKE(arena, rx_label, count)};
    for (size_t i = 0; i < count; i++)
        s.pairs->labels[i] = (rx_label){rx_knowledge_relation(l->kb, facts[i].relation), false};
    if (l->job->output.is_csv)
        write_rows(&l->csv, &s);
    else
        RX_TRY(rx_write_example(l->lines, &s, 0, (rx_line_style){RX_UNLISTED_LABEL, true}, err));
    return ftell(l->lines) < FLUSHED_BYTES ? RX_OK
                                           : pass_on(l, HELD_BYTES + l->job->output.is_csv, err);
}

/* Writes or passes over the bag that *f opens, and leaves *f at the next. */
static rx_status take_bag(labeller *l, const rx_finding **f, bool wanted, rx_error *err)
{
    uint64_t bag = (*f)->key.words[0];
    example e = example_of(*f);
    const rx_edge *facts;
    size_t count = rx_knowledge_between(&facts, l->kb, e.entities[0], e.entities[1]);
    uint64_t met = 0;
    while (*f && (*f)->key.words[0] == bag) {
        if (wanted && met++ < l->options->max_bag) RX_TRY(write_example(l, *f, facts, count, err));
        RX_TRY(rx_collector_next(l->collector, f, err));
    }
    uint64_t kept = rx_min(met, l->options->max_bag);
    l->bags_with_facts += count > 0;
    l->negative.bags += wanted && !count;
    l->negative.sentences += count ? 0 : kept;
    l->capped_bags += met > kept;
    l->capped_sentences += met - kept;
    for (size_t i = 0; i < count; i++) {
        l->relations[facts[i].relation].bags++;
        l->relations[facts[i].relation].sentences += kept;
    }
    return RX_OK;
}

static rx_status write_bags(void *context, rx_error *err)
{
    labeller *l = context;
    if (l->job->output.is_csv) l->csv = rx_csv_begin(l->lines, CSV_HEADER);
    const rx_finding *f;
    RX_TRY(rx_collector_next(l->collector, &f, err));
    while (f) {
        bag_kind kind = f->key.words[0] >> KIND_SHIFT;
        uint64_t allowed = (uint64_t)(l->options->negatives * (double)l->bags_with_facts + 0.5);
        if (kind != WITH_FACTS && l->negative.bags >= allowed) break;
        RX_TRY(take_bag(l, &f, kind != TURNED || l->negative.bags < allowed / 2, err));
    }
    return l->bags_with_facts ? pass_on(l, 0, err) : RX_OK;
}

static rx_status write_corpus(void *context, rx_error *err)
{
    labeller *l = context;
    l->relations = calloc(l->kb->relations, sizeof *l->relations);
    l->lines = open_memstream(&l->line_bytes, &l->line_size);
    if (!l->relations || !l->lines) return RX_NO_MEMORY(err, "the corpus");
    return rx_guard(&l->scratch, write_bags, l, err);
}

/* The summary */

static void note_row(const char *name, relation_counts c)
{
    rx_note("%10" PRIu64 " %9" PRIu64 " %10" PRIu64 " %6.1f%%  %s", c.sentences, c.bags, c.facts,
            100.0 * (double)c.bags / (double)c.facts, name);
}

static void summarise(const labeller *l)
{
    const rx_knowledge *kb = l->kb;
    const rx_edge *edges = kb->arrays[RX_EDGES].data;
    for (size_t i = 0; i < kb->facts; i++) l->relations[edges[i].relation].facts++;
    rx_note("\n sentences      bags      facts   found  relation");
    uint64_t found = 0, relations = 0;
    for (uint32_t r = 0; r < kb->relations; r++) {
        if (l->relations[r].bags) note_row(rx_knowledge_relation(kb, r).text, l->relations[r]);
        found += l->relations[r].bags;
        relations += l->relations[r].bags > 0;
    }
    rx_note("%10" PRIu64 " %9" PRIu64 "%21s" RX_UNLISTED_LABEL "\n", l->negative.sentences,
            l->negative.bags, "");
    if (l->capped_bags)
        rx_note("Bags cut to --max-bag %zu: %" PRIu64 ", which left out %" PRIu64 " sentences.",
                l->options->max_bag, l->capped_bags, l->capped_sentences);
    rx_note("Found %" PRIu64 " of the graph's %zu facts (%.2f%%), in %" PRIu64
            " of its %zu relations.",
            found, kb->facts, 100.0 * (double)found / (double)kb->facts, relations, kb->relations);
}

static rx_status run(labeller *l, rx_error *err)
{
    const rx_scan *scan = &l->job->scan;
    rx_status s = l->counts ? rx_collector_create(&l->collector, &scan->peers, scan->threads,
                                                  SORT_MEMORY, err)
                            : RX_NO_MEMORY(err, "counts");
    RX_TRY(rx_peers_agree(&scan->peers, s, err));
    RX_TRY(rx_scan_run(scan, (rx_scan_visitor){BATCH_BYTES, visit, l}, &l->job->totals, err));
    for (size_t t = 1; t < scan->threads; t++) rx_match_counts_add(l->counts, l->counts[t]);
    rx_document_job_note_matches(l->job, l->counts);
    RX_TRY(rx_collector_merge(l->collector, write_corpus, l, err));
    if (l->bags_with_facts && scan->has_notes) summarise(l);
    if (!l->bags_with_facts && !scan->peers.process)
        s = RX_FAIL(
            err, RX_EINPUT, "no sentence names both entities of a fact of %s%s",
            l->options->triples,
            l->counts->mentions ? "" : "; if its entities are ids, give their names with --names");
    return rx_peers_agree(&scan->peers, s, err);
}

rx_status rx_label_documents(rx_document_job *job, const rx_label_options *options, rx_error *err)
{
    labeller l = {job, &job->kb, options, rx_random(options->seed, RX_RANDOM_NEGATIVES, 0),
                  .counts = calloc(job->scan.threads, sizeof(rx_match_counts))};
    rx_status s = run(&l, err);
    rx_collector_destroy(l.collector);
    if (l.lines) fclose(l.lines);
    free(l.line_bytes);
    free(l.relations);
    free(l.counts);
    rx_arena_free(&l.scratch);
    return s;
}
