/* The embeddings that OpenKE and its Fast-TransX write. The relations' are read first, and give the
 * size. The entities', which may take many gigabytes, are then streamed into place. */
#include "base/json.h"
#include "model/kernels/kernels.h"
#include "model/kg/graph.h"
#include "shards/io/input.h"
#include "shards/kg/openke.h"

#include <dirent.h>
#include <math.h>
#include <stdlib.h>

#define JSON_FILE "embedding.vec.json"

typedef struct {
    rx_graph *graph;
    rx_openke_ids ids;
    json_object *json; /* NULL if each table has a file */

    /* The table in hand. `size` is 0 while that is the relations', which stay in `numbers`. */
    rx_path name;
    size_t size, rows, width; /* the last is that of the first row of text */
    RX_ARRAY(float) numbers;
} loader;

/* Places the whole rows among the numbers read, and keeps the rest. */
static rx_status place_rows(loader *l, rx_error *err)
{
    size_t at = 0;
    for (; l->size && at + l->size <= l->numbers.count; at += l->size, l->rows++) {
        uint32_t kept = l->rows < l->ids.entities ? l->ids.kept[l->rows] : 0;
        for (size_t i = at; kept && i < at + l->size; i++)
            if (!isfinite(l->numbers.at[i]))
                return RX_FAIL(err, RX_EINPUT, "%s: the vector of entity %zu is not finite",
                               l->name.text, l->rows);
        if (kept)
            rx_cpu_kernels(0)->upload(rx_row(l->graph->vectors, kept - 1), l->numbers.at + at,
                                      l->size * sizeof(float));
    }
    l->numbers.count -= at;
    if (at) memmove(l->numbers.at, l->numbers.at + at, l->numbers.count * sizeof(float));
    return RX_OK;
}

/* Ends a row of text, which began at numbers.at[first]. */
static rx_status end_row(loader *l, size_t first, const char *unit, size_t number, rx_error *err)
{
    size_t count = l->numbers.count - first;
    if (!l->width) l->width = count;
    if (count == l->width) return place_rows(l, err);
    return RX_FAIL(err, RX_EINPUT, "%s:%s%zu: a vector has %zu numbers, and should have %zu",
                   l->name.text, unit, number, count, l->width);
}

static rx_status read_binary(loader *l, rx_input *in, rx_error *err)
{
    while (rx_input_has(in, sizeof(float) - 1)) {
        size_t count = in->size / sizeof(float);
        RX_TRY(RX_RESERVE(l->numbers, l->numbers.count + count, err));
        memcpy(l->numbers.at + l->numbers.count, in->at, count * sizeof(float));
        l->numbers.count += count;
        rx_input_skip(in, count * sizeof(float));
        RX_TRY(place_rows(l, err));
    }
    RX_TRY(rx_input_status(in, err));
    if (!in->size) return RX_OK;
    return RX_FAIL(err, RX_EINPUT, "%s ends in the middle of a number", l->name.text);
}

static rx_status read_text(loader *l, rx_input *in, rx_error *err)
{
    for (rx_word row; (row = rx_input_text_line(in)).size; rx_input_skip(in, row.size)) {
        size_t first = l->numbers.count;
        RX_TRY(RX_RESERVE(l->numbers, first + row.size, err));
        char *line = strndup(row.text, row.size), *end;
        if (!line) return RX_NO_MEMORY(err, "a line");
        for (char *at = line; in->status == RX_OK && *(at += strspn(at, " \t")); at = end) {
            l->numbers.at[l->numbers.count++] = strtof(at, &end);
            if (end == at || !strchr(" \t", *end))
                rx_input_fail(in, "expected a number such as -0.25, and found '%.20s'", at);
        }
        free(line);
        RX_TRY(rx_input_status(in, err));
        RX_TRY(end_row(l, first, "", in->line, err));
    }
    return rx_input_status(in, err);
}

/* Whether the folder has the table, as a binary file or else as text. */
static bool find_table(rx_path *path, bool *binary, const char *folder, const char *name)
{
    *binary = rx_find_packed(path, folder, rx_path_of("%s.bin", name).text);
    return *binary || rx_find_packed(path, folder, rx_path_of("%s.vec", name).text);
}

static rx_status read_file(loader *l, const char *folder, const char *name, rx_error *err)
{
    bool binary;
    if (!find_table(&l->name, &binary, folder, name))
        return RX_FAIL(err, RX_EINPUT,
                       "%s has no embeddings: expected entity2vec and relation2vec (.bin or .vec), "
                       "or " JSON_FILE "; 'relix transe' trains them",
                       folder);
    rx_input in;
    rx_status s = rx_input_open(&in, l->name.text, binary ? RX_AS_BYTES : RX_AS_TEXT, err);
    if (s == RX_OK) s = (binary ? read_binary : read_text)(l, &in, err);
    rx_input_close(&in);
    return s;
}

static size_t length_of(json_object *list)
{
    return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}

/* The key has ".weight" in OpenKE for PyTorch, and lacks it in OpenKE for TensorFlow. */
static rx_status read_member(loader *l, const char *key, rx_error *err)
{
    json_object *rows = rx_json_get(l->json, key, json_type_array);
    if (!rows) rows = rx_json_get(l->json, rx_path_of("%s.weight", key).text, json_type_array);
    if (!rows) return RX_FAIL(err, RX_EINPUT, "%s has no '%s'", l->name.text, key);
    for (size_t i = 0; i < length_of(rows); i++) {
        json_object *row = json_object_array_get_idx(rows, i);
        size_t first = l->numbers.count;
        for (size_t j = 0; j < length_of(row); j++) {
            json_object *item = json_object_array_get_idx(row, j);
            bool is_number = json_object_is_type(item, json_type_double) ||
                             json_object_is_type(item, json_type_int);
            RX_TRY(RX_PUSH(l->numbers, err, is_number ? (float)json_object_get_double(item) : NAN));
        }
        RX_TRY(end_row(l, first, rx_path_of(" %s, row ", key).text, i, err));
    }
    return RX_OK;
}

/* TransH, TransR and TransD save the same two tables, and the matrices that project them. */
static rx_status open_json(loader *l, const char *folder, rx_error *err)
{
    bool binary;
    if (find_table(&l->name, &binary, folder, "entity2vec")) return RX_OK;
    l->name = rx_path_of("%s/" JSON_FILE, folder);
    if (!rx_is_file(l->name.text)) return RX_OK;
    RX_TRY(rx_json_read(&l->json, l->name.text, err));
    json_object_object_foreach (l->json, key, value)
        if (length_of(value) && length_of(json_object_array_get_idx(value, 0)) &&
            !strstr(key, "_embeddings"))
            return RX_FAIL(err, RX_EINPUT, "%s is of another model than TransE: it has '%s'",
                           l->name.text, key);
    return RX_OK;
}

static rx_status place_relations(loader *l, rx_error *err)
{
    size_t relations = l->graph->facts.relations.words.count, count = l->numbers.count;
    size_t size = l->width ? l->width : count / rx_max(relations, 1);
    if (!count || count != relations * size)
        return RX_FAIL(err, RX_EINPUT,
                       "%s: its %zu numbers are not a vector for each of %zu relations",
                       l->name.text, count, relations);
    for (size_t i = 0; i < count; i++)
        if (!isfinite(l->numbers.at[i]))
            return RX_FAIL(err, RX_EINPUT, "%s: the vector of relation %zu is not finite",
                           l->name.text, i / size);
    RX_TRY(rx_graph_allocate(l->graph, size, err));
    rx_cpu_kernels(0)->upload(rx_row(l->graph->vectors, l->graph->vectors.rows - relations),
                              l->numbers.at, count * sizeof(float));
    l->size = l->width = size;
    l->numbers.count = 0;
    return RX_OK;
}

static rx_status read_vectors(loader *l, const char *folder, rx_error *err)
{
    RX_TRY(open_json(l, folder, err));
    RX_TRY(l->json ? read_member(l, "rel_embeddings", err)
                   : read_file(l, folder, "relation2vec", err));
    RX_TRY(place_relations(l, err));
    RX_TRY(l->json ? read_member(l, "ent_embeddings", err)
                   : read_file(l, folder, "entity2vec", err));
    if (l->rows != l->ids.entities || l->numbers.count)
        return RX_FAIL(err, RX_EINPUT,
                       "%s has %zu whole vectors of the relations' size, %zu, for %zu entities",
                       l->name.text, l->rows, l->size, l->ids.entities);
    /* OpenKE saves its parameters as they are, and scales each to length 1 when it scores. */
    if (l->json) rx_cpu_kernels(0)->unit_rows(l->graph->vectors, NULL, l->graph->vectors.rows);
    return RX_OK;
}

static rx_status find_vectors(rx_path *vectors, const char *download, rx_error *err)
{
    struct dirent **sizes;
    int count = scandir(rx_path_of("%s/embeddings", download).text, &sizes, NULL, versionsort);
    size_t found = 0;
    for (int i = 0; i < count; free(sizes[i++])) {
        rx_path path = rx_path_of("%s/embeddings/%s/transe", download, sizes[i]->d_name);
        if (rx_is_folder(path.text)) *vectors = path, found++;
    }
    if (count >= 0) free(sizes);
    if (found < 2) return RX_OK;
    return RX_FAIL(err, RX_EINPUT, "%s has embeddings of %zu sizes; name one, such as %s", download,
                   found, vectors->text);
}

/* A download has its names in "knowledge graphs", and its vectors in embeddings/dimension_N/transe.
 * The user may name the whole, or the latter. */
static rx_status find_folders(rx_path *names, rx_path *vectors, const char *folder, rx_error *err)
{
    static const char *const places[] = {"", "/knowledge graphs", "/knowledge_graphs",
                                         "/../../../knowledge graphs",
                                         "/../../../knowledge_graphs"};
    *names = *vectors = rx_path_of("%s", folder);
    for (size_t i = 0; i < RX_COUNT(places); i++) {
        rx_path place = rx_path_of("%s%s", folder, places[i]), file;
        if (!rx_find_packed(&file, place.text, "entity2id.txt")) continue;
        *names = place;
        break;
    }
    return find_vectors(vectors, folder, err);
}

rx_status rx_graph_read_openke(rx_graph *graph, const char *folder, const rx_table *only,
                               rx_error *err)
{
    loader l = {.graph = graph};
    rx_path names, vectors;
    rx_status s = find_folders(&names, &vectors, folder, err);
    if (s == RX_OK) s = rx_openke_read(&graph->facts, &l.ids, names.text, only, err);
    if (s == RX_OK && !graph->facts.entities.words.count)
        s = RX_FAIL(err, RX_EINPUT, "%s has no entities%s", names.text,
                    only ? " that the corpus mentions, by id or by name" : "");
    if (s == RX_OK) s = read_vectors(&l, vectors.text, err);
    json_object_put(l.json);
    free(l.ids.kept);
    free(l.numbers.at);
    return s;
}
