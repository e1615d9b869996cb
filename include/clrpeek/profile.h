/* Sampling where a live target spends its time, allocates, or waits for locks.
 * Part of <clrpeek/clrpeek.h>. */
#ifndef CLRPEEK_PROFILE_H
#define CLRPEEK_PROFILE_H

#include <clrpeek/methods.h>
#include <clrpeek/target.h>

#ifdef __cplusplus
extern "C" {
#endif

struct clrpeek_profiler;

enum clrpeek_profiler_flags {
    /* Sample every thread, running or waiting. Otherwise a thread is sampled as it uses a CPU. */
    CLRPEEK_PROFILER_WALL = 1 << 0,
    /* Stop one thread at a time, even where the kernel would take the samples. */
    CLRPEEK_PROFILER_STOP_THREADS = 1 << 1,
    /* Keep apart the stacks of threads that have different names. */
    CLRPEEK_PROFILER_BY_THREAD = 1 << 2,
    /* Give locations no file or line, so that there is one for each function. */
    CLRPEEK_PROFILER_NO_LINES = 1 << 3,
    /* Each of these asks for another profile than that of time, and goes with neither of the first
     * two. See enum clrpeek_profile_kind. */
    CLRPEEK_PROFILER_ALLOCATIONS = 1 << 4,
    CLRPEEK_PROFILER_LOCKS = 1 << 5,
};

enum clrpeek_profile_kind {
    CLRPEEK_PROFILE_OF_TIME = 0,
    /* Weights are bytes. A stack's innermost frame is the type that it allocated. */
    CLRPEEK_PROFILE_OF_ALLOCATIONS = 1,
    /* Weights are nanoseconds of waiting. A stack is the waiter's, then the lock, and then the
     * frames of its holder or "[unknown holder]". */
    CLRPEEK_PROFILE_OF_LOCKS = 2,
};

#define CLRPEEK_PROFILER_RATE_MAX 10000

struct clrpeek_profiler_options {
    size_t size;
    uint64_t flags; /* enum clrpeek_profiler_flags */
    /* Samples for each second of a thread's time; the default is 99. Of allocations, the stacks to
     * unwind in a second, if there is more than one in a burst; the default is 499. */
    uint64_t rate;
};

enum clrpeek_function_kind {
    CLRPEEK_FUNCTION_MANAGED = 0,
    CLRPEEK_FUNCTION_NATIVE = 1,
    CLRPEEK_FUNCTION_RUNTIME = 2, /* the runtime's own code, and the stubs that it makes */
    CLRPEEK_FUNCTION_KERNEL = 3,
    CLRPEEK_FUNCTION_GAP = 4,    /* stands for what is not known, such as "[broken stack]" */
    CLRPEEK_FUNCTION_TYPE = 5,   /* of the objects that were allocated */
    CLRPEEK_FUNCTION_LOCK = 6,   /* such as "the lock on Shop.Stock.gate" */
    CLRPEEK_FUNCTION_HOLDER = 7, /* such as "held by Shop.Stock.Count()" */
};

enum clrpeek_function_flags {
    CLRPEEK_FUNCTION_IS_SERVICE = 1 << 0, /* "[GC]" or "[JIT]": the frames inside work for that */
    CLRPEEK_FUNCTION_IN_CORE_LIBRARY = 1 << 1,
    CLRPEEK_FUNCTION_RESUMES = 1 << 2,      /* it runs a continuation or a callback */
    CLRPEEK_FUNCTION_IS_GENERATED = 1 << 3, /* made at run time, as a dynamic method is */
};

/* Functions and locations last as long as the profiler. Each has an index, counted from 0 in the
 * order in which they were met. All compilations of a method are one function. */
struct clrpeek_function {
    uint32_t index;
    uint32_t kind;      /* enum clrpeek_function_kind */
    const char *name;   /* never NULL; code without a symbol is such as "[libcoreclr.so]" */
    const char *module; /* a file name */
    uint32_t origin;    /* enum clrpeek_origin */
    uint32_t flags;     /* enum clrpeek_function_flags */
};

struct clrpeek_location {
    uint32_t index;
    uint32_t line; /* 0 if unknown */
    const struct clrpeek_function *function;
    const char *file;
};

struct clrpeek_sampled_stack {
    const char *thread; /* NULL without CLRPEEK_PROFILER_BY_THREAD; equal names are one pointer */
    const struct clrpeek_location *const *locations; /* innermost first; at least one */
    size_t location_count;
    uint64_t samples;
    /* Whose own time it is: the innermost function, or its caller if that is the kernel. */
    const struct clrpeek_function *owner;
    /* With CLRPEEK_PROFILER_WALL: the thread only waited to be given work. */
    uint64_t is_idle;
    uint64_t weight; /* in nanoseconds or bytes; what no sample saw has one too, and no samples */

    /* Three of `locations`, for a summary. Each is NULL where there is none, and all are in a
     * profile of time. */
    const struct clrpeek_location *subject; /* the type or the lock */
    const struct clrpeek_location *site;    /* that allocates or waits: the user's, if any is */
    const struct clrpeek_location *holder;  /* likewise */
};

struct clrpeek_profile {
    uint64_t samples;     /* of all stacks together, the broken and truncated ones included */
    uint64_t broken;      /* could not be unwound to the start of their thread */
    uint64_t truncated;   /* went on past the part of the stack that was copied */
    uint64_t lost;        /* were due, but are in no stack; a warning says why */
    uint64_t period_ns;   /* that one sample stands for; on average for locks, 0 for allocations */
    uint64_t duration_ns; /* since the profiler started or was cleared */
    uint32_t stops_threads;
    uint32_t complete; /* 0 if so much is missing that the profile may mislead */
    const struct clrpeek_function *const *functions; /* by index */
    size_t function_count;
    const struct clrpeek_location *const *locations; /* by index */
    size_t location_count;
    const char *const *warnings;
    size_t warning_count;
    const struct clrpeek_diagnostic *const *diagnostics; /* the warnings, with their codes */
    size_t diagnostic_count;
    uint64_t began_ns; /* the start of `duration_ns`, since 1970 */
    uint32_t is_wall;  /* as CLRPEEK_PROFILER_WALL */
    uint32_t padding;
    uint64_t weight;       /* of all stacks together */
    uint64_t holder_stops; /* how often the holder of a lock was stopped, as it was running */
    uint32_t kind;         /* enum clrpeek_profile_kind */
    /* Of allocations: hardware watchpoints were refused, so there are only threads and types. */
    uint32_t lacks_stacks;
};

/* Gives CLRPEEK_INVALID for a core. Free the profiler before closing the target. It may take half
 * of the free descriptors, and start threads to hold more. Snapshots may be taken meanwhile. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_profiler_start(struct clrpeek_target *target,
                       const struct clrpeek_profiler_options *options,
                       struct clrpeek_profiler **profiler, struct clrpeek_error *error);

/* Collects samples for about that long; for 0, those that are waiting. Call it again without delay,
 * or samples are lost. Calls shorter than 0.1 s cost more CPU. It gives CLRPEEK_GONE once the
 * target has exited. After any failure, what was collected is still there. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_profiler_run(struct clrpeek_profiler *profiler, uint64_t duration_us,
                     struct clrpeek_error *error);

/* Valid until the next call on the profiler, other than a visit. */
CLRPEEK_API const struct clrpeek_profile *
clrpeek_profiler_describe(struct clrpeek_profiler *profiler);

/* The stack lasts only for the call. */
typedef void clrpeek_sampled_stack_visitor(void *context,
                                           const struct clrpeek_sampled_stack *stack);

/* Visits each distinct stack once. */
CLRPEEK_API void clrpeek_profiler_visit(struct clrpeek_profiler *profiler,
                                        clrpeek_sampled_stack_visitor *visit, void *context);

/* Fills `shown` with the frames that are not plumbing, innermost first, and gives their number,
 * which is at least 1. It needs room for all of the stack's. */
CLRPEEK_API size_t clrpeek_sampled_stack_fold(const struct clrpeek_sampled_stack *stack,
                                              const struct clrpeek_location **shown);

/* Forgets the samples so far, and goes on. */
CLRPEEK_API void clrpeek_profiler_clear(struct clrpeek_profiler *profiler);

/* Accepts NULL. */
CLRPEEK_API void clrpeek_profiler_free(struct clrpeek_profiler *profiler);

/* ---- Files ---- */

enum clrpeek_profile_format {
    CLRPEEK_PROFILE_FLAME_GRAPH = 0, /* one SVG file that loads nothing */
    CLRPEEK_PROFILE_FOLDED = 1,      /* a line for each stack */
    /* These two keep threads apart, if the profiler has CLRPEEK_PROFILER_BY_THREAD. */
    CLRPEEK_PROFILE_PPROF = 2, /* gzipped */
    CLRPEEK_PROFILE_SPEEDSCOPE = 3,
};

enum clrpeek_profile_write_flags {
    /* Name the process with its arguments, which may be secret, and not by its program alone. */
    CLRPEEK_PROFILE_COMMAND_LINE = 1 << 0,
};

struct clrpeek_profile_write_options {
    size_t size;
    uint64_t flags;  /* enum clrpeek_profile_write_flags */
    uint64_t format; /* enum clrpeek_profile_format */
};

/* Writes the samples so far to `fd`. It counts as a call of clrpeek_profiler_describe(). */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_profile_write(struct clrpeek_profiler *profiler, int fd,
                      const struct clrpeek_profile_write_options *options,
                      struct clrpeek_error *error);

/* ---- Names for other profilers ---- */

struct clrpeek_code_options {
    size_t size;
    uint64_t flags; /* none yet */
};

/* The record lasts only for the call, and always has a name. A result other than 0 ends the visit
 * with CLRPEEK_CANCELLED. */
typedef int clrpeek_code_visitor(void *context, const struct clrpeek_code *code);

/* Visits each run of managed code, and each stub that the runtime lists, in any order. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_code_visit(struct clrpeek_snapshot *snapshot, const struct clrpeek_code_options *options,
                   clrpeek_code_visitor *visit, void *context, struct clrpeek_error *error);

#ifdef __cplusplus
}
#endif

#endif
