#include "trainer/review/review.h"

#include "base/guard.h"
#include "model/predict/decide.h"
#include "shards/io/sorter.h"
#include "trainer/review/rows.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

struct rx_review {
    rx_review_kind kind;
    bool as_csv;
    const rx_ensemble *ensemble;
    rx_sorter *sorter;
    size_t count;
    rx_error first_rejected;
    rx_arena scratch;
    FILE *row; /* writes to `bytes` */
    char *bytes;
    size_t size;
};

rx_status rx_review_create(rx_review **out, rx_review_kind kind, bool as_csv, rx_error *err)
{
    *out = NULL;
    rx_review *r = calloc(1, sizeof *r);
    if (!r) return RX_NO_MEMORY(err, "the review");
    *r = (rx_review){kind, .as_csv = as_csv};
    r->row = open_memstream(&r->bytes, &r->size);
    rx_status s = r->row ? rx_sorter_create(&r->sorter, NULL, RX_SORT_MEMORY, err)
                         : RX_NO_MEMORY(err, "the review");
    if (s == RX_OK)
        *out = r;
    else
        rx_review_destroy(r);
    return s;
}

rx_status rx_review_begin(void *review, const rx_ensemble *ensemble, rx_error *err)
{
    (void)err;
    ((rx_review *)review)->ensemble = ensemble;
    return RX_OK;
}

static bool is_given(const rx_review_row *row, rx_label label, bool is_negative)
{
    for (const rx_label *l = row->given; l < row->given + row->n_given; l++)
        if (rx_word_equal(l->name, label.name) && (is_negative || l->reversed == label.reversed))
            return true;
    return false;
}

/* Sets the row's suggestion, which is the label with the highest score, and its own score. */
static void rank(rx_review_row *row, const rx_review *r, const float *scores)
{
    const rx_ensemble *e = r->ensemble;
    size_t best = 0;
    for (size_t c = 1; c < e->classes; c++)
        if (scores[c] > scores[best]) best = c;
    float own = 0, rival = 0;
    for (size_t c = 0; c < e->classes; c++) {
        bool is_own = r->kind == RX_NEXT_TO_LABEL
                          ? c == best
                          : is_given(row, e->labels[c], c < e->vocabulary->has_negative);
        float *side = is_own ? &own : &rival;
        *side = fmaxf(*side, scores[c]);
    }
    row->suggested = e->labels[best];
    row->suggests_nothing = best < e->vocabulary->has_negative;
    /* A model's own mistakes leave the given label some chance, and a wrong label has next to none.
     * The odds show that, where the difference would be about the same. */
    row->score = r->kind == RX_NEXT_TO_LABEL ? 1 + rival - own : rival / (rival + own + FLT_MIN);
}

static rx_status add_pair(rx_review *r, const rx_sentence *s, size_t pair, const float *raw,
                          rx_error *err)
{
    const rx_ensemble *e = r->ensemble;
    const rx_pair *p = &s->pairs[pair];
    rx_label unlisted = {
        e->vocabulary->has_negative ? e->labels->name : rx_word_of(RX_UNLISTED_LABEL), false};
    rx_review_row row = {s, p, p->n_labels ? p->labels : &unlisted,
                         .n_given = s->labelled ? rx_max(p->n_labels, 1) : 0};
    rx_arena_reset(&r->scratch);
    rx_answer answer = rx_answer_for(e, &r->scratch);
    rx_decide(&answer, e, raw, RX_SENTENCE_LEVEL);
    rank(&row, r, answer.scores);

    rewind(r->row);
    rx_review_row_write(r->row, &row, r->as_csv, &r->scratch);
    if (fflush(r->row) != 0 || ferror(r->row)) return RX_NO_MEMORY(err, "the review");
    /* What has a label needs none, so it comes after what has not. */
    rx_sort_key key = {{s->labelled, (uint64_t)((2 - (double)row.score) * 1e12), r->count++}};
    return rx_sorter_add(r->sorter, &(rx_sort_item){key, {{r->bytes, r->size}}}, err);
}

typedef struct {
    rx_review *review;
    const rx_batch *batch;
} delivery;

static rx_status add_batch(void *context, rx_error *err)
{
    const delivery *d = context;
    const float *raw = d->batch->scores;
    for (size_t i = 0; i < d->batch->n_sentences; i++) {
        const rx_sentence *s = &d->batch->sentences[i];
        if (s->error && !*d->review->first_rejected.cause)
            rx_error_set(&d->review->first_rejected, __FILE__, __LINE__, "%s %" PRIu64 ": %s",
                         s->line ? "line" : "record", s->line ? s->line : s->number, s->error);
        for (size_t p = 0; !s->error && p < s->n_pairs; p++, raw += d->review->ensemble->width)
            RX_TRY(add_pair(d->review, s, p, raw, err));
    }
    return RX_OK;
}

rx_status rx_review_take(void *review, const rx_batch *batch, rx_error *err)
{
    rx_review *r = review;
    return rx_guard(&r->scratch, add_batch, &(delivery){r, batch}, err);
}

size_t rx_review_count(const rx_review *review)
{
    return review->count;
}

const rx_error *rx_review_first_rejected(const rx_review *review)
{
    return &review->first_rejected;
}

rx_status rx_review_write(FILE *out, rx_review *r, size_t top, rx_error *err)
{
    if (r->as_csv) rx_review_header(out);
    for (size_t i = 0; i < (top ? rx_min(top, r->count) : r->count); i++) {
        const rx_sort_item *item;
        RX_TRY(rx_sorter_next(r->sorter, &item, err));
        fwrite(item->parts[0].data, 1, item->parts[0].size, out);
    }
    return RX_OK;
}

void rx_review_destroy(rx_review *r)
{
    if (!r) return;
    if (r->row) fclose(r->row);
    free(r->bytes);
    rx_sorter_destroy(r->sorter);
    rx_arena_free(&r->scratch);
    free(r);
}
