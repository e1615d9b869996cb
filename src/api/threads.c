#include "analysis/threads/explain.h"
#include "api/handles.h"
#include "api/options.h"

enum clrpeek_status clrpeek_threads_explain(struct clrpeek_snapshot *snapshot,
                                            const struct clrpeek_threads_options *options,
                                            const struct clrpeek_threads **threads,
                                            struct clrpeek_error *error)
{
    struct clrpeek_threads_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), CLRPEEK_THREADS_RESUME, error);
    if (!status)
        status = cp_runtime_check_limit(snapshot->runtime, error);
    return status ? status
                  : cp_threads_explain(snapshot->runtime, ours.flags & CLRPEEK_THREADS_RESUME,
                                       threads, error);
}
