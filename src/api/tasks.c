#include "api/options.h"
#include "api/parts.h"
#include "api/question.h"

cp_status cp_ask_for_chains(struct clrpeek_snapshot *snapshot, struct cp_async_graph *graph,
                            bool resumes, const struct clrpeek_chains **chains,
                            struct clrpeek_error *error)
{
    struct cp_question question;
    cp_question_begin(&question, snapshot);
    const struct clrpeek_chains *found = NULL;
    struct cp_heap *heap;
    cp_status status = cp_snapshot_require_heap(snapshot->threads, error);
    if (!status)
        status = cp_heap_get(snapshot->runtime, &heap, error);
    if (status)
        return cp_question_answer(&question, status, found, chains, error);
    status = cp_async_graph_read(graph, heap, error);
    if (resumes)
        cp_snapshot_resume(snapshot->threads);
    if (!status)
        status = cp_async_chains(graph, &found, error);
    return cp_question_answer(&question, status, found, chains, error);
}

enum clrpeek_status clrpeek_chains_find(struct clrpeek_snapshot *snapshot,
                                        const struct clrpeek_chains_options *options,
                                        const struct clrpeek_chains **chains,
                                        struct clrpeek_error *error)
{
    struct clrpeek_chains_options ours;
    *chains = NULL;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), CLRPEEK_CHAINS_RESUME, error);
    CP_CLEANUP(cp_async_graph_deinit)
    struct cp_async_graph graph = {.reader.runtime = snapshot->runtime};
    return status
               ?: cp_ask_for_chains(snapshot, &graph, ours.flags & CLRPEEK_CHAINS_RESUME, chains,
                                    error);
}
