/* The collective operations. CTest runs this alone, and tests/cli/test_ranks.py under mpirun. */
#include "comm/reducer.h"
#include "tests/unit/testing.h"

#include <math.h>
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

/* Small whole numbers, which bfloat16 holds and all their sums too. */
static float value_of(size_t from, size_t i)
{
    return (float)((from + 1) * (i % 7) % 5);
}

static float sum_of(size_t i)
{
    float sum = 0;
    for (size_t r = 0; r < size; r++) sum += value_of(r, i);
    return sum;
}

enum { FLOATS = 200003 };

typedef struct {
    rx_reducer *reducer;
    rx_partition partition;
    float row[FLOATS], shard[FLOATS], gathered[FLOATS];
} exchange;

static void reduce_buckets(void *context)
{
    exchange *x = context;
    for (size_t b = rx_partition_buckets(x->partition); b-- > 0;)
        rx_reducer_reduce(x->reducer, x->shard, x->row, x->partition, b);
}

static void sum_through_owners(exchange *x, bool in_background)
{
    if (in_background) {
        rx_start_background_job(reduce_buckets, x);
        usleep(5000); /* joining ends its naps */
        rx_join_background_job();
    } else {
        reduce_buckets(x);
    }
    for (size_t b = 0; b < rx_partition_buckets(x->partition); b++)
        rx_reducer_gather(x->reducer, x->gathered + rx_bucket_start(x->partition, b), x->shard,
                          x->partition, b);
}

static void owners_sum_their_slices_and_all_get_them(void **state)
{
    (void)state;
    static exchange x;
    static float collected[2 * FLOATS], scattered[FLOATS];
    static const size_t shapes[][2] = {{FLOATS, 33000}, {1000, 48}, {3, 16}}; /* count, slice */
    for (size_t test = 0; size > 1 && test < 2 * RX_COUNT(shapes); test++) {
        x.reducer = rx_reducer_create(world, test % 2);
        rx_partition p = x.partition =
            rx_reducer_partition(x.reducer, shapes[test / 2][0], shapes[test / 2][1]);
        for (size_t i = 0; i < p.count; i++) x.row[i] = value_of(rank, i);
        sum_through_owners(&x, (test + rank) % 2);
        rx_reducer_collect(x.reducer, rank ? NULL : collected, x.shard, p);
        rx_reducer_scatter(x.reducer, scattered, rank ? NULL : collected, p);
        for (size_t i = 0; i < p.count; i++) {
            REQUIRE(x.gathered[i] == sum_of(i) && (rank || collected[i] == sum_of(i)), "value %zu",
                    i);
            size_t slice = i / p.slice, at = slice / size * p.slice + i % p.slice;
            if (slice % size == p.place)
                assert_true(x.shard[at] == sum_of(i) && scattered[at] == sum_of(i));
        }
        rx_reducer_destroy(x.reducer);
    }
}

static void rounding_is_small_the_same_on_all_ranks_and_keeps_a_nan(void **state)
{
    (void)state;
    if (size == 1) return;
    static exchange x;
    static float firsts[FLOATS];
    x.reducer = rx_reducer_create(world, true);
    x.partition = rx_reducer_partition(x.reducer, FLOATS, 20000);
    for (size_t i = 0; i < FLOATS; i++) x.row[i] = 1.0F / (float)(1 + (i + 7 * rank) % 97);
    if (rank == size - 1)
        memset(x.row, 0xFF, sizeof *x.row); /* a NaN that rounding would carry out of */
    sum_through_owners(&x, false);
    assert_true(isnan(x.gathered[0]));
    double bound = rx_group_spans_hosts(world) ? 0x1p-7 : 1e-6, worst = 0;
    for (size_t i = 1; i < FLOATS; i++) {
        double sum = 0;
        for (size_t r = 0; r < size; r++) sum += 1.0 / (double)(1 + (i + 7 * r) % 97);
        worst = fmax(worst, fabs(x.gathered[i] / sum - 1));
    }
    REQUIRE(worst < bound && worst > bound / 100, "the worst error is %g", worst);
    memcpy(firsts, x.gathered, sizeof firsts);
    rx_group_broadcast(world, firsts, sizeof firsts);
    assert_memory_equal(x.gathered, firsts, sizeof firsts);
    rx_reducer_destroy(x.reducer);
}

/* Rank r has the rows whose ids are multiples of r + 1, but the third rank has none. */
static bool has_row(size_t r, size_t id)
{
    return r != 2 && id % (r + 1) == 0;
}

static void rows_reach_their_owners_and_then_all(void **state)
{
    (void)state;
    enum { ROWS = 3001, WIDTH = 75 };
    static int32_t ids[ROWS * MOST_RANKS];
    static float values[ROWS * MOST_RANKS][WIDTH];
    for (int bf16 = 0; size > 1 && bf16 < 2; bf16++) {
        rx_reducer *reducer = rx_reducer_create(world, bf16);
        rx_table_rows mine = {ids, values[0], 0, WIDTH};
        for (size_t id = ROWS; id-- > 0;) {
            if (!has_row(rank, id)) continue;
            for (size_t j = 0; j < WIDTH; j++) values[mine.count][j] = value_of(rank, id + j);
            ids[mine.count++] = (int32_t)id;
        }
        rx_reducer_send_rows(reducer, mine);
        mine.count = 0;
        for (rx_table_rows got; (got = rx_reducer_next_rows(reducer)).count;
             mine.count += got.count) {
            memcpy(ids + mine.count, got.ids, got.count * sizeof *ids);
            memcpy(values + mine.count, got.values, got.count * sizeof *values);
        }
        rx_group *owners = rx_reducer_owners(reducer);
        for (size_t i = 0; i < mine.count; i++)
            assert_int_equal((size_t)ids[i] % size, rx_group_rank(owners));
        size_t counts[MOST_RANKS];
        rx_group_counts(owners, counts, mine.count);
        rx_reducer_gather_rows(reducer, mine, counts);

        memset(values, 0, ROWS * sizeof *values);
        for (rx_table_rows got; (got = rx_reducer_next_rows(reducer)).count;)
            for (size_t i = 0; i < got.count * WIDTH; i++)
                values[got.ids[i / WIDTH]][i % WIDTH] += got.values[i];
        for (size_t i = 0; i < (size_t)ROWS * WIDTH; i++) {
            float sum = 0;
            for (size_t r = 0; r < size; r++)
                sum += has_row(r, i / WIDTH) ? value_of(r, i / WIDTH + i % WIDTH) : 0;
            REQUIRE(values[i / WIDTH][i % WIDTH] == sum, "row %zu", i / WIDTH);
        }
        rx_reducer_destroy(reducer);
    }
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
        cmocka_unit_test(owners_sum_their_slices_and_all_get_them),
        cmocka_unit_test(rounding_is_small_the_same_on_all_ranks_and_keeps_a_nan),
        cmocka_unit_test(rows_reach_their_owners_and_then_all),
        cmocka_unit_test(all_ranks_learn_the_first_failure),
        cmocka_unit_test(parts_of_a_split_work_apart),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    if (!failures) rx_group_close(world); /* other ranks may be waiting for a failed one */
    return failures;
}
