/* What a core needs that a live process does not. */
#pragma once

#include "coreclr/state.h"

/* Takes the place of cp_clr_threads_capture(). */
CP_CHECKED cp_status cp_clr_core_capture(struct cp_clr *clr, struct clrpeek_error *error);
