#include "analysis/threads/explain.h"
#include "api/options.h"
#include "api/question.h"
#include "diagnosis/diagnosis.h"

enum clrpeek_status clrpeek_threads_explain(struct clrpeek_snapshot *snapshot,
                                            const struct clrpeek_threads_options *options,
                                            const struct clrpeek_threads **threads,
                                            struct clrpeek_error *error)
{
    struct cp_question question;
    cp_question_begin(&question, snapshot);
    const struct clrpeek_threads *found = NULL;
    struct clrpeek_threads_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), CLRPEEK_THREADS_RESUME, error);
    if (!status)
        status = cp_runtime_check_limit(snapshot->runtime, error);
    if (!status)
        status = cp_threads_explain(snapshot->runtime, ours.flags & CLRPEEK_THREADS_RESUME, &found,
                                    error);
    struct clrpeek_threads answer = status ? (struct clrpeek_threads){0} : *found;
    if (!status && !cp_activities_group(&answer, snapshot->runtime->arena))
        status = cp_fail_no_memory(error);
    return cp_question_answer(&question, status, &answer, threads, error);
}
