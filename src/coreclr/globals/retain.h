#pragma once

#include "coreclr/state.h"
#include "target/range_set.h"

/* See `retain` in struct cp_root_ops. */
void cp_clr_roots_retain(struct cp_runtime *runtime, cp_range_set *holders);
