/* The rules for a thread that uses a CPU and gets nowhere. From outside, a loop without end looks
 * like honest work, so a finding needs a shape that is known to go wrong, or a loop whose code
 * shows that it computes nothing. */
#include <string.h>

#include "diagnosis/rules.h"

enum {
    STORM_EXCEPTIONS = 100,
    VERDICTS_MAX = 3,
    CALLERS_MAX = 16,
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
    return trend && trend->steady_frame && trend->steady_frame->sp <= trend->thread->frame->sp;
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
                   "Mend what throws. If the thread tries again at once, make it wait between "
                   "tries.");
    /* It may get work done between them. */
    draft->verdict.is_uncertain = true;
    if (storm) {
        cp_verdict_detail(judge, draft, "%s of them are on the heap",
                          cp_count_text(storm->count).text);
        cp_verdict_place(judge, draft, "    thrown in",
                         cp_telling_frame(storm->frames, storm->frame_count));
    }
    return true;
}

/* One call after another from a loop leaves the caller's stack as still as one long call does. A
 * frame of the library's that is wholly still tells more. */
bool cp_may_be_many_calls(const struct cp_judge *judge, const struct clrpeek_trend *trend)
{
    const struct clrpeek_activity *thread = trend->thread;
    for (size_t i = 0; i < thread->thread->frame_count; i++) {
        const struct clrpeek_frame *frame = thread->thread->frames[i];
        if (frame->kind == CLRPEEK_FRAME_MANAGED && frame->sp > trend->steady_frame->sp &&
            frame->sp < thread->frame->sp)
            return false;
    }
    return cp_method_loop_at(cp_code_of(judge, thread->frame), thread->frame->il_offset) !=
           CP_LOOP_NONE;
}

/* At one look, it takes a program in which nothing else is at work, and a shape that is rare. */
static bool judge_shape(struct cp_judge *judge, const struct clrpeek_activity *thread)
{
    const struct clrpeek_trend *trend = cp_trend_of(judge, thread);
    for (const struct shape *shape = SHAPES; shape < SHAPES + CP_COUNT_OF(SHAPES); shape++) {
        if (!(thread->flags & shape->flag))
            continue;
        if (trend ? !(trend->steady_flags & shape->flag) || cp_may_be_many_calls(judge, trend) ||
                        !cp_watch_is_over(judge)
                  : shape->flag != CLRPEEK_ACTIVITY_IN_REGEX || count_busy(judge) > 1)
            return false;
        state_spin(judge, thread, shape->words, shape->advice);
        return true;
    }
    return false;
}

/* A thread at a SpinLock waits for a lock, however much of a CPU that takes. */
static bool is_suspect(const struct cp_judge *judge, const struct clrpeek_activity *thread)
{
    return is_busy(judge, thread) && cp_is_users_frame(thread->frame) &&
           !(thread->flags & CLRPEEK_ACTIVITY_AT_SPIN_LOCK) &&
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

/* The innermost of the user's frames that is in a loop, looking outwards from `*index`. */
static enum cp_loop find_loop(const struct cp_judge *judge, const struct clrpeek_thread *thread,
                              size_t *index)
{
    for (unsigned seen = 0; *index < thread->frame_count && seen < CALLERS_MAX; ++*index) {
        const struct clrpeek_frame *frame = thread->frames[*index];
        enum cp_loop loop = cp_method_loop_at(cp_code_of(judge, frame), frame->il_offset);
        if (loop != CP_LOOP_NONE)
            return loop;
        seen += cp_is_users_frame(frame);
    }
    return CP_LOOP_NONE;
}

/* No list takes seconds to walk, but a caller's loop may have one walked again and again. */
static bool judge_loop(struct cp_judge *judge, const struct clrpeek_activity *thread)
{
    const struct clrpeek_trend *trend = cp_trend_of(judge, thread);
    const struct clrpeek_frame *steady = trend ? trend->steady_frame : NULL;
    size_t index = 0;
    enum cp_loop loop = find_loop(judge, thread->thread, &index);
    size_t outer = index + 1;
    if (loop == CP_LOOP_NONE || loop == CP_LOOP_WORKS || !steady ||
        steady->sp > thread->thread->frames[index]->sp ||
        (loop == CP_LOOP_WALKS && find_loop(judge, thread->thread, &outer) != CP_LOOP_NONE) ||
        !cp_watch_is_over(judge))
        return false;
    struct cp_draft *draft =
        loop == CP_LOOP_WAITS
            ? state_spin(judge, thread, "in a loop that can turn and change nothing",
                         "Find what should end that loop. If it is another thread, block until "
                         "then instead of polling.")
            : state_spin(judge, thread, "in a loop that computes nothing",
                         "Look for a cycle in the data that it follows, or for what it tries to "
                         "take and never gets.");
    draft->verdict.is_uncertain = true;
    if (thread->thread->frames[index] != thread->frame)
        cp_verdict_place(judge, draft, "The loop is in", thread->thread->frames[index]);
    return true;
}

static void note_busy(struct cp_judge *judge, const struct clrpeek_activity *thread)
{
    size_t busy = count_busy(judge);
    const char *who = cp_judge_text(judge, "%s%s", cp_judge_who(judge, thread),
                                    cp_judge_in(judge, thread->frame));
    const char *stay = stays_in_method(cp_trend_of(judge, thread))
                           ? ", which has not left that method: a long computation, or a loop "
                             "without end"
                           : "";
    judge->kind = "busy";
    struct cp_draft *note = busy == 1
                                ? cp_verdict_note(judge, "A CPU is kept busy by %s%s.", who, stay)
                                : cp_verdict_note(judge, "%s each keep a CPU busy, such as %s%s.",
                                                  cp_judge_count(judge, busy, "thread"), who, stay);
    note->verdict.advice = "`clrpeek top` shows where the time goes.";
    cp_verdict_evidence(judge, note, cp_evidence_of_thread(thread));
}

void cp_judge_busy_threads(struct cp_judge *judge)
{
    const struct clrpeek_threads *threads = judge->parts->threads;
    const struct clrpeek_activity *worker = NULL;
    size_t count = cp_was_watched(judge) ? threads->thread_count : 0;
    for (size_t i = 0, stated = 0; i < count && stated < VERDICTS_MAX; i++) {
        const struct clrpeek_activity *thread = threads->threads[i];
        if (!is_suspect(judge, thread))
            continue;
        if (judge_loop(judge, thread))
            stated++;
        else
            worker = worker ?: thread;
    }
    if (worker)
        note_busy(judge, worker);
}
