/* The rules for a thread that uses a CPU and gets nowhere. From outside, a loop without end looks
 * like honest work, so a finding needs a shape that is known to go wrong, or a thread that stays in
 * one method while the rest of the program does nothing. */
#include <string.h>

#include "diagnosis/rules.h"

enum {
    STORM_EXCEPTIONS = 100,
    VERDICTS_MAX = 3,
};

static const struct shape {
    enum clrpeek_activity_flags flag;
    const char *words, *advice;
} SHAPES[] = {
    {CLRPEEK_ACTIVITY_IN_REGEX, "in one match of a regular expression",
     "The pattern probably backtracks. Give it a timeout or RegexOptions.NonBacktracking, and "
     "remove its nested repeats."},
    {CLRPEEK_ACTIVITY_IN_HASH_TABLE, "in one operation on a dictionary or a set",
     "Two threads have probably changed it at once, which can leave a loop in it. Lock it, or use "
     "a concurrent collection."},
    {CLRPEEK_ACTIVITY_IN_SPIN_WAIT, "in a spinning wait",
     "What it waits for has not happened. Find what should end the wait, and block instead of "
     "spinning."},
};

static bool is_busy(const struct cp_judge *judge, const struct clrpeek_activity *thread)
{
    const struct clrpeek_trend *trend = cp_trend_of(judge, thread);
    return trend ? trend->is_busy : thread->state == CLRPEEK_THREAD_RUNNING;
}

static size_t count_busy(const struct cp_judge *judge)
{
    const struct clrpeek_threads *threads = judge->parts->threads;
    size_t count = 0;
    for (size_t i = 0; i < threads->thread_count; i++)
        count +=
            is_busy(judge, threads->threads[i]) && cp_is_users_frame(threads->threads[i]->frame);
    return count;
}

/* Whether the user's innermost method has not returned. */
static bool stays_in_method(const struct clrpeek_trend *trend)
{
    return trend->steady_frame && trend->steady_frame->sp <= trend->thread->frame->sp;
}

static bool has_method(const struct clrpeek_thread *thread, const char *method)
{
    for (size_t i = 0; method && i < thread->frame_count; i++) {
        if (thread->frames[i]->method && strcmp(thread->frames[i]->method, method) == 0)
            return true;
    }
    return false;
}

/* Many exceptions that were caught by a method on the thread's stack. */
static const struct clrpeek_exception_group *storm_on(const struct cp_judge *judge,
                                                      const struct clrpeek_activity *thread)
{
    const struct clrpeek_exception_groups *found = judge->parts->exceptions;
    for (size_t i = 0; found && i < found->group_count; i++) {
        const struct clrpeek_exception_group *group = found->groups[i];
        if (group->count >= STORM_EXCEPTIONS && group->frame_count && group->type &&
            has_method(thread->thread, group->frames[group->frame_count - 1]->method))
            return group;
    }
    return NULL;
}

static struct cp_draft *state_spin(struct cp_judge *judge, const struct clrpeek_activity *thread,
                                   const char *how, const char *advice)
{
    const struct clrpeek_trend *trend = cp_trend_of(judge, thread);
    const char *length = trend
                             ? cp_judge_text(judge, "has used a CPU for %s", cp_judge_age(judge, 0))
                             : "is on a CPU";
    struct cp_draft *draft =
        cp_verdict(judge, "Spinning: %s%s %s, %s.", cp_judge_who(judge, thread),
                   cp_judge_in(judge, thread->frame), length, how);
    draft->verdict.tid = thread->thread->tid;
    draft->verdict.is_uncertain = !trend;
    draft->verdict.advice = advice;
    cp_verdict_place(judge, draft, "in", thread->frame);
    if (trend && trend->pattern && judge->facts->quotes_strings)
        cp_verdict_detail(judge, draft, "The pattern is %s", trend->pattern);
    cp_verdict_evidence(judge, draft, cp_evidence_of_thread(thread));
    cp_judge_explain(judge, thread);
    return draft;
}

static bool judge_storm(struct cp_judge *judge, const struct clrpeek_activity *thread)
{
    const struct clrpeek_exception_group *storm = storm_on(judge, thread);
    const struct clrpeek_exception *current = thread->thread->exception;
    /* A collection may just have swept the others away. */
    bool is_storm = cp_was_watched(judge)
                        ? (storm || (current && current->type)) && cp_watch_is_over(judge)
                        : storm && current;
    if (!is_storm)
        return false;
    struct cp_draft *draft =
        state_spin(judge, thread,
                   cp_judge_text(judge, "in a storm of %s", storm ? storm->type : current->type),
                   "It fails and tries again at once. Mend what throws, and wait between tries.");
    if (storm) {
        cp_verdict_detail(judge, draft, "%s of them are on the heap",
                          cp_count_text(storm->count).text);
        cp_verdict_place(judge, draft, "    thrown in",
                         cp_telling_frame(storm->frames, storm->frame_count));
    }
    return true;
}

/* At one look, it takes a program in which nothing else is at work, and a shape that is rare. */
static bool judge_shape(struct cp_judge *judge, const struct clrpeek_activity *thread)
{
    const struct clrpeek_trend *trend = cp_trend_of(judge, thread);
    for (const struct shape *shape = SHAPES; shape < SHAPES + CP_COUNT_OF(SHAPES); shape++) {
        if (!(thread->flags & shape->flag))
            continue;
        if (trend ? !(trend->steady_flags & shape->flag) || !cp_watch_is_over(judge)
                  : shape->flag != CLRPEEK_ACTIVITY_IN_REGEX || count_busy(judge) > 1)
            return false;
        state_spin(judge, thread, shape->words, shape->advice);
        return true;
    }
    return false;
}

static bool is_suspect(const struct cp_judge *judge, const struct clrpeek_activity *thread)
{
    return is_busy(judge, thread) && cp_is_users_frame(thread->frame) &&
           !cp_thread_is_explained(judge, thread);
}

void cp_judge_spins(struct cp_judge *judge)
{
    const struct clrpeek_threads *threads = judge->parts->threads;
    for (size_t i = 0, stated = 0; i < threads->thread_count && stated < VERDICTS_MAX; i++) {
        const struct clrpeek_activity *thread = threads->threads[i];
        stated +=
            is_suspect(judge, thread) && (judge_shape(judge, thread) || judge_storm(judge, thread));
    }
}

void cp_judge_busy_threads(struct cp_judge *judge)
{
    const struct clrpeek_threads *threads = judge->parts->threads;
    size_t busy = cp_was_watched(judge) ? count_busy(judge) : 0;
    for (size_t i = 0; busy && i < threads->thread_count; i++) {
        const struct clrpeek_activity *thread = threads->threads[i];
        if (!is_suspect(judge, thread))
            continue;
        bool is_job = busy > 1 ||
                      (thread->flags & (CLRPEEK_ACTIVITY_MAIN | CLRPEEK_ACTIVITY_IN_PARALLEL_LOOP));
        if (!is_job && stays_in_method(cp_trend_of(judge, thread)) && cp_watch_is_over(judge)) {
            state_spin(judge, thread, "without leaving that method",
                       "If that is no long computation, look for a loop whose end never comes. "
                       "`clrpeek top` shows its lines.")
                ->verdict.is_uncertain = true;
            return;
        }
        judge->kind = "busy";
        struct cp_draft *note = cp_verdict_note(
            judge, "%s %s a CPU busy, such as %s%s.", cp_judge_count(judge, busy, "thread"),
            busy == 1 ? "keeps" : "each keep", cp_judge_who(judge, thread),
            cp_judge_in(judge, thread->frame));
        note->verdict.advice = "`clrpeek top` shows where the time goes.";
        cp_verdict_evidence(judge, note, cp_evidence_of_thread(thread));
        return;
    }
}
