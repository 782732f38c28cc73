/* The public API, from several threads and after failures. Run it under the sanitizers too. */
#include "model/api/relix.h"
#include "model/kernels/kernels.h"
#include "tests/unit/sample_model.h"
#include "tests/unit/testing.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define RECORD(words, head) \
    "{\"token\":[" words "],\"h\":{\"pos\":[0,1],\"id\":\"" head "\"}," \
    "\"t\":{\"pos\":[2,3],\"id\":\"T\"}}\n"

static const char records[] = RECORD("\"a\",\"b\",\"c\"", "A") RECORD("\"c\",\"a\",\"b\"", "B")
    RECORD("\"a\"", "C") RECORD("\"b\",\"b\",\"a\",\"c\"", "A");

enum { THREADS = 4, CALLS = 24, STYLES = 3 };
static const unsigned styles[STYLES] = {RELIX_SCORES, RELIX_ATTENTION, RELIX_BAG_LEVEL};

static int load_sample(void **state)
{
    char path[] = P_tmpdir "/relix-api-XXXXXX";
    close(mkstemp(path));
    rx_model *sample =
        sample_model("--pos-size 0 --ner-size 0 --hops-size 0 --path-size 0 --type-size 0",
                     rx_cpu_kernels(0), false);
    ASSERT_OK(rx_model_save(sample, path, &test_error));
    rx_model_destroy(sample);
    relix_status status = relix_load((relix_model **)state, path, 2, NULL);
    unlink(path);
    return (int)status;
}

static int free_sample(void **state)
{
    relix_free(*state);
    return 0;
}

static size_t lines_in(const relix_answers *answers)
{
    size_t lines = 0;
    for (size_t i = 0; i < answers->size; i++) lines += answers->text[i] == '\n';
    return lines;
}

typedef struct {
    relix_model *model;
    const relix_answers *wanted; /* by style */
    size_t agreed;
} caller;

static void *call_often(void *context)
{
    caller *c = context;
    for (size_t i = 0; i < CALLS; i++) {
        relix_answers got;
        if (relix_predict(c->model, &got, records, sizeof records - 1, styles[i % STYLES], NULL))
            continue;
        c->agreed += strcmp(got.text, c->wanted[i % STYLES].text) == 0;
        relix_answers_free(&got);
    }
    return NULL;
}

static void test_threads_get_what_one_caller_gets(void **state)
{
    relix_answers wanted[STYLES];
    for (size_t i = 0; i < STYLES; i++) {
        assert_int_equal(
            relix_predict(*state, &wanted[i], records, sizeof records - 1, styles[i], NULL), 0);
        assert_int_equal(wanted[i].rejected, 1);
        assert_int_equal(lines_in(&wanted[i]), styles[i] == RELIX_BAG_LEVEL ? 3 : 4);
    }
    pthread_t threads[THREADS];
    caller callers[THREADS];
    for (size_t t = 0; t < THREADS; t++) {
        callers[t] = (caller){*state, wanted, 0};
        assert_int_equal(pthread_create(&threads[t], NULL, call_often, &callers[t]), 0);
    }
    for (size_t t = 0; t < THREADS; t++) pthread_join(threads[t], NULL);
    for (size_t t = 0; t < THREADS; t++) assert_int_equal(callers[t].agreed, CALLS);
    for (size_t i = 0; i < STYLES; i++) relix_answers_free(&wanted[i]);
}

static void test_failures_name_their_cause_and_leave_nothing(void **state)
{
    relix_error error;
    relix_model *none;
    assert_int_equal(relix_load(&none, "no/such/model", 0, &error), RELIX_BAD_INPUT);
    assert_null(none);
    assert_non_null(strstr(error.message, "no/such/model"));

    const char *misspelt[] = {"threads", "1", "taggr", "run", NULL}, *odd[] = {"kg", NULL};
    assert_int_equal(relix_load_with(&none, "run", misspelt, &error), RELIX_BAD_INPUT);
    assert_non_null(strstr(error.message, "tagger"));
    assert_int_equal(relix_load_with(&none, "run", odd, &error), RELIX_BAD_INPUT);
    assert_null(none);

    relix_answers answers;
    assert_int_equal(relix_predict(*state, &answers, "a b", 3, RELIX_LINES, &error),
                     RELIX_BAD_INPUT);
    assert_non_null(strstr(error.message, "tagger"));
    assert_int_equal(relix_predict_in_context(*state, &answers, "", 0, "junk", 4, 0, &error),
                     RELIX_BAD_INPUT);
    assert_non_null(strstr(error.message, "safetensors"));
    unsigned both = RELIX_SENTENCE_LEVEL | RELIX_BAG_LEVEL;
    assert_int_equal(relix_predict(*state, &answers, "", 0, both, &error), RELIX_BAD_INPUT);
    assert_int_equal(
        relix_predict(*state, &answers, records, sizeof records - 9, RELIX_BAG_LEVEL, &error),
        RELIX_BAD_INPUT);
    assert_null(answers.text);
    assert_non_null(strstr(error.message, "records:4"));

    assert_int_equal(relix_predict(*state, &answers, NULL, 0, RELIX_BAG_LEVEL, &error), RELIX_OK);
    assert_string_equal(answers.text, "");
    relix_answers_free(&answers);
}

static void test_per_record_gives_each_record_one_line(void **state)
{
    relix_answers answers;
    assert_int_equal(
        relix_predict(*state, &answers, records, strlen(records), RELIX_PER_RECORD, NULL),
        RELIX_OK);
    assert_int_equal(lines_in(&answers), 4);
    assert_int_equal(answers.rejected, 1);
    assert_non_null(strstr(answers.text, "{\"id\":4,\"entities\":[{\"name\":\"b\",\"start\":0,"));
    relix_answers_free(&answers);
    assert_int_equal(relix_predict(*state, &answers, records, strlen(records),
                                   RELIX_PER_RECORD | RELIX_BAG_LEVEL, NULL),
                     RELIX_BAD_INPUT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_threads_get_what_one_caller_gets),
        cmocka_unit_test(test_per_record_gives_each_record_one_line),
        cmocka_unit_test(test_failures_name_their_cause_and_leave_nothing),
    };
    return cmocka_run_group_tests(tests, load_sample, free_sample);
}
