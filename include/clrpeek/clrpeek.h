/* libclrpeek: looks inside a running or crashed .NET program on Linux, from outside.
 *
 * Open a target, take a snapshot of it, and put questions to the snapshot.
 *
 * These rules hold for every declaration below.
 *
 * Threads. A target and all that comes from it belong to one thread at a time. Separate targets
 * are independent. The library never prints, exits or installs a signal handler.
 *
 * Records. A record that the library hands out is its own, and is read-only. Later releases may
 * append fields, so never allocate one or take its size; lists are arrays of pointers. An unknown
 * string is NULL. Strings come from the target and may hold any bytes; escape them before showing
 * them.
 *
 * Options. An options struct starts with its own size, and zero in a field means the default.
 * NULL means all defaults.
 *
 * Errors. A call that can fail returns a status and, if `error` is not NULL, describes the failure
 * there. Local damage is not a failure: the answer holds what survived, and the warnings say what
 * is missing. Constants are append-only, so expect values that this header does not list. */
#ifndef CLRPEEK_H
#define CLRPEEK_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CLRPEEK_API __attribute__((visibility("default")))
#define CLRPEEK_CHECKED __attribute__((warn_unused_result))

/* The library's release, such as "0.1.0". The string is static. */
CLRPEEK_API const char *clrpeek_version(void);

/* ---- Errors ---- */

enum clrpeek_status {
    CLRPEEK_OK = 0,
    CLRPEEK_INVALID = 1,     /* the caller broke a rule of this header */
    CLRPEEK_NO_MEMORY = 2,   /* our own memory ran out */
    CLRPEEK_SYSTEM = 3,      /* a system call failed; see os_error */
    CLRPEEK_NOT_FOUND = 4,   /* no such process, file or item */
    CLRPEEK_PERMISSION = 5,  /* the message names the cause and the fix */
    CLRPEEK_NOT_MANAGED = 6, /* the target holds no runtime */
    CLRPEEK_UNSUPPORTED = 7, /* an unknown runtime version, CPU or file format */
    CLRPEEK_UNMAPPED = 8,    /* the target has no memory at an address */
    CLRPEEK_NOT_DUMPED = 9,  /* it had, but the core's writer left it out */
    CLRPEEK_TRUNCATED = 10,  /* it lies past the end of a core that was cut short */
    CLRPEEK_CORRUPT = 11,    /* the bytes were read, and make no sense */
    CLRPEEK_CHANGED = 12,    /* the target changed while it was being read */
    CLRPEEK_GONE = 13,       /* the target exited */
    CLRPEEK_LIMIT = 14,      /* a documented limit of size, depth or time was passed */
    CLRPEEK_CANCELLED = 15,
};

/* Owned by the caller. Its size never changes. */
struct clrpeek_error {
    uint32_t status;  /* enum clrpeek_status */
    int32_t os_error; /* errno, or 0 */
    uint64_t address; /* the first bad address, or 0 */
    char message[496];
};

/* ---- Finding programs ---- */

struct clrpeek_process {
    int32_t pid;
    int32_t namespace_pid; /* what the process calls itself in its container, or 0 */
    const char *runtime;   /* "coreclr" */
    const char *version;
    const char *command;
};

struct clrpeek_processes {
    const struct clrpeek_process *const *processes; /* by pid */
    size_t process_count;
    size_t denied_count; /* processes that we were not allowed to look into */
};

/* Lists the managed programs on this machine, without stopping any. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_processes_find(const struct clrpeek_processes **processes, struct clrpeek_error *error);

/* Frees the list and all that it points to. Accepts NULL. */
CLRPEEK_API void clrpeek_processes_free(const struct clrpeek_processes *processes);

/* ---- Targets ---- */

struct clrpeek_target;

enum clrpeek_target_flags {
    /* Also read the system's separate debug files. That takes tens of milliseconds. */
    CLRPEEK_TARGET_NATIVE_LINES = 1 << 0,
};

/* The strings are copied. */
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
    uint32_t live;                     /* 0 for a core */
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
};

struct clrpeek_snapshot_options {
    size_t size;
    uint64_t flags; /* enum clrpeek_snapshot_flags */
};

struct clrpeek_snapshot_info {
    uint64_t pause_us;    /* how long the target was stopped; 0 until it resumes, and for a core */
    uint32_t was_stopped; /* a signal had stopped it before, and it stays stopped */
    uint32_t complete;    /* 0 if anything is missing from the answers so far */
    const char *const *warnings;
    size_t warning_count;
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

/* ---- Stacks ---- */

enum clrpeek_frame_kind {
    CLRPEEK_FRAME_MANAGED = 0,
    CLRPEEK_FRAME_NATIVE = 1,
    CLRPEEK_FRAME_MANAGED_TO_NATIVE = 2, /* the managed stub that calls a native function */
    CLRPEEK_FRAME_TRAMPOLINE = 3,        /* generated code that belongs to no method */
    CLRPEEK_FRAME_RUNTIME = 4,           /* a record that the runtime keeps on the stack */
};

enum clrpeek_frame_flags {
    CLRPEEK_FRAME_INTERRUPTED = 1 << 0, /* pc is the next instruction, not a return address */
    CLRPEEK_FRAME_FUNCLET = 1 << 1,     /* a catch, finally or filter of the method */
    CLRPEEK_FRAME_PRECOMPILED = 1 << 2, /* compiled ahead of time */
    CLRPEEK_FRAME_IN_RUNTIME = 1 << 3,  /* native code of the runtime itself */
    CLRPEEK_FRAME_SIGNAL = 1 << 4,      /* the kernel's return path from a signal handler */
    CLRPEEK_FRAME_AFTER_GAP = 1 << 5,   /* frames before this one could not be recovered */
};

#define CLRPEEK_NO_OFFSET UINT32_MAX

struct clrpeek_frame {
    uint32_t kind;  /* enum clrpeek_frame_kind */
    uint32_t flags; /* enum clrpeek_frame_flags */
    uint64_t pc, sp;
    const char *method;      /* spelt as in C#, or a demangled native name */
    const char *module;      /* a file name */
    const char *module_path; /* as the target sees it */
    const char *transition;  /* the runtime's name for a CLRPEEK_FRAME_RUNTIME */
    const char *file;
    uint32_t line;          /* 0 if unknown */
    uint32_t token;         /* the method's metadata token, or 0 */
    uint32_t native_offset; /* from the start of the method, or CLRPEEK_NO_OFFSET */
    uint32_t il_offset;     /* or CLRPEEK_NO_OFFSET */
    uint64_t module_offset; /* native code: pc as an address in the module's file */
};

struct clrpeek_exception {
    uint64_t object; /* its address when the snapshot was taken */
    const char *type;
    const char *message;
    const struct clrpeek_exception *inner;
};

struct clrpeek_thread {
    int32_t tid;
    uint32_t managed_id; /* 0 for a thread that the runtime does not know */
    const char *name;
    const struct clrpeek_exception *exception; /* being thrown or handled, or NULL */
    const struct clrpeek_frame *const *frames; /* innermost first */
    size_t frame_count;
    const char *problem; /* why the stack is partial; NULL if it reaches the thread's start */
};

struct clrpeek_stacks {
    /* The thread that crashed, then the main thread, then the others by tid. */
    const struct clrpeek_thread *const *threads;
    size_t thread_count;
};

struct clrpeek_stack_options {
    size_t size;
    uint64_t flags; /* none yet */
};

/* The stack of every thread. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_stacks_walk(struct clrpeek_snapshot *snapshot, const struct clrpeek_stack_options *options,
                    const struct clrpeek_stacks **stacks, struct clrpeek_error *error);

#ifdef __cplusplus
}
#endif

#endif
