#include "coreclr/values/cache.h"

static void release(void *data)
{
    struct cp_clr_values *values = data;
    cp_map_deinit(&values->shapes);
    cp_map_deinit(&values->sites);
    cp_map_deinit(&values->actual_methods);
    cp_map_deinit(&values->declarations);
    cp_map_deinit(&values->live_slots);
    cp_notes_deinit(&values->live_notes);
}

struct cp_clr_values *cp_clr_values_of(struct cp_clr *clr)
{
    if (!clr->values)
        clr->values = cp_runtime_new_state(&clr->runtime, sizeof(*clr->values), release);
    return clr->values;
}
