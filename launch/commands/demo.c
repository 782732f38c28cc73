#include "base/file.h"
#include "base/guard.h"
#include "base/system.h"
#include "launch/command.h"
#include "launch/commands/demo_corpus.h"
#include "shards/corpus/example_line.h"

#define DEMO_OPTIONS(X) \
    X(text, out, "", "DIR", "The folder to write") \
    X(count, sentences, "4000", "20..1000000000", \
      "Training sentences; dev and test get 10% and 15% as many") \
    X(count, seed, "1", "0..4294967295", "Decides the corpus")

typedef struct {
    DEMO_OPTIONS(RX_OPTION_FIELD)
} demo_options;

#define RX_OPTION_OWNER demo_options
static const rx_option option_table[] = {DEMO_OPTIONS(RX_OPTION_ROW){0}};

enum { TRAIN, DEV, TEST, NEW, PARTS, NEW_SENTENCES = 5, DOCUMENTS = 20, DOCUMENT_SENTENCES = 6 };
static const char *const part_names[PARTS] = {"train", "dev", "test", "new"};

typedef struct {
    rx_demo_corpus corpus;
    size_t part, sentences;
    rx_atomic_file files[PARTS][2]; /* annotated, plain */
    rx_atomic_file mentions, documents;
    rx_arena arena;
} demo;

/* A file that an earlier demo wrote may be replaced, and no other. */
static rx_status open_file(rx_atomic_file *file, const char *path, rx_error *err)
{
    static const char mark[] = "{\"id\":\"demo-";
    if (rx_is_file(path)) {
        rx_bytes old;
        RX_TRY(rx_file_map(&old, path, err));
        bool ours = old.size >= sizeof mark && memcmp(old.data, mark, sizeof mark - 1) == 0;
        rx_file_unmap(&old);
        if (!ours)
            return RX_FAIL(err, RX_EINPUT, "%s is not a demo's file; choose another --out", path);
    }
    return rx_atomic_open(file, path, err);
}

static rx_status write_part(void *context, rx_error *err)
{
    demo *d = context;
    rx_atomic_file *files = d->files[d->part];
    for (size_t i = 1; i <= d->sentences; i++) {
        rx_arena_reset(&d->arena);
        if (i == 1 || d->part == NEW) d->corpus.written = d->corpus.size; /* ends the bag */
        rx_sentence s = rx_demo_sentence(
            &d->corpus, d->part == TRAIN ? RX_NOISY_PAIR : RX_TRUE_PAIR, &d->arena);
        s.id = rx_word_of(rx_arena_printf(&d->arena, "demo-%s-%zu", part_names[d->part], i));
        if (d->part == NEW)
            s.pairs->n_labels = 0;
        else
            RX_TRY(rx_write_example(files[0].stream, &s, 0, (rx_line_style){0}, err));
        s.pos = s.ner = NULL;
        s.heads = NULL;
        s.mentions[0].type = s.mentions[1].type = rx_word_of(NULL);
        RX_TRY(rx_write_example(files[1].stream, &s, 0, (rx_line_style){.as_text = true}, err));
    }
    return RX_OK;
}

static json_object *add_item(json_object *list)
{
    json_object *item = json_object_new_object();
    json_object_array_add(list, item);
    return item;
}

static json_object *start_line(const char *kind, size_t number, const char *text, rx_arena *arena)
{
    const char *id = rx_arena_printf(arena, "demo-%s-%zu", kind, number);
    json_object *line = json_object_new_object();
    rx_json_set_text(line, "id", id);
    rx_json_set_text(line, "text", text);
    return line;
}

/* Sentences with all their mentions, as a joint model or a tagger needs them. */
static rx_status write_mentions(void *context, rx_error *err)
{
    demo *d = context;
    for (size_t i = 1; i <= d->sentences; i++) {
        rx_arena_reset(&d->arena);
        d->corpus.written = d->corpus.size; /* new entities in each */
        rx_sentence s = rx_demo_sentence(&d->corpus, RX_ALL_MENTIONS, &d->arena);
        json_object *line = start_line("mentions", i, s.text.text, &d->arena);
        json_object *entities = json_object_new_array(), *relations = json_object_new_array();
        json_object_object_add(line, "entities", entities);
        json_object_object_add(line, "relations", relations);
        for (const rx_mention *m = s.mentions; m < s.mentions + s.n_mentions; m++) {
            json_object *entity = add_item(entities);
            rx_json_set_text(entity, "type", m->type.text);
            rx_json_set_count(entity, "start", m->given.begin);
            rx_json_set_count(entity, "end", m->given.end);
        }
        for (const rx_pair *pair = s.pairs; pair < s.pairs + s.n_pairs; pair++) {
            json_object *relation = add_item(relations);
            rx_json_set_text(relation, "type", pair->labels->name.text);
            rx_json_set_count(relation, "head", pair->head);
            rx_json_set_count(relation, "tail", pair->tail);
        }
        RX_TRY(rx_json_put_line(d->mentions.stream, line, err));
    }
    return RX_OK;
}

/* Running text with no labels, in which some facts recur. */
static rx_status write_documents(void *context, rx_error *err)
{
    demo *d = context;
    d->corpus.written = d->corpus.size;
    for (size_t i = 1; i <= DOCUMENTS; i++) {
        const char *text = "";
        for (size_t j = 0; j < DOCUMENT_SENTENCES; j++)
            text =
                rx_arena_printf(&d->arena, "%s%s%s", text, j ? " " : "",
                                rx_demo_sentence(&d->corpus, RX_ALL_MENTIONS, &d->arena).text.text);
        RX_TRY(
            rx_json_put_line(d->documents.stream, start_line("document", i, text, &d->arena), err));
    }
    return RX_OK;
}

static rx_status write_corpus(demo *d, const demo_options *options, rx_error *err)
{
    size_t n = options->sentences, sizes[PARTS] = {n, n / 10, n * 3 / 20, NEW_SENTENCES};
    RX_TRY(rx_make_folder(options->out, err));
    for (size_t part = 0; part < PARTS; part++)
        for (int plain = part == NEW; plain < 2; plain++) {
            rx_path path = rx_path_of("%s/%s%s.jsonl", options->out, part_names[part],
                                      plain && part != NEW ? "-plain" : "");
            RX_TRY(open_file(&d->files[part][plain], path.text, err));
        }
    RX_TRY(open_file(&d->mentions, rx_path_of("%s/mentions.jsonl", options->out).text, err));
    RX_TRY(open_file(&d->documents, rx_path_of("%s/documents.jsonl", options->out).text, err));
    for (d->part = 0; d->part < PARTS; d->part++) {
        d->sentences = sizes[d->part];
        RX_TRY(rx_guard(&d->arena, write_part, d, err));
        for (int plain = d->part == NEW; plain < 2; plain++)
            RX_TRY(rx_atomic_commit(&d->files[d->part][plain], err));
    }
    d->sentences = n / 2;
    RX_TRY(rx_guard(&d->arena, write_mentions, d, err));
    RX_TRY(rx_guard(&d->arena, write_documents, d, err));
    RX_TRY(rx_atomic_commit(&d->mentions, err));
    RX_TRY(rx_atomic_commit(&d->documents, err));
    rx_note("wrote %zu training, %zu dev, %zu test and %zu new sentences, %zu with all their "
            "mentions, and %d documents to %s",
            sizes[TRAIN], sizes[DEV], sizes[TEST], sizes[NEW], d->sentences, DOCUMENTS,
            options->out);
    return RX_OK;
}

static rx_status run(rx_call *call, rx_error *err)
{
    demo_options options;
    rx_options_add(&call->options, "Options", option_table, &options);
    RX_TRY(rx_call_parse(call, err));
    if (!options.out) return RX_FAIL(err, RX_EINPUT, "demo needs --out DIR");
    demo d = {.corpus.random = rx_rng_of(options.seed, RX_RANDOM_CORPUS, 0)};
    rx_status s = write_corpus(&d, &options, err);
    for (size_t part = 0; part < PARTS; part++)
        for (int plain = 0; plain < 2; plain++) rx_atomic_discard(&d.files[part][plain]);
    rx_atomic_discard(&d.mentions);
    rx_atomic_discard(&d.documents);
    rx_arena_free(&d.arena);
    return s;
}

const rx_command rx_command_demo = {
    .name = "demo",
    .usage = "--out DIR",
    .summary = "Write an invented corpus to try relix on",
    .examples = "  relix demo --out corpus\n"
                "  relix import --train corpus/train-plain.jsonl --test corpus/test-plain.jsonl "
                "--out data\n",
    .run = run,
};
