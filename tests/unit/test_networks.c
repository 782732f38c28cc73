/* Whole networks on every kernel set: gradients against finite differences, and invariances. */
#include "tests/unit/back_ends.h"
#include "tests/unit/sample_model.h"
#include "tests/unit/testing.h"

#include <math.h>
#include <stdlib.h>

static const char *const variants[] = {
    "--attention additive",
    "--attention dot --bidirectional --entity-states",
    "--attention dot-literal --dropout 0.3",
    "--attention dot-literal --entity-states --layers 1",
    "--attention additive --mask --layers 3 --bidirectional --hidden 19",
    "--attention additive --hops-size 0 --path-size 0 --type-size 0 --pos-size 0",
    "--attention dot --path-size 0 --type-size 0 --position-size 0 --dropout 0",
    "--architecture capsule",
    "--architecture capsule --capsules 20 --capsule-size 5 --iterations 4",
    "--architecture capsule --no-word-attention --iterations 1",
    "--architecture capsule --capsules 0",
    "--architecture capsule --two-pairs",
    "--architecture pcnn",
    "--architecture pcnn --level bag",
    "--attention dot --context-size 7 --wikipedia-size 5",
    "--architecture tagger --context-size 7",
    "--architecture tagger --character-size 0",
    "--attention dot --bidirectional --entity-states --between-states",
    "--attention additive --between-states --hidden 19",
    "--architecture enriched --encoder cnn --level bag --bag-attention",
    "--architecture capsule --encoder cnn --two-pairs",
    "--architecture pcnn --encoder lstm",
    "--architecture tagger --encoder cnn",
    "--architecture pairs",
    "--architecture joint --nested",
    "--architecture markers --encoder bert --typed-marks",
    "--architecture markers --encoder modern --level bag --bag-attention",
    "--architecture enriched --encoder electra --entity-states",
    "--architecture capsule --encoder bert --freeze-layers 1",
    "--architecture pcnn --encoder bert --freeze-layers 3",
    "--architecture tagger --encoder modern --freeze-layers 2",
    "--architecture pairs --encoder bert",
    "--architecture joint --encoder bert --word-shapes",
};

static bool finds_mentions(const char *variant)
{
    return strstr(variant, "tagger") || strstr(variant, "joint");
}

static rx_executor *executor_of(const rx_model *model, size_t threads, size_t cache_bytes)
{
    rx_executor *executor;
    ASSERT_OK(rx_executor_create(&executor, model, NULL, threads, cache_bytes, &test_error));
    return executor;
}

/* The gradient laid out like the weights, with the loss after it. */
static float *gradient_of(const rx_model *model, const rx_work *work, size_t threads)
{
    rx_executor *executor = executor_of(model, threads, 0);
    rx_gradient g;
    ASSERT_OK(rx_executor_differentiate(executor, &g, work, 1 / (float)work->count, &test_error));
    size_t dense = model->params.end[RX_DEFERRED], width = model->words.cols;
    float *flat = calloc(model->params.all.cols + 1, sizeof *flat);
    REQUIRE(flat, "out of memory");
    model->k->download(flat, g.dense.data, dense * sizeof *flat);
    for (size_t i = 0; i < g.words->ids.count; i++)
        model->k->download(flat + dense + (size_t)g.words->ids.at[i] * width,
                           rx_row(g.words->room, i), width * sizeof *flat);
    flat[model->params.all.cols] = g.loss;
    rx_executor_destroy(executor);
    return flat;
}

static double loss_along(rx_model *model, const rx_work *work, rx_mat tensor,
                         const float *direction, float step)
{
    size_t count = tensor.rows * tensor.cols, bytes = count * sizeof(float);
    float *saved = malloc(2 * bytes), *moved = saved + count;
    REQUIRE(saved, "out of memory");
    model->k->download(saved, tensor.data, bytes);
    for (size_t i = 0; i < count; i++) moved[i] = saved[i] + step * direction[i];
    model->k->upload(tensor.data, moved, bytes);
    rx_model_refresh(model, 1);
    float *flat = gradient_of(model, work, 1);
    double loss = flat[model->params.all.cols];
    model->k->upload(tensor.data, saved, bytes);
    rx_model_refresh(model, 1);
    free(flat);
    free(saved);
    return loss;
}

/* Compares the slope along a direction that is half the claimed gradient and half noise: the first
 * half keeps the slope far above rounding, and the second finds terms that the claim lacks. */
static void check_tensor(rx_model *model, const rx_work *work, const rx_param *t, const float *flat,
                         const char *variant)
{
    size_t count = t->view->rows * t->view->cols;
    const float *claimed = flat + (t->view->data - model->params.all.data);
    float *direction = malloc(count * sizeof *direction);
    REQUIRE(direction, "out of memory");
    double norm = 0, want = 0;
    for (size_t i = 0; i < count; i++) norm += (double)claimed[i] * claimed[i];
    norm = sqrt(norm);
    REQUIRE(norm > 1e-5, "%s: %s has no gradient", variant, t->name);
    for (size_t i = 0; i < count; i++) {
        double noise = (rx_random(3, count, i) & 1 ? 1 : -1) / sqrt((double)count);
        direction[i] = (float)(claimed[i] / norm + noise / 2);
        want += (double)direction[i] * claimed[i];
    }
    /* A maximum has kinks, of which a short step crosses few, and each costs a little. */
    bool kinks = model->network.pair_head == &rx_pcnn || model->network.pair_head == &rx_pairs ||
                 model->options.between_states;
    const float h = kinks ? 0.002F : 0.02F;
    double f[4];
    for (int i = 0; i < 4; i++)
        f[i] = loss_along(model, work, *t->view, direction, h * (float)(i < 2 ? i - 2 : i - 1));
    double slope = (f[0] - 8 * f[1] + 8 * f[2] - f[3]) / (12 * h);
    REQUIRE(fabs(slope - want) < (kinks ? 2e-2 : 3e-3) * norm + 4e-7 / h,
            "%s, %s: %s has slope %g, not %g", model->k->name, variant, t->name, slope, want);
    free(direction);
}

/* Gives the examples partners, or the rest of a bag, if the variant learns from those. */
static void elaborate(sample_batch *batch, const char *variant)
{
    for (size_t i = 0; i < batch->work.count; i++) {
        rx_example *e = &batch->examples[i];
        if (strstr(variant, "--two-pairs") && i % 3) e->partner = &e->sentence->pairs[e->pair ^ 1];
        if (!strstr(variant, "--level bag")) continue;
        e->others = rx_min(i % 3, batch->work.count - 1 - i);
        rx_sentence *bag = RX_TAKE(&batch->arena, rx_sentence, e->others + 1);
        for (size_t j = 0; j <= e->others; j++) bag[j] = *e[j].sentence;
        e->sentence = bag;
    }
}

static void gradients_match_finite_differences(void **state)
{
    (void)state;
    for (size_t v = 0; v < RX_COUNT(variants); v++) {
        sample_batch batch;
        size_t pairs = strstr(variants[v], "pairs") || strstr(variants[v], "between") ||
                               strstr(variants[v], "joint")
                           ? 2
                           : 1;
        sample_sentences(&batch, v, 7, 7 + 2 * pairs * pairs, pairs);
        elaborate(&batch, variants[v]);
        const rx_kernels *k;
        /* A device's gradient is held against the CPU's in the next test. */
        for (size_t i = 0; (k = back_end(i)) && !k->device; i++) {
            rx_model *model = sample_model(variants[v], k, v % 2);
            float *flat = gradient_of(model, &batch.work, 1);
            for (size_t t = 0; t < model->params.tensors.count; t++)
                if (model->params.tensors.at[t].learning != RX_FROZEN)
                    check_tensor(model, &batch.work, &model->params.tensors.at[t], flat,
                                 variants[v]);
            free(flat);
            rx_model_destroy(model);
        }
        rx_arena_free(&batch.arena);
    }
}

static double distance(const float *a, const float *b, size_t count)
{
    double gap = 0, size = 0;
    for (size_t i = 0; i < count; i++) {
        gap += pow((double)a[i] - b[i], 2);
        size += pow(a[i], 2);
    }
    return sqrt(gap / size);
}

/* The batch is large enough for several microbatches, and for several groups in the LSTM. */
static void gradient_ignores_threads_and_kernels(void **state)
{
    (void)state;
    for (size_t v = 0; v < RX_COUNT(variants); v++) {
        sample_batch batch;
        bool slow =
            back_end(0)->device && (v % 4 || strstr(variants[v], "--encoder")); /* if simulated */
        sample_sentences(&batch, v, slow ? 30 : 150, v % 2 ? 12 : 30, 1);
        elaborate(&batch, strstr(variants[v], "two-pairs") ? "" : variants[v]);
        rx_model *model = sample_model(variants[v], rx_cpu_kernels(0), false);
        float *first = gradient_of(model, &batch.work, 1);
        rx_model_destroy(model);
        const rx_kernels *k;
        for (size_t i = 0; (k = back_end(i)); i++) {
            rx_kernels eager = *k;
            eager.microbatch_tokens = 500;
            eager.thread_tokens /= 16;
            model = sample_model(variants[v], &eager, false);
            size_t count = model->params.all.cols + 1;
            float *one = gradient_of(model, &batch.work, 3),
                  *two = gradient_of(model, &batch.work, 3);
            assert_memory_equal(one, two, count * sizeof(float));
            REQUIRE(distance(first, one, count - 1) < (is_bf16(k) ? 1e-1 : 1e-5),
                    "%s, %s: off by %g", k->name, variants[v], distance(first, one, count - 1));
            free(one);
            free(two);
            rx_model_destroy(model);
        }
        free(first);
        rx_arena_free(&batch.arena);
    }
}

/* Alone, an example shares no encoder pass and finds nothing in the cache. */
static void score_is_the_same_in_any_batch(void **state)
{
    (void)state;
    enum { CLASSES = 2 * SAMPLE_LABELS - 1 };
    for (size_t v = 0; v < RX_COUNT(variants); v++) {
        if (finds_mentions(variants[v])) continue;
        sample_batch batch;
        sample_sentences(&batch, v, 40, 40, 3);
        rx_model *model = sample_model(variants[v], rx_cpu_kernels(0), true);
        rx_executor *together = executor_of(model, 2, 8000), *alone = executor_of(model, 1, 0);
        float all[SAMPLE_MOST][CLASSES], one[CLASSES];
        ASSERT_OK(rx_executor_score(together, rx_mat_of(*all, batch.work.count, CLASSES), NULL,
                                    &batch.work, &test_error));
        for (size_t i = 0; i < batch.work.count; i++) {
            rx_work work = {1, batch.tokens + i, NULL, batch.work.fetch, batch.examples + i, NULL};
            ASSERT_OK(
                rx_executor_score(alone, rx_mat_of(one, 1, CLASSES), NULL, &work, &test_error));
            assert_memory_equal(one, all[i], sizeof one);
        }
        rx_executor_destroy(together);
        rx_executor_destroy(alone);
        rx_model_destroy(model);
        rx_arena_free(&batch.arena);
    }
}

/* Gives each token the sum of the scores, and of the types, of the mentions that hold it. */
static void find_mentions(rx_executor *executor, float *const *by_token, const rx_work *work)
{
    rx_found found[SAMPLE_MOST];
    ASSERT_OK(rx_executor_find(executor, found, work, &test_error));
    for (size_t i = 0; i < work->count; i++)
        for (const rx_found_mention *m = found[i].mentions; m < found[i].mentions + found[i].count;
             m++)
            for (uint32_t t = m->tokens.begin; t < m->tokens.end; t++)
                by_token[i][t] += m->score + (float)m->type;
}

static void scores_ignore_kernels(void **state)
{
    (void)state;
    enum { CLASSES = 2 * SAMPLE_LABELS - 1, LONGEST = 40 };
    typedef struct {
        float scores[SAMPLE_MOST][CLASSES], attention[SAMPLE_MOST][LONGEST];
    } answers;
    static answers got[2];
    for (size_t v = 0; v < RX_COUNT(variants); v++) {
        sample_batch batch;
        sample_sentences(&batch, v, 12, LONGEST, finds_mentions(variants[v]) ? 1 : 3);
        const rx_kernels *k = rx_cpu_kernels(0);
        for (size_t i = 0; k; k = back_end(i++)) {
            answers *a = memset(&got[i > 0], 0, sizeof *got);
            float *attention[SAMPLE_MOST];
            for (size_t e = 0; e < SAMPLE_MOST; e++) attention[e] = a->attention[e];
            rx_model *model = sample_model(variants[v], k, true);
            rx_executor *executor = executor_of(model, 2, 8000);
            if (finds_mentions(variants[v]))
                find_mentions(executor, attention, &batch.work);
            else
                ASSERT_OK(rx_executor_score(executor,
                                            rx_mat_of(*a->scores, batch.work.count, CLASSES),
                                            attention, &batch.work, &test_error));
            double gap = distance((float *)got, (float *)a, sizeof *a / sizeof(float));
            REQUIRE(gap < (is_bf16(k) ? 1e-1 : 1e-5), "%s, %s: off by %g", k->name, variants[v],
                    gap);
            rx_executor_destroy(executor);
            rx_model_destroy(model);
        }
        rx_arena_free(&batch.arena);
    }
}

/* Training takes the plain path, with no cached projections, so its loss checks the scores. */
static void cached_scores_match_the_plain_path(void **state)
{
    (void)state;
    sample_batch batch;
    sample_sentences(&batch, 1, 30, 20, 2);
    rx_model *model = sample_model("--dropout 0 --word-dropout 0", rx_cpu_kernels(0), false);
    rx_executor *executor = executor_of(model, 1, 1 << 20);
    for (uint64_t seed = 0; seed < 2; seed++) { /* the second time, all that is cached is stale */
        rx_params_initialise(&model->params, seed);
        rx_model_refresh(model, 1);
        float scores[SAMPLE_MOST][SAMPLE_LABELS], *flat = gradient_of(model, &batch.work, 1);
        ASSERT_OK(rx_executor_score(executor, rx_mat_of(*scores, batch.work.count, SAMPLE_LABELS),
                                    NULL, &batch.work, &test_error));
        float loss = 0;
        for (size_t i = 0; i < batch.work.count; i++) loss -= logf(scores[i][batch.targets[i]]);
        assert_float_equal(loss / (float)batch.work.count, flat[model->params.all.cols], 1e-5);
        free(flat);
    }
    rx_executor_destroy(executor);
    rx_model_destroy(model);
    rx_arena_free(&batch.arena);
}

int main(int argc, char **argv)
{
    choose_back_ends(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gradients_match_finite_differences),
        cmocka_unit_test(gradient_ignores_threads_and_kernels),
        cmocka_unit_test(score_is_the_same_in_any_batch),
        cmocka_unit_test(scores_ignore_kernels),
        cmocka_unit_test(cached_scores_match_the_plain_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
