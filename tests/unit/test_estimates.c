/* The shares of allocations, from the bursts of a simulated thread whose true shares are known. */
#include "analysis/profile/estimates.h"
#include "analysis/profile/large_bytes.h"
#include "unit.h"

enum {
    BUFFER = 8192,
    BURSTS = 4000,
    CYCLE_NS = 10000000,
    BURST_NS = 500000, /* long enough for its two ends to matter little */
    GUESSED_HIT_NS = 16000,
    QUICK = 1, /* the stacks */
    SLOW = 2,
    BARE = 3,
    LARGE = 4,
};

/* The time that each stack takes to fill a buffer. */
static const uint64_t GAPS_NS[] = {[QUICK] = 12000, [SLOW] = 36000, [BARE] = 500};

static void add_hit(struct cp_estimates *estimates, cp_stack_id stack, struct cp_burst burst)
{
    const struct cp_estimate estimate = {stack, true, BUFFER, burst};
    assert_true(cp_vector_push(&estimates->all, estimate));
}

/* A burst that ends in a hit lasts until that is over. */
static void add_burst(struct cp_estimates *estimates, cp_stack_id stack, uint64_t first_ns,
                      uint64_t hit_ns)
{
    uint64_t hits = 0, running = BURST_NS;
    for (uint64_t time = first_ns; time < BURST_NS; time += hit_ns + GAPS_NS[stack]) {
        hits++;
        running = cp_max(running, time + hit_ns);
    }
    for (uint64_t i = 0; i < hits; i++)
        add_hit(estimates, stack,
                (struct cp_burst){CYCLE_NS, running, .delay_ns = hits * GUESSED_HIT_NS});
    estimates->counted[CP_GROUP_BURSTS] += (uint64_t)CYCLE_NS * BUFFER / GAPS_NS[stack];
}

static double percent_of(const struct cp_estimates *estimates, cp_stack_id stack)
{
    double bytes = 0;
    CP_FOR_EACH(estimate, &estimates->all)
        bytes += estimate->stack == stack ? estimate->bytes : 0;
    return 100 * bytes /
           (double)(estimates->counted[CP_GROUP_STANDING] + estimates->counted[CP_GROUP_BURSTS]);
}

/* The slow stack has half of the thread's time, and `other` the rest. */
static struct cp_estimates simulate(cp_stack_id other, uint64_t hit_ns)
{
    struct cp_estimates estimates = {0};
    for (uint64_t i = 0; i < BURSTS; i++) {
        cp_stack_id stack = i % 2 ? other : SLOW;
        add_burst(&estimates, stack, GAPS_NS[stack] * i / BURSTS, hit_ns);
    }
    return estimates;
}

static void a_wrong_guess_of_a_hit_favours_neither_quick_code_nor_slow(CP_UNUSED void **state)
{
    for (uint64_t hit_ns = 10000; hit_ns <= 22000; hit_ns += 3000) {
        struct cp_estimates estimates = simulate(QUICK, hit_ns);
        assert_int_equal(cp_estimates_scale(&estimates), 0);
        assert_float_equal(percent_of(&estimates, QUICK), 75, 1);
        assert_float_equal(percent_of(&estimates, SLOW), 25, 1);
        cp_vector_deinit(&estimates.all);
    }
}

static void
a_bare_loop_is_known_for_one_though_hits_cost_more_than_was_guessed(CP_UNUSED void **state)
{
    struct cp_estimates estimates = simulate(BARE, 22000);
    assert_int_equal(cp_estimates_scale(&estimates), 0);
    assert_float_equal(percent_of(&estimates, SLOW), 100 * 500 / 36500.0, 0.2);
    CP_FOR_EACH(estimate, &estimates.all)
        assert_int_equal(cp_estimate_is_rough(&estimates, estimate), estimate->stack == BARE);
    cp_vector_deinit(&estimates.all);
}

static void large_objects_get_their_count_however_few_were_caught(CP_UNUSED void **state)
{
    for (unsigned caught = 0; caught < 3; caught++) {
        struct cp_estimates estimates = simulate(QUICK, GUESSED_HIT_NS);
        uint64_t large = estimates.counted[CP_GROUP_LARGE] = estimates.counted[CP_GROUP_BURSTS];
        estimates.counted[CP_GROUP_BURSTS] += large;
        for (unsigned i = 0; i < caught; i++)
            add_hit(&estimates, LARGE, (struct cp_burst){CYCLE_NS, BURST_NS, .is_large = true});
        assert_int_equal(cp_estimates_scale(&estimates), caught ? 0 : large);
        assert_float_equal(percent_of(&estimates, LARGE), caught ? 50 : 0, 0.01);
        assert_float_equal(percent_of(&estimates, QUICK), 37.5, 0.5);
        cp_vector_deinit(&estimates.all);
    }
}

static void hits_of_a_standing_watch_stand_for_nothing_that_bursts_missed(CP_UNUSED void **state)
{
    struct cp_estimates estimates = {0};
    for (int i = 0; i < 100; i++)
        add_hit(&estimates, SLOW, (struct cp_burst){0});
    estimates.counted[CP_GROUP_STANDING] = UINT64_C(100) * BUFFER;
    estimates.counted[CP_GROUP_BURSTS] = UINT64_C(900) * BUFFER;
    assert_int_equal(cp_estimates_scale(&estimates), 900 * BUFFER);
    assert_float_equal(percent_of(&estimates, SLOW), 10, 0.01);
    cp_vector_deinit(&estimates.all);
}

struct space {
    struct cp_memory memory;
    uint64_t words[3]; /* at addresses 0, 8 and 16: nothing, the bytes in use, and the epoch */
    struct cp_large_bytes large;
    uint64_t taken;
};

static cp_status read_words(struct cp_memory *memory, uint64_t address, void *buffer, size_t size,
                            size_t *done)
{
    memcpy(buffer, (char *)CP_CONTAINER_OF(memory, struct space, memory)->words + address, size);
    *done = size;
    return CLRPEEK_OK;
}

static uint64_t allocate(struct space *space, uint64_t small, uint64_t large)
{
    space->words[1] += large;
    space->taken += small + large;
    return cp_large_bytes_take(&space->large, &space->memory, space->taken);
}

static void collect(struct space *space)
{
    space->words[1] = 0;
    space->words[2]++;
}

static void the_growth_of_their_space_counts_large_objects(CP_UNUSED void **state)
{
    struct space space = {{read_words}, {0, 5000}, .large.space = {8, .epoch = 16}};
    assert_int_equal(allocate(&space, 0, 0), 0);
    for (int i = 0; i < 50; i++)
        assert_int_equal(allocate(&space, 900, 100), 100);
    collect(&space);
    assert_in_range(allocate(&space, 900, 100), 99, 100);
    /* One object that causes a collection, which frees as much. */
    for (int i = 0; i < 2; i++) {
        collect(&space);
        assert_in_range(allocate(&space, 900, 1000000), 990000, 1000000);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wrong_guess_of_a_hit_favours_neither_quick_code_nor_slow),
        cmocka_unit_test(a_bare_loop_is_known_for_one_though_hits_cost_more_than_was_guessed),
        cmocka_unit_test(large_objects_get_their_count_however_few_were_caught),
        cmocka_unit_test(hits_of_a_standing_watch_stand_for_nothing_that_bursts_missed),
        cmocka_unit_test(the_growth_of_their_space_counts_large_objects),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
