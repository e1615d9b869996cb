/* The method that a delegate calls. */
#pragma once

#include "mono/state.h"

/* For struct cp_value_ops. */
const char *cp_mono_delegate_method(struct cp_runtime *runtime, uint64_t delegate);
