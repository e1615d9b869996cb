#include "library/threads.h"

#include <pthread.h>
#include <stdio.h>

enum {
    /* In InternalThread.flags: shutdown neither aborts the thread nor waits for it to end. */
    THREAD_DONT_MANAGE = 1,
    /* A scope's id starts with its thread's number, so another thread's scope is not mistaken. */
    SCOPE_COUNTER_BITS = 40,
};

__thread struct cp_thread *cp_thread;

/* Mono is never called under the lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t cleaned = PTHREAD_COND_INITIALIZER;
static struct cp_thread *threads;
static uint64_t threads_made;
static pthread_key_t exit_key;
static int exit_key_error;

int cp_check_signals(struct clrpeek_error *error)
{
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    char list[sizeof(" 64") * NSIG] = "";
    char *end = list;
    for (int number = 1; number < NSIG; number++) {
        if (sigismember(&cp_embed.suspend_signals, number) == 1 && sigismember(&blocked, number))
            end += snprintf(end, sizeof(" 64"), " %d", number);
    }
    if (end == list)
        return CLRPEEK_OK;
    return cp_fail(error, CLRPEEK_EMBED_SIGNALS_BLOCKED,
                   "this thread blocks the signals with which Mono suspends threads, so a "
                   "collection would hang; unblock%s",
                   list);
}

int cp_fail_on_fiber(struct clrpeek_error *error)
{
    return cp_fail(error, CLRPEEK_EMBED_FIBER,
                   "the caller is on a fiber or a signal stack, and Mono can collect only on the "
                   "thread's own stack");
}

int cp_require_scope(struct clrpeek_error *error)
{
    if (!cp_thread || !cp_thread->scopes.count)
        return cp_fail(error, CLRPEEK_EMBED_NO_SCOPE, "this thread has not entered a scope");
    return cp_on_own_stack(cp_thread) ? CLRPEEK_OK : cp_fail_on_fiber(error);
}

static void free_local(struct cp_local local)
{
    clrpeek_handle_unref(local.handle, NULL);
    free(local.memory);
}

int cp_local_add(struct cp_local local, struct clrpeek_error *error)
{
    if (cp_vector_push(&cp_thread->locals, local))
        return CLRPEEK_OK;
    free_local(local);
    return cp_fail_no_memory(error);
}

void cp_locals_free(struct cp_thread *thread, size_t first)
{
    while (thread->locals.count > first)
        free_local(thread->locals.items[--thread->locals.count]);
}

static bool find_own_stack(struct cp_range *stack)
{
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes))
        return false;
    void *start;
    size_t size;
    pthread_attr_getstack(&attributes, &start, &size);
    pthread_attr_destroy(&attributes);
    *stack = (struct cp_range){(uintptr_t)start, (uintptr_t)start + size};
    return true;
}

int cp_thread_create(struct clrpeek_error *error)
{
    if (cp_embed.phase != CP_RUNNING)
        return cp_fail_not_running(error);
    struct cp_thread made = {.tid = gettid()};
    if (exit_key_error || !find_own_stack(&made.stack))
        return cp_fail(error, CLRPEEK_SYSTEM, "cannot get a thread key, or this thread's stack");
    if (!cp_on_own_stack(&made))
        return cp_fail_on_fiber(error);
    int status = cp_check_signals(error);
    if (status)
        return status;
    struct cp_thread *thread = malloc(sizeof(*thread));
    if (!thread || pthread_setspecific(exit_key, thread)) {
        free(thread);
        return cp_fail_no_memory(error);
    }

    pthread_mutex_lock(&lock);
    *thread = made;
    thread->last_id = ++threads_made << SCOPE_COUNTER_BITS;
    thread->next = threads;
    thread->link = &threads;
    if (threads)
        threads->link = &thread->next;
    threads = cp_thread = thread;
    pthread_mutex_unlock(&lock);
    return CLRPEEK_OK;
}

void cp_thread_adopt(struct cp_thread *thread)
{
    thread->is_adopted = true;
    thread->is_foreign = !pthread_equal(pthread_self(), cp_embed.main_thread) &&
                         mono_thread_is_foreign(mono_thread_current());
    if (!thread->is_foreign)
        return;
    MonoObject *object = mono_thread_internal_current();
    uintptr_t flags = 0;
    mono_field_get_value(object, cp_embed.thread_flags, &flags);
    flags |= THREAD_DONT_MANAGE;
    mono_field_set_value(object, cp_embed.thread_flags, &flags);
}

/* While Mono cleans up it still signals the threads that it knows, so they must stay alive. */
static void detach(struct cp_thread *thread)
{
    pthread_mutex_lock(&lock);
    while (cp_embed.phase == CP_CLEANING)
        pthread_cond_wait(&cleaned, &lock);
    bool is_running = cp_embed.phase != CP_ENDED;
    thread->is_busy = is_running;
    pthread_mutex_unlock(&lock);
    if (is_running && !mono_runtime_is_shutting_down())
        mono_thread_info_detach();
}

static void forget(void *record)
{
    struct cp_thread *thread = record;
    cp_locals_free(thread, 0);
    if (thread->is_foreign)
        detach(thread);
    pthread_mutex_lock(&lock);
    *thread->link = thread->next;
    if (thread->next)
        thread->next->link = thread->link;
    pthread_mutex_unlock(&lock);
    cp_vector_deinit(&thread->scopes);
    cp_vector_deinit(&thread->locals);
    free(thread);
    cp_thread = NULL;
}

/* Destructors run in the order in which their keys were made, and ours must precede Mono's. */
__attribute__((constructor)) static void make_exit_key(void)
{
    exit_key_error = pthread_key_create(&exit_key, forget);
}

int clrpeek_embed_detach(struct clrpeek_error *error)
{
    struct cp_thread *thread = cp_thread;
    if (!thread)
        return CLRPEEK_OK;
    if (thread->scopes.count)
        return cp_fail(error, CLRPEEK_EMBED_UNBALANCED, "leave all scopes before detaching");
    if (!thread->is_foreign)
        return cp_fail(error, CLRPEEK_INVALID, "the main thread and Mono's own cannot be detached");
    if (!cp_on_own_stack(thread))
        return cp_fail_on_fiber(error);
    if (mono_domain_get())
        return cp_fail(error, CLRPEEK_INVALID,
                       "the thread is called from managed code, or was attached by other means");
    if (cp_embed.keeps_threads)
        return cp_fail(error, CLRPEEK_UNSUPPORTED,
                       "this Mono's Boehm collector cannot forget a thread");
    pthread_setspecific(exit_key, NULL);
    forget(thread);
    return CLRPEEK_OK;
}

pid_t cp_threads_begin_cleaning(void)
{
    pthread_mutex_lock(&lock);
    const struct cp_thread *thread = threads;
    while (thread && !thread->is_busy)
        thread = thread->next;
    pid_t busy = thread ? thread->tid : 0;
    if (!busy)
        cp_embed.phase = CP_CLEANING;
    pthread_mutex_unlock(&lock);
    return busy;
}

void cp_threads_end_cleaning(void)
{
    pthread_mutex_lock(&lock);
    cp_embed.phase = CP_ENDED;
    pthread_cond_broadcast(&cleaned);
    pthread_mutex_unlock(&lock);
}
