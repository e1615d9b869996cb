/* Which of a method's compilations some code is. */
#pragma once

#include "coreclr/state.h"

/* Zeroed at first. */
struct cp_clr_tiers {
    struct cp_map by_start;
    bool has_read_table, is_table_partial;
};

/* For JIT-compiled code. A static string, or NULL if the method is not tiered or cannot be read. */
const char *cp_clr_tier_of(struct cp_clr *clr, struct cp_clr_tiers *tiers, uint64_t method,
                           uint64_t start);

void cp_clr_tiers_deinit(struct cp_clr_tiers *tiers);
