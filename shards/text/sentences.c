#include "shards/text/sentences.h"

#include "shards/text/text.h"

#include <pthread.h>
#include <unicode/ubrk.h>
#include <unicode/uchar.h>
#include <unicode/ures.h>
#include <unicode/utext.h>

/* Abbreviations that news and papers put before a capital, and that ICU's list lacks. */
static const char *const more_abbreviations[] = {
    "Adm.", "Ave.", "Bros.", "Cmdr.", "Co.",  "Corp.", "Cpl.", "Dr.",  "Drs.",   "Fig.",
    "Ft.",  "Gen.", "Gov.",  "Hon.",  "Inc.", "Jr.",   "Ltd.", "Mme.", "Msgr.",  "Pres.",
    "Sen.", "Sr.",  "St.",   "Ste.",  "al.",  "cf.",   "v.",   "viz.", "Messrs."};

/* Words that start no name, so that a capital on one shows the start of a sentence. */
static const char *const openers[] = {
    "A",   "After", "Although", "An",   "And",  "As",    "At",    "But", "For",  "He",
    "Her", "His",   "However",  "If",   "In",   "It",    "Its",   "Our", "She",  "That",
    "The", "Their", "There",    "They", "This", "These", "Those", "We",  "When", "While"};

/* Made once, on first use, and kept. */
static struct {
    UBreakIterator *iterator; /* each call clones it; NULL if memory ran out */
    rx_table abbreviations, openers;
} rules;

static bool add_words(rx_table *table, const char *const *words, size_t count)
{
    rx_error err;
    for (size_t i = 0; i < count; i++)
        if (rx_table_add(table, NULL, words[i], strlen(words[i]), &err) != RX_OK) return false;
    return true;
}

/* ICU can apply its abbreviations itself, but then none of them ever ends a sentence, not even
 * "vitamin D." before "The". So its list is read here, and applied by ends_sentence. */
static void load_rules(void)
{
    UErrorCode code = U_ZERO_ERROR;
    UResourceBundle *english = ures_open(U_ICUDATA_NAME "-brkitr", "en", &code);
    UResourceBundle *exceptions = ures_getByKey(english, "exceptions", NULL, &code);
    UResourceBundle *list = ures_getByKey(exceptions, "SentenceBreak", NULL, &code);
    bool added =
        add_words(&rules.abbreviations, more_abbreviations, RX_COUNT(more_abbreviations)) &&
        add_words(&rules.openers, openers, RX_COUNT(openers));
    for (int32_t i = 0; added && i < ures_getSize(list); i++) {
        char room[64];
        int32_t size = sizeof room;
        const char *word = ures_getUTF8StringByIndex(list, i, room, &size, true, &code);
        added = U_SUCCESS(code) && add_words(&rules.abbreviations, &word, 1);
    }
    ures_close(list);
    ures_close(exceptions);
    ures_close(english);
    if (added) rules.iterator = ubrk_open(UBRK_SENTENCE, "en", NULL, 0, &code);
}

static bool is_line_end(char c)
{
    return c == '\n' || c == '\r';
}

/* How many lines end in the run of white space around text[at], which is [*begin, *end). */
static size_t count_line_ends(size_t *begin, size_t *end, rx_word text, size_t at)
{
    size_t count = 0;
    for (*begin = at; *begin && rx_is_blank(text.text[*begin - 1]);) --*begin;
    for (*end = *begin; *end < text.size && rx_is_blank(text.text[*end]); ++*end) {
        bool second_of_crlf = *end && text.text[*end] == '\n' && text.text[*end - 1] == '\r';
        count += is_line_end(text.text[*end]) && !second_of_crlf;
    }
    return count;
}

/* A copy with spaces for the line breaks inside paragraphs, at which ICU would cut. A break stays
 * after a full stop that stands alone: tokenised text may go on in lower case. */
static rx_word unwrap(rx_word text, rx_arena *arena)
{
    char *copy = rx_arena_text(arena, text.text, text.size);
    for (size_t begin, end = 0; (end += strcspn(copy + end, "\r\n")) < text.size;) {
        if (!copy[end])
            end++;
        else if (count_line_ends(&begin, &end, text, end) == 1 &&
                 (begin < 2 || memcmp(copy + begin - 2, " .", 2) != 0))
            memset(copy + begin, ' ', end - begin);
    }
    return rx_slice(copy, text.size);
}

/* Whether the word is single letters that are each followed by a full stop, as "J." and "e.g." are.
 * A lone letter must be a capital. */
static bool is_initials(rx_word word)
{
    size_t letters = 0;
    UChar32 c = 0;
    for (int32_t at = 0; at < (int32_t)word.size; letters++) {
        U8_NEXT_UNSAFE(word.text, at, c);
        if (!u_isalpha(c) || word.text[at++] != '.') return false;
    }
    return letters > 1 || u_isupper(c);
}

static bool ends_with_abbreviation(rx_word sentence)
{
    const char *end = sentence.text + sentence.size, *begin = end;
    if (end[-1] != '.') return false;
    while (begin > sentence.text && !rx_is_blank(begin[-1]) && !strchr("([\"'-/", begin[-1]))
        begin--;
    rx_word word = rx_slice(begin, (size_t)(end - begin));
    return is_initials(word) ||
           rx_table_find(&rules.abbreviations, word.text, word.size) != RX_NO_ID;
}

/* Whether a cut that ICU proposes after `last`, a trimmed slice of the text, stands. */
static bool ends_sentence(rx_word last, const char *cut)
{
    const char *end = last.text + last.size;
    bool ends_paragraph = end + strspn(end, " \t") < cut && is_line_end(cut[-1]);
    if (ends_paragraph || !ends_with_abbreviation(last)) return true;
    return rx_table_find(&rules.openers, cut, strcspn(cut, " ,\r\n")) != RX_NO_ID;
}

/* Sets cuts[i] to where ICU ends a sentence. Returns their number, or SIZE_MAX without memory. */
static size_t propose_cuts(rx_span *cuts, rx_word text)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_rules);
    if (!rules.iterator) return SIZE_MAX;
    UErrorCode code = U_ZERO_ERROR;
    UText view = UTEXT_INITIALIZER;
    UBreakIterator *iterator = ubrk_clone(rules.iterator, &code);
    utext_openUTF8(&view, text.text, text.size, &code);
    if (U_SUCCESS(code)) ubrk_setUText(iterator, &view, &code);
    size_t count = 0;
    for (int32_t at; U_SUCCESS(code) && (at = ubrk_next(iterator)) != UBRK_DONE;)
        cuts[count++].end = (uint32_t)at;
    ubrk_close(iterator);
    utext_close(&view);
    return U_SUCCESS(code) ? count : SIZE_MAX;
}

/* A bound on ICU's cuts: each but the last follows a stop, a line end, or a character past ASCII.
 */
static size_t most_cuts(rx_word text)
{
    uint32_t count = 1;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t c = (uint8_t)text.text[i];
        count += (c == '.') | (c == '!') | (c == '?') | (c < ' ') | (c >= 0xC0);
    }
    return count;
}

size_t rx_cut_sentences(rx_span **out, rx_word text, rx_arena *arena)
{
    rx_span *spans = *out = RX_TAKE(arena, rx_span, most_cuts(text));
    if (!text.size) return 0;
    text = unwrap(text, arena);
    size_t n_cuts = propose_cuts(spans, text), count = 0;
    if (n_cuts == SIZE_MAX) longjmp(*arena->escape, 1);

    bool open = false; /* the last sentence goes on */
    for (uint32_t i = 0, from = 0; i < n_cuts; i++) {
        uint32_t cut = spans[i].end;
        rx_word part = rx_trim(rx_slice(text.text + from, cut - from));
        from = cut;
        if (!part.size) continue;
        uint32_t begin = (uint32_t)(part.text - text.text);
        if (!open) spans[count++].begin = begin;
        spans[count - 1].end = begin + part.size;
        open = !ends_sentence(part, text.text + cut);
    }
    return count;
}
