/* relix.h: use a trained relation extractor from your own program.
 *
 * Load a model once, predict as often as you like, free it. Records go in and answers come out as
 * the JSON Lines of `relix predict`, with the same scores.
 *
 * Any number of threads may predict with one model at once. The library needs no MPI, prints
 * nothing, and never ends the process. Link with `pkg-config --cflags --libs relix`, or with the
 * CMake target relix::relix. */
#ifndef RELIX_H
#define RELIX_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RELIX_API __attribute__((visibility("default")))

typedef enum {
    RELIX_OK,
    RELIX_BAD_INPUT, /* a path, a model file, the records or the flags */
    RELIX_NO_MEMORY,
    RELIX_FAILED,
} relix_status;

/* Receives the cause of a failure. Wherever one is asked for, NULL will do. */
typedef struct {
    char message[1024];
} relix_error;

typedef struct relix_model relix_model;

/* Such as "0.1.0". */
RELIX_API const char *relix_version(void);

/* `path` is a model file, a run, or the run of an ensemble, whose members then vote. Each call of
 * relix_predict will use `threads` threads; 0 means all cores. *out is NULL on failure. */
RELIX_API relix_status relix_load(relix_model **out, const char *path, size_t threads,
                                  relix_error *error);

/* The same with options of `relix predict`: names and values in turn, and then NULL.
 *
 *     const char *options[] = {"tagger", "tagger-run", "threads", "1", NULL};
 *
 * The names are "tagger", "threshold", "min-precision", "kg", "assign", "threads", "device",
 * "precision" and "kernels". With a tagger, or a model that finds entities itself, records need no
 * mentions, and may be raw text. */
RELIX_API relix_status relix_load_with(relix_model **out, const char *path,
                                       const char *const *options, relix_error *error);

/* The model's labels, sizes and options as a JSON object, which lives as long as the model. */
RELIX_API const char *relix_describe(const relix_model *model);

/* Flags for relix_predict. Without either level, it answers at the one the model was trained at. */
enum {
    RELIX_SCORES = 1,         /* add every label's score */
    RELIX_ATTENTION = 2,      /* add the tokens and their attention weights */
    RELIX_SENTENCE_LEVEL = 4, /* a line for each pair in each sentence */
    RELIX_BAG_LEVEL = 8,      /* a line for each entity pair, over all of this call's records */
    RELIX_LINES = 16,         /* for a tagger: the records are raw text, whatever they look like */
    RELIX_PER_RECORD = 32, /* one line for each record, with its entities and its related pairs */
};

typedef struct {
    char *text; /* JSON Lines in input order, with a NUL after their `size` bytes */
    size_t size;
    size_t rejected; /* records that could not be used; each has a line with "id" and "error" */
} relix_answers;

/* `records` are the bytes of a file in any format that relix reads. A record that cannot be used
 * does not fail the call: see `rejected`. *answers is zeroed on failure. */
RELIX_API relix_status relix_predict(relix_model *model, relix_answers *answers,
                                     const char *records, size_t size, unsigned flags,
                                     relix_error *error);

/* The same for models that read contextual vectors. `context` is the bytes of their file, such as
 * `relix embed` writes, with rows for just these records; or NULL. It is not copied whole, so it
 * may be mapped. */
RELIX_API relix_status relix_predict_in_context(relix_model *model, relix_answers *answers,
                                                const char *records, size_t size,
                                                const void *context, size_t context_size,
                                                unsigned flags, relix_error *error);

/* Turns documents into distinct facts, best first, as `relix extract` does. `inputs` are the paths
 * of files and folders, and then NULL. `options` are as for relix_load_with, or NULL:
 *
 *     const char *inputs[] = {"abstracts", NULL}, *options[] = {"out", "facts.csv", NULL};
 *
 * Their names are "names", "known", "language", "ignore-case", "common-names", "format", "field",
 * "out" and "force". The facts are JSON Lines in *facts, unless "out" names a file for them. What
 * cannot be read does not fail the call: it is counted in `rejected`, and named in the first lines,
 * which have only "error". *facts is zeroed on failure. */
RELIX_API relix_status relix_extract(relix_model *model, relix_answers *facts,
                                     const char *const *inputs, const char *const *options,
                                     relix_error *error);

/* Labels documents with the facts at the path `triples`, as `relix label` does. The rest is as for
 * relix_extract, with "negatives", "max-bag", "seed" and "threads" in place of "known". */
RELIX_API relix_status relix_label(relix_answers *corpus, const char *const *inputs,
                                   const char *triples, const char *const *options,
                                   relix_error *error);

/* Accepts zeroed answers, and leaves them zeroed. */
RELIX_API void relix_answers_free(relix_answers *answers);

/* No other call may be using the model. Accepts NULL. */
RELIX_API void relix_free(relix_model *model);

#ifdef __cplusplus
}
#endif

#endif
