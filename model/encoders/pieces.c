#include "model/encoders/pieces.h"

#include "base/random.h"

#include <ctype.h>
#include <unictype.h>
#include <unistr.h>

enum { WORD_PIECES = 24, TYPE_PIECES = 6, MARK_PIECES = 2 }; /* the most that are kept of each */
#define WINDOW_SEEDS (UINT64_C(1) << 59) /* counters under a text's key that nothing else uses */

/* One text's pieces, and the positions among them that are wanted. */
typedef struct {
    const rx_tokenizer *tokenizer;
    int32_t *ids, *shapes, *wanted;
    size_t count, n_wanted;
    size_t pair[2]; /* from the first mark to the last; or both 0 */
    bool with_shapes;
} cut_text;

static int32_t shape_of(rx_word word)
{
    size_t upper = 0, lower = 0;
    bool first = false;
    for (size_t at = 0; at < word.size;) {
        ucs4_t c;
        size_t size = (size_t)u8_mbtouc(&c, (const uint8_t *)word.text + at, word.size - at);
        upper += uc_is_upper(c);
        lower += uc_is_lower(c);
        first |= !at && upper;
        at += size;
    }
    return !upper                ? RX_LOWER
           : upper == 1 && first ? RX_CAPITALISED
           : lower               ? RX_MIXED_CASE
                                 : RX_UPPER;
}

/* Corpora of bags join the words of a name, as in New_York, so each part is cut as a word. */
static void add_word(cut_text *t, rx_word word, size_t most, bool wanted)
{
    if (wanted) t->wanted[t->n_wanted++] = (int32_t)t->count;
    const size_t limit = t->count + most;
    do {
        const char *join = word.size > 2 ? memchr(word.text + 1, '_', word.size - 2) : NULL;
        rx_word part = join ? rx_slice(word.text, (size_t)(join - word.text)) : word;
        word = join ? rx_slice(join + 1, word.size - part.size - 1) : rx_word_of(NULL);
        size_t end = t->count + rx_tokenizer_cut(t->tokenizer, t->ids + t->count, limit - t->count,
                                                 part, true);
        for (int32_t shape = t->with_shapes ? shape_of(part) : RX_LOWER; t->count < end;)
            t->shapes[t->count++] = shape;
    } while (word.size && t->count < limit);
}

/* A type such as STATE_OR_PROVINCE is read as the words "state or province". */
static void add_type(cut_text *t, const char *type)
{
    char word[32];
    for (size_t end = t->count + TYPE_PIECES; type && *type && t->count < end; type += *type != 0) {
        size_t size = strcspn(type, "_-/ ."), kept = rx_min(size, sizeof word - 1);
        for (size_t i = 0; i < kept; i++)
            word[i] = (char)(isascii(type[i]) ? type[i] | (isupper(type[i]) ? 0x20 : 0) : type[i]);
        word[kept] = 0;
        if (kept) add_word(t, rx_word_of(word), end - t->count, false);
        type += size;
    }
}

bool rx_tail_opens_first(const rx_model *model, const rx_example *example)
{
    rx_span head = rx_example_mention(example, &model->vocabulary, 0)->tokens;
    rx_span tail = rx_example_mention(example, &model->vocabulary, 1)->tokens;
    return tail.begin < head.begin;
}

static cut_text cut(const rx_model *model, rx_pass *pass, const rx_example *e)
{
    static const char *const marks[] = {"@", "#"}, *const type_marks[] = {"*", "^"};
    const rx_sentence *s = e->sentence;
    size_t most = s->n_tokens * WORD_PIECES + (size_t)2 * (4 * MARK_PIECES + TYPE_PIECES);
    cut_text t = {model->pretrained.tokenizer, RX_TAKE(&pass->host, int32_t, most),
                  RX_TAKE(&pass->host, int32_t, most),
                  .wanted = RX_TAKE(&pass->host, int32_t, s->n_tokens + 2),
                  .with_shapes = model->options.word_shapes};
    int roles = model->shares_texts ? 0 : 2;
    bool marks_only = roles && model->network.pair_head->reads_marks;
    const rx_mention *m[2];
    for (int role = 0; role < roles; role++)
        m[role] = rx_example_mention(e, &model->vocabulary, role);
    for (size_t i = 0, opened = 0; i < s->n_tokens; i++) {
        for (int role = 0; role < roles; role++) {
            if (m[role]->tokens.begin != i) continue;
            if (!opened++) t.pair[0] = t.count;
            add_word(&t, rx_word_of(marks[role]), MARK_PIECES, marks_only);
            if (!model->options.typed_marks) continue;
            add_word(&t, rx_word_of(type_marks[role]), MARK_PIECES, false);
            add_type(&t, m[role]->type.text);
            add_word(&t, rx_word_of(type_marks[role]), MARK_PIECES, false);
        }
        add_word(&t, s->tokens[i], WORD_PIECES, !marks_only);
        for (int role = roles; role-- > 0;) {
            if (m[role]->tokens.end != i + 1) continue;
            add_word(&t, rx_word_of(marks[role]), MARK_PIECES, false);
            t.pair[1] = t.count;
        }
    }
    return t;
}

/* Where the window for the piece at that position starts. Windows hold `room` pieces. */
static size_t window_start(const cut_text *t, size_t position, size_t room)
{
    if (t->count <= room) return 0;
    ptrdiff_t half = (ptrdiff_t)room / 2, last = (ptrdiff_t)(t->count - room),
              stride = (ptrdiff_t)rx_max(room * 3 / 4, 1);
    ptrdiff_t start = t->pair[1] ? (ptrdiff_t)(t->pair[0] + t->pair[1]) / 2 - half : 0;
    if (position < t->pair[0] || position >= t->pair[1] || t->pair[1] - t->pair[0] >= room) {
        ptrdiff_t away = (ptrdiff_t)position - start - half;
        start += (away + (away < 0 ? -stride : stride) / 2) / stride * stride;
    }
    return (size_t)(start < 0 ? 0 : start > last ? last : start);
}

typedef struct {
    rx_pieces pieces;
    int32_t *starts[2]; /* of the windows, among all pieces and among the wanted */
    uint64_t *keys;
    size_t windows, rows, wanted;
} builder;

/* With b->keys NULL, only counts. */
static void add_windows(builder *b, const cut_text *t, size_t room, uint64_t key)
{
    rx_pieces *p = &b->pieces;
    rx_special_pieces special = rx_tokenizer_specials(t->tokenizer);
    size_t size = rx_min(t->count, room) + 2;
    for (size_t w = 0; w < t->n_wanted; b->windows++, b->rows += size) {
        size_t start = window_start(t, (size_t)t->wanted[w], room);
        if (b->keys) {
            uint32_t seed = (uint32_t)(b->keys[b->windows] = rx_random(key, WINDOW_SEEDS, start));
            b->starts[0][b->windows] = (int32_t)b->rows;
            b->starts[1][b->windows] = (int32_t)b->wanted;
            for (size_t i = 0, row = b->rows; i < size; i++, row++) {
                p->ids[row] = !i              ? special.first
                              : i + 1 == size ? special.last
                                              : t->ids[start + i - 1];
                p->shapes[row] = !i || i + 1 == size ? RX_LOWER : t->shapes[start + i - 1];
                p->all.places[row] = (int32_t)i;
                p->all.seeds[row] = seed + (uint32_t)i * 0xC2B2AE35U;
            }
        }
        for (; w < t->n_wanted && window_start(t, (size_t)t->wanted[w], room) == start;
             w++, b->wanted++) {
            if (!b->keys) continue;
            int32_t place = p->wanted.places[b->wanted] = t->wanted[w] - (int32_t)start + 1;
            p->rows[b->wanted] = (int32_t)b->rows + place;
            p->wanted.seeds[b->wanted] = p->all.seeds[p->rows[b->wanted]];
        }
    }
}

rx_pieces rx_pieces_of(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch)
{
    rx_arena *host = &pass->host;
    size_t texts = microbatch->texts.host.count, room = model->pretrained.config.positions - 2;
    cut_text *cuts = RX_TAKE(host, cut_text, texts);
    builder counts = {0};
    for (size_t i = 0; i < texts; i++) {
        cuts[i] = cut(model, pass, microbatch->of_text[i]);
        add_windows(&counts, &cuts[i], room, 0);
    }
    builder b = {.pieces = {.ids = RX_TAKE(host, int32_t, counts.rows),
                            .shapes = RX_TAKE(host, int32_t, counts.rows),
                            .rows = RX_TAKE(host, int32_t, counts.wanted)},
                 .keys = RX_TAKE(host, uint64_t, counts.windows)};
    enum { KINDS = 2 };
    rx_piece_rows *kinds[KINDS] = {&b.pieces.all, &b.pieces.wanted};
    for (size_t kind = 0; kind < KINDS; kind++) {
        size_t rows = kind ? counts.wanted : counts.rows;
        kinds[kind]->places = RX_TAKE(host, int32_t, rows);
        kinds[kind]->seeds = RX_TAKE(host, uint32_t, rows);
        b.starts[kind] = RX_TAKE(host, int32_t, counts.windows + 1);
        b.starts[kind][counts.windows] = (int32_t)rows;
    }
    for (size_t i = 0; i < texts; i++)
        add_windows(&b, &cuts[i], room, microbatch->of_text[i]->text_key);
    const uint64_t *keys = pass->k->stage(b.keys, b.windows * sizeof *b.keys);
    for (size_t kind = 0; kind < KINDS; kind++)
        kinds[kind]->windows = rx_pass_sequences(pass, b.starts[kind], b.windows, keys);
    return b.pieces;
}
