#include "shards/triples.h"

#include "base/guard.h"
#include "shards/input.h"
#include "shards/text.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_FIELDS = 3 };

int rx_triple_order(const void *a, const void *b)
{
    const rx_triple *x = a, *y = b;
    if (x->head != y->head) return x->head < y->head ? -1 : 1;
    if (x->relation != y->relation) return x->relation < y->relation ? -1 : 1;
    return (x->tail > y->tail) - (x->tail < y->tail);
}

static void settle(rx_triples *t, rx_split split)
{
    rx_triple *at = t->splits[split].at;
    size_t kept = 0;
    if (!at) return;
    qsort(at, t->splits[split].count, sizeof *at, rx_triple_order);
    for (size_t i = 0; i < t->splits[split].count; i++)
        if (!kept || rx_triple_order(&at[kept - 1], &at[i])) at[kept++] = at[i];
    t->splits[split].count = kept;
}

static rx_status add_named(rx_triples *t, rx_split split, const rx_word names[3], rx_error *err)
{
    uint32_t ids[3];
    for (int i = 0; i < 3; i++) {
        rx_table *table = i == 1 ? &t->relations : &t->entities;
        if (split == RX_TRAIN) {
            RX_TRY(rx_table_add(table, &ids[i], names[i].text, names[i].size, err));
        } else if ((ids[i] = rx_table_find(table, names[i].text, names[i].size)) == RX_NO_ID) {
            t->skipped[split]++;
            return RX_OK;
        }
    }
    return RX_PUSH(t->splits[split], err, (rx_triple){ids[0], ids[1], ids[2]});
}

/* A file of rows, each of which goes to `take`. */
typedef struct reading {
    rx_triples *triples;
    rx_split split;
    bool counted; /* the first line may give the number of rows, as OpenKE's do */
    size_t width;
    const char *expected;
    rx_status (*take)(struct reading *, const rx_word *fields, rx_error *);
    RX_ARRAY(rx_word) names; /* those of an id file, each with its id */

    rx_input in;
    rx_arena scratch, kept;
} reading;

static size_t cut_fields(rx_word *fields, rx_word line, rx_arena *arena)
{
    char parting = memchr(line.text, '\t', line.size) ? '\t' : ' ';
    size_t count = 0;
    for (const char *at = line.text, *end = at + line.size, *stop; at < end; at = stop + 1) {
        if (!(stop = memchr(at, parting, (size_t)(end - at)))) stop = end;
        rx_word field = rx_trim(rx_slice(at, (size_t)(stop - at)));
        if (field.size > 1 && field.text[0] == '"' && field.text[field.size - 1] == '"')
            field = rx_slice(field.text + 1, field.size - 2); /* as a spreadsheet quotes it */
        field = rx_tidy(field, arena);
        if (field.text && count++ < MOST_FIELDS) fields[count - 1] = field;
    }
    return count;
}

static rx_status read_rows(void *context, rx_error *err)
{
    reading *r = context;
    rx_input *in = &r->in;
    int64_t declared = -1, rows = 0;
    for (size_t size; (size = rx_input_next_line(in)) && rx_input_allows(in, size);) {
        rx_word fields[MOST_FIELDS];
        rx_arena_reset(&r->scratch);
        if (rx_find_bad_byte(in->at, size)) {
            rx_input_fail(in, "the text is not UTF-8; save the file as UTF-8");
            break;
        }
        size_t count = cut_fields(fields, rx_trim(rx_slice(in->at, size)), &r->scratch);
        if (count == r->width) {
            RX_TRY(r->take(r, fields, err));
            rows++;
        } else if (!r->counted || rows || declared >= 0 || count != 1 ||
                   !rx_parse_integer(&declared, fields[0])) {
            rx_input_fail(in, "expected %s, parted by tabs, and found %zu field%s", r->expected,
                          count, count == 1 ? "" : "s");
        }
        RX_TRY(rx_input_status(in, err));
        rx_input_skip(in, size);
    }
    RX_TRY(rx_input_status(in, err));
    if (declared < 0 || declared == rows) return RX_OK;
    return RX_FAIL(err, RX_EINPUT,
                   "%s: its first line promises %" PRId64 " rows, and it has %" PRId64,
                   in->name.text, declared, rows);
}

static rx_status read_file(reading *r, const char *path, rx_error *err)
{
    rx_status s = rx_input_open(&r->in, path, RX_AS_TEXT, err);
    if (s == RX_OK) s = rx_guard(&r->scratch, read_rows, r, err);
    rx_input_close(&r->in);
    rx_arena_free(&r->scratch);
    return s;
}

static rx_status take_named(reading *r, const rx_word *fields, rx_error *err)
{
    static const char *const titles[] = {"relation", "predicate"};
    rx_word middle = rx_fold(fields[1], &r->scratch);
    for (size_t i = 0; !r->triples->splits[r->split].count && i < RX_COUNT(titles); i++)
        if (rx_word_equal(middle, rx_word_of(titles[i]))) return RX_OK; /* a header */
    return add_named(r->triples, r->split, fields, err);
}

rx_status rx_triples_read_named(rx_triples *t, rx_split split, const char *path, rx_error *err)
{
    reading r = {t, split, false, 3, "a head, a relation and a tail", .take = take_named};
    RX_TRY(read_file(&r, path, err));
    settle(t, split);
    return RX_OK;
}

/* Fails the input unless the field is a number below `count`. */
static uint32_t number_below(reading *r, rx_word field, size_t count, const char *what)
{
    int64_t id;
    if (!rx_parse_integer(&id, field) || id < 0)
        rx_input_fail(&r->in, "expected the number of %s, and found '%.*s'", what, rx_shown(field),
                      field.text);
    else if ((uint64_t)id >= count)
        rx_input_fail(&r->in, "%s has the number %" PRId64 ", but there are %zu, counted from 0",
                      what, id, count);
    else
        return (uint32_t)id;
    return 0;
}

static rx_status take_name(reading *r, const rx_word *fields, rx_error *err)
{
    rx_word name =
        rx_slice(rx_arena_text(&r->kept, fields[0].text, fields[0].size), fields[0].size);
    name.id = number_below(r, fields[1], RX_NO_ID, "a name");
    return name.text ? RX_PUSH(r->names, err, name) : RX_NO_MEMORY(err, "names");
}

static int by_id(const void *a, const void *b)
{
    const rx_word *x = a, *y = b;
    return (x->id > y->id) - (x->id < y->id);
}

static rx_status read_names(rx_table *table, const char *folder, const char *name, rx_error *err)
{
    rx_path path;
    if (!rx_find_packed(&path, folder, name))
        return RX_FAIL(err, RX_EINPUT, "%s has no %s, so it is not an OpenKE folder", folder, name);
    reading r = {.counted = true, .width = 2, .expected = "a name and its id", .take = take_name};
    rx_status s = read_file(&r, path.text, err);
    if (r.names.at) qsort(r.names.at, r.names.count, sizeof *r.names.at, by_id);
    for (uint32_t i = 0, id; s == RX_OK && r.names.at && i < r.names.count; i++) {
        rx_word w = r.names.at[i];
        s = rx_table_add(table, &id, w.text, w.size, err);
        if (s == RX_OK && (id != i || w.id != i))
            s = RX_FAIL(err, RX_EINPUT,
                        "%s: names must be distinct, with the ids 0 to %zu; '%.*s' has %" PRIu32,
                        path.text, r.names.count - 1, rx_shown(w), w.text, w.id);
    }
    free(r.names.at);
    rx_arena_free(&r.kept);
    return s;
}

static rx_status take_numbered(reading *r, const rx_word *fields, rx_error *err)
{
    rx_triples *t = r->triples;
    rx_triple triple;
    triple.head = number_below(r, fields[0], t->entities.words.count, "an entity");
    triple.tail = number_below(r, fields[1], t->entities.words.count, "an entity");
    triple.relation = number_below(r, fields[2], t->relations.words.count, "a relation");
    return RX_PUSH(t->splits[r->split], err, triple);
}

rx_status rx_triples_read_openke(rx_triples *t, const char *folder, rx_error *err)
{
    static const char *const names[RX_SPLITS] = {"train2id.txt", "valid2id.txt", "test2id.txt"};
    RX_TRY(read_names(&t->entities, folder, "entity2id.txt", err));
    RX_TRY(read_names(&t->relations, folder, "relation2id.txt", err));
    for (rx_split split = RX_TRAIN; split < RX_SPLITS; split++) {
        rx_path path;
        reading r = {
            t, split, true, 3, "the ids of a head, a tail and a relation", .take = take_numbered};
        if (rx_find_packed(&path, folder, names[split])) RX_TRY(read_file(&r, path.text, err));
        settle(t, split);
    }
    return RX_OK;
}

typedef struct {
    rx_triples *triples;
    rx_split split;
    bool has_negative;
} collector;

static rx_status collect(void *context, const rx_sentence *s, rx_error *err)
{
    const collector *c = context;
    for (const rx_pair *p = s->pairs; p < s->pairs + s->n_pairs; p++)
        for (const rx_label *l = p->labels; l < p->labels + p->n_labels; l++) {
            const rx_mention *h = &s->mentions[l->reversed ? p->tail : p->head];
            const rx_mention *t = &s->mentions[l->reversed ? p->head : p->tail];
            rx_word names[] = {h->entity.text ? h->entity : h->name, l->name,
                               t->entity.text ? t->entity : t->name};
            if (names[0].text && names[2].text && l->name.id >= c->has_negative)
                RX_TRY(add_named(c->triples, c->split, names, err));
        }
    return RX_OK;
}

rx_status rx_triples_read_dataset(rx_triples *t, const rx_dataset *data, rx_error *err)
{
    for (rx_split split = RX_TRAIN; split < RX_SPLITS; split++) {
        collector c = {t, split, rx_dataset_about(data)->has_negative};
        RX_TRY(rx_dataset_each(data, split, false, collect, &c, err));
        settle(t, split);
    }
    return RX_OK;
}

void rx_triples_free(rx_triples *t)
{
    rx_table_free(&t->entities);
    rx_table_free(&t->relations);
    for (int split = 0; split < RX_SPLITS; split++) free(t->splits[split].at);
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
