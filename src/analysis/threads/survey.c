#include "analysis/threads/survey.h"

struct cp_datum cp_survey_static(struct cp_survey *survey, const char *type, const char *field,
                                 const struct cp_surveyed *thread)
{
    struct cp_runtime *runtime = survey->runtime;
    struct cp_static_query query = {type, field, thread ? thread->sleeper->thread : NULL};
    struct cp_reader reader = cp_reader_over(&runtime->snapshot->memory);
    struct clrpeek_error error;
    uint64_t address;
    cp_status status = runtime->backend->roots->find_static(runtime, &query, &address, &error);
    if (status && status != CLRPEEK_NOT_FOUND)
        cp_note_gap(runtime->notes, "%s", error.message);
    return cp_object_at(runtime, status ? 0 : cp_read_pointer(&reader, address));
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
