#include "shards/corpus/shapes.h"

#include "shards/corpus/index.h"
#include "shards/corpus/marks.h"
#include "shards/corpus/names.h"
#include "shards/corpus/tags.h"
#include "shards/corpus/values.h"
#include "shards/text/text.h"

#include <strings.h>

static bool is_nested(const rx_value *value)
{
    return rx_is(value, RX_LIST) || rx_is(value, RX_OBJECT);
}

static bool has_key(const rx_value *value, const char *start)
{
    return value && strncasecmp(value[-1].text, start, strlen(start)) == 0;
}

/* One pair, and a sentence with marks */

/* DFKI lists the two entities, and gives their label once. */
static bool is_listed_pair(const rx_parts *p)
{
    return rx_length(p->at[RX_PART_MENTIONS]) == 2 && p->at[RX_PART_LABEL] &&
           !is_nested(p->at[RX_PART_LABEL]) && !p->at[RX_PART_RELATIONS] && !p->at[RX_PART_TRIPLES];
}

static void read_pair(rx_raw_mention pair[2], rx_raw_record *raw, const rx_parts *p)
{
    const rx_value *listed = !rx_has_pair(p) && is_listed_pair(p) ? p->at[RX_PART_MENTIONS] : NULL;
    const rx_value *roles = listed ? rx_member(p->object, "grammar") : NULL;
    bool object_first =
        rx_word_equal(rx_value_word(rx_item(roles, 0), raw->arena), rx_word_of("OBJ"));
    for (size_t i = 0; i < 2; i++) {
        size_t place = i != object_first;
        rx_stated_entity e = listed
                                 ? rx_read_entity(raw, rx_item(listed, place))
                                 : rx_read_traits(raw, p->at + (i ? RX_PART_TAIL : RX_PART_HEAD));
        pair[i] = e.mention;
        if (!pair[i].entity.text && !listed) pair[i].entity = e.id;
        if (!pair[i].type.text && listed)
            pair[i].type = rx_value_word(rx_item(rx_member(p->object, "type"), place), raw->arena);
    }
    raw->inclusive = raw->tokens.at && has_key(p->at[RX_PART_HEAD + RX_TRAIT_END], "subj_");
}

static void add_labels(rx_raw_record *raw, const rx_value *labels, bool reversed)
{
    size_t n = rx_is(labels, RX_LIST) ? labels->size : labels != NULL;
    for (size_t i = 0; i < n; i++) {
        const rx_value *label = labels->kind == RX_LIST ? &labels->items[i] : labels;
        rx_raw_record_add_link(raw,
                               (rx_link){0, 1, rx_read_name(raw, label, "a relation"), reversed});
    }
}

static void read_one_pair(rx_raw_record *raw, const rx_parts *p, bool marked)
{
    rx_raw_mention pair[2] = {0};
    read_pair(pair, raw, p);
    if (marked && raw->tokens.at && !raw->text.text && !raw->error)
        raw->text = rx_passage_of_tokens(raw->tokens.at, raw->tokens.count, raw->arena).text;
    if (marked) {
        raw->tokens = raw->pos = raw->ner = (rx_words){0};
        raw->heads = NULL;
        raw->inclusive = false;
        rx_read_marks(raw, pair);
    }
    rx_raw_record_add_mention(raw, pair[0]);
    rx_raw_record_add_mention(raw, pair[1]);
    add_labels(raw, p->at[RX_PART_LABEL], false);
    add_labels(raw, p->at[RX_PART_OTHER_LABELS], false);
    add_labels(raw, p->at[RX_PART_INVERSE_LABELS], true);
    if (!raw->n_links) rx_raw_record_add_link(raw, (rx_link){.head = 0, .tail = 1});
}

/* Triples, and mentions with relations */

typedef struct {
    rx_stated_entity entities[2];
    bool is_number[2]; /* the entity is only a number: a position in the list, or an id */
    rx_word label;
} relation;

/* [start, end, start, end, label], [head, label, tail] or [head, tail, label]. */
static relation read_relation_list(rx_raw_record *raw, const rx_value *list)
{
    relation r = {0};
    size_t label = 4;
    if (list->size >= 5 && list->items[3].kind == RX_NUMBER) {
        for (size_t i = 0; i < 2; i++)
            r.entities[i] =
                rx_read_entity(raw, &(rx_value){RX_LIST, 2, .items = list->items + 2 * i});
    } else {
        if (list->size != 3) rx_reject(raw, "a triple is not [head, relation, tail]");
        label = rx_is(rx_item(list, 1), RX_STRING) ? 1 : 2;
        for (size_t i = 0; i < 2; i++) {
            const rx_value *entity = rx_item(list, i ? 3 - label : 0);
            r.entities[i] = rx_read_entity(raw, entity);
            r.is_number[i] = rx_is(entity, RX_NUMBER);
        }
    }
    r.label = rx_read_name(raw, rx_item(list, label), "a relation's label");
    return r;
}

static relation read_relation(rx_raw_record *raw, const rx_value *value, const rx_fields *fields)
{
    if (rx_is(value, RX_LIST)) return read_relation_list(raw, value);
    rx_parts p = rx_find_parts(value, fields, false);
    const rx_value *label = p.at[RX_PART_LABEL];
    relation r = {.label = rx_read_name(raw, rx_is(label, RX_LIST) ? rx_item(label, 0) : label,
                                        "a relation's label")};
    for (size_t i = 0; i < 2; i++) {
        const rx_value *const *traits = p.at + (i ? RX_PART_TAIL : RX_PART_HEAD);
        if (!rx_has_pair(&p) && rx_length(p.at[RX_PART_ARGUMENTS]) == 2) {
            const rx_value *argument = rx_item(p.at[RX_PART_ARGUMENTS], i);
            r.entities[i] = rx_read_entity(raw, argument);
            r.is_number[i] = rx_is(argument, RX_NUMBER);
            continue;
        }
        r.entities[i] = rx_read_traits(raw, traits);
        r.is_number[i] = rx_is(traits[RX_TRAIT_NAME], RX_NUMBER) && !r.entities[i].mention.placed;
        if (!rx_has_entity(traits) && !traits[RX_TRAIT_ID] && !raw->error &&
            rx_is(value, RX_OBJECT))
            rx_reject(raw, "a relation lacks an entity: %s",
                      rx_describe_lack(&p, RX_KEYS_OF_RELATION, raw->arena));
    }
    return r;
}

/* A record's lists. Those of a document in tokens are one list for each sentence, end to end. */
typedef struct {
    rx_raw_record *raw;
    rx_raw_mention *mentions;
    relation *relations;
    size_t n_mentions, n_relations;
    rx_index by_id, by_span, by_name;
    bool by_position; /* numbers are positions in the list of mentions, and not ids */
} lists;

static const rx_value *flattened(rx_raw_record *raw, const rx_value *list, const char *what)
{
    size_t count = 0;
    if (rx_read_length(raw, list, what) != raw->n_sentences && list)
        rx_reject(raw, "'ner' and 'relations' must each have one list for every sentence");
    for (size_t i = 0; i < rx_length(list); i++)
        count += rx_read_length(raw, rx_item(list, i), what);
    rx_value *flat = RX_TAKE(raw->arena, rx_value, count + 1), *item = flat + 1;
    *flat = (rx_value){RX_LIST, (uint32_t)count, .items = item};
    for (size_t i = 0; i < rx_length(list); i++)
        for (size_t j = 0; j < rx_length(&list->items[i]); j++) *item++ = list->items[i].items[j];
    return flat;
}

static rx_word span_key(const rx_raw_mention *m, rx_arena *arena)
{
    return m->placed ? rx_index_key(m->begin, m->end, arena) : rx_word_of(NULL);
}

/* The id by which a relation may be naming a listed mention. */
static rx_word reference(const rx_stated_entity *e)
{
    return e->id.text ? e->id : e->mention.name;
}

static lists read_lists(rx_raw_record *raw, const rx_value *mentions, const rx_value *relations,
                        const rx_fields *fields)
{
    rx_arena *arena = raw->arena;
    mentions = rx_value_rows(mentions, arena);
    relations = rx_value_rows(relations, arena);
    size_t n = rx_read_length(raw, mentions, "the entities");
    size_t n_relations = rx_read_length(raw, relations, "the relations");
    lists l = {raw, .n_mentions = n, .n_relations = n_relations};
    if (!raw->is_document && !rx_raw_record_reserve(raw, n, n_relations))
        n = n_relations = l.n_mentions = l.n_relations = 0;
    l.mentions = RX_TAKE(arena, rx_raw_mention, n);
    l.relations = RX_TAKE(arena, relation, n_relations);
    l.by_id = rx_index_make(n, arena);
    l.by_span = rx_index_make(n + 2 * n_relations, arena);
    l.by_name = rx_index_make(n + 2 * n_relations, arena);
    for (size_t i = 0; i < n; i++) {
        rx_stated_entity e = rx_read_entity(raw, &mentions->items[i]);
        e.mention.placed &= !e.mention.start_only; /* CoType's "start" numbers its mentions */
        l.mentions[i] = e.mention;
        rx_index_add(&l.by_id, e.id, i);
        rx_index_add(&l.by_span, span_key(&e.mention, arena), i);
        rx_index_add(&l.by_name, e.mention.name, i);
    }
    bool all_ids = true, all_positions = true, any_id = false;
    for (size_t i = 0; i < n_relations; i++) {
        relation *r = &l.relations[i];
        *r = read_relation(raw, &relations->items[i], fields);
        for (size_t e = 0; e < 2; e++) {
            int64_t position;
            if (!rx_parse_integer(&position, reference(&r->entities[e]))) continue;
            bool is_id = rx_index_find(&l.by_id, reference(&r->entities[e])) != RX_NO_ID;
            all_ids &= is_id;
            any_id |= is_id;
            all_positions &= position >= 0 && position < (int64_t)n;
        }
    }
    l.by_position = !all_ids && (all_positions || !any_id);
    return l;
}

/* The listed mention that a relation names, or RX_NO_ID. */
static uint32_t find_listed(const lists *l, const rx_stated_entity *e, bool is_number)
{
    if (e->mention.placed) return rx_index_find(&l->by_span, span_key(&e->mention, l->raw->arena));
    uint32_t named = is_number ? RX_NO_ID : rx_index_find(&l->by_name, e->mention.name);
    int64_t position;
    if (named == RX_NO_ID && l->by_position && (is_number || l->raw->all_pairs) &&
        rx_parse_integer(&position, reference(e)))
        return position >= 0 && position < (int64_t)l->n_mentions ? (uint32_t)position : RX_NO_ID;
    uint32_t known = rx_index_find(&l->by_id, reference(e));
    return known != RX_NO_ID ? known : named;
}

/* In a record of mentions, an entity that the list lacks joins it. */
static uint32_t shared_mention(lists *l, rx_stated_entity e, bool is_number)
{
    uint32_t listed = find_listed(l, &e, is_number);
    if (listed != RX_NO_ID || is_number || (!e.mention.placed && !e.mention.name.text))
        return listed;
    e.mention.implied = true;
    listed = rx_raw_record_add_mention(l->raw, e.mention);
    if (e.mention.placed)
        return rx_index_add(&l->by_span, span_key(&e.mention, l->raw->arena), listed);
    return rx_index_add(&l->by_name, e.mention.name, listed);
}

/* Each triple has two mentions of its own, which may take ids and types from the list. */
static uint32_t own_mention(lists *l, rx_stated_entity e, bool is_number)
{
    uint32_t listed = find_listed(l, &e, is_number);
    rx_raw_mention m = e.mention;
    if (listed != RX_NO_ID) {
        const rx_raw_mention *known = &l->mentions[listed];
        if (!m.placed && ((e.id.text && known->placed) || !rx_word_equal(m.name, known->name)))
            m = *known;
        if (!m.type.text) m.type = known->type;
        if (!m.entity.text) m.entity = known->entity;
    } else if (!m.entity.text) {
        m.entity = e.id;
    }
    m.implied = true;
    return rx_raw_record_add_mention(l->raw, m);
}

static void add_relations(lists *l)
{
    rx_raw_record *raw = l->raw;
    for (size_t i = 0; raw->all_pairs && i < l->n_mentions; i++)
        rx_raw_record_add_mention(raw, l->mentions[i]);
    for (const relation *r = l->relations; r < l->relations + l->n_relations; r++) {
        uint32_t ends[2];
        for (size_t i = 0; i < 2; i++)
            ends[i] =
                (raw->all_pairs ? shared_mention : own_mention)(l, r->entities[i], r->is_number[i]);
        if (raw->all_pairs)
            rx_raw_record_relate(raw, ends[0], ends[1], r->label);
        else
            rx_raw_record_add_link(raw, (rx_link){ends[0], ends[1], r->label, false});
    }
}

static void read_triples(rx_raw_record *raw, const rx_parts *p, const rx_layout *layout)
{
    const rx_value *triples = p->at[p->at[RX_PART_TRIPLES] ? RX_PART_TRIPLES : RX_PART_RELATIONS];
    lists l = read_lists(raw, p->at[RX_PART_MENTIONS], triples, &layout->fields);
    raw->labelled = triples && !l.n_relations;
    add_relations(&l);
}

void rx_read_token_document(rx_raw_record *raw, const rx_value *sentences)
{
    raw->is_document = true;
    raw->text = rx_word_of(NULL);
    raw->pos = raw->ner = (rx_words){0};
    raw->heads = NULL;
    raw->n_sentences = rx_read_length(raw, sentences, "the sentences");
    raw->sentences = RX_TAKE(raw->arena, rx_span, raw->n_sentences);
    for (uint32_t i = 0, at = 0; i < raw->n_sentences; at = raw->sentences[i++].end)
        raw->sentences[i] = (rx_span){at, at + (uint32_t)rx_length(&sentences->items[i])};
    raw->tokens =
        rx_read_words(raw, flattened(raw, sentences, "a sentence"), SIZE_MAX, "a sentence");
}

static void read_mentions(rx_raw_record *raw, const rx_parts *p, const rx_layout *layout)
{
    const rx_value *mentions = p->at[RX_PART_MENTIONS], *relations = p->at[RX_PART_RELATIONS];
    raw->all_pairs = true;
    raw->labelled = relations != NULL;
    if (p->at[RX_PART_SENTENCES]) {
        rx_read_token_document(raw, p->at[RX_PART_SENTENCES]);
        mentions = flattened(raw, mentions, "a sentence's mentions");
        if (!mentions->size) /* as DyGIE's own answers are */
            mentions =
                flattened(raw, rx_member(p->object, "predicted_ner"), "a sentence's mentions");
        relations = flattened(raw, relations, "a sentence's relations");
    }
    const rx_value *first = rx_item(mentions, 0);
    raw->from_browser = rx_member(first, "start_offset");
    if (raw->from_browser && raw->text.text) raw->tokens = (rx_words){0};
    bool is_long = raw->text.size > RX_LONGEST_PASSAGE && !raw->tokens.at;
    raw->is_document |= layout->has_documents && !raw->tokens.at && (raw->from_browser || is_long);
    raw->inclusive = raw->tokens.at && (raw->is_document || rx_length(first) > 2);
    lists l = read_lists(raw, mentions, relations, &layout->fields);
    add_relations(&l);
    for (size_t i = 0; is_long && i < l.n_mentions; i++) raw->is_document &= l.mentions[i].placed;
}

static void read_tagged_tokens(rx_raw_record *raw, const rx_value *list)
{
    rx_words tags = rx_read_words(raw, list, RX_MOST_TOKENS + 1, "the tags");
    if (tags.count != raw->tokens.count) rx_reject(raw, "there must be one tag for each token");
    if (!raw->error) rx_read_tags(raw, tags.at);
}

static bool has_marked_tokens(const rx_value *tokens)
{
    for (size_t i = 0; i < rx_length(tokens); i++)
        if (tokens->items[i].kind == RX_STRING &&
            rx_first_tag(rx_slice(tokens->items[i].text, tokens->items[i].size)))
            return true;
    return false;
}

rx_shape rx_shape_of(const rx_parts *p)
{
    const rx_value *value = p->at[RX_PART_TEXT], *relations = p->at[RX_PART_RELATIONS];
    rx_word text = rx_is(value, RX_STRING) ? rx_slice(value->text, value->size) : rx_word_of(NULL);
    if (rx_has_pair(p)) return rx_first_tag(text) ? RX_MARKED : RX_ONE_PAIR;
    if (p->at[RX_PART_TRIPLES]) return RX_TRIPLES;
    if (is_listed_pair(p)) return RX_ONE_PAIR;
    if (p->at[RX_PART_MENTIONS] || (relations && p->at[RX_PART_SENTENCES])) return RX_MENTIONS;
    if (rx_has_marks(text) || has_marked_tokens(p->at[RX_PART_TOKENS])) return RX_MARKED;
    if (relations) return RX_TRIPLES;
    return p->at[RX_PART_TAGS] ? RX_MENTIONS : RX_ANY_SHAPE;
}

rx_shape rx_read_shape(rx_raw_record *raw, const rx_parts *p, const rx_layout *layout)
{
    rx_shape shape = rx_shape_of(p);
    if (layout->shape && shape && shape != RX_MARKED) shape = layout->shape;
    rx_read_sentence(raw, p, layout->offsets_count_text);
    if (shape == RX_ONE_PAIR || shape == RX_MARKED) read_one_pair(raw, p, shape == RX_MARKED);
    if (shape == RX_TRIPLES) read_triples(raw, p, layout);
    bool is_tagged = shape == RX_MENTIONS && p->at[RX_PART_TAGS] && !p->at[RX_PART_MENTIONS] &&
                     !p->at[RX_PART_RELATIONS];
    if (is_tagged)
        read_tagged_tokens(raw, p->at[RX_PART_TAGS]);
    else if (shape == RX_MENTIONS)
        read_mentions(raw, p, layout);
    if (!shape && p->at[RX_PART_SENTENCES]) rx_read_token_document(raw, p->at[RX_PART_SENTENCES]);
    raw->raw_text = !shape;
    if (layout->ends_differ && raw->tokens.at && !is_tagged) raw->inclusive = !raw->inclusive;
    bool has_text = raw->tokens.at || raw->text.text;
    raw->lacks_parts = !raw->error && (!has_text || (!shape && !layout->takes_raw_text));
    if (raw->lacks_parts)
        rx_reject(raw, "%s: %s",
                  has_text ? RX_NO_ENTITIES : "the record has neither text nor tokens",
                  rx_describe_lack(p, RX_KEYS_OF_RECORD, raw->arena));
    return shape;
}
