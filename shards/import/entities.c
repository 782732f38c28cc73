/* Keeps the Wikipedia entity vectors that the mentions need, and the commonest others. */
#include "base/guard.h"
#include "base/system.h"
#include "shards/import/job.h"
#include "shards/text/text.h"
#include "shards/vectors/entity_vectors.h"

#include <instance.pb-c.h>
#include <stdlib.h>
#include <strings.h>

enum { COMMON_PAGES = 20000, FRAME_FLOATS = 1 << 18 };

/* Table 7 of Adel and Strötgen 2021: the types of ACE 2005, and those of TACRED. */
static const char *const usual_pages[][2] = {
    {"PER", "Person"},
    {"ORG", "Organization"},
    {"LOC", "Location (geography)"},
    {"GPE", "Nation"},
    {"FAC", "Physical plant"},
    {"VEH", "Vehicle"},
    {"WEA", "Weapon"},
    {"PERSON", "Person"},
    {"ORGANIZATION", "Organization"},
    {"LOCATION", "Location (geography)"},
    {"CITY", "City"},
    {"STATE_OR_PROVINCE", "State (polity)"},
    {"COUNTRY", "Country"},
    {"CAUSE_OF_DEATH", "Cause of death"},
    {"CRIMINAL_CHARGE", "Criminal charge"},
    {"DATE", "Calendar date"},
    {"DURATION", "Time"},
    {"IDEOLOGY", "Ideology"},
    {"NATIONALITY", "Nationality"},
    {"NUMBER", "Number"},
    {"RELIGION", "Religion"},
    {"TITLE", "Profession"},
    {"URL", "Uniform Resource Locator"},
};

static rx_status add_key(rx_table *table, uint32_t *id, rx_page_key key, rx_error *err)
{
    return rx_table_add(table, id, key.text, strlen(key.text), err);
}

static rx_status set_type(rx_import_entity_vectors *p, rx_page_key type, uint32_t page,
                          rx_error *err)
{
    uint32_t id;
    RX_TRY(add_key(&p->types, &id, type, err));
    if (id == p->page_of.count) return RX_PUSH(p->page_of, err, page);
    p->page_of.at[id] = page;
    return RX_OK;
}

static rx_status add_type(rx_import_entity_vectors *p, rx_word type, rx_word title, rx_error *err)
{
    uint32_t page;
    RX_TRY(add_key(&p->wanted, &page, rx_page_of_title(title), err));
    return set_type(p, rx_page_of_type(type), page, err);
}

static rx_status add_given_types(void *context, rx_error *err)
{
    rx_import_job *job = context;
    const rx_opt_list *given = &job->options->type_pages;
    rx_arena *arena = &job->pages.memory;
    for (size_t i = 0; i < given->count; i++) {
        const char *text = given->at[i], *equals = strchrnul(text, '=');
        bool sound = *equals && !rx_find_bad_byte(text, strlen(text));
        rx_word type = rx_tidy(rx_slice(text, sound ? (size_t)(equals - text) : 0), arena);
        rx_word title = rx_tidy(rx_word_of(sound ? equals + 1 : ""), arena);
        if (!type.text || !title.text)
            return RX_FAIL(err, RX_EINPUT,
                           "--type-pages takes TYPE=TITLE, such as Peop=Person, not '%s'", text);
        RX_TRY(add_type(&job->pages, type, title, err));
    }
    return RX_OK;
}

rx_status rx_import_open_entity_vectors(rx_import_job *job, rx_error *err)
{
    const rx_import_options *o = job->options;
    rx_import_entity_vectors *p = &job->pages;
    if (!o->entities)
        return o->type_pages.count ? RX_FAIL(err, RX_EINPUT, "--type-pages needs --entities")
                                   : RX_OK;
    for (size_t i = 0; i < RX_COUNT(usual_pages); i++)
        RX_TRY(add_type(p, rx_word_of(usual_pages[i][0]), rx_word_of(usual_pages[i][1]), err));
    RX_TRY(rx_guard(&p->memory, add_given_types, job, err));
    return rx_vectors_open(&p->file, o->entities, err);
}

rx_status rx_import_want_entity_vectors(rx_import_job *job, const rx_sentence *s, rx_error *err)
{
    rx_import_entity_vectors *p = &job->pages;
    for (const rx_mention *m = s->mentions;
         job->options->entities && m < s->mentions + s->n_mentions; m++) {
        RX_TRY(add_key(&p->wanted, NULL, rx_page_of_link(m->entity), err));
        RX_TRY(add_key(&p->wanted, NULL, rx_page_of_title(m->name), err));
        if (m->type.text) RX_TRY(add_key(&p->met_types, NULL, rx_page_of_type(m->type), err));
    }
    return RX_OK;
}

typedef struct {
    rx_import_job *job;
    rx_table kept;
    RX_ARRAY(char *) keys;
    RX_ARRAY(float) values;
} keeper;

static rx_status flush(keeper *k, rx_error *err)
{
    Relix__Pages message = RELIX__PAGES__INIT;
    message.keys = k->keys.at;
    message.n_keys = k->keys.count;
    message.values = k->values.at;
    message.n_values = k->values.count;
    k->keys.count = k->values.count = 0;
    return message.n_keys
               ? rx_shard_append(&k->job->writers[RX_ENTITY_VECTORS_SHARD], &message.base, err)
               : RX_OK;
}

/* Stores the file's present row under a key, unless an earlier row has that. */
static rx_status keep(keeper *k, const char *key, rx_error *err)
{
    rx_vectors *file = &k->job->pages.file;
    size_t before = k->kept.words.count;
    RX_TRY(rx_table_add(&k->kept, NULL, key, strlen(key), err));
    if (k->kept.words.count == before) return RX_OK;
    RX_TRY(RX_PUSH(k->keys, err, (char *)k->kept.words.at[before].text));
    RX_TRY(RX_RESERVE(k->values, k->values.count + file->size, err));
    RX_TRY(rx_vectors_values(file, k->values.at + k->values.count, err));
    k->values.count += file->size;
    return k->values.count >= FRAME_FLOATS ? flush(k, err) : RX_OK;
}

/* A type of the data, such as Org, takes the page of the last that differs from it only by case. */
static rx_status match_types(rx_import_entity_vectors *p, rx_error *err)
{
    size_t listed = p->types.words.count;
    for (size_t i = 0; i < p->met_types.words.count; i++) {
        rx_word type = p->met_types.words.at[i];
        rx_page_key key;
        memcpy(key.text, type.text, type.size + 1);
        if (rx_table_find(&p->types, type.text, type.size) != RX_NO_ID) continue;
        for (size_t t = 0; t < listed; t++)
            if (strcasecmp(type.text, p->types.words.at[t].text) == 0)
                RX_TRY(set_type(p, key, p->page_of.at[t], err));
    }
    return RX_OK;
}

static void note_lacking_types(const keeper *k)
{
    const rx_import_entity_vectors *p = &k->job->pages;
    for (size_t t = 0; t < p->met_types.words.count; t++) {
        rx_word type = p->met_types.words.at[t];
        if (!type.size || rx_table_find(&k->kept, type.text, type.size) != RX_NO_ID) continue;
        uint32_t listed = rx_table_find(&p->types, type.text, type.size);
        const char *row =
            listed == RX_NO_ID ? NULL : p->wanted.words.at[p->page_of.at[listed]].text;
        rx_note("no page stands for the type '%s'%s%s, so its unknown entities get zeros; "
                "--type-pages can name one",
                strchr(type.text, '/') + 1, row ? ", as the file has no row " : "", row ? row : "");
    }
}

static rx_status keep_all(keeper *k, rx_error *err)
{
    rx_import_entity_vectors *p = &k->job->pages;
    size_t rows = 0, used = 0;
    RX_TRY(match_types(p, err));
    for (;;) {
        rx_word word;
        RX_TRY(rx_vectors_next(&p->file, &word, err));
        if (!word.text) break;
        rx_page_key key = rx_page_of_title(word);
        if (!rx_is_page_row(word) || !*key.text) continue;
        uint32_t id = rx_table_find(&p->wanted, key.text, strlen(key.text));
        used += id != RX_NO_ID;
        if (++rows <= COMMON_PAGES || id != RX_NO_ID) RX_TRY(keep(k, key.text, err));
        for (size_t t = 0; id != RX_NO_ID && t < p->page_of.count; t++)
            if (p->page_of.at[t] == id) RX_TRY(keep(k, p->types.words.at[t].text, err));
    }
    if (!rows)
        return RX_FAIL(err, RX_EINPUT,
                       "%s has no " RX_PAGE_PREFIX "Title rows, as wikipedia2vec writes them",
                       p->file.in.name.text);
    rx_note("%s has %zu entities, of which the mentions or their types name %zu",
            p->file.in.name.text, rows, used);
    rx_vectors_remark(&p->file);
    note_lacking_types(k);
    k->job->manifest.info.wikipedia_size = p->file.size;
    return flush(k, err);
}

rx_status rx_import_write_entity_vectors(rx_import_job *job, rx_error *err)
{
    keeper k = {.job = job};
    rx_status s = job->options->entities ? keep_all(&k, err) : RX_OK;
    rx_table_free(&k.kept);
    free(k.keys.at);
    free(k.values.at);
    return s;
}

void rx_import_free_entity_vectors(rx_import_job *job)
{
    rx_import_entity_vectors *p = &job->pages;
    rx_vectors_close(&p->file);
    rx_table_free(&p->wanted);
    rx_table_free(&p->types);
    rx_table_free(&p->met_types);
    rx_arena_free(&p->memory);
    free(p->page_of.at);
}
