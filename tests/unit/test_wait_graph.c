#include "unit.h"

#include <string.h>

#include "analysis/wait_graph.h"

/* A letter for each waiter: endless, unknown, timed, or endless and content with any one. Edges are
 * pairs of digits. The verdicts are Deadlocked, Possibly so, Behind a deadlock, or a dot. */
static void check(const char *waiters, const char *edges, const char *verdicts)
{
    struct cp_wait_graph graph = {0};
    for (const char *each = waiters; *each; each++) {
        struct cp_waiter waiter = {CP_WAIT_IS_ENDLESS, .needs_any = *each == 'a'};
        if (*each == 'u')
            waiter.end = CP_WAIT_MAY_END;
        if (*each == 't')
            waiter.end = CP_WAIT_IS_TIMED;
        assert_true(cp_vector_push(&graph.waiters, waiter));
    }
    for (size_t i = 0; i < strlen(edges); i += strlen("01 ")) {
        struct cp_wait_edge edge = {(uint32_t)(edges[i] - '0'), (uint32_t)(edges[i + 1] - '0')};
        assert_true(cp_vector_push(&graph.edges, edge));
    }
    assert_true(cp_wait_graph_judge(&graph));
    char found[16] = "";
    for (size_t i = 0; i < graph.waiters.count; i++) {
        found[i] = ".PD"[cp_wait_graph_verdict(&graph, i)];
        if (graph.waiters.items[i].is_behind_deadlock)
            found[i] = 'B';
    }
    assert_string_equal(found, verdicts);
    cp_wait_graph_deinit(&graph);
}

TEST(a_cycle_is_as_certain_as_its_weakest_wait)
{
    check("ee", "01 10", "DD");
    check("eu", "01 10", "PP");
    check("et", "01 10", "..");
    check("eut", "01 12 20", "...");
    check("e", "00", "D");
    check("u", "00", "P");
}

TEST(waits_with_no_cycle_are_healthy)
{
    check("", "", "");
    check("euee", "01 02 13 23", "....");
}

TEST(only_endless_waits_are_stuck_behind_a_deadlock)
{
    check("eeeeut", "01 10 20 32 40 50", "DDBB..");
    check("eue", "01 10 20", "PP.");
}

TEST(one_stuck_owner_of_several_is_enough)
{
    check("eee", "01 02 10", "DD.");
    check("eeu", "01 10 02 20", "DD.");
}

TEST(when_any_is_stuck_only_if_every_branch_is)
{
    check("aee", "01 02 10", "...");
    check("aee", "01 02 10 20", "DDD");
    check("aeu", "01 02 10 20", "PPP");
    check("eeae", "01 10 20 23", "DD..");
}

TEST(a_long_cycle_is_listed_in_the_order_of_its_waits)
{
    const uint32_t count = 1000 * 1000, stride = 7;
    struct cp_wait_graph graph = {0};
    for (uint32_t i = 0; i < count; i++) {
        assert_true(cp_vector_push(&graph.waiters, (struct cp_waiter){0}));
        assert_true(cp_vector_push(&graph.edges, (struct cp_wait_edge){i, (i + stride) % count}));
    }
    assert_true(cp_wait_graph_judge(&graph));
    assert_int_equal(graph.cycles.count, 1);
    assert_int_equal(graph.cycles.items[0].count, count);
    for (uint32_t i = 1; i < count; i++)
        assert_int_equal(graph.members.items[i], (graph.members.items[i - 1] + stride) % count);
    cp_wait_graph_deinit(&graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cycle_is_as_certain_as_its_weakest_wait),
        cmocka_unit_test(waits_with_no_cycle_are_healthy),
        cmocka_unit_test(only_endless_waits_are_stuck_behind_a_deadlock),
        cmocka_unit_test(one_stuck_owner_of_several_is_enough),
        cmocka_unit_test(when_any_is_stuck_only_if_every_branch_is),
        cmocka_unit_test(a_long_cycle_is_listed_in_the_order_of_its_waits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
