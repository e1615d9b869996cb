#include "analysis/heap/questions.h"
#include "api/handles.h"
#include "api/options.h"

struct question {
    struct cp_heap *heap;
    bool resumes;
};

static cp_status prepare(struct clrpeek_snapshot *snapshot,
                         const struct clrpeek_heap_options *options, struct question *question,
                         struct clrpeek_error *error)
{
    struct clrpeek_heap_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), CLRPEEK_HEAP_RESUME, error);
    if (status)
        return status;
    question->resumes = ours.flags & CLRPEEK_HEAP_RESUME;
    return cp_heap_get(snapshot->runtime, &question->heap, error);
}

enum clrpeek_status clrpeek_heap_census(struct clrpeek_snapshot *snapshot,
                                        const struct clrpeek_heap_options *options,
                                        const struct clrpeek_census **census,
                                        struct clrpeek_error *error)
{
    struct question question;
    cp_status status = prepare(snapshot, options, &question, error);
    return status ? status : cp_heap_census(question.heap, question.resumes, census, error);
}

enum clrpeek_status clrpeek_heap_duplicates(struct clrpeek_snapshot *snapshot,
                                            const struct clrpeek_heap_options *options,
                                            const struct clrpeek_duplicates **duplicates,
                                            struct clrpeek_error *error)
{
    struct question question;
    cp_status status = prepare(snapshot, options, &question, error);
    return status ? status : cp_heap_duplicates(question.heap, question.resumes, duplicates, error);
}

enum clrpeek_status clrpeek_footprint_measure(struct clrpeek_snapshot *snapshot,
                                              const struct clrpeek_footprint_options *options,
                                              const struct clrpeek_footprint **footprint,
                                              struct clrpeek_error *error)
{
    struct clrpeek_footprint_options ours;
    struct cp_heap *heap;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), 0, error);
    if (!status)
        status = cp_heap_get(snapshot->runtime, &heap, error);
    return status ? status : cp_footprint_measure(heap, footprint, error);
}

enum clrpeek_status clrpeek_heap_verify(struct clrpeek_snapshot *snapshot,
                                        const struct clrpeek_heap_options *options,
                                        const struct clrpeek_verification **verification,
                                        struct clrpeek_error *error)
{
    struct question question;
    cp_status status = prepare(snapshot, options, &question, error);
    return status ? status : cp_heap_verify(question.heap, question.resumes, verification, error);
}
