#include "analysis/threads/survey.h"

bool cp_survey_step(struct cp_survey *survey)
{
    enum {
        POLL_INTERVAL = 1024
    };
    if (!survey->status && ++survey->steps % POLL_INTERVAL == 0)
        survey->status = cp_snapshot_poll(survey->runtime->snapshot, "following tasks",
                                          survey->steps, 0, &survey->error);
    return !survey->status && !survey->is_out_of_memory;
}

cp_roles cp_survey_roles(struct cp_survey *survey, const struct clrpeek_frame *frame)
{
    if (!frame->method || frame->kind == CLRPEEK_FRAME_NATIVE)
        return 0;
    const cp_roles *known = cp_map_get(&survey->roles, (uintptr_t)frame->method);
    if (known)
        return *known;
    cp_roles roles = cp_classlib_method_roles(cp_classlib_of(survey->runtime), frame->method);
    cp_roles *kept = cp_survey_copy(survey, &roles, sizeof(roles));
    cp_survey_check(survey, kept && cp_map_put(&survey->roles, (uintptr_t)frame->method, kept));
    return roles;
}

struct cp_datum cp_survey_object_at(struct cp_survey *survey, uint64_t word)
{
    if (word % CP_POINTER_SIZE || !cp_source_find_region(survey->runtime->source, word) ||
        cp_map_get(&survey->non_objects, word))
        return cp_object_at(survey->runtime, 0);
    struct cp_datum object = cp_object_guess(survey->runtime, word);
    if (!object.shape)
        cp_survey_check(survey, cp_map_put(&survey->non_objects, word, survey));
    return object;
}

void cp_survey_add_owner(struct cp_survey *survey, struct cp_surveyed *thread,
                         struct cp_surveyed *owner)
{
    if (owner->last_waiter != thread)
        cp_survey_check(survey, cp_vector_push(&thread->owners, &owner->activity));
    owner->last_waiter = thread;
}

uint32_t cp_survey_add_waiter(struct cp_survey *survey, struct cp_waiter waiter, const char *doubt)
{
    uint32_t index = (uint32_t)survey->graph.waiters.count;
    cp_survey_check(survey, cp_vector_push(&survey->graph.waiters, waiter) &&
                                cp_vector_push(&survey->doubts, doubt));
    return index;
}

void cp_survey_add_edge(struct cp_survey *survey, uint32_t waiter, uint32_t awaited)
{
    struct cp_wait_edge edge = {waiter, awaited};
    cp_survey_check(survey, cp_vector_push(&survey->graph.edges, edge));
}

struct cp_datum cp_survey_thread_object(struct cp_survey *survey, const struct cp_surveyed *thread)
{
    struct cp_runtime *runtime = survey->runtime;
    return cp_object_at(runtime,
                        runtime->backend->values->thread_object(runtime, thread->native->thread));
}

bool cp_survey_is_woken(struct cp_survey *survey, const struct cp_surveyed *thread)
{
    /* A wait that no call of the library made is the engine's or the C library's own. */
    if (!thread->call)
        return false;
    /* Mono's threads share condition variables, so a signal does not say whom it is for. */
    if (!survey->ops->sleeps_on)
        return cp_futex_is_woken(survey->runtime, &thread->native->futex);
    struct cp_datum internal =
        cp_datum_field(cp_survey_thread_object(survey, thread), CP_FIELD_THREAD_INTERNAL);
    uint64_t state = cp_datum_bits(cp_datum_field(internal, CP_FIELD_THREAD_STATE));
    return (state & CP_THREAD_ABORT_REQUESTED) ||
           cp_datum_bits(cp_datum_field(internal, CP_FIELD_THREAD_INTERRUPTED));
}

bool cp_object_walk_continues(struct cp_object_walk *walk, struct cp_datum node)
{
    enum {
        NODE_MAX = 1000 * 1000
    };
    if (!node.shape)
        return false;
    /* A cycle comes back to the node that was noted at the last power of two. */
    walk->is_damaged = node.address == walk->noted || ++walk->count > NODE_MAX;
    if ((walk->count & (walk->count - 1)) == 0)
        walk->noted = node.address;
    return !walk->is_damaged;
}

void *cp_survey_copy(struct cp_survey *survey, const void *data, size_t size)
{
    void *kept = size ? cp_arena_copy(survey->runtime->arena, data, size) : NULL;
    cp_survey_check(survey, kept || !size);
    return kept;
}

void cp_survey_add_hazard(struct cp_survey *survey, struct clrpeek_hazard hazard)
{
    const struct clrpeek_hazard *kept = cp_survey_copy(survey, &hazard, sizeof(hazard));
    cp_survey_check(survey, hazard.description && cp_vector_push(&survey->hazards, kept));
}
