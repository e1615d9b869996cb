/* Who waits for whom. Part of <clrpeek/clrpeek.h>. */
#ifndef CLRPEEK_THREADS_H
#define CLRPEEK_THREADS_H

#include <clrpeek/stacks.h>

#ifdef __cplusplus
extern "C" {
#endif

enum clrpeek_thread_state {
    CLRPEEK_THREAD_UNKNOWN = 0,
    CLRPEEK_THREAD_RUNNING = 1,
    CLRPEEK_THREAD_BLOCKED = 2, /* on a lock, or on a static constructor */
    CLRPEEK_THREAD_WAITING = 3, /* for a thread, a task or a signal */
    CLRPEEK_THREAD_SLEEPING = 4,
    CLRPEEK_THREAD_NATIVE = 5,    /* asleep in a system call, such as a read */
    CLRPEEK_THREAD_IDLE = 6,      /* one of the runtime's own, with nothing to do */
    CLRPEEK_THREAD_SUSPENDED = 7, /* by the runtime, for a collection or a debugger */
};

enum clrpeek_wait_kind {
    CLRPEEK_WAIT_MONITOR = 0, /* the lock statement */
    CLRPEEK_WAIT_LOCK = 1,    /* System.Threading.Lock */
    CLRPEEK_WAIT_READ_LOCK = 2,
    CLRPEEK_WAIT_UPGRADEABLE_LOCK = 3,
    CLRPEEK_WAIT_WRITE_LOCK = 4,
    CLRPEEK_WAIT_STATIC_CONSTRUCTOR = 5,
    CLRPEEK_WAIT_MUTEX = 6,
    CLRPEEK_WAIT_THREAD = 7,
    CLRPEEK_WAIT_TASK = 8,

    /* These have no owner, except for the mutexes among several handles. */
    CLRPEEK_WAIT_PULSE = 9, /* Monitor.Wait */
    CLRPEEK_WAIT_SEMAPHORE = 10,
    CLRPEEK_WAIT_EVENT = 11,
    CLRPEEK_WAIT_HANDLE = 12, /* several wait handles, or one of unknown type */

    /* A cancellation token's callback, whose registration is being disposed. It has an owner. */
    CLRPEEK_WAIT_CALLBACK = 13,
};

/* With neither of the first two, it is not known whether the wait would end by itself. */
enum clrpeek_wait_flags {
    CLRPEEK_WAIT_TIMED = 1 << 0,
    CLRPEEK_WAIT_ENDLESS = 1 << 1,
    CLRPEEK_WAIT_OWNER_UNKNOWN = 1 << 2,
    CLRPEEK_WAIT_OWNER_GONE = 1 << 3, /* a thread ended without releasing the lock */
    CLRPEEK_WAIT_RELEASED =
        1 << 4, /* what it waits for is free or has ended, so it is about to wake */
    /* A task runs on one of its owners, not on all. A lock may have been left behind by an ended
     * thread whose id its owner now has. */
    CLRPEEK_WAIT_OWNER_UNCERTAIN = 1 << 5,
    /* A cancellation token can end it. This is looked for only where waits form a cycle. */
    CLRPEEK_WAIT_CANCELLABLE = 1 << 6,
    CLRPEEK_WAIT_ALL_TASKS = 1 << 7, /* Task.WaitAll; the object is a list of them */
    /* It may end without some of its owners, through WhenAny, WaitAny or WaitAsync. */
    CLRPEEK_WAIT_ANY = 1 << 8,
    /* The thread has been woken, as by Thread.Interrupt, and has yet to run. This is looked for
     * only where waits form a cycle. */
    CLRPEEK_WAIT_WOKEN = 1 << 9,
};

struct clrpeek_activity;

struct clrpeek_wait {
    uint32_t kind;      /* enum clrpeek_wait_kind */
    uint32_t flags;     /* enum clrpeek_wait_flags */
    uint64_t object;    /* 0 if unknown, and for a static constructor */
    const char *type;   /* of the object, or that is being initialised */
    const char *field;  /* one that refers to the object, such as `Shop.Stock.gate` */
    const char *method; /* what a task runs */
    /* For a task: the type of the waiting thread's SynchronizationContext, if it has one. */
    const char *context;

    /* Without CLRPEEK_WAIT_ANY, the wait lasts until each of these lets go, ends, or finishes the
     * task. */
    const struct clrpeek_activity *const *owners;
    size_t owner_count;
    /* An earlier thread whose wait has this very list of owners, or NULL. With many threads on both
     * sides of one lock, going through each thread's list would take quadratic time. */
    const struct clrpeek_activity *same_owners_as;
};

enum clrpeek_activity_flags {
    CLRPEEK_ACTIVITY_POOL_WORKER = 1 << 0,
    CLRPEEK_ACTIVITY_DEADLOCKED = 1 << 1,
    CLRPEEK_ACTIVITY_BEHIND_DEADLOCK = 1 << 2, /* in no cycle, but waits for a thread that is */
    CLRPEEK_ACTIVITY_POSSIBLY_DEADLOCKED = 1 << 3,
    CLRPEEK_ACTIVITY_FOREGROUND = 1 << 4,    /* the process does not exit while it lives */
    CLRPEEK_ACTIVITY_MAIN = 1 << 5,          /* the process's first thread */
    CLRPEEK_ACTIVITY_MAIN_RETURNED = 1 << 6, /* and it has nothing left to do but to exit */

    /* What its frames show it to be in the middle of. */
    CLRPEEK_ACTIVITY_IN_FINALIZER = 1 << 7,
    CLRPEEK_ACTIVITY_IN_EXIT_HANDLER = 1 << 8,
    CLRPEEK_ACTIVITY_IN_PARALLEL_LOOP = 1 << 9,
    CLRPEEK_ACTIVITY_IN_REGEX = 1 << 10,
    CLRPEEK_ACTIVITY_IN_HASH_TABLE = 1 << 11,
    CLRPEEK_ACTIVITY_IN_SPIN_WAIT = 1 << 12,
    CLRPEEK_ACTIVITY_AWAITS_FINALIZERS = 1 << 13,
    CLRPEEK_ACTIVITY_AT_SPIN_LOCK = 1 << 14, /* whether or not its holder is known */
};

/* What the system call in which a thread sleeps is for. */
enum clrpeek_io {
    CLRPEEK_IO_NONE = 0,
    CLRPEEK_IO_READ = 1,
    CLRPEEK_IO_WRITE = 2,
    CLRPEEK_IO_ACCEPT = 3,
    CLRPEEK_IO_CONNECT = 4,
    CLRPEEK_IO_LOCK = 5, /* on a file */
    CLRPEEK_IO_SYNC = 6,
    CLRPEEK_IO_OPEN = 7,
    CLRPEEK_IO_CHILD = 8,
};

/* What one thread is doing. */
struct clrpeek_activity {
    const struct clrpeek_thread *thread;
    uint32_t state; /* enum clrpeek_thread_state */
    uint32_t flags; /* enum clrpeek_activity_flags */
    /* The innermost frame of the program's own code, or else the most telling one. May be NULL. */
    const struct clrpeek_frame *frame;
    const struct clrpeek_frame *call; /* the library method or function that it is in, or NULL */
    const struct clrpeek_wait *wait;  /* NULL unless it is blocked or waiting */
    uint32_t io;                      /* enum clrpeek_io */
    int32_t io_subject; /* the descriptor, or the id of the child; -1 if there is no one such */
};

enum clrpeek_deadlock_verdict {
    CLRPEEK_DEADLOCK_NONE = 0,
    /* A cycle in which no wait is known to end by itself, but one may. The answer is partial. */
    CLRPEEK_DEADLOCK_POSSIBLE = 1,
    CLRPEEK_DEADLOCK_CERTAIN = 2,
};

/* Threads that wait for one another. Each waits for the next and the last for
 * the first, unless a lock with several readers ties several cycles together. */
struct clrpeek_deadlock {
    const struct clrpeek_activity *const *threads;
    size_t thread_count;
};

struct clrpeek_thread_pool {
    uint64_t queued_count; /* work items that no worker has taken yet */
    uint32_t has_queued;
    uint32_t worker_count;
    uint32_t idle_count, running_count;
    uint32_t blocked_count; /* in any kind of wait within a work item */
    uint32_t is_starved;
};

enum clrpeek_hazard_kind {
    CLRPEEK_HAZARD_STARVATION = 0,
    CLRPEEK_HAZARD_ABANDONED_LOCK = 1,
    CLRPEEK_HAZARD_SYNC_OVER_ASYNC = 2,

    /* These stall Mono's collector. */
    CLRPEEK_HAZARD_BLOCKED_WHILE_ATTACHED = 3,
    CLRPEEK_HAZARD_SIGNALS_BLOCKED = 4,
    CLRPEEK_HAZARD_FOREIGN_STACK = 5,
    CLRPEEK_HAZARD_THREAD_GONE = 6,
};

/* A cause of hangs other than a cycle. */
struct clrpeek_hazard {
    uint32_t kind;                         /* enum clrpeek_hazard_kind */
    uint32_t is_hang;                      /* it holds up a thread or a collection for good, now */
    const struct clrpeek_activity *thread; /* NULL if it is about no living thread */
    const char *description, *fix;         /* whole sentences */
};

/* Threads that are in one state at one place, and wait for the same or each for its own like. */
struct clrpeek_activity_group {
    const struct clrpeek_activity *const *threads; /* by tid */
    size_t thread_count;
};

struct clrpeek_threads {
    const struct clrpeek_stacks *stacks;
    const struct clrpeek_activity *const *threads; /* in the order of `stacks` */
    size_t thread_count;
    const struct clrpeek_deadlock *const *deadlocks;
    size_t deadlock_count;
    const struct clrpeek_hazard *const *hazards;
    size_t hazard_count;
    const struct clrpeek_thread_pool *pool; /* NULL if it has no workers */
    /* Cycles with no timed wait, in which some wait is not known to be endless, may be ended by a
     * token, an interrupt or another branch, or is for a task whose thread is uncertain. They are
     * not among `deadlocks`, which are certain. */
    const struct clrpeek_deadlock *const *possible_deadlocks;
    size_t possible_deadlock_count;
    /* Of the threads that are in no cycle. The blocked come first, and the idle last. */
    const struct clrpeek_activity_group *const *groups;
    size_t group_count;
};

enum clrpeek_threads_flags {
    /* Resume the target as soon as its locks are read, and look up names and lines afterwards. */
    CLRPEEK_THREADS_RESUME = 1 << 0,
};

struct clrpeek_threads_options {
    size_t size;
    uint64_t flags; /* enum clrpeek_threads_flags */
};

/* Needs a core, or a snapshot that still holds its target. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_threads_explain(struct clrpeek_snapshot *snapshot,
                        const struct clrpeek_threads_options *options,
                        const struct clrpeek_threads **threads, struct clrpeek_error *error);

#ifdef __cplusplus
}
#endif

#endif
