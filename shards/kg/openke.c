#include "shards/kg/openke.h"

#include "base/guard.h"
#include "shards/io/input.h"
#include "shards/text/text.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    rx_word name; /* with its id in the file */
    size_t line;
} entry;

/* A file of rows, each of which goes to `take`. Its first line may give their number. */
typedef struct reading {
    rx_status (*take)(struct reading *, rx_word line, rx_error *);
    size_t rows;
    rx_input in;
    rx_arena scratch;

    /* Of names. */
    const rx_table *only;
    RX_ARRAY(entry) entries;
    rx_arena names;

    /* Of facts. */
    rx_triples *triples;
    rx_split split;
    const rx_openke_ids *ids;
} reading;

/* Takes the last field off a line. Going backwards lets a name have spaces. */
static rx_word take_last(rx_word *line)
{
    while (line->size && rx_is_blank(line->text[line->size - 1])) line->size--;
    size_t end = line->size;
    while (line->size && !rx_is_blank(line->text[line->size - 1])) line->size--;
    return rx_unquote(rx_slice(line->text + line->size, end - line->size));
}

static rx_status read_rows(void *context, rx_error *err)
{
    reading *r = context;
    rx_input *in = &r->in;
    int64_t declared;
    rx_word line = rx_input_text_line(in);
    bool counted = rx_parse_integer(&declared, rx_unquote(rx_trim(line)));
    if (counted) rx_input_skip(in, line.size);
    for (; (line = rx_input_text_line(in)).size; rx_input_skip(in, line.size), r->rows++)
        RX_TRY(r->take(r, line, err));
    RX_TRY(rx_input_status(in, err));
    if (!counted || declared == (int64_t)r->rows) return RX_OK;
    return RX_FAIL(err, RX_EINPUT, "%s: its first line promises %" PRId64 " rows, and it has %zu",
                   in->name.text, declared, r->rows);
}

static rx_status read_file(reading *r, const char *path, rx_error *err)
{
    rx_status s = rx_input_open(&r->in, path, RX_AS_TEXT, err);
    if (s == RX_OK) s = rx_guard(&r->scratch, read_rows, r, err);
    rx_input_close(&r->in);
    rx_arena_free(&r->scratch);
    return s;
}

static rx_status take_name(reading *r, rx_word line, rx_error *err)
{
    int64_t id;
    rx_word rest = line;
    rx_arena_reset(&r->scratch);
    bool numbered = rx_parse_integer(&id, take_last(&rest)) && id >= 0 && id < RX_NO_ID;
    rx_word name = rx_tidy(rx_unquote(rx_trim(rest)), &r->scratch);
    if (!numbered || !name.text) {
        rx_input_fail(&r->in, "expected a name, a tab and its id, and found '%.*s'", rx_shown(line),
                      line.text);
        return rx_input_status(&r->in, err);
    }
    if (r->only && rx_table_find(r->only, name.text, name.size) == RX_NO_ID) return RX_OK;
    name = rx_copy(name, &r->names);
    name.id = (uint32_t)id;
    return name.text ? RX_PUSH(r->entries, err, (entry){name, r->in.line})
                     : RX_NO_MEMORY(err, "names");
}

static int by_id(const void *a, const void *b)
{
    const entry *x = a, *y = b;
    if (x->name.id != y->name.id) return x->name.id < y->name.id ? -1 : 1;
    return (x->line > y->line) - (x->line < y->line);
}

static rx_status number_names(rx_table *table, rx_openke_ids *ids, reading *r, rx_error *err)
{
    *ids = (rx_openke_ids){r->rows, calloc(r->rows + 1, sizeof *ids->kept)};
    if (!ids->kept) return RX_NO_MEMORY(err, "names");
    if (!r->entries.at) return RX_OK;
    qsort(r->entries.at, r->entries.count, sizeof *r->entries.at, by_id);
    for (uint32_t i = 0, id; i < r->entries.count; i++) {
        rx_word w = r->entries.at[i].name;
        RX_TRY(rx_table_add(table, &id, w.text, w.size, err));
        if (id != i || w.id >= r->rows || ids->kept[w.id])
            return RX_FAIL(
                err, RX_EINPUT,
                "%s:%zu: names must be distinct, with the ids 0 to %zu; '%.*s' has %" PRIu32,
                r->in.name.text, r->entries.at[i].line, r->rows - 1, rx_shown(w), w.text, w.id);
        ids->kept[w.id] = id + 1;
    }
    return RX_OK;
}

static rx_status read_names(rx_table *table, rx_openke_ids *ids, const char *folder,
                            const char *name, const rx_table *only, rx_error *err)
{
    rx_path path;
    if (!rx_find_packed(&path, folder, name))
        return RX_FAIL(err, RX_EINPUT, "%s has no %s, so it is not an OpenKE folder", folder, name);
    reading r = {take_name, .only = only};
    rx_status s = read_file(&r, path.text, err);
    if (s == RX_OK) s = number_names(table, ids, &r, err);
    free(r.entries.at);
    rx_arena_free(&r.names);
    return s;
}

static rx_status take_fact(reading *r, rx_word line, rx_error *err)
{
    enum { HEAD, TAIL, RELATION };
    rx_triples *t = r->triples;
    int64_t id[3];
    rx_word rest = line;
    bool numbers = true;
    for (int i = RELATION; i >= HEAD; i--)
        numbers = rx_parse_integer(&id[i], take_last(&rest)) && numbers && id[i] >= 0;
    if (!numbers || rx_trim(rest).size)
        rx_input_fail(&r->in, "expected the ids of a head, a tail and a relation, and found '%.*s'",
                      rx_shown(line), line.text);
    for (int i = HEAD; numbers && i <= RELATION; i++) {
        size_t count = i == RELATION ? t->relations.words.count : r->ids->entities;
        if ((uint64_t)id[i] >= count)
            rx_input_fail(&r->in,
                          "%s has the number %" PRId64 ", but there are %zu, counted from 0",
                          i == RELATION ? "a relation" : "an entity", id[i], count);
    }
    if (!numbers || r->in.status != RX_OK) return rx_input_status(&r->in, err);
    uint32_t head = r->ids->kept[id[HEAD]], tail = r->ids->kept[id[TAIL]];
    if (head && tail)
        return RX_PUSH(t->splits[r->split], err,
                       (rx_triple){head - 1, (uint32_t)id[RELATION], tail - 1});
    t->skipped[r->split]++;
    return RX_OK;
}

rx_status rx_openke_read_unsettled(rx_triples *t, rx_openke_ids *ids, const char *folder,
                                   const rx_table *only, rx_error *err)
{
    static const char *const names[RX_SPLITS] = {"train2id.txt", "valid2id.txt", "test2id.txt"};
    RX_TRY(read_names(&t->entities, ids, folder, "entity2id.txt", only, err));
    rx_openke_ids relations = {0};
    rx_status s = read_names(&t->relations, &relations, folder, "relation2id.txt", NULL, err);
    free(relations.kept);
    for (rx_split split = RX_TRAIN; s == RX_OK && split < RX_SPLITS; split++) {
        rx_path path;
        reading r = {take_fact, .triples = t, .split = split, .ids = ids};
        if (rx_find_packed(&path, folder, names[split]) ||
            (split == RX_TRAIN && rx_find_packed(&path, folder, "triple2id.txt")))
            s = read_file(&r, path.text, err);
    }
    return s;
}

rx_status rx_openke_read(rx_triples *t, rx_openke_ids *ids, const char *folder,
                         const rx_table *only, rx_error *err)
{
    RX_TRY(rx_openke_read_unsettled(t, ids, folder, only, err));
    for (rx_split split = RX_TRAIN; split < RX_SPLITS; split++) rx_triples_settle(t, split);
    return RX_OK;
}

bool rx_find_packed(rx_path *out, const char *folder, const char *name)
{
    static const char *const endings[] = {"", ".gz", ".bz2", ".xz", ".zst", ".zip"};
    for (size_t i = 0; i < RX_COUNT(endings); i++) {
        *out = rx_path_of("%s/%s%s", folder, name, endings[i]);
        if (rx_is_file(out->text)) return true;
    }
    return false;
}
