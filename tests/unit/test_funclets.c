/* The rules for states that a collection seldom meets. Frame n lies from 100n to 100n + 100. */
#include "unit.h"

#include "coreclr/stack_roots/funclets.h"

static uint64_t id(uint64_t frame)
{
    return 100 * frame + 100;
}

/* A letter for each frame, innermost first: a method, a handler or a filter. A capital has a native
 * caller. The duties are nothing, code only, all, parent, at catch and saved funclet. */
static void expect(const char *frames, struct cp_clr_tracker *items, size_t count,
                   const char *duties)
{
    cp_clr_trackers trackers = {items, count, count};
    struct cp_clr_funclets rules = {.trackers = &trackers};
    char found[16] = "";
    for (size_t i = 0; frames[i]; i++) {
        struct cp_clr_funclet_frame frame = {{id(i) - 100, id(i)},
                                             strchr("hHfF", frames[i]),
                                             strchr("fF", frames[i]),
                                             strchr("mhf", frames[i])};
        found[i] = "-caPCS"[cp_clr_method_duty(&rules, &frame)];
    }
    assert_string_equal(found, duties);
}

static struct cp_clr_tracker unwinding(uint64_t thrower, uint64_t reached)
{
    return (struct cp_clr_tracker){.is_unwinding = true,
                                   .has_scanned = true,
                                   .scanned = {100 * thrower, 100 * reached},
                                   .funclet_parent = id(reached),
                                   .is_on_stack = true,
                                   .address = 100 * thrower - 1};
}

TEST(a_finally_without_an_exception_reports_for_its_caller)
{
    expect("mhmm", NULL, 0, "aaPa");
}

TEST(a_catch_silences_the_frames_that_threw_but_not_its_dispatcher)
{
    struct cp_clr_tracker tracker = unwinding(2, 4);
    tracker.funclet = id(0);
    expect("HMmmmm", &tracker, 1, "aaccPa");
}

TEST(a_native_dispatcher_leaves_no_method_live_even_if_none_counts_as_unwound)
{
    struct cp_clr_tracker tracker = unwinding(1, 3);
    tracker.is_unwinding = false;
    tracker.funclet = id(0);
    expect("Hmmmm", &tracker, 1, "a--Pa");
}

TEST(everything_under_a_filter_is_live)
{
    struct cp_clr_tracker tracker = unwinding(2, 3);
    tracker.is_unwinding = false;
    tracker.funclet = id(0);
    expect("FMmmm", &tracker, 1, "aaaaa");
}

TEST(a_parent_whose_handler_threw_reports_for_the_next_catch)
{
    struct cp_clr_tracker trackers[] = {unwinding(1, 4), unwinding(3, 4)};
    trackers[0].funclet_parent = 0;
    trackers[0].catching_frame = id(4);
    trackers[1].funclet = id(1);
    expect("MHMmmm", trackers, 2, "acccCa");
}

TEST(between_two_finallies_the_last_one_counts)
{
    struct cp_clr_tracker tracker = unwinding(1, 2);
    expect("Mmmm", &tracker, 1, "acaa");
    tracker.saved_pc = 1;
    expect("Mmmm", &tracker, 1, "acSa");
}

TEST(a_handler_that_was_unwound_from_the_stack_still_counts)
{
    struct cp_clr_tracker trackers[] = {{.catching_frame = id(2)}, {.funclet_parent = id(1)}};
    expect("mmm", trackers, 2, "aPa");
    trackers[0].catching_frame = id(1);
    expect("mmm", trackers, 2, "aCa");
}

TEST(bounds_may_be_the_callers_sps)
{
    struct cp_clr_tracker tracker = {.is_unwinding = true,
                                     .has_scanned = true,
                                     .bounds_are_callers = true,
                                     .scanned = {id(1), id(3)},
                                     .current_establisher = id(3)};
    expect("mmmmm", &tracker, 1, "accaa");
    tracker.current_establisher = id(4);
    expect("mmmmm", &tracker, 1, "accca");
    tracker.current_establisher = tracker.unwound_establisher = id(3);
    expect("mmmmm", &tracker, 1, "accca");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_finally_without_an_exception_reports_for_its_caller),
        cmocka_unit_test(a_catch_silences_the_frames_that_threw_but_not_its_dispatcher),
        cmocka_unit_test(a_native_dispatcher_leaves_no_method_live_even_if_none_counts_as_unwound),
        cmocka_unit_test(everything_under_a_filter_is_live),
        cmocka_unit_test(a_parent_whose_handler_threw_reports_for_the_next_catch),
        cmocka_unit_test(between_two_finallies_the_last_one_counts),
        cmocka_unit_test(a_handler_that_was_unwound_from_the_stack_still_counts),
        cmocka_unit_test(bounds_may_be_the_callers_sps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
