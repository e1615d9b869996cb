/* What grew between two heaps. Part of <clrpeek/clrpeek.h>.
 *
 * Each side is a summary, which is taken from a snapshot or loaded from a saved answer. Summaries
 * and diffs stand alone: a summary outlives its target, and a diff its summaries. */
#ifndef CLRPEEK_DIFF_H
#define CLRPEEK_DIFF_H

#include <clrpeek/heap.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- One side ---- */

struct clrpeek_summary_type {
    const char *name;
    uint64_t count, bytes;
};

struct clrpeek_summary {
    uint64_t count, bytes; /* of all objects, dead or alive */
    const struct clrpeek_summary_type *const *types;
    size_t type_count;
    uint32_t lists_every_type;
    uint32_t complete; /* 0 if anything is missing, types included */
    const struct clrpeek_diagnostic *const *diagnostics;
    size_t diagnostic_count;
    const struct clrpeek_footprint *footprint; /* NULL if it was not measured */
    /* The `target` member of a saved answer, as JSON; else NULL. It may hold a command line. */
    const char *saved_target;
};

struct clrpeek_summary_options {
    size_t size;
    uint64_t flags; /* none yet */
};

/* Counts the heap, as clrpeek_heap_census() does, and resumes the target as soon as it is read. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_summary_take(struct clrpeek_snapshot *snapshot,
                     const struct clrpeek_summary_options *options,
                     const struct clrpeek_summary **summary, struct clrpeek_error *error);

/* Reads what `clrpeek heap --json` printed, from `fd` to its end. `name` is for messages. Gives
 * CLRPEEK_CORRUPT for what is not JSON, and CLRPEEK_UNSUPPORTED for any other JSON. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_summary_load(int fd, const char *name, const struct clrpeek_summary_options *options,
                     const struct clrpeek_summary **summary, struct clrpeek_error *error);

/* Accepts NULL. */
CLRPEEK_API void clrpeek_summary_free(const struct clrpeek_summary *summary);

/* ---- The difference ---- */

/* Types go by name, since their ids differ from run to run. */
struct clrpeek_type_change {
    const char *name;
    uint64_t count, bytes; /* on the new side */
    int64_t count_delta, bytes_delta;
    /* A side that does not list every type lacks this one, which was taken to be 0 there. */
    uint32_t is_uncertain;
    uint32_t padding;
};

/* The differences between two clrpeek_footprint records. */
struct clrpeek_memory_change {
    int64_t total, gc_heap, code, stacks, files, native;
};

struct clrpeek_diff {
    int64_t count_delta, bytes_delta;
    const struct clrpeek_type_change *const *types; /* those that changed, most growth first */
    size_t type_count;

    /* Of the memory in use. It is NULL unless both sides measured that, which no core does. */
    const struct clrpeek_memory_change *memory;
    /* Between two cores, of the sizes of the mappings; else NULL. Most of a mapping may never have
     * been used, so these can shrink while the memory in use grows. */
    const struct clrpeek_memory_change *mapped;

    uint32_t complete; /* 0 if either side is not */
    uint32_t padding;
    const struct clrpeek_diagnostic *const *diagnostics; /* each begins with its side's name */
    size_t diagnostic_count;
};

enum clrpeek_diff_flags {
    CLRPEEK_DIFF_BY_COUNT = 1 << 0, /* order the types by growth in objects, and not in bytes */
};

struct clrpeek_diff_options {
    size_t size;
    uint64_t flags;                  /* enum clrpeek_diff_flags */
    const char *old_name, *new_name; /* by default "old" and "new" */
};

CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_diff_compute(const struct clrpeek_summary *before, const struct clrpeek_summary *after,
                     const struct clrpeek_diff_options *options, const struct clrpeek_diff **diff,
                     struct clrpeek_error *error);

/* Accepts NULL. */
CLRPEEK_API void clrpeek_diff_free(const struct clrpeek_diff *diff);

#ifdef __cplusplus
}
#endif

#endif
