/* serd is given one line at a time, so that a fault is named by the line that has it. */
#include "shards/kg/ntriples.h"

#include "base/guard.h"
#include "shards/text/text.h"

#include <serd/serd.h>
#include <strings.h>

#define WIKIDATA "http://www.wikidata.org/"
#define SKOS "http://www.w3.org/2004/02/skos/core#"

enum { GLIMPSED_LINES = 32 };

static const char *const name_predicates[] = {"http://www.w3.org/2000/01/rdf-schema#label",
                                              SKOS "prefLabel", SKOS "altLabel"};

typedef struct {
    rx_input *in;
    const rx_ntriples_reading *how;
    SerdReader *reader;
    rx_arena scratch;
    /* The present line's. */
    size_t triples;
    rx_word parts[3], language;
    SerdType types[3];
} reading;

bool rx_is_ntriples(rx_input *in)
{
    const char *suffix = strcasestr(basename(in->name.text), ".nt");
    if (suffix && (!suffix[3] || suffix[3] == '.')) return true;
    for (size_t lines = 0, start, end = 0; lines < GLIMPSED_LINES;) {
        if ((start = rx_input_past_blanks(in, end)) == in->size) break;
        size_t last = end = rx_input_line_end(in, start);
        while (rx_is_blank(in->at[--last])) continue;
        if (in->at[start] == '#') continue;
        if (in->at[start] != '<' && in->at[start] != '_') break;
        if (in->at[last] == '.') return true;
        lines++;
    }
    return false;
}

static SerdStatus on_error(void *context, const SerdError *error)
{
    char cause[200];
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    vsnprintf(cause, sizeof cause, error->fmt, *error->args);
#pragma GCC diagnostic pop
    rx_word said = rx_word_of(cause);
    const char *bad = rx_find_bad_byte(said.text, said.size);
    int size = (int)rx_min(bad ? (size_t)(bad - cause) : said.size, strcspn(cause, "\n"));
    rx_input_fail(((reading *)context)->in, "the triple is malformed: %.*s", size, cause);
    return SERD_SUCCESS;
}

/* No jump may leave serd, so the scratch arena is not guarded here. */
static rx_word copy_node(reading *r, const SerdNode *node)
{
    return node ? rx_copy(rx_slice((const char *)node->buf, node->n_bytes), &r->scratch)
                : rx_word_of("");
}

static SerdStatus on_triple(void *context, SerdStatementFlags flags, const SerdNode *graph,
                            const SerdNode *subject, const SerdNode *predicate,
                            const SerdNode *object, const SerdNode *datatype,
                            const SerdNode *language)
{
    (void)flags, (void)graph, (void)datatype;
    reading *r = context;
    const SerdNode *nodes[] = {subject, predicate, object};
    r->triples++;
    r->language = copy_node(r, language);
    for (size_t i = 0; i < 3; i++) {
        r->parts[i] = copy_node(r, nodes[i]);
        r->types[i] = nodes[i]->type;
    }
    return SERD_SUCCESS;
}

static bool starts_with(rx_word word, const char *start)
{
    return strncmp(word.text, start, strlen(start)) == 0;
}

/* Cuts one of Wikidata's IRIs to its id, if it starts as given, up to the id's letter. */
static bool cut_to_id(rx_word *iri, const char *start)
{
    if (!starts_with(*iri, start)) return false;
    *iri = rx_word_of(iri->text + strlen(start) - 1);
    return true;
}

static bool is_in_language(rx_word tag, const char *wanted)
{
    size_t size = strlen(wanted);
    return !tag.size || strcasecmp(tag.text, "mul") == 0 ||
           (strncasecmp(tag.text, wanted, size) == 0 && (!tag.text[size] || tag.text[size] == '-'));
}

static rx_status take_name(reading *r, rx_error *err)
{
    const rx_ntriples_reading *how = r->how;
    rx_word *id = &r->parts[0], name = r->parts[2];
    bool is_name = false;
    for (size_t i = 0; i < RX_COUNT(name_predicates); i++)
        is_name |= strcmp(r->parts[1].text, name_predicates[i]) == 0;
    if (!is_name || !how->names.take || !is_in_language(r->language, how->language) ||
        rx_find_bad_byte(name.text, name.size) ||
        (starts_with(*id, WIKIDATA) && !cut_to_id(id, WIKIDATA "entity/Q")))
        return RX_OK;
    return how->names.take(how->names.context, *id, name, &r->scratch, err);
}

static rx_status take_triple(void *context, rx_error *err)
{
    reading *r = context;
    rx_word *parts = r->parts;
    for (size_t i = 0; i < 3; i++) {
        if (!parts[i].text || !r->language.text) return RX_NO_MEMORY(err, "a triple");
        bool is_iri = r->types[i] == SERD_URI;
        if (r->types[i] == SERD_CURIE || (is_iri && rx_find_bad_byte(parts[i].text, parts[i].size)))
            rx_input_fail(r->in, "the triple is malformed: expected an IRI in angle brackets");
    }
    RX_TRY(rx_input_status(r->in, err));
    if (r->types[0] != SERD_URI || r->types[2] == SERD_BLANK) return RX_OK;
    if (r->types[2] == SERD_LITERAL) return take_name(r, err);
    bool of_wikidata = false;
    for (size_t i = 0; i < 3; i++) of_wikidata |= starts_with(parts[i], WIKIDATA);
    bool counts = !of_wikidata || (cut_to_id(&parts[0], WIKIDATA "entity/Q") &&
                                   cut_to_id(&parts[1], WIKIDATA "prop/direct/P") &&
                                   cut_to_id(&parts[2], WIKIDATA "entity/Q"));
    return counts && r->how->facts ? rx_triples_add(r->how->facts, r->how->split, parts, err)
                                   : RX_OK;
}

static rx_status read_line(reading *r, rx_word line, rx_error *err)
{
    line = rx_trim(line);
    if (!line.size || *line.text == '#') return RX_OK;
    rx_arena_reset(&r->scratch);
    const char *text = rx_arena_text(&r->scratch, line.text, line.size);
    if (!text) return RX_NO_MEMORY(err, "a triple");
    r->triples = 0;
    if (serd_reader_read_string(r->reader, (const uint8_t *)text) > SERD_FAILURE || r->triples != 1)
        rx_input_fail(r->in, "the triple is malformed: expected a subject, a predicate, an object "
                             "and a full stop");
    RX_TRY(rx_input_status(r->in, err));
    return rx_guard(&r->scratch, take_triple, r, err);
}

rx_status rx_ntriples_read(rx_input *in, const rx_ntriples_reading *how, rx_error *err)
{
    reading r = {in, .how = how};
    r.reader = serd_reader_new(SERD_NTRIPLES, &r, NULL, NULL, NULL, on_triple, NULL);
    if (!r.reader) return RX_NO_MEMORY(err, "triples");
    serd_reader_set_strict(r.reader, true);
    serd_reader_set_error_sink(r.reader, on_error, &r);
    rx_status s = RX_OK;
    for (rx_word line; s == RX_OK && (line = rx_input_text_line(in)).size;
         rx_input_skip(in, line.size))
        s = read_line(&r, line, err);
    serd_reader_free(r.reader);
    rx_arena_free(&r.scratch);
    return s == RX_OK ? rx_input_status(in, err) : s;
}
