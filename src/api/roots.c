#include "analysis/roots.h"

#include "api/handles.h"
#include "api/options.h"

enum clrpeek_status clrpeek_roots_find(struct clrpeek_snapshot *snapshot,
                                       const struct clrpeek_roots_options *options,
                                       const struct clrpeek_roots **roots,
                                       struct clrpeek_error *error)
{
    struct clrpeek_roots_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), 0, error);
    return status ? status : cp_roots_find(snapshot->runtime, roots, error);
}
