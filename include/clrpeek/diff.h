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

/* ---- The live objects, by holder ----
 *
 * An object's holder is the last field on its shortest root path that is not the class library's,
 * or else the root. Each live object has exactly one. */

/* The objects of one type under one holder. */
struct clrpeek_held {
    const char *type;
    uint64_t count, bytes;
    uint64_t shared_count, shared_bytes; /* of those that another holder leads to as well */
    uint32_t is_users;                   /* the user wrote the type */
    uint32_t padding;
};

struct clrpeek_holder {
    const char *path;  /* such as `Shop.Cache.entries`, or a root in words */
    const char *owner; /* the type whose instances have the field; NULL for a root */
    /* For a large field of a library's, the field of the user's that refers to the object which has
     * nine tenths of it; else NULL. */
    const char *within;
    const struct clrpeek_held *const *types;
    size_t type_count;
};

struct clrpeek_holders {
    uint64_t live_count, live_bytes;
    const struct clrpeek_holder *const *holders;
    size_t holder_count;
    /* Some references were not seen, as when they changed before they were read. */
    uint32_t may_lack_objects;
    uint32_t padding;
};

struct clrpeek_holders_options {
    size_t size;
    uint64_t flags; /* none yet */
};

/* Call clrpeek_graph_read() first. The largest holder comes first. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_holders_count(struct clrpeek_snapshot *snapshot,
                      const struct clrpeek_holders_options *options,
                      const struct clrpeek_holders **holders, struct clrpeek_error *error);

/* ---- One side ---- */

struct clrpeek_summary_type {
    const char *name;
    uint64_t count, bytes;
    uint64_t live_count, live_bytes; /* if the summary `knows_live` */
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

    uint32_t knows_live;
    uint32_t padding;
    uint64_t live_count, live_bytes;
    const struct clrpeek_holders *holders; /* NULL if they are unknown */
};

enum clrpeek_summary_flags {
    /* Also count the live objects, by type and by holder. Call clrpeek_graph_read() first. */
    CLRPEEK_SUMMARY_LIVE = 1 << 0,
};

struct clrpeek_summary_options {
    size_t size;
    uint64_t flags; /* enum clrpeek_summary_flags */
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
    /* These are 0 unless the diff `knows_live`. */
    uint64_t live_count, live_bytes;
    int64_t live_count_delta, live_bytes_delta;
};

/* A holder that grew. It includes the fields below it that only grew along with their objects. */
struct clrpeek_holder_change {
    const char *path, *within; /* as in struct clrpeek_holder */
    /* What it gained: the nearest type of the user's, or else another. It may be NULL. */
    const char *type;
    int64_t count_delta;                /* of that type */
    int64_t objects_delta, bytes_delta; /* of all types */
    /* The old side lacks some references, and has enough unreached objects to explain this. */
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

    uint32_t knows_live, knows_holders; /* each only if both sides do */
    int64_t live_count_delta, live_bytes_delta;
    /* Those that gained 0.5% of the live bytes or 500 of their type, most growth first. */
    const struct clrpeek_holder_change *const *holders;
    size_t holder_count;
};

enum clrpeek_diff_flags {
    CLRPEEK_DIFF_BY_COUNT = 1 << 0, /* order the lists by growth in objects, and not in bytes */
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
