#include "stacks/stack_text.h"

#include <inttypes.h>
#include <string.h>

#include "common/support.h"
#include "common/terminal.h"
#include "heap/value_text.h"

enum {
    CYCLE_MAX = 32,     /* frames in one turn of a recursion */
    MIN_REPEATS = 4,    /* further turns, before they are folded */
    LISTED_THREADS = 8, /* in a group's heading */
};

static void print_native(const struct clrpeek_frame *frame)
{
    if (frame->flags & CLRPEEK_FRAME_SIGNAL)
        print_styled(STYLE_FAINT, "<signal handler called>");
    else if (frame->method)
        print_styled(STYLE_PLAIN, "%s", frame->method);
    else if (frame->module)
        print_styled(STYLE_FAINT, "%s+0x%" PRIx64, frame->module, frame->module_offset);
    else
        print_styled(STYLE_FAINT, "0x%" PRIx64, frame->pc);
    if (frame->method && frame->module && !frame->file)
        print_styled(STYLE_FAINT, "  in %s", frame->module);
}

static void print_managed(const struct clrpeek_frame *frame)
{
    const char *method = frame->actual_method ? frame->actual_method : frame->method;
    if (method)
        print_styled(frame->file ? STYLE_EMPHASIS : STYLE_PLAIN, "%s", method);
    else if (frame->module)
        print_styled(STYLE_PLAIN, "%s!0x%08" PRIx32, frame->module, frame->token);
    else
        print_styled(STYLE_PLAIN, "<managed code at 0x%" PRIx64 ">", frame->pc);
    if (frame->flags & CLRPEEK_FRAME_INLINED)
        print_styled(STYLE_FAINT, "  [inlined]");
    if (frame->flags & CLRPEEK_FRAME_FUNCLET)
        print_styled(STYLE_FAINT, "  [handler]");
    if (frame->kind == CLRPEEK_FRAME_INTERPRETED)
        print_styled(STYLE_FAINT, "  [interpreted]");
    if (frame->transition)
        print_styled(STYLE_FAINT, "  [%s]", frame->transition);
}

static void print_transition(const struct clrpeek_frame *frame)
{
    if (frame->method)
        print_styled(STYLE_PLAIN, "%s  ", frame->method);
    print_styled(STYLE_FAINT, "[%s]", frame->transition ? frame->transition : "runtime");
}

static void print_stub(const struct clrpeek_frame *frame)
{
    const char *name = frame->method ? frame->method : frame->transition;
    print_styled(STYLE_FAINT, "<stub%s%s>", name ? ": " : "", name ? name : "");
}

void print_frame_line(const struct clrpeek_frame *frame, bool detailed)
{
    if (detailed)
        print_styled(STYLE_FAINT, "sp %012" PRIx64 "  pc %012" PRIx64 "  ", frame->sp, frame->pc);

    if (frame->kind == CLRPEEK_FRAME_NATIVE)
        print_native(frame);
    else if (frame->kind == CLRPEEK_FRAME_RUNTIME)
        print_transition(frame);
    else if (frame->kind == CLRPEEK_FRAME_TRAMPOLINE)
        print_stub(frame);
    else if (frame->kind == CLRPEEK_FRAME_DEBUGGER_INVOKE)
        print_styled(STYLE_FAINT, "<called by a debugger>");
    else if (frame->kind == CLRPEEK_FRAME_INTERPRETER_TO_MANAGED)
        print_styled(STYLE_FAINT, "<called by the interpreter>");
    else
        print_managed(frame);

    if (detailed && frame->il_offset != CLRPEEK_NO_OFFSET)
        print_styled(STYLE_FAINT, "  IL_%04" PRIx32, frame->il_offset);
    if (frame->file) {
        fputs("  at ", stdout);
        print_styled(STYLE_LOCATION, "%s:%" PRIu32, frame->file, frame->line);
    }
    putchar('\n');
}

static void print_registers(const struct clrpeek_frame *frame)
{
    for (size_t i = 0; i < frame->register_count; i++) {
        const struct clrpeek_register *each = frame->registers[i];
        print_styled(STYLE_FAINT, "        %-3s %016" PRIx64, each->name, each->value);
        if (each->saved_at)
            print_styled(STYLE_FAINT, "  saved at 0x%" PRIx64, each->saved_at);
        putchar('\n');
    }
}

static void print_frame(const struct clrpeek_frame *frame, bool detailed)
{
    fputs("    ", stdout);
    print_frame_line(frame, detailed);
    print_variables(frame->variables, detailed);
    print_registers(frame);
}

/* Says where frames pass from one application domain to another. Most programs have only one. */
static void print_domain(const struct clrpeek_thread *thread, size_t index, const char **current)
{
    const char *domain = thread->frames[index]->domain;
    if (!domain || compare_optional(domain, *current) == 0)
        return;
    bool is_only = !*current;
    for (size_t i = index; is_only && i < thread->frame_count; i++)
        is_only = !thread->frames[i]->domain || strcmp(thread->frames[i]->domain, domain) == 0;
    *current = domain;
    if (is_only)
        return;
    print_styled(STYLE_FAINT, "  In domain \"%s\":", domain);
    putchar('\n');
}

/* The runtime, and the libraries that launch it, compile for it and collect for it. */
static bool is_runtime_library(const struct clrpeek_frame *frame)
{
    return (frame->flags & CLRPEEK_FRAME_IN_RUNTIME) ||
           (frame->module && (strncmp(frame->module, "libclr", strlen("libclr")) == 0 ||
                              strncmp(frame->module, "libhost", strlen("libhost")) == 0 ||
                              strncmp(frame->module, "ld-musl", strlen("ld-musl")) == 0 ||
                              strncmp(frame->module, "libc.so", strlen("libc.so")) == 0));
}

/* A method that Mono made to stand between two others. */
static bool is_wrapper(const struct clrpeek_frame *frame)
{
    return frame->transition &&
           (frame->kind == CLRPEEK_FRAME_MANAGED || frame->kind == CLRPEEK_FRAME_INTERPRETED);
}

static bool is_noise(const struct clrpeek_frame *frame)
{
    if ((frame->method && !is_wrapper(frame)) || (frame->flags & CLRPEEK_FRAME_AFTER_GAP))
        return false;
    return frame->kind == CLRPEEK_FRAME_RUNTIME || is_wrapper(frame) ||
           (frame->kind == CLRPEEK_FRAME_NATIVE && is_runtime_library(frame));
}

/* Prints one line for the run of noise at `first`, and gives its length. */
static size_t fold_noise(const struct clrpeek_thread *thread, size_t first, bool crashed)
{
    size_t end = first, native = 0;
    for (; end < thread->frame_count && is_noise(thread->frames[end]); end++) {
        /* Where a crash happened is never noise. */
        if (crashed && (thread->frames[end]->flags & CLRPEEK_FRAME_INTERRUPTED))
            break;
        native += thread->frames[end]->kind != CLRPEEK_FRAME_RUNTIME;
    }
    if (native) {
        print_styled(STYLE_FAINT, "    ... %zu runtime frame%s", native, plural(native));
        putchar('\n');
    }
    return end - first;
}

size_t fold_recursion(const struct clrpeek_frame *const *frames, size_t count, size_t first)
{
    for (size_t cycle = 1; cycle <= CYCLE_MAX && cycle <= first; cycle++) {
        size_t end = first;
        while (end < count && compare_frames(frames[end], frames[end - cycle]) == 0)
            end++;
        size_t repeats = (end - first) / cycle;
        if (repeats < MIN_REPEATS)
            continue;
        if (cycle == 1)
            print_styled(STYLE_FAINT, "    ... that frame %zu more times", repeats);
        else
            print_styled(STYLE_FAINT, "    ... those %zu frames %zu more times", cycle, repeats);
        putchar('\n');
        return repeats * cycle;
    }
    return 0;
}

static void print_frames(const struct clrpeek_thread *thread, bool all_frames, bool crashed)
{
    const char *domain = NULL;
    for (size_t i = 0; i < thread->frame_count;) {
        print_domain(thread, i, &domain);
        if (thread->frames[i]->flags & CLRPEEK_FRAME_AFTER_GAP) {
            print_styled(STYLE_ALERT, "    ... frames are missing here");
            putchar('\n');
        }
        size_t folded = all_frames ? 0 : fold_recursion(thread->frames, thread->frame_count, i);
        if (!folded && !all_frames)
            folded = fold_noise(thread, i, crashed);
        if (!folded)
            print_frame(thread->frames[i], all_frames);
        i += folded ? folded : 1;
    }
    if (thread->problem) {
        print_styled(STYLE_ALERT, "    Partial stack: %s", thread->problem);
        putchar('\n');
    }
}

static void print_exceptions(const struct clrpeek_exception *exception, bool with_messages)
{
    for (const char *label = "Exception"; exception; exception = exception->inner) {
        print_styled(STYLE_ALERT, "  %s: %s", label,
                     exception->type ? exception->type : "<unknown type>");
        if (with_messages && exception->message)
            print_styled(STYLE_PLAIN, ": %s", exception->message);
        putchar('\n');
        label = "Caused by";
    }
}

void print_thread_identity(const struct clrpeek_thread *thread, enum style style)
{
    print_styled(style, "%d", thread->tid);
    if (thread->name)
        print_styled(style, " \"%s\"", thread->name);
    if (thread->namespace_tid)
        print_styled(STYLE_FAINT, " (%d inside)", thread->namespace_tid);
}

static void print_heading(const struct stack_group *group, bool crashed)
{
    const struct clrpeek_thread *first = group->threads[0];
    if (group->count == 1) {
        print_styled(STYLE_HEADING, "Thread ");
        print_thread_identity(first, STYLE_HEADING);
        if (first->managed_id)
            print_styled(STYLE_FAINT, " (managed id %" PRIu32 ")", first->managed_id);
        if (crashed)
            print_styled(STYLE_ALERT, " crashed");
    } else {
        print_styled(STYLE_HEADING, "%zu threads", group->count);
        for (size_t i = 0; i < group->count && i < LISTED_THREADS; i++) {
            fputs(i ? ", " : ": ", stdout);
            print_thread_identity(group->threads[i], STYLE_PLAIN);
        }
        if (group->count > LISTED_THREADS)
            printf(" and %zu more", group->count - LISTED_THREADS);
    }
    putchar('\n');
}

void stacks_print(const struct stack_groups *groups, unsigned flags, int32_t crashed_tid)
{
    for (size_t i = 0; i < groups->count; i++) {
        const struct clrpeek_thread *thread = groups->groups[i].threads[0];
        bool crashed = crashed_tid && thread->tid == crashed_tid;
        putchar('\n');
        print_heading(&groups->groups[i], crashed);
        print_exceptions(thread->exception, !(flags & STACKS_NO_MESSAGES));
        print_frames(thread, flags & STACKS_ALL_FRAMES, crashed);
    }
}
