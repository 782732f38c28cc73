/* One walk over a sentence serves all three uses. A struct is written as it is, and then what each
 * of its pointers leads to. When it is read back, a pointer only says whether anything follows. */
#include "model/predict/outline.h"

/* It writes to `out`, or else fills the arena: from *at, or else from the items themselves. */
typedef struct {
    FILE *out;
    const char **at;
    rx_arena *arena;
} walk;

static void *carry(const walk *w, const void *items, size_t size)
{
    if (!items) return NULL;
    if (w->out) {
        fwrite_unlocked(items, 1, size, w->out);
        return (void *)items;
    }
    char *copy = rx_arena_take(w->arena, size + 1, 1, sizeof(void *));
    memcpy(copy, w->at ? *w->at : items, size);
    copy[size] = '\0';
    if (w->at) *w->at += size;
    return copy;
}

static void carry_word(const walk *w, rx_word *word)
{
    word->text = carry(w, word->text, word->size);
}

/* The sentence's `error` is text of `error_size` bytes. */
static void carry_parts(const walk *w, rx_sentence *s, size_t error_size)
{
    s->error = carry(w, s->error, error_size);
    carry_word(w, &s->id);
    carry_word(w, &s->text);
    carry_word(w, &s->scope);
    s->tokens = carry(w, s->tokens, s->n_tokens * sizeof *s->tokens);
    for (size_t t = 0; s->tokens && t < s->n_tokens; t++) carry_word(w, &s->tokens[t]);
    s->mentions = carry(w, s->mentions, s->n_mentions * sizeof *s->mentions);
    for (size_t m = 0; m < s->n_mentions; m++) {
        carry_word(w, &s->mentions[m].name);
        carry_word(w, &s->mentions[m].entity);
        carry_word(w, &s->mentions[m].type);
    }
    s->pairs = carry(w, s->pairs, s->n_pairs * sizeof *s->pairs);
    for (size_t p = 0; p < s->n_pairs; p++) {
        rx_pair *pair = &s->pairs[p];
        pair->labels = carry(w, pair->labels, pair->n_labels * sizeof *pair->labels);
        for (size_t l = 0; l < pair->n_labels; l++) carry_word(w, &pair->labels[l].name);
    }
}

typedef struct {
    rx_sentence sentence;
    size_t error_size;
} header;

static header header_of(const rx_sentence *s, bool with_words)
{
    return (header){{.error = s->error,
                     .id = s->id,
                     .number = s->number,
                     .line = s->line,
                     .text = with_words ? s->text : rx_word_of(NULL),
                     .n_tokens = s->n_tokens,
                     .tokens = with_words ? s->tokens : NULL,
                     .n_mentions = s->n_mentions,
                     .n_pairs = s->n_pairs,
                     .mentions = s->mentions,
                     .pairs = s->pairs,
                     .all_pairs = s->all_pairs,
                     .labelled = s->labelled,
                     .by_name = s->by_name,
                     .unplaced = s->unplaced,
                     .scope = s->scope,
                     .offset = s->offset},
                    s->error ? strlen(s->error) : 0};
}

rx_sentence rx_outline_copy(const rx_sentence *sentence, bool with_words, rx_arena *arena)
{
    header h = header_of(sentence, with_words);
    carry_parts(&(walk){.arena = arena}, &h.sentence, h.error_size);
    return h.sentence;
}

void rx_outline_write(FILE *out, const rx_sentence *sentence, bool with_words)
{
    header h = header_of(sentence, with_words);
    fwrite_unlocked(&h, sizeof h, 1, out);
    carry_parts(&(walk){.out = out}, &h.sentence, h.error_size);
}

rx_sentence rx_outline_read(const char **at, rx_arena *arena)
{
    header h;
    memcpy(&h, *at, sizeof h);
    *at += sizeof h;
    carry_parts(&(walk){.at = at, .arena = arena}, &h.sentence, h.error_size);
    return h.sentence;
}
