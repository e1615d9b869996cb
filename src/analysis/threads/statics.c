#include "analysis/threads/statics.h"

#include "runtime/cache.h"
#include "runtime/objects.h"

static void release(void *state)
{
    struct cp_known_statics *statics = state;
    cp_vector_deinit(&statics->all);
    if (statics->runtime->known_statics == statics)
        statics->runtime->known_statics = NULL;
}

static cp_status add_static(void *context, const struct cp_root *root)
{
    struct cp_known_statics *statics = context;
    struct cp_runtime *runtime = statics->runtime;
    if (root->kind == CLRPEEK_ROOT_HANDLE)
        return CLRPEEK_CANCELLED;
    if (root->kind != CLRPEEK_ROOT_STATIC || !root->value || !root->name)
        return CLRPEEK_OK;
    /* An object that is being moved may be anything. */
    struct cp_datum object = cp_object_at(runtime, root->value);
    struct cp_known_static known = {
        root->slot,
        root->value,
        cp_arena_strdup(runtime->cache_arena, root->name),
        root->origin,
        .may_move = root->holder != 0,
        .is_wait_handle = !object.shape || cp_is_instance(object, CP_TYPE_WAIT_HANDLE),
    };
    runtime->cache_additions++;
    return known.name && cp_vector_push(&statics->all, known) ? CLRPEEK_OK : CLRPEEK_NO_MEMORY;
}

void cp_known_statics_learn(struct cp_runtime *runtime)
{
    struct cp_known_statics *statics = cp_runtime_new_state(runtime, sizeof(*statics), release);
    if (!statics)
        return;
    statics->runtime = runtime;
    CP_NOTES_SCOPE(scope, runtime);
    struct clrpeek_error error;
    cp_status status = runtime->backend->roots->global_roots(runtime, add_static, statics, &error);
    if ((!status || status == CLRPEEK_CANCELLED) && !cp_notes_lack(&scope.notes, CP_DOMAIN_ROOTS))
        runtime->known_statics = statics;
}

uint64_t cp_known_static_read(struct cp_runtime *runtime, const struct cp_known_static *known)
{
    struct cp_reader reader = cp_reader_over(&runtime->snapshot->memory);
    runtime->snapshot->is_sweeping = true;
    uint64_t value = cp_read_pointer(&reader, known->slot);
    runtime->snapshot->is_sweeping = false;
    return known->may_move && value != known->value ? 0 : value;
}
