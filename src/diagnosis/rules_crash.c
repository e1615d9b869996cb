/* The rule for the core of a crash: what ended the process, and at which line of the user's. */
#include <string.h>

#include "diagnosis/rules.h"

enum {
    LISTED_CYCLE = 6,
    MANY_THREADS = 100,
};

struct inquiry {
    struct cp_judge *judge;
    struct cp_draft *draft;
    const struct clrpeek_thread *thread;
    const struct clrpeek_death *death;
    const struct clrpeek_frame *fault, *managed; /* either may be NULL */
    const struct clrpeek_frame *place;           /* the one to blame */
    const char *who;
};

/* Each of these gives the sentence, to follow "Crashed: ", and adds details and advice. */
typedef const char *explanation(struct inquiry *inquiry);

static const char *signal_name(struct cp_judge *judge, int signal)
{
    const char *name = sigabbrev_np(signal);
    return name ? cp_judge_text(judge, "SIG%s", name) : cp_judge_text(judge, "signal %d", signal);
}

static const char *type_of(const struct clrpeek_exception *exception)
{
    return exception->type ?: "<unknown type>";
}

static void add_exception(struct inquiry *inquiry, const struct clrpeek_exception *exception)
{
    struct cp_judge *judge = inquiry->judge;
    bool quotes = judge->facts->quotes_strings && exception->message;
    cp_verdict_detail(judge, inquiry->draft, "%s: %s%s%s",
                      exception == inquiry->thread->exception ? "Exception" : "Caused by",
                      type_of(exception), quotes ? ": " : "", quotes ? exception->message : "");
}

static const char *explain_signal(struct inquiry *inquiry)
{
    struct cp_judge *judge = inquiry->judge;
    for (const struct clrpeek_exception *each = inquiry->thread->exception; each;
         each = each->inner)
        add_exception(inquiry, each);
    inquiry->place = inquiry->managed ?: inquiry->fault;
    cp_verdict_place(judge, inquiry->draft, "in", inquiry->place);
    inquiry->draft->verdict.advice = "Nothing in the process explains the signal. Look for what "
                                     "sent it, such as a watchdog or a person.";
    return cp_judge_text(judge, "%s ended the process with %s", inquiry->who,
                         signal_name(judge, inquiry->death->signal));
}

static const char *explain_fault(struct inquiry *inquiry)
{
    struct cp_judge *judge = inquiry->judge;
    const struct clrpeek_death *death = inquiry->death;
    const struct clrpeek_frame *fault = inquiry->fault, *managed = inquiry->managed;
    bool is_native = fault && fault != managed;
    inquiry->place = fault;
    cp_verdict_place(judge, inquiry->draft, "in", fault);
    if (is_native)
        cp_verdict_place(judge, inquiry->draft, "called from", managed);
    inquiry->draft->verdict.advice = "Check the pointers and the signature of that call, and that "
                                     "nothing which it is given has been freed or moved.";
    const char *address = death->has_address ? cp_judge_text(judge, " at address 0x%llx",
                                                             (unsigned long long)death->address)
                                             : "";
    const char *where = is_native && fault->module && fault->kind == CLRPEEK_FRAME_NATIVE
                            ? cp_judge_text(judge, " in %s", fault->module)
                            : cp_judge_in(judge, fault);
    return cp_judge_text(
        judge, "%s got %s%s%s%s%s", inquiry->who, signal_name(judge, death->signal), address, where,
        is_native && managed ? ", under a call" : "", is_native ? cp_judge_in(judge, managed) : "");
}

/* The innermost cause that passed through the user's code is where to look. */
static const struct clrpeek_throw *add_throws(struct inquiry *inquiry)
{
    const struct clrpeek_death *death = inquiry->death;
    const struct clrpeek_throw *root = NULL;
    for (size_t i = 0; i < death->throw_count; i++) {
        const struct clrpeek_throw *each = death->throws[i];
        add_exception(inquiry, each->exception);
        cp_verdict_place(inquiry->judge, inquiry->draft, "    thrown in",
                         each->frame
                             ?: i ? NULL
                                  : inquiry->managed);
        root = !root || cp_is_users_frame(each->frame) ? each : root;
    }
    inquiry->place = root && cp_is_users_frame(root->frame) ? root->frame : inquiry->managed;
    return root;
}

static const char *explain_exception(struct inquiry *inquiry)
{
    struct cp_judge *judge = inquiry->judge;
    const struct clrpeek_death *death = inquiry->death;
    const struct clrpeek_throw *root = add_throws(inquiry);
    if (!root)
        return explain_signal(inquiry);
    const char *as = root == death->throws[0] ? ""
                                              : cp_judge_text(judge, ", as the cause of a %s,",
                                                              type_of(death->throws[0]->exception));
    cp_verdict_detail(judge, inquiry->draft, "It left %s on %s", death->escape ?: "its thread",
                      inquiry->who);
    cp_verdict_place(judge, inquiry->draft, "    through", death->escape_frame);
    inquiry->draft->verdict.advice =
        "Mend what throws, and catch exceptions before they leave there: nothing above it does.";
    return cp_judge_text(judge, "%s was thrown%s%s and nothing caught it before it left %s",
                         type_of(root->exception), cp_judge_in(judge, inquiry->place),
                         *as ? as : ",", death->escape ?: "its thread");
}

static const char *explain_out_of_memory(struct inquiry *inquiry)
{
    struct cp_judge *judge = inquiry->judge;
    const struct clrpeek_report *parts = judge->parts;
    uint64_t limit = parts->vitals ? parts->vitals->heap_limit : 0;
    uint64_t used = parts->census ? parts->census->bytes + parts->census->free_bytes : 0;
    add_throws(inquiry);
    if (limit && used >= limit / 2) {
        const char *holder = cp_verdict_suspect(judge, inquiry->draft);
        inquiry->draft->verdict.advice = "The allocation that failed is only the last straw. Bound "
                                         "what holds the heap, or raise the limit.";
        return cp_judge_text(judge, "out of memory at the heap's hard limit of %s%s%s",
                             cp_size_text(limit).text, holder ? "; " : "", holder ?: "");
    }
    cp_verdict_suspect(judge, inquiry->draft);
    inquiry->draft->verdict.advice = "Check the size that this line asks for, and the limits on "
                                     "the process's memory and address space.";
    return cp_judge_text(
        judge, "an allocation failed%s%s%s", cp_judge_in(judge, inquiry->place),
        parts->census ? cp_judge_text(judge, ", with %s in the heap", cp_size_text(used).text) : "",
        limit ? cp_judge_text(judge, " and a hard limit of %s", cp_size_text(limit).text) : "");
}

/* A new thread needs descriptors too, and the runtime says "out of memory" whatever it lacked. */
static const char *explain_no_thread(struct inquiry *inquiry)
{
    struct cp_judge *judge = inquiry->judge;
    const struct clrpeek_threads *threads = judge->parts->threads;
    const struct clrpeek_activity_group *crowd = cp_largest_crowd(threads);
    const char *handles = cp_judge_open_handles(judge), *why = "";
    add_throws(inquiry);
    if (crowd && (threads->thread_count >= MANY_THREADS || !handles))
        why = cp_judge_text(
            judge, "; there are %s, %zu of them%s",
            cp_judge_count(judge, threads->thread_count, "thread"), crowd->thread_count,
            crowd->threads[0]->frame ? cp_judge_in(judge, crowd->threads[0]->frame) : " alike");
    else if (handles)
        why = cp_judge_text(judge, ", probably for want of descriptors: there are %s", handles);
    inquiry->draft->verdict.advice =
        "The heap is not the cause. Compare the open descriptors with `ulimit -n`, and the threads "
        "with `ulimit -u` and the cgroup's pids.max.";
    return cp_judge_text(judge, "no thread could be started%s%s",
                         cp_judge_in(judge, inquiry->place), why);
}

/* The outermost run of frames that repeat, as its first index and its end. */
static size_t find_recursion(const struct clrpeek_thread *thread, size_t *period, size_t *end)
{
    size_t best = 0, most = 0;
    for (size_t i = 0; i < thread->frame_count; i++) {
        size_t each,
            length = cp_frames_count_repeats(thread->frames, thread->frame_count, i, &each);
        length = length ? length * each : 0;
        if (length > most) {
            most = length;
            best = i - each;
            *period = each;
            *end = i + length;
        }
        i += length ? length - 1 : 0;
    }
    return best;
}

static bool is_among(const struct clrpeek_frame *frame, const struct clrpeek_frame *const *frames,
                     size_t count)
{
    for (size_t i = 0; frame->method && i < count; i++) {
        if (frames[i]->method && strcmp(frames[i]->method, frame->method) == 0)
            return true;
    }
    return false;
}

static const char *explain_overflow(struct inquiry *inquiry)
{
    struct cp_judge *judge = inquiry->judge;
    const struct clrpeek_thread *thread = inquiry->thread;
    size_t period = 0, end = 0, first = find_recursion(thread, &period, &end);
    const struct clrpeek_frame *const *cycle = thread->frames + first;
    inquiry->place = cp_telling_frame(cycle, period) ?: inquiry->managed;
    cp_verdict_detail(judge, inquiry->draft, "Its stack of %s has %s.",
                      cp_size_text(inquiry->death->stack_size).text,
                      cp_judge_count(judge, thread->frame_count, "frame"));
    inquiry->draft->verdict.advice =
        period ? "Find why the recursion does not end, as with a cycle in the data, and give it a "
                 "limit."
               : "Look for a large stackalloc, or a recursion whose path varies.";
    const char *names = "";
    for (size_t i = period, listed = 0; i-- && listed < LISTED_CYCLE;) {
        if (!cycle[i]->method ||
            (cp_is_users_frame(inquiry->place) && !cp_is_users_frame(cycle[i])))
            continue;
        cp_verdict_place(judge, inquiry->draft, listed ? "    calls" : "The cycle:", cycle[i]);
        names = cp_judge_text(judge, "%s%s%s", names, listed++ ? " -> " : "",
                              cp_judge_words(judge, cp_place_words(cycle[i])));
    }
    if (!*names) {
        cp_verdict_place(judge, inquiry->draft, "in", inquiry->place);
        return cp_judge_text(judge, "the stack of %s overflowed%s", inquiry->who,
                             cp_judge_in(judge, inquiry->place));
    }
    while (end < thread->frame_count && is_among(thread->frames[end], cycle, period))
        end++;
    const struct clrpeek_frame *start =
        cp_telling_frame(thread->frames + end, thread->frame_count - end);
    cp_verdict_place(judge, inquiry->draft, "It began in", start);
    return cp_judge_text(judge, "the stack of %s overflowed in the recursion %s%s%s", inquiry->who,
                         names, start ? ", which began" : "", cp_judge_in(judge, start));
}

static const char *explain_fail_fast(struct inquiry *inquiry)
{
    struct cp_judge *judge = inquiry->judge;
    const struct clrpeek_death *death = inquiry->death;
    const char *words = death->last_words ?: judge->facts->quotes_strings ? death->message : NULL;
    inquiry->place = inquiry->managed;
    cp_verdict_place(judge, inquiry->draft, "in", inquiry->place);
    inquiry->draft->verdict.advice =
        words || !death->message
            ? "It was ended on purpose. Look at the check that failed there."
            : "It was ended on purpose. --strings shows the message that it gave.";
    return cp_judge_text(judge, "Environment.FailFast was called%s%s",
                         cp_judge_in(judge, inquiry->place),
                         words ? cp_judge_text(judge, ", with the message \"%s\"", words) : "");
}

static const char *explain_abort(struct inquiry *inquiry)
{
    struct cp_judge *judge = inquiry->judge;
    const char *words = inquiry->death->last_words;
    inquiry->place = inquiry->managed ?: inquiry->fault;
    cp_verdict_place(judge, inquiry->draft, "in", inquiry->place);
    inquiry->draft->verdict.advice =
        "Look at the native call that this line makes, and at the lifetime of each buffer and "
        "delegate that native code was given.";
    return cp_judge_text(judge, "%s aborted the process%s%s%s", inquiry->who,
                         inquiry->managed ? " under a call" : "",
                         cp_judge_in(judge, inquiry->managed),
                         words ? cp_judge_text(judge, ", saying \"%s\"", words) : "");
}

static explanation *const EXPLANATIONS[] = {
    [CLRPEEK_DEATH_SIGNAL] = explain_signal,
    [CLRPEEK_DEATH_FAULT] = explain_fault,
    [CLRPEEK_DEATH_EXCEPTION] = explain_exception,
    [CLRPEEK_DEATH_OUT_OF_MEMORY] = explain_out_of_memory,
    [CLRPEEK_DEATH_NO_THREAD] = explain_no_thread,
    [CLRPEEK_DEATH_STACK_OVERFLOW] = explain_overflow,
    [CLRPEEK_DEATH_FAIL_FAST] = explain_fail_fast,
    [CLRPEEK_DEATH_ABORT] = explain_abort,
};

void cp_judge_crash(struct cp_judge *judge)
{
    const struct clrpeek_crash *crash = judge->facts->crash;
    const struct clrpeek_stacks *stacks = judge->parts->stacks;
    if (!crash)
        return;
    bool has_stack = stacks && stacks->thread_count && stacks->threads[0]->tid == crash->tid;
    const struct clrpeek_thread unknown = {.tid = crash->tid};
    const struct clrpeek_thread *thread = has_stack ? stacks->threads[0] : &unknown;
    const struct clrpeek_death unexplained = {CLRPEEK_DEATH_SIGNAL, .signal = crash->signal};
    const struct clrpeek_death *death =
        has_stack && judge->parts->death ? judge->parts->death : &unexplained;

    struct inquiry inquiry = {judge, cp_verdict(judge, "Crashed."), thread, death,
                              .who = cp_judge_words(judge, cp_thread_words(thread))};
    if (death->fault_index < thread->frame_count) {
        inquiry.fault = thread->frames[death->fault_index];
        inquiry.managed = cp_telling_frame(thread->frames + death->fault_index,
                                           thread->frame_count - death->fault_index);
    }
    struct clrpeek_verdict *verdict = &inquiry.draft->verdict;
    verdict->text = cp_judge_text(judge, "Crashed: %s.", EXPLANATIONS[death->cause](&inquiry));
    verdict->tid = crash->tid;
    if (death == &unexplained)
        verdict->advice = NULL;
    cp_verdict_evidence(judge, inquiry.draft,
                        (struct clrpeek_evidence){.count = 1,
                                                  .crash = crash,
                                                  .thread = has_stack ? thread : NULL,
                                                  .frame = inquiry.place});
}
