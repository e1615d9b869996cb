/* The conditions of `watch`, fed one made-up reading a second. */
#include "unit.h"

#include <string.h>

#include "diagnosis/triggers.h"

#define MB (UINT64_C(1) << 20)
#define SECOND UINT64_C(1000000)
#define UNKNOWN CLRPEEK_UNKNOWN

static struct cp_trigger trigger;
static struct clrpeek_stats stats;
static struct clrpeek_totals change;
static enum cp_sign sign;

/* With a hold of 5 seconds, and a cool-down of 60. */
static void watch_for(const char *condition)
{
    trigger = (struct cp_trigger){.hold_us = 5 * SECOND, .cooldown_us = 60 * SECOND};
    assert_int_equal(cp_condition_parse(condition, &trigger.condition, NULL), CLRPEEK_OK);
    memset(&stats, 0xff, sizeof(stats));
    stats.clock_us = 1000 * SECOND;
    stats.interval_us = SECOND;
    stats.machine_bytes = 1000 * MB;
    stats.change = &change;
    change = (struct clrpeek_totals){0};
    sign = CP_SIGN_NONE;
}

static bool tick(void)
{
    stats.clock_us += SECOND;
    cp_trigger_observe(&trigger, &stats, sign);
    return cp_trigger_is_due(&trigger);
}

/* The number of readings until it is due, or 0 if that takes more than `most`. */
static unsigned ticks_until_due(unsigned most)
{
    for (unsigned count = 1; count <= most; count++) {
        if (tick())
            return count;
    }
    return 0;
}

static void assert_reason(const char *expected)
{
    char reason[CP_REASON_SIZE];
    cp_trigger_explain(&trigger, reason);
    assert_string_equal(reason, expected);
}

TEST(conditions_are_read_as_people_write_them)
{
    static const struct {
        const char *text;
        struct cp_condition is;
    } cases[] = {
        {"memory>1.5GB", {CP_WHEN_MEMORY, .amount = 1536 * MB}},
        {"memory > 200 mib", {CP_WHEN_MEMORY, .amount = 200 * MB}},
        {"heap:12.5%", {CP_WHEN_HEAP, .percent = 12.5}},
        {"descriptors>5000", {CP_WHEN_DESCRIPTORS, .amount = 5000}},
        {"heap-growth>1G/10m", {CP_WHEN_HEAP_GROWTH, .amount = 1024 * MB, 600 * SECOND}},
        {"cpu>350%", {CP_WHEN_CPU, .percent = 350}},
        {"request-age>250ms", {CP_WHEN_REQUEST_AGE, .amount = SECOND / 4}},
        {"deadlock", {.kind = CP_WHEN_DEADLOCK}},
    };
    for (size_t i = 0; i < CP_COUNT_OF(cases); i++) {
        watch_for(cases[i].text);
        assert_int_equal(trigger.condition.kind, cases[i].is.kind);
        assert_true(trigger.condition.percent == cases[i].is.percent);
        assert_int_equal(trigger.condition.amount, cases[i].is.amount);
        assert_int_equal(trigger.condition.window_us, cases[i].is.window_us);
    }
}

TEST(a_condition_that_could_mean_two_things_or_nothing_is_refused)
{
    static const char *const texts[] = {
        "",          "memory",      "memory>500",        "memory<1GB",       "memory>100%",
        "memory>0B", "memory>1GBs", "memory>-1GB",       "memory>1e3MB",     "gc>20",
        "cpu>1GB",   "deadlock>1",  "heap-growth>100MB", "request-age>30",   "descriptors>1.5",
        "mem>1GB",   "heap>1GB/1m", "heap-growth>5%/1m", "heap-growth>1MB/", "heap>99999999999TB",
    };
    for (size_t i = 0; i < CP_COUNT_OF(texts); i++)
        assert_int_equal(cp_condition_parse(texts[i], &trigger.condition, NULL), CLRPEEK_INVALID);
}

TEST(a_level_must_stay_above_its_line_through_the_hold)
{
    watch_for("memory>100MB");
    stats.resident_bytes = 100 * MB;
    assert_int_equal(ticks_until_due(100), 0);
    stats.swapped_bytes = MB;
    assert_int_equal(ticks_until_due(5), 0);
    stats.swapped_bytes = 0;
    assert_false(tick());
    stats.resident_bytes = 150 * MB;
    assert_int_equal(ticks_until_due(100), 6);
    assert_reason("The memory in use is 150.0 MB, and has been above 100.0 MB for 5 s.");
}

TEST(a_share_is_of_the_tightest_limit_that_is_known)
{
    watch_for("memory>90%");
    stats.resident_bytes = 100 * MB;
    assert_int_equal(ticks_until_due(10), 0);
    stats.cgroup_limit = 200 * MB;
    stats.cgroup_bytes = 190 * MB;
    assert_int_equal(ticks_until_due(10), 6);

    watch_for("heap>50%");
    stats.heap_bytes = 300 * MB;
    assert_int_equal(ticks_until_due(10), 0);
    stats.heap_limit = 400 * MB;
    assert_int_equal(ticks_until_due(10), 6);
    assert_reason("The heap is 300.0 MB, which is 75% of the limit of 400.0 MB, and has been above "
                  "50% for 5 s.");

    watch_for("descriptors>1%");
    stats.descriptors = 1000;
    assert_int_equal(ticks_until_due(10), 0);
    stats.descriptor_limit = 1024;
    assert_int_equal(ticks_until_due(10), 6);
}

TEST(an_unknown_reading_neither_ends_a_run_nor_completes_it)
{
    watch_for("heap>1MB");
    assert_int_equal(ticks_until_due(10), 0);
    stats.heap_bytes = 2 * MB;
    assert_false(tick());
    stats.heap_bytes = UNKNOWN;
    assert_int_equal(ticks_until_due(10), 0);
    stats.heap_bytes = 2 * MB;
    assert_true(tick());
}

TEST(a_lasting_incident_fires_ever_less_often_and_a_new_one_afresh)
{
    watch_for("heap>1MB");
    stats.heap_bytes = 2 * MB;
    const unsigned gaps[] = {6, 60, 120, 240, 480, 960, 1920, 3840, 3840};
    for (size_t i = 0; i < CP_COUNT_OF(gaps); i++) {
        assert_int_equal(ticks_until_due(10000), gaps[i]);
        cp_trigger_fire(&trigger);
    }
    stats.heap_bytes = 0;
    assert_int_equal(ticks_until_due(10000), 0);
    stats.heap_bytes = 2 * MB;
    assert_int_equal(ticks_until_due(100), 6);
    cp_trigger_fire(&trigger);
    /* A program that crashes in a loop gets no more captures than one that stays. */
    cp_trigger_restart(&trigger);
    assert_int_equal(ticks_until_due(100), 60);
}

static unsigned ticks_while_growing(uint64_t *level, uint64_t step, unsigned most)
{
    for (unsigned count = 1; count <= most; count++) {
        *level += step;
        if (tick())
            return count;
    }
    return 0;
}

TEST(growth_counts_only_within_its_window)
{
    watch_for("memory-growth>100MB/1m");
    stats.resident_bytes = 5000 * MB;
    assert_int_equal(ticks_while_growing(&stats.resident_bytes, 3 * MB / 2, 3000), 0);
    assert_int_equal(ticks_until_due(100), 0);
    assert_int_equal(ticks_while_growing(&stats.resident_bytes, 2 * MB, 100), 51 + 5);
    cp_trigger_fire(&trigger);
    assert_int_equal(ticks_until_due(1000), 0);
}

TEST(a_jump_is_growth_even_if_the_hold_is_longer_than_the_window)
{
    watch_for("memory-growth>100MB/2s");
    stats.resident_bytes = 100 * MB;
    assert_false(tick());
    stats.resident_bytes = 300 * MB;
    assert_int_equal(ticks_until_due(100), 6);
    assert_reason("The memory in use grew from 100.0 MB to 300.0 MB within 7 s.");
}

TEST(young_generations_that_fill_are_no_growth)
{
    watch_for("heap-growth>10MB/10m");
    for (uint64_t i = 0; i < 1000; i++) {
        stats.young_bytes = i % 100 * MB;
        stats.heap_bytes = 50 * MB + stats.young_bytes;
        assert_false(tick());
    }
    assert_int_equal(ticks_while_growing(&stats.heap_bytes, MB, 100), 11 + 5);
}

static unsigned ticks_with_pauses(const unsigned *percents, unsigned count)
{
    watch_for("gc>20%");
    for (unsigned i = 0; i < count; i++) {
        change.pause_us = percents[i] * SECOND / 100;
        if (tick())
            return i + 1;
    }
    return 0;
}

TEST(a_share_of_time_outlasts_a_dip_but_a_spike_is_not_enough)
{
    assert_int_equal(ticks_with_pauses((const unsigned[]){0, 50, 40, 10, 60, 40}, 6), 6);
    assert_reason("40% of the time has gone to collections for 5 s.");
    assert_int_equal(ticks_with_pauses((const unsigned[]){100, 100, 0, 0, 0, 30, 0, 0}, 8), 0);
    assert_int_equal(ticks_with_pauses((const unsigned[]){21, 0, 21, 0, 21, 0, 21, 0}, 8), 0);
    watch_for("cpu>150%");
    change.cpu_us = SECOND * 3 / 2;
    assert_int_equal(ticks_until_due(100), 0);
    change.cpu_us = 2 * SECOND;
    assert_int_equal(ticks_until_due(100), 5);
}

static bool is_suspect(uint64_t threads, uint64_t busy, uint64_t queued)
{
    watch_for("starvation");
    stats.pool_threads = threads;
    stats.pool_busy = busy;
    stats.pool_queued = queued;
    return ticks_until_due(10);
}

TEST(a_pool_is_suspect_only_with_work_that_nobody_will_take)
{
    assert_true(is_suspect(8, 8, 1));
    assert_true(is_suspect(UNKNOWN, UNKNOWN, 1));
    assert_false(is_suspect(8, 8, 0));
    assert_false(is_suspect(8, 6, 2));
    assert_false(is_suspect(8, 2, 100));
    assert_false(is_suspect(UNKNOWN, UNKNOWN, 0));
    assert_false(is_suspect(UNKNOWN, UNKNOWN, UNKNOWN));
}

TEST(checks_that_find_nothing_become_rare)
{
    watch_for("deadlock");
    assert_int_equal(ticks_until_due(10), 0);
    sign = CP_SIGN_CLEAR;
    const unsigned gaps[] = {1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300};
    for (size_t i = 0; i < CP_COUNT_OF(gaps); i++) {
        assert_int_equal(ticks_until_due(1000), gaps[i]);
        cp_trigger_dismiss(&trigger, 0);
    }
    sign = CP_SIGN_NONE;
    assert_int_equal(ticks_until_due(1000), 0);
    sign = CP_SIGN_CLEAR;
    assert_true(tick());
    cp_trigger_dismiss(&trigger, 2 * SECOND);
    assert_int_equal(ticks_until_due(1000), 100);
}

TEST(faint_signs_do_not_delay_a_clear_one)
{
    watch_for("request-age>30s");
    sign = CP_SIGN_FAINT;
    const unsigned gaps[] = {1, 30, 60, 120};
    for (size_t i = 0; i < CP_COUNT_OF(gaps); i++) {
        assert_int_equal(ticks_until_due(1000), gaps[i]);
        cp_trigger_dismiss(&trigger, 0);
    }
    sign = CP_SIGN_CLEAR;
    assert_true(tick());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(conditions_are_read_as_people_write_them),
        cmocka_unit_test(a_condition_that_could_mean_two_things_or_nothing_is_refused),
        cmocka_unit_test(a_level_must_stay_above_its_line_through_the_hold),
        cmocka_unit_test(a_share_is_of_the_tightest_limit_that_is_known),
        cmocka_unit_test(an_unknown_reading_neither_ends_a_run_nor_completes_it),
        cmocka_unit_test(a_lasting_incident_fires_ever_less_often_and_a_new_one_afresh),
        cmocka_unit_test(growth_counts_only_within_its_window),
        cmocka_unit_test(a_jump_is_growth_even_if_the_hold_is_longer_than_the_window),
        cmocka_unit_test(young_generations_that_fill_are_no_growth),
        cmocka_unit_test(a_share_of_time_outlasts_a_dip_but_a_spike_is_not_enough),
        cmocka_unit_test(a_pool_is_suspect_only_with_work_that_nobody_will_take),
        cmocka_unit_test(checks_that_find_nothing_become_rare),
        cmocka_unit_test(faint_signs_do_not_delay_a_clear_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
