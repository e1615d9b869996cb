/* The rules on growth and on a busy collector, on made-up facts at each of their thresholds. */
#include <string.h>

#include "diagnosis/diagnosis.h"
#include "unit.h"

static const struct clrpeek_growth LEAK = {
    .type = "List<Order>",
    .course = CLRPEEK_COURSE_GROWS,
    .first_count = 5000,
    .last_count = 5100,
    .span_ms = 5000,
    .holder = "Shop.orders",
    .item_type = "Order",
    .item_bytes = 1024,
    .is_users = true,
    .is_lasting = true,
};

struct outcome {
    char finding[200], note[200]; /* the first of each, or empty */
    bool wants_time;
};

static struct outcome judge_by(const struct clrpeek_growth *growth,
                               const struct clrpeek_collecting *collecting, bool is_server,
                               struct cp_facts facts)
{
    const struct clrpeek_census census = {0};
    const struct clrpeek_vitals vitals = {.growths = &growth, .growth_count = growth != NULL};
    const struct clrpeek_requests requests = {.has_server = is_server};
    struct clrpeek_report report = {.census = &census,
                                    .vitals = &vitals,
                                    .requests = &requests,
                                    .collecting = collecting,
                                    .watched_ms = facts.is_watch_over ? 5000 : 1000};
    struct cp_arena arena = {0};
    assert_true(cp_report_judge(&report, &facts, &arena));
    struct outcome outcome = {.wants_time = facts.wants_time};
    if (report.verdicts[0]->is_finding)
        strncpy(outcome.finding, report.verdicts[0]->text, sizeof(outcome.finding) - 1);
    if (report.note_count)
        strncpy(outcome.note, report.notes[0]->text, sizeof(outcome.note) - 1);
    cp_arena_deinit(&arena);
    return outcome;
}

static struct outcome judge(const struct clrpeek_growth *growth,
                            const struct clrpeek_collecting *collecting, bool is_server,
                            bool is_watch_over)
{
    return judge_by(growth, collecting, is_server,
                    (struct cp_facts){.is_watch_over = is_watch_over});
}

#define JUDGE_LEAK_WITH(change)                                                                    \
    ({                                                                                             \
        struct clrpeek_growth growth = LEAK;                                                       \
        change;                                                                                    \
        judge(&growth, NULL, false, true);                                                         \
    })

static bool has_finding(struct outcome outcome)
{
    return outcome.finding[0];
}

static bool has_only_note(struct outcome outcome, const char *words)
{
    return !outcome.finding[0] && strstr(outcome.note, words);
}

static void growth_takes_the_long_watch(CP_UNUSED void **state)
{
    struct outcome early = judge(&LEAK, NULL, false, false), late = judge(&LEAK, NULL, false, true);
    assert_true(early.wants_time && !has_finding(early));
    assert_string_equal(late.finding, "A leak: Shop.orders only grows, by 1,200 Order items (about "
                                      "1.2 MB) a minute, and has 5,100.");
}

static void other_courses_are_no_leak(CP_UNUSED void **state)
{
    assert_false(has_finding(JUDGE_LEAK_WITH(growth.course = CLRPEEK_COURSE_ROSE)));
    assert_false(has_finding(JUDGE_LEAK_WITH(growth.course = CLRPEEK_COURSE_FELL)));
    assert_false(has_finding(JUDGE_LEAK_WITH(growth.course = CLRPEEK_COURSE_UNKNOWN)));
}

static void what_is_small_slow_or_a_librarys_is_no_leak(CP_UNUSED void **state)
{
    assert_false(has_finding(JUDGE_LEAK_WITH(growth.last_count = 5080)));
    assert_false(has_finding(JUDGE_LEAK_WITH(growth.is_users = false)));
    assert_false(has_finding(JUDGE_LEAK_WITH(growth.first_count = 100; growth.last_count = 999)));
    assert_true(has_finding(JUDGE_LEAK_WITH(growth.first_count = 10; growth.last_count = 20;
                                            growth.item_bytes = 1 << 20)));
}

static void growth_with_an_end_in_sight_is_a_note(CP_UNUSED void **state)
{
    assert_true(has_only_note(JUDGE_LEAK_WITH(growth.bound = CLRPEEK_BOUND_LIMIT), "a limit"));
    assert_true(has_only_note(JUDGE_LEAK_WITH(growth.bound = CLRPEEK_BOUND_EXPIRY), "expire"));
    assert_true(has_only_note(JUDGE_LEAK_WITH(growth.bound = CLRPEEK_BOUND_ROOM), "larger before"));
    assert_true(has_only_note(JUDGE_LEAK_WITH(growth.is_lasting = false), "a call in progress"));
}

static struct outcome collect(uint64_t full_count, uint32_t paused_percent, bool is_server)
{
    const struct clrpeek_collecting collecting = {200, full_count, paused_percent,
                                                  .has_pauses = true};
    return judge(NULL, &collecting, is_server, true);
}

static void a_server_may_collect_less_than_a_job(CP_UNUSED void **state)
{
    assert_true(has_finding(collect(10, 5, true)));
    assert_true(has_finding(collect(5, 10, true)));
    assert_true(has_finding(collect(0, 35, true)));
    assert_true(has_only_note(collect(4, 34, true), "200 collections in 5 s, 4 of them full"));
    assert_true(has_finding(collect(10, 35, false)));
    assert_true(has_only_note(collect(9, 90, false), "90% of the time goes to collections"));
    assert_true(has_only_note(collect(10, 34, false), "34% of the time goes to collections"));
    assert_true(has_only_note(collect(10, 9, false), "often"));
    struct outcome calm = collect(9, 9, true);
    assert_true(!calm.finding[0] && !calm.note[0]);
}

static struct outcome collect_in_a_crowd(uint64_t full_count, uint64_t queued_percent)
{
    const struct clrpeek_collecting collecting = {200, full_count, 60, .has_pauses = true};
    return judge_by(NULL, &collecting, true,
                    (struct cp_facts){.is_watch_over = true, .queued_percent = queued_percent});
}

static void a_wait_for_a_cpu_is_not_the_collectors_fault(CP_UNUSED void **state)
{
    assert_true(has_finding(collect_in_a_crowd(0, 25)));
    assert_true(has_only_note(collect_in_a_crowd(0, 26), "60% of the time"));
    assert_true(has_only_note(collect_in_a_crowd(0, 400), "60% of the time"));
    assert_true(has_finding(collect_in_a_crowd(5, 400)));
}

static void a_burst_of_collections_is_only_watched(CP_UNUSED void **state)
{
    struct outcome early =
        judge(NULL, &(struct clrpeek_collecting){2, .full_count = 2}, true, false);
    assert_true(early.wants_time && !early.finding[0] && !early.note[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(growth_takes_the_long_watch),
        cmocka_unit_test(other_courses_are_no_leak),
        cmocka_unit_test(what_is_small_slow_or_a_librarys_is_no_leak),
        cmocka_unit_test(growth_with_an_end_in_sight_is_a_note),
        cmocka_unit_test(a_server_may_collect_less_than_a_job),
        cmocka_unit_test(a_wait_for_a_cpu_is_not_the_collectors_fault),
        cmocka_unit_test(a_burst_of_collections_is_only_watched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
