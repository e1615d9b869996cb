/* The threads that are attached to the runtime. */
#pragma once

#include "mono/thread_record.h"

/* Fills `learnt.threads`, while the target is stopped. */
CP_CHECKED cp_status cp_mono_threads_capture(struct cp_mono *mono, struct clrpeek_error *error);

/* Visits the record of each attached thread. It needs no snapshot, and says nothing of damage. */
void cp_mono_thread_infos_visit(struct cp_mono *mono,
                                void (*visit)(void *context, struct cp_layout_reader reader,
                                              uint64_t info),
                                void *context);

/* NULL for a thread that is not attached. */
static inline struct cp_mono_thread *mono_thread_of(const struct cp_mono *mono,
                                                    const struct cp_os_thread *thread)
{
    /* The C library may keep its record of a thread below the thread pointer. */
    struct cp_mono_thread *found = NULL;
    unsigned reach = thread->thread_pointer ? mono->runtime.source->cpu->pthread_reach : 0;
    for (unsigned distance = 0; !found && distance <= reach; distance += CP_POINTER_SIZE)
        found = cp_map_get(&mono->learnt.threads_by_pthread, thread->thread_pointer - distance);
    return found;
}

/* Its System.Threading.InternalThread, which never moves, or 0 if it has none. */
uint64_t cp_mono_internal_thread(struct cp_mono *mono, const struct cp_mono_thread *thread);

/* For struct cp_value_ops. */
uint64_t cp_mono_thread_object(struct cp_runtime *runtime, const struct cp_os_thread *thread);

/* The back end's `capture_batch` and `confirm_batches`. */
CP_CHECKED cp_status cp_mono_threads_capture_batch(struct cp_runtime *runtime,
                                                   struct clrpeek_error *error);
bool cp_mono_threads_confirm_batches(struct cp_runtime *runtime);
