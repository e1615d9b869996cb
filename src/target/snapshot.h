/* A target's threads at one moment: their registers, and a copy of their stacks.
 *
 * A snapshot of a live target begins with the target stopped, so that the caller can read the few
 * words that change. cp_snapshot_resume() then lets it go on. For a core, resuming does nothing. */
#pragma once

#include "target/os_thread.h"
#include "target/source.h"
#include "target/watch.h"

enum {
    CP_SNAPSHOT_SMALL_READ = 4096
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
    uint64_t taken_at_ns;  /* by cp_wall_clock(); 0 for a core */
    uint64_t stopped_ns;   /* by cp_now(), once its threads had stopped */
    bool was_stopped;      /* by job control, before we came */
    struct cp_notes notes;
    struct cp_watch watch;

    /* Set while going through thousands of records that lie close together. They are then read in
     * larger blocks, which may be forgotten. */
    bool is_sweeping;

    /* Of one that is taken in batches. The current batch is the one whose pause `memory` recalls.
     */
    bool is_batched;
    unsigned batch;
    bool is_piecemeal; /* its threads are not all of one instant */

    /* It passes for frozen though the target runs, so what is read from it only fills caches. */
    bool is_rehearsal;

    struct cp_memory *instant; /* becomes the source's on resuming, or NULL; see instant.h */
    /* May be NULL. Work that cannot wait once the target runs again; it is called once. */
    void (*after_resume)(void *context);
    void *resume_context;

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

/* A rehearsal, which has only the threads that sleep and stops none. If /proc tells of no such
 * thread, it has them all, from one short stop. */
CP_CHECKED cp_status cp_snapshot_take_rehearsal(struct cp_source *source,
                                                const struct cp_watch *watch,
                                                struct cp_snapshot **snapshot,
                                                struct clrpeek_error *error);

/* A snapshot with no threads, for reading a process that is not stopped at all. */
CP_CHECKED cp_status cp_snapshot_take_none(struct cp_source *source, const struct cp_watch *watch,
                                           struct cp_snapshot **snapshot,
                                           struct clrpeek_error *error);

/* A rehearsal of these threads, whose stacks it copies as they are now. It stops none. */
CP_CHECKED cp_status cp_snapshot_take_given(struct cp_source *source, const cp_os_threads *threads,
                                            struct cp_snapshot **snapshot,
                                            struct clrpeek_error *error);

/* Forgets what was read outside the pause. */
void cp_snapshot_forget(struct cp_snapshot *snapshot);

/* The same, and it gives back the memory that they took. */
void cp_snapshot_shrink(struct cp_snapshot *snapshot);
/* Whether a process has so many threads that stopping them all at once would hold each for long. */
bool cp_source_is_crowded(struct cp_source *source);

/* Takes a snapshot of a process some threads at a time. Between the calls, `threads` are those of
 * one batch, and are held. The first batch is those that the watch spares. Each step lets one batch
 * go on and stops the next. After the last, `*is_whole` is set and the snapshot has every thread,
 * but for those that started or ended meanwhile. The budget is for each batch. */
CP_CHECKED cp_status cp_snapshot_begin_batches(struct cp_source *source,
                                               const struct cp_watch *watch,
                                               struct cp_snapshot **snapshot,
                                               struct clrpeek_error *error);
CP_CHECKED cp_status cp_snapshot_next_batch(struct cp_snapshot *snapshot, bool *is_whole,
                                            struct clrpeek_error *error);

/* Comes before the walk of a stack, which is to see the words that were read in its own pause. */
static inline void cp_snapshot_turn_to(struct cp_snapshot *snapshot,
                                       const struct cp_os_thread *thread)
{
    snapshot->batch = thread->batch;
}

/* Long work calls this every few milliseconds, on the caller's thread, and once more after its last
 * read. It fails if the caller cancels, or the pause has overrun. `total` is 0 if unknown. */
CP_CHECKED cp_status cp_snapshot_poll(const struct cp_snapshot *snapshot, const char *activity,
                                      uint64_t done, uint64_t total, struct clrpeek_error *error);

/* Whether the target resumed too early, so that what was read since is not to be trusted. */
bool cp_snapshot_overran(const struct cp_snapshot *snapshot);

/* Fails, saying why, unless the snapshot is frozen. */
CP_CHECKED cp_status cp_snapshot_require_frozen(const struct cp_snapshot *snapshot,
                                                struct clrpeek_error *error);

/* The same for a question about objects and roots, which an instant can answer too. */
CP_CHECKED cp_status cp_snapshot_require_heap(const struct cp_snapshot *snapshot,
                                              struct clrpeek_error *error);

/* Leaves the target as it was found. A second call does nothing. */
void cp_snapshot_resume(struct cp_snapshot *snapshot);

/* Whether the target's memory is still as it was when the snapshot was taken. */
bool cp_snapshot_is_frozen(const struct cp_snapshot *snapshot);

/* NULL if there is none with that id. */
const struct cp_os_thread *cp_snapshot_find_thread(const struct cp_snapshot *snapshot, int32_t tid);

/* Whether `address` is in the copy that was made of the stacks. */
bool cp_snapshot_has_copied(const struct cp_snapshot *snapshot, uint64_t address);

/* The kernel's name for a thread, or NULL. It is read on demand, so ask after resuming. */
const char *cp_snapshot_thread_name(struct cp_snapshot *snapshot, int32_t tid);

/* Bit n - 1 stands for signal n. It is read on demand, and is 0 if unknown: gdb and createdump do
 * not record it. */
uint64_t cp_thread_blocked_signals(const struct cp_source *source,
                                   const struct cp_os_thread *thread);

/* Resumes first, if need be. */
void cp_snapshot_destroy(struct cp_snapshot *snapshot);
