#include "analysis/exceptions.h"
#include "api/options.h"
#include "api/question.h"

enum clrpeek_status clrpeek_exceptions_find(struct clrpeek_snapshot *snapshot,
                                            const struct clrpeek_exceptions_options *options,
                                            const struct clrpeek_exception_groups **groups,
                                            struct clrpeek_error *error)
{
    struct cp_question question;
    cp_question_begin(&question, snapshot);
    const struct clrpeek_exception_groups *found = NULL;
    struct clrpeek_exceptions_options ours;
    struct cp_heap *heap;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), 0, error);
    if (!status)
        status = cp_snapshot_require_heap(snapshot->threads, error);
    if (!status)
        status = cp_heap_get(snapshot->runtime, &heap, error);
    if (!status)
        status = cp_exceptions_find(heap, &found, error);
    return cp_question_answer(&question, status, found, groups, error);
}
