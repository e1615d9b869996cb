#include "analysis/async/async.h"
#include "api/handles.h"
#include "api/options.h"

enum clrpeek_status clrpeek_chains_find(struct clrpeek_snapshot *snapshot,
                                        const struct clrpeek_chains_options *options,
                                        const struct clrpeek_chains **chains,
                                        struct clrpeek_error *error)
{
    struct clrpeek_chains_options ours;
    struct cp_heap *heap;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), CLRPEEK_CHAINS_RESUME, error);
    if (!status)
        status = cp_snapshot_require_frozen(snapshot->threads, error);
    if (!status)
        status = cp_heap_get(snapshot->runtime, &heap, error);
    return status ? status
                  : cp_async_chains(heap, ours.flags & CLRPEEK_CHAINS_RESUME, chains, error);
}
