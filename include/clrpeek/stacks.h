/* Threads and their frames. Part of <clrpeek/clrpeek.h>. */
#ifndef CLRPEEK_STACKS_H
#define CLRPEEK_STACKS_H

#include <clrpeek/target.h>
#include <clrpeek/values.h>

#ifdef __cplusplus
extern "C" {
#endif

enum clrpeek_frame_kind {
    CLRPEEK_FRAME_MANAGED = 0,
    CLRPEEK_FRAME_NATIVE = 1,
    CLRPEEK_FRAME_MANAGED_TO_NATIVE = 2, /* the managed stub that calls a native function */
    CLRPEEK_FRAME_TRAMPOLINE = 3,        /* generated code that belongs to no method */
    CLRPEEK_FRAME_RUNTIME = 4,           /* a record that the runtime keeps on the stack */
    CLRPEEK_FRAME_DEBUGGER_INVOKE = 5,   /* a debugger called the method above */
    CLRPEEK_FRAME_INTERPRETED = 6,
    CLRPEEK_FRAME_INTERPRETER_TO_MANAGED = 7, /* the interpreter called compiled code */
};

enum clrpeek_frame_flags {
    CLRPEEK_FRAME_INTERRUPTED = 1 << 0, /* pc is the next instruction, not a return address */
    CLRPEEK_FRAME_FUNCLET = 1 << 1,     /* a catch, finally or filter of the method */
    CLRPEEK_FRAME_PRECOMPILED = 1 << 2, /* compiled ahead of time */
    CLRPEEK_FRAME_IN_RUNTIME = 1 << 3,  /* native code of the runtime itself */
    CLRPEEK_FRAME_SIGNAL = 1 << 4,      /* the kernel's return path from a signal handler */
    CLRPEEK_FRAME_AFTER_GAP = 1 << 5,   /* frames before this one could not be recovered */
    CLRPEEK_FRAME_INLINED = 1 << 6,     /* a call that was inlined; it has its caller's pc and sp */
    /* A logical caller: an async method that awaits the frame before it, and is on no stack. Its pc
     * is that of its await, and its sp is 0. One runtime frame stands for those that are unknown.
     */
    CLRPEEK_FRAME_AWAITING = 1 << 7,
};

#define CLRPEEK_NO_OFFSET UINT32_MAX

struct clrpeek_register {
    const char *name;
    uint64_t value;
    uint64_t saved_at; /* where a callee stored it, or 0 if it was still in the CPU */
};

struct clrpeek_frame {
    uint32_t kind;  /* enum clrpeek_frame_kind */
    uint32_t flags; /* enum clrpeek_frame_flags */
    uint64_t pc, sp;
    const char *method;      /* spelt as in C#, or a demangled native name */
    const char *module;      /* a file name */
    const char *module_path; /* as the target sees it */
    const char *transition;  /* the runtime's name for one of its own records or wrappers */
    const char *file;
    uint32_t line;          /* 0 if unknown */
    uint32_t token;         /* the method's metadata token, or 0 */
    uint32_t native_offset; /* from the start of the method, or CLRPEEK_NO_OFFSET */
    uint32_t il_offset;     /* or CLRPEEK_NO_OFFSET */
    uint64_t module_offset; /* native code: pc as an address in the module's file */
    const char *domain;     /* Mono: the application domain that the code runs in */

    /* The rest is filled in only where the walk's flags ask for it. */
    const char *actual_method; /* the instance that shared generic code is running for */
    const struct clrpeek_register *const *registers; /* those whose values are known */
    size_t register_count;
    const struct clrpeek_variables *variables;

    /* Why `line` is 0 although the module has symbols, or why it may be wrong. Otherwise NULL. */
    const char *line_problem;
    uint32_t origin; /* of its module: enum clrpeek_origin */
    uint32_t padding;
};

struct clrpeek_exception {
    uint64_t object; /* its address when the snapshot was taken */
    const char *type;
    const char *message;
    const struct clrpeek_exception *inner;
};

struct clrpeek_thread {
    int32_t tid;
    int32_t namespace_tid; /* what the thread calls itself in its container, or 0 */
    uint32_t managed_id;   /* 0 for a thread that the runtime does not know */
    uint32_t padding;
    const char *name;
    const struct clrpeek_exception *exception; /* being thrown or handled, or NULL */
    const struct clrpeek_frame *const *frames; /* innermost first */
    size_t frame_count;
    const char *problem; /* why the stack is partial; NULL if it reaches the thread's start */
};

/* Threads whose frames and exceptions read the same. */
struct clrpeek_stack_group {
    const struct clrpeek_thread *const *threads; /* by tid */
    size_t thread_count;
};

struct clrpeek_stacks {
    /* The thread that crashed, then the main thread, then the others by tid. */
    const struct clrpeek_thread *const *threads;
    size_t thread_count;
    /* With CLRPEEK_STACKS_GROUPS. The thread that crashed is alone and first, then the largest. */
    const struct clrpeek_stack_group *const *groups;
    size_t group_count;
};

enum clrpeek_stacks_flags {
    CLRPEEK_STACKS_NO_IL_OFFSETS = 1 << 0, /* and so no managed lines; it is faster */
    CLRPEEK_STACKS_REGISTERS = 1 << 1,
    /* These two read objects, so they need a core or a snapshot that still holds its target. */
    CLRPEEK_STACKS_ACTUAL_METHODS = 1 << 2,
    CLRPEEK_STACKS_VARIABLES = 1 << 3,

    CLRPEEK_STACKS_GROUPS = 1 << 4,
};

struct clrpeek_stacks_options {
    size_t size;
    uint64_t flags; /* enum clrpeek_stacks_flags */
};

/* The stack of every thread. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_stacks_walk(struct clrpeek_snapshot *snapshot, const struct clrpeek_stacks_options *options,
                    const struct clrpeek_stacks **stacks, struct clrpeek_error *error);

/* Orders frames, as strcmp() does strings. It gives 0 for those that read the same: the same place
 * in the same method, whichever tier compiled it, with equal variables. */
CLRPEEK_API int clrpeek_frames_compare(const struct clrpeek_frame *a,
                                       const struct clrpeek_frame *b);

/* Whether it is only the runtime's plumbing, which a short view of a stack may leave out: a record
 * of its own, a wrapper, or native code of the runtime that has no name. */
CLRPEEK_API int clrpeek_frame_is_plumbing(const struct clrpeek_frame *frame);

/* Finds a recursion: how many times the `*period` frames before index `first` come again from there
 * on. Both are 0 unless that is often enough to be worth folding. */
CLRPEEK_API size_t clrpeek_frames_count_repeats(const struct clrpeek_frame *const *frames,
                                                size_t count, size_t first, size_t *period);

#ifdef __cplusplus
}
#endif

#endif
