#include "coreclr/globals/stamp.h"

#include "coreclr/loader/module_list.h"
#include "coreclr/values/lookup.h"
#include "runtime/cache.h"

struct check {
    struct cp_clr *clr;
    uint64_t stamp;
    struct clrpeek_error error;
};

void cp_clr_stamp_type(uint64_t *stamp, uint64_t handle)
{
    const uint64_t both[] = {*stamp, handle};
    *stamp = cp_hash_bytes(both, sizeof(both));
}

void cp_clr_stamp_module(uint64_t *stamp, struct cp_clr *clr, uint64_t module)
{
    CP_IGNORE_HOLES();
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t table = layout_read(&reader, module, CLR_Module_AvailableTypeParams);
    cp_clr_stamp_type(stamp, module);
    cp_clr_stamp_type(stamp, table ? layout_read(&reader, table, CLR_EETypeHashTable_Count) : 0);
}

static cp_status on_type(void *stamp, uint64_t handle)
{
    cp_clr_stamp_type(stamp, handle);
    return CLRPEEK_OK;
}

static cp_status on_module(void *context, uint64_t module)
{
    struct check *check = context;
    cp_clr_stamp_module(&check->stamp, check->clr, module);
    return cp_clr_defined_types(check->clr, module, on_type, &check->stamp, &check->error);
}

bool cp_clr_stamp_holds(struct cp_clr *clr, uint64_t stamp)
{
    struct check check = {.clr = clr};
    CP_NOTES_SCOPE(scope, &clr->runtime);
    bool holds = !cp_clr_modules_visit(clr, on_module, &check, &check.error) && !scope.notes.gaps &&
                 check.stamp == stamp;
    cp_notes_deinit(&scope.notes);
    return holds;
}
