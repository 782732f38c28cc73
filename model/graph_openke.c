/* The embeddings that OpenKE and its Fast-TransX write. */
#include "base/json.h"
#include "model/graph.h"
#include "model/kernels/kernels.h"
#include "shards/input.h"

#include <math.h>
#include <stdlib.h>

typedef RX_ARRAY(float) numbers;

static rx_status read_binary(numbers *out, rx_input *in, rx_error *err)
{
    while (rx_input_has(in, sizeof(float) - 1)) {
        size_t count = in->size / sizeof(float);
        RX_TRY(RX_RESERVE(*out, out->count + count, err));
        memcpy(out->at + out->count, in->at, count * sizeof(float));
        out->count += count;
        rx_input_skip(in, count * sizeof(float));
    }
    if (in->size) rx_input_fail(in, "the file ends in the middle of a number");
    return rx_input_status(in, err);
}

static rx_status read_text(numbers *out, rx_input *in, rx_error *err)
{
    for (size_t size; (size = rx_input_next_line(in)); rx_input_skip(in, size)) {
        char *line = strndup(in->at, size), *at = line, *end;
        rx_status s = line ? RX_RESERVE(*out, out->count + size, err) : RX_NO_MEMORY(err, "a line");
        for (; s == RX_OK && *(at += strspn(at, " \t")); at = end) {
            out->at[out->count++] = strtof(at, &end);
            if (end == at) rx_input_fail(in, "expected a number, and found '%.20s'", at);
            s = rx_input_status(in, err);
        }
        free(line);
        RX_TRY(s);
    }
    return rx_input_status(in, err);
}

/* Leaves `out` as it is if the folder has no such file. */
static rx_status read_table(numbers *out, const char *folder, const char *name, rx_error *err)
{
    rx_path path;
    bool binary = rx_find_packed(&path, folder, rx_path_of("%s.bin", name).text);
    if (!binary && !rx_find_packed(&path, folder, rx_path_of("%s.vec", name).text)) return RX_OK;
    rx_input in;
    rx_status s = rx_input_open(&in, path.text, binary ? RX_AS_BYTES : RX_AS_TEXT, err);
    if (s == RX_OK) s = (binary ? read_binary : read_text)(out, &in, err);
    rx_input_close(&in);
    return s;
}

static size_t length_of(json_object *list)
{
    return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}

/* The key has ".weight" in OpenKE for PyTorch, and lacks it in OpenKE for TensorFlow. */
static rx_status read_member(numbers *out, json_object *all, const char *key, rx_error *err)
{
    json_object *rows = rx_json_get(all, key, json_type_array);
    if (!rows) rows = rx_json_get(all, rx_path_of("%s.weight", key).text, json_type_array);
    for (size_t i = 0; i < length_of(rows); i++) {
        json_object *row = json_object_array_get_idx(rows, i);
        for (size_t j = 0; j < length_of(row); j++)
            RX_TRY(RX_PUSH(*out, err,
                           (float)json_object_get_double(json_object_array_get_idx(row, j))));
    }
    return RX_OK;
}

static rx_status read_json(numbers tables[2], const char *path, rx_error *err)
{
    json_object *all;
    RX_TRY(rx_json_read(&all, path, err));
    rx_status s = read_member(&tables[0], all, "ent_embeddings", err);
    if (s == RX_OK) s = read_member(&tables[1], all, "rel_embeddings", err);
    json_object_put(all);
    return s;
}

static rx_status read_vectors(rx_graph *graph, numbers tables[2], const char *folder, rx_error *err)
{
    rx_path json = rx_path_of("%s/embedding.vec.json", folder);
    RX_TRY(read_table(&tables[0], folder, "entity2vec", err));
    RX_TRY(read_table(&tables[1], folder, "relation2vec", err));
    bool from_json = !tables[0].count && !tables[1].count && rx_is_file(json.text);
    if (from_json) RX_TRY(read_json(tables, json.text, err));
    if (!tables[0].count || !tables[1].count)
        return RX_FAIL(err, RX_EINPUT,
                       "%s has no embeddings: expected entity2vec and relation2vec (.bin or .vec), "
                       "or embedding.vec.json; 'relix transe' trains them",
                       folder);

    size_t entities = graph->facts.entities.words.count,
           size = tables[0].count / rx_max(entities, 1);
    size_t relations = graph->facts.relations.words.count;
    if (tables[0].count != entities * size || tables[1].count != relations * size)
        return RX_FAIL(err, RX_EINPUT,
                       "%s: %zu and %zu numbers are not vectors of one size for %zu entities and "
                       "%zu relations",
                       folder, tables[0].count, tables[1].count, entities, relations);
    RX_TRY(rx_graph_allocate(graph, size, err));
    float *to = graph->vectors.data;
    for (int t = 0; t < 2; t++)
        for (size_t i = 0; i < tables[t].count; i++)
            if (!isfinite(*to++ = tables[t].at[i]))
                return RX_FAIL(err, RX_EINPUT, "%s: the vector of %s %zu is not finite", folder,
                               t ? "relation" : "entity", i / size);
    /* OpenKE saves its parameters as they are, and scales each to length 1 when it scores. */
    if (from_json) rx_cpu_kernels(0)->unit_rows(graph->vectors, NULL, graph->vectors.rows);
    return RX_OK;
}

rx_status rx_graph_read_openke(rx_graph *graph, const char *folder, rx_error *err)
{
    numbers tables[2] = {0};
    rx_status s = read_vectors(graph, tables, folder, err);
    free(tables[0].at);
    free(tables[1].at);
    return s;
}
