/* Going between objects and handles, which a thread may do only in a scope. */
#include "library/handle_table.h"
#include "library/threads.h"

int clrpeek_handle_new(MonoObject *object, uint32_t flags, clrpeek_handle *handle,
                       struct clrpeek_error *error)
{
    *handle = 0;
    uint32_t strength = flags & ~CLRPEEK_HANDLE_LOCAL;
    if (strength > CLRPEEK_HANDLE_PINNED)
        return cp_fail(error, CLRPEEK_INVALID, "a handle is one of strong, weak and pinned");
    int status = cp_require_scope(error);
    if (status || !object)
        return status;
    uint32_t gc_handle = strength == CLRPEEK_HANDLE_WEAK
                             ? mono_gchandle_new_weakref(object, false)
                             : mono_gchandle_new(object, strength == CLRPEEK_HANDLE_PINNED);
    clrpeek_handle made;
    status = cp_handle_wrap(gc_handle, mono_object_get_domain(object), &made, error);
    if (!status && (flags & CLRPEEK_HANDLE_LOCAL))
        status = cp_local_add((struct cp_local){.handle = made}, error);
    *handle = status ? 0 : made;
    return status;
}

int clrpeek_handle_target(clrpeek_handle handle, MonoObject **object, struct clrpeek_error *error)
{
    *object = NULL;
    int status = cp_require_scope(error);
    if (status || !handle)
        return status;
    /* Holding a reference keeps another thread from freeing Mono's handle meanwhile. */
    status = clrpeek_handle_ref(handle, error);
    if (status)
        return status;
    uint32_t gc_handle = cp_handle_unwrap(handle);
    *object = gc_handle ? mono_gchandle_get_target(gc_handle) : NULL;
    return clrpeek_handle_unref(handle, error);
}

int clrpeek_handle_copy(clrpeek_handle source, uint32_t flags, clrpeek_handle *handle,
                        struct clrpeek_error *error)
{
    MonoObject *object;
    *handle = 0;
    int status = clrpeek_handle_target(source, &object, error);
    return status ? status : clrpeek_handle_new(object, flags, handle, error);
}
