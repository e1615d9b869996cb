/* What keeps objects alive. Part of <clrpeek/clrpeek.h>. */
#ifndef CLRPEEK_ROOTS_H
#define CLRPEEK_ROOTS_H

#include <clrpeek/stacks.h>

#ifdef __cplusplus
extern "C" {
#endif

enum clrpeek_root_kind {
    CLRPEEK_ROOT_STACK = 0,
    CLRPEEK_ROOT_STATIC = 1,
    CLRPEEK_ROOT_THREAD_STATIC = 2,
    CLRPEEK_ROOT_HANDLE = 3,
    CLRPEEK_ROOT_FINALIZER = 4, /* the object waits for its finalizer to run */
    CLRPEEK_ROOT_RUNTIME = 5,   /* the runtime holds it for a purpose of its own */
};

enum clrpeek_root_flags {
    CLRPEEK_ROOT_INTERIOR = 1 << 0, /* the value may point into an object, or outside the heap */
    CLRPEEK_ROOT_PINNED = 1 << 1,   /* the collector may not move the object */
    CLRPEEK_ROOT_CONSERVATIVE = 1 << 2, /* the value only looks like a reference */

    /* A root with any of these three does not keep its object alive. */
    CLRPEEK_ROOT_WEAK = 1 << 3,
    CLRPEEK_ROOT_DEPENDENT = 1 << 4,   /* while the object lives, so does `dependent` */
    CLRPEEK_ROOT_COLLECTIBLE = 1 << 5, /* a static that dies with its load context */

    /* It keeps its object alive only while native code holds a count, which cannot be read. */
    CLRPEEK_ROOT_UNCERTAIN = 1 << 6,
};

/* The circumstances in which a thread holds a root. */
enum clrpeek_root_frame_kinds {
    CLRPEEK_ROOT_IN_MANAGED = 1 << 0,
    CLRPEEK_ROOT_IN_ACTIVE = 1 << 1, /* interrupted, so its scratch registers count */
    CLRPEEK_ROOT_IN_FUNCLET = 1 << 2,
    CLRPEEK_ROOT_IN_FILTER = 1 << 3,
    CLRPEEK_ROOT_IN_PARENT_OF_FUNCLET = 1 << 4,
    CLRPEEK_ROOT_IN_HIJACKED = 1 << 5, /* the runtime has replaced a return address */
    CLRPEEK_ROOT_IN_FAULTED = 1 << 6,
    CLRPEEK_ROOT_IN_GC_FRAME = 1 << 7, /* a variable of the runtime's native code */
    CLRPEEK_ROOT_IN_EXCEPTION_TRACKER = 1 << 8,
};

struct clrpeek_root {
    uint32_t kind;   /* enum clrpeek_root_kind */
    uint32_t flags;  /* enum clrpeek_root_flags */
    uint64_t value;  /* what the slot or register holds; never 0 */
    uint64_t object; /* the object at or around `value`, or 0 if there is none */
    const char *type;
    uint64_t slot;             /* where the value is in memory, or 0 */
    const char *register_name; /* a register that a callee has saved has a slot too */
    const char *name;          /* `Shop.Cache.entries`, or what the runtime holds it for */
    uint64_t holder;           /* the runtime's object that the slot lies in, or 0 */

    const char *handle_kind; /* such as "strong", "pinned", "weak-short" or "dependent" */
    uint64_t dependent;
    const char *dependent_type;

    int32_t tid;          /* 0 unless a thread holds it */
    uint32_t frame_kinds; /* enum clrpeek_root_frame_kinds */
    const char *thread_name;
    const struct clrpeek_frame *frame; /* the roots of one frame share it; may be NULL */
    const char *transition;            /* the runtime's record on the stack that holds it */
    uint32_t origin; /* of a static's type, or of the frame: enum clrpeek_origin */
    uint32_t padding;
};

struct clrpeek_roots {
    /* Thread by thread, innermost frame first, and then those that belong to no thread. */
    const struct clrpeek_root *const *roots;
    size_t root_count;
};

struct clrpeek_roots_options {
    size_t size;
    uint64_t flags; /* none yet */
};

/* Every root that is not null. Needs a core, or a snapshot that still holds its target. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_roots_find(struct clrpeek_snapshot *snapshot, const struct clrpeek_roots_options *options,
                   const struct clrpeek_roots **roots, struct clrpeek_error *error);

#ifdef __cplusplus
}
#endif

#endif
