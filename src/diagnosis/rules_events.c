/* The rule for threads that wait for each other's events. An event has no owner, but the code of a
 * sleeping thread shows which events it would go on to set. Only static fields count: two objects
 * of one class, such as two queues of a pipeline, have fields of the same names. */
#include "diagnosis/rules.h"

enum {
    WAITERS_MAX = 64,
    CALLERS_MAX = 8,
};

static bool is_stuck_at_event(const struct cp_judge *judge, const struct clrpeek_activity *thread)
{
    const struct clrpeek_wait *wait = thread->wait;
    const struct clrpeek_trend *trend = cp_trend_of(judge, thread);
    return wait && wait->kind == CLRPEEK_WAIT_EVENT && (wait->flags & CLRPEEK_WAIT_ENDLESS) &&
           wait->field && trend && trend->persistence->steady_count &&
           !cp_thread_is_explained(judge, thread);
}

static bool would_set(const struct cp_judge *judge, const struct clrpeek_activity *setter,
                      const struct clrpeek_activity *waiter)
{
    const struct clrpeek_thread *thread = setter->thread;
    for (size_t i = 0, seen = 0; i < thread->frame_count && seen < CALLERS_MAX; i++) {
        seen += cp_is_users_frame(thread->frames[i]);
        if (cp_method_sets_static(cp_code_of(judge, thread->frames[i]), waiter->wait->field))
            return true;
    }
    return false;
}

static const char *wait_of(struct cp_judge *judge, const struct clrpeek_activity *thread)
{
    return cp_judge_text(judge, "%s%s waits for the event %s", cp_judge_who(judge, thread),
                         cp_judge_in(judge, thread->frame), thread->wait->field);
}

static void state_crossing(struct cp_judge *judge, const struct clrpeek_activity *const pair[2])
{
    struct cp_draft *draft =
        cp_verdict(judge, "Possibly deadlocked: %s, %s, and each would set the other's.",
                   wait_of(judge, pair[0]), wait_of(judge, pair[1]));
    draft->verdict.is_uncertain = true;
    draft->verdict.advice = "Unless other code sets one of these events, neither thread will go "
                            "on. If they serve as locks, take them in one order.";
    for (size_t i = 0; i < 2; i++) {
        cp_verdict_detail(judge, draft, "%s %s", cp_judge_who(judge, pair[i]),
                          cp_judge_doing(judge, pair[i]));
        cp_verdict_place(judge, draft, "    in", pair[i]->frame);
        cp_verdict_evidence(judge, draft, cp_evidence_of_thread(pair[i]));
        cp_judge_explain(judge, pair[i]);
    }
}

static bool are_crossed(struct cp_judge *judge, const struct clrpeek_activity *one,
                        const struct clrpeek_activity *other)
{
    return one->wait->object != other->wait->object && would_set(judge, one, other) &&
           would_set(judge, other, one) &&
           cp_all_lasted(judge, cp_trend_of(judge, one)->persistence) &&
           cp_all_lasted(judge, cp_trend_of(judge, other)->persistence);
}

void cp_judge_crossed_events(struct cp_judge *judge)
{
    const struct clrpeek_threads *threads = judge->parts->threads;
    const struct clrpeek_activity *waiters[WAITERS_MAX];
    size_t count = 0;
    /* One thread stands for all that do the same. */
    for (size_t i = 0; i < threads->group_count && count < WAITERS_MAX; i++) {
        const struct clrpeek_activity *thread = threads->groups[i]->threads[0];
        if (!is_stuck_at_event(judge, thread))
            continue;
        for (size_t j = 0; j < count; j++) {
            if (are_crossed(judge, waiters[j], thread)) {
                state_crossing(judge, (const struct clrpeek_activity *[]){waiters[j], thread});
                return;
            }
        }
        waiters[count++] = thread;
    }
}
