/* What only the runtime knows of locks and waits. These calls need a frozen snapshot. */
#pragma once

#include <clrpeek/threads.h>

#include "runtime/futex.h"
#include "runtime/roots.h"

/* The thread that has a lock. Zeroed, its holder is unknown. */
struct cp_holder {
    uint32_t managed_id;
    bool is_gone; /* the runtime no longer lists it */
    bool is_free;
};

/* What is behind a wait handle. */
struct cp_waitable {
    enum clrpeek_wait_kind
        kind; /* a mutex, a semaphore or an event; CLRPEEK_WAIT_HANDLE if unknown */
    uint64_t id;
    struct cp_holder holder; /* of a mutex */
    uint32_t places;         /* the most that a semaphore can count; 0 if unknown */
};

enum {
    CP_WAITABLE_MAX = 64 /* that one call can wait for, in every runtime */
};

struct cp_handle_wait {
    bool needs_all;
    size_t count;
    struct cp_waitable waitables[CP_WAITABLE_MAX];
};

/* Where a thread has got to in native code. */
struct cp_native_state {
    const struct cp_os_thread *thread;
    struct cp_registers registers; /* from before any signal handler that is running */
    struct cp_futex_wait futex;
    bool is_asleep;          /* in a system call */
    bool is_in_handler;      /* of a signal */
    bool is_in_foreign_code; /* native code that the runtime's own did not call */
    bool may_be_in_host; /* in no method, within a program that has the runtime linked into it */
};

enum cp_thread_mode {
    CP_MODE_ORDINARY,
    CP_MODE_WAITING, /* in a wait that the program asked for, not one of the runtime's own */
    CP_MODE_SUSPENDED,
};

/* What every managed wait comes down to. */
enum cp_primitive {
    CP_PRIMITIVE_MONITOR, /* entering that of an object */
    CP_PRIMITIVE_PULSE,   /* on an object */
    CP_PRIMITIVE_HANDLE,  /* the number in a SafeWaitHandle */
    CP_PRIMITIVE_THREAD,  /* the end of a System.Threading.Thread */
};

/* `thread` may be NULL. The record lasts only for the call, and its strings for the snapshot. */
typedef cp_status cp_hazard_visitor(void *context, const struct cp_os_thread *thread,
                                    const struct clrpeek_hazard *hazard);

/* False ends the listing. */
typedef bool cp_monitor_visitor(void *context, uint64_t object, uint64_t lock);

struct cp_wait_ops {
    bool reuses_managed_ids; /* those of threads that have ended */

    /* The part of `describe_thread` that cannot wait until the target has resumed: the managed id,
     * and the name if only that marks the pool's workers. */
    void (*identify)(struct cp_runtime *runtime, const struct cp_os_thread *thread,
                     struct clrpeek_thread *record);

    enum cp_thread_mode (*mode)(struct cp_runtime *runtime, const struct cp_os_thread *thread);

    /* May be NULL where `sleeps_on` tells. Whether the thread's futex is that of the program's
     * wait, and not a lock that the runtime takes on the way. */
    bool (*is_in_own_wait)(struct cp_runtime *runtime, const struct cp_native_state *native);

    /* Damage is noted as a gap. */
    struct cp_holder (*monitor_holder)(struct cp_runtime *runtime, uint64_t object);

    /* May be NULL where `sleeps_on` tells. Whether a thread in Monitor.Wait has been woken, and now
     * waits to enter the object's monitor again. */
    bool (*reenters)(struct cp_runtime *runtime, const struct cp_os_thread *thread,
                     uint64_t object);

    /* Where monitors are managed code, a System.Threading.Lock is made for each that is contended.
     * The first gives that of an object, or 0. The second visits them all, and notes damage as a
     * gap. Both may be NULL. */
    uint64_t (*lock_of_monitor)(struct cp_runtime *runtime, uint64_t object);
    void (*list_monitors)(struct cp_runtime *runtime, cp_monitor_visitor *visit, void *context);

    /* A back end has one of these two. The first reads the engine's record of a thread's wait, and
     * is false if there is none. The second takes the number in a SafeWaitHandle. */
    bool (*read_handle_wait)(struct cp_runtime *runtime, const struct cp_native_state *native,
                             struct cp_handle_wait *wait);
    struct cp_waitable (*waitable_of)(struct cp_runtime *runtime, uint64_t handle);

    /* Whether the thread waits for another to finish a static constructor. `*type` may be NULL. */
    bool (*awaits_initializer)(struct cp_runtime *runtime, const struct cp_native_state *native,
                               struct cp_holder *holder, const char **type);

    /* Where stack roots are conservative, this tells the object of a wait from the stale ones
     * around it. It is NULL where they are exact. */
    bool (*sleeps_on)(struct cp_runtime *runtime, const struct cp_native_state *native,
                      enum cp_primitive primitive, uint64_t subject);

    /* Where they are exact: `thread_roots` without the thread statics, which are slow to list. */
    cp_status (*stack_roots)(struct cp_runtime *runtime, const struct cp_os_thread *thread,
                             cp_root_visitor *visit, void *context, struct clrpeek_error *error);

    /* May be NULL. Visits what stalls the collector. `natives` has one entry for each of the
     * snapshot's threads. It fails only if the visitor does, or memory runs out. */
    cp_status (*audit)(struct cp_runtime *runtime, const struct cp_native_state *natives,
                       cp_hazard_visitor *visit, void *context);
};
