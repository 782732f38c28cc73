#include "model/predict/source.h"

enum {
    MOST_RECORDS = 256,
    MOST_BYTES = 1 << 20,
    MOST_TAGGED_BYTES = 16 << 10, /* a line of text may have thousands of pairs */
    /* A record's pairs grow as the square of its size, so the squares are bounded too. */
    MOST_SQUARED_BYTES = 1 << 29,
    EXAMPLES_A_PART = 96, /* of a frame, so that a small dev set keeps many cores busy */
};

typedef struct {
    size_t count;
    rx_record at[MOST_RECORDS];
} record_list;

static rx_status cut_records(rx_source *source, const void **portion, rx_arena *arena,
                             rx_error *err)
{
    const rx_file_source *file = (rx_file_source *)source;
    record_list *records = RX_TAKE(arena, record_list, 1);
    *portion = NULL;
    if (!records) return RX_NO_MEMORY(err, "records");
    records->count = 0;
    source->may_wait = false;
    for (size_t bytes = 0, squares = 0; records->count < MOST_RECORDS && bytes < file->most_bytes &&
                                        squares < MOST_SQUARED_BYTES && !source->may_wait;) {
        rx_record *record = &records->at[records->count];
        RX_TRY(rx_reader_next(file->reader, record, arena, err));
        if (!record->bytes) break;
        records->count++;
        *portion = records;
        bytes += record->size;
        squares += record->size * record->size;
        source->may_wait = rx_reader_may_wait(file->reader);
    }
    return RX_OK;
}

static rx_status parse_records(const rx_source *source, rx_batch *batch, const void *portion,
                               rx_error *err)
{
    const record_list *records = portion;
    rx_sentence *parsed[MOST_RECORDS];
    size_t counts[MOST_RECORDS], total = 0, n = records->count;
    for (size_t i = 0; i < n; total += counts[i++])
        RX_TRY(rx_reader_parse(((const rx_file_source *)source)->reader, &parsed[i], &counts[i],
                               &records->at[i], &batch->arena, err));
    batch->sentences = RX_TAKE(&batch->arena, rx_sentence, total);
    if (!batch->sentences) return RX_NO_MEMORY(err, "sentences");
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < counts[i]; j++)
            batch->sentences[batch->n_sentences++] = parsed[i][j];
    return RX_OK;
}

rx_file_source rx_file_source_of(rx_reader *reader, const rx_ensemble *ensemble)
{
    return (rx_file_source){{.cut = cut_records, .parse = parse_records},
                            reader,
                            rx_ensemble_taggers(ensemble) ? MOST_TAGGED_BYTES : MOST_BYTES};
}

typedef struct {
    size_t frame, part, parts;
} frame_part;

static rx_status cut_frames(rx_source *source, const void **portion, rx_arena *arena, rx_error *err)
{
    rx_split_source *s = (rx_split_source *)source;
    const rx_split_info *split = &source->data->splits[s->split];
    *portion = NULL;
    if (s->frame == split->n_frames) return RX_OK;
    frame_part *next = RX_TAKE(arena, frame_part, 1);
    if (!next) return RX_NO_MEMORY(err, "a frame");
    size_t examples = rx_min(split->frames[s->frame].examples, (size_t)4 * EXAMPLES_A_PART);
    *next = (frame_part){s->frame, s->part, rx_max(rx_ceil_div(examples, EXAMPLES_A_PART), 1)};
    *portion = next;
    s->part = (s->part + 1) % next->parts;
    s->frame += !s->part;
    return RX_OK;
}

static rx_status parse_frame(const rx_source *source, rx_batch *batch, const void *portion,
                             rx_error *err)
{
    const rx_split_source *s = (const rx_split_source *)source;
    const frame_part *p = portion;
    rx_frame frame;
    RX_TRY(rx_frame_load(&frame, s->data, s->split, p->frame, RX_WITH_ORIGIN, &batch->arena, err));
    size_t all = rx_frame_sentence_count(&frame);
    size_t begin = all * p->part / p->parts, end = all * (p->part + 1) / p->parts;
    batch->sentences = RX_TAKE(&batch->arena, rx_sentence, end - begin);
    if (!batch->sentences) return RX_NO_MEMORY(err, "sentences");
    for (size_t i = begin; i < end; i++)
        RX_TRY(rx_frame_sentence_at(&batch->sentences[batch->n_sentences++], &frame, i,
                                    &batch->arena, err));
    return RX_OK;
}

rx_split_source rx_split_source_of(const rx_dataset *data, rx_split split)
{
    return (rx_split_source){
        {cut_frames, parse_frame, .data = rx_dataset_about(data)}, .data = data, .split = split};
}

static rx_status cut_unlabelled(rx_source *source, const void **portion, rx_arena *arena,
                                rx_error *err)
{
    rx_split_source *s = (rx_split_source *)source;
    *portion = NULL;
    if (s->frame == source->data->unlabelled_frames) return RX_OK;
    size_t *next = RX_TAKE(arena, size_t, 1);
    if (!next) return RX_NO_MEMORY(err, "a frame");
    *next = s->frame++;
    *portion = next;
    return RX_OK;
}

static rx_status parse_unlabelled(const rx_source *source, rx_batch *batch, const void *portion,
                                  rx_error *err)
{
    return rx_dataset_unlabelled(&batch->sentences, &batch->n_sentences,
                                 ((const rx_split_source *)source)->data, *(const size_t *)portion,
                                 &batch->arena, err);
}

rx_split_source rx_unlabelled_source_of(const rx_dataset *data)
{
    return (rx_split_source){{cut_unlabelled, parse_unlabelled, .data = rx_dataset_about(data)},
                             .data = data};
}
