#include "export/flame_folding.h"

#include <string.h>

#include "base/text.h"

#define NONE SIZE_MAX

/* Frames are numbered from the innermost. */
struct landmarks {
    size_t end;           /* the frames from here on only led up to a callback or a continuation */
    size_t last_users;    /* the innermost frame of the user's */
    size_t last_managed;  /* the innermost method */
    size_t last_library;  /* the innermost method outside the core library */
    size_t first_managed; /* the outermost method, of all */
    size_t service;       /* the outermost [GC] or [JIT] that is inside every method */
    size_t leaf;
};

static const struct clrpeek_function *function_at(const struct clrpeek_sampled_stack *stack,
                                                  size_t index)
{
    return stack->locations[index]->function;
}

static bool is_native(const struct clrpeek_function *function)
{
    return function->kind == CLRPEEK_FUNCTION_NATIVE || function->kind == CLRPEEK_FUNCTION_RUNTIME;
}

static bool has_name(const struct clrpeek_function *function)
{
    return *function->name != '[';
}

/* A library's inner functions have no names, and the one that was called stands for them. */
static size_t find_leaf(const struct clrpeek_sampled_stack *stack)
{
    size_t leaf = 0, last = stack->location_count - 1;
    if (leaf < last && function_at(stack, leaf)->kind == CLRPEEK_FUNCTION_KERNEL)
        leaf++;
    const struct clrpeek_function *function = function_at(stack, leaf);
    bool is_inner_part = leaf < last && function->kind == CLRPEEK_FUNCTION_NATIVE &&
                         !has_name(function) &&
                         function_at(stack, leaf + 1)->module == function->module;
    return is_inner_part ? leaf + 1 : leaf;
}

/* Code of the runtime's or the C library's that has no name says less than the method it serves. */
static bool is_nameless_helper(const struct clrpeek_function *function)
{
    bool is_in_libc = function->module && (cp_starts_with(function->module, "libc.so") ||
                                           cp_starts_with(function->module, "ld-musl"));
    return !has_name(function) && (function->kind == CLRPEEK_FUNCTION_RUNTIME || is_in_libc);
}

/* When a task ends, what awaited it goes on inside its frames, and so a caller lies under its
 * callee. Such a stack is taken to begin where the last piece of work was resumed. */
static struct landmarks find_landmarks(const struct clrpeek_sampled_stack *stack)
{
    struct landmarks marks = {stack->location_count, NONE, NONE, NONE, NONE, NONE,
                              find_leaf(stack)};
    for (size_t i = 0; i < stack->location_count; i++) {
        const struct clrpeek_function *function = function_at(stack, i);
        if (function->flags & CLRPEEK_FUNCTION_IS_SERVICE && marks.last_managed == NONE)
            marks.service = marks.leaf = i;
        if (function->kind != CLRPEEK_FUNCTION_MANAGED)
            continue;
        marks.first_managed = i;
        if (function->flags & CLRPEEK_FUNCTION_RESUMES && marks.last_managed != NONE)
            marks.end = cp_min(marks.end, i);
        if (i >= marks.end)
            continue;
        marks.last_managed = cp_min(marks.last_managed, i);
        if (!(function->flags & (CLRPEEK_FUNCTION_IN_CORE_LIBRARY | CLRPEEK_FUNCTION_IS_GENERATED)))
            marks.last_library = cp_min(marks.last_library, i);
        if (function->origin == CLRPEEK_ORIGIN_USER)
            marks.last_users = cp_min(marks.last_users, i);
    }
    if (marks.service == NONE && marks.last_managed != NONE &&
        is_nameless_helper(function_at(stack, marks.leaf)))
        marks.leaf = NONE;
    return marks;
}

/* `above` is the last method that is shown, or NULL. */
static bool shows_method(const struct landmarks *marks, size_t index,
                         const struct clrpeek_function *function,
                         const struct clrpeek_function *above)
{
    if (cp_may_be_users(function) || index == marks->last_managed)
        return true;
    if ((marks->last_users != NONE && index > marks->last_users) ||
        function->flags & CLRPEEK_FUNCTION_IS_GENERATED)
        return false;
    /* The core library calls other code only to start it, resume it or call it back. */
    if (function->flags & CLRPEEK_FUNCTION_IN_CORE_LIBRARY)
        return above && index < marks->last_library && above->module != function->module;
    return !above || above->module != function->module;
}

static bool shows_native(const struct landmarks *marks, size_t index,
                         const struct clrpeek_function *function)
{
    if (marks->service != NONE && (index < marks->last_managed || marks->last_managed == NONE))
        return false;
    /* Those outside every method only start the thread or the program. */
    bool is_start = marks->first_managed != NONE && index > marks->first_managed;
    return !is_start && function->kind == CLRPEEK_FUNCTION_NATIVE && has_name(function);
}

size_t cp_sampled_stack_fold(const struct clrpeek_sampled_stack *stack,
                             const struct clrpeek_location **shown)
{
    const struct landmarks marks = find_landmarks(stack);
    const struct clrpeek_function *above = NULL;
    size_t total = stack->location_count, count = 0;
    for (size_t i = total; i-- > 0;) {
        const struct clrpeek_function *function = function_at(stack, i);
        bool is_shown = i < marks.end || function->kind == CLRPEEK_FUNCTION_GAP;
        if (function->kind == CLRPEEK_FUNCTION_MANAGED) {
            is_shown = is_shown && shows_method(&marks, i, function, above);
            above = is_shown ? function : above;
        } else if (is_native(function)) {
            is_shown = is_shown && (i == marks.leaf || shows_native(&marks, i, function));
        }
        if (is_shown)
            shown[total - ++count] = stack->locations[i];
    }
    memmove(shown, shown + total - count, count * sizeof(*shown));
    return count;
}
