#include "library/threads.h"

/* Shutdown sets the phase and then reads the flags, so one of the two sees the other. */
static bool pass_gate(struct cp_thread *thread)
{
    thread->is_busy = true;
    if (cp_embed.phase == CP_RUNNING && !mono_runtime_is_shutting_down())
        return true;
    thread->is_busy = false;
    return false;
}

CP_ON_REAL_STACK int clrpeek_scope_enter(MonoDomain *domain, clrpeek_scope *scope,
                                         struct clrpeek_error *error)
{
    *scope = 0;
    int status = !cp_thread       ? cp_thread_create(error)
                 : cp_embed.debug ? cp_check_signals(error)
                                  : CLRPEEK_OK;
    if (status)
        return status;
    struct cp_thread *thread = cp_thread;
    size_t depth = thread->scopes.count;
    if (!cp_on_own_stack(thread))
        return cp_fail_on_fiber(error);
    if (!cp_vector_reserve(&thread->scopes, depth + 1))
        return cp_fail_no_memory(error);
    if (!depth && !pass_gate(thread))
        return cp_fail_not_running(error);

    /* Mono copies the stack below the slot, so it is kept in this small frame. */
    void *slot = NULL;
    MonoDomain *previous = mono_threads_attach_coop(domain ? domain : mono_domain_get(), &slot);
    *scope = ++thread->last_id;
    thread->scopes.items[thread->scopes.count++] =
        (struct cp_scope){*scope, previous, slot, thread->locals.count};
    if (!thread->is_adopted)
        cp_thread_adopt(thread);
    return CLRPEEK_OK;
}

CP_ON_REAL_STACK static void leave_innermost(struct cp_thread *thread)
{
    struct cp_scope scope = thread->scopes.items[thread->scopes.count - 1];
    if (thread->locals.count > scope.first_local)
        cp_locals_free(thread, scope.first_local);
    mono_threads_detach_coop(scope.previous_domain, &scope.cookie);
    if (--thread->scopes.count == 0)
        atomic_store_explicit(&thread->is_busy, false, memory_order_release);
}

/* 1 for the outermost scope; 0 if it is not open on this thread. */
static size_t depth_of(const struct cp_thread *thread, clrpeek_scope scope)
{
    size_t depth = thread ? thread->scopes.count : 0;
    while (depth && thread->scopes.items[depth - 1].id != scope)
        depth--;
    return depth;
}

int clrpeek_scope_leave(clrpeek_scope scope, struct clrpeek_error *error)
{
    struct cp_thread *thread = cp_thread;
    size_t depth = depth_of(thread, scope);
    if (!depth || depth != thread->scopes.count)
        return cp_fail(error, CLRPEEK_EMBED_UNBALANCED, "unbalanced leave: %s",
                       depth ? "a scope inside this one is still open"
                             : "the scope was already left, or never entered on this thread");
    if (!cp_on_own_stack(thread))
        return cp_fail_on_fiber(error);
    leave_innermost(thread);
    return CLRPEEK_OK;
}

void clrpeek_scope_cleanup(const clrpeek_scope *scope)
{
    struct cp_thread *thread = cp_thread;
    size_t depth = depth_of(thread, *scope);
    if (depth && depth != thread->scopes.count)
        cp_report("a scope was left open, and was closed with the one around it");
    while (depth && thread->scopes.count >= depth)
        leave_innermost(thread);
}

int clrpeek_scope_run(MonoDomain *domain, clrpeek_scope_function *function, void *context,
                      struct clrpeek_error *error)
{
    CLRPEEK_AUTO_SCOPE(scope);
    int status = clrpeek_scope_enter(domain, &scope, error);
    if (status)
        return status;
    status = function(context, error);
    int leaving = clrpeek_scope_leave(scope, error);
    return leaving ? leaving : status;
}
