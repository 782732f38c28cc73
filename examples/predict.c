/* Asks a model about one sentence.
 *
 *     cc predict.c $(pkg-config --cflags --libs relix) -o predict
 *     ./predict RUN */
#include <relix.h>
#include <stdio.h>
#include <string.h>

static const char record[] =
    "{\"text\": \"Ada Lovelace was born in London.\", \"h\": \"Ada Lovelace\", \"t\": \"London\"}";

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: predict MODEL\n", stderr);
        return 2;
    }
    relix_model *model;
    relix_answers answers = {0};
    relix_error error;
    relix_status status = relix_load(&model, argv[1], 0, &error);
    if (status == RELIX_OK)
        status = relix_predict(model, &answers, record, strlen(record), RELIX_SCORES, &error);
    if (status == RELIX_OK)
        fputs(answers.text, stdout);
    else
        fprintf(stderr, "%s\n", error.message);
    int failed = status != RELIX_OK || answers.rejected > 0;
    relix_answers_free(&answers);
    relix_free(model);
    return failed;
}
