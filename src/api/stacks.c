#include "analysis/stacks.h"

#include "api/handles.h"
#include "api/options.h"

enum clrpeek_status clrpeek_stacks_walk(struct clrpeek_snapshot *snapshot,
                                        const struct clrpeek_stacks_options *options,
                                        const struct clrpeek_stacks **stacks,
                                        struct clrpeek_error *error)
{
    const uint64_t read_objects = CLRPEEK_STACKS_ACTUAL_METHODS | CLRPEEK_STACKS_VARIABLES;
    const uint64_t known = CLRPEEK_STACKS_NO_IL_OFFSETS | CLRPEEK_STACKS_REGISTERS | read_objects;
    struct clrpeek_stacks_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), known, error);
    if (!status && (ours.flags & read_objects))
        status = cp_runtime_check_limit(snapshot->runtime, error);
    if (!status && (ours.flags & read_objects))
        status = cp_snapshot_require_frozen(snapshot->threads, error);
    if (!(ours.flags & CLRPEEK_STACKS_NO_IL_OFFSETS))
        ours.flags |= CP_STACK_INLINED;
    return status ? status : cp_stacks_walk(snapshot->runtime, ours.flags, stacks, error);
}
