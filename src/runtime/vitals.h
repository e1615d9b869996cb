/* Single facts about a runtime, which explain a crash or a process that will not exit. */
#pragma once

#include "runtime/counters.h"

/* Each is empty if it is unknown. */
struct cp_thread_stacks {
    struct cp_range own, for_signals;
};

struct cp_vital_ops {
    /* Whether the process waits for the thread before it exits. It needs a frozen snapshot. */
    bool (*is_foreground)(struct cp_runtime *runtime, const struct cp_os_thread *thread);

    struct cp_thread_stacks (*stacks_of)(struct cp_runtime *runtime,
                                         const struct cp_os_thread *thread);

    /* May be NULL. The most that the collector may commit; 0 if it has no limit, or that cannot be
     * read. */
    uint64_t (*heap_limit)(struct cp_runtime *runtime);

    /* May be NULL. The table of the collector's virtual methods, or 0 if it has none yet. */
    uint64_t (*collector_methods)(struct cp_runtime *runtime);

    const struct cp_counter_ops *counters;

    /* May be NULL. Whether a mapping is one in which the runtime keeps types and code. */
    bool (*is_loader_memory)(struct cp_runtime *runtime, const struct cp_region *region);

    /* The main thread is in the first function all the time, and in the second until Main returns.
     * NULL if it has no other reason than that to wait inside the runtime with no method. */
    const char *host_function, *main_function;

    /* How the messages begin with which it ends a process; a NULL ends the list. They are UTF-16 if
     * `speaks_utf16`. None holds any text of the program's, other than names. */
    const char *const *last_words;
    bool speaks_utf16;
};
