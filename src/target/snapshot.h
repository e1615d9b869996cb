/* A target's threads at one moment: their registers, and a copy of their stacks.
 *
 * A snapshot of a live target begins with the target stopped, so that the caller can read the few
 * words that change. cp_snapshot_resume() then lets it go on. For a core, resuming does nothing. */
#pragma once

#include <clrpeek/target.h>

#include "target/source.h"

enum {
    CP_SNAPSHOT_SMALL_READ = 4096
};

struct cp_os_thread {
    int32_t tid;
    int32_t namespace_tid; /* the id that the process itself knows it by; often the same */
    struct cp_registers registers;
    uint64_t thread_pointer;
    const char *problem;      /* why `registers` is empty or the stack is not whole; else NULL */
    uint64_t blocked_signals; /* as a core records them; use cp_thread_blocked_signals() */
};

typedef CP_VECTOR(struct cp_os_thread) cp_os_threads;

/* How the caller keeps long work in check. Zeroed, it does not. */
struct cp_watch {
    uint64_t max_pause_ns;
    clrpeek_progress *progress;
    void *context;
};

/* What a profiler adds to its one snapshot, which lasts for many samples while code comes and goes.
 * A back end may then remember only code that is never freed. */
struct cp_sampling {
    struct cp_memory lasting_code, other_code; /* see cp_snapshot_for_unwinding() */
    uint64_t time_ns;                          /* of the current sample */
    struct cp_range stack;                     /* the part that it has a copy of */
    struct cp_arena arena;                     /* lasts for one sample */
};

struct cp_snapshot {
    /* Stacks come from the copy. Everything else is read on first use and then remembered, so a
     * word that was read during the pause keeps the value it had then. Reads of more than
     * CP_SNAPSHOT_SMALL_READ bytes are not remembered. For one thread only. */
    struct cp_memory memory;
    struct cp_source *source;
    cp_os_threads threads; /* the main thread first, then by tid */
    uint64_t pause_ns;     /* set on resuming */
    bool was_stopped;      /* by job control, before we came */
    struct cp_notes notes;
    struct cp_watch watch;

    /* Set while going through thousands of records that lie close together. They are then read in
     * larger blocks, which may be forgotten. */
    bool is_sweeping;

    struct cp_sampling *sampling; /* NULL except in a profiler */
};

/* The memory through which to unwind one frame: the stack, the code and its unwind information. */
static inline struct cp_memory *cp_snapshot_for_unwinding(struct cp_snapshot *snapshot,
                                                          bool is_never_freed)
{
    if (!snapshot->sampling)
        return &snapshot->memory;
    return is_never_freed ? &snapshot->sampling->lasting_code : &snapshot->sampling->other_code;
}

/* The thread that takes a snapshot must be the one that resumes it. The source's regions are left
 * as they are: refresh those of a source that has been open for a while. */
CP_CHECKED cp_status cp_snapshot_take(struct cp_source *source, struct cp_snapshot **snapshot,
                                      struct clrpeek_error *error);

/* Likewise. Once the budget for the pause is spent the target resumes, whatever we are doing. */
CP_CHECKED cp_status cp_snapshot_take_watched(struct cp_source *source,
                                              const struct cp_watch *watch,
                                              struct cp_snapshot **snapshot,
                                              struct clrpeek_error *error);

/* Long work calls this every few milliseconds, on the caller's thread, and once more after its last
 * read. It fails if the caller cancels, or the pause has overrun. `total` is 0 if unknown. */
CP_CHECKED cp_status cp_snapshot_poll(const struct cp_snapshot *snapshot, const char *activity,
                                      uint64_t done, uint64_t total, struct clrpeek_error *error);

/* Whether the target resumed too early, so that what was read since is not to be trusted. */
bool cp_snapshot_overran(const struct cp_snapshot *snapshot);

cp_status cp_snapshot_fail_overrun(const struct cp_snapshot *snapshot, struct clrpeek_error *error);

/* Fails, saying why, unless the snapshot is frozen. */
CP_CHECKED cp_status cp_snapshot_require_frozen(const struct cp_snapshot *snapshot,
                                                struct clrpeek_error *error);

/* Leaves the target as it was found. A second call does nothing. */
void cp_snapshot_resume(struct cp_snapshot *snapshot);

/* Whether the target's memory is still as it was when the snapshot was taken. */
bool cp_snapshot_is_frozen(const struct cp_snapshot *snapshot);

/* The kernel's name for a thread, or NULL. It is read on demand, so ask after resuming. */
const char *cp_snapshot_thread_name(struct cp_snapshot *snapshot, int32_t tid);

/* Bit n - 1 stands for signal n. It is read on demand, and is 0 if unknown: gdb and createdump do
 * not record it. */
uint64_t cp_thread_blocked_signals(const struct cp_source *source,
                                   const struct cp_os_thread *thread);

/* Resumes first, if need be. */
void cp_snapshot_destroy(struct cp_snapshot *snapshot);
