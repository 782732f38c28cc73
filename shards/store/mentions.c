#include "shards/store/mentions.h"

#include "shards/store/dataset_parts.h"
#include "shards/text/text.h"

#include <stdlib.h>

void rx_note_mention_spans(rx_dataset_info *info, const rx_span *spans, size_t count)
{
    for (const rx_span *a = spans; a < spans + count; a++) {
        info->longest_mention = rx_max(info->longest_mention, a->end - a->begin);
        for (const rx_span *b = spans; b < a && !info->mentions_overlap; b++)
            info->mentions_overlap =
                a->begin < b->end && b->begin < a->end && memcmp(a, b, sizeof *a) != 0;
    }
}

static int by_name(const void *left, const void *right)
{
    return rx_word_compare(*(const rx_word *)left, *(const rx_word *)right);
}

rx_status rx_list_types(rx_dataset_info *info, const rx_table *seen, rx_error *err)
{
    size_t count = info->has_types ? seen->words.count : 0;
    if (!count)
        return rx_table_add(&info->types, NULL, RX_UNTYPED_LABEL, strlen(RX_UNTYPED_LABEL), err);
    rx_word *names = malloc(count * sizeof *names);
    if (!names) return RX_NO_MEMORY(err, "the entity types");
    qsort(memcpy(names, seen->words.at, count * sizeof *names), count, sizeof *names, by_name);
    rx_status s = RX_OK;
    for (size_t i = 0; s == RX_OK && i < count; i++)
        s = rx_table_add(&info->types, NULL, names[i].text, names[i].size, err);
    free(names);
    return s;
}

typedef struct {
    rx_dataset_info *info;
    rx_table types;
} scan;

static rx_status note_sentence(void *context, const rx_sentence *s, rx_error *err)
{
    scan *found = context;
    rx_span spans[RX_MOST_MENTIONS];
    for (size_t i = 0; i < s->n_mentions; i++) {
        rx_word type = s->mentions[i].type;
        spans[i] = s->mentions[i].tokens;
        if (type.text) RX_TRY(rx_table_add(&found->types, NULL, type.text, type.size, err));
    }
    rx_note_mention_spans(found->info, spans, s->n_mentions);
    return RX_OK;
}

rx_status rx_dataset_scan_mentions(rx_dataset *data, rx_error *err)
{
    scan found = {.info = &data->manifest.info};
    rx_status s = rx_dataset_each(data, RX_TRAIN, false, note_sentence, &found, err);
    if (s == RX_OK) s = rx_list_types(found.info, &found.types, err);
    rx_table_free(&found.types);
    return s;
}
