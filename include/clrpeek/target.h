/* Processes, targets and snapshots. Part of <clrpeek/clrpeek.h>. */
#ifndef CLRPEEK_TARGET_H
#define CLRPEEK_TARGET_H

#include <clrpeek/common.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Finding programs ---- */

struct clrpeek_process {
    int32_t pid;
    int32_t namespace_pid; /* what the process calls itself in its container, or 0 */
    const char *runtime;   /* "coreclr", "mono" or "nativeaot" */
    const char *version;   /* NULL if unknown */
    const char *command;   /* with the arguments, which may be secret */
    /* The executable's path and, after that of dotnet or mono, the entry assembly's. It holds no
     * argument, so it can be passed on. */
    const char *program;
};

struct clrpeek_processes {
    const struct clrpeek_process *const *processes; /* by pid */
    size_t process_count;
    size_t denied_count; /* processes that we were not allowed to look into */
    /* The ids of those whose memory did not answer for a second. A thread of the library stays
     * behind for each, until it does. */
    const int32_t *stalled;
    size_t stalled_count;
    uint32_t some_are_hidden; /* /proc lists only the processes that we may look into */
    uint32_t padding;
};

struct clrpeek_processes_options {
    size_t size;
    uint64_t flags; /* none yet */
};

/* Lists the managed programs on this machine, without stopping any. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_processes_find(const struct clrpeek_processes_options *options,
                       const struct clrpeek_processes **processes, struct clrpeek_error *error);

/* Frees the list and all that it points to. Accepts NULL. */
CLRPEEK_API void clrpeek_processes_free(const struct clrpeek_processes *processes);

/* ---- Targets ---- */

struct clrpeek_target;

enum clrpeek_target_flags {
    /* Also read the system's separate debug files. That takes tens of milliseconds. */
    CLRPEEK_TARGET_NATIVE_LINES = 1 << 0,
};

struct clrpeek_target_options {
    size_t size;
    uint64_t flags;      /* enum clrpeek_target_flags */
    const char *sysroot; /* the folder that stands for a core's root */
    const char *const
        *symbol_folders; /* more places to look for PDBs, debug files and a core's files */
    size_t symbol_folder_count;
    /* More assemblies that count as the user's code: globs for their names, such as "Acme.*". */
    const char *const *user_code;
    size_t user_code_count;
};

/* The signal that ended a process. */
struct clrpeek_crash {
    int32_t signal;
    int32_t tid;
    uint32_t has_address;
    uint32_t padding;
    uint64_t address; /* what the thread tried to reach */
};

struct clrpeek_target_info {
    const struct clrpeek_process *process;
    const char *arch;                  /* "x86-64" */
    const struct clrpeek_crash *crash; /* NULL unless this is the core of a crash */
    uint32_t is_live;                  /* 0 for a core */
    uint32_t padding;
    /* NULL, or why the runtime's structures cannot be read, as with an unknown version. Dumps and
     * partial native stacks can still be had, and other questions fail as unsupported. */
    const char *runtime_problem;
};

/* Opening does not stop the process. The caller closes the target. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_target_open_process(int32_t pid, const struct clrpeek_target_options *options,
                            struct clrpeek_target **target, struct clrpeek_error *error);

CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_target_open_core(const char *path, const struct clrpeek_target_options *options,
                         struct clrpeek_target **target, struct clrpeek_error *error);

/* Frees its snapshot too, if it has one. Accepts NULL. */
CLRPEEK_API void clrpeek_target_close(struct clrpeek_target *target);

/* Lasts as long as the target. */
CLRPEEK_API const struct clrpeek_target_info *
clrpeek_target_describe(const struct clrpeek_target *target);

/* ---- Snapshots ----
 *
 * A snapshot is the target at one moment. Every answer, and all that it points to, belongs to the
 * snapshot and lasts until either is freed; see <clrpeek/answers.h>. */

struct clrpeek_snapshot;

enum clrpeek_snapshot_flags {
    /* Keep a live target stopped until clrpeek_snapshot_resume(), for questions that read its
     * heap. Otherwise it is stopped only while its registers and stacks are copied, and a thread
     * that sleeps in the kernel is left asleep if its stack can be had without its registers. */
    CLRPEEK_SNAPSHOT_HOLD = 1 << 0,
    /* Hold it at a moment when its heap can be walked, waiting up to 30 seconds for a collection to
     * end. The target runs meanwhile. A background collection gets only a second. */
    CLRPEEK_SNAPSHOT_AWAIT_HEAP = 1 << 1,
    /* The same, and wait as long for a background collection. Verification needs that. */
    CLRPEEK_SNAPSHOT_AWAIT_BACKGROUND = 1 << 2,
    /* Stop sleeping threads too, to learn all their registers. Holding the target always does. */
    CLRPEEK_SNAPSHOT_REGISTERS = 1 << 3,
    /* Hold it once no collection is moving objects, but first do the slow, fixed work of
     * clrpeek_threads_explain() while it runs. A lock is then not named after a static field that
     * was first set between that work and the stop. */
    CLRPEEK_SNAPSHOT_PREPARE_WAITS = 1 << 4,
    /* A target that is not held, and has many hundreds of threads, may be stopped some threads at a
     * time. Each stack is then of one instant, but the snapshot is not `consistent`. */
    CLRPEEK_SNAPSHOT_BATCHES = 1 << 5,
    /* Stop it only briefly, however large its heap. Questions about objects then read the
     * heap while it runs, and answer for the instant of that stop as far as they can. Roots,
     * waits and frames' variables can be asked for only with CLRPEEK_SNAPSHOT_HOLD too, until
     * clrpeek_snapshot_resume(). Taking it, and its questions, fail with CLRPEEK_CHANGED if full
     * collections get in the way; see clrpeek_snapshot_retake(). */
    CLRPEEK_SNAPSHOT_BRIEF = 1 << 6,
    /* The same, quicker and always exact, for nothing but a census, a footprint and a summary. */
    CLRPEEK_SNAPSHOT_BRIEF_COUNT = 1 << 7,
    /* Many questions will follow. The dominator tree is then built only once, and kept at 8 bytes
     * per object. */
    CLRPEEK_SNAPSHOT_MANY_QUESTIONS = 1 << 8,
};

/* Called often during long work on a snapshot, on the caller's thread. The target may be stopped,
 * so it must not block. `activity` is such as "reading the heap", and `total` is 0 if unknown. A
 * result other than 0 makes the work fail with CLRPEEK_CANCELLED. */
typedef int clrpeek_progress(void *context, const char *activity, uint64_t done, uint64_t total);

struct clrpeek_snapshot_options {
    size_t size;
    uint64_t flags; /* enum clrpeek_snapshot_flags */
    /* After this long the target resumes by itself, and questions that need it held fail with
     * CLRPEEK_LIMIT. By default there is no limit. */
    uint64_t max_pause_us;
    clrpeek_progress *progress; /* may be NULL */
    void *progress_context;
};

struct clrpeek_snapshot_info {
    /* How long the target was stopped, in all the stops that it took to get this snapshot. A stop
     * counts once it has ended. It is 0 if no thread had to be stopped, and for a core. */
    uint64_t pause_us;
    uint32_t was_stopped; /* a signal had stopped it before, and it stays stopped */
    uint32_t complete;    /* 0 if anything is missing from the answers so far */
    const char *const *warnings;
    size_t warning_count;
    uint32_t overran; /* it resumed at `max_pause_us`, before it was told to */
    uint32_t exited;  /* it ended before all was read, which explains any failure */
    const struct clrpeek_diagnostic *const *diagnostics; /* the warnings, with their codes */
    size_t diagnostic_count;
    uint64_t longest_stop_us;
    uint64_t captured_at_us; /* since 1970; 0 for a core */
    uint32_t stop_count;
    uint32_t consistent; /* all the answers so far show one instant */
    /* Of a brief snapshot: how much of the heap was seen to have changed before it was read. */
    uint64_t changed_bytes;
    /* An answer failed or has a gap for that reason, and is likely to come out whole after
     * clrpeek_snapshot_retake(). It is no longer set after a few tries. */
    uint32_t is_worth_retaking;
    uint32_t padding;
    /* It was to be brief, but this heap can be read only until clrpeek_snapshot_resume(). */
    uint32_t heap_needs_hold;
    uint32_t more_padding;
};

/* A target has one snapshot at a time: free it before taking the next. A snapshot that holds the
 * target must be resumed by the thread that took it. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_snapshot_take(struct clrpeek_target *target, const struct clrpeek_snapshot_options *options,
                      struct clrpeek_snapshot **snapshot, struct clrpeek_error *error);

/* Frees a snapshot with its answers, and takes another with the same options. A brief one builds on
 * what was learnt, and copies in its stop what the last one read too late. The pause is the sum of
 * both. After a failure `*snapshot` is NULL. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_snapshot_retake(struct clrpeek_snapshot **snapshot, struct clrpeek_error *error);

enum clrpeek_work {
    CLRPEEK_WORK_COUNT = 0,   /* a census */
    CLRPEEK_WORK_OBJECTS = 1, /* the graph, or any other one question about objects */
    CLRPEEK_WORK_REPORT = 2,
    CLRPEEK_WORK_DUMP = 3,
};

struct clrpeek_estimate_options {
    size_t size;
    uint64_t flags; /* none yet */
    uint64_t work;  /* enum clrpeek_work */
};

/* Roughly how long such work would stop a target that is held for it. It stops nothing, and comes
 * before a snapshot. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_pause_estimate(struct clrpeek_target *target,
                       const struct clrpeek_estimate_options *options, uint64_t *pause_us,
                       struct clrpeek_error *error);

/* Lets a held target go on. Otherwise it does nothing. */
CLRPEEK_API void clrpeek_snapshot_resume(struct clrpeek_snapshot *snapshot);

/* Resumes the target first, if need be. Accepts NULL. */
CLRPEEK_API void clrpeek_snapshot_free(struct clrpeek_snapshot *snapshot);

/* Sums up all the questions so far, even those that failed or whose answers were freed. Valid until
 * the next call on the snapshot. */
CLRPEEK_API const struct clrpeek_snapshot_info *
clrpeek_snapshot_describe(struct clrpeek_snapshot *snapshot);

#ifdef __cplusplus
}
#endif

#endif
