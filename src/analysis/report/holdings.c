#include "analysis/report/holdings.h"

#include "runtime/cache.h"
#include "runtime/heap.h"
#include "runtime/roots.h"

enum {
    HELD_MAX = 1024,
    NESTING_MAX = 3,
};

static void add(cp_holdings *holdings, struct cp_datum object)
{
    if (object.shape && holdings->count < HELD_MAX && !cp_vector_push(holdings, object))
        cp_allocation_failed();
}

struct search {
    cp_holdings *holdings;
    struct cp_runtime *runtime;
    uint64_t end;
};

/* Native code is given the address of the characters, which on .NET follow the type and the length.
 */
static void add_pinned_string(const struct search *search, const struct cp_root *root)
{
    uint64_t address = root->value - CP_POINTER_SIZE - sizeof(uint32_t);
    if (!(root->flags & CLRPEEK_ROOT_PINNED) || (root->flags & CLRPEEK_ROOT_CONSERVATIVE) ||
        address % CP_POINTER_SIZE)
        return;
    struct cp_datum object = cp_object_at(search->runtime, address);
    if (cp_datum_string(object, 1))
        add(search->holdings, object);
}

/* A conservative root has no frame, but its slot tells where it is. */
static cp_status add_root(void *context, const struct cp_root *root)
{
    struct search *search = context;
    struct cp_runtime *runtime = search->runtime;
    uint64_t place = root->frame ? root->frame->sp : root->slot;
    bool is_guess = root->flags & (CLRPEEK_ROOT_CONSERVATIVE | CLRPEEK_ROOT_INTERIOR);
    if (root->kind != CLRPEEK_ROOT_STACK || place >= search->end)
        return CLRPEEK_OK;
    if (root->value % CP_POINTER_SIZE)
        add_pinned_string(search, root);
    else if (!is_guess || (runtime->heap && cp_heap_range_at(runtime->heap, root->value)))
        add(search->holdings, cp_object_at(runtime, root->value));
    return search->holdings->count < HELD_MAX ? CLRPEEK_OK : CLRPEEK_CANCELLED;
}

/* What is wrong with a stack or its roots is for the questions about those to say. */
void cp_holdings_add_thread(cp_holdings *holdings, struct cp_runtime *runtime,
                            const struct clrpeek_thread *thread, const struct clrpeek_frame *limit)
{
    const struct cp_os_thread *os = cp_snapshot_find_thread(runtime->snapshot, thread->tid);
    struct search search = {holdings, runtime, limit && limit->sp ? limit->sp : UINT64_MAX};
    struct clrpeek_error ignored;
    CP_NOTES_SCOPE(scope, runtime);
    CP_IGNORE_HOLES();
    if (os)
        runtime->backend->roots->thread_roots(runtime, os, add_root, &search, &ignored);
    cp_notes_deinit(&scope.notes);
}

static void add_fields(cp_holdings *holdings, struct cp_datum datum, unsigned depth)
{
    const struct cp_shape *shape = cp_datum_shape(datum);
    for (size_t i = 0; shape && depth < NESTING_MAX && i < shape->field_count; i++) {
        const struct cp_field *field = &shape->fields[i];
        if (field->slot.kind == CP_SLOT_STRUCT)
            add_fields(holdings, cp_datum_member(datum, field), depth + 1);
        else if (field->slot.kind == CP_SLOT_REFERENCE)
            add(holdings, cp_datum_object(cp_datum_member(datum, field)));
    }
}

/* A task that is no method may carry what its library needs in its state, alone or in a tuple. */
void cp_holdings_add_call(cp_holdings *holdings, struct cp_datum call)
{
    add(holdings, call);
    if (cp_is_instance(call, CP_TYPE_MACHINE_BOX)) {
        struct cp_datum machine = cp_datum_field(call, CP_FIELD_BOXED_MACHINE);
        add_fields(holdings, cp_datum_shape(machine) ? machine : cp_datum_object(machine), 0);
    } else if (cp_is_instance(call, CP_TYPE_TASK)) {
        struct cp_datum state = cp_datum_follow(call, CP_FIELD_TASK_STATE);
        add(holdings, state);
        if (cp_is_instance(state, CP_TYPE_TUPLE))
            add_fields(holdings, state, 0);
    } else if (cp_is_instance(call, CP_TYPE_CONTINUATION) ||
               (call.shape && call.shape->async_state)) {
        add_fields(holdings, call, 0);
    }
}

void cp_holdings_add_captured(cp_holdings *holdings, struct cp_datum object)
{
    if (cp_is_instance(object, CP_TYPE_DELEGATE))
        add(holdings, cp_datum_follow(object, CP_FIELD_DELEGATE_TARGET));
    else if (cp_is_instance(object, CP_TYPE_CONTINUATION_WRAPPER))
        add(holdings, cp_datum_follow(object, CP_FIELD_WRAPPED_CONTINUATION));
    else if (object.shape && object.shape->definition[0] == '<')
        add_fields(holdings, object, 0);
}

struct cp_datum cp_holdings_find(const cp_holdings *holdings, struct cp_runtime *runtime,
                                 enum cp_type_id type)
{
    CP_FOR_EACH(object, holdings) {
        if (cp_is_instance(*object, type))
            return *object;
    }
    return cp_object_at(runtime, 0);
}

cp_roles cp_roles_of(struct cp_role_cache *cache, const struct clrpeek_frame *frame)
{
    if (!frame || !frame->method || frame->kind == CLRPEEK_FRAME_NATIVE)
        return 0;
    const cp_roles *known = cp_map_get(&cache->by_name, (uintptr_t)frame->method);
    if (known)
        return *known;
    cp_roles roles = cp_classlib_method_roles(cp_classlib_of(cache->runtime), frame->method);
    cp_roles *kept = cp_arena_copy(cache->runtime->arena, &roles, sizeof(roles));
    if (kept && !cp_map_put(&cache->by_name, (uintptr_t)frame->method, kept))
        cp_allocation_failed();
    return roles;
}

cp_roles cp_roles_of_thread(struct cp_role_cache *cache, const struct clrpeek_thread *thread,
                            const struct clrpeek_frame *limit)
{
    cp_roles roles = 0;
    for (size_t i = 0; i < thread->frame_count && thread->frames[i] != limit; i++)
        roles |= cp_roles_of(cache, thread->frames[i]);
    return roles;
}
