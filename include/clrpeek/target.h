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
    const char *command;
};

struct clrpeek_processes {
    const struct clrpeek_process *const *processes; /* by pid */
    size_t process_count;
    size_t denied_count; /* processes that we were not allowed to look into */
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
    uint64_t flags;                    /* enum clrpeek_target_flags */
    const char *sysroot;               /* the folder that stands for a core's root */
    const char *const *symbol_folders; /* more places to look for PDBs and debug files */
    size_t symbol_folder_count;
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
 * snapshot and lasts until that is freed. */

struct clrpeek_snapshot;

enum clrpeek_snapshot_flags {
    /* Keep a live target stopped until clrpeek_snapshot_resume(), for questions that read its
     * heap. Otherwise it is stopped only while its registers and stacks are copied. */
    CLRPEEK_SNAPSHOT_HOLD = 1 << 0,
    /* Hold it at a moment when its heap can be walked, waiting up to 30 seconds for a collection to
     * end. The target runs meanwhile. A background collection gets only a second. */
    CLRPEEK_SNAPSHOT_AWAIT_HEAP = 1 << 1,
    /* The same, and wait as long for a background collection. Verification needs that. */
    CLRPEEK_SNAPSHOT_AWAIT_BACKGROUND = 1 << 2,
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
    uint64_t pause_us;    /* how long the target was stopped; 0 until it resumes, and for a core */
    uint32_t was_stopped; /* a signal had stopped it before, and it stays stopped */
    uint32_t complete;    /* 0 if anything is missing from the answers so far */
    const char *const *warnings;
    size_t warning_count;
    uint32_t overran; /* it resumed at `max_pause_us`, before it was told to */
    uint32_t exited;  /* it ended before all was read, which explains any failure */
};

/* A target has one snapshot at a time: free it before taking the next. A snapshot that holds the
 * target must be resumed by the thread that took it. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_snapshot_take(struct clrpeek_target *target, const struct clrpeek_snapshot_options *options,
                      struct clrpeek_snapshot **snapshot, struct clrpeek_error *error);

/* Lets a held target go on. Otherwise it does nothing. */
CLRPEEK_API void clrpeek_snapshot_resume(struct clrpeek_snapshot *snapshot);

/* Resumes the target first, if need be. Accepts NULL. */
CLRPEEK_API void clrpeek_snapshot_free(struct clrpeek_snapshot *snapshot);

/* Ask after the other questions. Valid until the next call on the snapshot. */
CLRPEEK_API const struct clrpeek_snapshot_info *
clrpeek_snapshot_describe(struct clrpeek_snapshot *snapshot);

#ifdef __cplusplus
}
#endif

#endif
