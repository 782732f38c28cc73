#include "model/graph.h"

#include "model/kernels/kernels.h"
#include "model/safetensors.h"

#include <math.h>
#include <stdlib.h>

static const rx_file_format format = {"relix-graph", 1};

enum { MOST_NAMES = 1 << 24 }; /* the file holds ids as floats */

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

static void list_tensors(rx_tensor *tensors, const rx_graph *graph, rx_mat facts)
{
    size_t n = entities_of(graph);
    tensors[ENTITIES] = (rx_tensor){"entities", rx_rows(graph->vectors, 0, n)};
    tensors[RELATIONS] =
        (rx_tensor){"relations", rx_rows(graph->vectors, n, graph->vectors.rows - n)};
    tensors[FACTS] = (rx_tensor){"facts", facts};
}

rx_status rx_graph_save(const rx_graph *graph, const char *path, rx_error *err)
{
    if (graph->vectors.rows > MOST_NAMES)
        return RX_FAIL(err, RX_EINPUT, "a graph file holds at most %d names", MOST_NAMES);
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
    list_tensors(tensors, graph, facts);
    rx_status s =
        rx_safetensors_write(path, format, metadata, tensors, TENSORS, rx_cpu_kernels(0), err);
    json_object_put(metadata);
    free(facts.data);
    return s;
}

static rx_status read_tensors(rx_graph *graph, const rx_safetensors *file, rx_mat facts,
                              rx_error *err)
{
    rx_tensor tensors[TENSORS];
    list_tensors(tensors, graph, facts);
    for (size_t i = 0; i < TENSORS; i++)
        RX_TRY(rx_safetensors_read(file, tensors[i], rx_cpu_kernels(0), err));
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
    RX_TRY(rx_graph_allocate(graph, rx_safetensors_shape(file, "entities").cols, err));
    size_t count = rx_safetensors_shape(file, "facts").rows;
    rx_mat facts = rx_mat_of(calloc(count + 1, 3 * sizeof(float)), count, 3);
    rx_status s =
        facts.data ? read_tensors(graph, file, facts, err) : RX_NO_MEMORY(err, file->name);
    free(facts.data);
    return s;
}

rx_status rx_graph_load(rx_graph *graph, const char *path, rx_error *err)
{
    if (rx_is_folder(path)) {
        RX_TRY(rx_triples_read_openke(&graph->facts, path, err));
        return rx_graph_read_openke(graph, path, err);
    }
    rx_bytes bytes;
    RX_TRY(rx_file_map(&bytes, path, err));
    rx_safetensors file;
    rx_status s = rx_safetensors_open(&file, bytes, path, format, err);
    if (s == RX_OK) s = read_file(graph, &file, err);
    rx_safetensors_close(&file);
    rx_file_unmap(&bytes);
    return s;
}

void rx_graph_free(rx_graph *graph)
{
    rx_triples_free(&graph->facts);
    rx_cpu_kernels(0)->memory.release(graph->vectors.data);
}

static uint32_t find_entity(const rx_table *entities, rx_word word)
{
    if (!word.text) return RX_NO_ID;
    uint32_t id = rx_table_find(entities, word.text, word.size);
    if (id != RX_NO_ID) return id;
    char other[64] = "";
    if (strncmp(word.text, "m.", 2) == 0) snprintf(other, sizeof other, "/m/%s", word.text + 2);
    if (strncmp(word.text, "/m/", 3) == 0) snprintf(other, sizeof other, "m.%s", word.text + 3);
    return rx_table_find(entities, other, strlen(other));
}

uint32_t rx_graph_entity(const rx_graph *graph, const rx_mention *mention)
{
    uint32_t id = find_entity(&graph->facts.entities, mention->entity);
    return id != RX_NO_ID ? id : find_entity(&graph->facts.entities, mention->name);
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

bool rx_graph_joins(const rx_graph *graph, uint32_t a, uint32_t b)
{
    const rx_triple *facts = graph->facts.splits[RX_TRAIN].at;
    size_t count = graph->facts.splits[RX_TRAIN].count;
    for (uint32_t r = 0; count && r < graph->facts.relations.words.count; r++)
        if (bsearch(&(rx_triple){a, r, b}, facts, count, sizeof *facts, rx_triple_order) ||
            bsearch(&(rx_triple){b, r, a}, facts, count, sizeof *facts, rx_triple_order))
            return true;
    return false;
}
