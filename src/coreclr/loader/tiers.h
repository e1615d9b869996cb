/* Which of a method's compilations some code is. */
#pragma once

#include "coreclr/state.h"

/* For JIT-compiled code. A static string, or NULL if the method is not tiered or cannot be read. */
const char *cp_clr_tier_of(struct cp_clr *clr, uint64_t method, uint64_t start);
