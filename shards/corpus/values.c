#include "shards/corpus/values.h"

#include "shards/text/text.h"

static void reject_value(rx_raw_record *raw, const char *what, const char *wanted)
{
    rx_reject(raw, "a field is missing or of the wrong kind: %s must be %s", what, wanted);
}

rx_word rx_read_word(rx_raw_record *raw, const rx_value *value, const char *what)
{
    rx_word word = rx_value_word(value, raw->arena);
    if (value && !word.text) reject_value(raw, what, "a string");
    return word;
}

size_t rx_read_length(rx_raw_record *raw, const rx_value *list, const char *what)
{
    if (list && list->kind != RX_LIST) reject_value(raw, what, "a list");
    return rx_length(list);
}

rx_words rx_read_words(rx_raw_record *raw, const rx_value *list, size_t most, const char *what)
{
    rx_words words = {NULL, rx_min(rx_read_length(raw, list, what), most)};
    if (rx_is(list, RX_LIST)) words.at = RX_TAKE(raw->arena, rx_word, words.count);
    for (size_t i = 0; words.at && i < words.count; i++) {
        words.at[i] = rx_value_word(&list->items[i], raw->arena);
        if (!words.at[i].text) reject_value(raw, what, "a list of strings");
    }
    return words;
}

int64_t rx_read_integer(rx_raw_record *raw, const rx_value *value, const char *what)
{
    int64_t number;
    if (rx_value_integer(&number, value)) return number;
    reject_value(raw, what, "a whole number");
    return 0;
}

rx_word rx_read_name(rx_raw_record *raw, const rx_value *value, const char *what)
{
    if (!rx_is(value, RX_OBJECT)) return rx_read_word(raw, value, what);
    const rx_value *traits[RX_TRAITS];
    rx_find_traits(traits, value);
    return rx_read_word(raw, traits[traits[RX_TRAIT_NAME] ? RX_TRAIT_NAME : RX_TRAIT_KB_ID], what);
}

static void read_positions(rx_raw_record *raw, rx_raw_mention *m, const rx_value *list)
{
    static const char what[] = "a token's or a vertex's position";
    m->placed = rx_read_length(raw, list, what) > 0;
    if (m->placed) m->begin = m->end = rx_read_integer(raw, rx_item(list, 0), what);
    for (size_t i = 0; i < rx_length(list); i++)
        if (rx_read_integer(raw, rx_item(list, i), what) != m->end++)
            m->fault = "an entity's tokens are not consecutive";
}

/* Of several spans, the first is used. */
static void read_span(rx_raw_record *raw, rx_raw_mention *m, const rx_value *span)
{
    if (rx_is(rx_item(span, 0), RX_LIST)) span = rx_item(span, 0);
    if (rx_is(span, RX_LIST) && !span->size) return;
    if (rx_length(span) != 2) rx_reject(raw, "an entity's span is not [start, end]");
    m->placed = true;
    m->begin = rx_read_integer(raw, rx_item(span, 0), "an offset");
    m->end = rx_read_integer(raw, rx_item(span, 1), "an offset");
}

/* An "offset" that is a list is a span, or UIE's list of all the tokens. Two neighbours are the
 * latter if the name has two words. */
static void read_offset_list(rx_raw_record *raw, rx_raw_mention *m, const rx_value *list)
{
    int64_t first, second;
    bool neighbours = rx_value_integer(&first, rx_item(list, 0)) &&
                      rx_value_integer(&second, rx_item(list, 1)) && first < second &&
                      second - 1 == first;
    bool two_words = neighbours && m->name.size && memchr(m->name.text, ' ', m->name.size);
    (list->size == 2 && !two_words ? read_span : read_positions)(raw, m, list);
}

/* Adds what the traits say, apart from the name, to what is known of the entity. */
static void add_traits(rx_raw_record *raw, rx_stated_entity *e, const rx_value *const *traits)
{
    rx_raw_mention *m = &e->mention;
    if (traits[RX_TRAIT_POSITIONS]) {
        read_positions(raw, m, traits[RX_TRAIT_POSITIONS]);
    } else if (rx_is(traits[RX_TRAIT_START], RX_LIST)) {
        read_offset_list(raw, m, traits[RX_TRAIT_START]);
    } else if (traits[RX_TRAIT_START]) {
        m->placed = true;
        m->start_only = !traits[RX_TRAIT_END];
        m->begin = m->end = rx_read_integer(raw, traits[RX_TRAIT_START], "an offset");
        if (!m->start_only) m->end = rx_read_integer(raw, traits[RX_TRAIT_END], "an offset");
    } else if (traits[RX_TRAIT_SPAN] && !rx_is(traits[RX_TRAIT_SPAN], RX_OBJECT)) {
        read_span(raw, m, traits[RX_TRAIT_SPAN]);
    }
    const rx_value *type = traits[RX_TRAIT_TYPE];
    if (type)
        m->type = rx_read_name(raw, type->kind == RX_LIST ? rx_item(type, 0) : type, "a type");
    if (traits[RX_TRAIT_ID]) e->id = rx_read_word(raw, traits[RX_TRAIT_ID], "an entity's id");
    if (traits[RX_TRAIT_KB_ID])
        m->entity = rx_read_word(raw, traits[RX_TRAIT_KB_ID], "an entity's id");
}

static rx_raw_mention read_list(rx_raw_record *raw, const rx_value *list)
{
    rx_raw_mention m = {0};
    if (rx_is(rx_item(list, 0), RX_NUMBER)) {
        m.placed = true;
        m.begin = rx_read_integer(raw, rx_item(list, 0), "an offset");
        m.end = rx_read_integer(raw, rx_item(list, 1), "an offset");
        m.type = rx_read_word(raw, rx_item(list, 2), "an entity's type");
        if (rx_is(rx_item(list, 3), RX_STRING))
            m.name = rx_value_word(rx_item(list, 3), raw->arena);
        return m;
    }
    m.name = rx_read_word(raw, rx_item(list, 0), "an entity's name");
    bool has_places = rx_is(rx_item(list, 2), RX_LIST);
    *(has_places ? &m.entity : &m.type) =
        rx_read_word(raw, rx_item(list, 1), "an entity's id or type");
    if (has_places) read_positions(raw, &m, rx_item(rx_item(list, 2), 0));
    return m;
}

rx_stated_entity rx_read_entity(rx_raw_record *raw, const rx_value *value)
{
    rx_stated_entity e = {0};
    if (rx_is(value, RX_OBJECT)) {
        const rx_value *traits[RX_TRAITS];
        rx_find_traits(traits, value);
        const rx_value *name = traits[RX_TRAIT_NAME]; /* BigBio lists one for each span */
        e.mention.name =
            rx_read_word(raw, rx_length(name) ? name->items : name, "an entity's name");
        add_traits(raw, &e, traits);
    } else if (rx_is(value, RX_LIST)) {
        e.mention = read_list(raw, value);
    } else {
        e.mention.name = rx_read_word(raw, value, "an entity");
    }
    return e;
}

/* Prodigy's "head_span" is the whole entity, and its "head" only a token's number. */
rx_stated_entity rx_read_traits(rx_raw_record *raw, const rx_value *const *traits)
{
    bool in_span = rx_is(traits[RX_TRAIT_SPAN], RX_OBJECT);
    rx_stated_entity e = rx_read_entity(raw, traits[in_span ? RX_TRAIT_SPAN : RX_TRAIT_NAME]);
    add_traits(raw, &e, traits);
    return e;
}

/* Heads count from 1, with 0 for a root. Hugging Face's TACRED counts from 0, with -1. */
static void read_heads(rx_raw_record *raw, const rx_value *list)
{
    raw->n_heads = rx_read_length(raw, list, "the dependency heads");
    if (!list) return;
    raw->heads = RX_TAKE(raw->arena, uint32_t, raw->n_heads);
    bool from_zero = false;
    for (size_t i = 0; i < raw->n_heads; i++) {
        int64_t head = rx_read_integer(raw, rx_item(list, i), "a dependency head");
        from_zero |= head == -1;
        raw->heads[i] = head < -1 || head > RX_MOST_TOKENS ? RX_MOST_TOKENS + 1 : (uint32_t)head;
    }
    for (size_t i = 0; from_zero && i < raw->n_heads; i++) raw->heads[i]++;
}

void rx_read_sentence(rx_raw_record *raw, const rx_parts *p, bool prefer_text)
{
    enum { MOST = RX_MOST_TOKENS + 1 }; /* enough to have the sentence refused */
    const rx_value *text = p->at[RX_PART_TEXT], *tokens = p->at[RX_PART_TOKENS];
    raw->id = rx_read_word(raw, p->at[RX_PART_ID], "the id");
    raw->scope = rx_value_word(p->at[RX_PART_SCOPE], raw->arena);
    raw->text = tokens ? rx_value_word(text, raw->arena) : rx_read_word(raw, text, "the text");
    if (tokens && raw->text.text && (prefer_text || tokens->kind != RX_LIST)) return;
    raw->tokens = rx_read_words(raw, tokens, MOST, "the tokens");
    raw->pos = rx_read_words(raw, p->at[RX_PART_POS], MOST, "the POS tags");
    raw->ner = rx_read_words(raw, p->at[RX_PART_NER], MOST, "the NER tags");
    read_heads(raw, p->at[RX_PART_HEADS]);
}
