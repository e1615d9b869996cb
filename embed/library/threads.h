/* The threads that have entered a scope, from their first entry to their exit. */
#pragma once

#include "library/runtime.h"

/* For functions that give Mono a local's address as a place on the stack, which it is not when
 * AddressSanitizer looks for uses after return. */
#define CP_ON_REAL_STACK __attribute__((no_sanitize("address")))

struct cp_scope {
    clrpeek_scope id;
    MonoDomain *previous_domain;
    void *cookie;
    size_t first_local;
};

/* What a scope frees when it ends. */
struct cp_local {
    clrpeek_handle handle;
    void *memory;
};

struct cp_thread {
    atomic_bool is_busy; /* in a scope, or detaching: shutdown waits for it */
    bool is_adopted;
    bool is_foreign; /* neither the main thread nor one of Mono's */
    pid_t tid;
    struct cp_range stack;
    clrpeek_scope last_id;
    CP_VECTOR(struct cp_scope) scopes;
    CP_VECTOR(struct cp_local) locals;
    struct cp_thread *next, **link;
};

/* NULL before the first entry. */
extern __thread struct cp_thread *cp_thread __attribute__((tls_model("initial-exec")));

/* Makes cp_thread, if this thread may enter. */
CP_CHECKED int cp_thread_create(struct clrpeek_error *error);

/* Completes the first entry, once the thread is attached. */
void cp_thread_adopt(struct cp_thread *thread);

CP_CHECKED int cp_check_signals(struct clrpeek_error *error);
int cp_fail_on_fiber(struct clrpeek_error *error);

static inline bool cp_on_own_stack(const struct cp_thread *thread)
{
    return cp_range_contains(thread->stack, (uintptr_t)__builtin_frame_address(0));
}

CP_CHECKED int cp_require_scope(struct clrpeek_error *error);

/* Hands a handle or memory to the innermost scope. On failure it is freed at once. */
CP_CHECKED int cp_local_add(struct cp_local local, struct clrpeek_error *error);
void cp_locals_free(struct cp_thread *thread, size_t first);

/* Moves on to CP_CLEANING and gives 0, or gives a busy thread's id. */
pid_t cp_threads_begin_cleaning(void);
void cp_threads_end_cleaning(void);
