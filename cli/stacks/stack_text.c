#include "stacks/stack_text.h"

#include <inttypes.h>
#include <string.h>

#include "common/support.h"
#include "common/terminal.h"
#include "records/records.h"

enum {
    LISTED_THREADS = 8, /* in a group's heading */
};

static void print_registers(struct cp_sink *out, const struct clrpeek_frame *frame)
{
    for (size_t i = 0; i < frame->register_count; i++) {
        const struct clrpeek_register *each = frame->registers[i];
        print_styled(out, STYLE_FAINT, "        %-3s %016" PRIx64, each->name, each->value);
        if (each->saved_at)
            print_styled(out, STYLE_FAINT, "  saved at 0x%" PRIx64, each->saved_at);
        cp_print(out, "\n");
    }
}

static void print_frame(struct cp_sink *out, const struct clrpeek_frame *frame, bool detailed)
{
    cp_print(out, "    ");
    print_frame_line(out, frame, detailed);
    print_variables(out, frame->variables, detailed);
    print_registers(out, frame);
}

/* Says where frames pass from one application domain to another. Most programs have only one. */
static void print_domain(struct cp_sink *out, const struct clrpeek_thread *thread, size_t index,
                         const char **current)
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
    print_styled(out, STYLE_FAINT, "  In domain \"%s\":", domain);
    cp_print(out, "\n");
}

/* Prints one line for the run of plumbing at `first`, and gives its length. */
static size_t fold_plumbing(struct cp_sink *out, const struct clrpeek_thread *thread, size_t first,
                            bool crashed)
{
    size_t end = first, native = 0;
    for (; end < thread->frame_count && clrpeek_frame_is_plumbing(thread->frames[end]); end++) {
        /* Where a crash happened is always shown. */
        if (crashed && (thread->frames[end]->flags & CLRPEEK_FRAME_INTERRUPTED))
            break;
        native += thread->frames[end]->kind != CLRPEEK_FRAME_RUNTIME;
    }
    if (native) {
        print_styled(out, STYLE_FAINT, "    ... %zu runtime frame%s", native, cp_plural(native));
        cp_print(out, "\n");
    }
    return end - first;
}

size_t fold_recursion(struct cp_sink *out, const struct clrpeek_frame *const *frames, size_t count,
                      size_t first)
{
    size_t period, repeats = clrpeek_frames_count_repeats(frames, count, first, &period);
    if (!repeats)
        return 0;
    if (period == 1)
        print_styled(out, STYLE_FAINT, "    ... that frame %zu more times", repeats);
    else
        print_styled(out, STYLE_FAINT, "    ... those %zu frames %zu more times", period, repeats);
    cp_print(out, "\n");
    return repeats * period;
}

static bool is_librarys(const struct clrpeek_frame *frame)
{
    bool is_users = frame->origin == CLRPEEK_ORIGIN_USER ||
                    (frame->kind == CLRPEEK_FRAME_NATIVE && frame->file);
    return !is_users && !(frame->flags & CLRPEEK_FRAME_AFTER_GAP);
}

size_t count_library_frames(const struct clrpeek_frame *const *frames, size_t count, size_t first)
{
    enum {
        WORTH_FOLDING = 3
    };
    bool has_method = false;
    for (size_t i = 0; i < first && !has_method; i++)
        has_method = frames[i]->kind == CLRPEEK_FRAME_MANAGED;
    size_t end = first;
    while (end < count && is_librarys(frames[end]) &&
           (has_method || frames[end]->kind != CLRPEEK_FRAME_MANAGED))
        end++;
    bool is_called_by_user = end < count && end > first && !is_librarys(frames[end]);
    size_t length = end - first - is_called_by_user;
    return length >= WORTH_FOLDING && (has_method || end < count) ? length : 0;
}

size_t fold_libraries(struct cp_sink *out, const struct clrpeek_frame *const *frames, size_t count,
                      size_t first)
{
    size_t length = count_library_frames(frames, count, first);
    if (length) {
        print_styled(out, STYLE_FAINT, "    ... %zu library frames", length);
        cp_print(out, "\n");
    }
    return length;
}

static void print_frames(struct cp_sink *out, const struct clrpeek_thread *thread, unsigned flags,
                         bool crashed)
{
    bool all_frames = flags & STACKS_ALL_FRAMES;
    const char *domain = NULL;
    for (size_t i = 0; i < thread->frame_count;) {
        print_domain(out, thread, i, &domain);
        if (thread->frames[i]->flags & CLRPEEK_FRAME_AFTER_GAP) {
            print_styled(out, STYLE_ALERT, "    ... frames are missing here");
            cp_print(out, "\n");
        }
        size_t folded =
            all_frames ? 0 : fold_recursion(out, thread->frames, thread->frame_count, i);
        if (!folded && (flags & STACKS_FOLD_LIBRARIES) && !crashed)
            folded = fold_libraries(out, thread->frames, thread->frame_count, i);
        if (!folded && !all_frames)
            folded = fold_plumbing(out, thread, i, crashed);
        if (!folded)
            print_frame(out, thread->frames[i], all_frames);
        i += folded ? folded : 1;
    }
    if (thread->problem) {
        print_styled(out, STYLE_ALERT, "    Partial stack: %s", thread->problem);
        cp_print(out, "\n");
    }
}

static void print_exceptions(struct cp_sink *out, const struct clrpeek_exception *exception,
                             bool with_messages)
{
    for (const char *label = "Exception"; exception; exception = exception->inner) {
        print_styled(out, STYLE_ALERT, "  %s: %s", label,
                     exception->type ? exception->type : "<unknown type>");
        if (with_messages && exception->message)
            cp_print(out, ": %s", exception->message);
        cp_print(out, "\n");
        label = "Caused by";
    }
}

void print_thread_identity(struct cp_sink *out, const struct clrpeek_thread *thread,
                           enum style style)
{
    print_styled(out, style, "%d", thread->tid);
    if (thread->name)
        print_styled(out, style, " \"%s\"", thread->name);
    if (thread->namespace_tid)
        print_styled(out, STYLE_FAINT, " (%d inside)", thread->namespace_tid);
}

static void print_heading(struct cp_sink *out, const struct clrpeek_stack_group *group,
                          bool crashed)
{
    const struct clrpeek_thread *first = group->threads[0];
    if (group->thread_count == 1) {
        print_styled(out, STYLE_HEADING, "Thread ");
        print_thread_identity(out, first, STYLE_HEADING);
        if (first->managed_id)
            print_styled(out, STYLE_FAINT, " (managed id %" PRIu32 ")", first->managed_id);
        if (crashed)
            print_styled(out, STYLE_ALERT, " crashed");
    } else {
        print_styled(out, STYLE_HEADING, "%zu threads", group->thread_count);
        for (size_t i = 0; i < group->thread_count && i < LISTED_THREADS; i++) {
            cp_print(out, "%s", i ? ", " : ": ");
            print_thread_identity(out, group->threads[i], STYLE_PLAIN);
        }
        if (group->thread_count > LISTED_THREADS)
            cp_print(out, " and %zu more", group->thread_count - LISTED_THREADS);
    }
    cp_print(out, "\n");
}

void stack_group_print(struct cp_sink *out, const struct clrpeek_stack_group *group, unsigned flags,
                       const struct clrpeek_crash *crash)
{
    const struct clrpeek_thread *thread = group->threads[0];
    bool crashed = crash && thread->tid == crash->tid;
    cp_print(out, "\n");
    print_heading(out, group, crashed);
    print_exceptions(out, thread->exception, !(flags & STACKS_NO_MESSAGES));
    print_frames(out, thread, flags, crashed);
}

void stacks_print(struct cp_sink *out, const struct clrpeek_stacks *stacks, unsigned flags,
                  const struct clrpeek_crash *crash)
{
    for (size_t i = 0; i < stacks->group_count; i++)
        stack_group_print(out, stacks->groups[i], flags, crash);
    for (size_t i = 0; !stacks->groups && i < stacks->thread_count; i++)
        stack_group_print(out, &(struct clrpeek_stack_group){&stacks->threads[i], 1}, flags, crash);
}
