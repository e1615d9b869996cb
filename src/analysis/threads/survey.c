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
