#include "analysis/exceptions.h"
#include "api/handles.h"
#include "api/options.h"

enum clrpeek_status clrpeek_exceptions_find(struct clrpeek_snapshot *snapshot,
                                            const struct clrpeek_exceptions_options *options,
                                            const struct clrpeek_exception_groups **groups,
                                            struct clrpeek_error *error)
{
    struct clrpeek_exceptions_options ours;
    struct cp_heap *heap;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), 0, error);
    if (!status)
        status = cp_snapshot_require_frozen(snapshot->threads, error);
    if (!status)
        status = cp_heap_get(snapshot->runtime, &heap, error);
    return status ? status : cp_exceptions_find(heap, groups, error);
}
