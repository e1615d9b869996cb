/* What only the runtime knows of locks and waits. These calls need a frozen snapshot. */
#pragma once

#include <clrpeek/threads.h>

#include "runtime/backend.h"

/* The thread that has a lock. Zeroed, the lock is free or its holder is unknown. */
struct cp_holder {
    uint32_t managed_id;
    bool is_gone; /* the runtime no longer lists it */
};

/* Where a thread has got to in native code. */
struct cp_sleeper {
    const struct cp_os_thread *thread;
    struct cp_registers registers; /* from before any signal handler that is running */
    bool is_asleep;                /* in a system call */
    bool is_in_handler;            /* of a signal */
    bool is_in_foreign_code;       /* native code that the runtime's own did not call */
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

struct cp_wait_ops {
    /* The part of `describe_thread` that cannot wait until the target has resumed: the managed id,
     * and the name if only that marks the pool's workers. */
    void (*identify)(struct cp_runtime *runtime, const struct cp_os_thread *thread,
                     struct clrpeek_thread *record);

    enum cp_thread_mode (*mode)(struct cp_runtime *runtime, const struct cp_os_thread *thread);

    /* Damage is noted as a gap. */
    struct cp_holder (*monitor_holder)(struct cp_runtime *runtime, uint64_t object);

    /* May be NULL where `sleeps_on` tells. Whether a thread in Monitor.Wait has been woken, and now
     * waits to enter the object's monitor again. */
    bool (*reenters)(struct cp_runtime *runtime, const struct cp_os_thread *thread,
                     uint64_t object);

    /* Of the Mutex that a thread waits for. `handle` is the number in its SafeWaitHandle. Where
     * roots are exact, it may be asked of any kind of handle. */
    struct cp_holder (*mutex_holder)(struct cp_runtime *runtime, const struct cp_sleeper *sleeper,
                                     uint64_t handle);

    /* Whether the thread waits for another to finish a static constructor. `*type` may be NULL. */
    bool (*awaits_initializer)(struct cp_runtime *runtime, const struct cp_sleeper *sleeper,
                               struct cp_holder *holder, const char **type);

    /* Where stack roots are conservative, this tells the object of a wait from the stale ones
     * around it. It is NULL where they are exact. */
    bool (*sleeps_on)(struct cp_runtime *runtime, const struct cp_sleeper *sleeper,
                      enum cp_primitive primitive, uint64_t subject);

    /* May be NULL. Visits what stalls the collector. `sleepers` has one entry for each of the
     * snapshot's threads. It fails only if the visitor does, or memory runs out. */
    cp_status (*audit)(struct cp_runtime *runtime, const struct cp_sleeper *sleepers,
                       cp_hazard_visitor *visit, void *context);
};
