/* What the files of the profile of locks share: its threads, and one look at what they wait for. */
#pragma once

#include <clrpeek/threads.h>

#include "analysis/profile/meter.h"
#include "analysis/profile/side_runtime.h"
#include "target/dumpers.h"
#include "target/guard.h"
#include "target/sampling/roster.h"

enum cp_lock_finding {
    CP_LOCK_UNKNOWN, /* it has run since it was last looked into */
    CP_LOCK_NONE,    /* it sleeps, for something else */
    CP_LOCK_AWAITED,
};

struct cp_lock_thread {
    struct cp_listed_thread listed;
    struct cp_schedstat usage; /* at the start of this round */
    bool has_run;              /* between the last round and this */
    bool wants_frames;         /* as a holder, so that its claim can be judged */
    /* From its last stop as such a holder. They lead to its outer frames for a while after. */
    struct cp_registers stopped_at;
    bool has_frames; /* in this round's snapshot, where they are known to be sound */
    enum cp_lock_finding finding;
    unsigned looks;   /* into this sleep so far */
    unsigned trusted; /* rounds until an unsure finding is looked into again; 0 for a sure one */
    uint64_t owed_ns; /* that it has slept without being counted */

    /* While it awaits a lock. */
    const struct clrpeek_location *lock; /* its name; NULL once it has run */
    cp_stack_id stack;
    uint64_t claim; /* of its holder, which the end of this wait would prove; or 0 */
    int32_t holder; /* that has slept since it was seen to have the lock, or 0 */
};

static inline struct cp_lock_thread *cp_lock_thread_of(struct cp_listed_thread *listed)
{
    return listed ? CP_CONTAINER_OF(listed, struct cp_lock_thread, listed) : NULL;
}

/* Whether it has been on a CPU since `usage`, or has gone. */
static inline bool cp_lock_thread_has_run(const struct cp_roster *roster,
                                          const struct cp_lock_thread *thread,
                                          struct cp_schedstat usage)
{
    struct cp_schedstat now;
    return !cp_roster_read_usage(roster, &thread->listed, &now) || now.turns != usage.turns ||
           now.cpu_ns != usage.cpu_ns;
}

typedef CP_VECTOR(const struct clrpeek_location *) cp_holder_frames;

struct cp_lock_look {
    struct cp_roster roster; /* of struct cp_lock_thread */
    struct cp_side_runtime side;
    struct cp_guard collections; /* objects stay where they are while it holds */
    struct cp_stack_table *table;
    struct cp_weight_meter *meter;
    uint8_t *stack; /* CP_LOCK_STACK_MAX bytes, for one sample at a time */

    /* Kept by lock_holders.c. */
    struct cp_dumpers dumpers;
    /* A claim stands for a lock's name and a thread. It is proven once the thread has shown that it
     * takes such a lock itself, and has not just inherited the id of one that did. */
    struct cp_map proven;
    unsigned stops_left; /* in this round */
};

enum {
    CP_LOCK_STACK_MAX = 1 << 20
};

/* ---- lock_holders.c ---- */

/* A sample of a thread whose registers are known, with its stack as `memory` has it. */
struct cp_sample cp_lock_sample_of(struct cp_lock_look *look, const struct cp_os_thread *thread,
                                   struct cp_memory *memory);

/* What a lock records of its single holder, as the snapshot has it. 0 if it is free, or has no such
 * word. */
uint64_t cp_lock_read_mark(struct cp_runtime *runtime, const struct clrpeek_wait *wait);

/* Of the side runtime's snapshot. */
struct cp_lock_wait {
    struct cp_lock_thread *waiter;
    const struct clrpeek_wait *wait;
    const struct clrpeek_location *lock;
    uint64_t mark; /* from the bytes that the wait's owners were read from */
};

struct cp_lock_holding {
    cp_holder_frames frames; /* outermost first; none if the holder is unknown */
    int32_t sleeping_holder; /* as `holder` above */
    uint64_t claim;          /* 0 if the lock names no thread */
    bool is_put_off;         /* the next round can tell more */
};

/* It may stop the holder for a moment. It replaces the table's stack, and makes the snapshot forget
 * all but its stacks. */
CP_CHECKED cp_status cp_lock_find_holder(struct cp_lock_look *look,
                                         const struct cp_lock_wait *found,
                                         struct cp_lock_holding *holding,
                                         struct clrpeek_error *error);

/* ---- wait_patterns.c ---- */

/* Stacks that were found to wait for something other than a lock, such as those of idle workers.
 * They are known again by their return addresses, with no unwinding. A zeroed set is empty. */
struct cp_wait_patterns {
    CP_VECTOR(struct cp_wait_pattern *) all;
    uint64_t longest; /* in bytes of stack */
    struct cp_arena arena;
};

/* `snapshot` has the thread's stack. Without memory of our own, it is just not added. */
void cp_wait_patterns_add(struct cp_wait_patterns *patterns, const struct clrpeek_thread *thread,
                          struct cp_snapshot *snapshot);

/* `stack` starts at the thread's stack pointer. */
bool cp_wait_patterns_match(const struct cp_wait_patterns *patterns, const struct cp_source *source,
                            uint64_t pc, struct cp_span stack);

void cp_wait_patterns_deinit(struct cp_wait_patterns *patterns);
