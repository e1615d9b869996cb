/* Who refers to whom: retained sizes and root paths. Part of <clrpeek/clrpeek.h>.
 *
 * Call clrpeek_graph_read() first. It copies what it needs from the target, and the other calls
 * work on that copy, so the target may be running again. */
#ifndef CLRPEEK_GRAPH_H
#define CLRPEEK_GRAPH_H

#include <clrpeek/roots.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- The graph ---- */

enum clrpeek_graph_flags {
    /* Resume the target as soon as its bytes are read, and build the graph afterwards. */
    CLRPEEK_GRAPH_RESUME = 1 << 0,
};

struct clrpeek_graph_options {
    size_t size;
    uint64_t flags; /* enum clrpeek_graph_flags */
    /* The most bytes that the analysis may use. The default is what the machine and this process's
     * cgroup have left. */
    uint64_t memory_limit;
};

/* Reads every object, reference and root. Needs a core, a brief snapshot, or one that still holds
 * its target. Fails with CLRPEEK_LIMIT, before it allocates, if the analysis would not fit in
 * memory. A second call does nothing. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_graph_read(struct clrpeek_snapshot *snapshot, const struct clrpeek_graph_options *options,
                   struct clrpeek_error *error);

struct clrpeek_heapsnapshot_options {
    size_t size;
    uint64_t flags; /* none yet */
};

/* Writes the live objects to `fd` in the .heapsnapshot format of Chrome's DevTools. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_heapsnapshot_write(struct clrpeek_snapshot *snapshot, int fd,
                           const struct clrpeek_heapsnapshot_options *options,
                           struct clrpeek_error *error);

/* ---- Root paths ---- */

enum clrpeek_step_kind {
    CLRPEEK_STEP_ROOT = 0,      /* the first step: the root holds it */
    CLRPEEK_STEP_FIELD = 1,     /* a field or element of the object before it */
    CLRPEEK_STEP_DEPENDENT = 2, /* a dependent handle or ephemeron, whose key is the one before */
    CLRPEEK_STEP_LOADER = 3,    /* it keeps the collectible type of the one before it loaded */
    CLRPEEK_STEP_OMITTED = 4,   /* stands for `repeat` objects in the middle of a very long path */
};

struct clrpeek_step {
    uint64_t object;
    const char *type;
    uint64_t size;
    const char *field; /* through which it was reached: `next`, `[3]`, `[3].value`; may be NULL */
    uint32_t kind;     /* enum clrpeek_step_kind */

    /* A long linked run is folded. This step and the `period - 1` after it are then the first of
     * `repeat` rounds through the same types, and `field` is NULL where the rounds differ in it.
     * Otherwise both are 1. */
    uint32_t period;
    uint64_t repeat;

    uint32_t origin; /* of its type: enum clrpeek_origin */
    uint32_t padding;
};

struct clrpeek_path {
    const struct clrpeek_root *root;
    const struct clrpeek_step *const *steps; /* the last is the object asked for */
    size_t step_count;
    uint64_t length; /* objects on the path, before folding */

    /* For a type, the instances whose shortest paths are like this one. Otherwise the object. */
    uint64_t count, bytes;
    uint64_t slot_count; /* the roots that it stands for: a frame's slots, or equal handles */
};

enum clrpeek_liveness {
    CLRPEEK_LIVENESS_UNKNOWN = 0, /* no path was found, but the graph is not complete */
    CLRPEEK_LIVENESS_ROOTED = 1,
    CLRPEEK_LIVENESS_UNROOTED = 2,
};

struct clrpeek_paths {
    uint32_t liveness;     /* enum clrpeek_liveness; for a type, rooted if any instance is */
    uint32_t complete;     /* 0 if objects, references or roots may be missing */
    uint64_t object;       /* the object at or around the address; 0 for a type */
    const char *type;      /* the full name, or NULL if several types matched */
    uint64_t count, bytes; /* of the object, or of all instances */
    uint64_t unreached_count, unreached_bytes; /* those of them to which no path was found */

    /* For an object, one from each root, with equal ones merged; the lasting roots come first, and
     * then the shortest. For a type, the largest group first. */
    const struct clrpeek_path *const *paths;
    size_t path_count;
    uint64_t path_total;
    uint32_t was_running; /* as in struct clrpeek_retained */
    /* Of `path_total`, those left out because they changed before they could be confirmed. */
    uint32_t unconfirmed_count;
    /* No type has the name. The answer is about the objects that the statics so named hold. */
    uint64_t is_of_statics;
};

enum clrpeek_paths_flags {
    CLRPEEK_PATHS_SUBTYPES = 1 << 0, /* `type` stands for its subclasses and implementers too */
    CLRPEEK_PATHS_STATICS = 1 << 1,  /* it may also name statics, as in `Cache.entries` */
};

/* Give `address` or `type`. */
struct clrpeek_paths_options {
    size_t size;
    uint64_t flags; /* enum clrpeek_paths_flags */
    uint64_t address;
    const char *type; /* spelt as in C#; the namespace may be left out, and `*` is any text */
    size_t max_paths; /* 0 for all */
};

/* Why an object, or the instances of a type, are alive. CLRPEEK_NOT_FOUND if there are none. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_paths_find(struct clrpeek_snapshot *snapshot, const struct clrpeek_paths_options *options,
                   const struct clrpeek_paths **paths, struct clrpeek_error *error);

/* ---- Retained sizes ----
 *
 * An object dominates another if every path from a root to that other passes through it. It retains
 * its own bytes and those of all that it dominates. */

struct clrpeek_retained_type {
    uint64_t id; /* as in the census, where types of the same name are one */
    const char *name;
    uint64_t count, bytes;
    uint64_t live_count, live_bytes;
    uint64_t retained; /* by any of its instances; no byte counts twice */
};

/* Objects of one type that have their dominators in the parent node. Small nodes are left out. */
struct clrpeek_dominator {
    const char *type; /* NULL for the top of the tree, which stands for the roots */
    uint64_t count, bytes, retained;
    uint64_t object;                                 /* the one that retains most */
    const struct clrpeek_dominator *const *children; /* by retained size, largest first */
    size_t child_count;
};

/* One object, or several of one type, that retain a tenth of the live bytes or more. */
struct clrpeek_suspect {
    const char *type;
    uint64_t count, retained;
    uint64_t object; /* the one that retains most */

    /* Where the memory piles up. Of several objects, that is themselves, and `object` is 0. */
    uint64_t accumulation_object;
    const char *accumulation_type;
    uint64_t accumulation_retained;

    /* The type that most of those bytes hang from, and how many of its instances are there. */
    const char *content_type;
    uint64_t content_count, content_bytes;

    /* To the accumulation point; for several objects, the path that most of them share. NULL if
     * the snapshot is a brief one, and the path changed before it could be confirmed. */
    const struct clrpeek_path *path;

    /* In sentences: what it is and how much it retains, and where under it the memory piles up. */
    const char *headline, *explanation;

    /* The field that the user is likeliest to know it by, such as `Shop.Cache.entries`; and
     * the type of theirs that retains the most under the accumulation point. Each may be NULL. */
    const char *holder;
    const char *user_type;
    uint64_t user_type_count;
};

struct clrpeek_retained {
    uint64_t live_count, live_bytes;
    /* No root reaches these. They are garbage only if `complete` is set. */
    uint64_t unreached_count, unreached_bytes;
    uint64_t reference_count;
    uint32_t complete; /* 0 if objects, references or roots may be missing */
    uint32_t padding;

    const struct clrpeek_retained_type *const *types; /* by retained size, largest first */
    size_t type_count;
    const struct clrpeek_suspect *const *suspects; /* largest first */
    size_t suspect_count;
    const struct clrpeek_dominator *tree; /* NULL without CLRPEEK_RETAINED_TREE */

    /* `complete` is 0 only because the program was at work while a brief snapshot was read. A
     * reference that it moved meanwhile may not have been seen. */
    uint64_t was_running;
};

enum clrpeek_retained_flags {
    CLRPEEK_RETAINED_TREE = 1 << 0,
};

struct clrpeek_retained_options {
    size_t size;
    uint64_t flags; /* enum clrpeek_retained_flags */
};

/* What each type retains, and the likeliest leaks. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_retained_compute(struct clrpeek_snapshot *snapshot,
                         const struct clrpeek_retained_options *options,
                         const struct clrpeek_retained **retained, struct clrpeek_error *error);

#ifdef __cplusplus
}
#endif

#endif
