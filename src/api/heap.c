#include "analysis/heap/questions.h"
#include "api/options.h"
#include "api/question.h"

struct request {
    struct cp_heap *heap;
    bool resumes;
};

static cp_status prepare(struct clrpeek_snapshot *snapshot,
                         const struct clrpeek_heap_options *options, struct request *request,
                         struct clrpeek_error *error)
{
    struct clrpeek_heap_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), CLRPEEK_HEAP_RESUME, error);
    if (status)
        return status;
    request->resumes = ours.flags & CLRPEEK_HEAP_RESUME;
    return cp_heap_get(snapshot->runtime, &request->heap, error);
}

enum clrpeek_status clrpeek_heap_census(struct clrpeek_snapshot *snapshot,
                                        const struct clrpeek_heap_options *options,
                                        const struct clrpeek_census **census,
                                        struct clrpeek_error *error)
{
    struct cp_question question;
    cp_question_begin(&question, snapshot);
    const struct clrpeek_census *found = NULL;
    struct request request;
    cp_status status = prepare(snapshot, options, &request, error);
    if (!status)
        status = cp_heap_census(request.heap, request.resumes, &found, error);
    return cp_question_answer(&question, status, found, census, error);
}

enum clrpeek_status clrpeek_heap_duplicates(struct clrpeek_snapshot *snapshot,
                                            const struct clrpeek_heap_options *options,
                                            const struct clrpeek_duplicates **duplicates,
                                            struct clrpeek_error *error)
{
    struct cp_question question;
    cp_question_begin(&question, snapshot);
    const struct clrpeek_duplicates *found = NULL;
    struct request request;
    cp_status status = prepare(snapshot, options, &request, error);
    if (!status)
        status = cp_heap_duplicates(request.heap, request.resumes, &found, error);
    return cp_question_answer(&question, status, found, duplicates, error);
}

enum clrpeek_status clrpeek_footprint_measure(struct clrpeek_snapshot *snapshot,
                                              const struct clrpeek_footprint_options *options,
                                              const struct clrpeek_footprint **footprint,
                                              struct clrpeek_error *error)
{
    struct cp_question question;
    cp_question_begin(&question, snapshot);
    const struct clrpeek_footprint *found = NULL;
    struct clrpeek_footprint_options ours;
    struct cp_heap *heap;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), 0, error);
    if (!status)
        status = cp_heap_get(snapshot->runtime, &heap, error);
    struct cp_usage_reading usage = {.source = snapshot->runtime->source};
    if (!status)
        status = cp_footprint_measure(heap, &usage, &found, error);
    cp_usage_reading_deinit(&usage);
    return cp_question_answer(&question, status, found, footprint, error);
}

enum clrpeek_status clrpeek_heap_verify(struct clrpeek_snapshot *snapshot,
                                        const struct clrpeek_heap_options *options,
                                        const struct clrpeek_verification **verification,
                                        struct clrpeek_error *error)
{
    struct cp_question question;
    cp_question_begin(&question, snapshot);
    const struct clrpeek_verification *found = NULL;
    struct request request;
    cp_status status = prepare(snapshot, options, &request, error);
    if (!status)
        status = cp_heap_verify(request.heap, request.resumes, &found, error);
    return cp_question_answer(&question, status, found, verification, error);
}
