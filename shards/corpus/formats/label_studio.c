/* Label Studio's JSON: a task's text under "data", and the results of its annotations, which are
 * labelled regions and relations between the regions' ids. */
#include "shards/corpus/formats/format.h"
#include "shards/corpus/index.h"
#include "shards/corpus/values.h"
#include "shards/text/text.h"

static bool is_true(const rx_value *value)
{
    return rx_is(value, RX_BOOLEAN) && value->size;
}

static bool is_word(const rx_value *value, const char *word)
{
    return rx_is(value, RX_STRING) && strcmp(value->text, word) == 0;
}

/* The annotation that is marked as ground truth, or else the first that was not cancelled. */
static const rx_value *choose_annotation(const rx_value *annotations)
{
    const rx_value *chosen = NULL;
    for (size_t i = 0; i < rx_length(annotations); i++) {
        const rx_value *annotation = rx_item(annotations, i);
        if (is_true(rx_member(annotation, "was_cancelled"))) continue;
        if (is_true(rx_member(annotation, "ground_truth"))) return annotation;
        if (!chosen) chosen = annotation;
    }
    return chosen;
}

/* A project names its text as it likes, so failing a known key the longest string is taken. */
static const rx_value *find_text(const rx_value *data, const rx_layout *l)
{
    const rx_value *text = rx_find_parts(data, &l->fields, false).at[RX_PART_TEXT], *longest = NULL;
    for (size_t i = 1; i < data->size; i += 2)
        if (data->items[i].kind == RX_STRING && (!longest || data->items[i].size > longest->size))
            longest = &data->items[i];
    return text ? text : longest;
}

static void add_relation(rx_raw_record *raw, const rx_value *result, const rx_index *regions)
{
    uint32_t from = rx_index_find(regions, rx_value_word(rx_member(result, "from_id"), raw->arena));
    uint32_t to = rx_index_find(regions, rx_value_word(rx_member(result, "to_id"), raw->arena));
    const rx_value *labels = rx_member(result, "labels"),
                   *direction = rx_member(result, "direction");
    bool left = is_word(direction, "left"), both = is_word(direction, "bi");
    for (size_t i = 0; i < rx_max(rx_length(labels), 1); i++) {
        rx_word label = rx_read_word(raw, rx_item(labels, i), "a relation's label");
        if (!left) rx_raw_record_relate(raw, from, to, label);
        if (left || (both && label.text)) rx_raw_record_relate(raw, to, from, label);
    }
}

bool rx_read_label_studio(rx_raw_record *raw, const rx_value *record, const rx_layout *l)
{
    const rx_value *data = rx_member(record, "data");
    const rx_value *annotations = rx_either(record, "annotations", "completions");
    if (!rx_is(data, RX_OBJECT) || (!annotations && !rx_member(record, "predictions")))
        return false;
    raw->description = "Label Studio's JSON: documents, with relations between their mentions";
    raw->id = rx_read_word(raw, rx_member(record, "id"), "the id");
    raw->text = rx_read_word(raw, find_text(data, l), "the text");
    raw->is_document = raw->all_pairs = raw->from_browser = true;
    const rx_value *annotation = choose_annotation(annotations);
    raw->labelled = annotation != NULL;
    if (!annotation) annotation = choose_annotation(rx_member(record, "predictions"));

    const rx_value *results = rx_member(annotation, "result");
    size_t n = rx_read_length(raw, results, "an annotation's 'result'");
    rx_index regions = rx_index_make(n, raw->arena);
    for (size_t i = 0; i < n; i++) {
        const rx_value *result = rx_item(results, i), *value = rx_member(result, "value");
        if (!rx_member(value, "start") || !rx_member(value, "labels")) continue;
        uint32_t mention = rx_raw_record_add_mention(raw, rx_read_entity(raw, value).mention);
        rx_index_add(&regions, rx_value_word(rx_member(result, "id"), raw->arena), mention);
    }
    for (size_t i = 0; raw->labelled && i < n; i++)
        if (rx_member(rx_item(results, i), "from_id"))
            add_relation(raw, rx_item(results, i), &regions);
    return true;
}
