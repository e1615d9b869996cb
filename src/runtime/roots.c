#include "runtime/roots.h"

/* Stands between a back end and the caller's visitor, to tell their failures apart. */
struct relay {
    cp_root_visitor *visit;
    void *context;
    cp_status status;
};

static cp_status pass_on(void *context, const struct cp_root *root)
{
    struct relay *relay = context;
    if (root->value && !relay->status)
        relay->status = relay->visit(relay->context, root);
    return relay->status;
}

/* Whether the walk goes on with less. */
static bool is_damage(struct relay *relay, cp_status status)
{
    if (status == CLRPEEK_NO_MEMORY && !relay->status)
        relay->status = status;
    return status && !relay->status;
}

cp_status cp_roots_visit(struct cp_runtime *runtime, cp_root_visitor *visit, void *context,
                         struct clrpeek_error *error)
{
    const struct cp_root_ops *ops = runtime->backend->roots;
    struct relay relay = {visit, context, CLRPEEK_OK};
    struct clrpeek_error damage;
    CP_FOR_EACH(thread, &runtime->snapshot->threads) {
        if (!relay.status &&
            is_damage(&relay, ops->thread_roots(runtime, thread, pass_on, &relay, &damage)))
            cp_note_gap(runtime->notes, CP_ROOTS_MISSING, "the roots of thread %d are partial: %s",
                        thread->tid, damage.message);
    }
    if (!relay.status && is_damage(&relay, ops->global_roots(runtime, pass_on, &relay, &damage)))
        cp_note_gap(runtime->notes, CP_ROOTS_MISSING, "the global roots are partial: %s",
                    damage.message);

    if (relay.status == CLRPEEK_NO_MEMORY)
        return cp_fail_no_memory(error);
    return relay.status ? cp_fail(error, relay.status, "the walk of the roots was cut short")
                        : CLRPEEK_OK;
}
