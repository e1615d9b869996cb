/* The rules for ends that do not come: a finalizer's, and the process's own. */
#include "diagnosis/rules.h"

enum {
    /* So many objects behind a finalizer are a finding without a long watch. */
    LONG_QUEUE = 100,
    LISTED = 3,
};

static const struct clrpeek_activity *find_thread(const struct cp_judge *judge,
                                                  enum clrpeek_activity_flags flag)
{
    const struct clrpeek_threads *threads = judge->parts->threads;
    for (size_t i = 0; i < threads->thread_count; i++) {
        if (threads->threads[i]->flags & flag)
            return threads->threads[i];
    }
    return NULL;
}

/* It sleeps at one line, or runs without leaving one method. At one look, only sleep tells. */
static bool stays(const struct cp_judge *judge, const struct clrpeek_activity *thread)
{
    const struct clrpeek_trend *trend = cp_trend_of(judge, thread);
    if (!trend)
        return thread->state != CLRPEEK_THREAD_RUNNING && thread->state != CLRPEEK_THREAD_SUSPENDED;
    return trend->is_in_place || (trend->is_busy && trend->steady_frame && thread->frame &&
                                  trend->steady_frame->sp <= thread->frame->sp);
}

static void add_thread(struct cp_judge *judge, struct cp_draft *draft,
                       const struct clrpeek_activity *thread)
{
    cp_verdict_detail(judge, draft, "%s %s", cp_judge_who(judge, thread),
                      cp_judge_doing(judge, thread));
    cp_verdict_place(judge, draft, "    in", thread->frame);
    cp_verdict_evidence(judge, draft, cp_evidence_of_thread(thread));
    cp_verdict_owners(judge, draft, thread);
    cp_judge_explain(judge, thread);
}

/* ---- The finalizer ---- */

/* The outermost of the user's frames is the finalizer itself, or what a library's has called. */
static const struct clrpeek_frame *finalizer_of(const struct clrpeek_activity *thread)
{
    for (size_t i = thread->thread->frame_count; i--;) {
        if (cp_is_users_frame(thread->thread->frames[i]))
            return thread->thread->frames[i];
    }
    return thread->frame;
}

void cp_judge_finalizer(struct cp_judge *judge)
{
    const struct clrpeek_activity *thread = find_thread(judge, CLRPEEK_ACTIVITY_IN_FINALIZER);
    const struct clrpeek_tallies *queue = judge->parts->vitals->finalizer_queue;
    uint64_t length = queue ? queue->total : 0;
    if (!thread || !stays(judge, thread) ||
        (length < LONG_QUEUE && !(cp_was_watched(judge) && cp_watch_is_over(judge))))
        return;
    const char *behind =
        queue ? cp_judge_text(judge, ", and %s wait%s behind it",
                              cp_judge_count(judge, length, "object"), length == 1 ? "s" : "")
              : "";
    /* One that wakes may be in the same finalizer, or in the next of its type. */
    const struct clrpeek_trend *trend = cp_trend_of(judge, thread);
    bool may_move = trend && !trend->is_busy && !trend->persistence->steady_count;
    const struct clrpeek_activity *last = cp_last_owner(thread);
    const char *cycle =
        last->flags & CLRPEEK_ACTIVITY_AWAITS_FINALIZERS
            ? cp_judge_text(judge, "; it needs %s%s, which waits for finalizers",
                            cp_judge_who(judge, last), cp_judge_in(judge, last->frame))
            : "";
    struct cp_draft *draft =
        cp_verdict(judge, "The finalizer thread is %s%s%s%s.", may_move ? "slow or stuck" : "stuck",
                   cp_judge_in(judge, finalizer_of(thread)), behind, cycle);
    draft->verdict.tid = thread->thread->tid;
    draft->verdict.is_uncertain = !cp_was_watched(judge);
    draft->verdict.advice = "All finalizers share one thread, so none may wait, lock or do slow "
                            "work. Move that to Dispose, and call it.";
    add_thread(judge, draft, thread);
    for (size_t i = 0; queue && i < cp_min(queue->tally_count, LISTED); i++) {
        const struct clrpeek_tally *tally = queue->tallies[i];
        cp_verdict_detail(judge, draft, "%s %s cannot be freed", cp_count_text(tally->count).text,
                          tally->name ?: "of unknown type");
        cp_verdict_evidence(judge, draft,
                            (struct clrpeek_evidence){.count = tally->count, .tally = tally});
    }
}

/* ---- Shutdown ---- */

/* The library may have left no frame of its own under a handler, so that the runtime seems to have
 * called it. Before .NET 10, so does a thread that the program started. But handlers run on the
 * finalizer thread, which is the second that the runtime makes, and has no name in a core. */
static bool was_called_by_runtime(const struct clrpeek_thread *thread)
{
    enum {
        FINALIZER_ID = 2
    };
    if (thread->managed_id != FINALIZER_ID)
        return false;
    for (size_t i = thread->frame_count; i--;) {
        const struct clrpeek_frame *frame = thread->frames[i];
        if (frame->kind == CLRPEEK_FRAME_MANAGED)
            return cp_is_users_frame(frame);
    }
    return false;
}

static bool is_exiting(const struct cp_judge *judge)
{
    const struct clrpeek_threads *threads = judge->parts->threads;
    for (size_t i = 0; i < threads->thread_count; i++) {
        const struct clrpeek_activity *each = threads->threads[i];
        if ((each->flags & CLRPEEK_ACTIVITY_MAIN_RETURNED) ||
            cp_find_frame(each->thread, "System.Environment.Exit("))
            return true;
    }
    return false;
}

static const struct clrpeek_activity *find_exit_handler(const struct cp_judge *judge)
{
    const struct clrpeek_threads *threads = judge->parts->threads;
    const struct clrpeek_activity *found = find_thread(judge, CLRPEEK_ACTIVITY_IN_EXIT_HANDLER);
    size_t count = is_exiting(judge) ? threads->thread_count : 0;
    for (size_t i = 0; !found && i < count; i++) {
        const struct clrpeek_activity *each = threads->threads[i];
        if (!(each->flags & (CLRPEEK_ACTIVITY_FOREGROUND | CLRPEEK_ACTIVITY_IN_FINALIZER)) &&
            was_called_by_runtime(each->thread))
            found = each;
    }
    return found;
}

static bool judge_exit_handler(struct cp_judge *judge)
{
    const struct clrpeek_activity *thread = find_exit_handler(judge);
    if (!thread || !stays(judge, thread) || (cp_was_watched(judge) && !cp_watch_is_over(judge)))
        return false;
    struct cp_draft *draft =
        cp_verdict(judge, "It will not exit: shutdown has begun, and a handler%s has not returned.",
                   cp_judge_in(judge, thread->frame));
    draft->verdict.tid = thread->thread->tid;
    draft->verdict.is_uncertain = !cp_was_watched(judge);
    draft->verdict.advice = "The runtime waits for the handlers of ProcessExit without a limit. "
                            "Give what this one waits for a timeout.";
    add_thread(judge, draft, thread);
    return true;
}

static bool judge_host(struct cp_judge *judge)
{
    const struct clrpeek_vitals *vitals = judge->parts->vitals;
    const struct clrpeek_chain *chain = vitals ? vitals->stopping : NULL;
    if (!chain || (cp_was_watched(judge) && !cp_some_lasted(judge, vitals->stopping_persistence)))
        return false;
    const struct clrpeek_frame *frame = cp_telling_frame(chain->frames, chain->frame_count);
    struct cp_draft *draft =
        cp_verdict(judge, "It will not exit: the host is stopping, and waits%s for %s.",
                   cp_judge_in(judge, frame), cp_judge_words(judge, cp_awaited_words(chain)));
    draft->verdict.is_uncertain = !cp_was_watched(judge);
    draft->verdict.advice =
        "A hosted service has not stopped. Pass its cancellation token to all that it awaits.";
    cp_verdict_place(judge, draft, "in", frame);
    cp_verdict_evidence(judge, draft,
                        (struct clrpeek_evidence){.count = 1, .chain = chain, .frame = frame});
    return true;
}

static bool holds_up_exit(const struct clrpeek_activity *thread)
{
    return (thread->flags & CLRPEEK_ACTIVITY_FOREGROUND) &&
           !(thread->flags & CLRPEEK_ACTIVITY_MAIN);
}

/* Only the C library's function tells a sleep that has no end from one that has. */
static bool will_go_on(const struct clrpeek_activity *thread)
{
    if (thread->state == CLRPEEK_THREAD_SLEEPING)
        return !cp_find_frame(thread->thread, "pthread_cond_wait");
    if (thread->wait)
        return thread->wait->flags & (CLRPEEK_WAIT_TIMED | CLRPEEK_WAIT_RELEASED);
    return thread->state != CLRPEEK_THREAD_NATIVE || thread->io == CLRPEEK_IO_ACCEPT;
}

/* While one of them computes, wakes now and then, or serves a socket, the program may only have
 * left its work to threads. */
static bool are_all_parked(struct cp_judge *judge)
{
    const struct clrpeek_threads *threads = judge->parts->threads;
    for (size_t i = 0; i < threads->thread_count; i++) {
        const struct clrpeek_activity *thread = threads->threads[i];
        const struct clrpeek_trend *trend = cp_trend_of(judge, thread);
        if (holds_up_exit(thread) &&
            (will_go_on(thread) || (trend && !trend->persistence->steady_count)))
            return false;
    }
    return !cp_was_watched(judge) || cp_watch_is_over(judge);
}

static void judge_foreground(struct cp_judge *judge)
{
    const struct clrpeek_threads *threads = judge->parts->threads;
    const struct clrpeek_activity *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < threads->thread_count; i++) {
        if (holds_up_exit(threads->threads[i]))
            first = count++ ? first : threads->threads[i];
    }
    if (!first)
        return;
    const char *text = cp_judge_text(judge, "Main has returned, but %s%s is a foreground thread%s",
                                     cp_judge_who(judge, first), cp_judge_in(judge, first->frame),
                                     count > 1 ? cp_judge_text(judge, ", and so %s %zu more",
                                                               count > 2 ? "are" : "is", count - 1)
                                               : "");
    bool is_finding = are_all_parked(judge);
    struct cp_draft *draft =
        is_finding
            ? cp_verdict(judge, "It will not exit: %s.", text)
            : cp_verdict_note(judge, "%s. If the process should have exited, that is why.", text);
    /* A timer or a peer may still bring work. */
    draft->verdict.is_uncertain = is_finding;
    draft->verdict.tid = count == 1 ? first->thread->tid : 0;
    draft->verdict.advice = "If the program should have ended, stop that thread before Main "
                            "returns, or set its IsBackground.";
    for (size_t i = 0, listed = 0; i < threads->thread_count && listed < LISTED; i++) {
        if (!holds_up_exit(threads->threads[i]))
            continue;
        listed++;
        if (is_finding)
            add_thread(judge, draft, threads->threads[i]);
        else
            cp_verdict_evidence(judge, draft, cp_evidence_of_thread(threads->threads[i]));
    }
}

void cp_judge_shutdown(struct cp_judge *judge)
{
    if (!judge_host(judge) && !judge_exit_handler(judge) &&
        find_thread(judge, CLRPEEK_ACTIVITY_MAIN_RETURNED))
        judge_foreground(judge);
}
