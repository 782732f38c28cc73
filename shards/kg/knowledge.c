#include "shards/kg/knowledge.h"

#include "base/guard.h"
#include "shards/kg/ntriples.h"
#include "shards/kg/openke.h"
#include "shards/text/text.h"

#include <stdlib.h>

#define RX_OPTION_OWNER rx_name_options
const rx_option rx_name_option_table[] = {RX_NAME_OPTIONS(RX_OPTION_ROW){0}};

typedef struct {
    const rx_name_options *options;
    rx_triples triples;
    rx_name_builder builder;
    size_t names;      /* taken so far */
    size_t with_facts; /* entities below this came with the triples */
    bool names_some;   /* one of those has a name */
    rx_word latest;    /* the entity that was named last */
    rx_arena scratch;
} loading;

/* Reading */

static rx_status take_name(void *context, rx_word id, rx_word name, rx_arena *arena, rx_error *err)
{
    loading *l = context;
    rx_table *entities = &l->triples.entities;
    if (!rx_word_equal(id, l->latest)) {
        uint32_t entity;
        RX_TRY(rx_table_add(entities, &entity, id.text, id.size, err));
        l->latest = entities->words.at[entity];
    }
    l->names++;
    l->names_some |= l->latest.id < l->with_facts;
    return rx_name_builder_add(&l->builder, name, l->latest.id, arena, err);
}

static rx_status read_file(loading *l, const char *path, bool has_facts, rx_error *err)
{
    rx_name_sink sink = {take_name, l};
    rx_ntriples_reading how = {has_facts ? &l->triples : NULL, RX_TRAIN, sink,
                               l->options->language ? l->options->language : ""};
    rx_input in;
    rx_status s = rx_input_open(&in, path, RX_AS_TEXT, err);
    if (s == RX_OK)
        s = rx_is_ntriples(&in) ? rx_ntriples_read(&in, &how, err)
            : has_facts         ? rx_triples_read_table(&l->triples, RX_TRAIN, &in, err)
                                : rx_names_read_table(&in, sink, err);
    rx_input_close(&in);
    return s;
}

static rx_status read_triples(loading *l, const char *path, rx_error *err)
{
    rx_openke_ids ids = {0};
    rx_status s = rx_is_folder(path) ? rx_openke_read_unsettled(&l->triples, &ids, path, NULL, err)
                                     : read_file(l, path, true, err);
    free(ids.kept);
    size_t facts = 0;
    for (rx_split split = RX_TRAIN; split < RX_SPLITS; split++)
        facts += l->triples.splits[split].count;
    l->with_facts = l->triples.entities.words.count;
    l->names_some = l->names;
    return s == RX_OK && !facts ? RX_FAIL(err, RX_EINPUT, "%s holds no facts", path) : s;
}

/* An id that is in angle brackets, or an IRI, is named by its last part. */
static rx_status name_by_ids(void *context, rx_error *err)
{
    loading *l = context;
    for (uint32_t entity = 0; entity < l->with_facts; entity++) {
        rx_word id = l->triples.entities.words.at[entity];
        size_t bracket = *id.text == '<' && id.text[id.size - 1] == '>';
        size_t begin = bracket, end = id.size - bracket;
        if (strstr(id.text, "://"))
            for (begin = end; !strchr("/#", id.text[begin - 1]);) begin--;
        rx_arena_reset(&l->scratch);
        RX_TRY(rx_name_builder_add(&l->builder, rx_slice(id.text + begin, end - begin), entity,
                                   &l->scratch, err));
    }
    return RX_OK;
}

static rx_status read_all(loading *l, const char *triples, rx_error *err)
{
    const char *names = l->options->names;
    if (triples) RX_TRY(read_triples(l, triples, err));
    if (!names) return l->names ? RX_OK : rx_guard(&l->scratch, name_by_ids, l, err);
    size_t before = l->names;
    RX_TRY(read_file(l, names, false, err));
    if (l->names == before) return RX_FAIL(err, RX_EINPUT, "%s holds no names", names);
    if (!triples || l->names_some) return RX_OK;
    const rx_word *ids = l->triples.entities.words.at;
    return RX_FAIL(err, RX_EINPUT,
                   "%s names no entity of %s: its ids are like '%.*s', and theirs like '%.*s'",
                   names, triples, rx_shown(ids[l->with_facts]), ids[l->with_facts].text,
                   rx_shown(*ids), ids->text);
}

/* Laying out */

static void *make_array(rx_knowledge *kb, size_t array, size_t count, size_t item)
{
    void *data = calloc(count + 1, item);
    kb->arrays[array] = (rx_bytes){data, count * item};
    return data;
}

/* The entities' ids and then the relations', each with a NUL after it. */
static rx_status lay_out_ids(rx_knowledge *kb, const rx_triples *t, rx_error *err)
{
    size_t count = kb->entities + kb->relations;
    uint64_t *starts = make_array(kb, RX_ID_STARTS, count + 1, sizeof *starts);
    if (!starts) return RX_NO_MEMORY(err, "the entities");
    const rx_word *entities = t->entities.words.at, *relations = t->relations.words.at;
    for (size_t i = 0; i < count; i++)
        starts[i + 1] =
            starts[i] + (i < kb->entities ? entities[i] : relations[i - kb->entities]).size + 1;
    char *text = make_array(kb, RX_ID_TEXT, starts[count], 1);
    if (!text) return RX_NO_MEMORY(err, "the entities");
    for (size_t i = 0; i < count; i++)
        memcpy(text + starts[i],
               (i < kb->entities ? entities[i] : relations[i - kb->entities]).text,
               starts[i + 1] - starts[i]);
    return RX_OK;
}

static int by_tail_and_relation(const void *a, const void *b)
{
    const rx_edge *x = a, *y = b;
    if (x->tail != y->tail) return x->tail < y->tail ? -1 : 1;
    return (x->relation > y->relation) - (x->relation < y->relation);
}

/* Sorts each head's edges, and drops repeats. first[e] comes in as the end of e's edges. */
static size_t settle_edges(rx_edge *edges, uint64_t *first, size_t entities)
{
    size_t kept = 0;
    for (size_t head = 0, begin = 0, end; head < entities; head++, begin = end) {
        end = first[head];
        first[head] = kept;
        qsort(edges + begin, end - begin, sizeof *edges, by_tail_and_relation);
        for (size_t i = begin; i < end; i++)
            if (i == begin || by_tail_and_relation(&edges[kept - 1], &edges[i]))
                edges[kept++] = edges[i];
    }
    return first[entities] = kept;
}

static rx_status lay_out_edges(rx_knowledge *kb, const rx_triples *t, rx_error *err)
{
    uint64_t *first = make_array(kb, RX_FIRST_EDGES, kb->entities + 1, sizeof *first);
    if (!first) return RX_NO_MEMORY(err, "the facts");
    for (rx_split split = RX_TRAIN; split < RX_SPLITS; split++)
        for (size_t i = 0; i < t->splits[split].count; i++)
            first[t->splits[split].at[i].head + 1]++;
    for (size_t head = 0; head < kb->entities; head++) first[head + 1] += first[head];
    rx_edge *edges = make_array(kb, RX_EDGES, first[kb->entities], sizeof *edges);
    if (!edges) return RX_NO_MEMORY(err, "the facts");
    for (rx_split split = RX_TRAIN; split < RX_SPLITS; split++)
        for (size_t i = 0; i < t->splits[split].count; i++) {
            rx_triple fact = t->splits[split].at[i];
            edges[first[fact.head]++] = (rx_edge){fact.tail, fact.relation};
        }
    kb->facts = settle_edges(edges, first, kb->entities);
    return RX_OK;
}

/* A relation may have a label in N-Triples, which does not make it an entity. */
static rx_status settle_names(rx_knowledge *kb, loading *l, rx_error *err)
{
    const uint64_t *first = kb->arrays[RX_FIRST_EDGES].data;
    const rx_edge *edges = kb->arrays[RX_EDGES].data;
    uint32_t *weights = make_array(kb, RX_WEIGHTS, kb->entities, sizeof *weights);
    if (!weights) return RX_NO_MEMORY(err, "the entities");
    for (size_t e = 0; e < kb->entities; e++) weights[e] = (uint32_t)(first[e + 1] - first[e]) + 1;
    for (size_t i = 0; i < kb->facts; i++) weights[edges[i].tail]++;
    for (size_t r = 0; r < kb->relations; r++) {
        rx_word id = l->triples.relations.words.at[r];
        uint32_t entity = rx_table_find(&l->triples.entities, id.text, id.size);
        if (entity != RX_NO_ID && (weights[entity] == 1 || strstr(id.text, "://")))
            weights[entity] = 0;
    }
    kb->matcher = rx_name_builder_settle(&l->builder, weights);
    kb->arrays[RX_NAME_SLOTS] =
        (rx_bytes){l->builder.slots, l->builder.n_slots * RX_NAME_SLOT_BYTES};
    l->builder.slots = NULL;
    return RX_OK;
}

rx_status rx_knowledge_load(rx_knowledge *kb, const char *triples, const rx_name_options *options,
                            rx_error *err)
{
    loading l = {options, .builder = {.ignore_case = options->ignore_case,
                                      .keep_common = options->common_names}};
    rx_status s = read_all(&l, triples, err);
    *kb = (rx_knowledge){.entities = l.triples.entities.words.count,
                         .relations = l.triples.relations.words.count};
    if (s == RX_OK) s = lay_out_ids(kb, &l.triples, err);
    if (s == RX_OK) s = lay_out_edges(kb, &l.triples, err);
    if (s == RX_OK) s = settle_names(kb, &l, err);
    rx_triples_free(&l.triples);
    rx_name_builder_free(&l.builder);
    rx_arena_free(&l.scratch);
    return s;
}

void rx_knowledge_borrow(rx_knowledge *kb, size_t array, const void *copy)
{
    if (!kb->is_borrowed[array]) free((void *)kb->arrays[array].data);
    kb->is_borrowed[array] = true;
    kb->arrays[array].data = copy;
    if (array == RX_NAME_SLOTS) kb->matcher.slots = copy;
}

uint64_t *rx_knowledge_roles(const rx_knowledge *kb)
{
    const uint64_t *first = kb->arrays[RX_FIRST_EDGES].data;
    const rx_edge *edges = kb->arrays[RX_EDGES].data;
    uint64_t *roles = calloc(kb->entities + 1, sizeof *roles);
    for (size_t head = 0; roles && head < kb->entities; head++)
        for (uint64_t i = first[head]; i < first[head + 1]; i++) {
            roles[head] |= rx_role_bit(edges[i].relation, false);
            roles[edges[i].tail] |= rx_role_bit(edges[i].relation, true);
        }
    return roles;
}

void rx_knowledge_free(rx_knowledge *kb)
{
    for (size_t array = 0; array < RX_KNOWLEDGE_ARRAYS; array++)
        rx_knowledge_borrow(kb, array, NULL);
}

/* Looking up */

static rx_word id_at(const rx_knowledge *kb, size_t i)
{
    const uint64_t *starts = kb->arrays[RX_ID_STARTS].data;
    return rx_slice((const char *)kb->arrays[RX_ID_TEXT].data + starts[i],
                    starts[i + 1] - starts[i] - 1);
}

rx_word rx_knowledge_entity(const rx_knowledge *kb, uint32_t entity)
{
    return id_at(kb, entity);
}

rx_word rx_knowledge_relation(const rx_knowledge *kb, uint32_t relation)
{
    return id_at(kb, kb->entities + relation);
}

bool rx_knowledge_has_facts(const rx_knowledge *kb, uint32_t entity)
{
    return ((const uint32_t *)kb->arrays[RX_WEIGHTS].data)[entity] > 1;
}

size_t rx_knowledge_between(const rx_edge **out, const rx_knowledge *kb, uint32_t head,
                            uint32_t tail)
{
    const uint64_t *first = kb->arrays[RX_FIRST_EDGES].data;
    const rx_edge *edges = kb->arrays[RX_EDGES].data;
    size_t low = first[head], end = first[head + 1], count = 0;
    for (size_t high = end; low < high;) {
        size_t middle = (low + high) / 2;
        if (edges[middle].tail < tail)
            low = middle + 1;
        else
            high = middle;
    }
    while (low + count < end && edges[low + count].tail == tail) count++;
    *out = edges + low;
    return count;
}
