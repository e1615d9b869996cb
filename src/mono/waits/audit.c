/* The mistakes with which a program that embeds Mono keeps a collection from stopping a thread. */
#include "mono/globals.h"
#include "mono/threads.h"
#include "mono/waits/waits.h"

/* A thread's state as to suspension. "Safe" code touches no object, and need not stop itself. */
enum {
    STATE_RUNNING = 2,
    STATE_SIGNALLED = 3,
    STATE_SELF_SUSPENDED = 4,
    STATE_ASKED = 5,
    STATE_SAFE = 6,
    STATE_SAFE_SIGNALLED = 7,
    STATE_SAFE_SELF_SUSPENDED = 8,
    STATE_SAFE_ASKED = 9,
};

enum {
    POLICY_UNKNOWN = 0,
    POLICY_PREEMPTIVE = 1,
    POLICY_COOPERATIVE = 2,
    POLICY_HYBRID = 3,
};

enum {
    FIRST_FREE_SIGNAL = 35, /* SIGRTMIN + 1 */
    LAST_SIGNAL = 64,
};

struct audit {
    struct cp_mono *mono;
    unsigned policy;
    bool is_stopping; /* a collection has begun to suspend threads */
    bool has_signal;
    uint32_t suspend_signal;           /* 0 if it was not found */
    const struct cp_os_thread *silent; /* one that has not answered the signal */
    bool has_findings;
    cp_hazard_visitor *visit;
    void *context;
    cp_status status;
};

static bool is_suspended(uint32_t state)
{
    return state == STATE_SIGNALLED || state == STATE_SELF_SUSPENDED ||
           state == STATE_SAFE_SIGNALLED || state == STATE_SAFE_SELF_SUSPENDED;
}

static bool is_asked(uint32_t state)
{
    return state == STATE_ASKED || state == STATE_SAFE_ASKED;
}

enum cp_thread_mode cp_mono_thread_mode(struct cp_runtime *runtime,
                                        const struct cp_os_thread *thread)
{
    const struct cp_mono_thread *attached = mono_thread_of(mono_of(runtime), thread);
    return attached && is_suspended(attached->state) ? CP_MODE_SUSPENDED : CP_MODE_ORDINARY;
}

static bool read_policy(void *context, uint64_t address)
{
    struct audit *audit = context;
    struct cp_layout_reader reader = mono_reader(audit->mono);
    unsigned policy = cp_read_u8(&reader.bytes, address);
    if (cp_range_contains(mono_data_range(audit->mono), address) && policy <= POLICY_HYBRID)
        audit->policy = policy;
    return audit->policy;
}

/* Mono takes three free real-time signals, the lowest for suspending. */
static void take_signals(struct audit *audit, uint64_t suspend, uint64_t restart, uint64_t abort)
{
    if (suspend >= FIRST_FREE_SIGNAL && suspend < restart && restart < abort && abort < LAST_SIGNAL)
        audit->suspend_signal = (uint32_t)suspend;
}

/* Unless the layout places them, they are in a row, either way round. */
static bool read_signals(void *context, uint64_t address)
{
    struct audit *audit = context;
    struct cp_layout_reader reader = mono_reader(audit->mono);
    if (layout_has(reader.layout, MONO_Signals_Suspend)) {
        uint64_t suspend = layout_read(&reader, address, MONO_Signals_Suspend);
        uint64_t restart = layout_read(&reader, address, MONO_Signals_Restart);
        take_signals(audit, suspend, restart, layout_read(&reader, address, MONO_Signals_Abort));
        return audit->suspend_signal;
    }
    uint32_t words[4];
    cp_read_bytes(&reader.bytes, address, words, sizeof(words));
    for (const uint32_t *row = words; row <= words + 1; row++)
        take_signals(audit, cp_min(row[0], row[2]), row[1], cp_max(row[0], row[2]));
    return audit->suspend_signal;
}

static bool blocks_suspend_signal(struct audit *audit, const struct cp_os_thread *thread)
{
    uint64_t mask = cp_thread_blocked_signals(audit->mono->runtime.source, thread);
    if (!(mask >> (FIRST_FREE_SIGNAL - 1)))
        return false;
    if (!audit->has_signal &&
        !cp_mono_find_global(
            audit->mono,
            &(struct cp_mono_clues){.by_shape = true, .test = read_signals, .context = audit}))
        cp_note_gap(audit->mono->runtime.notes, CP_WAITS_UNKNOWN,
                    "Mono's suspend signal was not found");
    audit->has_signal = true;
    return audit->suspend_signal && (mask >> (audit->suspend_signal - 1) & 1);
}

static void report(struct audit *audit, const struct cp_os_thread *thread,
                   struct clrpeek_hazard hazard)
{
    const char *cause = hazard.description;
    audit->has_findings = true;
    hazard.description =
        cause ? cp_arena_printf(audit->mono->runtime.arena, "%s %s", cause,
                                hazard.is_hang ? "A collection is waiting for it, and the rest of "
                                                 "the program for the collection."
                                               : "A collection would have to wait for it.")
              : NULL;
    if (!audit->status)
        audit->status =
            hazard.description ? audit->visit(audit->context, thread, &hazard) : CLRPEEK_NO_MEMORY;
}

static void check_stack(struct audit *audit, const struct cp_mono_thread *thread,
                        const struct cp_native_state *native)
{
    /* A collection does not wait for a thread that is in no domain. If it sends no signals, it
     * looks only at where the thread entered safe code. */
    struct cp_layout_reader reader = mono_reader(audit->mono);
    uint64_t sp = audit->policy == POLICY_COOPERATIVE && thread->state >= STATE_SAFE
                      ? layout_read(&reader, thread->info, MONO_ThreadInfo_SafeStackPointer)
                      : native->registers.value[audit->mono->runtime.source->cpu->sp];
    if (!layout_read(&reader, thread->info, MONO_ThreadInfo_Domain) ||
        cp_range_contains(thread->stack, sp))
        return;
    report(audit, thread->os,
           (struct clrpeek_hazard){
               CLRPEEK_HAZARD_FOREIGN_STACK, audit->is_stopping,
               .description = cp_arena_printf(
                   audit->mono->runtime.arena,
                   "Its stack pointer, 0x%" PRIx64 ", is outside the stack that Mono registered "
                   "for it (0x%" PRIx64 " to 0x%" PRIx64 "), as on a fiber or coroutine.",
                   sp, thread->stack.start, thread->stack.end),
               .fix = "Call Mono from threads that never switch stacks, or carve each fiber's "
                      "stack out of its thread's own."});
}

static void check_attachment(struct audit *audit, const struct cp_mono_thread *thread,
                             const struct cp_native_state *native)
{
    bool must_stop_itself = audit->policy == POLICY_COOPERATIVE || audit->policy == POLICY_HYBRID;
    bool is_unsafe = thread->state == STATE_RUNNING || thread->state == STATE_ASKED;
    if (!must_stop_itself || !is_unsafe)
        return;
    bool may_be_blocked = native->is_asleep ? native->may_be_in_host && !native->is_in_handler
                                            : native->is_in_foreign_code && is_asked(thread->state);
    if (may_be_blocked)
        cp_note_gap(audit->mono->runtime.notes, CP_WAITS_UNKNOWN,
                    "thread %d is attached to Mono outside a GC-safe region, and may be holding up "
                    "collections in the host's code",
                    thread->os->tid);
    if (!native->is_asleep || !native->is_in_foreign_code)
        return;
    report(audit, thread->os,
           (struct clrpeek_hazard){
               CLRPEEK_HAZARD_BLOCKED_WHILE_ATTACHED, is_asked(thread->state),
               .description = "It blocked in native code while attached to Mono, outside a GC-safe "
                              "region. mono_thread_attach leaves a thread so, even after "
                              "mono_thread_detach.",
               .fix = "Put each call into Mono between mono_threads_attach_coop and "
                      "mono_threads_detach_coop, or enter a GC-safe region before blocking. "
                      "MONO_THREADS_SUSPEND=preemptive also avoids it."});
}

static const char UNBLOCK_SIGNALS[] =
    "Unblock the real-time signals with pthread_sigmask on each thread that calls Mono. A new "
    "thread inherits its creator's mask.";

static void check_signals(struct audit *audit, const struct cp_mono_thread *thread,
                          const struct cp_native_state *native)
{
    bool is_safe = thread->state == STATE_SAFE || thread->state == STATE_SAFE_ASKED;
    bool gets_signal =
        audit->policy == POLICY_PREEMPTIVE || (audit->policy == POLICY_HYBRID && is_safe);
    /* Mono's own handler blocks every signal. */
    if (!gets_signal || native->is_in_handler || is_suspended(thread->state))
        return;
    if (is_asked(thread->state) && !thread->os->blocked_signals)
        audit->silent = thread->os;
    if (blocks_suspend_signal(audit, thread->os))
        report(audit, thread->os,
               (struct clrpeek_hazard){CLRPEEK_HAZARD_SIGNALS_BLOCKED, is_asked(thread->state),
                                       .description =
                                           cp_arena_printf(audit->mono->runtime.arena,
                                                           "It blocks signal %" PRIu32
                                                           ", with which Mono suspends threads.",
                                                           audit->suspend_signal),
                                       .fix = UNBLOCK_SIGNALS});
}

static void report_gone(struct audit *audit, const struct cp_mono_thread *thread)
{
    report(audit, NULL,
           (struct clrpeek_hazard){
               CLRPEEK_HAZARD_THREAD_GONE, audit->is_stopping,
               .description = cp_arena_printf(audit->mono->runtime.arena,
                                              "Mono still lists the thread whose pthread_t was "
                                              "0x%" PRIx64 ", which has ended.",
                                              thread->pthread),
               .fix = "End an attached thread by returning or with pthread_exit, so that Mono "
                      "learns of it, and never with a bare exit system call."});
}

/* The thread that collects notes where its own stack is before it stops the others. */
static bool shows_collection(const struct cp_mono *mono, const struct cp_mono_thread *thread)
{
    struct cp_layout_reader reader = mono_reader(mono);
    return is_suspended(thread->state) || is_asked(thread->state) ||
           (!mono->is_boehm && layout_read(&reader, thread->info, MONO_SgenThread_SuspendedAt));
}

cp_status cp_mono_audit_threads(struct cp_runtime *runtime, const struct cp_native_state *natives,
                                cp_hazard_visitor *visit, void *context)
{
    struct cp_mono *mono = mono_of(runtime);
    struct audit audit = {mono, .visit = visit, .context = context};
    if (!cp_mono_find_global(
            mono, &(struct cp_mono_clues){"mono_threads_suspend_policy_hidden_dont_modify",
                                          "mono_threads_exit_gc_safe_region_unbalanced", .depth = 1,
                                          .test = read_policy, .context = &audit, .width = 1}))
        cp_note_gap(runtime->notes, CP_WAITS_UNKNOWN, "Mono's suspend policy was not found");

    const cp_os_threads *threads = &runtime->snapshot->threads;
    bool knows_all = true;
    CP_FOR_EACH(thread, threads)
        knows_all &= thread->registers.known != 0;
    CP_FOR_EACH(each, &mono->learnt.threads)
        audit.is_stopping |= shows_collection(mono, *each);

    CP_FOR_EACH(each, &mono->learnt.threads) {
        const struct cp_mono_thread *thread = *each;
        struct cp_layout_reader reader = mono_reader(mono);
        if (layout_read(&reader, thread->info, MONO_SgenThread_Flags) &
            layout_value(&reader, MONO_ThreadFlagNoGc))
            continue;
        const struct cp_native_state *native =
            thread->os ? &natives[thread->os - threads->items] : NULL;
        if (!native && knows_all)
            report_gone(&audit, thread);
        if (native && (native->is_asleep || native->is_in_foreign_code))
            check_stack(&audit, thread, native);
        if (native)
            check_attachment(&audit, thread, native);
        if (native && native->is_asleep)
            check_signals(&audit, thread, native);
    }
    if (audit.silent && !audit.has_findings && !runtime->source->live) {
        cp_note_gap(runtime->notes, CP_UNCERTAIN,
                    "the core does not say which signals thread %d blocks", audit.silent->tid);
        report(&audit, audit.silent,
               (struct clrpeek_hazard){CLRPEEK_HAZARD_SIGNALS_BLOCKED,
                                       .description =
                                           "It has not answered Mono's suspend signal. It may be "
                                           "blocking that, which not every core records.",
                                       .fix = UNBLOCK_SIGNALS});
    }
    return audit.status;
}
