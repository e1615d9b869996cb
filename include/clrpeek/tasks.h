/* What pending async methods are awaiting. Part of <clrpeek/clrpeek.h>. */
#ifndef CLRPEEK_TASKS_H
#define CLRPEEK_TASKS_H

#include <clrpeek/threads.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What holds up the innermost frame of a chain. */
enum clrpeek_await_kind {
    CLRPEEK_AWAIT_OTHER = 0, /* see its type */
    CLRPEEK_AWAIT_DELAY = 1,
    CLRPEEK_AWAIT_SEMAPHORE = 2,
    CLRPEEK_AWAIT_COMPLETION_SOURCE = 3, /* a task that other code must complete */
    CLRPEEK_AWAIT_CHANNEL = 4,
    CLRPEEK_AWAIT_SOCKET = 5,
    CLRPEEK_AWAIT_PIPE = 6,

    /* A task that runs a delegate. */
    CLRPEEK_AWAIT_RUNNING_WORK = 7,
    CLRPEEK_AWAIT_QUEUED_WORK = 8,
    CLRPEEK_AWAIT_UNSTARTED_WORK = 9,

    CLRPEEK_AWAIT_THREAD = 10,  /* its await is over, and no thread has resumed it yet */
    CLRPEEK_AWAIT_NOTHING = 11, /* a thread is running it */
    CLRPEEK_AWAIT_CYCLE = 12,   /* a later frame of the same chain */
};

enum clrpeek_chain_flags {
    /* Other paths lead from its outer frames to what they await, but were too many to list. */
    CLRPEEK_CHAIN_OMITS_BRANCHES = 1 << 0,
};

/* Logical stacks that read the same. Addresses are those of one of them. */
struct clrpeek_chain {
    uint64_t count;

    /* Innermost first. An async method is a managed frame, placed at its await. What joins two of
     * them is a runtime frame whose `transition` is such as "Task.WhenAll". None has a pc. */
    const struct clrpeek_frame *const *frames;
    const uint64_t *objects; /* for each frame, its task, or the object that holds its variables */
    size_t frame_count;

    uint32_t await_kind; /* enum clrpeek_await_kind */
    uint32_t padding;
    uint64_t awaited_object; /* or 0 */
    const char *awaited_type;
    const char *awaited_method; /* the delegate's */

    /* enum clrpeek_deadlock_verdict, for a chain that ends in a cycle. */
    uint32_t deadlock;
    uint32_t flags; /* enum clrpeek_chain_flags */
};

/* The pending calls at a line that is the innermost of the user's code in some chain. */
struct clrpeek_await_place {
    const struct clrpeek_frame *frame;
    uint64_t count;
};

struct clrpeek_chains {
    /* Deadlocks first, then those with a source line, then by count, largest first. */
    const struct clrpeek_chain *const *chains;
    size_t chain_count;
    uint64_t method_count; /* pending calls; one that several chains share counts once */
    const struct clrpeek_await_place *const *places; /* the most calls first */
    size_t place_count;
};

enum clrpeek_chains_flags {
    /* Resume the target as soon as its tasks are read, and group the chains afterwards. */
    CLRPEEK_CHAINS_RESUME = 1 << 0,
};

struct clrpeek_chains_options {
    size_t size;
    uint64_t flags; /* enum clrpeek_chains_flags */
};

/* Needs a core, or a snapshot that still holds its target; take it with
 * CLRPEEK_SNAPSHOT_AWAIT_HEAP. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_chains_find(struct clrpeek_snapshot *snapshot, const struct clrpeek_chains_options *options,
                    const struct clrpeek_chains **chains, struct clrpeek_error *error);

#ifdef __cplusplus
}
#endif

#endif
