#include "tests/fuzz/fuzz.h"

#include <inttypes.h>
#include <xxhash.h>

static void check_words(const rx_word *words, size_t n)
{
    for (size_t i = 0; words && i < n; i++) INSIST(strlen(words[i].text) == words[i].size);
}

static void check_optional(rx_word word)
{
    check_words(&word, word.text != NULL);
}

void fuzz_check_sentence(const rx_sentence *s)
{
    INSIST(s->error ? *s->error : s->n_tokens && s->n_tokens <= RX_MOST_TOKENS);
    INSIST(s->error || s->n_mentions <= RX_MOST_MENTIONS);
    check_optional(s->id);
    check_optional(s->text);
    check_words(s->tokens, s->n_tokens);
    check_words(s->pos, s->n_tokens);
    check_words(s->ner, s->n_tokens);
    for (size_t i = 0; s->heads && i < s->n_tokens; i++) INSIST(s->heads[i] <= s->n_tokens);
    for (size_t i = 0; i < s->n_mentions; i++) {
        const rx_mention *m = &s->mentions[i];
        INSIST(s->error || (m->tokens.begin < m->tokens.end && m->tokens.end <= s->n_tokens));
        check_optional(m->name);
        check_optional(m->entity);
        check_optional(m->type);
    }
    for (size_t i = 0; i < s->n_pairs; i++) {
        const rx_pair *p = &s->pairs[i];
        INSIST(p->head < s->n_mentions && p->tail < s->n_mentions);
        for (size_t l = 0; l < p->n_labels; l++) check_words(&p->labels[l].name, 1);
    }
}

rx_bytes fuzz_repair_safetensors(const uint8_t *bytes, size_t size)
{
    enum { LENGTH = sizeof(uint64_t), DIGITS = 16 };
    const size_t checksum_at = LENGTH + strlen("{\"__metadata__\":{\"checksum\":\"");
    char *copy = malloc(size + 1), digits[DIGITS + 1];
    INSIST(copy);
    memcpy(copy, bytes, size);
    char *nul = size > LENGTH ? memchr(copy + LENGTH, '\0', size - LENGTH) : NULL;
    if (nul) {
        uint64_t length = (uint64_t)(nul - copy - LENGTH);
        memcpy(copy, &length, LENGTH);
        memmove(nul, nul + 1, --size - (size_t)(nul - copy));
    }
    if (size >= checksum_at + DIGITS) {
        memset(copy + checksum_at, '0', DIGITS);
        snprintf(digits, sizeof digits, "%016" PRIx64, XXH3_64bits(copy, size));
        memcpy(copy + checksum_at, digits, DIGITS);
    }
    return (rx_bytes){copy, size};
}
