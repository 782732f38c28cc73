/* The parts of shards/ that no command shows: the sorter's merge, frames, bag keys and pipes. */
#include "tests/unit/testing.h"

#include "base/random.h"
#include "base/system.h"
#include "shards/import/import.h"
#include "shards/io/sorter.h"
#include "shards/store/dataset.h"

#include <ftw.h>
#include <stdlib.h>
#include <unistd.h>

static char folder[] = P_tmpdir "/relix-shards-XXXXXX";

static void test_sorter_merges_its_runs(void **state)
{
    (void)state;
    enum { N = 5000, LARGEST = 40000 };
    static const size_t memories[] = {1, 20000, RX_SORT_MEMORY};
    static uint32_t order[N];
    static unsigned char bytes[LARGEST + N];
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (unsigned char)rx_random(1, i, 0);
    rx_rng random = rx_rng_of(1, RX_RANDOM_CORPUS, 0);
    for (size_t m = 0; m < RX_COUNT(memories); m++) {
        size_t n = m ? N : 100;
        rx_rng_permutation(&random, order, n);
        rx_sorter *sorter;
        ASSERT_OK(rx_sorter_create(&sorter, folder, memories[m], &test_error));
        for (size_t i = 0; i < n; i++) {
            uint32_t k = order[i];
            rx_sort_item item = {
                {{k / 100, k / 10 % 10, k % 10}},
                {{bytes + k, k % 97 ? k % 50 : LARGEST}, {NULL, 0}, {&k, sizeof k}}};
            ASSERT_OK(rx_sorter_add(sorter, &item, &test_error));
        }
        const rx_sort_item *item;
        for (uint32_t k = 0; k < n; k++) {
            ASSERT_OK(rx_sorter_next(sorter, &item, &test_error));
            REQUIRE(item, "item %u is missing", k);
            assert_memory_equal(item->parts[2].data, &k, sizeof k);
            assert_int_equal(item->parts[0].size, k % 97 ? k % 50 : LARGEST);
            assert_memory_equal(item->parts[0].data, bytes + k, item->parts[0].size);
        }
        ASSERT_OK(rx_sorter_next(sorter, &item, &test_error));
        assert_null(item);
        rx_sorter_destroy(sorter);
    }
}

enum { RECORDS = 900 };

/* One large bag, many small ones, lone pairs, and sentences of three mentions. */
static void write_corpus(const char *path)
{
    FILE *out = fopen(path, "w");
    REQUIRE(out, "cannot write %s", path);
    for (size_t i = 0; i < RECORDS; i++) {
        size_t kind = rx_random(2, i, 0) % 5, bag = kind ? rx_random(2, i, 1) % 60 : 99;
        fprintf(out, "{\"tokens\": [\"w%zu\", \"b\", \"c\"%s], ", i, i % 2 ? ", \"d\"" : "");
        if (kind == 4)
            fputs("\"entities\": [{\"start\": 0, \"end\": 1}, {\"start\": 1, \"end\": 2}, "
                  "{\"start\": 2, \"end\": 3}], "
                  "\"relations\": [{\"type\": \"z\", \"head\": 2, \"tail\": 0}]}\n",
                  out);
        else
            fprintf(out,
                    "\"h\": {\"pos\": [2, 3], \"%s\": \"h%zu\"}, \"t\": {\"pos\": [0, 1], "
                    "\"id\": \"t\"}, \"relation\": \"r%zu\"}\n",
                    kind == 3 ? "note" : "id", kind == 1 ? 99 : bag, i % 3);
    }
    fclose(out);
}

static void read_corpus(rx_sentence *sentences, const char *path, rx_arena *arena)
{
    rx_reader *reader;
    ASSERT_OK(rx_reader_open(&reader, path, NULL, &test_error));
    for (size_t i = 0; i < RECORDS; i++) {
        rx_record record;
        rx_sentence *parsed;
        size_t count;
        ASSERT_OK(rx_reader_next(reader, &record, arena, &test_error));
        ASSERT_OK(rx_reader_parse(reader, &parsed, &count, &record, arena, &test_error));
        sentences[i] = *parsed;
    }
    rx_reader_close(reader);
}

/* Compares an example of a frame with the same one from the file, and returns its number. */
static uint64_t check_example(const rx_dataset *data, const rx_frame *frame, size_t e,
                              const rx_sentence *file, rx_word *key, rx_arena *arena)
{
    rx_sentence s;
    ASSERT_OK(rx_frame_sentence(&s, frame, e, arena, &test_error));
    const rx_sentence *want = &file[s.number - 1];
    size_t p = rx_frame_pair(frame, e);
    const rx_pair *pair = &want->pairs[p];
    assert_int_equal(frame->tokens[e], want->n_tokens);
    for (size_t i = 0; i < s.n_tokens; i++)
        assert_string_equal(rx_dataset_about(data)->words.words.at[s.tokens[i].id].text,
                            want->tokens[i].text);
    assert_int_equal(s.mentions[s.pairs[p].head].tokens.begin,
                     want->mentions[pair->head].tokens.begin);
    assert_int_equal(frame->label_start[e + 1] - frame->label_start[e], 1);
    uint32_t label = frame->labels[frame->label_start[e]];
    assert_string_equal(rx_dataset_about(data)->labels.words.at[label / 2].text,
                        pair->n_labels ? pair->labels->name.text : "NA");
    assert_int_equal(label % 2, pair->n_labels && pair->labels->reversed);
    *key = rx_bag_key(&s, p, arena);
    assert_string_equal(key->text, rx_bag_key(want, p, arena).text);
    return s.number;
}

static void test_frames_hold_the_file_in_whole_bags(void **state)
{
    (void)state;
    static rx_sentence file[RECORDS];
    rx_path corpus = rx_path_of("%s/corpus", folder), out = rx_path_of("%s/data", folder);
    rx_arena arena = {0};
    write_corpus(corpus.text);
    read_corpus(file, corpus.text, &arena);
    rx_import_options options = {.train = {(const char *[]){corpus.text}, 1}, .out = out.text};
    ASSERT_OK(rx_import(&options, &test_error));

    rx_dataset *data;
    ASSERT_OK(rx_dataset_open(&data, out.text, &test_error));
    rx_table bags = {0};
    size_t examples = 0, n_frames = rx_dataset_about(data)->splits[RX_TRAIN].n_frames;
    assert_in_range(n_frames, 3, 6);
    for (size_t f = 0; f < n_frames; f++) {
        rx_frame frame;
        ASSERT_OK(rx_frame_load(&frame, data, RX_TRAIN, f, RX_WITH_ORIGIN, &arena, &test_error));
        for (size_t b = 0; b < frame.n_bags; b++) {
            size_t earlier_bags = bags.words.count;
            for (uint64_t e = frame.bag_start[b], last = 0; e < frame.bag_start[b + 1];
                 e++, examples++) {
                rx_word key;
                uint32_t bag;
                uint64_t number = check_example(data, &frame, e, file, &key, &arena);
                ASSERT_OK(rx_table_add(&bags, &bag, key.text, key.size, &test_error));
                assert_int_equal(bag, earlier_bags);
                assert_true(number > last);
                last = number;
            }
        }
    }
    for (size_t i = 0; i < RECORDS; i++) examples -= file[i].n_pairs;
    assert_int_equal(examples, 0);
    rx_table_free(&bags);
    rx_dataset_close(data);
    rx_arena_free(&arena);
}

static void put(int fd, const char *text)
{
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
}

static void test_a_pipe_is_read_line_by_line(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    put(ends[1], "{\"text\": \"a b\", \"h\": \"a\", \"t\": \"b\"}\n\n{\"text\": ");
    rx_reader *reader;
    rx_record record;
    rx_arena arena = {0};
    alarm(20); /* a read that waits would otherwise hang the test */
    ASSERT_OK(rx_reader_open(&reader, rx_path_of("/dev/fd/%d", ends[0]).text, NULL, &test_error));
    for (size_t line = 1; line <= 3; line += 2) {
        assert_false(rx_reader_may_wait(reader));
        ASSERT_OK(rx_reader_next(reader, &record, &arena, &test_error));
        assert_int_equal(record.line, line);
        assert_true(rx_reader_may_wait(reader));
        if (line == 1) put(ends[1], "\"c\"}\n");
    }
    close(ends[1]);
    ASSERT_OK(rx_reader_next(reader, &record, &arena, &test_error));
    assert_null(record.bytes);
    alarm(0);
    close(ends[0]);
    rx_reader_close(reader);
    rx_arena_free(&arena);
}

static void test_words_are_found_as_written_then_in_lower_case(void **state)
{
    (void)state;
    rx_table table = {0};
    static const char *const words[] = {"US", "us", "école"};
    for (size_t i = 0; i < RX_COUNT(words); i++)
        ASSERT_OK(rx_table_add(&table, NULL, words[i], strlen(words[i]), &test_error));
    assert_int_equal(rx_lookup_word(&table, rx_word_of("US")), 0);
    assert_int_equal(rx_lookup_word(&table, rx_word_of("Us")), 1);
    assert_int_equal(rx_lookup_word(&table, rx_word_of("ÉCOLE")), 2);
    assert_int_equal(rx_lookup_word(&table, rx_word_of("Ecole")), RX_NO_ID);
    rx_table_free(&table);
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    (void)info, (void)type, (void)walk;
    return remove(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_sorter_merges_its_runs),
        cmocka_unit_test(test_frames_hold_the_file_in_whole_bags),
        cmocka_unit_test(test_a_pipe_is_read_line_by_line),
        cmocka_unit_test(test_words_are_found_as_written_then_in_lower_case),
    };
    if (!mkdtemp(folder)) return 1;
    rx_mute_notes(true);
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return failed;
}
