/* Why a process died, from the stack of the thread that ended it.
 *
 * The signal in a core seldom tells: runtimes abort for most causes, and after a fault too. But
 * what came before is still on the stack: the kernel's record of the first signal, the message that
 * was just printed, and the exception, whose own trace has the line that threw it. */
#include <signal.h>

#include "analysis/report/vitals.h"
#include "base/unicode.h"
#include "runtime/vitals.h"
#include "target/elf_image.h"

enum {
    SEARCHED_MAX = 64 * 1024, /* of a stack */
    WORDS_MAX = 400,
    MESSAGE_MAX = 1000,
    /* A guard page, and what a runtime keeps back for itself. */
    STACK_MARGIN = 48 * 1024,
    STACK_OVERSHOOT_MAX = 1 << 20,
};

struct inquest {
    struct cp_runtime *runtime;
    const struct cp_vital_ops *ops;
    const struct clrpeek_activity *activity;
    const struct clrpeek_thread *thread;
    struct cp_thread_stacks stacks;
    struct cp_role_cache roles;
    struct clrpeek_death *death;
};

static bool has_method(const struct clrpeek_frame *frame)
{
    return frame->method && frame->kind != CLRPEEK_FRAME_NATIVE &&
           frame->kind != CLRPEEK_FRAME_TRAMPOLINE;
}

/* Calls `test` on each word of the native frames at the top of the stack, until it gives true. */
static bool search_top(struct inquest *inquest, bool (*test)(struct inquest *, uint64_t word))
{
    const struct clrpeek_thread *thread = inquest->thread;
    uint64_t budget = SEARCHED_MAX;
    for (size_t i = 0; i + 1 < thread->frame_count && !has_method(thread->frames[i]); i++) {
        uint64_t start = cp_align_down(thread->frames[i]->sp, CP_POINTER_SIZE),
                 size = thread->frames[i + 1]->sp - start;
        struct cp_reader reader = cp_reader_over(&inquest->runtime->snapshot->memory);
        for (uint64_t at = 0; size <= SEARCHED_MAX && at < size && budget && !reader.status;
             at += CP_POINTER_SIZE) {
            uint64_t word = cp_read_pointer(&reader, start + at);
            budget -= CP_POINTER_SIZE;
            if (cp_source_find_region(inquest->runtime->source, word) && test(inquest, word))
                return true;
        }
    }
    return false;
}

/* ---- The first signal ---- */

static bool take_fault(struct inquest *inquest, uint64_t context, uint64_t pc)
{
    struct cp_runtime *runtime = inquest->runtime;
    struct clrpeek_death *death = inquest->death;
    struct cp_fault fault =
        runtime->source->cpu->read_fault(&runtime->snapshot->memory, context, pc);
    if (fault.signal) {
        death->signal = fault.signal;
        death->has_address = fault.has_address;
        death->address = fault.has_address ? fault.address : 0;
    }
    return fault.signal;
}

static bool take_fault_at(struct inquest *inquest, uint64_t context)
{
    return take_fault(inquest, context, inquest->thread->frames[inquest->death->fault_index]->pc);
}

/* Handlers run on top of the frame that a signal interrupted. */
static void find_first_signal(struct inquest *inquest)
{
    const struct clrpeek_thread *thread = inquest->thread;
    struct clrpeek_death *death = inquest->death;
    unsigned signals = 0;
    for (size_t i = 1; i < thread->frame_count; i++) {
        if (thread->frames[i]->flags & CLRPEEK_FRAME_INTERRUPTED) {
            death->fault_index = i;
            signals++;
        }
    }
    if (death->signal != SIGABRT || !death->fault_index ||
        take_fault_at(inquest, thread->frames[death->fault_index - 1]->sp +
                                   inquest->runtime->source->cpu->signal_context_offset) ||
        search_top(inquest, take_fault_at))
        return;
    /* Mono's handler leaves its own stack by changing the pc in the record. If it faults again, the
     * second record takes the place of the first. */
    struct cp_range spare = inquest->stacks.for_signals;
    for (uint64_t depth = 0; depth < cp_min(cp_range_size(spare), SEARCHED_MAX);
         depth += CP_POINTER_SIZE) {
        if (take_fault(inquest, cp_align_down(spare.end, CP_POINTER_SIZE) - depth, 0)) {
            death->has_address &= signals == 1;
            return;
        }
    }
}

static bool is_fault(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE;
}

/* The handlers may be on another stack, so any frame that is at the end of its own will do. */
static bool has_overflowed(const struct inquest *inquest)
{
    struct cp_range stack = inquest->stacks.own;
    const struct clrpeek_frame *frame = inquest->thread->frames[inquest->death->fault_index];
    return cp_range_size(stack) &&
           frame->sp < stack.start + cp_min(STACK_MARGIN, cp_range_size(stack) / 4) &&
           frame->sp + STACK_OVERSHOOT_MAX >= stack.start;
}

/* ---- Last words ---- */

static const char *keep_line(struct inquest *inquest, const char *text)
{
    size_t length = strnlen(text, WORDS_MAX);
    while (length && strchr("\r\n ", text[length - 1]))
        length--;
    return length ? cp_arena_strndup(inquest->runtime->arena, text, length) : NULL;
}

static bool is_runtimes(const struct inquest *inquest, const char *text)
{
    const char *const *known = inquest->ops->last_words;
    while (*known && !cp_starts_with(text, *known))
        known++;
    return *known;
}

static bool take_words_at(struct inquest *inquest, uint64_t address)
{
    struct cp_reader reader = cp_reader_over(&inquest->runtime->snapshot->memory);
    char text[(WORDS_MAX + 1) * CP_UTF8_PER_UNIT];
    if (inquest->ops->speaks_utf16) {
        uint16_t units[WORDS_MAX];
        size_t count = cp_read_some(&reader, address, units, sizeof(units)).size / sizeof(*units),
               length = 0;
        while (length < count && units[length])
            length++;
        *cp_utf16_to_utf8(units, length, text) = 0;
    } else {
        cp_read_string(&reader, address, text, WORDS_MAX);
    }
    if (is_runtimes(inquest, text))
        inquest->death->last_words = keep_line(inquest, text);
    return inquest->death->last_words;
}

/* glibc keeps what it printed for a failed assertion or a damaged heap in a mapping of its own; see
 * struct abort_msg_s. */
static bool take_abort_message(struct inquest *inquest, uint64_t address)
{
    uint64_t page_size = inquest->runtime->source->page_size;
    struct {
        uint32_t size;
        char text[CP_SMALLEST_PAGE - sizeof(uint32_t)];
    } message;
    if (!address || address % page_size)
        return false;
    struct cp_reader reader = cp_reader_over(&inquest->runtime->snapshot->memory);
    cp_read_bytes(&reader, address, &message, sizeof(message));
    size_t length = strnlen(message.text, sizeof(message.text));
    if (message.size == page_size && length && message.text[length - 1] == '\n')
        inquest->death->last_words = keep_line(inquest, message.text);
    return inquest->death->last_words;
}

/* A core of createdump lacks the library's variables, but the printing function has the address. */
static bool take_words_of_libc(struct inquest *inquest)
{
    struct cp_runtime *runtime = inquest->runtime;
    struct cp_elf_image libc;
    struct cp_range symbol;
    if (!cp_elf_image_containing(runtime->source, inquest->thread->frames[0]->pc, &libc) ||
        !cp_elf_image_export(runtime->source, &libc, "__abort_msg", &symbol))
        return false;
    struct cp_reader reader = cp_reader_over(&runtime->snapshot->memory);
    uint64_t address = cp_read_pointer(&reader, symbol.start);
    return reader.status ? search_top(inquest, take_abort_message)
                         : take_abort_message(inquest, address);
}

/* The runtime's own library ends a process this way too. */
static void take_fail_fast_message(struct inquest *inquest)
{
    CP_AUTO_HOLDINGS cp_holdings holdings = {0};
    const struct clrpeek_thread *thread = inquest->thread;
    const struct clrpeek_frame *caller = NULL;
    for (size_t i = 0; i + 1 < thread->frame_count; i++) {
        if (cp_has_role(cp_roles_of(&inquest->roles, thread->frames[i]), CP_METHOD_FAIL_FAST))
            caller = thread->frames[i + 1];
    }
    cp_holdings_add_thread(&holdings, inquest->runtime, thread, caller);
    for (size_t i = 0; !inquest->death->message && i < holdings.count; i++)
        inquest->death->message = cp_datum_string(holdings.items[i], MESSAGE_MAX);
    if (inquest->death->message && is_runtimes(inquest, inquest->death->message))
        inquest->death->last_words = keep_line(inquest, inquest->death->message);
}

/* ---- The exception ---- */

struct trace {
    struct clrpeek_frame innermost, outermost;
    bool has_users;
};

static cp_status add_to_trace(void *context, const struct clrpeek_frame *frame)
{
    struct trace *trace = context;
    if (!trace->has_users && (cp_is_users(frame) || !trace->innermost.method))
        trace->innermost = *frame;
    if (cp_is_users(frame)) {
        trace->has_users = true;
        trace->outermost = *frame;
    }
    return CLRPEEK_OK;
}

static const struct clrpeek_frame *keep_frame(struct inquest *inquest,
                                              const struct clrpeek_frame *frame)
{
    return frame->method ? cp_arena_copy(inquest->runtime->arena, frame, sizeof(*frame)) : NULL;
}

static void read_throws(struct inquest *inquest)
{
    struct cp_runtime *runtime = inquest->runtime;
    struct clrpeek_death *death = inquest->death;
    struct clrpeek_throw *throws =
        cp_arena_new(runtime->arena, struct clrpeek_throw, CP_INNER_EXCEPTION_MAX);
    const struct clrpeek_throw **list =
        cp_arena_alloc(runtime->arena, CP_INNER_EXCEPTION_MAX, sizeof(*list));
    death->throws = list;
    for (const struct clrpeek_exception *each = inquest->thread->exception;
         each && throws && list && death->throw_count < CP_INNER_EXCEPTION_MAX;
         each = each->inner) {
        struct trace trace = {0};
        struct clrpeek_error ignored;
        runtime->backend->values->exception_trace(runtime, each->object, add_to_trace, &trace,
                                                  &ignored);
        if (!death->throw_count)
            death->escape_frame = keep_frame(inquest, &trace.outermost);
        *throws = (struct clrpeek_throw){each, keep_frame(inquest, &trace.innermost)};
        list[death->throw_count++] = throws++;
    }
}

static const char *name_escape(const struct inquest *inquest, cp_roles roles)
{
    if (cp_has_role(roles, CP_METHOD_RETHROWS_ASYNC))
        return "an async void method";
    if (inquest->activity->flags & CLRPEEK_ACTIVITY_IN_FINALIZER)
        return "a finalizer";
    if (cp_has_role(roles, CP_METHOD_FIRES_TIMER))
        return "a timer's callback";
    if (cp_has_role(roles, CP_METHOD_WORK_ITEM))
        return "a work item of the thread pool";
    return inquest->activity->flags & CLRPEEK_ACTIVITY_MAIN ? "Main" : "a thread's own method";
}

/* ---- The cause ---- */

/* Whether something other than the runtime called abort(). */
static bool was_aborted_natively(const struct inquest *inquest)
{
    const struct clrpeek_thread *thread = inquest->thread;
    for (size_t i = inquest->death->fault_index;
         i + 1 < thread->frame_count && !has_method(thread->frames[i]); i++) {
        if (thread->frames[i]->method && strcmp(thread->frames[i]->method, "abort") == 0)
            return !(thread->frames[i + 1]->flags & CLRPEEK_FRAME_IN_RUNTIME);
    }
    return false;
}

static enum clrpeek_death_cause find_cause(struct inquest *inquest)
{
    struct clrpeek_death *death = inquest->death;
    const struct clrpeek_thread *thread = inquest->thread;
    const struct clrpeek_frame *fault = thread->frames[death->fault_index];
    cp_roles roles = cp_roles_of_thread(&inquest->roles, thread, NULL);
    if (has_overflowed(inquest))
        return CLRPEEK_DEATH_STACK_OVERFLOW;
    if (cp_has_role(roles, CP_METHOD_FAIL_FAST)) {
        take_fail_fast_message(inquest);
        return CLRPEEK_DEATH_FAIL_FAST;
    }
    if (is_fault(death->signal) && (fault->kind == CLRPEEK_FRAME_NATIVE || !thread->exception))
        return CLRPEEK_DEATH_FAULT;
    if (death->signal == SIGABRT &&
        (take_words_of_libc(inquest) || search_top(inquest, take_words_at) ||
         was_aborted_natively(inquest)))
        return CLRPEEK_DEATH_ABORT;
    if (!thread->exception)
        return death->signal == SIGABRT ? CLRPEEK_DEATH_ABORT : CLRPEEK_DEATH_SIGNAL;
    /* Another signal came from outside, while the exception was being handled. */
    if (death->signal != SIGABRT && !is_fault(death->signal))
        return CLRPEEK_DEATH_SIGNAL;
    read_throws(inquest);
    death->escape = name_escape(inquest, roles);
    if (!cp_classlib_names_type(cp_classlib_of(inquest->runtime), CP_TYPE_OUT_OF_MEMORY,
                                thread->exception->type))
        return CLRPEEK_DEATH_EXCEPTION;
    return cp_has_role(roles, CP_METHOD_STARTS_THREAD) ? CLRPEEK_DEATH_NO_THREAD
                                                       : CLRPEEK_DEATH_OUT_OF_MEMORY;
}

const struct clrpeek_death *cp_death_explain(struct cp_runtime *runtime,
                                             const struct clrpeek_activity *thread,
                                             const struct clrpeek_crash *crash)
{
    const struct cp_os_thread *os = cp_snapshot_find_thread(runtime->snapshot, thread->thread->tid);
    struct clrpeek_death *death = cp_arena_new(runtime->arena, struct clrpeek_death, 1);
    if (!death || !os || !thread->thread->frame_count)
        return NULL;
    /* Most of what is read here is a guess. */
    CP_IGNORE_HOLES();
    const struct cp_vital_ops *ops = runtime->backend->vitals;
    struct inquest inquest = {
        runtime, ops, thread, thread->thread, ops->stacks_of(runtime, os), {.runtime = runtime},
        death};
    *death = (struct clrpeek_death){.signal = crash->signal,
                                    .has_address = crash->has_address,
                                    .address = crash->address,
                                    .stack_size = cp_range_size(inquest.stacks.own)};
    find_first_signal(&inquest);
    death->cause = find_cause(&inquest);
    cp_role_cache_deinit(&inquest.roles);
    return death;
}
