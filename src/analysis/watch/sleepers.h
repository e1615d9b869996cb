/* The cheap sign of a deadlock: a thread that has newly gone to sleep for good.
 *
 * Every wait that has no timeout comes down to a futex(2) without one, and the kernel shows that
 * call's arguments without waking the thread. Idle threads sleep like that too, so a check clears
 * the ones that it has seen. One that waited for no other thread is cleared at that depth of its
 * stack for good, and so may come and go. Any other is cleared only while it stays where it is. A
 * cycle needs a last thread to close it, and that one is always new. */
#pragma once

#include "diagnosis/triggers.h"
#include "target/process.h"

enum {
    CP_HARMLESS_DEPTHS = 4
};

struct cp_dormant {
    int32_t tid;
    bool is_cleared;
    uint64_t place, sp; /* the first is 0 unless it is in such a sleep */
    uint64_t since_us;
    uint64_t harmless[CP_HARMLESS_DEPTHS]; /* values of sp, the latest first */
};

/* Zeroed, it has seen none. */
struct cp_dormancy {
    CP_VECTOR(struct cp_dormant) threads; /* by tid */
};

/* Looks at every thread. A sign is one that has slept through `hold_us`, and is not cleared. */
enum cp_sign cp_dormancy_sweep(struct cp_dormancy *dormancy, struct cp_process *process,
                               uint64_t now_us, uint64_t hold_us);

/* Whether it was in such a sleep at the last sweep, and is still. */
bool cp_dormant_is_in_place(const struct cp_dormant *thread, struct cp_process *process);

/* After a check. `waiters` are the threads that it saw waiting for others, or NULL if it has no
 * whole list of them. */
void cp_dormancy_clear(struct cp_dormancy *dormancy, struct cp_process *process,
                       const int32_t *waiters, size_t count);

/* Whether more than a quarter of the threads with this name are on a CPU, or wait for one. */
bool cp_workers_are_running(struct cp_process *process, const char *name);
