#include "shards/corpus/keys.h"

#include "shards/text/text.h"

#include <pthread.h>
#include <strings.h>

/* Each row is a list of keys. Of two that an object has, the earlier stands. */

/* An entity's keys are one of these prefixes and one of the traits' suffixes, as in "subj_start".
 */
static const char *const prefixes[][2] = {
    {"h", "t"},       {"head", "tail"},       {"subject", "object"},
    {"subj", "obj"},  {"entity1", "entity2"}, {"e1", "e2"},
    {"ent1", "ent2"}, {"em1", "em2"},         {"arg1", "arg2"},
    {"arg0", "arg1"}, {"sub", "obj"},         {"head", "child"},
    {"from", "to"},   {"source", "target"},
};

static const char *const suffixes[RX_TRAITS] = {
    [RX_TRAIT_NAME] = " name entity text word mention",
    [RX_TRAIT_START] = ("start offset begin startidx startindex startoffset startpos startposition "
                        "startchar"),
    [RX_TRAIT_END] = "end endidx endindex endoffset endpos endposition endchar",
    [RX_TRAIT_SPAN] = "span pos position charspan offsets",
    [RX_TRAIT_ID] = "id",
    [RX_TRAIT_TYPE] = "type entitytype label",
};

static const char *const record_keys[RX_PARTS] = {
    [RX_PART_HEAD + RX_TRAIT_POSITIONS] = "left",
    [RX_PART_TAIL + RX_TRAIT_POSITIONS] = "right",
    [RX_PART_TEXT] = "text sentence senttext sentencetext sent content",
    [RX_PART_TOKENS] = "token tokens tokenizedtext words",
    [RX_PART_LABEL] = ("relation label relationtype relationlabel relationtext relationname "
                       "predicate rel given group class type kbid r"),
    [RX_PART_ID] = "id origid sentenceid guid dockey docid",
    [RX_PART_SCOPE] = "scope",
    [RX_PART_POS] = "pos stanfordpos",
    [RX_PART_NER] = "ner stanfordner",
    [RX_PART_HEADS] = "heads stanfordhead",
    [RX_PART_OTHER_LABELS] = "otherrelations",
    [RX_PART_INVERSE_LABELS] = "inverserelations",
    [RX_PART_MENTIONS] = ("entities entitymentions mentions spans entitylist ents vertexset "
                          "predictedner"),
    [RX_PART_TAGS] = "nertags biotags",
    [RX_PART_ARGUMENTS] = "arguments args",
    [RX_PART_RELATIONS] = "relations triples relationlist labels",
    [RX_PART_TRIPLES] = "triplelist spolist relationmentions edgeset triplets",
    [RX_PART_SENTENCES] = "sentences sents",
};

static const char *const entity_keys[RX_TRAITS] = {
    [RX_TRAIT_NAME] = "word name text mention surfaceform value entity",
    [RX_TRAIT_START] = "start startoffset startidx startindex startchar startpos begin offset",
    [RX_TRAIT_END] = "end endoffset endidx endindex endchar endpos",
    [RX_TRAIT_SPAN] = "pos position span boundaries charspan offsets",
    [RX_TRAIT_POSITIONS] = "tokenpositions",
    [RX_TRAIT_ID] = "id entityid emid",
    [RX_TRAIT_TYPE] = "type label entitytype labels tag",
    [RX_TRAIT_KB_ID] = "kbid uri wikidataid",
};

enum { SLOTS = 4096, USUAL_RANK = 2, LAST_RANK = UINT8_MAX, SHOWN_KEYS = 16 };

/* One meaning of a usual key. A key that has several fills several slots. */
typedef struct {
    char key[28];
    uint8_t part, rank;
    uint16_t family; /* a bit for its row of `prefixes`, or 0 */
} meaning;

static meaning of_records[SLOTS], of_entities[SLOTS / 16];

/* The key's letters, in lower case, and digits. It is empty if they do not fit. */
static uint32_t simplify(rx_key *out, rx_word key)
{
    uint32_t hash = 0, size = 0;
    for (size_t i = 0; i < key.size; i++) {
        uint8_t c = (uint8_t)key.text[i];
        if (c >= 'A' && c <= 'Z') c |= 0x20;
        if (c < 0x80 && (uint8_t)(c - 'a') >= 26 && (uint8_t)(c - '0') >= 10) continue;
        if (size + 1 == sizeof out->text) return *out->text = '\0';
        out->text[size++] = (char)c;
        hash = (hash + c) * 0x9E3779B1;
    }
    out->text[size] = '\0';
    return hash >> 16;
}

static void learn(meaning *table, size_t slots, const char *prefix, const char *keys, meaning m)
{
    for (; keys; m.rank++) {
        const char *end = strchrnul(keys, ' ');
        *(char *)mempcpy(stpcpy(m.key, prefix), keys, (size_t)(end - keys)) = '\0';
        size_t at = simplify(&(rx_key){""}, rx_word_of(m.key));
        while (*table[at % slots].key) at++;
        table[at % slots] = m;
        keys = *end ? end + 1 : NULL;
    }
}

static void learn_all(void)
{
    for (size_t part = 0; part < RX_PARTS; part++) {
        meaning m = {.part = (uint8_t)part, .rank = USUAL_RANK};
        learn(of_records, SLOTS, "", record_keys[part], m);
        if (part < RX_TRAITS) learn(of_entities, RX_COUNT(of_entities), "", entity_keys[part], m);
        for (size_t row = 0; part < RX_PART_TEXT && row < RX_COUNT(prefixes); row++) {
            m.family = (uint16_t)(1 << row);
            m.rank = (uint8_t)(USUAL_RANK + 10 * row);
            learn(of_records, SLOTS, prefixes[row][part / RX_TRAITS], suffixes[part % RX_TRAITS],
                  m);
        }
    }
}

static void learn_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, learn_all);
}

/* The key's next meaning from slot *at on, or NULL. */
static const meaning *next_meaning(const meaning *table, size_t slots, size_t *at,
                                   const rx_key *key)
{
    for (const meaning *m; *(m = &table[(*at)++ % slots])->key;)
        if (strcmp(m->key, key->text) == 0) return m;
    return NULL;
}

static const meaning *first_meaning(rx_key *key, rx_word name)
{
    size_t at = simplify(key, name);
    return next_meaning(of_records, SLOTS, &at, key);
}

/* Names the offsets and the type after the entity. Its id forms bags, so that is never guessed. */
static void imply_traits(rx_fields *f, rx_key name, rx_part entity, bool with_id)
{
    for (size_t trait = RX_TRAIT_START; trait < RX_TRAITS; trait++)
        for (const char *at = suffixes[trait]; at && *at && (with_id || trait != RX_TRAIT_ID);) {
            size_t size = strcspn(at, " ");
            if (strlen(name.text) + size < sizeof name.text && f->count < RX_COUNT(f->at)) {
                f->at[f->count].key = name;
                strncat(f->at[f->count].key.text, at, size);
                f->at[f->count].part = entity + trait;
                f->at[f->count++].is_implied = true;
            }
            at += size + (at[size] != '\0');
        }
}

rx_status rx_fields_parse(rx_fields *f, rx_opt_list given, rx_error *err)
{
    learn_once();
    if (given.count > RX_MOST_FIELDS)
        return RX_FAIL(err, RX_EINPUT, "--field takes at most %d values", RX_MOST_FIELDS);
    for (; f->count < given.count; f->count++) {
        const char *text = f->at[f->count].given = given.at[f->count],
                   *equals = strchrnul(text, '=');
        rx_key *key = &f->at[f->count].key;
        const meaning *role = first_meaning(key, rx_slice(text, (size_t)(equals - text)));
        simplify(key, rx_word_of(equals));
        if (!role || !*key->text)
            return RX_FAIL(
                err, RX_EINPUT,
                "--field is '%s'; expected ROLE=NAME, where ROLE is text, tokens, label, "
                "id, entities, relations, head, head_start, head_end, head_type, "
                "head_id, or the same for the tail",
                text);
        f->at[f->count].part = role->part;
        f->replaced |= 1U << role->part;
    }
    for (size_t i = 0; i < given.count; i++) {
        rx_part part = f->at[i].part;
        rx_key key = f->at[i].key;
        if ((part == RX_PART_HEAD || part == RX_PART_TAIL) && (*key.text < '0' || *key.text > '9'))
            imply_traits(f, key, part, first_meaning(&(rx_key){""}, rx_word_of(key.text)));
    }
    return RX_OK;
}

bool rx_fields_name(const rx_fields *f, rx_word name)
{
    rx_key key;
    simplify(&key, name);
    for (size_t i = 0; i < f->count; i++)
        if (strcmp(f->at[i].key.text, key.text) == 0) return true;
    return false;
}

bool rx_fields_name_any(const rx_fields *f, const rx_value *object)
{
    for (size_t i = 0; i < object->size; i += 2) {
        rx_word key = rx_slice(object->items[i].text, object->items[i].size);
        if (!rx_parse_integer(&(int64_t){0}, key) && rx_fields_name(f, key)) return true;
    }
    return false;
}

const char *rx_fields_unmet(const rx_fields *f, const rx_parts *parts)
{
    for (size_t i = 0; i < f->count; i++)
        if (!f->at[i].is_implied && !parts->at[f->at[i].part]) return f->at[i].given;
    return NULL;
}

/* Some keys name one part or another by the kind of their value. RX_PARTS is none. */
static size_t part_by_kind(size_t part, const rx_value *value, uint8_t *rank)
{
    const rx_value *item = rx_item(value, 0);
    bool nested = rx_is(item, RX_LIST) || rx_is(item, RX_OBJECT);
    size_t found = part;
    if (part == RX_PART_TEXT && value->kind == RX_LIST) found = RX_PART_TOKENS;
    if (part == RX_PART_TOKENS && nested) found = RX_PARTS; /* Prodigy's, which has text too */
    if (part == RX_PART_NER && value->kind == RX_LIST && (nested || !item))
        found = RX_PART_MENTIONS;
    if (part == RX_PART_LABEL && nested) found = RX_PART_MENTIONS;
    if (part == RX_PART_LABEL && value->kind == RX_LIST && (nested || !item) &&
        strcasecmp(value[-1].text, "relation") == 0)
        found = RX_PART_RELATIONS;
    if (part == RX_PART_RELATIONS && value->kind != RX_LIST && !rx_is_columns(value))
        found = RX_PART_LABEL;
    if (part == RX_PART_TAGS && !rx_is(item, RX_STRING)) found = RX_PARTS;
    if (found != part) *rank = item && found == RX_PART_MENTIONS ? USUAL_RANK + 6 : LAST_RANK - 1;
    return found;
}

typedef struct {
    rx_parts parts;
    uint8_t ranks[RX_PARTS];
    bool is_header;
    uint16_t allowed, seen[2]; /* families: those to use, and those met for the head and the tail */
} choice;

static void offer(choice *c, size_t part, uint8_t rank, const rx_value *key)
{
    if (!c->is_header) part = part_by_kind(part, key + 1, &rank);
    if (part == RX_PARTS || (c->parts.at[part] && rank > c->ranks[part])) return;
    if (c->parts.at[part] && rank == c->ranks[part]) {
        c->parts.repeated = key->text;
        return;
    }
    c->parts.at[part] = key + 1;
    c->ranks[part] = rank;
}

static void offer_key(choice *c, const rx_value *key, const rx_fields *f)
{
    rx_key simple;
    size_t at = simplify(&simple, rx_slice(key->text, key->size));
    bool is_users = false;
    for (size_t i = 0; i < f->count; i++) {
        if (strcmp(f->at[i].key.text, simple.text) != 0) continue;
        is_users = true;
        if (!f->at[i].is_implied || !(f->replaced >> f->at[i].part & 1))
            offer(c, f->at[i].part, f->at[i].is_implied, key);
    }
    for (const meaning *m; !is_users && (m = next_meaning(of_records, SLOTS, &at, &simple));) {
        if (f->replaced >> m->part & 1 || (m->family && !(m->family & c->allowed))) continue;
        if (m->family) c->seen[m->part / RX_TRAITS] |= m->family;
        /* In a table that has both, "text" is the whole document. */
        bool first = c->is_header && strcmp(m->key, "sentence") == 0;
        offer(c, m->part, first ? USUAL_RANK - 1 : m->rank, key);
    }
}

static choice choose(const rx_value *object, const rx_fields *f, bool is_header, uint16_t families)
{
    choice c = {.parts.object = object, .is_header = is_header, .allowed = families};
    for (size_t i = 0; rx_is(object, RX_OBJECT) && i < object->size; i += 2)
        if (is_header || object->items[i + 1].kind != RX_NULL) offer_key(&c, &object->items[i], f);
    return c;
}

/* A prefix counts only beside its partner: KLUE's "source" is no entity, as it has no "target". */
rx_parts rx_find_parts(const rx_value *object, const rx_fields *f, bool is_header)
{
    learn_once();
    choice c = choose(object, f, is_header, UINT16_MAX);
    uint16_t paired = c.seen[0] & c.seen[1];
    bool mixed = paired && paired != (c.seen[0] | c.seen[1]);
    return mixed ? choose(object, f, is_header, paired).parts : c.parts;
}

void rx_find_traits(const rx_value **traits, const rx_value *object)
{
    learn_once();
    uint8_t ranks[RX_TRAITS];
    memset(ranks, LAST_RANK, sizeof ranks);
    for (size_t trait = 0; trait < RX_TRAITS; trait++) traits[trait] = NULL;
    for (size_t i = 0; rx_is(object, RX_OBJECT) && i < object->size; i += 2) {
        const rx_value *key = &object->items[i], *value = key + 1;
        rx_key simple;
        size_t at = simplify(&simple, rx_slice(key->text, key->size));
        const meaning *m = next_meaning(of_entities, RX_COUNT(of_entities), &at, &simple);
        if (!m || value->kind == RX_NULL || m->rank >= ranks[m->part]) continue;
        /* Prodigy's spans have the type "span" beside their label. */
        if (m->part == RX_TRAIT_TYPE && value->kind == RX_STRING &&
            strcmp(value->text, "span") == 0)
            continue;
        traits[m->part] = value;
        ranks[m->part] = m->rank;
    }
}

static const char *append_key(const char *list, const char *before, const rx_value *key,
                              rx_arena *arena)
{
    return rx_arena_printf(arena, "%s%s%.*s", list, before,
                           rx_shown(rx_slice(key->text, key->size)), key->text);
}

const char *rx_describe_parts(const rx_parts *parts, rx_arena *arena)
{
    static const char *const traits[RX_TRAITS] = {"", "_start", "_end", "_span",
                                                  "", "_id",    "_type"};
    static const char *const others[RX_PARTS] = {
        [RX_PART_TEXT] = "text",           [RX_PART_TOKENS] = "tokens",
        [RX_PART_LABEL] = "label",         [RX_PART_ID] = "id",
        [RX_PART_TAGS] = "ner_tags",       [RX_PART_MENTIONS] = "entities",
        [RX_PART_RELATIONS] = "relations", [RX_PART_TRIPLES] = "relations",
        [RX_PART_SENTENCES] = "sentences"};
    const char *list = "";
    for (size_t i = 0; i < RX_PARTS; i++) {
        size_t part = (i + RX_PART_TEXT) % RX_PARTS;
        bool of_entity = part < RX_PART_TEXT;
        const char *role = !of_entity ? others[part] : part < RX_PART_TAIL ? "head" : "tail";
        if (!parts->at[part] || !role || (of_entity && !rx_has_pair(parts))) continue;
        const char *before = rx_arena_printf(arena, "%s%s%s=", *list ? " " : "", role,
                                             of_entity ? traits[part % RX_TRAITS] : "");
        list = append_key(list, before, parts->at[part] - 1, arena);
    }
    return list;
}

const char *rx_describe_lack(const rx_parts *parts, rx_keys_of what, rx_arena *arena)
{
    const rx_value *object = parts->object;
    bool is_header = what == RX_COLUMNS;
    const char *keys = "";
    for (size_t i = 0; i < rx_min(object->size / 2, SHOWN_KEYS); i++)
        keys = append_key(keys, i ? "', '" : "", &object->items[2 * i], arena);
    bool text = what == RX_KEYS_OF_RELATION || parts->at[RX_PART_TEXT] || parts->at[RX_PART_TOKENS];
    bool lists = parts->at[RX_PART_MENTIONS] || parts->at[RX_PART_TRIPLES];
    const char *lacking[] = {text ? NULL : "text",
                             lists || rx_has_entity(parts->at + RX_PART_HEAD) ? NULL : "head",
                             lists || rx_has_entity(parts->at + RX_PART_TAIL) ? NULL : "tail"};
    const char *roles = "", *flags = "";
    for (size_t i = 0; i < RX_COUNT(lacking); i++) {
        if (!lacking[i]) continue;
        roles = rx_arena_printf(arena, "%s%s%s", roles, *roles ? " or the " : "", lacking[i]);
        flags = rx_arena_printf(arena, "%s %s=NAME", flags, lacking[i]);
    }
    keys = rx_arena_printf(arena, "its %s are '%s'%s", is_header ? "columns" : "keys", keys,
                           object->size / 2 > SHOWN_KEYS ? " and more" : "");
    if (!*roles) return keys;
    return rx_arena_printf(arena, "%s, and none is known as the %s; name %s with --field%s%s", keys,
                           roles, strchr(roles, ' ') ? "them" : "it", flags,
                           is_header ? ", where NAME may be a column's number from 1" : "");
}
