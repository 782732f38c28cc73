/* Any bytes as the records of a prediction. The first byte chooses the model and the flags. */
#include "base/json.h"
#include "model/api/relix.h"
#include "tests/fuzz/fuzz.h"

/* The runs that run.py trains beside the DATA, each with the tagger in front of it or without. Text
 * whose found mentions are paired is kept short, as its work grows with the cube of its length. */
enum { SHORT = 128 };
static const struct {
    const char *run, *tagger;
    size_t most_bytes;
} setups[] = {{"fast", NULL, SIZE_MAX},   {"pcnn-att", NULL, SIZE_MAX},
              {"tagger", NULL, SIZE_MAX}, {"joint", NULL, SHORT},
              {"fast", "tagger", SHORT},  {"pcnn-att", "tagger", SHORT}};

static const unsigned flag_sets[] = {
    0, RELIX_SCORES | RELIX_BAG_LEVEL, RELIX_PER_RECORD, RELIX_LINES, RELIX_ATTENTION,
};

static relix_model *model_for(size_t setup)
{
    static relix_model *models[RX_COUNT(setups)];
    if (models[setup]) return models[setup];
    const char *data = getenv("RELIX_FUZZ_DATA"), *tagger = setups[setup].tagger;
    INSIST(data);
    rx_path tagger_path = rx_path_of("%s/../%s", data, tagger ? tagger : "");
    const char *options[] = {"threads", "1", tagger ? "tagger" : NULL, tagger_path.text, NULL};
    INSIST(relix_load_with(&models[setup], rx_path_of("%s/../%s", data, setups[setup].run).text,
                           options, NULL) == RELIX_OK);
    return models[setup];
}

/* Each line is a JSON object with an id, and an error or else an answer. Returns whether the
 * former.
 */
static bool check_line(const char *text, size_t size)
{
    json_object *line;
    INSIST(rx_json_parse(&line, text, size, "line", &(rx_error){0}) == RX_OK);
    INSIST(json_object_object_get(line, "id"));
    bool failed = rx_json_get_text(line, "error");
    double score = rx_json_get_real(line, "score");
    INSIST(failed || rx_json_get(line, "entities", json_type_array) || (score >= 0 && score <= 1));
    json_object_put(line);
    return failed;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (!size) return 0;
    size_t setup = *bytes % RX_COUNT(setups);
    size = rx_min(size, setups[setup].most_bytes);
    relix_model *model = model_for(setup);
    unsigned flags = flag_sets[*bytes / RX_COUNT(setups) % RX_COUNT(flag_sets)];
    relix_answers answers;
    relix_status s = relix_predict(model, &answers, (const char *)bytes + 1, size - 1, flags, NULL);
    INSIST(s == RELIX_OK || s == RELIX_BAD_INPUT);
    size_t errors = 0;
    for (const char *line = answers.text, *end; line && *line; line = end + 1) {
        INSIST((end = strchr(line, '\n')));
        errors += check_line(line, (size_t)(end - line));
    }
    INSIST(errors <= answers.rejected && !errors == !answers.rejected);
    relix_answers_free(&answers);
    return 0;
}
