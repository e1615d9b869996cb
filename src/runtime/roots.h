/* Where a collection starts. These calls read objects and tables, so the target must be frozen,
 * or have an instant. */
#pragma once

#include <clrpeek/roots.h>

#include "runtime/backend.h"
#include "target/range_set.h"

/* A root as it was found. Its strings are static, or last as long as the snapshot. */
struct cp_root {
    enum clrpeek_root_kind kind;
    uint32_t flags; /* enum clrpeek_root_flags */
    uint64_t value; /* a visitor ignores 0, so a back end need not filter */
    uint64_t slot;  /* 0 for a register that is still in the CPU, and for a derived value */
    const char *register_name;
    const char *name;           /* of a static, or of what the runtime holds it for */
    enum clrpeek_origin origin; /* of a static's type */

    /* For a static whose slot lies in an object of the runtime's, that object. The collector
     * reaches the slot only through it. Likewise for an ephemeron and its array. */
    uint64_t holder;

    const char *handle_kind; /* contains "weak" or "dependent" where the flags say so */
    uint64_t interior_slot;  /* of a handle: a pointer into `value` that moves with it, or 0 */
    uint64_t dependent;      /* with CLRPEEK_ROOT_DEPENDENT: what lives while `value` does */

    const struct cp_os_thread *thread; /* NULL unless a thread holds it */
    const struct cp_frame *frame;      /* may be NULL; lasts only for the visit */
    uint32_t frame_kinds;              /* enum clrpeek_root_frame_kinds */
    const char *transition;
};

static inline bool cp_root_keeps_alive(const struct cp_root *root)
{
    return !(root->flags & (CLRPEEK_ROOT_WEAK | CLRPEEK_ROOT_DEPENDENT | CLRPEEK_ROOT_COLLECTIBLE));
}

/* The root lasts only for the call. A failure ends the walk, which returns it. */
typedef cp_status cp_root_visitor(void *context, const struct cp_root *root);

/* Which static field is wanted. */
struct cp_static_query {
    const char *type_name; /* as in C#, with its namespace, of a type that is not generic */
    const char *field_name;
    const struct cp_os_thread *thread; /* for a thread static; else NULL */
};

struct cp_root_ops {
    /* Visits what a thread holds: its frames, innermost first, then its thread statics. A failure
     * other than the visitor's says why they are partial; damage may also just be noted as a gap.
     */
    cp_status (*thread_roots)(struct cp_runtime *runtime, const struct cp_os_thread *thread,
                              cp_root_visitor *visit, void *context, struct clrpeek_error *error);

    /* Likewise for statics, handles, the finalizer queue and whatever the runtime has registered.
     * Statics come before handles. Each dependent handle or ephemeron comes as a root with
     * CLRPEEK_ROOT_DEPENDENT. */
    cp_status (*global_roots)(struct cp_runtime *runtime, cp_root_visitor *visit, void *context,
                              struct clrpeek_error *error);

    /* Runs in a stop, for a heap that is read afterwards. It reads whatever the two above will need
     * that changes and is neither stack nor heap, so that it is remembered. It adds to `holders`
     * the objects of the heap in which roots lie and which the collector rewrites. */
    void (*retain)(struct cp_runtime *runtime, cp_range_set *holders);

    /* Where a static field's value is: the reference, the number, or the first byte of the struct.
     * CLRPEEK_NOT_FOUND if the type is not loaded or has no storage for its statics yet. */
    cp_status (*find_static)(struct cp_runtime *runtime, const struct cp_static_query *query,
                             uint64_t *address, struct clrpeek_error *error);
};

/* Visits every root that is not null: each thread's, then the global ones. What cannot be read is
 * noted as a gap, so this fails only if the visitor does, or memory runs out. */
CP_CHECKED cp_status cp_roots_visit(struct cp_runtime *runtime, cp_root_visitor *visit,
                                    void *context, struct clrpeek_error *error);
