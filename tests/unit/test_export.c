/* The writers of profiles, on made-up stacks of many threads. */
#include <string.h>

#include "export/export.h"
#include "unit.h"

enum {
    THREADS = 300,
    ROUNDS = 2,
    WARNINGS = 9,
};

static const struct clrpeek_function FUNCTIONS[] = {{0, .name = "Inner"}, {1, .name = "Outer"}};
static const struct clrpeek_location LOCATIONS[] = {{0, .function = &FUNCTIONS[0]},
                                                    {1, .function = &FUNCTIONS[1]}};
static const struct clrpeek_location *const STACK[] = {&LOCATIONS[0], &LOCATIONS[1]};

static char names[THREADS][16];
static unsigned visits;

/* Thread `i` has two stacks, Outer alone and Outer calling Inner, of `i + 1` samples each. */
static void visit(CP_UNUSED void *stacks, clrpeek_sampled_stack_visitor *visitor, void *context)
{
    visits++;
    for (size_t depth = 1; depth <= ROUNDS; depth++) {
        for (unsigned i = 0; i < THREADS; i++) {
            snprintf(names[i], sizeof(names[i]), "worker %u", i);
            struct clrpeek_sampled_stack stack = {names[i], STACK + ROUNDS - depth, depth,
                                                  .samples = i + 1, .weight = i + 1};
            visitor(context, &stack);
        }
    }
}

static char *written_by(void (*write)(struct cp_sink *, const struct cp_recording *),
                        size_t warning_count)
{
    const char *warnings[WARNINGS];
    for (size_t i = 0; i < WARNINGS; i++)
        warnings[i] = "Beware.";
    const struct clrpeek_profile profile = {.period_ns = 1,
                                            .locations = STACK,
                                            .location_count = CP_COUNT_OF(STACK),
                                            .warnings = warnings,
                                            .warning_count = warning_count};
    const struct clrpeek_process process = {.runtime = "coreclr"};
    struct cp_sink out = cp_sink_to_memory(CP_MEDIUM_RAW);
    visits = 0;
    write(&out, &(struct cp_recording){&profile, visit, NULL, "Title", &process, "shop"});
    char *text = cp_sink_take(&out);
    assert_non_null(text);
    return text;
}

static unsigned count_of(const char *part, const char *text)
{
    unsigned count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

TEST(a_flame_graph_has_one_box_for_each_of_many_threads)
{
    CP_AUTO_FREE char *svg = written_by(cp_write_flame_graph, 0);
    assert_int_equal(count_of("<title>worker 7\n16 samples", svg), 1);
    assert_int_equal(count_of("<title>worker 299\n600 samples", svg), 1);
    assert_int_equal(count_of("<title>worker 299\n", svg), 1);
}

TEST(a_flame_graph_says_how_many_warnings_it_leaves_out)
{
    CP_AUTO_FREE char *all = written_by(cp_write_flame_graph, 5);
    assert_int_equal(count_of("Beware.", all), 5);
    assert_null(strstr(all, "more warnings"));
    CP_AUTO_FREE char *some = written_by(cp_write_flame_graph, WARNINGS);
    assert_int_equal(count_of("Beware.", some), 4);
    assert_non_null(strstr(some, "5 more warnings"));
}

TEST(speedscope_reads_the_stacks_once_however_many_threads_there_are)
{
    CP_AUTO_FREE char *text = written_by(cp_write_speedscope, 0);
    assert_int_equal(visits, 1);
    json_auto_t *file = json_loads(text, 0, NULL);
    const json_t *profiles = json_object_get(file, "profiles");
    assert_int_equal(json_array_size(profiles), THREADS);
    const json_t *busiest = json_array_get(profiles, 0);
    json_auto_t *samples = json_pack("[[i][ii]]", 1, 1, 0);
    json_auto_t *weights = json_pack("[ii]", THREADS, THREADS);
    assert_true(json_equal(json_object_get(busiest, "samples"), samples));
    assert_true(json_equal(json_object_get(busiest, "weights"), weights));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flame_graph_has_one_box_for_each_of_many_threads),
        cmocka_unit_test(a_flame_graph_says_how_many_warnings_it_leaves_out),
        cmocka_unit_test(speedscope_reads_the_stacks_once_however_many_threads_there_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
