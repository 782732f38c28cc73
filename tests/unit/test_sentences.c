/* Cutting text into sentences. */
#include "base/random.h"
#include "shards/text/sentences.h"
#include "shards/text/text.h"
#include "tests/unit/testing.h"

/* A bar marks each cut. */
static const char *const cases[] = {
    "Ada met Cy. |She left.",
    "Aspirin caused\nbleeding. |It was\r\nstopped,\rand so on.",
    "A title\n\n|Its text\r\n \r\n|More",
    "Dr. Lee met Mr. Kim in St. Louis. |John F. Kennedy (e.g. Jack) did not.",
    "He joined NASA. |Ada stayed in the U.S. |She lacks vitamin D. |The U.S. Senate met.",
    "It ends with Mr.\n\n|Smith came.",
    "The dose was 2.5 mg. |\"Why?\" |He asked \xF0\x9F\x99\x82.",
    "他出生在北京。|她住在上海！|好",
    "tokenised , in lower case .\n|one a line .",
    "Émile É. Zola wrote.",
};

static void cuts_are_where_a_reader_puts_them(void **state)
{
    (void)state;
    rx_arena arena = {0};
    for (size_t i = 0; i < RX_COUNT(cases); i++) {
        char text[256];
        size_t starts[8] = {0}, wanted = 1, size = 0;
        for (const char *c = cases[i]; *c; c++) {
            if (*c == '|') starts[wanted++] = size;
            if (*c != '|') text[size++] = *c;
        }
        rx_span *spans;
        size_t count = rx_cut_sentences(&spans, rx_slice(text, size), &arena);
        REQUIRE(count == wanted, "%zu sentences in '%s'", count, cases[i]);
        for (size_t j = 0; j < count; j++) assert_int_equal(spans[j].begin, starts[j]);
    }
    rx_arena_free(&arena);
}

static void sentences_hold_all_text_and_respect_paragraph_breaks(void **state)
{
    (void)state;
    static const char *const parts[] = {"Mr.", "A",  "b",  ".",   "?",  " ", " ",
                                        "\n",  "\r", "\t", "The", "。", "é", "\""};
    rx_arena arena = {0};
    rx_rng rng = rx_rng_of(1, RX_RANDOM_CORPUS, 0);
    for (size_t round = 0; round < 5000; round++, rx_arena_reset(&arena)) {
        char room[128] = "", *end = room;
        for (size_t n = rx_rng_below(&rng, 30); n--;)
            end = stpcpy(end, parts[rx_rng_below(&rng, RX_COUNT(parts))]);
        rx_word text = rx_word_of(room);
        rx_span *spans;
        size_t count = rx_cut_sentences(&spans, text, &arena), at = 0;
        for (size_t i = 0; i < count; at = spans[i++].end) {
            assert_true(at <= spans[i].begin && spans[i].begin < spans[i].end);
            assert_int_equal(at + strspn(room + at, " \t\r\n"), spans[i].begin);
            assert_false(rx_is_blank(room[spans[i].end - 1]));
            assert_null(memmem(room + spans[i].begin, spans[i].end - spans[i].begin, "\n\n", 2));
        }
        assert_int_equal(at + strspn(room + at, " \t\r\n"), text.size);
    }
    rx_arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cuts_are_where_a_reader_puts_them),
        cmocka_unit_test(sentences_hold_all_text_and_respect_paragraph_breaks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
