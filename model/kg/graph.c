#include "model/kg/graph.h"

#include "base/safetensors.h"
#include "model/kernels/kernels.h"

#include <math.h>
#include <stdlib.h>

static const rx_file_format format = {"relix-graph", 1};

enum {
    MOST_NAMES = 1 << 24,       /* the file holds ids as floats */
    MOST_NAME_BYTES = 99000000, /* in its header, where each takes five more */
};

static size_t entities_of(const rx_graph *graph)
{
    return graph->facts.entities.words.count;
}

rx_status rx_graph_allocate(rx_graph *graph, size_t size, rx_error *err)
{
    size_t rows = entities_of(graph) + graph->facts.relations.words.count;
    graph->vectors =
        rx_mat_of(rx_cpu_kernels(0)->memory.alloc(rows * size * sizeof(float)), rows, size);
    return graph->vectors.data ? RX_OK : RX_NO_MEMORY(err, "the graph's vectors");
}

enum { ENTITIES, RELATIONS, FACTS, TENSORS };

static const char *const tensor_names[TENSORS] = {"entities", "relations", "facts"};

static rx_mat tensor_of(const rx_graph *graph, rx_mat facts, size_t which)
{
    size_t n = entities_of(graph);
    if (which == FACTS) return facts;
    return which == ENTITIES ? rx_rows(graph->vectors, 0, n)
                             : rx_rows(graph->vectors, n, graph->vectors.rows - n);
}

rx_status rx_graph_check_size(const rx_graph *graph, rx_error *err)
{
    size_t bytes = 0, count = entities_of(graph);
    for (size_t i = 0; i < count; i++) bytes += graph->facts.entities.words.at[i].size + 5;
    if (count + graph->facts.relations.words.count <= MOST_NAMES && bytes <= MOST_NAME_BYTES)
        return RX_OK;
    return RX_FAIL(err, RX_EINPUT,
                   "%zu entities are too many for a graph file, which holds 100 MB of names; "
                   "--only keeps those of an OpenKE folder that a corpus mentions",
                   count);
}

rx_status rx_graph_save(const rx_graph *graph, const char *path, rx_error *err)
{
    RX_TRY(rx_graph_check_size(graph, err));
    size_t count = graph->facts.splits[RX_TRAIN].count;
    rx_mat facts = rx_mat_of(calloc(count + 1, 3 * sizeof(float)), count, 3);
    if (!facts.data) return RX_NO_MEMORY(err, path);
    for (size_t i = 0; i < count; i++) {
        rx_triple t = graph->facts.splits[RX_TRAIN].at[i];
        memcpy(rx_row(facts, i), (float[]){(float)t.head, (float)t.relation, (float)t.tail},
               3 * sizeof(float));
    }
    json_object *metadata = json_object_new_object();
    rx_metadata_set_table(metadata, "entities", &graph->facts.entities);
    rx_metadata_set_table(metadata, "relations", &graph->facts.relations);
    rx_tensor tensors[TENSORS];
    for (size_t i = 0; i < TENSORS; i++) {
        rx_mat m = tensor_of(graph, facts, i);
        tensors[i] = (rx_tensor){tensor_names[i], m.data, m.rows, m.cols, RX_DTYPE_F32, NULL};
    }
    rx_status s = rx_safetensors_write(path, format, metadata, tensors, TENSORS, NULL, err);
    json_object_put(metadata);
    free(facts.data);
    return s;
}

static rx_status read_tensors(rx_graph *graph, const rx_safetensors *file, rx_mat facts,
                              rx_error *err)
{
    for (size_t i = 0; i < TENSORS; i++) {
        rx_mat m = tensor_of(graph, facts, i);
        RX_TRY(rx_safetensors_read(file, tensor_names[i], m.data, m.rows, m.cols, NULL, err));
    }
    for (size_t i = 0; i < facts.rows; i++) {
        const float *f = rx_row(facts, i);
        RX_TRY(RX_PUSH(graph->facts.splits[RX_TRAIN], err,
                       (rx_triple){(uint32_t)f[0], (uint32_t)f[1], (uint32_t)f[2]}));
    }
    return RX_OK;
}

static rx_status read_file(rx_graph *graph, const rx_safetensors *file, rx_error *err)
{
    RX_TRY(rx_metadata_get_table(&graph->facts.entities, file->metadata, "entities", err));
    RX_TRY(rx_metadata_get_table(&graph->facts.relations, file->metadata, "relations", err));
    RX_TRY(rx_graph_allocate(graph, rx_safetensors_find(file, "entities").cols, err));
    size_t count = rx_safetensors_find(file, "facts").rows;
    rx_mat facts = rx_mat_of(calloc(count + 1, 3 * sizeof(float)), count, 3);
    rx_status s =
        facts.data ? read_tensors(graph, file, facts, err) : RX_NO_MEMORY(err, file->name);
    free(facts.data);
    return s;
}

rx_status rx_graph_load(rx_graph *graph, const char *path, rx_error *err)
{
    if (rx_is_folder(path)) return rx_graph_read_openke(graph, path, NULL, err);
    rx_safetensors file;
    rx_status s = rx_safetensors_map(&file, path, format, err);
    if (s == RX_OK) s = read_file(graph, &file, err);
    rx_safetensors_close(&file);
    return s;
}

void rx_graph_free(rx_graph *graph)
{
    rx_triples_free(&graph->facts);
    rx_cpu_kernels(0)->memory.release(graph->vectors.data);
}

enum { SPELLING_ROOM = 512 };

/* /a/b for a.b, and the reverse; "none" for any other name. */
static rx_word other_spelling(rx_word name, char room[SPELLING_ROOM])
{
    if (!name.size || name.size + 2 > SPELLING_ROOM) return rx_word_of(NULL);
    bool slashes = *name.text == '/';
    if (!slashes && !strchr(name.text, '.')) return rx_word_of(NULL);
    *room = '/';
    memcpy(room + !slashes, name.text + slashes, name.size + !slashes);
    for (char *c = room; (c = strchr(c, slashes ? '/' : '.'));) *c = slashes ? '.' : '/';
    return rx_word_of(room);
}

static uint32_t find(const rx_table *table, rx_word name)
{
    char room[SPELLING_ROOM];
    uint32_t id = name.text ? rx_table_find(table, name.text, name.size) : RX_NO_ID;
    if (id != RX_NO_ID) return id;
    name = other_spelling(name, room);
    return name.text ? rx_table_find(table, name.text, name.size) : RX_NO_ID;
}

uint32_t rx_graph_entity(const rx_graph *graph, const rx_mention *mention)
{
    uint32_t id = find(&graph->facts.entities, mention->entity);
    return id != RX_NO_ID ? id : find(&graph->facts.entities, mention->name);
}

uint32_t rx_graph_relation(const rx_graph *graph, rx_word name)
{
    return find(&graph->facts.relations, name);
}

rx_status rx_graph_list_names(void *names, const rx_sentence *s, rx_error *err)
{
    for (const rx_mention *m = s->mentions; m < s->mentions + s->n_mentions; m++) {
        char rooms[2][SPELLING_ROOM];
        rx_word all[] = {m->entity, m->name, other_spelling(m->entity, rooms[0]),
                         other_spelling(m->name, rooms[1])};
        for (size_t i = 0; i < RX_COUNT(all); i++)
            if (all[i].text) RX_TRY(rx_table_add(names, NULL, all[i].text, all[i].size, err));
    }
    return RX_OK;
}

float rx_graph_distance(const rx_graph *graph, rx_triple triple)
{
    if (triple.relation == RX_NO_ID) return INFINITY;
    const float *h = rx_row(graph->vectors, triple.head), *t = rx_row(graph->vectors, triple.tail);
    const float *r = rx_row(graph->vectors, entities_of(graph) + triple.relation);
    float sum = 0;
    for (size_t j = 0; j < graph->vectors.cols; j++) sum += fabsf(t[j] - h[j] - r[j]);
    return sum;
}

static bool leads_to(const rx_graph *graph, uint32_t head, uint32_t tail)
{
    const rx_triple *facts = graph->facts.splits[RX_TRAIN].at;
    size_t count = graph->facts.splits[RX_TRAIN].count, first = 0;
    for (size_t end = count; first < end;) {
        size_t middle = (first + end) / 2;
        if (facts[middle].head < head)
            first = middle + 1;
        else
            end = middle;
    }
    for (size_t i = first; i < count && facts[i].head == head; i++)
        if (facts[i].tail == tail) return true;
    return false;
}

bool rx_graph_joins(const rx_graph *graph, uint32_t a, uint32_t b)
{
    return leads_to(graph, a, b) || leads_to(graph, b, a);
}
