#include "trainer/report/keep.h"

#include "model/run_layout.h"

#include <glob.h>
#include <stdlib.h>
#include <xxhash.h>

void rx_keep_data_path(const char *run, const char *data)
{
    rx_path whole;
    if (!realpath(data, whole.text)) return;
    rx_error ignored;
    json_object *note = json_object_new_object();
    rx_json_set_text(note, "path", whole.text);
    rx_json_write(rx_path_of("%s/data.json", run).text, note, &ignored);
    json_object_put(note);
}

/* A string in a folder's JSON file; empty if either is missing. */
static rx_path text_in(const char *folder, const char *file, const char *key)
{
    json_object *json;
    rx_error ignored;
    rx_json_read(&json, rx_path_of("%s/%s", folder, file).text, &ignored);
    const char *text = rx_json_get_text(json, key);
    rx_path copy = rx_path_of("%s", text ? text : "");
    json_object_put(json);
    return copy;
}

/* Sets *path if the folder is DATA with this fingerprint. */
static bool matches(rx_path *path, const char *folder, const char *fingerprint)
{
    return strcmp(text_in(folder, "manifest.json", "fingerprint").text, fingerprint) == 0 &&
           realpath(folder, path->text);
}

static bool inside(rx_path *path, const char *folder, const char *fingerprint)
{
    glob_t found = {0};
    bool any = false;
    glob(rx_path_of("%s/*/", folder).text, GLOB_NOESCAPE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && !any; i++)
        any = matches(path, found.gl_pathv[i], fingerprint);
    globfree(&found);
    return any;
}

rx_status rx_find_data(rx_dataset **out, rx_path *path, const char *run, rx_opt_list given,
                       rx_error *err)
{
    rx_path wanted = text_in(run, RX_RECIPE_FILE, "data"), parent = rx_path_of("%s/..", run);
    if (!*wanted.text) return RX_FAIL(err, RX_EINPUT, "%s has no sound recipe.json", run);
    bool found = false;
    for (size_t i = 0; i < given.count && !found; i++)
        found = matches(path, given.at[i], wanted.text);
    /* A member of an ensemble has its note in the folder above. */
    found = found || matches(path, text_in(run, "data.json", "path").text, wanted.text) ||
            matches(path, text_in(parent.text, "data.json", "path").text, wanted.text) ||
            inside(path, parent.text, wanted.text) ||
            inside(path, rx_path_of("%s/..", parent.text).text, wanted.text);
    if (found) return rx_dataset_open(out, path->text, err);
    if (given.count)
        return RX_FAIL(err, RX_EINPUT, "%s was not trained on %s", run,
                       given.count == 1 ? given.at[0] : "any of the --data folders");
    return RX_FAIL(err, RX_EINPUT,
                   "cannot find the DATA that %s was trained on; name it with --data", run);
}

typedef struct {
    char format[16];
    uint64_t model, data;
} header;

static header header_of(rx_kept which)
{
    return (header){"relix scores 2", rx_model_hash(which.model),
                    rx_dataset_about(which.data)->fingerprint};
}

static rx_path path_of(rx_kept which)
{
    return rx_path_of("%s/%s.scores", which.run, rx_split_names[which.split]);
}

void rx_kept_begin(rx_kept_writer *w, rx_kept which)
{
    rx_error ignored;
    *w = (rx_kept_writer){.classes = rx_vocabulary_classes(rx_model_vocabulary(which.model))};
    if (rx_model_traits_of(which.model).finds_mentions) return;
    header h = header_of(which);
    if (rx_atomic_open(&w->file, path_of(which).text, &ignored) == RX_OK)
        fwrite(&h, sizeof h, 1, w->file.stream);
}

rx_status rx_kept_add(void *writer, const rx_batch *batch, rx_error *err)
{
    rx_kept_writer *w = writer;
    if (!w->file.stream && !w->copy) return RX_OK;
    size_t size = w->classes * sizeof(float);
    float *unread = malloc(size);
    if (!unread) return RX_NO_MEMORY(err, "scores");
    for (size_t c = 0; c < w->classes; c++) unread[c] = -1;
    const float *next = batch->scores;
    for (const rx_sentence *s = batch->sentences; s < batch->sentences + batch->n_sentences; s++)
        for (size_t pair = 0; pair < s->n_pairs; pair++) {
            const float *row = s->error ? unread : next;
            if (!s->error) next += w->classes;
            w->checksum = XXH3_64bits_withSeed(row, size, w->checksum);
            if (w->file.stream) fwrite(row, 1, size, w->file.stream);
            if (w->copy) w->copy = mempcpy(w->copy, row, size);
        }
    free(unread);
    return RX_OK;
}

void rx_kept_end(rx_kept_writer *w, bool complete)
{
    rx_error ignored;
    if (w->file.stream && complete) {
        fwrite(&w->checksum, sizeof w->checksum, 1, w->file.stream);
        rx_atomic_commit(&w->file, &ignored);
    }
    rx_atomic_discard(&w->file);
}

bool rx_kept_read(rx_mat scores, rx_kept which)
{
    rx_bytes file = {0};
    rx_error ignored;
    header h = header_of(which);
    uint64_t checksum = 0;
    size_t size = scores.rows * scores.cols * sizeof(float);
    bool sound = rx_file_map(&file, path_of(which).text, &ignored) == RX_OK &&
                 file.size == sizeof h + size + sizeof checksum &&
                 memcmp(file.data, &h, sizeof h) == 0;
    if (sound) memcpy(scores.data, (const char *)file.data + sizeof h, size);
    for (size_t i = 0; sound && i < scores.rows; i++)
        checksum = XXH3_64bits_withSeed(rx_row(scores, i), scores.cols * sizeof(float), checksum);
    sound = sound && !memcmp((const char *)file.data + sizeof h + size, &checksum, sizeof checksum);
    rx_file_unmap(&file);
    return sound;
}
