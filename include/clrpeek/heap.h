/* What fills the heap, and whether it is sound. Part of <clrpeek/clrpeek.h>.
 *
 * These questions read the heap, so they need a core, or a snapshot that still holds its target;
 * take it with CLRPEEK_SNAPSHOT_AWAIT_HEAP. They spread over the CPUs that the caller may use. */
#ifndef CLRPEEK_HEAP_H
#define CLRPEEK_HEAP_H

#include <clrpeek/roots.h>

#ifdef __cplusplus
extern "C" {
#endif

enum clrpeek_heap_flags {
    /* Resume the target as soon as its bytes are read, and do the rest afterwards. */
    CLRPEEK_HEAP_RESUME = 1 << 0,
};

struct clrpeek_heap_options {
    size_t size;
    uint64_t flags; /* enum clrpeek_heap_flags */
};

/* ---- Counting ---- */

struct clrpeek_generation {
    const char *name; /* such as "gen0" or "large" */
    uint64_t count, bytes;
    uint64_t free_bytes; /* between its objects */
};

struct clrpeek_type_total {
    const char *name;
    uint64_t id; /* the address in an instance's type word; one of them, if there are several */
    uint64_t load_count; /* the types of this name that it sums, from several contexts or domains */
    uint64_t count, bytes;
    const uint64_t *generation_counts, *generation_bytes; /* one for each of the generations */
};

struct clrpeek_census {
    const char *collector; /* such as "server, regions" */
    uint64_t count, bytes, free_bytes;
    const struct clrpeek_generation *const *generations; /* youngest first */
    size_t generation_count;
    const struct clrpeek_type_total *const *types; /* those with instances, most bytes first */
    size_t type_count;
};

/* Counts every object, dead or alive. If an earlier question on the snapshot has walked the whole
 * heap this uses its counts, and the target may have resumed. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_heap_census(struct clrpeek_snapshot *snapshot, const struct clrpeek_heap_options *options,
                    const struct clrpeek_census **census, struct clrpeek_error *error);

/* ---- Duplicate strings ---- */

struct clrpeek_duplicate {
    const char *text; /* as UTF-8 */
    uint32_t length;  /* of the whole string, in UTF-16 units */
    uint32_t is_cut;  /* `text` is only the start */
    uint64_t count;
    uint64_t wasted_bytes; /* in all copies but one */
    uint64_t object;       /* one of the copies */
};

struct clrpeek_duplicates {
    uint64_t string_count, distinct_count, wasted_bytes;
    const struct clrpeek_duplicate *const *duplicates; /* most waste first */
    size_t duplicate_count;
};

/* Finds the strings that have equal copies, dead or alive. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_heap_duplicates(struct clrpeek_snapshot *snapshot,
                        const struct clrpeek_heap_options *options,
                        const struct clrpeek_duplicates **duplicates, struct clrpeek_error *error);

/* ---- The process's memory ---- */

/* In bytes. For a live process, what is in RAM or in swap; a core records only what was mapped. */
struct clrpeek_footprint {
    uint32_t is_resident; /* 0 for a core */
    uint32_t padding;
    uint64_t total;
    uint64_t gc_heap; /* with its free space and the collector's tables */
    uint64_t code;    /* libraries, assemblies, and what the runtime has compiled */
    uint64_t stacks;
    uint64_t files;  /* other mapped files */
    uint64_t native; /* all the rest: malloc, and the runtime's own records */
    uint64_t swapped;

    /* The tightest limit among its cgroups, and all that counts against it. 0 if there is none. */
    uint64_t cgroup_limit, cgroup_usage;

    /* Over half is native, and more than the runtime's own needs explain. Never set for a core. */
    uint32_t is_mostly_native;
    uint32_t more_padding;
};

struct clrpeek_footprint_options {
    size_t size;
    uint64_t flags; /* none yet */
};

/* It reads no objects. After another question about the heap, the target may have resumed. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_footprint_measure(struct clrpeek_snapshot *snapshot,
                          const struct clrpeek_footprint_options *options,
                          const struct clrpeek_footprint **footprint, struct clrpeek_error *error);

/* ---- Verification ---- */

enum clrpeek_problem_kind {
    CLRPEEK_PROBLEM_TYPE_WORD = 0, /* `value`, the object's first word, is no type */
    CLRPEEK_PROBLEM_SIZE = 1,      /* the object's size, `value`, cannot be */
    CLRPEEK_PROBLEM_REFERENCE = 2, /* the object refers to `value`, which is no object */
    CLRPEEK_PROBLEM_ROOT = 3,      /* likewise a root; there is no object */
    CLRPEEK_PROBLEM_TYPE = 4,      /* the runtime's record of a type, at `value`, is damaged */
};

/* An object, or a slot in one, or a root. */
struct clrpeek_mention {
    uint64_t object; /* 0 for a root */
    const char *type;
    uint64_t size;
    const char *field; /* or what the root is, in words */
    uint64_t slot;     /* the address of the field or root, or 0 */
};

struct clrpeek_problem {
    uint32_t kind; /* enum clrpeek_problem_kind */
    uint32_t padding;
    const char *description;
    uint64_t value;
    const struct clrpeek_mention *place;    /* never NULL */
    const struct clrpeek_mention *previous; /* the object before it, or NULL */
    uint64_t resumed_at;                    /* where the walk went on; 0 if it was not held up */

    /* Who points into the damage; for a damaged type, its instances. Only the first are listed. */
    const struct clrpeek_mention *const *mentions;
    size_t mention_count;
    uint64_t mention_total;
};

struct clrpeek_verification {
    uint64_t object_count, reference_count, root_count; /* how many were checked */
    const struct clrpeek_problem *const *problems;      /* the first thousand; causes first */
    size_t problem_count;
    uint64_t problem_total;

    /* Likewise, what looks damaged where the runtime was changing the heap, and is of no concern
     * to any object that is known to be alive. With any of these the answer is partial. */
    const struct clrpeek_problem *const *uncertain;
    size_t uncertain_count;
    uint64_t uncertain_total;
};

/* During a collection it checks what it can, and the warnings say what it could not. Take the
 * snapshot with CLRPEEK_SNAPSHOT_AWAIT_BACKGROUND to avoid that. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_heap_verify(struct clrpeek_snapshot *snapshot, const struct clrpeek_heap_options *options,
                    const struct clrpeek_verification **verification, struct clrpeek_error *error);

#ifdef __cplusplus
}
#endif

#endif
