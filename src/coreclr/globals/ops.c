#include "coreclr/globals/handles.h"
#include "coreclr/globals/owners.h"
#include "coreclr/globals/retain.h"
#include "coreclr/globals/statics.h"
#include "coreclr/stack_roots/thread.h"

static cp_status thread_roots(struct cp_runtime *runtime, const struct cp_os_thread *thread,
                              cp_root_visitor *visit, void *context, struct clrpeek_error *error)
{
    /* A stack that is partial takes nothing from the statics. */
    cp_status stack = cp_clr_thread_roots(runtime, thread, visit, context, error);
    cp_status statics = cp_clr_statics_visit(clr_of(runtime), thread, visit, context);
    return statics ? statics : stack;
}

/* Names the handles by which the runtime holds a collectible load context. */
struct namer {
    const struct cp_map *contexts;
    cp_root_visitor *visit;
    void *context;
};

static cp_status name_handle(void *context, const struct cp_root *root)
{
    const struct namer *namer = context;
    struct cp_root named = *root;
    named.name = cp_map_get(namer->contexts, root->value);
    return namer->visit(namer->context, &named);
}

static cp_status global_roots(struct cp_runtime *runtime, cp_root_visitor *visit, void *context,
                              struct clrpeek_error *error CP_UNUSED)
{
    struct cp_clr *clr = clr_of(runtime);
    cp_status status = cp_clr_statics_visit(clr, NULL, visit, context);
    if (status)
        return status;
    struct namer namer = {&clr->globals->contexts, visit, context};
    status = cp_clr_handles_visit(clr, name_handle, &namer);
    return status ? status : cp_clr_finalizer_queue_visit(clr, visit, context);
}

const struct cp_root_ops cp_clr_root_ops = {
    .thread_roots = thread_roots,
    .global_roots = global_roots,
    .retain = cp_clr_roots_retain,
    .find_static = cp_clr_find_static,
};
