/* WebAnno TSV 3, which INCEpTION exports too. A file is one document. Its header declares layers,
 * each with a column for every feature, and its rows are tokens:
 *
 *     #T_SP=webanno.custom.Ent|kind                       spans
 *     #T_RL=webanno.custom.Rel|kind|BT_webanno.custom.Ent relations; the last column is the source
 *     1-3  12-18  Zentra  ORG[2]  works_for  1-1[1_2]
 *
 * "_" is no annotation, "*" one without a value, and "|" parts several on one token. [N] numbers a
 * span that has several tokens or shares one. A relation stands on its target's first token. */
#include "shards/corpus/formats/format.h"
#include "shards/corpus/index.h"
#include "shards/text/text.h"

enum { MOST_LAYERS = 32, MOST_COLUMNS = 128, WIDEST_GAP = 64, FIRST_FEATURE = 3 };

typedef struct {
    rx_word name, base; /* `base` is the layer whose spans a relation joins */
    size_t column, width;
    bool is_used;
} layer;

typedef struct {
    rx_raw_record *raw;
    layer layers[MOST_LAYERS];
    size_t n_layers;
    rx_index spans; /* gives the mention of "LAYER [N]", or else of "LAYER ADDRESS" */
    char *text;
    size_t size, points; /* of the text so far, in bytes and code points */
    int64_t file_end;    /* the last token's end, as the file counts */
    rx_raw_mention token;
    int64_t token_offset;
} document;

static bool has_prefix(rx_word word, const char *prefix)
{
    return word.size >= strlen(prefix) && memcmp(word.text, prefix, strlen(prefix)) == 0;
}

static bool is_format_line(rx_word line)
{
    return has_prefix(line, "#FORMAT=WebAnno TSV 3");
}

static rx_line_role starts(const rx_opening *o, rx_layout *l)
{
    (void)l;
    return is_format_line(o->text) ? RX_RECORD_LINE : RX_FOREIGN_LINE;
}

/* Files may be joined. */
static size_t cut(rx_input *in, const void *header)
{
    (void)header;
    return rx_cut_up_to(in, is_format_line);
}

/* Of DKPro's own layers, these few are about entities; the rest are grammar. */
static bool is_about_entities(rx_word name)
{
    static const char *const endings[] = {"NamedEntity", "SemArg", "SemPred"};
    for (size_t i = 0; i < RX_COUNT(endings); i++)
        if (memmem(name.text, name.size, endings[i], strlen(endings[i]))) return true;
    return !has_prefix(name, "de.tudarmstadt.ukp.dkpro.") && !has_prefix(name, "org.dkpro.");
}

static void add_layer(document *doc, rx_word line)
{
    if (doc->n_layers == MOST_LAYERS) return;
    layer *l = &doc->layers[doc->n_layers++];
    bool is_chain = has_prefix(rx_take_until(&line, '='), "#T_CH");
    *l = (layer){rx_take_until(&line, '|'),
                 .column = doc->n_layers > 1 ? l[-1].column + l[-1].width : FIRST_FEATURE};
    for (line = rx_trim(line); line.size; l->width++) {
        rx_word feature = rx_take_until(&line, '|');
        if (has_prefix(feature, "BT_")) l->base = rx_slice(feature.text + 3, feature.size - 3);
    }
    l->width = rx_max(l->width, 1);
    l->is_used = !is_chain && is_about_entities(l->name) && l->column + l->width <= MOST_COLUMNS;
}

/* Writes a value without its escapes, and returns its size. */
static size_t unescape(char *out, rx_word value)
{
    size_t size = 0;
    for (size_t i = 0; i < value.size; i++) {
        bool escaped = value.text[i] == '\\' && i + 1 < value.size;
        char c = value.text[i += escaped];
        out[size++] = (char)(escaped && strchr("tnr", c) ? ' ' : c);
    }
    return size;
}

/* Takes the next of a cell's values, and gives it without the "[...]" that goes to *number. */
static rx_word take_value(rx_word *cell, rx_word *number, rx_arena *arena)
{
    size_t end = 0, bracket = SIZE_MAX;
    for (; end < cell->size && cell->text[end] != '|'; end++) {
        if (cell->text[end] == '[') bracket = end;
        if (cell->text[end] == '\\' && end + 1 < cell->size) end++;
    }
    if (bracket != SIZE_MAX && cell->text[end - 1] == ']')
        *number = rx_slice(cell->text + bracket + 1, end - bracket - 2);
    rx_word value = rx_slice(cell->text, rx_min(bracket, end));
    *cell = rx_slice(cell->text + end + (end < cell->size), cell->size - end - (end < cell->size));
    if (!value.size || (value.size == 1 && strchr("*_", *value.text))) return rx_word_of(NULL);
    char *plain = RX_TAKE(arena, char, value.size);
    return rx_slice(plain, unescape(plain, value));
}

/* The next annotation's label is its last feature that has a value. */
static rx_word take_label(rx_word *cells, size_t n, rx_word *number, rx_arena *arena)
{
    rx_word label = rx_word_of(NULL);
    for (size_t i = 0; i < n; i++) {
        rx_word value = take_value(&cells[i], number, arena);
        if (value.text) label = value;
    }
    return label;
}

static rx_word span_key(rx_word layer_name, rx_word address, rx_word number, rx_arena *arena)
{
    bool numbered = number.size && !rx_word_equal(number, rx_word_of("0"));
    rx_word own = numbered ? number : address;
    return rx_word_of(rx_arena_printf(arena, "%.*s %s%.*s", (int)rx_min(layer_name.size, 256),
                                      layer_name.text, numbered ? "[" : "", (int)own.size,
                                      own.text));
}

static bool has_annotation(rx_word cell)
{
    return cell.size && !rx_word_equal(cell, rx_word_of("_"));
}

static void add_spans(document *doc, const layer *l, rx_word *row, rx_raw_mention place)
{
    rx_raw_record *raw = doc->raw;
    while (has_annotation(row[l->column])) {
        rx_word number = rx_word_of(NULL);
        place.type = take_label(row + l->column, l->width, &number, raw->arena);
        uint32_t mention =
            rx_index_add(&doc->spans, span_key(l->name, *row, number, raw->arena), raw->n_mentions);
        if (mention == raw->n_mentions) rx_raw_record_add_mention(raw, place);
        raw->mentions[mention].end = place.end;
    }
}

static void add_relations(document *doc, const layer *l, rx_word *row)
{
    rx_raw_record *raw = doc->raw;
    for (rx_word *sources = &row[l->column + l->width - 1]; has_annotation(*sources);) {
        rx_word numbers = rx_slice("", 0), ignored;
        rx_word label = take_label(row + l->column, l->width - 1, &ignored, raw->arena);
        rx_word source = take_value(sources, &numbers, raw->arena);
        if (!source.text) continue;
        rx_word from = span_key(l->base, source, rx_take_until(&numbers, '_'), raw->arena);
        rx_word to = span_key(l->base, *row, numbers, raw->arena);
        rx_raw_record_relate(raw, rx_index_find(&doc->spans, from), rx_index_find(&doc->spans, to),
                             label);
    }
}

/* Adds the row's token to the text, unless it is a part of the last one, and gives its span. */
static rx_raw_mention add_token(document *doc, const rx_word *row, rx_word *sentence)
{
    rx_raw_record *raw = doc->raw;
    rx_word offsets = row[1], address = row[0], number = rx_take_until(&address, '-');
    int64_t begin = 0, end = 0;
    if (!rx_parse_integer(&begin, rx_take_until(&offsets, '-')) ||
        !rx_parse_integer(&end, offsets) || !row[2].size)
        rx_reject(raw, "a row is not a token's address, offsets and text");
    if (memchr(address.text, '.', address.size)) {
        rx_raw_mention part = doc->token;
        part.end = part.begin + end - doc->token_offset;
        part.begin += begin - doc->token_offset;
        return part;
    }
    for (int64_t gap = 0; gap < begin - doc->file_end && gap < WIDEST_GAP; gap++, doc->points++)
        doc->text[doc->size++] = ' ';
    if (!raw->n_sentences || !rx_word_equal(number, *sentence))
        raw->sentences[raw->n_sentences++].begin = (uint32_t)doc->size;
    *sentence = number;
    size_t size = unescape(doc->text + doc->size, row[2]), first = doc->points;
    doc->points += rx_code_points(doc->text + doc->size, size);
    raw->sentences[raw->n_sentences - 1].end = (uint32_t)(doc->size += size);
    doc->file_end = end;
    doc->token_offset = begin;
    return doc->token = (rx_raw_mention){
               .placed = true, .begin = (int64_t)first, .end = (int64_t)doc->points};
}

/* Spans are read in a first pass, since a relation may come before its source. */
static void read_rows(document *doc, rx_word rest, bool relations)
{
    for (rx_word sentence = {0}; rest.size;) {
        rx_word line = rx_take_line(&rest), row[MOST_COLUMNS];
        if (!relations && has_prefix(line, "#T_")) add_layer(doc, line);
        if (!rx_trim(line).size || *line.text == '#') continue;
        for (size_t i = 0; i < MOST_COLUMNS; i++) row[i] = rx_trim(rx_take_until(&line, '\t'));
        rx_raw_mention place = relations ? doc->token : add_token(doc, row, &sentence);
        for (const layer *l = doc->layers; l < doc->layers + doc->n_layers; l++) {
            if (l->is_used && !relations && !l->base.text) add_spans(doc, l, row, place);
            if (l->is_used && relations && l->base.text) add_relations(doc, l, row);
            doc->raw->labelled |= l->is_used && l->base.text;
        }
    }
}

static void read_document(rx_raw_record *raw, rx_word record, const rx_layout *l)
{
    (void)l;
    size_t lines = 1, cells = 0;
    for (size_t i = 0; i < record.size; i++) {
        lines += record.text[i] == '\n';
        cells += record.text[i] == '\t' || record.text[i] == '|';
    }
    document doc = {raw, .spans = rx_index_make(cells, raw->arena),
                    .text = RX_TAKE(raw->arena, char, record.size + lines * WIDEST_GAP)};
    raw->sentences = RX_TAKE(raw->arena, rx_span, lines);
    raw->is_document = raw->all_pairs = true;
    read_rows(&doc, record, false);
    read_rows(&doc, record, true);
    doc.text[doc.size] = '\0';
    raw->text = rx_slice(doc.text, doc.size);
}

const rx_format rx_format_webanno = {"WebAnno TSV: a document, with relations between its mentions",
                                     true, starts, cut, read_document};
