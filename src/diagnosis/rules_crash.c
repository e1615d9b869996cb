/* The rule for the core of a crash: what ended the process, and at which line of the user's. */
#include <string.h>

#include "diagnosis/rules.h"

enum {
    LISTED_CYCLE = 6,
    RECURRENCES_MIN = 4,
    LARGE_TURN = 4096, /* bytes of stack */
    MANY_THREADS = 100,
};

static const char CHECK_POINTERS[] =
    "Check the pointers that this line uses. If it uses none, other code has damaged the heap, "
    "which `clrpeek verify` may show.";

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

/* Such as " under a call to Shop.Native.open in Shop.Load (Shop.cs:9)". The frame that lies between
 * the user's and native code has the name of the P/Invoke. */
static const char *under_call(struct inquiry *inquiry)
{
    struct cp_judge *judge = inquiry->judge;
    const struct clrpeek_frame *callee = NULL;
    if (!inquiry->managed)
        return "";
    for (size_t i = inquiry->death->fault_index; inquiry->thread->frames[i] != inquiry->managed;
         i++) {
        const struct clrpeek_frame *frame = inquiry->thread->frames[i];
        /* A stub that several P/Invokes share has a name of no type. */
        if (frame->method && frame->kind != CLRPEEK_FRAME_NATIVE &&
            frame->kind != CLRPEEK_FRAME_TRAMPOLINE &&
            strcspn(frame->method, ".") < strcspn(frame->method, "("))
            callee = frame;
    }
    return cp_judge_text(judge, " under a call%s%s%s", callee ? " to " : "",
                         callee ? cp_judge_words(judge, cp_place_words(callee)) : "",
                         cp_judge_in(judge, inquiry->managed));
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
    inquiry->draft->verdict.advice =
        is_native ? "Check the pointers and the signature of that call, and that nothing which it "
                    "is given has been freed or moved."
                  : CHECK_POINTERS;
    const char *address = death->has_address ? cp_judge_text(judge, " at address 0x%llx",
                                                             (unsigned long long)death->address)
                                             : "";
    const char *where = is_native && fault->module && fault->kind == CLRPEEK_FRAME_NATIVE
                            ? cp_judge_text(judge, " in %s", fault->module)
                            : cp_judge_in(judge, fault);
    bool has_caller = is_native && managed;
    return cp_judge_text(judge, "%s got %s%s%s%s%s", inquiry->who,
                         signal_name(judge, death->signal), address, where, has_caller ? "," : "",
                         has_caller ? under_call(inquiry) : "");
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
    /* .NET gives a fault in managed code an exception, but lets no handler have it. */
    if (strcmp(type_of(death->throws[0]->exception), "System.AccessViolationException") == 0) {
        inquiry->draft->verdict.advice = CHECK_POINTERS;
        return cp_judge_text(judge, "%s used a bad pointer%s, which is an access violation",
                             inquiry->who, cp_judge_in(judge, inquiry->place));
    }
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
    if (limit && parts->census && used >= limit / 2) {
        const char *holder = cp_verdict_suspect(judge, inquiry->draft);
        inquiry->draft->verdict.advice = "The allocation that failed is only the last straw. Bound "
                                         "what holds the heap, or raise the limit.";
        /* A local variable may have died with the call that failed. */
        if (!holder && parts->census->type_count)
            holder = cp_judge_text(judge, "an allocation failed%s, and the heap has %s of %s",
                                   cp_judge_in(judge, inquiry->place),
                                   cp_size_text(parts->census->types[0]->bytes).text,
                                   parts->census->types[0]->name);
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

/* The methods that are on a stack again and again, in whatever order. */
struct recursion {
    struct cp_map counts; /* by the hash of a method's name */
    uintptr_t most;
    bool is_users; /* then the libraries' methods do not count */
};

static uint64_t key_of(const struct clrpeek_frame *frame)
{
    return cp_hash_bytes(frame->method, strlen(frame->method));
}

static bool may_recur(const struct recursion *recursion, const struct clrpeek_frame *frame)
{
    return frame->method && (!recursion->is_users || cp_is_users_frame(frame));
}

static bool recurs(const struct recursion *recursion, const struct clrpeek_frame *frame)
{
    enum {
        RAREST = 32 /* of a method in the recursion, against the commonest */
    };
    return may_recur(recursion, frame) &&
           (uintptr_t)cp_map_get(&recursion->counts, key_of(frame)) >=
               cp_max(recursion->most / RAREST, RECURRENCES_MIN);
}

static struct recursion count_methods(struct cp_judge *judge, const struct clrpeek_thread *thread)
{
    struct recursion recursion = {0};
    for (size_t i = 0; i < thread->frame_count && !judge->failed; i++) {
        if (!thread->frames[i]->method)
            continue;
        uint64_t key = key_of(thread->frames[i]);
        uintptr_t count = (uintptr_t)cp_map_get(&recursion.counts, key) + 1;
        judge->failed |= !cp_map_put(&recursion.counts, key, (void *)count);
        recursion.most = cp_max(recursion.most, count);
    }
    for (size_t i = 0; i < thread->frame_count && !recursion.is_users; i++)
        recursion.is_users =
            cp_is_users_frame(thread->frames[i]) && recurs(&recursion, thread->frames[i]);
    return recursion;
}

/* Fills `cycle` in the order of the calls, and gives its length. `*end` is past its last frame. */
static size_t find_recursion(struct cp_judge *judge, const struct clrpeek_thread *thread,
                             const struct clrpeek_frame *cycle[LISTED_CYCLE], size_t *end)
{
    struct recursion recursion = count_methods(judge, thread);
    size_t length = 0;
    for (size_t i = thread->frame_count; i--;) {
        const struct clrpeek_frame *frame = thread->frames[i];
        if (!recurs(&recursion, frame))
            continue;
        *end = length ? *end : i + 1;
        size_t at = 0;
        while (at < length && strcmp(cycle[at]->method, frame->method) != 0)
            at++;
        /* The stub that starts an async method has its name, and no line. */
        if (at < LISTED_CYCLE && (at == length || (frame->file && !cycle[at]->file)))
            cycle[at] = frame;
        length += at == length && at < LISTED_CYCLE;
    }
    cp_map_deinit(&recursion.counts);
    return length;
}

/* The stack that lies between two calls of the method. */
static uint64_t size_of_turn(const struct clrpeek_thread *thread, const struct clrpeek_frame *outer)
{
    for (size_t i = thread->frame_count; i--;) {
        const struct clrpeek_frame *frame = thread->frames[i];
        if (frame->sp && frame->sp < outer->sp && cp_frames_compare(frame, outer) == 0)
            return outer->sp - frame->sp;
    }
    return 0;
}

static const char *explain_overflow(struct inquiry *inquiry)
{
    struct cp_judge *judge = inquiry->judge;
    const struct clrpeek_thread *thread = inquiry->thread;
    const struct clrpeek_frame *cycle[LISTED_CYCLE];
    size_t end = 0, length = find_recursion(judge, thread, cycle, &end);
    inquiry->place = cp_telling_frame(cycle, length) ?: inquiry->managed;
    cp_verdict_detail(judge, inquiry->draft, "Its stack of %s has %s.",
                      cp_size_text(inquiry->death->stack_size).text,
                      cp_judge_count(judge, thread->frame_count, "frame"));
    if (!length) {
        inquiry->draft->verdict.advice = "Look for a large stackalloc, or a large struct.";
        cp_verdict_place(judge, inquiry->draft, "in", inquiry->place);
        return cp_judge_text(judge, "the stack of %s overflowed%s", inquiry->who,
                             cp_judge_in(judge, inquiry->place));
    }
    const char *names = "";
    for (size_t i = 0; i < length; i++) {
        cp_verdict_place(judge, inquiry->draft, i ? "    calls" : "The cycle:", cycle[i]);
        names = cp_judge_text(judge, "%s%s%s", names, i ? " -> " : "",
                              cp_judge_words(judge, cp_place_words(cycle[i])));
    }
    uint64_t turn = size_of_turn(thread, cycle[0]);
    inquiry->draft->verdict.advice =
        turn >= LARGE_TURN
            ? "Look for a large stackalloc or struct in it, and give its depth a limit."
            : "Find why the recursion does not end, as with a cycle in the data, and give it a "
              "limit.";
    const struct clrpeek_frame *start =
        cp_telling_frame(thread->frames + end, thread->frame_count - end);
    cp_verdict_place(judge, inquiry->draft, "It began in", start);
    return cp_judge_text(
        judge, "the stack of %s overflowed in the recursion %s%s%s%s", inquiry->who, names,
        turn >= LARGE_TURN ? cp_judge_text(judge, " at %s a turn", cp_size_text(turn).text) : "",
        start ? ", which began" : "", cp_judge_in(judge, start));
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
        words && strstr(words, "collected delegate")
            ? "A function pointer does not keep its delegate alive. Keep the delegate in a field "
              "for as long as native code may call it."
            : "Look at the native call that this line makes, and at the lifetime of each buffer "
              "and delegate that native code was given.";
    return cp_judge_text(judge, "%s aborted the process%s%s", inquiry->who, under_call(inquiry),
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
