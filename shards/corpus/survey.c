#include "shards/corpus/survey.h"

#include "shards/corpus/formats/format.h"
#include "shards/corpus/index.h"
#include "shards/corpus/offsets.h"
#include "shards/text/text.h"

#include <strings.h>

enum { SURVEYED = 256, MOST_IDS = 4096, LONGEST_COMPARED = 256 };

static size_t read_sample(rx_raw_record *records, const rx_layout *l, rx_input *in, rx_arena *arena)
{
    rx_input view = rx_input_sample(in, 0, l->needs_gold);
    rx_json_stream json = {0};
    size_t count = 0;
    for (size_t size; count < SURVEYED && (size = rx_layout_cut(l, &view, &json)); count++) {
        records[count] = (rx_raw_record){.arena = arena, .wants_description = true};
        rx_layout_read(l, &records[count], rx_layout_copy(&view, size, &json, arena));
        rx_input_skip(&view, size);
    }
    return count;
}

static bool is_number(rx_word word)
{
    return rx_parse_integer(&(int64_t){0}, word);
}

/* Without names, a span of one token shows that ends are included. One that ends with the sentence,
 * or where another starts, shows that they are not, as do the integer labels of Hugging Face and a
 * tenth of the spans ending at a comma or a full stop. */
static bool ends_differ(const rx_raw_record *records, size_t n)
{
    size_t spans = 0, single = 0, half_open = 0, past_end = 0, inclusive = 0, stops = 0;
    for (const rx_raw_record *r = records; r < records + n; r++)
        for (size_t i = 0; !r->error && r->tokens.at && !r->is_document && i < r->n_mentions; i++) {
            const rx_raw_mention *m = &r->mentions[i];
            if (!m->placed || m->name.text) continue;
            spans++;
            inclusive += r->inclusive;
            single += m->begin == m->end;
            past_end += m->end == (int64_t)r->tokens.count;
            if (m->end >= 0 && m->end < (int64_t)r->tokens.count)
                stops += r->tokens.at[m->end].size == 1 && strchr(",.", *r->tokens.at[m->end].text);
            half_open += m->end == r->mentions[(i + 1) % r->n_mentions].begin ||
                         (r->n_links && is_number(r->links->label));
        }
    if (inclusive)
        return inclusive == spans && !single && (half_open + past_end || 10 * stops >= spans);
    return single >= 3 && 10 * single >= spans && !past_end;
}

/* Where records have both, offsets count the text if most run past the tokens. */
static bool offsets_count_text(const rx_raw_record *records, size_t n)
{
    size_t both = 0, past = 0;
    for (const rx_raw_record *r = records; r < records + n; r++) {
        bool runs_past = false;
        if (!r->tokens.at || !r->text.text || !r->n_mentions) continue;
        for (size_t i = 0; i < r->n_mentions; i++)
            runs_past |= r->mentions[i].end > (int64_t)r->tokens.count;
        both++;
        past += runs_past;
    }
    return 2 * past > both;
}

static rx_word name_of(const rx_raw_record *r, const rx_raw_mention *m)
{
    if (m->name.text || !m->placed || m->begin < 0 || m->end <= m->begin - r->inclusive)
        return m->name;
    if (r->tokens.at) return m->begin < (int64_t)r->tokens.count ? r->tokens.at[m->begin] : m->name;
    size_t begin = rx_byte_offset(r->text, (size_t)m->begin),
           end = rx_byte_offset(r->text, (size_t)m->end);
    return end == SIZE_MAX || end < begin ? m->name : rx_slice(r->text.text + begin, end - begin);
}

/* Whether one of the first name's words is in the second. Both are folded. */
static bool shares_word(rx_word name, rx_word other)
{
    for (size_t at = 0, end = 0; at < name.size; at = ++end) {
        while (end < name.size && name.text[end] != ' ' && name.text[end] != '_') end++;
        if (end > at && memmem(other.text, other.size, name.text + at, end - at)) return true;
    }
    return false;
}

static bool looks_local(rx_word id)
{
    return id.size > 1 && id.size < 5 && strchr("TEe", *id.text) &&
           is_number(rx_slice(id.text + 1, id.size - 1));
}

/* An entity has a few aliases, and most are alike. A local id has any name at all. */
static bool ids_are_local(const rx_raw_record *records, size_t n, rx_arena *arena)
{
    rx_index ids = rx_index_make(MOST_IDS, arena), names = rx_index_make(MOST_IDS, arena);
    rx_word *first_names = RX_TAKE(arena, rx_word, MOST_IDS);
    size_t uses = 0, n_ids = 0, n_names = 0, unrelated = 0;
    bool all_look_local = true;
    for (const rx_raw_record *r = records; r < records + n; r++)
        for (size_t i = 0; i < r->n_mentions && uses < MOST_IDS && !r->error && !r->scope.text;
             i++) {
            rx_word id = r->mentions[i].entity, name = id.text ? name_of(r, &r->mentions[i]) : id;
            if (!name.size || name.size > LONGEST_COMPARED) continue;
            first_names[uses] = name = rx_fold(name, arena);
            size_t first = rx_index_add(&ids, id, uses);
            rx_word both = rx_word_of(rx_arena_printf(arena, "%zu %s", first, name.text));
            n_ids += first == uses;
            n_names += rx_index_add(&names, both, uses) == uses;
            unrelated +=
                !shares_word(name, first_names[first]) && !shares_word(first_names[first], name);
            all_look_local &= looks_local(id);
            uses++;
        }
    return all_look_local ? unrelated && 4 * unrelated >= uses - n_ids
                          : 2 * unrelated > uses - n_ids && n_names >= 6 * n_ids;
}

/* Aliases are believed as long as the offsets are otherwise sound. This rewrites the offsets. */
static bool offsets_are_unsound(rx_raw_record *records, size_t n)
{
    size_t aliased = 0, faulty = 0;
    for (rx_raw_record *r = records; r < records + n; r++) {
        if (r->all_pairs || r->is_document || r->n_mentions != 2) continue;
        aliased += rx_check_offsets(r).aliases > 0;
        faulty += r->mentions[0].fault || r->mentions[1].fault;
    }
    return 2 * aliased > n && faulty >= 3 && 50 * faulty > n;
}

static const char *const truths[] = {"TRUE", "FALSE"};

rx_word rx_plain_truth(rx_word label)
{
    for (size_t i = 0; label.text && i < RX_COUNT(truths); i++)
        if (strcasecmp(label.text, truths[i]) == 0) return rx_word_of(truths[i]);
    return label;
}

static bool truth_varies(const rx_raw_record *records, size_t n)
{
    bool capitals = false, other = false;
    for (const rx_raw_record *r = records; r < records + n; r++) {
        rx_word label = r->n_links ? r->links->label : rx_word_of(NULL),
                plain = rx_plain_truth(label);
        if (plain.text != label.text) *(rx_word_equal(plain, label) ? &capitals : &other) = true;
    }
    return capitals && other;
}

void rx_survey(rx_layout *l, rx_input *in, rx_arena *arena)
{
    l->has_documents = l->all_documents = true;
    rx_raw_record *records = RX_TAKE(arena, rx_raw_record, SURVEYED);
    size_t n = read_sample(records, l, in, arena), parsed = 0;
    const rx_raw_record *described = NULL, *unfit = NULL;
    bool any_document = false, any_passage = false;
    for (const rx_raw_record *r = records; r < records + n; r++) {
        parsed += r->text.text || r->tokens.at;
        any_document |= r->is_document || r->may_be_left_out;
        any_passage |= r->all_pairs && r->text.text;
        if (!described && r->description && !r->lacks_parts) described = r;
        if (!unfit && r->lacks_parts) unfit = r;
    }
    if (unfit && !described && l->needs_gold) rx_input_fail(in, "%s", unfit->error);
    if (described) l->description = described->description;
    l->all_documents =
        any_document || (!parsed && l->format == &rx_format_json) || l->format->has_documents;
    l->has_documents = l->all_documents || any_passage;
    l->offsets_count_text = offsets_count_text(records, n);
    l->ends_differ = !l->offsets_count_text && ends_differ(records, n);
    l->truth_varies = truth_varies(records, n);
    l->ids_are_local = ids_are_local(records, n, arena);
    l->offsets_are_unsound = offsets_are_unsound(records, n);
}
