/* The rules of a report, on made-up facts. Each verdict has a twin that must not get it. */
#include <signal.h>
#include <string.h>

#include "diagnosis/diagnosis.h"
#include "unit.h"

#define MEGABYTES(count) ((uint64_t)(count) << 20)
#define LIST(type, ...) ((const struct type *const[]){__VA_ARGS__})

/* A healthy program, which each test then spoils. */
static struct world {
    struct clrpeek_thread ids[2];
    struct clrpeek_wait waits[2];
    struct clrpeek_activity activities[2];
    const struct clrpeek_activity *activity_list[2];
    const struct clrpeek_thread *thread_list[2];
    struct clrpeek_stacks stacks;
    struct clrpeek_threads threads;
    struct clrpeek_chains chains;
    struct clrpeek_census census;
    struct clrpeek_retained retained;
    struct clrpeek_requests requests;
    struct clrpeek_vitals vitals;
    struct clrpeek_native native;
    struct clrpeek_footprint footprint;
    struct clrpeek_system system;
    struct clrpeek_report report;
    struct cp_facts facts;
    struct cp_arena arena;
} * world;

static const struct clrpeek_frame OWN = {
    .method = "Shop.Take()", .file = "Shop.cs", .line = 30, .origin = CLRPEEK_ORIGIN_USER};
static const struct clrpeek_frame LIBRARY = {.method = "System.Run()"};

static int begin(CP_UNUSED void **state)
{
    world = test_malloc(sizeof(*world));
    *world = (struct world){.ids = {{.tid = 11, .name = "checkout"}, {.tid = 12}}};
    for (size_t i = 0; i < 2; i++) {
        world->activities[i] = (struct clrpeek_activity){
            .thread = &world->ids[i], .state = CLRPEEK_THREAD_SLEEPING, .frame = &OWN};
        world->activity_list[i] = &world->activities[i];
        world->thread_list[i] = &world->ids[i];
    }
    world->stacks = (struct clrpeek_stacks){.threads = world->thread_list, .thread_count = 2};
    world->threads = (struct clrpeek_threads){.threads = world->activity_list, .thread_count = 2};
    world->retained.complete = true;
    world->report = (struct clrpeek_report){.stacks = &world->stacks,
                                            .threads = &world->threads,
                                            .chains = &world->chains,
                                            .census = &world->census,
                                            .retained = &world->retained,
                                            .requests = &world->requests,
                                            .vitals = &world->vitals,
                                            .native = &world->native,
                                            .footprint = &world->footprint,
                                            .system = &world->system};
    return 0;
}

static int end(CP_UNUSED void **state)
{
    cp_arena_deinit(&world->arena);
    test_free(world);
    return 0;
}

/* Checks the kinds of all verdicts, and gives the first. */
static const struct clrpeek_verdict *expect(const char *kinds)
{
    assert_true(cp_report_judge(&world->report, &world->facts, &world->arena));
    const char *found = "";
    for (size_t i = 0; i < world->report.verdict_count; i++)
        found = cp_arena_printf(&world->arena, "%s%s%s", found, i ? " " : "",
                                world->report.verdicts[i]->kind);
    assert_string_equal(found, kinds);
    return world->report.verdicts[0];
}

/* The same for the notes. NULL if there is none. */
static const struct clrpeek_verdict *expect_note(const char *kinds, const char *note)
{
    expect(kinds);
    assert_int_equal(world->report.note_count, note != NULL);
    if (note)
        assert_string_equal(world->report.notes[0]->kind, note);
    return note ? world->report.notes[0] : NULL;
}

/* Thread `index` waits for a lock that the other holds. */
static void block(size_t index)
{
    world->waits[index] = (struct clrpeek_wait){.kind = CLRPEEK_WAIT_MONITOR,
                                                .flags = CLRPEEK_WAIT_ENDLESS,
                                                .object = 0x100 + index,
                                                .type = "Gate",
                                                .owners = &world->activity_list[1 - index],
                                                .owner_count = 1};
    world->activities[index].state = CLRPEEK_THREAD_BLOCKED;
    world->activities[index].wait = &world->waits[index];
}

TEST(a_healthy_program_has_nothing)
{
    const struct clrpeek_verdict *verdict = expect("nothing");
    assert_false(verdict->is_finding || verdict->is_hang);
    assert_int_equal(verdict->detail_count + verdict->evidence_count, 0);
    assert_int_equal(world->report.unchecked_count, 0);

    world->report.retained = NULL; /* not asked for */
    expect("nothing");
}

/* Every way for the four facts to be whole, partial or missing. */
TEST(nothing_is_said_only_of_whole_facts)
{
    const struct clrpeek_report whole = world->report;
    for (unsigned partial = 1; partial < 16; partial++) {
        for (unsigned missing = 0; missing < 16; missing++) {
            if (missing & ~partial)
                continue;
            world->facts.partial = partial;
            world->report.threads = missing & CP_FACT_THREADS ? NULL : whole.threads;
            world->report.chains = missing & CP_FACT_CHAINS ? NULL : whole.chains;
            world->report.census = missing & CP_FACT_CENSUS ? NULL : whole.census;
            world->report.retained = missing & CP_FACT_RETAINED ? NULL : whole.retained;
            const struct clrpeek_verdict *verdict = expect("inconclusive");
            assert_false(verdict->is_finding);
            assert_null(strcasestr(verdict->text, "nothing"));
            assert_int_not_equal(world->report.unchecked_count, 0);
        }
    }
}

TEST(only_the_rules_that_lack_facts_are_listed)
{
    world->report.chains = NULL;
    world->facts.partial = CP_FACT_CHAINS | CP_FACT_RETAINED;
    expect("inconclusive");
    const struct clrpeek_unchecked *const *rules = world->report.unchecked;
    assert_string_equal(rules[0]->subject, "async deadlocks");
    assert_string_equal(rules[1]->kind, "possible-deadlock");
    assert_true(!rules[0]->was_judged && !rules[1]->was_judged);
    for (size_t i = 2; i < world->report.unchecked_count; i++) {
        bool is_last = i + 1 == world->report.unchecked_count;
        assert_string_equal(rules[i]->subject, is_last ? "leaks" : "long waits");
        assert_true(rules[i]->was_judged);
    }
}

TEST(a_deadlock)
{
    block(0);
    block(1);
    const struct clrpeek_deadlock cycle = {world->activity_list, 2}, *cycles[] = {&cycle};
    world->threads.deadlocks = cycles;
    world->threads.deadlock_count = 1;
    world->report.census = NULL; /* which takes nothing from it */
    const struct clrpeek_verdict *verdict = expect("deadlock");
    assert_true(verdict->is_finding && verdict->is_hang && !verdict->is_uncertain);
    assert_string_equal(verdict->text,
                        "Deadlocked: 2 threads wait for each other, thread 11 \"checkout\" in "
                        "Shop.Take (Shop.cs:30) and thread 12 in Shop.Take (Shop.cs:30).");
    assert_string_equal(verdict->details[0], "thread 11 \"checkout\" waits for the lock on Gate "
                                             "0x100, held by thread 12");
    assert_string_equal(verdict->details[1], "    in Shop.Take() at Shop.cs:30");
    assert_int_equal(verdict->evidence_count, 2);
    assert_ptr_equal(verdict->evidence[1]->thread, &world->ids[1]);
    assert_ptr_equal(verdict->evidence[1]->wait, &world->waits[1]);
    assert_string_equal(world->report.unchecked[0]->subject, "leaks");

    world->threads.deadlock_count = 0;
    world->threads.possible_deadlocks = cycles;
    world->threads.possible_deadlock_count = 1;
    verdict = expect("possible-deadlock");
    assert_true(verdict->is_finding && !verdict->is_hang && verdict->is_uncertain);
    assert_non_null(strstr(verdict->text, "Possibly deadlocked: 2 threads wait for each other, "));
}

TEST(a_wait_without_a_cycle_is_only_a_lead)
{
    block(0);
    const struct clrpeek_verdict *verdict = expect("nothing");
    assert_non_null(strstr(verdict->details[0], "If it seems stuck: 1 thread waits for the lock"));
    assert_string_equal(verdict->details[2], "  thread 12 is sleeping");
    assert_int_equal(verdict->evidence_count, 2);
    assert_int_equal(verdict->evidence[0]->role, CLRPEEK_EVIDENCE_LEAD);
}

TEST(an_async_deadlock)
{
    struct clrpeek_chain chain = {.count = 3,
                                  .frames = LIST(clrpeek_frame, &LIBRARY, &OWN),
                                  .frame_count = 2,
                                  .await_kind = CLRPEEK_AWAIT_CYCLE};
    world->chains.chains = LIST(clrpeek_chain, &chain);
    world->chains.chain_count = 1;
    /* A cycle with a way out, such as a timeout. */
    assert_non_null(strstr(expect("nothing")->details[0], "3 async chains wait for itself"));

    chain.deadlock = CLRPEEK_DEADLOCK_POSSIBLE;
    assert_false(expect("possible-deadlock")->is_hang);
    chain.deadlock = CLRPEEK_DEADLOCK_CERTAIN;
    const struct clrpeek_verdict *verdict = expect("deadlock");
    assert_true(verdict->is_hang);
    assert_ptr_equal(verdict->evidence[0]->chain, &chain);
    assert_ptr_equal(verdict->evidence[0]->frame, &OWN);
    assert_int_equal(verdict->evidence[0]->count, 3);
}

TEST(hazards_come_gravest_first)
{
    const struct clrpeek_hazard risk = {CLRPEEK_HAZARD_SIGNALS_BLOCKED, false, NULL, "Deaf.", "A."};
    const struct clrpeek_hazard hang = {CLRPEEK_HAZARD_ABANDONED_LOCK, true, &world->activities[1],
                                        "Left.", "B."};
    const struct clrpeek_hazard starved = {CLRPEEK_HAZARD_STARVATION, false, NULL, "Starved.",
                                           "C."};
    world->threads.hazards = LIST(clrpeek_hazard, &risk, &hang, &starved);
    expect("nothing");
    world->threads.hazard_count = 1;
    const struct clrpeek_verdict *verdict = expect("hazard");
    assert_string_equal(verdict->text, "At risk: Deaf.");
    assert_false(verdict->is_hang);
    world->threads.hazard_count = 2;
    verdict = expect("hang hazard");
    assert_string_equal(verdict->text, "Hung: thread 12. Left.");
    assert_string_equal(verdict->advice, "B.");
    assert_true(verdict->is_hang && verdict->tid == 12 && verdict->evidence[0]->hazard == &hang);
    world->threads.hazard_count = 3;
    world->threads.pool =
        &(struct clrpeek_thread_pool){9, true, .worker_count = 2, .blocked_count = 2};
    world->activities[0].flags = world->activities[1].flags = CLRPEEK_ACTIVITY_POOL_WORKER;
    assert_true(cp_activities_group(&world->threads, &world->arena));
    assert_string_equal(expect("starvation hang hazard")->text,
                        "The thread pool is starved: 2 of its 2 workers are blocked, 2 of them in "
                        "Shop.Take (Shop.cs:30), and 9 work items are queued.");

    /* A second look finds them elsewhere. */
    const struct clrpeek_persistence moved = {.watched_count = 1};
    const struct clrpeek_trend first = {&world->activities[0], .persistence = &moved},
                               second = {&world->activities[1], .persistence = &moved};
    world->report.trends = LIST(clrpeek_trend, &first, &second);
    world->report.watched_ms = 1000;
    expect_note("hang hazard", "starvation");
}

TEST(a_crash_in_native_code)
{
    const struct clrpeek_frame handler = {.kind = CLRPEEK_FRAME_NATIVE, .method = "abort"};
    const struct clrpeek_frame fault = {.kind = CLRPEEK_FRAME_NATIVE,
                                        .flags = CLRPEEK_FRAME_INTERRUPTED,
                                        .module = "libx.so",
                                        .module_offset = 0x20};
    world->ids[0].frames = LIST(clrpeek_frame, &handler, &fault, &LIBRARY, &OWN);
    world->ids[0].frame_count = 4;
    expect("nothing");

    const struct clrpeek_crash crash = {.signal = SIGSEGV, .tid = 11, .has_address = true};
    world->facts.crash = &crash;
    world->report.death =
        &(struct clrpeek_death){CLRPEEK_DEATH_FAULT, SIGSEGV, true, .address = 8, .fault_index = 1};
    const struct clrpeek_verdict *verdict = expect("crash");
    assert_string_equal(verdict->text, "Crashed: thread 11 \"checkout\" got SIGSEGV at address 0x8 "
                                       "in libx.so, under a call to System.Run in Shop.Take "
                                       "(Shop.cs:30).");
    assert_int_equal(verdict->detail_count, 2);
    assert_string_equal(verdict->details[0], "in libx.so+0x20");
    assert_string_equal(verdict->details[1], "called from Shop.Take() at Shop.cs:30");
    assert_ptr_equal(verdict->evidence[0]->frame, &fault);

    world->report.stacks = NULL;
    verdict = expect("crash");
    assert_string_equal(verdict->text, "Crashed: thread 11 ended the process with SIGSEGV.");
    assert_null(verdict->evidence[0]->thread);
}

TEST(a_crash_quotes_a_message_only_if_asked)
{
    const struct clrpeek_exception inner = {.type = "Inner"};
    const struct clrpeek_exception outer = {.type = "Outer", .message = "secret", .inner = &inner};
    const struct clrpeek_crash crash = {.signal = SIGABRT, .tid = 11};
    struct clrpeek_frame frame = OWN;
    frame.line_problem = "rebuilt";
    world->ids[0].exception = &outer;
    world->ids[0].frames = LIST(clrpeek_frame, &frame);
    world->ids[0].frame_count = 1;
    world->facts.crash = &crash;
    const struct clrpeek_verdict *verdict = expect("crash");
    assert_string_equal(verdict->details[0], "Exception: Outer");
    assert_string_equal(verdict->details[1], "Caused by: Inner");
    assert_string_equal(verdict->details[2],
                        "in Shop.Take() at Shop.cs:30 [uncertain line: rebuilt]");
    world->facts.quotes_strings = true;
    assert_string_equal(expect("crash")->details[0], "Exception: Outer: secret");
}

TEST(one_holder_of_most_of_a_large_heap)
{
    const struct clrpeek_root root = {.kind = CLRPEEK_ROOT_STATIC, .name = "Shop.cache"};
    const struct clrpeek_path path = {.root = &root, .count = 1};
    struct clrpeek_suspect suspect = {.type = "Cache",
                                      .count = 1,
                                      .retained = MEGABYTES(16),
                                      .path = &path,
                                      .holder = "Shop.cache"};
    world->retained.suspects = LIST(clrpeek_suspect, &suspect);
    world->retained.suspect_count = 1;
    world->retained.live_bytes = MEGABYTES(20);
    world->retained.unreached_bytes = MEGABYTES(12);
    assert_true(cp_suspect_describe(&suspect, world->retained.live_bytes, &world->arena));
    const struct clrpeek_verdict *note = expect_note("nothing", "heap");
    assert_string_equal(note->text, "Most of the heap has one holder: Shop.cache holds 16.0 MB.");
    assert_string_equal(note->details[0], "One Cache, reached from the static Shop.cache, "
                                          "retains 16.0 MB (80% of the live heap).");
    assert_true(note->evidence[0]->suspect == &suspect && !note->is_uncertain && !note->is_finding);

    /* Only what is alive counts against a limit. */
    world->vitals.heap_limit = MEGABYTES(32);
    world->census.bytes = MEGABYTES(32);
    expect("nothing");
    world->vitals.heap_limit = MEGABYTES(24);
    assert_non_null(strstr(expect("memory-limit")->text, "24.0 MB, and Shop.cache holds 16.0 MB"));
    world->vitals.heap_limit = 0;

    /* What a partial graph does not reach may be alive. */
    world->retained.complete = false;
    expect_note("nothing", NULL);
    world->retained.unreached_bytes = MEGABYTES(1);
    assert_true(expect_note("nothing", "heap")->is_uncertain);

    world->retained.complete = true;
    world->retained.live_bytes = MEGABYTES(32);
    expect_note("nothing", NULL);
    world->retained.live_bytes = --suspect.retained;
    expect_note("nothing", NULL);
}

TEST(a_wait_is_a_finding_once_it_has_lasted)
{
    const struct clrpeek_blocker blocker = {CLRPEEK_BLOCKER_HTTP,
                                            .words = "an HTTP call to tax:80"};
    const struct clrpeek_request request = {.method = "GET", .path = "/quote", .has_age = true};
    struct clrpeek_persistence persistence = {.watched_count = 12};
    struct clrpeek_stall stall = {&OWN, &blocker, &request, 12, 40000, &persistence};
    world->requests.stalls = LIST(clrpeek_stall, &stall);
    world->requests.stall_count = 1;
    world->report.watched_ms = 1000;
    expect("nothing");
    assert_false(world->facts.wants_time);
    persistence.steady_count = 12;
    expect("nothing");
    assert_true(world->facts.wants_time);
    persistence.lasting_count = 12;
    assert_string_equal(
        expect("requests")->text,
        "12 requests have waited up to 40 s for an HTTP call to tax:80 in Shop.Take (Shop.cs:30).");
    stall.request = NULL;
    expect("blocked");
    world->facts.crash = &(struct clrpeek_crash){.signal = SIGKILL};
    expect("crash");
}

TEST(a_cgroup_that_is_nearly_full)
{
    world->system.memory_limit = MEGABYTES(100);
    world->system.memory_usage = MEGABYTES(95);
    world->footprint.total = MEGABYTES(20); /* so others fill it */
    expect("nothing");
    world->footprint.total = MEGABYTES(90);
    assert_string_equal(expect("memory-limit")->text,
                        "Memory is running out: its cgroup uses 95.0 MB of 100.0 MB.");
    world->system.memory_usage = MEGABYTES(85);
    expect("nothing");
}

TEST(threads_near_their_limit)
{
    assert_true(cp_activities_group(&world->threads, &world->arena));
    world->system.thread_limit = 3;
    expect("nothing");
    world->system.thread_limit = 2;
    assert_non_null(strstr(expect("threads")->text, "2 against a limit of 2"));
}

TEST(without_retained_sizes_the_largest_type_is_judged)
{
    const struct clrpeek_type_total type = {.name = "byte[]", .count = 2, .bytes = MEGABYTES(30)};
    world->census.types = LIST(clrpeek_type_total, &type);
    world->census.type_count = 1;
    world->census.bytes = MEGABYTES(40);
    expect_note("nothing", NULL); /* the retained sizes show it to be garbage */

    world->report.retained = NULL;
    const struct clrpeek_verdict *note = expect_note("nothing", "heap");
    assert_string_equal(note->details[0],
                        "30.0 MB in 2 instances, alive or not (75% of the heap).");
    assert_true(note->evidence[0]->type == &type && !note->is_uncertain);
    world->census.bytes = MEGABYTES(60);
    expect_note("nothing", NULL);
    world->census.bytes = MEGABYTES(40);
    world->facts.partial = CP_FACT_CENSUS;
    assert_true(expect_note("inconclusive", "heap")->is_uncertain);
}

TEST(equal_stacks_are_grouped_but_for_the_one_that_crashed)
{
    struct clrpeek_frame other_tier = OWN, other_line = OWN;
    other_tier.pc = 0x99;
    other_line.line++;
    const struct clrpeek_frame *const frames[] = {&OWN, &other_line, &other_tier, &OWN};
    struct clrpeek_thread threads[4];
    for (int i = 0; i < 4; i++)
        threads[i] = (struct clrpeek_thread){.tid = 9 - i, .frames = &frames[i], .frame_count = 1};
    struct clrpeek_stacks stacks = {
        .threads = LIST(clrpeek_thread, &threads[0], &threads[1], &threads[2], &threads[3]),
        .thread_count = 4};
    assert_true(cp_stacks_group(&stacks, NULL, &world->arena));
    assert_int_equal(stacks.group_count, 2);
    assert_int_equal(stacks.groups[0]->thread_count, 3);
    assert_int_equal(stacks.groups[0]->threads[0]->tid, 6);

    assert_true(cp_stacks_group(&stacks, &(struct clrpeek_crash){.tid = 9}, &world->arena));
    assert_int_equal(stacks.group_count, 3);
    assert_true(stacks.groups[0]->thread_count == 1 && stacks.groups[0]->threads[0]->tid == 9);
    assert_int_equal(stacks.groups[1]->thread_count, 2);

    other_tier.line_problem = "rebuilt";
    assert_int_not_equal(cp_frames_compare(&OWN, &other_tier), 0);
}

static size_t count_activity_groups(void)
{
    assert_true(cp_activities_group(&world->threads, &world->arena));
    return world->threads.group_count;
}

TEST(threads_are_grouped_only_if_all_that_is_said_of_one_holds_for_each)
{
    assert_int_equal(count_activity_groups(), 1);
    block(1);
    assert_int_equal(count_activity_groups(), 2);
    assert_ptr_equal(world->threads.groups[0]->threads[0], &world->activities[1]);

    /* Neither lock is known, and their owners differ. */
    block(0);
    world->waits[0].object = world->waits[1].object = 0;
    assert_int_equal(count_activity_groups(), 2);

    /* Each waits for a task of its own. */
    for (size_t i = 0; i < 2; i++)
        world->waits[i] = (struct clrpeek_wait){CLRPEEK_WAIT_TASK, .object = 0x100 + i};
    assert_int_equal(count_activity_groups(), 1);
    world->waits[0].context = "Shop.UiContext";
    assert_int_equal(count_activity_groups(), 2);

    world->activities[0].flags = CLRPEEK_ACTIVITY_DEADLOCKED;
    assert_int_equal(count_activity_groups(), 1);
}

TEST(a_long_async_deadlock_says_how_much_is_not_listed)
{
    const struct clrpeek_frame *frames[11];
    for (size_t i = 0; i < CP_COUNT_OF(frames); i++)
        frames[i] = &OWN;
    struct clrpeek_chain chain = {
        .count = 1, .frames = frames, .frame_count = 8, .deadlock = CLRPEEK_DEADLOCK_CERTAIN};
    world->chains.chains = LIST(clrpeek_chain, &chain);
    world->chains.chain_count = 1;
    assert_int_equal(expect("deadlock")->detail_count, 8);
    chain.frame_count = CP_COUNT_OF(frames);
    assert_string_equal(expect("deadlock")->details[8], "and 3 more");
}

TEST(frames_that_are_shown_differently_are_not_equal)
{
    struct clrpeek_frame other = OWN;
    other.flags = CLRPEEK_FRAME_PRECOMPILED | CLRPEEK_FRAME_INTERRUPTED;
    assert_int_equal(cp_frames_compare(&OWN, &other), 0);
    other.flags = CLRPEEK_FRAME_AFTER_GAP;
    assert_int_not_equal(cp_frames_compare(&OWN, &other), 0);
    other = OWN;
    other.file = "Shop.razor";
    assert_int_not_equal(cp_frames_compare(&OWN, &other), 0);
}

TEST(a_recursion_is_folded_but_never_across_a_gap)
{
    const struct clrpeek_frame *frames[20];
    for (size_t i = 0; i < CP_COUNT_OF(frames); i++)
        frames[i] = i % 2 ? &LIBRARY : &OWN;
    size_t period;
    assert_int_equal(cp_frames_count_repeats(frames, 20, 1, &period), 0);
    assert_int_equal(cp_frames_count_repeats(frames, 9, 2, &period), 0);
    assert_int_equal(cp_frames_count_repeats(frames, 20, 2, &period), 9);
    assert_int_equal(period, 2);

    struct clrpeek_frame after_gap = OWN;
    after_gap.flags = CLRPEEK_FRAME_AFTER_GAP;
    frames[12] = &after_gap;
    assert_int_equal(cp_frames_count_repeats(frames, 20, 2, &period), 5);
}

TEST(only_the_runtimes_nameless_native_code_is_plumbing)
{
    struct clrpeek_frame frame = {.kind = CLRPEEK_FRAME_NATIVE, .module = "libclrjit.so"};
    assert_true(cp_frame_is_plumbing(&frame));
    frame.module = "libshop.so";
    assert_false(cp_frame_is_plumbing(&frame));
    frame.flags = CLRPEEK_FRAME_IN_RUNTIME;
    assert_true(cp_frame_is_plumbing(&frame));
    frame.method = "mono_gc_collect";
    assert_false(cp_frame_is_plumbing(&frame));
    assert_false(cp_frame_is_plumbing(&OWN));
}

#define IN_WORLD(name) cmocka_unit_test_setup_teardown(name, begin, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_WORLD(a_healthy_program_has_nothing),
        IN_WORLD(nothing_is_said_only_of_whole_facts),
        IN_WORLD(only_the_rules_that_lack_facts_are_listed),
        IN_WORLD(a_deadlock),
        IN_WORLD(a_wait_is_a_finding_once_it_has_lasted),
        IN_WORLD(a_cgroup_that_is_nearly_full),
        IN_WORLD(threads_near_their_limit),
        IN_WORLD(a_wait_without_a_cycle_is_only_a_lead),
        IN_WORLD(an_async_deadlock),
        IN_WORLD(a_long_async_deadlock_says_how_much_is_not_listed),
        IN_WORLD(threads_are_grouped_only_if_all_that_is_said_of_one_holds_for_each),
        IN_WORLD(frames_that_are_shown_differently_are_not_equal),
        IN_WORLD(a_recursion_is_folded_but_never_across_a_gap),
        IN_WORLD(only_the_runtimes_nameless_native_code_is_plumbing),
        IN_WORLD(hazards_come_gravest_first),
        IN_WORLD(a_crash_in_native_code),
        IN_WORLD(a_crash_quotes_a_message_only_if_asked),
        IN_WORLD(one_holder_of_most_of_a_large_heap),
        IN_WORLD(without_retained_sizes_the_largest_type_is_judged),
        IN_WORLD(equal_stacks_are_grouped_but_for_the_one_that_crashed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
