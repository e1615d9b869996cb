#include "coreclr/loader/tiers.h"

enum {
    VERSION_MAX = 1024, /* of one method */
    STATE_MAX = 16 * 1024 * 1024,
};

/* By the runtime's OptimizationTier. */
static const char *const TIER_NAMES[] = {
    "tier0", "tier1", "osr", "optimized", "tier0-instrumented", "tier1-instrumented",
};

static void read_versions(struct cp_layout_reader *reader, struct cp_clr_tiers *tiers,
                          uint64_t state)
{
    uint64_t node =
        state ? layout_read(reader, state, CLR_MethodDescVersioningState_NativeCodeVersionNode) : 0;
    for (unsigned seen = 0; node; seen++) {
        uint64_t start = layout_read(reader, node, CLR_NativeCodeVersionNode_NativeCode);
        uint64_t tier = layout_read(reader, node, CLR_NativeCodeVersionNode_OptimizationTier);
        if (seen == VERSION_MAX || tier >= CP_COUNT_OF(TIER_NAMES) ||
            (start && !cp_map_put(&tiers->by_start, start, (void *)TIER_NAMES[tier])))
            layout_reject(reader, node);
        node = layout_read(reader, node, CLR_NativeCodeVersionNode_Next);
    }
}

static void read_table(struct cp_layout_reader *reader, struct cp_clr_tiers *tiers)
{
    uint64_t domain = clr_global(reader, CLR_AppDomain);
    uint64_t table = layout_read(reader, domain, CLR_AppDomain_VersioningStates);
    uint64_t capacity = layout_read(reader, domain, CLR_AppDomain_VersioningStateCapacity);
    if (capacity > STATE_MAX)
        layout_reject(reader, domain);
    for (uint64_t i = 0; i < capacity && layout_ok(reader); i++) {
        uint64_t state = layout_pointer_at(reader, table, i);
        if (state != UINT64_MAX) /* a deleted entry */
            read_versions(reader, tiers, state);
    }
    tiers->has_read_table = true;
    tiers->is_table_partial = !layout_ok(reader);
}

const char *cp_clr_tier_of(struct cp_clr *clr, struct cp_clr_tiers *tiers, uint64_t method,
                           uint64_t start)
{
    struct cp_layout_reader reader = clr_reader(clr);
    if (!(layout_read(&reader, method, CLR_MethodDesc_Flags3AndTokenRemainder) &
          layout_value(&reader, CLR_MethodDescIsEligibleForTiering)))
        return NULL;

    if (clr_has(clr, CLR_MethodDesc_CodeData)) {
        uint64_t data = layout_read(&reader, method, CLR_MethodDesc_CodeData);
        if (data)
            read_versions(&reader, tiers,
                          layout_read(&reader, data, CLR_MethodDescCodeData_VersioningState));
    } else if (!tiers->has_read_table) {
        read_table(&reader, tiers);
    }
    const char *tier = cp_map_get(&tiers->by_start, start);
    if (tier)
        return tier;
    /* The first version has no record, so nothing tells if the JIT chose to optimise it at once. */
    if (layout_ok(&reader) && !tiers->is_table_partial)
        return "initial";
    cp_note_warning(clr->runtime.notes, "the tier of some code could not be read");
    return NULL;
}

void cp_clr_tiers_deinit(struct cp_clr_tiers *tiers)
{
    cp_map_deinit(&tiers->by_start);
}
