#include "coreclr/loader/tiers.h"

#include "coreclr/code_versions.h"

/* By the runtime's OptimizationTier. */
static const char *const TIER_NAMES[] = {
    "tier0", "tier1", "osr", "optimized", "tier0-instrumented", "tier1-instrumented",
};

const char *cp_clr_tier_of(struct cp_clr *clr, uint64_t method, uint64_t start)
{
    struct cp_layout_reader reader = clr_reader(clr);
    if (!(layout_read(&reader, method, CLR_MethodDesc_Flags3AndTokenRemainder) &
          layout_value(&reader, CLR_MethodDescIsEligibleForTiering)))
        return NULL;

    struct cp_list_guard guard = {0};
    uint64_t node = cp_clr_native_versions(&reader, method);
    while (layout_list_continues(&reader, &guard, node, CLR_VERSION_MAX)) {
        uint64_t tier = layout_read(&reader, node, CLR_NativeCodeVersionNode_OptimizationTier);
        if (tier >= CP_COUNT_OF(TIER_NAMES))
            layout_reject(&reader, node);
        else if (layout_read(&reader, node, CLR_NativeCodeVersionNode_NativeCode) == start)
            return TIER_NAMES[tier];
        node = layout_read(&reader, node, CLR_NativeCodeVersionNode_Next);
    }
    /* The first version has no record, so nothing tells if the JIT chose to optimise it at once. */
    if (layout_ok(&reader))
        return "initial";
    if (reader.missing_item)
        clr_check(clr, &reader, CP_METHODS_MISSING, "the tiers of code");
    else
        cp_note_warning(clr->runtime.notes, CP_METHODS_MISSING,
                        "the tier of some code could not be read");
    return NULL;
}
