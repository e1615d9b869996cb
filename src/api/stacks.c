#include "analysis/stacks.h"

#include "api/handles.h"
#include "api/options.h"

enum clrpeek_status clrpeek_stacks_walk(struct clrpeek_snapshot *snapshot,
                                        const struct clrpeek_stack_options *options,
                                        const struct clrpeek_stacks **stacks,
                                        struct clrpeek_error *error)
{
    struct clrpeek_stack_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), 0, error);
    return status ? status : cp_stacks_walk(snapshot->runtime, stacks, error);
}
