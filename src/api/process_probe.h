/* Looking into one process of many, without waiting on it for ever.
 *
 * Any process may be stalled, on a dead file server or under userfaultfd, and a read of its memory
 * or its /proc files then blocks in a way that nothing interrupts. So each is read by a thread of
 * its own, which can be left behind. */
#pragma once

#include <clrpeek/target.h>
#include <pthread.h>

#include "base/arena.h"
#include "base/error.h"

struct cp_process_probe {
    int32_t pid;

    /* Set once it has ended. CLRPEEK_NOT_MANAGED if the process has no runtime. */
    bool has_ended;
    cp_status status;
    struct clrpeek_process process;

    struct cp_arena arena;
    pthread_t thread;
    uint64_t cpu_ns;
    _Atomic bool has_one_owner;
};

/* NULL, with the reason in errno, on failure. */
struct cp_process_probe *cp_process_probe_start(int32_t pid);

/* Whether it has ended by then. */
bool cp_process_probe_await(struct cp_process_probe *probe, uint64_t deadline_ns);

/* Whether its thread has run since this was last asked. */
bool cp_process_probe_progresses(struct cp_process_probe *probe);

/* If its thread has not ended, that frees it when it does. */
void cp_process_probe_release(struct cp_process_probe *probe);
