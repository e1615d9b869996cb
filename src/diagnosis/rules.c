/* The table of rules, and applying it.
 *
 * A rule reads plain records and states verdicts. Its row says which facts it rests on, so that no
 * rule has to think about missing ones: the loop below lists each rule that could not be judged in
 * full, and says "nothing found" only if there is no such rule.
 *
 * To add a rule, write its function, give it a row, and test it in tests/unit/test_rules.c beside a
 * healthy twin. A new kind of fact is a part of clrpeek_report, and a bit of enum cp_fact. */
#include "diagnosis/rules.h"

#include <string.h>

struct rule {
    const char *kind;
    unsigned needs; /* enum cp_fact; without all of these it is not applied */
    cp_rule *judge;
    const char *subject; /* to follow "Not checked:"; NULL if it gives only notes */
    unsigned prefers;    /* enum cp_fact; it does better with these */
    bool is_of_progress; /* it means nothing once the process has crashed */
};

enum {
    WAITS = CP_FACT_THREADS | CP_FACT_CALLS,
    GRAPH = CP_FACT_CENSUS | CP_FACT_VITALS,
};

/* The order of the verdicts. What is certain comes first, and a cause before what it leads to: a
 * full pipe blocks workers, blocked workers starve the pool, and then requests grow old. */
static const struct rule RULES[] = {
    {"crash", 0, cp_judge_crash, .subject = "crashes"},
    {"deadlock", CP_FACT_THREADS, cp_judge_deadlocks, .subject = "deadlocks"},
    {"deadlock", CP_FACT_CHAINS, cp_judge_async_deadlocks, .subject = "async deadlocks"},
    {"possible-deadlock", CP_FACT_THREADS, cp_judge_possible_deadlocks, .subject = "deadlocks"},
    {"possible-deadlock", CP_FACT_CHAINS, cp_judge_possible_async_deadlocks,
     .subject = "async deadlocks"},
    {"possible-deadlock", WAITS, cp_judge_crossed_semaphores, "long waits", .is_of_progress = true},
    {"possible-deadlock", CP_FACT_THREADS, cp_judge_crossed_events, "other hangs",
     .is_of_progress = true},
    {"blocked", CP_FACT_THREADS, cp_judge_writes, "other hangs", CP_FACT_SYSTEM, true},
    {"pool", CP_FACT_CALLS, cp_judge_pools, "long waits", CP_FACT_CHAINS, true},
    {"starvation", CP_FACT_THREADS, cp_judge_starvation, .subject = "starvation"},
    {"hang", CP_FACT_THREADS, cp_judge_hangs, .subject = "other hangs"},
    {"spin", CP_FACT_THREADS, cp_judge_spins, "other hangs", .is_of_progress = true},
    {"finalizer", CP_FACT_THREADS | CP_FACT_VITALS, cp_judge_finalizer, "the finalizer",
     .is_of_progress = true},
    {"shutdown", CP_FACT_THREADS, cp_judge_shutdown, "other hangs", .is_of_progress = true},
    {"gc", 0, cp_judge_collector, "garbage collection", .is_of_progress = true},
    {"requests", CP_FACT_CALLS, cp_judge_requests, "long waits", CP_FACT_CHAINS | CP_FACT_SYSTEM,
     true},
    {"blocked", CP_FACT_CALLS, cp_judge_outside_calls, "long waits",
     CP_FACT_CHAINS | CP_FACT_SYSTEM, true},
    {"pool", CP_FACT_CALLS, cp_judge_pools_of_slow_calls, "long waits", CP_FACT_CHAINS, true},
    {"stuck", WAITS, cp_judge_locks, "long waits", CP_FACT_CHAINS, true},
    {"stuck", CP_FACT_THREADS, cp_judge_spin_locks, "other hangs", .is_of_progress = true},
    {"spin", CP_FACT_THREADS, cp_judge_busy_threads, "other hangs", .is_of_progress = true},
    {"hazard", CP_FACT_THREADS, cp_judge_hazards, .subject = "other hangs"},
    {"descriptors", 0, cp_judge_descriptors, "descriptors",
     .prefers = CP_FACT_SYSTEM | CP_FACT_VITALS},
    {"threads", CP_FACT_THREADS, cp_judge_thread_count, .subject = "the number of threads"},
    {"leak", GRAPH, cp_judge_hoards, .subject = "leaks"},
    {"leak", GRAPH, cp_judge_growth, "leaks", .is_of_progress = true},
    {"memory-limit", GRAPH, cp_judge_memory_limit, .subject = "limits on memory"},
    {"fragmentation", GRAPH, cp_judge_fragmentation, .subject = "fragmentation"},
    {"native-memory", CP_FACT_VITALS, cp_judge_assemblies, .subject = "native memory"},
    {"native-memory", CP_FACT_NATIVE, cp_judge_malloc, .subject = "native memory"},
    {"heap", CP_FACT_CENSUS, cp_judge_heap, .subject = NULL},
    {"faulted-tasks", CP_FACT_VITALS, cp_judge_faults, .subject = NULL},
};

static unsigned facts_at_hand(const struct clrpeek_report *report)
{
    unsigned facts = 0;
    facts |= report->threads ? CP_FACT_THREADS : 0;
    facts |= report->chains ? CP_FACT_CHAINS : 0;
    facts |= report->census ? CP_FACT_CENSUS : 0;
    facts |= report->retained ? CP_FACT_RETAINED : 0;
    facts |= report->requests ? CP_FACT_CALLS : 0;
    facts |= report->system ? CP_FACT_SYSTEM : 0;
    facts |= report->vitals ? CP_FACT_VITALS : 0;
    facts |= report->native ? CP_FACT_NATIVE : 0;
    return facts;
}

static void apply_rules(struct cp_judge *judge, struct clrpeek_report *report)
{
    const size_t count = CP_COUNT_OF(RULES);
    struct clrpeek_unchecked *records = cp_arena_new(judge->arena, struct clrpeek_unchecked, count);
    const struct clrpeek_unchecked **unchecked =
        cp_arena_alloc(judge->arena, count, sizeof(*unchecked));
    report->unchecked = unchecked;
    report->unchecked_count = 0;
    if (!records || !unchecked) {
        judge->failed = true;
        return;
    }
    for (size_t i = 0; i < count; i++) {
        const struct rule *rule = &RULES[i];
        if (rule->is_of_progress && judge->facts->crash)
            continue;
        bool can_judge = (rule->needs & ~facts_at_hand(report)) == 0;
        judge->kind = rule->kind;
        judge->has_doubt = (rule->needs | rule->prefers) & judge->facts->partial;
        if (can_judge)
            rule->judge(judge);
        if (!rule->subject || (can_judge && !judge->has_doubt))
            continue;
        records[i] = (struct clrpeek_unchecked){rule->kind, rule->subject, .was_judged = can_judge};
        unchecked[report->unchecked_count++] = &records[i];
    }
}

static void state_no_finding(struct cp_judge *judge, bool was_all_checked)
{
    judge->kind = was_all_checked ? "nothing" : "inconclusive";
    const char *text = was_all_checked
                           ? "Nothing found: no crash, hang, known leak or limit in reach."
                           : "Inconclusive: not all could be checked; see the warnings.";
    cp_verdict(judge, "%s", text)->verdict.is_finding = false;
}

bool cp_report_judge(struct clrpeek_report *report, struct cp_facts *facts, struct cp_arena *arena)
{
    struct cp_judge judge = {.parts = report, .facts = facts, .arena = arena};
    facts->wants_time = false;
    for (size_t i = 0; report->trends && i < report->threads->thread_count; i++)
        judge.failed |= !cp_map_put(&judge.trends, (uintptr_t)report->trends[i]->thread,
                                    (void *)report->trends[i]);
    apply_rules(&judge, report);
    if (!judge.drafts.count)
        state_no_finding(&judge, report->unchecked_count == 0);

    struct cp_draft *first = judge.drafts.count ? judge.drafts.items[0] : &judge.spare;
    if (!first->verdict.is_finding || strcmp(first->verdict.kind, "possible-deadlock") == 0)
        cp_verdict_add_leads(&judge, first);
    cp_verdicts_publish(&judge, report);
    cp_map_deinit(&judge.trends);
    cp_map_deinit(&judge.explained);
    return !judge.failed;
}
