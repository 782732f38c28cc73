/* The collective operations. CTest runs this alone, and tests/cli/test_ranks.py under mpirun. */
#include "comm/group.h"
#include "tests/unit/testing.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_RANKS = 16 };

static rx_group *world;
static size_t rank, size;

static void sums_match_the_closed_form(void **state)
{
    (void)state;
    static float values[700001];
    static const size_t counts[] = {0, 1, 17, 4099, 700001};
    for (const size_t *n = counts; n < counts + sizeof counts / sizeof *counts; n++) {
        for (size_t i = 0; i < *n; i++) values[i] = (float)((rank + 1) * (i % 1009));
        rx_group_sum(world, values, *n);
        size_t triangle = size * (size + 1) / 2;
        for (size_t i = 0; i < *n; i++) assert_true(values[i] == (float)(triangle * (i % 1009)));
    }
}

static void rounded_sums_are_the_same_on_every_rank(void **state)
{
    (void)state;
    enum { N = 300007 };
    static float values[N], firsts[N];
    for (size_t i = 0; i < N; i++) values[i] = 1.0F / (float)(1 + (i + 7 * rank) % 97);
    rx_group_sum(world, values, N);
    memcpy(firsts, values, sizeof values);
    rx_group_broadcast(world, firsts, sizeof firsts);
    assert_memory_equal(values, firsts, sizeof values);
}

static void uneven_and_empty_shares_arrive_in_rank_order(void **state)
{
    (void)state;
    for (int everywhere = 0; everywhere < 2; everywhere++) {
        size_t counts[MOST_RANKS], total = 0;
        rx_group_counts(world, counts, rank == 2 ? 0 : 97000 / (rank + 1));
        static uint32_t all[97000 * MOST_RANKS][3];
        memset(all, 0, sizeof all);
        for (size_t r = 0; r < size; r++)
            for (size_t i = 0; i < counts[r]; i++, total++)
                if (r == rank) all[total][2] = (uint32_t)total + 1;
        (everywhere ? rx_group_share : rx_group_collect)(world, all, counts, sizeof *all);
        if (everywhere || rank == 0)
            for (size_t i = 0; i < total; i++) assert_int_equal(all[i][2], i + 1);
    }
}

static void run_both(void *unused)
{
    sums_match_the_closed_form(unused);
    uneven_and_empty_shares_arrive_in_rank_order(unused);
}

static void a_job_makes_the_same_calls(void **state)
{
    rx_group_start_job(world, run_both, state);
    usleep(20000); /* joining ends its naps */
    rx_group_join_job(world);
}

static void all_ranks_learn_the_first_failure(void **state)
{
    (void)state;
    ASSERT_OK(rx_group_agree(world, RX_OK, &test_error));
    rx_status mine = RX_OK;
    if (rank == size / 2) mine = RX_FAIL(&test_error, RX_EINPUT, "the first cause");
    if (rank > size / 2) mine = RX_FAIL(&test_error, RX_EIO, "a later cause");
    ASSERT_REFUSED(rx_group_agree(world, mine, &test_error), "the first cause");
}

static void parts_of_a_split_work_apart(void **state)
{
    (void)state;
    rx_group *part;
    ASSERT_OK(rx_group_split(&part, world, rank % 2, &test_error));
    assert_int_equal(rx_group_rank(part), rank / 2);
    float one = 1;
    rx_group_sum(part, &one, 1);
    assert_int_equal((size_t)one, (size + 1 - rank % 2) / 2);
    rx_group_close(part);
}

int main(void)
{
    if (rx_world_open(&world, &test_error) != RX_OK) return 1;
    rank = rx_group_rank(world);
    size = rx_group_size(world);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_match_the_closed_form),
        cmocka_unit_test(rounded_sums_are_the_same_on_every_rank),
        cmocka_unit_test(uneven_and_empty_shares_arrive_in_rank_order),
        cmocka_unit_test(a_job_makes_the_same_calls),
        cmocka_unit_test(all_ranks_learn_the_first_failure),
        cmocka_unit_test(parts_of_a_split_work_apart),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    if (!failures) rx_group_close(world); /* other ranks may be waiting for a failed one */
    return failures;
}
